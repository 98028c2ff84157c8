//! Periods that recur.

use croner::Cron;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

/// A change of the clocks is over within this time.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(3);

/// A period that opens on a cron schedule, in UTC unless it is given a time zone.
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
    zone: TimeZone,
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
        let schedule = pattern.parse::<Cron>().map_err(|error| refuse(error.to_string()))?;
        Ok(Self { schedule, duration, zone: TimeZone::UTC })
    }

    /// The same window by the clocks of a time zone. A time that the clocks skip comes as much later as they skip, and
    /// one that they repeat counts once. The duration is real time.
    #[must_use]
    pub fn in_zone(self, zone: TimeZone) -> Self {
        Self { zone, ..self }
    }

    /// Whether it is open at this moment.
    pub fn is_open(&self, now: Timestamp) -> bool {
        self.last_opened(now).is_some_and(|opened| now.duration_since(opened) < self.duration)
    }

    /// The next moment after `now` at which it may open or close.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        if self.is_open(now) {
            return self.last_opened(now)?.checked_add(self.duration).ok();
        }
        let [earliest, _] = self.readings(now)?;
        let next = |time: &DateTime| self.schedule.find_next_occurrence(time, false).ok();
        self.moments(std::iter::successors(next(&earliest), next)).find(|opens| *opens > now)
    }

    fn last_opened(&self, now: Timestamp) -> Option<Timestamp> {
        let [_, latest] = self.readings(now)?;
        let first = self.schedule.find_previous_occurrence(&latest, true).ok();
        let previous = |time: &DateTime| self.schedule.find_previous_occurrence(time, false).ok();
        self.moments(std::iter::successors(first, previous)).find(|opened| *opened <= now)
    }

    /// What the clocks show, and what they would if they had not just been changed, the earlier first.
    fn readings(&self, now: Timestamp) -> Option<[DateTime; 2]> {
        let now = Timestamp::from_second(now.as_second()).ok()?;
        let mut readings =
            [now, now.checked_sub(CLOCK_CHANGE).ok()?].map(|it| self.zone.to_offset(it).to_datetime(now));
        readings.sort();
        Some(readings)
    }

    fn moments(&self, times: impl Iterator<Item = DateTime>) -> impl Iterator<Item = Timestamp> {
        times.map_while(|time| self.zone.to_timestamp(time).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(schedule: &str, minutes: i64) -> Window {
        Window::new(schedule, SignedDuration::from_mins(minutes))
            .unwrap()
            .in_zone(TimeZone::get("Europe/Berlin").unwrap())
    }

    fn changes(window: &Window, from: &str) -> Vec<String> {
        let all = std::iter::successors(from.parse().ok(), |time| window.next_change(*time));
        all.skip(1).take(4).map(|time| format!("{} {}", time.strftime("%d %H:%M"), window.is_open(time))).collect()
    }

    #[test]
    fn nine_in_the_morning_follows_daylight_saving() {
        let seen = changes(&berlin("0 9 * * mon-fri", 60), "2026-03-27T00:00:00Z");
        assert_eq!(seen, ["27 08:00 true", "27 09:00 false", "30 07:00 true", "30 08:00 false"]);
    }

    #[test]
    fn a_time_that_is_skipped_comes_an_hour_later() {
        let window = berlin("30 2 * * *", 10);
        let expected = ["29 01:30 true", "29 01:40 false", "30 00:30 true", "30 00:40 false"];
        assert_eq!(changes(&window, "2026-03-29T00:00:00Z"), expected);
        assert_eq!(changes(&window, "2026-03-29T01:10:00Z"), expected);
    }

    #[test]
    fn a_time_that_is_repeated_counts_once() {
        let window = berlin("30 2 * * *", 50);
        let expected = ["25 00:30 true", "25 01:20 false", "26 01:30 true", "26 02:20 false"];
        assert_eq!(changes(&window, "2026-10-25T00:00:00Z"), expected);
        assert!(window.is_open("2026-10-25T01:10:00Z".parse().unwrap()));
    }
}
