//! Interruptions: AWS's notices are recorded on their Machines, and acted on from there.

mod messages;
mod response;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use mullion_api::{Machine, upkeep};
use mullion_model::DisruptionReason;

use self::messages::Messages;
use self::response::{Policy, Response};
use super::context::{Context, Controller};
use super::offerings::avoid_spot_pool;
use super::removal::remove_at_once;
use super::tasks::{Finished, Key, Task};
use crate::effect::{MachineEdit, Step};
use crate::event::{Reply, TaskId};
use crate::state::change::Change;
use crate::state::update::Update;

#[derive(Default)]
pub(super) struct Interruption {
    messages: Messages,
    /// The notices for which a Machine's spot pool has been set aside. Once is enough: a rebalance recommendation may
    /// stand for days, and the replacement may need that very offering.
    avoided: HashSet<(Arc<str>, upkeep::Interruption)>,
    /// The Machines whose instances ended before they were usable, while EC2 is asked why.
    ended: HashMap<TaskId, Arc<Machine>>,
}

impl Controller for Interruption {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        if let Change::Message(message) = change {
            self.messages.receive(message, cx);
            cx.now.wake_at_once();
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if task.keys.contains(&Key::Notice) {
            self.messages.on_finish(task, cx);
            cx.now.wake_at_once();
        }
        // The failure counts even if EC2 does not say why.
        if let Some(machine) = self.ended.remove(&task.id) {
            let why = if let Ok(Reply::Instance(Some(it))) = &task.outcome { it.state_reason.clone() } else { None };
            let step = Step::EditLatestMachine(machine.clone(), MachineEdit::InstanceEnding(why));
            cx.start(Task::disrupting(&[&machine], [step]));
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let (objects, settings) = (cx.objects, &cx.settings.disruption);
        if !objects.is_synced() {
            return;
        }
        self.messages.advance(cx);
        self.avoided.retain(|(name, _)| objects.machines.exists(name));
        let policy =
            Policy { replace_on_rebalance: settings.replace_on_rebalance, maintenance_lead: settings.maintenance_lead };
        let mut due = BTreeMap::new();
        for (name, machine) in objects.machines.iter() {
            let Some((response, notice)) = response::respond(&machine.status.upkeep.notices, policy, cx.now) else {
                continue;
            };
            let is_spot = matches!(
                notice.kind,
                upkeep::Interruption::SpotInterrupted | upkeep::Interruption::RebalanceRecommended
            );
            if is_spot && response != Response::Nothing && self.avoided.insert((name.clone(), notice.kind)) {
                avoid_spot_pool(machine, notice.kind, cx);
            }
            match response {
                Response::Nothing => {}
                Response::Replace => _ = due.insert(name.clone(), response::describe(notice)),
                Response::Abandon if machine.is_joining() => self.ask_why(machine, cx),
                Response::Drain | Response::Abandon => {
                    remove_at_once(machine, response == Response::Abandon, notice.kind.as_str(), cx);
                }
            }
        }
        if cx.state.due.get(&DisruptionReason::Maintenance) != Some(&due) {
            cx.emit(Update::Due(DisruptionReason::Maintenance, due));
        }
    }
}

impl Interruption {
    fn ask_why(&mut self, machine: &Arc<Machine>, cx: &mut Context) {
        if let Some(id) = machine.instance_id().filter(|_| !cx.is_busy(machine)) {
            let task = Task::disrupting(&[machine], [Step::DescribeInstance(id.to_owned())]);
            self.ended.insert(cx.start(task), machine.clone());
        }
    }
}
