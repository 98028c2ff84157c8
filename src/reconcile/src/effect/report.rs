//! What the controllers tell people: events, metrics and webhook calls.

use std::time::Duration;

use jiff::Timestamp;
use mullion_api::upkeep::Interruption;
use mullion_model::{DisruptionReason, Price};
use serde::Serialize;

use crate::object::Subject;

/// A Kubernetes event.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Note {
    /// The object that it is about.
    pub subject: Subject,
    /// Whether it may need a person.
    pub is_warning: bool,
    /// Its reason, in `CamelCase`.
    pub reason: String,
    /// Its message.
    pub text: String,
}

impl Note {
    pub(crate) fn normal(subject: Subject, reason: &str, text: impl Into<String>) -> Self {
        Self { subject, is_warning: false, reason: reason.into(), text: text.into() }
    }

    pub(crate) fn warning_if(is_warning: bool, subject: Subject, reason: &str, text: impl Into<String>) -> Self {
        Self { is_warning, ..Self::normal(subject, reason, text) }
    }

    pub(crate) fn warning(subject: Subject, reason: &str, text: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::normal(subject, reason, text) }
    }
}

/// A value for a metric. A list replaces all that the metric held.
#[derive(Debug)]
#[non_exhaustive]
pub enum Measurement {
    /// How many pods wait for a node, and the age of the oldest.
    PendingPods(usize, Duration),
    /// The reason of each pod that has no place.
    UnplacedPods(Vec<String>),
    /// The Provisioner, OS, Windows build, capacity type and phase of each Machine.
    Nodes(Vec<[String; 5]>),
    /// What each Provisioner's instances cost.
    HourlyPrices(Vec<(String, Price)>),
    /// How many of each Provisioner's nodes differ from those that it would launch now.
    OutdatedNodes(Vec<(String, u32)>),
    /// How many instances each Provisioner keeps stopped, and what their disks cost.
    StoppedInstances(Vec<(String, u32, Price)>),
    /// A Provisioner, and whether an instance that it has brought up for pods is `warm` or `cold`.
    Started(String, &'static str),
    /// What the pods of each namespace cost, and what no pod asks for.
    Spending(Vec<(String, mullion_model::cost::Charge)>),
    /// The used share of each Provisioner's limit on each resource.
    LimitUse(Vec<([String; 2], f64)>),
    /// The Provisioner of each node that should go and cannot, and why it should.
    BlockedMoves(Vec<(String, DisruptionReason)>),
    /// The Provisioner of each node that should be rebooted and cannot.
    BlockedReboots(Vec<String>),
    /// Whether each Provisioner's roll-outs are paused.
    PausedRollouts(Vec<(String, bool)>),
    /// Whether each Provisioner's repairs are paused.
    PausedRepairs(Vec<(String, bool)>),
    /// The zones that are impaired.
    ImpairedZones(Vec<String>),
    /// How many workloads get no new nodes for now, because their last ones went unused.
    WorkloadsBackingOff(usize),
    /// A pass of the planner, and how long it took.
    Planned(&'static str, Duration),
    /// The OS and Windows build of a new instance, and the time since its Machine was created.
    Launched([String; 2], Duration),
    /// The OS and Windows build of a node that has become usable, and the time since its launch.
    Booted([String; 2], Duration),
    /// A Provisioner, and why one of its launches gave no usable node.
    LaunchFailed(String, String),
    /// A Provisioner, and the likely reason why one of its nodes did not run the pods that it was launched for.
    NodeUnused(String, &'static str),
    /// A Provisioner, one of whose instances has gone.
    Terminated(String),
    /// A Provisioner, why one of its nodes was disrupted, and with what outcome.
    Disrupted(String, String, &'static str),
    /// What a move takes off the hourly price.
    Saved(Price),
    /// A notice about one of our instances.
    Interrupted(Interruption),
}

/// The body of a call to the webhook.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NoticeReport {
    pub(crate) id: String,
    pub(crate) kind: Interruption,
    /// Chat services show a field of this name.
    pub(crate) text: String,
    pub(crate) time: Timestamp,
    pub(crate) start: Option<Timestamp>,
    pub(crate) cluster: String,
    pub(crate) provisioner: String,
    pub(crate) machine: String,
    pub(crate) node: Option<String>,
    pub(crate) instance_id: String,
    pub(crate) instance_type: String,
    pub(crate) zone: String,
}
