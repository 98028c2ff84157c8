//! Which nodes a pod may have.

use mullion_model::{Effect, PodSpec, Resources, Spread, Taint, names};

use super::census::{Census, Domains, terms};
use crate::world::cloud::InstanceId;
use crate::world::nodes::{Node, Nodes};
use crate::world::pods::{Pod, Pods};
use crate::world::volumes::Volumes;

/// What a topology rule asks of a node's domain.
enum Limit {
    /// At most so many pods, and the node must have the key.
    AtMost(i64),
    /// At least one pod.
    Some,
    /// No pod, if the node has the key.
    None,
}

/// The rules of one pod, with the counts that they depend on.
pub(super) struct Filter<'a> {
    pod: &'a Pod,
    spec: &'a PodSpec,
    limits: Vec<(&'a str, Domains<'a>, Limit)>,
    tolerates_cordon: bool,
    pods: &'a Pods,
    volumes: &'a Volumes,
}

impl<'a> Filter<'a> {
    pub fn new(pod: &'a Pod, census: &'a Census, nodes: &'a Nodes, pods: &'a Pods, volumes: &'a Volumes) -> Self {
        let (spec, entry) = (&*pod.template.model.spec, census.entry(&pod.template));
        let mut limits = Vec::new();
        for (spread, counted) in spec.spreads.iter().zip(&entry.spreads).filter(|(spread, _)| spread.required) {
            let has_keys = |node: &Node| spec.spreads.iter().all(|it| !it.required || node.domain(&it.key).is_some());
            let is_eligible = |node: &Node| has_keys(node) && counts_for(spread, spec, node);
            let weigh = |node: &Node, count: super::census::Count| if is_eligible(node) { count.active } else { 0 };
            let domains = census.domains(counted, &spread.key, nodes, weigh);
            let eligible =
                nodes.all.values().filter(|node| is_eligible(node)).filter_map(|node| node.domain(&spread.key));
            let counts: Domains = eligible.map(|domain| (domain, domains.get(domain).copied().unwrap_or(0))).collect();
            let least = counts.values().min().filter(|_| counts.len() >= spread.min_domains as usize);
            let own = i64::from(counted.contains(&pod.template.id));
            let most = least.copied().unwrap_or(0) + i64::from(spread.max_skew) - own;
            limits.push((spread.key.as_str(), counts, Limit::AtMost(most)));
        }

        let all_pods = |templates: &[usize], key| census.domains(templates, key, nodes, |_, count| count.all);
        let required = || terms(spec).zip(&entry.terms).filter(|((term, _), _)| term.weight.is_none());
        let attracting = || required().filter(|((_, sign), _)| *sign > 0);
        // Only a pod that meets all the terms of affinity counts for any of them.
        let mut wanted = attracting().next().map(|(_, selected)| selected.clone()).unwrap_or_default();
        wanted.retain(|template| attracting().all(|(_, selected)| selected.contains(template)));
        let near: Vec<_> =
            attracting().map(|((term, _), _)| (term.key.as_str(), all_pods(&wanted, &term.key))).collect();
        // The first of a group of pods that want each other may go anywhere.
        let is_first = wanted.contains(&pod.template.id) && near.iter().all(|(_, domains)| domains.is_empty());
        let limit = || if is_first { Limit::AtMost(i64::MAX) } else { Limit::Some };
        limits.extend(near.into_iter().map(|(key, domains)| (key, domains, limit())));

        for ((term, _), selected) in required().filter(|((_, sign), _)| *sign < 0) {
            limits.push((&term.key, all_pods(selected, &term.key), Limit::None));
        }
        for place in &entry.selected_by {
            if let Some((term, _)) = census.term(*place).filter(|(term, sign)| *sign < 0 && term.weight.is_none()) {
                limits.push((&term.key, all_pods(&[place.0], &term.key), Limit::None));
            }
        }
        let cordon =
            Taint { key: "node.kubernetes.io/unschedulable".into(), value: String::new(), effect: Effect::NoSchedule };
        Self { pod, spec, limits, tolerates_cordon: cordon.is_tolerated_by(&spec.tolerations), pods, volumes }
    }

    pub fn passes(&self, id: InstanceId, node: &Node) -> bool {
        has_room(&self.spec.requests, node)
            && self.spec.unsupported.is_none()
            && node.model.taints.iter().all(|taint| self.tolerates(taint))
            && (self.tolerates_cordon || !node.is_unschedulable())
            && node.is_ready()
            && self.spec.selects(&node.model.labels)
            && self.limits.iter().all(|(key, domains, limit)| limit.allows(node.domain(key), domains))
            && (self.spec.host_ports.is_empty() || self.has_free_ports(node))
            && (self.pod.claims.is_empty() || self.volumes.allow(self.pod, id, node))
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        !taint.repels(&self.spec.tolerations)
            || (taint.key == names::RESERVED_TAINT && self.pod.tolerated.iter().any(|it| **it == *taint.value))
    }

    fn has_free_ports(&self, node: &Node) -> bool {
        let neighbours = node.pods.iter().filter_map(|id| self.pods.get(*id));
        let mut taken = neighbours.flat_map(|pod| &pod.template.model.spec.host_ports);
        !taken.any(|taken| self.spec.host_ports.iter().any(|port| port.clashes_with(taken)))
    }
}

impl Limit {
    fn allows(&self, domain: Option<&str>, domains: &Domains<'_>) -> bool {
        let pods = domain.map(|domain| domains.get(domain).copied().unwrap_or(0));
        match self {
            Self::AtMost(most) => pods.is_some_and(|pods| pods <= *most),
            Self::Some => pods.is_some_and(|pods| pods > 0),
            Self::None => pods.is_none_or(|pods| pods == 0),
        }
    }
}

/// Whether a spread constraint's policies take this node into account.
pub(super) fn counts_for(spread: &Spread, spec: &PodSpec, node: &Node) -> bool {
    (!spread.honor_node_affinity || spec.selects(&node.model.labels))
        && !(spread.honor_taints && node.model.taints.iter().any(|taint| taint.repels(&spec.tolerations)))
}

fn has_room(requests: &Resources, node: &Node) -> bool {
    let (have, used) = (&node.model.allocatable, &node.requested);
    // Most nodes fail here, so it is asked first, and by field.
    (requests.cpu == 0 || requests.cpu <= have.cpu - used.cpu)
        && (requests.memory == 0 || requests.memory <= have.memory - used.memory)
        && requests.iter().all(|(name, amount)| amount <= have.get(name) - used.get(name))
}
