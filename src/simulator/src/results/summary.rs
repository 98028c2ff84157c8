//! The bill, the waits and the churn of a run, by pool and in all.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mullion_model::Price;
use serde::Serialize;

use super::prepaid::Stretch;
use super::{End, History, InstanceRecord, PodRecord, Unplaced};
use crate::time::{HOUR, MINUTE, Millis, seconds};

/// EC2 bills at least this much each time that an instance starts.
const LEAST_BILLED: Millis = MINUTE;
/// A cluster that starts empty lacks every replica at first, which says nothing about its pools.
const WARM_UP: Millis = HOUR;

/// The answers of one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// When the run starts.
    pub start: Timestamp,
    /// How long it lasts.
    pub seconds: f64,
    /// The seconds at its start in which missing replicas are not counted.
    pub warm_up_seconds: f64,
    /// The figures of the whole cluster.
    #[serde(flatten)]
    pub all: Figures,
    /// Those of each pool, by name.
    pub pools: BTreeMap<String, Figures>,
    /// The workloads with pods that the planner found no place for at some time.
    pub unplaced: Vec<Unplaced>,
}

/// The figures of a pool, or of all.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Figures {
    /// US dollars, with licences and disks, on top of what is prepaid.
    pub bill: f64,
    /// What they are spent on.
    pub bill_parts: Bill,
    /// The US dollars at list prices that commitments and capacity reservations cover. They are no part of the bill.
    pub prepaid: f64,
    /// For how long instances run, added up.
    pub node_hours: f64,
    /// How many instances are launched.
    pub launches: usize,
    /// How often a stopped instance is started.
    pub warm_starts: usize,
    /// The share of those among the instances that are brought up and run pods. `None` if there are none.
    pub warm_percent: Option<f64>,
    /// For how long instances are stopped, added up.
    pub stopped_hours: f64,
    /// What their disks cost meanwhile. It is part of the bill.
    pub stopped_bill: f64,
    /// How many pods become ready.
    pub pods_started: usize,
    /// How long those wait, from their creation. `None` if there are none.
    pub wait_seconds: Option<Waits>,
    /// The share of wanted replica-seconds without a ready pod. `None` if no replicas are wanted.
    pub missing_percent: Option<f64>,
    /// How many pods Mullion ends.
    pub evictions: usize,
    /// How many pods end because EC2 takes a spot instance back.
    pub interruptions: usize,
    /// How much of the running instances the workloads' pods request. `None` if no instance runs.
    pub use_percent: Option<Usage>,
}

/// A bill in US dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bill {
    /// Instances, at their price with Linux.
    pub instances: f64,
    /// What Windows adds to that.
    pub licences: f64,
    /// The instances' own disks.
    pub disks: f64,
}

/// Seconds from a pod's creation until it is ready.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// Half of the pods wait no longer.
    pub median: f64,
    /// 95% of them wait no longer.
    pub p95: f64,
    /// None waits longer.
    pub worst: f64,
}

/// Requests as a percentage of what is allocatable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Of CPU.
    pub cpu: f64,
    /// Of memory.
    pub memory: f64,
}

/// The replica-milliseconds that one workload wanted and lacked, and the pool that ran most of its pods.
struct Shortfall<'a> {
    pool: Option<&'a str>,
    wanted: i128,
    missing: i128,
}

impl History {
    /// Adds everything up.
    pub fn summary(&self) -> Summary {
        let warm_up = if self.load_end >= 2 * WARM_UP { WARM_UP } else { 0 };
        let shortfalls = self.shortfalls(warm_up);
        let of_pool = |pool: &String| (pool.clone(), self.figures(&shortfalls, |it| it == Some(pool)));
        Summary {
            start: self.start,
            seconds: seconds(self.end),
            warm_up_seconds: seconds(warm_up),
            all: self.figures(&shortfalls, |_| true),
            pools: self.pools.iter().map(of_pool).collect(),
            unplaced: self.unplaced.clone(),
        }
    }

    fn figures(&self, shortfalls: &[Shortfall<'_>], covers: impl Fn(Option<&str>) -> bool) -> Figures {
        let instances: Vec<_> = self.own_instances().filter(|it| covers(it.provisioner.as_deref())).collect();
        let pods: Vec<_> = self.pods.iter().filter(|pod| covers(self.pool_of(pod))).collect();
        let total = |each: &dyn Fn(&InstanceRecord) -> i128| instances.iter().map(|it| each(it)).sum::<i128>();
        let cost = |price: Price, time: Millis| i128::from(price.micros()) * i128::from(time);
        let prepaid = |part: fn(&Stretch) -> Price| {
            let stretches = self.prepaid.iter().filter(|it| covers(Some(&it.provisioner)));
            stretches.map(|it| cost(part(it), it.span.1 - it.span.0)).sum::<i128>()
        };
        let parts = [
            (total(&|it| cost(it.price - it.licence, it.billed())) - prepaid(|it| it.price - it.licence)).max(0),
            total(&|it| cost(it.licence, it.billed())) - prepaid(|it| it.licence),
            total(&|it| cost(it.disk_price, it.life().1 - it.life().0)),
        ];
        let dollars = |cost: i128| (cost / i128::from(HOUR)) as f64 / 1e6;
        let offered = [
            total(&|it| i128::from(it.allocatable.cpu) * i128::from(it.running())),
            total(&|it| i128::from(it.allocatable.memory) * i128::from(it.running())),
        ];
        let on_own_nodes = || pods.iter().filter(|pod| self.pool_of(pod).is_some());
        let used = [0, 1].map(|index| percent(on_own_nodes().map(|pod| pod.held(index)).sum(), offered[index]));
        let shortfalls = || shortfalls.iter().filter(|shortfall| covers(shortfall.pool));
        let waits: Vec<_> = pods.iter().filter_map(|pod| pod.wait()).collect();
        let warm_starts = instances.iter().map(|instance| instance.starts).sum();
        // A spare's first run serves no pod.
        let is_cold = |pod: &&&PodRecord| {
            let instance = pod.instance.map(|id| &self.instances[id]).filter(|it| !it.is_inherited);
            instance.and_then(|it| it.runs.first()).is_some_and(|first| pod.bound <= first.stopped)
        };
        let cold_starts: BTreeSet<_> = pods.iter().filter(is_cold).map(|pod| pod.instance).collect();
        Figures {
            bill: dollars(parts.iter().sum()),
            bill_parts: Bill { instances: dollars(parts[0]), licences: dollars(parts[1]), disks: dollars(parts[2]) },
            prepaid: dollars(prepaid(|it| it.price)),
            node_hours: (total(&|it| it.running().into()) * 10_000 / i128::from(HOUR)) as f64 / 1e4,
            launches: instances.iter().filter(|instance| !instance.is_inherited).count(),
            warm_starts,
            warm_percent: percent(warm_starts as i128, (warm_starts + cold_starts.len()) as i128),
            stopped_hours: (total(&|it| it.stopped().into()) * 10_000 / i128::from(HOUR)) as f64 / 1e4,
            stopped_bill: dollars(total(&|it| cost(it.disk_price, it.stopped()))),
            pods_started: waits.len(),
            wait_seconds: Waits::of(waits),
            missing_percent: percent(shortfalls().map(|it| it.missing).sum(), shortfalls().map(|it| it.wanted).sum()),
            evictions: pods.iter().filter(|pod| pod.end == End::Evicted).count(),
            interruptions: pods.iter().filter(|pod| pod.end == End::Interrupted).count(),
            use_percent: used[0].zip(used[1]).map(|(cpu, memory)| Usage { cpu, memory }),
        }
    }

    fn shortfalls(&self, from: Millis) -> Vec<Shortfall<'_>> {
        let mut pods = vec![Vec::new(); self.workloads.len()];
        self.pods.iter().for_each(|pod| pods[pod.workload].push(pod));
        let shortfall = |(wanted, pods): (&[(Millis, usize)], Vec<&PodRecord>)| {
            let mut pools = BTreeMap::<_, usize>::new();
            pods.iter().filter_map(|pod| self.pool_of(pod)).for_each(|pool| *pools.entry(pool).or_default() += 1);
            let pool = pools.into_iter().max_by_key(|(_, pods)| *pods).map(|(pool, _)| pool);
            // Each change is a time, and either a new number of replicas or so many more ready pods.
            let ready = pods.iter().filter_map(|pod| Some([(pod.ready?, None, 1), (pod.ended, None, -1)])).flatten();
            let scaled = wanted.iter().map(|(at, replicas)| (*at, Some(*replicas as i128), 0));
            let mut changes: Vec<_> = scaled.chain(ready).chain([(self.end, None, 0)]).collect();
            changes.sort_by_key(|(at, ..)| *at);
            let (mut shortfall, mut last) = (Shortfall { pool, wanted: 0, missing: 0 }, from);
            let (mut want, mut have) = (0, 0);
            for (at, replicas, more) in changes {
                let span = i128::from((at - last).max(0));
                shortfall.wanted += want * span;
                shortfall.missing += (want - have).max(0) * span;
                (want, have, last) = (replicas.unwrap_or(want), have + more, at.max(last));
            }
            shortfall
        };
        self.workloads.iter().map(|workload| &workload.wanted[..]).zip(pods).map(shortfall).collect()
    }
}

impl Waits {
    pub(super) fn of(mut waits: Vec<Millis>) -> Option<Self> {
        waits.sort_unstable();
        let at = |percent: usize| seconds(waits[waits.len() * percent / 100]);
        waits.last().map(|worst| Self { median: at(50), p95: at(95), worst: seconds(*worst) })
    }
}

impl InstanceRecord {
    fn running(&self) -> Millis {
        self.runs.iter().map(|run| run.span().1 - run.started).sum()
    }

    fn stopped(&self) -> Millis {
        self.life().1 - self.life().0 - self.running()
    }

    fn billed(&self) -> Millis {
        self.runs.iter().map(|run| (run.span().1 - run.started).max(LEAST_BILLED)).sum()
    }
}

impl PodRecord {
    /// Its request for CPU or memory, times how long it was bound during the run.
    fn held(&self, resource: usize) -> i128 {
        i128::from(self.requests[resource]) * i128::from(self.bound.map_or(0, |bound| self.ended - bound.max(0)))
    }
}

/// To three decimals.
fn percent(part: i128, whole: i128) -> Option<f64> {
    (whole > 0).then(|| (100_000 * part / whole) as f64 / 1e3)
}
