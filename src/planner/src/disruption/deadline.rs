//! When it is worth asking which nodes to remove.

use jiff::Timestamp;
use mullion_model::{Node, NodeState, Pool, ScheduledRoom, Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};

/// The next moment at which [`disrupt`](crate::disrupt) may answer differently although nothing else has changed: a
/// node has been quiet for long enough, a node expires, a hold ends, or a schedule turns. Until then there is
/// no need to ask.
pub fn next_deadline(snapshot: &Snapshot) -> Option<Timestamp> {
    let pools: FxHashMap<&str, &Pool> = snapshot.pools.iter().map(|pool| (pool.name.as_str(), &**pool)).collect();
    let of_nodes = snapshot.nodes.iter().filter_map(|node| {
        let policy = &pools.get(node.pool.as_deref()?)?.disruption;
        let quiet_period = policy.consolidation.as_ref().map(|consolidation| consolidation.quiet_period);
        let waits = [
            (node.quiet_since, policy.empty_after),
            (node.quiet_since, quiet_period),
            (node.created, policy.expire_after),
            (node.closed_since.unwrap_or_default(), node.closed_since.and(policy.longest_hold)),
        ];
        let ends = waits.into_iter().filter_map(|(since, span)| since.checked_add(span?).ok());
        ends.filter(|end| *end > snapshot.now).min()
    });
    let reservations = snapshot.pools.iter().flat_map(|pool| &pool.reservations).map(|it| it.ends);
    let ends =
        snapshot.commitments.iter().map(|it| it.ends).chain(reservations).flatten().filter(|end| *end > snapshot.now);
    let of_pools = snapshot.pools.iter().flat_map(|pool| {
        [pool.disruption.next_change(snapshot.now), ScheduledRoom::next_change(&pool.scheduled_headroom, snapshot.now)]
    });
    of_nodes.chain(ends).chain(of_pools.flatten()).min()
}

/// Whether [`disrupt`](crate::disrupt) has more to do than to look for a cheaper fleet: a node is due, has been empty for
/// long enough, or is part of a merge. This is far quicker than asking.
pub fn has_pressing_moves(snapshot: &Snapshot) -> bool {
    let pools: FxHashMap<&str, &Pool> = snapshot.pools.iter().map(|pool| (pool.name.as_str(), &**pool)).collect();
    let used: FxHashSet<&str> =
        snapshot.pods.iter().filter(|pod| pod.is_movable()).filter_map(|pod| pod.node.as_deref()).collect();
    let is_ripe = |node: &Node| {
        let policy = &pools.get(node.pool.as_deref()?)?.disruption;
        let is_empty = node.state == NodeState::Ready && !used.contains(&*node.name);
        let has_waited = policy.patience().is_some_and(|span| snapshot.now.duration_since(node.quiet_since) >= span);
        Some(policy.reached_age_limit(node.created, snapshot.now).is_some() || is_empty && has_waited)
    };
    let is_flagged = |it: &Node| it.marked || it.queued || it.closed_since.is_some() || it.replacement.is_some();
    snapshot.nodes.iter().any(|node| is_flagged(node) || is_ripe(node) == Some(true))
}
