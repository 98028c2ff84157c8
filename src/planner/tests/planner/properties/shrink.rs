//! Reduces a failing snapshot to a case that a person can read.

use std::{collections::BTreeSet, fmt::Write, sync::Arc};

use mullion_model::*;

const POD_CHANGES: [fn(&mut PodSpec); 11] = [
    |spec| spec.node_terms.clear(),
    |spec| spec.preferences.clear(),
    |spec| spec.tolerations.clear(),
    |spec| spec.host_ports.clear(),
    |spec| spec.affinities.clear(),
    |spec| spec.anti_affinities.clear(),
    |spec| spec.spreads.truncate(spec.spreads.len().saturating_sub(1)),
    |spec| spec.spreads = spec.spreads.iter().skip(1).cloned().collect(),
    |spec| spec.priority = 0,
    |spec| spec.requests.cpu = 100,
    |spec| spec.requests.memory = 128 << 20,
];

const POOL_CHANGES: [fn(&mut Pool); 10] = [
    |pool| pool.reservations.clear(),
    |pool| pool.weight = 0,
    |pool| pool.taints.clear(),
    |pool| pool.set_aside.clear(),
    |pool| pool.min_values.clear(),
    |pool| pool.headroom.clear(),
    |pool| pool.limits = Limits::default(),
    |pool| pool.disruption.budgets.clear(),
    |pool| pool.shapes = pool.shapes[pool.shapes.len().min(2) - 1..].into(),
    |pool| pool.shapes = pool.shapes[..pool.shapes.len().max(2) - 1].into(),
];

pub fn smallest(mut snapshot: Snapshot, fails: impl Fn(&Snapshot) -> bool) -> Snapshot {
    while let Some(smaller) = steps(&snapshot).into_iter().find(|smaller| *smaller != snapshot && fails(smaller)) {
        snapshot = smaller;
    }
    snapshot
}

/// The snapshot with one thing taken out, in every way.
fn steps(snapshot: &Snapshot) -> Vec<Snapshot> {
    let mut steps = Vec::new();
    let mut step = |change: &dyn Fn(&mut Snapshot)| {
        let mut smaller = snapshot.clone();
        change(&mut smaller);
        steps.push(smaller);
    };
    for node in &snapshot.nodes {
        step(&|it| {
            it.nodes.retain(|other| other.name != node.name);
            it.pods.retain(|pod| pod.node.as_ref() != Some(&node.name));
        });
    }
    (0..snapshot.pods.len()).for_each(|index| step(&|it| drop(it.pods.remove(index))));
    (0..snapshot.commitments.len()).for_each(|index| step(&|it| drop(it.commitments.remove(index))));
    (0..snapshot.daemon_sets.len()).for_each(|index| step(&|it| drop(it.daemon_sets.remove(index))));
    step(&|it| {
        let subnets = it.pools.iter_mut().flat_map(|pool| &mut Arc::make_mut(pool).subnets);
        subnets.for_each(|subnet| subnet.free_addresses = None);
    });
    for index in 0..snapshot.pools.len() {
        step(&|it| drop(it.pools.remove(index)));
        POOL_CHANGES.iter().for_each(|change| step(&|it| change(Arc::make_mut(&mut it.pools[index]))));
    }
    for owner in BTreeSet::from_iter(snapshot.pods.iter().map(|pod| &pod.owner)) {
        let mut each_replica = |change: &dyn Fn(&mut Pod)| {
            step(&|it| it.pods.iter_mut().filter(|pod| pod.owner == *owner).for_each(|pod| change(Arc::make_mut(pod))));
        };
        each_replica(&|pod| pod.claims.clear());
        POD_CHANGES.iter().for_each(|change| each_replica(&|pod| change(Arc::make_mut(&mut pod.spec))));
    }
    steps
}

pub fn describe(snapshot: &Snapshot) -> String {
    let mut text = String::new();
    for pool in &snapshot.pools {
        let shapes = pool.shapes.iter().map(|it| (&it.instance_type.name, it.platform.windows_build.as_deref()));
        let free = Vec::from_iter(pool.subnets.iter().filter_map(|subnet| subnet.free_addresses));
        let headroom = Vec::from_iter(pool.headroom.iter().map(|it| it.count));
        let Pool { name, weight, labels, requirements, taints, limits, min_values, set_aside, disruption, .. } =
            &**pool;
        let rules = (taints, limits, min_values, set_aside, &disruption.budgets);
        writeln!(text, "pool {name}, weight {weight}: {:?} {labels:?} {requirements}", Vec::from_iter(shapes)).unwrap();
        writeln!(text, "  {rules:?}, addresses {free:?}, headroom {headroom:?}").unwrap();
        pool.reservations.iter().for_each(|it| writeln!(text, "  {it:?}").unwrap());
    }
    for Commitment { name, requirements, prepaid, ends, .. } in &snapshot.commitments {
        writeln!(text, "commitment {name}: {prepaid:?} of {requirements}, until {ends:?}").unwrap();
    }
    for node in &snapshot.nodes {
        let labels = node.labels.iter().filter(|(key, _)| !key.contains("k8s.aws")).map(|(_, value)| value);
        let marks = (node.state, &node.taints, node.replacement.as_ref().map(|wish| wish.reason));
        writeln!(text, "node {}: {:?} {marks:?}", node.name, Vec::from_iter(labels)).unwrap();
    }
    for set in &snapshot.daemon_sets {
        writeln!(text, "{}: {}", set.id(), describe_spec(&set.spec)).unwrap();
    }
    for (index, pod) in snapshot.pods.iter().enumerate() {
        let claims = pod.claims.iter().map(|name| &snapshot.claims[&format!("default/{name}")].node_terms);
        let repeated = snapshot.pods[..index].iter().any(|other| other.owner == pod.owner);
        let rules = format!("{} {:?}", describe_spec(&pod.spec), Vec::from_iter(claims));
        writeln!(text, "pod {} on {:?}: {}", pod.name, pod.node, if repeated { "as above" } else { &rules }).unwrap();
    }
    text
}

fn describe_spec(spec: &PodSpec) -> String {
    let PodSpec { requests, priority, node_selector, node_terms, preferences, tolerations, host_ports, .. } = spec;
    let rules = (node_terms, preferences, tolerations, host_ports, &spec.spreads);
    let (cpu, memory, near, apart) = (requests.cpu, requests.memory >> 20, &spec.affinities, &spec.anti_affinities);
    format!("{cpu}m {memory}Mi priority {priority} [{node_selector}] {rules:?} near {near:?} apart {apart:?}")
}
