//! What pods say of images.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodSpec};

/// Like pods share one list.
#[derive(Default)]
pub(super) struct ImageLists(HashSet<Arc<[Arc<str>]>>);

impl ImageLists {
    pub(super) fn of(&mut self, spec: &PodSpec) -> Arc<[Arc<str>]> {
        let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
        let pulled = containers.filter(|it| it.image_pull_policy.as_deref() != Some("Never"));
        let images: Vec<Arc<str>> = pulled.filter_map(|it| Some(it.image.as_deref()?.into())).collect();
        self.0.get(&*images).cloned().unwrap_or_else(|| {
            let shared: Arc<[_]> = images.into();
            self.0.insert(shared.clone());
            shared
        })
    }

    pub(super) fn sweep(&mut self) {
        self.0.retain(|list| Arc::strong_count(list) > 1);
    }
}

/// Whether the kubelet has pulled each of the pod's images, or has failed to.
pub(super) fn has_pulled(pod: &Pod) -> bool {
    let statuses = pod.status.as_ref().and_then(|status| status.container_statuses.as_deref()).unwrap_or_default();
    let is_over = |status: &ContainerStatus| {
        let waiting = status.state.as_ref().and_then(|state| state.waiting.as_ref());
        waiting.is_none_or(|it| !matches!(it.reason.as_deref(), None | Some("ContainerCreating" | "PodInitializing")))
    };
    !statuses.is_empty() && statuses.iter().all(is_over)
}
