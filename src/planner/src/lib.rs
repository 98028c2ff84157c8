//! Mullion's planner: from a snapshot of a cluster to the cheapest plan.
//!
//! Every function is pure. Equal snapshots give equal plans, in whatever order their lists are.
//!
//! ```
//! let plan = mullion_planner::plan(&mullion_model::Snapshot::default());
//! assert!(plan.nodes.is_empty() && plan.unplaced.is_empty());
//! ```

mod alternatives;
mod bits;
mod cluster;
mod disruption;
mod explain;
mod index;
mod interner;
mod output;
mod pack;
mod prepare;
mod provision;
mod regroup;
mod schedule;
mod spares;
mod static_pools;
mod tradeoffs;
mod usage;
mod vector;
mod warnings;

use std::{borrow::Cow, sync::Arc};

pub use alternatives::{Alternative, alternatives};
pub use disruption::{has_pressing_moves, next_deadline};
use mullion_model::{Node, NodeState, Plan, PlannedNode, Snapshot, UnplacedReason};
pub use warnings::{commitment_warnings, workload_warnings};

use crate::{
    cluster::Cluster,
    index::{Index, Moving, StandIns},
    output::Purpose,
};

/// Everything that the controller would do and say, for showing: launches, disruptions and warnings.
///
/// Its nodes have no fallbacks.
pub fn plan(snapshot: &Snapshot) -> Plan {
    let mut plan = launches(snapshot, Purpose::Show);
    let rest = without_started(snapshot, &plan.nodes);
    let (removals, spares) = (removals(&rest, Purpose::Show), spares(&rest));
    plan.warnings.extend(spares.warnings.into_iter().chain(workload_warnings(snapshot)));
    plan.warnings.extend(removals.warnings);
    plan.warnings.sort();
    let Plan { disruptions, later_stages, drained_first, closures, blocked, waiting, dequeued, .. } = removals;
    let Plan { spares, spares_kept, .. } = spares;
    Plan { disruptions, later_stages, drained_first, closures, blocked, waiting, dequeued, spares, spares_kept, ..plan }
}

fn without_started<'s>(snapshot: &'s Snapshot, nodes: &[PlannedNode]) -> Cow<'s, Snapshot> {
    let mut rest = Cow::Borrowed(snapshot);
    for started in nodes.iter().filter_map(|node| node.starts.as_ref()) {
        rest.to_mut().stopped.retain(|stopped| stopped.name != *started);
    }
    rest
}

/// The spares to launch, and the stopped instances that already serve as spares.
pub fn spares(snapshot: &Snapshot) -> Plan {
    spares::plan(snapshot, provision)
}

/// The nodes to launch for pending pods, for the pods of nodes that are leaving, for headroom and for static pools.
pub fn provision(snapshot: &Snapshot) -> Plan {
    launches(snapshot, Purpose::Launch)
}

fn launches(snapshot: &Snapshot, purpose: Purpose) -> Plan {
    static_pools::launches(snapshot, |it| {
        with_cluster(it, Moving::Evicted, |cluster| provision::provision(cluster, purpose))
    })
}

/// The moves to start now, and a warning for each node that would go if something did not hold it back.
pub fn disrupt(snapshot: &Snapshot) -> Plan {
    removals(snapshot, Purpose::Launch)
}

fn removals(snapshot: &Snapshot, purpose: Purpose) -> Plan {
    if snapshot.nodes.iter().all(|node| node.pool.is_none() && !node.marked) {
        return Plan::default();
    }
    static_pools::moves(snapshot, |it| with_cluster(it, Moving::All, |cluster| disruption::disrupt(cluster, purpose)))
}

/// The nodes that the pools would launch if they started again from nothing, with the pods that run now.
///
/// Nodes of no pool stay, with their pods.
pub fn repack(snapshot: &Snapshot) -> Plan {
    let is_ours = |node: &Node| snapshot.pools.iter().any(|pool| Some(&pool.name) == node.pool.as_ref());
    let give_up = |node: &Arc<Node>| {
        if is_ours(node) {
            Arc::new(Node { state: NodeState::Leaving, pool: None, ..Node::clone(node) })
        } else {
            node.clone()
        }
    };
    let mut fresh = Snapshot {
        nodes: snapshot.nodes.iter().map(give_up).collect(),
        pods: snapshot.pods.iter().filter(|pod| pod.node.is_some()).cloned().collect(),
        pod_budgets: Vec::new(),
        stopped: Vec::new(),
        ..snapshot.clone()
    };
    prepare::vacate_reservations(&mut fresh);
    let pack = |it: &Snapshot| launches(it, Purpose::Show);
    let plan = pack(&fresh);
    if plan.assigned.is_empty() || plan.unplaced.iter().all(|pod| pod.reason != UnplacedReason::TopologyConflict) {
        return plan;
    }
    // A pod may have taken a gap on a node that stays, where those that must be with it cannot follow.
    fresh.nodes.iter_mut().for_each(|node| Arc::make_mut(node).cordoned = true);
    std::cmp::min_by_key(plan, pack(&fresh), |plan| plan.unplaced.len())
}

fn with_cluster(snapshot: &Snapshot, moving: Moving, decide: impl FnOnce(&mut Cluster) -> Plan) -> Plan {
    let snapshot = &*prepare::prepare(snapshot);
    let stand_ins = StandIns::new(snapshot);
    let mut plan = decide(&mut Cluster::new(&Index::new(snapshot, &stand_ins, moving)));
    prepare::drop_unused_efa(&mut plan);
    plan
}
