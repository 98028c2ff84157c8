//! The settings that say which nodes may be launched, and how many.

use std::collections::BTreeMap;

use mullion_model::{Effect, Operator, Requirement, Taint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalar::{Amount, Period, Share};

/// A rule about one node label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeRequirement {
    /// The label. A key may appear in several requirements, all of which must hold.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// How the label is compared with `values`.
    pub operator: RequirementOperator,
    /// One or more for `In`, none for `Exists` and `DoesNotExist`, one whole number for the comparisons.
    #[schemars(inner(length(max = 63)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// How many distinct values of the label a launch must be able to choose from.
    #[schemars(range(min = 1, max = 50))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_values: Option<u32>,
}

impl NodeRequirement {
    /// A requirement without `minValues`.
    pub fn new(key: &str, operator: RequirementOperator, values: &[&str]) -> Self {
        let values = values.iter().map(|value| (*value).to_owned()).collect();
        Self { key: key.to_owned(), operator, values, min_values: None }
    }

    /// The number that a comparison is made with.
    pub(crate) fn bound(&self) -> Option<i64> {
        let [value] = self.values.as_slice() else { return None };
        value.parse().ok().filter(|bound| *bound >= 0)
    }

    pub(crate) fn to_model(&self) -> Requirement {
        let bound = self.bound().unwrap_or_default();
        let operator = match self.operator {
            RequirementOperator::In => Operator::In(self.values.clone()),
            RequirementOperator::NotIn => Operator::NotIn(self.values.clone()),
            RequirementOperator::Exists => Operator::Exists,
            RequirementOperator::DoesNotExist => Operator::DoesNotExist,
            RequirementOperator::Gt => Operator::Gt(bound),
            RequirementOperator::Lt => Operator::Lt(bound),
            RequirementOperator::Gte => Operator::Gt(bound - 1),
            RequirementOperator::Lte => Operator::Lt(bound.saturating_add(1)),
        };
        Requirement::new(&self.key, operator)
    }
}

/// How a label is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RequirementOperator {
    /// It has one of the values.
    In,
    /// It is missing or has none of the values.
    NotIn,
    /// It is present.
    Exists,
    /// It is missing.
    DoesNotExist,
    /// It is greater than the value.
    Gt,
    /// It is less than the value.
    Lt,
    /// It is at least the value.
    Gte,
    /// It is at most the value.
    Lte,
}

/// What to do when `minValues` cannot be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum MinValuesPolicy {
    /// Launch nothing.
    Strict,
    /// Launch with the choices that there are.
    BestEffort,
}

impl MinValuesPolicy {
    pub(crate) fn to_model(self) -> mullion_model::MinValuesPolicy {
        match self {
            Self::Strict => mullion_model::MinValuesPolicy::Strict,
            Self::BestEffort => mullion_model::MinValuesPolicy::BestEffort,
        }
    }
}

/// What pods' preferences may buy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum PreferencePolicy {
    /// Any number of nodes.
    Respect,
    /// At most three nodes for a workload. Beyond that, a preference is met only where it is free.
    Limited,
    /// Nothing.
    Ignore,
}

impl PreferencePolicy {
    pub(crate) fn to_model(self) -> mullion_model::PreferencePolicy {
        match self {
            Self::Respect => mullion_model::PreferencePolicy::Respect,
            Self::Limited => mullion_model::PreferencePolicy::Limited,
            Self::Ignore => mullion_model::PreferencePolicy::Ignore,
        }
    }
}

/// A taint on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeTaint {
    /// The taint's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// The taint's value, if it has one.
    #[schemars(length(max = 63))]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What happens to pods that do not tolerate it.
    pub effect: TaintEffect,
    /// Accepted so that Karpenter's manifests carry over. Kubernetes sets this itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

impl NodeTaint {
    /// The same taint in the planner's terms.
    pub fn to_model(&self) -> Taint {
        let effect = match self.effect {
            TaintEffect::NoSchedule => Effect::NoSchedule,
            TaintEffect::PreferNoSchedule => Effect::PreferNoSchedule,
            TaintEffect::NoExecute => Effect::NoExecute,
        };
        Taint { key: self.key.clone(), value: self.value.clone(), effect }
    }
}

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaintEffect {
    /// They are not scheduled there.
    NoSchedule,
    /// They are scheduled there as a last resort.
    PreferNoSchedule,
    /// They are evicted.
    NoExecute,
}

/// Ceilings on a Provisioner's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// The most capacity of each resource, such as `cpu`, `memory` or `nvidia.com/gpu`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Amount>,
    /// The most nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
    /// How many replacement nodes may exist above these ceilings until the nodes that they replace have gone: a count, or
    /// a percentage of the Provisioner's nodes that is rounded up. Default 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surge: Option<Share>,
}

/// How long pending pods are gathered, so that those which come together are packed together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Batching {
    /// Nodes are launched when no new pod has come for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_duration: Option<Period>,
    /// Nodes are launched when the first pod has waited this long, even if more keep coming.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_duration: Option<Period>,
}

/// Room for a number of pods of one shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Headroom {
    /// How many such pods must fit at any time.
    #[schemars(range(max = 10_000))]
    pub pods: u32,
    /// What each pod requests. On Windows it takes a pod address as well.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Amount>,
    /// The labels of the nodes to keep the room on, such as a Windows build or a zone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// When the entry comes into force: five cron fields or a name such as `@daily`. Default always.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// How long it then stays in force. Given together with `schedule`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Period>,
    /// The time zone of `schedule`, such as `Europe/Berlin`. Default UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}
