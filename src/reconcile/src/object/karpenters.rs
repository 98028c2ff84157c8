//! Karpenter's `v1alpha5` kinds, which have the fields of ours under other names.

use std::borrow::Cow;

use kube::Resource;
use kube::core::ClusterResourceScope;
use kube::core::ObjectMeta;
use mullion_api::karpenter::{PROVISIONER_API, TEMPLATE_API};
use mullion_api::{NodeTemplate, Provisioner};
use serde::Deserialize;

use super::parsed::Parsed;

/// One of our kinds that Karpenter has too.
pub trait Twinned: Resource<DynamicType = ()> {
    /// Its group and version in Karpenter.
    const API: (&str, &str);
    const KIND: &str;
    const PLURAL: &str;
}

impl Twinned for Provisioner {
    const API: (&str, &str) = PROVISIONER_API;
    const KIND: &str = "Provisioner";
    const PLURAL: &str = "provisioners";
}

impl Twinned for NodeTemplate {
    const API: (&str, &str) = TEMPLATE_API;
    const KIND: &str = "AWSNodeTemplate";
    const PLURAL: &str = "awsnodetemplates";
}

/// An object that is stored as Karpenter's twin of `K`.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Karpenters<K>(K);

impl<K> Karpenters<K> {
    /// The object as one of ours, once `adopt` has given it Karpenter's defaults.
    pub(crate) fn adopted(stored: Parsed<Self>, adopt: impl FnOnce(K) -> K) -> Parsed<K> {
        Parsed(stored.0.map(|stored| Box::new(adopt(stored.0))))
    }
}

impl<K: Twinned> Resource for Karpenters<K> {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::KIND.into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::API.0.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::API.1.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.meta()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.meta_mut()
    }
}
