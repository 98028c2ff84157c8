//! What the nodes that exist cost, and what they would cost if their pods were packed afresh.

use std::sync::Arc;

use mullion_api::lower::list_price;
use mullion_model::{Market, Node, NodeState, Plan, Price, Snapshot, Unplaced};
use serde::Serialize;

use super::text::{Page, cost, count, percent};
use crate::output::HEADING;

/// Prices here include the disks, where they are known.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    #[serde(flatten)]
    all: Tally,
    /// The nodes that belong to a Provisioner.
    in_pools: Tally,
    /// The nodes that their pods would get if they were launched today.
    #[serde(skip_serializing_if = "Option::is_none")]
    fresh: Option<Fresh>,
    pending_pods: usize,
    /// What all the nodes cost at the prices that their Machines record, if that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded_hourly_price: Option<Price>,
    /// Whether the pools' nodes all have their price from where the fresh ones do.
    #[serde(skip)]
    is_comparable: bool,
}

/// A Machine records what its node really costs, but every node that could replace it is priced from the market here.
/// Savings are true only if both come from one list.
pub struct Repricing {
    recorded: Price,
    is_complete: bool,
}

impl Repricing {
    /// Gives the nodes the market's prices. One that the market does not list keeps its own.
    pub fn apply(snapshot: &mut Snapshot, market: &Market) -> Self {
        let mut repricing = Self { recorded: Tally::new(staying(snapshot)).hourly_price, is_complete: true };
        for node in &mut snapshot.nodes {
            match list_price(node, market) {
                Some(price) => Arc::make_mut(node).price = Some(price),
                None => repricing.is_complete &= node.pool.is_none() || node.state == NodeState::Leaving,
            }
        }
        repricing
    }
}

fn staying(snapshot: &Snapshot) -> impl Iterator<Item = &Node> + Clone {
    snapshot.nodes.iter().map(AsRef::as_ref).filter(|node| node.state != NodeState::Leaving)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    nodes: usize,
    /// How many of them have no known price, and add nothing to it.
    unpriced: usize,
    hourly_price: Price,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fresh {
    nodes: usize,
    hourly_price: Price,
    /// How many pods a fresh packing finds no place for.
    unplaced: usize,
    unplaced_pods: Vec<Unplaced>,
}

impl Tally {
    fn new<'a>(nodes: impl Iterator<Item = &'a Node> + Clone) -> Self {
        Self {
            nodes: nodes.clone().count(),
            unpriced: nodes.clone().filter(|node| node.price.is_none()).count(),
            hourly_price: nodes.filter_map(|node| Some(node.price? + node.disk_price)).sum(),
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
    pub fn new(snapshot: &Snapshot, fresh: Option<&Plan>, repricing: &Repricing) -> Option<Self> {
        let all = Tally::new(staying(snapshot));
        (!snapshot.nodes.is_empty()).then(|| Self {
            recorded_hourly_price: Some(repricing.recorded).filter(|price| *price != all.hourly_price),
            is_comparable: repricing.is_complete,
            all,
            in_pools: Tally::new(staying(snapshot).filter(|node| node.pool.is_some())),
            fresh: fresh.map(|plan| Fresh {
                nodes: plan.nodes.len(),
                hourly_price: plan.nodes.iter().map(|node| node.hourly_price + node.hourly_disk_price).sum(),
                unplaced: plan.unplaced.len(),
                unplaced_pods: plan.unplaced.clone(),
            }),
            pending_pods: snapshot.pods.iter().filter(|pod| pod.node.is_none() && pod.is_movable()).count(),
        })
    }

    pub(super) fn write(&self, page: &mut Page) {
        page.section(HEADING, &format!("Present fleet, with disks: {}", self.all.describe()));
        if let Some(price) = self.recorded_hourly_price {
            page.line(2, &format!("At the prices recorded at launch: {}", cost(price)));
        }
        if self.in_pools.nodes < self.all.nodes {
            page.line(2, &format!("In a Provisioner: {}", self.in_pools.describe()));
        }
        if let Some(fresh) = &self.fresh {
            let (before, after) = (self.in_pools.hourly_price.micros(), fresh.hourly_price.micros());
            let comparison = match fresh.unplaced {
                0 if !self.is_comparable || before == after => String::new(),
                0 => format!(
                    " ({} {})",
                    percent((before - after).abs(), before),
                    if after < before { "less" } else { "more" }
                ),
                pods => format!(", but with no place for {}", count(pods, "pod")),
            };
            page.line(
                2,
                &format!("Packed afresh: {}, {}{comparison}", count(fresh.nodes, "node"), cost(fresh.hourly_price)),
            );
            page.reasons(4, &fresh.unplaced_pods);
        }
        page.line(2, &format!("Pending: {}", count(self.pending_pods, "pod")));
    }
}
