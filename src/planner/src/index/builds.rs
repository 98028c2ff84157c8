//! The Windows build for a pod that does not select one.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use mullion_model::{Node, NodeState, Os, Pod, PodSpec, Pool, Requirement, Snapshot, names};
use rustc_hash::FxHashMap;

/// How many pods each build has.
type Counts<'a> = BTreeMap<&'a str, usize>;

/// Chooses builds. The running pods are counted only once some pod has nothing better to go by.
pub(crate) struct Builds<'a> {
    snapshot: &'a Snapshot,
    census: OnceCell<Census<'a>>,
    by_spec: FxHashMap<*const PodSpec, Option<&'a str>>,
}

/// The builds of the cluster's Windows pods: of those that are Ready on one, and of those that ask for one.
#[derive(Default)]
struct Census<'a> {
    by_owner: FxHashMap<&'a str, Counts<'a>>,
    /// By namespace and Deployment or CronJob, which own their pods at one remove.
    by_workload: FxHashMap<(&'a str, &'a str), Counts<'a>>,
    by_pool: FxHashMap<&'a str, Counts<'a>>,
    /// Each with the builds that it offers.
    windows_pools: Vec<(&'a Pool, BTreeSet<&'a str>)>,
}

impl<'a> Builds<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, census: OnceCell::new(), by_spec: FxHashMap::default() }
    }

    /// The build that a pod should get: the one that it works on now, else that of its image's tag, else that of its
    /// siblings, else that of most pods in the pools that it would use.
    pub fn for_pod(&mut self, pod: &'a Pod, node: Option<&'a Node>) -> Option<&'a str> {
        let (spec, present) = (&*pod.spec, node.and_then(build_of));
        if spec.host_process {
            return None;
        }
        if (node.is_some() && pod.ready) || spec.planned_os() != Os::Windows {
            return present;
        }
        tagged(spec).or(present).or_else(|| {
            let census = self.census.get_or_init(|| Census::take(self.snapshot));
            let of_pools = || *self.by_spec.entry(spec).or_insert_with(|| census.of_pools(spec));
            census.of_siblings(pod).or_else(of_pools)
        })
    }

    /// The build on which to keep a pool's headroom, if it names none and the pool has several.
    pub fn for_headroom(&self, pool: &Pool, spec: &PodSpec) -> Option<&'a str> {
        let offers = |build: &str| pool.shapes.iter().any(|it| it.platform.windows_build.as_deref() == Some(build));
        let counts = self.census.get_or_init(|| Census::take(self.snapshot)).by_pool.get(pool.name.as_str())?;
        commonest(counts, |build| allows(spec, build) && offers(build))
    }
}

impl<'a> Census<'a> {
    fn take(snapshot: &'a Snapshot) -> Self {
        let builds =
            |pool: &'a Pool| pool.shapes.iter().filter_map(|it| it.platform.windows_build.as_deref()).collect();
        let runs_windows = |pool: &&Pool| pool.shapes.first().is_some_and(|shape| shape.platform.os == Os::Windows);
        let pools = snapshot.pools.iter().map(|pool| &**pool).filter(runs_windows).map(|pool| (pool, builds(pool)));
        let mut census = Self { windows_pools: pools.collect(), ..Self::default() };
        let windows = snapshot.nodes.iter().filter_map(|node| Some((&*node.name, (build_of(node)?, node))));
        let windows: FxHashMap<_, _> = windows.collect();
        let mut pending = FxHashMap::<*const PodSpec, (&PodSpec, usize)>::default();
        for pod in snapshot.pods.iter().filter(|pod| pod.is_movable() && !pod.spec.host_process) {
            let Some(node) = pod.node.as_deref() else {
                pending.entry(&*pod.spec).or_insert((&pod.spec, 0)).1 += 1;
                continue;
            };
            let stays = |node: &Node| node.state != NodeState::Leaving || pod.spec.planned_os() == Os::Windows;
            let Some((build, node)) = windows.get(node).filter(|(_, node)| stays(node)) else { continue };
            // One that asks for its build counts while it starts too, which on Windows takes minutes.
            if pod.ready || pod.spec.names_builds() || tagged(&pod.spec) == Some(build) {
                let tallies = [
                    pod.owner.as_deref().map(|owner| census.by_owner.entry(owner).or_default()),
                    workload(pod).map(|workload| census.by_workload.entry(workload).or_default()),
                    node.pool.as_deref().map(|pool| census.by_pool.entry(pool).or_default()),
                ];
                tallies.into_iter().flatten().for_each(|counts| *counts.entry(build).or_default() += 1);
            }
        }
        // Sums do not depend on the order of the map.
        pending.into_values().for_each(|(spec, count)| census.count_pending(spec, count));
        census
    }

    /// Counts pending pods that ask for one build in the pools that would launch for them.
    fn count_pending(&mut self, spec: &PodSpec, count: usize) {
        if spec.planned_os() != Os::Windows {
            return;
        }
        let wanted = |(pool, builds): &(&'a Pool, BTreeSet<&'a str>)| {
            let mut suited =
                builds.iter().filter(|build| allows(spec, build) && tagged(spec).is_none_or(|it| it == **build));
            let only = suited.next().filter(|_| suited.next().is_none() && would_take(pool, spec))?;
            Some((*pool, *only))
        };
        let is_stated = spec.names_builds() || tagged(spec).is_some();
        let places = Vec::from_iter(self.windows_pools.iter().filter(|_| is_stated).filter_map(wanted));
        let heaviest = places.iter().map(|(pool, _)| pool.weight).max();
        for (pool, build) in places.into_iter().filter(|(pool, _)| Some(pool.weight) == heaviest) {
            *self.by_pool.entry(&pool.name).or_default().entry(build).or_default() += count;
        }
    }

    fn of_siblings(&self, pod: &'a Pod) -> Option<&'a str> {
        let of_owner = pod.owner.as_deref().and_then(|owner| self.by_owner.get(owner));
        commonest(of_owner.or_else(|| self.by_workload.get(&workload(pod)?))?, |build| allows(&pod.spec, build))
    }

    /// Only the heaviest pools that would take the pod have a say, so that weights still decide between pools.
    fn of_pools(&self, spec: &PodSpec) -> Option<&'a str> {
        let willing = Vec::from_iter(self.windows_pools.iter().map(|(pool, _)| pool).filter(|it| would_take(it, spec)));
        let heaviest = willing.iter().map(|pool| pool.weight).max()?;
        let tallies =
            willing.iter().filter(|pool| pool.weight == heaviest).filter_map(|pool| self.by_pool.get(&*pool.name));
        let mut total = Counts::new();
        tallies.flatten().for_each(|(build, count)| *total.entry(build).or_default() += count);
        commonest(&total, |build| allows(spec, build))
    }
}

/// The build that the image's tag names, or else a later one that can run it, as far as the pod's selectors allow.
fn tagged(spec: &PodSpec) -> Option<&'static str> {
    spec.image_builds.into_iter().flatten().copied().find(|build| allows(spec, build))
}

/// Whether the pool's taints and its own labels let the pod in.
fn would_take(pool: &Pool, spec: &PodSpec) -> bool {
    let may_meet = |Requirement { key, operator }: &Requirement| match pool.labels.get(key) {
        None if names::is_well_known(key) || pool.requirements.mentions(key) => true,
        value => operator.allows(value.map(String::as_str)),
    };
    !pool.taints.iter().any(|taint| taint.repels(&spec.tolerations)) && spec.is_met_by(|it| it.iter().all(may_meet))
}

fn allows(spec: &PodSpec, build: &str) -> bool {
    spec.is_met_by(|rules| rules.allows(names::WINDOWS_BUILD, Some(build)))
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
