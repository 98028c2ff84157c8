//! What has gone wrong for people who run Windows nodes, as far as a plan from files can show it.

use serde_json::{Value, json};

use crate::support::*;

const TAINTED: &str = "taints: [{key: os, value: windows, effect: NoSchedule}]";
const TOLERANT: &str = "tolerations: [{operator: Exists}]";

fn windows(types: &str, more: &str) -> String {
    pool("windows", "Windows2022", types, more)
}

fn linux() -> String {
    pool("linux", "AL2023", "", "")
}

fn warns(plan: &Value, code: &str, object: &str) -> bool {
    plan["warnings"].as_array().unwrap().iter().any(|it| it["code"] == code && it["object"] == object)
}

#[test]
fn addresses_bound_a_windows_node_unless_a_nitro_type_gets_prefixes() {
    let nodes = |flags, types| {
        each(&plan(flags, &[&windows(types, ""), &app(30, "cpu: 10m", ON_WINDOWS)])["nodes"], "zone").len()
    };
    assert_eq!(nodes("", "m5.large"), 4);
    assert_eq!(nodes("--windows-prefix-delegation", "m5.large"), 1);
    assert_eq!(nodes("--windows-prefix-delegation", "m4.large"), 4);
}

#[test]
fn the_licence_decides_which_type_is_cheaper() {
    let plan = plan("", &[&windows("c6a.xlarge, r5dn.large", ""), &app(1, "cpu: 1, memory: 3Gi", ON_WINDOWS)]);
    assert_eq!((each(&plan["nodes"], "instanceType"), &plan["hourlyPrice"]), (vec!["r5dn.large"], &json!(0.259)));
}

#[test]
fn types_that_cannot_run_windows_are_each_given_a_reason() {
    let input = windows("dl1.24xlarge, m6g.large", "") + &app(1, "", ON_WINDOWS);
    run("plan -", &input).ends(3, &["No node to launch", "dl1.24xlarge", "m6g.large"]);
}

#[test]
fn linux_nodes_are_not_charged_for_a_windows_daemon_set() {
    let plan = plan("", &[&linux(), &agent("cpu: 1", ON_WINDOWS), &app(1, "cpu: 100m", "")]);
    assert_eq!(plan["nodes"][0]["requested"], json!({"cpu": "100m", "pods": "1"}));
}

#[test]
fn a_pool_at_its_limit_says_just_that() {
    let input = windows("m5.xlarge", "limits: {resources: {cpu: 8}}") + &app(3, "cpu: 3", ON_WINDOWS);
    run("plan -", &input).ends(3, &["Launch 2 nodes", "LimitExceeded", "8 of 8"]);
}

#[test]
fn a_pod_that_names_no_build_is_placed_with_a_warning() {
    let pools = [pool("old", "Windows2019", "", TAINTED), windows("", TAINTED)];
    let pod = app(1, "", &format!("{ON_WINDOWS}, {TOLERANT}"));
    let (one_way, other_way) = (plan("", &[&pools[0], &pools[1], &pod]), plan("", &[&pod, &pools[1], &pools[0]]));
    assert!(warns(&one_way, "NoWindowsBuild", "Deployment/default/app"));
    assert_eq!((&one_way["unplaced"], &one_way), (&json!([]), &other_way));
}

#[test]
fn a_daemon_set_that_tolerates_everything_is_charged_to_windows_nodes_with_a_warning() {
    let pod = app(1, "cpu: 100m", &format!("{ON_WINDOWS}, {TOLERANT}"));
    let plan = plan("", &[&windows("", TAINTED), &agent("cpu: 200m", TOLERANT), &pod]);
    assert_eq!(plan["nodes"][0]["requested"]["cpu"], "300m");
    assert!(warns(&plan, "WrongOs", "DaemonSet/default/agent"));
}

#[test]
fn a_pod_that_selects_only_a_build_gets_a_windows_node_and_a_warning_that_it_has_no_address() {
    let pod = app(1, "", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}");
    let plan = plan("", &[&linux(), &windows("", ""), &pod]);
    assert_eq!(each(&plan["nodes"], "provisioner"), ["windows"]);
    assert!(warns(&plan, "NoPodAddress", "Deployment/default/app"));
}

#[test]
fn a_pod_that_names_windows_only_in_spec_os_is_told_to_add_the_selector() {
    let input = linux() + &windows("", "") + &app(1, "", "os: {name: windows}");
    run("plan -", &input).ends(3, &["No node to launch", "nodeSelector"]);
}

#[test]
fn a_pod_that_names_no_os_never_causes_a_windows_launch() {
    run("plan -", &(windows("", TAINTED) + &app(1, "", TOLERANT))).ends(3, &["No node to launch"]);
}

#[test]
fn a_family_without_an_image_for_the_version_is_a_warning_and_other_pools_go_on() {
    let plan =
        plan("--kubernetes-version 1.33", &[&pool("new", "Windows2025", "", TAINTED), &linux(), &app(1, "", "")]);
    assert!(warns(&plan, "NoImage", "NodeTemplate/new"));
    assert_eq!(each(&plan["nodes"], "provisioner"), ["linux"]);
}

#[test]
fn a_saving_under_the_threshold_moves_nothing_and_says_both_figures() {
    let sheet = tempfile::NamedTempFile::new().unwrap();
    let rows = "instance_type,os,capacity_type,usd_per_hour\nm5.xlarge,windows,on-demand,1\nm5a.xlarge,windows,on-demand,0.98\n";
    std::fs::write(&sheet, rows).unwrap();
    let full = example(RUNNING_CLUSTER).replace("cpu: 500m", "cpu: 3");
    let table =
        finish(command("plan - --prices").arg(sheet.path()), &full).ends(0, &["Nodes that stay", "2", "5%"]).stdout;
    assert!(!table.contains("Make "), "{table}");
}

#[test]
fn nodes_that_expire_together_go_within_the_budget_each_after_its_replacement() {
    let expiring = example(RUNNING_CLUSTER).replace("consolidation: {enabled: true}", "ttlSecondsUntilExpired: 60");
    let plan = plan("", &[&expiring.replace("nodes: 2", "nodes: 1").replace("cpu: 500m", "cpu: 3")]);
    let moves = &plan["disruptions"];
    assert_eq!(each(moves, "reason"), ["Expired"]);
    assert_eq!([&moves[0]["remove"], &moves[0]["launch"]].map(|list| list.as_array().unwrap().len()), [1, 1]);
}

#[test]
fn a_pool_that_the_controller_would_not_launch_from_leaves_its_pods_unplaced() {
    let cni = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: amazon-vpc-cni}, data: {}}\n";
    let input = windows("", "") + &linux() + cni + &app(1, "", ON_WINDOWS);
    run("plan -", &input).ends(3, &["No node to launch", "ProvisionerNotReady", "Windows IPAM is off"]);
    run("plan -", &(linux() + cni + &app(1, "", ""))).ends(0, &["Launch 1 node"]);

    let old = pool("old", "AL2", "", "") + &app(1, "", "");
    let node = "---\n{apiVersion: v1, kind: Node, metadata: {name: n}, status: {nodeInfo: {kubeletVersion: v1.33.1}}}";
    let refused = ["No node to launch", "ProvisionerNotReady", "AL2 has no image for Kubernetes 1.33"];
    run("plan - --kubernetes-version 1.33", &old).ends(3, &refused);
    run("plan -", &(old.clone() + node)).ends(3, &refused);
    run("plan - --kubernetes-version 1.32", &(old.clone() + node)).ends(0, &["Launch 1 node"]);
    // The version is only assumed here.
    run("plan -", &old).ends(0, &["Launch 1 node", "NoImage"]);
}

#[test]
fn linux_nodes_that_are_planned_without_any_daemon_set_get_a_warning() {
    let warned = |manifests: &[&str]| warns(&plan("", manifests), "NoDaemonSets", "Input");
    assert!(warned(&[&linux(), &app(8, "", "")]));
    assert!(!warned(&[&linux(), &app(8, "", ""), &agent("", "")]));
    assert!(!warned(&[&linux(), &windows("", ""), &app(8, "", ON_WINDOWS)]));
}
