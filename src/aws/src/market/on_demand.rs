//! On-demand prices, from the Pricing API.

use std::collections::BTreeMap;

use aws_sdk_pricing::types::{Filter, FilterType};
use mullion_model::{Os, Price};
use mullion_reconcile::cloud::CloudError;
use serde::Deserialize;

use super::currency::Currency;
use crate::sdk::{Sdk, incomplete};

const ACTION: &str = "pricing:GetProducts";

/// For each operating system, the price of each instance type.
pub(super) type OnDemandPrices = BTreeMap<Os, BTreeMap<String, Price>>;

pub(super) async fn fetch(sdk: &Sdk, region: &str, currency: Currency) -> Result<OnDemandPrices, CloudError> {
    if region.starts_with("us-gov-") || region.contains("-iso") {
        return Err(CloudError::Invalid(format!("the Pricing API cannot be reached from {region}")));
    }
    let of = |os| fetch_os(sdk, region, currency, os);
    let (linux, windows) = futures::try_join!(of(Os::Linux), of(Os::Windows))?;
    Ok([(Os::Linux, linux), (Os::Windows, windows)].into())
}

async fn fetch_os(sdk: &Sdk, region: &str, currency: Currency, os: Os) -> Result<BTreeMap<String, Price>, CloudError> {
    // Without the operation, Windows would also match bring-your-own-licence rows, which have the Linux price.
    let (system, operation) = match os {
        Os::Linux => ("Linux", "RunInstances"),
        Os::Windows => ("Windows", "RunInstances:0002"),
    };
    let mut prices = BTreeMap::new();
    for (tenancy, family) in [("Shared", "Compute Instance"), ("Dedicated", "Compute Instance (bare metal)")] {
        let terms = [
            ("regionCode", region),
            ("operatingSystem", system),
            ("operation", operation),
            ("preInstalledSw", "NA"),
            ("capacitystatus", "Used"),
            ("marketoption", "OnDemand"),
            ("tenancy", tenancy),
            ("productFamily", family),
        ];
        let filters = terms
            .map(|(field, value)| Filter::builder().r#type(FilterType::TermMatch).field(field).value(value).build());
        let filters =
            filters.into_iter().collect::<Result<_, _>>().map_err(|it| CloudError::Invalid(it.to_string()))?;
        let request = sdk.pricing.get_products().service_code("AmazonEC2").set_filters(Some(filters)).max_results(100);
        sdk.pages(ACTION, request.into_paginator().send(), |page| {
            prices.extend(page.price_list().iter().filter_map(|product| read(product, currency)));
        })
        .await?;
    }
    if prices.is_empty() {
        return Err(incomplete(ACTION, format!("no {system} price is listed for {region}")));
    }
    Ok(prices)
}

#[derive(Deserialize)]
struct Listed {
    product: Product,
    terms: Terms,
}

#[derive(Deserialize)]
struct Product {
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    instance_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Terms {
    on_demand: BTreeMap<String, Term>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    price_per_unit: BTreeMap<String, String>,
}

/// A product's instance type and hourly price.
fn read(product: &str, currency: Currency) -> Option<(String, Price)> {
    let listed: Listed = serde_json::from_str(product).ok()?;
    let mut dimensions = listed.terms.on_demand.values().flat_map(|term| term.price_dimensions.values());
    let price = dimensions.find_map(|it| currency.read(it.price_per_unit.get(currency.code)?))?;
    Some((listed.product.attributes.instance_type, price))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn product(price: &str) -> String {
        let term = |price| serde_json::json!({"A.B": {"priceDimensions": {"A.B.C": {"pricePerUnit": {"USD": price}}}}});
        let terms = serde_json::json!({"Reserved": term("0.01"), "OnDemand": term(price)});
        serde_json::json!({"product": {"attributes": {"instanceType": "m5.large"}}, "terms": terms}).to_string()
    }

    #[test]
    fn a_product_gives_its_on_demand_price_unless_that_is_zero_or_unreadable() {
        assert_eq!(
            read(&product("0.1880000000"), Currency::DOLLAR),
            Some(("m5.large".into(), Price::from_micros(188_000)))
        );
        for unusable in [product("0.0000000000"), product("free"), "{}".into()] {
            assert_eq!(read(&unusable, Currency::DOLLAR), None, "{unusable}");
        }
    }
}
