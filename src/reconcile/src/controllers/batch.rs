//! When to plan: pods that come together are packed together.

use std::time::Duration;

use jiff::Timestamp;

use crate::event::GATHERING;
use crate::settings::Settings;
use crate::time::{Now, after};

/// How long pods are gathered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    /// After the last of them.
    pub idle: Duration,
    /// After the first.
    pub longest: Duration,
}

impl Window {
    pub(super) fn of(settings: &Settings) -> Self {
        // A batch's first pod may have waited in the watch already.
        Self { idle: settings.batch_idle_duration, longest: settings.batch_max_duration.saturating_sub(GATHERING) }
    }
}

/// Collects reasons to plan until they stop coming.
#[derive(Debug)]
pub(super) struct Batch {
    pub window: Window,
    /// When the open batch closes, and the latest that this can become.
    open: Option<(Timestamp, Timestamp)>,
}

impl Batch {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { window: Window::of(settings), open: None }
    }

    /// A pod has come: opens a batch, or keeps the open one open.
    pub(super) fn extend(&mut self, now: &Now) {
        let latest = self.open.map_or(after(now.time(), self.window.longest), |(_, latest)| latest);
        let closes = latest.min(after(now.time(), self.window.idle));
        self.open = Some((closes, latest));
        now.wake_at(closes);
    }

    /// Something else has changed: opens a batch, and leaves an open one as it is.
    pub(super) fn open(&mut self, now: &Now) {
        if self.open.is_none() {
            self.extend(now);
        }
    }

    /// Pods have lost their place: closes the batch at once.
    pub(super) fn hurry(&mut self, now: &Now) {
        self.open = Some((now.time(), now.time()));
        now.wake_at_once();
    }

    /// Whether a batch has closed. If so, the next one can open.
    pub(super) fn take(&mut self, now: &Now) -> bool {
        self.open.take_if(|(closes, _)| now.has_reached(*closes)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Now {
        Now::new(Timestamp::from_second(second).unwrap())
    }

    fn batch() -> Batch {
        Batch { window: Window { idle: Duration::from_secs(2), longest: Duration::from_secs(10) }, open: None }
    }

    #[test]
    fn a_batch_closes_when_pods_stop_coming() {
        let mut batch = batch();
        batch.extend(&at(0));
        batch.extend(&at(1));
        batch.open(&at(2));
        assert_eq!([2, 3, 4].map(|second| batch.take(&at(second))), [false, true, false]);
    }

    #[test]
    fn a_steady_stream_of_pods_cannot_keep_a_batch_open() {
        let mut batch = batch();
        (0..10).for_each(|second| batch.extend(&at(second)));
        assert_eq!([9, 10].map(|second| batch.take(&at(second))), [false, true]);
    }

    #[test]
    fn a_hurried_batch_waits_for_no_later_pod() {
        let mut batch = batch();
        batch.hurry(&at(0));
        batch.extend(&at(0));
        assert!(batch.take(&at(0)));
    }
}
