//! What a preference may cost: no pod's place, no extravagant node, and no more than the pool's policy allows.

use crate::build::{PreferencePolicy::*, *};

fn shy(name: &str) -> PodBuilder {
    pod(name).apart(preferred(term(HOSTNAME, name)))
}

fn zonal(name: &str) -> PodBuilder {
    pod(name).spread(Spread { required: false, ..spread(ZONE, name) })
}

fn pods_per_node(plan: &Plan) -> Vec<usize> {
    let mut counts: Vec<_> = plan.nodes.iter().map(|node| node.pods.len()).collect();
    counts.sort();
    counts
}

fn stranding() -> Cluster {
    let web = pod("web").cpu(250).near(term(HOSTNAME, "cache")).near(preferred(term(ZONE, "absent")));
    cluster([linux()]).pod(web).pod(pod("cache").cpu(500)).pod(pod("batch").apart(term(HOSTNAME, "web")))
}

#[test]
fn a_preference_that_would_strand_a_pod_is_dropped_and_those_of_others_are_not() {
    let plan = stranding().pods(3, zonal("api")).placed();
    assert_eq!(per_zone(&plan, "api"), [1, 1, 1]);
}

#[test]
fn under_a_limit_as_many_pods_are_placed_as_without_preferences() {
    let unplaced = |make: fn(&str) -> PodBuilder| {
        let app = |index: usize| make(&format!("app{index}")).cpu([50, 250, 1000][index % 3]);
        (0..30).map(app).fold(cluster([linux().limit(CPU, 16_000)]), |all, app| all.pods(5, app)).provision().unplaced
    };
    assert!(unplaced(shy).len() <= unplaced(pod).len());
}

#[test]
fn a_spread_buys_no_accelerator_and_no_huge_node_in_the_last_zone() {
    for (policy, only) in [(Respect, "g4dn.xlarge"), (Limited, "g4dn.xlarge"), (Respect, "m5.8xlarge")] {
        let pools = [linux().zones(&[A, B]), linux().named("dear").types(&[only])].map(|it| it.preferences(policy));
        let plan = cluster(pools).pods(6, zonal("web")).placed();
        assert_eq!((types_of(&plan.nodes), per_zone(&plan, "web")), (vec!["c5.large"; 2], [3, 3, 0]));
    }
}

#[test]
fn a_preferred_type_is_bought_only_for_pods_that_need_a_fair_share_of_it() {
    let web = pod("web").cpu(1000).prefer(90, one_of(INSTANCE_TYPE, &["m5.8xlarge"])).prefer(10, one_of(ZONE, &[C]));
    let lone = cluster([linux()]).pod(web.clone()).launch();
    assert_eq!((lone.instance_type.as_str(), lone.zone.as_str()), ("c5.large", C));
    assert_eq!(cluster([linux()]).pods(12, web).launch().instance_type, "m5.8xlarge");
}

#[test]
fn a_pod_that_needs_an_accelerator_keeps_its_preferences() {
    let train = zonal("train").asks(NVIDIA_GPU, 1);
    assert_eq!(per_zone(&cluster([linux().types(&["g4dn.xlarge"])]).pods(3, train).placed(), "train"), [1, 1, 1]);
}

#[test]
fn a_preference_does_not_push_other_pods_over_a_limit_and_onto_accelerators() {
    let pools = [linux().limit(CPU, 6000), linux().named("gpu").types(&["g4dn.xlarge"])];
    let plan = cluster(pools).pods(3, shy("web").cpu(500)).pod(pod("db").cpu(1800)).placed();
    assert!(plan.nodes.iter().all(|node| node.provisioner == "linux"));
}

#[test]
fn costly_preferences_are_warned_of_with_both_prices() {
    let plan = cluster([linux(), windows()]).pods(10, shy("web")).pod(pod("iis").windows()).placed();
    let [Warning { object, code, message }] = &plan.warnings[..] else { panic!("{:?}", plan.warnings) };
    assert_eq!((object.as_str(), code.as_str()), ("Provisioner/linux", "CostlyPreferences"));
    assert_says(message, &["add $558.45", "11 nodes at $749.71", "2 nodes at $191.26", "preferencePolicy"]);
}

#[test]
fn preferences_that_add_little_are_not_warned_of() {
    let plan = cluster([linux()]).pods(2, shy("web")).pods(8, pod("db").cpu(1700)).placed();
    assert_eq!(plan.warnings, []);
}

#[test]
fn the_policy_says_how_many_nodes_a_preference_buys() {
    let over_hosts = pod("web").spread(Spread { required: false, ..spread(HOSTNAME, "web") });
    for web in [shy("web"), over_hosts] {
        let plan = |policy| pods_per_node(&cluster([linux().preferences(policy)]).pods(12, web.clone()).placed());
        assert_eq!([Respect, Limited, Ignore].map(plan), [vec![1; 12], vec![4; 3], vec![12]]);
    }
}

#[test]
fn a_workload_that_has_its_three_nodes_gets_no_more_for_a_preference() {
    let full = linux().node("m5.large").with(|node| node.allocatable.pods = 6);
    let running = cluster([linux().preferences(Limited)]).fleet(3, full, shy("web"));
    let running = (0..15).fold(running, |all, index| all.pod(shy("web").on(&format!("node-{}", index % 3))));
    running.pods(6, shy("web")).launch();
}

#[test]
fn a_limited_preference_is_met_for_any_number_of_pods_where_it_is_free() {
    let cluster = cluster([linux().preferences(Limited)]);
    assert_eq!(per_zone(&cluster.clone().pods(30, zonal("web").cpu(1800)).placed(), "web"), [10, 10, 10]);
    let plan = cluster.pods(30, pod("web").cpu(1800).prefer(1, one_of(ZONE, &[C]))).placed();
    assert_eq!(per_zone(&plan, "web"), [0, 0, 30]);
}

#[test]
fn a_limited_preference_buys_dearer_nodes_only_for_a_small_workload() {
    let pool = linux().capacity_types(&["spot", "on-demand"]).preferences(Limited);
    let web = pod("web").cpu(1800).prefer(1, one_of(CAPACITY_TYPE, &["on-demand"]));
    let on_demand = |count| {
        let plan = cluster([pool.clone()]).pods(count, web.clone()).placed();
        plan.nodes.iter().filter(|node| node.capacity_type == CapacityType::OnDemand).count()
    };
    assert_eq!([3, 30].map(on_demand), [3, 0]);
}

#[test]
fn pods_that_overflow_into_another_pool_get_its_policy() {
    let pools = [linux().named("first").weight(10).limit(CPU, 4000), linux().preferences(Ignore)];
    assert_eq!(pods_per_node(&cluster(pools).pods(12, shy("web")).placed()), [1, 11]);
}

#[test]
fn no_policy_sets_aside_what_a_pod_needs_in_order_to_start() {
    let pool = windows_of(&[WS2019, WS2022]).preferences(Ignore);
    let cluster = cluster([pool]).node(windows_of(&[WS2022]).node("m5.large").state(NodeState::Leaving));
    assert_eq!(cluster.pod(shy("iis").windows().on("node")).launch().labels[WINDOWS_BUILD], WS2022);
}

#[test]
fn consolidation_goes_by_the_policy_too() {
    let fleet =
        |policy| cluster([linux().consolidating().preferences(policy)]).fleet(6, linux().node("c5.large"), shy("web"));
    let saved =
        |policy| fleet(policy).disrupt().disruptions.iter().map(|it| it.remove.len() - it.launch.len()).sum::<usize>();
    assert_eq!([Respect, Limited, Ignore].map(saved), [0, 3, 5]);
}
