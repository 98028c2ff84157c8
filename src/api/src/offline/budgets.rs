//! PodDisruptionBudgets, with the status that a cluster would have given those that have none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use mullion_model::{LabelSelector, Labels, Operator, Pod, PodBudget};
use rustc_hash::FxHashMap;

use crate::Fault;
use crate::lower::{label_selector, pod_budget};
use crate::manifest::Document;

#[derive(Clone)]
pub(super) struct WrittenBudget {
    budget: PodBudget,
    /// `None` if the budget's status says how many evictions it allows.
    rule: Option<Rule>,
}

#[derive(Clone, Copy)]
enum Rule {
    MinAvailable(Count),
    MaxUnavailable(Count),
}

#[derive(Clone, Copy)]
enum Count {
    Pods(usize),
    Percent(usize),
}

/// How many pods there are, and how many of them are Ready.
type Tally = (usize, usize);

/// The pods of one namespace, indexed so that a selector is not tried on all of them.
#[derive(Default)]
struct Census<'a> {
    tallies: FxHashMap<&'a Labels, Tally>,
    /// The sets of labels that have a key, with a certain value or with any.
    having: FxHashMap<(&'a str, Option<&'a str>), Vec<&'a Labels>>,
    answers: FxHashMap<LabelSelector, Tally>,
}

pub(super) fn settle(budgets: BTreeMap<String, WrittenBudget>, pods: &[Arc<Pod>]) -> Vec<PodBudget> {
    let mut namespaces = FxHashMap::<&str, Census<'_>>::default();
    if budgets.values().any(|budget| budget.rule.is_some()) {
        pods.iter()
            .filter(|pod| !pod.terminating)
            .for_each(|pod| namespaces.entry(&pod.namespace).or_default().add(pod));
    }
    let settle = |WrittenBudget { budget, rule }| {
        let Some(rule) = rule else { return budget };
        let tally = namespaces.get_mut(&*budget.namespace).map_or((0, 0), |census| census.count(&budget.selector));
        Rule::apply(rule, budget, tally)
    };
    budgets.into_values().map(settle).collect()
}

impl<'a> Census<'a> {
    fn add(&mut self, pod: &'a Pod) {
        let (all, ready) = self.tallies.entry(&pod.labels).or_insert_with(|| {
            for (key, value) in pod.labels.iter() {
                for value in [Some(value.as_str()), None] {
                    self.having.entry((key, value)).or_default().push(&pod.labels);
                }
            }
            (0, 0)
        });
        *all += 1;
        *ready += usize::from(pod.ready);
    }

    fn count(&mut self, selector: &LabelSelector) -> Tally {
        if let Some(tally) = self.answers.get(selector) {
            return *tally;
        }
        let having = |key, value| self.having.get(&(key, value)).map_or(&[][..], Vec::as_slice);
        let narrowed = selector.iter().filter_map(|rule| match &rule.operator {
            Operator::In(values) => {
                let values = BTreeSet::from_iter(values);
                Some(Vec::from_iter(values.into_iter().map(|value| having(&rule.key, Some(value)))))
            }
            operator => (!operator.allows(None)).then(|| vec![having(&rule.key, None)]),
        });
        let candidates = match narrowed.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>()) {
            Some(lists) => lists.concat(),
            None => self.tallies.keys().copied().collect(),
        };
        let covered =
            candidates.into_iter().filter(|labels| selector.matches(labels)).map(|labels| self.tallies[labels]);
        let tally = covered.fold((0, 0), |sum, (all, ready)| (sum.0 + all, sum.1 + ready));
        self.answers.insert(selector.clone(), tally);
        tally
    }
}

impl WrittenBudget {
    pub fn read(budget: &PodDisruptionBudget, document: &Document) -> Result<Self, Fault> {
        let spec = budget.spec.clone().unwrap_or_default();
        label_selector(spec.selector.as_ref()).map_err(|fault| fault.within("spec.selector"))?;
        let rule = match (&spec.min_available, &spec.max_unavailable) {
            (Some(_), Some(_)) => return Err(Fault::new("spec", "give minAvailable or maxUnavailable, not both")),
            (Some(count), None) => Rule::MinAvailable(Count::read("spec.minAvailable", count)?),
            (None, Some(count)) => Rule::MaxUnavailable(Count::read("spec.maxUnavailable", count)?),
            (None, None) => Rule::MinAvailable(Count::Pods(0)),
        };
        // `kubectl create --dry-run` writes a status of zeros.
        let is_blank = !document.is_stored() && document.text(&["status", "expectedPods"]) == Some("0");
        let has_status = document.has(&["status", "disruptionsAllowed"]) && !is_blank;
        Ok(Self { budget: pod_budget(budget), rule: (!has_status).then_some(rule) })
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.budget.namespace, self.budget.name)
    }
}

impl Rule {
    fn apply(self, budget: PodBudget, (expected, healthy): Tally) -> PodBudget {
        let needed = match self {
            Self::MinAvailable(count) => count.of(expected),
            Self::MaxUnavailable(count) => expected.saturating_sub(count.of(expected)),
        };
        let allows_unready = budget.allows_unready || (1..=healthy).contains(&needed);
        PodBudget { allowed: healthy.saturating_sub(needed) as u32, allows_unready, ..budget }
    }
}

impl Count {
    fn read(path: &str, written: &IntOrString) -> Result<Self, Fault> {
        let count = match written {
            IntOrString::Int(pods) => usize::try_from(*pods).ok().map(Self::Pods),
            IntOrString::String(text) => match text.strip_suffix('%') {
                Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
                None => text.parse().ok().map(Self::Pods),
            },
        };
        count.ok_or_else(|| Fault::new(path, "write a number of pods, or a percentage such as 25%"))
    }

    fn of(self, pods: usize) -> usize {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => (pods * percent).div_ceil(100),
        }
    }
}
