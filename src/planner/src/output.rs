//! Planned hosts, written out as the nodes of a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_model::{Assignment, CapacityType, Fallback, Labels, PlannedNode, Price, Resources, names};

use crate::cluster::{Cluster, Order};
use crate::interner::Memo;

/// Whether a plan is to be carried out. Only then is it worth finding fallbacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Show,
    Launch,
}

/// The most types in one launch, on demand and spot. Each set of kubelet numbers among them costs a launch template.
const ON_DEMAND_TYPES: usize = 12;
const SPOT_TYPES: usize = 30;
/// A fallback may cost up to this many times the planned node. Past that, planning again does better.
const DEAREST_FALLBACK: i64 = 2;

/// The planned hosts, by pool and then dearest first. No fallback costs more than `leeway` above its node.
pub(crate) fn planned_nodes(
    cluster: &Cluster,
    hosts: &[usize],
    purpose: Purpose,
    leeway: Option<Price>,
) -> Vec<PlannedNode> {
    let offers = &cluster.index.targets.offers;
    // Any node of a pool may fall back to a larger type, so each gets a share of what its limits have left.
    let mut sharers: BTreeMap<usize, i64> = BTreeMap::new();
    if purpose == Purpose::Launch {
        let all = (cluster.index.targets.nodes.len()..cluster.hosts.len()).filter(|host| cluster.hosts[*host].present);
        all.for_each(|host| *sharers.entry(offers.site(cluster.hosts[host].target).pool).or_default() += 1);
    }
    let mut hosts = hosts.to_vec();
    hosts.sort_by_key(|host| {
        let offer = cluster.hosts[*host].target;
        (&offers.pool(offer).name, std::cmp::Reverse(offers.list[offer].cost), offer)
    });
    let labels = Memo::default();
    let node = |host: usize| {
        let offer = cluster.hosts[host].target;
        let sharers = sharers.get(&offers.site(offer).pool).filter(|_| !cluster.started.contains_key(&host));
        PlannedNode {
            fallbacks: sharers.map_or_else(Vec::new, |sharers| fallbacks(cluster, host, *sharers, leeway)),
            ..planned_node(cluster, host, labels.get(offer, || labels_of(cluster, offer)))
        }
    };
    hosts.into_iter().map(node).collect()
}

fn labels_of(cluster: &Cluster, offer: usize) -> Arc<Labels> {
    let offers = &cluster.index.targets.offers;
    let site = offers.site(offer);
    let mut labels = offers.pool(offer).node_labels(offers.shape(offer), site.zone, site.capacity_type);
    labels.extend(site.custom.clone());
    if let Some(reservation) = site.reservation {
        labels.insert(names::CAPACITY_TYPE.into(), names::RESERVED.into());
        labels.insert(names::RESERVATION_ID.into(), reservation.id.clone());
    }
    labels.into()
}

fn planned_node(cluster: &Cluster, id: usize, labels: Arc<Labels>) -> PlannedNode {
    let (index, host) = (cluster.index, &cluster.hosts[id]);
    let offers = &index.targets.offers;
    let (pool, shape, site) = (offers.pool(host.target), offers.shape(host.target), offers.site(host.target));
    let mut requested = Resources::default();
    host.seats.iter().for_each(|seat| requested += &index.class_of(seat.member).spec.requests);
    let (headroom, mut pods): (Vec<_>, Vec<_>) =
        cluster.guests(id).map(|seat| seat.member).partition(|it| index.is_headroom(*it));
    pods.sort_unstable();
    let subnet = cluster.ledger.subnets_of(index, host.target).iter().find(|(subnet, _)| Some(*subnet) == host.subnet);
    let daemons = index.daemons.iter().filter(|daemon| daemon.lands_on.contains(host.target));
    let (hourly_prepaid, prepaid_by) = cluster.prepaid_part(id);
    PlannedNode {
        provisioner: pool.name.clone(),
        instance_type: shape.instance_type.name.clone(),
        zone: site.zone.name.to_string(),
        capacity_type: site.capacity_type,
        hourly_price: offers.price(host.target) - hourly_prepaid,
        hourly_prepaid,
        prepaid_by,
        hourly_disk_price: shape.disk_price,
        labels,
        allocatable: shape.allocatable.clone(),
        bound_by: requested.scarcest_in(&shape.allocatable).map(str::to_owned),
        requested,
        pods: pods.into_iter().map(|member| index.members[member].pod.id()).collect(),
        headroom: headroom.len() as u32,
        starts: cluster.started.get(&id).cloned(),
        capacity: shape.capacity.clone(),
        platform: shape.platform.clone(),
        subnet: subnet.map(|(_, position)| pool.subnets[*position].id.clone()).unwrap_or_default(),
        daemon_sets: daemons.filter_map(|daemon| daemon.pod.owner.clone()).collect(),
        fallbacks: Vec::new(),
    }
}

fn fallbacks(cluster: &Cluster, host: usize, sharers: i64, leeway: Option<Price>) -> Vec<Fallback> {
    let (index, planned) = (cluster.index, cluster.hosts[host].target);
    let (offers, mine) = (&index.targets.offers, index.targets.offers.shape(planned));
    let Order { mask, need, addressed } = cluster.order(&cluster.guests(host).collect::<Vec<_>>(), planned);
    let within_limits = |offer: usize| {
        let mut quotas = cluster.ledger.quotas[offers.site(planned).pool].iter();
        quotas.all(|quota| {
            quota.share(&offers.shape(offer).capacity) - quota.share(&mine.capacity) <= quota.left() / sharers
        })
    };
    let subnet = |offer: usize| {
        let free = |subnet: usize| {
            let own = if Some(subnet) == cluster.hosts[host].subnet {
                cluster.addresses_needed(planned, addressed)
            } else {
                0
            };
            cluster.ledger.free_addresses(subnet) + own
        };
        let roomiest = cluster.ledger.subnets_of(index, offer).iter();
        let roomiest =
            roomiest.min_by_key(|(subnet, _)| (Some(*subnet) != cluster.hosts[host].subnet, -free(*subnet)))?;
        (free(roomiest.0) >= cluster.addresses_needed(offer, addressed)).then_some(roomiest.1)
    };
    let serving = index.targets.offers_in(&mask).filter(|&offer| {
        offer != planned
            && need.fits_in(index.rooms.of(offer))
            && offers.are_siblings(offer, planned)
            && within_limits(offer)
    });

    let is_ordinary = |offer: usize| {
        let (theirs, mine) = (&offers.shape(offer).instance_type, &mine.instance_type);
        let has_devices = |it: &mullion_model::InstanceType| it.gpu.is_some() || it.accelerator.is_some();
        (mine.is_metal() || !theirs.is_metal()) && (has_devices(mine) || !has_devices(theirs))
    };
    let most = if offers.site(planned).capacity_type == CapacityType::Spot { SPOT_TYPES } else { ON_DEMAND_TYPES };
    let mut choices: Vec<_> = offers
        .pool(planned)
        .min_values
        .iter()
        .map(|(key, wanted)| {
            let column = index.targets.column(key);
            (BTreeSet::from_iter(column.domain(planned)), column, *wanted)
        })
        .collect();
    let (mut models, mut chosen) = (BTreeSet::from([offers.list[planned].model]), Vec::new());
    let ceiling = leeway.map_or(i64::MAX, |leeway| offers.list[planned].cost + leeway.micros());
    // A fallback that leaves the commitment costs that much more.
    let (prepaid, mut still_prepaid) = (cluster.prepaid_part(host).0, Vec::new());
    for offer in serving.take_while(|offer| offers.list[*offer].cost <= ceiling) {
        let kept = cluster.still_prepaid(prepaid, planned, offer);
        // So may one that takes a commitment from another node.
        let lost = || (prepaid - kept.unwrap_or_default()).max(cluster.prepaid_lost(host, offer));
        if leeway.is_some() && offers.list[offer].cost + lost().micros() > ceiling {
            continue;
        }
        let is_affordable = offers.list[offer].cost <= DEAREST_FALLBACK * offers.list[planned].cost;
        if !is_affordable && choices.iter().all(|(seen, _, wanted)| seen.len() >= *wanted) {
            break;
        }
        let adds_choice = choices.iter().any(|(seen, column, wanted)| {
            seen.len() < *wanted && column.domain(offer).is_some_and(|value| !seen.contains(&value))
        });
        let model = offers.list[offer].model;
        let is_welcome = is_affordable && is_ordinary(offer) && (models.len() < most || models.contains(&model));
        if let Some(subnet) = (adds_choice || is_welcome).then(|| subnet(offer)).flatten() {
            models.insert(model);
            choices.iter_mut().for_each(|(seen, column, _)| seen.extend(column.domain(offer)));
            let list = if kept.is_some() { &mut still_prepaid } else { &mut chosen };
            list.push(Fallback { shape: offers.model(offer).position, subnet, price: offers.price(offer) });
        }
    }
    chosen.splice(..0, still_prepaid);
    chosen
}

/// The pods on these existing hosts that are bound elsewhere or nowhere, by name.
pub(crate) fn assignments(
    cluster: &Cluster,
    hosts: impl Iterator<Item = usize>,
    is_meant: impl Fn(usize) -> bool,
) -> Vec<Assignment> {
    let index = cluster.index;
    let seats = hosts.flat_map(|host| cluster.guests(host).map(move |seat| (seat.member, host)));
    let mut moved: Vec<_> = seats
        .filter(|&(member, host)| {
            index.members[member].node != Some(host) && !index.is_headroom(member) && is_meant(member)
        })
        .collect();
    moved.sort_unstable();
    let assignment = |(member, host): (usize, usize)| Assignment {
        pod: index.members[member].pod.id(),
        node: index.targets.nodes[host].name.clone(),
    };
    moved.into_iter().map(assignment).collect()
}
