//! What follows when a Machine has reached a stage or failed: events, metrics and back-off.

use mullion_api::machine::Stage;
use mullion_api::upkeep::Interruption;
use mullion_api::{Condition, Machine};
use mullion_model::names;
use tracing::{info, warn};

use super::join::NODE_DELETED;
use crate::controllers::context::Context;
use crate::controllers::offerings::avoid_spot_pool;
use crate::controllers::tasks::{Key, Task};
use crate::effect::{INSTANCE_DIED, LAUNCH_REFUSED, Measurement, Note, Precondition, SPOT_RECLAIMED, Step};
use crate::object::Subject;
use crate::state::backoffs::NO_POD_ADDRESSES;
use crate::state::objects::Objects;
use crate::state::update::Update;
use crate::state::zones::zones_of;
use crate::time::between;

/// The failures that a zone can cause.
const MAY_BE_ZONAL: [&str; 3] = [INSTANCE_DIED, "RegistrationTimedOut", "NeverUsable"];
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
        let (provisioner, zone) = (&machine.spec.provisioner, machine.label(names::ZONE));
        if cx.state.zones.failed_for(provisioner).any(|failed| failed == zone) {
            cx.emit(Update::Joined(provisioner.clone(), zone.to_owned()));
        }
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
    let is_launch = machine.started_at().is_none();
    let is_zonal = is_launch && MAY_BE_ZONAL.contains(&reason.as_str()) && blame_zone(machine, cx);
    if BACKED_OFF.contains(&reason.as_str()) && is_launch && !is_zonal {
        cx.emit(Update::LaunchFailed(provisioner.clone(), machine.created_at(), message.clone()));
    }
    if reason == SPOT_RECLAIMED {
        avoid_spot_pool(machine, Interruption::SpotInterrupted, cx);
    }
    let instance_type = machine.label(names::INSTANCE_TYPE);
    let text = if reason == NO_POD_ADDRESSES && !has_addresses(cx.objects, instance_type) {
        format!("{message}, so the type is set aside for Windows {}", blame_type(machine, cx))
    } else {
        format!("Machine {}: {message}", machine.name())
    };
    let subject = cx.objects.provisioner_subject(provisioner).unwrap_or_else(|| Subject::of(machine));
    cx.emit(Note::warning(subject, reason, text));
}

/// Has the Machine's zone avoided, and says whether that zone alone is already known to be the trouble.
fn blame_zone(machine: &Machine, cx: &mut Context) -> bool {
    let (provisioner, zone, zones) = (&machine.spec.provisioner, machine.label(names::ZONE), &cx.state.zones);
    let has_joined_there = cx.objects.machines.values().any(|other| {
        (&other.spec.provisioner, other.label(names::ZONE)) == (provisioner, zone)
            && other.status.reached(Stage::Usable) >= Some(machine.created_at())
            && cx.objects.node_of(other).is_some_and(|node| node.ready)
    });
    if has_joined_there {
        return false;
    }
    cx.emit(Update::JoinFailed(provisioner.clone(), zone.to_owned(), machine.created_at()));
    let has_another = cx.state.pools.source(provisioner).is_some_and(|source| zones_of(&source.pool).len() > 1);
    has_another && (zones.impaired.contains_key(zone) || zones.failed_for(provisioner).eq([zone]))
}

/// Sets the Machine's type aside, and says for how long. A VPC resource controller that is throttled gives no
/// addresses either, so one failure proves nothing unless that controller has said that it does not know the type.
fn blame_type(machine: &Machine, cx: &mut Context) -> &'static str {
    let (name, created) = (machine.label(names::INSTANCE_TYPE), machine.created_at());
    let is_repeat = cx.state.backoffs.lacked_addresses_before(name, created);
    cx.emit(Update::NoPodAddresses(name.to_owned(), is_repeat));
    if is_repeat {
        return "for a day";
    }
    if let Some(node) = cx.objects.node_of(machine) {
        let check = Step::Check(Precondition::NodeEvent(node.name().clone(), "Unsupported", created));
        let task = Task::new(Key::NodeEvents, "cannot read a Node's events", [check]);
        cx.start(task.then(Update::NoPodAddresses(name.to_owned(), true)));
    }
    "for a few minutes, or for a day if EKS has said that it does not support it"
}

/// Whether some node shows that this type can be given Windows pod addresses.
fn has_addresses(objects: &Objects, instance_type: &str) -> bool {
    let mut served = objects.nodes.values().map(|it| &it.node).filter(|node| node.allocatable.addresses > 0);
    served.any(|node| node.labels.get(names::INSTANCE_TYPE).is_some_and(|label| label == instance_type))
}
