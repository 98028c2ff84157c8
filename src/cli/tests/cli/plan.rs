//! `mullion plan`: its JSON, its table, its flags and its exit status.

use serde_json::json;

use crate::support::*;

fn windows() -> String {
    pool("windows", "Windows2022", "m5.large", "")
}

#[test]
fn the_json_has_every_field_of_the_contract() {
    let plan = plan("--zones us-east-1a", &[&windows(), &app(1, "cpu: 1", ON_WINDOWS)]);
    let node = &plan["nodes"][0];
    let fields = ["provisioner", "instanceType", "zone", "capacityType", "hourlyPrice", "pods"].map(|key| &node[key]);
    assert_eq!(json!(fields), json!(["windows", "m5.large", "us-east-1a", "on-demand", 0.188, ["default/app-0"]]));
    assert_eq!(json!([node["allocatable"]["cpu"], node["allocatable"]["memory"]]), json!(["1500m", "5029Mi"]));
    assert_eq!(node["labels"]["node.kubernetes.io/windows-build"], "10.0.20348");
    assert_eq!(json!([plan["unplaced"], plan["disruptions"], plan["hourlyPrice"]]), json!([[], [], 0.188]));
    assert!(plan["warnings"].is_array() && plan["pricesEstimatedAsOf"].is_string());
}

#[test]
fn the_table_gives_hourly_and_monthly_prices_and_calls_estimates_estimates() {
    let input = windows() + &app(1, "cpu: 1", ON_WINDOWS);
    run("plan -", &input)
        .ends(0, &["windows 2022", "m5.large", "$0.188 an hour, $137.24 a month", "estimates", "of 20"]);
    assert!(!run("plan - --prices docs/examples/prices.csv", &input).ends(0, &["0.188"]).stdout.contains("estimate"));
}

#[test]
fn unplaced_pods_give_status_3_and_are_reported_once_in_the_same_words() {
    let input = windows() + &app(50, "cpu: 64", ON_WINDOWS);
    let unplaced = &run("plan - -o json", &input).ends(3, &[]).json()["unplaced"];
    let messages = each(unplaced, "message");
    assert_eq!(messages.len(), 50);
    let table = run("plan -", &input).ends(3, &["Unplaced: 50 pods", "and 47 more (InsufficientResources)"]).stdout;
    assert_eq!(table.matches(messages[0]).count(), 1);
}

#[test]
fn invalid_input_gives_status_1_with_every_error_and_no_plan() {
    let input = example(MIXED_FLEET).replacen("providerRef", "providerRf", 1).replace("3Gi", "3GB");
    let words = [
        "<stdin>:9:3",
        "  9 |   providerRf:",
        "did you mean `providerRef`?",
        "`3GB`",
        "gone.csv",
        "gone.yaml",
        "4 errors",
    ];
    assert_eq!(run("plan - gone.yaml --prices gone.csv -o json", &input).ends(1, &words).stdout, "");
}

#[test]
fn wrong_usage_gives_status_2() {
    run("plan", "").ends(2, &["PATH"]);
    for (flags, words) in [
        ("-o yaml", "table, json"),
        ("--region mars-1", "us-east-1"),
        ("--region us-east-1 --zones eu-west-1a", "not a zone of us-east-1"),
        ("--now yesterday", "--now"),
        ("--kubernetes-version new", "--kubernetes-version"),
        ("--context other", "need --cluster"),
    ] {
        run(&format!("plan {MIXED_FLEET} {flags}"), "").ends(2, &[words]);
    }
}

#[test]
fn what_a_price_sheet_does_not_list_is_not_offered() {
    let sheet = tempfile::NamedTempFile::new().unwrap();
    let rows =
        "instance_type,os,capacity_type,usd_per_hour\nr5.2xlarge,windows,on-demand,0.5\nzz9.large,linux,spot,1\n";
    std::fs::write(&sheet, rows).unwrap();
    let manifests = pool("windows", "Windows2022", "", "") + &app(1, "cpu: 100m", ON_WINDOWS);
    let plan = finish(command("plan - -o json --prices").arg(sheet.path()), &manifests).json();
    assert_eq!((each(&plan["nodes"], "instanceType"), &plan["hourlyPrice"]), (vec!["r5.2xlarge"], &json!(0.5)));
    assert!(each(&plan["warnings"], "code").contains(&"UnknownInstanceType"));
}

#[test]
fn the_region_follows_the_zones_that_are_named() {
    let zoned = "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1b]}]";
    let zone =
        |flags, more| plan(flags, &[&pool("linux", "AL2023", "", more), &app(1, "", "")])["nodes"][0]["zone"].clone();
    assert_eq!(zone("", zoned), "eu-west-1b");
    assert_eq!(zone("--zones us-west-2c", ""), "us-west-2c");
    assert_eq!(zone("--region eu-central-1 --zones b", ""), "eu-central-1b");
}

#[test]
fn the_order_of_the_input_does_not_change_a_byte() {
    let forwards = example(MIXED_FLEET);
    let backwards = forwards.rsplit("---\n").collect::<Vec<_>>().join("---\n");
    assert_eq!(run("plan - -o json", &backwards), run("plan - -o json", &forwards).ends(0, &[]));
}

#[test]
fn a_running_cluster_gets_its_price_its_moves_and_a_fresh_packing() {
    let plan = plan("", &[&example(RUNNING_CLUSTER)]);
    assert_eq!(each(&plan["disruptions"], "reason"), ["Underutilized"]);
    assert!(!plan["disruptions"][0]["remove"].as_array().unwrap().contains(&json!("node-c")));
    let fleet = &plan["fleet"];
    assert_eq!((&fleet["nodes"], &fleet["fresh"]["nodes"]), (&json!(3), &json!(1)));
    assert!(fleet["fresh"]["hourlyPrice"].as_f64() < fleet["hourlyPrice"].as_f64());
}

#[test]
fn now_decides_whether_a_quiet_period_is_over() {
    assert_eq!(plan("--now 2025-06-02T08:00:30Z", &[&example(RUNNING_CLUSTER)])["disruptions"], json!([]));
}

#[test]
fn moves_of_karpenters_nodes_are_called_hypothetical() {
    let theirs = example(RUNNING_CLUSTER).replace("mullion.sh/provisioner", "karpenter.sh/nodepool");
    run("plan -", &theirs).ends(0, &["Underutilized", "hypothetical"]);
}

#[test]
fn a_pool_that_requires_a_region_is_planned_there() {
    let region = "requirements: [{key: topology.kubernetes.io/region, operator: In, values: [eu-west-1]}]";
    let plan = plan("", &[&pool("linux", "AL2023", "", region), &app(1, "", "")]);
    assert_eq!(each(&plan["nodes"], "zone"), ["eu-west-1a"]);
}

#[test]
fn a_variable_that_a_pool_and_its_pods_both_use_stops_no_plan() {
    let ours = "labels: {cluster: '${CLUSTER_NAME}'}, taints: [{key: team, value: '${TEAM}', effect: NoSchedule}]";
    let theirs = "nodeSelector: {cluster: '${CLUSTER_NAME}'}, tolerations: [{key: team, value: '${TEAM}'}]";
    run("plan -", &(pool("linux", "AL2023", "", ours) + &app(1, "", theirs))).ends(0, &["Launch 1 node"]);
}

#[test]
fn a_pool_launches_only_where_its_own_template_has_subnets_unless_flags_say_otherwise() {
    let subnets = |zone| format!("status: {{subnets: [{{id: s, zone: {zone}}}]}}\n");
    let linux = pool("linux", "AL2023", "", "") + &subnets("us-east-1a");
    let input = linux + &windows() + &subnets("us-east-1c") + &app(1, "", ON_WINDOWS);
    for (flags, zone) in
        [("", "us-east-1c"), ("--zones us-east-1b", "us-east-1b"), ("--region eu-west-1", "eu-west-1a")]
    {
        assert_eq!(each(&plan(flags, &[&input])["nodes"], "zone"), [zone]);
    }
}

#[test]
fn a_pod_that_lacks_disk_is_pointed_at_the_mappings_unless_the_type_decides() {
    let input = pool("linux", "AL2023", "m5.large, m5d.large", "") + &app(1, "ephemeral-storage: 500Gi", "");
    run("plan -", &input).ends(3, &["blockDeviceMappings"]);
    run("plan -", &input.replace("role:", "instanceStorePolicy: RAID0, role:")).ends(3, &["type, m5d.large, has"]);
}

#[test]
fn scale_sets_the_replicas_and_refuses_what_it_cannot_find() {
    let scaler = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: app}, \
                  spec: {scaleTargetRef: {kind: Deployment, name: app}, minReplicas: 2, maxReplicas: 7}}";
    let input = windows() + &app(1, "cpu: 1", ON_WINDOWS) + scaler;
    for (flags, words) in [("", "for 2 pods"), ("--scale max", "for 7 pods"), ("--scale default/app=9", "for 9 pods")] {
        run(&format!("plan - {flags}"), &input).ends(0, &[words]);
    }
    run("validate - --scale max", &input).ends(0, &["7 pods"]);
    run("plan - --scale app=9", &input).ends(2, &["NAMESPACE/NAME=N"]);
    run("plan - --scale shop/app=9", &input).ends(1, &["no workload `shop/app`"]);
}
