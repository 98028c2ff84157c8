//! PodDisruptionBudgets, and when they allow an eviction.

use std::sync::Arc;

use crate::{LabelSelector, Pod, names};

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodBudget {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: String,
    /// The pods that it covers.
    pub selector: LabelSelector,
    /// How many may be evicted now.
    pub allowed: u32,
    /// Whether a pod that is not Ready may go regardless: by `unhealthyPodEvictionPolicy`, or since enough others are.
    pub allows_unready: bool,
}

impl PodBudget {
    /// Whether an eviction of this pod is its business.
    pub fn covers(&self, pod: &Pod) -> bool {
        pod.is_movable() && pod.namespace == self.namespace && self.selector.matches(&pod.labels)
    }

    /// Why it could not bear the end of a node with these pods. Those that ignore a drain may come back after their
    /// eviction, and would then all go down with the node.
    pub fn objection_to_returns<'p>(&self, pods: impl Iterator<Item = &'p Pod>) -> Option<String> {
        let Self { namespace, name, allowed, .. } = self;
        let count = pods.filter(|pod| pod.ready && pod.ignores_drain() && self.covers(pod)).count();
        (count > *allowed as usize).then(|| {
            let taint = names::DISRUPTED_TAINT;
            format!(
                "PodDisruptionBudget {namespace}/{name} allows {allowed} of its pods to go, and the node has {count} \
                 that cannot be kept off it, since they tolerate {taint}"
            )
        })
    }

    /// Why the budgets that cover a pod allow no eviction of it now. Completes a sentence that starts with the pod.
    pub fn objection<'b>(mut covering: impl Iterator<Item = &'b Self>, pod: &Pod) -> Option<String> {
        let Self { namespace, name, allowed, allows_unready, .. } = covering.next()?;
        if let Some(second) = covering.next() {
            return Some(format!(
                "is under two PodDisruptionBudgets, {name} and {}, so it cannot be evicted",
                second.name
            ));
        }
        (*allowed == 0 && (pod.ready || !allows_unready))
            .then(|| format!("is under PodDisruptionBudget {namespace}/{name}, which allows no disruption"))
    }
}
