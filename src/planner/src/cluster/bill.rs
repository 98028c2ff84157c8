//! What the hosts cost on top of what is prepaid. Offers and nodes have list prices, and this takes the rest off.

use std::{cmp::Reverse, collections::BTreeMap};

use mullion_model::{Covered, Price};

use super::{Cluster, Launch, Order, Thrift};
use crate::index::{Index, Mask};

#[derive(Default)]
pub(super) struct Bill {
    /// The hosts that are present, counted by their usage.
    hosts: BTreeMap<usize, u32>,
    /// By planned host: what [`Cluster::price_launches`] found to be prepaid, and by which commitment or reservation.
    parts: BTreeMap<usize, (Price, Option<String>)>,
    /// Whether [`Cluster::choose`] goes by list prices alone.
    ignores_stocks: bool,
}

impl Bill {
    pub fn count(&mut self, index: &Index, target: usize, sign: i32) {
        let Some(usage) = index.prepaid.as_ref().and_then(|it| it.usage_id(target)) else { return };
        match self.hosts.get(&usage).unwrap_or(&0).saturating_add_signed(sign) {
            0 => self.hosts.remove(&usage),
            count => self.hosts.insert(usage, count),
        };
    }

    /// What is covered, with one host less of one target and one more of another, where those are given.
    fn covered_with(&self, index: &Index, less: Option<usize>, more: Option<usize>) -> Covered {
        let Some(prepaid) = &index.prepaid else { return Covered::default() };
        let [less, more] = [less, more].map(|target| prepaid.usage_id(target?));
        let new = more.filter(|usage| !self.hosts.contains_key(usage)).map(|usage| (usage, 1));
        let changed = |(usage, count): (&usize, &u32)| {
            (*usage, count + u32::from(more == Some(*usage)) - u32::from(less == Some(*usage)))
        };
        let counts = self.hosts.iter().map(changed).chain(new);
        prepaid.coverage.apply(counts.map(|(usage, count)| (&prepaid.usages[usage], count)))
    }

    fn covered(&self, index: &Index) -> Covered {
        self.covered_with(index, None, None)
    }
}

/// Something prepaid that a launch can draw on.
#[derive(Clone, Copy)]
pub(crate) enum Stock {
    Reservations,
    Commitment(usize),
}

impl Cluster<'_, '_> {
    /// How much of the present hosts' list price is prepaid. A change in it corrects any sum of list prices.
    pub fn prepaid(&self) -> Price {
        if self.index.prepaid.is_some() { self.bill.covered(self.index).total } else { Price::ZERO }
    }

    /// How much of an offer's price would be prepaid if it were launched now.
    pub fn prepaid_of(&self, offer: usize) -> Price {
        if self.index.prepaid.is_none() {
            return Price::ZERO;
        }
        self.bill.covered_with(self.index, None, Some(offer)).total - self.prepaid()
    }

    /// The stocks that are not used up, in the order in which to fill them.
    pub fn open_stocks(&self) -> Vec<Stock> {
        if self.index.prepaid.is_none() {
            return Vec::new();
        }
        let left = self.bill.covered(self.index).left;
        let commitments = (0..left.len()).filter(|id| left[*id] > 0).map(Stock::Commitment);
        self.ledger
            .reservations_left()
            .any(|left| left > 0)
            .then_some(Stock::Reservations)
            .into_iter()
            .chain(commitments)
            .collect()
    }

    /// The offers whose whole price a stock can still pay.
    pub fn covered_offers(&self, stock: Stock) -> Option<Mask> {
        let (index, prepaid) = (self.index, self.index.prepaid.as_ref()?);
        Some(match stock {
            Stock::Reservations => prepaid.reserved.clone(),
            Stock::Commitment(id) => prepaid.covered_by(&index.targets, id, self.bill.covered(index).left[id]),
        })
    }

    /// How much less would be prepaid without a host that is present.
    pub fn prepaid_of_host(&self, host: usize) -> Price {
        self.prepaid() - self.bill.covered_with(self.index, Some(self.hosts[host].target), None).total
    }

    /// The same, with another offer in its place.
    pub fn prepaid_lost(&self, host: usize, other: usize) -> Price {
        self.prepaid() - self.bill.covered_with(self.index, Some(self.hosts[host].target), Some(other)).total
    }

    pub fn ignore_stocks(&mut self, ignores: bool) {
        self.bill.ignores_stocks = ignores;
    }

    /// The best launch for an order. A prepaid offer beats one with a lower list price.
    pub fn choose(&self, order: &Order, thrift: Thrift) -> Option<Launch> {
        let listed = self.choose_by_list_price(order, thrift)?;
        let Some(prepaid) = self.index.prepaid.as_ref().filter(|_| !self.bill.ignores_stocks) else {
            return Some(listed);
        };
        let within = |stock: Stock| {
            let offers = if let Stock::Commitment(id) = stock { &prepaid.offers[id] } else { &prepaid.reserved };
            let mask = self.index.targets.and(&order.mask, offers);
            self.choose_by_list_price(&Order { mask, need: order.need.clone(), ..*order }, thrift)
        };
        self.open_stocks().into_iter().filter_map(within).chain([listed]).min_by_key(|launch| {
            // A reservation cannot pay for any other node, and a commitment may.
            let (cost, is_reserved) = (self.cost(launch.offer, thrift), prepaid.reserved.contains(launch.offer));
            (cost - self.prepaid_of(launch.offer).micros(), !is_reserved, cost)
        })
    }

    /// Settles how much of each of these planned hosts is prepaid, given all the other hosts, and returns the sum.
    pub fn price_launches(&mut self, hosts: &[usize]) -> Price {
        let (index, Some(prepaid)) = (self.index, &self.index.prepaid) else { return Price::ZERO };
        let mut hosts = Vec::from_iter(hosts.iter().map(|host| (*host, self.hosts[*host].target)));
        hosts.sort_by_key(|(_, offer)| Reverse(*offer));
        hosts.iter().for_each(|(_, offer)| self.bill.count(index, *offer, -1));
        let mut before = self.bill.covered(index);
        let (without, mut parts) = (before.total, Vec::new());
        for (host, offer) in hosts {
            self.bill.count(index, offer, 1);
            let after = self.bill.covered(index);
            let gain = |id: &usize| after.by_commitment[*id] - before.by_commitment[*id];
            let payer = (0..after.left.len()).rev().max_by_key(gain);
            let part = (after.total - before.total).clamp(Price::ZERO, index.targets.offers.price(offer));
            parts.push((host, offer, part, payer));
            before = after;
        }
        // Under overlapping commitments, one more node can change what covers the others by more than its own price.
        let mut rest = before.total - without - parts.iter().map(|(_, _, part, _)| *part).sum::<Price>();
        for (host, offer, part, payer) in parts {
            let settled = (part + rest).clamp(Price::ZERO, index.targets.offers.price(offer));
            rest = rest - (settled - part);
            let payer = payer.filter(|_| settled > Price::ZERO).map(|id| &prepaid.coverage.commitments()[id].name);
            let payer = index.targets.offers.site(offer).reservation.map(|it| &it.id).or(payer);
            self.bill.parts.insert(host, (settled, payer.cloned()));
        }
        before.total - without
    }

    /// What [`Cluster::price_launches`] settled for a host.
    pub fn prepaid_part(&self, host: usize) -> (Price, Option<String>) {
        self.bill.parts.get(&host).cloned().unwrap_or_default()
    }

    /// How much of the prepaid `part` of an offer would at least still be prepaid with another offer in its place, if
    /// the same things pay for that.
    pub fn still_prepaid(&self, part: Price, offer: usize, other: usize) -> Option<Price> {
        let prepaid = self.index.prepaid.as_ref().filter(|_| part > Price::ZERO)?;
        let (mine, theirs) = (prepaid.usage(offer)?, prepaid.usage(other)?);
        // A Savings Plan goes less far on a type of whose price more is licence.
        let shortfall = |id: &usize| {
            let plan = prepaid.coverage.commitments()[*id].prepaid;
            let reach = theirs.price.micros() as f64 * mine.draw(plan) as f64 / theirs.draw(plan) as f64;
            mine.price - Price::from_micros(reach as i64)
        };
        let lost = mine.commitments.iter().map(shortfall).fold(Price::ZERO, Price::max);
        // Under one more commitment it could take the place of a node that has no other.
        let are_alike = (mine.is_reserved, &mine.commitments) == (theirs.is_reserved, &theirs.commitments);
        are_alike.then(|| (part - lost).clamp(Price::ZERO, theirs.price))
    }
}
