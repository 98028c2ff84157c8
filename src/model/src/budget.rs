//! Limits on how many of a pool's nodes may be disrupted at once.

use croner::Cron;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::DisruptionReason;

/// A number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// So many.
    Nodes(u32),
    /// This share of the pool, rounded up.
    Percent(u32),
}

/// One limit. The default is 10% for every reason, at all times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How many nodes.
    pub allowance: Allowance,
    /// The reasons that it limits; all if empty.
    pub reasons: Vec<DisruptionReason>,
    /// When it is active; always if `None`.
    pub window: Option<Window>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { allowance: Allowance::Percent(10), reasons: Vec::new(), window: None }
    }
}

impl Budget {
    /// What it allows in a pool of `nodes`, or `None` if it does not apply.
    pub fn allowed(&self, reason: DisruptionReason, nodes: usize, now: Timestamp) -> Option<usize> {
        let applies = (self.reasons.is_empty() || self.reasons.contains(&reason))
            && self.window.as_ref().is_none_or(|window| window.is_open(now));
        applies.then(|| match self.allowance {
            Allowance::Nodes(count) => count as usize,
            Allowance::Percent(percent) => (nodes * percent as usize).div_ceil(100),
        })
    }
}

/// A period that opens on a cron schedule, in UTC.
///
/// ```
/// # use mullion_model::Window;
/// let office_hours = Window::new("0 9 * * mon-fri", jiff::SignedDuration::from_hours(8))?;
/// assert!(office_hours.is_open("2026-01-05T09:00:00Z".parse()?));
/// assert!(office_hours.is_open("2026-01-05T16:59:59.5Z".parse()?));
/// assert!(!office_hours.is_open("2026-01-05T17:00:00Z".parse()?));
/// assert!(!office_hours.is_open("2026-01-04T12:00:00Z".parse()?));
/// assert_eq!(office_hours.next_change("2026-01-04T12:00:00Z".parse()?), "2026-01-05T09:00:00Z".parse().ok());
/// assert_eq!(office_hours.next_change("2026-01-05T09:00:00Z".parse()?), "2026-01-05T17:00:00Z".parse().ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    schedule: Cron,
    duration: SignedDuration,
}

/// A schedule that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{schedule}` is not a cron schedule of five fields: {why}")]
pub struct WindowError {
    schedule: String,
    why: String,
}

impl Window {
    /// Opens at each hit of `schedule` (five fields, or a name such as `@daily`) and lasts `duration`.
    pub fn new(schedule: &str, duration: SignedDuration) -> Result<Self, WindowError> {
        let refuse = |why: String| WindowError { schedule: schedule.to_owned(), why };
        let pattern = if schedule.trim() == "@midnight" { "@daily" } else { schedule.trim() };
        let fields = pattern.split_whitespace().count();
        if fields != 5 && !pattern.starts_with('@') {
            return Err(refuse(format!("it has {fields}")));
        }
        Ok(Self { schedule: pattern.parse::<Cron>().map_err(|error| refuse(error.to_string()))?, duration })
    }

    /// Whether it is open at this moment.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let Ok(now) = Timestamp::from_second(now.as_second()) else { return false };
        let now = TimeZone::UTC.to_datetime(now);
        let opened = self.schedule.find_previous_occurrence(&now, true);
        opened.is_ok_and(|opened| now.duration_since(opened) < self.duration)
    }

    /// The next moment after `now` at which it may open or close.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let civil = TimeZone::UTC.to_datetime(Timestamp::from_second(now.as_second()).ok()?);
        let change = match self.is_open(now) {
            true => self.schedule.find_previous_occurrence(&civil, true).ok()?.checked_add(self.duration).ok()?,
            false => self.schedule.find_next_occurrence(&civil, false).ok()?,
        };
        TimeZone::UTC.to_timestamp(change).ok()
    }
}
