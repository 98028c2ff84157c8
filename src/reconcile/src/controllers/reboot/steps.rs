//! The writes and calls of a reboot in place. Each is recorded first, so that a restart neither loses nor repeats one.

use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::upkeep::{MoveReason, RebootPhase, RebootProgress};
use mullion_model::DisruptionReason;
use serde_json::json;
use tracing::info;

use crate::controllers::context::Context;
use crate::controllers::tasks::{Key, Task};
use crate::effect::{MachineEdit, Measurement, Note, Step};
use crate::event::TaskId;
use crate::state::pacing::await_pods;
use crate::time::stamp;

pub(super) const REASON: DisruptionReason = DisruptionReason::RebootRequired;

pub(super) fn begin(machine: &Arc<Machine>, cx: &mut Context) {
    let Some(node) = cx.objects.node_of(machine) else { return };
    let (since, boot_id, cordoned) = (stamp(cx.now.time()), node.boot_id.clone(), !node.node.cordoned);
    let record = RebootProgress { phase: RebootPhase::Draining, since, boot_id, cordoned };
    cx.emit(Note::normal(node.subject(), "Disrupting", format!("{REASON}: draining the node to reboot it")));
    await_pods(cx.state, machine, MoveReason::RebootRequired).into_iter().for_each(|update| cx.emit(update));
    let step = Step::EditMachine(machine.clone(), MachineEdit::SetReboot(Some(record)));
    cx.start(Task::disrupting(&[machine], [step]).holding(Key::RebootBeginning));
}

pub(super) fn cordon(machine: &Arc<Machine>, cx: &mut Context) {
    if let Some(step) = set_cordon(machine, true, cx) {
        cx.start(Task::disrupting(&[machine], [step]));
    }
}

pub(super) fn request(machine: &Arc<Machine>, cx: &mut Context) -> TaskId {
    info!(machine = machine.name(), "rebooting a node");
    let steps = [
        // Conditional on the version that was seen, so that of two leaders only one asks.
        Step::EditMachine(machine.clone(), MachineEdit::AdvanceReboot(RebootPhase::Requesting)),
        Step::Reboot(machine.instance_id().unwrap_or_default().to_owned()),
        Step::EditLatestMachine(machine.clone(), MachineEdit::AdvanceReboot(RebootPhase::Rebooting)),
    ];
    let note = Note::normal(cx.objects.subject_of(machine), "Rebooting", "EC2 has been asked to reboot the instance");
    cx.start(Task::disrupting(&[machine], steps).then(note))
}

/// Puts the node back to work, after its reboot or in place of it.
pub(super) fn end(machine: &Arc<Machine>, called_off: Option<String>, cx: &mut Context) {
    let (subject, since) = (cx.objects.subject_of(machine), stamp(cx.now.time()));
    let (record, note, outcome) = match called_off {
        None => {
            let done = RebootProgress { phase: RebootPhase::Done, since, boot_id: String::new(), cordoned: false };
            (Some(done), Note::normal(subject, "Rebooted", "the node is back from its reboot"), "rebooted")
        }
        Some(why) => {
            let text = format!("the node is not rebooted, because {why}");
            (None, Note::warning(subject, "DisruptionCalledOff", text), "called_off")
        }
    };
    let edit = Step::EditMachine(machine.clone(), MachineEdit::SetReboot(record));
    let task = Task::disrupting(&[machine], set_cordon(machine, false, cx).into_iter().chain([edit]));
    cx.start(task.then(note).then(Measurement::Disrupted(
        machine.spec.provisioner.clone(),
        REASON.to_string(),
        outcome,
    )));
}

pub(super) fn forget(machine: &Arc<Machine>, cx: &mut Context) {
    cx.start(Task::disrupting(&[machine], [Step::EditMachine(machine.clone(), MachineEdit::ForgetReboot)]));
}

/// Nothing if the cordon is already so, or is not this reboot's to set and lift.
fn set_cordon(machine: &Machine, on: bool, cx: &Context) -> Option<Step> {
    let is_ours = machine.status.upkeep.reboot.as_ref()?.cordoned;
    let node = cx.objects.node_of(machine).filter(|node| is_ours && node.node.cordoned != on)?;
    Some(Step::PatchNode(Box::new(node.meta.clone()), json!({"spec": {"unschedulable": on.then_some(true)}})))
}
