//! Asking the planner which nodes to remove, and carrying out its moves: taint, read the pods again, launch, wait
//! until usable, evict. Each move's progress is recorded on its Machines, and the lifecycle does the tainting and draining.

mod budget;
mod closures;
mod history;
mod preconditions;
mod rollouts;
mod starts;
mod steps;
mod surge;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::upkeep::MovePhase;

use self::budget::Waits;
use self::history::Histories;
use self::preconditions::Preconditions;
use self::starts::Starts;
use self::surge::Surges;
use super::cadence::Cadence;
use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use super::warnings::warn_of;
use crate::effect::{self, Measurement, Note, Pass, PlanRequest};
use crate::event::{Planned, Reply, TaskId};
use crate::state::change::Change;
use crate::state::move_plans::takeover_id;
use crate::state::move_step::Step;
use crate::state::moves::underway;
use crate::state::snapshot;
use crate::state::update::Update;
use crate::time::{Now, earliest};

/// How often workloads are checked when no new pod has needed a place.
const WARNINGS_INTERVAL: Duration = Duration::from_secs(60);
/// A search for a cheaper fleet that has found nothing is repeated only after this many intervals.
const CALM_INTERVALS: u32 = 6;

#[derive(Default)]
pub(super) struct Disruption {
    passes: Cadence,
    warnings: Cadence,
    has_new_workloads: bool,
    /// When the last pass was, if it began no move.
    fruitless: Option<Timestamp>,
    /// The pass that is running, and what its launches will count on.
    planning: Option<(TaskId, Preconditions)>,
    starts: Starts,
    waits: Waits,
    surges: Surges,
    history: Histories,
    has_resumed: bool,
}

impl Controller for Disruption {
    fn on_change(&mut self, change: &Change, _: &mut Context) {
        self.has_new_workloads |= matches!(change, Change::PodPending | Change::DaemonPodStuck | Change::Pools);
        self.fruitless.take_if(|_| matches!(change, Change::Revised | Change::Pools));
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        self.starts.on_finish(task);
        self.surges.on_finish(task, cx);
        let Some((_, preconditions)) = self.planning.take_if(|(id, _)| *id == task.id) else { return };
        let Ok(Reply::Planned(planned, took)) = &task.outcome else { return };
        cx.emit(Measurement::Planned("disrupt", *took));
        self.fruitless = planned.plan.disruptions.is_empty().then_some(planned.snapshot.now);
        warn_of(&planned.plan, cx);
        cx.emit(blocked_nodes(planned));
        self.starts.begin_all(planned, &preconditions, cx);
        closures::follow(planned, cx);
        cx.emit(Update::MovesPlanned(Arc::clone(planned)));
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.has_resumed, true) {
            // Plans must see the drains that this finds.
            rollouts::resume(cx);
            return cx.now.wake_at_once();
        }
        // Until Machines that are being created are in the state, a replacement would seem to be missing.
        if !cx.can_plan() {
            return;
        }
        rollouts::review(cx);
        closures::end_queues(cx);
        self.starts.advance(cx);
        self.advance_moves(cx);
        self.ask_planner(cx);
    }
}

impl Disruption {
    fn advance_moves(&mut self, cx: &mut Context) {
        let (moves, plans) = (underway(cx.objects), &cx.state.move_plans);
        let known: BTreeSet<_> = plans.assigned.keys().chain(plans.rooms.keys()).collect();
        let taken_over = || cx.objects.nodes.values().filter(|node| node.is_being_taken_over()).map(takeover_id);
        let is_over = |id: &&String| {
            !moves.contains_key(id.as_str()) && !self.starts.has(id) && taken_over().all(|it| it != **id)
        };
        for id in known.into_iter().filter(is_over).collect::<Vec<_>>() {
            cx.emit(Update::MoveEnded(id.clone()));
        }
        self.waits.retain(|id| moves.contains_key(id));
        self.surges.retain(|id| moves.contains_key(id));
        for (id, underway) in moves {
            if self.starts.has(id) || underway.members.iter().any(|machine| cx.is_busy(machine)) {
                continue;
            }
            let step = match underway.step(cx.state, cx.now) {
                Step::Advance(MovePhase::Evicting) => self.waits.step_within_budget(&underway, cx),
                step => step,
            };
            let step = match step {
                Step::Advance(MovePhase::Evicting) => self.surges.step_after_surges(&underway, cx),
                step => step,
            };
            match step {
                Step::Wait if !plans.rooms.contains_key(id) && !plans.being_planned.contains(id) => {
                    cx.emit(Update::WantPlan)
                }
                Step::Wait => {}
                Step::Advance(phase) => steps::advance(&underway, phase, cx),
                Step::Remove => steps::remove_members(&underway, cx),
                Step::CallOff(cause) => steps::call_off(&underway, cause, cx),
            }
        }
    }

    fn ask_planner(&mut self, cx: &mut Context) {
        // A snapshot would not yet show a move or a reboot that has just been decided on.
        let is_starting = !self.starts.is_empty() || cx.tasks.holds(&Key::RebootBeginning);
        if self.planning.is_some()
            || is_starting
            || !cx.can_plan()
            || !self.passes.is_due(cx.settings.disruption_interval, cx)
        {
            return;
        }
        let warns = self.has_new_workloads || self.warnings.is_due(WARNINGS_INTERVAL, cx);
        let has_no_nodes = cx.objects.machines.values().next().is_none();
        if !warns && has_no_nodes && cx.objects.nodes.values().all(|it| !it.node.marked) {
            self.passes.ran(cx.now.deadline(), cx);
            return cx.emit(Measurement::BlockedMoves(Vec::new()));
        }
        let now = Now::new(cx.now.time());
        let mut snapshot = snapshot::for_moves(cx.state, &now);
        self.history.follow(&mut snapshot, &now);
        let histories = snapshot.pools.iter().filter_map(|it| Some((it.name.clone(), it.disruption.history.clone()?)));
        cx.emit(Update::Histories(histories.collect()));
        let pause = CALM_INTERVALS * cx.settings.disruption_interval;
        let is_calm = !has_no_nodes && !mullion_planner::has_pressing_moves(&snapshot);
        let can_wait = is_calm && self.fruitless.is_some_and(|since| !now.has_waited(since, pause));
        self.passes.ran(earliest(now.deadline(), mullion_planner::next_deadline(&snapshot)), cx);
        for pool in &snapshot.pools {
            if let Some((why, subject)) =
                pool.disruption.paused.as_ref().zip(cx.objects.provisioner_subject(&pool.name))
            {
                cx.emit(Note::warning(subject, "RolloutPaused", why));
            }
        }
        let paused = snapshot.pools.iter().map(|pool| (pool.name.clone(), pool.disruption.paused.is_some()));
        cx.emit(Measurement::PausedRollouts(paused.collect()));
        if can_wait {
            return;
        }
        if warns {
            self.has_new_workloads = false;
            self.warnings.ran(None, cx);
        }
        let (preconditions, pass) =
            (Preconditions::new(cx.state, &snapshot), if warns { Pass::DisruptAndWarn } else { Pass::Disrupt });
        let step = effect::Step::Plan(Box::new(PlanRequest { pass, snapshot }));
        self.planning = Some((cx.start(Task::new(Key::Plan(pass), "cannot plan moves", [step])), preconditions));
    }
}

fn blocked_nodes(Planned { plan, snapshot }: &Planned) -> Measurement {
    let pools: HashMap<_, _> =
        snapshot.nodes.iter().filter_map(|node| Some((&node.name, node.pool.as_ref()?))).collect();
    let blocked = plan.blocked.iter().filter_map(|(node, reason)| Some((pools.get(node)?.to_string(), *reason)));
    Measurement::BlockedMoves(blocked.collect())
}
