//! PodDisruptionBudgets: their controller, and the API server's answer to an eviction.

use std::collections::BTreeSet;

use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetStatus};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::ObjectMeta;
use mullion_api::lower;
use mullion_model::PodBudget;
use mullion_reconcile::event::Failure;
use rustc_hash::FxHashMap;

use super::api::Api;
use super::pods::Pod;
use super::workloads::{Workload, share};

struct Budget {
    object: PodDisruptionBudget,
    /// For its namespace and selector.
    model: PodBudget,
    /// Its pods that are not being deleted, by workload.
    pods: FxHashMap<usize, i64>,
    healthy: i64,
}

pub(super) struct Budgets {
    all: Vec<Budget>,
    /// The budgets that cover the pods of each template.
    covering: FxHashMap<usize, Vec<usize>>,
    changed: BTreeSet<usize>,
}

impl Budgets {
    pub fn new<'a>(objects: impl Iterator<Item = &'a PodDisruptionBudget>) -> Self {
        let budget = |object: &PodDisruptionBudget| {
            let model = lower::pod_budget(object);
            let (name, namespace) = (Some(model.name.clone()), Some(model.namespace.to_string()));
            let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
            let object = PodDisruptionBudget { metadata, spec: object.spec.clone(), status: None };
            Budget { object, model, pods: FxHashMap::default(), healthy: 0 }
        };
        let all: Vec<_> = objects.map(budget).collect();
        Self { changed: (0..all.len()).collect(), all, covering: FxHashMap::default() }
    }

    /// Adds to the counts of pods, and of healthy pods, of the budgets that cover this one.
    pub fn count(&mut self, pod: &Pod, pods: i64, healthy: i64) {
        let Some(workload) = pod.workload else { return };
        let find = || (0..self.all.len()).filter(|index| self.all[*index].model.covers(&pod.template.model)).collect();
        for index in self.covering.entry(pod.template.id).or_insert_with(find).iter().copied() {
            *self.all[index].pods.entry(workload).or_default() += pods;
            self.all[index].healthy += healthy;
            self.changed.insert(index);
        }
    }

    pub fn allow_eviction(&self, pod: &Pod, workloads: &[Workload]) -> Result<bool, Failure> {
        match self.covering.get(&pod.template.id).map_or(&[][..], Vec::as_slice) {
            // A pod that is not ready here is still Pending, and no budget is asked about those.
            _ if pod.ready.is_none() => Ok(true),
            [] => Ok(true),
            [only] => Ok(self.all[*only].status(workloads).disruptions_allowed > 0),
            _ => Err(Failure::Refused { code: 500, message: "the pod has more than one PodDisruptionBudget".into() }),
        }
    }

    /// Sends an event for each budget whose status has changed.
    pub fn publish(&mut self, workloads: &[Workload], api: &mut Api) {
        for index in std::mem::take(&mut self.changed) {
            let budget = &mut self.all[index];
            let status = Some(budget.status(workloads));
            if budget.object.status != status {
                budget.object.status = status;
                api.applied(&mut budget.object);
            }
        }
    }
}

impl Budget {
    fn status(&self, workloads: &[Workload]) -> PodDisruptionBudgetStatus {
        let present = self.pods.iter().filter(|(_, pods)| **pods > 0);
        // Shares are of what the pods' owners want, so a surge does not raise them.
        let wanted: usize = present.map(|(workload, pods)| workloads[*workload].scale_or(*pods as usize)).sum();
        let spec = self.object.spec.as_ref();
        let (expected, needed) = match spec.map(|spec| (&spec.min_available, &spec.max_unavailable)) {
            Some((_, Some(most))) => (wanted, wanted.saturating_sub(share(most, wanted, true))),
            Some((Some(least @ IntOrString::String(_)), _)) => (wanted, share(least, wanted, true)),
            Some((Some(least), _)) => (self.pods.values().sum::<i64>() as usize, share(least, wanted, true)),
            _ => (wanted, 0),
        };
        PodDisruptionBudgetStatus {
            current_healthy: self.healthy as i32,
            desired_healthy: needed as i32,
            expected_pods: expected as i32,
            disruptions_allowed: (self.healthy - needed as i64).max(0) as i32,
            ..PodDisruptionBudgetStatus::default()
        }
    }
}
