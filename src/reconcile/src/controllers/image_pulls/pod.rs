//! The pod that makes a kubelet pull images. The chart's admission policy allows the controller no other.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use mullion_model::names;
use serde_json::json;

use crate::state::nodes::NodeRecord;
use crate::state::pods::IMAGE_PULL;

/// No image has this program, so a container fails as soon as its image is there, and nothing of the image runs.
const NO_SUCH_PROGRAM: &str = "/mullion-pulls-this-image-and-runs-nothing";

/// The same for every leader, so that one finds the pod of another.
pub(super) fn name(node: &NodeRecord, images: &[Arc<str>]) -> String {
    let mut hasher = DefaultHasher::new();
    (node.name(), &node.meta.uid, images).hash(&mut hasher);
    format!("pull-{:016x}", hasher.finish())
}

pub(super) fn new(namespace: &str, node: &NodeRecord, images: &[Arc<str>], timeout: Duration) -> Option<Pod> {
    let container = |(index, image)| json!({"name": format!("image-{index}"), "image": image, "imagePullPolicy": "IfNotPresent", "command": [NO_SUCH_PROGRAM]});
    let pod = json!({
        "metadata": {
            "name": name(node, images),
            "namespace": namespace,
            "labels": {IMAGE_PULL: "true"},
            // So it goes with the node, and no drain waits for it.
            "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name(), "uid": node.meta.uid, "controller": true}],
        },
        "spec": {
            "nodeName": node.name(),
            // On Windows this gets it the address without which it has no sandbox, and pulls nothing.
            "nodeSelector": {names::OS: node.node.labels.get(names::OS)?},
            "tolerations": [{"operator": "Exists"}],
            "serviceAccountName": "image-pulls",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            // The chart names the class after the namespace. It is below every other, so any pod may preempt this one.
            "priorityClassName": namespace,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": timeout.as_secs().max(1),
            "terminationGracePeriodSeconds": 0,
            "containers": Vec::from_iter(images.iter().enumerate().map(container)),
        },
    });
    serde_json::from_value(pod).ok()
}
