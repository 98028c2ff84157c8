//! The currency in which a region's prices are quoted.

use mullion_model::Price;

/// Plans add disks and estimates to AWS's prices, so all of them must be in US dollars.
#[derive(Clone, Copy)]
pub(super) struct Currency {
    /// As the Pricing API names it.
    pub code: &'static str,
    per_dollar: f64,
}

impl Currency {
    pub const DOLLAR: Self = Self { code: "USD", per_dollar: 1.0 };

    pub fn of(region: &str, yuan_per_dollar: f64) -> Self {
        if region.starts_with("cn-") { Self { code: "CNY", per_dollar: yuan_per_dollar } } else { Self::DOLLAR }
    }

    /// A quoted amount in dollars. Some products are listed at nothing, which is no price.
    pub fn read(self, amount: &str) -> Option<Price> {
        let micros = amount.parse::<Price>().ok()?.micros() as f64 / self.per_dollar;
        Some(Price::from_micros(micros.round() as i64)).filter(|price| *price > Price::ZERO)
    }
}
