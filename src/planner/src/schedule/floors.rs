//! Spreads over hostnames whose floor is above 0, so that a new node may take more than `maxSkew` pods.
//!
//! That holds only if every other new node takes about as many. So the pods are packed as if the floor stayed where
//! it is, the new nodes are evened out, and the result is replayed with the actual floors. If that fails, a lower
//! floor is tried. A floor of 0 always holds.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{Demand, Scheduler, turns::take_turns, waiting};
use crate::cluster::{Floors, Seat};

/// After so many tries a floor that has failed falls to 0, and after twice as many all do.
const MOST_TRIES: usize = 3;
/// How many nodes are asked to give up a pod to the emptiest.
const MOST_DONORS: usize = 8;

impl Scheduler<'_, '_, '_> {
    /// Runs some work that launches nothing.
    pub fn with_actual_floors<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let assumed = self.cluster.assume_floors(None);
        let result = work(self);
        self.cluster.assume_floors(assumed);
        result
    }

    /// The floors of these demands' spreads that are above 0 now.
    pub fn raised_floors(&self, demands: &[Demand]) -> Floors {
        let mut floors = Floors::new();
        for rule in demands.iter().flat_map(|demand| &demand.rules.local) {
            let floor = self.cluster.actual_floor(rule);
            if floor > 0 {
                floors.entry(rule.counter).and_modify(|least| *least = floor.min(*least)).or_insert(floor);
            }
        }
        floors
    }

    /// Has `place` place the demands under these floors, or lower ones, and returns the pods that it leaves.
    pub fn launch_evenly(
        &mut self,
        mut floors: Floors,
        demands: Vec<Demand>,
        place: impl Fn(&mut Self, Vec<Demand>) -> Vec<Demand>,
    ) -> Vec<Demand> {
        let start = self.cluster.checkpoint();
        for tries in 1..=2 * MOST_TRIES {
            if floors.is_empty() {
                break;
            }
            let assumed = self.cluster.assume_floors(Some(floors.clone()));
            let left = place(self, demands.clone());
            let members: FxHashSet<usize> = demands.iter().flat_map(|demand| &demand.members).copied().collect();
            floors.keys().for_each(|counter| self.even_out(*counter, start, &members));
            self.cluster.assume_floors(assumed);

            let reached = self.raised_floors(&demands);
            let refused = self.replay(start, &members, &demands, &floors);
            if refused.is_empty() {
                if self.close_spreads(&floors) {
                    return left;
                }
                self.cluster.undo(start);
                break;
            }
            self.cluster.undo(start);
            let checks = refused.into_iter().flat_map(|member| &self.cluster.index.class_of(member).checks);
            let failed: FxHashSet<_> = checks.map(|check| check.counter).filter(|it| floors.contains_key(it)).collect();
            for (counter, floor) in floors.iter_mut().filter(|(it, _)| failed.is_empty() || failed.contains(it)) {
                *floor = reached.get(counter).filter(|_| tries < MOST_TRIES).map_or(0, |it| (*floor - 1).min(*it));
            }
            floors.retain(|_, floor| *floor > 0);
        }
        place(self, demands)
    }

    /// Gives the pods that no launch could serve the room that the floors allow, now that all the nodes are known.
    pub(super) fn raise_floors(&mut self, left: &mut Vec<Demand>) {
        if !self.raised_floors(left).is_empty() {
            self.join_at_last(self.cluster.checkpoint(), left, |_| true);
        }
    }

    /// Lets the chosen demands join hosts, given that no more will be launched. Says whether any pod did, and
    /// otherwise returns to `checkpoint`.
    pub(super) fn join_at_last(
        &mut self,
        checkpoint: usize,
        left: &mut Vec<Demand>,
        is_chosen: impl Fn(&Demand) -> bool,
    ) -> bool {
        let (before, attainable) = (waiting(left), self.cluster.attainable.clone());
        if self.close_spreads(&self.raised_floors(left)) {
            self.give_up_domains(left);
            self.with_actual_floors(|this| take_turns(left, |_, demand| is_chosen(demand) && this.join(demand)));
        }
        self.cluster.attainable = attainable;
        left.retain(|demand| !demand.members.is_empty());
        if waiting(left) == before {
            self.cluster.undo(checkpoint);
        }
        waiting(left) < before
    }

    /// Keeps the planned nodes from lowering these floors by a fallback. Says whether they still meet `minValues`.
    fn close_spreads(&mut self, floors: &Floors) -> bool {
        let lacking = |this: &Self| {
            let (cluster, hosts) = (&*this.cluster, this.cluster.index.has_min_values.then(|| this.planned()));
            let lacks = |host: &usize| {
                let offer = cluster.hosts[*host].target;
                cluster.lacking_choice(&cluster.order(&Vec::from_iter(cluster.guests(*host)), offer), offer).is_some()
            };
            hosts.into_iter().flatten().filter(lacks).count()
        };
        let before = lacking(self);
        floors.keys().for_each(|counter| self.cluster.close_spread(*counter));
        lacking(self) <= before
    }

    /// The seats that some members have been given since a checkpoint, with their hosts.
    fn seats_since(&self, start: usize, members: &FxHashSet<usize>) -> Vec<(usize, Seat)> {
        let hosts = self.cluster.seated_since(start).into_iter();
        let seats = hosts.flat_map(|host| self.cluster.guests(host).map(move |seat| (host, seat)));
        seats.filter(|(_, seat)| members.contains(&seat.member)).collect()
    }

    /// Moves pods to the emptiest new node for as long as another node is too far ahead of it.
    fn even_out(&mut self, counter: usize, start: usize, members: &FxHashSet<usize>) {
        let index = self.cluster.index;
        let Some(scope) = index.counters.list[counter].scope else { return };
        let rules_of = |seat: &Seat| index.rules(index.members[seat.member].class, seat.level);
        let with_skew = |(host, seat): (usize, Seat)| {
            let skew = rules_of(&seat).local.iter().find(|rule| rule.counter == counter && rule.own)?.cap()?;
            Some((host, seat, i64::from(skew)))
        };
        let mut seats: Vec<_> = self.seats_since(start, members).into_iter().filter_map(with_skew).collect();
        let mut receivers = self.planned();
        receivers.retain(|host| index.counters.scopes[scope].eligible.contains(self.cluster.hosts[*host].target));

        let mut lightened = Vec::new();
        loop {
            let pods = |host: usize| i64::from(self.cluster.tally.pods(counter, host));
            let Some(receiver) = receivers.iter().copied().min_by_key(|host| pods(*host)) else { break };
            // A move within the same zone leaves a spread over zones as it is.
            let changes_domain = |host: usize, seat: &Seat| {
                let [from, to] = [host, receiver].map(|host| self.cluster.hosts[host].target);
                rules_of(seat).columns.iter().any(|column| column.domain(from) != column.domain(to))
            };
            let is_ahead = |it: &usize| pods(seats[*it].0) > pods(receiver) + seats[*it].2;
            let mut donors: Vec<_> = (0..seats.len()).filter(is_ahead).collect();
            donors.dedup_by_key(|it| seats[*it].0);
            donors.sort_by_cached_key(|it| (changes_domain(seats[*it].0, &seats[*it].1), Reverse(pods(seats[*it].0))));
            let moved =
                donors.into_iter().take(MOST_DONORS).find(|it| self.shift(seats[*it].1, seats[*it].0, receiver));
            let Some(moved) = moved else { break };
            lightened.push(seats.remove(moved).0);
        }
        lightened.sort_unstable();
        lightened.dedup();
        for host in lightened {
            if self.cluster.offer(host).is_some() {
                self.cluster.refit(host, None, self.thrift);
            }
        }
    }

    /// Moves a pod to a planned host, which grows if need be.
    fn shift(&mut self, seat: Seat, from: usize, to: usize) -> bool {
        let (index, start) = (self.cluster.index, self.cluster.checkpoint());
        let rules = index.rules(index.members[seat.member].class, seat.level);
        self.cluster.lift(from, seat.member);
        let is_free = index.targets.offers.pool(self.cluster.hosts[to].target).min_values.is_empty();
        if is_free && self.cluster.gate(&rules).admits(to) {
            self.cluster.seat(to, seat);
        } else if !self.grow(to, seat, &rules) {
            self.cluster.undo(start);
            return false;
        }
        true
    }

    /// Seats the pods that have to do with these floors again, with all nodes there. Returns those refused.
    fn replay(&mut self, start: usize, members: &FxHashSet<usize>, demands: &[Demand], floors: &Floors) -> Vec<usize> {
        let index = self.cluster.index;
        let relying = demands.iter().filter(|it| it.rules.local.iter().any(|rule| floors.contains_key(&rule.counter)));
        let related = index.related(relying.map(|it| it.rules.class), demands.iter().map(|it| it.rules.class));
        let rules_of = |seat: &Seat| index.required_rules(index.members[seat.member].class);
        let mut pending = self.seats_since(start, members);
        pending.retain(|(_, seat)| related.contains(&index.members[seat.member].class));
        pending.sort_unstable_by_key(|(_, seat)| seat.member);
        pending.iter().for_each(|(host, seat)| self.cluster.lift(*host, seat.member));

        let (assumed, mut before) = (self.cluster.assume_floors(None), usize::MAX);
        while pending.len() < before {
            before = pending.len();
            pending.retain(|(host, seat)| {
                let admitted = self.cluster.gate(&rules_of(seat)).admits(*host);
                if admitted {
                    self.cluster.seat(*host, *seat);
                }
                !admitted
            });
        }
        self.cluster.assume_floors(assumed);
        pending.into_iter().map(|(_, seat)| seat.member).collect()
    }
}
