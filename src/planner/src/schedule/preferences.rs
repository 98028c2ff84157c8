//! Holding preferences to their pools' policies, and to the plan that there would be without them.

use std::cmp::Reverse;

use mullion_model::PreferencePolicy;

use super::{Demand, Scheduler, sort, waiting};
use crate::index::{Index, Level};

/// What came of placing the pods in one way.
pub(crate) struct Outcome {
    pub left: Vec<Demand>,
    /// The offers that are launched.
    pub offers: Vec<usize>,
}

impl Outcome {
    pub fn pods_left(&self) -> usize {
        waiting(&self.left)
    }

    /// Less is better: the priority of each pod that is left, the highest first, and then the accelerators bought.
    fn harm(&self, index: &Index) -> (Vec<i32>, u32) {
        let priorities =
            |it: &Demand| std::iter::repeat_n(index.classes[it.rules.class].spec.priority, it.members.len());
        let mut left: Vec<_> = self.left.iter().flat_map(priorities).collect();
        left.sort_unstable_by_key(|priority| Reverse(*priority));
        (left, self.offers.iter().map(|offer| index.accelerators(*offer)).sum())
    }
}

/// The demands, with those of the chosen classes as if no pod had stated a preference.
pub(crate) fn ignore_preferences(index: &Index, demands: &[Demand], chosen: impl Fn(usize) -> bool) -> Vec<Demand> {
    let mut demands = demands.to_vec();
    for demand in demands.iter_mut().filter(|it| index.is_swayed(it.rules.class) && chosen(it.rules.class)) {
        demand.rules = index.rules(demand.rules.class, Level::IGNORED);
    }
    demands
}

impl Scheduler<'_, '_, '_> {
    /// Places pending pods, with their preferences unless those leave more pods out or buy an accelerator.
    /// The second outcome is that without preferences, if it was tried and is not the first.
    pub fn place_pending(&mut self, demands: &[Demand]) -> (Outcome, Option<Outcome>) {
        let (index, start) = (self.cluster.index, self.cluster.checkpoint());
        let classes = || demands.iter().map(|demand| demand.rules.class);
        if !classes().any(|class| index.is_swayed(class)) {
            return (self.place_from(start, demands.to_vec()), None);
        }
        // In the order that they would have had, which decides who gets the last place.
        let mut without = ignore_preferences(index, demands, |_| true);
        without.sort_by_key(|demand| demand.members.last().copied());
        sort(index, &mut without);
        let plain = self.place_from(start, without.clone());
        let preferred = self.place_from(start, demands.to_vec());
        if preferred.harm(index) <= plain.harm(index) {
            return (preferred, Some(plain));
        }

        // The pods that have nothing to do with the harm may still keep theirs.
        let is_accelerated = |host: &usize| index.accelerators(self.cluster.hosts[*host].target) > 0;
        let accelerated = self.planned().into_iter().filter(is_accelerated).flat_map(|host| self.cluster.guests(host));
        let harmed = preferred.left.iter().map(|demand| demand.rules.class);
        let suspects = index.related(harmed.chain(accelerated.map(|seat| index.members[seat.member].class)), classes());
        let swayed = || classes().filter(|class| index.is_swayed(*class));
        if swayed().any(|class| suspects.contains(&class)) && !swayed().all(|class| suspects.contains(&class)) {
            let mixed = self.place_from(start, ignore_preferences(index, demands, |class| suspects.contains(&class)));
            if mixed.harm(index) <= plain.harm(index) {
                return (mixed, Some(plain));
            }
        }
        (self.place_from(start, without), None)
    }

    fn place_from(&mut self, start: usize, mut demands: Vec<Demand>) -> Outcome {
        self.cluster.undo(start);
        self.with_actual_floors(|this| this.fill_existing_regardless(&mut demands));
        let mut left = self.launch_evenly(self.raised_floors(&demands), demands, Self::launch_for);
        self.raise_floors(&mut left);
        self.displace_headroom(start, &mut left);
        Outcome { left, offers: self.planned().into_iter().map(|host| self.cluster.hosts[host].target).collect() }
    }

    /// Gives each demand the policy of the pool that would launch for it now if it had no preferences.
    pub(super) fn apply_policies(&self, demands: &mut [Demand]) {
        let (index, offers) = (self.cluster.index, &self.cluster.index.targets.offers);
        if offers.pools.iter().all(|pool| pool.preference_policy == PreferencePolicy::Respect) {
            return;
        }
        let live = self.cluster.live_offers(true);
        for Demand { rules, .. } in demands.iter_mut().filter(|demand| index.is_swayed(demand.rules.class)) {
            let home = index.first_choice(&index.targets.and(&rules.required, &live), &index.classes[rules.class].need);
            let policy = home.map(|offer| offers.pool(offer).preference_policy).unwrap_or_default();
            if policy > rules.level.policy {
                *rules = index.rules(rules.class, Level { policy, given_up: 0, ..rules.level });
            }
        }
    }
}
