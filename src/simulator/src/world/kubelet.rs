//! Kubelets: they register, pull each image once, and start pods.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::core::ObjectMeta;
use mullion_api::provisioner::NodeTaint;
use mullion_model::{self as model, Effect, Taint, names};
use mullion_reconcile::event::Failure;

use super::api;
use super::cloud::InstanceId;
use super::nodes::Node;
use super::pods::{Pod, PodId};
use super::template::Template;
use super::{Happening, World};
use crate::results::End;
use crate::time::millis;

impl World {
    /// The node is just what its Machine expected. Start-up taints have come and gone within the boot time.
    pub(super) fn register(&mut self, id: InstanceId) {
        let instance = self.cloud.get_mut(id);
        let Some(machine) = instance.machine.as_ref().filter(|_| instance.is_running()) else { return };
        let unregistered =
            Taint { key: names::UNREGISTERED_TAINT.into(), value: String::new(), effect: Effect::NoSchedule };
        let node = model::Node {
            name: instance.record.name.clone(),
            labels: machine.metadata.labels.clone().unwrap_or_default(),
            taints: machine.spec.taints.iter().map(NodeTaint::to_model).chain([unregistered]).collect(),
            capacity: machine.spec.capacity.0.clone(),
            allocatable: machine.spec.allocatable.0.clone(),
            volume_limits: machine.spec.volume_limit.iter().map(|limit| (names::EBS_DRIVER.into(), *limit)).collect(),
            ..model::Node::default()
        };
        instance.record.become_usable(self.clock.now);
        let images = instance.images.clone();
        self.add_node(id, node, ObjectMeta::default());
        images.into_iter().for_each(|image| self.nodes.add_image(id, image));
    }

    /// Starts a pod that has been bound, or else the pulls that it waits for.
    pub(super) fn admit(&mut self, pod: PodId, id: InstanceId) {
        let (Some(template), Some(node)) = (self.pods.get(pod).map(|it| &it.template), self.nodes.all.get(&id)) else {
            return;
        };
        let lacking: Vec<_> = template.images.iter().filter(|image| !node.images.contains(*image)).cloned().collect();
        if lacking.is_empty() && self.pods.get(pod).is_some_and(|pod| pod.cannot_start) {
            self.delete_pod(pod, End::Finished, Some(0));
        } else if lacking.is_empty() && can_run(template, node) {
            self.make_ready(pod);
        }
        lacking.into_iter().for_each(|image| self.pull(id, image));
    }

    /// Takes a pod of the controller's, which names its node and a program that its images lack.
    pub fn create_bound_pod(&mut self, pod: core::Pod) -> Result<(), Failure> {
        let node = pod.spec.as_ref().and_then(|spec| self.nodes.find(spec.node_name.as_ref()?)).ok_or(Failure::Gone)?;
        let (name, template) = (api::name(&pod.metadata).to_owned(), self.pod_templates.add(pod));
        let id = self.create_pod(Pod { cannot_start: true, ..Pod::new(name, template, self.clock.now) });
        self.bind(id, node, self.clock.now);
        self.admit(id, node);
        Ok(())
    }

    pub fn delete_bound_pod(&mut self, name: &str) {
        let pods = self.nodes.all.values().flat_map(|node| &node.pods).copied();
        if let Some(id) =
            pods.into_iter().find(|id| self.pods.get(*id).is_some_and(|it| it.cannot_start && it.name == name))
        {
            self.delete_pod(id, End::Finished, Some(0));
        }
    }

    fn pull(&mut self, id: InstanceId, image: Arc<str>) {
        let (Some(node), pulls) = (self.nodes.all.get(&id), &mut self.cloud.get_mut(id).record.pulls) else { return };
        if !pulls.contains_key(&image) {
            pulls.insert(image.clone(), self.clock.now);
            let done = self.clock.now + millis(self.assumptions.pull_time.on(node.os));
            self.agenda.add(done, Happening::Pulled(id, image));
        }
    }

    pub(super) fn finish_pull(&mut self, id: InstanceId, image: Arc<str>) {
        let (Some(node), pulls) = (self.nodes.all.get(&id), &self.cloud.get(id).record.pulls) else { return };
        // A stop may have cut this pull short.
        if pulls.get(&image).is_none_or(|began| began + millis(self.assumptions.pull_time.on(node.os)) > self.clock.now)
        {
            return;
        }
        self.nodes.add_image(id, image);
        let pods = self.nodes.all.get(&id).into_iter().flat_map(|node| &node.pods).copied();
        let waiting: Vec<_> = pods.filter(|pod| self.pods.get(*pod).is_some_and(|pod| pod.is_waiting())).collect();
        waiting.into_iter().for_each(|pod| self.admit(pod, id));
    }

    /// The instance has stopped running, and so have its pods.
    pub(super) fn power_off(&mut self, id: InstanceId) {
        self.clear_node(id);
        self.mark_not_ready(id);
    }

    /// Removes a node's pods, and the DaemonSet pods that wait for it.
    pub(super) fn clear_node(&mut self, id: InstanceId) {
        let Some(node) = self.nodes.all.get(&id) else { return };
        let end = self.cause_of_removal(id);
        for pod in Vec::from_iter(node.pods.iter().chain(node.daemons.values()).copied()) {
            self.delete_pod(pod, end, Some(0));
        }
    }

    /// What ends a pod that is taken off this node.
    pub(super) fn cause_of_removal(&self, id: InstanceId) -> End {
        if self.cloud.get(id).is_reclaimed { End::Interrupted } else { End::Evicted }
    }
}

/// kube-scheduler binds a pod whatever its `spec.os` and its image's Windows build. It then never starts.
fn can_run(template: &Template, node: &Node) -> bool {
    let spec = &template.model.spec;
    let build = node.model.labels.get(names::WINDOWS_BUILD).filter(|_| !spec.host_process);
    spec.os.is_none_or(|os| os == node.os)
        && spec.image_builds.zip(build).is_none_or(|(builds, build)| builds.contains(&build.as_str()))
}
