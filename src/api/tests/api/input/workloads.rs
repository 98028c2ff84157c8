//! Workloads expand to the pods that they lack.

use super::*;

fn owned(name: &str, kind: &str, owner: &str) -> String {
    format!("name: {name}, ownerReferences: [{{kind: {kind}, name: {owner}, controller: true}}]")
}

fn job(metadata: &str, fields: &str, status: &str) -> String {
    object("batch/v1", "Job", metadata, &format!("spec: {{{}, {fields}}}, status: {{{status}}}", template("")))
}

fn cron_job(fields: &str) -> String {
    let rest = format!("spec: {{jobTemplate: {{spec: {{parallelism: 2, {}}}}}, {fields}}}", template(""));
    object("batch/v1", "CronJob", "name: nightly", &rest)
}

#[test]
fn pods_are_named_from_zero_and_there_is_one_unless_replicas_says_otherwise() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet"] {
        assert_eq!(pod_ids(workload(kind, "replicas: 2", "")), ["default/web-0", "default/web-1"]);
        assert_eq!(pod_ids(workload(kind, "", "")), ["default/web-0"]);
        assert_eq!(pod_ids(workload(kind, "replicas: 0", "")), [""; 0]);
    }
    assert_eq!(pod_ids(workload("StatefulSet", "ordinals: {start: 5}", "")), ["default/web-5"]);
}

#[test]
fn names_never_collide() {
    let text = workload("Deployment", "replicas: 2", "") + &workload("StatefulSet", "", "") + &pod("name: web-1", "");
    assert_eq!(pod_ids(text), ["default/web-0", "default/web-1", "default/web-2", "default/web-3"]);
}

#[test]
fn a_deployment_its_replica_set_and_their_pods_count_once() {
    let deployment = workload("Deployment", "replicas: 3", "");
    let set = workload("ReplicaSet", "replicas: 3", "").replace("name: web", &owned("web-5f7c", "Deployment", "web"));
    let pods = pod(&owned("web-5f7c-a", "ReplicaSet", "web-5f7c"), "")
        + &pod(&owned("web-5f7c-b", "ReplicaSet", "web-5f7c"), "");
    for parts in [[&deployment, &set, &pods].as_slice(), &[&deployment, &pods], &[&set, &pods], &[&deployment, &set]] {
        let text: String = parts.iter().map(|part| part.as_str()).collect();
        assert_eq!(pod_ids(&text).len(), 3, "{text}");
    }
    let anothers = pod(&owned("web-admin-5f7c-a", "ReplicaSet", "web-admin-5f7c"), "");
    assert_eq!(pod_ids(deployment + &anothers).len(), 4);
}

#[test]
fn a_stateful_set_lacks_just_the_ordinals_that_are_not_there() {
    let text = workload("StatefulSet", "replicas: 3", "") + &pod(&owned("web-1", "StatefulSet", "web"), "");
    assert_eq!(pod_ids(text), ["default/web-0", "default/web-1", "default/web-2"]);
}

#[test]
fn finished_and_departing_pods_are_replaced() {
    let member = |name| owned(name, "ReplicaSet", "web");
    let failed = object("v1", "Pod", &member("web-a"), "spec: {containers: [{}]}, status: {phase: Failed}");
    let departing = pod(&format!("{}, deletionTimestamp: 2026-01-05T08:59:00Z", member("web-b")), "");
    assert_eq!(
        pod_ids(workload("ReplicaSet", "replicas: 2", "") + &failed + &departing),
        ["default/web-0", "default/web-1"]
    );
}

#[test]
fn a_job_wants_the_pods_that_run_at_one_time() {
    for (fields, status, pods) in [
        ("completions: 10", "", 1),
        ("parallelism: 4", "", 4),
        ("parallelism: 4, completions: 10", "succeeded: 8", 2),
        ("parallelism: 4", "succeeded: 1", 0),
        ("suspend: true", "", 0),
        ("", "conditions: [{type: Failed, status: 'True'}]", 0),
    ] {
        assert_eq!(pod_ids(job("name: build", fields, status)).len(), pods, "{fields} {status}");
    }
}

#[test]
fn a_cron_job_stands_for_one_run_unless_one_is_under_way_or_it_is_suspended() {
    let run = |status| job(&owned("nightly-29", "CronJob", "nightly"), "", status);
    assert_eq!(pod_ids(cron_job("")), ["default/nightly-0", "default/nightly-1"]);
    assert_eq!(pod_ids(cron_job("suspend: true")), [""; 0]);
    assert_eq!(pod_ids(cron_job("") + &run("")), ["default/nightly-29-0"]);
    assert_eq!(pod_ids(cron_job("") + &run("succeeded: 1")).len(), 2);
}

#[test]
fn pods_get_the_labels_that_their_controller_adds_for_rules_to_select_on() {
    assert_eq!(snapshot(job("name: build", "", "")).pods[0].labels["batch.kubernetes.io/job-name"], "build");
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, \
        labelSelector: {}, matchLabelKeys: [pod-template-hash]}]";
    assert_eq!(spec_in(workload("Deployment", "", spread)).spreads[0].selector.to_string(), "pod-template-hash=web");
}

#[test]
fn a_pod_that_is_preempting_needs_no_place() {
    let preempting = object("v1", "Pod", "name: p", "spec: {containers: [{}]}, status: {nominatedNodeName: n}");
    assert_eq!(pod_ids(preempting), [""; 0]);
}

#[test]
fn a_pod_that_is_preempting_holds_its_room_on_a_node_of_the_input() {
    let preempting = object("v1", "Pod", "name: p", "spec: {containers: [{}]}, status: {nominatedNodeName: a}");
    assert_eq!(pod_ids(preempting + &object("v1", "Node", "name: a", "spec: {}")), ["default/p"]);
}

#[test]
fn a_gated_pod_is_passed_over_in_silence_and_still_counts_for_its_owner() {
    let gate = "schedulingGates: [{name: quota}]";
    let stored = pod(&format!("{}, {STORED}", owned("build-a", "Job", "build")), gate);
    let text = job("name: build", "parallelism: 2", "") + &stored + &pod("name: p", gate);
    let text = text + &workload("Deployment", "replicas: 3", gate);
    assert_eq!((pod_ids(&text), warning_codes(&text)), (vec!["default/build-0".to_owned()], vec![]));
    assert_eq!(pod_ids(text.replace("[{name: quota}]", "[]")).len(), 6);
}

#[test]
fn a_helm_hook_gets_room_only_if_an_install_or_upgrade_creates_it() {
    for (events, pods) in [("test", 0), ("test-success", 0), ("pre-delete, test", 0), ("test,pre-upgrade", 2)] {
        let metadata = format!("name: smoke, annotations: {{helm.sh/hook: '{events}'}}");
        assert_eq!(pod_ids(pod(&metadata, "") + &job(&metadata, "", "")).len(), pods, "{events}");
    }
    assert_eq!(pod_ids(pod(&format!("name: p, {STORED}, annotations: {{helm.sh/hook: test}}"), "")).len(), 1);
}
