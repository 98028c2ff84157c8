//! Counts, durations and times, as people and spreadsheets write them.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::limits;
use crate::manifest::quoted;

/// How a time is written. A load keeps to one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    Seconds,
    Date,
    DateWithoutZone,
}

impl Notation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Seconds => "a number of seconds",
            Self::Date => "a date with a time zone",
            Self::DateWithoutZone => "a date without a time zone",
        }
    }
}

/// `None` if the cell is no number at all. Only where commas part the cells is a point sure to be the decimal mark.
fn number(cell: &str, delimiter: u8) -> Option<Result<f64, String>> {
    if let Ok(whole) = cell.parse::<u32>() {
        return Some(Ok(whole.into()));
    }
    let bare: String = cell.chars().filter(|c| !c.is_whitespace() && !matches!(c, '\'' | '’')).collect();
    let bare = bare.replace('−', "-");
    let is_grouped = |text: &str, mark: char| {
        let (first, rest) = text.split_once(mark).unwrap_or_default();
        (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.split(mark).all(|group| group.len() == 3)
    };
    let marks: Vec<char> = bare.chars().filter(|c| matches!(c, '.' | ',')).collect();
    let (thousands, is_ambiguous) = match marks[..] {
        [','] if delimiter == b',' && is_grouped(&bare, ',') => (Some(','), false),
        [mark] => (None, delimiter != b',' && is_grouped(&bare, mark)),
        [mark, .., last] => {
            let whole = if mark == last { &bare } else { bare.rsplit_once(last)?.0 };
            (Some(is_grouped(whole, mark).then_some(mark)?), false)
        }
        [] => (None, false),
    };
    let plain = bare.replace(|c| Some(c) == thousands, "").replace(',', ".");
    Some(match plain.parse::<f64>().ok().filter(|number| number.is_finite())? {
        _ if is_ambiguous => {
            Err(format!("{} could be thousands or a fraction; write it without the mark", quoted(cell)))
        }
        number if number < 0.0 => Err(format!("{} is negative", quoted(cell))),
        number => Ok(number),
    })
}

pub(super) fn replicas(cell: &str, delimiter: u8) -> Result<usize, String> {
    match number(cell, delimiter).transpose()? {
        Some(count) if count > limits::REPLICAS as f64 => {
            Err(format!("{} is over the limit of {} replicas", quoted(cell), limits::REPLICAS))
        }
        Some(count) if count.fract() == 0.0 => Ok(count as usize),
        _ => Err(format!("{} is not a whole number", quoted(cell))),
    }
}

pub(super) fn duration(cell: &str, delimiter: u8) -> Result<Duration, String> {
    let spelt = || cell.parse::<SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    match number(cell, delimiter).transpose()?.map(seconds).or_else(spelt) {
        Some(duration) if duration <= limits::SPAN => Ok(duration),
        Some(_) => Err(format!("{} is over the limit of {} days", quoted(cell), limits::DAYS)),
        None => Err(format!("{} is not a duration: write seconds, such as 600", quoted(cell))),
    }
}

/// The time since the start or, of a date, since 1970.
pub(super) fn time(cell: &str, delimiter: u8) -> Result<(Duration, Notation), String> {
    const REMEDY: &str = "write seconds from the start, or a date such as 2026-01-05T09:00:00Z";
    if let Some(number) = number(cell, delimiter) {
        return Ok((seconds(number?), Notation::Seconds));
    }
    let in_utc = |text: &str| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let date = cell.parse().ok().or_else(|| in_utc(cell.strip_suffix(" UTC")?)).map(|date| (date, Notation::Date));
    let date = date.or_else(|| Some((in_utc(cell)?, Notation::DateWithoutZone)));
    let since_1970 = |date: Timestamp| Duration::try_from(date.as_duration()).ok();
    if let Some(time) = date.and_then(|(date, notation)| Some((since_1970(date)?, notation))) {
        return Ok(time);
    }
    let mut parts = cell.split(['/', '.', '-']);
    let mut could_be_month = || parts.next().and_then(|part| part.parse().ok()).is_some_and(|part: u8| part <= 31);
    match could_be_month() && could_be_month() {
        true => Err(format!(
            "{} is ambiguous, since such dates may have the day or the month first: {REMEDY}",
            quoted(cell)
        )),
        false => Err(format!("{} is not a time: {REMEDY}", quoted(cell))),
    }
}

/// To the millisecond. A number that is too large stays so, to be refused later.
pub(super) fn seconds(number: f64) -> Duration {
    Duration::from_millis((number * 1000.0).round() as u64)
}
