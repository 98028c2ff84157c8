//! Choosing nodes to remove: empty ones, then those due for replacement, then those whose pods can run for less.
//!
//! Each move is tried on the live cluster and undone unless it is kept. A node that receives pods stays for the rest
//! of the pass, so the moves never compete for room.

mod anchors;
mod appraise;
mod budget_finder;
mod consolidate;
mod deadline;
mod due;
mod limits;
mod moves;
mod outlook;
mod restraints;
mod scatter;
mod sole;
mod stages;

use std::{cmp::Reverse, collections::BTreeMap};

use mullion_model::{
    Closure, Disruption, DisruptionPolicy, DisruptionReason, Node, NodeState, Plan, Pod, Pool, Warning,
};

pub use self::deadline::{has_pressing_moves, next_deadline};
use self::{anchors::Anchors, moves::Move, outlook::Outlook, restraints::Restraints, sole::SoleReplicas};
use crate::{
    cluster::Cluster,
    index::Mask,
    output::{Purpose, planned_nodes},
    pack::Effort,
    provision::{homeless, open_hosts},
    regroup::{Stock, Urgency},
    schedule::{Destinations, KindCache, Scheduler, demands},
};

struct Pass<'p, 'i, 'a> {
    cluster: &'p mut Cluster<'i, 'a>,
    kinds: KindCache,
    restraints: Restraints<'a>,
    anchors: Anchors,
    sole: SoleReplicas<'a>,
    outlook: Outlook,
    stock: Stock<'a>,
    /// By pool: whether a merge with later stages is under way in it.
    is_staging: Vec<bool>,
    /// By pool: the offers that count for a spread when one of its nodes goes, which frees some of its limits.
    attainable: Vec<Mask>,
    /// The hosts that may receive pods: those of heavier pools first, and then the fullest.
    destinations: Destinations,
    /// By node: its movable pods.
    residents: Vec<Vec<usize>>,
    /// By node: whether it has been given a pod in this pass, or is already dealt with.
    settled: Vec<bool>,
    moves: Vec<(DisruptionReason, String, Move)>,
    warnings: Vec<Warning>,
    blocked: BTreeMap<usize, DisruptionReason>,
    /// Those of them that only wait their turn.
    waiting: Vec<usize>,
    closures: Vec<Closure>,
    dequeued: Vec<usize>,
    /// By class, and whether its node lingered: why a move left its pods without a place. Explaining is too slow to do
    /// for every node.
    obstacles: BTreeMap<(usize, bool), String>,
}

pub(crate) fn disrupt(cluster: &mut Cluster, purpose: Purpose) -> Plan {
    let (targets, sole) = (&cluster.index.targets, SoleReplicas::new(cluster.index.snapshot));
    let mut is_staging = vec![false; targets.offers.pools.len()];
    let queued = targets.nodes.iter().zip(&targets.node_pools).filter(|(node, _)| node.queued);
    queued.filter_map(|(_, pool)| *pool).for_each(|pool| is_staging[pool] = true);
    let mut pass = Pass {
        restraints: Restraints::new(cluster, &sole),
        sole,
        outlook: Outlook::default(),
        stock: Stock::new(cluster.index),
        is_staging,
        residents: (0..targets.nodes.len()).map(|node| cluster.guests(node).map(|it| it.member).collect()).collect(),
        waiting: Vec::new(),
        closures: Vec::new(),
        dequeued: Vec::new(),
        anchors: Anchors::default(),
        attainable: (0..cluster.ledger.quotas.len()).map(|pool| cluster.offers_after_shrinking(pool)).collect(),
        settled: vec![false; cluster.index.targets.nodes.len()],
        cluster,
        kinds: KindCache::default(),
        destinations: Destinations::default(),
        moves: Vec::new(),
        warnings: Vec::new(),
        blocked: BTreeMap::new(),
        obstacles: BTreeMap::new(),
    };
    pass.anchors.survey(pass.cluster, 0..pass.settled.len());
    pass.book_pending_pods();
    pass.cluster.cap_spreads();
    pass.outlook = Outlook::new(pass.cluster);
    pass.remove_empty_nodes();
    pass.replace_due_nodes();
    pass.continue_merges();
    pass.consolidate(purpose);
    pass.into_plan(purpose)
}

impl<'a> Pass<'_, '_, 'a> {
    /// Pending pods and headroom have first claim on room and limits, in the places that provisioning gives them.
    fn book_pending_pods(&mut self) {
        let (index, mut hosts) = (self.cluster.index, open_hosts(self.cluster));
        let members = homeless(self.cluster);
        let open = hosts.clone().into();
        let mut scheduler = Scheduler::new(self.cluster, &open, &self.kinds, Effort::Quick);
        let waiting = demands(index, scheduler.keep_reservations(members));
        scheduler.place_pending(&waiting);
        for &host in &hosts {
            let mut guests = self.cluster.guests(host).map(|seat| seat.member);
            self.settled[host] =
                guests.any(|member| index.members[member].node != Some(host) && !index.is_headroom(member));
        }
        hosts.retain(|host| self.node(*host).state == NodeState::Ready && self.due(*host).is_none());
        hosts.retain(|host| !self.node(*host).queued);
        let weight = |host: usize| self.pool(host).map_or(0, |(_, pool)| pool.weight);
        hosts.sort_by_cached_key(|host| Reverse((weight(*host), self.fullness(*host))));
        self.destinations = hosts.into();
    }

    fn node(&self, node: usize) -> &'a Node {
        self.cluster.index.targets.nodes[node]
    }

    fn pool(&self, node: usize) -> Option<(usize, &'a Pool)> {
        let targets = &self.cluster.index.targets;
        targets.node_pools[node].map(|pool| (pool, targets.offers.pools[pool]))
    }

    fn nodes_of(&self, pool: usize) -> impl Iterator<Item = usize> + '_ {
        (0..self.settled.len()).filter(move |node| self.cluster.index.targets.node_pools[*node] == Some(pool))
    }

    /// The movable pods that the node had before the pass.
    fn pods_on(&self, node: usize) -> impl Iterator<Item = &'a Pod> + '_ {
        self.residents[node].iter().map(|member| self.cluster.index.members[*member].pod)
    }

    /// The usable nodes of our pools that this pass has not touched yet.
    fn candidates(&self) -> impl Iterator<Item = usize> + '_ {
        let is_candidate = |node: &usize| self.node(*node).state == NodeState::Ready && self.pool(*node).is_some();
        (0..self.settled.len()).filter(|node| !self.settled[*node]).filter(is_candidate)
    }

    /// In thousandths, how much of its scarcest resource the node's movable pods use.
    fn fullness(&self, host: usize) -> i64 {
        let (index, room) = (self.cluster.index, &self.cluster.hosts[host].room);
        let share = |axis: usize| {
            let needs = self.cluster.guests(host).map(|seat| i128::from(index.class_of(seat.member).need[axis]));
            let used: i128 = needs.sum();
            (1000 * used / (used + i128::from(room[axis].max(0))).max(1)) as i64
        };
        (0..room.len()).map(share).max().unwrap_or(0)
    }

    fn keep(&mut self, reason: DisruptionReason, message: String, mut chosen: Move) {
        let (pool, unpooled) = (self.pool(chosen.removed[0]), DisruptionPolicy::default());
        let policy = pool.map_or(&unpooled, |(_, pool)| &pool.disruption);
        for &node in &chosen.removed {
            let outages: Vec<_> = self.pods_on(node).filter_map(|pod| self.sole.outage(pod, policy)).collect();
            self.warnings.extend(outages);
            if !chosen.later.contains(&node) {
                self.restraints.spend(self.cluster.index, node);
            }
        }
        if !chosen.launched.is_empty() && !chosen.drains_first && chosen.later.is_empty() {
            let planned = std::mem::take(&mut chosen.launched);
            chosen.launched = self.stock.start_instead(self.cluster, planned, Urgency::MoveWaits(chosen.leeway));
            chosen.after = self.cost_of(&chosen.launched);
        }
        if let Some((pool, _)) = pool {
            self.outlook.follow(self.cluster, pool, &chosen);
            self.is_staging[pool] |= !chosen.later.is_empty();
        }
        chosen.removed.iter().chain(&chosen.received).for_each(|node| self.settled[*node] = true);
        self.anchors.survey(self.cluster, chosen.received.iter().chain(&chosen.launched).copied());
        self.moves.push((reason, message, chosen));
    }

    fn warn(&mut self, node: usize, code: &str, message: String) {
        if code == due::BLOCKED {
            let reason = self.due(node).map_or(DisruptionReason::Underutilized, |(reason, _)| reason);
            self.blocked.insert(node, reason);
        }
        self.warnings.push(Warning::new(format!("Node/{}", self.node(node).name), code, message));
    }

    /// Says why a node stays, where nobody needs to act on that.
    fn wait(&mut self, node: usize, message: String) {
        self.waiting.push(node);
        self.warn(node, due::BLOCKED, message);
    }

    fn into_plan(self, purpose: Purpose) -> Plan {
        let Self { cluster, moves, mut warnings, blocked, waiting, closures, dequeued, .. } = self;
        let name = |node: usize| cluster.index.targets.nodes[node].name.clone();
        let sorted_names = |nodes: Vec<usize>| {
            let mut names: Vec<_> = nodes.into_iter().map(|node| name(node).to_string()).collect();
            names.sort();
            names
        };
        let chosen = || moves.iter().map(|(.., chosen)| chosen);
        let later_stages = sorted_names(chosen().flat_map(|it| it.later.clone()).collect());
        let drained_first =
            sorted_names(chosen().filter(|it| it.drains_first).flat_map(|it| it.removed.clone()).collect());
        let disruption = |(reason, message, chosen): (DisruptionReason, String, Move)| {
            let (launch, hourly_saving) =
                (planned_nodes(cluster, &chosen.launched, purpose, chosen.leeway), chosen.saving());
            Disruption {
                reason,
                remove: sorted_names(chosen.removed),
                launch,
                hourly_saving,
                message,
                assigned: chosen.assigned,
            }
        };
        warnings.sort();
        Plan {
            disruptions: moves.into_iter().map(disruption).collect(),
            later_stages,
            drained_first,
            closures,
            warnings,
            blocked: blocked.into_iter().map(|(node, reason)| (name(node), reason)).collect(),
            waiting: waiting.into_iter().map(name).collect(),
            dequeued: dequeued.into_iter().map(name).collect(),
            ..Plan::default()
        }
    }
}
