use crate::build::*;

fn pool() -> PoolBuilder {
    windows().types(&["m5.large"]).taint("os").headroom(3, 500)
}

fn iis() -> PodBuilder {
    pod("iis").windows().tolerate("os").cpu(500)
}

#[test]
fn room_is_launched_before_any_pod_asks() {
    let node = cluster([pool()]).launch();
    assert_eq!((node.headroom, node.pods.len(), node.requested.addresses), (3, 0, 3));
}

#[test]
fn free_room_on_the_pools_nodes_serves() {
    for state in [NodeState::Ready, NodeState::Booting] {
        let plan = cluster([pool()]).node(pool().node("m5.large").state(state)).provision();
        assert_eq!(plan, Plan { headroom_nodes: vec!["node".into()], ..Plan::default() });
    }
}

#[test]
fn free_room_on_other_nodes_does_not() {
    cluster([pool()]).node(pool().named("other").node("m5.large")).launch();
}

#[test]
fn pods_take_the_room_at_once_and_it_is_refilled() {
    let plan = cluster([pool()]).node(pool().node("m5.large")).pods(2, iis().priority(-10)).placed();
    assert_eq!((plan.assigned.len(), plan.nodes.len(), plan.nodes[0].headroom), (2, 1, 2));
}

#[test]
fn headroom_respects_limits_and_yields_to_pods() {
    let plan = cluster([pool().limit(CPU, 2000)]).pods(2, iis().priority(-10)).placed();
    assert_eq!((plan.nodes.len(), plan.nodes[0].headroom), (1, 1));
}

#[test]
fn headroom_follows_its_node_selector() {
    let spec = pod("any").select(WINDOWS_BUILD, WS2019).0.spec;
    let pool = windows_of(&[WS2019, WS2022]).with(|pool| pool.headroom.push(Headroom { count: 1, spec }));
    assert_eq!(cluster([pool]).launch().labels[WINDOWS_BUILD], WS2019);
}

#[test]
fn headroom_that_cannot_be_kept_is_a_warning() {
    let plan = cluster([linux().headroom(1, 64_000)]).plan();
    assert_eq!((plan.unplaced.len(), &*plan.warnings[0].object), (0, "Provisioner/linux"));
}

#[test]
fn boundless_headroom_is_cut_with_a_warning_and_costs_a_modest_pool_nothing() {
    let greedy = linux().named("greedy").limit(CPU, 2000).headroom(u32::MAX, 500);
    let plan = mullion_planner::provision(&cluster([greedy, pool()]).0);
    assert!(plan.nodes.iter().any(|node| node.provisioner == "windows" && node.headroom == 3));
    assert!(plan.warnings.iter().all(|warning| warning.object == "Provisioner/greedy"));
    assert!(plan.warnings.iter().any(|warning| warning.message.contains("gets at most 99997")));
}
