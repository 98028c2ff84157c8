//! Which nodes are removed or replaced, when, and what is said of those that stay.

mod budgets;
mod consolidation;
mod headroom;
mod no_dead_ends;
mod over_time;
mod patience;
mod prepaid;
mod protection;
mod replacement;
mod sole_replicas;
mod unrepeatable;

use crate::build::*;

fn thrifty() -> PoolBuilder {
    linux().consolidating()
}

/// One small pod on a node far too large for it.
fn wasteful(pool: PoolBuilder, change: impl FnOnce(NodeBuilder) -> NodeBuilder, pod: PodBuilder) -> Cluster {
    cluster([pool.clone()]).node(change(pool.node("m5.4xlarge"))).pod(pod.on("node"))
}
