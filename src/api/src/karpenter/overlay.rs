//! The NodeOverlay, whose capacity is read as an entry of every template's `declaredCapacity`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use kube::Resource;
use kube::core::{ClusterResourceScope, ObjectMeta};
use serde::Deserialize;

use crate::provisioner::NodeRequirement;
use crate::template::DeclaredCapacity;
use crate::{Amount, Fault};

/// Karpenter's NodeOverlay.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct NodeOverlay {
    /// Its name.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// What it says of which nodes.
    pub spec: NodeOverlaySpec,
}

/// What a NodeOverlay says of which nodes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeOverlaySpec {
    pub(crate) requirements: Vec<NodeRequirement>,
    pub(crate) capacity: BTreeMap<String, Amount>,
    pub(crate) weight: Option<i32>,
    price: Option<Amount>,
    price_adjustment: Option<Amount>,
}

impl NodeOverlay {
    /// Everything that is wrong with it. An overlay with a fault has no effect.
    pub fn validate(&self) -> Vec<Fault> {
        crate::validate::overlay_faults(&self.spec)
    }

    /// The part of it that is not acted on.
    pub fn not_honoured(&self) -> Option<Fault> {
        let NodeOverlaySpec { price, price_adjustment, capacity, .. } = &self.spec;
        let field = price.as_ref().map(|_| "price").or(price_adjustment.as_ref().map(|_| "priceAdjustment"))?;
        Some(match capacity.is_empty() {
            true => Fault::new("", format!("has no effect: its {field} is not supported, and types keep their prices")),
            false => Fault::new(format!("spec.{field}"), "is not supported: types keep their own prices"),
        })
    }

    /// What the valid overlays declare: the heaviest first, then by name.
    pub fn declared<'a>(overlays: impl IntoIterator<Item = &'a Self>) -> Vec<DeclaredCapacity> {
        let has_effect = |overlay: &&Self| !overlay.spec.capacity.is_empty() && overlay.validate().is_empty();
        let mut overlays = Vec::from_iter(overlays.into_iter().filter(has_effect));
        overlays.sort_by_key(|overlay| (Reverse(overlay.spec.weight.unwrap_or(0)), &overlay.metadata.name));
        let entry = |Self { spec, .. }: &Self| DeclaredCapacity {
            requirements: spec.requirements.clone(),
            resources: spec.capacity.clone(),
            volume_limit: None,
        };
        overlays.into_iter().map(entry).collect()
    }
}

impl Resource for NodeOverlay {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "NodeOverlay".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "karpenter.sh".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "nodeoverlays".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
