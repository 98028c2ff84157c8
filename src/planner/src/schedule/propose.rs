//! Promising each pod a host that has room, or a topology domain in which to pack it.

use std::{collections::BTreeMap, rc::Rc};

use rustc_hash::FxHashSet;

use super::{Demand, Scheduler, existing::Scan, turns::take_turns};
use crate::{
    cluster::Cluster,
    index::{Index, Level, Mask, Rules, Spot, Test},
    interner::Interner,
    pack::Item,
};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Host(usize),
    /// A new node, as one of these items.
    Item(usize),
}

pub(super) struct Step {
    pub demand: usize,
    pub member: usize,
    pub rules: Rc<Rules>,
    pub place: Place,
}

/// Pods in an order in which kube-scheduler could admit them.
#[derive(Default)]
pub(super) struct Proposal {
    pub steps: Vec<Step>,
    pub items: Interner<Item>,
    pub counts: Vec<u32>,
    /// Whether the pods of each item take an address.
    pub addressed: Vec<bool>,
    /// The offers of each family of items.
    pub families: Vec<Mask>,
    family_ids: Interner<usize>,
    /// The counters that some waiting pod minds on its node. No other sets items apart.
    capped: FxHashSet<usize>,
}

/// One demand's options under its present rules.
#[derive(Default)]
struct Options {
    is_relaxed: bool,
    scan: Scan,
    /// With the item that stands for the pod there, once one has gone there.
    spots: Option<Vec<(Spot, Option<usize>)>>,
}

impl Proposal {
    fn item(&mut self, cluster: &Cluster, rules: &Rules, spot: &Spot) -> usize {
        let class = &cluster.index.classes[rules.class];
        let family = self.family_ids.id(spot.mask.id);
        self.families.extend((family == self.families.len()).then(|| spot.mask.clone()));
        let exclusions = rules.local.iter().filter_map(|rule| Some((rule.counter, rule.except?))).collect();
        let caps = rules
            .local
            .iter()
            .filter(|rule| rule.except.is_none())
            .filter_map(|rule| Some((rule.counter, rule.cap()?.saturating_add_signed(cluster.node_floor(rule)))));
        let marks = class.marks.iter().copied().filter(|counter| self.capped.contains(counter));
        // The packer cannot count a volume once for several pods. The gate does, and turns away what is too much.
        let need = class.need_beside(|_| true).into_owned();
        let item = self.items.id(Item { need, family, marks: marks.collect(), caps: caps.collect(), exclusions });
        self.counts.resize(self.items.values.len(), 0);
        self.addressed.resize(self.items.values.len(), false);
        self.addressed[item] |= !class.spec.host_network;
        item
    }
}

/// By counter: for each waiting class that must share a wide domain with its pods, the domains in which it could have
/// a node. None of those has such a pod yet.
#[derive(Default)]
struct Followers(BTreeMap<usize, Vec<Vec<usize>>>);

impl Followers {
    /// How many of them could not follow a pod to this spot.
    fn shut_out(&self, index: &Index, rules: &Rules, spot: &Spot) -> usize {
        let shut_out = |counter: &usize| {
            let (reaches, column) = (self.0.get(counter)?, index.counters.list[*counter].column.as_ref()?);
            let domain = column.domain(spot.offer);
            Some(reaches.iter().filter(|reach| domain.is_none_or(|domain| !reach.contains(&domain))).count())
        };
        index.classes[rules.class].marks.iter().filter_map(shut_out).sum()
    }
}

impl Scheduler<'_, '_, '_> {
    fn followers(&self, demands: &[Demand]) -> Followers {
        let (index, mut followers) = (self.cluster.index, Followers::default());
        for Demand { rules, .. } in demands.iter().filter(|demand| !demand.members.is_empty()) {
            for rule in rules.wide.iter().filter(|rule| rule.test == Test::Near) {
                let Some(column) = &index.counters.list[rule.counter].column else { continue };
                let parts = index.split(&rules.mask, column);
                let offered =
                    parts.iter().filter(|(_, it)| index.cheapest(it, &index.classes[rules.class].need).is_some());
                let reach: Vec<_> = offered.filter_map(|(domain, _)| *domain).collect();
                if reach.iter().all(|domain| self.cluster.tally.pods(rule.counter, *domain) == 0) {
                    followers.0.entry(rule.counter).or_default().push(reach);
                }
            }
        }
        followers
    }

    /// Takes pods out of `demands`, relaxing those that are blocked. The cluster is left as it was.
    pub(super) fn propose(&mut self, demands: &mut [Demand], live: &Mask) -> Proposal {
        let (index, start) = (self.cluster.index, self.cluster.checkpoint());
        // More pods on a node with `minValues` may leave it too few types, which only a refit would notice.
        let mut planned = self.planned();
        planned.retain(|host| index.targets.offers.pool(self.cluster.hosts[*host].target).min_values.is_empty());
        let all: Vec<_> = self.existing.iter().chain(&planned).copied().collect();

        let followers = self.followers(demands);
        let capped = demands
            .iter()
            .flat_map(|demand| &demand.rules.local)
            .flat_map(|rule| rule.except.into_iter().chain([rule.counter]))
            .collect();
        let mut proposal = Proposal { capped, ..Proposal::default() };
        let mut options: Vec<Options> = demands.iter().map(|_| Options::default()).collect();
        loop {
            take_turns(demands, |id, demand| {
                let (rules, options) = (demand.rules.clone(), &mut options[id]);
                // Existing hosts have been tried, and only a change of rules or of other domains can open one.
                let hosts = if rules.wide.is_empty() && rules.level == Level::default() { &planned } else { &all };
                let Some(&member) = demand.members.last() else { return false };
                let host = match self.homes(&rules) {
                    Some((mut homes, new)) => {
                        homes.extend(new.into_iter().filter(|host| planned.binary_search(host).is_ok()));
                        Scan::default().find(self.cluster, &rules, &homes)
                    }
                    None => options.scan.find(self.cluster, &rules, hosts),
                };
                let place = if let Some(host) = host {
                    self.seat_next(demand, host);
                    Place::Host(host)
                } else {
                    let spots = options.spots.get_or_insert_with(|| {
                        let mut spots = if rules.wants_companion() {
                            Vec::new()
                        } else {
                            index.affordable_spots(&rules, live, demand.members.len())
                        };
                        spots.sort_by_cached_key(|spot| followers.shut_out(index, &rules, spot));
                        spots.into_iter().map(|spot| (spot, None)).collect()
                    });
                    let gate = self.cluster.gate(&rules);
                    let Some((spot, item)) = spots.iter_mut().find(|(spot, _)| gate.allows_domains(spot.offer)) else {
                        return false;
                    };
                    drop(gate);
                    let item = *item.get_or_insert_with(|| proposal.item(self.cluster, &rules, spot));
                    proposal.counts[item] += 1;
                    if !rules.columns.is_empty() {
                        self.cluster.promise(rules.class, spot.offer);
                    }
                    demand.members.pop();
                    Place::Item(item)
                };
                proposal.steps.push(Step { demand: id, member, rules, place });
                true
            });
            let blocked = demands.iter_mut().zip(&mut options).filter(|(demand, _)| !demand.members.is_empty());
            // One that still wants a companion must first see whether a node can grow for it.
            let relaxed = blocked.filter_map(|(demand, options)| {
                let waits = options.is_relaxed && demand.rules.wants_companion();
                (!waits && demand.relax(index)).then(|| *options = Options { is_relaxed: true, ..Options::default() })
            });
            if relaxed.count() == 0 {
                break;
            }
        }
        self.cluster.undo(start);
        proposal
    }
}
