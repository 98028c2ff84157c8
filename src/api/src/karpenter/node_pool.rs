//! The NodePool, `v1beta1` and `v1`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mullion_model::names;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Generation;
use crate::fault::entry;
use crate::finding::Notes;
use crate::provisioner::{
    Budget, BudgetReason, Consolidation, Drift, KubeletConfiguration, Limits, NodeRequirement, NodeTaint, Origin,
    ProviderRef, ProvisionerSpec, RequirementOperator,
};
use crate::recipe::TYPE_KEYS;
use crate::scalar::{Amount, Period, Share};

const NEVER: &str = "Never";
const DEFAULT_EXPIRY_SECONDS: i64 = 720 * 3600;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodePoolSpec {
    template: ClaimTemplate,
    #[serde(default)]
    disruption: Disruption,
    #[serde(default)]
    limits: BTreeMap<String, Amount>,
    weight: Option<i32>,
    replicas: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
struct ClaimTemplate {
    #[serde(default)]
    metadata: ClaimMetadata,
    spec: ClaimSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ClaimMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSpec {
    node_class_ref: ClassRef,
    #[serde(default)]
    requirements: Vec<NodeRequirement>,
    #[serde(default)]
    taints: Vec<NodeTaint>,
    #[serde(default)]
    startup_taints: Vec<NodeTaint>,
    expire_after: Option<Period>,
    termination_grace_period: Option<Period>,
    kubelet: Option<KubeletConfiguration>,
    /// The `v1beta1` API server fills this in as an empty map, and allows nothing else.
    #[serde(default)]
    resources: BTreeMap<String, IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClassRef {
    name: String,
    kind: Option<String>,
    group: Option<String>,
    api_version: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Disruption {
    consolidation_policy: Option<Policy>,
    consolidate_after: Option<Period>,
    expire_after: Option<Period>,
    budgets: Option<Vec<Budget>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Policy {
    WhenEmpty,
    WhenEmptyOrUnderutilized,
    WhenUnderutilized,
    Balanced,
}

impl NodePoolSpec {
    /// Where each of our fields stands in a NodePool.
    pub(crate) const PATHS: [(&str, &str); 11] = [
        ("spec.labels", "spec.template.metadata.labels"),
        ("spec.annotations", "spec.template.metadata.annotations"),
        ("spec.providerRef", "spec.template.spec.nodeClassRef"),
        ("spec.requirements", "spec.template.spec.requirements"),
        ("spec.taints", "spec.template.spec.taints"),
        ("spec.startupTaints", "spec.template.spec.startupTaints"),
        ("spec.terminationGracePeriod", "spec.template.spec.terminationGracePeriod"),
        ("spec.kubeletConfiguration", "spec.template.spec.kubelet"),
        ("spec.budgets", "spec.disruption.budgets"),
        ("spec.consolidation.quietPeriod", "spec.disruption.consolidateAfter"),
        ("spec.limits.resources", "spec.limits"),
    ];

    /// The same pool in our terms; `None`, with a warning, for a pool that Mullion cannot stand in for.
    pub(crate) fn translate(&self, generation: Generation, notes: &mut Notes) -> Option<ProvisionerSpec> {
        if !self.has_ec2_node_class() {
            let message = "only EC2NodeClass is supported, so this pool is left out";
            notes.warn("PoolLeftOut", "spec.template.spec.nodeClassRef", message);
            return None;
        }
        self.check_generation(generation, notes);
        let ClaimTemplate { metadata, spec: claim } = self.template.clone();
        let mut spec = ProvisionerSpec {
            provider_ref: Some(ProviderRef { name: claim.node_class_ref.name, ..ProviderRef::default() }),
            weight: self.weight,
            replicas: self.replicas,
            labels: metadata.labels,
            annotations: metadata.annotations,
            taints: claim.taints,
            startup_taints: claim.startup_taints,
            requirements: claim.requirements,
            kubelet_configuration: claim.kubelet.filter(|_| generation == Generation::V1Beta1),
            limits: self.limits(notes),
            ttl_seconds_until_expired: self.expiry(generation, notes),
            drift: Some(Drift { enabled: true }),
            budgets: self.disruption.budgets(notes),
            termination_grace_period: claim.termination_grace_period,
            origin: Origin::KarpenterNodePool,
            ..ProvisionerSpec::default()
        };
        open_what_is_not_named(&mut spec);
        // An API server fills in a policy for a static pool too, where it means nothing.
        if self.replicas.is_none() {
            self.disruption.set_consolidation(&mut spec, notes);
        }
        if generation == Generation::V1 {
            warn_of_blocked_expiry(&spec, notes);
        }
        Some(spec)
    }

    fn has_ec2_node_class(&self) -> bool {
        let class = &self.template.spec.node_class_ref;
        let group = class.group.as_ref().or(class.api_version.as_ref());
        class.kind.as_ref().is_none_or(|kind| kind == "EC2NodeClass")
            && group.is_none_or(|group| group.starts_with("karpenter.k8s.aws"))
    }

    fn check_generation(&self, generation: Generation, notes: &mut Notes) {
        let claim = &self.template.spec;
        match generation {
            Generation::V1 => {
                if claim.kubelet.is_some() {
                    notes.stale("spec.template.spec.kubelet", "in v1 it is the EC2NodeClass's spec.kubelet");
                }
                if self.disruption.expire_after.is_some() {
                    notes.stale("spec.disruption.expireAfter", "in v1 it is spec.template.spec.expireAfter");
                }
            }
            Generation::V1Beta1 if claim.expire_after.is_some() => {
                notes.stale("spec.template.spec.expireAfter", "in v1beta1 it is spec.disruption.expireAfter");
            }
            Generation::V1Beta1 => {}
        }
        let (path, why) = ("spec.template.spec.resources", "the pods' requests decide a node's size");
        match generation {
            _ if claim.resources.is_empty() => {}
            Generation::V1 => notes.stale(path, why),
            Generation::V1Beta1 => notes.refuse(path, format!("must be empty: {why}")),
        }
    }

    fn limits(&self, notes: &mut Notes) -> Option<Limits> {
        let mut resources = self.limits.clone();
        let nodes = resources.remove("nodes").and_then(|Amount(count)| {
            count.parse().inspect_err(|_| notes.refuse("spec.limits.nodes", "must be a whole number")).ok()
        });
        (!self.limits.is_empty()).then_some(Limits { resources, nodes, surge: None })
    }

    fn expiry(&self, generation: Generation, notes: &mut Notes) -> Option<i64> {
        let (path, period) = match generation {
            Generation::V1 => ("spec.template.spec.expireAfter", &self.template.spec.expire_after),
            Generation::V1Beta1 => ("spec.disruption.expireAfter", &self.disruption.expire_after),
        };
        period.as_ref().map_or(Some(DEFAULT_EXPIRY_SECONDS), |period| seconds_or_never(period, path, notes))
    }
}

impl Disruption {
    /// A NodePool cannot name the reasons that Karpenter lacks, so its author has not chosen to leave them unlimited.
    fn budgets(&self, notes: &mut Notes) -> Option<Vec<Budget>> {
        let mut budgets = self.budgets.clone()?;
        let mut reasons = vec![BudgetReason::Expired, BudgetReason::Maintenance, BudgetReason::RebootRequired];
        for budget in budgets.iter().filter(|budget| budget.schedule.is_none()) {
            reasons.retain(|reason| !budget.reasons.is_empty() && !budget.reasons.contains(reason));
        }
        if !budgets.is_empty() && !reasons.is_empty() {
            let message = format!("no budget covers Mullion's reasons {reasons:?} at all times, so they get 10%");
            notes.warn("BehaviourDiffers", "spec.disruption.budgets", message);
            budgets.push(Budget { nodes: Some(Share("10%".to_owned())), reasons, ..Budget::default() });
        }
        Some(budgets)
    }

    fn set_consolidation(&self, spec: &mut ProvisionerSpec, notes: &mut Notes) {
        let after = self.consolidate_after.clone().unwrap_or_else(|| Period("0s".to_owned()));
        let Some(seconds) = seconds_or_never(&after, "spec.disruption.consolidateAfter", notes) else { return };
        if self.consolidation_policy == Some(Policy::WhenEmpty) {
            spec.ttl_seconds_after_empty = Some(seconds);
            return;
        }
        if self.consolidation_policy == Some(Policy::Balanced) {
            let message = "Balanced is read as WhenEmptyOrUnderutilized; `minimumSavingPercent` holds back small moves";
            notes.warn("NotHonoured", "spec.disruption.consolidationPolicy", message);
        }
        spec.consolidation = Some(Consolidation { enabled: true, quiet_period: Some(after), ..Default::default() });
    }
}

/// The kubelet settings that Karpenter 1.0 keeps in an annotation of a pool from `v1beta1`. They override the class's.
pub(crate) fn migrated_kubelet(metadata: &ObjectMeta, notes: &mut Notes) -> Option<KubeletConfiguration> {
    const KEY: &str = "compatibility.karpenter.sh/v1beta1-kubelet-conversion";
    let read = serde_json::from_str(metadata.annotations.as_ref()?.get(KEY).filter(|text| !text.is_empty())?);
    let path = entry("metadata.annotations", KEY);
    read.inspect_err(|error| notes.refuse(&path, format!("holds no kubelet settings in JSON: {error}"))).ok()?
}

fn seconds_or_never(period: &Period, path: &str, notes: &mut Notes) -> Option<i64> {
    let seconds = period.get().and_then(|length| i64::try_from(length.as_secs()).ok());
    if seconds.is_none() && period.0 != NEVER {
        notes.refuse(path, format!("{:?} is neither a duration such as 1h30m nor Never", period.0));
    }
    seconds
}

impl NodePoolSpec {
    /// A NodePool that names no capacity type also allows `reserved`. That is spelt out only where it can matter.
    pub(crate) fn allow_reservations(&self, translated: &mut ProvisionerSpec) {
        if self.template.spec.requirements.iter().all(|rule| rule.key != names::CAPACITY_TYPE) {
            let default = translated.requirements.iter_mut().find(|rule| rule.key == names::CAPACITY_TYPE);
            default.into_iter().for_each(|rule| rule.values.insert(0, names::RESERVED.to_owned()));
        }
    }
}

/// A NodePool allows whatever it does not rule out, where a Provisioner has defaults.
fn open_what_is_not_named(spec: &mut ProvisionerSpec) {
    use RequirementOperator::{Exists, In};
    if !spec.names(names::ARCH) {
        spec.requirements.push(NodeRequirement::new(names::ARCH, In, &["amd64", "arm64"]));
    }
    if !spec.names(names::CAPACITY_TYPE) {
        spec.requirements.push(NodeRequirement::new(names::CAPACITY_TYPE, In, &["spot", "on-demand"]));
    }
    if !TYPE_KEYS.iter().any(|key| spec.names(key)) {
        spec.requirements.push(NodeRequirement::new(names::INSTANCE_TYPE, Exists, &[]));
    }
}

fn warn_of_blocked_expiry(spec: &ProvisionerSpec, notes: &mut Notes) {
    let blocks_all = |budget: &Budget| {
        let is_zero = budget.nodes.as_ref().and_then(|nodes| nodes.get()).is_some_and(|(nodes, _)| nodes == 0);
        is_zero && budget.reasons.is_empty() && budget.schedule.is_none()
    };
    if let (Some(index), Some(_)) = (spec.budgets.iter().flatten().position(blocks_all), spec.expire_after()) {
        let message = "Mullion keeps expiry within budgets, so this one stops nodes from expiring; \
                       give it `reasons` to let them";
        notes.warn("BehaviourDiffers", &format!("spec.disruption.budgets[{index}]"), message);
    }
}
