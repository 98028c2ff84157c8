//! A pod's life, from its creation until it has gone.

mod object;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use mullion_reconcile::event::Failure;
use rustc_hash::FxHashMap;

use super::api::Api;
use super::cloud::InstanceId;
use super::nodes::Nodes;
pub(super) use super::nodes::PodId;
use super::template::Template;
use super::{Happening, World};
use crate::results::{End, PodRecord};
use crate::time::{Clock, Millis};

/// One row of the load with a duration. It outlives a pod that is evicted.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub created: Millis,
    pub duration: Millis,
}

#[derive(Default)]
pub(super) struct Pod {
    pub name: String,
    pub template: Rc<Template>,
    /// None for a pod that belongs to its node.
    pub workload: Option<usize>,
    /// The revision of its workload that it is of.
    pub revision: usize,
    /// Its place in a StatefulSet.
    pub ordinal: Option<usize>,
    pub job: Option<Job>,
    /// The only node that a DaemonSet pod may have.
    pub pinned: Option<InstanceId>,
    pub claims: Vec<String>,
    /// The Machines whose reserved nodes it tolerates.
    pub tolerated: Vec<Arc<str>>,
    pub is_unschedulable: bool,
    /// Whether it fails as soon as its images are there.
    pub cannot_start: bool,
    pub node: Option<InstanceId>,
    pub created: Millis,
    pub bound: Option<Millis>,
    pub ready: Option<Millis>,
    /// When it will have gone, once it is being deleted.
    pub stops: Option<Millis>,
}

impl Pod {
    pub fn new(name: String, template: Rc<Template>, created: Millis) -> Self {
        Self { name, template, created, ..Self::default() }
    }

    /// Whether it counts as a replica: it is not being deleted.
    pub fn is_active(&self) -> bool {
        self.stops.is_none()
    }

    pub fn is_available(&self) -> bool {
        self.is_active() && self.ready.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.is_active() && self.ready.is_none()
    }

    /// `namespace/name` of each of its claims.
    pub fn claim_keys(&self) -> impl Iterator<Item = String> {
        self.claims.iter().map(|claim| [&self.template.model.namespace, "/", claim].concat())
    }
}

#[derive(Default)]
pub(super) struct Pods {
    all: FxHashMap<PodId, Pod>,
    /// Those that the scheduler has found no node for, by `namespace/name`.
    unschedulable: FxHashMap<String, PodId>,
    created: PodId,
    changed: BTreeSet<PodId>,
}

impl Pods {
    pub fn get(&self, id: PodId) -> Option<&Pod> {
        self.all.get(&id)
    }

    pub fn ids(&self) -> Vec<PodId> {
        self.all.keys().copied().collect()
    }

    /// The id that the next pod gets.
    pub fn next_id(&self) -> PodId {
        self.created
    }

    /// A pod, to make a change that the controllers will hear of.
    fn edit(&mut self, id: PodId) -> Option<&mut Pod> {
        self.changed.insert(id);
        self.all.get_mut(&id)
    }

    pub fn set_unschedulable(&mut self, id: PodId, is_unschedulable: bool) {
        let Some(pod) = self.all.get_mut(&id).filter(|pod| pod.is_unschedulable != is_unschedulable) else { return };
        pod.is_unschedulable = is_unschedulable;
        let key = [&pod.template.model.namespace, "/", &pod.name].concat();
        _ = if is_unschedulable { self.unschedulable.insert(key, id) } else { self.unschedulable.remove(&key) };
        self.changed.insert(id);
    }

    /// Sends one event for each pod that has changed.
    pub fn publish(&mut self, nodes: &Nodes, api: &mut Api, clock: Clock) {
        for id in std::mem::take(&mut self.changed) {
            self.all.get(&id).inspect(|pod| api.announce(pod.object(id, nodes, clock)));
        }
    }
}

impl World {
    /// Stores a pod, and hands it to the scheduler.
    pub(super) fn create_pod(&mut self, pod: Pod) -> PodId {
        let id = self.pods.created;
        self.pods.created += 1;
        self.scheduler.enqueue(id, &pod, &self.pod_templates);
        self.budgets.count(&pod, 1, 0);
        pod.workload.inspect(|workload| _ = self.workloads[*workload].pods.insert(id));
        self.pods.all.insert(id, pod);
        self.pods.changed.insert(id);
        id
    }

    pub(super) fn bind(&mut self, id: PodId, node_id: InstanceId, at: Millis) {
        self.pods.set_unschedulable(id, false);
        let (Some(pod), Some(node)) = (self.pods.edit(id), self.nodes.all.get_mut(&node_id)) else { return };
        (pod.node, pod.bound) = (Some(node_id), Some(at));
        node.pods.insert(id);
        node.requested += &pod.template.model.spec.requests;
        node.scored = [0, 1].map(|index| node.scored[index].saturating_add(pod.template.scored[index]));
        self.scheduler.bound(id, pod, node_id);
        self.volumes.attach(pod, node_id, node, &mut self.api);
    }

    pub(super) fn make_ready(&mut self, id: PodId) {
        self.set_ready(id, self.clock.now);
    }

    pub(super) fn set_ready(&mut self, id: PodId, at: Millis) {
        let Some(pod) = self.pods.edit(id) else { return };
        pod.ready = Some(at);
        pod.job.inspect(|job| self.agenda.add(at + job.duration, Happening::JobFinished(id)));
        self.budgets.count(pod, 0, 1);
        self.unsynced.extend(pod.workload.filter(|workload| self.workloads[*workload].awaits_readiness()));
    }

    pub fn tolerate(&mut self, uid: &str, machine: &Arc<str>) {
        if let Some(pod) = uid.parse().ok().and_then(|id| self.pods.edit(id)) {
            pod.tolerated.push(machine.clone());
            self.scheduler.retry();
        }
    }

    /// An eviction that a PodDisruptionBudget does not allow is left undone.
    pub fn evict(&mut self, uid: &str) -> Result<(), Failure> {
        let Some((id, pod)) = self.pod_by_uid(uid).filter(|(_, pod)| pod.is_active()) else { return Ok(()) };
        if self.budgets.allow_eviction(pod, &self.workloads)? {
            self.delete_pod(id, pod.node.map_or(End::Evicted, |node| self.cause_of_removal(node)), None);
        }
        Ok(())
    }

    /// Deletes a pod whatever protects it.
    pub fn force_out(&mut self, uid: &str, grace: Millis) {
        let Some((id, pod)) = self.pod_by_uid(uid) else { return };
        self.delete_pod(id, pod.node.map_or(End::Evicted, |node| self.cause_of_removal(node)), Some(grace));
    }

    /// The pod stops serving at once. If it was running, it keeps its room for its whole grace period.
    pub(super) fn delete_pod(&mut self, id: PodId, end: End, grace: Option<Millis>) {
        self.record_end(id, end);
        let Some(pod) = self.pods.edit(id) else { return };
        let grace = if pod.ready.is_some() { grace.unwrap_or(pod.template.grace) } else { 0 };
        let (was_active, stops) = (pod.is_active(), self.clock.now + grace);
        pod.stops = Some(pod.stops.map_or(stops, |earlier| earlier.min(stops)));
        if was_active {
            self.budgets.count(pod, -1, -i64::from(pod.ready.is_some()));
            self.scheduler.deleted(id, pod);
            if let Some(workload) = pod.workload {
                pod.job.filter(|_| end != End::Finished).inspect(|job| self.workloads[workload].retry_job(*job));
                self.unsynced.insert(workload);
            }
        }
        if grace == 0 { self.remove_pod(id) } else { self.agenda.add(stops, Happening::PodStopped(id)) }
    }

    pub(super) fn finish_job(&mut self, id: PodId) {
        if self.pods.get(id).is_some_and(Pod::is_active) {
            self.delete_pod(id, End::Finished, Some(0));
            (self.jobs.unfinished, self.jobs.last_finish) = (self.jobs.unfinished - 1, self.clock.now);
        }
    }

    pub(super) fn remove_pod(&mut self, id: PodId) {
        self.pods.set_unschedulable(id, false);
        let Some(pod) = self.pods.all.remove(&id) else { return };
        self.api.deleted::<core::Pod>(pod.identity(id));
        if let Some(node) = pod.node.and_then(|node| self.nodes.all.get_mut(&node)) {
            node.pods.remove(&id);
            node.requested -= &pod.template.model.spec.requests;
            node.scored = [0, 1].map(|index| node.scored[index] - pod.template.scored[index]);
        }
        if let Some(node) = pod.pinned.and_then(|node| self.nodes.all.get_mut(&node)) {
            node.daemons.retain(|_, daemon| *daemon != id);
        }
        self.scheduler.removed(&pod);
        self.volumes.detach(&pod);
        if let Some(index) = pod.workload {
            let workload = &mut self.workloads[index];
            workload.pods.remove(&id);
            workload.ephemeral_claims(&pod.name).for_each(|claim| self.volumes.remove(&claim, &mut self.api));
            self.unsynced.extend(workload.awaits_readiness().then_some(index));
        }
    }

    /// Writes a workload's pod into the history, when it stops serving.
    pub(super) fn record_end(&mut self, id: PodId, end: End) {
        let Some(pod) = self.pods.get(id).filter(|pod| pod.is_active()) else { return };
        let Some(workload) = pod.workload else { return };
        let requests = &pod.template.model.spec.requests;
        self.history.pods.push(PodRecord {
            serial: id,
            workload,
            created: pod.job.map_or(pod.created, |job| job.created),
            since: pod.created,
            instance: pod.node,
            bound: pod.bound,
            ready: pod.ready,
            ended: self.clock.now,
            end,
            requests: [requests.cpu, requests.memory],
        });
    }

    /// Whether a node has no pods but those with these UIDs.
    pub fn has_only_pods(&self, node: &str, uids: &[Arc<str>]) -> bool {
        let known: BTreeSet<PodId> = uids.iter().filter_map(|uid| uid.parse().ok()).collect();
        self.nodes.find(node).and_then(|id| self.nodes.all.get(&id)).is_none_or(|node| node.pods.is_subset(&known))
    }

    /// The `namespace/name` of an unschedulable pod's workload.
    pub fn workload_of_pending(&self, key: &str) -> Option<&str> {
        let pod = self.pods.get(*self.pods.unschedulable.get(key)?)?;
        Some(&self.workloads[pod.workload?].key)
    }

    fn pod_by_uid(&self, uid: &str) -> Option<(PodId, &Pod)> {
        let id = uid.parse().ok()?;
        Some((id, self.pods.get(id)?))
    }
}
