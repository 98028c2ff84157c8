//! Nodes and namespaces.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1::CSINode;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use mullion_model::{Effect, Labels, Node, NodeState, Resources, Taint, names};

use super::Takeover;

/// Mirrors a cordon, and outlasts it by a moment.
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// Lowers what a Node says of itself. Its pool, prices, volume limits and replacement are left to the caller, and
/// `quiet_since` is when it last became Ready. A quantity that cannot be read counts as zero.
pub fn node(node: &core::Node) -> Node {
    let (metadata, spec, status) = (&node.metadata, node.spec.as_ref(), node.status.as_ref());
    let annotated =
        |key: &str| metadata.annotations.as_ref().and_then(|all| all.get(key)).is_some_and(|it| it == "true");
    let mut conditions = status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True");
    let created = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    let ready_since = ready.and_then(|ready| ready.last_transition_time.as_ref());
    let is_opening = metadata
        .annotations
        .as_ref()
        .is_some_and(|all| all.contains_key(names::DAEMONS_FIRST) || all.contains_key(names::SPARE));
    let cordoned = spec.is_some_and(|spec| spec.unschedulable == Some(true)) && !is_opening;
    let taint = |taint: &core::Taint| {
        let effect = Effect::from_name(&taint.effect).filter(|_| cordoned || taint.key != CORDON_TAINT)?;
        Some(Taint { key: taint.key.clone(), value: taint.value.clone().unwrap_or_default(), effect })
    };
    Node {
        name: metadata.name.as_deref().unwrap_or_default().into(),
        labels: with_present_names(metadata.labels.clone().unwrap_or_default()),
        taints: spec.iter().flat_map(|spec| spec.taints.iter().flatten()).filter_map(taint).collect(),
        capacity: resources(status.and_then(|status| status.capacity.as_ref().or(status.allocatable.as_ref()))),
        allocatable: resources(status.and_then(|status| status.allocatable.as_ref().or(status.capacity.as_ref()))),
        state: match ready {
            _ if metadata.deletion_timestamp.is_some() => NodeState::Leaving,
            Some(_) => NodeState::Ready,
            None => NodeState::NotReady,
        },
        cordoned,
        created,
        quiet_since: ready_since.map_or(created, |time| time.0.max(created)),
        marked: annotated(names::REPLACE),
        closed_since: (Takeover::of(metadata) == Some(Takeover::Closed)).then_some(created),
        do_not_disrupt: annotated(names::DO_NOT_DISRUPT) || annotated(names::SCALE_DOWN_DISABLED),
        scale_down_disabled: annotated(names::SCALE_DOWN_DISABLED),
        do_not_consolidate: annotated(names::DO_NOT_CONSOLIDATE),
        ..Node::default()
    }
}

/// The [`Node::volume_limits`] of the Node of the same name.
pub fn volume_limits(node: &CSINode) -> BTreeMap<String, u32> {
    let limits = node.spec.drivers.iter().filter_map(|driver| {
        Some((driver.name.clone(), u32::try_from(driver.allocatable.as_ref()?.count?).unwrap_or(0)))
    });
    limits.collect()
}

/// A namespace's labels, with the one that the API server adds.
pub fn namespace_labels(namespace: &core::Namespace) -> Labels {
    let mut labels = namespace.metadata.labels.clone().unwrap_or_default();
    labels.insert("kubernetes.io/metadata.name".into(), namespace.metadata.name.clone().unwrap_or_default());
    labels
}

/// Selectors are rewritten to a label's present name, so a node that has only the older one needs both.
fn with_present_names(mut labels: Labels) -> Labels {
    let renamed = labels.iter().map(|(key, value)| (names::canonical(key), value));
    let lacking = renamed.filter(|(key, _)| !labels.contains_key(*key));
    let lacking: Vec<_> = lacking.map(|(key, value)| (key.to_owned(), value.clone())).collect();
    labels.extend(lacking);
    labels
}

fn resources(written: Option<&BTreeMap<String, Quantity>>) -> Resources {
    let mut resources = Resources::default();
    for (name, Quantity(text)) in written.into_iter().flatten() {
        resources.set(name, Resources::amount(name, text.parse().unwrap_or_default()).max(0));
    }
    resources
}
