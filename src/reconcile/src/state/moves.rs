//! The moves that are under way, as their Machines tell them.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::upkeep::Move;

use super::State;
use super::move_plans::Room;
use super::move_step::{self, Observed, Replacement, Step};
use super::objections::objection;
use super::objects::Objects;
use crate::time::Now;

/// One move.
pub(crate) struct Underway<'a> {
    pub record: Move,
    /// The Machines that it removes.
    pub members: Vec<&'a Arc<Machine>>,
    pub replacements: Vec<&'a Arc<Machine>>,
}

/// By id. A move is over once its Machines have been deleted.
pub(crate) fn underway(objects: &Objects) -> BTreeMap<&str, Underway<'_>> {
    let mut moves = BTreeMap::<&str, Underway>::new();
    for machine in objects.machines.values().filter(|machine| machine.deleted_at().is_none()) {
        let Some(record) = &machine.status.upkeep.departure else { continue };
        let new = || Underway { record: record.clone(), members: Vec::new(), replacements: Vec::new() };
        let underway = moves.entry(&record.id).or_insert_with(new);
        underway.record.phase = underway.record.phase.max(record.phase);
        underway.members.push(machine);
    }
    if !moves.is_empty() {
        for machine in objects.machines.values().filter(|machine| !machine.is_leaving()) {
            if let Some(underway) = machine.status.upkeep.launched_by.as_ref().and_then(|by| moves.get_mut(&*by.id)) {
                underway.replacements.push(machine);
            }
        }
    }
    moves
}

impl<'a> Underway<'a> {
    /// The pods that are to move.
    pub(crate) fn pods(&self, objects: &'a Objects) -> impl Iterator<Item = &'a Arc<str>> {
        self.members.iter().flat_map(|machine| objects.movable_pods(machine)).map(|(key, _)| key)
    }

    /// What forbids evicting from its nodes now.
    pub(crate) fn objection(&self, state: &State, now: &Now) -> Option<String> {
        self.members.iter().find_map(|machine| objection(state, machine, self.record.reason.into(), now))
    }

    /// What it calls for, budgets aside.
    pub(crate) fn step(&self, state: &State, now: &Now) -> Step {
        let objects = &state.objects;
        let awaits_a_boot = |pod: &Arc<str>| {
            let nominated = state.nominations.machine_of(pod).and_then(|machine| objects.machines.get(machine));
            nominated.is_some_and(|machine| !machine.is_usable())
        };
        let room = match state.move_plans.rooms.get(&self.record.id) {
            Some(Room::Ready) if self.pods(objects).any(awaits_a_boot) => Room::Coming,
            Some(room) => room.clone(),
            None if self.pods(objects).next().is_none() => Room::Ready,
            None => Room::Coming,
        };
        let replacements = self.replacements.iter().filter_map(|machine| progress(state, machine, now)).collect();
        move_step::next(&self.record, &Observed { replacements, objection: self.objection(state, now), room })
    }
}

/// How far a replacement has come, unless it has gone down for good.
fn progress(state: &State, machine: &Machine, now: &Now) -> Option<Replacement> {
    match state.objects.node_of(machine).filter(|_| machine.is_usable()) {
        _ if machine.instance_id().is_none() => Some(Replacement::Launching),
        Some(node) if node.ready => Some(Replacement::Usable),
        // The time-outs on joining are over for it, and repair may be off or paused.
        Some(node) if now.has_waited(node.ready_changed, state.settings.disruption.settle_timeout) => None,
        _ => Some(Replacement::Booting),
    }
}
