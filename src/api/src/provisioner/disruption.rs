//! The settings that say when nodes are removed, replaced or rebooted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalar::{Amount, Period, Share};

/// Removing and replacing nodes to lower the price.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consolidation {
    /// Whether to consolidate. Empty nodes are removed too. Default false.
    #[serde(default)]
    pub enabled: bool,
    /// The least that a move must save, as a percentage of the price of the nodes it removes. Default 5.
    #[schemars(range(max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_saving_percent: Option<u32>,
    /// How long no pod must have come to or left a node before it is moved. Default 5m on Linux, 30m on Windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_period: Option<Period>,
    /// The time within which a move's saving must cover running the old and new nodes side by side. Default 4h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payback_period: Option<Period>,
    /// What one eviction is taken to cost, in US dollars. A move must save that much for each pod that it evicts, within
    /// the time that its saving is likely to last. Default 0.075 on Linux, 0.13 on Windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction_price: Option<Amount>,
}

/// What a voluntary move does with a workload's only replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum SoleReplicas {
    /// Evict it like any other pod.
    Evict,
    /// Restart its Deployment, so that the new pod is Ready before the old one goes.
    Surge,
    /// Leave its node out of consolidation.
    Keep,
}

/// What deleting a Provisioner does to its nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DeletionPolicy {
    /// Drain them all at once.
    Immediate,
    /// Remove them within the budgets, replacement first, and evict no pod that has nowhere to go.
    Careful,
}

/// Replacing nodes that no longer match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    /// Whether drifted nodes are replaced. Default false.
    #[serde(default)]
    pub enabled: bool,
}

/// A ceiling on the nodes that are disrupted voluntarily at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// A count, or a percentage of the Provisioner's nodes that is rounded up. Default 10%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Share>,
    /// The reasons that the budget covers. Default all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<BudgetReason>,
    /// When the budget comes into force: five cron fields or a name such as `@daily`. Default always.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// How long it then stays in force. Given together with `schedule`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Period>,
    /// The time zone of `schedule`, such as `Europe/Berlin`. Default UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// Why a node is disrupted voluntarily.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BudgetReason {
    /// It runs no pod that needs it.
    Empty,
    /// Its pods can run more cheaply elsewhere.
    Underutilized,
    /// It no longer matches its image, NodeTemplate or Provisioner.
    Drifted,
    /// It has reached its age limit.
    Expired,
    /// EC2 has scheduled maintenance for it.
    Maintenance,
    /// It needs a reboot.
    RebootRequired,
}

/// What to do with a node that needs a reboot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reboot {
    /// Default `Replace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<RebootPolicy>,
    /// How long a rebooted node has to come back before it is replaced. Default 1h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Period>,
}

/// How a pending reboot is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RebootPolicy {
    /// Launch a new node and remove this one.
    Replace,
    /// Drain the node, reboot it and put it back to work.
    Reboot,
}

/// Replacing nodes that stay NotReady.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repair {
    /// Whether such nodes are replaced. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// How long a node must have been NotReady. Default 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_ready_for: Option<Period>,
    /// Repair pauses while more nodes than this are unhealthy: a count, or a percentage that is rounded up. Default 20%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy: Option<Share>,
}
