//! The rules for labels, taints and requirements.

use std::collections::BTreeSet;

use mullion_model::{Labels, names};

use super::{Faults, entry, syntax};
use crate::provisioner::{NodeRequirement, ProvisionerSpec, RequirementOperator};

/// The labels that can have only a few values, so that any other is a slip.
const CLOSED_LABELS: [(&str, &[&str]); 3] = [
    (names::OS, &["linux", "windows"]),
    (names::ARCH, &["amd64", "arm64"]),
    (names::CAPACITY_TYPE, &["on-demand", "spot", "reserved"]),
];

const NEVER_SET: [&str; 2] = ["karpenter.k8s.aws/capacity-reservation-", "karpenter.k8s.aws/placement-group-"];

/// Whether any node could have this value of the label.
pub(crate) fn possible_value(key: &str, value: &str) -> Result<(), String> {
    match CLOSED_LABELS.iter().find(|(closed, _)| *closed == names::canonical(key)) {
        Some((_, known)) if !known.contains(&value) => Err(format!("{value:?} is not one of {}", known.join(", "))),
        _ => syntax::label_value(value),
    }
}

impl Faults {
    pub(super) fn labels(&mut self, map: &str, labels: &Labels) {
        for (key, value) in labels {
            self.check(entry(map, key), syntax::node_label(key).and_then(|()| possible_value(key, value)));
        }
    }

    pub(super) fn taints(&mut self, spec: &ProvisionerSpec) {
        let mut seen = BTreeSet::new();
        for (list, taints) in [("spec.taints", &spec.taints), ("spec.startupTaints", &spec.startup_taints)] {
            for (index, taint) in taints.iter().enumerate() {
                let key = format!("{list}[{index}].key");
                self.check(&key, syntax::qualified_name(&taint.key));
                self.unless(!syntax::is_in_domain(&taint.key, "mullion.sh"), &key, "is in Mullion's own domain");
                let is_first = seen.insert((&taint.key, taint.effect as u8));
                self.unless(is_first, key, "appears twice with this effect among taints and startupTaints");
                self.check(format!("{list}[{index}].value"), syntax::label_value(&taint.value));
            }
        }
    }

    pub(super) fn requirements(&mut self, spec: &ProvisionerSpec) {
        self.at_most("spec.requirements", &spec.requirements, 100);
        for (index, requirement) in spec.requirements.iter().enumerate() {
            let (path, before) = (format!("spec.requirements[{index}]"), self.0.len());
            self.requirement(&path, requirement);
            let label = spec.labels.get(&requirement.key).filter(|_| self.0.len() == before);
            if let Some(value) = label.filter(|value| !requirement.to_model().operator.allows(Some(value))) {
                self.add(path, format!("rules out the pool's own label {}={value}", requirement.key));
            }
        }
    }

    fn requirement(&mut self, path: &str, requirement: &NodeRequirement) {
        use RequirementOperator::*;
        let NodeRequirement { key, operator, .. } = requirement;
        // Karpenter's pools may rule out kinds of reservation and placement groups, which a pool does not choose.
        let is_always_met = matches!(operator, NotIn | DoesNotExist) && NEVER_SET.iter().any(|it| key.starts_with(it));
        self.check(
            format!("{path}.key"),
            if is_always_met { syntax::qualified_name(key) } else { syntax::node_label(key) },
        );
        self.requirement_values(path, requirement);
    }

    pub(super) fn requirement_values(&mut self, path: &str, requirement: &NodeRequirement) {
        use RequirementOperator::*;
        let NodeRequirement { key, operator, values, min_values } = requirement;
        let values_path = format!("{path}.values");
        match operator {
            In | NotIn => {
                self.unless(*operator == NotIn || !values.is_empty(), &values_path, "needs at least one value for In");
                // Beside a value that can be had, one that cannot does no harm, and is only warned of.
                let is_hopeless = *operator == In && values.iter().all(|value| possible_value(key, value).is_err());
                for (index, value) in values.iter().enumerate() {
                    let outcome = if is_hopeless { possible_value(key, value) } else { syntax::label_value(value) };
                    self.check(format!("{values_path}[{index}]"), outcome);
                }
            }
            Exists | DoesNotExist => self.unless(values.is_empty(), values_path, "must be empty for this operator"),
            Gt | Lt | Gte | Lte => {
                self.unless(requirement.bound().is_some(), values_path, "must be one whole number, 0 or more");
            }
        }
        self.within(format!("{path}.minValues"), *min_values, 1, 50);
        let listed = values.iter().collect::<BTreeSet<_>>().len();
        if *operator == In && min_values.is_some_and(|wanted| wanted as usize > listed) {
            self.add(format!("{path}.minValues"), format!("cannot be met by the {listed} values that are listed"));
        }
    }
}
