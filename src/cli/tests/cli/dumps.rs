//! `mullion plan` on what a cluster has stored: its prices, its fresh packing, and the drift that a change would cause.

use serde_json::{Value, json};

use crate::support::*;

const STORED: &str = "uid: u, resourceVersion: '7'";
const IMAGE: &str = "Windows_Server-2022-English-Core-EKS_Optimized-1.34-2025.06.14";

fn node(name: &str, zone: &str, labels: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Node, metadata: {{name: {name}, creationTimestamp: 2025-01-01T00:00:00Z, \
         labels: {{topology.kubernetes.io/zone: us-east-1{zone}, kubernetes.io/arch: amd64, {labels}}}}}, \
         status: {{allocatable: {{cpu: 1500m, memory: 5Gi}}}}}}\n"
    )
}

fn running(name: &str, cpu: &str, spec: &str) -> String {
    let spec = format!("nodeName: ours, containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}], {spec}");
    let owner = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: a, uid: a, controller: true}]";
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, labels: {{app: a}}, {owner}}}, spec: {{{spec}}}}}\n"
    )
}

/// A Windows m5.large with its Machine, which records this price, and a pod that needs all of it.
fn windows_node(micro_dollars: u32) -> String {
    let labels = "mullion.sh/provisioner: windows, node.kubernetes.io/instance-type: m5.large, kubernetes.io/os: windows, \
                  kubernetes.io/arch: amd64, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/windows-build: 10.0.20348";
    let machine = format!(
        "---\n{{apiVersion: mullion.sh/v1alpha1, kind: Machine, metadata: {{name: m, labels: {{{labels}}}}}, \
         spec: {{provisioner: windows, template: windows}}, status: {{nodeName: ours, securityGroupIds: [sg-1], \
         conditions: [{{type: Usable, status: 'True'}}], \
         instance: {{id: i-1, imageId: ami-1, subnetId: subnet-1, hourlyMicroDollars: {micro_dollars}}}}}}}\n"
    );
    node("ours", "a", labels) + &machine + &running("iis", "1", ON_WINDOWS)
}

#[test]
fn the_present_fleet_and_what_could_replace_it_are_priced_from_one_list() {
    let pool = pool("windows", "Windows2022", "m5.large", "consolidation: {enabled: true}");
    for recorded in [150_000, 250_000] {
        let input = pool.clone() + &windows_node(recorded);
        let plan = plan("", &[&input]);
        let fleet = &plan["fleet"];
        assert_eq!((&fleet["hourlyPrice"], &plan["disruptions"]), (&fleet["fresh"]["hourlyPrice"], &json!([])));
        let difference = fleet["recordedHourlyPrice"].as_f64().unwrap() - fleet["hourlyPrice"].as_f64().unwrap();
        assert_eq!((difference * 1e6).round(), f64::from(recorded) - 188_000.0);
        let table = run("plan -", &input).ends(0, &["At the prices recorded at launch"]).stdout;
        assert!(!table.contains("% more") && !table.contains("% less"), "{table}");
    }
}

#[test]
fn the_pods_that_a_fresh_packing_cannot_place_are_named_with_their_reasons() {
    let input = pool("windows", "Windows2022", "m5.large", "limits: {resources: {cpu: 1}}") + &windows_node(188_000);
    let fresh = &plan("", &[&input])["fleet"]["fresh"];
    assert_eq!((&fresh["unplaced"], each(&fresh["unplacedPods"], "pod")), (&json!(1), vec!["default/iis"]));
    run("plan -", &input).ends(0, &["no place for 1 pod", "default/iis (LimitExceeded)"]);
}

#[test]
fn a_fresh_packing_does_not_use_a_gap_that_parts_pods_which_must_be_together() {
    let together = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                    [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: a}}}]}}";
    let zonal = format!("{together}, nodeSelector: {{topology.kubernetes.io/zone: us-east-1c}}");
    let nodes = node("ours", "c", "mullion.sh/provisioner: linux") + &node("theirs", "b", "kubernetes.io/os: linux");
    let pods = running("free", "1", together) + &running("zonal", "100m", &zonal);
    let fresh = &plan("", &[&pool("linux", "AL2023", "", ""), &nodes, &pods])["fleet"]["fresh"];
    assert_eq!((&fresh["nodes"], &fresh["unplacedPods"]), (&json!(1), &json!([])));
}

/// The plan for a cluster whose template has `old` in its spec, beside a file that has `new`.
fn revised(old: &str, new: &str, image_name: &str) -> Value {
    let template = |more: &str| {
        let plain = pool("windows", "Windows2022", "m5.large", "drift: {enabled: true}");
        let overridden = |field: &str| more.contains(field.split(':').next().unwrap());
        let fields = ["amiFamily: Windows2022,", "subnetSelector: {a: b},", "securityGroupSelector: {a: b}"];
        let text = fields.into_iter().filter(|it| overridden(it)).fold(plain, |text, field| text.replace(field, ""));
        if more.is_empty() { text } else { text.replace("role:", &format!("{more}, role:")) }
    };
    let stored = template(old).replace("metadata: {", &format!("metadata: {{{STORED}, "));
    let status = format!("status: {{amis: [{{id: ami-1, name: '{image_name}'}}]}}\n");
    plan("", &[&template(new), &stored, &status, &windows_node(188_000)])
}

#[test]
fn a_template_that_would_give_a_node_another_image_subnet_or_group_drifts_it() {
    let pinned = "amiRelease: 2025.06.14";
    for (old, new, words) in [
        ("", "edition: Full", "the newest release of Windows2022 Full"),
        ("", "amiRelease: 2025.01.01", "release 2025.01.01"),
        (pinned, "amiRelease: 2025.07.01", "release 2025.07.01"),
        (pinned, "", "the newest release"),
        ("", "amiFamily: Windows2019", "Windows2019"),
        ("", "amiSelector: {aws-ids: ami-2}", "it runs ami-1"),
        ("", "subnetSelector: {aws-ids: subnet-2}", "its subnet subnet-1"),
        ("", "securityGroupSelector: {aws-ids: 'sg-1,sg-2'}", "sg-1, sg-2"),
    ] {
        for image_name in [IMAGE, ""] {
            let plan = revised(old, new, image_name);
            let said = format!("{}{}", plan["disruptions"], plan["warnings"]);
            assert!(said.contains(words), "{old} to {new}: {said}");
            assert!(new.contains("2019") || each(&plan["disruptions"], "reason") == ["Drifted"], "{new}: {said}");
        }
    }
}

#[test]
fn a_template_that_selects_what_a_node_has_drifts_nothing_and_one_in_doubt_gets_a_warning() {
    for (new, is_in_doubt) in [
        ("", false),
        ("edition: Core", false),
        ("amiFamily: Windows", false),
        ("amiRelease: 2025.06.14", false),
        ("amiSelector: {aws-ids: ami-1}, subnetSelector: {aws-ids: 'subnet-1,subnet-2'}", false),
        ("amiSelector: {team: a}", true),
        ("subnetSelector: {team: a}", true),
    ] {
        let plan = revised("", new, IMAGE);
        let warns = each(&plan["warnings"], "code").contains(&"DriftUnknown");
        assert_eq!((&plan["disruptions"], warns), (&json!([]), is_in_doubt), "{new}");
    }
}
