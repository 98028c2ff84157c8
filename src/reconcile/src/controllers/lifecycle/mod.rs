//! Taking each Machine from its launch to its termination, one action at a time.

mod action;
mod daemon_sets;
mod drain;
mod join;
mod milestones;
mod next;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_model::names;
use tracing::debug;

use self::action::{Action, Observed};
use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::effect::Note;
use crate::event::Failure;
use crate::state::State;
use crate::state::change::Change;
use crate::state::objections::{hold_has_ended, is_deleted_carefully};
use crate::time::{Now, after, back_off, earliest};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MOST_DOUBLINGS: u32 = 8;
/// Used when the template has gone: the longest of the defaults.
const JOIN_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(Default)]
pub(super) struct Lifecycle {
    trackers: BTreeMap<Arc<str>, Tracker>,
    /// The Machines to look at straight away, because they or their Nodes have changed.
    changed: BTreeSet<Arc<str>>,
    /// When to look at them all. `None` is never, once there has been a first look.
    sweep_due: Option<Timestamp>,
    has_swept: bool,
}

/// What is remembered between one Machine's actions.
#[derive(Default)]
struct Tracker {
    last: Option<Action>,
    repeats: u32,
    /// The last action is not repeated before this.
    not_before: Timestamp,
    node_missing_since: Option<Timestamp>,
    node_was_deleted: bool,
    idle_since: Option<Timestamp>,
    refusal: Option<String>,
}

impl Controller for Lifecycle {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        let objects = cx.objects;
        self.sweep_due = earliest(self.sweep_due, Some(cx.now.soon()));
        let changed = match change {
            Change::Machine(name, old) => {
                match (old, objects.machines.get(name)) {
                    (Some(old), Some(new)) if old.metadata.uid == new.metadata.uid => {
                        milestones::note_progress(old, new, cx);
                        // What is remembered is of the node that it had before it was stopped.
                        if old.is_stopped() {
                            self.trackers.remove(name);
                        }
                    }
                    _ => _ = self.trackers.remove(name),
                }
                name.clone()
            }
            Change::Node(name, old) => {
                let new = objects.nodes.get(name);
                let Some(machine) = new.or(old.as_deref()).and_then(|node| objects.machine_of(node)) else { return };
                self.trackers.entry(machine.name().into()).or_default().node_was_deleted = new.is_none();
                machine.name().into()
            }
            Change::UnreadableMachine(subject, error) => {
                let text = format!("left as it is, with its instance: {error}");
                return cx.emit(Note::warning(subject.clone(), "Unreadable", text));
            }
            _ => return,
        };
        self.changed.insert(changed);
        cx.now.wake_at_once();
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        let Some(Key::Lifecycle(name)) = task.keys.first() else { return };
        self.changed.insert(name.clone());
        cx.now.wake_at_once();
        let Some(tracker) = self.trackers.get_mut(name) else { return };
        // EC2 allows far fewer calls than the API server.
        let calls_ec2 = matches!(tracker.last, Some(Action::Launch | Action::Settle | Action::Terminate(_)));
        let pause = match &task.outcome {
            // The runtime has fetched the version that won.
            Err(Failure::Conflict) if tracker.repeats < 3 => Duration::ZERO,
            _ => back_off(FIRST_PAUSE, tracker.repeats, MOST_DOUBLINGS).min(Duration::from_secs(if calls_ec2 {
                15
            } else {
                5
            })),
        };
        tracker.not_before = after(cx.now.time(), pause);
        tracker.refusal = match &task.outcome {
            Err(Failure::Refused { message, .. }) => Some(message.clone()),
            _ => None,
        };
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let (machines, changed) = (&cx.objects.machines, std::mem::take(&mut self.changed));
        let is_first = !std::mem::replace(&mut self.has_swept, true);
        if self.sweep_due.take_if(|due| cx.now.has_reached(*due)).is_some() || is_first {
            machines.iter().for_each(|(name, machine)| self.advance(name, machine, cx));
        } else {
            changed
                .iter()
                .filter_map(|name| Some((name, machines.get(name)?)))
                .for_each(|(name, it)| self.advance(name, it, cx));
        }
        self.sweep_due = cx.now.deadline();
    }
}

impl Lifecycle {
    fn advance(&mut self, name: &Arc<str>, machine: &Arc<Machine>, cx: &mut Context) {
        let key = Key::Lifecycle(name.clone());
        if cx.tasks.holds(&key) {
            return;
        }
        let (tracker, now) = (self.trackers.entry(name.clone()).or_default(), cx.now.time());
        let is_idle = cx.state.nominations.nominees(name).is_some_and(|it| it.waiting.is_empty() && it.coming == 0);
        tracker.idle_since = is_idle.then(|| tracker.idle_since.unwrap_or(now));
        let is_missing = cx.objects.node_of(machine).is_none() && machine.status.node_name.is_some();
        tracker.node_missing_since = is_missing.then(|| tracker.node_missing_since.unwrap_or(now));

        let action = next::next(machine, &observe(cx.state, machine, tracker, cx.now), cx.settings, cx.now);
        let is_repeated = action.is_some() && action == tracker.last;
        if is_repeated && !cx.now.has_reached(tracker.not_before) {
            return;
        }
        (tracker.repeats, tracker.last) = (if is_repeated { tracker.repeats + 1 } else { 0 }, action.clone());
        let Some(action) = action else { return };
        debug!(machine = &**name, ?action, "acting");
        let node = cx.objects.node_of(machine).filter(|_| matches!(action, Action::Register { .. }));
        if let Some(node) = node.filter(|node| join::runs_its_script(machine, node)) {
            let text = "opening the node, which has not said in time that its postBootstrapScript is done";
            cx.emit(Note::warning(node.subject(), "PostBootstrapTimedOut", text));
        }
        if let Some(steps) = steps::steps(action, machine, cx.state, now) {
            cx.start(Task::new(key, "an action failed", steps));
        }
    }
}

fn observe<'a>(state: &'a State, machine: &'a Machine, tracker: &'a Tracker, now: &Now) -> Observed<'a> {
    let (objects, name, spec) = (&state.objects, machine.name(), &machine.spec);
    let mut observed = Observed {
        provisioner: state.pools.readiness(objects, &spec.provisioner),
        leading_since: state.started,
        is_deleted_carefully: is_deleted_carefully(objects, &spec.provisioner),
        has_unsaved_number: objects.provisioner(&spec.provisioner).is_some_and(|provisioner| {
            let saved = provisioner.status.as_ref().map_or(0, |status| status.machine_sequence);
            name.rsplit('-').next().and_then(|number| number.parse().ok()).is_some_and(|number: u64| saved < number)
        }),
        join_timeout: objects.template(&spec.template).map_or(JOIN_TIMEOUT, |template| template.spec.join_timeout()),
        node: objects.node_of(machine),
        node_missing_since: tracker.node_missing_since,
        node_was_deleted: tracker.node_was_deleted,
        refusal: tracker.refusal.as_deref(),
        unsaved_seats: objects.machines.unsaved_seats(name),
        nominees: state.nominations.nominees(name),
        binding: state.binding,
        idle_since: tracker.idle_since,
        ..Observed::default()
    };
    let Some(node) = observed.node else { return observed };
    observed.is_in_use = machine.status.misfit_since().is_some() && objects.pods.has_workload_on(node.name());
    if !machine.status.seats.is_empty() {
        observed.reserved_from = state.reserved_from(machine, Timestamp::MIN, now);
        observed.may_hold = state.settings.steering
            && !state.refused_tolerations.contains(name)
            && !daemon_sets::would_block_an_agent(objects, machine);
    }
    if node.has_taint(names::RESERVED_TAINT) || node.daemons_first.is_some() {
        observed.daemons_at_risk = objects.pods.pending_count() > 0 && daemon_sets::awaits_daemons(objects, node);
    }
    if machine.is_draining() {
        observed.longest_drain = objects.provisioner(&spec.provisioner).and_then(|it| it.spec.drain_deadline());
        observed.hold_has_ended = hold_has_ended(objects, machine, now);
        observed.pods = objects.pods.on(node.name()).collect();
        observed.objection_to_returns = objects.objection_to_returns(node.name());
    }
    if machine.status.reached(Stage::Drained).is_some() {
        let staying = observed.pods.iter().map(|(_, record)| &*record.pod);
        observed.attached_volumes = objects.volumes.unused_attachments(node.name(), staying);
    }
    observed
}
