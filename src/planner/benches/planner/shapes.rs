//! Inputs in which everything could have to do with everything else. Time and memory must still follow their size.

use std::sync::Arc;

use fastrand::Rng;
use jiff::SignedDuration;
use mullion_model::{names::*, *};
use mullion_planner::{plan, provision, repack};

use crate::{
    Outcome,
    apply::apply,
    market::empty_cluster,
    report::{Report, peak_memory, timed},
    workloads::{labels, spec},
};

const MOST_GROWTH: f64 = 15.0;

/// Times a shape at one size and at ten times that. The memory is the whole process's, its input included.
pub fn by_ten(report: &mut Report, size: usize, shape: fn(usize) -> Outcome<Snapshot>) -> Outcome {
    let mut before = None;
    for size in [size, 10 * size] {
        let snapshot = shape(size)?;
        let (_, milliseconds) = timed(|| (plan(&snapshot), (!snapshot.nodes.is_empty()).then(|| repack(&snapshot))));
        let megabytes = peak_memory();
        report.note(&format!("time at a size of {size} (ms)"), milliseconds);
        megabytes.into_iter().for_each(|megabytes| report.note("  peak memory (MB)", megabytes));
        if let Some((time, memory)) = before.replace((milliseconds, megabytes)) {
            report.at_most("  time as a multiple of that for a tenth", milliseconds / time, MOST_GROWTH);
            if let Some((now, then)) = megabytes.zip(memory) {
                report.at_most("  memory as a multiple of that for a tenth", now / then, MOST_GROWTH);
            }
        }
    }
    Ok(())
}

/// 2,000 workloads that are spread over zones, with no limit and with one that leaves most of them out. The CLI's
/// benchmark `limit` holds the whole command to five times as long.
pub fn binding_limit(report: &mut Report) -> Outcome {
    let limited = limit(2000)?;
    let mut free = limited.clone();
    Arc::make_mut(&mut free.pools[0]).limits = Limits::default();
    let ((_, without), (planned, with)) = (timed(|| plan(&free)), timed(|| plan(&limited)));
    report.note("time without a limit (ms)", without);
    report.note("time with a limit (ms)", with);
    report.note("  as a multiple", with / without);
    report.note("  pods placed, of 10,000", (limited.pods.len() - planned.unplaced.len()) as f64);
    Ok(())
}

/// One Linux pool, and so many workloads of five pods, each with its name as its rules see fit.
fn workloads(count: usize, rules: impl Fn(&mut PodSpec, &str)) -> Outcome<Snapshot> {
    let (mut snapshot, mut rng) = (empty_cluster(u32::MAX)?, Rng::with_seed(6));
    snapshot.pools.truncate(1);
    snapshot.daemon_sets.clear();
    for name in (0..count).map(|index| format!("app-{index}")) {
        let mut spec = spec(Os::Linux, [50, 100, 250, 500, 1000][rng.usize(..5)], 128 << rng.u32(..5));
        rules(&mut spec, &name);
        snapshot.pods.extend(replicas(5, "default", &name, spec));
    }
    Ok(snapshot)
}

fn replicas(count: usize, namespace: &str, app: &str, spec: PodSpec) -> impl Iterator<Item = Arc<Pod>> + use<> {
    let owner = Some(format!("Deployment/{namespace}/{app}").into());
    let pod = Pod {
        namespace: namespace.into(),
        name: app.into(),
        labels: labels(app),
        spec: spec.into(),
        owner,
        ..Pod::default()
    };
    (0..count).map(move |index| Arc::new(Pod { name: format!("{}-{index}", pod.name), ..pod.clone() }))
}

fn app(name: &str) -> LabelSelector {
    [Requirement::equals("app", name)].into_iter().collect()
}

fn on_a_node(selector: LabelSelector, namespace: &str, weight: Option<u32>) -> AffinityTerm {
    AffinityTerm {
        key: HOSTNAME.into(),
        selector,
        namespaces: vec![namespace.into()],
        namespace_selector: None,
        weight,
    }
}

fn select_team(spec: &mut PodSpec, team: &str) {
    spec.node_selector = [Requirement::equals("team", team)].into_iter().collect();
}

/// Workloads that are spread over zones, under a limit of half a CPU for each.
pub fn limit(count: usize) -> Outcome<Snapshot> {
    let mut snapshot = workloads(count, |spec, name| {
        let (key, selector) = (ZONE.into(), app(name));
        let (required, honor_node_affinity, honor_taints) = (true, true, false);
        spec.spreads =
            vec![Spread { key, max_skew: 1, min_domains: 1, selector, required, honor_node_affinity, honor_taints }];
    })?;
    Arc::make_mut(&mut snapshot.pools[0]).limits.resources.insert(CPU.into(), 500 * i64::try_from(count)?);
    Ok(snapshot)
}

/// Workloads that each share a node with no other.
pub fn tenants(count: usize) -> Outcome<Snapshot> {
    workloads(count, |spec, name| {
        let others = [Operator::NotIn(vec![name.into()]), Operator::Exists].map(|it| Requirement::new("app", it));
        spec.anti_affinities = vec![on_a_node(others.into_iter().collect(), "default", None)];
    })
}

/// Workloads that each select their own value of a label that the pool leaves open.
pub fn team_label(count: usize) -> Outcome<Snapshot> {
    let mut snapshot = workloads(count, select_team)?;
    let pool = Arc::make_mut(&mut snapshot.pools[0]);
    pool.requirements = pool.requirements.iter().cloned().chain([Requirement::new("team", Operator::Exists)]).collect();
    Ok(snapshot)
}

/// Workloads that each select a pool of their own.
pub fn team_pools(count: usize) -> Outcome<Snapshot> {
    let mut snapshot = workloads(count, select_team)?;
    let pool = |index: usize| {
        let name = format!("app-{index}");
        let labels = ["team", PROVISIONER].map(|key| (key.to_owned(), name.clone())).into();
        Arc::new(Pool { name, labels, ..Pool::clone(&snapshot.pools[0]) })
    };
    snapshot.pools = (0..count).map(pool).collect();
    Ok(snapshot)
}

/// One chart in so many namespaces: two pods with the same labels in each, which prefer to be apart.
pub fn same_chart(count: usize) -> Outcome<Snapshot> {
    let release = |index: usize| {
        let namespace = format!("team-{index}");
        let anti_affinities = vec![on_a_node(app("db"), &namespace, Some(1))];
        replicas(2, &namespace, "db", PodSpec { anti_affinities, ..spec(Os::Linux, 100, 64) })
    };
    Ok(Snapshot { pods: (0..count).flat_map(release).collect(), ..workloads(0, |_, _| {})? })
}

/// So many nodes, with 20 pods to a node that are scattered at random and prefer to be with their own workload.
pub fn preferring_each_other(nodes: usize) -> Outcome<Snapshot> {
    let mut snapshot = workloads(0, |_, _| {})?;
    snapshot.pods.extend(replicas(1, "default", "large", spec(Os::Linux, 15_000, 48_000)));
    let one = provision(&snapshot).nodes;
    snapshot.pods.clear();
    apply(
        &mut snapshot,
        &Plan { nodes: one.into_iter().cycle().take(nodes).collect(), ..Plan::default() },
        NodeState::Ready,
    );

    let together = |spec: &mut PodSpec, name: &str| spec.affinities = vec![on_a_node(app(name), "default", Some(1))];
    let mut rng = Rng::with_seed(7);
    snapshot.pods = workloads(4 * nodes, together)?.pods;
    for pod in snapshot.pods.iter_mut().map(Arc::make_mut) {
        (pod.node, pod.ready) = (Some(snapshot.nodes[rng.usize(..nodes)].name.clone()), true);
    }
    snapshot.now += SignedDuration::from_hours(1);
    Ok(snapshot)
}
