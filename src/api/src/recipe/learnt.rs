//! What a pool's own nodes have reported. The controller and `mullion plan` both learn through this.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use mullion_model::{Node, NodeState, Quantity, Resources, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sizing::Sizing;
use super::{Recipe, Surroundings};
use crate::Machine;
use crate::machine::ResourceList;

/// What the nodes of one Provisioner have reported since it or its template last changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Learnt {
    /// The settings that the nodes were launched with.
    revision: String,
    /// The figures, by instance type.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) instance_types: BTreeMap<String, Report>,
}

/// What the nodes of one type have reported. What is missing is estimated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Report {
    /// Their memory, disk, huge pages and extended resources.
    pub capacity: ResourceList,
    /// How much of their CPU, memory and disk pods can use.
    pub allocatable: ResourceList,
    /// How many EBS volumes their pods can attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_limit: Option<u32>,
}

/// A Node as it describes itself, with its Machine if it has one.
type Witness<'a> = (&'a Node, Option<&'a Machine>);

impl Learnt {
    /// Takes in all the pool's present nodes, each as it describes itself and with its Machine if it has one.
    ///
    /// What is known of a type outlasts its last node. It is forgotten when the recipe changes.
    pub fn update<'a>(
        &mut self,
        recipe: &Recipe,
        surroundings: &Surroundings,
        nodes: impl IntoIterator<Item = (&'a Node, Option<&'a Machine>)>,
    ) {
        let revision = revision(recipe, surroundings);
        if self.revision != revision {
            *self = Self { revision, ..Self::default() };
        }
        let mut by_type = BTreeMap::<&str, Vec<Witness>>::new();
        for (node, machine) in nodes.into_iter().filter(|(_, machine)| machine.is_none_or(|it| is_current(it, recipe)))
        {
            let of_machine = machine.map(|machine| machine.label(names::INSTANCE_TYPE)).filter(|it| !it.is_empty());
            if let Some(name) = of_machine.or(node.labels.get(names::INSTANCE_TYPE).map(String::as_str)) {
                by_type.entry(name).or_default().push((node, machine));
            }
        }
        let nothing = Self::default();
        let sizing = LazyCell::new(|| Sizing::new(recipe, surroundings, &nothing));
        for (name, nodes) in by_type {
            let Some(listing) = surroundings.market.listing(name) else { continue };
            let report = self.instance_types.entry(name.to_owned()).or_default();
            let nominal_memory = i64::from(listing.instance_type.memory_mib) << 20;
            let disks = LazyCell::new(|| disks(&sizing, name));
            for (node, machine) in &nodes {
                match machine.is_some_and(|machine| is_own(machine, recipe)) {
                    true => report.note_own(node, machine.is_some_and(|it| it.label(names::ACTIVE_VCPUS).is_empty())),
                    false => report.note_other(node, nominal_memory, &disks),
                }
            }
            report.note_agents(&nodes);
        }
        self.instance_types.retain(|_, report| *report != Report::default());
    }

    /// Whether no node has reported anything.
    pub fn is_empty(&self) -> bool {
        self.instance_types.is_empty()
    }

    /// The memory capacity of each type that has reported it.
    pub fn memory(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let all = self.instance_types.iter().map(|(name, report)| (name.as_str(), report.capacity.0.memory));
        all.filter(|(_, bytes)| *bytes > 0).map(|(name, bytes)| (name, Quantity::from_units(bytes)))
    }
}

impl Report {
    /// A node that was launched from this very recipe is believed in everything.
    fn note_own(&mut self, node: &Node, has_all_vcpus: bool) {
        lower(&mut self.capacity.0, &node.capacity, &[names::MEMORY, names::EPHEMERAL_STORAGE]);
        lower(&mut self.allocatable.0, &node.allocatable, &[names::MEMORY, names::EPHEMERAL_STORAGE]);
        if has_all_vcpus {
            lower(&mut self.allocatable.0, &node.allocatable, &[names::CPU]);
        }
    }

    /// A node of unknown origin may have had other reservations or another disk, or be written by hand.
    fn note_other(&mut self, node: &Node, nominal_memory: i64, disks: &std::ops::RangeInclusive<i64>) {
        if node.allocatable.memory < node.capacity.memory && node.capacity.memory < nominal_memory {
            lower(&mut self.capacity.0, &node.capacity, &[names::MEMORY]);
        }
        if disks.contains(&node.allocatable.ephemeral_storage) {
            lower(&mut self.capacity.0, &node.capacity, &[names::EPHEMERAL_STORAGE]);
            lower(&mut self.allocatable.0, &node.allocatable, &[names::EPHEMERAL_STORAGE]);
        }
    }

    /// What device plugins and the CSI driver report changes with their settings, so only present nodes count.
    fn note_agents(&mut self, nodes: &[Witness]) {
        let limits = nodes.iter().filter_map(|(node, _)| node.volume_limits.get(names::EBS_DRIVER).copied());
        self.volume_limit = limits.min().or(self.volume_limit);

        let is_settled = |(node, machine): &&Witness| {
            node.state == NodeState::Ready && machine.is_none_or(|machine| machine.is_usable())
        };
        let (mut settled, mut amounts) = (0, BTreeMap::<&str, (usize, i64)>::new());
        for (node, _) in nodes.iter().filter(is_settled) {
            settled += 1;
            let only_allocatable = node.allocatable.extended.iter().filter(|(name, _)| node.capacity.get(name) == 0);
            for (name, amount) in node.capacity.extended.iter().chain(only_allocatable) {
                let (reporters, least) = amounts.entry(name).or_insert((0, *amount));
                (*reporters, *least) = (*reporters + 1, *amount.min(least));
            }
        }
        if settled > 0 {
            // What only a few nodes have was given to them by hand, and EFA depends on how a node was launched.
            let usual = amounts.into_iter().filter(|(name, (reporters, _))| {
                2 * reporters > settled
                    && *name != names::EFA
                    && (name.contains('/') || name.starts_with(names::HUGE_PAGES))
            });
            self.capacity.0.extended = usual.map(|(name, (_, least))| (name.to_owned(), least)).collect();
        }
    }
}

/// Keeps the least that has been reported. Nodes of one type differ a little, and a pod must fit on any.
fn lower(known: &mut Resources, reported: &Resources, resources: &[&str]) {
    for name in resources {
        let amounts = [known.get(name), reported.get(name)].into_iter().filter(|amount| *amount > 0);
        known.set(name, amounts.min().unwrap_or(0));
    }
}

/// The allocatable disk that a node of this template can have. Any other comes from before the template was changed.
fn disks(sizing: &Sizing, instance_type: &str) -> std::ops::RangeInclusive<i64> {
    let expected = sizing.expected(instance_type).map_or(0, |size| size.allocatable.ephemeral_storage);
    // File systems and boot partitions take up to a tenth.
    let (least, most) = (expected / 100 * 85, (expected / 100).saturating_mul(102));
    match sizing.blueprint.disks() {
        [] => 1..=i64::MAX,
        _ if sizing.blueprint.has_default_disks() => 1..=most,
        _ => least..=most,
    }
}

fn is_own(Machine { status, .. }: &Machine, recipe: &Recipe) -> bool {
    (&status.provisioner_hash, &status.template_hash) == (&recipe.hashes.provisioner, &recipe.hashes.template)
}

/// An adopted Machine has no fingerprints, and gets the benefit of the doubt.
fn is_current(machine: &Machine, recipe: &Recipe) -> bool {
    let (status, hashes) = (&machine.status, recipe.hashes());
    !super::hash::differs(&status.provisioner_hash, &hashes.provisioner)
        && !super::hash::differs(&status.template_hash, &hashes.template)
}

/// The hashes leave out which image is selected, and an image may bring its own disk.
fn revision(recipe: &Recipe, surroundings: &Surroundings) -> String {
    let (hashes, generation) = (recipe.hashes(), recipe.template.metadata.generation.unwrap_or(0));
    let inherited = surroundings.image_root.filter(|_| recipe.blueprint.disks().is_empty());
    let disk = inherited.map(|(_, gib)| format!("/{gib}Gi")).unwrap_or_default();
    format!("{}/{}/{generation}{disk}", hashes.provisioner, hashes.template)
}
