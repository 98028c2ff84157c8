//! Commitments, reservations and other prices, in the controller and on the bill.

use super::*;

fn either(more: &str) -> String {
    pool("linux", "AL2023", "m5.xlarge, m5a.xlarge", more)
}

fn types(played: &Played) -> Vec<&str> {
    let mut types = each(&played.timeline["instances"], "instanceType");
    types.sort_unstable();
    types
}

#[test]
fn a_commitment_is_filled_across_batches_and_taken_off_the_bill() {
    let manifests = [either(""), deployment("web", "3"), reserved_instances("bought", 4, "m5.xlarge")].concat();
    let played = play("", &[&manifests], "0,default/web,3 10,default/web,6 3600,default/web,6");
    assert_eq!(types(&played), [["m5.xlarge"; 4].as_slice(), &["m5a.xlarge"; 2]].concat());
    assert!((number(&played.summary["prepaid"]) - 4.0 * 0.192).abs() < 0.02, "{:#}", played.summary);
    assert!((number(&played.summary["billParts"]["instances"]) - 2.0 * 0.172).abs() < 0.02, "{:#}", played.summary);
}

#[test]
fn a_prepaid_node_is_kept_until_the_commitment_ends() {
    let pool = pool("linux", "AL2023", "m5.xlarge, m5.large", "consolidation: {enabled: true}");
    let bought =
        reserved_instances("bought", 1, "m5.xlarge").replace("instances:", "endTime: 2030-01-01T02:00:00Z, instances:");
    let played = play(
        "--now 2030-01-01T00:00:00Z",
        &[&pool, &deployment("web", "1"), &bought],
        "0,default/web,1 14400,default/web,1",
    );
    assert_eq!(each(&played.timeline["instances"], "instanceType"), ["m5.xlarge", "m5.large"]);
    assert!(number(&played.instances()[1]["created"]) >= 7200.0, "{:#}", played.timeline["instances"]);
    assert!((number(&played.summary["prepaid"]) - 2.0 * 0.192).abs() < 0.01, "{:#}", played.summary);
}

#[test]
fn a_reservation_is_filled_across_batches_and_no_further() {
    let played = play(
        "",
        &[&reserving(Some("availableInstances: 2")), &deployment("web", "3")],
        "0,default/web,1 10,default/web,4 3600,default/web,4",
    );
    assert_eq!(types(&played), ["m5.xlarge", "m5.xlarge", "m5a.xlarge", "m5a.xlarge"]);
    assert!((number(&played.summary["prepaid"]) - 2.0 * 0.192).abs() < 0.02, "{:#}", played.summary);
}

#[test]
fn fewer_vcpus_lower_the_licence() {
    let (windows, pods) =
        (pool("windows", "Windows2022", "r5.2xlarge", ""), app(1, "cpu: 1, memory: 50Gi", ON_WINDOWS));
    let licence = |pool: &str| {
        number(&play("", &[pool, &pods], "0,default/app,1 3600,default/app,1").summary["billParts"]["licences"])
    };
    assert!((licence(&windows) - 4.0 * licence(&optimizing(&windows))).abs() < 0.01);
}

#[test]
fn an_overlays_price_is_planned_by_and_billed() {
    let overlay = price_overlay("m5.xlarge", "price: '0.05'");
    let played = play("", &[&either(""), &deployment("web", "3"), &overlay], "0,default/web,1 3600,default/web,1");
    assert_eq!(types(&played), ["m5.xlarge"]);
    assert!((number(&played.summary["billParts"]["instances"]) - 0.05).abs() < 0.005, "{:#}", played.summary);
}
