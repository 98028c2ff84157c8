//! Placing as many pods as possible when limits or addresses do not suffice for the cheapest plan.

use rustc_hash::FxHashMap;

use super::{Demand, Scheduler, waiting};
use crate::{cluster::Thrift, index::Level, pack::Effort};

/// A share of the pods is so many parts of this.
const WHOLE: usize = 64;

/// One way to go about it.
#[derive(Clone, Copy, PartialEq)]
struct Tactic {
    thrift: Thrift,
    /// A preference may buy a node that another pod cannot do without.
    keeps_preferences: bool,
    /// The share of the pods that is packed first. Packed all together, one zone's nodes may use up a limit, and
    /// a spread then keeps them nearly empty.
    share: usize,
}

impl Tactic {
    const CHEAPEST: Self = Self { thrift: Thrift::Money, keeps_preferences: true, share: WHOLE };
}

impl Scheduler<'_, '_, '_> {
    /// Whether some of these pods could have a node but for limits or addresses.
    pub(super) fn is_rationed(&self, left: &[Demand]) -> bool {
        if left.is_empty() {
            return false;
        }
        let (index, live) = (self.cluster.index, self.cluster.live_offers(true));
        left.iter().any(|demand| index.spots(&demand.rules, &index.usable).iter().any(|it| !live.contains(it.offer)))
    }

    /// Starts over from a cheapest plan that has `left` pods, serves each priority in turn, and returns those left.
    pub(super) fn ration(&mut self, start: usize, demands: &[Demand], left: Vec<Demand>) -> Vec<Demand> {
        let index = self.cluster.index;
        let priority = |demand: &Demand| index.classes[demand.rules.class].spec.priority;
        if demands.first().map(priority) == demands.last().map(priority) {
            return self.place_most(start, demands, left);
        }
        self.cluster.undo(start);
        demands.chunk_by(|a, b| priority(a) == priority(b)).fold(Vec::new(), |left, band| {
            let (start, demands) = (self.cluster.checkpoint(), [band, &left].concat());
            let left = self.attempt(start, &demands, Tactic::CHEAPEST);
            self.place_most(start, &demands, left)
        })
    }

    /// Looks for a way to leave fewer pods than the cheapest plan, which has been made, and keeps the best.
    fn place_most(&mut self, start: usize, demands: &[Demand], mut left: Vec<Demand>) -> Vec<Demand> {
        // Where not even one pod has found a place, no way of packing would do better.
        if left.is_empty() || waiting(&left) == waiting(demands) {
            return left;
        }
        let mut tactics = vec![Tactic::CHEAPEST];
        if self.cluster.ledger.quotas.iter().any(|quotas| !quotas.is_empty()) {
            tactics.push(Tactic { thrift: Thrift::Limits, ..Tactic::CHEAPEST });
        }
        if demands.iter().any(|demand| demand.rules.has_preferences) {
            tactics.extend(tactics.clone().into_iter().map(|tactic| Tactic { keeps_preferences: false, ..tactic }));
        }
        let (mut best, mut last) = ((waiting(&left), Tactic::CHEAPEST), Tactic::CHEAPEST);
        let mut try_out = |this: &mut Self, left: &mut Vec<Demand>, tactic: Tactic| {
            (*left, last) = (this.attempt(start, demands, tactic), tactic);
            best = std::cmp::min_by_key(best, (waiting(left), tactic), |(left, _)| *left);
        };
        for &tactic in &tactics[1..] {
            if !left.is_empty() {
                try_out(self, &mut left, tactic);
            }
        }
        if left.iter().flat_map(|demand| &demand.rules.wide).any(|rule| !rule.reach.is_empty()) {
            let thriftiest = tactics[tactics.len() - 1];
            let share = self.largest_share(start, demands, thriftiest);
            try_out(self, &mut left, Tactic { share, ..thriftiest });
        }
        if best.1 == last { left } else { self.attempt(start, demands, best.1) }
    }

    /// The largest share of the pods whose packing the limits and subnets allow.
    fn largest_share(&mut self, start: usize, demands: &[Demand], tactic: Tactic) -> usize {
        let (mut fits, mut too_large) = (0, WHOLE);
        let effort = std::mem::replace(&mut self.effort, Effort::Quick);
        while too_large - fits > 1 {
            let share = fits.midpoint(too_large);
            let mut all = self.start_over(start, demands, tactic);
            let left = self.rounds(take_share(&mut all, share));
            *if self.is_rationed(&left) { &mut too_large } else { &mut fits } = share;
        }
        self.effort = effort;
        fits
    }

    fn start_over(&mut self, start: usize, demands: &[Demand], tactic: Tactic) -> Vec<Demand> {
        self.cluster.undo(start);
        self.thrift = tactic.thrift;
        let (index, mut demands) = (self.cluster.index, demands.to_vec());
        for demand in demands.iter_mut().filter(|_| !tactic.keeps_preferences) {
            demand.rules = index.rules(demand.rules.class, Level { given_up: u16::MAX, ..Level::IGNORED });
        }
        demands
    }

    fn attempt(&mut self, start: usize, demands: &[Demand], tactic: Tactic) -> Vec<Demand> {
        let mut rest = self.start_over(start, demands, tactic);
        if tactic.share < WHOLE {
            let positions: FxHashMap<_, _> =
                rest.iter().enumerate().rev().map(|(id, it)| (it.rules.class, id)).collect();
            for mut returned in self.rounds(take_share(&mut rest, tactic.share)) {
                rest[positions[&returned.rules.class]].members.append(&mut returned.members);
            }
        }
        self.rounds(rest)
    }
}

/// Takes that share of each demand. Fractions carry over, so that lone pods are among those taken.
fn take_share(demands: &mut [Demand], share: usize) -> Vec<Demand> {
    let mut owed = 0;
    let take = |demand: &mut Demand| {
        owed += demand.members.len() * share;
        let members = demand.members.split_off(demand.members.len() - owed / WHOLE);
        owed %= WHOLE;
        Demand { rules: demand.rules.clone(), members }
    };
    demands.iter_mut().map(take).collect()
}
