//! What is prepaid is finite. This works out the bill instance by instance, by the rules of docs/cost.md.

use std::collections::BTreeSet;

use mullion_model::{names::*, *};

use super::{Verdict, launches::Launch, world::World};

#[derive(Clone)]
pub struct Instance {
    labels: Labels,
    vcpus: u32,
    /// In millionths of a dollar, at the list price.
    price: f64,
}

impl Instance {
    fn new(labels: &Labels, capacity: &Resources, price: Price) -> Self {
        Self { labels: labels.clone(), vcpus: (capacity.cpu / 1000) as u32, price: price.micros() as f64 }
    }

    pub fn of_node(node: &Node) -> Self {
        Self::new(&node.labels, &node.capacity, node.price.unwrap_or_default())
    }

    fn of_launch(node: &PlannedNode) -> Self {
        Self::new(&node.labels, &node.capacity, node.list_price())
    }

    fn of_fallback(launch: &Launch, fallback: &Fallback) -> Self {
        let (shape, zone) = (&launch.pool.shapes[fallback.shape], &launch.pool.subnets[fallback.subnet].zone);
        Self::new(&launch.pool.node_labels(shape, zone, launch.node.capacity_type), &shape.capacity, fallback.price)
    }

    fn is_under(&self, commitment: &Commitment) -> bool {
        let mut labels = self.labels.clone();
        let is_spot = labels.insert(CAPACITY_TYPE.into(), "on-demand".into()).is_some_and(|it| it == "spot");
        let is_forfeited = matches!(commitment.prepaid, Prepaid::Instances(_)) && labels.contains_key(ACTIVE_VCPUS);
        !is_spot && !is_forfeited && commitment.requirements.matches(&labels)
    }

    /// How much of a commitment it takes.
    fn draw(&self, commitment: &Commitment) -> f64 {
        let Prepaid::Spend { discount, .. } = commitment.prepaid else { return 1.0 };
        let is_windows = self.labels[OS] == "windows";
        let licence = catalogue::windows_licence(&self.labels[INSTANCE_TYPE], self.vcpus).micros() as f64;
        let licence = if is_windows { licence.min(self.price) } else { 0.0 };
        (self.price - licence) * f64::from(10_000 - discount) / 10_000.0 + licence
    }
}

fn commitments(snapshot: &Snapshot) -> Vec<&Commitment> {
    let in_force = |it: &&Commitment| it.problem.is_none() && it.ends.is_none_or(|ends| snapshot.now < ends);
    let mut commitments = Vec::from_iter(snapshot.commitments.iter().filter(in_force));
    commitments.sort_by_key(|it| {
        let rank = if let Prepaid::Spend { discount, .. } = it.prepaid { 20_000 - discount } else { 0 };
        (rank, usize::MAX - it.requirements.iter().len(), &it.name)
    });
    commitments
}

/// Those of a pool's reservations that have not ended.
pub fn reservations<'a>(snapshot: &Snapshot, pool: &'a Pool) -> Vec<&'a Reservation> {
    pool.reservations.iter().filter(|it| it.ends.is_none_or(|ends| snapshot.now < ends)).collect()
}

pub fn holds(reservation: &Reservation, pool: &Pool, shape: &Shape, zone: &Zone) -> bool {
    let is_whole = pool.full_vcpus.get(&shape.instance_type.name).is_none_or(|all| *all == shape.instance_type.vcpus);
    let kind = (&shape.instance_type.name, shape.platform.os, &zone.name);
    is_whole && kind == (&reservation.instance_type, reservation.os, &reservation.zone)
}

pub fn mark_reserved(labels: &mut Labels, reservation: &Reservation) {
    labels.extend([(CAPACITY_TYPE.into(), "reserved".into()), (RESERVATION_ID.into(), reservation.id.clone())]);
}

fn is_reserved(snapshot: &Snapshot, instance: &Instance) -> bool {
    let mut all = snapshot.pools.iter().flat_map(|pool| reservations(snapshot, pool));
    instance.labels.get(RESERVATION_ID).is_some_and(|id| all.any(|it| it.id == *id))
}

/// Every place in a reservation, taken or not. Each is billed as an instance.
fn places(snapshot: &Snapshot) -> Vec<Instance> {
    let mut places = Vec::from_iter(snapshot.nodes.iter().map(|node| Instance::of_node(node)));
    places.retain(|it| is_reserved(snapshot, it));
    let (mut pools, mut seen) = (Vec::from_iter(&snapshot.pools), BTreeSet::new());
    pools.sort_by_key(|pool| &pool.name);
    for pool in pools {
        for reservation in reservations(snapshot, pool) {
            let mut all = pool.shapes.iter().flat_map(|shape| pool.subnets.iter().map(move |it| (shape, &it.zone)));
            let Some((shape, zone)) = all.find(|(shape, zone)| holds(reservation, pool, shape, zone)) else { continue };
            let is_it = |it: &&Offering| it.zone == zone.name && it.capacity_type == CapacityType::OnDemand;
            if let Some(offering) = shape.offerings.iter().find(is_it).filter(|_| seen.insert(&reservation.id)) {
                let labels = pool.node_labels(shape, zone, CapacityType::OnDemand);
                places.extend(vec![Instance::new(&labels, &shape.capacity, offering.price); reservation.free as usize]);
            }
        }
    }
    places
}

/// Takes the instances out of what is left of each commitment, and returns the list price that this covers.
fn draw_on(commitments: &[&Commitment], left: &mut [f64], instances: &[Instance]) -> f64 {
    let (mut covered, mut open) = (0.0, Vec::from_iter(instances.iter().map(|it| (it, 1.0))));
    for (commitment, left) in commitments.iter().zip(left) {
        open.sort_by_cached_key(|(it, _)| {
            let others = Vec::from_iter((0..commitments.len()).filter(|id| it.is_under(commitments[*id])));
            (-(it.price * 10_000.0 / it.draw(commitment)) as i64, it.price as i64, others)
        });
        for (instance, share) in open.iter_mut().filter(|(it, _)| it.is_under(commitment)) {
            let taken = f64::min(*share, *left / instance.draw(commitment));
            *share -= taken;
            *left -= taken * instance.draw(commitment);
            covered += taken * instance.price;
        }
    }
    covered
}

/// How much of these instances' list price is paid for already.
pub fn covered(snapshot: &Snapshot, instances: &[Instance]) -> Price {
    let commitments = commitments(snapshot);
    let mut left = Vec::from_iter(commitments.iter().map(|it| match it.prepaid {
        Prepaid::Instances(count) => f64::from(count),
        Prepaid::Spend { hourly, .. } => hourly.micros() as f64,
        _ => unreachable!(),
    }));
    draw_on(&commitments, &mut left, &places(snapshot));
    let (reserved, others): (Vec<_>, Vec<_>) = instances.iter().cloned().partition(|it| is_reserved(snapshot, it));
    let total = reserved.iter().map(|it| it.price).sum::<f64>() + draw_on(&commitments, &mut left, &others);
    Price::from_micros(total.round() as i64)
}

/// Whether two prices are the same, but for the rounding of a Savings Plan.
pub fn are_equal(snapshot: &Snapshot, one: Price, other: Price) -> bool {
    let plans = snapshot.commitments.iter().filter(|it| matches!(it.prepaid, Prepaid::Spend { .. })).count();
    (one - other).micros().abs() <= 20 * plans as i64
}

/// The nodes that stay, and then the new ones.
fn fleet(world: &World) -> Vec<Instance> {
    let staying = world.snapshot.nodes.iter().filter(|node| world.hosts.iter().any(|host| host.name == *node.name));
    let new = world.launches.iter().map(|launch| Instance::of_launch(launch.node));
    staying.map(|node| Instance::of_node(node)).chain(new).collect()
}

fn has_stock(snapshot: &Snapshot) -> bool {
    !snapshot.commitments.is_empty() || snapshot.pools.iter().any(|pool| !pool.reservations.is_empty())
}

/// How much of the world's list price is paid for already.
pub fn prepaid(world: &World) -> Price {
    if has_stock(world.snapshot) { covered(world.snapshot, &fleet(world)) } else { Price::ZERO }
}

/// The latest launches must claim what they add to the prepaid part, and no reservation may be overfull.
pub fn judge(world: &World, latest: &[PlannedNode], before: Price) -> Verdict {
    let (claimed, gained) = (latest.iter().map(|node| node.hourly_prepaid).sum(), prepaid(world) - before);
    ensure!(are_equal(world.snapshot, claimed, gained), "{gained} of the new nodes is prepaid, not {claimed}");
    for Launch { name, node, reservation, .. } in &world.launches {
        ensure!(node.hourly_prepaid >= Price::ZERO && node.hourly_price >= Price::ZERO, "{name} earns money");
        let payer = commitments(world.snapshot).into_iter().find(|it| Some(&it.name) == node.prepaid_by.as_ref());
        let is_named = match reservation {
            Some(reservation) => node.prepaid_by.as_ref() == Some(&reservation.id),
            None => payer.is_some() == (node.hourly_prepaid > Price::ZERO),
        };
        ensure!(is_named, "{name} is not prepaid by {:?}", node.prepaid_by);
        let Some(Reservation { id, free, .. }) = reservation else { continue };
        let taken = world.launches.iter().filter(|other| other.reservation.is_some_and(|it| it.id == *id)).count();
        ensure!(taken <= *free as usize, "{id} has room for {free} nodes, not {taken}");
        ensure!(node.fallbacks.is_empty(), "{name} can fall out of {id} and keep its labels");
    }
    Ok(())
}

/// Whether a fallback is under the same commitments as the launch.
pub fn stays_prepaid(snapshot: &Snapshot, launch: &Launch, fallback: &Fallback) -> bool {
    let (planned, other) = (Instance::of_launch(launch.node), Instance::of_fallback(launch, fallback));
    launch.node.hourly_prepaid > Price::ZERO
        && commitments(snapshot).into_iter().all(|it| planned.is_under(it) == other.is_under(it))
}

/// What the last `count` launches add to the bill if EC2 answers each with its worst fallback.
pub fn worst_fallbacks(world: &World, count: usize) -> Price {
    let (fleet, planned) = (fleet(world), prepaid(world));
    let worst = |(from_end, launch): (usize, &Launch)| {
        let extra = |fallback: &Fallback| {
            let mut other = fleet.clone();
            other[fleet.len() - 1 - from_end] = Instance::of_fallback(launch, fallback);
            let lost = if has_stock(world.snapshot) { planned - covered(world.snapshot, &other) } else { Price::ZERO };
            fallback.price - launch.node.list_price() + lost
        };
        launch.node.fallbacks.iter().map(extra).fold(Price::ZERO, Price::max)
    };
    world.launches.iter().rev().take(count).enumerate().map(worst).sum()
}
