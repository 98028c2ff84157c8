//! The messages of the interruption queue. One is deleted only when its notice is safe on the Machines that it concerns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mullion_api::Machine;
use mullion_api::upkeep::{Interruption, ReceivedNotice};
use mullion_model::names;
use tracing::{info, warn};

use super::response::describe;
use crate::account::{Message, Notice, NoticeKind};
use crate::controllers::context::Context;
use crate::controllers::tasks::{Finished, Key, Task};
use crate::effect::{Effect, MachineEdit, Measurement, Note, NoticeReport, Step};
use crate::event::{Failure, TaskId};
use crate::time::{after, stamp};

/// How far EC2's clock is allowed to be ahead.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

/// By receipt.
#[derive(Default)]
pub(super) struct Messages(BTreeMap<String, Open>);

struct Open {
    notice: Notice,
    /// Its instances that have no Machine so far.
    unknown: Vec<String>,
    /// The Machines that were launching when it came, since one of them may yet record such an instance. `None` until
    /// the state is complete enough to tell.
    launching: Option<Vec<Arc<str>>>,
    /// The writes that are under way, each with its Machine.
    writes: BTreeMap<TaskId, Arc<Machine>>,
}

impl Messages {
    pub(super) fn receive(&mut self, Message { receipt, notice }: &Message, cx: &mut Context) {
        match notice {
            Ok(Some(notice)) => {
                // The queue delivers a message again if it is kept for long, and only the latest receipt deletes it.
                self.0.retain(|_, open| open.notice != *notice || !open.writes.is_empty());
                let (notice, unknown) = (notice.clone(), notice.instance_ids.clone());
                self.0.insert(receipt.clone(), Open { notice, unknown, launching: None, writes: BTreeMap::new() });
            }
            Ok(None) => delete(receipt, cx),
            Err(error) => {
                warn!(%error, "dropping a malformed message");
                delete(receipt, cx);
            }
        }
    }

    pub(super) fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        self.0.retain(|_, open| match (open.writes.remove(&task.id), &task.outcome) {
            (Some(machine), Ok(_)) => {
                announce(&machine, &open.notice, cx);
                true
            }
            (None, _) | (Some(_), Err(Failure::Gone | Failure::Superseded)) => true,
            // The queue will deliver it again.
            (Some(_), Err(_)) => false,
        });
    }

    /// Records each notice on the Machines that are known, and deletes the messages that are dealt with.
    pub(super) fn advance(&mut self, cx: &mut Context) {
        let machines = &cx.objects.machines;
        let is_launching = |machine: &Machine| machine.status.request.is_some();
        self.0.retain(|receipt, Open { notice, unknown, launching, writes }| {
            unknown.retain(|id| {
                let Some(machine) = machines.of_instance(id) else { return true };
                // The notice of the controller's own stop may come after the next start.
                let is_old = |started| notice.time.is_none_or(|time| time < after(started, CLOCK_SKEW));
                if notice.kind == NoticeKind::Stopping && machine.started_at().is_some_and(is_old) {
                    return false;
                }
                let step = Step::EditLatestMachine(machine.clone(), MachineEdit::AddNotice(received(notice.kind)));
                writes.insert(cx.start(Task::new(Key::Notice, "cannot record a notice", [step])), machine.clone());
                false
            });
            let all = || machines.iter().filter(|(_, it)| is_launching(it)).map(|(name, _)| name.clone()).collect();
            let launching = launching.get_or_insert_with(all);
            launching.retain(|name| machines.get(name).is_some_and(|machine| is_launching(machine)));
            let is_done = writes.is_empty() && (unknown.is_empty() || launching.is_empty());
            if is_done {
                delete(receipt, cx);
            }
            !is_done
        });
    }
}

fn delete(receipt: &str, cx: &mut Context) {
    cx.start(Task::new(Key::Notice, "cannot delete a message", [Step::DeleteMessage(receipt.to_owned())]));
}

fn received(kind: NoticeKind) -> ReceivedNotice {
    let (kind, start) = match kind {
        NoticeKind::SpotWarning => (Interruption::SpotInterrupted, None),
        NoticeKind::Rebalance => (Interruption::RebalanceRecommended, None),
        NoticeKind::Maintenance { start } => (Interruption::MaintenanceScheduled, start.map(stamp)),
        NoticeKind::Stopping => (Interruption::InstanceStopping, None),
        NoticeKind::Terminating => (Interruption::InstanceTerminating, None),
    };
    ReceivedNotice { kind, start }
}

/// Makes a notice known that has just been recorded for the first time.
fn announce(machine: &Machine, notice: &Notice, cx: &mut Context) {
    let received = received(notice.kind);
    let (kind, sentence) = (received.kind, describe(&received));
    let (cluster, instance) = (&cx.settings.cluster_name, machine.instance_id().unwrap_or_default());
    info!(machine = machine.name(), instance, kind = kind.as_str(), "received a notice");
    cx.emit(Note::warning(cx.objects.subject_of(machine), kind.as_str(), &sentence));
    cx.emit(Measurement::Interrupted(kind));
    cx.emit(Effect::Notify(Box::new(NoticeReport {
        id: notice.id.clone(),
        kind,
        text: format!("{cluster}: {} ({instance}): {sentence}", machine.name()),
        time: notice.time.unwrap_or(cx.now.time()),
        start: received.start.as_ref().map(|start| start.0),
        cluster: cluster.clone(),
        provisioner: machine.spec.provisioner.clone(),
        machine: machine.name().into(),
        node: machine.status.node_name.clone(),
        instance_id: instance.into(),
        instance_type: machine.label(names::INSTANCE_TYPE).into(),
        zone: machine.label(names::ZONE).into(),
    })));
}
