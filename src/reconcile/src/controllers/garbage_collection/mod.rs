//! Comparing the account's instances with the Machines: adopting some, terminating orphans, and noticing those that
//! have vanished.

mod judge;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use tracing::{info, warn};

use self::judge::Verdict;
use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::account::{InUse, Instance};
use crate::effect::{MachineEdit, Note, Precondition, Step};
use crate::event::{Reply, TaskId};
use crate::object::Subject;
use crate::state::change::Change;
use crate::state::objects::Objects;

/// The least time between listings, however many nodes go down.
const LEAST_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct GarbageCollection {
    last_listing: Option<Timestamp>,
    /// The task that made it.
    listing: Option<TaskId>,
    /// A node is down, and its instance may have gone.
    is_hurried: bool,
    /// Since when each instance has been seen with no Machine.
    unclaimed: BTreeMap<String, Timestamp>,
    /// The Machines whose instances the listing lacked, each with whether it is gone if EC2 does not know it.
    lookups: HashMap<TaskId, (Arc<Machine>, bool)>,
}

impl Controller for GarbageCollection {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        let objects = cx.objects;
        self.is_hurried |= match change {
            Change::Node(name, Some(old)) if old.ready && !objects.nodes.get(name).is_some_and(|new| new.ready) => {
                objects.machine_of(old).is_some_and(|machine| !machine.is_leaving())
            }
            Change::Machine(name, Some(old)) if !old.is_leaving() => {
                let leaving = objects.machines.get(name).filter(|new| new.is_leaving());
                leaving.and_then(|machine| objects.node_of(machine)).is_some_and(|node| !node.ready)
            }
            _ => false,
        };
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        match (&task.outcome, self.lookups.remove(&task.id)) {
            (Ok(Reply::Instances(listing)), _) if cx.objects.is_synced() => self.collect(listing, cx),
            (Err(_), _) if self.listing == Some(task.id) => self.act(judge::without_listing(cx.state), cx),
            (Ok(Reply::Instance(found)), Some((machine, absence_counts)))
                if found.as_ref().map_or(absence_counts, |instance| instance.state.is_ending()) =>
            {
                let text =
                    format!("instance {} was terminated from outside", machine.instance_id().unwrap_or_default());
                let note = Note::warning(Subject::of(&*machine), "InstanceVanished", text);
                let edit =
                    MachineEdit::InstanceEnded(found.as_ref().and_then(|instance| instance.state_reason.clone()));
                cx.start(new_task([Step::EditLatestMachine(machine, edit)]).then(note));
            }
            _ => {}
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let interval = cx.settings.collection_interval;
        let interval = if self.is_hurried { interval.min(LEAST_INTERVAL) } else { interval };
        if !cx.tasks.holds(&Key::GarbageCollection)
            && self.last_listing.is_none_or(|last| cx.now.has_waited(last, interval))
        {
            (self.is_hurried, self.last_listing) = (false, Some(cx.now.time()));
            self.listing =
                Some(cx.start(Task::new(Key::GarbageCollection, "cannot list instances", [Step::ListInstances])));
        }
    }
}

impl GarbageCollection {
    fn collect(&mut self, listing: &[Instance], cx: &mut Context) {
        let verdicts = judge::judge(cx.state, listing, &mut self.unclaimed, cx.now.time());
        self.act(verdicts, cx);
        if let Some(in_use) = in_use(cx.objects) {
            cx.start(new_task([Step::DeleteUnused(in_use, cx.settings.collection_grace)]));
        }
    }

    fn act(&mut self, verdicts: Vec<Verdict>, cx: &mut Context) {
        for verdict in verdicts {
            match verdict {
                Verdict::Adopt(machine, node) => {
                    let text = format!("adopted as Machine {}, since the instance had none", machine.name());
                    info!(machine = machine.name(), instance = machine.instance_id(), "adopting an instance");
                    cx.start(new_task([Step::CreateMachine(machine)]).then(Note::normal(node, "Adopted", text)));
                }
                Verdict::Terminate(instance) => {
                    warn!(instance = instance.id, machine = instance.machine, "terminating an orphaned instance");
                    let terminate = Step::TerminateOrphan(instance.id.clone());
                    cx.start(new_task([Step::Check(Precondition::Unclaimed(instance)), terminate]));
                }
                Verdict::LookUp { machine, absence_counts } => {
                    let step = Step::DescribeInstance(machine.instance_id().unwrap_or_default().to_owned());
                    self.lookups.insert(cx.start(new_task([step])), (machine, absence_counts));
                }
                Verdict::RemoveNode(node) => _ = cx.start(new_task([node.removal()])),
            }
        }
    }
}

fn new_task(steps: impl IntoIterator<Item = Step>) -> Task {
    Task::new(Key::GarbageCollection, "garbage collection will have to try again", steps)
}

/// What must be kept. That is not known while a template cannot be read.
fn in_use(objects: &Objects) -> Option<InUse> {
    let mut roles = BTreeSet::new();
    for template in objects.templates.values() {
        roles.extend(template.0.as_ref().ok()?.spec.role.clone());
    }
    let requests = objects.machines.values().filter_map(|machine| machine.status.request.as_ref());
    let launch_template_ids = requests.flat_map(|request| &request.templates).map(|it| it.id.clone()).collect();
    Some(InUse { launch_template_ids, roles })
}
