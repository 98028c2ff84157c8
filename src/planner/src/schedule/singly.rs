//! Placing pods one by one on nodes that grow to hold them, where packing in bulk cannot serve.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Demand, Scheduler, groups::Seekers, is_steep, turns::take_turns, waiting};
use crate::{
    cluster::{Cluster, Order, Seat, Thrift},
    index::{Rule, Rules, Test},
    vector::Vector,
};

/// For planned hosts that have failed to grow: how many pods each had then, and the most room that it could get.
/// At a limit, every pod that is left would otherwise try every size on the same full nodes.
#[derive(Default)]
pub(super) struct Growth(FxHashMap<usize, (usize, Vector)>);

impl Growth {
    fn may_hold(&self, host: usize, need: &Vector) -> bool {
        self.0.get(&host).is_none_or(|(_, room)| need.fits_in(room))
    }

    fn measure(&mut self, cluster: &Cluster, host: usize) {
        let pods = cluster.hosts[host].seats.len();
        if self.0.get(&host).is_none_or(|(then, _)| *then != pods) {
            self.0.insert(host, (pods, cluster.room_to_grow(host)));
        }
    }
}

impl Scheduler<'_, '_, '_> {
    /// Places the pods with affinity over hostname, and as many of those that they want to be with as that takes.
    pub(super) fn place_companions(&mut self, demands: &mut [Demand]) {
        while demands.iter().any(|demand| demand.rules.wants_companion() && !demand.members.is_empty()) {
            let seekers = Seekers::new(demands);
            self.place_groups(demands, &seekers);
            take_turns(demands, |_, it| it.rules.wants_companion() && (self.join(it) || self.open_for(it)));
            let before = waiting(demands);
            for leader in 0..demands.len() {
                while self.lead(demands, leader, &seekers) {}
            }
            if waiting(demands) == before {
                return;
            }
        }
    }

    /// Places one pod of the demand `leader` if that gives a place to some pod that wants to be with it.
    fn lead(&mut self, demands: &mut [Demand], leader: usize, seekers: &Seekers) -> bool {
        let (index, start, rules) = (self.cluster.index, self.cluster.checkpoint(), &demands[leader].rules);
        let Some(&member) = demands[leader].members.last().filter(|_| !rules.wants_companion()) else { return false };
        let ids = seekers.waiting_for(demands, &index.classes[rules.class].marks);
        // On a node of its own, it leaves most room for its followers.
        if ids.is_empty() || (!self.open_for(&mut demands[leader]) && !self.join(&mut demands[leader])) {
            return false;
        }
        let mut followers: Vec<_> = ids.iter().map(|id| demands[*id].clone()).collect();
        let before = waiting(&followers);
        take_turns(&mut followers, |_, demand| self.join(demand));
        let is_followed = waiting(&followers) < before;
        if !is_followed {
            self.cluster.undo(start);
            demands[leader].members.push(member);
        }
        ids.into_iter().zip(followers).for_each(|(id, left)| demands[id] = left);
        is_followed
    }

    /// Places the pods for which a round did nothing, such as those whose packed nodes fell short of `minValues`.
    pub(super) fn place_stragglers(&mut self, demands: &mut [Demand]) {
        let mut growth = Growth::default();
        take_turns(demands, |_, demand| {
            self.join_among(demand, usize::MAX, Some(&mut growth)) || self.open_for(demand)
        });
    }

    /// Places pods that the packer would keep off the planned nodes, though they may join them, and returns those left.
    pub fn launch_for_extras(&mut self, extras: Vec<Demand>) -> Vec<Demand> {
        if extras.is_empty() {
            return extras;
        }
        let start = self.cluster.checkpoint();
        let mut attempt = |singly: bool| {
            self.cluster.undo(start);
            let mut extras = extras.clone();
            if singly {
                self.place_stragglers(&mut extras);
            }
            let left = self.launch_for(extras);
            ((waiting(&left), self.planned_cost()), left)
        };
        let (singly, (packed, left)) = (attempt(true).0, attempt(false));
        if singly < packed { attempt(true).1 } else { left }
    }

    /// To be compared with another such figure: it includes what was planned before this scheduler began.
    pub(super) fn planned_cost(&self) -> i64 {
        self.cluster.bill(self.thrift)
    }

    /// Seats the next pod on an existing host, or on a planned one that is made larger if need be.
    pub(super) fn join(&mut self, demand: &mut Demand) -> bool {
        self.join_among(demand, usize::MAX, None)
    }

    /// The same, of the planned hosts trying only so many of the newest, and none that is known not to grow enough.
    pub(super) fn join_among(&mut self, demand: &mut Demand, newest: usize, mut growth: Option<&mut Growth>) -> bool {
        let (index, rules) = (self.cluster.index, demand.rules.clone());
        let Some(&member) = demand.members.last() else { return false };
        let (existing, mut planned) = match self.homes(&rules) {
            Some((existing, planned)) => (Cow::Owned(existing), planned),
            None => (Cow::Borrowed(&self.existing[..]), self.newest_planned(newest)),
        };
        let (gate, need) = (self.cluster.gate(&rules), index.classes[rules.class].need_beside(|_| true));
        let is_free = |host: &usize| {
            self.cluster.offer(*host).is_none_or(|offer| index.targets.offers.pool(offer).min_values.is_empty())
        };
        planned
            .retain(|host| growth.as_ref().is_none_or(|it| it.may_hold(*host, &need)) && gate.allows_neighbours(*host));
        let fitting = existing.iter().chain(&planned).copied().filter(is_free).find(|host| gate.admits(*host));
        drop(gate);
        if let Some(host) = fitting {
            self.seat_next(demand, host);
            return true;
        }
        // The emptiest first: it is the likeliest to have a larger size to grow into.
        planned.sort_by_key(|host| self.cluster.hosts[*host].seats.len());
        let seat = Seat { member, level: rules.level };
        let grown = planned.into_iter().take(MOST_REFITS).any(|host| {
            let grows = self.grow(host, seat, &rules);
            growth.iter_mut().filter(|_| !grows).for_each(|growth| growth.measure(self.cluster, host));
            grows
        });
        grown && demand.members.pop().is_some()
    }

    pub(super) fn grow(&mut self, host: usize, seat: Seat, rules: &Rules) -> bool {
        let (start, before) = (self.cluster.checkpoint(), self.cluster.hosts[host].target);
        if !self.cluster.refit(host, Some(seat), self.thrift) {
            return false;
        }
        // The larger node may have other DaemonSet pods, so ask the gate again.
        self.cluster.lift(host, seat.member);
        let admitted = self.cluster.gate(rules).admits(host) && self.is_worth_growing(before, host, rules);
        if admitted {
            self.cluster.seat(host, seat)
        } else {
            self.cluster.undo(start)
        }
        admitted
    }

    /// A node that is full of volumes or addresses may have to skip several sizes, which only a requirement justifies.
    fn is_worth_growing(&self, before: usize, host: usize, rules: &Rules) -> bool {
        let index = self.cluster.index;
        let cost = |offer: usize| index.targets.offers.list[offer].cost;
        let required = index.required_rules(rules.class);
        let is_bound = |rule: &Rule| rule.test == Test::Near && self.cluster.tally.total(rule.counter) > 0;
        let (after, mask) =
            (self.cluster.hosts[host].target, if rules.is_choosy { &rules.required } else { &rules.mask });
        let alone = index.cheapest(mask, &index.classes[rules.class].need);
        let needed = index.accelerators(before) + alone.map_or(0, |offer| index.accelerators(offer));
        if rules.is_choosy && index.accelerators(after) > needed {
            return false;
        }
        required.local.iter().any(is_bound)
            || self.thrift == Thrift::Limits
            || !is_steep(cost(before), cost(after), alone.map_or(0, cost))
    }

    /// Seats the next pod on a new node, just large enough.
    pub(super) fn open_for(&mut self, demand: &mut Demand) -> bool {
        let (index, rules) = (self.cluster.index, demand.rules.clone());
        let class = &index.classes[rules.class];
        let mut live = self.cluster.live_offers(!class.spec.host_network);
        // Unless it is the first of its group, only a DaemonSet's pod can be its companion on a new node.
        let lonely = rules.local.iter().filter(|it| it.test == Test::Near && !self.cluster.begins_group(it));
        for rule in lonely {
            let Some(with_daemon) =
                index.daemons_counted_by(rule.counter, None).cloned().reduce(|a, b| index.targets.or(&a, &b))
            else {
                return false;
            };
            live = index.targets.and(&live, &with_daemon);
        }
        for spot in index.affordable_spots(&rules, &live, demand.members.len()) {
            let start = self.cluster.checkpoint();
            let order =
                Order { mask: spot.mask, need: class.need.clone(), addressed: (!class.spec.host_network).into() };
            let launch =
                self.cluster.gate(&rules).allows_domains(spot.offer).then(|| self.cluster.choose(&order, self.thrift));
            let Some(Some(launch)) = launch else { continue };
            let host = self.cluster.add(launch);
            if self.cluster.gate(&rules).admits(host) {
                self.seat_next(demand, host);
                return true;
            }
            self.cluster.undo(start);
        }
        false
    }
}

/// How many planned nodes a pod tries to enlarge before it gives up.
const MOST_REFITS: usize = 16;
