//! When periodic work is worth doing: not too often, and not while its result would be the same.

use std::time::Duration;

use jiff::Timestamp;

use super::context::Context;
use crate::time::{after, earliest};

/// Work is done again after this long in any case. That renews events before the API server drops them.
const RESYNC: Duration = Duration::from_mins(15);

#[derive(Default)]
pub(super) struct Cadence(Option<Run>);

struct Run {
    time: Timestamp,
    revision: u64,
    valid_until: Timestamp,
}

impl Cadence {
    /// Whether `interval` has passed since the last run, and its result may be out of date.
    pub(super) fn is_due(&self, interval: Duration, cx: &Context) -> bool {
        // A last run in the future means that the system's time has been set back.
        self.0.as_ref().filter(|last| last.time <= cx.now.time()).is_none_or(|last| {
            (last.revision != cx.state.revision || cx.now.has_reached(last.valid_until))
                && cx.now.has_waited(last.time, interval)
        })
    }

    /// Notes a run on the present state. Time alone may change its result at `valid_until`.
    pub(super) fn ran(&mut self, valid_until: Option<Timestamp>, cx: &Context) {
        let time = cx.now.time();
        let valid_until = earliest(valid_until, Some(after(time, RESYNC))).unwrap_or(time);
        cx.now.wake_at(valid_until);
        self.0 = Some(Run { time, revision: cx.state.revision, valid_until });
    }
}
