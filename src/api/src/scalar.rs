//! Values that are kept as written, so that a bad one is a fault of its field and not an unreadable object.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use mullion_model::{Price, Quantity};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A Kubernetes quantity such as `512Mi`, written as text or as a number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Amount(pub String);

/// A number such as `1.25`, written as a number or as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Decimal(pub String);

/// A whole number or a percentage such as `10%`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share(pub String);

/// A length of time such as `90s`, `1h30m` or `14d`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period(pub String);

/// Longer periods are refused, so that adding one to a time cannot overflow.
pub(crate) const LONGEST_PERIOD: Duration = Duration::from_secs(100 * 365 * 86_400);

impl Amount {
    /// The quantity, or `None` if the text is not one.
    pub fn quantity(&self) -> Option<Quantity> {
        self.0.parse().ok()
    }

    /// The amount as a price, or `None` if it is negative, absurd or not a plain number.
    pub(crate) fn dollars(&self) -> Option<Price> {
        self.0.parse().ok().filter(|price: &Price| (0.0..=1e6).contains(&price.dollars()))
    }
}

impl Period {
    pub(crate) fn read(&self) -> Result<Duration, String> {
        self.get().ok_or_else(|| format!("{:?} is not a duration such as 90s, 1h30m or 14d", self.0))
    }

    /// The length of time, or `None` if the text is not a period.
    pub fn get(&self) -> Option<Duration> {
        const UNITS: [(&str, f64); 5] = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)];
        let mut rest = self.0.as_str();
        let mut total = Duration::ZERO;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let (unit, seconds) = UNITS.iter().find(|(unit, _)| tail.starts_with(unit))?;
            total = total.checked_add(Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?)?;
            rest = &tail[unit.len()..];
            if rest.is_empty() {
                return (total <= LONGEST_PERIOD).then_some(total);
            }
        }
    }
}

/// The length of an optional period.
pub(crate) fn length(period: &Option<Period>) -> Option<Duration> {
    period.as_ref().and_then(Period::get)
}

impl Share {
    /// The number, and whether it is a percentage; `None` if the text is neither.
    pub(crate) fn get(&self) -> Option<(u32, bool)> {
        match self.0.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(|percent| (percent, true)),
            None => self.0.parse().ok().map(|count| (count, false)),
        }
    }
}

struct TextOrNumber;

impl Visitor<'_> for TextOrNumber {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a number")
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<String, E> {
        Ok(value.to_string())
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber).map(Self)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber).map(Self)
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber).map(Self)
    }
}

pub(crate) const AMOUNT_PATTERN: &str = r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";
pub(crate) const SHARE_PATTERN: &str = r"^((100|[0-9]{1,2})%|[0-9]+)$";
pub(crate) const PERIOD_PATTERN: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$";

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "pattern": AMOUNT_PATTERN })
    }
}

impl JsonSchema for Decimal {
    fn schema_name() -> Cow<'static, str> {
        "Decimal".into()
    }

    // A CRD has no other way to take both `1.25` and `"1.25"`.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "pattern": SHARE_PATTERN })
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": PERIOD_PATTERN })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_add_up_their_units() {
        for (text, millis) in [("0s", 0), ("250ms", 250), ("1h30m", 5_400_000), ("1.5m", 90_000), ("1d", 86_400_000)] {
            assert_eq!(Period(text.into()).get(), Some(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn malformed_and_absurd_periods_are_refused() {
        for text in ["", "5", "m", "-5m", "5 m", "5w", "1h5", "5é", "99999999999999999999d"] {
            assert_eq!(Period(text.into()).get(), None, "{text}");
        }
    }
}
