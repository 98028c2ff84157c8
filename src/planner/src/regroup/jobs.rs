//! Pods that cannot be moved end at different times, and a node that they share is paid for until the last has ended.

use mullion_model::Work;

use super::are_independent;
use crate::cluster::{Cluster, Thrift};

/// What a node for each pod may cost, in percent of the shared node. That covers a disk for each.
const DEAREST: i64 = 103;

/// Gives each such pod a node of its own where that costs next to nothing. Returns the planned hosts.
pub(crate) fn separate_jobs(cluster: &mut Cluster, hosts: Vec<usize>) -> Vec<usize> {
    hosts.into_iter().flat_map(|host| separate(cluster, host).unwrap_or_else(|| vec![host])).collect()
}

fn separate(cluster: &mut Cluster, host: usize) -> Option<Vec<usize>> {
    let (index, offer, checkpoint) = (cluster.index, cluster.hosts[host].target, cluster.checkpoint());
    if cluster.guests(host).any(|seat| index.members[seat.member].pod.work == Work::Repeatable) {
        return None;
    }
    let guests: Vec<_> = cluster.guests(host).collect();
    if guests.len() < 2 || !are_independent(cluster, &guests) {
        return None;
    }
    let siblings = index
        .targets
        .mask(|other| other < index.targets.offers.len() && index.targets.offers.are_siblings(offer, other));
    let mut left = cluster.cost(offer, Thrift::Money) * DEAREST / 100;
    let prepaid = cluster.prepaid();
    cluster.retire(host);
    let own_node = |seat| {
        let mut order = cluster.order(&[seat], offer);
        order.mask = index.targets.and(&order.mask, &siblings);
        let launch = cluster.choose(&order, Thrift::Money)?;
        left -= cluster.cost(launch.offer, Thrift::Money);
        let own = (left >= 0).then(|| cluster.add(launch))?;
        cluster.seat(own, seat);
        Some(own)
    };
    let hosts: Option<Vec<_>> = guests.into_iter().map(own_node).collect();
    let hosts = hosts.filter(|_| (prepaid - cluster.prepaid()).micros() <= left);
    if hosts.is_none() {
        cluster.undo(checkpoint);
    }
    hosts
}
