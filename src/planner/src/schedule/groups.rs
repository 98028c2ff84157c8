//! Seating groups of pods that want a node together, such as the users of one disk, a whole group at a time.

use rustc_hash::FxHashMap;

use super::{Demand, Scheduler, is_steep, turns::take_turns, waiting};
use crate::{
    cluster::Seat,
    index::{Rule, Test},
};

/// How many of a group's workloads are tried as the one that chooses its node.
const MOST_LEADERS: usize = 4;

/// In how many of the newest planned nodes a group looks for a gap.
const MOST_GAPS: usize = 64;

/// By counter: the demands that want a node with one of its pods.
pub(super) struct Seekers(FxHashMap<usize, Vec<usize>>);

impl Seekers {
    pub fn new(demands: &[Demand]) -> Self {
        let mut seekers: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, demand) in demands.iter().enumerate() {
            let sought = demand.rules.local.iter().filter(|rule| rule.test == Test::Near);
            sought.for_each(|rule| seekers.entry(rule.counter).or_default().push(id));
        }
        Self(seekers)
    }

    /// Those that still have pods and seek one of these counters, ascending.
    pub fn waiting_for(&self, demands: &[Demand], counters: &[usize]) -> Vec<usize> {
        let all = counters.iter().filter_map(|counter| self.0.get(counter)).flatten().copied();
        let mut ids: Vec<_> = all.filter(|id| !demands[*id].members.is_empty()).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

/// Where a group's first pod goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Start {
    FirstFit,
    /// The first gap may hold only a part of the group, on a node that cannot grow.
    NewestNode,
    OwnNode,
}

/// What came of seating a group.
struct Outcome {
    left: Vec<Demand>,
    /// What it added to the plan's cost, and what its planned node costs in all.
    growth: i64,
    size: i64,
}

impl Scheduler<'_, '_, '_> {
    /// Seats the groups that have no pod anywhere yet. Large nodes share overhead, and small ones leave less unused.
    pub(super) fn place_groups(&mut self, demands: &mut [Demand], seekers: &Seekers) {
        let (start, firsts) = (self.cluster.checkpoint(), 0..demands.len());
        let mut eager = true;
        if demands.iter().filter_map(|demand| self.new_group(demand)).nth(1).is_some() {
            let [large, small] = [true, false].map(|eager| {
                let mut demands = demands.to_vec();
                firsts.clone().for_each(|first| self.gather(&mut demands, seekers, first, eager));
                let score = (waiting(&demands), self.planned_cost());
                self.cluster.undo(start);
                score
            });
            eager = large <= small;
        }
        firsts.for_each(|first| self.gather(demands, seekers, first, eager));
    }

    /// The counter of the group that this demand would begin.
    fn new_group(&self, demand: &Demand) -> Option<usize> {
        let begins = |rule: &&Rule| self.cluster.begins_group(rule);
        demand.rules.local.iter().find(begins).filter(|_| !demand.members.is_empty()).map(|rule| rule.counter)
    }

    /// Finds the node that takes most of a group. If `eager`, a node grows even by more than a new one would cost.
    fn gather(&mut self, demands: &mut [Demand], seekers: &Seekers, first: usize, eager: bool) {
        let Some(counter) = self.new_group(&demands[first]) else { return };
        let ids = seekers.waiting_for(demands, &[counter]);
        let group: Vec<_> = ids.iter().map(|id| demands[*id].clone()).collect();

        let checkpoint = self.cluster.checkpoint();
        let ranked = (0..group.len().min(MOST_LEADERS)).flat_map(|leader| {
            let outcomes = [Start::OwnNode, Start::FirstFit, Start::NewestNode].map(|start| {
                let outcome = self.seat_group(group.clone(), leader, start);
                self.cluster.undo(checkpoint);
                (start, outcome)
            });
            let alone = outcomes[0].1.growth;
            outcomes.map(|(start, Outcome { left, growth, size })| {
                let steep = is_steep(size - growth, size, alone);
                (waiting(&left), steep, eager && start == Start::OwnNode, growth, start, leader)
            })
        });
        let Some((.., start, leader)) = ranked.min() else { return };
        ids.into_iter().zip(self.seat_group(group, leader, start).left).for_each(|(id, left)| demands[id] = left);
    }

    fn seat_group(&mut self, mut left: Vec<Demand>, leader: usize, start: Start) -> Outcome {
        let (checkpoint, before) = (self.cluster.checkpoint(), self.planned_cost());
        let has_begun = match start {
            Start::FirstFit => self.join_among(&mut left[leader], MOST_GAPS, None),
            Start::NewestNode => self.join_newest(&mut left[leader]),
            Start::OwnNode => self.open_for(&mut left[leader]),
        };
        if has_begun {
            take_turns(&mut left, |_, demand| self.join(demand));
        }
        let offers = self.cluster.seated_since(checkpoint).into_iter().filter_map(|host| self.cluster.offer(host));
        let size = offers.map(|offer| self.cluster.cost(offer, self.thrift)).sum();
        Outcome { left, growth: self.planned_cost() - before, size }
    }

    fn join_newest(&mut self, demand: &mut Demand) -> bool {
        let (Some(host), Some(&member)) = (self.newest_planned(1).pop(), demand.members.last()) else { return false };
        self.grow(host, Seat { member, level: demand.rules.level }, &demand.rules) && demand.members.pop().is_some()
    }
}
