//! Capacity that an operator declares, so that it is known before the first launch.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provisioner::NodeRequirement;
use crate::scalar::Amount;

/// What the nodes of some instance types will report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeclaredCapacity {
    /// The nodes that it is about, by the labels of their type and Provisioner. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<NodeRequirement>,
    /// Their `status.capacity` of `memory`, `ephemeral-storage`, huge pages or extended resources such as
    /// `nvidia.com/gpu`. Reservations are taken off as usual.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Amount>,
    /// How many EBS volumes their pods can attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_limit: Option<u32>,
}
