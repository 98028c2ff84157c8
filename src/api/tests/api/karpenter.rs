//! Karpenter's kinds keep their own meaning, and so do their conversions.

use jiff::SignedDuration;
use mullion_api::Severity;
use mullion_api::template::AmiFamily;
use mullion_model::{DisruptionReason, Os, Pool, names};
use serde_json::{Value, json};

use crate::support::{SELECTORS, define, manifest, offline, places, pool, recipe, shape, yaml};

fn alpha(provisioner: &str, template: &str) -> [Value; 2] {
    [
        manifest("karpenter.sh/v1alpha5", "Provisioner", "{providerRef: {name: pool}}", provisioner),
        manifest("karpenter.k8s.aws/v1alpha1", "AWSNodeTemplate", SELECTORS, template),
    ]
}

/// A NodePool and its EC2NodeClass, with more members in the pool's spec, its template's spec and the class's spec.
pub fn node_pool(version: &str, pool: &str, claim: &str, class: &str) -> [Value; 2] {
    let claim = manifest("", "", "{nodeClassRef: {name: pool}}", claim);
    let pool_base = json!({ "template": { "spec": claim["spec"] } }).to_string();
    let image = if version == "v1" { "amiSelectorTerms: [{alias: al2023@latest}]" } else { "amiFamily: AL2023" };
    let class_base = format!(
        "{{role: r, subnetSelectorTerms: [{{id: subnet-1}}], securityGroupSelectorTerms: [{{name: nodes}}], {image}}}"
    );
    [
        manifest(&format!("karpenter.sh/{version}"), "NodePool", &pool_base, pool),
        manifest(&format!("karpenter.k8s.aws/{version}"), "EC2NodeClass", &class_base, class),
    ]
}

fn inline(provider: &str) -> Value {
    let provider = manifest("", "", SELECTORS, provider);
    manifest("karpenter.sh/v1alpha5", "Provisioner", &json!({ "provider": provider["spec"] }).to_string(), "")
}

#[test]
fn an_aws_node_template_is_al2_unless_it_says_otherwise() {
    assert_eq!(recipe(&alpha("", "")).template().spec.family(), AmiFamily::Al2);
    assert_eq!(recipe(&[inline("")]).template().spec.family(), AmiFamily::Al2);
}

#[test]
fn a_windows_template_makes_a_windows_pool_of_a_provisioner_that_names_no_os() {
    let pool = pool(&alpha("", "amiFamily: Windows2019"));
    let m5 = shape(&pool, "m5.large").unwrap();
    assert_eq!((m5.platform.os, m5.allocatable.cpu), (Os::Windows, 1500));
}

#[test]
fn each_kind_puts_its_own_pool_name_label_on_nodes() {
    let keys = |pool: Pool| Vec::from_iter(pool.labels.into_keys());
    assert_eq!(keys(pool(&alpha("", ""))), [names::KARPENTER_PROVISIONER, names::PROVISIONER]);
    assert_eq!(keys(pool(&node_pool("v1", "", "", ""))), [names::KARPENTER_NODE_POOL, names::PROVISIONER]);
}

#[test]
fn a_bare_node_pool_allows_everything_consolidates_drifts_and_expires() {
    for (version, hop_limit) in [("v1", 1), ("v1beta1", 2)] {
        let recipe = recipe(&node_pool(version, "", "", "metadataOptions: {httpEndpoint: enabled}"));
        let pool = recipe.pool(&offline());
        assert!(shape(&pool, "t4g.large").is_some() && pool.requirements.allows(names::CAPACITY_TYPE, Some("spot")));
        assert_eq!(pool.disruption.expire_after, Some(SignedDuration::from_hours(720)));
        assert_eq!(pool.disruption.consolidation.unwrap().quiet_period, SignedDuration::ZERO);
        assert!(recipe.provisioner().spec.replaces_drifted());
        let metadata = recipe.template().spec.instance_metadata(false);
        assert_eq!((metadata.hop_limit, metadata.tokens_required), (Some(hop_limit), Some(true)));
    }
}

#[test]
fn never_and_when_empty_keep_their_meaning() {
    let never = pool(&node_pool("v1", "disruption: {consolidateAfter: Never}", "expireAfter: Never", "")).disruption;
    assert_eq!((never.consolidation, never.empty_after, never.expire_after), (None, None, None));
    let disruption = "disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1m30s, expireAfter: 2h}";
    let empty = pool(&node_pool("v1beta1", disruption, "", "")).disruption;
    let (seconds, hours) = (SignedDuration::from_secs(90), SignedDuration::from_hours(2));
    assert_eq!((empty.consolidation, empty.empty_after, empty.expire_after), (None, Some(seconds), Some(hours)));
}

#[test]
fn an_alias_gives_the_family_and_the_release() {
    let recipe = recipe(&node_pool("v1", "", "", "amiSelectorTerms: [{alias: bottlerocket@v1.46.0}]"));
    let spec = &recipe.template().spec;
    assert_eq!((spec.family(), spec.ami_release.as_deref()), (AmiFamily::Bottlerocket, Some("v1.46.0")));
}

#[test]
fn the_kubelet_settings_of_either_generation_size_the_nodes() {
    let kubelet = "kubelet: {maxPods: 7}";
    let mut migrated = node_pool("v1", "", "", "kubelet: {maxPods: 99}");
    migrated[0]["metadata"]["annotations"] =
        json!({"compatibility.karpenter.sh/v1beta1-kubelet-conversion": r#"{"maxPods":7}"#});
    for manifests in [node_pool("v1", "", "", kubelet), node_pool("v1beta1", "", kubelet, ""), migrated] {
        assert_eq!(shape(&pool(&manifests), "m5.large").unwrap().capacity.pods, 7);
    }
}

#[test]
fn errors_point_at_the_field_as_it_was_written() {
    let v1 = |pool, claim, class| node_pool("v1", pool, claim, class).to_vec();
    let cases = [
        (v1("limits: {cpu: many}", "", ""), 0, "spec.limits.cpu"),
        (v1("limits: {nodes: 1.5}", "", ""), 0, "spec.limits.nodes"),
        (v1("", "requirements: [{key: a, operator: In}]", ""), 0, "spec.template.spec.requirements[0].values"),
        (v1("", "expireAfter: never", ""), 0, "spec.template.spec.expireAfter"),
        (v1("", "nodeClassRef: {name: other}", ""), 0, "spec.template.spec.nodeClassRef.name"),
        (v1("disruption: {budgets: [{nodes: x}]}", "", ""), 0, "spec.disruption.budgets[0].nodes"),
        (v1("", "", "kubelet: {maxPods: -1}"), 1, "spec.kubelet.maxPods"),
        (v1("", "", "subnetSelectorTerms: []"), 1, "spec.subnetSelectorTerms"),
        (v1("", "", "amiSelectorTerms: [{alias: ubuntu@latest}]"), 1, "spec.amiSelectorTerms[0].alias"),
        (v1("", "", "amiSelectorTerms: [{alias: al2023@newest}]"), 1, "spec.amiSelectorTerms[0].alias"),
        (v1("", "", "amiSelectorTerms: [{id: ami-1}]"), 1, "spec.amiFamily"),
        (v1("", "", "amiFamily: AL2"), 1, "spec.amiFamily"),
        (vec![inline("launchTemplate: mine")], 0, "spec.provider.launchTemplate"),
    ];
    for (manifests, object, path) in cases {
        let definitions = define(&manifests);
        assert_eq!(
            (places(&definitions.findings, Severity::Error), definitions.recipes.len()),
            (vec![(object, path)], 0)
        );
    }
}

#[test]
fn what_cannot_be_honoured_is_named_in_a_warning() {
    let v1 = |pool, claim, class| node_pool("v1", pool, claim, class);
    let misspelt = "requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm]}]";
    let elsewhere = "requirements: [{key: topology.k8s.aws/zone-id, operator: In, values: [euw1-az1]}]";
    let reserved = "requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [reserved, spot]}]";
    let cases = [
        (v1("", "nodeClassRef: {kind: NodeClass, name: auto}", ""), 0, "spec.template.spec.nodeClassRef"),
        (v1("disruption: {consolidationPolicy: Balanced}", "", ""), 0, "spec.disruption.consolidationPolicy"),
        (v1("disruption: {budgets: [{nodes: '0'}]}", "", ""), 0, "spec.disruption.budgets[0]"),
        (v1("disruption: {budgets: [{nodes: '1', reasons: [Empty]}]}", "", ""), 0, "spec.disruption.budgets"),
        (v1("", misspelt, ""), 0, "spec.template.spec.requirements[0].values[1]"),
        (v1("", reserved, ""), 0, "spec.template.spec.requirements[0].values[0]"),
        (v1("", "", "userData: 'echo registerWithTaints'"), 1, "spec.userData"),
        (v1("", "", "metadataOptions: {httpEndpoint: disabled}"), 1, "spec.metadataOptions.httpEndpoint"),
        (v1("", elsewhere, ""), 0, "spec.template.spec.requirements[0]"),
        (v1("", "", "amiFamily: AL2023, amiSelectorTerms: [{tags: {a: b}}]"), 1, "spec.amiSelectorTerms[0].tags"),
    ];
    for (manifests, object, path) in cases {
        let definitions = define(&manifests);
        let findings = [definitions.findings.clone(), definitions.offline_warnings(&offline())].concat();
        assert_eq!((places(&findings, Severity::Warning), findings.len()), (vec![(object, path)], 1));
    }
}

#[test]
fn reservations_and_cpu_options_are_honoured_and_drift_no_node() {
    let class = "capacityReservationSelectorTerms: [{id: cr-1}], cpuOptions: {nestedVirtualization: enabled}";
    let (plain, manifests) = (recipe(&node_pool("v1", "", "", "")), node_pool("v1", "", "", class));
    assert_eq!(define(&manifests).findings, []);
    let pool = recipe(&manifests).pool(&offline());
    assert!(pool.requirements.allows("karpenter.sh/capacity-type", Some("reserved")));
    assert!(shape(&pool, "m5.large").is_none() && shape(&plain.pool(&offline()), "m5.large").is_some());
    assert_eq!(recipe(&manifests).hashes(), plain.hashes());
}

#[test]
fn what_has_no_effect_under_karpenter_is_a_warning_and_changes_neither_pool_nor_fingerprints() {
    let kubelet = "kubelet: {maxPods: 7}";
    let mixed = "subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}, {id: subnet-2}]";
    let tag = r#"spec.tags["kubernetes.io/cluster/shop"]"#;
    for (version, [pool, claim, class], place) in [
        ("v1", ["", kubelet, ""], (0, "spec.template.spec.kubelet")),
        ("v1", ["disruption: {expireAfter: 1h}", "", ""], (0, "spec.disruption.expireAfter")),
        ("v1", ["", "resources: {requests: {}}", ""], (0, "spec.template.spec.resources")),
        ("v1", ["", "", mixed], (1, "spec.subnetSelectorTerms[0].id")),
        ("v1", ["", "", "tags: {karpenter.sh/managed-by: shop}"], (1, r#"spec.tags["karpenter.sh/managed-by"]"#)),
        ("v1beta1", ["", "expireAfter: 1h", ""], (0, "spec.template.spec.expireAfter")),
        ("v1beta1", ["", "", kubelet], (1, "spec.kubelet")),
        ("v1beta1", ["", "", "tags: {kubernetes.io/cluster/shop: owned}"], (1, tag)),
    ] {
        let (manifests, plain) = (node_pool(version, pool, claim, class), recipe(&node_pool(version, "", "", "")));
        assert_eq!(places(&define(&manifests).findings, Severity::Warning), [place]);
        let read = recipe(&manifests);
        assert!(read.pool(&offline()) == plain.pool(&offline()) && read.hashes() == plain.hashes(), "{place:?}");
        assert!(read.template().spec.tags.is_empty());
    }
}

#[test]
fn an_arn_stands_for_the_name_after_its_last_slash() {
    let with = |class: &str| recipe(&node_pool("v1", "", "", class));
    assert_eq!(with("role: 'arn:aws:iam::111122223333:role/eks/r'"), with(""));
    let profile = |name| with(&format!("role: null, instanceProfile: '{name}'"));
    assert_eq!(profile("arn:aws-cn:iam::111122223333:instance-profile/p"), profile("p"));
}

#[test]
fn a_custom_family_boots_an_aliases_images_with_its_user_data_untouched() {
    let cluster = mullion_amifamily::Cluster::new("c", "https://c", "Q0E=", "10.0.0.0/24").unwrap();
    for (alias, parameter, build) in [
        ("bottlerocket@v1.46.0", "bottlerocket/aws-k8s-1.34/x86_64/1.46.0/image_id", None),
        ("windows2022@latest", "2022-English-Core-EKS_Optimized-1.34/image_id", Some("10.0.20348")),
    ] {
        let class = format!("amiFamily: Custom, amiSelectorTerms: [{{alias: {alias}}}], userData: join");
        let converted = define(&node_pool("v1", "", "", &class)).to_yaml().unwrap();
        let recipe = recipe(&converted.split("---\n").map(yaml).collect::<Vec<_>>());
        let (spec, pool) = (&recipe.template().spec, recipe.pool(&offline()));
        let images = spec.stock_family().stock_images(offline().kubernetes_version, spec.ami_release.as_deref());
        assert!(images.unwrap()[0].ssm_parameter.as_ref().unwrap().ends_with(parameter));
        let shape = shape(&pool, "m5.large").unwrap();
        assert_eq!(shape.platform.windows_build.as_deref(), build);
        assert_eq!(recipe.user_data(&shape.instance_type, &cluster).unwrap(), "join");
    }
}

#[test]
fn unexpanded_variables_stop_no_plan_and_survive_conversion() {
    let zone = "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: ['${AWS_REGION}a']}]";
    let class = "role: 'Node-${CLUSTER_NAME}', subnetSelectorTerms: [{id: '${SUBNET}'}], \
                 amiSelectorTerms: [{alias: 'al2023@${ALIAS_VERSION}'}]";
    let definitions = define(&node_pool("v1", "", zone, class));
    assert_eq!(places(&definitions.findings, Severity::Error), []);
    assert!(definitions.recipes[0].pool(&offline()).requirements.allows(names::ZONE, Some("us-east-1b")));
    let converted = definitions.to_yaml().unwrap();
    for variable in ["${AWS_REGION}a", "${CLUSTER_NAME}", "${SUBNET}", "${ALIAS_VERSION}"] {
        assert!(converted.contains(variable), "{converted}");
    }
}

#[test]
fn a_conversion_gives_the_same_pool_and_fingerprints_but_for_karpenters_label() {
    let disks = "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100G}}], instanceStorePolicy: RAID0";
    let samples = [
        alpha("ttlSecondsAfterEmpty: 0, labels: {flag: 'yes', version: '1.10'}", "").to_vec(),
        alpha("limits: {resources: {cpu: 8}}", r#"amiFamily: Windows2022, userData: "  'a: b'\r\n\t# c\n\n""#).to_vec(),
        vec![inline("amiFamily: Bottlerocket")],
        node_pool("v1beta1", "weight: 5", "kubelet: {maxPods: 20}", "").to_vec(),
        node_pool("v1", "limits: {cpu: 1000, nodes: 5}, disruption: {budgets: []}", "", disks).to_vec(),
    ];
    let surroundings = offline();
    for manifests in samples {
        let converted = define(&manifests).to_yaml().unwrap();
        let (before, after) = (recipe(&manifests), recipe(&serde_saphyr::from_multiple(&converted).unwrap()));
        let mut expected = before.pool(&surroundings);
        expected.labels.retain(|key, _| !key.starts_with("karpenter.sh/"));
        assert!(after.pool(&surroundings) == expected, "{converted}");
        assert_eq!(after.hashes(), before.hashes(), "{converted}");
    }
}

#[test]
fn a_conversion_leaves_out_what_the_server_filled_in() {
    let mut manifests = alpha("providerRef: {name: pool, kind: AWSNodeTemplate}", "");
    manifests[0]["metadata"] = yaml(
        "{name: pool, uid: u, resourceVersion: '7', labels: {team: a}, \
         annotations: {karpenter.sh/provisioner-hash: '1', kubectl.kubernetes.io/last-applied-configuration: x}}",
    );
    let expected = "\
apiVersion: mullion.sh/v1alpha1
kind: Provisioner
metadata:
  labels:
    team: a
  name: pool
spec:
  providerRef:
    name: pool
---
apiVersion: mullion.sh/v1alpha1
kind: NodeTemplate
metadata:
  name: pool
spec:
  amiFamily: AL2
  instanceProfile: nodes
  subnetSelector:
    a: b
  securityGroupSelector:
    a: b
";
    let definitions = define(&manifests);
    assert_eq!(definitions.to_yaml().unwrap(), expected);
    assert!(definitions.label_changes()[names::KARPENTER_PROVISIONER].contains(names::PROVISIONER));
}

#[test]
fn a_pool_may_rule_out_reservations_but_not_require_one() {
    let errors = |operator| {
        let rule = format!("{{key: karpenter.k8s.aws/capacity-reservation-type, operator: {operator}, values: [a]}}");
        places(&define(&node_pool("v1", "", &format!("requirements: [{rule}]"), "")).findings, Severity::Error).len()
    };
    assert_eq!(["NotIn", "In"].map(errors), [0, 1]);
}

#[test]
fn reasons_that_karpenter_lacks_get_the_default_budget_unless_one_always_covers_them() {
    use DisruptionReason::{Drifted, Expired, Maintenance, RebootRequired};
    for (budgets, expected) in [
        ("{nodes: '5', reasons: [Drifted]}", [5, 2, 2, 2]),
        ("{nodes: '5', reasons: [Drifted]}, {nodes: '0', schedule: '@yearly', duration: 1h}", [5, 2, 2, 2]),
        ("{nodes: '5', reasons: [Drifted]}, {nodes: '9'}", [5, 9, 9, 9]),
    ] {
        let policy = pool(&node_pool("v1", &format!("disruption: {{budgets: [{budgets}]}}"), "", "")).disruption;
        let allowed = |reason| policy.allowed(reason, 20, "2026-06-01T00:00:00Z".parse().unwrap());
        assert_eq!([Drifted, Expired, Maintenance, RebootRequired].map(allowed), expected, "{budgets}");
    }
}

#[test]
fn a_pool_uses_only_its_own_kind_of_template() {
    let ([provisioner, template], [pool, class]) = (alpha("", ""), node_pool("v1", "", "", ""));
    for (manifests, path) in
        [([pool, template], "spec.template.spec.nodeClassRef.name"), ([provisioner, class], "spec.providerRef.name")]
    {
        let definitions = define(&manifests);
        assert_eq!((places(&definitions.findings, Severity::Error), definitions.recipes.len()), (vec![(0, path)], 0));
    }
}
