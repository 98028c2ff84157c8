//! The Price List API, with the rows that trip a careless filter.

use serde_json::{Value, json};

use super::account::{Account, ZONES};
use super::types::InstanceType;
use super::wire::{Refusal, Reply, items, page, require};

/// A way of buying an instance: `operatingSystem`, `operation`, `licenseModel` and `preInstalledSw`.
type Licence = [&'static str; 4];

const LICENCES: [Licence; 4] = [
    ["Linux", "RunInstances", "No License required", "NA"],
    ["Linux", "RunInstances:0004", "No License required", "SQL Std"],
    ["Windows", "RunInstances:0002", "No License required", "NA"],
    ["Windows", "RunInstances:0800", "Bring your own license", "NA"],
];

pub(super) fn perform(account: &Account, endpoint: &str, action: &str, params: &Value) -> Reply {
    if action != "GetProducts" {
        return Err(Refusal::unknown_action(action));
    }
    let (currency, per_dollar) = account.currency();
    let serving: &[_] =
        if currency == "CNY" { &["cn-northwest-1"] } else { &["us-east-1", "eu-central-1", "ap-south-1"] };
    let is_reachable = serving.contains(&endpoint) && !account.region.starts_with("us-gov-");
    require(is_reachable, "UnrecognizedClientException", "The security token included in the request is invalid")?;
    require(params["ServiceCode"] == "AmazonEC2", "InvalidParameterException", "Unknown service code")?;
    let wanted = |attributes: &[(&str, &str)]| {
        items(&params["Filters"]).iter().all(|filter| {
            let [field, value] = ["Field", "Value"].map(|key| filter[key].as_str().unwrap_or_default());
            attributes.iter().any(|(name, held)| name.eq_ignore_ascii_case(field) && held.eq_ignore_ascii_case(value))
        })
    };
    let rows = account.types.values().flat_map(|kind| LICENCES.map(|licence| (kind, licence)));
    let rows =
        rows.filter_map(|(kind, licence)| Some((attributes(kind, licence, account.region), price(kind, licence)?)));
    let (rows, next) = page(rows.filter(|(attributes, _)| wanted(attributes)), params, 100)?;
    let list: Vec<_> =
        rows.iter().map(|(attributes, price)| product(attributes, currency, price * per_dollar).to_string()).collect();
    Ok(json!({"FormatVersion": "aws_v1", "PriceList": list, "NextToken": next}))
}

fn price(kind: &InstanceType, [system, _, model, software]: Licence) -> Option<f64> {
    let on_demand = |windows| kind.price(windows, false, ZONES[0]);
    match (system, model, software) {
        ("Linux", _, "NA") => on_demand(false),
        ("Linux", ..) => on_demand(false).map(|price| price + 0.12 * f64::from(kind.facts.vcpus)),
        (_, "Bring your own license", _) => on_demand(true).and(on_demand(false)),
        _ => on_demand(true),
    }
}

fn attributes<'a>(
    kind: &'a InstanceType,
    [system, operation, model, software]: Licence,
    region: &'a str,
) -> [(&'static str, &'a str); 11] {
    let metal = kind.facts.is_metal();
    [
        ("instanceType", &kind.name),
        ("operatingSystem", system),
        ("operation", operation),
        ("licenseModel", model),
        ("preInstalledSw", software),
        ("regionCode", region),
        ("servicecode", "AmazonEC2"),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
        ("tenancy", if metal { "Dedicated" } else { "Shared" }),
        ("productFamily", if metal { "Compute Instance (bare metal)" } else { "Compute Instance" }),
    ]
}

fn product(attributes: &[(&str, &str)], currency: &str, price: f64) -> Value {
    let attributes = super::wire::tags(attributes);
    let rate = json!({"unit": "Hrs", "pricePerUnit": {currency: format!("{price:.10}")}});
    json!({
        "serviceCode": "AmazonEC2",
        "product": {"sku": "SKU", "productFamily": attributes.get("productFamily"), "attributes": attributes},
        "terms": {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": rate}}}},
    })
}
