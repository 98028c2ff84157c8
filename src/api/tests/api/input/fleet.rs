//! Nodes join their pools and get their prices, and budgets get their status.

use mullion_model::{Node, NodeState, Price};

use super::*;

const M5_LARGE: &str = "node.kubernetes.io/instance-type: m5.large, beta.kubernetes.io/os: windows";

fn node_text(labels: &str, rest: &str) -> String {
    object("v1", "Node", &format!("name: n, creationTimestamp: 2026-01-01T00:00:00Z, labels: {{{labels}}}"), rest)
}

fn node(labels: &str, rest: &str, others: &str) -> Node {
    Node::clone(&snapshot(format!("{POOL}{}{others}", node_text(labels, rest))).nodes[0])
}

#[test]
fn a_node_belongs_to_the_pool_that_any_of_the_three_labels_names() {
    for label in ["mullion.sh/provisioner", "karpenter.sh/provisioner-name", "karpenter.sh/nodepool"] {
        let node = node(&format!("{label}: windows, {M5_LARGE}"), "", "");
        assert_eq!((node.pool.as_deref(), node.price), (Some("windows"), Some(Price::from_micros(188_000))));
        assert!(node.disk_price > Price::ZERO);
    }
    assert_eq!(node("karpenter.sh/nodepool: other", "", "").pool, None);
}

#[test]
fn spot_nodes_have_spot_prices_and_a_node_without_a_price_is_mentioned() {
    for label in ["karpenter.sh/capacity-type: spot", "eks.amazonaws.com/capacityType: SPOT"] {
        assert_eq!(node(&format!("{label}, {M5_LARGE}"), "", "").price, Some(Price::from_micros(94_000)));
    }
    assert_eq!(warning_codes(format!("{POOL}{}", node_text("mullion.sh/provisioner: windows", ""))), ["NodeNotPriced"]);
}

#[test]
fn a_nodes_state_follows_its_condition_and_taints() {
    let ready = |status| format!("status: {{conditions: [{{type: Ready, status: '{status}'}}]}}");
    let leaving = "spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}".to_owned();
    let states = [String::new(), ready("True"), ready("Unknown"), leaving].map(|rest| node("", &rest, "").state);
    assert_eq!(states, [NodeState::Ready, NodeState::Ready, NodeState::NotReady, NodeState::Leaving]);
    assert!(node("", "spec: {unschedulable: true}", "").cordoned);
}

#[test]
fn what_a_sketch_of_a_node_leaves_out_comes_from_its_type_but_a_kubelet_is_believed() {
    let labels = format!("mullion.sh/provisioner: windows, {M5_LARGE}");
    let sketch = node(&labels, "status: {allocatable: {cpu: 1}}", "").allocatable;
    assert_eq!((sketch.cpu, sketch.addresses), (1000, 9));
    assert_eq!(node(&labels, "status: {allocatable: {cpu: 1}, nodeInfo: {}}", "").allocatable.addresses, 0);
}

#[test]
fn a_node_is_quiet_since_its_last_pod_came_and_has_its_drivers_limits() {
    let newcomer = pod("name: p, creationTimestamp: 2026-01-05T08:30:00Z", "nodeName: n");
    let limits =
        object("storage.k8s.io/v1", "CSINode", "name: n", "spec: {drivers: [{name: d, allocatable: {count: 25}}]}");
    let node = node("", "", &(newcomer + &limits));
    assert_eq!((node.quiet_since.to_string().as_str(), node.volume_limits["d"]), ("2026-01-05T08:30:00Z", 25));
}

#[test]
fn with_drift_enabled_a_node_that_its_pool_no_longer_allows_is_to_be_replaced() {
    let wish = |setting: &str, instance_type: &str| {
        let labels = format!("mullion.sh/provisioner: windows, node.kubernetes.io/instance-type: {instance_type}");
        let pool = POOL.replace("  providerRef", &format!("  {setting}\n  providerRef"));
        snapshot(pool + &node_text(&labels, "")).nodes[0].replacement.clone().map(|wish| wish.message)
    };
    assert!(wish("drift: {enabled: true}", "c5.large").unwrap().ends_with("instance-type=m5.large"));
    assert_eq!((wish("drift: {enabled: true}", "m5.large"), wish("", "c5.large")), (None, None));
}

#[test]
fn a_booting_machine_counts_as_capacity() {
    let rest = "spec: {provisioner: windows, allocatable: {cpu: 1500m}}, \
        status: {instance: {id: i-1, imageId: a, subnetId: s, hourlyMicroDollars: 150000}}";
    let snapshot = snapshot(format!("{POOL}{}", object("mullion.sh/v1alpha1", "Machine", "name: windows-1", rest)));
    let node = &snapshot.nodes[0];
    assert_eq!((node.state, node.pool.as_deref(), node.allocatable.cpu), (NodeState::Booting, Some("windows"), 1500));
    assert_eq!(node.price, Some(Price::from_micros(150_000)));
}

#[test]
fn what_a_partial_dump_lacks_is_mentioned() {
    let daemon = pod("name: p, ownerReferences: [{kind: DaemonSet, name: logs}]", "nodeName: gone");
    assert_eq!(warning_codes(&daemon), ["MissingDaemonSet", "MissingNode"]);
    assert!(snapshot(daemon).pods.is_empty());
}

#[test]
fn a_budget_allows_what_its_status_says_or_else_what_its_controller_would() {
    let running = node_text("", "") + &workload("Deployment", "replicas: 5", "nodeName: n");
    for (metadata, rule, status, allowed) in [
        ("", "minAvailable: 3", "", 2),
        ("", "minAvailable: 50%", "", 2),
        ("", "maxUnavailable: 30%", "", 2),
        ("", "maxUnavailable: 0", "", 0),
        ("", "maxUnavailable: 1", "disruptionsAllowed: 0, expectedPods: 0", 1),
        ("", "maxUnavailable: 1", "disruptionsAllowed: 0", 0),
        ("generation: 2", "maxUnavailable: 1", "disruptionsAllowed: 4, observedGeneration: 2", 4),
        ("generation: 2", "maxUnavailable: 1", "disruptionsAllowed: 4, observedGeneration: 1", 0),
    ] {
        let rest = format!("spec: {{{rule}, selector: {{matchLabels: {{app: web}}}}}}, status: {{{status}}}");
        let budget = object("policy/v1", "PodDisruptionBudget", &format!("name: b, {metadata}"), &rest);
        assert_eq!(snapshot(budget + &running).pod_budgets[0].allowed, allowed, "{rule} {status}");
    }
}

#[test]
fn a_budget_that_is_met_lets_a_pod_go_that_is_not_ready() {
    let running = node_text("", "") + &workload("Deployment", "replicas: 2", "nodeName: n");
    for (rule, status, allows) in [
        (2, "", true),
        (3, "", false),
        (2, "disruptionsAllowed: 0, currentHealthy: 2, desiredHealthy: 2", true),
        (2, "disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 2", false),
    ] {
        let rest = format!("spec: {{minAvailable: {rule}, selector: {{}}}}, status: {{{status}}}");
        let budget = object("policy/v1", "PodDisruptionBudget", "name: b", &rest);
        assert_eq!(snapshot(budget + &running).pod_budgets[0].allows_unready, allows, "{rule} {status}");
    }
}

#[test]
fn each_budget_without_a_status_counts_just_the_pods_that_it_selects() {
    let labels = ["app: db, shard: a", "app: db, shard: a", "app: db, shard: b", "app: db", "app: web"];
    let member = |(index, labels)| pod(&format!("name: p{index}, labels: {{{labels}}}"), "nodeName: n");
    let running = node_text("", "") + &String::from_iter(labels.iter().enumerate().map(member));
    for (selector, pods) in [
        ("matchLabels: {app: db, shard: a}", 2),
        ("matchLabels: {app: web, shard: a}", 0),
        ("matchExpressions: [{key: shard, operator: In, values: [b, a, b]}]", 3),
        ("matchExpressions: [{key: shard, operator: Exists}]", 3),
        ("matchExpressions: [{key: shard, operator: NotIn, values: [a]}]", 3),
        ("", 5),
    ] {
        let budget = |metadata| {
            object("policy/v1", "PodDisruptionBudget", metadata, &format!("spec: {{selector: {{{selector}}}}}"))
        };
        let text = budget("name: a") + &budget("name: b") + &budget("name: c, namespace: other") + &running;
        let allowed = Vec::from_iter(snapshot(text).pod_budgets.iter().map(|budget| budget.allowed));
        assert_eq!(allowed, [pods, pods, 0], "{selector}");
    }
}

#[test]
fn what_the_controller_has_learnt_is_read_from_a_stored_provisioner() {
    let recipe = crate::support::recipe(&POOL.split("---\n").map(crate::support::yaml).collect::<Vec<_>>());
    let mut learnt = mullion_api::Learnt::default();
    let equipped = node(M5_LARGE, "status: {capacity: {example.com/dongle: 3}}", "");
    learnt.update(&recipe, &crate::support::offline(), [(&equipped, None)]);
    let status = format!("status: {{learnt: {}}}\n---", serde_json::to_string(&learnt).unwrap());
    let dump = POOL.replacen("name: windows", &format!("name: windows, {STORED}"), 1).replace("---", &status);
    assert_eq!(snapshot(dump).pools[0].shapes[0].allocatable.get("example.com/dongle"), 3);
}
