use std::collections::BTreeSet;

use crate::build::{CapacityType::*, UnplacedReason::*, *};

const FAMILY: &str = "karpenter.k8s.aws/instance-family";

fn either() -> PoolBuilder {
    linux().capacity_types(&["spot", "on-demand"])
}

#[test]
fn spot_is_bought_where_it_is_allowed_and_cheapest() {
    let node = cluster([either()]).pod(pod("web")).launch();
    assert_eq!((node.capacity_type, &*node.zone), (Spot, B));
    assert_eq!(cluster([either()]).pod(pod("db").select(CAPACITY_TYPE, "on-demand")).launch().capacity_type, OnDemand);
}

#[test]
fn a_spot_launch_keeps_a_broad_choice() {
    let node = cluster([either()]).pod(pod("web")).launch();
    let shapes: BTreeSet<_> = node.fallbacks.iter().map(|fallback| fallback.shape).collect();
    let subnets: BTreeSet<_> = node.fallbacks.iter().map(|fallback| fallback.subnet).collect();
    assert!(shapes.len() >= 3 && subnets.len() == 3, "{:?}", node.fallbacks);
}

#[test]
fn an_on_demand_launch_has_fallbacks_too() {
    assert_ne!(cluster([linux()]).pod(pod("web")).launch().fallbacks, []);
}

#[test]
fn fallbacks_stay_in_the_zone_that_a_spread_chose() {
    for node in cluster([either()]).pods(3, pod("web").spread(spread(ZONE, "web"))).placed().nodes {
        assert_ne!(node.fallbacks, []);
        assert!(node.fallbacks.iter().all(|fallback| either().0.subnets[fallback.subnet].id == node.subnet));
    }
}

#[test]
fn an_offering_that_is_set_aside_gives_way_to_the_next() {
    let launch = |pool: PoolBuilder| {
        let node = cluster([pool]).pod(pod("web")).launch();
        (node.instance_type, node.zone, node.capacity_type)
    };
    assert_eq!(launch(either().set_aside(None, Some(B), None)), ("c5.large".into(), A.into(), Spot));
    assert_eq!(launch(either().set_aside(Some("c5.large"), None, None)), ("m5.large".into(), B.into(), Spot));
    assert_eq!(launch(either().set_aside(None, None, Some(Spot))).2, OnDemand);
}

#[test]
fn a_spot_quota_sends_pods_to_a_lighter_on_demand_pool() {
    let spot = linux().named("spot").capacity_types(&["spot"]).weight(10).set_aside(None, None, Some(Spot));
    assert_eq!(cluster([spot, linux()]).pod(pod("web")).launch().capacity_type, OnDemand);
}

#[test]
fn when_everything_is_set_aside_the_reason_says_why() {
    let cluster = cluster([linux().set_aside(None, Some(C), None)]).pod(pod("web").select(ZONE, C));
    cluster.refuses(CapacityUnavailable, &["InsufficientInstanceCapacity"]);
}

#[test]
fn a_type_is_not_launched_where_it_is_not_sold() {
    let only_in_c = |shape: &mut Shape| {
        shape.offerings = shape.offerings.iter().filter(|offering| &*offering.zone == C).cloned().collect();
    };
    assert_eq!(cluster([linux().shapes(only_in_c)]).pod(pod("web")).launch().zone, C);
}

#[test]
fn min_values_are_kept_among_the_fallbacks() {
    cluster([either().min_values(FAMILY, 3)]).pod(pod("web")).launch();
    cluster([either().min_values(INSTANCE_TYPE, 7)]).pod(pod("web")).launch();
}

#[test]
fn min_values_stop_a_node_from_filling_beyond_the_choice() {
    let plan = cluster([either().min_values(FAMILY, 2)]).pods(7, pod("web").cpu(1100)).placed();
    assert_eq!(plan.nodes.len(), 7);
}

#[test]
fn min_values_that_a_pod_makes_impossible_are_the_reason() {
    let cluster = cluster([either().min_values(FAMILY, 2)]).pod(pod("web").cpu(3000));
    cluster.refuses(MinValuesNotMet, &[FAMILY, "2"]);
}

#[test]
fn an_offering_has_every_label_of_the_node_that_it_becomes() {
    for pool in [linux().0, windows().0] {
        let (shape, offering) = (&pool.shapes[0], &pool.shapes[0].offerings[0]);
        let zone = &pool.subnets.iter().find(|it| it.zone.name == offering.zone).unwrap().zone;
        for (key, value) in pool.node_labels(shape, zone, offering.capacity_type) {
            assert_eq!(pool.label(shape, offering, &key).as_deref(), Some(&*value), "{key}");
        }
    }
}
