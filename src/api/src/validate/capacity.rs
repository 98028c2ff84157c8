//! The rules for declared capacity, in a NodeTemplate or in Karpenter's NodeOverlay.

use std::collections::BTreeMap;

use mullion_model::names;

use super::{Faults, entry, syntax};
use crate::karpenter::NodeOverlay;
use crate::provisioner::NodeRequirement;
use crate::{Amount, Fault, NodeTemplateSpec};

impl NodeOverlay {
    /// Everything that is wrong with it. An overlay with a fault has no effect.
    pub fn validate(&self) -> Vec<Fault> {
        let (spec, mut faults) = (&self.spec, Faults::default());
        faults.node_selection("spec", &spec.requirements);
        faults.declared_resources("spec.capacity", &spec.capacity);
        faults.within("spec.weight", spec.weight, 0, 10_000);
        faults.0.extend(spec.price_change().err());
        faults.0
    }
}

impl Faults {
    pub(super) fn declared_capacity(&mut self, spec: &NodeTemplateSpec) {
        // Karpenter's setting of this name is a fraction.
        let is_percent = spec.memory_overhead_percent.is_none_or(|it| it == 0.0 || (1.0..=50.0).contains(&it));
        self.unless(is_percent, "spec.memoryOverheadPercent", "must be 0, or a percentage from 1 to 50 such as 7.5");
        for (index, declared) in spec.declared_capacity.iter().enumerate() {
            let path = format!("spec.declaredCapacity[{index}]");
            let is_empty = declared.resources.is_empty() && declared.volume_limit.is_none();
            self.unless(!is_empty, &path, "needs resources or volumeLimit");
            self.node_selection(&path, &declared.requirements);
            self.declared_resources(&format!("{path}.resources"), &declared.resources);
        }
    }

    pub(super) fn node_selection(&mut self, parent: &str, requirements: &[NodeRequirement]) {
        for (index, requirement) in requirements.iter().enumerate() {
            let (path, key) = (format!("{parent}.requirements[{index}]"), requirement.key.as_str());
            // Karpenter's own keys pass, since an overlay may name a label that only its nodes have.
            let is_about_pool = key == names::PROVISIONER || key.starts_with("karpenter.");
            let check = if is_about_pool { syntax::qualified_name } else { syntax::node_label };
            self.check(format!("{path}.key"), check(key));
            self.requirement_values(&path, requirement);
            self.unless(requirement.min_values.is_none(), format!("{path}.minValues"), "is only for a Provisioner");
        }
    }

    fn declared_resources(&mut self, map: &str, resources: &BTreeMap<String, Amount>) {
        for (name, amount) in resources {
            let path = entry(map, name);
            match name.as_str() {
                names::MEMORY | names::EPHEMERAL_STORAGE => {}
                names::CPU | names::PODS => {
                    self.add(&path, "follows from the type and the Provisioner's kubeletConfiguration");
                }
                _ if name.starts_with(names::HUGE_PAGES) || name.contains('/') => {
                    self.check(&path, syntax::qualified_name(name));
                }
                _ => self.add(
                    &path,
                    "is not a resource: use memory, ephemeral-storage, hugepages-2Mi or one such as nvidia.com/gpu",
                ),
            }
            self.amount(path, amount);
        }
    }
}
