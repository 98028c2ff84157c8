//! The labels of Karpenter's that a NodePool's nodes keep, because workloads select on them.

use std::sync::Arc;

use mullion_model::{Pod, Snapshot};

use crate::Definitions;
use crate::provisioner::{Origin, SHARABLE_LABELS};

/// Adds them to each NodePool's `karpenterLabels`, so that plans have them and conversion writes them.
pub(super) fn keep(definitions: &mut Definitions, workloads: &Snapshot, dormant: &[Arc<Pod>]) {
    let recipes = definitions.recipes.iter().enumerate();
    let pools = recipes.filter(|(_, recipe)| recipe.provisioner().spec.origin == Origin::KarpenterNodePool);
    let pools = Vec::from_iter(pools.map(|(index, _)| index));
    let is_selected = |key: &&str| {
        let pods = workloads.pods.iter().chain(dormant).map(|pod| &pod.spec);
        pods.chain(workloads.daemon_sets.iter().map(|set| &set.spec)).any(|spec| spec.depends_on_label(key))
    };
    for key in SHARABLE_LABELS.into_iter().filter(|_| !pools.is_empty()).filter(is_selected) {
        for index in &pools {
            // It fails only if a class's name is too long for a label, and `convert` then warns of the label's loss.
            let _ = definitions.amend(*index, |spec| spec.karpenter_labels.push(key.to_owned()));
        }
    }
}
