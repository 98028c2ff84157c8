//! Removing a Machine without waiting for a budget.

use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::DRAIN_DEADLINE;

use super::context::Context;
use super::tasks::Task;
use crate::effect::{Kind, MachineEdit, Measurement, Step};
use crate::state::update::Update;

pub(super) fn delete(machine: &Machine) -> Step {
    Step::Delete(Kind::Machine, Box::new(machine.metadata.clone()))
}

/// Deletes the Machine, which drains it. With `abandon`, its kubelet is taken to be dead, so its pods are not waited for.
pub(super) fn remove_at_once(machine: &Arc<Machine>, abandon: bool, reason: &str, cx: &mut Context) {
    let needs_deadline = abandon && !is_overdue(machine, cx.now.time());
    let needs_delete = machine.deleted_at().is_none();
    if cx.is_busy(machine) || !(needs_deadline || needs_delete) {
        return;
    }
    // In this order, since a deadline left on a Machine that stays would cut its next drain short.
    let deadline = needs_deadline.then(|| Step::EditLatestMachine(machine.clone(), MachineEdit::EndDrainNow));
    let mut task = Task::disrupting(&[machine], [delete(machine)].into_iter().chain(deadline));
    if needs_delete {
        cx.emit(Update::Removing(machine.name().into(), reason.to_owned()));
        task = task.then(Measurement::Disrupted(machine.spec.provisioner.clone(), reason.to_owned(), "removed"));
    }
    cx.start(task);
}

fn is_overdue(machine: &Machine, now: Timestamp) -> bool {
    let deadline = machine.metadata.annotations.as_ref().and_then(|all| all.get(DRAIN_DEADLINE)?.parse().ok());
    deadline.is_some_and(|deadline: Timestamp| deadline <= now)
}
