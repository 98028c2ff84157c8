//! Pods that are yet to be made: a template, and how many of it are wanted.

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::autoscaler::Bounds;
use super::custom;
use super::kinds::Kind;
use crate::manifest::{Diagnostics, Document};

/// What every kind of workload comes down to.
pub(super) struct Workload {
    pub metadata: ObjectMeta,
    pub template: core::PodTemplateSpec,
    /// Where the template's pod spec is.
    pub spec_path: &'static str,
    pub wanted: i32,
    /// Where that number is.
    pub wanted_path: &'static str,
    /// Whether that number is more than a default, which an autoscaler would overrule.
    pub is_stated: bool,
    /// Those of a workload that is its own autoscaler.
    pub bounds: Option<Bounds>,
    pub loan: Option<Loan>,
    pub first_index: i32,
    /// Why a restart of a Deployment would take its old pod down first.
    pub surge_obstacle: Option<&'static str>,
    pub claim_templates: Vec<core::PersistentVolumeClaim>,
}

/// The workload in the same namespace whose template a Rollout uses.
#[derive(Clone)]
pub(super) struct Loan {
    pub kind: String,
    pub name: String,
    /// Whether the Rollout scales that workload to zero.
    pub stops_lender: bool,
}

impl Workload {
    /// `None` means that errors were reported.
    pub fn decode(kind: Kind, document: &Document, diagnostics: &mut Diagnostics) -> Option<Self> {
        Some(match kind {
            Kind::Deployment => {
                let apps::Deployment { metadata, spec, .. } = document.decode(diagnostics)?;
                let spec = spec.unwrap_or_default();
                let surge_obstacle = crate::lower::surge_obstacle(&spec);
                let mut workload = Self { surge_obstacle, ..Self::new(metadata, spec.template, spec.replicas) };
                workload.label_revision(REVISION_LABEL);
                workload
            }
            Kind::StatefulSet => {
                let apps::StatefulSet { metadata, spec, .. } = document.decode(diagnostics)?;
                let spec = spec.unwrap_or_default();
                let first_index = spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0);
                let claim_templates = spec.volume_claim_templates.unwrap_or_default();
                Self { first_index, claim_templates, ..Self::new(metadata, spec.template, spec.replicas) }
            }
            Kind::ReplicaSet => {
                let apps::ReplicaSet { metadata, spec, .. } = document.decode(diagnostics)?;
                let spec = spec.unwrap_or_default();
                Self::new(metadata, spec.template.unwrap_or_default(), spec.replicas)
            }
            Kind::ReplicationController => {
                let core::ReplicationController { metadata, spec, .. } = document.decode(diagnostics)?;
                let spec = spec.unwrap_or_default();
                Self::new(metadata, spec.template.unwrap_or_default(), spec.replicas)
            }
            Kind::Job => {
                let batch::Job { metadata, spec, status } = document.decode(diagnostics)?;
                Self::job(metadata, spec.unwrap_or_default(), &status.unwrap_or_default())
            }
            Kind::CronJob => {
                let batch::CronJob { metadata, spec, .. } = document.decode(diagnostics)?;
                let spec = spec.unwrap_or_default();
                let run = Self::job(metadata, spec.job_template.spec.unwrap_or_default(), &batch::JobStatus::default());
                Self {
                    wanted: if spec.suspend == Some(true) { 0 } else { run.wanted },
                    spec_path: "spec.jobTemplate.spec.template.spec",
                    wanted_path: "spec.jobTemplate.spec.parallelism",
                    ..run
                }
            }
            Kind::DaemonSet => {
                let apps::DaemonSet { metadata, spec, .. } = document.decode(diagnostics)?;
                Self::new(metadata, spec.unwrap_or_default().template, Some(0))
            }
            _ => custom::decode(kind, document, diagnostics)?,
        })
    }

    pub fn new(metadata: ObjectMeta, template: core::PodTemplateSpec, replicas: Option<i32>) -> Self {
        let wanted = if metadata.deletion_timestamp.is_some() { 0 } else { replicas.unwrap_or(1) };
        Self {
            metadata,
            template,
            spec_path: "spec.template.spec",
            wanted,
            wanted_path: "spec.replicas",
            is_stated: replicas.is_some(),
            bounds: None,
            loan: None,
            first_index: 0,
            surge_obstacle: None,
            claim_templates: Vec::new(),
        }
    }

    /// A Job wants the pods that run at one time.
    pub fn job(metadata: ObjectMeta, spec: batch::JobSpec, status: &batch::JobStatus) -> Self {
        let ends = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];
        let has_ended = status.conditions.iter().flatten().any(|it| it.status == "True" && ends.contains(&&*it.type_));
        let succeeded = status.succeeded.unwrap_or(0);
        let left = match spec.completions {
            _ if has_ended || spec.suspend == Some(true) => 0,
            Some(completions) => completions.saturating_sub(succeeded).max(0),
            None if succeeded > 0 => 0,
            None => i32::MAX,
        };
        let wanted = spec.parallelism.unwrap_or(1).min(left);
        let mut job = Self { wanted_path: "spec.parallelism", ..Self::new(metadata, spec.template, Some(wanted)) };
        job.label_with_name(&["job-name", "batch.kubernetes.io/job-name"]);
        job
    }

    /// Adds labels that the workload's controller would, with the workload's name for their value.
    pub fn label_with_name(&mut self, keys: &[&str]) {
        let labels = self.template.metadata.get_or_insert_default().labels.get_or_insert_default();
        for key in keys {
            labels.entry((*key).to_owned()).or_insert_with(|| self.metadata.name.clone().unwrap_or_default());
        }
    }

    /// Adds the label that names the pods' revision, if a rule goes by it.
    pub fn label_revision(&mut self, label: &str) {
        if self.matches_on(label) {
            self.label_with_name(&[label]);
        }
    }

    fn matches_on(&self, label: &str) -> bool {
        let Some(spec) = &self.template.spec else { return false };
        let spreads = spec.topology_spread_constraints.iter().flatten().map(|spread| &spread.match_label_keys);
        let terms = spec.affinity.iter().flat_map(|affinity| {
            let near = affinity.pod_affinity.iter().map(|it| &it.required_during_scheduling_ignored_during_execution);
            let apart = affinity.pod_anti_affinity.iter();
            near.chain(apart.map(|it| &it.required_during_scheduling_ignored_during_execution)).flatten().flatten()
        });
        let keys = spreads.chain(terms.flat_map(|term| [&term.match_label_keys, &term.mismatch_label_keys]));
        keys.flatten().flatten().any(|key| key == label)
    }
}

/// The label that tells a Deployment's pods from those of its other revisions, and of other Deployments.
const REVISION_LABEL: &str = "pod-template-hash";
