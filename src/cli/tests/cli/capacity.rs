//! Plans that depend on what nodes really have.

use serde_json::{Value, json};

use crate::support::*;

fn linux(types: &str, template: &str) -> String {
    pool("linux", format!("AL2023, {template}").trim_end_matches(", "), types, "")
}

/// An empty node of the pool `linux`, with more in its allocatable.
fn node(instance_type: &str, allocatable: &str) -> String {
    let labels = format!("mullion.sh/provisioner: linux, node.kubernetes.io/instance-type: {instance_type}");
    let metadata = format!("name: n0, labels: {{{labels}, kubernetes.io/os: linux}}");
    format!(
        "---\n{{apiVersion: v1, kind: Node, metadata: {{{metadata}}}, status: {{allocatable: {{{allocatable}}}}}}}\n"
    )
}

fn daemon_pod(requests: &str, spec: &str) -> String {
    let metadata = "name: agent-x, ownerReferences: [{kind: DaemonSet, name: agent}]";
    let spec = format!("containers: [{{name: main, resources: {{requests: {{{requests}}}}}}}], {spec}");
    format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
}

#[track_caller]
fn launches(manifests: &[&str]) -> Vec<Value> {
    let plan = plan("", manifests);
    assert_eq!(plan["unplaced"], json!([]));
    plan["nodes"].as_array().unwrap().clone()
}

#[test]
fn a_nodes_attach_limit_holds_for_the_next_ones() {
    let storage = "---
{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n0},
 spec: {drivers: [{name: ebs.csi.aws.com, nodeID: n0, allocatable: {count: 4}}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ebs}, provisioner: ebs.csi.aws.com,
 volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 12,
 template: {spec: {containers: [{name: main}]}}, volumeClaimTemplates: [{metadata: {name: d}, spec: {storageClassName: ebs}}]}}
";
    assert_eq!(launches(&[&linux("m5.large", ""), &node("m5.large", ""), storage]).len(), 2);
}

#[test]
fn no_type_is_launched_for_a_pod_that_a_nodes_disk_has_proved_too_small_for() {
    let fleet = linux("", "") + &node("m5.large", "ephemeral-storage: 16Gi");
    run("plan -", &(fleet.clone() + &app(1, "ephemeral-storage: 17Gi", "")))
        .ends(3, &["No node to launch", "have 16Gi"]);
    assert_eq!(launches(&[&fleet, &app(2, "ephemeral-storage: 16Gi", "")]).len(), 1);
}

#[test]
fn an_extended_resource_is_learnt_from_a_node_or_else_the_reason_says_to_declare_it() {
    let (pool, pods) = (linux("", ""), app(6, "example.com/fuse: 1", ""));
    run("plan -", &(pool.clone() + &pods)).ends(3, &["declaredCapacity"]);
    let nodes = launches(&[&pool, &node("r5.large", "example.com/fuse: 2"), &pods]);
    assert_eq!(each(&json!(nodes), "instanceType"), ["r5.large"; 2]);
}

#[test]
fn a_near_miss_on_memory_names_the_settings_that_correct_the_estimate() {
    let input = |template, memory| linux("m5.2xlarge", template) + &app(1, &format!("memory: {memory}"), "");
    run("plan -", &input("", "29Gi")).ends(3, &["memoryOverheadPercent", "declaredCapacity"]);
    assert!(!run("plan -", &input("", "40Gi")).ends(3, &[]).stdout.contains("memoryOverheadPercent"));
    for template in ["memoryOverheadPercent: 4", "declaredCapacity: [{resources: {memory: 31Gi}}]"] {
        assert_eq!(launches(&[&input(template, "29Gi")]).len(), 1);
    }
}

#[test]
fn efa_is_planned_on_a_type_that_has_it_and_only_for_the_pods_that_ask() {
    let (efa, one_each) = ("vpc.amazonaws.com/efa", "cpu: 40");
    let other = app(1, one_each, "").replace("name: app", "name: other");
    let nodes = launches(&[&linux("c5n.18xlarge", ""), &app(1, &format!("{one_each}, {efa}: 1"), ""), &other]);
    let interfaces = |pod: &str| &nodes.iter().find(|node| node["pods"][0] == pod).unwrap()["allocatable"][efa];
    assert_eq!((interfaces("default/app-0"), interfaces("default/other-0")), (&json!("1"), &Value::Null));
    run("plan -", &(linux("m5.large", "") + &app(1, &format!("{efa}: 1"), ""))).ends(3, &["no allowed type has any"]);
}

#[test]
fn pods_with_their_own_security_groups_get_types_with_trunking() {
    let pods = app(10, "vpc.amazonaws.com/pod-eni: 1", "");
    assert_eq!(
        each(&json!(launches(&[&linux("t3.large, m4.large, m5.large", ""), &pods])), "instanceType"),
        ["m5.large"; 2]
    );
    run("plan -", &(linux("t3.large", "") + &pods)).ends(3, &["outside the t families"]);
}

#[test]
fn an_overlay_gives_a_type_huge_pages() {
    let overlay = "---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: linux}, spec: {capacity: {hugepages-2Mi: 4Gi},
 requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [r5.xlarge]}]}}
";
    let nodes = launches(&[&linux("", ""), overlay, &app(2, "hugepages-2Mi: 2Gi", "")]);
    assert_eq!(
        (nodes.len(), &nodes[0]["instanceType"], &nodes[0]["requested"]["hugepages-2Mi"]),
        (1, &json!("r5.xlarge"), &json!("4Gi"))
    );
    run("plan -", &overlay.replace("capacity", "capacty")).ends(1, &["did you mean `capacity`"]);
}

#[test]
fn a_daemon_set_is_sized_from_its_pod_in_a_dump() {
    let fleet = linux("m5.large, m5.xlarge", "") + &node("m5.large", "") + &agent("cpu: 100m", "");
    let nodes = launches(&[&fleet, &daemon_pod("cpu: 400m", "nodeName: n0"), &app(1, "cpu: 1700m", "")]);
    assert_eq!(each(&json!(nodes), "instanceType"), ["m5.xlarge"]);
}

#[test]
fn a_daemon_pod_without_room_is_reported_and_buys_nothing() {
    let term = "{matchFields: [{key: metadata.name, operator: In, values: [n0]}]}";
    let affinity = format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
    );
    let input = linux("", "") + &node("m5.large", "") + &agent("cpu: 3", "") + &daemon_pod("cpu: 3", &affinity);
    run("plan -", &input).ends(0, &["No node to launch", "Pending: 0 pods", "Pod/default/agent-x", "3 of cpu", "n0"]);
}
