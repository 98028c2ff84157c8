//! Virtual time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// A moment in milliseconds since the start of the run, or a length of time.
pub(crate) type Millis = i64;

pub(crate) const SECOND: Millis = 1000;
pub(crate) const MINUTE: Millis = 60 * SECOND;
pub(crate) const HOUR: Millis = 60 * MINUTE;
pub(crate) const DAY: Millis = 24 * HOUR;

pub(crate) fn millis(duration: Duration) -> Millis {
    // Far beyond any run, and still safe to add to.
    duration.as_millis().min(1 << 48) as Millis
}

pub(crate) fn seconds(time: Millis) -> f64 {
    time as f64 / SECOND as f64
}

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub start: Timestamp,
    pub now: Millis,
}

impl Clock {
    pub fn date(self, time: Millis) -> Timestamp {
        self.start.checked_add(SignedDuration::from_millis(time)).unwrap_or(Timestamp::MAX)
    }

    pub fn today(self) -> Timestamp {
        self.date(self.now)
    }

    /// As the API server stores it, in whole seconds.
    pub fn stamp(self, time: Millis) -> Time {
        Time(Timestamp::from_second(self.date(time).as_second()).unwrap_or_default())
    }

    /// The first moment that is not before a date.
    pub fn moment(self, date: Timestamp) -> Millis {
        (date.duration_since(self.start).as_nanos() + 999_999).div_euclid(1_000_000) as Millis
    }
}

/// What is to happen. Of two things at one moment, the one that was added first comes first.
pub(crate) struct Agenda<T> {
    entries: BTreeMap<(Millis, u64), T>,
    added: u64,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { entries: BTreeMap::new(), added: 0 }
    }

    pub fn add(&mut self, at: Millis, entry: T) {
        self.added += 1;
        self.entries.insert((at, self.added), entry);
    }

    pub fn next(&self) -> Option<Millis> {
        self.entries.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn take_due(&mut self, now: Millis) -> Option<T> {
        self.entries.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
