//! `minValues`: how many values of a label a launch can still choose from.

use mullion_model::{MinValuesPolicy, NodeState, names};
use rustc_hash::FxHashSet;

use super::{Cluster, Order, Quota};
use crate::index::Rules;

impl Cluster<'_, '_> {
    /// A label whose `minValues` forbids a launch of `offer` for this order: its key, and how many values are left.
    pub fn lacking_choice(&self, order: &Order, offer: usize) -> Option<(&str, usize)> {
        let is_strict = self.index.targets.offers.pool(offer).min_values_policy == MinValuesPolicy::Strict;
        let is_available =
            |other| self.ledger.exceeded_by(self.index, other).is_none() && self.has_addresses(other, order.addressed);
        is_strict.then(|| self.choice_among(order, offer, is_available)).flatten()
    }

    /// A label of which the order itself leaves fewer values than `minValues`, whatever the policy and the limits.
    pub fn narrow_choice(&self, order: &Order, offer: usize) -> Option<(&str, usize)> {
        self.choice_among(order, offer, |_| true)
    }

    fn choice_among(&self, order: &Order, offer: usize, counts: impl Fn(usize) -> bool) -> Option<(&str, usize)> {
        let targets = &self.index.targets;
        // A reservation holds its capacity, so it needs nothing to fall back to.
        let min_values = targets.offers.pool(offer).min_values.iter();
        min_values.filter(|_| targets.offers.site(offer).reservation.is_none()).find_map(|(key, wanted)| {
            let (column, mut seen) = (targets.column(key), FxHashSet::default());
            let is_peer = |other: &usize| {
                order.need.fits_in(self.index.rooms.of(*other))
                    && self.are_alternatives(key, offer, *other)
                    && counts(*other)
            };
            let peers = targets.offers_in(&order.mask).filter(is_peer);
            let values = peers.filter_map(|other| column.domain(other)).filter(|value| seen.insert(*value));
            let found = values.take(*wanted).count();
            (found < *wanted).then_some((key.as_str(), found))
        })
    }

    /// Whether `other` adds to the choice of values for `key`. A launch fixes some labels beforehand; for those,
    /// it is enough that the pool could have chosen otherwise.
    pub fn are_alternatives(&self, key: &str, offer: usize, other: usize) -> bool {
        let offers = &self.index.targets.offers;
        if matches!(key, names::CAPACITY_TYPE | names::WINDOWS_BUILD) || !names::is_well_known(key) {
            return offers.site(offer).pool == offers.site(other).pool;
        }
        offers.are_siblings(offer, other)
    }

    /// Whether a booting node keeps its choice with one more pod. It may not have its type yet, so it is filled no
    /// further than when it was planned.
    pub(super) fn keeps_choice(&self, rules: &Rules, host: usize) -> bool {
        let (index, targets) = (self.index, &self.index.targets);
        let Some(node) =
            targets.nodes.get(host).filter(|node| index.has_min_values && node.state == NodeState::Booting)
        else {
            return true;
        };
        let is_strict = |pool: &usize| {
            let pool = targets.offers.pools[*pool];
            pool.min_values_policy == MinValuesPolicy::Strict && !pool.min_values.is_empty()
        };
        let class = &index.classes[rules.class];
        let Some(pool) = targets.node_pools[host].filter(is_strict).filter(|_| class.traits.headroom_of.is_none())
        else {
            return true;
        };
        let target = self.hosts[host].target;
        let mut order = self.order(&Vec::from_iter(self.guests(host)), target);
        self.narrow_order(&mut order, rules, target);
        order.need.add(&class.need_beside(|claim| self.is_attached(host, claim)), 1);
        order.mask = targets.and(&order.mask, &index.offers_of(pool));

        let fixed = [names::CAPACITY_TYPE, names::WINDOWS_BUILD].map(|key| targets.column(key));
        let is_like = |offer: &usize| fixed.iter().all(|column| column.domain(*offer) == column.domain(target));
        let is_within_limits = |offer: usize| {
            let more = |quota: &Quota| quota.share(&targets.offers.shape(offer).capacity) - quota.share(&node.capacity);
            self.ledger.quotas[pool].iter().all(|quota| more(quota) <= quota.left())
        };
        let like = targets.offers_in(&order.mask).filter(is_like).find(|it| order.need.fits_in(index.rooms.of(*it)));
        like.is_none_or(|offer| self.choice_among(&order, offer, is_within_limits).is_none())
    }
}
