//! How much of a fleet's list price is paid for already.
//!
//! A commitment belongs to no one node: of six nodes under a commitment for four, any two are billed. So nodes keep
//! their list prices, and a launch or a removal is worth the difference that it makes to the whole fleet's bill.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;

use crate::{
    CapacityType, Commitment, Node, Os, Pool, Prepaid, Price, Reservation, Snapshot, catalogue, names, quantity::part,
};

/// A discount of everything, in the unit of [`Prepaid::Spend`].
const WHOLE: i64 = 10_000;

/// The commitments and capacity reservations that are in force at one moment.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    commitments: Vec<Commitment>,
    /// By commitment: the instances, or the millionths of a dollar, that capacity reservations leave of it.
    stock: Vec<i64>,
    reservations: BTreeSet<String>,
}

/// One running instance, as a bill sees it. Equal usages are covered alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Usage {
    /// Its list price, without disks.
    pub price: Price,
    /// The part of that which pays for Windows.
    pub licence: Price,
    /// Whether a capacity reservation pays for it.
    pub is_reserved: bool,
    /// The commitments that apply to it, by their place in [`Coverage::commitments`].
    pub commitments: Vec<usize>,
}

/// What the commitments do for a fleet.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Covered {
    /// The list price that need not be paid.
    pub total: Price,
    /// The part of it that each commitment accounts for. The rest is that of capacity reservations.
    pub by_commitment: Vec<Price>,
    /// What is left of each commitment: instances, or millionths of a dollar an hour.
    pub left: Vec<i64>,
}

impl Usage {
    /// Whether anything could pay for it.
    pub fn is_coverable(&self) -> bool {
        self.is_reserved || !self.commitments.is_empty()
    }

    /// How much of a commitment it takes to cover it whole.
    pub fn draw(&self, prepaid: Prepaid) -> i64 {
        let Prepaid::Spend { discount, .. } = prepaid else { return 1 };
        let compute = (self.price - self.licence).micros();
        (part(compute, WHOLE - i64::from(discount), WHOLE) + self.licence.micros()).max(1)
    }
}

impl Coverage {
    /// What is in force at the snapshot's time.
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::at(snapshot, snapshot.now)
    }

    /// What is in force at another time.
    pub fn at(snapshot: &Snapshot, now: Timestamp) -> Self {
        let in_force = snapshot.commitments.iter().filter(|it| it.is_in_force(now));
        let mut commitments = Vec::from_iter(in_force.cloned());
        // As AWS applies them: Reserved Instances before Savings Plans, and the narrow before the broad.
        commitments.sort_by_cached_key(|it| {
            let discount =
                if let Prepaid::Spend { discount, .. } = it.prepaid { Some(Reverse(discount)) } else { None };
            (discount, Reverse(it.requirements.iter().len()), it.name.clone())
        });
        let stock = commitments.iter().map(|it| match it.prepaid {
            Prepaid::Instances(count) => count.into(),
            Prepaid::Spend { hourly, .. } => hourly.micros(),
        });
        let mut pools = Vec::from_iter(snapshot.pools.iter().filter(|pool| !pool.reservations.is_empty()));
        pools.sort_by_key(|pool| &pool.name);
        let reservations = pools.into_iter().flat_map(|pool| pool.reservations.iter().map(move |it| (pool, it)));
        let reservations = Vec::from_iter(reservations.filter(|(_, it)| it.is_in_force(now)));
        let ids = reservations.iter().map(|(_, it)| it.id.clone()).collect();
        let mut coverage = Self { stock: stock.collect(), commitments, reservations: ids };

        // A capacity reservation is billed as running instances, used or not, and so uses up commitments.
        if !reservations.is_empty() && !coverage.commitments.is_empty() {
            let used = snapshot.nodes.iter().map(|node| (coverage.of_node(node), 1)).filter(|(it, _)| it.is_reserved);
            // Pools that share a reservation need not all have its type.
            let slots = reservations
                .iter()
                .rev()
                .filter_map(|(pool, it)| Some((&it.id, (coverage.of_slot(pool, it)?, it.free))));
            let unused = BTreeMap::from_iter(slots).into_values();
            let mut billed =
                Vec::from_iter(used.chain(unused).map(|(it, count)| (Usage { is_reserved: false, ..it }, count)));
            billed.sort();
            coverage.stock = coverage.apply(billed.iter().map(|(usage, count)| (usage, *count))).left;
        }
        coverage
    }

    /// Whether every node costs its list price.
    pub fn is_empty(&self) -> bool {
        self.commitments.is_empty() && self.reservations.is_empty()
    }

    /// The commitments, in the order in which they are used.
    pub fn commitments(&self) -> &[Commitment] {
        &self.commitments
    }

    /// The usage of an instance with these labels and this list price.
    pub fn usage<'l>(&self, label: impl Fn(&str) -> Option<Cow<'l, str>>, vcpus: u32, price: Price) -> Usage {
        let is = |key: &str, value: &str| label(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
        let is_spot = is(names::CAPACITY_TYPE, CapacityType::Spot.as_str());
        let Some(instance_type) = label(names::INSTANCE_TYPE).filter(|_| !is_spot && !self.is_empty()) else {
            return Usage { price, ..Usage::default() };
        };
        let licence = is(names::OS, Os::Windows.as_str()).then(|| catalogue::windows_licence(&instance_type, vcpus));
        Usage {
            price,
            licence: licence.unwrap_or_default().min(price),
            is_reserved: label(names::RESERVATION_ID).is_some_and(|id| self.reservations.contains(&*id)),
            commitments: (0..self.commitments.len()).filter(|id| self.commitments[*id].applies_to(&label)).collect(),
        }
    }

    /// The usage of a node, whoever launched it.
    pub fn of_node(&self, node: &Node) -> Usage {
        self.usage(|key| node.billing_label(key), node.vcpus(), node.price.unwrap_or_default())
    }

    fn of_slot(&self, pool: &Pool, reservation: &Reservation) -> Option<Usage> {
        let shape = pool.shapes.iter().find(|shape| pool.fits_reservation(shape, reservation))?;
        let mut offerings = shape.offerings.iter().filter(|it| it.capacity_type == CapacityType::OnDemand);
        let offering = offerings.find(|it| it.zone == reservation.zone)?;
        Some(self.usage(|key| pool.label(shape, offering, key), shape.instance_type.vcpus, offering.price))
    }

    /// Applies the commitments to so many instances of each usage. No instance is covered twice.
    pub fn apply<'u>(&self, fleet: impl IntoIterator<Item = (&'u Usage, u32)>) -> Covered {
        let (reserved, others): (Vec<_>, Vec<_>) = fleet.into_iter().partition(|(usage, _)| usage.is_reserved);
        let mut covered = Covered {
            total: reserved.into_iter().map(|(usage, count)| usage.price * count.into()).sum(),
            by_commitment: vec![Price::ZERO; self.commitments.len()],
            left: self.stock.clone(),
        };
        // For each usage: the instances that no Reserved Instance covers, and their list price that is still due.
        let due = |(usage, count): (&'u Usage, u32)| (usage, i64::from(count), (usage.price * count.into()).micros());
        let mut open = Vec::from_iter(others.into_iter().map(due));
        for (id, Commitment { prepaid, .. }) in self.commitments.iter().enumerate() {
            let mut matching = Vec::from_iter(open.iter_mut().filter(|(usage, ..)| usage.commitments.contains(&id)));
            // Whatever gains most from a unit of the commitment gets it first.
            matching.sort_by_cached_key(|(it, ..)| (Reverse(part(it.price.micros(), WHOLE, it.draw(*prepaid))), *it));
            let left = &mut covered.left[id];
            for (usage, count, due) in matching {
                let (price, draw) = (usage.price.micros().max(1), usage.draw(*prepaid));
                let (taken, gain) = if let Prepaid::Instances(_) = prepaid {
                    let taken = (*count).min(*left);
                    *count -= taken;
                    (taken, (usage.price * taken).micros())
                } else if part(*due, draw, price) <= *left {
                    (part(*due, draw, price), *due)
                } else {
                    (*left, part(*left, price, draw))
                };
                (*left, *due) = (*left - taken, *due - gain);
                covered.by_commitment[id] += Price::from_micros(gain);
            }
        }
        covered.total += covered.by_commitment.iter().copied().sum();
        covered
    }

    /// What the instances of each entry are let off together, if each commitment is shared by all that it applies to in proportion
    /// to their prices. No team then pays more because another's node was launched first. The figures add
    /// up to [`Covered::total`].
    pub fn shares(&self, fleet: &[(&Usage, u32)]) -> Vec<Price> {
        let whole = |(usage, count): &(&Usage, u32)| (usage.price * (*count).into()).micros();
        let mut due = Vec::from_iter(fleet.iter().map(|entry| if entry.0.is_reserved { 0 } else { whole(entry) }));
        let mut unshared = 0;
        for (id, gain) in self.apply(fleet.iter().copied()).by_commitment.into_iter().enumerate() {
            unshared += share_out(gain.micros(), &mut due, |entry| fleet[entry].0.commitments.contains(&id));
        }
        // Where commitments overlap, sharing out an earlier one may leave a later one too little to cover.
        share_out(unshared, &mut due, |entry| fleet[entry].0.is_coverable());
        fleet.iter().zip(due).map(|(entry, due)| Price::from_micros(whole(entry) - due)).collect()
    }
}

/// Takes an amount off the chosen entries, in proportion to their sizes. Returns what they were too small for.
fn share_out(mut amount: i64, due: &mut [i64], is_chosen: impl Fn(usize) -> bool) -> i64 {
    let mut sum: i64 = (0..due.len()).filter(|entry| is_chosen(*entry)).map(|entry| due[entry]).sum();
    for (_, due) in due.iter_mut().enumerate().filter(|(entry, _)| is_chosen(*entry)) {
        let share = part(amount.min(sum), *due, sum);
        (amount, sum, *due) = (amount - share, sum - *due, *due - share);
    }
    amount
}
