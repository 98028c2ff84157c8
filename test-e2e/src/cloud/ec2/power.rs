//! Stopping and starting instances. One instance that cannot change fails the whole call.

use serde_json::{Value, json};

use super::instances::{change, known};
use crate::cloud::account::Account;
use crate::cloud::instance::Instance;
use crate::cloud::wire::{Refusal, Reply, glob, require};

pub(super) fn stop(account: &mut Account, params: &Value) -> Reply {
    for instance in known(account, &params["InstanceId"])? {
        require(!instance.spot, "UnsupportedOperation", "A one-time Spot Instance cannot be stopped")?;
        require_state(instance, &["running", "stopping", "stopped"], "stopped")?;
    }
    switch(account, params, |instance| {
        if !instance.stopped {
            instance.stop();
        }
    })
}

pub(super) fn start(account: &mut Account, params: &Value) -> Reply {
    let is_on = |each: &&Instance| each.exists() && !each.stopped && !each.spot;
    let mut vcpus: u32 = account.instances.iter().filter(is_on).map(|each| each.instance_type.facts.vcpus).sum();
    let mut is_short = false;
    for instance in known(account, &params["InstanceId"])? {
        require_state(instance, &["stopped", "pending", "running"], "started")?;
        let pool = format!("{}/{}/on-demand", instance.instance_type.name, instance.zone);
        is_short |= instance.stopped && account.shortages.iter().any(|pattern| glob(pattern, &pool));
        vcpus += if instance.stopped { instance.instance_type.facts.vcpus } else { 0 };
    }
    require(vcpus <= account.on_demand_vcpu_quota, "VcpuLimitExceeded", "The account's limit of vCPUs is reached")?;
    if is_short && !account.accepts_hopeless_starts {
        return Err(Refusal::new("InsufficientInstanceCapacity", "Insufficient capacity.").with_status(500));
    }
    switch(account, params, |instance| {
        if instance.stopped && !is_short {
            instance.start();
        }
    })
}

fn require_state(instance: &Instance, states: &[&str], action: &str) -> Result<(), Refusal> {
    let message = format!("The instance '{}' is not in a state from which it can be {action}", instance.id);
    require(states.contains(&instance.state()), "IncorrectInstanceState", message)
}

fn switch(account: &mut Account, params: &Value, action: impl Fn(&mut Instance)) -> Reply {
    let changes = change(account, params, "InstanceId", |instance| {
        let previous = instance.state();
        action(instance);
        json!({"instanceId": instance.id, "previousState": {"name": previous}, "currentState": {"name": instance.state()}})
    })?;
    Ok(json!({"instancesSet": changes}))
}
