//! Nodes that exist or are on their way.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use crate::{DisruptionReason, Labels, Price, Resources, Taint, names};

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeState {
    /// Launched or about to be, and not yet usable. It counts as capacity at its predicted size, without its
    /// transient and start-up taints.
    Booting,
    /// Usable.
    #[default]
    Ready,
    /// Not Ready, or rebooting. It takes no pods, keeps its own, and counts against budgets.
    NotReady,
    /// On its way out. It takes no pods, counts against budgets, and its movable pods need another place.
    Leaving,
}

/// A node of the cluster, whoever made it, or a Machine that has no node yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The Node's name, or the Machine's until there is one.
    pub name: Arc<str>,
    /// Its labels, or the predicted ones.
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// Its capacity, which counts against its pool's limits.
    pub capacity: Resources,
    /// What pods can use.
    pub allocatable: Resources,
    /// How many volumes each CSI driver can attach. A driver that is not listed has no limit.
    pub volume_limits: BTreeMap<String, u32>,
    /// Where it is in its life.
    pub state: NodeState,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    /// The pool that answers for it. A node without one lends its room, and is drained only if it is `marked`.
    pub pool: Option<String>,
    /// The subnet whose addresses a booting node is about to take.
    pub subnet: Option<String>,
    /// The instance's list price, where it is known. A node without one is not consolidated, but for being empty.
    pub price: Option<Price>,
    /// Its disks' price.
    pub disk_price: Price,
    /// When it was launched.
    pub created: Timestamp,
    /// When it became usable, or a movable pod last came or went, whichever is later.
    pub quiet_since: Timestamp,
    /// A move is bringing pods to it, so it is neither removed as empty nor consolidated.
    pub receiving: bool,
    /// A later stage of a move is to remove it.
    pub queued: bool,
    /// Since when it has been closed to new pods, because it is due and waits for pods that must not be evicted.
    pub closed_since: Option<Timestamp>,
    /// It has the annotation [`names::REPLACE`]. Even a node of no pool may then be drained.
    pub marked: bool,
    /// It has the annotation [`names::DO_NOT_DISRUPT`] or [`names::SCALE_DOWN_DISABLED`].
    pub do_not_disrupt: bool,
    /// It has the annotation [`names::SCALE_DOWN_DISABLED`].
    pub scale_down_disabled: bool,
    /// It has the `do-not-consolidate` annotation.
    pub do_not_consolidate: bool,
    /// A wish to have it replaced, gracefully and within budget. The planner finds expiry by itself.
    pub replacement: Option<Replacement>,
}

impl Node {
    /// What it costs an hour at the list price, with its disks.
    pub fn list_cost(&self) -> Price {
        self.price.unwrap_or_default() + self.disk_price
    }

    /// The annotation that protects it from every voluntary disruption.
    pub fn protected_by(&self) -> Option<&'static str> {
        let annotation = if self.scale_down_disabled { names::SCALE_DOWN_DISABLED } else { names::DO_NOT_DISRUPT };
        self.do_not_disrupt.then_some(annotation)
    }
}

/// Why a node should be replaced whatever that costs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// The reason that budgets go by.
    pub reason: DisruptionReason,
    /// The detail, for people.
    pub message: String,
}
