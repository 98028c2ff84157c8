//! The size of a pool's nodes: the family's estimate, corrected by what is declared and then by what is learnt.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mullion_amifamily::{Blueprint, NodeSize, Unsuitable};
use mullion_model::{InstanceType, Resources, names};

use super::declared::Declared;
use super::learnt::Report;
use super::{Learnt, Recipe, Surroundings};

/// NVIDIA's device plugin offers a node's GPUs under one of several names, as it is configured.
const NVIDIA: &str = "nvidia.com/";

pub(super) struct Sizing<'a> {
    pub recipe: &'a Recipe,
    pub blueprint: Cow<'a, Blueprint>,
    surroundings: &'a Surroundings<'a>,
    declared: Declared,
    learnt: &'a Learnt,
    /// By expected size, the smallest disk that has been reported. The template sets it, whatever the type.
    disks: BTreeMap<i64, &'a Report>,
    /// By expected attach limit, the lowest that has been reported. The CSI driver's settings lower it on all types.
    volume_limits: BTreeMap<u32, u32>,
}

impl<'a> Sizing<'a> {
    pub fn new(recipe: &'a Recipe, surroundings: &'a Surroundings<'a>, learnt: &'a Learnt) -> Self {
        let (blueprint, declared) = (recipe.sized_for_image(surroundings), Declared::new(recipe));
        let (disks, volume_limits) = (BTreeMap::new(), BTreeMap::new());
        let mut sizing = Self { recipe, blueprint, surroundings, declared, learnt, disks, volume_limits };
        for (name, report) in &learnt.instance_types {
            let Some(expected) = sizing.expected(name) else { continue };
            if report.allocatable.0.ephemeral_storage > 0 {
                let least = sizing.disks.entry(expected.capacity.ephemeral_storage).or_insert(report);
                *least = std::cmp::min_by_key(*least, report, |it| it.allocatable.0.ephemeral_storage);
            }
            if let Some(limit) = report.volume_limit {
                let least = sizing.volume_limits.entry(expected.volume_limit).or_insert(expected.volume_limit);
                *least = limit.min(*least);
            }
        }
        sizing
    }

    /// The size of a type before anything is learnt.
    pub fn expected(&self, name: &str) -> Option<NodeSize> {
        self.declared_size(&self.surroundings.market.listing(name)?.instance_type, |_| {}).ok()
    }

    pub fn size(&self, instance_type: &InstanceType) -> Result<NodeSize, Unsuitable> {
        let (own, mut disk) = (self.learnt.instance_types.get(&instance_type.name), None);
        let mut size = self.declared_size(instance_type, |capacity| {
            let own_disk = own.filter(|report| report.allocatable.0.ephemeral_storage > 0);
            disk = own_disk.or_else(|| self.disks.get(&capacity.ephemeral_storage).copied());
            let shared_memory = self.surroundings.learnt_memory.and_then(|memory| memory.get(&instance_type.name));
            capacity.memory = shared_memory.map_or(capacity.memory, |memory| memory.units());
            if let Some(Report { capacity: reported, .. }) = own {
                if reported.0.extended.keys().any(|name| name.starts_with(NVIDIA)) {
                    capacity.extended.retain(|name, _| !name.starts_with(NVIDIA));
                }
                overwrite(capacity, &reported.0);
            }
        })?;
        if let Some(report) = own {
            overwrite(&mut size.allocatable, &report.allocatable.0);
        }
        if let Some(report) = disk {
            size.capacity.ephemeral_storage = report.capacity.0.ephemeral_storage;
            size.allocatable.ephemeral_storage = report.allocatable.0.ephemeral_storage;
        }
        let of_others = || self.volume_limits.get(&size.volume_limit).copied();
        size.volume_limit = own.and_then(|report| report.volume_limit).or_else(of_others).unwrap_or(size.volume_limit);
        Ok(size)
    }

    pub fn measured_types(&self) -> Vec<String> {
        let shared = self.surroundings.learnt_memory.into_iter().flat_map(BTreeMap::keys).map(String::as_str);
        let names: std::collections::BTreeSet<_> = self.learnt.memory().map(|(name, _)| name).chain(shared).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    fn declared_size(
        &self,
        instance_type: &InstanceType,
        correct: impl FnOnce(&mut Resources),
    ) -> Result<NodeSize, Unsuitable> {
        let size = self.blueprint.corrected_size(instance_type, self.surroundings.prefix_delegation, |capacity| {
            capacity.set(names::EFA, self.recipe.efa_only_interfaces().into());
            self.declared.correct(instance_type, capacity);
            correct(capacity);
        })?;
        Ok(NodeSize { volume_limit: self.declared.volume_limit(instance_type).unwrap_or(size.volume_limit), ..size })
    }
}

fn overwrite(resources: &mut Resources, with: &Resources) {
    with.iter().for_each(|(name, amount)| resources.set(name, amount));
}
