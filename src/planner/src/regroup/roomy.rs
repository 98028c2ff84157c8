//! Fewer and roomier nodes, where they cost a little more. In a pool whose pods come and go, a tight fit does not last: every
//! node leaves a gap, and one that suits only today's pods strands its other resources.

use std::collections::BTreeMap;

use mullion_model::{Os, Price};

use super::are_independent;
use crate::{
    cluster::{Cluster, Order, Seat, Thrift},
    usage::Usage,
};

/// How much more one node may cost than the one or two whose place it takes, in percent.
const DEAREST: i64 = 25;
/// How much more the launches for pending pods may cost together, in percent of their pool.
const LAUNCH_BUDGET: i64 = 5;
/// The share of a new Windows node's spare room that pods are likely to use. Spare room on Linux does not pay, because a
/// small node there has little overhead and boots in a minute.
const LIKELY_USE: f64 = 0.4;

/// Returns the planned hosts of one pool as they are afterwards. Together they cost at most `budget` more.
pub(crate) fn make_roomy(cluster: &mut Cluster, hosts: Vec<usize>, usage: &Usage, mut budget: i64) -> Vec<usize> {
    // A prepaid node costs less than its price says, so another in its place would cost more than it seems to.
    let (prepaid, mut hosts): (Vec<_>, Vec<_>) =
        hosts.into_iter().partition(|host| cluster.prepaid_of_host(*host) > Price::ZERO);
    hosts.sort_by_key(|host| std::cmp::Reverse(cost(cluster, &[*host])));
    while let [.., a, b] = hosts[..] {
        let before = cost(cluster, &[a, b]);
        let most = before + budget.min(before * DEAREST / 100);
        let Some(united) = replace(cluster, &[a, b], usage, most) else { break };
        budget -= cost(cluster, &[united]) - before;
        hosts.truncate(hosts.len() - 2);
        hosts.insert(hosts.partition_point(|host| cost(cluster, &[*host]) > cost(cluster, &[united])), united);
    }
    for host in &mut hosts {
        let before = cost(cluster, &[*host]);
        *host = replace(cluster, &[*host], usage, before + budget.min(before * DEAREST / 100)).unwrap_or(*host);
        budget -= cost(cluster, &[*host]) - before;
    }
    hosts.extend(prepaid);
    hosts
}

fn cost(cluster: &Cluster, hosts: &[usize]) -> i64 {
    hosts.iter().map(|host| cluster.cost(cluster.hosts[*host].target, Thrift::Money)).sum()
}

/// Puts the pods of these hosts on the one that is the best value for at most this cost, unless that is what they have.
fn replace(cluster: &mut Cluster, hosts: &[usize], usage: &Usage, most: i64) -> Option<usize> {
    let (index, checkpoint, planned) = (cluster.index, cluster.checkpoint(), cluster.hosts[hosts[0]].target);
    let guests: Vec<Seat> = hosts.iter().flat_map(|host| cluster.guests(*host)).collect();
    let mut order = cluster.order(&guests, planned);
    for &host in &hosts[1..] {
        let other = cluster.hosts[host].target;
        if !index.targets.offers.are_siblings(planned, other) || !are_independent(cluster, &guests) {
            return None;
        }
        order.mask = index.targets.and(&order.mask, &cluster.order(&Vec::from_iter(cluster.guests(host)), other).mask);
    }
    hosts.iter().for_each(|host| drop(cluster.retire(*host)));
    let best = best_value(cluster, &order, planned, usage, most)
        .filter(|best| hosts.len() > 1 || !is_same(cluster, *best, planned));
    let launch = best.and_then(|best| {
        let mask =
            index.targets.filter(&order.mask, |it| it < index.targets.offers.len() && is_as_good(cluster, it, best));
        cluster
            .choose(&Order { mask, ..order }, Thrift::Money)
            .filter(|it| cluster.cost(it.offer, Thrift::Money) <= most)
    });
    let Some(launch) = launch else {
        cluster.undo(checkpoint);
        return None;
    };
    let host = cluster.add(launch);
    guests.into_iter().for_each(|seat| cluster.seat(host, seat));
    Some(host)
}

fn is_same(cluster: &Cluster, a: usize, b: usize) -> bool {
    cluster.index.rooms.of(a) == cluster.index.rooms.of(b)
}

fn is_as_good(cluster: &Cluster, offer: usize, best: usize) -> bool {
    cluster.index.targets.offers.are_siblings(offer, best)
        && cluster.index.rooms.of(best).fits_in(cluster.index.rooms.of(offer))
}

fn best_value(cluster: &Cluster, order: &Order, planned: usize, usage: &Usage, most: i64) -> Option<usize> {
    let index = cluster.index;
    let is_windows = index.targets.offers.shape(planned).platform.os == Os::Windows;
    let worth = if is_windows { LIKELY_USE * usage.unit_cost() } else { 0.0 };
    let affordable = cluster.candidates(order).take_while(|offer| cluster.cost(*offer, Thrift::Money) <= most);
    let net =
        |offer: &usize| cluster.cost(*offer, Thrift::Money) - (worth * usage.holds(index.rooms.of(*offer))) as i64;
    affordable.filter(|offer| index.targets.offers.are_siblings(*offer, planned)).min_by_key(net)
}

/// The same for the planned hosts of every pool whose load has a history.
pub(crate) fn make_launches_roomy(cluster: &mut Cluster, hosts: Vec<usize>) -> Vec<usize> {
    let (offers, mut pools) = (&cluster.index.targets.offers, BTreeMap::<_, Vec<_>>::new());
    let pool_of = |host: &usize| offers.site(cluster.hosts[*host].target).pool;
    let (changing, others): (Vec<_>, Vec<_>) =
        hosts.into_iter().partition(|host| offers.pools[pool_of(host)].disruption.history.is_some());
    if changing.is_empty() {
        return others;
    }
    changing.into_iter().for_each(|host| pools.entry(pool_of(&host)).or_default().push(host));
    let (usages, _) = Usage::survey(cluster);
    let roomy =
        |(pool, hosts): (usize, _)| make_roomy(cluster, hosts, &usages[pool], usages[pool].cost * LAUNCH_BUDGET / 100);
    pools.into_iter().flat_map(roomy).chain(others).collect()
}
