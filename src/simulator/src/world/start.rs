//! The world at the start of a run: the input's pools, nodes and pods.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1 as apps, core::v1 as core, node::v1 as node, policy::v1 as policy, storage::v1 as storage,
};
use kube::core::ObjectMeta;
use mullion_api::load::Change;
use mullion_api::machine::{InstanceRecord, MachineSpec, ResourceList, Stage, Warm, WarmState};
use mullion_api::offline::WorkloadObject;
use mullion_api::provisioner::ProviderRef;
use mullion_api::{Machine, NodeTemplate, Provisioner, Recipe, lower};
use mullion_model::{self as model, NodeState, names};
use mullion_reconcile::effect::MachineEdit;
use mullion_reconcile::event::{ConfigMapName, Event, Karpenters, WatchEvent, Watched};

use super::api::{self, Store};
use super::budgets::Budgets;
use super::cloud::{self, Cloud};
use super::pods::Pod;
use super::scheduler::Scheduler;
use super::template::claims;
use super::volumes::Volumes;
use super::workloads::{DaemonSet, Workload};
use super::{Happening, World};
use crate::results::History;
use crate::scenario::{Assumptions, Scenario, is_job};
use crate::time::{Agenda, Clock, Millis, millis};

/// Each recipe's Provisioner and template, as a cluster would store them.
pub(crate) fn definitions(recipes: &[Recipe]) -> Vec<(Provisioner, NodeTemplate)> {
    let named = |name: &str| ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    let definition = |recipe: &Recipe| {
        let (mut provisioner, mut template) = (recipe.provisioner().clone(), recipe.template().clone());
        // Two pools may complete one Custom template in different ways.
        let differs = |it: &Recipe| it.template_name() == recipe.template_name() && it.template() != recipe.template();
        let name = match recipes.iter().any(differs) {
            true => format!("{}.{}", recipe.template_name(), recipe.name()),
            false => recipe.template_name().to_owned(),
        };
        (provisioner.metadata, template.metadata) = (named(recipe.name()), named(&name));
        provisioner.spec.provider_ref = Some(ProviderRef { name, ..ProviderRef::default() });
        (provisioner, template)
    };
    recipes.iter().map(definition).collect()
}

/// Turns the input's dates into moments before the start, so that everything is as old as it was when it was seen.
#[derive(Clone, Copy)]
struct Ages(Clock);

impl Ages {
    fn moment(self, date: Timestamp) -> Millis {
        self.0.moment(date).min(-1)
    }
}

impl World {
    pub fn new(scenario: &Scenario<'_>, assumptions: &Assumptions) -> Self {
        let Scenario { load, named, objects, snapshot, .. } = scenario;
        let clock = Clock { start: scenario.start(), now: 0 };
        let has_claims = !snapshot.claims.is_empty() || objects.workloads.iter().any(|it| !it.own_claims.is_empty());
        let mut world = Self {
            clock,
            api: api::Api::default(),
            cloud: Cloud::new(scenario.market.clone(), *assumptions),
            provisioners: Store::new(),
            templates: Store::new(),
            machines: Store::new(),
            assumptions: *assumptions,
            agenda: Agenda::new(),
            nodes: Default::default(),
            pods: Default::default(),
            pod_templates: Default::default(),
            scheduler: Scheduler::new(snapshot.namespaces.clone(), assumptions.seed),
            budgets: Budgets::new(objects.budgets.values()),
            volumes: Volumes::new(has_claims),
            workloads: Vec::new(),
            unsynced: BTreeSet::new(),
            unpublished: BTreeSet::new(),
            daemon_sets: Vec::new(),
            rows: load.rows.iter().map(|row| (millis(row.at), named[row.workload], row.change.clone())).collect(),
            jobs: Default::default(),
            history: History::new(clock.start, millis(load.span), scenario.objects.recipes.iter().map(Recipe::name)),
        };
        let ages = Ages(Clock { start: scenario.observed(), now: 0 });
        world.list_every_kind(scenario);
        world.add_definitions(scenario);
        snapshot.claims.iter().for_each(|(key, claim)| world.volumes.add(key, claim, &mut world.api));
        snapshot.nodes.iter().for_each(|node| world.add_first_node(node, scenario, ages));
        snapshot
            .stopped
            .iter()
            .filter(|it| it.state == NodeState::Ready)
            .for_each(|it| world.add_stopped(it, scenario, ages));
        world.add_workloads(scenario, ages);
        world.add_daemon_sets(scenario, ages);
        world
    }

    fn list_every_kind(&mut self, scenario: &Scenario<'_>) {
        let api = &mut self.api;
        api.list::<Provisioner>();
        api.list::<NodeTemplate>();
        api.list::<Karpenters<Provisioner>>();
        api.list::<Karpenters<NodeTemplate>>();
        api.list::<Machine>();
        api.list::<core::Node>();
        api.list::<core::Pod>();
        api.list::<apps::DaemonSet>();
        api.list::<apps::Deployment>();
        // Pods and templates have been through admission already.
        api.list::<node::RuntimeClass>();
        api.list::<core::LimitRange>();
        api.list::<core::Namespace>();
        api.list::<policy::PodDisruptionBudget>();
        api.list::<core::PersistentVolumeClaim>();
        api.list::<core::PersistentVolume>();
        api.list::<storage::StorageClass>();
        api.list::<storage::CSINode>();
        api.list::<storage::VolumeAttachment>();
        let switches = [
            ("enable-windows-ipam", scenario.objects.windows_ipam),
            ("enable-windows-prefix-delegation", scenario.prefix_delegation),
        ];
        for (name, switches) in [(ConfigMapName::Cni, &switches[..]), (ConfigMapName::Auth, &[])] {
            let metadata = ObjectMeta { name: Some(name.as_str().into()), ..ObjectMeta::default() };
            let data = Some(switches.iter().map(|(key, is_on)| (key.to_string(), is_on.to_string())).collect());
            let map = core::ConfigMap { metadata, data, ..core::ConfigMap::default() };
            for event in [WatchEvent::Listing, WatchEvent::Listed(map.into()), WatchEvent::ListingEnded] {
                api.send(Event::Watched(Watched::ConfigMap(name, event)));
            }
        }
        for (name, labels) in scenario.snapshot.namespaces.clone() {
            let metadata = ObjectMeta { name: Some(name), labels: Some(labels), ..ObjectMeta::default() };
            api.announce(core::Namespace { metadata, ..core::Namespace::default() });
        }
    }

    fn add_definitions(&mut self, scenario: &Scenario<'_>) {
        self.api.list::<mullion_api::Commitment>();
        self.api.list::<mullion_api::karpenter::NodeOverlay>();
        scenario.objects.commitments.iter().for_each(|commitment| self.api.announce(commitment.clone()));
        scenario.objects.overlays.iter().for_each(|overlay| self.api.announce(overlay.clone()));
        for (provisioner, template) in definitions(&scenario.objects.recipes) {
            // A template that two pools share is there already the second time.
            _ = self.templates.create(template, &mut self.api, self.clock);
            _ = self.provisioners.create(provisioner, &mut self.api, self.clock);
        }
    }

    /// A node that `mullion plan` counts in a pool gets a Machine, whoever launched it. Any other only lends its room.
    fn add_first_node(&mut self, node: &model::Node, scenario: &Scenario<'_>, ages: Ages) {
        let created = ages.moment(node.created);
        let recipe = scenario.objects.recipes.iter().find(|recipe| node.pool.as_deref() == Some(recipe.name()));
        let machine = recipe.and_then(|recipe| self.adopt(node, recipe, created));
        let boot_time = machine.as_ref().map(|machine| millis(self.assumptions.boot_time.on(cloud::os(machine))));
        let id = self.cloud.add(&node.name, machine, node.price.unwrap_or_default(), 0);
        self.cloud.get_mut(id).record.is_inherited = true;
        self.expose_to_reclaim(id);
        if let (NodeState::Booting, Some(boot_time)) = (node.state, boot_time) {
            return self.agenda.add((created + boot_time).max(0), Happening::Booted(id));
        }
        self.cloud.get_mut(id).record.become_usable(0);
        let meta = ObjectMeta {
            creation_timestamp: Some(self.clock.stamp(created)),
            annotations: scenario.objects.node_annotations.get(&*node.name).cloned(),
            finalizers: recipe.map(|_| vec![names::FINALIZER.to_owned()]),
            ..ObjectMeta::default()
        };
        self.add_node(id, node.clone(), meta);
    }

    /// It is taken to have its template's `prePullImages`, and no others.
    fn add_stopped(&mut self, node: &model::Node, scenario: &Scenario<'_>, ages: Ages) {
        let Some(recipe) = scenario.objects.recipes.iter().find(|it| node.pool.as_deref() == Some(it.name())) else {
            return;
        };
        let Some(machine) = self.adopt(node, recipe, ages.moment(node.created)) else { return };
        let (images, price) = (&recipe.template().spec.pre_pull_images, lower::list_price(node, &scenario.market));
        if recipe.provisioner().spec.warm_pool.as_ref().is_some_and(|warm| !warm.reuse) {
            let spare = Warm::new(WarmState::Preparing, self.clock.stamp(0), false);
            _ = self.machines.update(&machine.metadata, &mut self.api, |it| {
                it.status.warm = Some(spare);
                Ok(())
            });
        }
        for edit in [MachineEdit::Pulled(images.clone()), MachineEdit::SetWarm(WarmState::Stopped)] {
            _ = self.edit_machine(&machine, &edit);
        }
        let id = self.cloud.add(&node.name, Some(machine), price.unwrap_or_default(), 0);
        let instance = self.cloud.get_mut(id);
        instance.images = images.iter().map(|image| image.as_str().into()).collect();
        (instance.record.is_inherited, instance.record.runs) = (true, Vec::new());
    }

    fn adopt(&mut self, node: &model::Node, recipe: &Recipe, created: Millis) -> Option<Machine> {
        let spec = MachineSpec {
            provisioner: recipe.name().to_owned(),
            template: self.provisioners.get(recipe.name())?.spec.template_name().to_owned(),
            taints: recipe.provisioner().spec.taints.clone(),
            capacity: ResourceList(node.capacity.clone()),
            allocatable: ResourceList(node.allocatable.clone()),
            volume_limit: node.volume_limits.get(names::EBS_DRIVER).copied(),
            disk_micro_dollars: node.disk_price.micros(),
            ..MachineSpec::default()
        };
        let mut machine = Machine::new(&node.name, spec);
        let Machine { metadata, status, .. } = &mut machine;
        metadata.labels = Some(node.labels.clone());
        metadata.creation_timestamp = Some(self.clock.stamp(created));
        metadata.deletion_timestamp = (node.state == NodeState::Leaving).then(|| self.clock.stamp(0));
        // A node that the input shows to have drifted gets a fingerprint that is not the present one.
        status.provisioner_hash =
            recipe.hashes().provisioner.clone() + node.replacement.as_ref().map_or("", |_| "-old");
        status.template_hash = recipe.hashes().template.clone();
        let hourly_micro_dollars = node.price.map(|price| price.micros());
        status.instance = Some(InstanceRecord { id: self.cloud.next_id(), hourly_micro_dollars, ..Default::default() });
        status.reach(Stage::Launched, self.clock.date(created));
        if node.state != NodeState::Booting {
            status.node_name = Some(node.name.to_string());
            [Stage::Registered, Stage::Usable].into_iter().for_each(|it| status.reach(it, self.clock.date(created)));
        }
        self.machines.create(machine, &mut self.api, self.clock).ok()?;
        self.machines.get(&node.name).cloned()
    }

    fn add_workloads(&mut self, scenario: &Scenario<'_>, ages: Ages) {
        let Scenario { load, named, objects, .. } = scenario;
        let rows_with = |is_meant: fn(&Change) -> bool| -> BTreeSet<usize> {
            load.rows.iter().filter(|row| is_meant(&row.change)).map(|row| named[row.workload]).collect()
        };
        let (scaled, with_jobs) =
            (rows_with(|it| matches!(it, Change::Scale(_))), rows_with(|it| matches!(it, Change::Job(_))));
        for (index, object) in objects.workloads.iter().enumerate() {
            // How long a job that is running already has left is not known.
            let runs_jobs = is_job(&object.kind) || with_jobs.contains(&index);
            let pods = if runs_jobs { &[][..] } else { &object.pods };
            let replicas = if runs_jobs || scaled.contains(&index) { pods.len() } else { object.replicas };
            self.workloads.push(Workload::new(object, replicas, &mut self.pod_templates));
            pods.iter().for_each(|pod| self.add_first_replica(index, object, pod, ages));
            self.unsynced.insert(index);
        }
    }

    fn add_first_replica(&mut self, index: usize, object: &WorkloadObject, original: &core::Pod, ages: Ages) {
        let (name, workload) = (api::name(&original.metadata), &self.workloads[index]);
        let template = self.pod_templates.add(workload.owning(original.clone()));
        let ordinal = name.rsplit_once('-').filter(|_| object.kind == "StatefulSet").and_then(|it| it.1.parse().ok());
        let pod = Pod { workload: Some(index), ordinal, ..Pod::new(name.to_owned(), template, 0) };
        self.add_first_pod(pod, original, ages);
    }

    fn add_daemon_sets(&mut self, scenario: &Scenario<'_>, ages: Ages) {
        let sets = scenario.objects.daemon_sets.iter();
        let sets: Vec<_> = sets.map(|set| DaemonSet::new(set, &mut self.pod_templates)).collect();
        for mut set in scenario.objects.daemon_sets.iter().cloned() {
            self.api.admit(&mut set.metadata, self.clock);
            self.api.announce(set);
        }
        let mut originals: Vec<_> = scenario.objects.node_pods.iter().collect();
        // Like pods then follow each other, and share a template.
        originals.sort_by_key(|pod| (&pod.metadata.namespace, &pod.metadata.name));
        for original in originals {
            let mut object = original.clone();
            let Some(spec) = &mut object.spec else { continue };
            let Some(node) = spec.node_name.as_ref().and_then(|name| self.nodes.find(name)) else { continue };
            spec.affinity.iter_mut().for_each(|affinity| affinity.node_affinity = None);
            let template = self.pod_templates.add(object);
            let set = sets.iter().position(|set| set.template.model.owner == template.model.owner);
            let pod = Pod { pinned: Some(node), ..Pod::new(api::name(&original.metadata).to_owned(), template, 0) };
            let id = self.pods.next_id();
            self.add_first_pod(pod, original, ages);
            self.nodes.all.entry(node).and_modify(|node| node.daemons.extend(set.map(|set| (set, id))));
        }
        self.daemon_sets = sets;
        Vec::from_iter(self.nodes.all.keys().copied()).into_iter().for_each(|node| self.sync_daemons(node));
    }

    /// A pod that the input shows on a node is running there, and the node has its images.
    fn add_first_pod(&mut self, mut pod: Pod, original: &core::Pod, ages: Ages) {
        let node = original.spec.as_ref().and_then(|spec| self.nodes.find(spec.node_name.as_ref()?));
        let created = original.metadata.creation_timestamp.as_ref().map_or(-1, |time| ages.moment(time.0));
        (pod.created, pod.claims) = (if node.is_some() { created } else { 0 }, claims(original.spec.as_ref()));
        let template = pod.template.clone();
        let id = self.create_pod(pod);
        if let Some(node) = node {
            template.images.iter().for_each(|image| self.nodes.add_image(node, image.clone()));
            self.bind(id, node, created);
            self.set_ready(id, created);
        }
    }
}
