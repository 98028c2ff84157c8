//! Carries a plan out on a snapshot, at once and without a hitch. The benchmarks use this too.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mullion_model::*;

/// Whether a DaemonSet gets a running pod on such a node. One that asks for what the node lacks never does.
pub fn runs_on(set: &DaemonSet, labels: &Labels, taints: &[Taint], allocatable: &Resources) -> bool {
    set.spec.selects(labels)
        && !taints.iter().any(|taint| taint.repels(&set.spec.tolerations))
        && set.spec.requests.iter().all(|(resource, _)| allocatable.get(resource) > 0)
}

pub fn daemon_pod(set: &DaemonSet, node: &str) -> Arc<Pod> {
    Arc::new(Pod {
        namespace: set.namespace.clone(),
        name: format!("{}-{node}", set.name),
        labels: set.labels.clone(),
        spec: set.spec.clone(),
        kind: PodKind::Daemon,
        owner: Some(set.id().into()),
        node: Some(node.into()),
        ready: true,
        ..Pod::default()
    })
}

/// New nodes enter this state. On Ready ones the pods run; on Booting ones they hold a reservation.
pub fn apply(snapshot: &mut Snapshot, plan: &Plan, state: NodeState) {
    let assigned = plan.assigned.iter().chain(plan.disruptions.iter().flat_map(|step| &step.assigned));
    let mut places: BTreeMap<&str, Arc<str>> = assigned.map(|it| (it.pod.as_str(), it.node.clone())).collect();
    let number = |node: &Arc<Node>| node.name.strip_prefix("launched-")?.parse::<usize>().ok();
    let first = snapshot.nodes.iter().filter_map(number).max().map_or(0, |last| last + 1);
    for (number, planned) in (first..).zip(plan.nodes.iter().chain(plan.disruptions.iter().flat_map(|it| &it.launch))) {
        let name: Arc<str> = format!("launched-{number}").into();
        places.extend(planned.pods.iter().map(|pod| (pod.as_str(), name.clone())));
        launch(snapshot, planned, &name, state);
    }

    let booting = snapshot.nodes.iter().filter(|node| node.state == NodeState::Booting);
    let booting: BTreeSet<_> = booting.map(|node| node.name.clone()).collect();
    for pod in &mut snapshot.pods {
        let Some(node) = places.get(pod.id().as_str()) else { continue };
        let (pod, waits) = (Arc::make_mut(pod), booting.contains(node));
        (pod.node, pod.reserved, pod.ready) = ((!waits).then(|| node.clone()), waits.then(|| node.clone()), !waits);
    }
    let stirred: BTreeSet<_> = places.values().collect();
    for node in snapshot.nodes.iter_mut().filter(|node| stirred.contains(&node.name)) {
        Arc::make_mut(node).quiet_since = snapshot.now;
    }

    let removed: BTreeSet<_> = plan.disruptions.iter().flat_map(|step| &step.remove).map(String::as_str).collect();
    for node in snapshot.nodes.clone().iter().filter(|node| removed.contains(&*node.name)) {
        count_place(snapshot, &node.labels, 1);
    }
    snapshot.nodes.retain(|node| !removed.contains(&*node.name));
    snapshot.pods.retain(|pod| pod.node.as_deref().is_none_or(|node| !removed.contains(node)));
}

fn launch(snapshot: &mut Snapshot, planned: &PlannedNode, name: &Arc<str>, state: NodeState) {
    let Some(pool) = snapshot.pools.iter().find(|pool| pool.name == planned.provisioner) else { return };
    let shape = pool.shapes.iter().find(|shape| shape.instance_type.name == planned.instance_type);
    let node = Node {
        name: name.clone(),
        labels: (*planned.labels).clone().into_iter().chain([(names::HOSTNAME.into(), name.to_string())]).collect(),
        taints: pool.taints.clone(),
        capacity: planned.capacity.clone(),
        allocatable: planned.allocatable.clone(),
        volume_limits: shape.map(|shape| (names::EBS_DRIVER.to_owned(), shape.volume_limit)).into_iter().collect(),
        state,
        pool: Some(pool.name.clone()),
        subnet: Some(planned.subnet.clone()),
        price: Some(planned.list_price()),
        disk_price: planned.hourly_disk_price,
        created: snapshot.now,
        quiet_since: snapshot.now,
        ..Node::default()
    };
    if state == NodeState::Ready {
        let sets =
            snapshot.daemon_sets.iter().filter(|set| runs_on(set, &node.labels, &node.taints, &node.allocatable));
        snapshot.pods.extend(sets.map(|set| daemon_pod(set, name)));
    }
    count_place(snapshot, &node.labels, -1);
    snapshot.nodes.push(Arc::new(node));
}

/// Changes the free places of the capacity reservation of a node, if it is in one.
fn count_place(snapshot: &mut Snapshot, labels: &Labels, change: i32) {
    let Some(id) = labels.get(names::RESERVATION_ID) else { return };
    let reservations = snapshot.pools.iter_mut().flat_map(|pool| &mut Arc::make_mut(pool).reservations);
    reservations.filter(|it| it.id == *id).for_each(|it| it.free = it.free.saturating_add_signed(change));
}

/// What the nodes cost, with their disks.
pub fn fleet_price(snapshot: &Snapshot) -> Price {
    snapshot.nodes.iter().map(|node| node.price.unwrap_or_default() + node.disk_price).sum()
}
