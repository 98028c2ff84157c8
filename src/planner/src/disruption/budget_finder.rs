//! Finding the PodDisruptionBudgets of a pod without trying them all.

use mullion_model::{Operator, Pod, PodBudget};
use rustc_hash::FxHashMap;

pub(super) struct BudgetFinder<'f, 'a> {
    budgets: &'f [&'a PodBudget],
    /// By namespace, and a label that the pod must have if there is one.
    anchored: FxHashMap<(&'a str, Option<Label<'a>>), Vec<usize>>,
}

type Label<'a> = (&'a str, &'a str);

impl<'f, 'a> BudgetFinder<'f, 'a> {
    pub fn new(budgets: &'f [&'a PodBudget]) -> Self {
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

    pub fn covering(&self, pod: &'a Pod) -> Vec<usize> {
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
