//! The cluster as a plan changes it: which pod is on which host. Every change can be undone.

mod bill;
mod choice;
mod floors;
mod gate;
mod launch;
mod ledger;
mod tally;

use std::sync::Arc;

use mullion_model::{NodeState, PodKind};
use rustc_hash::{FxHashMap, FxHashSet};

use self::{bill::Bill, floors::NodeSpreads};
pub(crate) use self::{
    bill::Stock,
    floors::Floors,
    launch::{Launch, Order, Thrift},
    ledger::{Ledger, Quota, addresses_taken},
    tally::Tally,
};
use crate::{
    index::{Index, Level, Mask},
    interner::Memo,
    vector::{UNLIMITED, Vector},
};

/// A pod's place on a host.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub member: usize,
    /// The preferences that it gave up to get there.
    pub level: Level,
}

/// An existing node, under its own number, or after those a planned one.
#[derive(Clone)]
pub(crate) struct Host {
    pub target: usize,
    pub room: Vector,
    pub seats: Vec<Seat>,
    /// Whether it is, and stays, part of the cluster.
    pub present: bool,
    /// Whether pods may be added.
    pub open: bool,
    /// The subnet that has yet to give it its addresses.
    pub subnet: Option<usize>,
    /// How many of its pods need an address.
    pub addressed: u32,
}

enum Change {
    Seated(usize),
    Lifted(usize, usize, Seat),
    Added,
    Retired(usize, bool),
    Reused(usize, Host),
    Promised(usize, usize),
    Lingered(usize, usize),
    Closed,
    Counted(usize, i32),
}

pub(crate) struct Cluster<'i, 'a> {
    pub index: &'i Index<'a>,
    pub hosts: Vec<Host>,
    pub tally: Tally,
    pub ledger: Ledger<'a>,
    /// The offers that limits and subnets allow, as far as spreads are concerned. It is not kept up to date.
    pub attainable: Mask,
    /// The planned hosts that are stopped instances, with their Machines' names. This is never undone.
    pub started: FxHashMap<usize, Arc<str>>,
    /// By host and claim: how many pods use a volume that several may.
    attached: FxHashMap<(usize, &'a str), i32>,
    spreads: NodeSpreads,
    /// By [`Thrift`].
    bills: [i64; 2],
    bill: Bill,
    /// The live offers, by what is left of the limits and subnets.
    live: Memo<(Vec<i64>, bool), Mask>,
    log: Vec<Change>,
}

impl<'i, 'a> Cluster<'i, 'a> {
    /// The nodes with their running pods, and room kept for the DaemonSet pods that have not arrived yet.
    pub fn new(index: &'i Index<'a>) -> Self {
        let targets = &index.targets;
        let mut cluster = Self {
            index,
            hosts: Vec::new(),
            tally: Tally::new(index),
            ledger: Ledger::new(index),
            attainable: index.usable.clone(),
            started: FxHashMap::default(),
            attached: FxHashMap::default(),
            spreads: NodeSpreads::new(index),
            bills: [0; 2],
            bill: Bill::default(),
            live: Memo::default(),
            log: Vec::new(),
        };
        for (id, node) in targets.nodes.iter().enumerate() {
            let limit = |driver: &str| node.volume_limits.get(driver).map_or(UNLIMITED, |limit| (*limit).into());
            let booting = node.subnet.as_deref().filter(|_| node.state == NodeState::Booting);
            cluster.hosts.push(Host {
                target: targets.offers.len() + id,
                room: index.axes.project(&node.allocatable, limit),
                seats: Vec::new(),
                present: node.state != NodeState::Leaving,
                open: matches!(node.state, NodeState::Ready | NodeState::Booting) && !node.cordoned,
                subnet: booting.and_then(|subnet| cluster.ledger.subnet(subnet)),
                addressed: 0,
            });
            if cluster.hosts[id].present {
                cluster.count_host(id, 1);
            }
        }
        let mut arrived = FxHashSet::default();
        for (member, entry) in index.members.iter().enumerate() {
            let Some(node) = entry.node.filter(|node| cluster.hosts[*node].present) else { continue };
            cluster.seat(node, Seat { member, level: Level::REQUIRED });
            if entry.pod.kind == PodKind::Daemon {
                arrived.insert((node, entry.pod.owner.as_deref()));
            }
        }
        for node in 0..targets.nodes.len() {
            if cluster.hosts[node].present {
                cluster.seat_daemons(node, |owner| !arrived.contains(&(node, owner)));
            }
        }
        cluster.count_slow_drains();
        (cluster.attainable, cluster.log) = (cluster.live_offers(true), Vec::new());
        cluster
    }

    /// The offer of a planned host.
    pub fn offer(&self, host: usize) -> Option<usize> {
        Some(self.hosts[host].target).filter(|target| *target < self.index.targets.offers.len())
    }

    /// The seats of the pods that a plan may place: neither DaemonSet pods nor others that are tied to the host.
    pub fn guests(&self, host: usize) -> impl Iterator<Item = Seat> + use<'_, 'i, 'a> {
        self.hosts[host].seats.iter().copied().filter(|seat| seat.member < self.index.active)
    }

    /// Whether a pod on the host uses this shared volume.
    fn is_attached(&self, host: usize, claim: &'a str) -> bool {
        self.attached.get(&(host, claim)).is_some_and(|users| *users > 0)
    }

    pub fn seat(&mut self, host: usize, seat: Seat) {
        self.hosts[host].seats.push(seat);
        self.count_pod(host, seat.member, 1);
        self.log.push(Change::Seated(host));
    }

    /// Takes a pod off a host.
    pub fn lift(&mut self, host: usize, member: usize) {
        if let Some(position) = self.hosts[host].seats.iter().rposition(|seat| seat.member == member) {
            let seat = self.hosts[host].seats.remove(position);
            self.count_pod(host, member, -1);
            self.log.push(Change::Lifted(host, position, seat));
        }
    }

    /// Counts a pod in the wide domains of an offer, for a node that has not been chosen yet.
    pub fn promise(&mut self, class: usize, offer: usize) {
        self.tally.count_pod(self.index, class, offer, None, 1);
        self.log.push(Change::Promised(class, offer));
    }

    /// Adds a planned host with its DaemonSet pods.
    pub fn add(&mut self, launch: Launch) -> usize {
        let host = self.hosts.len();
        self.hosts.push(self.planned(launch));
        self.count_host(host, 1);
        self.log.push(Change::Added);
        self.seat_daemons(host, |_| true);
        host
    }

    /// Takes a host out of the cluster, and returns its guests.
    pub fn retire(&mut self, host: usize) -> Vec<Seat> {
        let guests = self.guests(host).collect();
        while let Some(seat) = self.hosts[host].seats.last() {
            self.lift(host, seat.member);
        }
        self.count_host(host, -1);
        let entry = &mut self.hosts[host];
        self.log.push(Change::Retired(host, entry.open));
        (entry.present, entry.open) = (false, false);
        guests
    }

    /// Has a pod's successor reckon with its retired host, as it must if it is to start before that host is empty:
    /// the host's domain still counts for a spread, and a group that wants to be together is still there.
    /// Returns whether that changes anything.
    pub fn linger(&mut self, host: usize, member: usize) -> bool {
        let (index, start, target) = (self.index, self.checkpoint(), self.hosts[host].target);
        let rules = index.required_rules(index.members[member].class);
        for rule in rules.wide.iter().chain(&rules.local) {
            let counter = &index.counters.list[rule.counter];
            let Some(domain) = counter.column.as_ref().map_or(Some(host), |it| it.domain(target)) else { continue };
            let is_last = match counter.scope.zip(counter.column.as_ref()) {
                Some((scope, column)) => {
                    let mut spreads = index.class_of(member).spec.spreads.iter();
                    // The host is tainted for its drain.
                    let sees_host = spreads.any(|it| it.required && it.key == column.key && !it.honor_taints);
                    sees_host && self.tally.nodes(scope)[domain] == 0
                }
                None => self.begins_group(rule),
            };
            if is_last {
                self.tally.count_trace(index, rule.counter, domain, 1);
                self.log.push(Change::Lingered(rule.counter, domain));
            }
        }
        let lingers = self.checkpoint() > start;
        self.linger_as_a_node(host, member);
        lingers
    }

    /// Brings a retired planned host back as another offer.
    pub fn reuse(&mut self, host: usize, launch: Launch, guests: &[Seat]) {
        let planned = self.planned(launch);
        let retired = std::mem::replace(&mut self.hosts[host], planned);
        self.count_host(host, 1);
        self.log.push(Change::Reused(host, retired));
        self.seat_daemons(host, |_| true);
        guests.iter().for_each(|seat| self.seat(host, *seat));
    }

    /// Takes an existing node off its pool's limits with a `sign` of -1, or puts it back with 1.
    pub fn count_against_limits(&mut self, node: usize, sign: i32) {
        self.ledger.count_node(self.index, node, sign);
        self.log.push(Change::Counted(node, sign));
    }

    /// A point to [`Cluster::undo`] to.
    pub fn checkpoint(&self) -> usize {
        self.log.len()
    }

    pub fn undo(&mut self, checkpoint: usize) {
        for change in self.log.split_off(checkpoint).into_iter().rev() {
            match change {
                Change::Seated(host) => {
                    if let Some(seat) = self.hosts[host].seats.pop() {
                        self.count_pod(host, seat.member, -1);
                    }
                }
                Change::Lifted(host, position, seat) => {
                    self.hosts[host].seats.insert(position, seat);
                    self.count_pod(host, seat.member, 1);
                }
                Change::Added => {
                    self.count_host(self.hosts.len() - 1, -1);
                    self.hosts.pop();
                }
                Change::Retired(host, open) => {
                    (self.hosts[host].present, self.hosts[host].open) = (true, open);
                    self.count_host(host, 1);
                }
                Change::Reused(host, retired) => {
                    self.count_host(host, -1);
                    self.hosts[host] = retired;
                }
                Change::Lingered(counter, domain) => self.tally.count_trace(self.index, counter, domain, -1),
                Change::Counted(node, sign) => self.ledger.count_node(self.index, node, -sign),
                Change::Closed => drop(self.spreads.closed.pop()),
                Change::Promised(class, offer) => self.tally.count_pod(self.index, class, offer, None, -1),
            }
        }
    }

    /// The hosts that have been given a pod since the checkpoint, ascending.
    pub fn seated_since(&self, checkpoint: usize) -> Vec<usize> {
        let hosts = self.log[checkpoint..].iter().filter_map(|change| match change {
            Change::Seated(host) => Some(*host),
            _ => None,
        });
        let mut hosts: Vec<_> = hosts.collect();
        hosts.sort_unstable();
        hosts.dedup();
        hosts
    }

    fn planned(&self, launch: Launch) -> Host {
        let mut room = self.index.rooms.of(launch.offer).clone();
        // The DaemonSet pods are about to be seated, and will take their share again.
        for daemon in self.index.daemons.iter().filter(|daemon| daemon.lands_on.contains(launch.offer)) {
            room.add(&self.index.class_of(daemon.member).need, 1);
        }
        Host {
            target: launch.offer,
            room,
            seats: Vec::new(),
            present: true,
            open: true,
            subnet: Some(launch.subnet),
            addressed: 0,
        }
    }

    fn seat_daemons(&mut self, host: usize, is_missing: impl Fn(Option<&'a str>) -> bool) {
        for daemon in &self.index.daemons {
            if daemon.lands_on.contains(self.hosts[host].target) && is_missing(daemon.pod.owner.as_deref()) {
                self.seat(host, Seat { member: daemon.member, level: Level::REQUIRED });
            }
        }
    }

    fn count_pod(&mut self, id: usize, member: usize, sign: i32) {
        let (class, host) = (self.index.members[member].class, &mut self.hosts[id]);
        let need = self.index.classes[class].need_beside(|claim| {
            let users = self.attached.entry((id, claim)).or_default();
            *users += sign;
            *users > sign.max(0)
        });
        host.room.add(&need, (-sign).into());
        self.tally.count_pod(self.index, class, host.target, Some(id), sign);
        if host.subnet.is_some() && !self.index.classes[class].spec.host_network {
            self.ledger.count_addresses(self.index, host, -1);
            host.addressed = host.addressed.saturating_add_signed(sign);
            self.ledger.count_addresses(self.index, host, 1);
        }
    }

    fn count_host(&mut self, id: usize, sign: i32) {
        let host = &self.hosts[id];
        self.tally.count_node(self.index, host.target, sign);
        self.bill.count(self.index, host.target, sign);
        self.ledger.count_addresses(self.index, host, sign);
        // An existing node counts against limits until it is really gone, which is after its replacement is up.
        if let Some(offer) = self.offer(id) {
            self.ledger.count_launch(self.index, offer, sign);
            for thrift in [Thrift::Money, Thrift::Limits] {
                self.bills[thrift as usize] += i64::from(sign) * self.cost(offer, thrift);
            }
        }
    }
}
