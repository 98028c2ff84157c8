//! Admission, written back into the pod spec, for a simulated API server to store.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use mullion_model::{Labels, Operator, Requirement, Resources, Toleration, names};

use super::{Admission, Draft};

impl Admission {
    /// Admits a pod spec, or that of a DaemonSet's pods. The first container then has all the requests, and containers
    /// keep only what bears on scheduling. A spec that cannot be read is left as it is.
    pub(crate) fn apply(&self, namespace: &str, labels: &Labels, spec: &mut core::PodSpec, is_daemon: bool) {
        let Ok(draft) = Draft::read(namespace, labels, spec, None) else { return };
        let admitted = if is_daemon { self.admit_daemon(namespace, draft) } else { self.admit(namespace, draft) };
        let requests = admitted.requests.iter().filter(|(name, _)| *name != names::PODS);
        let requests = requests.map(|(name, amount)| (name.to_owned(), Quantity(Resources::format(name, amount))));
        let mut resources =
            Some(core::ResourceRequirements { requests: Some(requests.collect()), ..Default::default() });
        for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
            let core::Container { name, image, ports, restart_policy, security_context, .. } =
                std::mem::take(container);
            let resources = resources.take();
            *container = core::Container {
                name,
                image,
                ports,
                restart_policy,
                security_context,
                resources,
                ..Default::default()
            };
        }
        (spec.resources, spec.overhead, spec.runtime_class_name) = (None, None, None);
        spec.priority = Some(admitted.priority);
        spec.node_selector = Some(admitted.node_selector.iter().filter_map(equality).collect());
        spec.tolerations = Some(admitted.tolerations.into_iter().map(toleration).collect());
    }
}

fn equality(requirement: &Requirement) -> Option<(String, String)> {
    let Operator::In(values) = &requirement.operator else { return None };
    Some((requirement.key.clone(), values.first()?.clone()))
}

fn toleration(Toleration { key, value, effect }: Toleration) -> core::Toleration {
    let operator = Some(if value.is_some() { "Equal" } else { "Exists" }.to_owned());
    let effect = effect.map(|effect| effect.as_str().to_owned());
    core::Toleration { key, operator, value, effect, toleration_seconds: None }
}
