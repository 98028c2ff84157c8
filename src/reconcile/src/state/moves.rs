//! The moves that are under way, as their Machines tell them.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::machine::WarmState;
use mullion_api::upkeep::Move;
use mullion_model::{Os, names};

use super::State;
use super::images::images_for_move;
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

/// By id. A move is over once its Machines have been deleted, or are on their way into the warm pool.
pub(crate) fn underway(objects: &Objects) -> BTreeMap<&str, Underway<'_>> {
    let mut moves = BTreeMap::<&str, Underway>::new();
    for machine in objects.machines.values().filter(|machine| machine.deleted_at().is_none() && !machine.is_parked()) {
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

    /// Whether its pods wait until their next nodes have their images.
    pub(crate) fn pulls_ahead(&self, state: &State) -> bool {
        self.members.iter().any(|machine| {
            let os = Os::from_name(machine.label(names::OS)).unwrap_or_default();
            state.objects.provisioner(&machine.spec.provisioner).is_some_and(|it| it.spec.pulls_before_moves(os))
        })
    }

    /// What it calls for, budgets aside.
    pub(crate) fn step(&self, state: &State, now: &Now) -> Step {
        let room = match self.members.iter().any(|machine| machine.status.upkeep.drains_first) {
            true => Room::Ready,
            false => {
                room(state, &self.record.id, &self.pods(&state.objects).collect::<Vec<_>>(), self.pulls_ahead(state))
            }
        };
        let replacements = self.replacements.iter().filter_map(|machine| progress(state, machine, now)).collect();
        move_step::next(&self.record, &Observed { replacements, objection: self.objection(state, now), room })
    }
}

/// Whether these pods of the move with this id have somewhere to go.
pub(crate) fn room(state: &State, id: &str, pods: &[&Arc<str>], pulls_ahead: bool) -> Room {
    let awaits_a_boot = |pod: &&Arc<str>| {
        let nominated = state.nominations.machine_of(pod).and_then(|machine| state.objects.machines.get(machine));
        nominated.is_some_and(|machine| !machine.is_usable())
    };
    match state.move_plans.rooms.get(id) {
        Some(Room::Ready) if pods.iter().any(awaits_a_boot) => Room::Coming,
        Some(Room::Ready) if pulls_ahead && !images_for_move(state, id, pods).is_empty() => Room::Coming,
        Some(room) => room.clone(),
        None if pods.is_empty() => Room::Ready,
        None => Room::Coming,
    }
}

/// How far a replacement has come, unless it has gone down for good.
fn progress(state: &State, machine: &Machine, now: &Now) -> Option<Replacement> {
    match state.objects.node_of(machine).filter(|_| machine.is_usable()) {
        _ if machine.instance_id().is_none() || machine.warm_state() == Some(WarmState::Starting) => {
            Some(Replacement::Launching)
        }
        Some(node) if node.ready => Some(Replacement::Usable),
        // The time-outs on joining are over for it, and repair may be off or paused.
        Some(node) if now.has_waited(node.ready_changed, state.settings.disruption.settle_timeout) => None,
        _ => Some(Replacement::Booting),
    }
}
