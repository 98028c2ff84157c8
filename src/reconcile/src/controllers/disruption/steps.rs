//! The writes that take a move forward, or undo it.

use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::machine::WarmState;
use mullion_api::upkeep::MovePhase;
use mullion_model::{DisruptionReason, Price};
use tracing::info;

use super::rollouts;
use crate::controllers::context::Context;
use crate::controllers::removal::delete;
use crate::controllers::tasks::Task;
use crate::effect::{MachineEdit, Measurement, Note, Step};
use crate::state::move_step::CallOff;
use crate::state::moves::Underway;
use crate::state::pacing::await_pods;
use crate::state::update::Update;
use crate::state::warm::reuses;

pub(super) fn edit_all(machines: &[&Arc<Machine>], edit: &MachineEdit) -> Vec<Step> {
    machines.iter().map(|&machine| Step::EditLatestMachine(machine.clone(), edit.clone())).collect()
}

pub(super) fn advance(Underway { record, members, .. }: &Underway, phase: MovePhase, cx: &mut Context) {
    cx.start(Task::disrupting(members, edit_all(members, &MachineEdit::AdvanceMove(record.id.clone(), phase))));
}

pub(super) fn remove_members(Underway { record, members, .. }: &Underway, cx: &mut Context) {
    let reason = DisruptionReason::from(record.reason);
    let is_unneeded = matches!(reason, DisruptionReason::Empty | DisruptionReason::Underutilized);
    let removal = |machine: &&Arc<Machine>| match is_unneeded && reuses(cx.state, machine, cx.now) {
        true => Step::EditMachine(Arc::clone(machine), MachineEdit::SetWarm(WarmState::Draining)),
        false => delete(machine),
    };
    let mut task = Task::disrupting(members, members.iter().map(removal));
    // The first stage of a merge counts the saving of them all.
    if is_unneeded && members.iter().all(|machine| machine.status.upkeep.queued.is_none()) {
        task = task.then(Measurement::Saved(Price::from_micros(record.hourly_saving_micros)));
    }
    for machine in members {
        let provisioner = &machine.spec.provisioner;
        info!(machine = machine.name(), %reason, "removing a node");
        await_pods(cx.state, machine, record.reason).into_iter().for_each(|update| cx.emit(update));
        task = task.then(Measurement::Disrupted(provisioner.clone(), reason.to_string(), "removed"));
        if record.launches > 0 {
            task = task.then(Update::RolloutFailure(provisioner.clone(), None));
        }
    }
    cx.start(task);
}

pub(super) fn call_off(Underway { record, members, replacements }: &Underway, cause: CallOff, cx: &mut Context) {
    let has_failed = matches!(cause, CallOff::NotLaunched | CallOff::NotJoined | CallOff::NotSurged(_));
    if has_failed {
        rollouts::pause(members, &cause.to_string(), cause != CallOff::NotLaunched, cx);
    }
    let is_wanted = |machine: &Machine| {
        let expects_pods = cx.state.nominations.nominees(machine.name()).is_some_and(|it| !it.waiting.is_empty());
        expects_pods || cx.objects.movable_pods(machine).next().is_some()
    };
    // Replacements first: once the records have gone, nothing would say that they are not needed.
    let deletions = replacements.iter().filter(|machine| !is_wanted(machine)).map(|machine| delete(machine));
    let mut task =
        Task::disrupting(members, deletions.chain(edit_all(members, &MachineEdit::LeaveMove(record.id.clone()))));
    let reason = DisruptionReason::from(record.reason).to_string();
    for machine in members {
        info!(machine = machine.name(), reason, %cause, "calling a move off");
        let text = format!("the node stays, because {cause}");
        task = task
            .then(Note::warning_if(has_failed, cx.objects.subject_of(machine), "DisruptionCalledOff", text))
            .then(Measurement::Disrupted(machine.spec.provisioner.clone(), reason.clone(), "called_off"));
    }
    cx.start(task);
}
