//! The controllers of Deployments, StatefulSets, Jobs and DaemonSets.

mod api;
mod daemon_set;
mod deployment;
mod replica_set;
mod stateful_set;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use mullion_api::offline::WorkloadObject;
use mullion_model::Claim;

pub(super) use self::daemon_set::DaemonSet;
use self::deployment::Strategy;
use super::World;
use super::pods::{Job, Pod, PodId, Pods};
use super::template::{Template, Templates, claims, pod_of, set_owner};
use crate::results::{End, WorkloadRecord};
use crate::time::Millis;

/// How a workload keeps its pods.
enum Controller {
    /// By one ReplicaSet for each revision. Any kind that only keeps a number of pods is taken for this.
    Deployment(Strategy),
    StatefulSet {
        first_ordinal: usize,
        is_parallel: bool,
    },
    /// Nothing brings a lone pod back.
    None,
}

/// The pods of one version of a workload's template.
struct Revision {
    template: Rc<Template>,
    /// How many pods its ReplicaSet wants.
    size: usize,
}

/// What a workload's controller asks of the API server.
enum Request {
    Create { revision: usize, ordinal: Option<usize>, job: Option<Job> },
    Delete(PodId),
}

pub(super) struct Workload {
    /// `namespace/name`.
    pub key: Arc<str>,
    /// Its pods, those that are being deleted included.
    pub pods: BTreeSet<PodId>,
    kind: String,
    name: String,
    controller: Controller,
    replicas: usize,
    /// The last is the current one.
    revisions: Vec<Revision>,
    /// The first revision that may still have pods.
    oldest: usize,
    /// What tells the current revision's pods from the others'.
    hash: String,
    /// Its Deployment as the controllers last heard of it.
    published: Option<Box<apps::Deployment>>,
    /// The move for which Mullion last restarted it, and the revision that this made.
    surge: Option<(String, usize)>,
    shared_claims: Vec<String>,
    own_claims: Vec<(String, String, Claim)>,
    /// The jobs that have no pod.
    jobs: Vec<Job>,
    /// Each number of replicas that it has wanted, and since when.
    wanted: Vec<(Millis, usize)>,
}

impl Workload {
    pub fn new(object: &WorkloadObject, replicas: usize, templates: &mut Templates) -> Self {
        let controller = match object.kind.as_str() {
            "Pod" => Controller::None,
            "StatefulSet" => {
                Controller::StatefulSet { first_ordinal: object.first_ordinal, is_parallel: object.is_parallel }
            }
            _ => Controller::Deployment(Strategy::new(object.strategy.as_ref())),
        };
        let hash = object.pods.iter().find_map(|pod| pod.metadata.labels.as_ref()?.get(hash_label(&object.kind)?));
        let mut workload = Self {
            key: object.key().into(),
            pods: BTreeSet::new(),
            kind: object.kind.clone(),
            name: object.name.clone(),
            controller,
            replicas,
            revisions: Vec::new(),
            oldest: 0,
            hash: hash.cloned().unwrap_or_else(|| revision_hash(0)),
            published: (object.kind == "Deployment").then(|| api::deployment(object)),
            surge: None,
            shared_claims: claims(object.template.spec.as_ref()),
            own_claims: object.own_claims.clone(),
            jobs: Vec::new(),
            wanted: vec![(0, replicas)],
        };
        let template = templates.add(workload.owning(pod_of(&object.namespace, &object.template)));
        workload.revisions.push(Revision { template, size: replicas });
        workload
    }

    /// Gives a pod the owner and the label of the current revision.
    pub fn owning(&self, mut pod: core::Pod) -> core::Pod {
        match (hash_label(&self.kind), self.kind.as_str()) {
            (Some(label), _) => {
                pod.metadata.labels.get_or_insert_default().insert(label.to_owned(), self.hash.clone());
                set_owner(&mut pod, "ReplicaSet", &format!("{}-{}", self.name, self.hash));
            }
            (None, "Pod") => {}
            (None, "CronJob" | "ScaledJob") => set_owner(&mut pod, "Job", &self.name),
            (None, kind) => set_owner(&mut pod, kind, &self.name),
        }
        pod
    }

    pub fn scale(&mut self, replicas: usize, now: Millis) {
        self.replicas = replicas;
        self.wanted.push((now, replicas));
    }

    /// Its number of replicas or, of a workload that has none to tell of, this many pods.
    pub fn scale_or(&self, pods: usize) -> usize {
        if self.replicas > 0 { self.replicas } else { pods }
    }

    pub fn restart(&mut self, image: Option<String>, templates: &mut Templates) {
        self.hash = revision_hash(self.revisions.len());
        let mut pod = self.owning(self.revisions[self.current()].template.object.clone());
        if let Some((container, image)) = pod.spec.as_mut().and_then(|spec| spec.containers.first_mut()).zip(image) {
            container.image = Some(image);
        }
        self.revisions.push(Revision { template: templates.add(pod), size: 0 });
    }

    pub fn add_job(&mut self, now: Millis, duration: Millis) {
        self.jobs.push(Job { created: now, duration });
    }

    /// A job whose pod has been taken away begins again.
    pub fn retry_job(&mut self, job: Job) {
        self.jobs.push(job);
    }

    /// Whether its controller's next step may depend on a pod becoming ready, or having gone.
    pub fn awaits_readiness(&self) -> bool {
        self.oldest < self.current() || matches!(self.controller, Controller::StatefulSet { .. })
    }

    /// The `namespace/name` of the claims that go with the pod of this name.
    pub fn ephemeral_claims(&self, pod: &str) -> impl Iterator<Item = String> {
        let namespace = self.key.split('/').next().unwrap_or_default();
        let ephemeral = self.own_claims.iter().filter(|(before, ..)| before.is_empty());
        ephemeral.map(move |(_, after, _)| format!("{namespace}/{pod}{after}"))
    }

    pub fn into_record(self) -> WorkloadRecord {
        WorkloadRecord { key: self.key, wanted: self.wanted }
    }

    fn current(&self) -> usize {
        self.revisions.len() - 1
    }

    /// The pods that count towards its replicas.
    fn replica_pods<'a>(&self, pods: &'a Pods) -> Vec<(PodId, &'a Pod)> {
        self.pods.iter().filter_map(|id| Some((*id, pods.get(*id)?))).filter(|(_, pod)| pod.job.is_none()).collect()
    }

    fn requests(&mut self, pods: &Pods, seed: u64, now: Millis) -> Vec<Request> {
        let revision = self.current();
        if !self.jobs.is_empty() {
            return self
                .jobs
                .drain(..)
                .map(|job| Request::Create { revision, ordinal: None, job: Some(job) })
                .collect();
        }
        let own = self.replica_pods(pods);
        match &self.controller {
            Controller::None => Vec::new(),
            Controller::StatefulSet { first_ordinal, is_parallel } => {
                stateful_set::sync(&own, *first_ordinal..first_ordinal + self.replicas, revision, *is_parallel)
            }
            Controller::Deployment(strategy) => {
                let has_pods = |revision| own.iter().any(|(_, pod)| pod.revision == revision);
                while self.oldest < revision && self.revisions[self.oldest].size == 0 && !has_pods(self.oldest) {
                    self.oldest += 1;
                }
                strategy.resize(&mut self.revisions[self.oldest..], self.oldest, &own, self.replicas);
                let sets = self.revisions.iter().enumerate().skip(self.oldest);
                sets.flat_map(|(revision, set)| replica_set::sync(&own, revision, set.size, seed, now)).collect()
            }
        }
    }
}

impl World {
    /// Runs a workload's controller until it wants nothing more.
    pub(super) fn sync(&mut self, index: usize) {
        let requests = self.workloads[index].requests(&self.pods, self.assumptions.seed, self.clock.now);
        self.unsynced.extend((!requests.is_empty()).then_some(index));
        self.unpublished.insert(index);
        for request in requests {
            match request {
                Request::Create { revision, ordinal, job } => self.create_replica(index, revision, ordinal, job),
                Request::Delete(pod) => {
                    let (workload, revision) = (&self.workloads[index], self.pods.get(pod).map(|it| it.revision));
                    let is_surged = workload
                        .surge
                        .as_ref()
                        .is_some_and(|(_, new)| *new == workload.current() && revision < Some(*new));
                    self.delete_pod(pod, if is_surged { End::Evicted } else { End::Scaled }, None);
                }
            }
        }
    }

    fn create_replica(&mut self, index: usize, revision: usize, ordinal: Option<usize>, job: Option<Job>) {
        let workload = &self.workloads[index];
        let name = match ordinal {
            Some(ordinal) => format!("{}-{ordinal}", workload.name),
            None => format!("{}-p{:07}", workload.name, self.pods.next_id()),
        };
        let (template, mut claims) = (workload.revisions[revision].template.clone(), workload.shared_claims.clone());
        for (before, after, claim) in &workload.own_claims {
            let claim_name = format!("{before}{name}{after}");
            self.volumes.add(&format!("{}/{claim_name}", template.model.namespace), claim, &mut self.api);
            claims.push(claim_name);
        }
        let pod = Pod::new(name, template, self.clock.now);
        self.create_pod(Pod { workload: Some(index), revision, ordinal, job, claims, ..pod });
    }
}

/// Spelt in the letters that Kubernetes uses for its hashes.
fn revision_hash(revision: usize) -> String {
    format!("{revision:08}").bytes().map(|digit| char::from(b"bcdfghjklm"[usize::from(digit - b'0')])).collect()
}

/// The label that tells the revisions of this kind of workload apart, if it keeps a ReplicaSet for each.
fn hash_label(kind: &str) -> Option<&'static str> {
    match kind {
        "Deployment" => Some("pod-template-hash"),
        "Rollout" => Some("rollouts-pod-template-hash"),
        _ => None,
    }
}

/// A number of pods, or a percentage of `whole`.
pub(super) fn share(amount: &IntOrString, whole: usize, rounds_up: bool) -> usize {
    match amount {
        IntOrString::Int(pods) => usize::try_from(*pods).unwrap_or(0),
        IntOrString::String(text) => match text.strip_suffix('%').map(str::parse::<u32>) {
            Some(Ok(percent)) => (whole * percent as usize + if rounds_up { 99 } else { 0 }) / 100,
            _ => text.parse::<u32>().unwrap_or(0) as usize,
        },
    }
}
