//! The floor of a spread over hostnames: how many of its pods the emptiest eligible node has.
//!
//! Each new node lowers it again, so pods are packed against a floor that is assumed, and
//! [`crate::schedule`] then makes the assumption come true or withdraws it.

use std::collections::BTreeMap;

use mullion_model::{NodeState, PodBudget, names};
use rustc_hash::FxHashMap;

use super::{Change, Cluster};
use crate::index::{Index, Mask, Rule, Test};

/// By counter. One that is missing has a floor of 0.
pub(crate) type Floors = BTreeMap<usize, i32>;

pub(super) struct NodeSpreads {
    /// With `None`, the gate goes by the nodes that are there.
    assumed: Option<Floors>,
    /// By counter: the most pods that any node of the snapshot has.
    tallest: FxHashMap<usize, i32>,
    /// Whether no node may get more than that.
    is_capped: bool,
    /// The scopes in which pods rely on a floor above 0, so that no further node may enter them.
    pub closed: Vec<usize>,
}

impl NodeSpreads {
    pub fn new(index: &Index) -> Self {
        let (mut counts, mut tallest) = (FxHashMap::<_, i32>::default(), FxHashMap::<_, i32>::default());
        let is_needed = index.counters.scopes.iter().any(|scope| scope.column.is_none());
        for member in index.members.iter().take_while(|_| is_needed) {
            let Some(node) = member.node else { continue };
            let marks = index.classes[member.class].marks.iter().copied();
            for counter in marks.filter(|counter| index.counters.list[*counter].is_spread_over_hostnames()) {
                let (count, most) = (counts.entry((counter, node)).or_default(), tallest.entry(counter).or_default());
                *count += 1;
                *most = (*most).max(*count);
            }
        }
        Self { assumed: Some(Floors::new()), tallest, is_capped: false, closed: Vec::new() }
    }
}

impl Cluster<'_, '_> {
    /// The floor that the gate applies to a rule on the pods of one node.
    pub fn node_floor(&self, rule: &Rule) -> i32 {
        match (&self.spreads.assumed, rule.test) {
            (Some(floors), Test::Spread { .. }) => floors.get(&rule.counter).copied().unwrap_or(0),
            (None, _) => self.actual_floor(rule),
            _ => 0,
        }
    }

    /// The floor with the nodes that are there. If all eligible ones are going, their successors may be as full.
    pub fn actual_floor(&self, rule: &Rule) -> i32 {
        let Test::Spread { max_skew, min_domains } = rule.test else { return 0 };
        let nodes = self.index.counters.list[rule.counter].scope.map_or(0, |scope| self.tally.nodes(scope)[0]);
        let as_tall = || {
            let tallest = self.spreads.tallest.get(&rule.counter).copied().unwrap_or(0);
            tallest.saturating_sub_unsigned(max_skew).max(0)
        };
        match self.tally.fewest_on_a_node(rule.counter, nodes) {
            _ if nodes == 0 => as_tall(),
            0 => 0,
            _ if nodes.unsigned_abs() < min_domains => 0,
            fewest if self.spreads.is_capped => fewest.min(as_tall()),
            fewest => fewest,
        }
    }

    /// Has the gate apply these floors, or with `None` the actual ones. Returns what it applied before.
    pub fn assume_floors(&mut self, floors: Option<Floors>) -> Option<Floors> {
        std::mem::replace(&mut self.spreads.assumed, floors)
    }

    /// From now on no node gets more of a spread's pods than the fullest has. kube-scheduler would allow them all on
    /// one node once the others are gone, but a saving is no reason to undo a spread.
    pub fn cap_spreads(&mut self) {
        self.spreads.is_capped = true;
    }

    /// Keeps planned nodes that a spread does not count from becoming, or falling back to, nodes that it does.
    pub fn close_spread(&mut self, counter: usize) {
        let scope = self.index.counters.list[counter].scope.filter(|scope| !self.spreads.closed.contains(scope));
        if let Some(scope) = scope {
            self.spreads.closed.push(scope);
            self.log.push(Change::Closed);
        }
    }

    /// Narrows the offers that may replace this one to those that no closed spread would begin to count.
    pub(super) fn outside_closed_spreads(&self, mask: Mask, offer: usize) -> Mask {
        let scopes = self.spreads.closed.iter().map(|scope| &self.index.counters.scopes[*scope].eligible);
        scopes.filter(|it| !it.contains(offer)).fold(mask, |mask, eligible| self.index.targets.without(&mask, eligible))
    }

    /// A node that is drained in turns is still there, ever emptier, while its pods' successors start.
    pub(super) fn count_slow_drains(&mut self) {
        let index = self.index;
        let mut leaving: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (id, member) in index.members[..index.active].iter().enumerate() {
            let node = member.node.filter(|node| index.targets.nodes[*node].state == NodeState::Leaving);
            node.into_iter().for_each(|node| leaving.entry(node).or_default().push(id));
        }
        for (node, members) in leaving {
            let covered =
                |budget: &PodBudget| members.iter().filter(|it| budget.covers(index.members[**it].pod)).count();
            for &member in members.iter().filter(|member| !index.class_of(**member).spec.spreads.is_empty()) {
                let mut budgets = index.snapshot.pod_budgets.iter().filter(|it| it.covers(index.members[member].pod));
                if budgets.any(|budget| covered(budget) > budget.allowed as usize) {
                    self.linger_as_a_node(node, member);
                }
            }
        }
    }

    /// Counts a host that is going as an empty node, for a pod's spreads over hostnames that do not mind its taint.
    pub(super) fn linger_as_a_node(&mut self, host: usize, member: usize) {
        let index = self.index;
        let mut spreads = index.class_of(member).spec.spreads.iter();
        if !spreads.any(|it| it.required && it.key == names::HOSTNAME && !it.honor_taints) {
            return;
        }
        for rule in &index.required_rules(index.members[member].class).local {
            let scope = index.counters.list[rule.counter].scope.map(|scope| &index.counters.scopes[scope]);
            if scope.is_some_and(|scope| scope.eligible.contains(self.hosts[host].target)) {
                self.tally.count_trace(index, rule.counter, 0, 1);
                self.log.push(Change::Lingered(rule.counter, 0));
            }
        }
    }
}
