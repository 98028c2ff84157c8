//! Running many schedules of faults.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::faults::{Fault, Faults};

pub(super) const FLAGS: &[&str] =
    &["--drain-delay=1s", "--unavailable-offering-ttl=5s", "--collection-interval=10s", "--collection-grace=30s"];

pub(super) fn seeds(usual: usize) -> usize {
    std::env::var("MULLION_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Runs the cases on all cores. Each has a runtime of its own.
pub(super) fn for_each(cases: usize, case: impl Fn(usize) + Sync) {
    let (next, failed) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for number in numbers.take_while(|number| *number < cases && failed.lock().unwrap().len() < 10) {
                    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(number))).is_err() {
                        eprintln!("case {number} failed");
                        failed.lock().unwrap().push(number);
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these cases failed");
}

/// Strikes each of these side effects in every way that loses its outcome. `run` returns the side effects of a run.
pub(super) fn kill_at_each(effects: Range<usize>, run: impl Fn(Faults) -> Vec<String> + Sync) {
    let faults = [Fault::KillBefore, Fault::KillAfter, Fault::KillDuring, Fault::LoseReply];
    for_each(effects.len() * faults.len(), |case| {
        let (effect, fault) = (effects.start + case / faults.len(), faults[case % faults.len()]);
        assert!(run(Faults::at(effect, fault))[effect].ends_with(&format!("{fault:?}")));
    });
}
