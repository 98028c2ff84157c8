//! Commitments, capacity reservations, `optimizeCpus` and adjusted prices, in `mullion plan`.

use serde_json::{Value, json};

use crate::support::*;

fn m5_or_m5a() -> String {
    pool("linux", "AL2023", "m5.xlarge, m5a.xlarge", "")
}

/// Pods that each take one of those, and a DaemonSet.
fn for_nodes(count: u32) -> String {
    app(count, "cpu: 3", "") + &agent("cpu: 100m", "")
}

fn types(plan: &Value) -> Vec<&str> {
    let mut types = each(&plan["nodes"], "instanceType");
    types.sort_unstable();
    types
}

fn price(plan: &Value) -> f64 {
    plan["hourlyPrice"].as_f64().unwrap()
}

#[test]
fn four_committed_nodes_are_launched_and_the_rest_is_the_cheaper_type() {
    let manifests = [m5_or_m5a(), for_nodes(6), reserved_instances("bought", 4, "m5.xlarge")];
    let plan = plan("", &[&manifests.concat()]);
    assert_eq!(types(&plan), [["m5.xlarge"; 4].as_slice(), &["m5a.xlarge"; 2]].concat());
    assert_eq!(json!([plan["hourlyPrice"], plan["warnings"]]), json!([0.344, []]));
    run("plan -", &manifests.concat()).ends(0, &["Commitment bought"]);
}

#[test]
fn a_commitment_counts_until_its_end() {
    let manifests = [m5_or_m5a(), for_nodes(1), commitment("bought", "instances: 1, endTime: 2027-06-30")].concat();
    assert_eq!(plan("--now 2027-06-29T23:59:59Z", &[&manifests])["hourlyPrice"], 0.0);
    let later = plan("--now 2027-06-30T00:00:00Z", &[&manifests]);
    assert_eq!((price(&later), each(&later["warnings"], "code")), (0.172, vec!["CommitmentEnded"]));
}

#[test]
fn a_savings_plan_is_read_as_numbers_or_as_text() {
    for spec in ["usdPerHour: 0.258, discountPercent: 25", "usdPerHour: '0.258', discountPercent: 25.0%"] {
        assert_eq!(price(&plan("", &[&m5_or_m5a(), &for_nodes(3), &commitment("plan", spec)])), 0.172, "{spec}");
    }
}

#[test]
fn a_malformed_commitment_is_refused_with_its_line_and_field() {
    let spot = "instances: 1, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]";
    let cases = [
        ("", "needs either instances"),
        ("instances: 0", "spec.instances"),
        ("instances: -1", "spec.instances"),
        ("instance: 4", "instances"),
        ("instances: 1, usdPerHour: 1", "spec.usdPerHour"),
        ("usdPerHour: 1", "spec.discountPercent"),
        ("usdPerHour: lots, discountPercent: 20", "spec.usdPerHour"),
        ("usdPerHour: -1, discountPercent: 20", "spec.usdPerHour"),
        ("usdPerHour: 1, discountPercent: 100", "spec.discountPercent"),
        ("instances: 1, endTime: 30/06/2027", "spec.endTime"),
        (spot, "spec.requirements[0]"),
    ];
    for (spec, words) in cases {
        run("validate -", &commitment("bought", spec)).ends(1, &[":5", words]);
    }
}

#[test]
fn commitments_that_overlap_or_match_nothing_are_warned_of_and_stop_nothing() {
    let commitments = [("a", "m5.xlarge"), ("b", "m5.xlarge"), ("c", "m5.xlrage")];
    let commitments = commitments.map(|(name, instance_type)| reserved_instances(name, 1, instance_type)).concat();
    let plan = plan("", &[&m5_or_m5a(), &for_nodes(3), &commitments]);
    assert_eq!(types(&plan), ["m5.xlarge", "m5.xlarge", "m5a.xlarge"]);
    assert_eq!(each(&plan["warnings"], "code"), ["CommitmentsOverlap", "CommitmentMatchesNothing"]);
}

#[test]
fn reservations_are_those_of_the_templates_status() {
    let unknown = plan("", &[&reserving(None), &for_nodes(2)]);
    assert_eq!(
        (types(&unknown), each(&unknown["warnings"], "code")),
        (vec!["m5a.xlarge"; 2], vec!["ReservationsNotKnown"])
    );
    let known = plan("", &[&reserving(Some("availableInstances: 1")), &for_nodes(2)]);
    assert_eq!((types(&known), price(&known)), (vec!["m5.xlarge", "m5a.xlarge"], 0.172));
    run("plan -", &(reserving(Some("availableInstances: 1")) + &for_nodes(2))).ends(0, &["reserved", "cr-01"]);
}

#[test]
fn fewer_vcpus_make_memory_bound_windows_pods_cheaper() {
    let pods = app(200, "cpu: 250m, memory: 4Gi", ON_WINDOWS);
    let windows = pool("windows", "Windows2022", "", "");
    let (usual, optimized) = (plan("", &[&windows, &pods]), plan("", &[&optimizing(&windows), &pods]));
    assert!(price(&optimized) <= 0.85 * price(&usual), "{} against {}", price(&optimized), price(&usual));
    assert_eq!(optimized["unplaced"], json!([]));
    let nodes = optimized["nodes"].as_array().unwrap();
    let node = nodes.iter().find(|node| node["labels"]["mullion.sh/active-vcpus"].is_string()).unwrap();
    assert_eq!(node["labels"]["mullion.sh/active-vcpus"], node["labels"]["karpenter.k8s.aws/instance-cpu"]);
}

#[test]
fn a_limit_counts_active_vcpus_and_a_reserved_instance_keeps_them_all() {
    let pods = app(2, "cpu: 1, memory: 50Gi", ON_WINDOWS);
    let windows = |more| optimizing(&pool("windows", "Windows2022", "r5.2xlarge", more));
    let vcpus = |manifests: &[&str]| {
        let nodes = plan("", manifests)["nodes"].as_array().unwrap().clone();
        Vec::from_iter(nodes.iter().map(|node| node["labels"]["karpenter.k8s.aws/instance-cpu"].clone()))
    };
    assert_eq!(vcpus(&[&windows("limits: {resources: {cpu: 4}}"), &pods]), ["2", "2"]);
    let committed = vcpus(&[&windows(""), &pods, &reserved_instances("bought", 1, "r5.2xlarge")]);
    assert!(committed.contains(&json!("8")) && committed.contains(&json!("2")), "{committed:?}");
}

#[test]
fn a_sheet_adjusts_some_prices_and_leaves_the_rest() {
    let adjusted = |rows: &str| {
        let sheet = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&sheet, format!("instance_type,os,capacity_type,usd_per_hour\n{rows}")).unwrap();
        run(&format!("plan - -o json --adjust-prices {}", sheet.path().display()), &(m5_or_m5a() + &for_nodes(1)))
    };
    let cases = [
        ("m5.xlarge,linux,on-demand,0.1", "m5.xlarge", 0.1),
        ("m5.*,,,-25%", "m5.xlarge", 0.144),
        ("m5.*,windows,,-25%", "m5a.xlarge", 0.172),
        ("*,,,-50%\r\nm5a.*,,,+10%\r\n", "m5.xlarge", 0.096),
    ];
    for (rows, instance_type, hourly) in cases {
        let plan = adjusted(rows).json();
        assert_eq!((types(&plan), price(&plan)), (vec![instance_type], hourly), "{rows}");
    }
    adjusted("m5.xlrage,,,0.1").ends(0, &["NothingAdjusted"]);
    adjusted("m5.xlarge,,,0.1\nm5.large,,,cheap").ends(1, &[":3", "cheap"]);
}

#[test]
fn an_overlay_sets_or_adjusts_a_price() {
    for (spec, hourly) in
        [("price: '0.05'", 0.05), ("priceAdjustment: -50%", 0.096), ("priceAdjustment: '-0.1'", 0.092)]
    {
        let plan = plan("", &[&m5_or_m5a(), &for_nodes(1), &price_overlay("m5.xlarge", spec)]);
        assert_eq!((types(&plan), price(&plan), &plan["warnings"]), (vec!["m5.xlarge"], hourly, &json!([])));
    }
}
