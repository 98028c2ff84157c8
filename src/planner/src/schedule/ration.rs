//! Placing as many pods as possible when limits or addresses do not suffice for the cheapest plan.

use super::{Demand, Scheduler, waiting};
use crate::{cluster::Thrift, index::Level};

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

struct Outcome {
    tactic: Tactic,
    left: Vec<Demand>,
    is_share_too_large: bool,
}

impl Scheduler<'_, '_, '_> {
    /// Whether some of these pods could have a node but for limits or addresses.
    pub(super) fn is_rationed(&self, left: &[Demand]) -> bool {
        let index = self.cluster.index;
        left.iter().any(|demand| {
            let live = self.cluster.live_offers(true);
            index.spots(&demand.rules, &index.usable).iter().any(|spot| !live.contains(spot.offer))
        })
    }

    /// Serves each priority in turn, and returns the pods that are left.
    pub(super) fn ration(&mut self, demands: &[Demand]) -> Vec<Demand> {
        let index = self.cluster.index;
        let priority = |demand: &Demand| index.classes[demand.rules.class].spec.priority;
        let bands = demands.chunk_by(|a, b| priority(a) == priority(b));
        bands.fold(Vec::new(), |left, band| self.place_most(&[band, &left].concat()))
    }

    fn place_most(&mut self, demands: &[Demand]) -> Vec<Demand> {
        let start = self.cluster.checkpoint();
        let has_limits = self.cluster.ledger.quotas.iter().any(|quotas| !quotas.is_empty());
        let mut best =
            self.attempt(start, demands, Tactic { thrift: Thrift::Money, keeps_preferences: true, share: WHOLE });
        // Where not even one pod has found a place, no way of packing would do better.
        if best.left.is_empty() || waiting(&best.left) == waiting(demands) {
            return best.left;
        }
        let mut try_out = |best: &mut Outcome, tactic: Tactic| {
            let outcome = self.attempt(start, demands, tactic);
            let is_share_too_large = outcome.is_share_too_large;
            if waiting(&outcome.left) < waiting(&best.left) {
                *best = outcome;
            }
            is_share_too_large
        };
        let mut tactics = vec![best.tactic];
        if has_limits {
            tactics.push(Tactic { thrift: Thrift::Limits, ..best.tactic });
        }
        if demands.iter().any(|demand| demand.rules.has_preferences) {
            tactics.extend(tactics.clone().into_iter().map(|tactic| Tactic { keeps_preferences: false, ..tactic }));
        }
        for &tactic in &tactics[1..] {
            if !best.left.is_empty() {
                try_out(&mut best, tactic);
            }
        }
        if best.left.iter().flat_map(|demand| &demand.rules.wide).any(|rule| !rule.reach.is_empty()) {
            let (mut fits, mut too_large, thriftiest) = (0, WHOLE, tactics[tactics.len() - 1]);
            while too_large - fits > 1 {
                let share = fits.midpoint(too_large);
                *if try_out(&mut best, Tactic { share, ..thriftiest }) { &mut too_large } else { &mut fits } = share;
            }
        }
        self.attempt(start, demands, best.tactic).left
    }

    fn attempt(&mut self, start: usize, demands: &[Demand], tactic: Tactic) -> Outcome {
        self.cluster.undo(start);
        self.thrift = tactic.thrift;
        let (index, mut rest) = (self.cluster.index, demands.to_vec());
        for demand in rest.iter_mut().filter(|_| !tactic.keeps_preferences) {
            demand.rules = index.rules(demand.rules.class, Level { given_up: u16::MAX, ..Level::IGNORED });
        }
        if tactic.share == WHOLE {
            return Outcome { tactic, left: self.rounds(rest), is_share_too_large: false };
        }
        let left = self.rounds(take_share(&mut rest, tactic.share));
        let is_share_too_large = self.is_rationed(&left);
        for mut returned in left {
            if let Some(demand) = rest.iter_mut().find(|demand| demand.rules.class == returned.rules.class) {
                demand.members.append(&mut returned.members);
            }
        }
        Outcome { tactic, left: self.rounds(rest), is_share_too_large }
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
