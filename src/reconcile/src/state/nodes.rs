//! The cluster's Nodes, ours or not.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, NodeCondition, Taint};
use kube::core::ObjectMeta;
use mullion_api::Machine;
use mullion_api::lower::{self, Takeover};
use mullion_model::{Os, names};

use super::cause::Cause;
use super::store::{Replaced, Store};
use crate::effect::{Kind, Step};
use crate::event::WatchEvent;
use crate::object::{Subject, has_finalizer, without_finalizer};

/// The label that takes a node out of load balancers.
pub(crate) const EXCLUDED_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Its value when Mullion has set it. Any other value is not ours to remove.
pub(crate) const OUR_EXCLUSION: &str = "mullion";

/// Why a Windows node that is Ready is not usable yet.
pub(crate) const AWAITING_ADDRESSES: &str = "AwaitingPodAddresses";

/// What is kept of a Node.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeRecord {
    /// Its name, UID, version, finalizers and deletion time.
    pub meta: ObjectMeta,
    /// What it says of itself, for the planner.
    pub node: Arc<mullion_model::Node>,
    pub instance_id: Option<String>,
    /// Its taints as stored, to be written back.
    pub taints: Vec<Taint>,
    pub ready: bool,
    /// Whether its kubelet is out of touch, as opposed to reporting trouble.
    pub silent: bool,
    /// When `ready` last changed.
    pub ready_changed: Timestamp,
    pub boot_id: String,
    /// Since when it has asked for a reboot.
    pub reboot_required: Option<Timestamp>,
    /// Until when it is kept for its DaemonSet pods.
    pub daemons_first: Option<Timestamp>,
    /// Whether it has been cordoned as a spare.
    pub is_spare: bool,
    pub takeover: Option<Takeover>,
}

impl NodeRecord {
    pub(crate) fn new(node: Node) -> Self {
        let lowered = lower::node(&node);
        let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let condition = |name: &str| status.conditions.iter().flatten().find(|condition| condition.type_ == name);
        let (ready, reboot) = (condition("Ready"), condition(names::REBOOT_REQUIRED).filter(|it| it.status == "True"));
        let changed = |it: &NodeCondition| it.last_transition_time.as_ref().map_or(lowered.created, |time| time.0);
        let daemons_first = node.metadata.annotations.as_ref().and_then(|all| all.get(names::DAEMONS_FIRST));
        let daemons_first = daemons_first.map(|until| until.parse().unwrap_or_default());
        let is_spare = node.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(names::SPARE));
        let takeover = Takeover::of(&node.metadata);
        let ObjectMeta { name, uid, resource_version, finalizers, deletion_timestamp, .. } = node.metadata;
        Self {
            meta: ObjectMeta { name, uid, resource_version, finalizers, deletion_timestamp, ..ObjectMeta::default() },
            instance_id: spec.provider_id.as_deref().and_then(instance_id).map(str::to_owned),
            taints: spec.taints.unwrap_or_default(),
            ready: ready.is_some_and(|ready| ready.status == "True"),
            silent: ready.is_some_and(|ready| ready.status == "Unknown"),
            ready_changed: ready.map_or(lowered.created, changed),
            boot_id: status.node_info.map(|info| info.boot_id).unwrap_or_default(),
            reboot_required: reboot.map(changed),
            daemons_first,
            is_spare,
            takeover,
            node: Arc::new(lowered),
        }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.node.name
    }

    pub(crate) fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.node.labels.get(names::OS).is_some_and(|os| os == Os::Windows.as_str())
    }

    pub(crate) fn has_finalizer(&self) -> bool {
        has_finalizer(&self.meta)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub(crate) fn is_being_taken_over(&self) -> bool {
        self.node.marked && self.takeover.is_some_and(Takeover::is_moving)
    }

    /// The value of its label that takes it out of load balancers.
    pub(crate) fn exclusion(&self) -> Option<&str> {
        self.node.labels.get(EXCLUDED_FROM_BALANCERS).map(String::as_str)
    }

    /// What keeps a registered node from running its pods.
    pub(crate) fn obstacle(&self, machine: &Machine) -> Option<Cause> {
        if !self.ready {
            return Some(Cause::new("NodeNotReady", "the Node is not Ready"));
        }
        let starting = |key: &str| machine.spec.startup_taints.iter().any(|taint| taint.key == key);
        let mut taints = self.node.taints.iter().filter(|taint| taint.key != names::RESERVED_TAINT);
        if let Some(taint) = taints.find(|taint| taint.is_transient() || starting(&taint.key)) {
            return Some(Cause::new("AwaitingTaint", format!("the Node has the taint {taint}")));
        }
        let missing = machine.spec.awaited_resources.iter().find(|name| self.node.allocatable.get(name) == 0)?;
        let reason = if missing == names::POD_ADDRESS { AWAITING_ADDRESSES } else { "AwaitingResource" };
        Some(Cause::new(reason, format!("the Node advertises no {missing}")))
    }

    /// The next step towards its removal: deleting it, or letting go of it once it has been deleted.
    pub(crate) fn removal(&self) -> Step {
        let meta = Box::new(self.meta.clone());
        match self.is_deleted() {
            true => Step::SetFinalizers(Kind::Node, meta, without_finalizer(&self.meta)),
            false => Step::Delete(Kind::Node, meta),
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::named::<Node>(None, self.name(), self.meta.uid.as_deref().unwrap_or_default())
    }
}

/// The last segment of `aws:///zone/instance-id`.
fn instance_id(provider_id: &str) -> Option<&str> {
    provider_id.strip_prefix("aws://")?.rsplit('/').next().filter(|id| !id.is_empty())
}

/// The Nodes by name.
#[derive(Default)]
pub(crate) struct Nodes {
    store: Store<Arc<NodeRecord>>,
    by_instance: HashMap<String, Arc<str>>,
}

impl Nodes {
    pub(crate) fn is_synced(&self) -> bool {
        self.store.is_synced()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&NodeRecord> {
        self.store.get(name).map(Arc::as_ref)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &NodeRecord> {
        self.store.values().map(Arc::as_ref)
    }

    pub(crate) fn of_instance(&self, id: &str) -> Option<&NodeRecord> {
        self.get(self.by_instance.get(id)?)
    }

    pub(crate) fn apply(&mut self, event: WatchEvent<Node>) -> Vec<Replaced<Arc<NodeRecord>>> {
        // A Node that has become unreadable keeps its last record: its Machine must not think it gone.
        let last = event.unreadable().and_then(|unreadable| self.store.get(unreadable.metadata.name.as_deref()?));
        let last = last.cloned();
        let changes = self.store.apply(event, |parsed| match parsed.0 {
            Ok(node) => Arc::new(NodeRecord::new(*node)),
            Err(unreadable) => last
                .unwrap_or_else(|| NodeRecord::new(Node { metadata: unreadable.metadata, ..Node::default() }).into()),
        });
        for Replaced { key, old } in &changes {
            if let Some(id) = old.as_ref().and_then(|old| old.instance_id.as_ref())
                && self.by_instance.get(id) == Some(key)
            {
                self.by_instance.remove(id);
            }
            if let Some(id) = self.get(key).and_then(|node| node.instance_id.clone()) {
                self.by_instance.insert(id, key.clone());
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instance_id_is_the_last_segment_of_an_aws_provider_id() {
        assert_eq!(instance_id("aws:///us-east-1a/i-0123"), Some("i-0123"));
        for other in ["", "aws:///us-east-1a/", "kind://docker/kind/i-0123"] {
            assert_eq!(instance_id(other), None, "{other}");
        }
    }
}
