//! A new node must be something that its pool sells, described truthfully, within limits and subnets.

use mullion_model::{names::*, *};

use super::{Verdict, host::Host, offers, stock, world::World};

#[derive(Clone)]
pub struct Launch<'a> {
    pub name: String,
    pub node: &'a PlannedNode,
    pub pool: &'a Pool,
    pub shape: &'a Shape,
    pub subnet: &'a Subnet,
    pub reservation: Option<&'a Reservation>,
}

impl<'a> Launch<'a> {
    pub fn of(snapshot: &'a Snapshot, node: &'a PlannedNode, name: String) -> Verdict<Self> {
        let pool = snapshot.pools.iter().find(|pool| pool.name == node.provisioner).ok_or("no such pool")?;
        let is_it = |shape: &&Shape| shape.instance_type.name == node.instance_type && shape.platform == node.platform;
        let sizes = pool.shapes.iter().filter(is_it);
        let shape = sizes
            .min_by_key(|shape| shape.capacity != node.capacity)
            .ok_or(format!("{} has no {}", pool.name, node.instance_type))?;
        let subnet = pool.subnets.iter().find(|subnet| subnet.id == node.subnet && *subnet.zone.name == node.zone);
        let subnet = subnet.ok_or("no such subnet in that zone")?;
        let reservation = node.labels.get(RESERVATION_ID).map(|id| {
            let fits = |it: &&Reservation| it.id == *id && stock::holds(it, pool, shape, &subnet.zone);
            stock::reservations(snapshot, pool).into_iter().find(fits).ok_or(format!("{id} does not take {name}"))
        });
        Ok(Self { reservation: reservation.transpose()?, name, node, pool, shape, subnet })
    }

    pub fn judge(&self, snapshot: &Snapshot, host: &Host) -> Verdict {
        let Self { name, node, pool, shape, subnet, reservation } = self;
        ensure!(pool.not_ready.is_none(), "{} is not ready", pool.name);
        ensure!(!node.pods.is_empty() || node.headroom > 0, "{name} is launched for nothing");
        let price = match reservation {
            Some(_) => offers::reserved_price(pool, shape, &subnet.zone)?,
            None => offers::price(pool, shape, &subnet.zone, node.capacity_type)?,
        };
        ensure!((node.list_price(), node.hourly_disk_price) == (price, shape.disk_price), "{name} is mispriced");
        ensure!(
            (&node.capacity, &node.allocatable) == (&shape.capacity, &shape.allocatable),
            "{name} has a wrong size"
        );

        let mut known = pool.node_labels(shape, &subnet.zone, node.capacity_type);
        reservation.iter().for_each(|it| stock::mark_reserved(&mut known, it));
        ensure!(known.iter().all(|(key, value)| node.labels.get(key) == Some(value)), "{name} has wrong labels");
        for key in node.labels.keys().filter(|key| !known.contains_key(*key)) {
            ensure!(!is_well_known(key) && pool.requirements.mentions(key), "{name} invents the label {key}");
        }
        ensure!(offers::pool_allows(pool, &node.labels), "{name} breaks the requirements of {}", pool.name);

        let mut coming: Vec<_> = host.residents.iter().filter_map(|pod| pod.owner.clone()).collect();
        let mut listed = node.daemon_sets.clone();
        coming.sort();
        listed.sort();
        ensure!(coming == listed, "{name} will run {coming:?}, not {listed:?}");
        host.judge_new(snapshot)?;
        self.counts_its_requests(host)
    }

    fn counts_its_requests(&self, host: &Host) -> Verdict {
        let (name, stated) = (&self.name, &self.node.requested);
        let mut requested = host.requested();
        match &self.pool.headroom[..] {
            _ if self.node.headroom == 0 => {}
            [] => return Err(format!("{name} keeps headroom that its pool does not want")),
            [Headroom { spec, .. }] => {
                ensure!(spec.selects(&host.labels), "{name} does not suit the headroom");
                let addresses = i64::from(self.shape.platform.os == Os::Windows);
                (0..self.node.headroom)
                    .for_each(|_| requested += &Resources { pods: 1, addresses, ..spec.requests.clone() });
            }
            // The plan does not say which headroom is where.
            _ => requested.raise_to(stated),
        }
        ensure!(requested == *stated, "{name} is asked for {requested:?}, not {stated:?}");
        ensure!(requested.fits_in(&self.shape.allocatable), "{name} has no room for its headroom");
        Ok(())
    }
}

/// Limits must hold even if EC2 answers every launch with its largest fallback.
pub fn within_limits(world: &World) -> Verdict {
    for pool in &world.snapshot.pools {
        let old: Vec<_> = world.snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name)).collect();
        let new: Vec<_> = world.launches.iter().filter(|launch| launch.pool.name == pool.name).collect();
        let few_enough = pool.limits.nodes.is_none_or(|limit| old.len() + new.len() <= limit as usize);
        ensure!(new.is_empty() || few_enough, "{} exceeds its limit on nodes", pool.name);
        for (resource, limit) in &pool.limits.resources {
            let largest = |launch: &&Launch| {
                let fallbacks = launch.node.fallbacks.iter().filter_map(|fallback| pool.shapes.get(fallback.shape));
                fallbacks.chain([launch.shape]).map(|shape| shape.capacity.get(resource)).max()
            };
            let added: i64 = new.iter().filter_map(largest).sum();
            let used: i64 = old.iter().map(|node| node.capacity.get(resource)).sum();
            ensure!(added == 0 || used + added <= *limit, "{} exceeds its limit on {resource}", pool.name);
        }
    }
    Ok(())
}

pub fn within_subnets(world: &World) -> Verdict {
    for Launch { subnet, .. } in &world.launches {
        let Some(free) = subnet.free_addresses else { continue };
        let new = world.launches.iter().filter(|other| other.subnet == *subnet);
        let new = new.map(|launch| world.host(&launch.name).addresses(launch.shape.prefix_delegation));
        let booting = world.snapshot.nodes.iter().filter(|node| node.state == NodeState::Booting);
        let booting = booting.filter(|node| node.subnet.as_ref() == Some(&subnet.id));
        let taken: u32 = new.chain(booting.map(|node| world.host(&node.name).addresses(false))).sum();
        ensure!(taken <= free, "{} has {free} addresses, not {taken}", subnet.id);
    }
    Ok(())
}
