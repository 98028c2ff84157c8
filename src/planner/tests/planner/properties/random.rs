//! Small random clusters, drawn from so few names and values that rules often meet.

use std::sync::Arc;

use fastrand::Rng;

use crate::{apply::apply, build::*};

const APPS: [&str; 5] = ["ant", "bee", "cow", "dog", "eel"];
const TYPES: [&str; 8] =
    ["c5.large", "m5.large", "r5.large", "m6g.large", "c5.xlarge", "m5.xlarge", "g4dn.xlarge", "m5.2xlarge"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn some<T: Clone>(rng: &mut Rng, choices: &[T]) -> Vec<T> {
    let sure = rng.usize(..choices.len());
    choices.iter().enumerate().filter(|(index, _)| *index == sure || rng.bool()).map(|(_, it)| it.clone()).collect()
}

/// Applies the change one time in `odds`.
fn maybe<T>(rng: &mut Rng, odds: u32, value: T, change: impl FnOnce(T, &mut Rng) -> T) -> T {
    if rng.u32(..odds) == 0 { change(value, rng) } else { value }
}

fn rule(rng: &mut Rng) -> Requirement {
    let labels: [(&str, &[&str]); 8] = [
        (ZONE, &[A, B, C]),
        (ZONE, &[A, B, C]),
        (INSTANCE_TYPE, &TYPES),
        (ARCH, &["amd64", "arm64"]),
        (CAPACITY_TYPE, &["spot", "on-demand"]),
        ("karpenter.k8s.aws/instance-cpu", &["2", "4", "8"]),
        ("karpenter.k8s.aws/instance-gpu-count", &["1"]),
        ("tier", &["2", "4", "8"]),
    ];
    let (key, values) = pick(rng, &labels);
    match rng.u32(..12) {
        0 => Requirement::new(key, Operator::Exists),
        1 => Requirement::new(key, Operator::DoesNotExist),
        2 | 3 if values[0] == "2" => Requirement::new(key, pick(rng, &[Operator::Gt(2), Operator::Lt(8)])),
        4..7 => none_of(key, &[pick(rng, values)]),
        _ => one_of(key, &some(rng, values)),
    }
}

/// Two or three pools without limits, and some DaemonSets.
pub fn market(rng: &mut Rng) -> Cluster {
    let builds = some(rng, &[WS2019, WS2022]);
    let mut cluster = cluster([pool(rng, linux()), pool(rng, windows_of(&builds))]);
    if rng.bool() {
        cluster.0.pools.push(pool(rng, linux().named("spare")).0.into());
    }
    for name in &["logs", "mesh"][..rng.usize(..3)] {
        let daemon = pod(name).cpu(pick(rng, &[50, 300]));
        let daemon = pick(rng, &[daemon.clone().windows(), daemon.clone().select(OS, "linux"), daemon.host_network()]);
        let daemon = maybe(rng, 2, daemon, |pod, _| pod.tolerate_all());
        let daemon = maybe(rng, 3, daemon, |pod, rng| pod.node_term([rule(rng)]));
        cluster = cluster.daemon_set(if *name == "mesh" { daemon.port(80) } else { daemon });
    }
    (0..6).fold(cluster, |cluster, index| cluster.claim(&format!("data-{index}"), pick(rng, &[&[][..], &[A], &[B, C]])))
}

fn pool(rng: &mut Rng, pool: PoolBuilder) -> PoolBuilder {
    let pool = pool.types(&some(rng, &TYPES)).shapes(|shape| shape.volume_limit = shape.instance_type.vcpus.min(3));
    let pool = maybe(rng, 3, pool, |pool, _| pool.capacity_types(&["spot", "on-demand"]));
    let pool = maybe(rng, 4, pool, |pool, _| pool.weight(10));
    let pool = maybe(rng, 5, pool, |pool, _| pool.taint("dedicated"));
    let pool = maybe(rng, 4, pool, |pool, rng| pool.require(rule(rng)));
    let pool = maybe(rng, 4, pool, |pool, rng| match rng.bool() {
        true => pool.label("tier", pick(rng, &["2", "4"])),
        false => pool.require(one_of("tier", &["2", "4"])),
    });
    maybe(rng, 5, pool, |pool, rng| {
        pool.set_aside(pick(rng, &[None, Some("m5.large")]), Some(pick(rng, &[A, B])), None)
    })
}

/// A pod whose rules concern only its own node.
pub fn plain_pod(rng: &mut Rng, name: &str) -> PodBuilder {
    let pod = pod(name).cpu(pick(rng, &[100, 250, 500, 900, 1400, 3000])).memory(pick(rng, &[128, 1000, 2500, 6000]));
    let pod = maybe(rng, 4, pod, |pod, rng| maybe(rng, 3, pod.windows(), |pod, _| pod.select(WINDOWS_BUILD, WS2022)));
    let pod = maybe(rng, 2, pod, |pod, _| pod.tolerate("dedicated"));
    let pod = maybe(rng, 3, pod, |pod, rng| pod.node_term([rule(rng)]));
    let pod = maybe(rng, 8, pod, |pod, rng| pod.node_term([rule(rng), rule(rng)]));
    let pod = maybe(rng, 8, pod, |pod, rng| pod.port(pick(rng, &[80, 443])));
    let pod = maybe(rng, 25, pod, |pod, _| pod.asks(NVIDIA_GPU, 1));
    maybe(rng, 5, pod, |pod, rng| pod.claim(&format!("data-{}", rng.u32(..6))))
}

fn sociable_pod(rng: &mut Rng, name: &str) -> PodBuilder {
    let key = |rng: &mut Rng| pick(rng, &[ZONE, ZONE, ZONE, HOSTNAME, HOSTNAME, HOSTNAME, CAPACITY_TYPE, "tier"]);
    let whom = |rng: &mut Rng| if rng.u32(..3) == 0 { pick(rng, &APPS) } else { name };
    let term = |rng: &mut Rng| AffinityTerm { weight: (rng.u32(..5) == 0).then_some(10), ..term(key(rng), whom(rng)) };
    let mut pod = plain_pod(rng, name);
    for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 2]) {
        let spread = Spread {
            max_skew: pick(rng, &[1, 1, 2]),
            min_domains: pick(rng, &[1, 1, 1, 1, 3]),
            required: rng.u32(..5) > 0,
            honor_node_affinity: rng.u32(..5) > 0,
            honor_taints: rng.u32(..4) == 0,
            ..spread(key(rng), whom(rng))
        };
        if pod.0.spec.spreads.iter().all(|other| other.key != spread.key) {
            pod = pod.spread(spread);
        }
    }
    let pod = maybe(rng, 6, pod, |pod, rng| pod.near(term(rng)));
    let pod = maybe(rng, 4, pod, |pod, rng| pod.apart(term(rng)));
    let pod = maybe(rng, 8, pod, |pod, rng| pod.prefer(10, rule(rng)));
    maybe(rng, 4, pod, |pod, _| pod.priority(100))
}

/// Pending pods with every kind of rule, beside a few nodes in any state.
pub fn busy(rng: &mut Rng) -> Snapshot {
    let mut cluster = market(rng);
    for index in 0..rng.usize(..4) {
        let states = [NodeState::Ready, NodeState::Ready, NodeState::Booting, NodeState::NotReady, NodeState::Leaving];
        let pool = PoolBuilder((*pick(rng, &cluster.0.pools)).clone());
        let node = pool.node_in(pick(rng, &TYPES), pick(rng, &[A, B, C])).named(&format!("node-{index}"));
        cluster = cluster.node(maybe(rng, 4, node, |node, _| node.foreign()).state(pick(rng, &states)));
    }
    for name in some(rng, &APPS) {
        let pod = sociable_pod(rng, name);
        cluster = cluster.pods(rng.usize(1..6), pod.clone());
        for node in cluster.0.nodes.clone().iter().filter(|node| node.state != NodeState::Booting) {
            cluster = maybe(rng, 4, cluster, |cluster, _| cluster.pod(pod.clone().on(&node.name)));
        }
    }
    cluster.0
}

/// Sixty workloads, which is more than the packer takes on at once.
pub fn crowded(rng: &mut Rng) -> Snapshot {
    let mut cluster = market(rng);
    for index in 0..60 {
        cluster = cluster.pods(rng.usize(1..6), sociable_pod(rng, &format!("app{index}")));
    }
    cluster.0
}

/// As [`busy`], with limits, short subnets, `minValues` and headroom.
pub fn bounded(rng: &mut Rng) -> Snapshot {
    let mut snapshot = busy(rng);
    let free = (rng.u32(..3) == 0).then(|| [(); 3].map(|()| pick(rng, &[0, 3, 8, 20, 40])));
    change_pools(&mut snapshot, |pool| {
        let pool = if let Some(free) = free { pool.addresses(free) } else { pool };
        let pool = maybe(rng, 3, pool, |pool, rng| pool.limit(CPU, pick(rng, &[2000, 8000, 14_000])));
        let pool = maybe(rng, 6, pool, |pool, rng| pool.with(|pool| pool.limits.nodes = Some(rng.u32(..5))));
        let pool = maybe(rng, 6, pool, |pool, _| pool.min_values(INSTANCE_TYPE, 2));
        let pool = if pool.0.name == "windows" && rng.bool() { pool.prefix_delegation() } else { pool };
        maybe(rng, 5, pool, |pool, rng| pool.headroom(rng.u32(1..4), 600))
    });
    snapshot
}

/// As [`bounded`], with every policy for preferences and `minValues`, more rules that are only preferred, and
/// anti-affinity to all apps but one.
pub fn wishful(rng: &mut Rng) -> Snapshot {
    let mut snapshot = bounded(rng);
    change_pools(&mut snapshot, |pool| {
        let policies = [PreferencePolicy::Respect, PreferencePolicy::Limited, PreferencePolicy::Ignore];
        let pool = pool.preferences(pick(rng, &policies));
        maybe(rng, 2, pool, |pool, _| pool.best_effort())
    });
    let (softened, tenants) = (some(rng, &APPS), some(rng, &APPS));
    for pod in snapshot.pods.iter_mut().filter(|pod| tenants.contains(&pod.labels["app"].as_str())) {
        for term in &mut Arc::make_mut(&mut Arc::make_mut(pod).spec).anti_affinities {
            let Some((key, values)) = term.selector.anchor() else { continue };
            term.selector = [Requirement::new(key, Operator::NotIn(values.to_vec()))].into_iter().collect();
        }
    }
    for pod in snapshot.pods.iter_mut().filter(|pod| softened.contains(&pod.labels["app"].as_str())) {
        let spec = Arc::make_mut(&mut Arc::make_mut(pod).spec);
        spec.spreads.iter_mut().for_each(|spread| spread.required = false);
        spec.affinities.iter_mut().chain(&mut spec.anti_affinities).for_each(|term| term.weight = Some(10));
    }
    snapshot
}

/// Workloads that are spread over hostnames and have pods on every node, with more pods pending and a node due.
pub fn stacked(rng: &mut Rng) -> Snapshot {
    let pool = linux().types(&some(rng, &TYPES)).consolidating();
    let pool = maybe(rng, 4, pool, |pool, rng| pool.limit(CPU, rng.i64(8..30) * 1000));
    let mut cluster = cluster([pool.clone()]);
    for index in 0..rng.usize(1..4) {
        let node = pool.node_in(pick(rng, &["m5.large", "m5.xlarge"]), pick(rng, &[A, B, C]));
        cluster = cluster.node(maybe(rng, 4, node.named(&format!("node-{index}")), |node, _| node.drifted()));
    }
    for name in &APPS[..rng.usize(1..3)] {
        let rule = Spread { max_skew: pick(rng, &[1, 1, 2]), ..spread(HOSTNAME, pick(rng, &[*name, *name, APPS[0]])) };
        let replica = pod(name).cpu(pick(rng, &[100, 400, 900])).spread(rule);
        let replica = maybe(rng, 3, replica, |pod, _| pod.spread(spread(ZONE, name)));
        let replica = maybe(rng, 4, replica, |pod, rng| pod.node_term([self::rule(rng)]));
        cluster = cluster.pods(rng.usize(..7), replica.clone());
        for node in cluster.0.nodes.clone() {
            cluster = cluster.pods(rng.usize(1..4), replica.clone().on(&node.name));
        }
    }
    maybe(rng, 2, cluster, |cluster, rng| cluster.pods(rng.usize(1..3), pod("other").cpu(pick(rng, &[500, 3000])))).0
}

/// A fleet that was bought piecemeal a day ago, has lost some pods since, and may be consolidated.
pub fn worn(rng: &mut Rng) -> Snapshot {
    let mut cluster = market(rng);
    for name in some(rng, &APPS).repeat(2) {
        let earlier = cluster.0.pods.iter().find(|pod| pod.labels["app"] == name);
        let replica = earlier.map(|pod| PodBuilder(Pod { name: name.into(), node: None, ..(**pod).clone() }));
        cluster = cluster.pods(rng.usize(1..5), replica.unwrap_or_else(|| sociable_pod(rng, name)));
        let plan = mullion_planner::provision(&cluster.0);
        apply(&mut cluster.0, &plan, NodeState::Ready);
        cluster.0.pods.retain(|pod| pod.node.is_some());
    }
    cluster.0.pods.retain(|pod| !pod.is_movable() || rng.u32(..3) > 0);
    cluster.0.now += minutes(24 * 60);
    change_pools(&mut cluster.0, |pool| {
        let pool = maybe(rng, 2, pool.consolidating(), |pool, rng| pool.budget(Allowance::Nodes(rng.u32(1..4))));
        maybe(rng, 6, pool, |pool, rng| pool.headroom(rng.u32(1..4), 600))
    });
    cluster.0
}

/// The same with every cause for a move, and every obstacle to one.
pub fn troubled(rng: &mut Rng) -> Snapshot {
    let mut snapshot = worn(rng);
    for node in &mut snapshot.nodes {
        let builder = NodeBuilder((**node).clone());
        *node = Arc::new(match rng.u32(..20) {
            0..4 => builder.drifted().0,
            4 => builder.state(NodeState::Leaving).0,
            5 => builder.state(NodeState::NotReady).0,
            6 => builder.foreign().0,
            7 => Node { quiet_since: snapshot.now, ..builder.0 },
            8 => Node { do_not_disrupt: true, ..builder.0 },
            9 => Node { do_not_consolidate: true, ..builder.0 },
            _ => builder.0,
        });
    }
    for pod in snapshot.pods.iter_mut().filter(|pod| pod.is_movable()) {
        match rng.u32(..20) {
            0 => Arc::make_mut(pod).protected_by = Some(DO_NOT_DISRUPT),
            1 => Arc::make_mut(pod).node = None,
            _ => {}
        }
    }
    change_pools(&mut snapshot, |pool| {
        let pool = maybe(rng, 5, pool, |pool, _| pool.expiring_after(60));
        let pool = maybe(rng, 5, pool, |pool, rng| pool.limit(CPU, rng.i64(4..30) * 1000));
        maybe(rng, 8, pool, |pool, _| pool.with(|pool| pool.disruption.settling = 1))
    });
    Cluster(snapshot).pod_budget("quorum", pick(rng, &APPS), rng.u32(..2)).0
}

/// Adds a few small commitments, which may overlap, and reservations, which pools share.
pub fn with_stock(rng: &mut Rng, mut snapshot: Snapshot) -> Snapshot {
    for name in &APPS[..rng.usize(1..4)] {
        let types = one_of(INSTANCE_TYPE, &some(rng, &TYPES));
        let rules = some(rng, &[types, one_of(OS, &["linux"]), one_of(ZONE, &[A])]);
        let hourly = Price::from_micros(pick(rng, &[50_000, 200_000, 700_000]));
        let spend = Prepaid::Spend { hourly, discount: pick(rng, &[0, 2500, 5000]) };
        let prepaid = if rng.bool() { spend } else { Prepaid::Instances(rng.u32(1..4)) };
        let mut commitment = Commitment::new(*name, Requirements::for_nodes(rules), prepaid);
        commitment.ends = (rng.u32(..10) == 0).then_some(snapshot.now);
        snapshot.commitments.push(commitment);
    }
    let reservations = [0, 1].map(|_| (pick(rng, &TYPES), pick(rng, &[A, B]), rng.u32(..4)));
    change_pools(&mut snapshot, |mut pool| {
        for (index, (name, zone, free)) in reservations.into_iter().enumerate() {
            let id = format!("cr-{}-{index}", pool.0.shapes[0].platform.os.as_str());
            pool = maybe(rng, 2, pool, |pool, _| pool.reservation(&id, name, zone, free));
        }
        maybe(rng, 2, pool, |pool, _| pool.optimize_cpus())
    });
    snapshot
}

pub fn change_pools(snapshot: &mut Snapshot, mut change: impl FnMut(PoolBuilder) -> PoolBuilder) {
    snapshot.pools.iter_mut().for_each(|pool| *pool = change(PoolBuilder((**pool).clone())).0.into());
}
