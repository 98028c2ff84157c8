//! DaemonSets as they really run. A template shows neither what admission adds to its pods, nor that a label which
//! it selects will be put on a node after the join.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use mullion_model::{
    DaemonSet, Node, NodeState, Operator, PodKind, PodSpec, Pool, Requirement, Requirements, Resources, Snapshot, names,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// How long after its launch a node may still be waiting for an agent's labels.
const LABELLING_TIME: SignedDuration = SignedDuration::from_mins(15);
const GPU_COUNT: &str = "karpenter.k8s.aws/instance-gpu-count";

/// The DaemonSets with the size and reach that the cluster shows, or `None` if their templates say it all.
pub(super) fn as_they_run(snapshot: &Snapshot) -> Option<Vec<Arc<DaemonSet>>> {
    if snapshot.daemon_sets.is_empty() {
        return None;
    }
    let (largest, fleets) = (largest_pods(snapshot), fleets(snapshot));
    let corrected = |set: &Arc<DaemonSet>| {
        let larger = largest.get(set.id().as_str()).filter(|requests| !requests.fits_in(&set.spec.requests));
        let late: Vec<_> =
            fleets.iter().flat_map(|(pool, nodes)| late_terms(&set.spec, pool, nodes, snapshot.now)).collect();
        if larger.is_none() && late.is_empty() {
            return set.clone();
        }
        let mut spec = PodSpec::clone(&set.spec);
        // Never lowered: smaller pods may come from before the template was changed.
        larger.into_iter().for_each(|requests| spec.requests.raise_to(requests));
        if !late.is_empty() {
            (spec.node_selector, spec.node_terms) = (Requirements::default(), alternatives(&set.spec));
            spec.node_terms.extend(late);
        }
        Arc::new(DaemonSet { spec: Arc::new(spec), ..DaemonSet::clone(set) })
    };
    let sets: Vec<_> = snapshot.daemon_sets.iter().map(corrected).collect();
    sets.iter().zip(&snapshot.daemon_sets).any(|(new, old)| !Arc::ptr_eq(new, old)).then_some(sets)
}

/// The most of each resource that a pod of each DaemonSet asks for. Pending pods have been admitted too.
fn largest_pods(snapshot: &Snapshot) -> FxHashMap<&str, Resources> {
    let (mut largest, mut seen) = (FxHashMap::<_, Resources>::default(), FxHashSet::default());
    for pod in snapshot.pods.iter().filter(|pod| pod.kind == PodKind::Daemon && !pod.terminating) {
        if let Some(owner) = pod.owner.as_deref().filter(|owner| seen.insert((owner.as_ptr(), Arc::as_ptr(&pod.spec))))
        {
            largest.entry(owner).or_default().raise_to(&pod.spec.requests);
        }
    }
    for pod in &snapshot.former_daemon_pods {
        largest.entry(pod.owner.as_deref().unwrap_or_default()).or_insert_with(|| pod.spec.requests.clone());
    }
    largest
}

/// Each pool, by name, with those of its nodes that show what its next one will be like.
fn fleets(snapshot: &Snapshot) -> Vec<(&Pool, Vec<&Node>)> {
    let mut fleets: BTreeMap<_, _> = snapshot.pools.iter().map(|pool| (&pool.name, (&**pool, Vec::new()))).collect();
    for node in snapshot.nodes.iter().filter(|node| node.replacement.is_none()) {
        if let Some((_, nodes)) = node.pool.as_ref().and_then(|pool| fleets.get_mut(pool)) {
            nodes.push(&**node);
        }
    }
    for node in &snapshot.former_nodes {
        let fleet = node.pool.as_ref().and_then(|pool| fleets.get_mut(pool));
        // Nodes that are still booting show nothing yet.
        if let Some((_, nodes)) = fleet.filter(|(_, nodes)| nodes.iter().all(|it| it.state == NodeState::Booting)) {
            nodes.push(&**node);
        }
    }
    fleets.into_values().filter(|(_, nodes)| !nodes.is_empty()).collect()
}

/// The node selector joined to each term of the required node affinity.
fn alternatives(spec: &PodSpec) -> Vec<Requirements> {
    let joined = |term: &Requirements| spec.node_selector.iter().chain(term.iter()).cloned().collect();
    if spec.node_terms.is_empty() {
        vec![spec.node_selector.clone()]
    } else {
        spec.node_terms.iter().map(joined).collect()
    }
}

/// Whether a rule needs a label that a new node of the pool does not start with, and that an agent could add.
fn is_late(rule: &Requirement, pool: &Pool) -> bool {
    let key = rule.key.as_str();
    !(rule.operator.allows(None)
        || matches!(key, names::HOSTNAME | names::NODE_NAME_FIELD)
        || key.starts_with("karpenter.")
        || pool.labels.contains_key(key)
        || pool.requirements.mentions(key)
        || names::is_well_known(key))
}

/// Further terms, which select the pool's nodes that are going to get the labels that the DaemonSet waits for.
fn late_terms(spec: &PodSpec, pool: &Pool, nodes: &[&Node], now: Timestamp) -> Vec<Requirements> {
    let mut rules = spec.node_terms.iter().chain([&spec.node_selector]).flat_map(Requirements::iter);
    if !rules.any(|rule| is_late(rule, pool)) {
        return Vec::new();
    }
    let mut terms = Vec::new();
    for term in alternatives(spec) {
        let (late, known): (Vec<_>, Vec<_>) = term.iter().cloned().partition(|rule| is_late(rule, pool));
        let (late, known) = (Requirements::from_iter(late), Requirements::from_iter(known));
        if late.is_empty() {
            continue;
        }
        let census = Census::take(&late, pool, nodes.iter().copied().filter(|node| known.matches(&node.labels)), now);
        let in_pool = Requirement::equals(names::PROVISIONER, &pool.name);
        let term = |kind: Vec<Requirement>| known.iter().cloned().chain([in_pool.clone()]).chain(kind).collect();
        terms.extend(census.labelled_kinds().into_iter().map(term));
    }
    terms
}

/// Which of a pool's nodes have some labels, and which have had the time to get them and have not.
#[derive(Default)]
struct Census<'a> {
    /// By instance type, the number of nodes with and without.
    by_type: BTreeMap<&'a str, [usize; 2]>,
    with_gpus: BTreeSet<&'a str>,
    /// The host names of those without.
    unlabelled: Vec<String>,
}

impl<'a> Census<'a> {
    fn take(labels: &Requirements, pool: &'a Pool, nodes: impl Iterator<Item = &'a Node>, now: Timestamp) -> Self {
        let mut census = Self::default();
        for node in nodes {
            let counts = census.by_type.entry(node.labels.get(names::INSTANCE_TYPE).map_or("", |it| it)).or_default();
            if labels.matches(&node.labels) {
                counts[0] += 1;
            } else if node.state == NodeState::Ready && now.duration_since(node.created) >= LABELLING_TIME {
                counts[1] += 1;
                census.unlabelled.push(node.labels.get(names::HOSTNAME).map_or(&*node.name, |it| it).to_owned());
            }
        }
        if census.by_type.values().any(|[with, _]| *with > 0) {
            let types = pool.shapes.iter().map(|shape| &shape.instance_type).filter(|it| it.gpu.is_some());
            census.with_gpus = types.map(|it| it.name.as_str()).collect();
        }
        census
    }

    /// Alternatives that select the nodes which get the labels. A type goes by most of its own nodes. One that has
    /// none goes by the types that are like it in having GPUs or not, since agents often label by hardware.
    fn labelled_kinds(&self) -> Vec<Vec<Requirement>> {
        let is_usual = |[with, without]: [usize; 2]| with > 0 && with >= without;
        let types = |wanted: bool| {
            let seen = self.by_type.iter().filter(|(_, counts)| **counts != [0, 0] && is_usual(**counts) == wanted);
            Vec::from_iter(seen.map(|(name, _)| (*name).to_owned()))
        };
        let labelled = types(true);
        if labelled.is_empty() {
            return Vec::new();
        }
        let mut kinds = vec![vec![Requirement::new(names::INSTANCE_TYPE, Operator::In(labelled))]];
        for (has_gpus, operator) in [(true, Operator::Exists), (false, Operator::DoesNotExist)] {
            let alike = self.by_type.iter().filter(|(name, _)| self.with_gpus.contains(*name) == has_gpus);
            if is_usual(alike.fold([0, 0], |sum, (_, counts)| [sum[0] + counts[0], sum[1] + counts[1]])) {
                let others = Requirement::new(names::INSTANCE_TYPE, Operator::NotIn(types(false)));
                kinds.push(vec![Requirement::new(GPU_COUNT, operator), others]);
            }
        }
        if !self.unlabelled.is_empty() {
            let spared = Requirement::new(names::HOSTNAME, Operator::NotIn(self.unlabelled.clone()));
            kinds.iter_mut().for_each(|kind| kind.push(spared.clone()));
        }
        kinds
    }
}
