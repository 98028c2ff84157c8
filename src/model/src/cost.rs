//! Who spends a fleet's price. Every split adds up to the whole, to the millionth of a dollar.

use std::{
    collections::BTreeMap,
    iter::Sum,
    ops::{Add, AddAssign, Sub},
};

use serde::Serialize;

use crate::{Coverage, Market, Node, NodeState, Pod, Price, Resources, Snapshot, names, quantity::part};

/// All of a node, in the unit in which pods' shares of it are counted.
const WHOLE: i64 = 1 << 40;

/// An hourly price in its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Charge {
    /// Instances, without their licences.
    pub compute: Price,
    /// What Windows adds.
    pub licence: Price,
    /// The nodes' own disks.
    pub disks: Price,
    /// The list price that commitments and capacity reservations cover. It is no part of [`Charge::price`].
    pub prepaid: Price,
}

impl Charge {
    /// What is paid on top of the commitments.
    pub fn price(&self) -> Price {
        self.compute + self.licence + self.disks
    }

    fn combine(self, other: Self, operation: fn(Price, Price) -> Price) -> Self {
        Self {
            compute: operation(self.compute, other.compute),
            licence: operation(self.licence, other.licence),
            disks: operation(self.disks, other.disks),
            prepaid: operation(self.prepaid, other.prepaid),
        }
    }
}

impl Add for Charge {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, Price::add)
    }
}

impl Sub for Charge {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, Price::sub)
    }
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Charge {
    fn sum<I: Iterator<Item = Self>>(charges: I) -> Self {
        charges.fold(Self::default(), Add::add)
    }
}

/// The nodes that are not on their way out, each with what it costs. One without a known price costs nothing.
pub fn of_nodes<'s>(snapshot: &'s Snapshot, market: &Market) -> Vec<(&'s Node, Charge)> {
    let staying = snapshot.nodes.iter().map(AsRef::as_ref).filter(|node| node.state != NodeState::Leaving);
    let mut nodes: Vec<&Node> = staying.collect();
    nodes.sort_by_key(|node| &node.name);
    let coverage = Coverage::of(snapshot);
    let usages = Vec::from_iter(nodes.iter().map(|node| coverage.of_node(node)));
    let shares = coverage.shares(&Vec::from_iter(usages.iter().map(|usage| (usage, 1))));
    let charge = |(node, prepaid): (&'s Node, Price)| {
        let Some(listed) = node.price else { return (node, Charge::default()) };
        let due = listed - prepaid;
        let licence = Price::from_micros(part(market.licence_of(node).micros(), due.micros(), listed.micros()));
        (node, Charge { compute: due - licence, licence, disks: node.disk_price, prepaid })
    };
    nodes.into_iter().zip(shares).map(charge).collect()
}

/// Divides each node's charge among its pods by their requests, and hands every share to `take`. What no pod asks for
/// is idle, and comes without a pod.
///
/// The licence goes by CPU, since it is billed by the vCPU. The rest goes in equal parts by CPU, by memory and, on a
/// node that has them, by GPUs.
pub fn split<'s>(
    snapshot: &'s Snapshot,
    nodes: &[(&'s Node, Charge)],
    mut take: impl FnMut(&'s Node, Option<&'s Pod>, Charge),
) {
    let mut pods = BTreeMap::<&str, Vec<&Pod>>::new();
    for pod in &snapshot.pods {
        pod.node.as_deref().into_iter().for_each(|node| pods.entry(node).or_default().push(pod));
    }
    for &(node, whole) in nodes {
        let (pods, mut requested) = (pods.remove(&*node.name).unwrap_or_default(), Resources::default());
        pods.iter().for_each(|pod| requested += &pod.spec.requests);
        // Static pods, or a kubelet that reserves more than it did, can overfill a node.
        requested.raise_to(&node.allocatable);
        let resources = [names::CPU, names::MEMORY, names::NVIDIA_GPU].map(|name| (name, requested.get(name)));
        let priced = resources.iter().filter(|(_, room)| *room > 0).count() as i64;
        let mut idle = whole;
        for pod in pods {
            let shares = resources.map(|(name, room)| part(WHOLE, pod.spec.requests.get(name), room));
            let mean = part(shares.iter().sum(), 1, priced);
            let of = |price: Price, share: i64| Price::from_micros(part(price.micros(), share, WHOLE));
            let charge = Charge {
                compute: of(whole.compute, mean),
                licence: of(whole.licence, shares[0]),
                disks: of(whole.disks, mean),
                prepaid: of(whole.prepaid, mean),
            };
            idle = idle - charge;
            take(node, Some(pod), charge);
        }
        take(node, None, idle);
    }
}
