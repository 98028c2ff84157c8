//! What the lifecycle decides from, and what it can decide on.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::machine::{Seats, Stage};

use crate::object::PodRef;
use crate::state::cause::Cause;
use crate::state::nodes::NodeRecord;
use crate::state::nominations::{Binding, Nominees};
use crate::state::pods::PodRecord;
use crate::state::pools::Readiness;

/// One side effect.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// Put the finalizer back on the Machine.
    Protect,
    /// Record the request of a new attempt, then send it.
    Launch,
    /// Learn what came of the recorded request: look for its instance, or send it again.
    Settle,
    /// Label the Node and swap the common taint for the Machine's own, or for none.
    Register { hold: bool },
    /// Record that a stage has been reached.
    Reach(Stage),
    /// Record what a stage waits for.
    Await(Stage, Cause),
    /// Record these seats.
    SaveSeats(Vec<Seats>),
    /// Open the reserved node to all pods.
    Lift,
    /// Swap the reservation for a cordon, which DaemonSet pods tolerate, so that waiting pods cannot take their room.
    AdmitDaemons,
    /// Lift that cordon.
    AdmitAll,
    /// Give the Machine up.
    Fail(Cause),
    /// Delete the Machine.
    Delete,
    /// Taint the Node, and take it out of load balancers if it is to be drained.
    Close { drain: bool },
    /// Undo `Close`.
    Reopen,
    /// Put on, or take off, the taint that makes kube-scheduler prefer other nodes.
    Queue(bool),
    /// Uncordon a spare that has been taken for pods.
    OpenSpare,
    /// Leave the instance to the warm pool to stop. With a list, only if a fresh read finds no other pods.
    HandOver(Option<Vec<Arc<str>>>),
    /// Forget a drain that is no longer wanted, or that has come undone.
    Undrain,
    /// Evict the pods of one wave, and delete those that the deadline leaves no more time.
    Evict { evict: Vec<PodRef>, delete: Vec<(PodRef, Duration)> },
    /// Read the node's pods afresh, and record the drain as done if they are these.
    ConfirmDrained(Vec<Arc<str>>),
    /// Terminate the instance, or see whether it has gone. With a list, only if a fresh read finds no other pods.
    Terminate(Option<Vec<Arc<str>>>),
    /// Delete the Node, or let go of it.
    RemoveNode,
    /// Let go of the Machine.
    Release,
}

/// What is known about a Machine beside its own record.
#[derive(Debug, Default)]
pub(super) struct Observed<'a> {
    pub provisioner: Readiness<'a>,
    /// A new leader needs time to learn the Provisioner's standing, however old the Machine is.
    pub leading_since: Timestamp,
    /// Whether the Provisioner's status has yet to count the number in the Machine's name.
    pub has_unsaved_number: bool,
    /// Whether a deleted Provisioner leaves its nodes to be removed by moves.
    pub is_deleted_carefully: bool,
    pub join_timeout: Duration,
    /// The Provisioner's limit on a drain.
    pub longest_drain: Option<Duration>,
    /// Whether the node has waited for its protected pods as long as it may.
    pub hold_has_ended: bool,
    pub node: Option<&'a NodeRecord>,
    /// Since when a Node that had registered has been missing.
    pub node_missing_since: Option<Timestamp>,
    /// Whether a Node was seen, and was deleted before it could be registered.
    pub node_was_deleted: bool,
    /// Whether a node that is recorded as a misfit runs a workload's pod after all.
    pub is_in_use: bool,
    /// Why the API server refused the last action, if it did.
    pub refusal: Option<&'a str>,
    /// Whether the node may be reserved.
    pub may_hold: bool,
    pub unsaved_seats: Option<&'a [Seats]>,
    pub nominees: Option<&'a Nominees>,
    /// Since when no nominated pod has been waiting or coming.
    pub idle_since: Option<Timestamp>,
    pub binding: Binding,
    /// When the time of its reservation began to run, if that is later than when it became usable.
    pub reserved_from: Timestamp,
    /// Whether pods are waiting that could take the room of DaemonSet pods which the node has yet to get.
    pub daemons_at_risk: bool,
    /// The node's pods, if it is to be drained.
    pub pods: Vec<(&'a Arc<str>, &'a PodRecord)>,
    /// Why those of them that come back after an eviction may not go down with it.
    pub objection_to_returns: Option<String>,
    /// How many volumes of departed pods are still attached, once it has been.
    pub attached_volumes: usize,
}
