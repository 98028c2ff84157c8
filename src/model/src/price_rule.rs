//! Corrections to list prices, from a price sheet or a NodeOverlay.

use std::{borrow::Cow, str::FromStr};

use crate::{Price, Requirements, quantity::part};

/// A hundred percent, in millionths of a percent.
const WHOLE: i64 = 100_000_000;

/// A new price, or a change to the old one. It is written as `0.17`, `-0.02`, `+0.02`, `-12%` or `+12%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PriceChange {
    /// This price instead.
    To(Price),
    /// So much more, or less.
    By(Price),
    /// So many millionths of a percent more, or less.
    ByPercent(i64),
}

impl PriceChange {
    /// The new price, which is never below zero.
    pub fn apply(self, price: Price) -> Price {
        let changed = match self {
            Self::To(price) => price,
            Self::By(amount) => price + amount,
            Self::ByPercent(percent) => Price::from_micros(part(price.micros(), WHOLE + percent, WHOLE)),
        };
        changed.max(Price::ZERO)
    }
}

impl FromStr for PriceChange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refusal = || format!("{text:?} is neither a price such as 0.17 nor a change such as -12%, +5% or -0.02");
        let text = text.trim();
        let sign = [('+', 1), ('-', -1)].into_iter().find_map(|(mark, sign)| Some((text.strip_prefix(mark)?, sign)));
        let Some((amount, sign)) = sign else { return text.parse().map(Self::To).map_err(|_| refusal()) };
        let number = amount.strip_suffix('%').unwrap_or(amount).parse::<Price>().map_err(|_| refusal())? * sign;
        match amount.ends_with('%') {
            true if number.micros() < -WHOLE => Err(format!("{text:?} takes off more than the whole price")),
            true => Ok(Self::ByPercent(number.micros())),
            false => Ok(Self::By(number)),
        }
    }
}

/// A change to the prices of some nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PriceRule {
    /// The nodes, by their labels.
    pub requirements: Requirements,
    /// The change.
    pub change: PriceChange,
}

impl PriceRule {
    /// A rule for the nodes that meet `requirements`.
    pub fn new(requirements: Requirements, change: PriceChange) -> Self {
        Self { requirements, change }
    }

    /// The price of a node with these labels under the first of the rules that applies to it.
    pub fn adjust<'l>(rules: &[Self], price: Price, label: impl Fn(&str) -> Option<Cow<'l, str>>) -> Price {
        let applies = |it: &&Self| it.requirements.iter().all(|rule| rule.operator.allows(label(&rule.key).as_deref()));
        rules.iter().find(applies).map_or(price, |rule| rule.change.apply(price))
    }
}
