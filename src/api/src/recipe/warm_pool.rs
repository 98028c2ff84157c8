//! Warm pools that cannot work.

use mullion_model::{CapacityType, Requirement, names};

use super::requirements;
use crate::provisioner::ProvisionerSpec;
use crate::{Fault, NodeTemplate};

pub(super) fn contradictions(spec: &ProvisionerSpec, template: &NodeTemplate) -> Vec<Fault> {
    let Some(warm) = spec.warm_pool.as_ref().filter(|warm| warm.reuse || !warm.spares.is_empty()) else {
        return Vec::new();
    };
    let is_spot = |key: &str, value: &str| key == names::CAPACITY_TYPE && value == CapacityType::Spot.as_str();
    let forbids = |rule: &Requirement| {
        rule.key == names::CAPACITY_TYPE && !rule.operator.allows(Some(CapacityType::OnDemand.as_str()))
    };
    let mut faults = Vec::new();
    if requirements::with_defaults(spec).iter().any(forbids)
        || spec.labels.iter().any(|(key, value)| is_spot(key, value))
    {
        let message = format!(
            "needs on-demand instances, since spot ones cannot be stopped: allow them in {}",
            names::CAPACITY_TYPE
        );
        faults.push(Fault::new("spec.warmPool", message));
    }
    if template.spec.instance_store_policy.is_some() {
        let name = template.metadata.name.as_deref().unwrap_or_default();
        let message =
            format!("cannot be used with the instanceStorePolicy of template {name}: a stop erases local disks");
        faults.push(Fault::new("spec.warmPool", message));
    }
    for (index, spare) in warm.spares.iter().enumerate() {
        if spare.node_selector.iter().any(|(key, value)| is_spot(key, value)) {
            faults.push(Fault::new(
                format!("spec.warmPool.spares[{index}].nodeSelector"),
                "spot instances cannot be stopped",
            ));
        }
    }
    faults
}
