//! Settling a node's `RebootRequired` condition, by replacing the node or by rebooting it in place.

mod next;
mod steps;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_api::upkeep::MoveReason;
use mullion_model::{Census, NodeState, Plan, PodBudget, Pool};

use self::next::{Observed, Policy, Step};
use self::steps::REASON;
use super::context::{Context, Controller};
use super::removal::remove_at_once;
use super::tasks::Finished;
use crate::account::CloudError;
use crate::effect::{Measurement, Note};
use crate::event::{Failure, Planned, TaskId};
use crate::state::change::Change;
use crate::state::objections::{objection, protection};
use crate::state::objects::Objects;
use crate::state::update::Update;
use crate::time::{after, back_off};

const MOST_DOUBLINGS: u32 = 5;
const BUDGET_SPENT: &str = "the Provisioner's budget allows no more disruptions now";

#[derive(Default)]
pub(super) struct Reboot {
    /// By Machine.
    postponed: BTreeMap<String, Postponed>,
    /// The Machines that EC2 is being asked to reboot.
    requests: HashMap<TaskId, String>,
}

/// A reboot that did not come about.
struct Postponed {
    why: String,
    /// The node is not tried again before this. `None` once it has passed.
    until: Option<Timestamp>,
    /// How many attempts in a row have failed. Each one drained the node, so the pause doubles.
    count: u32,
}

impl Controller for Reboot {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        if let Change::MovesPlanned(planned) = change {
            self.begin_reboots(planned, cx);
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if let (Some(machine), Err(Failure::Aws(error))) = (self.requests.remove(&task.id), &task.outcome)
            && !matches!(error, CloudError::Unavailable { .. })
        {
            self.postpone(&machine, error.to_string(), cx);
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let objects = cx.objects;
        if !objects.is_synced() {
            return;
        }
        self.postponed.retain(|name, _| objects.machines.exists(name));
        let ended = self.postponed.values_mut().filter_map(|it| it.until.take_if(|until| cx.now.has_reached(*until)));
        let may_begin_again = ended.count() > 0;
        let mut due = BTreeMap::new();
        for (name, machine) in objects.machines.iter() {
            match self.step(machine, cx) {
                Some(Step::Replace(why)) => _ = due.insert(name.clone(), why.to_owned()),
                Some(step) if !cx.is_busy(machine) => self.take(step, machine, cx),
                _ => {}
            }
        }
        // An update brings on a pass of the planner, which is when reboots begin.
        if may_begin_again || cx.state.due.get(&REASON) != Some(&due) {
            cx.emit(Update::Due(REASON, due));
        }
    }
}

impl Reboot {
    fn take(&mut self, step: Step, machine: &Arc<Machine>, cx: &mut Context) {
        match step {
            // These wait for a pass of the planner, which shares their budget.
            Step::Wait | Step::Replace(_) | Step::Begin | Step::Report => {}
            Step::Drain => steps::cordon(machine, cx),
            Step::Request => _ = self.requests.insert(steps::request(machine, cx), machine.name().to_owned()),
            Step::Finish => {
                self.postponed.remove(machine.name());
                steps::end(machine, None, cx);
            }
            Step::CallOff(why) => steps::end(machine, Some(why), cx),
            Step::PutOff(why) => {
                self.postpone(machine.name(), why.clone(), cx);
                steps::end(machine, Some(why), cx);
            }
            Step::Forget => steps::forget(machine, cx),
            Step::GiveUp => {
                let text = "removing the node, which has not come back from its reboot";
                cx.emit(Note::warning(cx.objects.subject_of(machine), "RebootFailed", text));
                remove_at_once(machine, true, "RebootFailed", cx);
            }
        }
    }

    /// Begins the reboots that the budgets allow beside the plan's moves.
    fn begin_reboots(&self, planned @ Planned { plan, snapshot }: &Planned, cx: &mut Context) {
        let (objects, mut censuses, mut blocked) = (cx.objects, HashMap::new(), Vec::new());
        for node in snapshot.nodes.iter().filter(|node| node.state == NodeState::Ready && !node.receiving) {
            let Some(machine) = objects.machine_named(&node.name) else { continue };
            let Some(step @ (Step::Begin | Step::Report)) = self.step(machine, cx) else { continue };
            let Some(pool) = snapshot.pools.iter().find(|pool| pool.name == machine.spec.provisioner) else { continue };
            if cx.is_busy(machine)
                || machine.is_departing()
                || node.closed_since.is_some()
                || is_involved(plan, &node.name)
            {
                continue;
            }
            let census = censuses.entry(&pool.name).or_insert_with(|| census_after(planned, pool));
            let obstacle = if step == Step::Report {
                let text = "the node replaced one that asked for a reboot, and asks for one itself: mend its image";
                Some(("RebootLoop", text.to_owned()))
            } else {
                let is_spent = !census.admits([NodeState::Ready], &pool.disruption, REASON, snapshot.now);
                let spent = || is_spent.then(|| BUDGET_SPENT.to_owned());
                let why = protection(objects, machine, REASON, cx.now)
                    .or_else(|| pool.disruption.paused.clone())
                    .or_else(spent);
                let failed = || self.failure(machine.name()).map(|why| format!("the last attempt failed: {why}"));
                let why = why.or_else(|| pod_budget_objection(objects, &node.name)).or_else(failed);
                why.map(|why| ("DisruptionBlocked", format!("its reboot waits, because {why}")))
            };
            if let Some((reason, text)) = obstacle {
                let is_routine = text.ends_with(BUDGET_SPENT);
                cx.emit(Note::warning_if(!is_routine, objects.subject_of(machine), reason, text));
                blocked.push(pool.name.clone());
            } else {
                census.disrupt(NodeState::Ready);
                steps::begin(machine, cx);
            }
        }
        cx.emit(Measurement::BlockedReboots(blocked));
    }

    fn postpone(&mut self, machine: &str, why: String, cx: &Context) {
        if self.failure(machine).is_none() {
            let earlier = self.postponed.get(machine).map_or(0, |postponed| postponed.count);
            let pause = back_off(cx.settings.disruption.reboot_cooldown, earlier, MOST_DOUBLINGS);
            let until = Some(after(cx.now.time(), pause));
            self.postponed.insert(machine.to_owned(), Postponed { why, until, count: earlier + 1 });
        }
    }

    /// Why the last attempt failed, while the next one waits.
    fn failure(&self, machine: &str) -> Option<&str> {
        self.postponed.get(machine).filter(|it| it.until.is_some()).map(|postponed| postponed.why.as_str())
    }

    fn step(&self, machine: &Machine, cx: &Context) -> Option<Step> {
        let (status, node) = (&machine.status, cx.objects.node_of(machine)?);
        let record = status.upkeep.reboot.as_ref();
        if (record.is_none() && node.reboot_required.is_none()) || machine.is_leaving() || !machine.is_usable() {
            return None;
        }
        let spec = &cx.objects.provisioner(&machine.spec.provisioner)?.spec;
        let policy = Policy {
            kind: spec.reboot_policy(),
            timeout: spec.reboot_timeout(),
            patience: cx.settings.disruption.reboot_patience,
            cooldown: cx.settings.disruption.reboot_cooldown,
        };
        let born_of_a_signal =
            status.upkeep.launched_by.as_ref().is_some_and(|by| by.reason == MoveReason::RebootRequired);
        let drained = record
            .zip(status.reached(Stage::Drained))
            .is_some_and(|(record, drained)| drained >= record.since.0 && (node.node.cordoned || !record.cordoned));
        let seen = Observed {
            signal: node.reboot_required,
            replaced_another: status.reached(Stage::Usable).filter(|_| born_of_a_signal),
            ready: node.ready,
            boot_id: &node.boot_id,
            drained,
            objection: record.and_then(|_| objection(cx.state, machine, REASON, cx.now)),
            refusal: self.failure(machine.name()),
        };
        Some(next::next(record, &seen, policy, cx.now))
    }
}

fn is_involved(plan: &Plan, node: &str) -> bool {
    plan.disruptions
        .iter()
        .any(|it| it.remove.iter().any(|it| it == node) || it.assigned.iter().any(|it| &*it.node == node))
}

/// A pool's nodes, once the plan's moves have begun.
fn census_after(Planned { plan, snapshot }: &Planned, pool: &Pool) -> Census {
    let is_removed = |name: &str| plan.disruptions.iter().flat_map(|it| &it.remove).any(|removed| removed == name);
    let nodes = snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
    nodes
        .map(|node| if is_removed(&node.name) || node.closed_since.is_some() { NodeState::Leaving } else { node.state })
        .collect()
}

fn pod_budget_objection(objects: &Objects, node: &str) -> Option<String> {
    let eviction = objects.pods.on(node).find_map(|(key, record)| {
        let covering = objects.constraints.pod_budgets.values().flatten().filter(|it| it.covers(&record.pod));
        Some(format!("pod {key} {}", PodBudget::objection(covering, &record.pod)?))
    });
    eviction.or_else(|| objects.objection_to_returns(node))
}
