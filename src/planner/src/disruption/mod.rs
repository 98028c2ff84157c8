//! Choosing nodes to remove: empty ones, then those due for replacement, then those whose pods can run for less.
//!
//! Each move is tried on the live cluster and undone unless it is kept. A node that receives pods stays for the rest
//! of the pass, so the moves never compete for room.

mod anchors;
mod consolidate;
mod deadline;
mod due;
mod moves;
mod restraints;

use std::collections::BTreeMap;

use mullion_model::{Disruption, DisruptionReason, Node, NodeState, Plan, Pool, Warning};

pub use self::deadline::next_deadline;
use self::{anchors::Anchors, moves::Move, restraints::Restraints};
use crate::{
    cluster::Cluster,
    index::Mask,
    output::{Purpose, planned_nodes},
    pack::Effort,
    provision::{homeless, open_hosts},
    schedule::{Destinations, KindCache, Scheduler, demands},
};

struct Pass<'p, 'i, 'a> {
    cluster: &'p mut Cluster<'i, 'a>,
    kinds: KindCache,
    restraints: Restraints<'a>,
    anchors: Anchors,
    /// By pool: the offers that count for a spread when one of its nodes goes, which frees some of its limits.
    attainable: Vec<Mask>,
    /// The hosts that may receive pods, fullest first.
    destinations: Destinations,
    /// By node: whether it has been given a pod in this pass, or is already dealt with.
    settled: Vec<bool>,
    moves: Vec<(DisruptionReason, String, Move)>,
    warnings: Vec<Warning>,
    blocked: BTreeMap<usize, DisruptionReason>,
    /// By class, and whether its node lingered: why a move left its pods without a place. Explaining is too slow to do
    /// for every node.
    obstacles: BTreeMap<(usize, bool), String>,
}

pub(crate) fn disrupt(cluster: &mut Cluster, purpose: Purpose) -> Plan {
    let mut pass = Pass {
        restraints: Restraints::new(cluster),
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
    pass.remove_empty_nodes();
    pass.replace_due_nodes();
    pass.consolidate();

    let Pass { cluster, moves, mut warnings, blocked, .. } = pass;
    let nodes = &cluster.index.targets.nodes;
    let disruption = |(reason, message, chosen): (DisruptionReason, String, Move)| {
        let mut remove: Vec<_> = chosen.removed.iter().map(|node| nodes[*node].name.to_string()).collect();
        remove.sort();
        let launch = planned_nodes(cluster, &chosen.launched, purpose, chosen.leeway);
        Disruption { reason, remove, launch, hourly_saving: chosen.saving(), message, assigned: chosen.assigned }
    };
    warnings.sort();
    let blocked = blocked.into_iter().map(|(node, reason)| (nodes[node].name.clone(), reason)).collect();
    Plan { disruptions: moves.into_iter().map(disruption).collect(), warnings, blocked, ..Plan::default() }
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
        hosts.sort_by_cached_key(|host| std::cmp::Reverse(self.fullness(*host)));
        self.destinations = hosts.into();
    }

    fn node(&self, node: usize) -> &'a Node {
        self.cluster.index.targets.nodes[node]
    }

    fn pool(&self, node: usize) -> Option<(usize, &'a Pool)> {
        let targets = &self.cluster.index.targets;
        targets.node_pools[node].map(|pool| (pool, targets.offers.pools[pool]))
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

    fn keep(&mut self, reason: DisruptionReason, message: String, chosen: Move) {
        for &node in &chosen.removed {
            self.restraints.spend(self.cluster.index, node);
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
}
