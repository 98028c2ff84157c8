//! What holds a node back: annotations, PodDisruptionBudgets and its pool's budgets.

use mullion_model::{Census, DisruptionReason, Node, Operator, Os, Pod, PodBudget, names};
use rustc_hash::FxHashMap;

use crate::{
    cluster::Cluster,
    index::{Index, Member},
};

pub(super) struct Restraints<'a> {
    /// By node: why its pods may not be evicted at all.
    protections: Vec<Option<String>>,
    /// By node: each PodDisruptionBudget with each of the node's pods that it covers, ascending.
    covered: Vec<Vec<(usize, usize)>>,
    /// With the evictions that this pass has charged to each.
    pod_budgets: Vec<(&'a PodBudget, u32)>,
    pools: Vec<Census>,
}

impl<'a> Restraints<'a> {
    pub fn new(cluster: &Cluster<'_, 'a>) -> Self {
        let (index, targets) = (cluster.index, &cluster.index.targets);
        let mut budgets: Vec<&PodBudget> = index.snapshot.pod_budgets.iter().collect();
        budgets.sort_by_key(|budget| (&budget.namespace, &budget.name));
        let finder = BudgetFinder::new(&budgets);

        let (mut protections, mut covered) = (Vec::new(), Vec::new());
        let mut pools = vec![Census::default(); targets.offers.pools.len()];
        for (id, (node, pool)) in targets.nodes.iter().zip(&targets.node_pools).enumerate() {
            let members = cluster.hosts[id].seats.iter().map(|seat| (seat.member, &index.members[seat.member]));
            let pods =
                members.filter(|(_, member)| pool.is_some() && member.node == Some(id) && !member.pod.terminating);
            let (mut objections, mut budget_ids) = (Vec::new(), Vec::new());
            for (member, &Member { pod, .. }) in pods {
                let covering = finder.covering(pod);
                objections.extend(objection(pod, node, covering.iter().map(|id| budgets[*id])));
                let charged = covering.into_iter().filter(|id| pod.ready || !budgets[*id].allows_unready);
                budget_ids.extend(charged.map(|id| (id, member)));
            }
            budget_ids.sort_unstable();
            let annotated = node.do_not_disrupt.then(|| format!("it has the annotation {}", names::DO_NOT_DISRUPT));
            let returns = || {
                budget_ids.chunk_by(|a, b| a.0 == b.0).find_map(|pods| {
                    budgets[pods[0].0].objection_to_returns(pods.iter().map(|(_, member)| index.members[*member].pod))
                })
            };
            protections.push(annotated.or(objections.into_iter().min()).or_else(returns));
            covered.push(budget_ids);
            if let Some(census) = pool.map(|pool| &mut pools[pool]) {
                census.count(node.state);
            }
        }
        Self { protections, covered, pod_budgets: budgets.into_iter().map(|budget| (budget, 0)).collect(), pools }
    }

    /// Why these nodes of one pool may not go together now.
    pub fn against(&self, index: &Index, nodes: &[usize], reason: DisruptionReason) -> Option<String> {
        let pool = index.targets.node_pools[*nodes.first()?]?;
        let protection = nodes.iter().find_map(|node| self.protections[*node].clone());
        protection.or_else(|| self.pool_budget(index, pool, nodes, reason)).or_else(|| self.pod_budget(nodes))
    }

    pub fn is_protected(&self, node: usize) -> bool {
        self.protections[node].is_some()
    }

    /// The node's pods that are evicted in turns, each only when the successor of an earlier one is Ready.
    pub fn evicted_in_turns(&self, node: usize) -> impl Iterator<Item = usize> {
        let groups = self.covered[node].chunk_by(|a, b| a.0 == b.0);
        let queues = groups.filter(|pods| pods.len() > self.pod_budgets[pods[0].0].0.allowed as usize);
        queues.flatten().map(|(_, member)| *member)
    }

    fn pool_budget(&self, index: &Index, pool: usize, nodes: &[usize], reason: DisruptionReason) -> Option<String> {
        let (census, pool) = (&self.pools[pool], index.targets.offers.pools[pool]);
        let going = nodes.iter().map(|node| index.targets.nodes[*node].state);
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
        if let Some(census) = index.targets.node_pools[node].map(|pool| &mut self.pools[pool]) {
            census.disrupt(index.targets.nodes[node].state);
        }
    }
}

/// Why a pod keeps its node.
fn objection<'b>(pod: &Pod, node: &Node, budgets: impl Iterator<Item = &'b PodBudget>) -> Option<String> {
    let on_windows = node.labels.get(names::OS).is_some_and(|os| os == Os::Windows.as_str());
    let why = match (pod.protected_by, PodBudget::objection(budgets, pod)) {
        (Some(annotation), _) => format!("has the annotation {annotation}"),
        (_, Some(objection)) => objection,
        _ if on_windows && pod.is_movable() && pod.spec.planned_os() != Os::Windows => {
            "runs on Windows without selecting it, so its successor would be planned on Linux".into()
        }
        _ => return None,
    };
    Some(format!("pod {} {why}", pod.id()))
}

/// Finds the PodDisruptionBudgets of a pod without trying them all.
struct BudgetFinder<'f, 'a> {
    budgets: &'f [&'a PodBudget],
    /// By namespace, and a label that the pod must have if there is one.
    anchored: FxHashMap<(&'a str, Option<Label<'a>>), Vec<usize>>,
}

type Label<'a> = (&'a str, &'a str);

impl<'f, 'a> BudgetFinder<'f, 'a> {
    fn new(budgets: &'f [&'a PodBudget]) -> Self {
        let mut anchored: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        let mut uses = FxHashMap::<_, usize>::default();
        for label in budgets.iter().flat_map(|budget| anchors(budget)).flatten() {
            *uses.entry(label).or_default() += 1;
        }
        for (id, budget) in budgets.iter().enumerate() {
            // A chart's budgets share most of their labels.
            let rarest = anchors(budget).min_by_key(|labels| labels.iter().map(|label| uses[label]).sum::<usize>());
            let labels = rarest.map_or(vec![None], |labels| labels.into_iter().map(Some).collect());
            labels.into_iter().for_each(|label| anchored.entry((&*budget.namespace, label)).or_default().push(id));
        }
        Self { budgets, anchored }
    }

    fn covering(&self, pod: &'a Pod) -> Vec<usize> {
        if self.budgets.is_empty() || !pod.is_movable() {
            return Vec::new();
        }
        let labels = pod.labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let likely = labels.filter_map(|label| self.anchored.get(&(&*pod.namespace, label))).flatten().copied();
        likely.filter(|id| self.budgets[*id].selector.matches(&pod.labels)).collect()
    }
}

/// For each of the budget's conditions that lists values, the labels of which a pod must have one.
fn anchors(budget: &PodBudget) -> impl Iterator<Item = Vec<Label<'_>>> {
    budget.selector.iter().filter_map(|rule| match &rule.operator {
        Operator::In(values) => Some(values.iter().map(|value| (rule.key.as_str(), value.as_str())).collect()),
        _ => None,
    })
}
