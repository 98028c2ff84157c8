//! What the controller records about moves, notices and reboots, so that a restart carries on where it left off.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mullion_model::DisruptionReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is being done to a Machine that has launched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineUpkeep {
    /// The move that launched this Machine as a replacement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launched_by: Option<MoveRef>,
    /// The move that removes this Machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub departure: Option<Move>,
    /// The Provisioner, template and images at the start of that move. If a replacement fails, these are paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub departure_revision: Option<String>,
    /// Whether that move drains the node before its replacement is launched, because the Provisioner is at a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drains_first: bool,
    /// The Deployments, as `namespace/name`, that have been restarted to move their only replica off the node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarted: Vec<String>,
    /// The merge of which a later stage is to remove this Machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<Queued>,
    /// Since when the node has been closed to new pods, because it is due and waits for pods that must not be evicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_since: Option<Time>,
    /// The notices from AWS about the instance, one of each kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<ReceivedNotice>,
    /// The reboot that is under way, or has just finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<RebootProgress>,
}

impl MachineUpkeep {
    /// Whether nothing is recorded.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the instance has minutes left at most.
    pub fn is_interrupted(&self) -> bool {
        let is_advance_notice =
            |kind| matches!(kind, Interruption::RebalanceRecommended | Interruption::MaintenanceScheduled);
        self.notices.iter().any(|notice| !is_advance_notice(notice.kind))
    }
}

/// A place in a later stage of a merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Queued {
    /// The id of the move that launched the replacement.
    pub id: String,
    /// When the place lapses.
    pub until: Time,
}

impl Queued {
    /// A place after the move with this id.
    pub fn new(id: String, until: Time) -> Self {
        Self { id, until }
    }
}

/// Names a move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoveRef {
    /// The move's id.
    pub id: String,
    /// Why it was made.
    pub reason: MoveReason,
}

/// The launch of some nodes and the removal of others. Every Machine that it removes carries a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// Shared by the Machines that it removes and launches.
    pub id: String,
    /// Why it is made.
    pub reason: MoveReason,
    /// How far it has come.
    pub phase: MovePhase,
    /// How many Machines it launches.
    pub launches: u32,
    /// What it takes off the hourly price, in millionths of a US dollar.
    pub hourly_saving_micros: i64,
}

/// Why a move is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MoveReason {
    /// The node runs no pod that needs it.
    Empty,
    /// The node has stayed NotReady.
    Unhealthy,
    /// EC2 has scheduled maintenance, or advises moving off the instance.
    Maintenance,
    /// The node has reached its age limit.
    Expired,
    /// The node no longer matches its image, NodeTemplate or Provisioner.
    Drifted,
    /// The node waits for a reboot.
    RebootRequired,
    /// The pods can run for less.
    Underutilized,
}

/// Converts both ways between two enums whose variants have the same names.
macro_rules! mirror {
    ($($variant:ident),*) => {
        impl From<DisruptionReason> for MoveReason {
            fn from(reason: DisruptionReason) -> Self {
                match reason { $(DisruptionReason::$variant => Self::$variant),* }
            }
        }

        impl From<MoveReason> for DisruptionReason {
            fn from(reason: MoveReason) -> Self {
                match reason { $(MoveReason::$variant => Self::$variant),* }
            }
        }
    };
}
mirror!(Empty, Unhealthy, Maintenance, Expired, Drifted, RebootRequired, Underutilized);

/// How far a move has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum MovePhase {
    /// The nodes are being tainted and their pods read again.
    Tainting,
    /// The replacements are being launched.
    Launching,
    /// The replacements have instances, which are not yet usable.
    Booting,
    /// The nodes are being drained. The move can no longer be called off.
    Evicting,
}

/// A notice from AWS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReceivedNotice {
    /// What it announces.
    pub kind: Interruption,
    /// When scheduled maintenance begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Time>,
}

/// What a notice announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Interruption {
    /// EC2 takes the instance back in two minutes.
    SpotInterrupted,
    /// The spot instance is at raised risk of interruption.
    RebalanceRecommended,
    /// AWS will retire, stop or reboot the instance.
    MaintenanceScheduled,
    /// The instance is stopping or has stopped.
    InstanceStopping,
    /// The instance is shutting down or has gone.
    InstanceTerminating,
}

impl Interruption {
    /// Its name, as events and metrics give it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::SpotInterrupted => "SpotInterrupted",
            Self::RebalanceRecommended => "RebalanceRecommended",
            Self::MaintenanceScheduled => "MaintenanceScheduled",
            Self::InstanceStopping => "InstanceStopping",
            Self::InstanceTerminating => "InstanceTerminating",
        }
    }
}

/// A reboot in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RebootProgress {
    /// How far it has come.
    pub phase: RebootPhase,
    /// When that phase began.
    pub since: Time,
    /// The node's boot id beforehand.
    pub boot_id: String,
    /// Whether the cordon is Mullion's to lift.
    pub cordoned: bool,
}

/// How far a reboot has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RebootPhase {
    /// The node is being cordoned and drained.
    Draining,
    /// EC2 is about to be asked, or has been and its answer was lost.
    Requesting,
    /// EC2 has accepted the request.
    Rebooting,
    /// The node is back. The record stays for a while, so that the same signal causes no second reboot.
    Done,
}

/// What paces a Provisioner's disruptions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// Moves whose pods are not yet Ready again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settling: Vec<Settling>,
    /// Set after a replacement has failed, until one succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

/// A node whose pods were evicted. It counts against the budgets until they are Ready elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settling {
    /// The node's Machine.
    pub machine: String,
    /// Why its pods were evicted.
    pub reason: MoveReason,
    /// When its drain ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drained: Option<Time>,
    /// For each owner of its pods, as `Kind/namespace/name`, how many pods were Ready in the cluster beforehand.
    pub ready: BTreeMap<String, u32>,
}

/// Replacements that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    /// How many moves in a row have failed.
    pub failures: u32,
    /// No replacement is launched before this time.
    pub paused_until: Time,
    /// What went wrong.
    pub message: String,
    /// The Provisioner, template and images that failed. A change to any of them ends the pause.
    pub revision: String,
}
