//! What the controller reports about a Provisioner.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Learnt;
use crate::condition::Conditions;
use crate::upkeep::Rollout;

/// What the controller reports about a Provisioner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionerStatus {
    /// `Ready` is false, with the cause, while the Provisioner can launch nothing. `WarmPoolReady` is false
    /// while its warm pool stands aside.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The number of its nodes, booting ones included.
    #[serde(default)]
    pub nodes: u32,
    /// The summed capacity of those nodes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, String>,
    /// What the pods on them request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requested: BTreeMap<String, String>,
    /// What their instances cost at list prices, in US dollars an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_price: Option<String>,
    /// How many of its nodes differ from those that it would launch now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated_nodes: Option<u32>,
    /// How they differ, with the number of nodes for each way.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outdated_because: BTreeMap<String, u32>,
    /// How many instances its warm pool keeps stopped. They are not among `nodes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_instances: Option<u32>,
    /// What their disks cost, in US dollars an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_hourly_price: Option<String>,
    /// When the number of nodes last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_scale_time: Option<Time>,
    /// The number in the name of its latest Machine.
    #[serde(default)]
    pub machine_sequence: u64,
    /// What paces its disruptions at present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// What its nodes have reported, by instance type. Plans use it in place of estimates and declared capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learnt: Option<Learnt>,
    /// The last 30 nodes that it has removed or lost, and why, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_nodes: Vec<RemovedNode>,
}

/// A node that has gone, or is going.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemovedNode {
    /// When its removal began.
    pub time: Option<Time>,
    /// Its Machine.
    pub machine: String,
    /// Its Node, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Its instance's id.
    pub instance: String,
    /// Its instance type.
    pub instance_type: String,
    /// Why it went, in a word such as `Underutilized`, `SpotInterrupted` or `Deleted`.
    pub reason: String,
    /// The detail.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}
