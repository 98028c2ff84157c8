//! What `convert` carries over from workloads and buffers, and what it warns of.

use serde_json::{Value, json};

use crate::support::{KARPENTER, ON_WINDOWS, agent, app, each, plan, pool, price_overlay, run};

/// A NodePool and its class; `more` goes in the pool's spec, and `class` in the class's.
fn node_pool(name: &str, alias: &str, more: &str, class: &str) -> String {
    format!(
        "---\n{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: {name}}}, spec: {{template: {{spec: \
         {{nodeClassRef: {{name: {name}}}, requirements: [{{key: node.kubernetes.io/instance-type, operator: In, \
         values: [m5.large]}}]}}}}, {more}}}}}\n---\n{{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, \
         metadata: {{name: {name}}}, spec: {{role: r, amiSelectorTerms: [{{alias: {alias}@latest}}], \
         subnetSelectorTerms: [{{id: subnet-1}}], securityGroupSelectorTerms: [{{id: sg-1}}], {class}}}}}\n"
    )
}

fn buffer(spec: &str) -> String {
    format!(
        "---\n{{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {{name: b}}, spec: {{{spec}}}}}\n"
    )
}

/// The spec of the converted Provisioner with this name.
fn spec_of(converted: &str, name: &str) -> Value {
    let objects = converted.split("---\n").map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    let mut provisioners = objects.filter(|object| object["kind"] == "Provisioner");
    provisioners.find(|object| object["metadata"]["name"] == name).unwrap()["spec"].take()
}

#[test]
fn labels_that_workloads_select_on_are_planned_with_and_kept() {
    let pools = node_pool("linux", "al2023", "", "");
    let workloads = app(1, "cpu: 1", "nodeSelector: {karpenter.k8s.aws/ec2nodeclass: linux}")
        + &agent("cpu: 300m", "nodeSelector: {karpenter.sh/initialized: 'true'}");
    let converted = run("convert -", &(pools.clone() + &workloads)).ends(0, &[]);
    assert!(!converted.stderr.contains("LabelWillChange"), "{}", converted.stderr);
    let kept = json!(["karpenter.sh/initialized", "karpenter.k8s.aws/ec2nodeclass"]);
    assert_eq!(spec_of(&converted.stdout, "linux")["karpenterLabels"], kept);
    for pools in [&pools, &converted.stdout] {
        assert_eq!(plan("", &[pools, &workloads])["nodes"][0]["requested"]["cpu"], "1300m");
    }
    assert!(spec_of(&run("convert -", &pools).stdout, "linux")["karpenterLabels"].is_null());
}

#[test]
fn a_provisioner_can_ask_for_the_pool_label_and_for_no_unknown_one() {
    let pinned = app(1, "cpu: 1", "nodeSelector: {karpenter.sh/nodepool: a}");
    let asking = |key: &str| pool("a", "AL2023", "", &format!("karpenterLabels: [{key}]")) + &pinned;
    run("plan -", &asking("karpenter.sh/nodepool")).ends(0, &[]);
    run("plan -", &asking("karpenter.sh/nodepol")).ends(1, &["spec.karpenterLabels[0]", "karpenter.sh/nodepool"]);
}

#[test]
fn a_buffer_becomes_headroom_on_the_pool_that_takes_its_pods() {
    let pools = node_pool("linux", "al2023", "weight: 9", "") + &node_pool("windows", "windows2022", "", "");
    let template = "---\n{apiVersion: v1, kind: PodTemplate, metadata: {name: t}, template: {spec: {nodeSelector: \
        {topology.kubernetes.io/zone: us-east-1b}, containers: [{name: c, resources: {requests: {cpu: 500m}}}]}}}\n";
    let workloads = app(5, "cpu: 1", ON_WINDOWS) + template;
    let (of_app, of_template) =
        ("scalableRef: {apiGroup: apps, kind: Deployment, name: app}", "podTemplateRef: {name: t}");
    let windows = |pods| ("windows", json!({"pods": pods, "requests": {"cpu": "1"}}));
    let zone = json!({"topology.kubernetes.io/zone": "us-east-1b"});
    let linux = |pods| ("linux", json!({"pods": pods, "requests": {"cpu": "500m"}, "nodeSelector": zone}));
    for (spec, (pool, entry)) in [
        (format!("{of_app}, percentage: 50"), windows(3)),
        (format!("{of_app}, percentage: 50, replicas: 4"), windows(4)),
        (format!("{of_template}, replicas: 9, limits: {{cpu: 2}}"), linux(4)),
        (format!("{of_template}, limits: {{cpu: 1200m, memory: 1Gi}}"), linux(2)),
    ] {
        let input = [pools.as_str(), &workloads, &buffer(&spec)].concat();
        let converted = run("convert -", &input).ends(0, &[]);
        assert_eq!(spec_of(&converted.stdout, pool)["headroom"], json!([entry]), "{spec}");
        assert_eq!(converted.stderr.contains("will not follow the workload"), spec.contains("scalableRef"));
        let nodes = plan("", &[&input])["nodes"].take();
        let kept: u64 = nodes.as_array().unwrap().iter().map(|node| node["headroom"].as_u64().unwrap()).sum();
        assert_eq!(kept, entry["pods"], "{spec}");
    }
}

#[test]
fn a_pool_that_gains_headroom_keeps_its_overlays_price_and_its_variables() {
    let room = app(1, "cpu: 1", "") + &buffer("scalableRef: {kind: Deployment, name: app}, replicas: 1");
    let priced = plan("", &[&node_pool("a", "al2023", "", ""), &price_overlay("m5.large", "price: '0.01'"), &room]);
    assert_eq!(priced["nodes"][0]["hourlyPrice"], 0.01);
    let converted = run("convert -", &(node_pool("'${TEAM}'", "al2023", "", "") + &room)).ends(0, &[]);
    assert_eq!(spec_of(&converted.stdout, "${TEAM}")["headroom"][0]["pods"], 1);
}

#[test]
fn a_connection_without_the_cluster_flag_is_refused() {
    for command in ["convert", "validate"] {
        run(&format!("{command} {KARPENTER} --context other"), "").ends(2, &["need --cluster"]);
    }
}

#[test]
fn a_buffer_that_keeps_no_room_says_why() {
    let (of_app, workload) = ("scalableRef: {kind: Deployment, name: app}", app(1, "cpu: 1", ""));
    let (theirs, ours) = (node_pool("a", "al2023", "", ""), pool("a", "AL2023", "", ""));
    for (pools, spec, status, words) in [
        (&theirs, "podTemplateRef: {name: t}, replicas: 1".to_owned(), 0, "PodTemplate/default/t is not in the input"),
        (&theirs, of_app.to_owned(), 0, "needs replicas"),
        (&theirs, format!("{of_app}, replicas: 99999"), 0, "must be at most 10000"),
        (&ours, format!("{of_app}, replicas: 1"), 0, "write `headroom`"),
        (&theirs, format!("{of_app}, replica: 1"), 1, "did you mean `replicas`"),
        (&theirs, format!("{of_app}, replicas: -1"), 1, "spec.replicas"),
    ] {
        run("validate -", &[pools.as_str(), &workload, &buffer(&spec)].concat())
            .ends(status, &["CapacityBuffer", words]);
    }
}

#[test]
fn a_static_pool_plans_its_nodes_before_and_after_conversion() {
    let pools = node_pool("fixed", "windows2022", "replicas: 2", "");
    for pools in [&pools, &run("convert -", &pools).stdout] {
        assert_eq!(each(&plan("", &[pools])["nodes"], "instanceType"), ["m5.large"; 2]);
    }
    run("validate -", &pool("any-build", "Windows", "", "replicas: 1")).ends(0, &["WindowsBuildAssumed"]);
}

#[test]
fn a_misspelt_kubelet_field_is_still_an_error_with_its_line() {
    for (field, meant) in [("maxPod: 3", "`maxPods`"), ("serializeImagePull: true", "`serializeImagePulls`")] {
        run("convert -", &node_pool("a", "al2023", "", &format!("kubelet: {{{field}}}"))).ends(1, &[meant, ":4:"]);
    }
}

#[test]
fn each_difference_is_named_once_with_the_pools_that_it_concerns() {
    let pools =
        [node_pool("a", "al2023", "", ""), node_pool("b", "al2023", "", ""), node_pool("w", "windows2022", "", "")];
    let converted = run("convert -", &pools.concat()).ends(0, &[]);
    let said = converted.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in ["Provisioner/w: Windows nodes reserve", "Provisioner/a,b: among pools of equal", "a,b,w: an expired"]
    {
        assert_eq!(said.matches(words).count(), 1, "{words} in {said}");
    }
    assert_eq!(run("convert -", &converted.stdout).stderr, "", "our own kinds differ from nothing");
}
