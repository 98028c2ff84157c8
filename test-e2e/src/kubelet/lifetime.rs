//! One instance's life, from boot to termination.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::node::Registration;
use super::pods::Host;
use super::{Behaviour, Bootstrap, Health, Kubelets};
use crate::cloud::{CLUSTER, Instance, profile_name};
use crate::wait::TICK;

/// How long after registration the cloud provider, and then the VPC resource controller, get round to a node.
const INITIALISE_AFTER: Duration = Duration::from_millis(300);
const ADVERTISE_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn run(kubelets: Kubelets, instance: Instance, given: Option<Bootstrap>) {
    let Some((_, behaviour)) = boot(&kubelets, &instance.id).await else { return };
    let bootstrap = match given {
        Some(given) => Ok(given),
        None => bootstrap(&kubelets, &instance).await,
    };
    let outcome = bootstrap.and_then(|bootstrap| {
        Ok((Registration::new(kubelets.client.clone(), &instance, &bootstrap, &behaviour)?, bootstrap))
    });
    let record = outcome.as_ref().map(|(_, bootstrap)| bootstrap.clone()).map_err(|error| format!("{error:#}"));
    kubelets.bootstraps.with(|bootstraps| bootstraps.insert(instance.id.clone(), record));
    let Ok((registration, _)) = outcome else { return };
    // After a stop the kubelet comes back with the settings that the first boot left: user data does not run again.
    while let Some((instance, _)) = boot(&kubelets, &instance.id).await {
        if registration.create().await.is_ok() {
            serve(&kubelets, &instance, &registration).await;
        }
    }
}

/// Pauses, then returns the instance and its behaviour unless it has been terminated.
async fn observe(kubelets: &Kubelets, id: &str) -> Option<(Instance, Behaviour)> {
    tokio::time::sleep(2 * TICK).await;
    let instance = kubelets.cloud.instance(id).ok().filter(Instance::exists)?;
    let behaviour = kubelets.behaviour(&instance);
    Some((instance, behaviour))
}

async fn boot(kubelets: &Kubelets, id: &str) -> Option<(Instance, Behaviour)> {
    loop {
        let (instance, behaviour) = observe(kubelets, id).await?;
        let (since, time) =
            instance.switched.map_or((instance.launched, behaviour.boot), |it| (it, behaviour.warm_boot));
        if behaviour.joins && !instance.stopped && since.elapsed() >= time {
            return Some((instance, behaviour));
        }
    }
}

/// Runs the user data, and fails wherever a real node would never reach the API server.
async fn bootstrap(kubelets: &Kubelets, instance: &Instance) -> Result<Bootstrap> {
    let bootstrap = kubelets.reader.read(instance.image.system, instance.user_data()).await?;
    kubelets.cloud.with(|account| {
        let cluster = &account.cluster;
        ensure!(bootstrap.cluster_name == CLUSTER, "there is no cluster {:?}", bootstrap.cluster_name);
        // A script that is given neither asks EKS.
        if bootstrap.endpoint.is_some() || bootstrap.certificate.is_some() {
            ensure!(bootstrap.endpoint.as_ref() == Some(&cluster.endpoint), "no answer at {:?}", bootstrap.endpoint);
            ensure!(bootstrap.certificate.as_ref() == Some(&cluster.certificate), "the API server is not trusted");
        }
        let profile = profile_name(&instance.template).and_then(|name| account.profiles.get(name));
        let role = profile.and_then(|profile| profile.role.as_ref()).context("the instance has no role")?;
        let admitted = cluster.authentication_mode != "API" || cluster.access_entries.contains_key(role);
        ensure!(admitted, "the role {role} has no access entry");
        Ok(())
    })?;
    Ok(bootstrap)
}

/// Keeps the Node true to the instance until that is stopped or terminated. A write that fails is tried again on the next round.
async fn serve(kubelets: &Kubelets, instance: &Instance, node: &Registration) {
    let registered = Instant::now();
    let (mut initialised, mut advertised, mut script_ended) = (false, false, instance.starts > 0);
    let (mut reported, mut boots, mut down_since) =
        ((instance.starts == 0).then_some((Health::Ready, 0)), instance.reboots, None);
    let is_on = |(now, _): &(Instance, Behaviour)| !now.stopped && now.starts == instance.starts;
    while let Some((instance, behaviour)) = observe(kubelets, &instance.id).await.filter(is_on) {
        if instance.reboots > boots {
            let since = *down_since.get_or_insert_with(Instant::now);
            if behaviour.returns && since.elapsed() >= behaviour.reboot {
                (boots, down_since) = (instance.reboots, None);
            }
        }
        let health = if down_since.is_some() { Health::Silent } else { behaviour.health };
        let host = Host { system: instance.image.system, behaviour: Behaviour { health, ..behaviour.clone() } };
        kubelets.hosts.with(|hosts| hosts.insert(instance.node_name.clone(), host));
        if reported != Some((health, boots)) && node.report(health, boots + instance.starts).await.is_ok() {
            reported = Some((health, boots));
        }
        if !script_ended && behaviour.script_ends {
            script_ended = node.end_script().await.is_ok();
        }
        if !initialised && registered.elapsed() >= INITIALISE_AFTER {
            initialised = node.initialise().await.is_ok();
        }
        if initialised && !advertised && behaviour.gets_addresses && registered.elapsed() >= ADVERTISE_AFTER {
            advertised = node.advertise(&behaviour).await.unwrap_or(false);
        }
    }
    kubelets.hosts.with(|hosts| hosts.remove(&instance.node_name));
    // EKS's cloud controller removes a Node that came too late for anybody else to know of it.
    let _ = if initialised { node.report(Health::Silent, boots + instance.starts).await } else { node.delete().await };
}
