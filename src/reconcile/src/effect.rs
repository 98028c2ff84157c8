//! What to do. The controllers return effects, and a runtime carries them out.

mod edit;
mod launch;
mod plan;
mod report;
mod warm;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::core::ObjectMeta;
use mullion_api::{Machine, NodeTemplate};
use serde_json::Value;

pub use self::edit::MachineEdit;
pub(crate) use self::launch::{INSTANCE_DIED, LAUNCH_REFUSED, SPOT_RECLAIMED};
pub use self::launch::{Launch, LaunchSource};
pub use self::plan::{Pass, PlanRequest};
pub use self::report::{Measurement, Note, NoticeReport};
pub use self::warm::Claim;
use crate::account::{ClusterConfig, InUse, Instance};
use crate::event::TaskId;
pub use crate::object::{PodRef, Subject};

/// The annotation of a pod template that names the move for which its Deployment was last restarted.
pub const RESTARTED_FOR: &str = "mullion.sh/restarted-for";

/// Something for a runtime to do. Only a task is answered.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect {
    /// A task: take these steps in order, up to the first that fails, and then send
    /// [`Event::Finished`](crate::event::Event::Finished). Tasks run side by side.
    Run(TaskId, Vec<Step>),
    /// Write a Kubernetes event.
    Record(Note),
    /// Update a metric.
    Measure(Measurement),
    /// Post a notice to the operator's webhook, if there is one.
    Notify(Box<NoticeReport>),
}

/// One request, or a few that belong together. An `ObjectMeta` gives the version that the step was chosen for: a
/// patch fails with a conflict on any other, and a deletion spares an object with another UID.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step {
    /// Run the planner, without holding up events or other tasks.
    Plan(Box<PlanRequest>),
    /// Read afresh, because the watches may be behind and the next step cannot be undone.
    Check(Precondition),
    /// Create a Machine.
    CreateMachine(Box<Machine>),
    /// Edit this version of a Machine.
    EditMachine(Arc<Machine>, MachineEdit),
    /// Edit whichever version of a Machine is the latest.
    EditLatestMachine(Arc<Machine>, MachineEdit),
    /// Apply a JSON merge patch to a Node.
    PatchNode(Box<ObjectMeta>, Value),
    /// Apply a JSON merge patch to an object's status, whatever its version.
    PatchStatus(Kind, Box<ObjectMeta>, Value),
    /// Replace an object's finalizers.
    SetFinalizers(Kind, Box<ObjectMeta>, Vec<String>),
    /// Delete an object. One that has gone already is no failure.
    Delete(Kind, Box<ObjectMeta>),
    /// Make these pods tolerate the reservation of this Machine's node. A pod that has gone is no failure.
    Tolerate(Vec<PodRef>, Arc<str>),
    /// Take pods off a node, all at once. An eviction that a PodDisruptionBudget refuses is no failure.
    Evict(Eviction),
    /// Record the request of a new attempt on the Machine, send it, and record the instance or the failure.
    Launch(Launch),
    /// Learn what came of the request that is recorded on the Machine, and record that.
    Settle(Launch),
    /// Terminate a Machine's instance, and record on the Machine that it is shutting down, or has gone.
    Terminate(Terminate),
    /// Terminate the instance with this id, which has no Machine.
    TerminateOrphan(String),
    /// Reboot the instance with this id.
    Reboot(String),
    /// Stop the instance with this id, if it runs.
    Stop(String),
    /// Start the instance with this id, if it is stopped.
    Start(String),
    /// Create a pod. A conflict means that it exists.
    CreatePod(Box<Pod>),
    /// Delete the pod with this namespace and name. One that has gone already is no failure.
    DeletePod(String, String),
    /// Set the annotation [`RESTARTED_FOR`] of this version of a Deployment's pod template, which restarts it.
    RestartDeployment(Box<ObjectMeta>, String),
    /// Describe the cluster and its market.
    DescribeRegion,
    /// Look up what a template selects.
    ResolveTemplate(Arc<NodeTemplate>, ClusterConfig),
    /// List our instances.
    ListInstances,
    /// Describe the instance with this id.
    DescribeInstance(String),
    /// Ask whether the instance with this id fails a status check.
    CheckInstanceStatus(String),
    /// Ask which zones are declared to be impaired.
    ListImpairedZones,
    /// Delete the launch templates and instance profiles that have been unused for this long.
    DeleteUnused(InUse, Duration),
    /// Delete the message with this receipt from the interruption queue.
    DeleteMessage(String),
}

/// The cluster-scoped kinds that are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A Machine.
    Machine,
    /// A Node.
    Node,
    /// A Provisioner.
    Provisioner,
    /// A NodeTemplate.
    NodeTemplate,
    /// A Provisioner of Karpenter's group.
    KarpenterProvisioner,
    /// An AWSNodeTemplate.
    KarpenterTemplate,
}

/// What must hold, or else the task stops as [`Superseded`](crate::event::Failure::Superseded).
#[derive(Debug)]
#[non_exhaustive]
pub enum Precondition {
    /// This node has no unfinished pods but those with these UIDs.
    OnlyPods(Arc<str>, Vec<Arc<str>>),
    /// The Node that this Machine once had does not exist.
    NoNode(Arc<Machine>),
    /// This Machine is neither departing nor closed.
    NotDeparting(Arc<Machine>),
    /// This is the latest version of this Machine.
    Unchanged(Arc<Machine>),
    /// The Machine that this instance names does not claim it.
    Unclaimed(Instance),
    /// The Node with this name has had an event with this reason since this time.
    NodeEvent(Arc<str>, &'static str, Timestamp),
}

/// The pods to take off a node.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eviction {
    /// The node's name.
    pub node: Arc<str>,
    /// Where events about the drain go.
    pub subject: Subject,
    /// Whether the drain has taken so long that a refusal by a PodDisruptionBudget deserves a warning.
    pub is_slow: bool,
    /// The pods to evict, in this order.
    pub evict: Vec<PodRef>,
    /// The pods to delete whatever protects them, each with the time that it gets to stop.
    pub delete: Vec<(PodRef, Duration)>,
}

impl Eviction {
    /// How long a drain takes before it is slow.
    pub(crate) const SLOW: Duration = Duration::from_mins(10);
}

/// The instance to terminate.
#[derive(Debug)]
#[non_exhaustive]
pub struct Terminate {
    /// Its Machine.
    pub machine: Arc<Machine>,
    /// Where events about it go.
    pub subject: Subject,
    /// Whether it is old enough to be taken for gone if EC2 does not know it.
    pub absence_counts: bool,
}

/// Whether the Machine has this instance, or may yet record it.
pub(crate) fn claims(machine: &Machine, instance: &Instance) -> bool {
    let launched_for_it = || machine.metadata.uid.as_ref() == Some(&instance.machine_uid);
    machine.instance_id().map_or_else(|| launched_for_it() && machine.status.request.is_some(), |id| id == instance.id)
}
