//! Placing pods in room that is already there.

use std::collections::BTreeSet;

use mullion_model::NodeState;
use rustc_hash::FxHashMap;

use super::{Demand, Scheduler, turns::take_turns, waiting};
use crate::{
    cluster::{Cluster, Seat},
    index::{Rule, Rules, Test},
};

/// A pod that must join others looks only at their hosts, if those are no more than this many.
const MOST_HOMES: usize = 64;

/// Existing hosts, in the order in which to try them.
#[derive(Default)]
pub(crate) struct Destinations {
    hosts: Vec<usize>,
    positions: FxHashMap<usize, usize>,
}

impl From<Vec<usize>> for Destinations {
    fn from(hosts: Vec<usize>) -> Self {
        Self { positions: hosts.iter().enumerate().map(|(position, host)| (*host, position)).collect(), hosts }
    }
}

impl std::ops::Deref for Destinations {
    type Target = [usize];
    fn deref(&self) -> &[usize] {
        &self.hosts
    }
}

/// One class's progress through a list of hosts, so that placing n pods does not take n passes.
#[derive(Default)]
pub(super) struct Scan {
    next: usize,
    /// Hosts with room that a topology rule closed for the time being.
    parked: Vec<usize>,
    /// The sum of the floors under which the hosts so far were found full.
    floors: i32,
}

impl Scan {
    pub fn find(&mut self, cluster: &Cluster, rules: &Rules, hosts: &[usize]) -> Option<usize> {
        if hosts.is_empty() {
            return None;
        }
        let floors = rules.local.iter().map(|rule| cluster.node_floor(rule)).sum();
        if floors != self.floors {
            *self = Self { floors, ..Self::default() };
        }
        let gate = cluster.gate(rules);
        if let Some(host) = self.parked.iter().find(|host| gate.admits(**host)) {
            return Some(*host);
        }
        while let Some(&host) = hosts.get(self.next) {
            if cluster.has_room(rules, host) {
                if gate.allows_company(host) {
                    return Some(host);
                }
                self.parked.push(host);
            }
            self.next += 1;
        }
        None
    }
}

impl Scheduler<'_, '_, '_> {
    /// For a pod that must join others on a few hosts: the existing ones of those, in order, and the planned ones.
    pub(super) fn homes(&self, rules: &Rules) -> Option<(Vec<usize>, Vec<usize>)> {
        let rule = rules.local.iter().find(|rule| rule.test == Test::Near && !self.cluster.begins_group(rule))?;
        let Some(homes) = self.cluster.tally.homes(rule.counter) else { return Some(Default::default()) };
        let homes = (homes.len() <= MOST_HOMES).then_some(homes)?.iter().copied();
        let (mut planned, mut existing): (Vec<_>, Vec<_>) = homes.partition(|host| *host >= self.first_planned);
        existing.retain(|host| self.existing.positions.contains_key(host));
        existing.sort_unstable_by_key(|host| self.existing.positions[host]);
        planned.sort_unstable();
        Some((existing, planned))
    }

    /// Places what fits on existing hosts with all its preferences met.
    pub fn fill_existing(&mut self, demands: &mut Vec<Demand>) {
        let mut scans: Vec<Scan> = demands.iter().map(|_| Scan::default()).collect();
        let mut before = usize::MAX;
        // One class may raise the floor for another that has had its turn.
        while waiting(demands) < before {
            before = waiting(demands);
            take_turns(demands, |id, demand| {
                let host = match self.homes(&demand.rules) {
                    Some((homes, _)) => Scan::default().find(self.cluster, &demand.rules, &homes),
                    None => scans[id].find(self.cluster, &demand.rules, self.existing),
                };
                host.inspect(|host| self.seat_next(demand, *host)).is_some()
            });
            if self.raised_floors(demands).is_empty() {
                break;
            }
        }
        demands.retain(|demand| !demand.members.is_empty());
    }

    /// Places what fits on existing hosts at all. kube-scheduler would not wait for a node that a pod merely prefers.
    pub fn fill_existing_regardless(&mut self, demands: &mut Vec<Demand>) {
        let index = self.cluster.index;
        let priority = |demand: &Demand| index.classes[demand.rules.class].spec.priority;
        if !self.existing.is_empty() && demands.first().map(priority) != demands.last().map(priority) {
            for band in std::mem::take(demands).chunk_by(|a, b| priority(a) == priority(b)) {
                let mut band = band.to_vec();
                self.fill_giving_up_preferences(&mut band);
                demands.extend(band);
            }
        }
        // All together, since a pod may have been waiting for one of lower priority.
        self.fill_giving_up_preferences(demands);
    }

    fn fill_giving_up_preferences(&mut self, demands: &mut Vec<Demand>) {
        let index = self.cluster.index;
        self.fill_existing(demands);
        if self.existing.is_empty() || !demands.iter().any(|demand| demand.rules.has_preferences) {
            return;
        }
        let mut wishes = FxHashMap::default();
        for demand in demands.iter_mut() {
            let required = index.required_rules(demand.rules.class);
            wishes.insert(required.class, std::mem::replace(&mut demand.rules, required));
        }
        self.fill_existing(demands);
        demands.iter_mut().for_each(|demand| demand.rules = wishes[&demand.rules.class].clone());
    }

    /// Gives pods back the places that an earlier plan chose, and returns the others.
    ///
    /// A tight packing could not be found again by first fit, and its leftovers would launch a second node.
    pub fn keep_reservations(&mut self, members: impl Iterator<Item = usize>) -> Vec<usize> {
        let index = self.cluster.index;
        let (mut reserved, mut others) = (Vec::new(), Vec::new());
        for member in members {
            match index.members[member].pod.reserved.as_deref().and_then(|node| index.node_ids.get(node)) {
                Some(host) => reserved.push((member, *host)),
                None => others.push(member),
            }
        }
        self.seat_reserved(&mut reserved);
        self.seat_nominated(&mut reserved);
        others.extend(reserved.into_iter().map(|(member, _)| member));
        others
    }

    /// Seats the pending pods that wait for others to stop, as one that has preempted them does. Both then count
    /// against the node, so that nobody else is promised the same room.
    fn seat_nominated(&mut self, reserved: &mut Vec<(usize, usize)>) {
        let index = self.cluster.index;
        let mut nominated: Vec<_> = reserved.extract_if(.., |it| index.members[it.0].node.is_none()).collect();
        let hosts: BTreeSet<usize> = nominated.iter().map(|(_, host)| *host).collect();
        let seats = hosts.into_iter().flat_map(|host| self.cluster.hosts[host].seats.iter().map(move |it| (host, *it)));
        let victims: Vec<_> = seats.filter(|(_, seat)| index.members[seat.member].pod.terminating).collect();
        victims.iter().for_each(|(host, seat)| self.cluster.lift(*host, seat.member));
        self.seat_reserved(&mut nominated);
        victims.into_iter().for_each(|(host, seat)| self.cluster.seat(host, seat));
        reserved.append(&mut nominated);
    }

    /// Seats each pod on its host, and leaves those that it does not admit.
    fn seat_reserved(&mut self, reserved: &mut Vec<(usize, usize)>) {
        let (index, mut before) = (self.cluster.index, usize::MAX);
        while reserved.len() < before {
            before = reserved.len();
            reserved.retain(|&(member, host)| {
                let rules = index.required_rules(index.members[member].class);
                let gate = self.cluster.gate(&rules);
                // A spread is only even once all its nodes are up, so on a booting node it cancels no reservation.
                let is_booting = index.targets.nodes[host].state == NodeState::Booting;
                let mut broken = gate.broken_on(self.cluster.hosts[host].target);
                let floor = |rule: &Rule| if is_booting { i32::MAX } else { self.cluster.actual_floor(rule) };
                let keeps = self.cluster.has_room_under(&rules, host, floor)
                    && gate.has_companions(host)
                    && broken.all(|rule| is_booting && matches!(rule.test, Test::Spread { .. }));
                drop(broken);
                drop(gate);
                if keeps {
                    self.cluster.seat(host, Seat { member, level: rules.level });
                }
                !keeps
            });
        }
    }

    pub(super) fn seat_next(&mut self, demand: &mut Demand, host: usize) {
        if let Some(member) = demand.members.pop() {
            self.cluster.seat(host, Seat { member, level: demand.rules.level });
        }
    }
}
