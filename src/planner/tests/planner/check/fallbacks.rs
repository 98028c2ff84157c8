//! EC2 may answer a launch with any of its fallbacks, so each must serve as well as the planned offering.

use std::collections::BTreeSet;

use mullion_model::{Fallback, Labels, Limits, MinValuesPolicy, names};

use super::{Verdict, host::Host, launches::Launch, offers, stock, topology, world::World};

pub fn judge(world: &World, launch: &Launch) -> Verdict {
    let fallbacks = &launch.node.fallbacks;
    let rank = |fallback| (!stock::stays_prepaid(world.snapshot, launch, fallback), fallback.price);
    ensure!(fallbacks.iter().map(rank).is_sorted(), "{}: fallbacks are out of order", launch.name);
    let keys = topology::keys(world.snapshot);
    let domains = |labels: &Labels| Vec::from_iter(keys.iter().map(|key| labels.get(*key).cloned()));
    let mut choices = vec![world.host(&launch.name).labels.clone()];
    let mut seen = BTreeSet::from([(&launch.node.instance_type, launch.subnet.id.as_str(), &launch.subnet.zone)]);
    for fallback in fallbacks {
        let shape = launch.pool.shapes.get(fallback.shape).ok_or("a fallback has no shape")?;
        let subnet = launch.pool.subnets.get(fallback.subnet).ok_or("a fallback has no subnet")?;
        let blame = |why| format!("with the fallback {} in {}, {why}", shape.instance_type.name, subnet.zone.name);
        ensure!(
            seen.insert((&shape.instance_type.name, &subnet.id, &subnet.zone)),
            "{} repeats an offering",
            launch.name
        );
        let host = stand_in(world, launch, fallback).map_err(blame)?;
        if !choices.iter().any(|labels| domains(labels) == domains(&host.labels)) {
            let hosts = world.hosts.iter().map(|other| if other.name == host.name { &host } else { other });
            topology::judge(world.snapshot, &world.launchable, &Vec::from_iter(hosts.cloned())).map_err(blame)?;
        }
        choices.push(host.labels);
    }
    let is_strict = launch.pool.min_values_policy == MinValuesPolicy::Strict && launch.reservation.is_none();
    // A limit outranks minValues: what is left of it may be too little to give every launch its choice.
    for (key, least) in launch.pool.min_values.iter().filter(|_| is_strict && launch.pool.limits == Limits::default()) {
        let values: BTreeSet<_> = choices.iter().filter_map(|labels| labels.get(key)).collect();
        ensure!(values.len() >= *least, "{} can choose among {} values of {key}", launch.name, values.len());
    }
    Ok(())
}

fn stand_in(world: &World, launch: &Launch, fallback: &Fallback) -> Verdict<Host> {
    let Launch { name, node, pool, .. } = launch;
    let (shape, subnet) = (&pool.shapes[fallback.shape], &pool.subnets[fallback.subnet]);
    ensure!(shape.platform == node.platform, "the platform differs");
    ensure!(offers::price(pool, shape, &subnet.zone, node.capacity_type)? == fallback.price, "the price is wrong");
    let mut labels = (*node.labels).clone();
    labels.retain(|key, _| !names::is_well_known(key));
    labels.extend(pool.node_labels(shape, &subnet.zone, node.capacity_type));
    ensure!(offers::pool_allows(pool, &labels), "the pool's requirements are broken");

    let planned = world.host(name);
    let mut host = Host::new(world.snapshot, name, pool, shape, labels);
    (host.arrivals, host.launch) = (planned.arrivals.clone(), planned.launch);
    host.judge_new(world.snapshot)?;
    let mut with_headroom = node.requested.clone();
    with_headroom -= &planned.requested();
    with_headroom += &host.requested();
    ensure!(with_headroom.fits_in(&shape.allocatable), "the headroom does not fit");
    let addresses = host.addresses(shape.prefix_delegation);
    ensure!(subnet.free_addresses.is_none_or(|free| addresses <= free), "{} is too full", subnet.id);
    Ok(host)
}
