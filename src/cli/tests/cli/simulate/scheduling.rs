//! Where the simulated scheduler puts pods, on nodes that Mullion does not manage.

use super::*;

/// The nodes of `count` pods of `web`, sorted, with three nodes in two zones and a pool that can add none.
fn places(count: usize, pod: &str, more: &str) -> Vec<String> {
    let nodes = node("a1", 'a', "disk: ssd") + &node("a2", 'a', "") + &node("b1", 'b', "");
    let (pool, web) = (linux("limits: {resources: {cpu: 0}}"), workload("Deployment", "web", "500m", "", pod));
    let mut places = play("", &[&pool, &nodes, &web, more], &format!("60,default/web,{count}")).each("web", "instance");
    places.sort();
    places
}

fn term(kind: &str, app: &str, key: &str) -> String {
    let term = format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

#[test]
fn pods_spread_over_nodes_until_those_are_full() {
    assert_eq!(places(3, "", ""), ["a1", "a2", "b1"]);
    assert_eq!(places(25, "", "").iter().filter(|place| *place == "null").count(), 1);
}

#[test]
fn selectors_and_taints_filter_and_preferences_score() {
    assert_eq!(places(2, "nodeSelector: {disk: ssd}", ""), ["a1", "a1"]);
    let preference = "{weight: 100, preference: {matchExpressions: [{key: disk, operator: Exists}]}}";
    let prefers =
        format!("affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{preference}]}}}}");
    assert_eq!(places(2, &prefers, ""), ["a1", "a1"]);
    let tainted =
        node("t", 'b', "gpu: x").replace("status:", "spec: {taints: [{key: gpu, effect: NoSchedule}]}, status:");
    assert_eq!(places(1, "nodeSelector: {gpu: x}", &tainted), ["null"]);
    assert_eq!(places(1, "nodeSelector: {gpu: x}, tolerations: [{key: gpu, operator: Exists}]", &tainted), ["t"]);
}

#[test]
fn anti_affinity_holds_both_ways() {
    assert_eq!(places(4, &term("podAntiAffinity", "web", "kubernetes.io/hostname"), ""), ["a1", "a2", "b1", "null"]);
    let shy = format!("nodeSelector: {{disk: ssd}}, {}", term("podAntiAffinity", "web", "topology.kubernetes.io/zone"));
    assert_eq!(places(3, "", &workload("Deployment", "shy", "1m", "", &shy)), ["b1"; 3]);
}

#[test]
fn affinity_follows_other_pods_and_the_first_of_a_group() {
    let follows = |app| term("podAffinity", app, "kubernetes.io/hostname");
    assert_eq!(places(2, &follows("db"), &running("db", "db-a", "a2", "")), ["a2", "a2"]);
    assert_eq!(places(1, &follows("db"), ""), ["null"]);
    let together = places(3, &follows("web"), "");
    assert!(together[0] == together[2] && together[0] != "null");
}

#[test]
fn a_spread_constraint_keeps_zones_level_even_when_one_is_full() {
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
        whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    let places = places(20, spread, "");
    assert_eq!(['a', 'b', 'n'].map(|zone| places.iter().filter(|place| place.starts_with(zone)).count()), [9, 8, 3]);
}

#[test]
fn a_host_port_is_open_once_on_each_node() {
    let port = "initContainers: [{name: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]";
    assert_eq!(places(4, port, ""), ["a1", "a2", "b1", "null"]);
}
