//! What a Provisioner and its template can launch.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use mullion_amifamily::{Cluster, ImageTraits, KubernetesVersion, WindowsRelease};
use mullion_api::template::Selector;
use mullion_api::{Severity, Surroundings};
use mullion_model::{DisruptionReason, Pool, Quantity, names};

use crate::support::{MARKET, define, offline, ours, places, pool, recipe, shape};

const MIB: i64 = 1 << 20;

fn types(names: &str) -> String {
    format!("requirements: [{{key: node.kubernetes.io/instance-type, operator: In, values: [{names}]}}]")
}

fn builds(pool: &Pool) -> Vec<&str> {
    Vec::from_iter(BTreeSet::from_iter(pool.shapes.iter().filter_map(|shape| shape.platform.windows_build.as_deref())))
}

/// The size of the volume that gives this capacity, of which the file system takes 1%.
fn volume_gib(capacity: &mullion_model::Resources) -> i64 {
    (capacity.ephemeral_storage as f64 / 0.99 / f64::from(1 << 30)).round() as i64
}

#[test]
fn a_bare_provisioner_launches_recent_general_purpose_amd64_types_on_demand() {
    let pool = pool(&ours("", ""));
    assert!(shape(&pool, "m5.large").is_some());
    assert_eq!(["t3.large", "m6g.large", "m1.large"].map(|name| shape(&pool, name)), [None; 3]);
    assert!(!pool.requirements.allows(names::CAPACITY_TYPE, Some("spot")));
    assert_eq!(pool.labels, BTreeMap::from([(names::PROVISIONER.to_owned(), "pool".to_owned())]));
}

#[test]
fn a_well_known_label_stands_in_for_the_default_requirement() {
    let pool = pool(&ours("labels: {kubernetes.io/arch: arm64}", ""));
    assert!(shape(&pool, "m6g.large").is_some() && shape(&pool, "m5.large").is_none());
}

#[test]
fn inclusive_bounds_include_their_value() {
    let bound = |operator| format!("{{key: karpenter.k8s.aws/instance-cpu, operator: {operator}, values: ['4']}}");
    let pool = pool(&ours(&format!("requirements: [{}, {}]", bound("Gte"), bound("Lte")), ""));
    assert_eq!(BTreeSet::from_iter(pool.shapes.iter().map(|shape| shape.instance_type.vcpus)), BTreeSet::from([4]));
}

#[test]
fn a_provisioner_takes_its_templates_os_with_its_price_and_reservations() {
    let pool = pool(&ours("", "amiFamily: Windows2022"));
    let m5 = shape(&pool, "m5.large").unwrap();
    assert_eq!((m5.allocatable.cpu, m5.allocatable.memory / MIB, m5.allocatable.addresses), (1500, 5029, 9));
    assert_eq!(m5.offerings, MARKET.listing("m5.large").unwrap().windows);
}

#[test]
fn the_plan_and_the_kubelet_get_the_same_numbers() {
    let recipe = recipe(&ours("kubeletConfiguration: {kubeReserved: {cpu: 0.75}}", "amiFamily: Windows2022"));
    let pool = recipe.pool(&offline());
    let m5 = shape(&pool, "m5.large").unwrap();
    let cluster = Cluster::new("prod", "https://prod.example.com", "Q0E=", "172.21.0.0/16").unwrap();
    let user_data = recipe.user_data(&m5.instance_type, &cluster).unwrap();
    assert_eq!(m5.allocatable.cpu, 1000);
    assert!(user_data.contains("--kube-reserved=cpu=750m,memory=512Mi"), "{user_data}");
    assert!(user_data.contains("mullion.sh/provisioner=pool"), "{user_data}");
}

#[test]
fn the_windows_family_offers_the_builds_that_exist_and_are_allowed() {
    let all = recipe(&ours("", "amiFamily: Windows"));
    assert_eq!(builds(&all.pool(&offline())), ["10.0.17763", "10.0.20348"]);
    let later = Surroundings { kubernetes_version: KubernetesVersion::new(35), ..offline() };
    assert_eq!(builds(&all.pool(&later)), ["10.0.17763", "10.0.20348", "10.0.26100"]);
    let images = [ImageTraits { release: Some(WindowsRelease::Server2019), ..ImageTraits::default() }];
    assert_eq!(builds(&all.pool(&Surroundings { images: Some(&images), ..offline() })), ["10.0.17763"]);
    let newer = "requirements: [{key: node.kubernetes.io/windows-build, operator: NotIn, values: [10.0.17763]}]";
    assert_eq!(builds(&pool(&ours(newer, "amiFamily: Windows"))), ["10.0.20348"]);
}

#[test]
fn a_custom_image_has_the_build_that_its_template_or_provisioner_states() {
    let custom = "amiFamily: Custom, amiSelector: {aws-ids: ami-1}";
    let stated = format!("{custom}, os: windows, windowsBuild: 10.0.17763");
    assert_eq!(builds(&pool(&ours("", &stated))), ["10.0.17763"]);
    assert_eq!(builds(&pool(&ours("labels: {node.kubernetes.io/windows-build: 10.0.20348}", custom))), ["10.0.20348"]);
    assert!(!recipe(&ours("", custom)).template().spec.is_windows());
}

#[test]
fn each_named_type_that_cannot_be_used_has_a_reason() {
    let windows = pool(&ours(&types("dl1.24xlarge, m6g.large, t3.micro"), "amiFamily: Windows2022"));
    let reasons = Vec::from_iter(windows.excluded.iter().map(|it| format!("{} {}", it.instance_type.name, it.why)));
    let expected = [
        "dl1.24xlarge has accelerators that EC2 does not sell with Windows",
        "m6g.large is arm64, which Windows does not run on",
        "t3.micro has no memory left after the kubelet's reservations",
    ];
    assert!(windows.shapes.is_empty());
    assert_eq!(reasons, expected);
    assert!(pool(&ours(&types("m6g.large"), "")).excluded[0].why.contains("kubernetes.io/arch=amd64"));
}

#[test]
fn what_the_cluster_reports_replaces_the_estimates() {
    let learnt = BTreeMap::from([("m5.large".to_owned(), Quantity::from_units(7000 * MIB))]);
    let surroundings = Surroundings {
        prefix_delegation: true,
        image_root: Some(("/dev/sda1", 80)),
        learnt_memory: Some(&learnt),
        ..offline()
    };
    let pool = recipe(&ours("", "amiFamily: Windows2022, inheritImageDisks: true")).pool(&surroundings);
    let capacity = &shape(&pool, "m5.large").unwrap().capacity;
    assert_eq!((capacity.memory / MIB, capacity.addresses, volume_gib(capacity)), (7000, 144, 80));
}

#[test]
fn disruption_is_off_by_default_and_budgeted_at_a_tenth() {
    let policy = pool(&ours("", "")).disruption;
    assert_eq!((policy.empty_after, policy.expire_after, &policy.consolidation), (None, None, &None));
    assert_eq!(policy.allowed(DisruptionReason::Expired, 11, jiff::Timestamp::UNIX_EPOCH), 2);
}

#[test]
fn limits_budgets_headroom_and_consolidation_reach_the_pool() {
    let pool = pool(&ours(
        "limits: {resources: {cpu: 8, memory: 0}, nodes: 3}, headroom: [{pods: 2, requests: {cpu: 500m}}], \
         consolidation: {enabled: true, minimumSavingPercent: 20, quietPeriod: 1m}, \
         budgets: [{nodes: 5}, {nodes: 0, reasons: [Drifted], schedule: '0 9 * * mon-fri', duration: 8h}]",
        "",
    ));
    assert_eq!((pool.limits.resources["cpu"], pool.limits.resources["memory"], pool.limits.nodes), (8000, 0, Some(3)));
    assert_eq!((pool.headroom[0].count, pool.headroom[0].spec.requests.cpu), (2, 500));
    let allowed = |reason, time: &str| pool.disruption.allowed(reason, 100, time.parse().unwrap());
    assert_eq!(allowed(DisruptionReason::Drifted, "2026-01-05T10:00:00Z"), 0);
    assert_eq!(allowed(DisruptionReason::Drifted, "2026-01-05T18:00:00Z"), 5);
    assert_eq!(allowed(DisruptionReason::Empty, "2026-01-05T10:00:00Z"), 5);
    let consolidation = pool.disruption.consolidation.unwrap();
    assert_eq!((consolidation.min_saving_percent, consolidation.quiet_period), (20, SignedDuration::from_mins(1)));
}

#[test]
fn commas_separate_alternatives_in_a_selector_map_and_not_in_a_term() {
    let selectors = |template| recipe(&ours("", template)).template().spec.image_selectors();
    let tagged = |values: &[&str]| Selector {
        tags: BTreeMap::from([("team".to_owned(), values.iter().map(|value| value.to_string()).collect())]),
        owners: vec!["self".into(), "amazon".into()],
        ..Selector::default()
    };
    assert_eq!(selectors("amiSelector: {team: 'a, b'}"), [tagged(&["a", "b"])]);
    assert_eq!(selectors("amiSelectorTerms: [{tags: {team: 'a, b'}}]"), [tagged(&["a, b"])]);
}

#[test]
fn what_only_a_cluster_can_settle_is_a_warning() {
    let definitions = define(&ours(&types("m5.large, m5.larg"), "amiFamily: Windows2025, instanceProfile: null"));
    let warnings = definitions.offline_warnings(&offline());
    let expected = [(0, "spec.requirements[0].values[1]"), (1, "spec.instanceProfile"), (1, "spec.amiFamily")];
    assert_eq!(places(&warnings, Severity::Warning), expected);
    assert!(warnings[2].message.contains("Windows_Server-2025-English-Core-EKS_Optimized-1.34"));
}

#[test]
fn pods_get_the_root_volume_of_their_image_and_a_mapping_that_misses_it_is_warned_of() {
    let (ubuntu, own) = ("AL2, amiSelector: {'aws::name': ubuntu-eks/*}", "AL2023, amiSelector: {'aws::ids': ami-1}");
    let (own_windows, named_stock) =
        ("Windows2022, amiSelector: {a: b}", "AL2, amiSelector: {'aws::name': amazon-eks-node-*}");
    for (family, device, gib, pod_gib, billed_gib, warning) in [
        (ubuntu, "sda1", 100, 100, 100, ""),
        (ubuntu, "xvda", 100, 20, 120, "PodDiskNotMapped"),
        (own, "sda1", 100, 100, 100, ""),
        (own, "xvda", 100, 100, 100, ""),
        (named_stock, "sda1", 100, 20, 120, "PodDiskNotMapped"),
        ("AL2023", "sda1", 100, 20, 120, "PodDiskNotMapped"),
        ("Bottlerocket", "xvda", 100, 20, 120, "PodDiskNotMapped"),
        ("Windows2022", "xvda", 200, 50, 250, "PodDiskNotMapped"),
        ("Windows2022", "sda1", 20, 20, 20, "SmallRootVolume"),
        ("Windows2022", "sda1", 50, 50, 50, ""),
        (own_windows, "sda1", 30, 30, 30, ""),
    ] {
        let mapping = format!("{{deviceName: /dev/{device}, ebs: {{volumeSize: {gib}Gi}}}}");
        let definitions = define(&ours("", &format!("amiFamily: {family}, blockDeviceMappings: [{mapping}]")));
        let pool = definitions.recipes[0].pool(&offline());
        let m5 = shape(&pool, "m5.large").unwrap();
        let billed = (m5.disk_price.micros() * 730 + 40_000) / 80_000;
        let codes = String::from_iter(definitions.offline_warnings(&offline()).iter().map(|finding| finding.code));
        let found = (volume_gib(&m5.capacity), billed, codes.as_str());
        assert_eq!(found, (pod_gib, billed_gib, warning), "{family} {device}");
    }
}

#[test]
fn the_root_device_that_ec2_reports_overrules_the_guess() {
    let mapping = "blockDeviceMappings: [{deviceName: /dev/sda1, ebs: {volumeSize: 100Gi}}]";
    let recipe = recipe(&ours("", &format!("amiFamily: AL2023, amiSelector: {{'aws::ids': ami-1}}, {mapping}")));
    for (device, pod_gib) in [("/dev/sda1", 100), ("/dev/xvda", 20)] {
        let pool = recipe.pool(&Surroundings { image_root: Some((device, 20)), ..offline() });
        assert_eq!(volume_gib(&shape(&pool, "m5.large").unwrap().capacity), pod_gib, "{device}");
    }
}

#[test]
fn the_policies_for_preferences_and_min_values_reach_the_pool() {
    use mullion_model::{MinValuesPolicy::*, PreferencePolicy::*};
    for (fields, expected) in [
        ("", (Respect, Strict)),
        ("preferencePolicy: Respect, minValuesPolicy: Strict", (Respect, Strict)),
        ("preferencePolicy: Limited", (Limited, Strict)),
        ("preferencePolicy: Ignore, minValuesPolicy: BestEffort", (Ignore, BestEffort)),
    ] {
        let pool = recipe(&ours(fields, "")).pool(&offline());
        assert_eq!((pool.preference_policy, pool.min_values_policy), expected, "{fields}");
    }
}
