//! Spans of time in flags.

use std::time::Duration;

use jiff::SignedDuration;

/// Reads a span such as `500ms`, `30s` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let span: SignedDuration = text.parse().map_err(|_| "expected a duration such as 500ms, 30s or 1h30m")?;
    let span = Duration::try_from(span).map_err(|_| "a duration cannot be negative")?;
    if span > YEAR { Err("a duration cannot be longer than a year".into()) } else { Ok(span) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_a_sane_size() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration("250ms"), Ok(Duration::from_millis(250)));
        assert_eq!(duration("0s"), Ok(Duration::ZERO));
        for text in ["", "10", "-1s", "soon", "9000h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
