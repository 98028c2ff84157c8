//! CapacityBuffers, each of which becomes an entry of `headroom` on the pool that would take its pods.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use mullion_amifamily::KubernetesVersion;
use mullion_model::{Operator, PodSpec, Requirement, Resources, catalogue, names};
use serde::Deserialize;

use super::inventory::Inventory;
use crate::lower::Draft;
use crate::manifest::{Diagnostics, Document, Fields};
use crate::provisioner::{Headroom, Origin};
use crate::{Amount, Definitions, Fault, Recipe, Surroundings};

const ACTIVE: &str = "buffer.x-k8s.io/active-capacity";

/// The buffers, and the PodTemplates that they may name, by `Kind/namespace/name`.
#[derive(Clone, Default)]
pub(super) struct Buffers {
    buffers: BTreeMap<String, Document>,
    templates: BTreeMap<String, Document>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    pod_template_ref: Option<Reference>,
    scalable_ref: Option<Reference>,
    replicas: Option<u32>,
    percentage: Option<u32>,
    #[serde(default)]
    limits: BTreeMap<String, Quantity>,
    provisioning_strategy: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    name: String,
    #[serde(default)]
    kind: String,
    #[serde(rename = "apiGroup")]
    _api_group: Option<String>,
}

impl Buffers {
    pub fn learn_from(&mut self, document: &Document) {
        let kept = match (document.group(), document.kind.as_str()) {
            ("autoscaling.x-k8s.io", "CapacityBuffer") => &mut self.buffers,
            (_, "PodTemplate") if document.api_version == "v1" => &mut self.templates,
            _ => return,
        };
        let id = [&document.kind, document.namespace(), document.name().unwrap_or_default()].join("/");
        // A manifest replaces what is in the cluster.
        if !document.is_stored() || !kept.contains_key(&id) {
            kept.insert(id, document.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }
}

impl Inventory {
    /// Call it once workloads have their sizes, and before they are expanded.
    pub fn keep_buffers(&self, definitions: &mut Definitions, diagnostics: &mut Diagnostics) {
        for document in self.buffers.buffers.values() {
            let Some(spec) = Fields::new(document, diagnostics).require::<Spec>("spec") else { continue };
            match self.keep_buffer(&spec, document, definitions, diagnostics) {
                Ok(differences) => diagnostics.warnings.extend(
                    differences.iter().map(|it| document.error(&it.path, &it.message).into_warning("BehaviourDiffers")),
                ),
                Err(Fault { path, message }) => diagnostics
                    .push(document.error(&path, format!("{message}, so no room is kept")).into_warning("NotHonoured")),
            }
        }
    }

    /// Adds the headroom, and says how it falls short of the buffer.
    fn keep_buffer(
        &self,
        spec: &Spec,
        document: &Document,
        definitions: &mut Definitions,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Fault>, Fault> {
        if spec.provisioning_strategy.as_ref().is_some_and(|strategy| strategy != ACTIVE) {
            return Err(Fault::new("spec.provisioningStrategy", format!("only {ACTIVE} is supported")));
        }
        let (pod, running) = self.buffers_pod(spec, document.namespace(), diagnostics)?;
        let pods = spec.count(&pod.requests, running)?;
        let index = pool_for(&pod, &definitions.recipes).ok_or_else(|| {
            Fault::new(
                "",
                "no NodePool or v1alpha5 Provisioner takes its pods (on Mullion's own kind, write `headroom`)",
            )
        })?;
        let (entry, is_whole) = headroom(&pod, pods, &definitions.recipes[index]);
        definitions
            .amend(index, |spec| spec.headroom.push(entry.clone()))
            .map_err(|it| Fault::new("", it.to_string()))?;

        let mut differences = Vec::new();
        if spec.scalable_ref.is_some() {
            let message = format!("becomes headroom for {pods} pods as they are now, and will not follow the workload");
            differences.push(Fault::new("spec.scalableRef", message));
        }
        if !is_whole {
            let message = "headroom keeps its pods' requests and node selector, and not their other scheduling rules";
            differences.push(Fault::new("", message));
        }
        Ok(differences)
    }

    /// The pod that a buffer keeps room for, and the replicas of the workload that it is taken from.
    fn buffers_pod(&self, spec: &Spec, namespace: &str, found: &mut Diagnostics) -> Result<(PodSpec, usize), Fault> {
        let missing = |path, id| Fault::new(path, format!("{id} is not in the input"));
        let (draft, running) = match (&spec.pod_template_ref, &spec.scalable_ref) {
            (Some(Reference { name, .. }), None) => {
                let id = format!("PodTemplate/{namespace}/{name}");
                let document = self.buffers.templates.get(&id).ok_or_else(|| missing("spec.podTemplateRef", &id))?;
                let pod = document.decode::<core::PodTemplate>(found).and_then(|it| it.template?.spec);
                let pod =
                    pod.ok_or_else(|| Fault::new("spec.podTemplateRef", format!("{id} has no valid pod spec")))?;
                let draft = Draft::read(namespace, &BTreeMap::new(), &pod, None);
                (draft.map_err(|fault| Fault::new("spec.podTemplateRef", format!("{id}: {fault}")))?, 0)
            }
            (None, Some(Reference { kind, name, .. })) => {
                let id = format!("{kind}/{namespace}/{name}");
                let series = self.workloads.get(&id).ok_or_else(|| missing("spec.scalableRef", &id))?;
                (Draft::clone(&series.mould.draft), series.wanted)
            }
            _ => return Err(Fault::new("spec", "needs exactly one of podTemplateRef and scalableRef")),
        };
        Ok((self.admission.admit(namespace, draft), running))
    }
}

impl Spec {
    /// The larger of `replicas` and `percentage`, within `limits`.
    fn count(&self, requests: &Resources, running: usize) -> Result<u32, Fault> {
        let share = self.percentage.map(|percent| (running as u64 * u64::from(percent)).div_ceil(100));
        let fitting = self.limits.iter().filter_map(|(name, limit)| {
            Resources::amount(name, limit.0.parse().ok()?).checked_div(requests.get(name))?.try_into().ok()
        });
        let count = self.replicas.map(u64::from).max(share).into_iter().chain(fitting).min();
        let count = count
            .ok_or_else(|| Fault::new("spec", "needs replicas, percentage or a limit on what its pod requests"))?;
        Ok(count.try_into().unwrap_or(u32::MAX))
    }
}

/// The heaviest of Karpenter's pools that can run the pod. The controller reads no buffer, so ours are not meant.
fn pool_for(pod: &PodSpec, recipes: &[Recipe]) -> Option<usize> {
    // Only the sizes of the types matter, and they are the same everywhere.
    let market = catalogue::market("us-east-1", &[]).ok()?;
    let surroundings = Surroundings::offline(&market, KubernetesVersion::new(35), false);
    let suits = |recipe: &Recipe| {
        let (spec, pool) = (&recipe.provisioner().spec, recipe.pool(&surroundings));
        spec.origin != Origin::Mullion
            && spec.replicas.is_none()
            && pod.is_met_by(|rules| recipe.may_meet(rules))
            && pool.taints.iter().all(|taint| !taint.repels(&pod.tolerations))
            && pool.shapes.iter().any(|it| it.platform.os == pod.planned_os() && pod.requests.fits_in(&it.allocatable))
    };
    let suitable = recipes.iter().enumerate().filter(|(_, recipe)| suits(recipe));
    suitable.min_by_key(|(_, recipe)| std::cmp::Reverse(recipe.provisioner().spec.weight)).map(|(index, _)| index)
}

/// The entry for such pods, and whether it says all that they ask of a node.
fn headroom(pod: &PodSpec, pods: u32, recipe: &Recipe) -> (Headroom, bool) {
    let requests =
        pod.requests.iter().filter(|(name, amount)| *amount > 0 && ![names::PODS, names::POD_ADDRESS].contains(name));
    let requests = requests.map(|(name, amount)| (name.to_owned(), Amount(Resources::format(name, amount))));
    // The choice of the pool has settled the other rules.
    let is_open = |rule: &&Requirement| {
        let required = &recipe.provisioner().spec.requirements;
        rule.key != names::OS && (names::is_well_known(&rule.key) || required.iter().any(|it| it.key == rule.key))
    };
    let term = pod.node_terms.iter().find(|term| recipe.may_meet(term));
    let open =
        Vec::from_iter(pod.node_selector.iter().chain(term.into_iter().flat_map(|it| it.iter())).filter(is_open));
    let selector = Vec::from_iter(open.iter().filter_map(|rule| match &rule.operator {
        Operator::In(values) if values.len() == 1 => Some((rule.key.clone(), values[0].clone())),
        _ => None,
    }));
    let is_alone = pod.spreads.is_empty() && pod.affinities.is_empty() && pod.anti_affinities.is_empty();
    let is_whole = selector.len() == open.len() && is_alone && pod.host_ports.is_empty();
    (
        Headroom {
            pods,
            requests: requests.collect(),
            node_selector: selector.into_iter().collect(),
            ..Headroom::default()
        },
        is_whole,
    )
}
