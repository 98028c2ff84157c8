//! DaemonSets: one pod for each node that they select and tolerate.

use std::rc::Rc;

use k8s_openapi::api::apps::v1 as apps;

use crate::world::World;
use crate::world::api::name;
use crate::world::cloud::InstanceId;
use crate::world::pods::Pod;
use crate::world::template::{Template, Templates, pod_of, set_owner};

pub(in crate::world) struct DaemonSet {
    name: String,
    pub template: Rc<Template>,
}

impl DaemonSet {
    pub fn new(set: &apps::DaemonSet, templates: &mut Templates) -> Self {
        let (namespace, name) = (set.metadata.namespace.as_deref().unwrap_or_default(), name(&set.metadata));
        let mut pod = pod_of(namespace, &set.spec.clone().unwrap_or_default().template);
        set_owner(&mut pod, "DaemonSet", name);
        Self { name: name.to_owned(), template: templates.add(pod) }
    }
}

impl World {
    /// Creates the DaemonSet pods that a node lacks.
    pub(in crate::world) fn sync_daemons(&mut self, id: InstanceId) {
        for index in 0..self.daemon_sets.len() {
            let (Some(node), set) = (self.nodes.all.get_mut(&id), &self.daemon_sets[index]) else { return };
            let spec = &set.template.model.spec;
            let is_repelled = || node.model.taints.iter().any(|taint| taint.repels(&spec.tolerations));
            if node.daemons.contains_key(&index)
                || !node.is_ready()
                || !spec.selects(&node.model.labels)
                || is_repelled()
            {
                continue;
            }
            node.daemons.insert(index, self.pods.next_id());
            let pod =
                Pod::new(format!("{}-p{:07}", set.name, self.pods.next_id()), set.template.clone(), self.clock.now);
            self.create_pod(Pod { pinned: Some(id), ..pod });
        }
    }
}
