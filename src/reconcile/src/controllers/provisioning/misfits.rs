//! Nodes that join and cannot take the pods they were launched for, as when their user data adds a taint or a
//! DaemonSet preempts the pods. The next plan would be the same, and so would every one after it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_model::{Effect, Plan, Pod, PodKind, Taint, UnplacedReason, names};

use super::unused::Streaks;
use crate::controllers::context::Context;
use crate::controllers::tasks::{Key, Task};
use crate::effect::{MachineEdit, Measurement, Note, Step};
use crate::state::backoffs::{headroom_key, workload_of};
use crate::state::cause::Cause;
use crate::state::nodes::NodeRecord;
use crate::state::nominations::Nominations;
use crate::state::objects::Objects;
use crate::state::update::Update;
use crate::time::after;

/// A node that has run a pod can still turn out a misfit while it is this new, because its DaemonSets may come late.
const PROBATION: Duration = Duration::from_mins(30);
const UNKNOWN: &str = "Unknown";

/// By Machine.
#[derive(Default)]
pub(super) struct Trials(BTreeMap<Arc<str>, Trial>);

/// Whether a Machine has shown that its Provisioner makes working nodes.
#[derive(Default)]
struct Trial {
    /// It has been seen before it was usable, or as a misfit.
    has_begun: bool,
    has_passed: bool,
    has_kept_headroom: bool,
    misfit_since: Option<Timestamp>,
}

impl Trials {
    /// Passes the nodes that work, and keeps each Machine's `Misfit` condition in step.
    pub(super) fn review(&mut self, streaks: &mut Streaks, cx: &mut Context) {
        let objects = cx.objects;
        self.0.retain(|name, _| objects.machines.get(name).is_some_and(|machine| !machine.is_stopped()));
        let mut inherited = Vec::new();
        for (name, machine) in objects.machines.iter().filter(|(_, machine)| !machine.is_stopped()) {
            let (trial, recorded) = (self.0.entry(name.clone()).or_default(), machine.status.misfit_since());
            // Another leader has found it out.
            if let Some(since) = recorded.filter(|_| !trial.has_passed && trial.misfit_since.is_none()) {
                trial.misfit_since = recorded;
                inherited.push((machine, since));
            }
            if trial.judge(machine, objects) {
                cx.emit(Update::LaunchSucceeded(machine.spec.provisioner.clone()));
            }
            let key = Key::Misfit(name.clone());
            if trial.misfit_since.is_some() != recorded.is_some() && !machine.is_leaving() && !cx.tasks.holds(&key) {
                let step = Step::EditMachine(machine.clone(), MachineEdit::SetMisfit(trial.misfit_since));
                cx.start(Task::new(key, "cannot record a misfit", [step]).pausing_on_failure());
            }
        }
        inherited.sort_by_key(|(machine, _)| machine.wanted_at());
        for (machine, since) in inherited {
            let why = format!("Machine {} is a misfit", machine.name());
            let headroom = machine.spec.headroom.then(|| headroom_key(&machine.spec.provisioner));
            for workload in machine.status.launched_for.iter().chain(&headroom) {
                streaks.count(workload, machine, &why, since, cx);
            }
        }
    }

    /// Counts a failure for each empty new node that the plan has no use for, and says whether there was one.
    pub(super) fn find_misfits(
        &mut self,
        plan: &Plan,
        nominations: &Nominations,
        streaks: &mut Streaks,
        cx: &mut Context,
    ) -> bool {
        let (objects, now) = (cx.objects, cx.now.time());
        // Before it is usable, a node is planned with what was predicted for it.
        let keeping = plan.headroom_nodes.iter().filter_map(|node| objects.machine_named(node));
        for machine in keeping.filter(|machine| machine.is_usable()) {
            self.0.entry(machine.name().into()).or_default().has_kept_headroom = true;
        }
        let in_use: HashSet<&str> =
            plan.assigned.iter().map(|it| &it.node).chain(&plan.headroom_nodes).map(|it| &**it).collect();
        let mut found = HashSet::new();
        for (machine, pod) in passed_over(plan, nominations, objects, now) {
            let (name, provisioner) = (machine.name(), &machine.spec.provisioner);
            let Some((node, trial)) = objects.node_of(machine).zip(self.0.get_mut(name)) else { continue };
            let is_open = !machine.is_departing() && (node.ready || !machine.is_usable());
            let is_used =
                in_use.contains(name) || in_use.contains(&**node.name()) || objects.pods.has_workload_on(node.name());
            if !is_open || is_used || (trial.misfit_since.is_some() && !found.contains(name)) {
                continue;
            }
            let cause = likely_cause(objects, node, pod);
            let is_on_trial = trial.has_begun && !trial.has_passed;
            if !is_on_trial && !pod.is_some_and(|pod| is_telling(objects, node, pod, &cause)) {
                continue;
            }
            let guest = pod.map_or("its headroom".to_owned(), |pod| format!("pod {}", pod.id()));
            let text = format!("node {} cannot take {guest}: {}", node.name(), cause.message);
            streaks.count(&pod.map_or_else(|| headroom_key(provisioner), workload_of), machine, &text, now, cx);
            if found.insert(name) {
                *trial = Trial { has_begun: true, misfit_since: Some(now), ..Trial::default() };
                cx.emit(Update::LaunchFailed(provisioner.clone(), machine.wanted_at(), text.clone()));
                cx.emit(Measurement::NodeUnused(provisioner.clone(), cause.reason));
                cx.emit(Note::warning(
                    objects.provisioner_subject(provisioner).unwrap_or(node.subject()),
                    "Misfit",
                    text,
                ));
            }
        }
        !found.is_empty()
    }
}

impl Trial {
    /// Clears a misfit that has come right, and says whether the node has just passed.
    fn judge(&mut self, machine: &Machine, objects: &Objects) -> bool {
        if self.has_passed {
            return false;
        }
        self.has_begun |= !machine.is_usable() || self.misfit_since.is_some();
        let Some(node) = objects.node_of(machine).filter(|_| self.has_begun && machine.is_usable()) else {
            return false;
        };
        let is_spare = !machine.spec.headroom
            && machine.status.seats.is_empty()
            && self.misfit_since.is_none()
            && !node.node.cordoned
            && stray_taint(machine, node).is_none();
        self.has_passed = is_spare || self.has_kept_headroom || objects.pods.has_workload_on(node.name());
        self.misfit_since.take_if(|_| self.has_passed);
        self.has_passed
    }
}

/// The Machines that were launched for a pod, or for headroom, for which the plan launches again or would if it could.
fn passed_over<'a>(
    plan: &Plan,
    nominations: &Nominations,
    objects: &'a Objects,
    now: Timestamp,
) -> Vec<(&'a Arc<Machine>, Option<&'a Pod>)> {
    let is_new =
        |machine: &&Arc<Machine>| machine.status.reached(Stage::Usable).is_none_or(|it| now < after(it, PROBATION));
    let mut by_workload = HashMap::<&str, Vec<&Arc<Machine>>>::new();
    for machine in objects.machines.values().filter(is_new).filter(|machine| objects.node_of(machine).is_some()) {
        machine.status.launched_for.iter().for_each(|workload| by_workload.entry(workload).or_default().push(machine));
    }
    let would_launch = [UnplacedReason::ProvisionerNotReady, UnplacedReason::LimitExceeded];
    let held_up = plan.unplaced.iter().filter(|it| would_launch.contains(&it.reason)).map(|it| &it.pod);
    let mut passed_over = Vec::new();
    for key in plan.nodes.iter().flat_map(|node| &node.pods).chain(held_up) {
        let Some(pod) = objects.pods.get(key).map(|record| &*record.pod) else { continue };
        let nominated = nominations.machine_of(key).and_then(|name| objects.machines.get(name));
        let earlier = by_workload.remove(&*workload_of(pod)).unwrap_or_default();
        passed_over.extend(nominated.into_iter().chain(earlier).map(|machine| (machine, Some(pod))));
    }
    let lacking: HashSet<_> = plan.nodes.iter().filter(|it| it.headroom > 0).map(|it| &it.provisioner).collect();
    let for_headroom =
        objects.machines.values().filter(|it| it.spec.headroom && lacking.contains(&it.spec.provisioner));
    passed_over.extend(for_headroom.map(|machine| (machine, None)));
    passed_over
}

/// Whether it says anything against a node which has worked that a pod does not go there. Spread, affinity or a volume
/// may send the pod elsewhere, and a pod that is stopping still has its room.
fn is_telling(objects: &Objects, node: &NodeRecord, pod: &Pod, cause: &Cause) -> bool {
    let spec = &pod.spec;
    let is_free = spec.spreads.is_empty() && spec.affinities.is_empty() && spec.anti_affinities.is_empty();
    let is_vacated = objects.pods.on(node.name()).all(|(_, record)| record.pod.kind != PodKind::Workload);
    cause.reason != UNKNOWN || (is_free && pod.claims.is_empty() && is_vacated)
}

/// The reason is a metric's label.
fn likely_cause(objects: &Objects, record: &NodeRecord, pod: Option<&Pod>) -> Cause {
    let node = &record.node;
    let stray = objects.machine_of(record).and_then(|machine| stray_taint(machine, record));
    if node.cordoned {
        return Cause::new("Cordoned", "something has cordoned it");
    }
    if let Some(taint) = stray.filter(|taint| pod.is_none_or(|pod| taint.repels(&pod.spec.tolerations))) {
        return Cause::new("Tainted", format!("it has the taint {taint}, which its Provisioner does not list"));
    }
    let unknown = Cause::new(UNKNOWN, "its taints, labels or allocatable differ from those of its Machine");
    let Some(Pod { spec, .. }) = pod else { return unknown };
    if !spec.selects(&node.labels) {
        return Cause::new("Labels", "its labels differ from those of its Machine");
    }
    if !spec.requests.fits_in(&node.allocatable) {
        return Cause::new("Allocatable", "it has less allocatable than was expected");
    }
    // One that is preempting the pod is not bound yet.
    let is_here = |pod: &Pod| pod.node.as_ref().or(pod.reserved.as_ref()) == Some(&node.name);
    let daemons = objects.pods.iter().map(|(_, it)| &*it.pod).filter(|it| it.kind == PodKind::Daemon && is_here(it));
    let (daemons, mut needed): (Vec<_>, _) = (daemons.collect(), spec.requests.clone());
    daemons.iter().for_each(|daemon| needed += &daemon.spec.requests);
    let largest = daemons.iter().max_by_key(|it| (it.spec.requests.cpu, it.spec.requests.memory));
    match largest.and_then(|daemon| daemon.owner.as_deref()).filter(|_| !needed.fits_in(&node.allocatable)) {
        Some(owner) => {
            Cause::new("DaemonSets", format!("its DaemonSets take more than was expected, {owner} the most"))
        }
        None => unknown,
    }
}

/// A taint that keeps pods out, and that the Machine's Provisioner knows nothing of.
fn stray_taint<'a>(machine: &Machine, node: &'a NodeRecord) -> Option<&'a Taint> {
    let is_known = |key: &str| {
        key == names::RESERVED_TAINT
            || machine.spec.taints.iter().chain(&machine.spec.startup_taints).any(|it| it.key == key)
    };
    node.node.taints.iter().find(|it| it.effect != Effect::PreferNoSchedule && !it.is_transient() && !is_known(&it.key))
}
