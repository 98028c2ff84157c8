//! Replacing a static pool's nodes one for one, and removing those that it has too many of.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_model::{Closure, DisruptionReason, Node, NodeState, Plan, Pod, Pool, Replacement, Snapshot};

use super::common::{at_their_limits, is_in, is_stand_in, limit, stand_in, static_pools, staying};

/// Plans the moves. A pass that replaces a static pool's node starts no other move, since two plans would count on
/// the same room and the same PodDisruptionBudgets.
pub(crate) fn moves(snapshot: &Snapshot, disrupt: impl Fn(&Snapshot) -> Plan) -> Plan {
    let pools = static_pools(snapshot);
    if pools.is_empty() {
        return disrupt(snapshot);
    }
    let (mut others, mut replacing) = (at_their_limits(snapshot), Vec::new());
    for (pool, replicas) in pools {
        let (nodes, mut surplus) = (Vec::from_iter(staying(snapshot, pool)), BTreeMap::new());
        if nodes.len() > replicas {
            surplus.extend(choose_surplus(snapshot, pool, nodes, replicas));
        } else if nodes.iter().any(|node| is_due(snapshot, pool, node)) {
            replacing.push(without_stand_ins(disrupt(&for_one_replacement(snapshot, pool))));
        }
        for node in others.nodes.iter_mut().filter(|node| is_in(node, pool)).map(Arc::make_mut) {
            node.replacement = surplus.remove(&node.name);
            node.marked &= node.replacement.is_some();
        }
    }
    others.pools.iter_mut().filter(|pool| pool.replicas.is_some()).for_each(keep_nodes);
    replacing.into_iter().chain([disrupt(&others)]).fold(Plan::default(), |all, plan| merge(snapshot, all, plan))
}

/// The moves of the first plan that has any, with all that both say about the nodes that stay.
fn merge(snapshot: &Snapshot, mut first: Plan, second: Plan) -> Plan {
    if first.disruptions.is_empty() {
        (first.disruptions, first.later_stages) = (second.disruptions, second.later_stages);
        first.drained_first = second.drained_first;
    } else {
        // A closed node whose move is put off stays closed.
        let put_off =
            |node: &Node| second.disruptions.iter().find(|step| step.remove.iter().any(|it| *it == *node.name));
        let closed = snapshot.nodes.iter().filter(|node| node.closed_since.is_some());
        first.closures.extend(closed.filter_map(|node| Some(Closure::new(node.name.clone(), put_off(node)?.reason))));
    }
    first.closures.extend(second.closures);
    first.blocked.extend(second.blocked);
    first.waiting.extend(second.waiting);
    first.dequeued.extend(second.dequeued);
    first.warnings.extend(second.warnings);
    first.warnings.sort();
    first
}

fn is_due(snapshot: &Snapshot, pool: &Pool, node: &Node) -> bool {
    node.replacement.is_some() || node.marked || pool.disruption.reached_age_limit(node.created, snapshot.now).is_some()
}

/// Switches off every reason for which the planner would remove a pool's nodes of its own accord.
fn keep_nodes(pool: &mut Arc<Pool>) {
    let policy = &mut Arc::make_mut(pool).disruption;
    (policy.empty_after, policy.expire_after, policy.consolidation) = (None, None, None);
}

/// The nodes above the pool's number: those that are due anyway, then those with the fewest pods.
fn choose_surplus(
    snapshot: &Snapshot,
    pool: &Pool,
    mut nodes: Vec<&Arc<Node>>,
    replicas: usize,
) -> Vec<(Arc<str>, Replacement)> {
    // Such a node may be a replacement whose predecessor is about to go.
    if nodes.iter().any(|node| node.state == NodeState::Booting || node.receiving) {
        return Vec::new();
    }
    let mut loads = BTreeMap::<&str, (bool, usize)>::new();
    for pod in snapshot.pods.iter().filter(|pod| pod.is_movable()) {
        let Some(node) = &pod.node else { continue };
        let (is_protected, pods) = loads.entry(node).or_default();
        (*is_protected, *pods) = (*is_protected || pod.protected_by.is_some(), *pods + 1);
    }
    let count = nodes.len() - replicas;
    nodes.retain(|node| node.replacement.is_some() || (node.state == NodeState::Ready && !node.do_not_consolidate));
    nodes.sort_by_key(|node| {
        let (is_protected, pods) = loads.get(&*node.name).copied().unwrap_or_default();
        (is_protected || node.do_not_disrupt, !is_due(snapshot, pool, node), pods, node.created, node.name.clone())
    });
    let too_many = Replacement {
        reason: DisruptionReason::Underutilized,
        message: format!("the pool has more nodes than its {replicas} replicas"),
    };
    let wish = |node: &Arc<Node>| (node.name.clone(), node.replacement.clone().unwrap_or_else(|| too_many.clone()));
    nodes.into_iter().take(count).map(wish).collect()
}

/// A cluster in which only this pool's nodes are due, each needs a successor in the pool, and one may be launched.
fn for_one_replacement(snapshot: &Snapshot, pool: &Pool) -> Snapshot {
    let own = Vec::from_iter(snapshot.nodes.iter().filter(|node| is_in(node, pool)));
    let mut alone = at_their_limits(snapshot);
    for other in &mut alone.pools {
        if other.name == pool.name {
            *other = Arc::new(pool.clone());
            limit(other, own.len() as u32 + 1);
            // Only the pool's own limit is a reason to drain first.
            Arc::make_mut(other).disruption.may_drain_first &=
                pool.limits.nodes.is_some_and(|it| it as usize <= own.len());
        } else {
            keep_nodes(other);
        }
    }
    let is_wanted_away = |node: &Node| node.replacement.is_some() || node.marked || node.queued;
    for node in alone.nodes.iter_mut().filter(|node| is_wanted_away(node) && !is_in(node, pool)).map(Arc::make_mut) {
        (node.replacement, node.marked, node.queued) = (None, false, false);
    }
    // A pod that waits would take the one launch for itself.
    let leaving = Vec::from_iter(snapshot.nodes.iter().filter(|it| it.state == NodeState::Leaving).map(|it| &it.name));
    let is_settled = |pod: &Pod| pod.node.as_ref().is_some_and(|node| !leaving.contains(&node));
    alone.pods.retain(|pod| is_settled(pod) || pod.reserved.is_some());
    for (number, node) in staying(snapshot, pool).enumerate() {
        alone.pods.push(Arc::new(Pod { node: Some(node.name.clone()), ready: true, ..stand_in(pool, number) }));
    }
    alone
}

fn without_stand_ins(mut plan: Plan) -> Plan {
    for step in &mut plan.disruptions {
        step.assigned.retain(|assignment| !is_stand_in(&assignment.pod));
        step.launch.iter_mut().for_each(|node| node.pods.retain(|pod| !is_stand_in(pod)));
    }
    // The other due nodes only lack the one launch that this move has taken.
    if !plan.disruptions.is_empty() {
        plan.warnings.retain(|warning| !warning.object.starts_with("Node/"));
        plan.waiting = plan.blocked.iter().map(|(node, _)| node.clone()).collect();
    }
    for warning in &mut plan.warnings {
        if let Some((before, after)) = warning.message.split_once("pod /") {
            let rest = after.split_once(' ').map_or("", |(_, rest)| rest);
            warning.message = format!("{before}its replacement {rest}");
        }
    }
    plan
}
