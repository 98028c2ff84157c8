//! The present value of every topology counter.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::index::Index;

pub(crate) struct Tally {
    /// Pods by counter and domain.
    pods: FxHashMap<(u32, u32), i32>,
    /// Pods by counter.
    totals: Vec<i32>,
    /// Nodes by spread scope and domain. A spread over hostnames has them all in domain 0.
    nodes: Vec<Vec<i32>>,
    /// For the counter of a spread over hostnames: how many nodes have one of its pods, how many two, and so on.
    heights: Vec<Vec<i32>>,
    /// For a counter that is sought: the hosts that have one of its pods.
    homes: FxHashMap<usize, FxHashSet<usize>>,
}

impl Tally {
    pub fn new(index: &Index) -> Self {
        let domains = index.counters.scopes.iter().map(|scope| scope.column.as_ref().map_or(1, |it| it.values.len()));
        Self {
            pods: FxHashMap::default(),
            homes: FxHashMap::default(),
            totals: vec![0; index.counters.list.len()],
            heights: vec![Vec::new(); index.counters.list.len()],
            nodes: domains.map(|domains| vec![0; domains]).collect(),
        }
    }

    pub fn pods(&self, counter: usize, domain: usize) -> i32 {
        self.pods.get(&(counter as u32, domain as u32)).copied().unwrap_or(0)
    }

    pub fn total(&self, counter: usize) -> i32 {
        self.totals[counter]
    }

    /// The nodes in each domain of a spread's scope.
    pub fn nodes(&self, scope: usize) -> &[i32] {
        &self.nodes[scope]
    }

    /// The hosts with a pod of a counter that is sought, in no order.
    pub fn homes(&self, counter: usize) -> Option<&FxHashSet<usize>> {
        self.homes.get(&counter)
    }

    /// For a spread over hostnames, the pods on the emptiest of so many eligible nodes.
    pub fn fewest_on_a_node(&self, counter: usize, nodes: i32) -> i32 {
        let heights = &self.heights[counter];
        if self.totals[counter] < nodes || heights.iter().sum::<i32>() < nodes {
            return 0;
        }
        heights.iter().position(|nodes| *nodes > 0).map_or(0, |height| height as i32 + 1)
    }

    /// Without a `host`, only wide domains are counted.
    pub(super) fn count_pod(&mut self, index: &Index, class: usize, target: usize, host: Option<usize>, sign: i32) {
        for &id in &index.classes[class].marks {
            let counter = &index.counters.list[id];
            let domain = counter.column.as_ref().map_or(host, |column| column.domain(target));
            let in_scope = counter.scope.is_none_or(|scope| index.counters.scopes[scope].eligible.contains(target));
            if let Some(domain) = domain.filter(|_| in_scope) {
                let pods = self.pods.entry((id as u32, domain as u32)).or_default();
                *pods += sign;
                self.totals[id] += sign;
                match (*pods, sign) {
                    _ if !counter.is_sought => {}
                    (1, 1) => drop(self.homes.entry(id).or_default().insert(domain)),
                    (0, _) => drop(self.homes.entry(id).or_default().remove(&domain)),
                    _ => {}
                }
                if counter.is_spread_over_hostnames() {
                    let heights = &mut self.heights[id];
                    heights.resize(heights.len().max(*pods as usize), 0);
                    for (pods, change) in [(*pods - sign, -1), (*pods, 1)].into_iter().filter(|(pods, _)| *pods > 0) {
                        heights[pods as usize - 1] += change;
                    }
                }
            }
        }
    }

    /// Counts a trace of a node in one domain: as a node for a spread, and otherwise as a pod.
    pub(super) fn count_trace(&mut self, index: &Index, counter: usize, domain: usize, sign: i32) {
        match index.counters.list[counter].scope {
            Some(scope) => self.nodes[scope][domain] += sign,
            None => {
                *self.pods.entry((counter as u32, domain as u32)).or_default() += sign;
                self.totals[counter] += sign;
            }
        }
    }

    pub(super) fn count_node(&mut self, index: &Index, target: usize, sign: i32) {
        for (scope, nodes) in index.counters.scopes.iter().zip(&mut self.nodes) {
            let domain = scope.column.as_ref().map_or(Some(0), |column| column.domain(target));
            if let Some(domain) = domain.filter(|_| scope.eligible.contains(target)) {
                nodes[domain] += sign;
            }
        }
    }
}
