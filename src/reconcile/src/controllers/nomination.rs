//! Letting the nominated pods onto the node that is reserved for them. The lifecycle sets and lifts the reservation.

use std::sync::Arc;

use mullion_api::Machine;
use mullion_model::names;

use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::effect::{Note, Step};
use crate::event::Failure;
use crate::state::change::Change;
use crate::state::update::Update;

/// Of one node's pods, this many get an event. The API server is at its busiest just then, and the Machine lists all.
const MOST_EVENTS: usize = 10;

#[derive(Default)]
pub(super) struct Nomination;

impl Controller for Nomination {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        let objects = cx.objects;
        match change {
            Change::Machine(name, old) if objects.is_synced() && old.as_ref().is_none_or(|old| old.is_stopped()) => {
                objects.machines.get(name).into_iter().for_each(|machine| announce(machine, cx));
            }
            Change::Node(name, _) if objects.is_synced() => {
                objects.machine_named(name).into_iter().for_each(|machine| admit(machine, cx));
            }
            _ => {}
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        let (Some(Key::Nomination(name)), Err(Failure::Refused { code: 400 | 403 | 422, .. })) =
            (task.keys.first(), &task.outcome)
        else {
            return;
        };
        if let Some(machine) = cx.objects.machines.get(name) {
            let text = "pods may not be given a toleration";
            cx.emit(Note::warning(cx.objects.subject_of(machine), "SteeringRefused", text));
            cx.emit(Update::TolerationRefused(name.clone()));
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let (state, objects) = (cx.state, cx.objects);
        state.nominations.all().filter_map(|(name, _)| objects.machines.get(name)).for_each(|it| admit(it, cx));
    }
}

/// Tells pods of their Machine, once it exists.
fn announce(machine: &Machine, cx: &mut Context) {
    if machine.status.upkeep.launched_by.is_some() {
        return;
    }
    let (instance_type, zone) = (machine.label(names::INSTANCE_TYPE), machine.label(names::ZONE));
    let kind = if machine.started_at().is_some() { "stopped" } else { "new" };
    let text = format!("planned on Machine {}, a {kind} {instance_type} in {zone}", machine.name());
    for pod in machine.status.seats.iter().flat_map(|seats| &seats.pods).take(MOST_EVENTS) {
        if let Some(subject) = cx.objects.pod_subject(pod) {
            cx.emit(Note::normal(subject, "Nominated", &text));
        }
    }
}

fn admit(machine: &Machine, cx: &mut Context) {
    let (state, objects, name) = (cx.state, cx.objects, Arc::<str>::from(machine.name()));
    let is_reserved = objects.node_of(machine).is_some_and(|node| node.has_taint(names::RESERVED_TAINT));
    let key = Key::Nomination(name.clone());
    if !is_reserved || machine.is_leaving() || cx.tasks.holds(&key) || state.refused_tolerations.contains(&name) {
        return;
    }
    let waiting = state.nominations.nominees(&name).into_iter().flat_map(|nominees| &nominees.waiting);
    let shut_out = waiting
        .filter_map(|key| objects.pods.entry(key))
        .filter(|(_, record)| record.pod.node.is_none() && !record.admitted_to.iter().any(|to| *to == *name));
    let pods: Vec<_> = shut_out.map(|(key, record)| record.reference(key)).collect();
    if !pods.is_empty() {
        let task =
            Task::new(key, "cannot let a pod onto its reserved node", [Step::Tolerate(pods.clone(), name.clone())]);
        cx.start(task.then(Update::Tolerated(pods, name)).pausing_on_failure());
    }
}
