//! The node that a Machine is expected to become.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MachineStatus, ResourceList};
use crate::provisioner::NodeTaint;

/// The node that a Machine is expected to become.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mullion.sh",
    version = "v1alpha1",
    kind = "Machine",
    root = "Declared",
    category = "mullion",
    status = "MachineStatus",
    doc = "One instance, from the decision to launch it until it has gone. Mullion writes it; delete it to remove the node.",
    printcolumn(name = "Type", type_ = "string", json_path = r".metadata.labels.node\.kubernetes\.io/instance-type"),
    printcolumn(name = "OS", type_ = "string", json_path = r".metadata.labels.kubernetes\.io/os"),
    printcolumn(name = "Build", type_ = "string", json_path = r".metadata.labels.node\.kubernetes\.io/windows-build"),
    printcolumn(name = "Zone", type_ = "string", json_path = r".metadata.labels.topology\.kubernetes\.io/zone"),
    printcolumn(name = "Capacity", type_ = "string", json_path = r".metadata.labels.karpenter\.sh/capacity-type"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeName"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Warm", type_ = "string", json_path = ".status.warm.state"),
    printcolumn(name = "Instance", type_ = "string", json_path = ".status.instance.id", priority = 1),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.instance.imageId", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct MachineSpec {
    /// The Provisioner that it belongs to.
    pub provisioner: String,
    /// The NodeTemplate that it is built from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template: String,
    /// Annotations to put on the node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The node's taints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<NodeTaint>,
    /// Taints that must be gone before the node is usable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<NodeTaint>,
    /// The capacity that the node is expected to report.
    #[serde(default)]
    pub capacity: ResourceList,
    /// What its pods are expected to be able to use.
    #[serde(default)]
    pub allocatable: ResourceList,
    /// Resources that the node must advertise before it is usable, such as pod addresses or GPUs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited_resources: Vec<String>,
    /// Whether it was planned to keep headroom.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub headroom: bool,
    /// How many EBS volumes its pods can attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_limit: Option<u32>,
    /// What its disks cost, in millionths of a US dollar an hour.
    #[serde(default)]
    pub disk_micro_dollars: i64,
    /// While true, the node is drained and kept empty, but not removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drain: bool,
}
