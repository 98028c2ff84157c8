//! Recognising a Karpenter that serves the `v1alpha5` kinds itself.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

/// The first release without those kinds.
const FIRST_WITHOUT: (u32, u32) = (0, 33);

/// Whether the pod is such a Karpenter's controller. One whose version cannot be told is taken to be.
pub(crate) fn serves_old_kinds(pod: &Pod) -> bool {
    let is_labelled = pod.labels().get("app.kubernetes.io/name").is_some_and(|name| name == "karpenter");
    let images =
        || pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|container| container.image.as_deref());
    let controller = images().find(|image| image.contains("karpenter/controller"));
    let controller = controller.or_else(|| images().next().filter(|_| is_labelled));
    controller.is_some_and(|image| version(image).is_none_or(|version| version < FIRST_WITHOUT))
}

fn version(image: &str) -> Option<(u32, u32)> {
    let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
    let mut numbers = tag.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_karpenter_known_to_be_newer_is_harmless() {
        let cases = [
            ("", "registry.invalid/karpenter/controller:v0.31.5@sha256:ab", true),
            ("", "registry.invalid/karpenter/controller:v0.32.10", true),
            ("", "registry.invalid/karpenter/controller:v0.33.0", false),
            ("karpenter", "registry.invalid/karpenter/controller:1.14.1@sha256:ab", false),
            ("karpenter", "registry.invalid:5000/mirror@sha256:ab", true),
            ("karpenter", "registry.invalid/mirror:1.5.0", false),
            ("web", "registry.invalid/web:0.1.0", false),
        ];
        for (name, image, expected) in cases {
            let metadata = json!({"labels": {"app.kubernetes.io/name": name}});
            let pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "a", "image": image}]}});
            assert_eq!(serves_old_kinds(&serde_json::from_value(pod).unwrap()), expected, "{image}");
        }
    }
}
