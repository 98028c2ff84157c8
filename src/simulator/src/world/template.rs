//! What like pods have in common, worked out once.

use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use mullion_api::lower::Lowerer;
use mullion_model as model;

use crate::time::{Millis, SECOND};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const DEFAULT_GRACE_SECONDS: i64 = 30;
/// What the scheduler's scores assume of a pod that requests no CPU, or no memory.
const DEFAULT_REQUESTS: [i64; 2] = [100, 200 << 20];

#[derive(Default)]
pub(super) struct Template {
    /// Counts up from zero.
    pub id: usize,
    /// A pod without a name, a node, volumes or a status.
    pub object: core::Pod,
    /// That pod, lowered.
    pub model: model::Pod,
    pub images: Vec<Arc<str>>,
    pub grace: Millis,
    pub deletion_cost: i32,
    /// Its CPU and memory as the scheduler scores them.
    pub scored: [i64; 2],
}

#[derive(Default)]
pub(super) struct Templates {
    lowerer: Lowerer,
    pub all: Vec<Rc<Template>>,
}

impl Templates {
    /// Takes what a pod has in common with others like it. The last template serves again if it is the same.
    pub fn add(&mut self, pod: core::Pod) -> Rc<Template> {
        let ObjectMeta { namespace, labels, annotations, owner_references, .. } = pod.metadata;
        let namespace = Some(namespace.unwrap_or_else(|| "default".into()));
        let metadata = ObjectMeta { namespace, labels, annotations, owner_references, ..ObjectMeta::default() };
        let spec = core::PodSpec { node_name: None, volumes: None, ..pod.spec.unwrap_or_default() };
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let images = containers.map(|container| container.image.as_deref().unwrap_or_default().into()).collect();
        let grace = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS).clamp(0, 1 << 32) * SECOND;
        let deletion_cost = metadata.annotations.as_ref().and_then(|all| all.get(DELETION_COST)?.parse().ok());
        let object = core::Pod { metadata, spec: Some(spec), status: None };
        if let Some(last) = self.all.last().filter(|last| last.object == object) {
            return last.clone();
        }
        let model = self.lowerer.pod(&object, Timestamp::UNIX_EPOCH).map(|lowered| lowered.pod).unwrap_or_default();
        let requests = [model.spec.requests.cpu, model.spec.requests.memory];
        let scored = [0, 1].map(|index| if requests[index] > 0 { requests[index] } else { DEFAULT_REQUESTS[index] });
        let (id, deletion_cost) = (self.all.len(), deletion_cost.unwrap_or(0));
        self.all.push(Rc::new(Template { id, object, model, images, grace, deletion_cost, scored }));
        self.all[id].clone()
    }
}

/// The pod that a template stands for.
pub(super) fn pod_of(namespace: &str, template: &core::PodTemplateSpec) -> core::Pod {
    let metadata =
        ObjectMeta { namespace: Some(namespace.to_owned()), ..template.metadata.clone().unwrap_or_default() };
    core::Pod { metadata, spec: template.spec.clone(), status: None }
}

pub(super) fn set_owner(pod: &mut core::Pod, kind: &str, name: &str) {
    let (kind, name, uid) = (kind.to_owned(), name.to_owned(), name.to_owned());
    let owner = OwnerReference { kind, name, uid, controller: Some(true), ..OwnerReference::default() };
    pod.metadata.owner_references = Some(vec![owner]);
}

/// The names of the claims that a pod mounts.
pub(super) fn claims(spec: Option<&core::PodSpec>) -> Vec<String> {
    let volumes = spec.into_iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone())).collect()
}
