//! Describing instance types, where they are offered, and their spot prices.

use serde_json::{Value, json};

use super::filters::{Filters, named};
use crate::cloud::account::{Account, ZONES, zone_id};
use crate::cloud::wire::{Reply, Tags, page, require, strings};

pub(super) fn types(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["instance-type", "processor-info.supported-architecture", "supported-virtualization-type"];
    let filters = Filters::read(params, KNOWN)?;
    let mut found = named(account.types.values(), &params["InstanceType"], |kind| &kind.name, "InvalidInstanceType")?;
    found.retain(|kind| filters.admit(KNOWN, &[&kind.name, kind.architecture(), "hvm"], &Tags::new()));
    let (entries, next) = page(found, params, 100)?;
    Ok(json!({"instanceTypeSet": entries.iter().map(|kind| kind.describe()).collect::<Vec<_>>(), "nextToken": next}))
}

pub(super) fn offerings(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["instance-type", "location"];
    let filters = Filters::read(params, KNOWN)?;
    let by = params["LocationType"].as_str().unwrap_or("region");
    require(by.starts_with("availability-zone"), "InvalidParameterValue", "Only offerings by zone are simulated")?;
    // A page may be empty and still not be the last.
    if params["NextToken"].is_null() {
        return Ok(json!({"instanceTypeOfferingSet": [], "nextToken": "from-0"}));
    }
    let location = |zone: &String| if by.ends_with("-id") { zone_id(zone) } else { zone.clone() };
    let offered =
        account.types.values().flat_map(|kind| kind.zones.iter().map(move |zone| (&kind.name, location(zone))));
    let offered = offered.filter(|(name, location)| filters.admit(KNOWN, &[name, location], &Tags::new()));
    let (entries, next) = page(offered, params, 1000)?;
    let describe = |(name, location)| json!({"instanceType": name, "locationType": by, "location": location});
    Ok(json!({"instanceTypeOfferingSet": entries.into_iter().map(describe).collect::<Vec<_>>(), "nextToken": next}))
}

pub(super) fn spot_prices(account: &Account, params: &Value) -> Reply {
    let (products, types) = (strings(&params["ProductDescription"]), strings(&params["InstanceType"]));
    let mut prices = Vec::new();
    for kind in account.types.values().filter(|kind| types.is_empty() || types.contains(&kind.name.as_str())) {
        for (product, windows) in [("Linux/UNIX", false), ("Windows", true)] {
            let zones = ZONES.into_iter().filter(|_| products.is_empty() || products.contains(&product));
            prices.extend(zones.filter_map(|zone| Some((&kind.name, product, zone, kind.price(windows, true, zone)?))));
        }
    }
    let (entries, next) = page(prices, params, 1000)?;
    let since = jiff::Timestamp::now().strftime("%Y-%m-%dT00:00:00.000Z").to_string();
    let describe = |(name, product, zone, price): (_, _, _, f64)| {
        json!({
            "instanceType": name, "productDescription": product, "availabilityZone": zone,
            "spotPrice": format!("{:.6}", price * account.currency().1), "timestamp": since,
        })
    };
    // This call marks its last page with an empty token, not with none.
    let entries: Vec<_> = entries.into_iter().map(describe).collect();
    Ok(json!({"spotPriceHistorySet": entries, "nextToken": next.unwrap_or_default()}))
}
