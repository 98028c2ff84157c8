//! Filling what is prepaid before anything else is bought.
//!
//! The packer takes every kind of node to be in endless supply. So the pods are first packed onto the offers that one
//! stock covers, and only the most valuable of those nodes are kept, as many as it pays for.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Demand, Scheduler, propose::Proposal, waiting};
use crate::{
    cluster::{Launch, Stock, Thrift},
    pack::Load,
};

/// How often one stock is packed for. What large nodes leave of a Savings Plan may still pay for a small one.
const MOST_TURNS: usize = 3;

impl Scheduler<'_, '_, '_> {
    /// Plans by list prices. If that leaves stocks unused, packs for those first, and keeps the cheaper plan. Returns
    /// the pods that are left.
    pub(super) fn launch_with_stocks(&mut self, demands: &[Demand]) -> Vec<Demand> {
        let start = self.cluster.checkpoint();
        let attempt = |this: &mut Self, stocks: Vec<Stock>| {
            this.cluster.undo(start);
            this.cluster.ignore_stocks(stocks.is_empty());
            this.stocks = stocks;
            let left = this.launch_within_limits(demands.to_vec());
            this.cluster.ignore_stocks(false);
            this.stocks.clear();
            // Of two plans that add the same to the bill, one leaves more of the stocks to later pods.
            ((waiting(&left), this.cluster.bill(Thrift::Money), this.cluster.prepaid()), left)
        };
        let (listed, left) = attempt(self, Vec::new());
        let unused = self.cluster.open_stocks();
        if unused.is_empty() {
            return left;
        }
        let (stocked, left) = attempt(self, unused);
        if listed < stocked { attempt(self, Vec::new()).1 } else { left }
    }

    pub(super) fn fill_stocks(&mut self, demands: &mut [Demand]) {
        for stock in self.stocks.clone() {
            for _ in 0..MOST_TURNS {
                let before = waiting(demands);
                self.fill_stock(stock, demands);
                if waiting(demands) == before {
                    break;
                }
            }
        }
    }

    fn fill_stock(&mut self, stock: Stock, demands: &mut [Demand]) {
        let (targets, live) = (&self.cluster.index.targets, self.cluster.live_offers(true));
        let Some(covered) = self.cluster.covered_offers(stock).map(|offers| targets.and(&offers, &live)) else {
            return;
        };
        if !demands.iter().any(|it| !it.members.is_empty() && it.rules.required.intersects(&covered)) {
            return;
        }
        let proposal = self.propose(demands, &live);
        let families = Vec::from_iter(proposal.families.iter().map(|family| targets.and(family, &covered)));
        let loads = self.most_valuable_first(&proposal, self.pack(&proposal, &families));
        let is_prepaid = |this: &Self, it: &Launch| this.cluster.prepaid_of(it.offer) >= targets.offers.price(it.offer);
        self.launch_loads(demands, proposal, &loads, is_prepaid);
    }

    /// By what each load would cost otherwise. Equal ones take turns by family, so that a spread can follow them.
    fn most_valuable_first(&self, proposal: &Proposal, mut loads: Vec<Load>) -> Vec<Load> {
        let (index, mut turns) = (self.cluster.index, BTreeMap::<_, usize>::new());
        loads.sort_by_cached_key(|load| {
            let order = self.order_for(proposal, load);
            let value = index.cheapest(&order.mask, &order.need).map(|offer| index.targets.offers.list[offer].cost);
            let turn = turns.entry((value, order.mask.id, order.need.clone())).or_default();
            *turn += 1;
            (Reverse(value), Reverse(order.need), *turn)
        });
        loads
    }
}
