//! How far a Machine has come. A restarted controller resumes from this alone.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ResourceList, Warm};
use crate::condition::{Condition, Conditions, Truth};
use crate::launch::LaunchRequest;
use crate::upkeep::MachineUpkeep;

const FAILED: &str = "Failed";
const MISFIT: &str = "Misfit";

/// How far a Machine has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    /// The conditions in a word. A Machine whose instance is stopping or stopped has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// `Launched`, `Registered`, `Usable`, `Drained` and `Terminated`, each false with the cause while it is awaited;
    /// `Misfit`, while its node cannot take what it was planned for; and `Failed`, once it has been given up.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The offerings for the next attempt, best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    /// The number of the latest attempt to launch.
    #[serde(default)]
    pub attempts: u32,
    /// The request of that attempt, for as long as its outcome is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<LaunchRequest>,
    /// The fingerprint of the Provisioner that it was planned from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub provisioner_hash: String,
    /// The fingerprint of the NodeTemplate that it was planned from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template_hash: String,
    /// A short fingerprint of each of their fields, to tell which one has changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub field_hashes: BTreeMap<String, String>,
    /// The security groups that the request gives the instance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub security_group_ids: Vec<String>,
    /// The instance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<InstanceRecord>,
    /// The Node that the instance registered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// The pods for which the node is reserved, until they have arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<Seats>,
    /// The first 20 of the workloads and single pods that it was launched for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launched_for: Vec<String>,
    /// The latest 100 images that its node has been made to pull.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pulled_images: Vec<String>,
    /// Its part in the warm pool, if it has ever had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<Warm>,
    /// Moves, notices and reboots.
    #[serde(default, skip_serializing_if = "MachineUpkeep::is_empty")]
    pub upkeep: MachineUpkeep,
}

/// Where a Machine is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// It has no instance yet.
    Launching,
    /// Its instance has not registered a Node yet.
    Booting,
    /// Its Node cannot run its pods yet.
    Joining,
    /// Its Node has become usable.
    Running,
    /// Its Node is being emptied.
    Draining,
    /// Its instance is shutting down.
    Terminating,
}

/// A step in a Machine's life, which is also the type of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has an instance.
    Launched,
    /// The instance has a Node, which has been given its labels.
    Registered,
    /// The Node can run the pods that it was planned for.
    Usable,
    /// The Node's pods have been evicted.
    Drained,
    /// The instance has gone.
    Terminated,
}

/// An instance type in a subnet that would serve.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// The instance type.
    pub instance_type: String,
    /// The subnet's availability zone.
    pub zone: String,
    /// The subnet.
    pub subnet_id: String,
    /// The price that the plan assumed, in millionths of a US dollar an hour.
    pub hourly_micro_dollars: i64,
}

/// A Machine's instance. Its type, zone and capacity type are among the Machine's labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceRecord {
    /// The EC2 instance id.
    pub id: String,
    /// The image that it booted from.
    #[serde(default)]
    pub image_id: String,
    /// Its subnet.
    #[serde(default)]
    pub subnet_id: String,
    /// Its price at launch, in millionths of a US dollar an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_micro_dollars: Option<i64>,
}

/// Room for like pods. When one of them is evicted, its owner's next pod with the same requests takes the seat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seats {
    /// The pods' controller, as `Kind/namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// What each pod requests.
    #[serde(default)]
    pub requests: ResourceList,
    /// The pods, as `namespace/name`.
    pub pods: Vec<String>,
}

impl Phase {
    /// Its name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Launching => "Launching",
            Self::Booting => "Booting",
            Self::Joining => "Joining",
            Self::Running => "Running",
            Self::Draining => "Draining",
            Self::Terminating => "Terminating",
        }
    }
}

impl Stage {
    /// The type of its condition.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Launched => "Launched",
            Self::Registered => "Registered",
            Self::Usable => "Usable",
            Self::Drained => "Drained",
            Self::Terminated => "Terminated",
        }
    }
}

impl MachineStatus {
    /// When the stage was reached.
    pub fn reached(&self, stage: Stage) -> Option<Timestamp> {
        self.since(stage, Truth::True)
    }

    /// Since when the stage has been awaited.
    pub fn awaited(&self, stage: Stage) -> Option<Timestamp> {
        self.since(stage, Truth::False)
    }

    /// Records that the stage has been reached.
    pub fn reach(&mut self, stage: Stage, now: Timestamp) {
        self.conditions.set(Condition::new(stage.as_str(), Truth::True, stage.as_str(), ""), now);
    }

    /// Records what the stage waits for.
    pub fn await_stage(&mut self, stage: Stage, reason: &str, message: &str, now: Timestamp) {
        self.conditions.set(Condition::new(stage.as_str(), Truth::False, reason, message), now);
    }

    /// Why the Machine has been given up.
    pub fn failure(&self) -> Option<&Condition> {
        self.conditions.get(FAILED)
    }

    /// Gives the Machine up.
    pub fn fail(&mut self, reason: &str, message: &str, now: Timestamp) {
        self.conditions.set(Condition::new(FAILED, Truth::True, reason, message), now);
    }

    /// Since when its node has been empty and unfit for what it was planned for.
    pub fn misfit_since(&self) -> Option<Timestamp> {
        self.conditions.get(MISFIT)?.last_transition_time.as_ref().map(|time| time.0)
    }

    /// Records that, or that it no longer is.
    pub fn set_misfit(&mut self, since: Option<Timestamp>) {
        let message = "the node's taints, labels or allocatable differ from the Machine's";
        match since {
            Some(since) => _ = self.conditions.set(Condition::new(MISFIT, Truth::True, MISFIT, message), since),
            None => _ = self.conditions.remove(MISFIT),
        }
    }

    fn since(&self, stage: Stage, truth: Truth) -> Option<Timestamp> {
        let condition = self.conditions.get(stage.as_str()).filter(|condition| condition.status == truth)?;
        Some(condition.last_transition_time.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0))
    }
}
