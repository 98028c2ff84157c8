//! What each pool's own nodes have reported, which replaces the estimates.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_api::{Condition, Learnt, Machine, NodeTemplate, Recipe, Surroundings};
use mullion_model::{Node, Quantity};

use super::objects::Objects;
use crate::account::ResolvedTemplate;

#[derive(Default)]
pub(crate) struct LearntCapacity {
    by_pool: BTreeMap<String, Learnt>,
    /// By template, its generation and the least memory of each type since that began. Its pools share this.
    memory: BTreeMap<String, (Option<i64>, BTreeMap<String, Quantity>)>,
}

/// A pool, as far as learning needs it.
pub(super) struct PoolInputs<'a> {
    pub recipe: &'a Recipe,
    pub resolved: &'a ResolvedTemplate,
    pub surroundings: Surroundings<'a>,
}

impl LearntCapacity {
    pub(crate) fn of_pool(&self, provisioner: &str) -> Option<&Learnt> {
        self.by_pool.get(provisioner)
    }

    pub(crate) fn memory(&self, template: &str) -> Option<&BTreeMap<String, Quantity>> {
        self.memory.get(template).map(|(_, memory)| memory)
    }

    /// Whether this Machine's Node disagrees with what is known. It spares looking at all nodes for each that joins.
    pub(super) fn is_contradicted(&self, pool: &PoolInputs, objects: &Objects, machine: &Machine) -> bool {
        self.of_pool(pool.recipe.name()).is_none_or(|known| {
            let mut alone = known.clone();
            pool.update(&mut alone, objects, &[machine]);
            alone != *known
        })
    }

    /// Learns from all of a pool's Machines, beginning with what an earlier leader learnt.
    pub(super) fn learn(&mut self, pool: &PoolInputs, objects: &Objects, machines: &[&Machine]) {
        let name = pool.recipe.name();
        let recalled =
            || objects.provisioner(name).and_then(|it| it.status.as_ref()?.learnt.clone()).unwrap_or_default();
        let learnt = self.by_pool.entry(name.to_owned()).or_insert_with(recalled);
        pool.update(learnt, objects, machines);
        let Some((_, shared)) = self.memory.get_mut(pool.recipe.template_name()) else { return };
        for (instance_type, memory) in learnt.memory() {
            let least = shared.entry(instance_type.to_owned()).or_insert(memory);
            *least = memory.min(*least);
        }
    }

    /// Forgets the pools that have gone and the templates that have changed, and recalls the memory of new ones.
    pub(super) fn follow(&mut self, objects: &Objects) {
        self.by_pool.retain(|name, _| objects.provisioners.get(name).is_some());
        self.memory.retain(|name, (generation, _)| {
            objects.template(name).is_some_and(|it| it.metadata.generation == *generation)
        });
        for (name, template) in objects.templates.iter().filter_map(|(name, it)| Some((name, it.0.as_deref().ok()?))) {
            let recalled = || (template.metadata.generation, recall(template).unwrap_or_default());
            self.memory.entry(name.to_string()).or_insert_with(recalled);
        }
    }
}

impl PoolInputs<'_> {
    fn update(&self, learnt: &mut Learnt, objects: &Objects, machines: &[&Machine]) {
        // Where the image brings the disk, a node of an older image may have another.
        let has_present_disk = |machine: &&Machine| {
            let image = machine.status.instance.as_ref().map(|instance| &instance.image_id);
            !self.recipe.blueprint().disks().is_empty() || self.resolved.images.iter().any(|it| Some(&it.id) == image)
        };
        let machines = machines.iter().copied().filter(|machine| !machine.is_leaving()).filter(has_present_disk);
        let nodes = Vec::from_iter(machines.filter_map(|machine| Some((reported(objects, machine)?, machine))));
        learnt.update(self.recipe, &self.surroundings, nodes.iter().map(|(node, machine)| (node, Some(*machine))));
    }
}

/// The figures of a Machine's Node and CSINode.
fn reported(objects: &Objects, machine: &Machine) -> Option<Node> {
    let Node { name, capacity, allocatable, state, .. } = &**objects.node_of(machine).map(|record| &record.node)?;
    Some(Node {
        name: Arc::clone(name),
        capacity: capacity.clone(),
        allocatable: allocatable.clone(),
        volume_limits: objects.volumes.limits(name).cloned().unwrap_or_default(),
        state: *state,
        ..Node::default()
    })
}

fn recall(template: &NodeTemplate) -> Option<BTreeMap<String, Quantity>> {
    let status = template.status.as_ref()?;
    let current = status.conditions.get(Condition::READY)?.observed_generation == template.metadata.generation;
    let memory = status.learnt_memory.iter().filter_map(|(name, text)| Some((name.clone(), text.parse().ok()?)));
    current.then(|| memory.collect())
}
