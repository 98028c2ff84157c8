//! EC2.

mod catalogue;
mod discovery;
mod filters;
mod fleet;
mod instances;
mod launch_checks;
mod power;
mod reservations;
mod templates;

use serde_json::{Value, json};

use super::account::Account;
use super::wire::{Refusal, Reply, Tags, items, read_tags, require};

pub(super) fn perform(account: &mut Account, action: &str, params: &Value) -> Reply {
    match action {
        "CreateFleet" => {
            let is_replay = params["ClientToken"].as_str().is_some_and(|token| account.tokens.contains_key(token));
            let reply = once(account, params, 64, fleet::create)?;
            Ok(if is_replay && account.terse_replays { json!({"fleetId": reply["fleetId"]}) } else { reply })
        }
        "CreateLaunchTemplate" => once(account, params, 128, templates::create),
        "DeleteLaunchTemplate" => templates::delete(account, params),
        "DescribeAvailabilityZones" => Ok(discovery::zones(account)),
        "DescribeCapacityReservations" => reservations::describe(account, params),
        "DescribeFleets" => Ok(fleet::describe(account, params)),
        "DescribeImages" => discovery::images(account, params),
        "DescribeInstanceStatus" => instances::status(account, params),
        "DescribeInstanceTypeOfferings" => catalogue::offerings(account, params),
        "DescribeInstanceTypes" => catalogue::types(account, params),
        "DescribeInstances" => instances::describe(account, params),
        "DescribeLaunchTemplates" => templates::describe(account, params),
        "DescribeSecurityGroups" => discovery::security_groups(account, params),
        "DescribeSpotPriceHistory" => catalogue::spot_prices(account, params),
        "DescribeSubnets" => discovery::subnets(account, params),
        "RebootInstances" => instances::reboot(account, params),
        "StartInstances" => power::start(account, params),
        "StopInstances" => power::stop(account, params),
        "TerminateInstances" => instances::terminate(account, params),
        _ => Err(Refusal::unknown_action(action)),
    }
}

/// Performs a call unless its idempotency token has been seen, in which case the first reply is given again.
fn once(account: &mut Account, params: &Value, longest: usize, action: fn(&mut Account, &Value) -> Reply) -> Reply {
    let Some(token) = params["ClientToken"].as_str() else { return action(account, params) };
    require(token.is_ascii() && token.len() <= longest, "InvalidParameterValue", "The client token is not valid")?;
    if let Some((request, reply)) = account.tokens.get(token) {
        require(request == params, "IdempotentParameterMismatch", "The token was used with other parameters")?;
        return Ok(reply.clone());
    }
    let reply = action(account, params)?;
    account.tokens.insert(token.to_owned(), (params.clone(), reply.clone()));
    Ok(reply)
}

/// The tags that a request's `TagSpecification` gives to one type of resource.
fn specified_tags(params: &Value, resource: &str) -> Result<Tags, Refusal> {
    let specifications = items(&params["TagSpecification"]).iter().filter(|each| each["ResourceType"] == resource);
    let tags: Tags = specifications.flat_map(|specification| read_tags(&specification["Tag"])).collect();
    require(tags.len() <= 50, "TagLimitExceeded", "A resource can have at most 50 tags")?;
    for (key, value) in &tags {
        let valid =
            (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256 && !key.starts_with("aws:");
        require(valid, "InvalidParameterValue", format!("The tag '{key}' is not valid"))?;
    }
    Ok(tags)
}

fn tag_set(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}
