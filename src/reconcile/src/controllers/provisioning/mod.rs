//! Asking the planner for nodes, and turning its plan into Machines.

mod batching;
mod misfits;
mod seats;
mod unbound;
mod unused;

use std::sync::Arc;

use jiff::Timestamp;
use mullion_model::PlannedNode;

use self::misfits::Trials;
use self::unbound::Unbound;
use self::unused::Streaks;
use super::batch::Batch;
use super::cadence::Cadence;
use super::context::{Context, Controller};
use super::creation::{Purpose, create_machines};
use super::tasks::{Finished, Key, Task};
use super::warnings::{explain_unplaced, warn_of};
use crate::effect::{Measurement, Note, Pass, PlanRequest, Step};
use crate::event::{Failure, Planned, Reply};
use crate::settings::Settings;
use crate::state::change::Change;
use crate::state::update::Update;
use crate::state::{State, snapshot};
use crate::time::Now;

const PLANNING: Key = Key::Plan(Pass::Provision);
/// The failure of a Machine that the API server would not create.
const MACHINE_REFUSED: &str = "MachineRefused";

pub(super) struct Provisioning {
    batch: Batch,
    /// When the batch of a pool that gathers its pods for longer closes.
    held_until: Option<Timestamp>,
    cadence: Cadence,
    /// Whether a Provisioner or template has been edited, or a Machine has turned up, since the planner was last asked.
    is_plan_outdated: bool,
    has_unplaced_pods: bool,
    trials: Trials,
    streaks: Streaks,
    unbound: Unbound,
}

impl Controller for Provisioning {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        match change {
            Change::PodPending => self.batch.extend(cx.now),
            Change::PodBound if cx.state.pools.keeps_headroom() => self.batch.open(cx.now),
            Change::Pools => {
                self.batch.window = batching::shortest(cx);
                self.batch.open(cx.now);
            }
            Change::Revised => {
                self.is_plan_outdated = true;
                self.streaks.forgive_all(cx);
            }
            Change::PlanWanted => self.batch.hurry(cx.now),
            // The reply to its creation was lost, and its pods may be in the plan a second time.
            Change::Machine(_, None) => self.is_plan_outdated |= !cx.tasks.holds(&Key::Creation),
            Change::Machine(name, Some(old)) => match cx.objects.machines.get(name) {
                Some(new) if new.is_leaving() && !old.is_leaving() => self.batch.hurry(cx.now),
                Some(_) => {}
                // It may have been what held its Provisioner at a limit.
                None => self.batch.open(cx.now),
            },
            _ => {}
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        match (task.keys.first(), &task.outcome) {
            (Some(&PLANNING), Ok(Reply::Planned(planned, took))) => {
                cx.emit(Measurement::Planned("provision", *took));
                self.carry_out(planned, cx);
            }
            (Some(&PLANNING), _) => cx.emit(Update::LaunchesPlanned(None)),
            (Some(Key::Creation), Err(failure)) => {
                note_refusal(task, failure, cx);
                self.batch.open(cx.now);
            }
            (Some(Key::Creation), Ok(_)) => {}
            _ => return,
        }
        // A batch may have closed meanwhile.
        cx.now.wake_at_once();
    }

    fn reconcile(&mut self, cx: &mut Context) {
        self.trials.review(&mut self.streaks, cx);
        self.streaks.review(cx);
        self.unbound.review(&mut self.streaks, cx);
        let has_demand = has_demand(cx.state);
        if has_demand && self.cadence.is_due(cx.settings.replan_interval, cx) {
            self.batch.open(cx.now);
        }
        if self.held_until.take_if(|until| cx.now.has_reached(*until)).is_some() {
            self.batch.hurry(cx.now);
        }
        if !has_demand && std::mem::take(&mut self.has_unplaced_pods) {
            cx.emit(Measurement::UnplacedPods(Vec::new()));
        }
        if cx.can_plan() && !cx.tasks.holds(&PLANNING) && self.batch.take(cx.now) && has_demand {
            self.ask_planner(cx);
        }
    }
}

impl Provisioning {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            batch: Batch::new(settings),
            held_until: None,
            cadence: Cadence::default(),
            is_plan_outdated: false,
            has_unplaced_pods: false,
            trials: Trials::default(),
            streaks: Streaks::default(),
            unbound: Unbound::default(),
        }
    }

    fn ask_planner(&mut self, cx: &mut Context) {
        let now = Now::new(cx.now.time());
        let mut snapshot = snapshot::for_launches(cx.state, &now);
        snapshot::forget_stopping_pods(cx.objects, &mut snapshot, &now);
        self.cadence.ran(now.deadline(), cx);
        self.is_plan_outdated = false;
        cx.emit(Update::PlanningLaunches);
        let step = Step::Plan(Box::new(PlanRequest { pass: Pass::Provision, snapshot }));
        cx.start(Task::new(PLANNING, "cannot plan launches", [step]));
    }

    /// The cluster has gone on while the planner ran, but nothing has been launched meanwhile.
    fn carry_out(&mut self, planned: &Arc<Planned>, cx: &mut Context) {
        let (Planned { plan, snapshot }, nominations) = (&**planned, cx.state.exact_nominations());
        // After a misfit, its Provisioner or its workload may be backing off.
        if self.is_plan_outdated || self.trials.find_misfits(plan, &nominations, &mut self.streaks, cx) {
            self.batch.hurry(cx.now);
            return cx.emit(Update::LaunchesPlanned(None));
        }
        let objects = cx.objects;
        let is_static = |name: &str| snapshot.pools.iter().any(|pool| pool.name == name && pool.replicas.is_some());
        let is_wanted = |node: &&PlannedNode| {
            node.headroom > 0
                || is_static(&node.provisioner)
                || node.pods.iter().any(|it| objects.pods.get(it).is_some())
        };
        let held = batching::still_gathering(plan, cx);
        self.held_until = held.values().copied().min();
        let nodes = plan.nodes.iter().filter(is_wanted).filter(|node| !held.contains_key(&*node.provisioner));
        create_machines(nodes, &snapshot.pools, Purpose::Pods, cx);
        seats::follow(plan, &nominations, cx);
        self.unbound.follow(planned, cx);
        self.has_unplaced_pods = !plan.unplaced.is_empty();
        explain_unplaced(plan, cx);
        warn_of(plan, cx);
        cx.emit(Update::LaunchesPlanned(Some(planned.clone())));
    }
}

/// Whether any pod, real or kept in hand, may need a node.
fn has_demand(state: &State) -> bool {
    state.objects.pods.pending_count() > 0
        || state.pools.keeps_headroom()
        || state.pools.lacks_replicas(&state.objects)
        || state.objects.machines.values().any(|machine| machine.is_departing())
        || state.objects.nodes.values().any(|node| node.is_being_taken_over())
}

/// An admission policy or a quota that refuses one Machine would refuse the next.
fn note_refusal(task: &Finished, failure: &Failure, cx: &mut Context) {
    let Failure::Refused { code: 400 | 403 | 422, message } = failure else { return };
    let text = format!("the API server refuses to create Machines: {message}");
    for key in &task.keys {
        let Key::NewMachines(provisioner, _) = key else { continue };
        cx.emit(Update::LaunchFailed(provisioner.clone(), cx.now.time(), text.clone()));
        cx.emit(Measurement::LaunchFailed(provisioner.clone(), MACHINE_REFUSED.into()));
        if let Some(subject) = cx.objects.provisioner_subject(provisioner) {
            cx.emit(Note::warning(subject, MACHINE_REFUSED, &text));
        }
    }
}
