use crate::build::*;

fn node() -> NodeBuilder {
    linux().node("m5.large")
}

fn takes_a_pod(node: NodeBuilder) -> bool {
    let pool = linux().with(|pool| pool.startup_taints.push(taint("cilium", Effect::NoSchedule)));
    cluster([pool]).node(node).pod(pod("web")).placed().nodes.is_empty()
}

#[test]
fn free_room_is_used_before_anything_is_bought() {
    let cluster =
        cluster([linux(), linux().named("heavy").weight(100)]).node(node()).pod(pod("old").cpu(800).on("node"));
    let plan = cluster.pods(3, pod("web").cpu(500)).placed();
    assert_eq!((plan.assigned.len(), plan.nodes.len()), (2, 1));
}

#[test]
fn other_peoples_nodes_lend_their_room() {
    assert!(takes_a_pod(node().foreign()));
}

#[test]
fn nodes_that_cannot_take_pods_lend_none() {
    assert!(!takes_a_pod(node().state(NodeState::NotReady)));
    assert!(!takes_a_pod(node().state(NodeState::Leaving)));
    assert!(!takes_a_pod(node().with(|node| node.cordoned = true)));
    assert!(!takes_a_pod(node().taint("dedicated")));
}

#[test]
fn a_booting_node_counts_despite_its_passing_taints() {
    let booting = node().state(NodeState::Booting);
    assert!(takes_a_pod(
        booting.clone().taint("node.kubernetes.io/not-ready").taint(UNREGISTERED_TAINT).taint("cilium")
    ));
    assert!(!takes_a_pod(booting.taint("dedicated")));
}

#[test]
fn a_slow_boot_never_causes_a_second_launch() {
    let booting = windows().node("m5.large").state(NodeState::Booting).with(|node| node.created = now() - minutes(18));
    let plan = cluster([windows()]).node(booting).pod(pod("iis").windows()).placed();
    assert_eq!((plan.nodes.len(), plan.assigned.len()), (0, 1));
}

#[test]
fn a_pod_keeps_the_place_that_is_reserved_for_it() {
    for name in ["one", "two"] {
        let booting = node().state(NodeState::Booting);
        let cluster = cluster([linux()]).node(booting.clone().named("one")).node(booting.named("two"));
        let plan = cluster.pod(pod("web").reserved(name)).pods(2, pod("big").cpu(1800).priority(5)).placed();
        assert!(plan.assigned.contains(&Assignment { pod: "default/web-0".into(), node: name.into() }));
    }
}

#[test]
fn a_reservation_lapses_when_its_node_is_gone_or_too_small() {
    cluster([linux()]).pod(pod("web").reserved("gone")).launch();
    cluster([linux()]).node(node()).pod(pod("web").cpu(1900).reserved("node")).launch();
}

#[test]
fn a_node_smaller_than_predicted_is_not_bought_twice() {
    let learnt = |shape: &mut Shape| shape.allocatable.memory -= 172 * MI;
    let pool = linux().shapes(learnt);
    let cluster = cluster([pool.clone()]).node(pool.node("c5.large")).pod(pod("web").memory(3000).reserved("node"));
    assert_eq!(cluster.launch().instance_type, "m5.large");
}

#[test]
fn only_the_movable_pods_of_a_leaving_node_get_a_new_place() {
    let cluster = cluster([linux()])
        .node(node().state(NodeState::Leaving))
        .pod(pod("web").on("node"))
        .pod(pod("done").on("node").terminating())
        .pod(pod("logs").daemon_on("node"))
        .pod(pod("etcd").on("node").with(|pod| pod.kind = PodKind::Static));
    assert_eq!(cluster.launch().pods, ["default/web-0"]);
}

#[test]
fn a_not_ready_node_keeps_its_pods() {
    let cluster = cluster([linux()]).node(node().state(NodeState::NotReady)).pod(pod("web").on("node"));
    assert_eq!(cluster.provision(), Plan::default());
}

#[test]
fn a_terminating_pod_still_holds_its_room() {
    cluster([linux()]).node(node()).pod(pod("old").cpu(1800).on("node").terminating()).pod(pod("web")).launch();
}

#[test]
fn a_nominated_pod_holds_its_room_while_its_victims_stop() {
    let victim = pod("victim").cpu(1500).port(80).on("node").terminating();
    let cluster = cluster([linux()]).node(node()).pod(victim).pod(pod("urgent").cpu(1500).port(80).reserved("node"));
    assert_eq!(cluster.placed().nodes, []);
    assert_eq!(cluster.pod(pod("web")).launch().pods, ["default/web-0"]);
}

#[test]
fn a_nomination_lapses_when_the_victims_leave_too_little() {
    let cluster = cluster([linux()]).node(node()).pod(pod("victim").cpu(500).on("node").terminating());
    cluster.pod(pod("old").cpu(1000).on("node")).pod(pod("urgent").cpu(1500).reserved("node")).launch();
}

#[test]
fn a_pod_can_name_an_existing_node() {
    for key in [HOSTNAME, NODE_NAME_FIELD] {
        let cluster = cluster([linux()]).node(node()).node(node().named("other"));
        let plan = cluster.pod(pod("web").node_term([one_of(key, &["other"])])).placed();
        assert_eq!(&*plan.assigned[0].node, "other");
    }
}

#[test]
fn the_successor_of_a_windows_pod_gets_the_build_that_it_ran_on() {
    for build in [WS2019, WS2022] {
        let cluster = cluster([windows_of(&[WS2019, WS2022])]);
        let cluster = cluster.node(windows_of(&[build]).node("m5.large").state(NodeState::Leaving));
        assert_eq!(cluster.pod(pod("iis").windows().on("node")).launch().labels[WINDOWS_BUILD], build);
    }
}

#[test]
fn scarce_room_goes_to_the_pod_that_can_run_nowhere_else() {
    let cluster = cluster([linux()]).node(node().foreign().label("role", "system")).pod(pod("any").cpu(1500));
    let plan = cluster.pod(pod("control").cpu(1000).select("role", "system")).placed();
    assert_eq!(plan.assigned[0].pod, "default/control-0");
}
