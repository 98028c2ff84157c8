//! The Windows build for a pod that does not select one.

use std::collections::BTreeMap;

use mullion_model::{Node, Os, Pod, PodSpec, Pool, Requirement, Requirements, Snapshot, names};
use rustc_hash::FxHashMap;

/// How many Ready pods run on each build.
type Counts<'a> = BTreeMap<&'a str, usize>;

/// Where the cluster's Windows pods run now. A Ready pod shows that its image suits its node.
#[derive(Default)]
pub(crate) struct Builds<'a> {
    by_owner: FxHashMap<&'a str, Counts<'a>>,
    /// By namespace and Deployment or CronJob, which own their pods at one remove.
    by_workload: FxHashMap<(&'a str, &'a str), Counts<'a>>,
    by_pool: FxHashMap<&'a str, Counts<'a>>,
    windows_pools: Vec<&'a Pool>,
    by_spec: FxHashMap<*const PodSpec, Option<&'a str>>,
}

impl<'a> Builds<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let windows = snapshot.nodes.iter().filter_map(|node| Some((&*node.name, (build_of(node)?, &node.pool))));
        let windows: FxHashMap<_, _> = windows.collect();
        let mut builds = Self::default();
        if windows.is_empty() {
            return builds;
        }
        for pod in snapshot.pods.iter().filter(|pod| pod.ready && pod.is_movable() && !pod.spec.host_process) {
            let Some((build, pool)) = pod.node.as_deref().and_then(|node| windows.get(node)) else { continue };
            let tallies = [
                pod.owner.as_deref().map(|owner| builds.by_owner.entry(owner).or_default()),
                workload(pod).map(|workload| builds.by_workload.entry(workload).or_default()),
                pool.as_deref().map(|pool| builds.by_pool.entry(pool).or_default()),
            ];
            tallies.into_iter().flatten().for_each(|counts| *counts.entry(build).or_default() += 1);
        }
        let runs_windows = |pool: &&Pool| pool.shapes.first().is_some_and(|shape| shape.platform.os == Os::Windows);
        builds.windows_pools = snapshot.pools.iter().map(|pool| &**pool).filter(runs_windows).collect();
        builds
    }

    /// The build that a pod should get: the one that it works on now, else that of its image's tag, else that of its
    /// siblings, else that of most pods in the pools that it would use.
    pub fn for_pod(&mut self, pod: &'a Pod, node: Option<&'a Node>) -> Option<&'a str> {
        let (spec, present) = (&*pod.spec, node.and_then(build_of));
        if spec.host_process || (present.is_none() && spec.planned_os() != Os::Windows) {
            return None;
        }
        let tagged = spec.image_builds.into_iter().flatten().copied().find(|build| allows(spec, build));
        let of_siblings = || {
            let of_owner = pod.owner.as_deref().and_then(|owner| self.by_owner.get(owner));
            commonest(of_owner.or_else(|| self.by_workload.get(&workload(pod)?))?, |build| allows(spec, build))
        };
        let known = present.filter(|_| pod.ready).or(tagged).or(present).or_else(of_siblings);
        known
            .or_else(|| *self.by_spec.entry(spec).or_insert_with(|| of_pools(spec, &self.windows_pools, &self.by_pool)))
    }

    /// The build on which to keep a pool's headroom, if it names none and the pool has several.
    pub fn for_headroom(&self, pool: &Pool, spec: &PodSpec) -> Option<&'a str> {
        let offers = |build: &str| pool.shapes.iter().any(|it| it.platform.windows_build.as_deref() == Some(build));
        commonest(self.by_pool.get(pool.name.as_str())?, |build| allows(spec, build) && offers(build))
    }
}

/// Only the heaviest pools that would take the pod have a say, so that weights still decide between pools.
fn of_pools<'a>(spec: &PodSpec, pools: &[&Pool], by_pool: &FxHashMap<&str, Counts<'a>>) -> Option<&'a str> {
    let willing = Vec::from_iter(pools.iter().filter(|pool| would_take(pool, spec)));
    let heaviest = willing.iter().map(|pool| pool.weight).max()?;
    let tallies = willing.iter().filter(|pool| pool.weight == heaviest).filter_map(|pool| by_pool.get(&*pool.name));
    let mut total = Counts::new();
    tallies.flatten().for_each(|(build, count)| *total.entry(build).or_default() += count);
    commonest(&total, |build| allows(spec, build))
}

/// Whether the pool's taints and its own labels let the pod in.
fn would_take(pool: &Pool, spec: &PodSpec) -> bool {
    let may_meet = |Requirement { key, operator }: &Requirement| match pool.labels.get(key) {
        None if names::is_well_known(key) || pool.requirements.mentions(key) => true,
        value => operator.allows(value.map(String::as_str)),
    };
    !pool.taints.iter().any(|taint| taint.repels(&spec.tolerations)) && selects(spec, |it| it.iter().all(may_meet))
}

fn allows(spec: &PodSpec, build: &str) -> bool {
    selects(spec, |rules| rules.allows(names::WINDOWS_BUILD, Some(build)))
}

fn selects(spec: &PodSpec, meets: impl Fn(&Requirements) -> bool) -> bool {
    meets(&spec.node_selector) && (spec.node_terms.is_empty() || spec.node_terms.iter().any(meets))
}

/// The newer build wins a tie.
fn commonest<'a>(counts: &Counts<'a>, is_allowed: impl Fn(&str) -> bool) -> Option<&'a str> {
    counts.iter().filter(|(build, _)| is_allowed(build)).max_by_key(|(_, count)| **count).map(|(build, _)| *build)
}

fn build_of(node: &Node) -> Option<&str> {
    node.labels.get(names::WINDOWS_BUILD).map(String::as_str)
}

/// A Deployment's ReplicaSets end in their template's hash, and a CronJob's Jobs in their scheduled time.
fn workload(pod: &Pod) -> Option<(&str, &str)> {
    let (kind, id) = pod.owner.as_deref()?.split_once('/')?;
    let name = id.split_once('/')?.1;
    let is_time = |suffix: &str| suffix.len() >= 8 && suffix.bytes().all(|byte| byte.is_ascii_digit());
    match (kind, name.rsplit_once('-')) {
        ("Deployment" | "CronJob", _) => Some((&pod.namespace, name)),
        ("ReplicaSet", Some((stem, _))) => Some((&pod.namespace, stem)),
        ("Job", Some((stem, suffix))) if is_time(suffix) => Some((&pod.namespace, stem)),
        _ => None,
    }
}
