//! The input once it has all been read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_amifamily::KubernetesVersion;
use mullion_model::{Market, Pod, PodSpec, Snapshot};

use super::hints::{Hints, subnet_zones};
use super::inventory::Inventory;
use super::objects::Objects;
use super::pools::Sources;
use super::rollouts::Rollouts;
use super::{budgets, images, kept_labels, reservations};
use crate::manifest::{Diagnostic, Diagnostics};
use crate::{Definitions, Machine, ProvisionerStatus, Recipe, Surroundings};

/// What a cluster would know of itself.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// What is on sale.
    pub market: &'a Market,
    /// The control plane's version.
    pub kubernetes_version: KubernetesVersion,
    /// Whether Windows nodes get their pod addresses in prefixes.
    pub prefix_delegation: bool,
}

/// All of a run's manifests.
pub struct Manifests {
    /// The pools and templates among them, as our kinds.
    pub definitions: Definitions,
    /// What they say about their cluster.
    pub hints: Hints,
    /// What is wrong with them. With any error, the rest is incomplete.
    pub diagnostics: Diagnostics,
    /// One pod of each workload that is scaled to zero, suspended or gated. They are worth warnings, but no nodes.
    pub dormant: Vec<Arc<Pod>>,
    /// The objects themselves, if the input was [keeping them](super::Input::keeping_objects).
    pub objects: Option<Objects>,
    inventory: Inventory,
    sources: Sources,
    workloads: Snapshot,
}

impl Manifests {
    pub(super) fn new(mut inventory: Inventory, mut diagnostics: Diagnostics, tolerates_stored: bool) -> Self {
        let mut hints = std::mem::take(&mut inventory.hints);
        (hints.windows_ipam, hints.prefix_delegation) =
            inventory.cni.networking().map(|it| (it.ipam, it.prefix_delegation)).unzip();
        let (mut definitions, sources) =
            std::mem::take(&mut inventory.pools).define(tolerates_stored, &mut diagnostics);
        let zones = sources.templates(&definitions).map(|(recipe, it)| (recipe.name().to_owned(), subnet_zones(it)));
        hints.pool_zones = zones.filter(|(_, zones)| !zones.is_empty()).collect();
        inventory.admission.set_windows_ipam(hints.windows_ipam != Some(false));
        // A workload that could not be read would be reported again as missing.
        if diagnostics.errors.is_empty() {
            inventory.scale_workloads(&mut diagnostics);
            inventory.keep_buffers(&mut definitions, &mut diagnostics);
        }
        inventory.operators.conclude(!inventory.pods.is_empty(), &mut diagnostics);
        let mut objects = inventory.take_objects(&definitions, hints.windows_ipam != Some(false));
        let daemon_sets = inventory.take_daemon_sets(&mut diagnostics);
        let dormant = inventory.dormant_pods();
        // Invalid input is refused at once, whatever it would have expanded to.
        let pods = if diagnostics.errors.is_empty() { inventory.take_pods(&mut diagnostics) } else { Vec::new() };
        sources.report(definitions.headroom_over_limit(pods.len()).as_slice(), &mut diagnostics);
        let workloads = Snapshot { now: inventory.now, daemon_sets, pods, ..Snapshot::default() };
        kept_labels::keep(&mut definitions, &workloads, &dormant);
        objects.iter_mut().for_each(|objects| objects.recipes.clone_from(&definitions.recipes));
        Self { definitions, hints, diagnostics, dormant, objects, inventory, sources, workloads }
    }

    /// Each workload or lone pod that has rules, as `Kind/namespace/name`, with those rules.
    pub fn specs(&self) -> BTreeMap<String, &PodSpec> {
        let owner = |pod: &Pod| pod.owner.as_deref().map_or_else(|| format!("Pod/{}", pod.id()), str::to_owned);
        let pods = self.workloads.pods.iter().chain(&self.dormant).map(|pod| (owner(pod), &*pod.spec));
        pods.chain(self.workloads.daemon_sets.iter().map(|set| (set.id(), &*set.spec))).collect()
    }

    /// The Machines, by name.
    pub fn machines(&self) -> &BTreeMap<String, Machine> {
        self.inventory.fleet.machines()
    }

    /// What the controller has recorded of a pool that was read back from a cluster.
    pub fn status(&self, pool: &str) -> Option<ProvisionerStatus> {
        self.sources.status(pool)
    }

    /// The labels of Karpenter's that operators' resources mention, by resource. Their pods are not in [`Self::specs`].
    pub fn labels_in_unexpanded(&self) -> &BTreeMap<String, BTreeSet<String>> {
        &self.inventory.operators.labels
    }

    /// The cluster that the manifests describe.
    pub fn into_snapshot(self, setting: &Setting<'_>) -> (Snapshot, Diagnostics) {
        let Self { definitions, hints, mut diagnostics, mut inventory, sources, workloads: mut snapshot, .. } = self;
        let surroundings = Surroundings::offline(setting.market, setting.kubernetes_version, setting.prefix_delegation);
        sources.report(&definitions.offline_warnings(&surroundings), &mut diagnostics);
        diagnostics.warnings.extend(inventory.cni.warning(&definitions.recipes));
        let mut nodes = inventory.fleet.by_pool();
        for (index, (recipe, template)) in sources.templates(&definitions).enumerate() {
            let images = images::selected(&recipe.template().spec, template, setting.kubernetes_version);
            let surroundings = Surroundings { images: images.as_deref(), ..surroundings };
            let mut learnt = sources.status(recipe.name()).and_then(|status| status.learnt).unwrap_or_default();
            learnt.update(recipe, &surroundings, nodes.remove(recipe.name()).unwrap_or_default());
            let mut pool = recipe.pool_knowing(&surroundings, &learnt);
            pool.not_ready = sources.not_ready(recipe.name()).or_else(|| cannot_launch(recipe, &hints, setting));
            pool.reservations = reservations::selected(recipe, template, &mut diagnostics);
            if let Some(zones) = hints.pool_zones.get(recipe.name()) {
                pool.subnets.retain(|subnet| zones.contains(&*subnet.zone.name));
            }
            sources.report(&definitions.pool_warnings(index, &pool), &mut diagnostics);
            snapshot.pools.push(Arc::new(pool));
        }
        let rollouts = Rollouts::new(inventory.fleet.machines(), &snapshot.pods);
        for (recipe, pool) in definitions.recipes.iter().zip(&mut snapshot.pools) {
            let rollout = sources.status(recipe.name()).and_then(|status| status.rollout);
            rollouts.apply(recipe, rollout, &mut Arc::make_mut(pool).disruption, snapshot.now);
        }
        snapshot.stopped = inventory.fleet.stopped(&definitions.recipes);
        snapshot.takeovers = inventory.fleet.takeovers();
        snapshot.nodes =
            inventory.fleet.into_nodes(&definitions.recipes, &snapshot.pools, setting.market, &mut diagnostics);
        inventory.revisions.mark(
            &mut snapshot.nodes,
            &definitions.recipes,
            setting.kubernetes_version,
            &mut diagnostics,
        );
        snapshot.pod_budgets = budgets::settle(inventory.budgets, &snapshot.pods);
        snapshot.namespaces = inventory.namespaces;
        snapshot.surge_obstacles = inventory.surge_obstacles;
        snapshot.commitments = definitions.commitments().map(crate::Commitment::to_model).collect();
        let mut assumptions = BTreeMap::new();
        snapshot.claims =
            inventory.storage.expected_claims(|class, what| assumptions.extend([(class.to_owned(), what)]));
        for (class, message) in assumptions {
            diagnostics.push(Diagnostic::warning(format!("StorageClass/{class}"), "VolumeZoneAssumed", message));
        }
        drop_pods_of_absent_nodes(&mut snapshot, &mut diagnostics);
        (snapshot, diagnostics)
    }
}

/// What the controller's checks would find. A version that is only assumed is worth no more than a warning.
fn cannot_launch(recipe: &Recipe, hints: &Hints, setting: &Setting<'_>) -> Option<String> {
    let spec = &recipe.template().spec;
    if spec.is_windows() && hints.windows_ipam == Some(false) {
        let remedy = "set enable-windows-ipam to \"true\" in the ConfigMap kube-system/amazon-vpc-cni";
        return Some(format!("Windows IPAM is off, so its pods would get no addresses: {remedy}"));
    }
    let known = hints.kubernetes_version.filter(|version| *version == setting.kubernetes_version)?;
    spec.missing_image(known).map(|error| error.to_string())
}

fn drop_pods_of_absent_nodes(snapshot: &mut Snapshot, diagnostics: &mut Diagnostics) {
    let present: BTreeSet<&str> = snapshot.nodes.iter().map(|node| &*node.name).collect();
    let is_adrift = |pod: &mut Arc<Pod>| pod.node.as_deref().is_some_and(|node| !present.contains(node));
    let mut adrift = snapshot.pods.extract_if(.., is_adrift);
    if let Some(first) = adrift.next() {
        let which = match adrift.count() {
            0 => "it is bound to a node that is".to_owned(),
            more => format!("it and {more} more pods are bound to nodes that are"),
        };
        let message = format!("{which} not in the input, and so left out of the plan; add `nodes`");
        diagnostics.push(Diagnostic::warning(format!("Pod/{}", first.id()), "MissingNode", message));
    }
}
