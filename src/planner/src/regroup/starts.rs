//! Starting stopped instances in place of planned nodes, where the shorter wait is worth what they cost beyond them.

use std::cmp::Reverse;

use mullion_model::{CapacityType, Node, NodeState, Os, Price, Resources, names};

use super::are_independent;
use crate::{
    cluster::{Cluster, Launch, Seat, Thrift},
    index::{Index, Mask},
    vector::Vector,
};

/// Who would wait for a cold launch.
#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    PodsWait,
    /// A move, whose every node may cost this much more than planned.
    MoveWaits(Option<Price>),
}

/// The stopped instances that have not been taken, each with the offer that it is one of.
pub(crate) struct Stock<'a>(Vec<(usize, &'a Node)>);

/// Some stopped instances, each by its place in the stock and with its pods, and the pods that still need a new node.
struct Choice {
    started: Vec<(usize, Vec<Seat>)>,
    cold: Vec<Seat>,
}

/// The pods of one planned host.
struct Need<'n, 'i, 'a> {
    cluster: &'n Cluster<'i, 'a>,
    offer: usize,
    /// Largest first.
    guests: Vec<Seat>,
    /// The offers that could take the host's place.
    mask: Mask,
    total: Vector,
    /// How much of the host is paid for already.
    prepaid: Price,
    /// What it would be worth to start them all sooner.
    premium: f64,
}

impl<'a> Stock<'a> {
    pub fn new(index: &Index<'a>) -> Self {
        let stopped = index.snapshot.stopped.iter().map(|node| &**node);
        let mut all: Vec<_> = stopped.filter_map(|node| Some((offer_of(index, node)?, node))).collect();
        // The last to stop goes first, so that the others come to be unused for long enough to go.
        all.sort_by_key(|(_, node)| (node.state == NodeState::Booting, Reverse(node.quiet_since), &node.name));
        Self(all)
    }

    /// Returns the planned hosts as they are afterwards. This must not be undone.
    pub fn start_instead(&mut self, cluster: &mut Cluster, mut hosts: Vec<usize>, urgency: Urgency) -> Vec<usize> {
        if self.0.is_empty() {
            return hosts;
        }
        hosts.sort_by_key(|host| Reverse(cluster.cost(cluster.hosts[*host].target, Thrift::Money)));
        let mut after = Vec::new();
        for host in hosts {
            if !join_started(cluster, host, &after) {
                let choice = self.choose(&Need::new(cluster, host, urgency));
                after.extend(choice.and_then(|it| self.take(cluster, host, it)).unwrap_or_else(|| vec![host]));
            }
        }
        after
    }

    fn choose(&self, need: &Need) -> Option<Choice> {
        let suitable = |place: &usize| need.suits(self.0[*place].0, self.0[*place].1);
        let mut left: Vec<usize> = (0..self.0.len()).filter(suitable).collect();
        let holds_all = |place: &&usize| need.total.fits_in(need.cluster.index.rooms.of(self.0[**place].0));
        let whole = left.iter().filter(holds_all).min_by_key(|place| need.cost(self.0[**place].0) as i64);
        let mut choices =
            Vec::from_iter(whole.map(|it| Choice { started: vec![(*it, need.guests.clone())], cold: Vec::new() }));

        // One instance after another, each the one that the remaining pods make the best use of.
        let (mut started, mut cold) = (Vec::new(), need.guests.clone());
        // What is prepaid of the host may not reach for several instances.
        while !cold.is_empty() && need.prepaid == Price::ZERO && are_independent(need.cluster, &need.guests) {
            let loads = left.iter().map(|place| (*place, need.fill(self.0[*place].0, &cold)));
            let thrift = |(place, pods): &(usize, Vec<Seat>)| {
                (1e12 * need.share(pods) / need.cost(self.0[*place].0).max(1.0)) as i64
            };
            let Some((place, pods)) = loads.filter(|it| !it.1.is_empty()).min_by_key(|it| Reverse(thrift(it))) else {
                break;
            };
            left.retain(|other| *other != place);
            cold.retain(|seat| pods.iter().all(|taken| taken.member != seat.member));
            started.push((place, pods));
            choices.push(Choice { started: started.clone(), cold: cold.clone() });
        }

        let gain = |choice: &Choice| {
            let warm: f64 = choice.started.iter().map(|(place, _)| need.cost(self.0[*place].0)).sum();
            let waste = warm + need.cold_cost(&choice.cold)? - need.cost(need.offer);
            Some((need.premium * (1.0 - need.share(&choice.cold)) - waste).round() as i64).filter(|gain| *gain >= 0)
        };
        choices.into_iter().filter_map(|it| Some((gain(&it)?, it))).min_by_key(|(gain, _)| -gain).map(|(_, it)| it)
    }

    /// Leaves everything as it was if the pool's limits have no room for the choice.
    fn take(&mut self, cluster: &mut Cluster, host: usize, choice: Choice) -> Option<Vec<usize>> {
        let (index, planned, checkpoint) = (cluster.index, cluster.hosts[host].target, cluster.checkpoint());
        cluster.retire(host);
        let parts = choice.started.iter().map(|(place, pods)| (Some(self.0[*place].0), pods));
        let add = |(stopped, pods): (Option<usize>, &Vec<Seat>)| {
            let launch = match stopped {
                Some(offer) if cluster.ledger.exceeded_by(index, offer).is_some() => None,
                Some(offer) => Some(Launch { offer, subnet: cluster.ledger.roomiest_subnet(index, offer) }),
                None => {
                    let mut order = cluster.order(pods, planned);
                    order.mask = index.targets.filter(&order.mask, |it| index.targets.offers.are_siblings(it, planned));
                    cluster.choose(&order, Thrift::Money)
                }
            };
            let added = cluster.add(launch?);
            pods.iter().for_each(|seat| cluster.seat(added, *seat));
            Some(added)
        };
        let hosts: Option<Vec<_>> =
            parts.chain((!choice.cold.is_empty()).then_some((None, &choice.cold))).map(add).collect();
        let Some(hosts) = hosts else {
            cluster.undo(checkpoint);
            return None;
        };
        let names: Vec<_> = choice.started.iter().map(|(place, _)| self.0[*place].1.name.clone()).collect();
        self.0.retain(|(_, node)| !names.contains(&node.name));
        cluster.started.extend(hosts.iter().copied().zip(names));
        Some(hosts)
    }
}

/// Moves a planned host's pods to an instance that is being started anyway, if one has room for them all.
fn join_started(cluster: &mut Cluster, host: usize, others: &[usize]) -> bool {
    let need = Need::new(cluster, host, Urgency::PodsWait);
    let takes_them = |other: &&usize| {
        let (name, other) = (cluster.started.get(other), &cluster.hosts[**other]);
        let stopped = cluster.index.snapshot.stopped.iter().find(|node| Some(&node.name) == name);
        stopped.is_some_and(|node| need.suits(other.target, node)) && need.total.fits_in(&other.room)
    };
    let other = others.iter().find(takes_them).filter(|_| are_independent(cluster, &need.guests)).copied();
    other.inspect(|other| cluster.retire(host).into_iter().for_each(|seat| cluster.seat(*other, seat))).is_some()
}

impl<'n, 'i, 'a> Need<'n, 'i, 'a> {
    fn new(cluster: &'n Cluster<'i, 'a>, host: usize, urgency: Urgency) -> Self {
        let (index, offer) = (cluster.index, cluster.hosts[host].target);
        let mut guests: Vec<_> = cluster.guests(host).collect();
        let order = cluster.order(&guests, offer);
        guests.sort_by_key(|seat| Reverse(&index.class_of(seat.member).need));
        let cost = cluster.cost(offer, Thrift::Money) as f64;
        let premium = match urgency {
            Urgency::PodsWait => cost * premium(index, offer),
            Urgency::MoveWaits(leeway) => leeway.map_or(f64::MAX, |it| it.micros() as f64).min(cost * FOR_A_MOVE),
        };
        Self {
            cluster,
            offer,
            guests,
            mask: order.mask,
            total: order.need,
            prepaid: cluster.prepaid_of_host(host),
            premium,
        }
    }

    fn suits(&self, offer: usize, stopped: &Node) -> bool {
        let (index, offers) = (self.cluster.index, &self.cluster.index.targets.offers);
        // Interfaces such as EFA are attached at the launch or never.
        let is_equipped = |requests: &Resources| requests.extended.keys().all(|it| stopped.allocatable.get(it) > 0);
        self.mask.contains(offer)
            && offers.site(offer).pool == offers.site(self.offer).pool
            && offers.shape(offer).platform == offers.shape(self.offer).platform
            && self.guests.iter().all(|seat| is_equipped(&index.class_of(seat.member).spec.requests))
    }

    fn cost(&self, offer: usize) -> f64 {
        let prepaid = self.cluster.still_prepaid(self.prepaid, self.offer, offer).unwrap_or_default();
        (self.cluster.cost(offer, Thrift::Money) - prepaid.micros()) as f64
    }

    fn cold_cost(&self, pods: &[Seat]) -> Option<f64> {
        let order = (!pods.is_empty()).then(|| self.cluster.order(pods, self.offer));
        order.map_or(Some(0.0), |order| Some(self.cost(self.cluster.index.cheapest(&self.mask, &order.need)?)))
    }

    /// Those of `pods` that an instance of this offer holds.
    fn fill(&self, offer: usize, pods: &[Seat]) -> Vec<Seat> {
        let (index, mut room) = (self.cluster.index, self.cluster.index.rooms.of(offer).clone());
        let fits = |seat: &Seat| {
            let need = &index.class_of(seat.member).need;
            need.fits_in(&room).then(|| room.add(need, -1)).is_some()
        };
        pods.iter().copied().filter(fits).collect()
    }

    /// Their share of the host's pods: the mean of their shares of its CPU, memory and pod slots.
    fn share(&self, pods: &[Seat]) -> f64 {
        let used = |axis: usize| pods.iter().map(|it| self.cluster.index.class_of(it.member).need[axis]).sum::<i64>();
        let axes = || (0..3).filter(|axis| self.total[*axis] > 0);
        axes().map(|axis| used(axis) as f64 / self.total[axis] as f64).sum::<f64>() / axes().count().max(1) as f64
    }
}

/// No pod waits for a move, so a stopped instance saves it only the cost of a boot.
const FOR_A_MOVE: f64 = 0.05;

/// How much more than a planned node a stopped instance may cost, as a share of it.
fn premium(index: &Index, offer: usize) -> f64 {
    let (pool, os) = (index.targets.offers.pool(offer), index.targets.offers.shape(offer).platform.os);
    // A node that is launched now will be kept, so one wait buys the right size for every later time.
    let is_kept = pool.warm_pool.as_ref().is_some_and(|warm| warm.reuse);
    match (os, is_kept) {
        (Os::Windows, false) => 1.5,
        (Os::Windows, true) => 1.1,
        (Os::Linux, _) => 0.4,
    }
}

fn offer_of(index: &Index, stopped: &Node) -> Option<usize> {
    let (offers, label) = (&index.targets.offers, |key: &str| stopped.labels.get(key).map(String::as_str));
    let (instance_type, zone, build) = (label(names::INSTANCE_TYPE)?, label(names::ZONE)?, label(names::WINDOWS_BUILD));
    index.targets.offers_in(&index.usable).find(|&offer| {
        let (shape, site) = (offers.shape(offer), offers.site(offer));
        shape.instance_type.name == instance_type
            && shape.capacity.cpu == stopped.capacity.cpu
            && shape.platform.windows_build.as_deref() == build
            && (&*site.zone.name, site.capacity_type) == (zone, CapacityType::OnDemand)
            && site.reservation.is_none()
            && stopped.pool.as_ref() == Some(&offers.pool(offer).name)
            && site.custom.iter().all(|(key, value)| label(key) == Some(value))
    })
}
