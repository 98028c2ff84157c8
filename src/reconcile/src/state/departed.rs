//! The last node of each pool and the last pod of each DaemonSet. Without them, a pool that has scaled to nothing
//! would have to find out again, with a node that is too small, what its DaemonSets take.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_model::{Node, NodeState, Pod, PodKind, names};

use super::constraints::Constraints;

#[derive(Default)]
pub(crate) struct Departed {
    /// By Provisioner.
    nodes: BTreeMap<String, Arc<Node>>,
    /// By owner, with the UID and generation that the DaemonSet had.
    daemon_pods: BTreeMap<Arc<str>, (Revision, Arc<Pod>)>,
}

type Revision = (Option<String>, Option<i64>);

impl Departed {
    pub(crate) fn nodes(&self) -> Vec<Arc<Node>> {
        self.nodes.values().cloned().collect()
    }

    pub(crate) fn daemon_pods(&self) -> Vec<Arc<Pod>> {
        self.daemon_pods.values().map(|(_, pod)| pod.clone()).collect()
    }

    pub(super) fn note_node(&mut self, node: &Node) {
        if let Some(pool) = node.labels.get(names::PROVISIONER) {
            let node = Node { pool: Some(pool.clone()), state: NodeState::Leaving, ..node.clone() };
            self.nodes.insert(pool.clone(), Arc::new(node));
        }
    }

    pub(super) fn note_pod(&mut self, pod: &Arc<Pod>, constraints: &Constraints) {
        if let Some(owner) = pod.owner.as_ref().filter(|_| pod.kind == PodKind::Daemon)
            && let Some(revision) = revision(owner, constraints)
        {
            self.daemon_pods.insert(owner.clone(), (revision, pod.clone()));
        }
    }

    /// Forgets the nodes of pools that have been edited or deleted.
    pub(super) fn keep_pools(&mut self, is_unchanged: impl Fn(&str) -> bool) {
        self.nodes.retain(|pool, _| is_unchanged(pool));
    }

    /// Forgets the pods of DaemonSets that have been edited or deleted.
    pub(super) fn follow(&mut self, constraints: &Constraints) {
        self.daemon_pods.retain(|owner, (known, _)| revision(owner, constraints).as_ref() == Some(known));
    }
}

fn revision(owner: &str, constraints: &Constraints) -> Option<Revision> {
    let set = constraints.daemon_sets.get(owner.strip_prefix("DaemonSet/")?)?.as_ref()?;
    Some((set.metadata.uid.clone(), set.metadata.generation))
}
