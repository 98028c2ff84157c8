//! Each Provisioner as a pool for the planner. Lowering sizes every instance type, so it is done only on a change.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Resource;
use mullion_amifamily::{Family, ImageTraits};
use mullion_api::provisioner::DeletionPolicy;
use mullion_api::template::DeclaredCapacity;
use mullion_api::{Fault, Learnt, Machine, Recipe, Surroundings};
use mullion_model::{Allowance, Budget, Excluded, Pool, PriceRule, Quantity, Subnet, Zone};

use super::cause::Cause;
use super::discovered::{Discovered, UNRESOLVED};
use super::learnt::{LearntCapacity, PoolInputs};
use super::objects::Objects;
use crate::account::{Region, ResolvedTemplate};
use crate::effect::LaunchSource;

const IMAGES_IN_A_REVISION: usize = 8;
/// 1 October 2025.
const BOTTLEROCKET_TAKES_PIDS: Timestamp = Timestamp::constant(1_759_276_800, 0);

/// The pools, and what AWS and their own nodes have contributed to them.
#[derive(Default)]
pub(crate) struct Pools {
    pub discovered: Discovered,
    pub learnt: LearntCapacity,
    entries: BTreeMap<Arc<str>, Entry>,
}

/// What a Machine's Provisioner can do for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Readiness<'a> {
    #[default]
    Ready,
    /// AWS has not answered yet.
    Unknown,
    /// It cannot launch, for this reason. It may be missing, as in the middle of a restore, which removes no node.
    Broken(&'a str),
    Deleted,
}

/// What a refresh found.
#[derive(Default)]
pub(super) struct Refreshed {
    /// The Provisioners that are new, or that have been edited or whose template has.
    pub revised: Vec<Arc<str>>,
    /// Whether what the pools can launch has changed.
    pub changed: bool,
    /// Whether a subnet's count of free addresses has.
    pub recounted: bool,
}

struct Entry {
    /// The UID and generation of the Provisioner, and of its template.
    generations: [(Option<String>, Option<i64>); 2],
    recipe: Result<Arc<Recipe>, Cause>,
    built: Option<Built>,
    problem: Option<Cause>,
}

struct Built {
    source: Arc<LaunchSource>,
    inputs: Inputs,
    /// Why its user data would be refused.
    user_data_fault: Option<String>,
}

/// What a pool's shapes depend on, beside its recipe.
#[derive(Clone, PartialEq)]
struct Inputs {
    region: Region,
    prefix_delegation: bool,
    images: Vec<ImageTraits>,
    root: Option<(String, u32)>,
    overlays: Vec<DeclaredCapacity>,
    price_rules: Vec<PriceRule>,
    learnt: Learnt,
    learnt_memory: BTreeMap<String, Quantity>,
}

impl Inputs {
    fn surroundings(&self) -> Surroundings<'_> {
        Surroundings {
            market: &self.region.prices.market,
            kubernetes_version: self.region.version,
            prefix_delegation: self.prefix_delegation,
            images: Some(&self.images),
            image_root: self.root.as_ref().map(|(device, gib)| (device.as_str(), *gib)),
            learnt_memory: Some(&self.learnt_memory),
        }
    }
}

impl Pools {
    /// What a Provisioner's launches are made from, whether or not it may launch now.
    pub(crate) fn source(&self, provisioner: &str) -> Option<&Arc<LaunchSource>> {
        Some(&self.entries.get(provisioner)?.built.as_ref()?.source)
    }

    /// What is wrong with a Provisioner or its template.
    pub(super) fn problem(&self, provisioner: &str) -> Option<&Cause> {
        self.entries.get(provisioner)?.problem.as_ref()
    }

    pub(crate) fn readiness(&self, objects: &Objects, provisioner: &str) -> Readiness<'_> {
        if objects.provisioners.get(provisioner).is_some_and(|it| it.meta().deletion_timestamp.is_some()) {
            return Readiness::Deleted;
        }
        match self.entries.get(provisioner).map(|entry| &entry.problem) {
            None => Readiness::Broken("the Provisioner does not exist"),
            Some(Some(problem)) if problem.reason == UNRESOLVED => Readiness::Unknown,
            Some(Some(problem)) => Readiness::Broken(&problem.message),
            Some(None) => Readiness::Ready,
        }
    }

    /// Names what a Provisioner's new nodes are made from: its two hashes, and then its images.
    pub(crate) fn revision(&self, provisioner: &str) -> Option<String> {
        let source = self.source(provisioner)?;
        let (hashes, images) = (source.recipe.hashes(), source.resolved.images.iter().take(IMAGES_IN_A_REVISION));
        let parts = [&hashes.provisioner, &hashes.template].into_iter().chain(images.map(|image| &image.id));
        Some(parts.map(String::as_str).collect::<Vec<_>>().join(" "))
    }

    /// Every pool. One that cannot launch is there too, to give pods a reason.
    pub(crate) fn all(&self) -> impl Iterator<Item = Pool> {
        self.entries.keys().map(|name| self.source(name).map_or_else(|| frozen(name), |source| source.pool.clone()))
    }

    pub(crate) fn keeps_headroom(&self) -> bool {
        let mut pools = self.entries.values().filter_map(|it| Some(&it.built.as_ref()?.source.pool));
        pools.any(|pool| !pool.headroom.is_empty() || !pool.scheduled_headroom.is_empty())
    }

    /// Whether a static pool has too few Machines.
    pub(crate) fn lacks_replicas(&self, objects: &Objects) -> bool {
        let mut pools = self.entries.values().filter_map(|it| Some(&it.built.as_ref()?.source.pool));
        pools.any(|Pool { name, replicas, .. }| {
            let machines = || objects.machines.values().filter(|it| it.spec.provisioner == *name && !it.is_leaving());
            replicas.is_some_and(|replicas| machines().count() < replicas as usize)
        })
    }

    /// Whether a Machine's Node has reported something that its pool has yet to learn.
    pub(super) fn is_contradicted_by(&self, objects: &Objects, machine: &Machine) -> bool {
        let built = self.entries.get(machine.spec.provisioner.as_str()).and_then(|entry| entry.built.as_ref());
        built.is_some_and(|Built { source, inputs, .. }| {
            let pool =
                PoolInputs { recipe: &source.recipe, resolved: &source.resolved, surroundings: inputs.surroundings() };
            self.learnt.is_contradicted(&pool, objects, machine)
        })
    }

    pub(super) fn refresh(&mut self, objects: &Objects, now: Timestamp) -> Refreshed {
        self.learnt.follow(objects);
        let mut old = std::mem::take(&mut self.entries);
        let mut found = Refreshed::default();
        for (name, provisioner) in objects.provisioners.iter() {
            let template = objects.provisioner(name).and_then(|it| objects.templates.get(it.spec.template_name()));
            let metas = [Some(provisioner.meta()), template.map(Resource::meta)];
            let generations = metas.map(|meta| meta.map(|it| (it.uid.clone(), it.generation)).unwrap_or_default());
            let entry = old.remove(name).filter(|entry| entry.generations == generations).unwrap_or_else(|| {
                found.revised.push(name.clone());
                Entry { generations, recipe: recipe(objects, name), built: None, problem: None }
            });
            self.entries.insert(name.clone(), entry);
        }
        found.changed = !found.revised.is_empty() || !old.is_empty();
        self.discovered.want(objects, self.entries.values().filter_map(|entry| entry.recipe.as_deref().ok()), now);
        let (overlays, mut machines) = (objects.overlays.declared(), BTreeMap::<&str, Vec<&Machine>>::new());
        objects.machines.values().for_each(|it| machines.entry(&it.spec.provisioner).or_default().push(it));
        for (name, entry) in &mut self.entries {
            let built = entry.recipe.clone().and_then(|recipe| {
                let (region, resolved) = self.discovered.of_recipe(objects, &recipe)?;
                let mut inputs = Inputs {
                    region: region.clone(),
                    prefix_delegation: objects.config.prefix_delegation(),
                    images: resolved.images.iter().map(|image| image.traits).collect(),
                    root: resolved.images.iter().filter_map(|image| image.root.clone()).min_by_key(|(_, gib)| *gib),
                    overlays: overlays.clone(),
                    price_rules: objects.overlays.price_rules(),
                    learnt: Learnt::default(),
                    learnt_memory: BTreeMap::new(),
                };
                let pool = PoolInputs { recipe: &recipe, resolved, surroundings: inputs.surroundings() };
                self.learnt.learn(&pool, objects, machines.get(&**name).map_or(&[], Vec::as_slice));
                inputs.learnt = self.learnt.of_pool(name).cloned().unwrap_or_default();
                inputs.learnt_memory = self.learnt.memory(recipe.template_name()).cloned().unwrap_or_default();
                let Some(kept) = entry.built.take().filter(|built| built.inputs == inputs) else {
                    found.changed = true;
                    return Ok(Built::new(recipe, resolved.clone(), inputs));
                };
                Ok(kept.with(resolved, &mut found))
            });
            let fault = || built.as_ref().map_or_else(|cause| Some(cause.clone()), Built::fault);
            let problem = deletion(objects, name).or_else(fault);
            found.changed |= problem != entry.problem;
            (entry.built, entry.problem) = (built.ok(), problem);
        }
        found
    }
}

impl Built {
    fn new(recipe: Arc<Recipe>, resolved: Arc<ResolvedTemplate>, inputs: Inputs) -> Self {
        let overlaid = recipe.declaring(&inputs.overlays).pricing(&inputs.price_rules);
        let mut pool = overlaid.pool_knowing(&inputs.surroundings(), &inputs.learnt);
        if inputs.region.joined.is_ipv6() {
            exclude_xen(&mut pool);
        }
        let user_data_fault = pool.shapes.first().and_then(|shape| {
            recipe.user_data(&shape.instance_type, &inputs.region.joined).err().map(|error| error.to_string())
        });
        Self { source: source(recipe, resolved, pool), inputs, user_data_fault }
    }

    /// The same shapes, with a newer answer from AWS.
    fn with(self, resolved: &Arc<ResolvedTemplate>, found: &mut Refreshed) -> Self {
        let (old, new) = (&self.source.resolved, resolved);
        if Arc::ptr_eq(old, new) {
            return self;
        }
        let source = source(self.source.recipe.clone(), new.clone(), self.source.pool.clone());
        found.changed |= (&old.images, &old.security_groups) != (&new.images, &new.security_groups);
        found.recounted |= self.source.pool.subnets != source.pool.subnets;
        Self { source, ..self }
    }

    fn fault(&self) -> Option<Cause> {
        let template = self.source.recipe.template_name();
        let failed = self.source.resolved.failure().map(|check| template_not_ready(template, &check.message));
        let refused = || self.user_data_fault.clone().or_else(|| self.refusal_of_pids());
        failed.or_else(|| Some(Cause::new("UserDataRefused", refused()?)))
    }

    fn refusal_of_pids(&self) -> Option<String> {
        let blueprint = self.source.recipe.blueprint();
        let old = self.source.resolved.images.iter().find(|image| image.created_at < BOTTLEROCKET_TAKES_PIDS)?;
        (blueprint.family() == Family::Bottlerocket && blueprint.reserves_pids()).then(|| {
            format!("image {} would refuse a reserved pid: use a Bottlerocket from October 2025 or later", old.name)
        })
    }
}

/// Pods get their IPv6 addresses in prefixes, which only Nitro and bare metal can have.
fn exclude_xen(pool: &mut Pool) {
    let (xen, others): (Vec<_>, _) = pool.shapes.iter().cloned().partition(|it| it.instance_type.hypervisor == "xen");
    let why = "is a Xen type, which cannot join an IPv6 cluster";
    let xen = xen.into_iter().map(|shape| Excluded { instance_type: shape.instance_type, why: why.into() });
    (pool.shapes, pool.excluded) = (others.into(), pool.excluded.iter().cloned().chain(xen).collect());
}

fn source(recipe: Arc<Recipe>, resolved: Arc<ResolvedTemplate>, pool: Pool) -> Arc<LaunchSource> {
    let subnets = resolved.subnets.iter().map(|subnet| Subnet {
        id: subnet.id.clone(),
        zone: Zone {
            name: subnet.zone.as_str().into(),
            id: Some(subnet.zone_id.as_str().into()).filter(|id: &Arc<str>| !id.is_empty()),
        },
        free_addresses: Some(subnet.free_addresses),
    });
    let pool = Pool { subnets: subnets.collect(), ..pool };
    Arc::new(LaunchSource { recipe, resolved, pool })
}

/// Stands for a pool whose budgets are not known.
fn frozen(name: &str) -> Pool {
    let mut pool = Pool { name: name.to_owned(), ..Pool::default() };
    pool.disruption.budgets.push(Budget { allowance: Allowance::Nodes(0), ..Budget::default() });
    pool
}

fn recipe(objects: &Objects, name: &str) -> Result<Arc<Recipe>, Cause> {
    let provisioner = match objects.provisioners.get(name).map(|parsed| &parsed.0) {
        Some(Ok(provisioner)) => provisioner,
        Some(Err(unreadable)) => return Err(Cause::new("Invalid", &unreadable.error)),
        None => return Err(Cause::new("Invalid", "the Provisioner does not exist")),
    };
    let faults = provisioner.validate();
    if !faults.is_empty() {
        return Err(Cause::new("Invalid", Fault::summary(&faults)));
    }
    let name = provisioner.spec.template_name();
    match objects.templates.get(name).map(|parsed| &parsed.0) {
        None => Err(Cause::new("TemplateNotFound", format!("NodeTemplate {name} does not exist"))),
        Some(Err(unreadable)) => Err(template_not_ready(name, &unreadable.error)),
        Some(Ok(template)) => {
            Recipe::new(provisioner, template).map(Arc::new).map_err(|faults| match faults.provisioner.is_empty() {
                true => template_not_ready(name, &faults.to_string()),
                false => Cause::new("Invalid", faults.to_string()),
            })
        }
    }
}

fn deletion(objects: &Objects, name: &str) -> Option<Cause> {
    if objects.provisioners.get(name)?.meta().deletion_timestamp.is_some() {
        if objects.provisioner(name).is_some_and(|it| it.spec.deletion_policy == Some(DeletionPolicy::Careful)) {
            let message = "the Provisioner is being deleted, so it launches no nodes. Each goes, within the budgets, when \
                           its pods have somewhere to go: create a Provisioner with another name for them";
            return Some(Cause::new("Deleted", message));
        }
        return Some(Cause::new(
            "Deleted",
            "the Provisioner is being deleted, so it drains its nodes and launches none. Applying it again does not \
             undo that. If its pods have nowhere to go, create a Provisioner with another name: they will move to it",
        ));
    }
    let template = objects.provisioner(name)?.spec.template_name();
    let deleted = objects.templates.get(template)?.meta().deletion_timestamp.is_some();
    deleted.then(|| template_not_ready(template, "it is being deleted"))
}

fn template_not_ready(name: &str, why: &str) -> Cause {
    Cause::new("TemplateNotReady", format!("NodeTemplate {name} is not ready: {why}"))
}
