//! What a launch is made from, and what its outcome means for the Machine.

use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::launch::LaunchRequest;
use mullion_api::machine::{InstanceRecord, Offer, ResourceList, Stage};
use mullion_api::{Machine, Recipe};
use mullion_model::{CapacityType, Pool, Price, Shape, TypeLabel, names};

use crate::account::{Choice, FailureCause, Launched, ResolvedTemplate};

/// The failure of a launch that would fail again in the same way.
pub(crate) const LAUNCH_REFUSED: &str = "LaunchRefused";
/// The failure of an instance that ended, unasked, before its node was usable.
pub(crate) const INSTANCE_DIED: &str = "InstanceDied";
/// The same when EC2 took a spot instance back, which says nothing against its Provisioner.
pub(crate) const SPOT_RECLAIMED: &str = "SpotReclaimed";

/// Everything that a Provisioner's launches are made from.
#[derive(Debug)]
#[non_exhaustive]
pub struct LaunchSource {
    /// The Provisioner and its template.
    pub recipe: Arc<Recipe>,
    /// What the template selects.
    pub resolved: Arc<ResolvedTemplate>,
    /// The nodes that they can launch.
    pub pool: Pool,
}

/// The launch of one Machine's instance.
#[derive(Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The Machine.
    pub machine: Arc<Machine>,
    /// Its Provisioner. Only a launch that is being settled can lack it.
    pub source: Option<Arc<LaunchSource>>,
}

impl Launch {
    /// The offerings that would serve, best first.
    pub fn choices(&self) -> Vec<Choice> {
        let choices = self.machine.status.offers.iter().map(|offer| Choice {
            instance_type: offer.instance_type.clone(),
            zone: offer.zone.clone(),
            subnet_id: Some(offer.subnet_id.clone()),
            price: Price::from_micros(offer.hourly_micro_dollars),
        });
        choices.collect()
    }

    /// How the instance is to be paid for.
    pub fn capacity_type(&self) -> CapacityType {
        capacity_type(&self.machine)
    }
}

/// Puts the instance in the place of the request that gave it.
pub(super) fn record_instance(
    machine: &mut Machine,
    request: &LaunchRequest,
    instance: &Launched,
    source: Option<&LaunchSource>,
    at: Timestamp,
) {
    if machine.status.instance.is_some() {
        return;
    }
    fit(machine, instance, source.map(|source| &source.pool));
    let (status, option) = (&mut machine.status, request.option(&instance.instance_type, &instance.zone));
    status.instance = Some(InstanceRecord {
        id: instance.id.clone(),
        image_id: option.map(|(template, _)| template.image_id.clone()).unwrap_or_default(),
        subnet_id: option.map(|(_, option)| option.subnet_id.clone()).unwrap_or_default(),
        hourly_micro_dollars: option.map(|(_, option)| option.hourly_micro_dollars),
    });
    (status.request, status.offers) = (None, Vec::new());
    status.reach(Stage::Launched, at);
}

/// Takes a request that launched nothing off the Machine, which is then given up or tried again.
pub(super) fn close_attempt(machine: &mut Machine, attempt: u32, cause: FailureCause, message: &str, now: Timestamp) {
    let status = &mut machine.status;
    let is_latest = status.attempts == attempt;
    let Some(request) = status.request.take_if(|_| is_latest) else { return };
    let reason = match cause {
        FailureCause::Transient => None,
        FailureCause::Refused => Some(LAUNCH_REFUSED),
        FailureCause::Quota => Some("QuotaExceeded"),
        FailureCause::SubnetFull => Some("SubnetFull"),
        FailureCause::NoCapacity => Some("InsufficientCapacity"),
        FailureCause::Unsupported => Some("Unsupported"),
    };
    status.await_stage(Stage::Launched, reason.unwrap_or("Retrying"), message, now);
    match reason {
        Some(reason) => status.fail(reason, message, now),
        None => status.offers = offers(&request),
    }
}

fn capacity_type(machine: &Machine) -> CapacityType {
    CapacityType::from_name(machine.label(names::CAPACITY_TYPE)).unwrap_or_default()
}

fn offers(request: &LaunchRequest) -> Vec<Offer> {
    let mut options: Vec<_> = request.options().map(|(_, option)| option).collect();
    options.sort_by_key(|option| option.priority);
    let offers = options.into_iter().map(|option| Offer {
        instance_type: option.instance_type.clone(),
        zone: option.zone.clone(),
        subnet_id: option.subnet_id.clone(),
        hourly_micro_dollars: option.hourly_micro_dollars,
    });
    offers.collect()
}

/// Corrects a Machine's labels and size, if EC2 chose one of the fallbacks.
fn fit(machine: &mut Machine, instance: &Launched, pool: Option<&Pool>) {
    if (machine.label(names::INSTANCE_TYPE), machine.label(names::ZONE)) == (&instance.instance_type, &instance.zone) {
        return;
    }
    let capacity_type = capacity_type(machine);
    let labels = machine.metadata.labels.get_or_insert_default();
    labels.retain(|key, _| TypeLabel::from_key(key).is_none() && key != names::ZONE_ID && key != names::INSTANCE_PODS);
    labels.insert(names::INSTANCE_TYPE.into(), instance.instance_type.clone());
    labels.insert(names::ZONE.into(), instance.zone.clone());
    let Some(pool) = pool else { return };
    let shape = pool.shape_of(labels);
    let subnet = pool.subnets.iter().find(|subnet| *subnet.zone.name == instance.zone);
    let Some((shape, subnet)) = shape.zip(subnet) else { return };
    labels.extend(
        pool.node_labels(shape, &subnet.zone, capacity_type).into_iter().filter(|(key, _)| names::is_well_known(key)),
    );
    let spec = &mut machine.spec;
    let (mut shape, planned) = (shape.clone(), &spec.allocatable.0);
    Shape::INTERFACES.into_iter().filter(|name| planned.get(name) > 0).for_each(|name| shape.add_interfaces(name));
    (spec.capacity, spec.allocatable) = (ResourceList(shape.capacity), ResourceList(shape.allocatable));
    spec.volume_limit = Some(shape.volume_limit);
}
