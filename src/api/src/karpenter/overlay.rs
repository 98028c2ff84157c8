//! The NodeOverlay. Its capacity is read as an entry of every template's `declaredCapacity`, and its price as a rule.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use kube::Resource;
use kube::core::{ClusterResourceScope, ObjectMeta};
use mullion_model::{PriceChange, PriceRule, Requirements};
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

impl NodeOverlaySpec {
    pub(crate) fn price_change(&self) -> Result<Option<PriceChange>, Fault> {
        let (path, Amount(text), form) = match (&self.price, &self.price_adjustment) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => {
                return Err(Fault::new("spec.priceAdjustment", "cannot be given together with price"));
            }
            (Some(price), None) => ("spec.price", price, r#"a price without a sign, such as "0.17""#),
            (None, Some(change)) => {
                ("spec.priceAdjustment", change, r#"a change with its sign, such as "-12%" or "+0.02""#)
            }
        };
        let change = text.parse().map_err(|message: String| Fault::new(path, message))?;
        match matches!(change, PriceChange::To(_)) == self.price.is_some() {
            true => Ok(Some(change)),
            false => Err(Fault::new(path, format!("{text:?} is not {form}"))),
        }
    }
}

impl NodeOverlay {
    /// The valid overlays: the heaviest first, then by name.
    fn in_order<'a>(overlays: impl IntoIterator<Item = &'a Self>) -> Vec<&'a Self> {
        let mut overlays = Vec::from_iter(overlays.into_iter().filter(|overlay| overlay.validate().is_empty()));
        overlays.sort_by_key(|overlay| (Reverse(overlay.spec.weight.unwrap_or(0)), &overlay.metadata.name));
        overlays
    }

    /// What the valid overlays say of prices: the heaviest first, then by name.
    pub fn price_rules<'a>(overlays: impl IntoIterator<Item = &'a Self>) -> Vec<PriceRule> {
        let rule = |Self { spec, .. }: &Self| {
            let requirements = Requirements::for_nodes(spec.requirements.iter().map(NodeRequirement::to_model));
            Some(PriceRule::new(requirements, spec.price_change().ok()??))
        };
        Self::in_order(overlays).into_iter().filter_map(rule).collect()
    }

    /// What the valid overlays declare: the heaviest first, then by name.
    pub fn declared<'a>(overlays: impl IntoIterator<Item = &'a Self>) -> Vec<DeclaredCapacity> {
        let overlays = Self::in_order(overlays).into_iter().filter(|overlay| !overlay.spec.capacity.is_empty());
        let entry = |Self { spec, .. }: &Self| DeclaredCapacity {
            requirements: spec.requirements.clone(),
            resources: spec.capacity.clone(),
            volume_limit: None,
        };
        overlays.map(entry).collect()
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
