//! Bringing a static pool up to its number of nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_model::{Node, NodeState, Plan, PlannedNode, PodKind, Pool, Snapshot, Warning, names};

use super::common::{at_their_limits, stand_in, static_pools, staying};

/// Plans the nodes that static pools lack, and then the pending pods, which may use those nodes.
pub(crate) fn launches(snapshot: &Snapshot, provision: impl Fn(&Snapshot) -> Plan) -> Plan {
    let pools = static_pools(snapshot);
    if pools.is_empty() {
        return provision(snapshot);
    }
    let (mut after, mut added, mut warnings) = (at_their_limits(snapshot), BTreeMap::new(), Vec::new());
    for (pool, replicas) in pools {
        let missing = replicas.saturating_sub(staying(snapshot, pool).count());
        if missing == 0 {
            continue;
        }
        let Plan { nodes, unplaced, .. } = provision(&for_new_nodes(&after, pool, missing));
        warnings.extend(unplaced.first().map(|first| {
            let message = format!("{} of its {replicas} nodes cannot be launched: {}", unplaced.len(), first.message);
            Warning::new(format!("Provisioner/{}", pool.name), "ReplicasNotMet", message)
        }));
        for (number, node) in nodes.into_iter().enumerate() {
            let name: Arc<str> = format!("(new node {number} of {})", pool.name).into();
            after.nodes.push(Arc::new(booting(&name, &node, pool)));
            node.labels.get(names::RESERVATION_ID).inspect(|id| take_place(&mut after, id));
            added.insert(name, (pool, PlannedNode { pods: Vec::new(), ..node }));
        }
    }
    let mut plan = provision(&after);
    let seated = plan.assigned.extract_if(.., |it| added.contains_key(&it.node));
    let seated = BTreeMap::from_iter(seated.map(|it| (it.pod, it.node)));
    for pod in snapshot.pods.iter().filter(|_| !seated.is_empty()) {
        if let Some((_, node)) = seated.get(&pod.id()).and_then(|name| added.get_mut(name)) {
            node.requested += &pod.spec.requests;
            node.pods.push(pod.id());
        }
    }
    for (pool, mut node) in added.into_values() {
        node.pods.sort();
        node.fallbacks.retain(|fallback| node.requested.fits_in(&pool.shapes[fallback.shape].allocatable));
        plan.hourly_price += node.hourly_price;
        plan.nodes.push(node);
    }
    plan.nodes.sort_by(|a, b| a.provisioner.cmp(&b.provisioner));
    plan.warnings.extend(warnings);
    plan
}

/// A cluster in which only stand-ins wait, and only a new node of this pool can take one.
fn for_new_nodes(snapshot: &Snapshot, pool: &Arc<Pool>, count: usize) -> Snapshot {
    let cordoned = |node: &Arc<Node>| Arc::new(Node { cordoned: true, ..Node::clone(node) });
    // They show how much room the DaemonSets take.
    let daemons = snapshot.pods.iter().filter(|pod| pod.kind == PodKind::Daemon).cloned();
    Snapshot {
        pools: vec![Arc::clone(pool)],
        nodes: snapshot.nodes.iter().map(cordoned).collect(),
        pods: daemons.chain((0..count).map(|number| Arc::new(stand_in(pool, number)))).collect(),
        ..snapshot.clone()
    }
}

/// Several pools may select one capacity reservation.
fn take_place(snapshot: &mut Snapshot, reservation: &str) {
    let all = snapshot.pools.iter_mut().flat_map(|pool| &mut Arc::make_mut(pool).reservations);
    all.filter(|it| it.id == reservation).for_each(|it| it.free = it.free.saturating_sub(1));
}

/// A planned node as the next plan will see it.
fn booting(name: &str, planned: &PlannedNode, pool: &Pool) -> Node {
    let shape = pool.shapes.iter().find(|shape| shape.instance_type.name == planned.instance_type);
    let mut labels = (*planned.labels).clone();
    labels.insert(names::HOSTNAME.to_owned(), name.to_string());
    Node {
        labels,
        taints: pool.taints.clone(),
        volume_limits: shape.map(|shape| (names::EBS_DRIVER.to_owned(), shape.volume_limit)).into_iter().collect(),
        state: NodeState::Booting,
        subnet: Some(planned.subnet.clone()),
        ..planned.to_node(name)
    }
}
