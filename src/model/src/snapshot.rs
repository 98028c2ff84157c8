//! The planner's input.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use crate::{Claim, Commitment, DaemonSet, Labels, Node, Pod, PodBudget, Pool};

/// A cluster at one moment. The order of its lists does not affect a plan, and a clone shares most of its memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// The moment.
    pub now: Timestamp,
    /// What can be launched.
    pub pools: Vec<Arc<Pool>>,
    /// The nodes, booting ones included.
    pub nodes: Vec<Arc<Node>>,
    /// The pods that are bound to a node, and those that need one. Leave out pending pods that are not ours to place.
    pub pods: Vec<Arc<Pod>>,
    /// The DaemonSets.
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    /// The volume claims, by `namespace/name`. A pod whose claim is missing is not placed.
    pub claims: BTreeMap<String, Claim>,
    /// The labels of namespaces, by name. One that is missing has only `kubernetes.io/metadata.name`.
    pub namespaces: BTreeMap<String, Labels>,
    /// The PodDisruptionBudgets.
    pub pod_budgets: Vec<PodBudget>,
    /// The last node that each pool has lost. While a pool has none, it shows which labels agents add there.
    pub former_nodes: Vec<Arc<Node>>,
    /// The last pod that each DaemonSet has lost. While a DaemonSet has none, it shows how large they are.
    pub former_daemon_pods: Vec<Arc<Pod>>,
    /// The stopped instances that may be started, each as the node that it would be, under its Machine's name. A spare
    /// that is still being prepared is `Booting`.
    pub stopped: Vec<Arc<Node>>,
    /// By `namespace/name`, why a restart of a Deployment would take its old pod down first, as a clause.
    pub surge_obstacles: BTreeMap<String, &'static str>,
    /// How many marked nodes of no pool are being drained, or have pods that are not yet Ready elsewhere.
    pub takeovers: u32,
    /// What is prepaid, for all nodes together.
    pub commitments: Vec<Commitment>,
}
