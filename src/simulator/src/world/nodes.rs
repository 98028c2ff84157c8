//! Nodes, as the API server stores them and as the scheduler sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1 as storage;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::ObjectMeta;
use mullion_api::lower;
use mullion_model::{self as model, NodeState, Os, Resources, Taint, names};
use mullion_reconcile::event::Failure;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::World;
use super::api::{self, check_version, is_released, merge};
use super::cloud::{InstanceId, ec2_id};

/// Counts up. It is also the pod's UID.
pub(super) type PodId = u64;

pub(super) struct Node {
    pub object: core::Node,
    /// The object, lowered.
    pub model: model::Node,
    pub zone: Option<String>,
    pub os: Os,
    pub pods: BTreeSet<PodId>,
    pub requested: Resources,
    /// Its pods' CPU and memory as the scheduler scores them, with a default for those that request none.
    pub scored: [i64; 2],
    /// The images that it has pulled in full.
    pub images: FxHashSet<Arc<str>>,
    /// The DaemonSets that have a pod for it.
    pub daemons: BTreeMap<usize, PodId>,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        let conditions = self.object.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.into_iter().any(|condition| condition.status == "True")
    }

    pub fn is_unschedulable(&self) -> bool {
        self.object.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
    }

    /// Its domain under a topology key.
    pub fn domain(&self, key: &str) -> Option<&str> {
        match key {
            names::HOSTNAME => Some(&self.model.name),
            names::ZONE => self.zone.as_deref(),
            key => self.model.labels.get(key).map(String::as_str),
        }
    }

    fn lower(&mut self) {
        let volume_limits = std::mem::take(&mut self.model.volume_limits);
        self.model = model::Node { volume_limits, ..lower::node(&self.object) };
        self.model.labels.insert(names::NODE_NAME_FIELD.into(), self.model.name.to_string());
        self.zone = self.model.labels.get(names::ZONE).cloned();
        self.os = self.model.labels.get(names::OS).and_then(|os| Os::from_name(os)).unwrap_or_default();
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    pub all: BTreeMap<InstanceId, Node>,
    by_name: FxHashMap<Arc<str>, InstanceId>,
    /// How many nodes have each image.
    holders: FxHashMap<Arc<str>, usize>,
}

impl Nodes {
    pub fn find(&self, name: &str) -> Option<InstanceId> {
        self.by_name.get(name).copied()
    }

    pub fn add_image(&mut self, id: InstanceId, image: Arc<str>) {
        if self.all.get_mut(&id).is_some_and(|node| node.images.insert(image.clone())) {
            *self.holders.entry(image).or_default() += 1;
        }
    }

    pub fn holders(&self, image: &str) -> usize {
        self.holders.get(image).copied().unwrap_or(0)
    }

    fn remove(&mut self, id: InstanceId) -> Option<Node> {
        let node = self.all.remove(&id)?;
        self.by_name.remove(&node.model.name);
        for image in &node.images {
            self.holders.entry(image.clone()).and_modify(|holders| *holders -= 1);
        }
        Some(node)
    }
}

impl World {
    /// Stores the Node of an instance. `meta` has what the model lacks.
    pub(super) fn add_node(&mut self, id: InstanceId, model: model::Node, meta: ObjectMeta) {
        let mut metadata =
            ObjectMeta { name: Some(model.name.to_string()), labels: Some(model.labels.clone()), ..meta };
        metadata.labels.get_or_insert_default().insert(names::HOSTNAME.into(), model.name.to_string());
        self.api.admit(&mut metadata, self.clock);
        let zone = model.labels.get(names::ZONE).map_or("", String::as_str);
        let spec = core::NodeSpec {
            provider_id: Some(format!("aws:///{zone}/{}", ec2_id(id))),
            taints: Some(model.taints.iter().map(taint).collect()),
            unschedulable: model.cordoned.then_some(true),
            ..core::NodeSpec::default()
        };
        let status = core::NodeStatus {
            capacity: Some(quantities(&model.capacity)),
            allocatable: Some(quantities(&model.allocatable)),
            conditions: Some(readiness(model.state != NodeState::NotReady, metadata.creation_timestamp.clone())),
            ..core::NodeStatus::default()
        };
        if self.volumes.are_used() {
            self.api.announce(csi_node(&model));
        }
        self.nodes.by_name.insert(model.name.clone(), id);
        let object = core::Node { metadata, spec: Some(spec), status: Some(status) };
        let (pods, requested, scored, images, daemons) = Default::default();
        let node = Node { object, model, zone: None, os: Os::Linux, pods, requested, scored, images, daemons };
        self.nodes.all.insert(id, node);
        self.node_changed(id);
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.find(name).is_some()
    }

    pub fn patch_node(&mut self, meta: &ObjectMeta, patch: &Value) -> Result<(), Failure> {
        self.update_node(meta, |node| check_version(&node.metadata, meta).and_then(|()| merge(node, patch)))
    }

    pub fn set_node_finalizers(&mut self, meta: &ObjectMeta, list: Vec<String>) -> Result<(), Failure> {
        self.update_node(meta, |node| {
            check_version(&node.metadata, meta).map(|()| node.metadata.finalizers = Some(list))
        })
    }

    pub fn delete_node(&mut self, meta: &ObjectMeta) -> Result<(), Failure> {
        let now = self.clock.stamp(self.clock.now);
        let deleted = self.update_node(meta, |node| {
            node.metadata.deletion_timestamp.get_or_insert(now);
            Ok(())
        });
        deleted.or(Ok(()))
    }

    pub(super) fn mark_not_ready(&mut self, id: InstanceId) {
        let Some(node) = self.nodes.all.get_mut(&id) else { return };
        let now = Some(self.clock.stamp(self.clock.now));
        node.object.status.get_or_insert_default().conditions = Some(readiness(false, now));
        self.node_changed(id);
    }

    fn update_node(
        &mut self,
        meta: &ObjectMeta,
        change: impl FnOnce(&mut core::Node) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let id = self.nodes.find(api::name(meta)).ok_or(Failure::Gone)?;
        let node = self.nodes.all.get_mut(&id).filter(|it| it.object.metadata.uid == meta.uid).ok_or(Failure::Gone)?;
        change(&mut node.object)?;
        match is_released(&node.object.metadata) {
            true => self.remove_node(id),
            false => self.node_changed(id),
        }
        Ok(())
    }

    fn node_changed(&mut self, id: InstanceId) {
        let Some(node) = self.nodes.all.get_mut(&id) else { return };
        node.lower();
        self.api.applied(&mut node.object);
        self.scheduler.retry();
        self.sync_daemons(id);
    }

    fn remove_node(&mut self, id: InstanceId) {
        self.clear_node(id);
        let Some(Node { object, .. }) = self.nodes.remove(id) else { return };
        if self.volumes.are_used() {
            self.api.deleted::<storage::CSINode>(object.metadata.clone());
        }
        self.api.deleted::<core::Node>(object.metadata);
        self.scheduler.retry();
    }
}

fn readiness(is_ready: bool, since: Option<Time>) -> Vec<core::NodeCondition> {
    let status = if is_ready { "True" } else { "Unknown" }.to_owned();
    vec![core::NodeCondition { type_: "Ready".into(), status, last_transition_time: since, ..Default::default() }]
}

fn taint(taint: &Taint) -> core::Taint {
    let value = Some(taint.value.clone()).filter(|value| !value.is_empty());
    core::Taint { key: taint.key.clone(), value, effect: taint.effect.as_str().into(), time_added: None }
}

fn quantities(resources: &Resources) -> BTreeMap<String, Quantity> {
    resources.iter().map(|(name, amount)| (name.to_owned(), Quantity(Resources::format(name, amount)))).collect()
}

fn csi_node(node: &model::Node) -> storage::CSINode {
    let drivers = node.volume_limits.iter().map(|(driver, limit)| storage::CSINodeDriver {
        name: driver.clone(),
        allocatable: Some(storage::VolumeNodeResources { count: i32::try_from(*limit).ok() }),
        ..storage::CSINodeDriver::default()
    });
    let metadata = ObjectMeta { name: Some(node.name.to_string()), ..ObjectMeta::default() };
    storage::CSINode { metadata, spec: storage::CSINodeSpec { drivers: drivers.collect() } }
}
