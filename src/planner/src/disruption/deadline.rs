//! When time alone can change which nodes are removed.

use jiff::Timestamp;
use mullion_model::{Pool, Snapshot};
use rustc_hash::FxHashMap;

/// The next moment at which [`disrupt`](crate::disrupt) may answer differently although nothing else has changed: a
/// node has been quiet for long enough, a node expires, or a budget's schedule turns. Until then there is no need to ask.
pub fn next_deadline(snapshot: &Snapshot) -> Option<Timestamp> {
    let pools: FxHashMap<&str, &Pool> = snapshot.pools.iter().map(|pool| (pool.name.as_str(), &**pool)).collect();
    let of_nodes = snapshot.nodes.iter().filter_map(|node| {
        let policy = &pools.get(node.pool.as_deref()?)?.disruption;
        let quiet_period = policy.consolidation.as_ref().map(|consolidation| consolidation.quiet_period);
        let waits = [
            (node.quiet_since, policy.empty_after),
            (node.quiet_since, quiet_period),
            (node.created, policy.expire_after),
        ];
        let ends = waits.into_iter().filter_map(|(since, span)| since.checked_add(span?).ok());
        ends.filter(|end| *end > snapshot.now).min()
    });
    of_nodes.chain(snapshot.pools.iter().filter_map(|pool| pool.disruption.next_change(snapshot.now))).min()
}
