//! `validate`, `convert`, `userdata`, `status` and `completions`.

use serde_json::json;

use crate::support::*;

const CLUSTER: &str =
    "--cluster-name shop --cluster-endpoint https://shop.example --cluster-ca Y2E= --service-cidr 172.21.0.0/16";

#[test]
fn validate_passes_with_warnings_for_what_only_a_cluster_can_settle() {
    let input = pool("windows", "Windows2025", "", "").replace("role: nodes,", "")
        + &agent("", "tolerations: [{operator: Exists}]");
    run("validate - --kubernetes-version 1.33", &input)
        .ends(0, &["warning[NoImage]", "warning[NoInstanceProfile]", "<stdin>:10:"]);
    run("validate - --kubernetes-version 1.35", &input)
        .ends(0, &["warning[WrongOs]: DaemonSet/default/agent", "Valid, with"]);
}

#[test]
fn validate_refuses_a_missing_template_and_user_data_that_ec2_would() {
    let input = pool("windows", "Windows2022", "", "");
    run("validate -", &input.replace("Ref: {name: windows}", "Ref: {name: gone}")).ends(1, &["<stdin>:5:", "\"gone\""]);
    let oversized = input.replace("role:", &format!("userData: {}, role:", "x".repeat(17_000)));
    run("validate -", &oversized).ends(1, &["<stdin>:10:", "userData"]);
}

#[test]
fn a_conversion_plans_like_its_original_and_converts_to_itself() {
    let original = example(KARPENTER).replace("        karpenter.sh/nodepool: windows\n", "");
    let converted = run("convert -", &original).ends(0, &["mullion.sh/v1alpha1", "${CLUSTER_NAME}"]).stdout;
    let workload = format!("---\n{}", original.rsplit("---\n").next().unwrap());
    let (before, after) = (plan("", &[&original]), plan("", &[&converted, &workload]));
    assert_eq!(each(&before["nodes"], "instanceType"), each(&after["nodes"], "instanceType"));
    assert_eq!((&before["hourlyPrice"], &after["unplaced"]), (&after["hourlyPrice"], &json!([])));
    assert_eq!(run("convert -", &converted).stdout, converted);
}

#[test]
fn convert_warns_on_standard_error_of_workloads_that_select_on_a_label_that_changes() {
    let Run { stdout, stderr, .. } = run(&format!("convert {KARPENTER}"), "").ends(0, &[]);
    assert!(stderr.contains("Deployment/office/intranet") && stderr.contains("mullion.sh/provisioner"), "{stderr}");
    assert!(!stdout.contains("intranet"));
    run("convert -", &app(1, "", "")).ends(1, &["no Provisioner"]);
}

#[test]
fn userdata_is_plain_text_with_the_clusters_service_range_and_the_types_numbers() {
    let userdata = |flags: &str| run(&format!("userdata {MIXED_FLEET} {CLUSTER} {flags}"), "");
    let windows =
        userdata("--provisioner windows").ends(0, &["-ServiceCIDR '172.21.0.0/16'", "-DNSClusterIP '172.21.0.10'"]);
    assert!(windows.stdout.starts_with("<powershell>"));
    userdata("--provisioner linux").ends(0, &["NodeConfig", "maxPods: 29"]);
    userdata("--provisioner linux --instance-type m5.xlarge").ends(0, &["maxPods: 58"]);

    userdata("--provisioner window").ends(1, &["linux, windows"]);
    userdata("--provisioner windows --instance-type m6g.large").ends(1, &["m6g.large"]);
    userdata("--provisioner windows --instance-type m5.tiny").ends(2, &["m5.tiny"]);
    run(&format!("userdata {MIXED_FLEET} --provisioner linux {}", CLUSTER.replace("/16", "")), "").ends(2, &["CIDR"]);
}

#[test]
fn status_gives_each_provisioners_nodes_use_price_and_blockers() {
    let limited =
        example(RUNNING_CLUSTER).replace("      budgets:", "      limits: {resources: {cpu: 12}}\n      budgets:");
    let protected = limited
        .replace("name: storefront-0", "name: storefront-0\n      annotations: {karpenter.sh/do-not-evict: true}");
    let status = run("status - -o json", &protected).ends(0, &["12 of 12"]).json();
    let row = &status["provisioners"][0];
    assert_eq!(
        json!([row["name"], row["nodes"], row["requested"]["cpu"], row["hourlyPrice"]]),
        json!(["windows", 3, "1500m", 1.128])
    );
    assert_eq!(each(&row["blockers"], "code")[..2], ["LimitReached", "DisruptionBlocked"]);
}

#[test]
fn a_pool_that_its_cluster_holds_back_is_shown_so_and_launches_nothing() {
    let status = "status: {conditions: [{type: Ready, status: 'False', message: Windows IPAM is off}]}";
    let stored = format!("metadata: {{name: windows, uid: u, resourceVersion: '1'}}\n{status}");
    let input = pool("windows", "Windows2022", "", "").replacen("metadata: {name: windows}", &stored, 1)
        + &app(1, "", ON_WINDOWS);
    run("status -", &input).ends(0, &["Blockers of windows", "Windows IPAM is off"]);
    run("plan -", &input).ends(3, &["ProvisionerNotReady", "Windows IPAM is off"]);
}

#[test]
fn without_a_kubeconfig_the_error_says_how_to_name_one() {
    for line in ["plan --cluster", "status"] {
        run(line, "").ends(1, &["no-such-kubeconfig", "--kubeconfig"]);
    }
}

#[test]
fn completions_know_the_flags_in_every_shell() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        run(&format!("completions {shell}"), "").ends(0, &["windows-prefix-delegation"]);
    }
}

#[test]
fn a_workload_that_is_scaled_to_zero_is_warned_of_all_the_same() {
    let idle = example(KARPENTER) + &app(0, "", "os: {name: windows}, nodeSelector: {karpenter.sh/nodepool: a}");
    run("convert -", &idle).ends(0, &["warning[LabelWillChange]: Deployment/default/app"]);
    run("validate -", &idle).ends(0, &["warning[WrongOs]: Deployment/default/app"]);
}

#[test]
fn convert_says_why_its_only_pool_is_left_out() {
    let auto_mode = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: auto}, \
        spec: {template: {spec: {nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}}}}}";
    run("convert -", auto_mode).ends(1, &["warning[PoolLeftOut]", "that can be converted"]);
}

#[test]
fn a_class_and_a_template_of_one_name_each_serve_their_own_pool_and_convert_apart() {
    let old = pool("windows", "Windows2019", "", "").replacen("{name: windows}", "{name: old}", 1);
    let new = example(KARPENTER).replace("  role:", "  kubelet: {maxPods: 1}\n  role:");
    let stored =
        new.replace("metadata:\n  name: windows", "metadata:\n  uid: u\n  resourceVersion: '1'\n  name: windows");
    for new in [&new, &stored] {
        let nodes = &plan("", &[new, &old])["nodes"];
        assert_eq!(each(nodes, "provisioner"), ["windows"; 6]);
        assert_eq!(nodes[0]["labels"]["node.kubernetes.io/windows-build"], "10.0.20348");
    }
    let converted = run("convert -", &(new + &old)).ends(0, &["warning[Renamed]: EC2NodeClass/windows"]).stdout;
    assert_eq!(converted.matches("name: windows-class").count(), 2);
    run("validate -", &converted).ends(0, &["2 Provisioners, 2 templates"]);
}

#[test]
fn validate_warns_of_a_pool_that_can_launch_nothing() {
    let requiring = |key, value| format!("requirements: [{{key: {key}, operator: In, values: [{value}]}}]");
    let elsewhere = "status: {subnets: [{id: s, zone: us-east-1c}]}\n";
    for (input, why) in [
        (pool("p", "Windows2022", "", &requiring("kubernetes.io/arch", "arm64")), "which Windows does not run on"),
        (pool("p", "Windows2022", "dl1.24xlarge, m6g.large", ""), "dl1.24xlarge has accelerators"),
        (pool("p", "AL2023", "", &requiring("karpenter.k8s.aws/instance-family", "m5x")), "instance-family=m5x"),
        (pool("p", "AL2023", "", &requiring("topology.kubernetes.io/zone", "us-east-1a")) + elsewhere, "its zones"),
    ] {
        run("validate -", &input).ends(0, &["warning[NoInstanceType]: <stdin>:5:", why]);
    }
    run("validate -", &pool("p", "AL2023", "", &requiring("team", "a"))).ends(0, &["Valid: "]);
}

#[test]
fn convert_warns_of_a_changing_label_in_other_projects_resources_too() {
    let selector = "nodeSelector: {karpenter.sh/nodepool: windows}";
    let template = format!("template: {{spec: {{containers: [{{name: main}}], {selector}}}}}");
    let resources = [
        ("argoproj.io/v1alpha1", "Rollout", template.clone()),
        ("actions.github.com/v1alpha1", "AutoscalingRunnerSet", template.clone()),
        ("keda.sh/v1alpha1", "ScaledJob", format!("jobTargetRef: {{{template}}}")),
        ("monitoring.coreos.com/v1", "Prometheus", selector.to_owned()),
    ];
    for (version, kind, spec) in resources {
        let resource = format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: x}}, spec: {{{spec}}}}}");
        let said = run("convert -", &(example(KARPENTER) + &resource)).ends(0, &[]).stderr;
        let about: Vec<_> = said.lines().filter(|line| line.contains(kind)).collect();
        assert!(about.len() == 1 && about[0].contains("selects on karpenter.sh/nodepool"), "{said}");
    }
}
