//! Kubernetes quantities, parsed in integers.

use std::{fmt, str::FromStr};

/// A Kubernetes quantity, rounded away from zero to a thousandth as the API server does.
///
/// ```
/// # use mullion_model::Quantity;
/// assert_eq!("0.5".parse::<Quantity>()?.millis(), 500);
/// assert_eq!("1.5Gi".parse::<Quantity>()?.units(), 1_610_612_736);
/// # Ok::<(), mullion_model::QuantityError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// Why a text is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    /// It is not a number with an optional suffix.
    #[error("`{0}` is not a quantity: write a number with an optional suffix, such as 2, 500m, 512Mi or 4Gi")]
    Malformed(String),
    /// It does not fit in 63 bits.
    #[error("`{0}` is too large for a quantity")]
    TooLarge(String),
}

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];

impl Quantity {
    /// So many thousandths.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128)
    }

    /// So many whole units.
    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * 1000)
    }

    /// The amount in thousandths, saturating.
    pub fn millis(self) -> i64 {
        saturate(self.0)
    }

    /// The amount in whole units, rounded up.
    pub fn units(self) -> i64 {
        saturate((self.0 + 999).div_euclid(1000))
    }

    /// Whether it is below zero.
    pub fn is_negative(self) -> bool {
        self.0 < 0
    }
}

/// `whole * numerator / denominator`, rounded down, or 0 without a denominator.
pub(crate) fn part(whole: i64, numerator: i64, denominator: i64) -> i64 {
    saturate((i128::from(whole) * i128::from(numerator)).checked_div(denominator.into()).unwrap_or(0))
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((10 * (index as u32 + 1), 0));
    }
    if let Some((_, power)) = DECIMAL_SUFFIXES.iter().find(|(known, _)| *known == suffix) {
        return Some((0, *power));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()))
}

/// Splits `12.50Gi` into `12`, `50` and `Gi`.
pub(crate) fn split_decimal(text: &str) -> Option<(&str, &str, &str)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(digits(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), |rest| rest.split_at(digits(rest)));
    (!whole.is_empty() || !fraction.is_empty()).then_some((whole, fraction, suffix))
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let malformed = || QuantityError::Malformed(text.to_owned());
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
        let (whole, fraction, suffix) = split_decimal(unsigned).ok_or_else(malformed)?;
        let (twos, tens) = scale(suffix).ok_or_else(malformed)?;
        let fraction = fraction.trim_end_matches('0');
        let millis = || {
            let mut digits = whole.bytes().chain(fraction.bytes());
            let mantissa = digits.try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()));
            let mantissa = mantissa?.checked_mul(1 << twos)?;
            let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
            match (mantissa, 10u128.checked_pow(tens.unsigned_abs())) {
                (0, _) => Some(0),
                (_, power) if tens >= 0 => mantissa.checked_mul(power?),
                (_, power) => Some(power.map_or(1, |power| mantissa.div_ceil(power))),
            }
        };
        let millis = millis().filter(|millis| *millis <= i64::MAX as u128 * 1000);
        let millis = millis.ok_or_else(|| QuantityError::TooLarge(text.to_owned()))? as i128;
        Ok(Self(if trimmed.starts_with('-') { -millis } else { millis }))
    }
}

/// Writes the exact amount: with `m` if it is fractional, else with the largest binary suffix that divides it.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let units = self.0 / 1000;
        match (units.trailing_zeros() / 10).min(6) {
            steps if units == 0 || steps == 0 => write!(f, "{units}"),
            steps => write!(f, "{}{}", units >> (10 * steps), BINARY_SUFFIXES[steps as usize - 1]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_and_rounds_up() {
        let cases = [
            ("1", 1000),
            ("+.5", 500),
            ("2.", 2000),
            ("100m", 100),
            ("0.0001", 1),
            ("1n", 1),
            ("1e3", 1_000_000),
            ("1E-2", 10),
            ("1k", 1_000_000),
            ("0.5Ki", 512_000),
            ("-1.5", -1500),
            ("0e999", 0),
            ("1e-999", 1),
        ];
        for (text, millis) in cases {
            assert_eq!(text.parse::<Quantity>().map(Quantity::millis), Ok(millis), "{text}");
        }
    }

    #[test]
    fn refuses_what_the_api_server_refuses() {
        for text in ["", ".", "Mi", "1 Gi", "1GB", "1K", "1gi", "1,5", "1e", "--1", "1.2.3"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Malformed(text.into())));
        }
        assert_eq!("9Ei".parse::<Quantity>(), Err(QuantityError::TooLarge("9Ei".into())));
    }

    proptest::proptest! {
        #[test]
        fn reads_back_what_it_writes(millis: i64, shift in 0..40u32) {
            for quantity in [Quantity::from_millis(millis), Quantity::from_units((millis >> 41) << shift)] {
                assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
        }

        #[test]
        fn accepts_only_text_with_a_digit(text in "[-+.0-9eEKMGim é]{0,50}") {
            assert!(text.parse::<Quantity>().is_err() || text.contains(|c: char| c.is_ascii_digit()));
        }
    }
}
