//! `mullion cost`, `mullion explain`, and the breakdowns of `plan` and `status`.

use serde_json::{Value, json};

use crate::support::*;

const LATER: &str = "--now 2100-01-01T00:00:00Z";

fn micros(price: &Value) -> i64 {
    (price.as_f64().unwrap() * 1e6).round() as i64
}

fn sum(list: &Value, field: &str) -> i64 {
    list.as_array().unwrap().iter().map(|item| micros(&item[field])).sum()
}

/// The JSON of a command on the example of a running cluster, with more manifests.
fn of_example(command: &str, more: &str) -> Value {
    run(&format!("{command} - -o json {LATER}"), &(example(RUNNING_CLUSTER) + more)).json()
}

#[test]
fn the_parts_add_up_to_the_fleet_that_plan_and_status_show() {
    for more in [String::new(), commitment("plan", "usdPerHour: 0.31, discountPercent: 27")] {
        let fleet = of_example("plan", &more)["fleet"].clone();
        assert_eq!(micros(&fleet["hourlyPrepaid"]) > 0, !more.is_empty());
        assert_eq!(of_example("status", &more)["fleet"]["hourlyPrice"], fleet["hourlyPrice"]);
        for by in ["namespace", "provisioner", "label:app"] {
            let split = of_example(&format!("cost --by {by}"), &more);
            let (rows, total) = (&split["rows"], &split["total"]);
            assert_eq!((&total["hourlyPrice"], &total["prepaid"]), (&fleet["hourlyPrice"], &fleet["hourlyPrepaid"]));
            for column in ["hourlyPrice", "compute", "licence", "disks", "idle", "prepaid"] {
                assert_eq!(sum(rows, column), micros(&total[column]), "{column} by {by}");
            }
            assert_eq!(
                ["compute", "licence", "disks"].map(|part| sum(rows, part)).iter().sum::<i64>(),
                sum(rows, "hourlyPrice")
            );
        }
    }
}

#[test]
fn a_pod_pays_for_its_share_and_the_licence_and_the_idle_part_stand_apart() {
    let manifests = pool("windows", "Windows2022", "m5.xlarge", "") + &app(1, "cpu: 1, memory: 1Gi", ON_WINDOWS);
    let split = run("cost - -o json", &manifests).json();
    assert_eq!(each(&split["rows"], "name"), ["default", "(idle)"]);
    assert_eq!(
        json!([split["planned"], split["total"]["compute"], split["total"]["licence"]]),
        json!([true, 0.192, 0.184])
    );
    // It has one of the three and a half vCPUs that pods can have.
    assert_eq!(micros(&split["rows"][0]["licence"]), 184_000 * 2 / 7);
    run("cost -", &manifests).ends(0, &["Planned fleet", "LICENCE", "(idle)", "Total"]);
}

#[test]
fn a_label_is_the_pods_or_its_namespaces_and_stays_text_in_a_spreadsheet() {
    let pod = |name: &str, labels: &str| {
        let metadata = format!("{{name: {name}, namespace: shop, labels: {{{labels}}}}}");
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{{name: main}}]}}}}\n")
    };
    let namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: '007'}}}\n";
    let manifests =
        [&pool("linux", "AL2023", "", ""), namespace, &pod("a", ""), &pod("b", "team: '=SUM(1,2)'")].concat();
    run("cost - --by label:team -o csv", &manifests).ends(0, &["label:team,pods,", "\n'007,1,", "\n\"'=SUM(1,2)\",1,"]);
    run("cost - --by team", &manifests).ends(2, &["label:team"]);
}

#[test]
fn the_comparison_is_broken_down_and_its_parts_add_up() {
    let fleet = &of_example("plan", "")["fleet"];
    let (now, fresh) = (micros(&fleet["inPools"]["hourlyPrice"]), micros(&fleet["fresh"]["hourlyPrice"]));
    assert_eq!((sum(&fleet["byPool"], "hourlyPrice"), sum(&fleet["presentNodes"], "hourlyPrice")), (now, now));
    assert_eq!((sum(&fleet["byPool"], "freshHourlyPrice"), sum(&fleet["freshNodes"], "hourlyPrice")), (fresh, fresh));
    assert_eq!(micros(&fleet["saving"]["fromPacking"]) + micros(&fleet["saving"]["fromOtherTypes"]), now - fresh);
}

#[test]
fn the_resource_that_binds_a_node_is_named() {
    let cases = [
        ("AL2023", app(1, "cpu: 1", ""), "cpu"),
        ("AL2023", app(1, "memory: 4Gi", ""), "memory"),
        ("AL2023", app(1, "ephemeral-storage: 12Gi", ""), "ephemeral-storage"),
        ("AL2023", app(20, "cpu: 1m", ""), "pods"),
        ("Windows2022", app(9, "cpu: 1m", ON_WINDOWS), "vpc.amazonaws.com/PrivateIPv4Address"),
    ];
    for (family, pods, resource) in cases {
        assert_eq!(plan("", &[&pool("pool", family, "m5.large", ""), &pods])["nodes"][0]["boundBy"], resource);
    }
}

#[test]
fn the_report_is_one_page_in_which_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("plan.html");
    let waiting = pool("other", "Windows2022", "", "")
        + &app(1, "cpu: 1", "nodeSelector: {kubernetes.io/os: windows, team: '<script>'}");
    run(&format!("plan - --report {}", page.display()), &(example(RUNNING_CLUSTER) + &waiting)).ends(3, &[]);
    let html = std::fs::read_to_string(page).unwrap();
    assert!(html.contains("The fresh nodes") && html.contains("&lt;script&gt;"), "{html}");
    assert!(!html.contains("<script") && !html.contains("src="), "{html}");
    run(&format!("plan {RUNNING_CLUSTER} --report no/such/folder.html"), "").ends(1, &["no/such/folder.html"]);
}

#[test]
fn a_node_is_explained_with_its_runners_up() {
    let plan = of_example("plan", "");
    let going = plan["disruptions"][0]["remove"][0].as_str().unwrap();
    let words = ["Why it exists", "Why this type", "this node", "USD/HOUR", "When it will go"];
    run(&format!("explain node/{going} {RUNNING_CLUSTER} {LATER}"), "").ends(0, &words);
    let idle = example(RUNNING_CLUSTER).replace("enabled: true", "enabled: false");
    run(&format!("explain node/{going} - {LATER}"), &idle).ends(0, &["Why it is still here"]);
    run(&format!("explain node/other {RUNNING_CLUSTER}"), "").ends(1, &["there is no node other"]);
    run(&format!("explain other {RUNNING_CLUSTER}"), "").ends(2, &["node/NAME"]);
}

#[test]
fn a_pod_is_told_where_it_would_go_or_why_it_waits() {
    let with = |requests| pool("linux", "AL2023", "m5.large", "") + &app(1, requests, "");
    run("explain pod/app-0 -", &with("cpu: 1")).ends(0, &["Where it would go", "linux", "m5.large"]);
    run("explain pod/default/app-0 -", &with("cpu: 3")).ends(0, &["Why it has no place", "cpu"]);
    run("explain pod/app -", &with("cpu: 1")).ends(1, &["default/app-0"]);
}
