//! The input as the objects that a cluster would hold, for a simulation to start from.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, policy::v1 as policy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mullion_model::{Claim, Pod, PodKind};

use super::expand::Series;
use super::inventory::Inventory;
use super::kinds::Kind;
use super::owners::likely_makers;
use super::workload::Workload;
use crate::definitions::fill_pod;
use crate::karpenter::NodeOverlay;
use crate::lower::namespace_of;
use crate::manifest::{Diagnostics, Document};
use crate::{Commitment, Definitions, Recipe};

/// What a [`Snapshot`](mullion_model::Snapshot) leaves out. Pods and templates have been through admission.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// What keeps pods running. A ReplicaSet or Job that another workload made counts as part of that one.
    pub workloads: Vec<WorkloadObject>,
    /// The DaemonSets.
    pub daemon_sets: Vec<apps::DaemonSet>,
    /// The pods that belong to their nodes: DaemonSet pods and static pods.
    pub node_pods: Vec<core::Pod>,
    /// The PodDisruptionBudgets, by `namespace/name`.
    pub budgets: BTreeMap<String, policy::PodDisruptionBudget>,
    /// The pools, in the order of the snapshot's.
    pub recipes: Vec<Recipe>,
    /// The Commitments.
    pub commitments: Vec<Commitment>,
    /// The NodeOverlays.
    pub overlays: Vec<NodeOverlay>,
    /// Whether Windows pods get addresses.
    pub windows_ipam: bool,
    /// The annotations of the nodes, by name.
    pub node_annotations: BTreeMap<String, BTreeMap<String, String>>,
}

/// A workload of any kind. One of which the input has only pods is made up from them, and a lone pod is one too.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WorkloadObject {
    /// Such as `Deployment`, or `Pod` for a pod without an owner.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What its new pods are made from, without the claims that each has to itself.
    pub template: core::PodTemplateSpec,
    /// How many pods it wants.
    pub replicas: usize,
    /// A Deployment's strategy.
    pub strategy: Option<apps::DeploymentStrategy>,
    /// Whether a StatefulSet starts its pods without waiting for each to be ready.
    pub is_parallel: bool,
    /// A StatefulSet's first ordinal.
    pub first_ordinal: usize,
    /// The claims that each pod has to itself: what comes before and after the pod's name, and such a claim when new.
    pub own_claims: Vec<(String, String, Claim)>,
    /// Those of its pods that the input has.
    pub pods: Vec<core::Pod>,
}

impl WorkloadObject {
    /// `namespace/name`.
    pub fn key(&self) -> String {
        [&self.namespace, "/", &self.name].concat()
    }

    /// Its new pods will be like this one, which has been through the cluster's own webhooks.
    fn copy(&mut self, pod: &core::Pod, new_claim: &Claim) {
        let ObjectMeta { name, labels, annotations, .. } = pod.metadata.clone();
        let mut spec = core::PodSpec { node_name: None, ..pod.spec.clone().unwrap_or_default() };
        let (name, is_known) = (name.unwrap_or_default(), !self.own_claims.is_empty());
        spec.volumes.get_or_insert_default().retain(|volume| {
            let claim = volume.persistent_volume_claim.as_ref().map(|claim| claim.claim_name.as_str());
            let own = claim.and_then(|claim| claim.split_once(&name)).filter(|_| self.kind != "Pod");
            let made_up = own.filter(|_| !is_known);
            self.own_claims.extend(made_up.map(|(before, after)| (before.into(), after.into(), new_claim.clone())));
            own.is_none()
        });
        let metadata = ObjectMeta { labels, annotations, ..ObjectMeta::default() };
        self.template = core::PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) };
    }
}

/// The objects as they were written, under the same keys as the inventory has them.
#[derive(Clone, Default)]
pub(super) struct Originals {
    workloads: BTreeMap<String, WorkloadObject>,
    /// The workload whose template each Rollout with a `workloadRef` uses.
    lenders: BTreeMap<String, String>,
    pods: BTreeMap<String, core::Pod>,
    others: Objects,
}

impl Originals {
    /// Faults are the inventory's to report.
    pub fn add(&mut self, kind: Kind, name: &str, document: &Document) -> Option<()> {
        let key = [document.namespace(), "/", name].concat();
        match kind {
            Kind::Pod => {
                let mut pod: core::Pod = document.peek()?;
                (pod.metadata.name, pod.metadata.managed_fields) = (Some(name.to_owned()), None);
                self.pods.insert(key, pod);
            }
            Kind::Budget => drop(self.others.budgets.insert(key, document.peek()?)),
            Kind::Node => {
                let annotations = document.peek::<core::Node>()?.metadata.annotations?;
                self.others.node_annotations.insert(name.to_owned(), annotations);
            }
            _ if kind.is_workload() => {
                let Workload { template, loan, .. } = Workload::decode(kind, document, &mut Diagnostics::default())?;
                let (id, namespace) = ([&document.kind, "/", &key].concat(), document.namespace().to_owned());
                self.lenders.extend(loan.map(|loan| (id.clone(), format!("{}/{namespace}/{}", loan.kind, loan.name))));
                let deployment = (kind == Kind::Deployment).then(|| document.peek::<apps::Deployment>()).flatten();
                let workload = WorkloadObject {
                    kind: document.kind.clone(),
                    namespace,
                    name: name.to_owned(),
                    template,
                    strategy: deployment.and_then(|deployment| deployment.spec?.strategy),
                    is_parallel: document.text(&["spec", "podManagementPolicy"]) == Some("Parallel"),
                    ..WorkloadObject::default()
                };
                self.workloads.insert(id, workload);
            }
            _ => {}
        }
        Some(())
    }
}

impl Inventory {
    /// Call it once workloads have their sizes, and before they are expanded.
    pub fn take_objects(&mut self, definitions: &Definitions, windows_ipam: bool) -> Option<Objects> {
        let Originals { workloads: written, lenders, mut pods, others: mut objects } = self.originals.take()?;
        let daemon_sets = self.daemon_sets.keys().filter_map(|id| written.get(id));
        objects.daemon_sets = daemon_sets.map(|set| self.daemon_set(set)).collect();
        let mut workloads = self.top_workloads(&written, &lenders);
        // Of a pod's owner and what made that, the latter comes last and stands.
        let owners: BTreeMap<_, _> = self.members(&self.workloads).map(|(pod, (id, _))| (pod.id(), id)).collect();
        for (key, single) in self.pods.iter().filter(|(_, single)| !single.pod.terminating && !single.is_gated) {
            let Some(pod) = pods.remove(key).map(|pod| self.admitted_pod(pod)) else { continue };
            if single.pod.kind != PodKind::Workload {
                objects.node_pods.push(pod);
                continue;
            }
            let id = owners.get(key).map_or_else(|| absent_owner(&single.pod), |id| (*id).clone());
            workloads.entry(id).or_insert_with_key(|id| made_up(id)).pods.push(pod);
        }
        let new_claim = self.storage.new_claim(None);
        for (id, workload) in &mut workloads {
            let series = self.workloads.get(id);
            workload.replicas = series.map_or(workload.pods.len(), |_| workload.replicas);
            let newest = workload.pods.iter().max_by_key(|pod| pod.metadata.creation_timestamp.clone()).cloned();
            newest
                .filter(|_| series.is_none_or(|series| series.is_stored))
                .inspect(|pod| workload.copy(pod, &new_claim));
        }
        Some(Objects {
            workloads: workloads.into_values().collect(),
            commitments: definitions.commitments().cloned().collect(),
            overlays: definitions.overlays().to_vec(),
            windows_ipam,
            ..objects
        })
    }

    /// The workloads that no other in the input has made, by id.
    fn top_workloads(
        &self,
        written: &BTreeMap<String, WorkloadObject>,
        lenders: &BTreeMap<String, String>,
    ) -> BTreeMap<String, WorkloadObject> {
        let is_made = |series: &Series| series.owner.as_ref().is_some_and(|owner| self.workloads.contains_key(owner));
        let top = self.workloads.iter().filter(|(_, series)| !is_made(series)).filter_map(|(id, series)| {
            let (mut workload, source) = (written.get(id)?.clone(), written.get(lenders.get(id).unwrap_or(id))?);
            workload.template = self.admitted_template(source);
            (workload.replicas, workload.first_ordinal) = (series.wanted, series.first_index);
            let own = |(before, after, class): &(String, String, Option<String>)| {
                (before.clone(), after.clone(), self.storage.new_claim(class.clone()))
            };
            workload.own_claims = series.own_claims.iter().map(own).collect();
            // A Deployment that only lends its template to a Rollout would take the Rollout's name from it.
            (!series.is_lender || series.wanted > 0).then(|| (id.clone(), workload))
        });
        top.collect()
    }

    fn daemon_set(&self, set: &WorkloadObject) -> apps::DaemonSet {
        let (name, namespace) = (Some(set.name.clone()), Some(set.namespace.clone()));
        let spec = apps::DaemonSetSpec { template: self.admitted_template(set), ..apps::DaemonSetSpec::default() };
        let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
        apps::DaemonSet { metadata, spec: Some(spec), status: None }
    }

    fn admitted_template(&self, workload: &WorkloadObject) -> core::PodTemplateSpec {
        let core::PodTemplateSpec { metadata, mut spec } = workload.template.clone();
        let labels = metadata.as_ref().and_then(|metadata| metadata.labels.clone()).unwrap_or_default();
        if let Some(spec) = &mut spec {
            fill_pod(spec);
            spec.volumes.iter_mut().for_each(|all| all.retain(|volume| volume.persistent_volume_claim.is_some()));
            self.admission.apply(&workload.namespace, &labels, spec, workload.kind == "DaemonSet");
        }
        core::PodTemplateSpec { metadata, spec }
    }

    fn admitted_pod(&self, mut pod: core::Pod) -> core::Pod {
        let (name, labels) = (pod.metadata.name.clone(), pod.metadata.labels.clone().unwrap_or_default());
        if let Some(spec) = &mut pod.spec {
            fill_pod(spec);
            for volume in spec.volumes.iter_mut().flatten().filter(|volume| volume.ephemeral.is_some()) {
                let claim_name = format!("{}-{}", name.as_deref().unwrap_or_default(), volume.name);
                let claim = core::PersistentVolumeClaimVolumeSource { claim_name, read_only: None };
                (volume.ephemeral, volume.persistent_volume_claim) = (None, Some(claim));
            }
            spec.volumes.iter_mut().for_each(|all| all.retain(|volume| volume.persistent_volume_claim.is_some()));
            self.admission.apply(namespace_of(&pod.metadata), &labels, spec, false);
        }
        pod
    }
}

/// The id of the workload that a pod most likely belongs to, where the input lacks it.
fn absent_owner(pod: &Pod) -> String {
    let Some(owner) = pod.owner.as_deref() else { return format!("Pod/{}", pod.id()) };
    let has_revision = pod.labels.keys().any(|key| key.ends_with("pod-template-hash"));
    let is_own_maker = owner.starts_with("Job/") || (owner.starts_with("ReplicaSet/") && !has_revision);
    likely_makers(pod).into_iter().find(|_| !is_own_maker).unwrap_or_else(|| owner.to_owned())
}

fn made_up(id: &str) -> WorkloadObject {
    let mut parts = id.splitn(3, '/').map(str::to_owned);
    let mut part = || parts.next().unwrap_or_default();
    WorkloadObject { kind: part(), namespace: part(), name: part(), ..WorkloadObject::default() }
}
