//! Seeded property tests. `SEEDS=0..100000 cargo test -p mullion-planner properties` searches further.

mod launches;
mod moves;
mod random;
mod shrink;
mod stock;

use std::sync::Arc;

use fastrand::Rng;
use mullion_model::{Pod, Snapshot};

use crate::check::Verdict;

/// Tests the property on the snapshot of each seed, and reports the first failure in its smallest form.
#[track_caller]
fn for_all(cases: u64, make: impl Fn(&mut Rng) -> Snapshot, property: impl Fn(&Snapshot) -> Verdict) {
    let make = |seed| make(&mut Rng::with_seed(seed));
    let failed = Vec::from_iter(seeds(cases).into_iter().filter(|seed| property(&make(*seed)).is_err()));
    if let Some(first) = failed.first() {
        let smallest = shrink::smallest(make(*first), |smaller| property(smaller).is_err());
        let (fault, cluster) = (property(&smallest).unwrap_err(), shrink::describe(&smallest));
        panic!("seeds {failed:?} fail. The first: {fault}\nin the cluster\n{cluster}");
    }
}

/// Seeds that once found a fault.
const REGRESSIONS: &[u64] = &[
    939, 8322, 12855, 20027, 20208, 21208, 21291, 21466, 21561, 21802, 27534, 27693, 27795, 28100, 28965, 29120, 29879,
    31401, 31824, 34579, 36625, 37909,
];

fn seeds(cases: u64) -> Vec<u64> {
    let Ok(list) = std::env::var("SEEDS") else { return (0..cases).chain(REGRESSIONS.iter().copied()).collect() };
    let number = |text: &str| text.trim().parse::<u64>().expect("SEEDS is a list such as 0..1000,2500");
    let range = |text: &str| match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    };
    list.split(',').flat_map(range).collect()
}

/// The same cluster with its lists in another order, and nothing shared between its pods.
fn shuffled(snapshot: &Snapshot) -> Snapshot {
    let (mut other, mut rng) = (snapshot.clone(), Rng::with_seed(1));
    rng.shuffle(&mut other.pools);
    rng.shuffle(&mut other.nodes);
    rng.shuffle(&mut other.pods);
    rng.shuffle(&mut other.daemon_sets);
    rng.shuffle(&mut other.pod_budgets);
    rng.shuffle(&mut other.commitments);
    for pod in &mut other.pods {
        let (labels, spec) = (Arc::new((*pod.labels).clone()), Arc::new((*pod.spec).clone()));
        *pod = Arc::new(Pod { labels, spec, ..(**pod).clone() });
    }
    other
}
