//! Stand-ins for the `${VARIABLES}` that published manifests leave to `envsubst`, so that they plan as they are.

use k8s_openapi::api::core::v1::PodSpec;
use mullion_model::names;

use crate::fault::Fault;
use crate::fault::entry;
use crate::provisioner::{Provisioner, RequirementOperator};
use crate::template::NodeTemplate;
use crate::validate::has_placeholder;

/// `${CLUSTER_NAME}-a` gives `cluster-name-a`, which is valid as a name and as a label value.
fn stand_in(text: &str) -> String {
    text.replace("${", "").replace('}', "").replace('_', "-").to_ascii_lowercase()
}

fn fill(text: &mut String) -> bool {
    let is_unfilled = has_placeholder(text);
    if is_unfilled {
        *text = stand_in(text);
    }
    is_unfilled
}

/// The Provisioner with its variables filled in, and the fields where that bears on the plan.
pub(super) fn fill_provisioner(provisioner: &Provisioner) -> (Provisioner, Vec<Fault>) {
    let mut filled = provisioner.clone();
    let mut guesses = Vec::new();
    let mut guess = |path: String, effect: &str| {
        guesses.push(Fault::new(path, format!("holds a variable that was not expanded, so {effect}")));
    };
    filled.metadata.name.as_mut().map(fill);
    let spec = &mut filled.spec;
    spec.kubelet_configuration.iter_mut().for_each(|kubelet| kubelet.cluster_dns.retain(|ip| !has_placeholder(ip)));
    for (key, value) in &mut spec.labels {
        if fill(value) {
            guess(entry("spec.labels", key), &format!("it is read as {value:?}"));
        }
    }
    for (list, taints) in [("spec.taints", &mut spec.taints), ("spec.startupTaints", &mut spec.startup_taints)] {
        for (index, taint) in taints.iter_mut().enumerate() {
            if fill(&mut taint.key) | fill(&mut taint.value) {
                guess(format!("{list}[{index}]"), &format!("it is read as {}={}", taint.key, taint.value));
            }
        }
    }
    for (index, requirement) in spec.requirements.iter_mut().enumerate() {
        if requirement.values.iter().any(|value| has_placeholder(value)) {
            let is_well_known = names::is_well_known(names::canonical(&requirement.key));
            requirement.operator = if is_well_known { RequirementOperator::NotIn } else { RequirementOperator::Exists };
            requirement.values.clear();
            guess(format!("spec.requirements[{index}].values"), "any value is allowed");
        }
    }
    (filled, guesses)
}

/// Fills in a pod's variables as its pool's are, so that the two still match.
pub(crate) fn fill_pod(spec: &mut PodSpec) {
    let selected = spec.node_selector.iter_mut().flat_map(|selector| selector.values_mut());
    let tolerated = spec.tolerations.iter_mut().flatten().flat_map(|it| it.key.iter_mut().chain(&mut it.value));
    let required = spec.affinity.iter_mut().flat_map(|it| &mut it.node_affinity);
    let terms = required.flat_map(|it| &mut it.required_during_scheduling_ignored_during_execution);
    let rules = terms.flat_map(|it| &mut it.node_selector_terms).flat_map(|it| &mut it.match_expressions).flatten();
    for text in selected.chain(tolerated).chain(rules.flat_map(|it| &mut it.values).flatten()) {
        fill(text);
    }
}

/// The NodeTemplate with the variables that validation would refuse filled in. None of them bears on a plan.
pub(super) fn fill_template(template: &NodeTemplate) -> NodeTemplate {
    let mut filled = template.clone();
    filled.metadata.name.as_mut().map(fill);
    filled.spec.ami_release.take_if(|release| has_placeholder(release));
    filled.spec.excluded_snat_cidrs.retain(|range| !has_placeholder(range));
    filled
}
