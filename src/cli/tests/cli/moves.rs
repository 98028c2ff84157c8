//! What `mullion plan` does with the nodes of a running cluster, and what it says of those that stay.

use serde_json::json;

use crate::support::*;

const OWNED: &str = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: a, controller: true}],";
const THRIFTY: &str = "consolidation: {enabled: true},";

/// An old node of the pool `linux` with one pod. `metadata` and `pod_metadata` add to theirs.
fn node(name: &str, (instance_type, cpu): (&str, &str), metadata: &str, pod_metadata: &str) -> String {
    let labels = format!(
        "mullion.sh/provisioner: linux, kubernetes.io/os: linux, node.kubernetes.io/instance-type: {instance_type}, \
         karpenter.sh/capacity-type: on-demand, topology.kubernetes.io/zone: us-east-1a"
    );
    let metadata = format!("name: {name}, creationTimestamp: '2025-01-01T00:00:00Z', labels: {{{labels}}}, {metadata}");
    let room = format!("{{cpu: {cpu}, memory: 7Gi, pods: 29}}");
    let status = format!("capacity: {room}, allocatable: {room}, conditions: [{{type: Ready, status: 'True'}}]");
    let spec = format!("nodeName: {name}, containers: [{{name: a, resources: {{requests: {{cpu: 1200m}}}}}}]");
    let ready = "status: {conditions: [{type: Ready, status: 'True'}]}";
    format!(
        "---\n{{apiVersion: v1, kind: Node, metadata: {{{metadata}}}, status: {{{status}}}}}\n\
         ---\n{{apiVersion: v1, kind: Pod, metadata: {{name: on-{name}, {pod_metadata}}}, spec: {{{spec}}}, {ready}}}\n"
    )
}

fn wasteful(metadata: &str, pod_metadata: &str) -> String {
    pool("linux", "AL2023", "m5.large, m5.4xlarge", THRIFTY) + &node("a", ("m5.4xlarge", "16"), metadata, pod_metadata)
}

fn small_nodes(count: usize) -> String {
    (0..count).map(|index| node(&format!("n{index}"), ("m5.large", "2"), "", OWNED)).collect()
}

#[test]
fn work_that_cannot_be_repeated_keeps_its_node_and_the_plan_says_why() {
    let annotated = |key: &str, value| format!("annotations: {{cluster-autoscaler.kubernetes.io/{key}: '{value}'}},");
    for (of_node, of_pod, why) in [
        (String::new(), String::new(), "has no owner"),
        (String::new(), OWNED.replace("apps/v1", "batch/v1").replace("ReplicaSet", "Job"), "runs a job"),
        (String::new(), annotated("safe-to-evict", false) + OWNED, "safe-to-evict"),
        (annotated("scale-down-disabled", true), OWNED.into(), "scale-down-disabled"),
    ] {
        let table = run("plan -", &wasteful(&of_node, &of_pod)).ends(0, &["Nodes that stay", why]).stdout;
        assert!(!table.contains("Make "), "{table}");
    }
    run("plan -", &wasteful("", &annotated("safe-to-evict", true))).ends(0, &["Make 1 move"]);
}

#[test]
fn a_move_names_the_app_that_it_takes_down() {
    run("plan -", &wasteful("", OWNED)).ends(0, &["Make 1 move", "SoleReplica", "only replica"]);
}

#[test]
fn an_expired_node_with_a_protected_pod_is_closed() {
    let pool = pool("linux", "AL2023", "m5.large", "ttlSecondsUntilExpired: 60, terminationGracePeriod: 6h");
    let plan = plan("", &[&pool, &node("a", ("m5.large", "2"), "", "")]);
    assert_eq!((&plan["closures"], &plan["disruptions"]), (&json!([{"node": "a", "reason": "Expired"}]), &json!([])));
}

#[test]
fn a_pool_at_its_limit_drains_first_unless_it_may_surge() {
    let moves = |surge| {
        let more = format!("ttlSecondsUntilExpired: 60, limits: {{resources: {{cpu: 4}}, surge: {surge}}}");
        let plan = plan("", &[&pool("linux", "AL2023", "m5.large", &more), &small_nodes(2)]);
        (each(&plan["disruptions"], "reason").join(" "), plan["drainedFirst"].clone())
    };
    assert_eq!(moves(0), ("Expired".into(), json!(["n0"])));
    assert_eq!(moves(1), ("Expired".into(), json!(null)));
}

#[test]
fn a_small_pool_merges_in_stages_under_the_default_budget() {
    let plan = plan("", &[&pool("linux", "AL2023", "m5.large, m5.xlarge", THRIFTY), &small_nodes(3)]);
    assert_eq!(each(&plan["disruptions"][0]["launch"], "instanceType"), ["m5.xlarge"]);
    assert_eq!(plan["laterStages"].as_array().map(Vec::len), Some(2));
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let spot = "requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}],";
    let spare = "pods: 1, requests: {cpu: 1}";
    for (more, named) in [
        (format!("{spot} warmPool: {{reuse: true}}"), "warmPool"),
        (format!("warmPool: {{spares: [{{{spare}, schedule: '@daily'}}]}}"), "warmPool.spares[0]"),
        (format!("headroom: [{{{spare}, schedule: '@daily', duration: 1h, timeZone: Berlin}}]"), "timeZone"),
        ("consolidation: {enabled: true, evictionPrice: -1}".into(), "evictionPrice"),
    ] {
        run("plan -", &pool("linux", "AL2023", "", &more)).ends(1, &[named]);
    }
    let on_local_disks =
        pool("linux", "AL2023", "", "warmPool: {reuse: true}").replace("role:", "instanceStorePolicy: RAID0, role:");
    run("plan -", &on_local_disks).ends(1, &["instanceStorePolicy"]);
}
