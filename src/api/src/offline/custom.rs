//! The workloads of other projects that make pods from a template: Argo Rollouts, KEDA and Actions Runner Controller.

use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use mullion_model::Pod;

use super::autoscaler::Bounds;
use super::kinds::Kind;
use super::workload::{Loan, Workload};
use crate::manifest::{Diagnostics, Document, Fields};

/// The label that tells a Rollout's pods from those of its other revisions, and from a Deployment's.
pub(super) const ROLLOUT_LABEL: &str = "rollouts-pod-template-hash";

/// The label in which a runner's pod names its set. Its owner is several steps away from that.
const RUNNER_LABELS: [(&str, &str); 3] = [
    ("AutoscalingRunnerSet", "actions.github.com/scale-set-name"),
    ("RunnerDeployment", "runner-deployment-name"),
    ("RunnerSet", "runnerset-name"),
];

/// `None` means that errors were reported.
pub(super) fn decode(kind: Kind, document: &Document, diagnostics: &mut Diagnostics) -> Option<Workload> {
    let mut fields = Fields::new(document, diagnostics);
    let mut workload = match kind {
        Kind::Rollout => rollout(&mut fields),
        Kind::ScaledJob => scaled_job(&mut fields),
        Kind::AutoscalingRunnerSet => runner_scale_set(&mut fields),
        Kind::RunnerSet => runner_set(&mut fields),
        _ => runner_deployment(&mut fields),
    };
    if let Some((_, label)) = RUNNER_LABELS.iter().find(|(kind, _)| *kind == document.kind) {
        workload.label_with_name(&[label]);
    }
    fields.are_valid().then_some(workload)
}

/// The id of the set that a runner's pod belongs to.
pub(super) fn runner_set_of(pod: &Pod) -> Option<String> {
    let (kind, name) = RUNNER_LABELS.iter().find_map(|(kind, label)| Some((*kind, pod.labels.get(*label)?)))?;
    let is_listener = pod.owner.as_ref().is_some_and(|owner| owner.starts_with("AutoscalingListener/"));
    (!is_listener).then(|| [kind, "/", &pod.namespace, "/", name].concat())
}

fn replicated(fields: &mut Fields<'_>, template: core::PodTemplateSpec) -> Workload {
    Workload::new(fields.or_default("metadata"), template, fields.get("spec.replicas"))
}

fn rollout(fields: &mut Fields<'_>) -> Workload {
    let Some(name) = fields.get("spec.workloadRef.name") else {
        let template = fields.or_default("spec.template");
        let mut workload = replicated(fields, template);
        workload.label_revision(ROLLOUT_LABEL);
        return workload;
    };
    let kind = fields.get("spec.workloadRef.kind").unwrap_or_else(|| "Deployment".to_owned());
    let stops_lender = fields.get::<String>("spec.workloadRef.scaleDown").is_some_and(|when| when != "never");
    Workload { loan: Some(Loan { kind, name, stops_lender }), ..replicated(fields, core::PodTemplateSpec::default()) }
}

fn scaled_job(fields: &mut Fields<'_>) -> Workload {
    let spec: batch::JobSpec = fields.or_default("spec.jobTargetRef");
    let mut job = Workload::job(fields.or_default("metadata"), spec, &batch::JobStatus::default());
    job.label_with_name(&["scaledjob.keda.sh/name"]);
    (job.spec_path, job.wanted_path) = ("spec.jobTargetRef.template.spec", "spec.jobTargetRef.parallelism");
    Workload { bounds: Some(Bounds::of_keda(fields)), is_stated: false, ..job }
}

fn runner_scale_set(fields: &mut Fields<'_>) -> Workload {
    let bounds = Bounds::read(fields, ["spec.minRunners", "spec.maxRunners"], 0, None);
    let set = Workload::new(fields.or_default("metadata"), fields.or_default("spec.template"), None);
    Workload { bounds: Some(bounds), ..set }
}

/// A StatefulSet's spec, but the template may leave the runner's container out.
fn runner_set(fields: &mut Fields<'_>) -> Workload {
    let mut template: core::PodTemplateSpec = fields.or_default("spec.template");
    container(template.spec.get_or_insert_default(), "runner");
    Workload { claim_templates: fields.or_default("spec.volumeClaimTemplates"), ..replicated(fields, template) }
}

/// Its template mixes the fields of a pod, of the runner's container and of Docker's.
fn runner_deployment(fields: &mut Fields<'_>) -> Workload {
    let mut spec = core::PodSpec {
        containers: fields.or_default("spec.template.spec.containers"),
        init_containers: fields.get("spec.template.spec.initContainers"),
        node_selector: fields.get("spec.template.spec.nodeSelector"),
        affinity: fields.get("spec.template.spec.affinity"),
        tolerations: fields.get("spec.template.spec.tolerations"),
        topology_spread_constraints: fields.get("spec.template.spec.topologySpreadConstraints"),
        priority_class_name: fields.get("spec.template.spec.priorityClassName"),
        runtime_class_name: fields.get("spec.template.spec.runtimeClassName"),
        volumes: fields.get("spec.template.spec.volumes"),
        ..core::PodSpec::default()
    };
    let runner = container(&mut spec, "runner");
    runner.image = runner.image.take().or(fields.get("spec.template.spec.image"));
    runner.resources = runner.resources.take().or(fields.get("spec.template.spec.resources"));
    let has_docker = fields.get("spec.template.spec.dockerEnabled") != Some(false)
        && fields.get("spec.template.spec.dockerdWithinRunnerContainer") != Some(true)
        && fields.get::<String>("spec.template.spec.containerMode").as_deref() != Some("kubernetes");
    if has_docker {
        let docker = container(&mut spec, "docker");
        docker.resources = docker.resources.take().or(fields.get("spec.template.spec.dockerdContainerResources"));
    }
    spec.containers.extend(fields.or_default::<Vec<core::Container>>("spec.template.spec.sidecarContainers"));
    let template = core::PodTemplateSpec { metadata: fields.get("spec.template.metadata"), spec: Some(spec) };
    replicated(fields, template)
}

/// The container of this name, which is added if it is not there.
fn container<'a>(spec: &'a mut core::PodSpec, name: &str) -> &'a mut core::Container {
    let index = spec.containers.iter().position(|container| container.name == name).unwrap_or_else(|| {
        spec.containers.push(core::Container { name: name.to_owned(), ..core::Container::default() });
        spec.containers.len() - 1
    });
    &mut spec.containers[index]
}
