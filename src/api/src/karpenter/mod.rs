//! Karpenter's kinds, turned into ours with each generation's own defaults.

mod alpha;
mod kubelet;
mod node_class;
mod node_pool;
mod overlay;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

pub use alpha::{adopt_provisioner, adopt_template};
pub(crate) use node_class::NodeClassSpec;
pub(crate) use node_pool::{NodePoolSpec, migrated_kubelet};
pub use overlay::{NodeOverlay, NodeOverlaySpec};

/// The group and version of Karpenter's Provisioner.
pub const PROVISIONER_API: (&str, &str) = ("karpenter.sh", "v1alpha5");
/// The group and version of Karpenter's AWSNodeTemplate.
pub const TEMPLATE_API: (&str, &str) = ("karpenter.k8s.aws", "v1alpha1");

/// The generations of NodePool and EC2NodeClass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    V1Beta1,
    V1,
}

/// An object of which only the metadata and the spec matter.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Manifest<Spec> {
    pub metadata: ObjectMeta,
    pub spec: Spec,
}
