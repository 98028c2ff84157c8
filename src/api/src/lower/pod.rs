//! Pods and DaemonSets. Equal parts of them are shared, which saves memory and lets the planner compare pointers.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mullion_model::{DaemonSet, Labels, Pod, PodKind, PodSpec, Work, names};

use super::{Admission, Draft, Interner};
use crate::Fault;

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// A pod, with what the model leaves to its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoweredPod {
    /// The pod.
    pub pod: Pod,
    /// Whether kube-scheduler has tried it and found no node.
    pub unschedulable: bool,
    /// When `pod.protected_by` lapses, if its annotation gives a duration.
    pub protected_until: Option<Timestamp>,
}

/// Lowers pods, and remembers their shared parts.
#[derive(Clone, Debug, Default)]
pub struct Lowerer {
    pub(crate) texts: Interner<str>,
    pub(crate) labels: Interner<Labels>,
    pub(crate) specs: Interner<PodSpec>,
}

impl Lowerer {
    /// Lowers a pod that the API server has admitted, unless it has finished.
    ///
    /// A spec that cannot be read says so in [`PodSpec::unsupported`].
    pub fn pod(&mut self, pod: &core::Pod, now: Timestamp) -> Option<LoweredPod> {
        let status = pod.status.as_ref();
        if matches!(status.and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed")) {
            return None;
        }
        let spec = pod.spec.as_ref()?;
        let mut lowered = self.outline(&pod.metadata, spec, status, now);
        let Pod { namespace, labels, kind, node, .. } = &lowered.pod;
        let draft = Draft::read(namespace, labels, spec, status);
        let mut spec = draft.unwrap_or_else(|fault| Draft::unreadable(spec, &fault)).finish();
        if *kind == PodKind::Daemon && node.is_some() {
            // It only names the pod's own node, and would make every such pod differ.
            spec.node_terms = Vec::new();
        }
        lowered.pod.spec = self.specs.share(spec);
        Some(lowered)
    }

    /// Lowers a DaemonSet to the pod that it would make.
    pub fn daemon_set(&mut self, set: &apps::DaemonSet, admission: &Admission) -> Result<DaemonSet, Fault> {
        let template = set.spec.as_ref().map(|spec| &spec.template);
        let missing = || Fault::new("spec.template.spec", "a pod spec is required");
        let spec = template.and_then(|template| template.spec.as_ref()).ok_or_else(missing)?;
        let namespace = self.texts.share_text(namespace_of(&set.metadata));
        let labels = self.shared_labels(template.and_then(|template| template.metadata.as_ref()));
        let draft = Draft::read(&namespace, &labels, spec, None).map_err(|fault| fault.within("spec.template.spec"))?;
        let spec = self.specs.share(admission.admit_daemon(&namespace, draft));
        Ok(DaemonSet { namespace, name: set.metadata.name.clone().unwrap_or_default(), labels, spec })
    }

    /// Forgets the parts that no pod uses any more. Call it now and then.
    pub fn sweep(&mut self) {
        self.texts.sweep();
        self.labels.sweep();
        self.specs.sweep();
    }

    /// All of a pod but its `spec`.
    pub(crate) fn outline(
        &mut self,
        metadata: &ObjectMeta,
        spec: &core::PodSpec,
        status: Option<&core::PodStatus>,
        now: Timestamp,
    ) -> LoweredPod {
        let (namespace, name) = (namespace_of(metadata), metadata.name.clone().unwrap_or_default());
        let owners = || metadata.owner_references.iter().flatten();
        let owner = owners().find(|owner| owner.controller == Some(true)).or_else(|| owners().next());
        let annotation = |key: &str| metadata.annotations.as_ref()?.get(key).map(String::as_str);
        let kind = match owner.map(|owner| owner.kind.as_str()) {
            Some("DaemonSet") => PodKind::Daemon,
            Some("Node") => PodKind::Static,
            _ if annotation(MIRROR_ANNOTATION).is_some() => PodKind::Static,
            _ => PodKind::Workload,
        };
        let condition = |kind: &str| status?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind);
        let started = status.and_then(|status| status.start_time.as_ref()).map(|time| time.0);
        let (protected_by, protected_until) = protection(annotation, started, now);
        let ends = matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure"));
        let work = match (annotation(names::SAFE_TO_EVICT), owner) {
            (Some("true"), _) => Work::Repeatable,
            (Some("false"), _) => Work::Unsafe,
            (_, None) => Work::Unowned,
            (_, Some(owner)) if ends || owner.kind == "Job" => Work::Job,
            _ => Work::Repeatable,
        };
        let mut node = |name: Option<&String>| name.filter(|name| !name.is_empty()).map(|it| self.texts.share_text(it));
        let pod = Pod {
            node: node(spec.node_name.as_ref()),
            reserved: node(status.and_then(|status| status.nominated_node_name.as_ref())),
            namespace: self.texts.share_text(namespace),
            labels: self.shared_labels(Some(metadata)),
            spec: self.specs.share_ref(&PodSpec::default()),
            claims: spec.volumes.iter().flatten().filter_map(|volume| claim_name(&name, volume)).collect(),
            kind,
            owner: owner.map(|owner| self.texts.share_text(&[&owner.kind, "/", namespace, "/", &owner.name].concat())),
            ready: condition("Ready").is_some_and(|ready| ready.status == "True"),
            terminating: metadata.deletion_timestamp.is_some(),
            protected_by,
            work,
            name,
        };
        let refused = condition("PodScheduled").is_some_and(|it| it.reason.as_deref() == Some("Unschedulable"));
        LoweredPod { unschedulable: refused && pod.node.is_none(), pod, protected_until }
    }

    fn shared_labels(&mut self, metadata: Option<&ObjectMeta>) -> Arc<Labels> {
        self.labels.share_ref(metadata.and_then(|metadata| metadata.labels.as_ref()).unwrap_or(&Labels::new()))
    }
}

/// The annotation that protects a pod now, and when it lapses. A duration counts from the pod's start.
fn protection<'a>(
    annotation: impl Fn(&str) -> Option<&'a str>,
    started: Option<Timestamp>,
    now: Timestamp,
) -> (Option<&'static str>, Option<Timestamp>) {
    let always = [names::DO_NOT_DISRUPT, names::DO_NOT_EVICT].into_iter().find(|key| annotation(key) == Some("true"));
    let duration = annotation(names::DO_NOT_DISRUPT).and_then(|text| text.parse::<SignedDuration>().ok());
    match duration.filter(|duration| always.is_none() && duration.is_positive()) {
        None => (always, None),
        Some(duration) => match started.and_then(|started| started.checked_add(duration).ok()) {
            Some(end) if end <= now => (None, None),
            end => (Some(names::DO_NOT_DISRUPT), end),
        },
    }
}

fn claim_name(pod: &str, volume: &core::Volume) -> Option<String> {
    let ephemeral = || volume.ephemeral.as_ref().map(|_| format!("{pod}-{}", volume.name));
    volume.persistent_volume_claim.as_ref().map(|claim| claim.claim_name.clone()).or_else(ephemeral)
}

pub(crate) fn namespace_of(metadata: &ObjectMeta) -> &str {
    metadata.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default")
}
