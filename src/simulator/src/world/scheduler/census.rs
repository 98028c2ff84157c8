//! Where the pods of each template are, and which templates each topology rule selects.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use mullion_model::{AffinityTerm, Labels, Pod, PodSpec};
use rustc_hash::FxHashMap;

use crate::world::cloud::InstanceId;
use crate::world::nodes::{Node, Nodes};
use crate::world::template::{Template, Templates};

/// A number of pods in each domain of one topology key.
pub(super) type Domains<'a> = FxHashMap<&'a str, i64>;

/// How many pods a node has, and how many of them are not being deleted.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub all: i64,
    pub active: i64,
}

pub(super) struct Entry {
    template: Rc<Template>,
    nodes: FxHashMap<InstanceId, Count>,
    /// For each of its spread constraints, the templates that it counts.
    pub spreads: Vec<Vec<usize>>,
    /// Likewise for each of its [`terms`].
    pub terms: Vec<Vec<usize>>,
    /// The terms that select it, each as its template and its place among that one's.
    pub selected_by: Vec<(usize, usize)>,
    /// Whether a binding of one of its pods may let another pod in.
    is_awaited: bool,
}

pub(super) struct Census {
    namespaces: BTreeMap<String, Labels>,
    /// By template.
    entries: Vec<Entry>,
    /// The templates that have topology rules.
    with_rules: Vec<usize>,
    by_owner: FxHashMap<Arc<str>, Vec<usize>>,
}

/// A pod's terms of affinity and then of anti-affinity, each with 1 if it attracts and -1 if it repels.
pub(super) fn terms(spec: &PodSpec) -> impl Iterator<Item = (&AffinityTerm, i64)> {
    spec.affinities.iter().map(|term| (term, 1)).chain(spec.anti_affinities.iter().map(|term| (term, -1)))
}

impl Census {
    pub fn new(namespaces: BTreeMap<String, Labels>) -> Self {
        Self { namespaces, entries: Vec::new(), with_rules: Vec::new(), by_owner: FxHashMap::default() }
    }

    /// Takes in the templates that are new.
    pub fn learn(&mut self, templates: &Templates) {
        for template in &templates.all[self.entries.len()..] {
            let (id, spec) = (template.id, &template.model.spec);
            let (spreads, terms) = (vec![Vec::new(); spec.spreads.len()], vec![Vec::new(); terms(spec).count()]);
            let has_rules = !spreads.is_empty() || !terms.is_empty();
            let (nodes, selected_by, is_awaited) = Default::default();
            self.entries.push(Entry { template: template.clone(), nodes, spreads, terms, selected_by, is_awaited });
            self.with_rules.clone().into_iter().for_each(|selecting| self.relate(selecting, id));
            if has_rules {
                self.with_rules.push(id);
                (0..=id).for_each(|selected| self.relate(id, selected));
            }
            template.model.owner.iter().for_each(|owner| self.by_owner.entry(owner.clone()).or_default().push(id));
        }
    }

    fn relate(&mut self, selecting: usize, selected: usize) {
        let [subject, object] = [selecting, selected].map(|id| self.entries[id].template.clone());
        let (subject, object) = (&subject.model, &object.model);
        for (index, spread) in subject.spec.spreads.iter().enumerate() {
            if subject.namespace == object.namespace && spread.selector.matches(&object.labels) {
                self.entries[selecting].spreads[index].push(selected);
                self.entries[selected].is_awaited |= spread.required;
            }
        }
        for (index, (term, sign)) in terms(&subject.spec).enumerate() {
            if self.selects(term, object) {
                self.entries[selecting].terms[index].push(selected);
                self.entries[selected].selected_by.push((selecting, index));
                self.entries[selected].is_awaited |= sign > 0 && term.weight.is_none();
            }
        }
    }

    fn selects(&self, term: &AffinityTerm, pod: &Pod) -> bool {
        let by_label = |selector: &mullion_model::LabelSelector| match self.namespaces.get(&*pod.namespace) {
            Some(labels) => selector.matches(labels),
            None => {
                selector.matches(&Labels::from([("kubernetes.io/metadata.name".into(), pod.namespace.to_string())]))
            }
        };
        term.selector.matches(&pod.labels)
            && (term.namespaces.iter().any(|name| **name == *pod.namespace)
                || term.namespace_selector.as_ref().is_some_and(by_label))
    }

    pub fn count(&mut self, template: &Template, node: InstanceId, all: i64, active: i64) {
        let nodes = &mut self.entries[template.id].nodes;
        let count = nodes.entry(node).or_default();
        (count.all, count.active) = (count.all + all, count.active + active);
        if count.all == 0 {
            nodes.remove(&node);
        }
    }

    pub fn entry(&self, template: &Template) -> &Entry {
        &self.entries[template.id]
    }

    pub fn is_awaited(&self, template: &Template) -> bool {
        self.entry(template).is_awaited
    }

    /// The term with this place among a template's, and whether it attracts or repels.
    pub fn term(&self, (template, index): (usize, usize)) -> Option<(&AffinityTerm, i64)> {
        terms(&self.entries[template].template.model.spec).nth(index)
    }

    /// The templates of the pods that have the same owner.
    pub fn siblings(&self, template: &Template) -> &[usize] {
        template.model.owner.as_ref().and_then(|owner| self.by_owner.get(owner)).map_or(&[], Vec::as_slice)
    }

    /// Adds up the pods of these templates by domain. `weigh` says how many of a node's count.
    pub fn domains<'a>(
        &self,
        templates: &[usize],
        key: &str,
        nodes: &'a Nodes,
        weigh: impl Fn(&Node, Count) -> i64,
    ) -> Domains<'a> {
        let mut domains = Domains::default();
        for (id, count) in templates.iter().flat_map(|template| &self.entries[*template].nodes) {
            let Some((node, domain)) = nodes.all.get(id).and_then(|node| Some((node, node.domain(key)?))) else {
                continue;
            };
            *domains.entry(domain).or_default() += weigh(node, *count);
        }
        domains
    }
}
