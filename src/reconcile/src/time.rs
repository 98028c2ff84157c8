//! Time as the controllers see it: a value that they are handed, and that notes when they next need to run.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// Changes that call for nothing urgent are handled together, at the next multiple of this.
const GRID_MILLISECONDS: i64 = 500;

/// The present moment. Asking whether a time has passed also asks to run again at that time, so no time-out needs a
/// timer of its own. Compare with [`Now::time`] directly only where a later run would change nothing.
#[derive(Debug)]
pub(crate) struct Now {
    time: Timestamp,
    deadline: Cell<Option<Timestamp>>,
}

impl Now {
    pub(crate) fn new(time: Timestamp) -> Self {
        Self { time, deadline: Cell::new(None) }
    }

    pub(crate) fn time(&self) -> Timestamp {
        self.time
    }

    /// The earliest time at which the caller has asked to run again.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        self.deadline.get()
    }

    pub(crate) fn has_reached(&self, time: Timestamp) -> bool {
        if self.time < time {
            self.wake_at(time);
        }
        self.time >= time
    }

    pub(crate) fn has_waited(&self, since: Timestamp, span: Duration) -> bool {
        self.has_reached(after(since, span))
    }

    pub(crate) fn wake_at(&self, time: Timestamp) {
        self.deadline.set(earliest(self.deadline.get(), Some(time)));
    }

    pub(crate) fn wake_at_once(&self) {
        self.wake_at(self.time);
    }

    /// Within half a second. All who ask get the same moment, so that they share one wake-up.
    pub(crate) fn soon(&self) -> Timestamp {
        let next = (self.time.as_millisecond().div_euclid(GRID_MILLISECONDS) + 1) * GRID_MILLISECONDS;
        Timestamp::from_millisecond(next).unwrap_or(Timestamp::MAX)
    }
}

/// The earlier of two deadlines, where `None` is never.
pub(crate) fn earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

/// The moment `span` after `time`, or the end of time.
pub(crate) fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

/// The moment `span` before `time`, or the beginning of time.
pub(crate) fn before(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// How long it is from `earlier` to `later`; zero if they are the other way round.
pub(crate) fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

/// A time as the API server stores it, so that a record still equals itself when it is read back.
pub(crate) fn stamp(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// The pause after a failure: `first`, doubled for each earlier failure, but no more than `most_doublings` times.
pub(crate) fn back_off(first: Duration, earlier_failures: u32, most_doublings: u32) -> Duration {
    first.saturating_mul(1 << earlier_failures.min(most_doublings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deadline_is_the_earliest_time_asked_about_that_is_still_to_come() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let now = Now::new(at(10));
        assert!(now.has_reached(at(10)));
        assert_eq!(now.deadline(), None);
        assert!(!now.has_reached(at(30)) && !now.has_waited(at(5), Duration::from_secs(15)));
        assert_eq!(now.deadline(), Some(at(20)));
    }
}
