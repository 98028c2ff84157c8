//! Capacity that is declared, and capacity that is learnt from nodes.

use mullion_api::machine::{MachineSpec, Stage};
use mullion_api::{Learnt, Machine, Recipe, Severity};
use mullion_model::{Node, NodeState, Shape, names};
use serde_json::Value;

use crate::support::{define, offline, ours, places, pool, recipe, shape, yaml};

const GIB: i64 = 1 << 30;
const DONGLE: &str = "example.com/dongle";
const M5: &str = "requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]";

fn overlay(name: &str, spec: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
    ))
}

fn declared(manifests: &[Value], instance_type: &str) -> Shape {
    shape(&pool(manifests), instance_type).unwrap().clone()
}

#[test]
fn declared_capacity_replaces_the_estimate_on_its_types_and_the_first_entry_counts() {
    let manifests = ours(
        "",
        &format!(
            "declaredCapacity: [{{{M5}, resources: {{memory: 7Gi, hugepages-2Mi: 1Gi, {DONGLE}: 2}}, volumeLimit: 5}}, \
             {{resources: {{{DONGLE}: 1}}}}]"
        ),
    );
    let (m5, c5) = (declared(&manifests, "m5.large"), declared(&manifests, "c5.large"));
    assert_eq!((m5.capacity.memory, m5.allocatable.memory), (7 * GIB, 6 * GIB - (674 << 20)));
    assert_eq!((m5.allocatable.get(DONGLE), m5.volume_limit), (2, 5));
    assert_eq!((c5.allocatable.get(DONGLE), c5.allocatable.get("hugepages-2Mi"), c5.volume_limit), (1, 0, 25));
}

#[test]
fn the_memory_overhead_can_be_set_and_neither_setting_drifts_a_node() {
    let changed = ours("", &format!("memoryOverheadPercent: 2.5, declaredCapacity: [{{resources: {{{DONGLE}: 1}}}}]"));
    assert_eq!(declared(&changed, "m5.large").capacity.memory >> 20, 7987);
    assert_eq!(recipe(&changed).hashes(), recipe(&ours("", "")).hashes());
}

#[test]
fn mistakes_in_declared_capacity_are_refused_in_place() {
    for (fields, path) in [
        ("memoryOverheadPercent: 0.075", "spec.memoryOverheadPercent"),
        ("memoryOverheadPercent: 75", "spec.memoryOverheadPercent"),
        ("declaredCapacity: [{}]", "spec.declaredCapacity[0]"),
        ("declaredCapacity: [{resources: {cpu: 2}}]", "spec.declaredCapacity[0].resources.cpu"),
        ("declaredCapacity: [{resources: {gpu: 2}}]", "spec.declaredCapacity[0].resources.gpu"),
        ("declaredCapacity: [{resources: {memory: lots}}]", "spec.declaredCapacity[0].resources.memory"),
        (
            "declaredCapacity: [{volumeLimit: 1, requirements: [{key: a, operator: In}]}]",
            "spec.declaredCapacity[0].requirements[0].values",
        ),
    ] {
        assert_eq!(places(&define(&ours("", fields)).findings, Severity::Error), [(1, path)]);
    }
    assert_eq!(
        places(&define(&[overlay("o", "capacity: {pods: 5}")]).findings, Severity::Error),
        [(0, "spec.capacity.pods")]
    );
}

#[test]
fn an_overlay_is_declared_capacity_and_the_heaviest_counts() {
    let dongles = |overlays: &[(&str, &str, u32)]| {
        let overlays = overlays
            .iter()
            .map(|(name, more, count)| overlay(name, &format!("capacity: {{{DONGLE}: {count}}}, {more}")));
        let manifests = Vec::from_iter(ours("labels: {team: a}", "").into_iter().chain(overlays));
        assert_eq!(recipe(&manifests).hashes(), recipe(&manifests[..2]).hashes());
        ["m5.large", "c5.large"].map(|name| declared(&manifests, name).allocatable.get(DONGLE))
    };
    assert_eq!(dongles(&[("a", "", 1), ("b", &format!("weight: 5, {M5}"), 2)]), [2, 1]);
    assert_eq!(dongles(&[("b", "", 2), ("a", "", 1)]), [1, 1]);
    for (key, value, count) in [
        ("karpenter.sh/nodepool", "pool", 1),
        ("karpenter.sh/nodepool", "other", 0),
        ("team", "a", 1),
        ("tier", "a", 0),
        ("karpenter.sh/capacity-type", "on-demand", 1),
        ("karpenter.sh/capacity-type", "spot", 0),
        ("kubernetes.io/os", "windows", 0),
    ] {
        let rule = format!("requirements: [{{key: {key}, operator: In, values: [{value}]}}]");
        assert_eq!(dongles(&[("a", &rule, 1)]), [count; 2], "{rule}");
    }
}

#[test]
fn an_overlays_capacity_is_converted() {
    let both = overlay("o", &format!("capacity: {{{DONGLE}: 1}}, priceAdjustment: -10%"));
    let definitions = define(&[&ours("", "")[..], &[both]].concat());
    assert_eq!(places(&definitions.findings, Severity::Warning), []);
    let converted = definitions.to_yaml().unwrap();
    assert!(converted.contains("declaredCapacity") && converted.contains(DONGLE), "{converted}");
}

/// A pool, and what it has learnt.
struct Pupil(Recipe, Learnt);

impl Pupil {
    fn new(template: &str) -> Self {
        Self(recipe(&ours("", template)), Learnt::default())
    }

    fn shape(&self, instance_type: &str) -> Shape {
        shape(&self.0.pool_knowing(&offline(), &self.1), instance_type).unwrap().clone()
    }

    /// An m5.large that is just as estimated, until it is changed.
    fn node(&self, change: impl FnOnce(&mut Node)) -> Node {
        let Shape { capacity, allocatable, .. } = shape(&self.0.pool(&offline()), "m5.large").unwrap().clone();
        let labels = [(names::INSTANCE_TYPE.into(), "m5.large".into())].into();
        let mut node = Node { labels, capacity, allocatable, ..Node::default() };
        change(&mut node);
        node
    }

    fn machine(&self) -> Machine {
        let mut machine = Machine::new("pool-1", MachineSpec::default());
        machine.status.provisioner_hash.clone_from(&self.0.hashes().provisioner);
        machine.status.template_hash.clone_from(&self.0.hashes().template);
        machine.status.reach(Stage::Usable, jiff::Timestamp::UNIX_EPOCH);
        machine
    }

    fn see(&mut self, nodes: &[Node], machine: Option<&Machine>) -> &Self {
        self.1.update(&self.0, &offline(), nodes.iter().map(|node| (node, machine)));
        self
    }
}

fn disk(gib: u32) -> String {
    format!("blockDeviceMappings: [{{deviceName: /dev/xvda, ebs: {{volumeSize: {gib}Gi}}}}]")
}

#[test]
fn a_disk_and_a_low_attach_limit_hold_for_types_with_the_same_estimate() {
    let mut pupil = Pupil::new("instanceStorePolicy: RAID0");
    let (local, dedicated) = (pupil.shape("m5d.large"), pupil.shape("m7i.large"));
    let node = pupil.node(|node| {
        node.allocatable.ephemeral_storage = 15 * GIB;
        node.volume_limits.insert(names::EBS_DRIVER.into(), 5);
    });
    pupil.see(&[node], None);
    for shape in [pupil.shape("m5.large"), pupil.shape("c5.xlarge")] {
        assert_eq!((shape.allocatable.ephemeral_storage, shape.volume_limit), (15 * GIB, 5));
    }
    assert_eq!(pupil.shape("m5d.large").allocatable, local.allocatable);
    assert_eq!(pupil.shape("m7i.large").volume_limit, dedicated.volume_limit);
}

#[test]
fn a_node_from_before_the_template_changed_teaches_nothing_of_its_disk() {
    let (old, mut new) = (Pupil::new(&disk(20)), Pupil::new(&disk(100)));
    let (node, estimate) = ([old.node(|_| {})], new.shape("m5.large"));
    assert_eq!(new.see(&node, None).shape("m5.large"), estimate);
    assert_eq!(new.see(&node, Some(&old.machine())).shape("m5.large"), estimate);
    let own = new.machine();
    assert_eq!(new.see(&node, Some(&own)).shape("m5.large").allocatable, node[0].allocatable);
}

#[test]
fn reservations_are_learnt_only_from_a_node_that_this_recipe_launched() {
    let mut pupil = Pupil::new("");
    let node = [pupil.node(|node| (node.capacity.memory, node.allocatable.memory) = (7 * GIB, 5 * GIB))];
    assert_eq!(pupil.see(&node, None).shape("m5.large").allocatable.memory, 7 * GIB - (674 << 20));
    let (adopted, own) = (Machine::new("pool-2", MachineSpec::default()), pupil.machine());
    assert_eq!(pupil.see(&node, Some(&adopted)).shape("m5.large").allocatable.memory, 7 * GIB - (674 << 20));
    assert_eq!(pupil.see(&node, Some(&own)).shape("m5.large").allocatable.memory, 5 * GIB);
    assert_eq!(pupil.0.pool_knowing(&offline(), &pupil.1).measured_types, ["m5.large"]);
}

#[test]
fn an_extended_resource_is_learnt_from_most_ready_nodes_and_overrules_what_is_declared() {
    let mut pupil = Pupil::new(&format!("declaredCapacity: [{{resources: {{{DONGLE}: 9}}}}]"));
    let with =
        |count| pupil.node(|node| [&mut node.capacity, &mut node.allocatable].map(|it| it.set(DONGLE, count))[0]);
    let (four, two, none) = (with(4), with(2), with(0));
    let down = Node { state: NodeState::NotReady, ..none.clone() };
    let mut dongles = |nodes: &[&Node]| {
        let nodes = Vec::from_iter(nodes.iter().copied().cloned());
        pupil.see(&nodes, None).shape("m5.large").allocatable.get(DONGLE)
    };
    assert_eq!(dongles(&[&four, &two, &none]), 2);
    assert_eq!(dongles(&[&four, &down, &down]), 4);
    assert_eq!(dongles(&[]), 4);
    assert_eq!(dongles(&[&four, &none, &none]), 9);
}

#[test]
fn gpus_that_the_nodes_offer_under_another_name_are_not_counted_twice_and_efa_is_not_learnt() {
    let mut pupil = Pupil::new(&format!("declaredCapacity: [{{resources: {{{}: 1}}}}]", names::NVIDIA_GPU));
    let extended = [("nvidia.com/gpu.shared".to_owned(), 4), (names::EFA.to_owned(), 1)];
    let node =
        pupil.node(|node| (node.capacity.extended, node.allocatable.extended) = (extended.clone().into(), [].into()));
    assert_eq!(Vec::from_iter(pupil.see(&[node], None).shape("m5.large").allocatable.extended), extended[..1]);
}

#[test]
fn what_is_learnt_is_stored_whole_and_forgotten_when_the_template_changes() {
    let mut pupil = Pupil::new("");
    let node = pupil.node(|node| node.allocatable.ephemeral_storage = 15 * GIB + 1);
    let stored = serde_json::to_string(&pupil.see(&[node], None).1).unwrap();
    let recall = |template| Pupil(Pupil::new(template).0, serde_json::from_str(&stored).unwrap());
    assert_eq!(recall("").see(&[], None).1, pupil.1);
    assert!(recall("tags: {a: b}").see(&[], None).1.is_empty());
}
