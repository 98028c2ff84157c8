//! Which of Kubernetes' kinds bear on a plan.

use crate::manifest::{Diagnostic, Document, misspelling_of, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Pod,
    Deployment,
    StatefulSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    DaemonSet,
    Rollout,
    ScaledJob,
    AutoscalingRunnerSet,
    RunnerDeployment,
    RunnerSet,
    PodAutoscaler,
    ScaledObject,
    RunnerAutoscaler,
    Node,
    CsiNode,
    Machine,
    Namespace,
    Claim,
    Volume,
    StorageClass,
    Budget,
    RuntimeClass,
    LimitRange,
    PriorityClass,
}

const KINDS: [(&str, &str, Kind); 19] = [
    ("v1", "Pod", Kind::Pod),
    ("apps/v1", "Deployment", Kind::Deployment),
    ("apps/v1", "StatefulSet", Kind::StatefulSet),
    ("apps/v1", "ReplicaSet", Kind::ReplicaSet),
    ("v1", "ReplicationController", Kind::ReplicationController),
    ("batch/v1", "Job", Kind::Job),
    ("batch/v1", "CronJob", Kind::CronJob),
    ("apps/v1", "DaemonSet", Kind::DaemonSet),
    ("v1", "Node", Kind::Node),
    ("storage.k8s.io/v1", "CSINode", Kind::CsiNode),
    ("mullion.sh/v1alpha1", "Machine", Kind::Machine),
    ("v1", "Namespace", Kind::Namespace),
    ("v1", "PersistentVolumeClaim", Kind::Claim),
    ("v1", "PersistentVolume", Kind::Volume),
    ("storage.k8s.io/v1", "StorageClass", Kind::StorageClass),
    ("policy/v1", "PodDisruptionBudget", Kind::Budget),
    ("node.k8s.io/v1", "RuntimeClass", Kind::RuntimeClass),
    ("v1", "LimitRange", Kind::LimitRange),
    ("scheduling.k8s.io/v1", "PriorityClass", Kind::PriorityClass),
];

/// The workloads and autoscalers of which only some fields are read. Another version of one is passed over.
const PARTLY_READ: [(&str, &str, Kind); 11] = [
    ("argoproj.io/v1alpha1", "Rollout", Kind::Rollout),
    ("keda.sh/v1alpha1", "ScaledJob", Kind::ScaledJob),
    ("keda.sh/v1alpha1", "ScaledObject", Kind::ScaledObject),
    ("actions.github.com/v1alpha1", "AutoscalingRunnerSet", Kind::AutoscalingRunnerSet),
    ("actions.summerwind.dev/v1alpha1", "RunnerDeployment", Kind::RunnerDeployment),
    ("actions.summerwind.dev/v1alpha1", "RunnerSet", Kind::RunnerSet),
    ("actions.summerwind.dev/v1alpha1", "HorizontalRunnerAutoscaler", Kind::RunnerAutoscaler),
    ("autoscaling/v1", "HorizontalPodAutoscaler", Kind::PodAutoscaler),
    ("autoscaling/v2", "HorizontalPodAutoscaler", Kind::PodAutoscaler),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", Kind::PodAutoscaler),
    ("autoscaling/v2beta2", "HorizontalPodAutoscaler", Kind::PodAutoscaler),
];

impl Kind {
    /// The kind, if it is one that we read, and what deserves a word about how it is named.
    pub fn of(document: &Document) -> (Option<Self>, Option<Diagnostic>) {
        // The groups of custom resources have a dot, and may use any name for their kinds.
        let group = document.group();
        let is_ours = |version: &str| !group.contains('.') || version.starts_with(&format!("{group}/"));
        let is_named = |(_, name, _): &&(&str, &str, Self)| *name == document.kind;
        let partly_read = || PARTLY_READ.iter().filter(is_named).find(|(version, ..)| *version == document.api_version);
        match KINDS.iter().find(is_named).or_else(partly_read) {
            Some((version, _, kind)) if *version == document.api_version => (Some(*kind), None),
            Some((version, name, kind)) if is_ours(version) && *kind != Self::Machine => {
                let written = quoted(&document.api_version);
                let refusal = document.error("apiVersion", format!("{written} does not serve {name}: use {version}"));
                // `helm template` falls back to the old versions when it has no cluster to ask.
                let is_old = document.api_version.contains("/v1beta");
                if is_old { (Some(*kind), Some(refusal.into_warning("RemovedVersion"))) } else { (None, Some(refusal)) }
            }
            _ => {
                let served = KINDS.iter().chain(PARTLY_READ.iter().filter(|_| !group.contains('.')));
                let served = served.filter(|(version, ..)| *version == document.api_version);
                let meant = misspelling_of(&document.kind, served.map(|(_, name, _)| *name));
                let misspelt = |meant| format!("there is no kind {}; did you mean `{meant}`?", quoted(&document.kind));
                (None, meant.map(|meant| document.error("kind", misspelt(meant))))
            }
        }
    }

    /// Whether it makes pods from a template.
    pub fn is_workload(self) -> bool {
        use Kind::*;
        matches!(self, Deployment | StatefulSet | ReplicaSet | ReplicationController | Job | CronJob | DaemonSet)
            || matches!(self, Rollout | ScaledJob | AutoscalingRunnerSet | RunnerDeployment | RunnerSet)
    }

    pub fn is_namespaced(self) -> bool {
        use Kind::*;
        !matches!(self, Node | CsiNode | Machine | Namespace | Volume | StorageClass | RuntimeClass | PriorityClass)
    }
}

/// Whether it is a Helm hook that neither `helm install` nor `helm upgrade` creates, such as a test.
pub(super) fn is_idle_hook(document: &Document) -> bool {
    let is_idle = |event: &str| event.starts_with("test") || event.ends_with("-delete") || event.ends_with("-rollback");
    let events = document.text(&["metadata", "annotations", "helm.sh/hook"]);
    events.is_some_and(|events| events.split(',').map(str::trim).all(is_idle)) && !document.is_stored()
}
