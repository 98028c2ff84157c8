//! The budget at the moment of eviction. Nodes may have gone down, or the budget may have shrunk, during a boot.

use std::collections::HashMap;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::upkeep::MovePhase;
use mullion_model::{Census, NodeState};

use crate::controllers::context::Context;
use crate::effect::Note;
use crate::state::move_step::{CallOff, Step};
use crate::state::moves::Underway;
use crate::state::pacing::pace;
use crate::state::snapshot::takes_room;

/// By move: since when it has been ready to evict, and without room in its budget.
#[derive(Default)]
pub(super) struct Waits(HashMap<String, Timestamp>);

impl Waits {
    pub(super) fn retain(&mut self, is_underway: impl Fn(&str) -> bool) {
        self.0.retain(|id, _| is_underway(id));
    }

    /// What becomes of a move that is ready to evict.
    pub(super) fn step_within_budget(&mut self, underway: &Underway, cx: &mut Context) -> Step {
        let step = check(underway, cx);
        if step != Step::Wait {
            return step;
        }
        let since = *self.0.entry(underway.record.id.clone()).or_insert_with(|| {
            for machine in &underway.members {
                let text = "its evictions wait for room in the Provisioner's budget";
                cx.emit(Note::normal(cx.objects.subject_of(machine), "DisruptionBlocked", text));
            }
            cx.now.time()
        });
        // Meanwhile both the nodes and their replacements are paid for.
        if cx.now.has_waited(since, cx.settings.disruption.settle_timeout) {
            return Step::CallOff(CallOff::Objection("its budget has had no room for too long".into()));
        }
        step
    }
}

fn check(underway @ Underway { record, members, .. }: &Underway, cx: &Context) -> Step {
    let Some(source) = members.first().and_then(|it| cx.state.pools.source(&it.spec.provisioner)) else {
        return Step::Wait;
    };
    let (name, mut policy) = (&source.pool.name, source.pool.disruption.clone());
    pace(cx.state, name, &mut policy, cx.now);
    if let Some(why) = policy.paused.clone().filter(|_| policy.is_stuck && underway.pods(cx.objects).next().is_some()) {
        return Step::CallOff(CallOff::Objection(why));
    }
    let machines =
        cx.objects.machines.values().filter(|machine| machine.spec.provisioner == *name && takes_room(machine));
    let census: Census = machines.map(|machine| counts_as(machine, &record.id, cx)).collect();
    let (reason, now) = (record.reason.into(), cx.now.time());
    let allowed = policy.allowed(reason, census.nodes(), now);
    if allowed < members.len() {
        Step::CallOff(CallOff::Objection(format!("a budget now allows only {allowed} at a time")))
    } else if census.admits(members.iter().map(|_| NodeState::Ready), &policy, reason, now) {
        Step::Advance(MovePhase::Evicting)
    } else {
        Step::Wait
    }
}

/// How a Machine counts for the move with this id. Other moves count only once they evict, or none could be the first.
fn counts_as(machine: &Machine, id: &str, cx: &Context) -> NodeState {
    let departure = machine.status.upkeep.departure.as_ref();
    // One that is busy may be entering that phase.
    let is_evicting = departure.is_some_and(|other| other.phase == MovePhase::Evicting || cx.is_busy(machine));
    if cx.state.is_booting(machine, cx.now) {
        NodeState::Booting
    } else if departure.is_some_and(|own| own.id == id) {
        NodeState::Ready
    } else if machine.is_draining() || is_evicting {
        NodeState::Leaving
    } else if cx.objects.node_of(machine).is_some_and(|node| node.ready) {
        NodeState::Ready
    } else {
        NodeState::NotReady
    }
}
