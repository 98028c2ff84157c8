//! EFA and branch interfaces, which pools offer only while some pod asks for them.

use std::sync::Arc;

use mullion_model::{Plan, Pool, Shape, Snapshot, names};

/// The pools with the interfaces that are asked for, or `None` if none is.
pub(super) fn offered(snapshot: &Snapshot) -> Option<Vec<Arc<Pool>>> {
    let headroom = snapshot.pools.iter().flat_map(|pool| &pool.headroom).map(|headroom| &headroom.spec);
    let specs = snapshot.pods.iter().map(|pod| &pod.spec).chain(snapshot.daemon_sets.iter().map(|set| &set.spec));
    let mut wanted = Vec::new();
    for name in specs.chain(headroom).flat_map(|spec| spec.requests.extended.keys()) {
        if Shape::INTERFACES.contains(&name.as_str()) && !wanted.contains(&name) {
            wanted.push(name);
        }
    }
    let equip = |mut shape: Shape| {
        wanted.iter().for_each(|name| shape.add_interfaces(name));
        shape
    };
    let equip =
        |pool: &Arc<Pool>| Pool { shapes: pool.shapes.iter().cloned().map(equip).collect(), ..Pool::clone(pool) };
    (!wanted.is_empty()).then(|| snapshot.pools.iter().map(equip).map(Arc::new).collect())
}

/// EFA interfaces are attached at launch, and only to a node whose pods ask for them.
pub(crate) fn drop_unused_efa(plan: &mut Plan) {
    let nodes = plan.nodes.iter_mut().chain(plan.disruptions.iter_mut().flat_map(|step| &mut step.launch));
    for node in nodes.filter(|node| node.requested.get(names::EFA) == 0) {
        node.capacity.set(names::EFA, 0);
        node.allocatable.set(names::EFA, 0);
    }
}
