//! Volume claims. Each has a volume from the start, and an EBS volume takes the zone of its first pod.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use kube::core::ObjectMeta;
use mullion_model::{Access, Claim, Operator, Requirement, Requirements, names};

use super::api::Api;
use super::cloud::InstanceId;
use super::nodes::Node;
use super::pods::Pod;

struct Volume {
    claim: Claim,
    /// The node of each pod that mounts it.
    users: Vec<InstanceId>,
}

/// By the `namespace/name` of their claims.
pub(super) struct Volumes {
    all: BTreeMap<String, Volume>,
    /// The volumes that are attached to each node, with how many of its pods mount them.
    attached: BTreeMap<InstanceId, BTreeMap<String, usize>>,
    are_used: bool,
}

impl Volumes {
    pub fn new(are_used: bool) -> Self {
        Self { all: BTreeMap::new(), attached: BTreeMap::new(), are_used }
    }

    /// Whether any pod has, or will have, a claim.
    pub fn are_used(&self) -> bool {
        self.are_used
    }

    /// Adds a claim, unless it exists. One that cannot be used stays missing, which keeps its pods pending.
    pub fn add(&mut self, key: &str, claim: &Claim, api: &mut Api) {
        if claim.problem.is_none() && !self.all.contains_key(key) {
            api.announce(volume_object(key, claim));
            api.announce(claim_object(key, claim));
            self.all.insert(key.to_owned(), Volume { claim: claim.clone(), users: Vec::new() });
        }
    }

    pub fn remove(&mut self, key: &str, api: &mut Api) {
        if let Some(Volume { claim, .. }) = self.all.remove(key) {
            api.deleted::<core::PersistentVolumeClaim>(claim_object(key, &claim).metadata);
            api.deleted::<core::PersistentVolume>(volume_object(key, &claim).metadata);
        }
    }

    /// Whether the node can reach the pod's volumes, and attach those that it lacks.
    pub fn allow(&self, pod: &Pod, id: InstanceId, node: &Node) -> bool {
        let mut keys: Vec<String> = pod.claim_keys().collect();
        let reaches = |Volume { claim, users }: &Volume| {
            (claim.node_terms.is_empty() || claim.node_terms.iter().any(|term| term.matches(&node.model.labels)))
                && match claim.access {
                    Access::ManyNodes => true,
                    // The scheduler would bind it elsewhere too, but it could not start there.
                    Access::OneNode => users.iter().all(|user| *user == id),
                    Access::OnePod => users.is_empty(),
                }
        };
        if !keys.iter().all(|key| self.all.get(key).is_some_and(reaches)) {
            return false;
        }
        keys.extend(self.attached.get(&id).into_iter().flat_map(BTreeMap::keys).cloned());
        keys.sort();
        keys.dedup();
        let drivers = || keys.iter().filter_map(|key| self.all.get(key)?.claim.driver.as_ref());
        let mut limits = node.model.volume_limits.iter();
        limits.all(|(driver, limit)| drivers().filter(|it| *it == driver).count() <= *limit as usize)
    }

    pub fn attach(&mut self, pod: &Pod, id: InstanceId, node: &Node, api: &mut Api) {
        for key in pod.claim_keys() {
            let Some(Volume { claim, users }) = self.all.get_mut(&key) else { continue };
            users.push(id);
            let is_zonal = claim.driver.as_deref() == Some(names::EBS_DRIVER);
            let in_zone =
                node.zone.iter().map(|zone| Requirements::for_nodes([Requirement::equals(names::ZONE, zone)]));
            let in_zone: Vec<_> = in_zone.collect();
            if is_zonal && !in_zone.is_empty() && claim.node_terms != in_zone {
                claim.node_terms = in_zone;
                api.announce(volume_object(&key, claim));
            }
            *self.attached.entry(id).or_default().entry(key).or_default() += 1;
        }
    }

    pub fn detach(&mut self, pod: &Pod) {
        let Some((id, attached)) = pod.node.and_then(|id| Some((id, self.attached.get_mut(&id)?))) else { return };
        for key in pod.claim_keys() {
            let Some(Volume { users, .. }) = self.all.get_mut(&key) else { continue };
            users.iter().position(|user| *user == id).inspect(|place| _ = users.remove(*place));
            attached.entry(key).and_modify(|pods| *pods -= 1);
        }
        attached.retain(|_, pods| *pods > 0);
    }
}

fn claim_object(key: &str, claim: &Claim) -> core::PersistentVolumeClaim {
    let (namespace, name) = key.split_once('/').unwrap_or_default();
    let mode = match claim.access {
        Access::ManyNodes => "ReadWriteMany",
        Access::OneNode => "ReadWriteOnce",
        Access::OnePod => "ReadWriteOncePod",
    };
    let (access_modes, volume_name) = (Some(vec![mode.to_owned()]), Some(key.to_owned()));
    core::PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(name.into()), namespace: Some(namespace.into()), ..ObjectMeta::default() },
        spec: Some(core::PersistentVolumeClaimSpec { access_modes, volume_name, ..Default::default() }),
        status: None,
    }
}

fn volume_object(key: &str, claim: &Claim) -> core::PersistentVolume {
    let term = |term: &Requirements| core::NodeSelectorTerm {
        match_expressions: Some(term.iter().map(expression).collect()),
        match_fields: None,
    };
    let selector = core::NodeSelector { node_selector_terms: claim.node_terms.iter().map(term).collect() };
    let spec = core::PersistentVolumeSpec {
        csi: claim.driver.clone().map(|driver| core::CSIPersistentVolumeSource { driver, ..Default::default() }),
        node_affinity: (!claim.node_terms.is_empty()).then_some(core::VolumeNodeAffinity { required: Some(selector) }),
        ..core::PersistentVolumeSpec::default()
    };
    let metadata = ObjectMeta { name: Some(key.to_owned()), ..ObjectMeta::default() };
    core::PersistentVolume { metadata, spec: Some(spec), status: None }
}

fn expression(requirement: &Requirement) -> core::NodeSelectorRequirement {
    let (operator, values) = match &requirement.operator {
        Operator::In(values) => ("In", Some(values.clone())),
        Operator::NotIn(values) => ("NotIn", Some(values.clone())),
        Operator::Exists => ("Exists", None),
        Operator::DoesNotExist => ("DoesNotExist", None),
        Operator::Gt(bound) => ("Gt", Some(vec![bound.to_string()])),
        Operator::Lt(bound) => ("Lt", Some(vec![bound.to_string()])),
    };
    core::NodeSelectorRequirement { key: requirement.key.clone(), operator: operator.into(), values }
}
