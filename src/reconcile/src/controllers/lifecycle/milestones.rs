//! What follows when a Machine has reached a stage or failed: events, metrics and back-off.

use std::time::Duration;

use mullion_api::machine::Stage;
use mullion_api::upkeep::Interruption;
use mullion_api::{Condition, Machine};
use mullion_model::{Os, SetAside, names};
use tracing::{info, warn};

use super::join::{NO_POD_ADDRESSES, NODE_DELETED};
use crate::controllers::context::Context;
use crate::controllers::removal::avoid_spot_pool;
use crate::effect::{INSTANCE_DIED, LAUNCH_REFUSED, Measurement, Note, SPOT_RECLAIMED};
use crate::object::Subject;
use crate::state::objects::Objects;
use crate::state::update::Update;
use crate::time::{after, between};

/// The VPC resource controller learns of a new type only when EKS updates it.
const UNSUPPORTED_FOR: Duration = Duration::from_hours(24);
/// The failures that the next launch would probably repeat.
const BACKED_OFF: [&str; 7] = [
    LAUNCH_REFUSED,
    "LaunchTimedOut",
    INSTANCE_DIED,
    "RegistrationTimedOut",
    NODE_DELETED,
    "NeverUsable",
    NO_POD_ADDRESSES,
];

pub(super) fn note_progress(old: &Machine, machine: &Machine, cx: &mut Context) {
    let has_reached = |stage| machine.status.reached(stage).is_some() && old.status.reached(stage).is_none();
    let (name, now, instance) = (machine.name(), cx.now.time(), machine.instance_id().unwrap_or_default());
    let platform = || [names::OS, names::WINDOWS_BUILD].map(|key| machine.label(key).to_owned());
    if has_reached(Stage::Launched) {
        let [instance_type, zone, capacity_type] =
            [names::INSTANCE_TYPE, names::ZONE, names::CAPACITY_TYPE].map(|key| machine.label(key));
        info!(machine = name, instance, instance_type, zone, capacity_type, "launched an instance");
        cx.emit(Measurement::Launched(platform(), between(machine.created_at(), now)));
        let text = format!("launched {instance}, {capacity_type} {instance_type} in {zone}");
        cx.emit(Note::normal(Subject::of(machine), "Launched", text));
        if machine.status.warm.is_none() {
            cx.emit(Measurement::Started(machine.spec.provisioner.clone(), "cold"));
        }
    }
    if has_reached(Stage::Usable) {
        info!(machine = name, node = machine.status.node_name, "a node is usable");
        let boot = between(machine.status.reached(Stage::Launched).unwrap_or(now), now);
        cx.emit(match machine.started_at() {
            Some(_) => Measurement::Started(machine.spec.provisioner.clone(), "warm"),
            None => Measurement::Booted(platform(), boot),
        });
    }
    if has_reached(Stage::Terminated) {
        info!(machine = name, instance, "an instance has gone");
        cx.emit(Measurement::Terminated(machine.spec.provisioner.clone()));
    }
    if let Some(failure) = machine.status.failure().filter(|_| old.status.failure().is_none()) {
        note_failure(machine, failure, cx);
    }
    if machine.is_given_up() && !old.is_given_up() {
        info!(machine = name, node = machine.status.node_name, "removing a Machine");
        if let Some(node) = cx.objects.node_of(machine) {
            cx.emit(Note::normal(node.subject(), "Removing", format!("Machine {name} is being removed")));
        }
    }
}

fn note_failure(machine: &Machine, Condition { reason, message, .. }: &Condition, cx: &mut Context) {
    let provisioner = &machine.spec.provisioner;
    warn!(machine = machine.name(), reason, message, "giving up on a Machine");
    cx.emit(Measurement::LaunchFailed(provisioner.clone(), reason.clone()));
    // A start that fails says nothing against a launch.
    if BACKED_OFF.contains(&reason.as_str()) && machine.started_at().is_none() {
        cx.emit(Update::LaunchFailed(provisioner.clone(), machine.created_at(), message.clone()));
    }
    if reason == SPOT_RECLAIMED {
        avoid_spot_pool(machine, Interruption::SpotInterrupted, cx);
    }
    let instance_type = machine.label(names::INSTANCE_TYPE);
    let text = if reason == NO_POD_ADDRESSES && !has_addresses(cx.objects, instance_type) {
        let (instance_type, why) = (Some(instance_type.to_owned()), reason.clone());
        let offerings = SetAside { instance_type, os: Some(Os::Windows), why, ..SetAside::default() };
        cx.emit(Update::SetAside(offerings, after(cx.now.time(), UNSUPPORTED_FOR)));
        format!("{message}, so the type is set aside for Windows for a day")
    } else {
        format!("Machine {}: {message}", machine.name())
    };
    let subject = cx.objects.provisioner_subject(provisioner).unwrap_or_else(|| Subject::of(machine));
    cx.emit(Note::warning(subject, reason, text));
}

/// Whether some node shows that this type can be given Windows pod addresses.
fn has_addresses(objects: &Objects, instance_type: &str) -> bool {
    let mut served = objects.nodes.values().map(|it| &it.node).filter(|node| node.allocatable.addresses > 0);
    served.any(|node| node.labels.get(names::INSTANCE_TYPE).is_some_and(|label| label == instance_type))
}
