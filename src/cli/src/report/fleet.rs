//! What the nodes that exist cost, and what they would cost if their pods were packed afresh.

use mullion_model::{Node, NodeState, Plan, Price, Snapshot};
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
    /// The pods that a fresh packing finds no place for.
    unplaced: usize,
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
    pub fn new(snapshot: &Snapshot, fresh: Option<&Plan>) -> Option<Self> {
        let nodes = snapshot.nodes.iter().map(AsRef::as_ref).filter(|node: &&Node| node.state != NodeState::Leaving);
        (!snapshot.nodes.is_empty()).then(|| Self {
            all: Tally::new(nodes.clone()),
            in_pools: Tally::new(nodes.filter(|node| node.pool.is_some())),
            fresh: fresh.map(|plan| Fresh {
                nodes: plan.nodes.len(),
                hourly_price: plan.nodes.iter().map(|node| node.hourly_price + node.hourly_disk_price).sum(),
                unplaced: plan.unplaced.len(),
            }),
            pending_pods: snapshot.pods.iter().filter(|pod| pod.node.is_none() && pod.is_movable()).count(),
        })
    }

    pub(super) fn write(&self, page: &mut Page) {
        page.section(HEADING, &format!("Present fleet, with disks: {}", self.all.describe()));
        if self.in_pools.nodes < self.all.nodes {
            page.line(2, &format!("In a Provisioner: {}", self.in_pools.describe()));
        }
        if let Some(fresh) = &self.fresh {
            let (before, after) = (self.in_pools.hourly_price.micros(), fresh.hourly_price.micros());
            let comparison = match fresh.unplaced {
                0 if self.in_pools.unpriced > 0 || before == after => String::new(),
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
        }
        page.line(2, &format!("Pending: {}", count(self.pending_pods, "pod")));
    }
}
