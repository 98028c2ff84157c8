//! Static pools, placement, interfaces, tenancy and further kubelet fields, as a NodePool and its class write them.

use mullion_api::{Recipe, Severity};
use mullion_model::{CapacityType, names};

use crate::karpenter::node_pool;
use crate::support::{define, offline, places, pool, recipe, shape};

const PRIMARY: &str = "{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}";
const DEDICATED: &str = "requirements: [{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated]}]";

fn efa(card: i32, device: i32) -> String {
    format!("{{networkCardIndex: {card}, deviceIndex: {device}, interfaceType: efa-only}}")
}

/// The recipe after conversion, which must be the same as before.
fn converted(pool: &str, claim: &str, class: &str) -> Recipe {
    let manifests = node_pool("v1", pool, claim, class);
    assert_eq!(define(&manifests).findings, []);
    let after = recipe(&serde_saphyr::from_multiple(&define(&manifests).to_yaml().unwrap()).unwrap());
    let before = recipe(&manifests);
    assert_eq!((after.hashes(), &after.template().spec), (before.hashes(), &before.template().spec));
    after
}

#[test]
fn each_setting_survives_conversion_and_all_but_the_prefixes_drift_nodes() {
    let plain = converted("", "", "");
    for class in [
        "placementGroupSelector: {name: racks}",
        &format!("networkInterfaces: [{PRIMARY}, {}]", efa(0, 1)),
        "connectionTracking: {udpTimeout: 30}",
        "kubelet: {serializeImagePulls: false}",
        "ipPrefixCount: 2",
    ] {
        let recipe = converted("", "", class);
        assert!(recipe != plain, "{class}");
        assert_eq!(recipe.hashes() == plain.hashes(), class.starts_with("ipPrefixCount"), "{class}");
    }
}

#[test]
fn a_static_pool_keeps_its_number_and_is_not_consolidated() {
    let defaults = "disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}";
    let pool = converted(&format!("replicas: 3, {defaults}"), "", "").pool(&offline());
    assert_eq!((pool.replicas, pool.disruption.consolidation, pool.disruption.empty_after), (Some(3), None, None));
}

#[test]
fn types_that_cannot_have_the_settings_are_not_offered() {
    let two_cards = format!("networkInterfaces: [{PRIMARY}, {}, {}]", efa(0, 1), efa(1, 0));
    for (claim, class, offered, refused) in [
        ("", two_cards.as_str(), "p4d.24xlarge", "m6i.32xlarge"),
        ("", "connectionTracking: {udpTimeout: 30}", "m5.large", "m4.large"),
        ("", "ipPrefixCount: 10", "m5.xlarge", "m5.large"),
        (DEDICATED, "", "t3.large", "t3a.large"),
    ] {
        let pool = pool(&node_pool("v1", "", claim, class));
        assert!(shape(&pool, offered).is_some() && shape(&pool, refused).is_none(), "{claim}{class}");
        assert!(pool.excluded.iter().any(|it| it.instance_type.name == refused));
    }
}

#[test]
fn efa_only_interfaces_are_capacity_and_one_on_the_first_card_costs_pod_addresses() {
    let size = |class: &str| shape(&pool(&node_pool("v1", "", "", class)), "m6i.32xlarge").unwrap().capacity.clone();
    let (plain, with_efa) = (size(""), size(&format!("networkInterfaces: [{PRIMARY}, {}]", efa(0, 1))));
    assert_eq!([plain.get(names::EFA), with_efa.get(names::EFA), plain.pods - with_efa.pods], [0, 1, 49]);
}

#[test]
fn tenancy_and_a_groups_id_are_labels() {
    let labels = |claim, class| {
        let pool = converted("", claim, class).pool(&offline());
        pool.node_labels(&pool.shapes[0], &pool.subnets[0].zone, CapacityType::OnDemand)
    };
    assert_eq!([&labels("", "")[names::TENANCY], &labels(DEDICATED, "")[names::TENANCY]], ["default", "dedicated"]);
    assert_eq!(labels("", "placementGroupSelector: {id: pg-0a1}")[names::PLACEMENT_GROUP_ID], "pg-0a1");
}

#[test]
fn further_kubelet_fields_reach_the_user_data_as_written_and_count_in_the_size() {
    let kubelet = "kubelet: {maxPods: 9, reservedSystemCPUs: '0-1', featureGates: {Swap: true}, clusterDomain: 'on'}";
    let recipe = converted("", "", kubelet);
    let pool = recipe.pool(&offline());
    let node = shape(&pool, "m5.xlarge").unwrap();
    assert_eq!((node.capacity.pods, node.allocatable.cpu), (9, 2000));
    let cluster = mullion_amifamily::Cluster::new("c", "https://c", "Q0E=", "10.0.0.0/24").unwrap();
    let user_data = recipe.user_data(&node.instance_type, &cluster).unwrap();
    assert!(user_data.contains(r#""Swap": true"#) && user_data.contains(r#""clusterDomain": "on""#), "{user_data}");
}

#[test]
fn mistakes_are_refused_by_field() {
    let interfaces = |list: &str| format!("networkInterfaces: [{list}]");
    let windows = "amiSelectorTerms: [{alias: windows2022@latest}]";
    for (pool, class, place) in [
        ("replicas: 2, weight: 5", String::new(), (0, "spec.weight")),
        ("replicas: 50000", String::new(), (0, "spec.replicas")),
        ("", "placementGroupSelector: {name: a, id: pg-1}".into(), (1, "spec.placementGroupSelector")),
        ("", "placementGroupSelector: {id: racks}".into(), (1, "spec.placementGroupSelector.id")),
        ("", "ipPrefixCount: -1".into(), (1, "spec.ipPrefixCount")),
        ("", "connectionTracking: {}".into(), (1, "spec.connectionTracking")),
        ("", "connectionTracking: {udpTimeout: 5}".into(), (1, "spec.connectionTracking.udpTimeout")),
        ("", interfaces(&efa(0, 1)), (1, "spec.networkInterfaces")),
        ("", interfaces(&format!("{PRIMARY}, {PRIMARY}")), (1, "spec.networkInterfaces[1]")),
        ("", interfaces(&format!("{PRIMARY}, {}, {}", efa(1, 0), efa(1, 1))), (1, "spec.networkInterfaces[2]")),
        ("", format!("{windows}, kubelet: {{serializeImagePulls: false}}"), (1, "spec.kubelet")),
    ] {
        assert_eq!(places(&define(&node_pool("v1", pool, "", &class)).findings, Severity::Error), [place]);
    }
}
