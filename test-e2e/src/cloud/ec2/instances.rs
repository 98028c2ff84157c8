//! Describing, tagging, rebooting and terminating instances.

use std::time::Instant;

use serde_json::{Value, json};

use super::filters::{Filters, named};
use super::tag_set;
use crate::cloud::account::{ACCOUNT_ID, Account, VPC};
use crate::cloud::instance::{Instance, Origin, profile_name};
use crate::cloud::wire::{Refusal, Reply, items, page, require};
use crate::cloud::zones::Listings;

/// The instances that a list of ids names, among those that have been around for long enough to be known.
pub(super) fn known<'a>(account: &'a Account, ids: &Value) -> Result<Vec<&'a Instance>, Refusal> {
    let settled = |each: &&Instance| each.origin != Origin::Launched || each.launched.elapsed() >= account.describe_lag;
    let shown = account.instances.iter().filter(|each| account.listings(&each.zone) != Listings::Omit);
    named(shown.filter(settled), ids, |instance| &instance.id, "InvalidInstanceID.NotFound")
}

pub(super) fn describe(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] =
        &["instance-id", "instance-state-name", "client-token", "private-dns-name", "iam-instance-profile.arn"];
    let filters = Filters::read(params, KNOWN)?;
    let combined = !params["InstanceId"].is_null() && !params["MaxResults"].is_null();
    require(!combined, "InvalidParameterCombination", "The parameter instancesSet cannot be used with maxResults")?;
    let mut found = known(account, &params["InstanceId"])?;
    let fails = |zone: &str| account.listings(zone) == Listings::Fail;
    let is_named = !params["InstanceId"].is_null();
    if found.iter().any(|each| fails(&each.zone)) || (!is_named && account.zones.keys().any(|zone| fails(zone))) {
        return Err(
            Refusal::new("Unavailable", "The service is unavailable. Please try again shortly.").with_status(503)
        );
    }
    found.retain(|each| {
        let token = each.client_token.as_deref().unwrap_or_default();
        let profile = profile_name(&each.template).and_then(|name| Some(account.profiles.get(name)?.arn(name)));
        filters.admit(
            KNOWN,
            &[&each.id, each.state(), token, &each.node_name, &profile.unwrap_or_default()],
            &each.tags,
        )
    });
    let (entries, next) = page(found, params, 1000)?;
    let reservation = |instance| json!({"ownerId": ACCOUNT_ID, "instancesSet": [summary(instance)]});
    Ok(json!({"reservationSet": entries.into_iter().map(reservation).collect::<Vec<_>>(), "nextToken": next}))
}

pub(super) fn status(account: &Account, params: &Value) -> Reply {
    let running = known(account, &params["InstanceId"])?.into_iter().filter(|each| each.state() == "running");
    let statuses = running.map(|each| {
        let status = if account.impaired_instances.contains(&each.id) { "impaired" } else { "ok" };
        json!({"instanceId": each.id, "systemStatus": {"status": "ok"}, "instanceStatus": {"status": status}})
    });
    Ok(json!({"instanceStatusSet": statuses.collect::<Vec<_>>()}))
}

pub(super) fn terminate(account: &mut Account, params: &Value) -> Reply {
    let changes = change(account, params, "InstanceId", |instance| {
        let previous = instance.state();
        instance.terminated.get_or_insert_with(Instant::now);
        json!({"instanceId": instance.id, "previousState": {"name": previous}, "currentState": {"name": instance.state()}})
    })?;
    Ok(json!({"instancesSet": changes}))
}

pub(super) fn reboot(account: &mut Account, params: &Value) -> Reply {
    let running = known(account, &params["InstanceId"])?.iter().all(|instance| instance.state() == "running");
    require(running, "IncorrectState", "Only a running instance can be rebooted")?;
    change(account, params, "InstanceId", |instance| instance.reboots += 1)?;
    Ok(json!({"return": true}))
}

/// Changes all the instances that the parameter `list` names or, if one is unknown, none.
pub(super) fn change<R>(
    account: &mut Account,
    params: &Value,
    list: &str,
    action: impl FnMut(&mut Instance) -> R,
) -> Result<Vec<R>, Refusal> {
    require((1..=1000).contains(&items(&params[list]).len()), "InvalidParameterValue", "Give 1 to 1000 instances")?;
    let targets: Vec<_> = known(account, &params[list])?.into_iter().cloned().collect();
    let call = params["Action"].as_str().unwrap_or_default();
    let foreign = targets.iter().filter(|target| target.origin == Origin::Foreign);
    account.trespasses.extend(foreign.map(|target| format!("{call} on {}", target.id)));
    if call != "StartInstances" {
        account.disturbed.extend(targets.iter().filter(|target| target.state() == "running").cloned());
    }
    Ok(account
        .instances
        .iter_mut()
        .filter(|each| targets.iter().any(|target| target.id == each.id))
        .map(action)
        .collect())
}

fn summary(instance: &Instance) -> Value {
    const SHUT_DOWN: &str = "Client.UserInitiatedShutdown";
    json!({
        "instanceId": instance.id,
        "instanceType": instance.instance_type.name,
        "imageId": instance.image.id,
        "architecture": instance.image.architecture,
        "platform": instance.image.is_windows().then_some("windows"),
        "instanceState": {"name": instance.state()},
        "stateReason": (instance.stopped || !instance.exists()).then(|| json!({"code": SHUT_DOWN, "message": format!("{SHUT_DOWN}: User initiated shutdown")})),
        "instanceLifecycle": instance.spot.then_some("spot"),
        "launchTime": instance.launch_time.to_string(),
        "clientToken": instance.client_token,
        "placement": {"availabilityZone": instance.zone},
        "subnetId": instance.subnet,
        "vpcId": VPC,
        "privateDnsName": instance.exists().then_some(&instance.node_name),
        "tagSet": tag_set(&instance.tags),
    })
}
