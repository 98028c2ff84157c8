//! The planner's output. Serialised, it is the JSON of `mullion plan`.

use std::{fmt, sync::Arc};

use serde::Serialize;

use crate::{CapacityType, DisruptionReason, Labels, Platform, Price, Resources};

/// What to launch and remove, and what cannot be done. Pods are named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The nodes to launch.
    pub nodes: Vec<PlannedNode>,
    /// The pods that get no place, by name. Equal pods have equal messages.
    pub unplaced: Vec<Unplaced>,
    /// The moves to start now. Without `later_stages`, they keep every budget together.
    /// One may count on those before it for topology rules.
    pub disruptions: Vec<Disruption>,
    /// The nodes of those moves that are drained in a later stage, as budgets allow and if that is still worth doing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_stages: Vec<String>,
    /// The nodes of those moves that go before their replacements are launched, because their pool is at a limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drained_first: Vec<String>,
    /// The due nodes that are to be closed to new pods, or to stay so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closures: Vec<Closure>,
    /// The nodes to launch, prepare and stop as spares.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<PlannedNode>,
    /// What deserves attention, nodes that cannot be removed included.
    pub warnings: Vec<Warning>,
    /// The sum over `nodes`.
    pub hourly_price: Price,
    /// The pods that fit on existing or booting nodes.
    #[serde(skip)]
    pub assigned: Vec<Assignment>,
    /// The existing and booting nodes that keep headroom.
    #[serde(skip)]
    pub headroom_nodes: Vec<Arc<str>>,
    /// The nodes that should go and cannot, each with why it should. A warning says what holds it back.
    #[serde(skip)]
    pub blocked: Vec<(Arc<str>, DisruptionReason)>,
    /// Those of them that only wait their turn, or that are kept on purpose. Nobody needs to act.
    #[serde(skip)]
    pub waiting: Vec<Arc<str>>,
    /// The queued nodes whose stage is no longer worth making.
    #[serde(skip)]
    pub dequeued: Vec<Arc<str>>,
    /// The stopped instances that keep room for spares.
    #[serde(skip)]
    pub spares_kept: Vec<Arc<str>>,
}

/// A due node that takes no new pods, and waits for those that must not be evicted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Closure {
    /// The node's name.
    pub node: Arc<str>,
    /// Why it is due.
    pub reason: DisruptionReason,
}

impl Closure {
    /// The closure of this node.
    pub fn new(node: Arc<str>, reason: DisruptionReason) -> Self {
        Self { node, reason }
    }
}

/// A node to launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedNode {
    /// Its pool.
    pub provisioner: String,
    /// The type's name.
    pub instance_type: String,
    /// The zone's name.
    pub zone: String,
    /// On demand or spot.
    pub capacity_type: CapacityType,
    /// The instance alone, less `hourly_prepaid`.
    pub hourly_price: Price,
    /// The part of its list price that is paid for already.
    #[serde(skip_serializing_if = "is_zero")]
    pub hourly_prepaid: Price,
    /// The commitment that pays most of that, or the id of the capacity reservation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prepaid_by: Option<String>,
    /// Its disks.
    pub hourly_disk_price: Price,
    /// All its labels but the host name.
    pub labels: Arc<Labels>,
    /// What pods can use.
    pub allocatable: Resources,
    /// What its pods ask for, DaemonSet pods and headroom included.
    pub requested: Resources,
    /// The resource that is nearest to running out on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_by: Option<String>,
    /// Its pods, without DaemonSet pods.
    pub pods: Vec<String>,
    /// For how many pods of headroom it keeps room.
    pub headroom: u32,
    /// The Machine whose stopped instance is started to be this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starts: Option<Arc<str>>,
    /// Its capacity.
    #[serde(skip)]
    pub capacity: Resources,
    /// What its image runs.
    #[serde(skip)]
    pub platform: Platform,
    /// The subnet's id.
    #[serde(skip)]
    pub subnet: String,
    /// The DaemonSets that will run on it, by [`DaemonSet::id`](crate::DaemonSet::id).
    #[serde(skip)]
    pub daemon_sets: Vec<Arc<str>>,
    /// Other offerings that would serve, with the same platform and capacity type: prepaid ones, then cheapest first.
    #[serde(skip)]
    pub fallbacks: Vec<Fallback>,
}

fn is_zero(price: &Price) -> bool {
    *price == Price::ZERO
}

impl PlannedNode {
    /// The instance alone, as if nothing were prepaid.
    pub fn list_price(&self) -> Price {
        self.hourly_price + self.hourly_prepaid
    }

    /// The node once it is there, without its taints.
    pub fn to_node(&self, name: &str) -> crate::Node {
        crate::Node {
            name: name.into(),
            labels: Labels::clone(&self.labels),
            capacity: self.capacity.clone(),
            allocatable: self.allocatable.clone(),
            pool: Some(self.provisioner.clone()),
            price: Some(self.list_price()),
            disk_price: self.hourly_disk_price,
            ..crate::Node::default()
        }
    }
}

/// An offering that fits a planned node's pods and its pool's limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fallback {
    /// The index of its shape in [`Pool::shapes`](crate::Pool::shapes).
    pub shape: usize,
    /// The index of its subnet in [`Pool::subnets`](crate::Pool::subnets).
    pub subnet: usize,
    /// The instance alone, at its list price.
    pub price: Price,
}

/// A pod's place on a node that is already in the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assignment {
    /// The pod.
    pub pod: String,
    /// The node's name.
    pub node: Arc<str>,
}

/// A pod that gets no place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unplaced {
    /// The pod.
    pub pod: String,
    /// What blocks it in the pool that comes nearest.
    pub reason: UnplacedReason,
    /// The one thing that blocks it in each pool.
    pub message: Arc<str>,
}

/// What blocks a pod, from the furthest miss to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum UnplacedReason {
    /// It uses something that the planner does not model.
    Unsupported,
    /// There is no pool.
    NoProvisioner,
    /// The pool runs another operating system, or the pod does not select the one that it needs.
    OsMismatch,
    /// No node of the pool meets its node selector or affinity.
    RequirementsNotMet,
    /// It does not tolerate a taint.
    TaintNotTolerated,
    /// The pool can launch nothing at present.
    ProvisionerNotReady,
    /// None of the pool's types can be used.
    NoInstanceType,
    /// A volume is missing or out of reach.
    VolumeUnavailable,
    /// A DaemonSet holds its host port.
    HostPortConflict,
    /// No allowed type is large enough.
    InsufficientResources,
    /// A launch would have fewer choices than `minValues` asks for.
    MinValuesNotMet,
    /// Topology spread, pod affinity or anti-affinity leaves it no place.
    TopologyConflict,
    /// Every suitable offering is set aside.
    CapacityUnavailable,
    /// The subnets have too few addresses.
    SubnetFull,
    /// The pool is at a limit.
    LimitExceeded,
}

impl fmt::Display for UnplacedReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One move: launch some nodes, then remove others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    /// Why.
    pub reason: DisruptionReason,
    /// The names of the nodes to remove.
    pub remove: Vec<String>,
    /// Their replacements, with the pods that move there.
    pub launch: Vec<PlannedNode>,
    /// Disks included. It may be negative unless the reason is `Underutilized`.
    pub hourly_saving: Price,
    /// The detail, for people.
    pub message: String,
    /// The pods that move to nodes that stay.
    #[serde(skip)]
    pub assigned: Vec<Assignment>,
}

/// Something that deserves attention.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Warning {
    /// `Kind/name` or `Kind/namespace/name`.
    pub object: String,
    /// A stable word for programs, such as `DisruptionBlocked`.
    pub code: String,
    /// What is wrong and what to do.
    pub message: String,
}

impl Warning {
    /// A warning about `object`.
    pub fn new(object: impl Into<String>, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { object: object.into(), code: code.into(), message: message.into() }
    }
}
