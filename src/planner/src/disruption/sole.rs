//! Workloads with one replica, which an eviction takes down.

use std::cell::OnceCell;

use mullion_model::{self as model, DisruptionPolicy, Pod, Snapshot, Warning, Work};
use rustc_hash::FxHashMap;

pub(super) struct SoleReplicas<'a> {
    snapshot: &'a Snapshot,
    /// By workload. A pass that moves nothing never needs them.
    replicas: OnceCell<FxHashMap<&'a str, u32>>,
}

fn workload(pod: &Pod) -> Option<&str> {
    pod.deployment().or(pod.owner.as_deref()).filter(|_| pod.is_movable() && pod.work != Work::Job)
}

impl<'a> SoleReplicas<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, replicas: OnceCell::new() }
    }

    fn is_sole(&self, pod: &Pod) -> bool {
        let count = || {
            let mut replicas = FxHashMap::default();
            self.snapshot
                .pods
                .iter()
                .filter_map(|pod| workload(pod))
                .for_each(|it| *replicas.entry(it).or_default() += 1);
            replicas
        };
        workload(pod).is_some_and(|workload| self.replicas.get_or_init(count).get(workload) == Some(&1))
    }

    fn obstacle<'p>(&self, pod: &Pod, policy: &'p DisruptionPolicy) -> Option<&'p str> {
        let of_deployment = || self.snapshot.surge_obstacles.get(pod.deployment()?).copied();
        pod.surge_obstacle(&self.snapshot.claims).or_else(of_deployment).or(policy.surge_refused.as_deref())
    }

    /// Whether a move restarts the pod's Deployment instead of evicting it.
    pub fn surges(&self, pod: &Pod, policy: &DisruptionPolicy) -> bool {
        policy.sole_replicas == model::SoleReplicas::Surge && self.is_sole(pod) && self.obstacle(pod, policy).is_none()
    }

    /// Why the pod keeps its node out of consolidation.
    pub fn objection(&self, pod: &Pod, policy: &DisruptionPolicy) -> Option<String> {
        let why = match policy.sole_replicas {
            model::SoleReplicas::Keep if self.is_sole(pod) => "soleReplicas is Keep".into(),
            model::SoleReplicas::Surge if self.is_sole(pod) => {
                format!("it cannot surge: {}", self.obstacle(pod, policy)?)
            }
            _ => return None,
        };
        Some(format!("pod {} is its workload's only replica, and {why}", pod.id()))
    }

    /// Names the app that a move of this pod takes down.
    pub fn outage(&self, pod: &Pod, policy: &DisruptionPolicy) -> Option<Warning> {
        let node = pod.node.as_ref().filter(|_| pod.ready && self.is_sole(pod) && !self.surges(pod, policy))?;
        let advice = match self.obstacle(pod, policy) {
            None => "soleReplicas: Surge would start its successor first".into(),
            Some(obstacle) => format!("it cannot surge, because {obstacle}"),
        };
        let message =
            format!("the move off {node} takes {} down: {} is its only replica; {advice}", workload(pod)?, pod.id());
        Some(Warning::new(pod.owner.as_deref()?, "SoleReplica", message))
    }
}
