//! DaemonSets whose pods will not run where they are meant to.

use mullion_model::{
    DaemonSet, Node, Operator, Pod, PodKind, PodSpec, Requirement, Requirements, Resources, Snapshot, Warning, names,
};
use rustc_hash::FxHashMap;

use super::sites::Site;

/// The DaemonSets that would run on a pool's new nodes, if Karpenter had launched them.
pub(super) fn shut_out<'a>(snapshot: &'a Snapshot, sites: &'a [Site]) -> impl Iterator<Item = Warning> + 'a {
    // Pools that are written in Karpenter's kinds do set its pool labels.
    let is_unset = |key: &&str| snapshot.pools.iter().all(|pool| !pool.labels.contains_key(*key));
    let pool_labels = [names::KARPENTER_NODE_POOL, names::KARPENTER_PROVISIONER].into_iter().filter(is_unset);
    let unset = Vec::from_iter(pool_labels.chain(names::KARPENTER_ONLY_LABELS));
    let warning = move |set: &DaemonSet| {
        let is_unmet = |rule: &&Requirement| unset.contains(&&*rule.key) && is_for_any_pool(rule);
        let spec = &*set.spec;
        let key = &spec.node_terms.iter().chain([&spec.node_selector]).flat_map(Requirements::iter).find(is_unmet)?.key;
        let without = |rules: &Requirements| rules.iter().filter(|rule| !is_unmet(rule)).cloned().collect();
        let (node_selector, node_terms) = (without(&spec.node_selector), spec.node_terms.iter().map(without).collect());
        let meant = PodSpec { node_selector, node_terms, ..spec.clone() };
        let site = sites.iter().find(|site| site.is_new() && site.admits(&meant) && !site.admits(spec))?;
        let message = format!(
            "it selects the label {key}, which only Karpenter sets, so it will not run on the new nodes of {} and no \
             room is kept for it; select {} instead",
            site.object,
            names::PROVISIONER
        );
        Some(Warning::new(set.id(), "DaemonSetWillNotRun", message))
    };
    snapshot.daemon_sets.iter().filter_map(move |set| warning(set))
}

/// A DaemonSet that names one of Karpenter's pools is not meant for ours.
fn is_for_any_pool(rule: &Requirement) -> bool {
    rule.operator == Operator::Exists
        || (!rule.operator.allows(None) && names::KARPENTER_ONLY_LABELS.contains(&&*rule.key))
}

/// The pending DaemonSet pods that do not fit on their nodes. No launch can help them.
pub(super) fn without_room(snapshot: &Snapshot) -> Vec<Warning> {
    // One that is nominated is about to get its room by preemption.
    let is_waiting = |pod: &&Pod| pod.kind == PodKind::Daemon && pod.node.is_none() && pod.reserved.is_none();
    let waiting = snapshot.pods.iter().map(|pod| &**pod).filter(is_waiting).filter(|pod| !pod.terminating);
    let waiting = Vec::from_iter(waiting.filter_map(|pod| Some((pod, meant_for(pod)?))));
    if waiting.is_empty() {
        return Vec::new();
    }
    let mut nodes: FxHashMap<&str, (&Node, Resources)> =
        snapshot.nodes.iter().map(|node| (&*node.name, (&**node, node.allocatable.clone()))).collect();
    for pod in snapshot.pods.iter().filter(|pod| !pod.terminating) {
        if let Some((_, free)) = pod.node.as_deref().and_then(|node| nodes.get_mut(node)) {
            *free -= &pod.spec.requests;
        }
    }
    let warning = |(pod, name): (&Pod, &str)| {
        let (node, free) = nodes.get(name)?;
        let (resource, wanted) = pod.spec.requests.iter().find(|(resource, wanted)| *wanted > free.get(resource))?;
        let remedy = match wanted <= node.allocatable.get(resource) {
            true => "give the DaemonSet a higher priority so that it preempts, or move pods off the node",
            false => "lower its request, or keep the DaemonSet off such nodes",
        };
        let message = format!(
            "this pod of {} is pending: it needs {} of {resource}, and its node {name} has {} free; {remedy}",
            pod.owner.as_deref()?,
            Resources::format(resource, wanted),
            Resources::format(resource, free.get(resource).max(0))
        );
        Some(Warning::new(format!("Pod/{}", pod.id()), "DaemonPodHasNoRoom", message))
    };
    waiting.into_iter().filter_map(warning).collect()
}

/// The DaemonSet controller ties a pod to its node with a term on the node's name.
fn meant_for(pod: &Pod) -> Option<&str> {
    pod.spec.node_terms.iter().flat_map(Requirements::iter).find_map(|rule| match &rule.operator {
        Operator::In(nodes) if rule.key == names::NODE_NAME_FIELD => nodes.first().map(String::as_str),
        _ => None,
    })
}
