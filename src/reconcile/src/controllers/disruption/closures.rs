//! Recording which nodes are to get no new pods although no move has begun on them: due nodes that wait for their pods
//! to end, and those that wait for a later stage of a merge. The lifecycle keeps their taints in step.

use std::sync::Arc;

use mullion_api::Machine;
use mullion_model::NodeState;

use crate::controllers::context::Context;
use crate::controllers::tasks::Task;
use crate::effect::{MachineEdit, Note, Step};
use crate::event::Planned;

pub(super) fn follow(Planned { plan, snapshot }: &Planned, cx: &mut Context) {
    let objects = cx.objects;
    for closure in &plan.closures {
        let Some(machine) = objects.machine_named(&closure.node).filter(|it| it.status.upkeep.closed_since.is_none())
        else {
            continue;
        };
        let text = format!("{}: closed to new pods, until those that must not be evicted have ended", closure.reason);
        edit(
            machine,
            MachineEdit::SetClosed(true),
            Some(Note::normal(objects.subject_of(machine), "Closing", text)),
            cx,
        );
    }
    let closed = snapshot.nodes.iter().filter(|node| node.closed_since.is_some() && node.state == NodeState::Ready);
    for node in closed.filter(|node| plan.closures.iter().all(|closure| closure.node != node.name)) {
        // A Provisioner that cannot be read says nothing of what is due.
        if let Some(machine) =
            objects.machine_named(&node.name).filter(|it| cx.state.pools.source(&it.spec.provisioner).is_some())
        {
            edit(machine, MachineEdit::SetClosed(false), None, cx);
        }
    }
    for machine in plan.dequeued.iter().filter_map(|node| objects.machine_named(node)) {
        edit(machine, MachineEdit::SetQueued(None), None, cx);
    }
}

/// Takes nodes out of a merge that has stalled.
pub(super) fn end_queues(cx: &mut Context) {
    for machine in cx.objects.machines.values() {
        if machine.status.upkeep.queued.as_ref().is_some_and(|place| cx.now.has_reached(place.until.0)) {
            edit(machine, MachineEdit::SetQueued(None), None, cx);
        }
    }
}

fn edit(machine: &Arc<Machine>, edit: MachineEdit, note: Option<Note>, cx: &mut Context) {
    if !machine.is_departing() && !cx.is_busy(machine) {
        let task = Task::disrupting(&[machine], [Step::EditLatestMachine(machine.clone(), edit)]);
        cx.start(note.into_iter().fold(task, Task::then));
    }
}
