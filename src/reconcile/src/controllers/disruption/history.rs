//! What each pool's pods have requested over the last day, and what the planner is told of that. A new leader begins
//! with no history, and takes savings to last for a few hours.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mullion_model::{History, Snapshot};

use crate::time::{Now, after, before};

const MEMORY: Duration = Duration::from_hours(24);
/// Of the changes within this time only the last counts, so that the dip while pods are being moved does not.
const RESOLUTION: Duration = Duration::from_mins(1);
/// A scale-up that goes on for this long is one rise.
const ONE_RISE: Duration = Duration::from_mins(15);
/// Before anything has been seen, demand is taken to have been steady for this long.
const PRIOR: SignedDuration = SignedDuration::from_hours(4);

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
            let window = consolidation.quiet_period.unsigned_abs();
            pool.disruption.history =
                Some(History { peak: peak(samples, window, now), waits: waits(samples, now.time()) });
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

/// The highest demand that has ended within `window`.
fn peak(samples: &VecDeque<(Timestamp, Demand)>, window: Duration, now: &Now) -> Demand {
    let ended = samples.iter().rev().skip(1).zip(samples.iter().rev()).map(|((_, demand), (end, _))| (demand, *end));
    let recent = ended.take_while(|(_, end)| !now.has_waited(*end, window));
    recent.fold([0; 2], |peak, (demand, _)| [peak[0].max(demand[0]), peak[1].max(demand[1])])
}

/// The time that has been watched, and some more to begin with, divided among the rises of each size.
fn waits(samples: &VecDeque<(Timestamp, Demand)>, now: Timestamp) -> [SignedDuration; History::RISES.len()] {
    let first = samples.front().map_or(now, |(since, _)| before(now, MEMORY).max(*since));
    let span = now.duration_since(first) + PRIOR;
    let mut longest = SignedDuration::ZERO;
    History::RISES.map(|size| {
        longest = longest.max(span / (1 + rises(samples, 0, size).max(rises(samples, 1, size))));
        longest
    })
}

/// How often demand has risen by so many thousandths from its last low. A pool's first pods are no rise.
fn rises(samples: &VecDeque<(Timestamp, Demand)>, axis: usize, size: i64) -> i32 {
    let (mut count, mut low, mut last) = (0, 0, Timestamp::MIN);
    for (time, demand) in samples.iter().map(|(time, demand)| (*time, demand[axis])) {
        if i128::from(demand) * 1000 > i128::from(low) * i128::from(1000 + size) {
            let is_new = time >= after(last, ONE_RISE);
            count += i32::from(is_new && last != Timestamp::MIN);
            (low, last) = (demand, if is_new { time } else { last });
        }
        low = low.min(demand);
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minutes: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + 60 * minutes).unwrap()
    }

    fn samples(cores: impl Iterator<Item = (i64, i64)>) -> VecDeque<(Timestamp, Demand)> {
        let mut samples = VecDeque::new();
        cores.for_each(|(minutes, cores)| record(&mut samples, [1000 * cores, 0], at(minutes)));
        samples
    }

    #[test]
    fn room_is_expected_to_last_until_the_next_rise_that_exceeds_it() {
        let hourly = samples((0..96).map(|half| (30 * half, if half % 2 == 0 { 100 } else { 115 })));
        let hours = waits(&hourly, at(48 * 60)).map(|wait| wait.as_hours());
        assert_eq!(hours, [1, 1, 1, 1, 28, 28]);
        assert!(hourly.len() <= 50, "only a day is kept");
    }

    #[test]
    fn a_peak_is_remembered_for_the_window_after_its_end() {
        let (fallen, window) = (samples([(0, 80), (10, 100), (20, 60)].into_iter()), Duration::from_mins(30));
        let now = Now::new(at(45));
        assert_eq!((peak(&fallen, window, &now), now.deadline()), ([100_000, 0], Some(at(50))));
        assert_eq!(peak(&fallen, window, &Now::new(at(50))), [0, 0]);
    }
}
