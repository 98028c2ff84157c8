//! The `Provisioner` kind: which nodes may be launched, and when they go.

mod disruption;
mod karpenter_labels;
mod kubelet;
mod scheduling;
mod status;
mod warm_pool;

use std::collections::BTreeMap;
use std::time::Duration;

use kube::CustomResource;
use mullion_model::{Os, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use disruption::{
    Budget, BudgetReason, Consolidation, DeletionPolicy, Drift, Reboot, RebootPolicy, Repair, SoleReplicas,
};
pub(crate) use karpenter_labels::{KARPENTER_LABELS, SHARABLE_LABELS, karpenter_label};
pub use kubelet::KubeletConfiguration;
pub use scheduling::{
    Batching, Headroom, Limits, MinValuesPolicy, NodeRequirement, NodeTaint, PreferencePolicy, RequirementOperator,
    TaintEffect,
};
pub use status::{ProvisionerStatus, RemovedNode};
pub use warm_pool::WarmPool;

use crate::scalar::{Period, length};
use crate::template::NodeTemplateSpec;

/// A Provisioner's name is a label value.
pub(crate) const LONGEST_NAME: usize = 63;

/// Which nodes may be launched for pending pods, and when they are removed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mullion.sh",
    version = "v1alpha1",
    kind = "Provisioner",
    category = "mullion",
    status = "ProvisionerStatus",
    derive = "PartialEq",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.nodes"),
    doc = "A pool of nodes that Mullion launches for pending pods and removes when they are no longer needed.",
    printcolumn(name = "Template", type_ = "string", json_path = ".spec.providerRef.name"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodes"),
    printcolumn(name = "USD/hour", type_ = "string", json_path = ".status.hourlyPrice"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Outdated", type_ = "integer", json_path = ".status.outdatedNodes"),
    printcolumn(name = "Stopped", type_ = "integer", json_path = ".status.stoppedInstances")
)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionerSpec {
    /// The NodeTemplate that says how the nodes are built.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_ref: Option<ProviderRef>,
    /// A template written in place, which only Karpenter's own kind may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Box<NodeTemplateSpec>>,
    /// Provisioners of higher weight are tried first; among equals the price decides. Default 0.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<i32>,
    /// Makes this a static pool, which keeps this many nodes of its cheapest type whatever pods there are. It cannot be
    /// added or removed later. Excludes `weight`, `headroom`, `warmPool`, `limits.surge`, `consolidation.enabled` and
    /// `ttlSecondsAfterEmpty`.
    #[schemars(range(max = 5_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// Labels of Karpenter's to put on every node, for workloads that select on them: `karpenter.sh/registered`,
    /// `karpenter.sh/initialized`, `karpenter.k8s.aws/ec2nodeclass`, `karpenter.sh/nodepool` or
    /// `karpenter.sh/provisioner-name`. List one of the last two only when Karpenter has no pool of this name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub karpenter_labels: Vec<String>,
    /// Labels put on every node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations put on every node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Taints put on every node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<NodeTaint>,
    /// Taints that a node starts with and that something else, such as a DaemonSet, removes. Pods need not tolerate them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<NodeTaint>,
    /// What a node's labels must satisfy. Unless named here or in `labels`: the OS is the template's, the architecture
    /// `amd64`, the capacity `on-demand`, and the types those of categories c, m and r from generation 3.
    #[schemars(length(max = 100))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<NodeRequirement>,
    /// What to do for a pod that leaves fewer choices than a requirement's `minValues`. `Strict`, the default, launches
    /// nothing. `BestEffort` launches with the choices that there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_values_policy: Option<MinValuesPolicy>,
    /// What preferred affinities and `ScheduleAnyway` spreads may buy. `Respect`, the default: any number of nodes.
    /// `Limited`: at most three nodes for a workload. `Ignore`: nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preference_policy: Option<PreferencePolicy>,
    /// Kubelet settings. The same numbers are used to plan and to start the kubelet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_configuration: Option<KubeletConfiguration>,
    /// Ceilings on what this Provisioner's nodes add up to, booting ones included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// Room kept free, so that pods start without waiting for a boot.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headroom: Vec<Headroom>,
    /// Instances that are kept stopped, so that pods wait for a start instead of a boot and a pull.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_pool: Option<WarmPool>,
    /// How long pending pods are gathered before nodes are launched for them. Default: the controller's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batching: Option<Batching>,
    /// Remove a node once it has been empty for this long. Unset, empty nodes stay. Excludes `consolidation.enabled`.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_empty: Option<i64>,
    /// Replace a node at this age. Unset, nodes do not expire.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_until_expired: Option<i64>,
    /// Removing and replacing nodes to lower the price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consolidation: Option<Consolidation>,
    /// Replacing nodes that no longer match their image, NodeTemplate or Provisioner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// How many nodes may be disrupted voluntarily at once. The smallest budget in force counts, and a reason that no
    /// budget covers is not limited. Default: one budget of 10%.
    #[schemars(length(max = 50))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budgets: Option<Vec<Budget>>,
    /// What a voluntary move does with a workload's only replica. `Evict`, the default, takes it down until its successor
    /// is Ready. `Surge` restarts its Deployment, so that the successor is Ready first. `Keep` leaves its node out of
    /// consolidation, as `Surge` does for a pod that cannot surge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sole_replicas: Option<SoleReplicas>,
    /// Whether a move waits until the nodes that its pods go to have pulled their images. Default: true on Windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_before_moves: Option<bool>,
    /// What deleting the Provisioner does. `Immediate`, the default, drains all its nodes at once. `Careful` removes
    /// them within its budgets, and only when their pods have somewhere to go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The longest a drain may take. After it, pods are deleted whatever protects them. It is also the longest that a
    /// node which is due and closed waits for pods that must not be evicted. Unset, both wait for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_grace_period: Option<Period>,
    /// What to do with a node whose `RebootRequired` condition is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<Reboot>,
    /// Replacing nodes that stay NotReady.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
    /// The kind that this was read from, which is never stored.
    #[serde(skip)]
    pub origin: Origin,
}

/// The name of a NodeTemplate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderRef {
    /// The NodeTemplate's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Accepted so that Karpenter's manifests carry over. The name alone finds the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Accepted so that Karpenter's manifests carry over. The name alone finds the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
}

/// The kind that a Provisioner was read from. Karpenter's pool-name labels go only on nodes of its own kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// A `mullion.sh` Provisioner.
    #[default]
    Mullion,
    /// A `karpenter.sh/v1alpha5` Provisioner.
    KarpenterProvisioner,
    /// A `karpenter.sh` NodePool.
    KarpenterNodePool,
}

impl Origin {
    /// The label with which Karpenter names a pool of this kind on its nodes.
    pub(crate) fn pool_label(self) -> Option<&'static str> {
        match self {
            Self::Mullion => None,
            Self::KarpenterProvisioner => Some(mullion_model::names::KARPENTER_PROVISIONER),
            Self::KarpenterNodePool => Some(mullion_model::names::KARPENTER_NODE_POOL),
        }
    }
}

impl ProvisionerSpec {
    /// The name of the NodeTemplate; empty if the Provisioner names none.
    pub fn template_name(&self) -> &str {
        self.provider_ref.as_ref().map_or("", |reference| &reference.name)
    }

    /// Whether a label or a requirement speaks of this key.
    pub(crate) fn names(&self, key: &str) -> bool {
        let required = self.requirements.iter().map(|requirement| &requirement.key);
        self.labels.keys().chain(required).any(|named| names::canonical(named) == key)
    }

    /// How long a node may stay empty.
    pub fn empty_after(&self) -> Option<Duration> {
        seconds(self.ttl_seconds_after_empty)
    }

    /// The age at which a node is replaced.
    pub fn expire_after(&self) -> Option<Duration> {
        seconds(self.ttl_seconds_until_expired)
    }

    /// Whether nodes are consolidated.
    pub fn consolidates(&self) -> bool {
        self.consolidation.as_ref().is_some_and(|consolidation| consolidation.enabled)
    }

    /// Whether drifted nodes are replaced.
    pub fn replaces_drifted(&self) -> bool {
        self.drift.as_ref().is_some_and(|drift| drift.enabled)
    }

    /// Whether a move has its pods' images pulled first, on nodes of this operating system.
    pub fn pulls_before_moves(&self, os: Os) -> bool {
        self.pull_before_moves.unwrap_or(os == Os::Windows)
    }

    /// The longest a drain may take.
    pub fn drain_deadline(&self) -> Option<Duration> {
        length(&self.termination_grace_period)
    }

    /// What to do with a node that needs a reboot.
    pub fn reboot_policy(&self) -> RebootPolicy {
        self.reboot.as_ref().and_then(|reboot| reboot.policy).unwrap_or(RebootPolicy::Replace)
    }

    /// How long a rebooted node has to come back.
    pub fn reboot_timeout(&self) -> Duration {
        self.reboot.as_ref().and_then(|reboot| length(&reboot.timeout)).unwrap_or(Duration::from_secs(3600))
    }

    /// How long a node may stay NotReady before it is replaced; `None` if repair is switched off.
    pub fn repair_after(&self) -> Option<Duration> {
        let repair = self.repair.clone().unwrap_or_default();
        repair.enabled.unwrap_or(true).then(|| length(&repair.not_ready_for).unwrap_or(Duration::from_secs(1800)))
    }

    /// The most nodes, out of `nodes`, that may be unhealthy while repair goes on.
    pub fn repair_ceiling(&self, nodes: usize) -> usize {
        match self.repair.as_ref().and_then(|repair| repair.max_unhealthy.as_ref()?.get()).unwrap_or((20, true)) {
            (percent, true) => (nodes * percent as usize).div_ceil(100),
            (count, false) => count as usize,
        }
    }
}

fn seconds(count: Option<i64>) -> Option<Duration> {
    count.and_then(|count| u64::try_from(count).ok()).map(Duration::from_secs)
}
