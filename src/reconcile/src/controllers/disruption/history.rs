//! What each pool's pods have requested over the last day, and what the planner is told of that. A new leader begins
//! with no history, and takes savings to last for two hours.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use mullion_model::{History, Snapshot};

use crate::time::{Now, after, before, between};

const MEMORY: Duration = Duration::from_hours(24);
/// Of the changes within this time only the last counts, so that the dip while pods are being moved does not.
const RESOLUTION: Duration = Duration::from_mins(1);
/// Before anything has been seen, a fleet is taken to suit its demand for this long.
const PRIOR: Duration = Duration::from_hours(2);
/// A fleet suits its demand until the rises of that add up to this share of it.
const OUTGROWN: f64 = 0.3;
/// In a pool whose fleets last no longer than this, recent demand is sure to return.
const RESTLESS: Duration = Duration::from_hours(3);
const BELOW_BASE: f64 = 0.1;

/// Thousandths of a core, and bytes.
type Demand = [i64; 2];

/// By pool: each demand, and since when.
#[derive(Default)]
pub(super) struct Histories(BTreeMap<String, VecDeque<(Timestamp, Demand)>>);

impl Histories {
    /// Notes the snapshot's demand, and gives each pool that consolidates its history.
    pub(super) fn follow(&mut self, snapshot: &mut Snapshot, now: &Now) {
        self.0.retain(|name, _| snapshot.pools.iter().any(|pool| pool.name == *name));
        let demands = demands(snapshot);
        for pool in snapshot.pools.iter_mut().map(std::sync::Arc::make_mut) {
            let samples = self.0.entry(pool.name.clone()).or_default();
            record(samples, demands.get(&pool.name).copied().unwrap_or_default(), now.time());
            let Some(consolidation) = &pool.disruption.consolidation else { continue };
            let (lasts, quiet) = (lasts(samples, now.time()), consolidation.quiet_period.unsigned_abs());
            let peaks = peaks(samples, quiet, RESTLESS.div_duration_f64(lasts).min(1.0), now.time());
            if !peaks.is_empty() {
                now.wake_at(after(now.time(), quiet));
            }
            // A base is taken to stay for half the time for which it has been seen.
            let [lasts, base_lasts] =
                [lasts, watched(samples, now.time()) / 2].map(|it| it.try_into().unwrap_or_default());
            pool.disruption.history = Some(History { lasts, peaks, base: base(samples, now.time()), base_lasts });
        }
    }
}

fn demands(snapshot: &Snapshot) -> HashMap<String, Demand> {
    let pools: HashMap<_, _> = snapshot.nodes.iter().filter_map(|it| Some((&*it.name, it.pool.as_deref()?))).collect();
    let mut demands = HashMap::<&str, Demand>::new();
    for pod in snapshot.pods.iter().filter(|pod| pod.is_movable()) {
        if let Some(pool) = pod.node.as_deref().or(pod.reserved.as_deref()).and_then(|node| pools.get(node)) {
            let ([cpu, memory], requests) = (demands.entry(pool).or_default(), &pod.spec.requests);
            (*cpu, *memory) = (cpu.saturating_add(requests.cpu), memory.saturating_add(requests.memory));
        }
    }
    demands.into_iter().map(|(pool, demand)| (pool.to_owned(), demand)).collect()
}

fn record(samples: &mut VecDeque<(Timestamp, Demand)>, demand: Demand, now: Timestamp) {
    match samples.back_mut() {
        Some((_, last)) if *last == demand => {}
        Some((since, last)) if now < after(*since, RESOLUTION) => *last = demand,
        _ => samples.push_back((now, demand)),
    }
    while samples.get(1).is_some_and(|(next, _)| *next < before(now, MEMORY)) {
        samples.pop_front();
    }
}

fn watched(samples: &VecDeque<(Timestamp, Demand)>, now: Timestamp) -> Duration {
    samples.front().map_or(Duration::ZERO, |(since, _)| between(*since, now).min(MEMORY))
}

/// The demand that the pool has been below for only [`BELOW_BASE`] of the time.
fn base(samples: &VecDeque<(Timestamp, Demand)>, now: Timestamp) -> Demand {
    let (start, ends) = (before(now, MEMORY), samples.iter().skip(1).map(|(since, _)| *since).chain([now]));
    let mut spans =
        Vec::from_iter(samples.iter().zip(ends).map(|((since, it), end)| (it, between(start.max(*since), end))));
    [0, 1].map(|axis| {
        spans.sort_unstable_by_key(|(demand, _)| demand[axis]);
        let mut left = watched(samples, now).mul_f64(BELOW_BASE);
        let lowest = spans.iter().find(|(_, span)| left.checked_sub(*span).map(|rest| left = rest).is_none());
        lowest.map_or(0, |(demand, _)| demand[axis])
    })
}

/// How long demand takes to rise by [`OUTGROWN`] in all. A pool's first pods are no rise.
fn lasts(samples: &VecDeque<(Timestamp, Demand)>, now: Timestamp) -> Duration {
    let risen = |axis: usize| {
        let steps = samples.iter().zip(samples.iter().skip(1)).map(|((_, old), (_, new))| (old[axis], new[axis]));
        steps.filter(|(old, new)| 0 < *old && old < new).map(|(old, new)| 1.0 - old as f64 / new as f64).sum::<f64>()
    };
    (watched(samples, now) + PRIOR).div_f64(1.0 + risen(0).max(risen(1)) / OUTGROWN).max(Duration::from_hours(1))
}

/// Each demand above the present one, with its share of the recent past times `certainty`. The past counts for less by
/// a factor of e in each `fading`.
fn peaks(
    samples: &VecDeque<(Timestamp, Demand)>,
    fading: Duration,
    certainty: f64,
    now: Timestamp,
) -> Vec<(Demand, i64)> {
    let Some(((first, _), (_, present))) = samples.front().zip(samples.back()) else { return Vec::new() };
    let weight = |time: Timestamp| (-between(time, now).div_duration_f64(fading.max(Duration::from_secs(1)))).exp();
    let thousandths = 1000.0 * certainty / (1.0 - weight(*first)).max(f64::EPSILON);
    let ended = samples.iter().zip(samples.iter().skip(1));
    let higher = ended.filter(|((_, demand), _)| demand[0] > present[0] || demand[1] > present[1]);
    let peaks = higher
        .map(|((began, demand), (end, _))| (*demand, (thousandths * (weight(*end) - weight(*began))).round() as i64));
    peaks.filter(|(_, share)| *share > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minutes: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + 60 * minutes).unwrap()
    }

    fn samples(cores: impl IntoIterator<Item = (i64, i64)>) -> VecDeque<(Timestamp, Demand)> {
        let mut samples = VecDeque::new();
        cores.into_iter().for_each(|(minutes, cores)| record(&mut samples, [1000 * cores, 0], at(minutes)));
        samples
    }

    #[test]
    fn a_fleet_lasts_the_longer_the_less_its_demand_rises() {
        let hours = |samples: &_, now| lasts(samples, at(now)).as_secs() / 3600;
        let steady = samples([(0, 0), (5, 100), (600, 60)]);
        assert_eq!([hours(&steady, 0), hours(&steady, 48 * 60)], [2, 26]);
        let hourly = samples((0..96).map(|half| (30 * half, if half % 2 == 0 { 90 } else { 100 })));
        assert_eq!(hours(&hourly, 48 * 60), 2);
        assert!(hourly.len() <= 50, "only a day is kept");
    }

    #[test]
    fn the_base_is_the_lowest_demand_but_for_short_dips() {
        let cores = |samples: &_, now| base(samples, at(now))[0] / 1000;
        let daily = samples([(0, 0), (5, 60), (300, 40), (600, 90), (900, 10), (960, 70)]);
        assert_eq!([cores(&samples([(0, 0), (5, 60)]), 200), cores(&daily, 1400), cores(&daily, 3000)], [60, 40, 70]);
    }

    #[test]
    fn a_peak_fades_and_a_dip_of_seconds_leaves_no_trace() {
        let mut fallen = samples([(0, 50), (1000, 100), (1060, 60), (1070, 0)]);
        record(&mut fallen, [60_000, 0], after(at(1070), Duration::from_secs(20)));
        let seen = [1080, 1140, 2000].map(|now| peaks(&fallen, Duration::from_hours(1), 1.0, at(now)));
        assert_eq!(seen, [vec![([100_000, 0], 453)], vec![([100_000, 0], 167)], vec![]]);
    }
}
