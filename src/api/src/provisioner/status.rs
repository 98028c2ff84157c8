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
    /// What their instances cost, in US dollars an hour.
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
}
