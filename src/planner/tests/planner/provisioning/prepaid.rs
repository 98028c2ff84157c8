//! Commitments and capacity reservations are filled first, and no further than they reach.

use crate::build::{CapacityType::*, UnplacedReason::*, *};

/// A `c6a.xlarge` lists for 0.153, a `c5.xlarge` for 0.170 and an `m5.xlarge` for 0.192.
fn pool() -> PoolBuilder {
    linux().types(&["c6a.xlarge", "c5.xlarge", "m5.xlarge"])
}

/// Pods that each take one such node.
fn for_nodes(count: usize, pool: PoolBuilder) -> Cluster {
    cluster([pool]).pods(count, pod("web").cpu(3000))
}

fn count(plan: &Plan, instance_type: &str) -> usize {
    plan.nodes.iter().filter(|node| node.instance_type == instance_type).count()
}

fn reserved(plan: &Plan) -> usize {
    plan.nodes.iter().filter(|node| node.labels[CAPACITY_TYPE] == "reserved").count()
}

#[test]
fn a_commitment_is_filled_and_the_rest_is_bought_at_the_lowest_list_price() {
    let plan = for_nodes(6, pool()).commit(instances("ri", 4, "m5.xlarge")).placed();
    assert_eq!((count(&plan, "m5.xlarge"), count(&plan, "c6a.xlarge")), (4, 2));
    assert_eq!(plan.hourly_price.to_string(), "0.306");
}

#[test]
fn small_pods_are_packed_for_the_committed_type() {
    let plan = cluster([linux()]).pods(42, pod("web").cpu(500)).commit(instances("ri", 4, "m5.xlarge")).placed();
    assert_eq!(plan.nodes.iter().filter(|node| node.prepaid_by.is_some() && node.pods.len() == 7).count(), 4);
}

#[test]
fn nodes_that_run_use_it_up_whoever_launched_them() {
    let full =
        |name: &str, change: fn(NodeBuilder) -> NodeBuilder| change(pool().node("m5.xlarge").named(name)).taint("x");
    let cluster = for_nodes(3, pool()).commit(instances("ri", 4, "m5.xlarge"));
    let cluster = cluster.node(full("ours", |it| it)).node(full("theirs", NodeBuilder::foreign));
    let cluster = cluster.node(full("booting", |it| it.state(NodeState::Booting)));
    assert_eq!(count(&cluster.placed(), "m5.xlarge"), 1);
    let spot = pool().node_at("m5.xlarge", A, Spot).named("spot").taint("x");
    assert_eq!(count(&cluster.node(spot).placed(), "m5.xlarge"), 1);
}

#[test]
fn pools_share_a_commitment() {
    let of_team = |name: &str| pod(name).cpu(3000).select(PROVISIONER, name);
    let cluster = cluster([pool().named("a"), pool().named("b")]).pods(3, of_team("a")).pods(3, of_team("b"));
    assert_eq!(count(&cluster.commit(instances("ri", 4, "m5.xlarge")).placed(), "m5.xlarge"), 4);
}

#[test]
fn a_prepaid_node_comes_before_spot() {
    let either = pool().capacity_types(&["spot", "on-demand"]);
    let plan = for_nodes(3, either).commit(instances("ri", 1, "m5.xlarge")).placed();
    assert_eq!(plan.nodes.iter().filter(|node| node.capacity_type == Spot).count(), 2);
    assert_eq!(count(&plan, "m5.xlarge"), 1);
}

#[test]
fn a_savings_plan_pays_for_use_at_its_discount() {
    // At a quarter off, 0.36 pays for two and a half m5.xlarge. Half of one costs less than a whole c6a.xlarge.
    let plan = for_nodes(5, pool()).commit(spend("plan", "0.36", 25, "m5")).placed();
    assert_eq!((count(&plan, "m5.xlarge"), count(&plan, "c6a.xlarge")), (3, 2));
    assert_eq!(plan.hourly_price.to_string(), "0.402");
}

#[test]
fn the_last_cents_of_a_savings_plan_do_not_buy_a_dearer_type() {
    let plan = for_nodes(3, pool()).commit(spend("plan", "0.15", 25, "m5")).placed();
    assert_eq!(count(&plan, "m5.xlarge"), 1);
}

#[test]
fn overlapping_commitments_add_up_and_cover_no_node_twice() {
    let both =
        |nodes| for_nodes(nodes, pool()).commit(instances("a", 2, "m5.xlarge")).commit(instances("b", 1, "m5.xlarge"));
    assert_eq!(count(&both(5).placed(), "m5.xlarge"), 3);
    assert_eq!(both(1).launch().hourly_prepaid.to_string(), "0.192");
}

#[test]
fn one_that_has_ended_or_is_unusable_counts_for_nothing() {
    let mut ended = instances("ended", 4, "m5.xlarge");
    ended.ends = Some(now());
    let cluster = for_nodes(2, pool()).commit(ended).commit(Commitment::unusable("broken", "it is wrong".into()));
    assert_eq!(count(&cluster.placed(), "c6a.xlarge"), 2);
}

#[test]
fn a_committed_type_that_ec2_lacks_gives_way() {
    let lacking = pool().set_aside(Some("m5.xlarge"), None, None);
    assert_eq!(count(&for_nodes(2, lacking).commit(instances("ri", 4, "m5.xlarge")).placed(), "c6a.xlarge"), 2);
}

#[test]
fn the_committed_type_in_another_zone_is_the_first_fallback() {
    let node = for_nodes(1, pool()).commit(instances("ri", 1, "m5.xlarge")).launch();
    let types = Vec::from_iter(node.fallbacks.iter().map(|it| pool().0.shapes[it.shape].instance_type.name.clone()));
    assert_eq!(types[..3], ["m5.xlarge", "m5.xlarge", "c6a.xlarge"]);
}

#[test]
fn fewer_vcpus_are_not_bought_where_they_would_forfeit_a_reserved_instance() {
    let thin =
        || cluster([windows().types(&["m5.2xlarge"]).optimize_cpus()]).pods(2, pod("iis").windows().memory(20_000));
    let vcpus = |cluster: Cluster| cluster.placed().nodes.iter().map(|node| node.capacity.cpu / 1000).sum::<i64>();
    assert_eq!(vcpus(thin()), 4 + 4);
    assert_eq!(vcpus(thin().commit(instances("ri", 1, "m5.2xlarge"))), 8 + 4);
    assert_eq!(vcpus(thin().commit(spend("plan", "5", 25, "m5"))), 4 + 4);
}

#[test]
fn a_reservation_is_filled_and_no_more() {
    let plan = for_nodes(5, pool().reservation("cr-1", "m5.xlarge", B, 2)).placed();
    assert_eq!((reserved(&plan), count(&plan, "c6a.xlarge")), (2, 3));
    let node = plan.nodes.iter().find(|node| node.instance_type == "m5.xlarge").unwrap();
    assert_eq!((&*node.zone, &*node.labels[RESERVATION_ID], node.hourly_price), (B, "cr-1", Price::ZERO));
}

#[test]
fn pools_share_a_reservation() {
    let sharing = |name| pool().named(name).reservation("cr-1", "m5.xlarge", B, 3);
    let of_team = |name: &str| pod(name).cpu(3000).select(PROVISIONER, name);
    assert_eq!(
        reserved(&cluster([sharing("a"), sharing("b")]).pods(2, of_team("a")).pods(2, of_team("b")).placed()),
        3
    );
}

#[test]
fn a_reservation_is_not_used_if_it_is_full_has_ended_or_is_for_another_system() {
    let changes: [fn(&mut Reservation); 3] = [|it| it.free = 0, |it| it.ends = Some(now()), |it| it.os = Os::Windows];
    for change in changes {
        let pool = pool().reservation("cr-1", "m5.xlarge", B, 2).with(|pool| change(&mut pool.reservations[0]));
        assert_eq!(for_nodes(1, pool).launch().instance_type, "c6a.xlarge");
    }
}

#[test]
fn a_pool_or_pod_that_does_not_allow_reserved_gets_none() {
    let with_one = pool().reservation("cr-1", "m5.xlarge", B, 2);
    assert_eq!(reserved(&for_nodes(1, with_one.clone().capacity_types(&["on-demand"])).placed()), 0);
    assert_eq!(reserved(&cluster([with_one]).pod(pod("web").select(CAPACITY_TYPE, "on-demand")).placed()), 0);
}

#[test]
fn pods_that_need_a_reservation_wait_when_it_is_full() {
    let only = |free| pool().reservation("cr-1", "m5.xlarge", B, free).capacity_types(&["reserved"]);
    let plan = for_nodes(3, only(2)).provision();
    assert_eq!((reserved(&plan), plan.unplaced.len()), (2, 1));
    assert_says(&plan.unplaced[0].message, &["reservation"]);
    for_nodes(1, only(0)).refuses(CapacityUnavailable, &["reservation is used up"]);
}

#[test]
fn a_reservation_serves_when_ec2_has_nothing_else() {
    let pool = pool().reservation("cr-1", "m5.xlarge", B, 1).set_aside(None, None, Some(OnDemand));
    assert_eq!(reserved(&for_nodes(1, pool).placed()), 1);
}

#[test]
fn a_reservation_uses_up_the_commitment_that_pays_for_it() {
    let cluster = for_nodes(5, pool().reservation("cr-1", "m5.xlarge", B, 2)).commit(instances("ri", 3, "m5.xlarge"));
    assert_eq!(count(&cluster.placed(), "m5.xlarge"), 3);
}

#[test]
fn a_stopped_instance_is_started_only_if_it_is_as_prepaid_as_a_new_one() {
    let starts = |instance_type| {
        let stopped = std::sync::Arc::new(pool().node(instance_type).0);
        let cluster = for_nodes(1, pool()).commit(instances("ri", 1, "m5.xlarge"));
        let node = cluster.with(|snapshot| snapshot.stopped.push(stopped)).launch();
        (node.starts.is_some(), node.hourly_price)
    };
    assert_eq!((starts("m5.xlarge"), starts("c6a.xlarge")), ((true, Price::ZERO), (false, Price::ZERO)));
}
