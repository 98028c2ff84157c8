//! What launches and moves both need to know of a static pool.

use std::sync::Arc;

use mullion_model::{
    HostPort, Node, NodeState, Os, Pod, PodSpec, Pool, Requirement, Requirements, Snapshot, Toleration, names,
};

/// The static pools by name, each with its number of nodes.
pub(super) fn static_pools(snapshot: &Snapshot) -> Vec<(&Arc<Pool>, usize)> {
    let mut pools = Vec::from_iter(snapshot.pools.iter().filter_map(|pool| Some((pool, pool.replicas? as usize))));
    pools.sort_by_key(|(pool, _)| &pool.name);
    pools
}

pub(super) fn is_in(node: &Node, pool: &Pool) -> bool {
    node.pool.as_ref() == Some(&pool.name)
}

/// The nodes that count towards a pool's replicas.
pub(super) fn staying<'a>(snapshot: &'a Snapshot, pool: &'a Pool) -> impl Iterator<Item = &'a Arc<Node>> {
    snapshot.nodes.iter().filter(|node| is_in(node, pool) && node.state != NodeState::Leaving)
}

/// The pool, with no more than this many nodes whatever its own limit allows.
pub(super) fn limit(pool: &mut Arc<Pool>, nodes: u32) {
    let limits = &mut Arc::make_mut(pool).limits;
    limits.nodes = Some(limits.nodes.map_or(nodes, |own| own.min(nodes)));
}

/// The snapshot in which no pod can make a static pool grow.
pub(super) fn at_their_limits(snapshot: &Snapshot) -> Snapshot {
    let mut closed = snapshot.clone();
    for pool in &mut closed.pools {
        if let Some(replicas) = pool.replicas {
            limit(pool, replicas);
        }
    }
    closed
}

/// A pod that asks for nothing but a node of the pool. Like headroom it has no namespace, so no rule is about it.
pub(super) fn stand_in(pool: &Pool, number: usize) -> Pod {
    let os = pool.shapes.first().map_or(Os::Linux, |shape| shape.platform.os);
    let own_pool = pool.labels.get(names::PROVISIONER).map(|name| Requirement::equals(names::PROVISIONER, name));
    let tolerate = |key: &String| Toleration { key: Some(key.clone()), ..Toleration::default() };
    let spec = PodSpec {
        node_selector: Requirements::for_nodes(
            own_pool.into_iter().chain([Requirement::equals(names::OS, os.as_str())]),
        ),
        tolerations: pool.taints.iter().map(|taint| tolerate(&taint.key)).collect(),
        // No real pod has this port.
        host_ports: vec![HostPort { port: 0, protocol: "replica".to_owned(), ip: None }],
        ..PodSpec::default()
    };
    Pod { name: format!("{}-replica-{number}", pool.name), spec: Arc::new(spec), ..Pod::default() }
}

/// Whether a pod of a plan, named `namespace/name`, is a stand-in.
pub(super) fn is_stand_in(id: &str) -> bool {
    id.starts_with('/')
}
