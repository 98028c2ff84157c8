//! The first seconds of a move, while its plan is still in memory: from the taint to the launch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::upkeep::{Move, MovePhase, MoveRef, Queued};
use mullion_model::{Assignment, Disruption, Plan, PlannedNode, Pool, names};
use tracing::info;

use super::preconditions::Preconditions;
use super::steps;
use crate::controllers::context::Context;
use crate::controllers::creation::{Purpose, create_machines};
use crate::controllers::tasks::{Finished, Key, Task};
use crate::effect::{MachineEdit, Note, Pass, Precondition, Step};
use crate::event::{Planned, TaskId};
use crate::state::move_step::CallOff;
use crate::state::moves::{Underway, underway};
use crate::state::objections::objection;
use crate::state::update::Update;
use crate::time::{after, stamp};

/// No other move is planned during a start, so one that cannot finish is dropped.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long a half-empty replacement is kept for the later stages of its merge.
const LONGEST_QUEUE: Duration = Duration::from_hours(2);

/// By move.
#[derive(Default)]
pub(super) struct Starts(BTreeMap<String, Start>);

struct Start {
    by: MoveRef,
    members: Vec<Arc<str>>,
    launch: Vec<PlannedNode>,
    pools: Vec<Arc<Pool>>,
    /// The pods that the plan knew to be on the nodes.
    planned: HashSet<String>,
    preconditions: Preconditions,
    expires: Timestamp,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Tainting,
    /// kube-scheduler may still bind a pod that it placed before it saw the taint.
    ReadAfter(Timestamp),
    Reading(TaskId),
    /// The state shows every pod that the API server has on the nodes.
    Read,
    Launched,
}

impl Starts {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub(super) fn begin_all(
        &mut self,
        Planned { plan, snapshot }: &Planned,
        preconditions: &Preconditions,
        cx: &mut Context,
    ) {
        if plan.disruptions.is_empty() {
            return;
        }
        let removed = plan.disruptions.iter().flat_map(|disruption| &disruption.remove);
        let mut by_node: HashMap<&str, Vec<String>> = removed.map(|node| (node.as_str(), Vec::new())).collect();
        for pod in &snapshot.pods {
            if let Some(pods) = pod.node.as_deref().and_then(|node| by_node.get_mut(node)) {
                pods.push(pod.id());
            }
        }
        for disruption in &plan.disruptions {
            let Some((by, members)) = begin(disruption, plan, cx) else { continue };
            let start = Start {
                by,
                members,
                launch: launches(disruption, plan).to_vec(),
                pools: snapshot.pools.clone(),
                planned: disruption.remove.iter().filter_map(|node| by_node.remove(node.as_str())).flatten().collect(),
                preconditions: preconditions.clone(),
                expires: after(cx.now.time(), TIMEOUT + cx.settings.disruption.disruption_recheck_delay),
                stage: Stage::Tainting,
            };
            self.0.insert(start.by.id.clone(), start);
        }
    }

    pub(super) fn on_finish(&mut self, task: &Finished) {
        for start in self.0.values_mut().filter(|start| start.stage == Stage::Reading(task.id) && task.outcome.is_ok())
        {
            start.stage = Stage::Read;
        }
    }

    /// A start that is dropped leaves its records in their first phase, and so they are undone.
    pub(super) fn advance(&mut self, cx: &mut Context) {
        let moves = underway(cx.objects);
        self.0.retain(|id, start| {
            let is_busy = start.members.iter().any(|name| cx.tasks.holds(&Key::Disruption(name.clone())));
            let is_whole =
                |it: &&Underway| it.members.len() == start.members.len() && it.record.phase == MovePhase::Tainting;
            let underway = moves.get(id.as_str()).filter(is_whole).filter(|_| !cx.now.has_reached(start.expires));
            is_busy || underway.is_some_and(|underway| start.advance(underway, cx))
        });
    }
}

/// What a move launches before its drain.
fn launches<'p>(disruption: &'p Disruption, plan: &Plan) -> &'p [PlannedNode] {
    if disruption.remove.iter().any(|node| plan.drained_first.contains(node)) { &[] } else { &disruption.launch }
}

/// Records a move on its Machines, unless the cluster has gone on too far while the planner ran.
fn begin(disruption: &Disruption, plan: &Plan, cx: &mut Context) -> Option<(MoveRef, Vec<Arc<str>>)> {
    let (Disruption { reason, remove, hourly_saving, message, assigned, .. }, launch) =
        (disruption, launches(disruption, plan));
    let is_free = |machine: &&Arc<Machine>| {
        !machine.is_departing() && !cx.is_busy(machine) && objection(cx.state, machine, *reason, cx.now).is_none()
    };
    let machines = |is_later: bool| {
        let nodes = remove.iter().filter(|node| plan.later_stages.contains(node) == is_later);
        nodes.map(|node| cx.objects.machine_named(node).filter(is_free)).collect::<Option<Vec<_>>>()
    };
    let (members, queued) = (machines(false)?, machines(true)?);
    let first = members.first()?;
    let by = MoveRef { id: format!("{}-{:x}", first.name(), cx.now.time().as_millisecond()), reason: (*reason).into() };
    let record = Move {
        id: by.id.clone(),
        reason: by.reason,
        phase: MovePhase::Tainting,
        launches: u32::try_from(launch.len()).unwrap_or(u32::MAX),
        hourly_saving_micros: hourly_saving.micros(),
    };
    info!(id = by.id, %reason, ?remove, launches = launch.len(), %hourly_saving, "starting a move");
    for machine in &members {
        cx.emit(Note::normal(cx.objects.subject_of(machine), "Disrupting", format!("{reason}: {message}")));
    }
    let is_first =
        |place: &&Assignment| members.iter().any(|it| cx.objects.movable_pods(it).any(|(key, _)| **key == *place.pod));
    cx.emit(Update::MoveBegun(by.id.clone(), assigned.iter().filter(is_first).cloned().collect()));
    let join = MachineEdit::JoinMove(record, cx.state.pools.revision(&first.spec.provisioner));
    let mut edits = steps::edit_all(&members, &join);
    if launch.len() < disruption.launch.len() {
        edits.extend(steps::edit_all(&members, &MachineEdit::DrainFirst));
    }
    let place = Queued::new(by.id.clone(), stamp(after(cx.now.time(), LONGEST_QUEUE)));
    edits.extend(steps::edit_all(&queued, &MachineEdit::SetQueued(Some(place))));
    cx.start(Task::disrupting(&[&members[..], &queued].concat(), edits));
    Some((by, members.iter().map(|machine| machine.name().into()).collect()))
}

impl Start {
    /// Takes the next step, and says whether the start goes on.
    fn advance(&mut self, underway: &Underway, cx: &mut Context) -> bool {
        let objects = cx.objects;
        let newcomer = underway.pods(objects).find(|pod| !self.planned.contains(&***pod));
        let newcomer = newcomer.map(|pod| format!("pod {pod} arrived after the move was planned"));
        let is_outdated = self.stage == Stage::Read && !self.preconditions.hold(cx.state, &self.launch);
        let outdated = is_outdated.then(|| "its replacements must be planned again".to_owned());
        if let Some(why) = underway.objection(cx.state, cx.now).or(newcomer).or(outdated) {
            steps::call_off(underway, CallOff::Objection(why), cx);
            return false;
        }
        let mut nodes = underway.members.iter().map(|machine| objects.node_of(machine));
        match self.stage {
            Stage::Tainting if nodes.all(|node| node.is_some_and(|node| node.has_taint(names::DISRUPTED_TAINT))) => {
                let time = after(cx.now.time(), cx.settings.disruption.disruption_recheck_delay);
                self.stage = Stage::ReadAfter(time);
                cx.now.wake_at(time);
            }
            Stage::Tainting => {}
            Stage::ReadAfter(time) if !cx.now.has_reached(time) => {}
            Stage::ReadAfter(_) | Stage::Reading(_) => {
                let checks = nodes.flatten().map(|node| {
                    let uids = objects.pods.on(node.name()).map(|(_, record)| record.uid.clone());
                    Step::Check(Precondition::OnlyPods(node.name().clone(), uids.collect()))
                });
                self.stage = Stage::Reading(cx.start(Task::disrupting(&underway.members, checks)));
            }
            Stage::Read if !self.launch.is_empty() => {
                // A plan that is being made for pending pods may use up the same limits.
                if !cx.tasks.holds(&Key::Plan(Pass::Provision)) {
                    create_machines(&self.launch, &self.pools, Purpose::Move(&self.by), cx);
                    self.stage = Stage::Launched;
                }
            }
            Stage::Read | Stage::Launched => steps::advance(underway, MovePhase::Launching, cx),
        }
        true
    }
}
