//! Finding every pod a host: existing room first, then the cheapest new nodes.
//!
//! The work goes in rounds. Each pod is promised a topology domain ([`propose`]), the promised pods are packed
//! ([`crate::pack`]), and the packing is then replayed pod by pod through the cluster's gate ([`commit`]). So a plan
//! is sound whatever the packer does, and what a limit or a subnet turns away simply joins the next round.

mod commit;
mod existing;
mod floors;
mod groups;
mod headroom;
mod preferences;
mod prepaid;
mod propose;
mod ration;
mod singly;
mod supply;
mod turns;

use std::{cmp::Reverse, rc::Rc};

pub(crate) use self::{
    existing::Destinations,
    preferences::{Outcome, ignore_preferences},
    supply::KindCache,
};
use crate::{
    cluster::{Cluster, Stock, Thrift},
    index::{Index, Level, Rules, Test},
    interner::Interner,
    pack::Effort,
};

/// After this many rounds, the pods that are left are placed one by one.
const MAX_ROUNDS: usize = 32;
/// The next size up costs twice as much, or more if it is of another family.
const MOST_GROWTH: i64 = 3;

/// Pods of one class that need a host.
#[derive(Clone)]
pub(crate) struct Demand {
    pub rules: Rc<Rules>,
    /// Last by name first, so that they are popped in order.
    pub members: Vec<usize>,
}

impl Demand {
    /// Gives up one preference, if there is one.
    fn relax(&mut self, index: &Index) -> bool {
        let (relaxes, level) = (self.rules.has_preferences, self.rules.level);
        if relaxes {
            self.rules = index.rules(self.rules.class, Level { given_up: level.given_up + 1, ..level });
        }
        relaxes
    }
}

/// Groups pods by class: highest priority first, then those with fewest domains to claim, then those that would gain
/// most from room that exists, then largest.
pub(crate) fn demands(index: &Index, members: impl IntoIterator<Item = usize>) -> Vec<Demand> {
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_unstable();
    let (mut classes, mut demands) = (Interner::default(), Vec::new());
    for member in members {
        let class = index.members[member].class;
        let position = classes.id(class);
        if position == demands.len() {
            demands.push(Demand { rules: index.rules(class, Level::default()), members: Vec::new() });
        }
        demands[position].members.push(member);
    }
    demands.iter_mut().for_each(|demand| demand.members.reverse());
    sort(index, &mut demands);
    demands
}

fn sort(index: &Index, demands: &mut [Demand]) {
    demands.sort_by_cached_key(|Demand { rules, .. }| {
        let class = &index.classes[rules.class];
        let exclusive = rules.wide.iter().filter(|rule| rule.test == Test::Apart);
        let columns = exclusive.filter_map(|rule| index.counters.list[rule.counter].column.as_ref());
        let domains = columns.map(|column| index.split(&rules.mask, column).len()).min().unwrap_or(usize::MAX);
        let own_node = (!index.targets.nodes.is_empty()).then(|| {
            index.cheapest(&rules.mask, &class.need).map_or(i64::MAX, |offer| index.targets.offers.list[offer].cost)
        });
        (Reverse(class.spec.priority), domains, Reverse(own_node), Reverse(class.need[0]), Reverse(class.need[1]))
    });
}

/// Whether a node's cost rises too far in one step, for pods whose own node would cost `alone`.
fn is_steep(before: i64, after: i64, alone: i64) -> bool {
    after > MOST_GROWTH * before + alone
}

fn waiting(demands: &[Demand]) -> usize {
    demands.iter().map(|demand| demand.members.len()).sum()
}

pub(crate) struct Scheduler<'s, 'i, 'a> {
    pub cluster: &'s mut Cluster<'i, 'a>,
    /// The existing hosts that may be used, in the order to try them.
    pub existing: &'s Destinations,
    pub kinds: &'s KindCache,
    pub effort: Effort,
    /// Whether a spread may do without a domain because this plan has used up the limits or addresses.
    pub may_narrow_spreads: bool,
    thrift: Thrift,
    /// What is prepaid and is packed for first, by itself.
    stocks: Vec<Stock>,
    /// The first of the hosts that this scheduler planned.
    first_planned: usize,
}

impl<'s, 'i, 'a> Scheduler<'s, 'i, 'a> {
    pub fn new(
        cluster: &'s mut Cluster<'i, 'a>,
        existing: &'s Destinations,
        kinds: &'s KindCache,
        effort: Effort,
    ) -> Self {
        let first_planned = cluster.hosts.len();
        Self {
            first_planned,
            cluster,
            existing,
            kinds,
            effort,
            may_narrow_spreads: true,
            thrift: Thrift::Money,
            stocks: Vec::new(),
        }
    }

    /// The hosts that this scheduler planned and kept.
    pub fn planned(&self) -> Vec<usize> {
        self.newest_planned(usize::MAX)
    }

    /// The last so many of them.
    fn newest_planned(&self, count: usize) -> Vec<usize> {
        let all = (self.first_planned..self.cluster.hosts.len()).filter(|host| self.cluster.hosts[*host].present);
        let mut newest: Vec<_> = all.rev().take(count).collect();
        newest.reverse();
        newest
    }

    /// Launches nodes for pods that existing room did not take, and returns the pods that are left.
    pub fn launch_for(&mut self, demands: Vec<Demand>) -> Vec<Demand> {
        let is_plain = demands.is_empty() || self.cluster.open_stocks().is_empty();
        if is_plain { self.launch_within_limits(demands) } else { self.launch_with_stocks(&demands) }
    }

    fn launch_within_limits(&mut self, demands: Vec<Demand>) -> Vec<Demand> {
        let start = self.cluster.checkpoint();
        self.thrift = Thrift::Money;
        let left = self.rounds(demands.clone());
        if self.is_rationed(&left) { self.ration(start, &demands, left) } else { left }
    }

    fn rounds(&mut self, mut demands: Vec<Demand>) -> Vec<Demand> {
        let (index, attainable) = (self.cluster.index, self.cluster.attainable.clone());
        for round in 0.. {
            demands.retain(|demand| !demand.members.is_empty());
            let before = waiting(&demands);
            if before == 0 {
                break;
            }
            self.apply_policies(&mut demands);
            self.place_companions(&mut demands);
            if round == 0 {
                self.fill_stocks(&mut demands);
            }
            if round < MAX_ROUNDS {
                let live = self.cluster.live_offers(true);
                let proposal = self.propose(&mut demands, &live);
                self.commit(&mut demands, proposal);
            }
            if waiting(&demands) == before {
                self.place_stragglers(&mut demands);
            }
            if waiting(&demands) == before
                && demands.iter_mut().filter_map(|it| it.relax(index).then_some(())).count() == 0
                && !self.give_up_domains(&demands)
            {
                break;
            }
        }
        self.cluster.attainable = attainable;
        demands
    }

    /// Stops counting the spread domains that this plan's launches have put out of reach, if it has.
    fn give_up_domains(&mut self, demands: &[Demand]) -> bool {
        if !self.may_narrow_spreads
            || demands.iter().flat_map(|demand| &demand.rules.wide).all(|rule| rule.reach.is_empty())
        {
            return false;
        }
        let left = self.cluster.index.targets.and(&self.cluster.attainable, &self.cluster.live_offers(true));
        std::mem::replace(&mut self.cluster.attainable, left).id != self.cluster.attainable.id
    }
}
