//! Required spread, affinity and anti-affinity, as kube-scheduler's filters apply them to one pod at a time.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mullion_model::{names::*, *};

use super::{
    Verdict,
    host::{Awaited, Host},
    offers, order,
};

/// A pod on a node.
#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub pod: &'a Arc<Pod>,
    pub host: &'a Host,
}

/// By pod and key: the domains in which nothing would stop a launch. Every fallback asks for them again.
pub type Launchable = RefCell<BTreeMap<(String, String), BTreeSet<String>>>;

pub fn judge(snapshot: &Snapshot, launchable: &Launchable, hosts: &[Host]) -> Verdict {
    let seats = |pods: fn(&Host) -> &[Arc<Pod>]| {
        let seats = hosts.iter().flat_map(|host| pods(host).iter().map(move |pod| Seat { pod, host }));
        Vec::from_iter(seats.filter(|seat| !seat.pod.terminating))
    };
    let (residents, arrivals) = (seats(|host| &host.residents), seats(|host| &host.arrivals));
    // Anti-affinity binds both sides, so no order helps.
    for one in &arrivals {
        for other in residents.iter().chain(&arrivals).filter(|other| !Arc::ptr_eq(one.pod, other.pod)) {
            let clash = repels(snapshot, one, other) || repels(snapshot, other, one);
            ensure!(!clash, "anti-affinity keeps {} and {} apart", one.pod.id(), other.pod.id());
        }
    }
    order::find(
        &Vec::from_iter(arrivals.into_iter().map(|seat| Newcomer::new(snapshot, launchable, hosts, seat))),
        &residents,
    )
}

/// The labels that required rules go by.
pub fn keys(snapshot: &Snapshot) -> BTreeSet<&str> {
    let keys = snapshot.pods.iter().flat_map(|pod| {
        let terms = required(&pod.spec.affinities).chain(required(&pod.spec.anti_affinities));
        terms.map(|term| &term.key).chain(required_spreads(pod).map(|spread| &spread.key))
    });
    keys.map(String::as_str).collect()
}

fn required(terms: &[AffinityTerm]) -> impl Iterator<Item = &AffinityTerm> {
    terms.iter().filter(|term| term.weight.is_none())
}

fn required_spreads(pod: &Pod) -> impl Iterator<Item = &Spread> {
    pod.spec.spreads.iter().filter(|spread| spread.required)
}

fn repels(snapshot: &Snapshot, one: &Seat, other: &Seat) -> bool {
    required(&one.pod.spec.anti_affinities).any(|term| means(snapshot, term, other.pod) && together(term, one, other))
}

fn together(term: &AffinityTerm, one: &Seat, other: &Seat) -> bool {
    one.host.labels.get(&term.key).is_some_and(|domain| other.host.labels.get(&term.key) == Some(domain))
}

fn means(snapshot: &Snapshot, term: &AffinityTerm, pod: &Pod) -> bool {
    let selected = |selector: &LabelSelector| {
        let mut labels = snapshot.namespaces.get(&*pod.namespace).cloned().unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), pod.namespace.to_string());
        selector.matches(&labels)
    };
    term.selector.matches(&pod.labels)
        && (term.namespaces.iter().any(|name| **name == *pod.namespace) || term.namespace_selector.iter().any(selected))
}

/// A pod that waits to be admitted to its planned node.
pub struct Newcomer<'a> {
    pub seat: Seat<'a>,
    snapshot: &'a Snapshot,
    spreads: Vec<(&'a Spread, BTreeSet<String>)>,
}

impl<'a> Newcomer<'a> {
    fn new(snapshot: &'a Snapshot, launchable: &Launchable, hosts: &[Host], seat: Seat<'a>) -> Self {
        let spreads =
            required_spreads(seat.pod).map(|spread| (spread, domains(snapshot, launchable, hosts, seat, spread)));
        Self { seat, snapshot, spreads: spreads.collect() }
    }

    pub fn has_rules(&self) -> bool {
        !self.spreads.is_empty() || required(&self.seat.pod.spec.affinities).next().is_some()
    }

    /// Whether the other pod's presence bears on its admission.
    pub fn minds(&self, other: &Pod) -> bool {
        self.spreads.iter().any(|(spread, _)| self.counts(spread, other)) || self.seeks(other)
    }

    pub fn is_admitted(&self, seated: &[Seat]) -> bool {
        self.has_company(seated) && self.spreads.iter().all(|(spread, domains)| self.keeps(spread, domains, seated))
    }

    fn counts(&self, spread: &Spread, other: &Pod) -> bool {
        other.namespace == self.seat.pod.namespace && spread.selector.matches(&other.labels)
    }

    /// kube-scheduler counts only the pods that match all the terms at once.
    fn seeks(&self, other: &Pod) -> bool {
        let terms = || required(&self.seat.pod.spec.affinities);
        terms().next().is_some() && terms().all(|term| means(self.snapshot, term, other))
    }

    fn has_company(&self, seated: &[Seat]) -> bool {
        let terms = || required(&self.seat.pod.spec.affinities);
        let sought = || seated.iter().filter(|other| self.seeks(other.pod));
        let in_a_domain = |seat: &Seat| terms().any(|term| seat.host.labels.contains_key(&term.key));
        let is_first = self.seeks(self.seat.pod) && !sought().any(in_a_domain);
        terms().all(|term| {
            self.seat.host.labels.contains_key(&term.key)
                && (is_first || sought().any(|other| together(term, &self.seat, other)))
        })
    }

    fn keeps(&self, spread: &Spread, domains: &BTreeSet<String>, seated: &[Seat]) -> bool {
        let Some(own) = self.seat.host.labels.get(&spread.key) else { return false };
        // An empty selector counts no pod, though the newcomer matches it.
        let counted = seated.iter().filter(|other| !spread.selector.is_empty() && self.counts(spread, other.pod));
        let mut counts: BTreeMap<_, u32> = domains.iter().map(|domain| (domain, 0)).collect();
        counts.entry(own).or_default();
        for other in counted.filter(|other| is_eligible(other.host, self.seat.pod, spread)) {
            *counts.entry(&other.host.labels[&spread.key]).or_default() += 1;
        }
        let from_zero = counts.len() < spread.min_domains as usize;
        let least = if from_zero { 0 } else { counts.values().copied().min().unwrap_or(0) };
        let itself = u32::from(self.counts(spread, self.seat.pod));
        counts[own] + itself <= least + spread.max_skew
    }
}

fn is_eligible(host: &Host, pod: &Pod, spread: &Spread) -> bool {
    required_spreads(pod).all(|spread| host.labels.contains_key(&spread.key))
        && (!spread.honor_node_affinity || pod.spec.selects(&host.labels))
        && (!spread.honor_taints || host.tolerated_by(pod))
}

/// The domains of eligible nodes, and those in which nothing would stop a launch for the pod. A new node is left out,
/// since it may well join after the pod is admitted, until a counted pod is on it. Over hostnames, though, a pod that
/// waits for one of a step's launches must reckon with them all.
fn domains(
    snapshot: &Snapshot,
    launchable: &Launchable,
    hosts: &[Host],
    Seat { pod, host: own }: Seat,
    spread: &Spread,
) -> BTreeSet<String> {
    let is_awaited = |host: &Host| host.launch.is_some_and(|by| by == Awaited::ByAll || own.is_new);
    let is_there = |host: &Host| !host.is_new || (spread.key == HOSTNAME && is_awaited(host));
    let eligible = hosts.iter().filter(|host| is_there(host) && is_eligible(host, pod, spread));
    let mut domains: BTreeSet<_> = eligible.map(|host| host.labels[&spread.key].clone()).collect();
    let find = || {
        let offers = offers::for_pods(snapshot, std::slice::from_ref(pod)).into_iter().filter(|offer| {
            let unbounded = offer.pool.limits == Limits::default() && offer.pool.min_values.is_empty();
            let keys = required_spreads(pod).map(|it| &it.key).chain(required(&pod.spec.affinities).map(|it| &it.key));
            let has_keys =
                keys.into_iter().all(|key| offer.labels.get(key).is_some_and(|value| value != offers::MADE_UP));
            let mut terms = required(&pod.spec.anti_affinities).filter(|term| term.key == HOSTNAME);
            let repels_a_daemon = terms.any(|term| offer.daemons.iter().any(|daemon| means(snapshot, term, daemon)));
            unbounded && has_keys && !repels_a_daemon && offer.subnet.free_addresses.is_none()
        });
        offers.map(|offer| offer.labels[&spread.key].clone()).collect()
    };
    if spread.key != HOSTNAME {
        domains.extend(launchable.borrow_mut().entry((pod.id(), spread.key.clone())).or_insert_with(find).clone());
    }
    domains
}
