//! What the nodes that exist cost, and what they would cost if their pods were packed afresh.

use std::sync::Arc;

use mullion_api::lower::price_in;
use mullion_model::cost::{self, Charge};
use mullion_model::{Market, Node, NodeState, Price, Snapshot, Unplaced};
use serde::Serialize;

use super::breakdown::{Breakdown, Repacked};
use super::text::{Page, cost, count, pending_pods, percent};
use crate::output::HEADING;

/// Prices here include the disks, where they are known, and leave out what is prepaid.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    #[serde(flatten)]
    pub(super) all: Tally,
    /// The nodes that belong to a Provisioner.
    pub(super) in_pools: Tally,
    /// The nodes that their pods would get if they were launched today.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fresh: Option<Fresh>,
    pending_pods: usize,
    /// What all the nodes cost at the prices that their Machines record, if that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded_hourly_price: Option<Price>,
    #[serde(flatten)]
    pub(super) breakdown: Option<Breakdown>,
}

/// A Machine records what its node really costs, but every node that could replace it is priced from the market here.
/// Savings are true only if both come from one list.
pub struct Repricing {
    recorded: Price,
    /// Whether the pools' nodes all have their price from where the fresh ones do.
    is_complete: bool,
}

impl Repricing {
    /// Gives the nodes the market's prices. One that the market does not list keeps its own.
    pub fn apply(snapshot: &mut Snapshot, market: &Market) -> Self {
        let recorded = Tally::new(cost::of_nodes(snapshot, market).iter()).hourly_price;
        let mut repricing = Self { recorded, is_complete: true };
        for node in &mut snapshot.nodes {
            let pool = snapshot.pools.iter().find(|pool| node.pool.as_ref() == Some(&pool.name));
            match price_in(node, pool.map(AsRef::as_ref), market) {
                Some(price) => Arc::make_mut(node).price = Some(price),
                None => repricing.is_complete &= node.pool.is_none() || node.state == NodeState::Leaving,
            }
        }
        repricing
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tally {
    pub nodes: usize,
    /// How many of them have no known price, and add nothing to it.
    unpriced: usize,
    pub hourly_price: Price,
    /// The list price that commitments and capacity reservations cover besides.
    pub hourly_prepaid: Price,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fresh {
    pub nodes: usize,
    pub hourly_price: Price,
    /// How many pods a fresh packing finds no place for.
    unplaced: usize,
    pub unplaced_pods: Vec<Unplaced>,
}

impl Tally {
    fn new<'a>(nodes: impl Iterator<Item = &'a (&'a Node, Charge)> + Clone) -> Self {
        let charge: Charge = nodes.clone().map(|(_, charge)| *charge).sum();
        Self {
            nodes: nodes.clone().count(),
            unpriced: nodes.filter(|(node, _)| node.price.is_none()).count(),
            hourly_price: charge.price(),
            hourly_prepaid: charge.prepaid,
        }
    }

    fn describe(&self) -> String {
        let caveat =
            if self.unpriced == 0 { String::new() } else { format!(" ({} without a known price)", self.unpriced) };
        format!("{}{caveat}, {}", count(self.nodes, "node"), cost(self.hourly_price))
    }
}

impl Fleet {
    /// `None` if there are no nodes.
    pub fn new(
        snapshot: &Snapshot,
        market: &Market,
        repacked: Option<&Repacked>,
        repricing: &Repricing,
    ) -> Option<Self> {
        if snapshot.nodes.is_empty() {
            return None;
        }
        let nodes = cost::of_nodes(snapshot, market);
        let all = Tally::new(nodes.iter());
        let breakdown = repacked.map(|it| Breakdown::new(snapshot, market, &nodes, it, repricing.is_complete));
        Some(Self {
            recorded_hourly_price: Some(repricing.recorded).filter(|price| *price != all.hourly_price),
            all,
            in_pools: Tally::new(nodes.iter().filter(|(node, _)| node.pool.is_some())),
            fresh: repacked.zip(breakdown.as_ref()).map(|(Repacked { fresh, .. }, breakdown)| Fresh {
                nodes: fresh.nodes.len(),
                hourly_price: breakdown.fresh_price(),
                unplaced: fresh.unplaced.len(),
                unplaced_pods: fresh.unplaced.clone(),
            }),
            pending_pods: pending_pods(snapshot),
            breakdown,
        })
    }

    /// The present fleet alone.
    pub(super) fn write_totals(&self, page: &mut Page) {
        page.section(HEADING, &format!("Present fleet, with disks: {}", self.all.describe()));
        if self.all.hourly_prepaid > Price::ZERO {
            page.line(2, &format!("Prepaid besides, at list prices: {}", cost(self.all.hourly_prepaid)));
        }
        if let Some(price) = self.recorded_hourly_price {
            page.line(2, &format!("At the prices recorded at launch: {}", cost(price)));
        }
        if self.in_pools.nodes < self.all.nodes {
            page.line(2, &format!("In a Provisioner: {}", self.in_pools.describe()));
        }
    }

    pub(super) fn write(&self, page: &mut Page) {
        self.write_totals(page);
        if let Some(fresh) = &self.fresh {
            let comparison = match fresh.unplaced {
                0 => self.comparison().map(|words| format!(" ({words})")).unwrap_or_default(),
                pods => format!(", but with no place for {}", count(pods, "pod")),
            };
            let (nodes, price) = (count(fresh.nodes, "node"), cost(fresh.hourly_price));
            page.line(2, &format!("Packed afresh: {nodes}, {price}{comparison}"));
            page.reasons(4, &fresh.unplaced_pods);
        }
        self.breakdown.iter().flat_map(Breakdown::causes).for_each(|cause| page.line(4, &cause));
        page.line(2, &format!("Pending: {}", count(self.pending_pods, "pod")));
        for (title, grid) in self.breakdown.iter().flat_map(Breakdown::grids) {
            page.section(HEADING, title);
            page.grid(grid);
        }
    }

    /// Such as `12% less`, if the fresh fleet can be compared with the present one and differs.
    pub(super) fn comparison(&self) -> Option<String> {
        let saving = self.breakdown.as_ref()?.saving.as_ref()?.hourly.micros();
        let direction = if saving > 0 { "less" } else { "more" };
        (saving != 0).then(|| format!("{} {direction}", percent(saving.abs(), self.in_pools.hourly_price.micros())))
    }
}
