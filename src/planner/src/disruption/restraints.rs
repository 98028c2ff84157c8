//! What holds a node back: annotations, PodDisruptionBudgets and its pool's budgets.

use mullion_model::{Allowance, Census, DisruptionReason, Node, NodeState, Os, Pod, PodBudget, PodKind};
use rustc_hash::FxHashMap;

use super::{budget_finder::BudgetFinder, sole::SoleReplicas};
use crate::{
    cluster::Cluster,
    index::{Index, Member},
};

/// The budget of the marked nodes that are in no pool.
const TAKEOVERS: Allowance = Allowance::Percent(10);

pub(super) struct Restraints<'a> {
    /// By node: why its pods may not be evicted at all.
    protections: Vec<Option<String>>,
    /// By node: a pod that must not be evicted, and that may end by itself.
    holds: Vec<Option<String>>,
    /// By node: each PodDisruptionBudget with each of the node's pods that it covers, ascending.
    covered: Vec<Vec<(usize, usize)>>,
    /// With the evictions that this pass has charged to each.
    pod_budgets: Vec<(&'a PodBudget, u32)>,
    pools: Vec<Census>,
    /// By pool: how many of its nodes are closed.
    closed: Vec<usize>,
    /// How many more marked nodes that are in no pool may be drained.
    takeovers: usize,
}

impl<'a> Restraints<'a> {
    pub fn new(cluster: &Cluster<'_, 'a>, sole: &SoleReplicas) -> Self {
        let (index, targets) = (cluster.index, &cluster.index.targets);
        let mut budgets: Vec<&PodBudget> = index.snapshot.pod_budgets.iter().collect();
        budgets.sort_by_key(|budget| (&budget.namespace, &budget.name));
        let finder = BudgetFinder::new(&budgets);
        let (mut protections, mut holds, mut covered) = (Vec::new(), Vec::new(), Vec::new());
        let (mut pools, mut closed) =
            (vec![Census::default(); targets.offers.pools.len()], vec![0; targets.offers.pools.len()]);
        for (id, (node, pool)) in targets.nodes.iter().zip(&targets.node_pools).enumerate() {
            let policy = pool.map(|pool| &targets.offers.pools[pool].disruption);
            let members = cluster.hosts[id].seats.iter().map(|seat| (seat.member, &index.members[seat.member]));
            let may_go = pool.is_some() || node.marked;
            let pods = members.filter(|(_, member)| may_go && member.node == Some(id) && !member.pod.terminating);
            let (mut objections, mut holders, mut budget_ids) = (Vec::new(), Vec::new(), Vec::new());
            for (member, &Member { pod, .. }) in pods {
                // A pod that surges is not evicted, so no PodDisruptionBudget is asked.
                let surges = policy.is_some_and(|policy| sole.surges(pod, policy));
                let covering = if surges { Vec::new() } else { finder.covering(pod) };
                let hold = pod.hold().map(|why| format!("pod {} {why}", pod.id()));
                (if pod.kind == PodKind::Workload { &mut holders } else { &mut objections }).extend(hold);
                objections.extend(objection(pod, node, covering.iter().map(|id| budgets[*id])));
                let charged = covering.into_iter().filter(|id| pod.ready || !budgets[*id].allows_unready);
                budget_ids.extend(charged.map(|id| (id, member)));
            }
            budget_ids.sort_unstable();
            let annotated = node.protected_by().map(|annotation| format!("it has the annotation {annotation}"));
            let returns = || {
                budget_ids.chunk_by(|a, b| a.0 == b.0).find_map(|pods| {
                    budgets[pods[0].0].objection_to_returns(pods.iter().map(|(_, member)| index.members[*member].pod))
                })
            };
            protections.push(annotated.or(objections.into_iter().min()).or_else(returns));
            let hold_ends = node.closed_since.zip(policy).and_then(|(since, policy)| policy.hold_ends(since));
            holds.push(holders.into_iter().min().filter(|_| hold_ends.is_none_or(|ends| index.snapshot.now < ends)));
            covered.push(budget_ids);
            if let Some(pool) = *pool {
                pools[pool].count(node.state);
                closed[pool] += usize::from(node.closed_since.is_some() && cluster.hosts[id].present);
            }
        }
        let marked = targets.nodes.iter().filter(|node| node.marked && node.pool.is_none());
        let busy =
            marked.clone().filter(|node| node.closed_since.is_some()).count() + index.snapshot.takeovers as usize;
        let takeovers = TAKEOVERS.of(marked.count()).saturating_sub(busy);
        let pod_budgets = budgets.into_iter().map(|budget| (budget, 0)).collect();
        Self { protections, holds, covered, pod_budgets, pools, closed, takeovers }
    }

    /// Why these nodes of one pool may not go together now.
    pub fn against(&self, index: &Index, nodes: &[usize], reason: DisruptionReason) -> Option<String> {
        let protection = nodes.iter().find_map(|node| self.protections[*node].as_ref().or(self.hold(*node)));
        protection.cloned().or_else(|| self.node_budget(index, nodes, reason)).or_else(|| self.pod_budget(nodes))
    }

    pub fn is_protected(&self, node: usize) -> bool {
        self.is_stuck(node) || self.hold(node).is_some()
    }

    /// Whether something other than time has to change before the node can go.
    pub fn is_stuck(&self, node: usize) -> bool {
        self.protections[node].is_some()
    }

    pub fn hold(&self, node: usize) -> Option<&String> {
        self.holds[node].as_ref()
    }

    /// The node's pods that are evicted in turns, each only when the successor of an earlier one is Ready.
    pub fn evicted_in_turns(&self, node: usize) -> impl Iterator<Item = usize> {
        let groups = self.covered[node].chunk_by(|a, b| a.0 == b.0);
        let queues = groups.filter(|pods| pods.len() > self.pod_budgets[pods[0].0].0.allowed as usize);
        queues.flatten().map(|(_, member)| *member)
    }

    /// Why the budgets on nodes have no room for these.
    pub fn node_budget(&self, index: &Index, nodes: &[usize], reason: DisruptionReason) -> Option<String> {
        // A closed node has been given its place already.
        let is_closed = nodes.iter().any(|node| index.targets.nodes[*node].closed_since.is_some());
        let Some(pool) = index.targets.node_pools[*nodes.first()?] else {
            let is_used_up = if is_closed { index.snapshot.takeovers > 0 } else { self.takeovers == 0 };
            return is_used_up.then(|| "other marked nodes are being drained".into());
        };
        // Closed nodes still run their pods, and may do so for hours. Empty nodes must not cost money meanwhile.
        let closed = if is_closed || reason == DisruptionReason::Empty { 0 } else { self.closed[pool] };
        let (census, pool) = (&self.pools[pool], index.targets.offers.pools[pool]);
        let going = nodes.iter().map(|node| index.targets.nodes[*node].state);
        let going = going.chain(std::iter::repeat_n(NodeState::Ready, closed));
        (!census.admits(going, &pool.disruption, reason, index.snapshot.now)).then(|| {
            let allowed = pool.disruption.allowed(reason, census.nodes(), index.snapshot.now);
            let share = format!("{allowed} of {} nodes at a time", census.nodes());
            let obstacle = match allowed {
                0 => "allows no node to go at present".to_owned(),
                _ if allowed < nodes.len() => format!("allows only {share}"),
                _ => format!("is used up ({share})"),
            };
            format!("the disruption budget of {} {obstacle}", pool.name)
        })
    }

    /// The first node may hold more of a budget's pods than it allows at once, since a drain waits between
    /// evictions. Further nodes go only if the allowance covers them all.
    fn pod_budget(&self, nodes: &[usize]) -> Option<String> {
        let mut charged: FxHashMap<usize, u32> = FxHashMap::default();
        for node in nodes {
            for pods in self.covered[*node].chunk_by(|a, b| a.0 == b.0) {
                let (budget, spent) = self.pod_budgets[pods[0].0];
                let charged = charged.entry(pods[0].0).or_insert(spent);
                if *charged > 0 && *charged + pods.len() as u32 > budget.allowed {
                    let why = if spent > 0 { "is used up by other moves" } else { "allows too few evictions at once" };
                    return Some(format!("PodDisruptionBudget {}/{} {why}", budget.namespace, budget.name));
                }
                *charged += pods.len() as u32;
            }
        }
        None
    }

    pub fn spend(&mut self, index: &Index, node: usize) {
        self.covered[node].iter().for_each(|(budget, _)| self.pod_budgets[*budget].1 += 1);
        let Node { state, closed_since, .. } = index.targets.nodes[node];
        match index.targets.node_pools[node] {
            Some(pool) => {
                self.pools[pool].disrupt(*state);
                self.closed[pool] -= usize::from(closed_since.is_some());
            }
            None => self.takeovers = self.takeovers.saturating_sub(1),
        }
    }

    /// Gives a node that is about to be closed its place in the budget.
    pub fn close(&mut self, index: &Index, node: usize) {
        match index.targets.node_pools[node] {
            Some(pool) => self.closed[pool] += 1,
            None => self.takeovers = self.takeovers.saturating_sub(1),
        }
    }
}

/// Why a pod keeps its node.
fn objection<'b>(pod: &Pod, node: &Node, budgets: impl Iterator<Item = &'b PodBudget>) -> Option<String> {
    let on_windows = node.os() == Os::Windows;
    let why = match PodBudget::objection(budgets, pod) {
        Some(objection) => objection,
        _ if on_windows && pod.is_movable() && pod.spec.planned_os() != Os::Windows => {
            "runs on Windows without selecting it, so its successor would be planned on Linux".into()
        }
        _ => return None,
    };
    Some(format!("pod {} {why}", pod.id()))
}
