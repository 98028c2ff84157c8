//! The memory that real nodes have, which EC2's figures overstate by an amount that depends on type and image.

use std::collections::BTreeMap;

use mullion_api::{Condition, NodeTemplate};
use mullion_model::Quantity;

use super::objects::Objects;

/// By template, its generation and the least memory that a node of each type has reported since that began.
#[derive(Default)]
pub(crate) struct Learnt(BTreeMap<String, (Option<i64>, BTreeMap<String, Quantity>)>);

impl Learnt {
    pub(crate) fn memory(&self, template: &str) -> Option<&BTreeMap<String, Quantity>> {
        self.0.get(template).map(|(_, memory)| memory)
    }

    /// Takes note of a node's capacity, and says whether it was not known before.
    pub(crate) fn learn(&mut self, template: &str, instance_type: &str, bytes: i64) -> bool {
        let Some((_, memory)) = self.0.get_mut(template) else { return false };
        let is_new = bytes > 0 && memory.get(instance_type).is_none_or(|known| bytes < known.units());
        if is_new {
            memory.insert(instance_type.to_owned(), Quantity::from_units(bytes));
        }
        is_new
    }

    /// Forgets what was learnt of templates that have changed, and recalls what an earlier leader learnt.
    pub(super) fn follow(&mut self, objects: &Objects) {
        self.0.retain(|name, (generation, _)| {
            objects.template(name).is_some_and(|it| it.metadata.generation == *generation)
        });
        for (name, template) in objects.templates.iter().filter_map(|(name, it)| Some((name, it.0.as_deref().ok()?))) {
            let recalled = || (template.metadata.generation, recall(template).unwrap_or_default());
            self.0.entry(name.to_string()).or_insert_with(recalled);
        }
    }
}

fn recall(template: &NodeTemplate) -> Option<BTreeMap<String, Quantity>> {
    let status = template.status.as_ref()?;
    let current = status.conditions.get(Condition::READY)?.observed_generation == template.metadata.generation;
    let memory = status.learnt_memory.iter().filter_map(|(name, text)| Some((name.clone(), text.parse().ok()?)));
    current.then(|| memory.collect())
}
