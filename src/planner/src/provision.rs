//! Planning nodes for the pods that have none.

use std::sync::Arc;

use mullion_model::{NodeState, Plan, Unplaced, Warning};

use crate::{
    cluster::Cluster,
    explain::{Steps, explain},
    index::headroom_warnings,
    output::{Purpose, assignments, planned_nodes},
    pack::Effort,
    regroup::{Stock, Urgency, make_launches_roomy, separate_jobs},
    schedule::{Demand, Destinations, KindCache, Scheduler, demands},
    tradeoffs::{costly_preferences, relaxed_min_values},
};

/// The hosts that may take pods: usable ones before booting ones.
pub(crate) fn open_hosts(cluster: &Cluster) -> Vec<usize> {
    let nodes = &cluster.index.targets.nodes;
    let mut hosts: Vec<_> = (0..nodes.len()).filter(|host| cluster.hosts[*host].open).collect();
    hosts.sort_by_key(|host| nodes[*host].state == NodeState::Booting);
    hosts
}

/// The pending pods, those on nodes that are leaving, and the headroom.
pub(crate) fn homeless<'c>(cluster: &Cluster<'c, '_>) -> impl Iterator<Item = usize> + use<'c> {
    let index = cluster.index;
    let is_homeless = |member: &usize| index.members[*member].node.is_none_or(|node| !cluster.hosts[node].present);
    (0..index.active).filter(is_homeless).collect::<Vec<_>>().into_iter()
}

pub(crate) fn provision(cluster: &mut Cluster, purpose: Purpose) -> Plan {
    let (index, existing, kinds) = (cluster.index, Destinations::from(open_hosts(cluster)), KindCache::default());
    let members = homeless(cluster);
    let mut scheduler = Scheduler::new(cluster, &existing, &kinds, Effort::Thorough);
    let waiting = demands(index, scheduler.keep_reservations(members));
    let (outcome, plain) = scheduler.place_pending(&waiting);
    let planned = scheduler.planned();
    let planned = make_launches_roomy(cluster, planned);
    let planned = separate_jobs(cluster, planned);
    let planned = Stock::new(index).start_instead(cluster, planned, Urgency::PodsWait);
    cluster.price_launches(&planned);

    let nodes = planned_nodes(cluster, &planned, purpose, None);
    let (unplaced, mut warnings) = report(cluster, &outcome.left);
    warnings.extend(plain.iter().flat_map(|plain| costly_preferences(index, &outcome, plain)));
    warnings.extend(relaxed_min_values(cluster, &planned));
    let keeps_headroom = |host: &&usize| cluster.guests(**host).any(|seat| index.is_headroom(seat.member));
    let headroom_nodes = existing.iter().filter(keeps_headroom).map(|host| index.targets.nodes[*host].name.clone());
    Plan {
        headroom_nodes: headroom_nodes.collect(),
        hourly_price: nodes.iter().map(|node| node.hourly_price).sum(),
        nodes,
        unplaced,
        warnings,
        assigned: assignments(cluster, existing.iter().copied(), |_| true),
        ..Plan::default()
    }
}

fn report(cluster: &Cluster, left: &[Demand]) -> (Vec<Unplaced>, Vec<Warning>) {
    let (mut unplaced, mut warnings) = (Vec::new(), headroom_warnings(cluster.index.snapshot));
    let steps = Steps::default();
    for demand in left {
        let (reason, message) = explain(cluster, demand.rules.class, &steps);
        if let Some(pool) = cluster.index.classes[demand.rules.class].traits.headroom_of {
            let message = format!("no room can be kept for {} of its headroom pods: {message}", demand.members.len());
            warnings.push(Warning::new(format!("Provisioner/{pool}"), "HeadroomNotMet", message));
            continue;
        }
        let message: Arc<str> = message.into();
        unplaced.extend(demand.members.iter().map(|member| (*member, reason, message.clone())));
    }
    unplaced.sort_unstable_by_key(|(member, ..)| *member);
    let named = |(member, reason, message): (usize, _, _)| Unplaced {
        pod: cluster.index.members[member].pod.id(),
        reason,
        message,
    };
    (unplaced.into_iter().map(named).collect(), warnings)
}
