//! Spot prices.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use mullion_model::{Os, Price};
use mullion_reconcile::cloud::CloudError;

use super::currency::Currency;
use crate::sdk::{Sdk, incomplete};

const ACTION: &str = "ec2:DescribeSpotPriceHistory";
const PRODUCTS: [&str; 4] = ["Linux/UNIX", "Linux/UNIX (Amazon VPC)", "Windows", "Windows (Amazon VPC)"];

/// The price in force for each instance type, operating system and zone.
#[derive(Default)]
pub(super) struct SpotPrices {
    by_type: BTreeMap<String, Vec<Quote>>,
    zones: Vec<Arc<str>>,
}

struct Quote {
    os: Os,
    zone: Arc<str>,
    price: Price,
    since: i64,
}

impl SpotPrices {
    pub fn get(&self, instance_type: &str, os: Os, zone: &str) -> Option<Price> {
        let quotes = self.by_type.get(instance_type)?;
        quotes.iter().find(|quote| quote.os == os && &*quote.zone == zone).map(|quote| quote.price)
    }

    fn add(&mut self, entry: &aws_sdk_ec2::types::SpotPrice, currency: Currency) -> Option<()> {
        let os = if entry.product_description()?.as_str().starts_with("Windows") { Os::Windows } else { Os::Linux };
        let price = currency.read(entry.spot_price()?)?;
        let quote = Quote { os, zone: self.zone(entry.availability_zone()?), price, since: entry.timestamp()?.secs() };
        let quotes = self.by_type.entry(entry.instance_type()?.as_str().to_owned()).or_default();
        match quotes.iter_mut().find(|known| known.os == os && known.zone == quote.zone) {
            Some(known) if known.since < quote.since => *known = quote,
            Some(_) => {}
            None => quotes.push(quote),
        }
        Some(())
    }

    /// One copy of a zone's name serves its thousands of quotes.
    fn zone(&mut self, name: &str) -> Arc<str> {
        self.zones.iter().find(|zone| &***zone == name).cloned().unwrap_or_else(|| {
            let zone = Arc::from(name);
            self.zones.push(Arc::clone(&zone));
            zone
        })
    }
}

pub(super) async fn fetch(sdk: &Sdk, currency: Currency) -> Result<SpotPrices, CloudError> {
    let request = (sdk.ec2.describe_spot_price_history())
        .start_time(SystemTime::now().into())
        .set_product_descriptions(Some(PRODUCTS.map(str::to_owned).into()))
        .max_results(1000);
    let mut prices = SpotPrices::default();
    sdk.pages(ACTION, request.into_paginator().send(), |page| {
        for entry in page.spot_price_history() {
            prices.add(entry, currency);
        }
    })
    .await?;
    if prices.by_type.is_empty() {
        return Err(incomplete(ACTION, "no spot price is listed"));
    }
    prices.by_type.values_mut().for_each(Vec::shrink_to_fit);
    Ok(prices)
}

#[cfg(test)]
mod tests {
    use aws_smithy_types::DateTime;

    use super::*;

    #[test]
    fn the_newest_quote_counts_under_either_spelling_of_the_product() {
        let mut prices = SpotPrices::default();
        for (product, price, since) in [(2, "0.1", 10), (3, "0.2", 30), (2, "0.3", 20), (0, "0.04", 5)] {
            let entry =
                aws_sdk_ec2::types::SpotPrice::builder().instance_type("m5.large".into()).availability_zone("a");
            let entry = entry.product_description(PRODUCTS[product].into()).spot_price(price);
            prices.add(&entry.timestamp(DateTime::from_secs(since)).build(), Currency::DOLLAR);
        }
        assert_eq!(prices.get("m5.large", Os::Windows, "a"), "0.2".parse().ok());
        assert_eq!(prices.get("m5.large", Os::Linux, "a"), "0.04".parse().ok());
        assert_eq!(prices.get("m5.large", Os::Linux, "b"), None);
    }
}
