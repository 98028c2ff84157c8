//! `mullion convert`.

use std::process::ExitCode;

use mullion_api::karpenter::NodeOverlay;
use mullion_api::manifest::{Diagnostic, Severity};
use mullion_api::offline::Manifests;

use crate::cluster::Purpose;
use crate::failure::{Failure, Outcome};
use crate::load::{finish_strictly, read_paths};
use crate::{args, output, report};

pub fn convert(args::Convert { sources }: &args::Convert) -> Outcome {
    let mut manifests = finish_strictly(read_paths(&sources.paths, None), sources.connection()?, Purpose::Convert)?;
    let mut warnings = Failure::unless_valid(std::mem::take(&mut manifests.diagnostics))?;
    let is_about_plans = |code: &str| matches!(code, "MissingWorkload" | "ScaledToZero" | "WorkloadNotExpanded");
    warnings.retain(|warning| !matches!(&warning.severity, Severity::Warning(code) if is_about_plans(code)));
    let converted = manifests.definitions.to_yaml().map_err(Failure::invalid)?;
    if converted.is_empty() {
        output::remark(&report::diagnostics(&warnings));
        return Err(Failure::invalid("the input holds no Provisioner, NodePool or template that can be converted"));
    }
    for (old, new) in manifests.definitions.renamed_classes() {
        let message = format!("another template has its name, so it becomes the NodeTemplate {new}");
        warnings.push(Diagnostic::warning(format!("EC2NodeClass/{old}"), "Renamed", message));
    }
    for overlay in manifests.definitions.overlays().iter().filter(|it| !NodeOverlay::price_rules([*it]).is_empty()) {
        let object = format!("NodeOverlay/{}", overlay.metadata.name.as_deref().unwrap_or_default());
        warnings.push(Diagnostic::warning(
            object,
            "NotConverted",
            "no template can hold its price: keep it, and Mullion reads it",
        ));
    }
    let differences = manifests.definitions.differences().into_iter();
    warnings.extend(differences.map(Diagnostic::from));
    warnings.extend(label_warnings(&manifests));
    output::verbatim(converted)?;
    output::remark(&report::diagnostics(&warnings));
    Ok(ExitCode::SUCCESS)
}

/// One for each workload and label that it selects on, and that converted pools do not give their nodes.
fn label_warnings(manifests: &Manifests) -> Vec<Diagnostic> {
    let changes = manifests.definitions.label_changes();
    let mut warnings = Vec::new();
    for (object, spec) in manifests.specs() {
        for (_, advice) in changes.iter().filter(|(label, _)| spec.depends_on_label(label)) {
            warnings.push(Diagnostic::warning(&object, "LabelWillChange", advice));
        }
    }
    for (object, labels) in manifests.labels_in_unexpanded() {
        let advice = labels.iter().filter_map(|label| changes.get(label.as_str()));
        warnings.extend(advice.map(|advice| Diagnostic::warning(object, "LabelWillChange", advice)));
    }
    warnings
}
