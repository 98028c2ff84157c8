//! The pod selectors of topology rules, and which of them select a pod.

use std::{borrow::Cow, collections::BTreeMap};

use mullion_model::{AffinityTerm, LabelSelector, Labels, Operator, Pod, Requirement, Spread};
use rustc_hash::FxHashMap;

use crate::interner::Interner;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Clause<'a> {
    labels: Cow<'a, LabelSelector>,
    namespaces: Vec<&'a str>,
    namespace_selector: Option<&'a LabelSelector>,
}

/// Selects the pods that meet all its clauses, and none if it has none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Selector<'a>(Vec<Clause<'a>>);

impl<'a> Selector<'a> {
    /// kube-scheduler counts no pod for a spread whose selector is empty.
    pub fn of_spread(spread: &'a Spread, namespace: &'a str) -> Self {
        let clause =
            Clause { labels: Cow::Borrowed(&spread.selector), namespaces: vec![namespace], namespace_selector: None };
        Self(if spread.selector.is_empty() { Vec::new() } else { vec![clause] })
    }

    pub fn of_terms(terms: impl IntoIterator<Item = &'a AffinityTerm>) -> Self {
        let clause = |term: &'a AffinityTerm| Clause {
            labels: Cow::Borrowed(&term.selector),
            namespaces: term.namespaces.iter().map(String::as_str).collect(),
            namespace_selector: term.namespace_selector.as_ref(),
        };
        Self(terms.into_iter().map(clause).collect())
    }

    /// The term with other conditions in the place of one of its own.
    pub fn replacing(term: &'a AffinityTerm, old: &Requirement, new: Option<Operator>) -> Self {
        let (mut selector, new) = (Self::of_terms([term]), new.map(|operator| Requirement::new(&old.key, operator)));
        selector.0[0].labels = Cow::Owned(term.selector.iter().filter(|it| *it != old).cloned().chain(new).collect());
        selector
    }

    /// Lists of places, each such that every pod that it selects is in one of them.
    fn anchors(&self) -> impl Iterator<Item = Vec<Anchor<'_>>> {
        self.0.iter().flat_map(|clause| {
            let labels = clause.labels.iter().filter_map(|requirement| match &requirement.operator {
                Operator::In(values) => Some(values.iter().map(|value| Some((&*requirement.key, &**value))).collect()),
                _ => None,
            });
            labels.chain([vec![None]]).map(|labels: Vec<_>| {
                let named = clause.namespaces.iter().map(|name| Some(*name));
                let namespaces: Vec<_> = if clause.namespace_selector.is_some() { vec![None] } else { named.collect() };
                namespaces.iter().flat_map(|namespace| labels.iter().map(|label| (*namespace, *label))).collect()
            })
        })
    }
}

/// A namespace and a label. `None` is any.
type Anchor<'s> = (Option<&'s str>, Option<(&'s str, &'s str)>);

/// Finds the selectors that select a pod without trying them all.
pub(crate) struct Matcher<'s, 'a> {
    selectors: &'s [Selector<'a>],
    namespaces: &'a BTreeMap<String, Labels>,
    anchored: FxHashMap<Anchor<'s>, Vec<usize>>,
}

impl<'s, 'a> Matcher<'s, 'a> {
    pub fn new(selectors: &'s Interner<Selector<'a>>, namespaces: &'a BTreeMap<String, Labels>) -> Self {
        let selectors = &selectors.values[..];
        let mut uses: FxHashMap<Anchor, usize> = FxHashMap::default();
        selectors.iter().flat_map(Selector::anchors).flatten().for_each(|anchor| *uses.entry(anchor).or_default() += 1);
        // Releases of one chart share most of their labels, so each is filed under its rarest.
        let mut anchored: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (id, selector) in selectors.iter().enumerate() {
            let crowding = |anchors: &Vec<Anchor>| {
                (anchors.iter().any(|(_, label)| label.is_none()), anchors.iter().map(|it| uses[it]).max())
            };
            let rarest = selector.anchors().min_by_key(crowding).unwrap_or_default();
            rarest.into_iter().for_each(|anchor| anchored.entry(anchor).or_default().push(id));
        }
        Self { selectors, namespaces, anchored }
    }

    /// The selectors that select the pod, ascending.
    pub fn selecting(&self, pod: &'a Pod) -> Vec<usize> {
        // Headroom has no namespace, and no rule is about it.
        if self.selectors.is_empty() || pod.namespace.is_empty() {
            return Vec::new();
        }
        let labels = pod.labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let places = labels.flat_map(|label| [(Some(&*pod.namespace), label), (None, label)]);
        let mut found: Vec<usize> = places.filter_map(|place| self.anchored.get(&place)).flatten().copied().collect();
        found.retain(|id| self.selectors[*id].0.iter().all(|clause| self.meets(clause, pod)));
        found.sort_unstable();
        found.dedup();
        found
    }

    fn meets(&self, clause: &Clause, pod: &Pod) -> bool {
        let selects_namespace = |selector: &LabelSelector| {
            let labels = self.namespaces.get(&*pod.namespace);
            selector.iter().all(|rule| {
                let name = (rule.key == "kubernetes.io/metadata.name").then_some(&*pod.namespace);
                rule.operator.allows(name.or_else(|| labels?.get(&rule.key).map(String::as_str)))
            })
        };
        (clause.namespaces.contains(&&*pod.namespace) || clause.namespace_selector.is_some_and(selects_namespace))
            && clause.labels.matches(&pod.labels)
    }
}
