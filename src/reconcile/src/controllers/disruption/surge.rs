//! Moving a workload's only replica by restarting its Deployment, so that the new pod is Ready before the old one goes.
//! This comes before the move's evictions, while the move can still be called off.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::upkeep::MovePhase;
use mullion_model::{Pod, SoleReplicas};

use crate::controllers::context::Context;
use crate::controllers::tasks::{Finished, Task};
use crate::effect::{self, MachineEdit, Note};
use crate::event::{Failure, TaskId};
use crate::state::deployments::DeploymentRecord;
use crate::state::move_step::{CallOff, Step};
use crate::state::moves::Underway;
use crate::state::update::Update;
use crate::time::after;

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct Surges {
    /// By move: since when it has waited for a surge.
    began: HashMap<String, Timestamp>,
    restarts: HashSet<TaskId>,
}

impl Surges {
    pub(super) fn retain(&mut self, is_underway: impl Fn(&str) -> bool) {
        self.began.retain(|id, _| is_underway(id));
    }

    pub(super) fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if let (true, Err(Failure::Refused { code: 403 | 422, message })) =
            (self.restarts.remove(&task.id), &task.outcome)
        {
            cx.emit(Update::RestartRefused(after(cx.now.time(), PAUSE_AFTER_REFUSAL), message.clone()));
        }
    }

    /// What becomes of a move that is ready to evict.
    pub(super) fn step_after_surges(&mut self, Underway { record, members, .. }: &Underway, cx: &mut Context) -> Step {
        let surging: Vec<_> =
            members.iter().flat_map(|machine| surging(machine, cx).into_iter().map(|it| (*machine, it))).collect();
        let Some((_, (first, _))) = surging.first() else { return Step::Advance(MovePhase::Evicting) };
        match (cx.state.surge_refused(cx.now), self.began.contains_key(&record.id)) {
            // The next plan knows of the refusal.
            (Some(why), true) => return Step::CallOff(CallOff::Objection(why)),
            (Some(_), false) => return Step::Advance(MovePhase::Evicting),
            (None, _) => {}
        }
        let began = *self.began.entry(record.id.clone()).or_insert(cx.now.time());
        if cx.now.has_waited(began, cx.settings.disruption.settle_timeout) {
            return Step::CallOff(CallOff::NotSurged((*first).to_owned()));
        }
        // Once for each move, even if something has taken the annotation off again.
        let is_due = |(machine, (name, deployment)): &&(&Arc<Machine>, (&str, &DeploymentRecord))| {
            let is_restarted = deployment.restarted_for.as_ref() == Some(&record.id);
            !deployment.is_rolling_out && !is_restarted && !machine.status.upkeep.restarted.iter().any(|it| it == name)
        };
        if let Some((machine, (name, deployment))) = surging.iter().find(is_due) {
            let restart = effect::Step::RestartDeployment(Box::new(deployment.meta.clone()), record.id.clone());
            let steps = [
                restart,
                effect::Step::EditLatestMachine(Arc::clone(machine), MachineEdit::Restarted((*name).to_owned())),
            ];
            let text = format!("restarted Deployment {name}, so that its new pod is Ready before the old one goes");
            let note = Note::normal(cx.objects.subject_of(machine), "Surging", text);
            self.restarts.insert(cx.start(Task::disrupting(members, steps).then(note)));
        }
        Step::Wait
    }
}

/// The Deployments whose only replica is still on this Machine's node, and can surge.
fn surging<'a>(machine: &Machine, cx: &Context<'a>) -> Vec<(&'a str, &'a DeploymentRecord)> {
    let (objects, source) = (cx.objects, cx.state.pools.source(&machine.spec.provisioner));
    if source.is_none_or(|it| it.pool.disruption.sole_replicas != SoleReplicas::Surge) {
        return Vec::new();
    }
    let can_surge = |pod: &Pod| {
        let claims = if pod.claims.is_empty() { Default::default() } else { objects.volumes.claims() };
        pod.surge_obstacle(&claims).is_none()
    };
    let pods = objects.movable_pods(machine).map(|(_, record)| &*record.pod).filter(|pod| pod.ready);
    let owned = pods.filter_map(|pod| Some((pod, objects.deployment_of(pod)?)));
    let sole = owned.filter(|(pod, it)| it.has_one_replica && it.obstacle.is_none() && can_surge(pod));
    sole.filter_map(|(pod, deployment)| Some((pod.deployment()?, deployment))).collect()
}
