//! Each mistake gives one error, at its own field.

use mullion_api::{Object, Severity};
use serde_json::json;

use crate::support::{define, ours, places, read};

fn assert_one_error(manifests: &[serde_json::Value], object: usize, path: &str) {
    let definitions = define(manifests);
    assert_eq!(places(&definitions.findings, Severity::Error), [(object, path)], "{:?}", definitions.findings);
    assert!(definitions.recipes.is_empty(), "{path}");
}

#[test]
fn a_mistake_in_a_provisioner_is_one_error_at_its_field() {
    let cases = [
        ("providerRef: null", "providerRef"),
        ("providerRef: {name: pol}", "providerRef.name"),
        ("provider: {}", "provider"),
        ("weight: 101", "weight"),
        ("labels: {team: 'a b'}", "labels.team"),
        ("labels: {kubernetes.io/hostname: a}", r#"labels["kubernetes.io/hostname"]"#),
        ("labels: {karpenter.sh/nodepool: a}", r#"labels["karpenter.sh/nodepool"]"#),
        ("labels: {kubernetes.io/os: windows}", r#"labels["kubernetes.io/os"]"#),
        ("annotations: {'a/b/c': x}", r#"annotations["a/b/c"]"#),
        ("taints: [{key: mullion.sh/reserved, effect: NoSchedule}]", "taints[0].key"),
        (
            "taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, effect: NoSchedule}]",
            "startupTaints[0].key",
        ),
        ("requirements: [{key: a, operator: In}]", "requirements[0].values"),
        ("requirements: [{key: a, operator: Exists, values: [b]}]", "requirements[0].values"),
        ("requirements: [{key: a, operator: Gt, values: ['-1']}]", "requirements[0].values"),
        ("requirements: [{key: a, operator: In, values: [b, b], minValues: 2}]", "requirements[0].minValues"),
        ("requirements: [{key: karpenter.k8s.aws/instance-famly, operator: Exists}]", "requirements[0].key"),
        ("requirements: [{key: kubernetes.io/arch, operator: In, values: [x86_64]}]", "requirements[0].values[0]"),
        ("requirements: [{key: beta.kubernetes.io/os, operator: In, values: [windows]}]", "requirements[0]"),
        ("labels: {a: b}, requirements: [{key: a, operator: In, values: [c]}]", "requirements[0]"),
        ("limits: {resources: {memory: 10GB}}", "limits.resources.memory"),
        ("limits: {resources: {cpus: 10}}", "limits.resources.cpus"),
        ("headroom: [{pods: 1, requests: {cpu: -1}}]", "headroom[0].requests.cpu"),
        ("ttlSecondsUntilExpired: -1", "ttlSecondsUntilExpired"),
        ("ttlSecondsAfterEmpty: 0, consolidation: {enabled: true}", "ttlSecondsAfterEmpty"),
        ("consolidation: {quietPeriod: soon}", "consolidation.quietPeriod"),
        ("budgets: [{nodes: 101%}]", "budgets[0].nodes"),
        ("budgets: [{schedule: '@daily'}]", "budgets[0].schedule"),
        ("budgets: [{schedule: '0 25 * * *', duration: 1h}]", "budgets[0].schedule"),
        ("kubeletConfiguration: {containerRuntime: dockerd}", "kubeletConfiguration.containerRuntime"),
        ("kubeletConfiguration: {clusterDNS: [dns]}", "kubeletConfiguration.clusterDNS[0]"),
        ("kubeletConfiguration: {kubeReserved: {disk: 1Gi}}", "kubeletConfiguration.kubeReserved.disk"),
        (
            "kubeletConfiguration: {evictionSoft: {pid.available: 5%}}",
            r#"kubeletConfiguration.evictionSoft["pid.available"]"#,
        ),
        ("kubeletConfiguration: {imageGCHighThresholdPercent: 50}", "kubeletConfiguration"),
    ];
    for (mistake, path) in cases {
        assert_one_error(&ours(mistake, ""), 0, &format!("spec.{path}"));
    }
}

#[test]
fn a_mistake_in_a_template_is_one_error_at_its_field() {
    let oversized = format!("amiFamily: Windows2022, userData: {}", "x".repeat(17_000));
    let cases = [
        ("launchTemplate: mine, securityGroupSelector: null", "launchTemplate"),
        ("subnetSelector: null", "subnetSelector"),
        ("subnetSelectorTerms: [{id: subnet-1}]", "subnetSelectorTerms"),
        ("subnetSelector: {aws-ids: 'subnet-1, sg-2'}", "subnetSelector.aws-ids"),
        ("subnetSelector: {aws-ids: subnet-1, a: b}", "subnetSelector.aws-ids"),
        ("subnetSelector: {'aws::name': a}", r#"subnetSelector["aws::name"]"#),
        ("amiSelectorTerms: [{id: ami-1, name: a}]", "amiSelectorTerms[0].id"),
        ("amiSelectorTerms: [{owner: self}]", "amiSelectorTerms[0]"),
        ("amiFamily: Windows2022, amiSelectorTerms: [{name: 'Windows_Server-2019-*'}]", "amiSelectorTerms[0].name"),
        ("amiFamily: Custom", "amiFamily"),
        ("imagesFrom: Bottlerocket", "imagesFrom"),
        ("amiFamily: Custom, imagesFrom: Windows", "imagesFrom"),
        ("amiFamily: Custom, imagesFrom: AL2023, amiSelector: {a: b}", "imagesFrom"),
        ("amiFamily: Custom, imagesFrom: Bottlerocket, amiRelease: v20240625", "amiRelease"),
        ("instanceProfile: 'arn:aws:iam::111122223333:role/nodes'", "instanceProfile"),
        ("instanceProfile: null, role: 'arn:aws:iam::111122223333:role/'", "role"),
        ("os: windows", "os"),
        ("edition: Full", "edition"),
        ("amiFamily: Custom, amiSelector: {a: b}, os: windows, windowsBuild: '2022'", "windowsBuild"),
        ("amiRelease: newest", "amiRelease"),
        ("amiRelease: v20240625, amiSelector: {a: b}", "amiRelease"),
        ("amiMinimumAge: 2w", "amiMinimumAge"),
        ("role: nodes", "role"),
        ("tags: {karpenter.sh/nodepool: a}", r#"tags["karpenter.sh/nodepool"]"#),
        ("blockDeviceMappings: [{deviceName: a, ebs: {volumeSize: 50}}]", "blockDeviceMappings[0].ebs.volumeSize"),
        ("blockDeviceMappings: [{deviceName: a, ebs: {}}]", "blockDeviceMappings[0].ebs.volumeSize"),
        ("inheritImageDisks: true, blockDeviceMappings: [{deviceName: a, ebs: {snapshotID: s}}]", "inheritImageDisks"),
        ("metadataOptions: {httpPutResponseHopLimit: 0}", "metadataOptions.httpPutResponseHopLimit"),
        ("registrationTimeout: 0s", "registrationTimeout"),
        ("amiFamily: Windows, instanceStorePolicy: RAID0", "instanceStorePolicy"),
        ("amiFamily: Bottlerocket, postBootstrapScript: date", "postBootstrapScript"),
        ("kubeletExtraArgs: ['--max-pods=5']", "kubeletExtraArgs"),
        ("excludedSnatCIDRs: [10.0.0.0/8]", "excludedSnatCIDRs"),
        (&oversized, "userData"),
    ];
    for (mistake, path) in cases {
        assert_one_error(&ours("", mistake), 1, &format!("spec.{path}"));
    }
}

#[test]
fn a_disk_that_ec2_would_refuse_is_an_error() {
    for (settings, field) in [
        ("volumeType: io2", "iops"),
        ("volumeType: gp2, iops: 3000", "iops"),
        ("volumeType: gp2, throughput: 125", "throughput"),
        ("kmsKeyID: k, encrypted: false", "kmsKeyID"),
    ] {
        let disk = format!("blockDeviceMappings: [{{deviceName: a, ebs: {{volumeSize: 50Gi, {settings}}}}}]");
        assert_one_error(&ours("", &disk), 1, &format!("spec.blockDeviceMappings[0].ebs.{field}"));
    }
}

#[test]
fn all_mistakes_are_reported_together() {
    let definitions = define(&ours("weight: 0, ttlSecondsAfterEmpty: -1", "os: linux"));
    let expected = [(0, "spec.weight"), (0, "spec.ttlSecondsAfterEmpty"), (1, "spec.os")];
    assert_eq!(places(&definitions.findings, Severity::Error), expected);
}

#[test]
fn one_bad_provisioner_leaves_the_others_their_recipes() {
    let [good, template] = ours("", "");
    let [mut bad, _] = ours("weight: 0", "");
    bad["metadata"]["name"] = json!("bad");
    let definitions = define(&[bad, good, template]);
    assert_eq!(Vec::from_iter(definitions.recipes.iter().map(|recipe| recipe.name())), ["pool"]);
}

#[test]
fn two_pools_cannot_share_a_name() {
    let [provisioner, template] = ours("", "");
    let definitions = define(&[provisioner.clone(), template, provisioner]);
    assert_eq!(places(&definitions.findings, Severity::Error), [(2, "metadata.name")]);
}

#[test]
fn a_template_that_could_not_be_read_is_not_also_missing() {
    let provisioner = read(&ours("", "")[0]).unwrap().unwrap();
    assert_eq!(mullion_api::Definitions::new(&[provisioner, Object::unreadable("pool")]).findings, []);
}

#[test]
fn a_mistaken_kind_or_version_is_an_error_and_other_kinds_are_passed_over() {
    let error = |api_version: &str, kind: &str| {
        read(&json!({ "apiVersion": api_version, "kind": kind })).map(|read| read.unwrap_err().to_string())
    };
    assert!(error("mullion.sh/v1alpha1", "Provisoner").unwrap().contains("did you mean Provisioner?"));
    assert!(error("karpenter.sh/v1", "Provisioner").unwrap().contains("karpenter.sh/v1alpha5"));
    assert_eq!(error("karpenter.sh/v1", "NodeClaim"), None);
    assert_eq!(error("hypershift.openshift.io/v1beta1", "NodePool"), None);
}
