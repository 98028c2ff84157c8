//! Topology rules and host ports, as tests on counts of pods per domain.

use std::rc::Rc;

use mullion_model::{AffinityTerm, HostPort, Operator, PodSpec, Spread, names};

use super::{
    selectors::Selector,
    targets::{Column, Mask, Targets},
    volumes::Shared,
};
use crate::interner::Interner;

/// The pods that a counter counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Counted<'a> {
    /// Those that a selector selects.
    Selected(usize),
    /// Those whose required anti-affinity has this selector.
    Repelling(usize),
    /// Those whose required anti-affinity has this selector, but spares some values of this label.
    RepellingOthers(usize, &'a str),
    /// Those of such a counter that spare the pods of this selector.
    Sparing { selector: usize, counter: usize },
    /// Those that use this volume claim.
    Sharing(&'a str),
    /// Those that open this port, on whichever address.
    PortInUse(u16, &'a str),
    /// Those that open this port on just this address, or on all at once.
    PortOn(&'a HostPort),
    /// Those that open this port on all addresses.
    PortEverywhere(u16, &'a str),
}

pub(crate) struct Counter<'a> {
    pub counted: Counted<'a>,
    /// The label whose values are the domains. With `None`, each node is its own.
    pub column: Option<Rc<Column>>,
    /// For a spread, the nodes that count. Spreads also leave terminating pods out.
    pub scope: Option<usize>,
    /// Whether only pods' own preferences read it.
    pub is_for_preferences: bool,
    /// Whether some pod wants a node that has one of its pods.
    pub is_sought: bool,
}

impl Counter<'_> {
    pub fn is_spread_over_hostnames(&self) -> bool {
        self.scope.is_some() && self.column.is_none()
    }
}

/// The nodes that a spread looks at.
pub(crate) struct Scope {
    pub column: Option<Rc<Column>>,
    pub eligible: Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Test {
    /// The domain may not get too far ahead of the emptiest.
    Spread { max_skew: u32, min_domains: u32 },
    /// The domain must have a counted pod.
    Near,
    /// The domain must have none.
    Apart,
    /// The domain may have so many, with the newcomer.
    AtMost(u32),
}

/// One thing that must hold where a pod goes.
#[derive(Clone, Copy)]
pub(crate) struct Check {
    pub counter: usize,
    /// The counter of those among its pods that do not matter.
    pub except: Option<usize>,
    pub test: Test,
    /// For a preference, its place in the order in which they are given up.
    pub soft: Option<Softness>,
}

/// Preferences are given up in this order, and within a kind the lightest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Softness {
    PodAffinity(u32),
    PodAntiAffinity(u32),
    NodeAffinity(u32),
    Spread,
    Taint,
    SharedVolume,
    WindowsBuild,
}

impl Softness {
    /// Whether the pod's own spec asks for it, so that a `preferencePolicy` applies.
    pub fn is_stated(self) -> bool {
        self <= Self::Spread
    }

    /// Whether there is a cap on what it may buy. The others are about whether the pod will start at all.
    pub fn is_capped(self) -> bool {
        self <= Self::Taint
    }
}

impl Check {
    pub fn is_stated_preference(&self) -> bool {
        self.soft.is_some_and(Softness::is_stated)
    }
}

/// The counters that a pod's own rules read, and those that its own rules add it to.
#[derive(Clone, Default)]
pub(crate) struct Stake {
    pub checks: Vec<Check>,
    pub marks: Vec<usize>,
    /// For a selector: counters whose check has an exception for its pods, with that exception.
    pub exceptions: Vec<(usize, usize)>,
}

#[derive(Default)]
pub(crate) struct Counters<'a> {
    pub selectors: Interner<Selector<'a>>,
    pub list: Vec<Counter<'a>>,
    pub scopes: Vec<Scope>,
    ids: Interner<(Counted<'a>, &'a str, Option<usize>)>,
    scope_ids: Interner<(&'a str, usize)>,
}

fn column(targets: &Targets, key: &str) -> Option<Rc<Column>> {
    (key != names::HOSTNAME).then(|| targets.column(key))
}

impl<'a> Counters<'a> {
    /// Sets up what a pod needs counted. One that is not `active` is never placed, so it has no checks.
    pub fn stake(&mut self, targets: &Targets<'a>, spec: &'a PodSpec, namespace: &'a str, active: bool) -> Stake {
        let mut stake = Stake::default();
        for term in spec.anti_affinities.iter().filter(|term| term.weight.is_none()) {
            if self.repel_others(targets, term, &mut stake).is_none() {
                let repelling = Counted::Repelling(self.selectors.id(Selector::of_terms([term])));
                stake.marks.push(self.counter(targets, repelling, &term.key, None));
                let check = active.then(|| self.affinity(targets, term, Selector::of_terms([term]), Test::Apart, None));
                stake.checks.extend(check);
            }
        }
        for port in &spec.host_ports {
            let in_use = Counted::PortInUse(port.port, &port.protocol);
            let everywhere = Counted::PortEverywhere(port.port, &port.protocol);
            let (marks, clashes) = match port.ip {
                Some(_) => ([in_use, Counted::PortOn(port)], [everywhere, Counted::PortOn(port)]),
                None => ([in_use, everywhere], [in_use, everywhere]),
            };
            stake.marks.extend(marks.map(|counted| self.counter(targets, counted, names::HOSTNAME, None)));
            let clashes = clashes.map(|counted| self.counter(targets, counted, names::HOSTNAME, None));
            stake.checks.extend(clashes.map(|counter| Check { counter, except: None, test: Test::Apart, soft: None }));
        }
        if !active {
            return Stake { checks: Vec::new(), ..stake };
        }
        stake.checks.extend(spec.spreads.iter().map(|spread| self.spread(targets, spec, spread, namespace)));
        for term in spec.anti_affinities.iter().filter(|term| term.weight.is_some()) {
            let soft = term.weight.map(Softness::PodAntiAffinity);
            stake.checks.push(self.affinity(targets, term, Selector::of_terms([term]), Test::Apart, soft));
        }
        for term in &spec.affinities {
            // kube-scheduler wants one pod that meets all the required terms at once.
            let selector = match term.weight {
                Some(_) => Selector::of_terms([term]),
                None => Selector::of_terms(spec.affinities.iter().filter(|term| term.weight.is_none())),
            };
            stake.checks.push(self.affinity(
                targets,
                term,
                selector,
                Test::Near,
                term.weight.map(Softness::PodAffinity),
            ));
        }
        stake
    }

    /// Sets up a term such as `tenant NotIn (mine)` as all tenants less this one. Taken as it is, every tenant's
    /// pods would add to a counter of every other tenant.
    fn repel_others(&mut self, targets: &Targets, term: &'a AffinityTerm, stake: &mut Stake) -> Option<()> {
        let (negation, spared) = term.selector.iter().find_map(|requirement| match &requirement.operator {
            Operator::NotIn(values) => Some((requirement, values)),
            _ => None,
        })?;
        let mut selector = |values: Option<&[String]>| {
            self.selectors.id(Selector::replacing(term, negation, values.map(|it| Operator::In(it.to_vec()))))
        };
        let (all, own) = (selector(None), selector(Some(spared)));
        let singly: Vec<_> = spared.chunks(1).map(|value| selector(Some(value))).collect();
        let mut counter = |counted| self.counter(targets, counted, &term.key, None);
        // What one term spares, a second of the same pod may not.
        let repelling =
            Some(counter(Counted::RepellingOthers(all, &negation.key))).filter(|it| !stake.marks.contains(it))?;
        stake.marks.push(repelling);
        stake
            .marks
            .extend(singly.into_iter().map(|selector| counter(Counted::Sparing { selector, counter: repelling })));
        let (all, own) = (counter(Counted::Selected(all)), counter(Counted::Selected(own)));
        stake.checks.push(Check { counter: all, except: Some(own), test: Test::Apart, soft: None });
        Some(())
    }

    /// Keeps the users of a volume together. kube-scheduler sees only to the zone, and would put a new pod on any node
    /// there; but pods that work together now are not parted.
    pub fn share(&mut self, targets: &Targets, volume: &Shared<'a>, active: bool, stake: &mut Stake) {
        let node = (names::HOSTNAME, (!volume.is_mounted).then_some(Softness::SharedVolume));
        for (key, soft) in [node].into_iter().chain(volume.is_zonal.then_some((names::ZONE, None))) {
            let counter = self.counter(targets, Counted::Sharing(volume.claim), key, None);
            stake.marks.push(counter);
            stake.checks.extend(active.then_some(Check { counter, except: None, test: Test::Near, soft }));
        }
    }

    fn affinity(
        &mut self,
        targets: &Targets,
        term: &'a AffinityTerm,
        selector: Selector<'a>,
        test: Test,
        soft: Option<Softness>,
    ) -> Check {
        let counted = Counted::Selected(self.selectors.id(selector));
        Check { counter: self.counter(targets, counted, &term.key, None), except: None, test, soft }
    }

    fn spread(&mut self, targets: &Targets<'a>, spec: &'a PodSpec, spread: &'a Spread, namespace: &'a str) -> Check {
        let peers = spec.spreads.iter().filter(|peer| peer.required == spread.required);
        let labelled = peers.map(|peer| targets.labelled(&peer.key));
        let selected = spread.honor_node_affinity.then(|| targets.selected_by(spec));
        let tolerated = spread.honor_taints.then(|| targets.tolerated_by(&spec.tolerations, false));
        let eligible = labelled.chain(selected).chain(tolerated).fold(targets.everything(), |a, b| targets.and(&a, &b));
        let scope = self.scope_ids.id((&spread.key, eligible.id));
        if scope == self.scopes.len() {
            self.scopes.push(Scope { column: column(targets, &spread.key), eligible });
        }
        let counted = Counted::Selected(self.selectors.id(Selector::of_spread(spread, namespace)));
        Check {
            counter: self.counter(targets, counted, &spread.key, Some(scope)),
            except: None,
            test: Test::Spread { max_skew: spread.max_skew, min_domains: spread.min_domains },
            soft: (!spread.required).then_some(Softness::Spread),
        }
    }

    fn counter(&mut self, targets: &Targets, counted: Counted<'a>, key: &'a str, scope: Option<usize>) -> usize {
        let id = self.ids.id((counted, key, scope));
        if id == self.list.len() {
            self.list.push(Counter {
                counted,
                column: column(targets, key),
                scope,
                is_for_preferences: false,
                is_sought: false,
            });
        }
        id
    }

    /// For each selector, what it means to be selected by it.
    pub fn by_selector(&self) -> Vec<Stake> {
        let mut stakes = vec![Stake::default(); self.selectors.values.len()];
        for (id, counter) in self.list.iter().enumerate() {
            match counter.counted {
                Counted::Selected(selector) => stakes[selector].marks.push(id),
                Counted::Sparing { selector, counter } => stakes[selector].exceptions.push((counter, id)),
                Counted::Repelling(selector) | Counted::RepellingOthers(selector, _) => {
                    stakes[selector].checks.push(Check { counter: id, except: None, test: Test::Apart, soft: None });
                }
                _ => {}
            }
        }
        stakes
    }
}
