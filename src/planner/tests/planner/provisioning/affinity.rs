use crate::build::{UnplacedReason::*, *};

/// One node in zone c, on which this pod runs.
fn running(pod: PodBuilder) -> Cluster {
    cluster([linux()]).node(linux().node_in("m5.large", C)).pod(pod.on("node"))
}

#[test]
fn affinity_follows_a_running_pod_into_its_zone() {
    assert_eq!(running(pod("db")).pod(pod("web").cpu(3000).near(term(ZONE, "db"))).launch().zone, C);
}

#[test]
fn affinity_for_a_full_host_launches_nothing() {
    running(pod("db")).pod(pod("web").cpu(1800).near(term(HOSTNAME, "db"))).refuses(TopologyConflict, &["affinity"]);
}

#[test]
fn affinity_for_nobody_launches_nothing() {
    cluster([linux()]).pod(pod("web").near(term(ZONE, "db"))).refuses(TopologyConflict, &["affinity"]);
}

#[test]
fn affinity_follows_a_pod_of_the_same_plan_whichever_is_larger() {
    for (db, web) in [(100, 3000), (3000, 100)] {
        let db = pod("db").cpu(db).select(ZONE, B);
        let plan = cluster([linux()]).pod(db).pods(2, pod("web").cpu(web).near(term(ZONE, "db"))).placed();
        assert_eq!(per_zone(&plan, "web"), [0, 2, 0]);
    }
}

#[test]
fn a_node_is_bought_large_enough_for_pods_that_must_share_it() {
    cluster([linux()]).pod(pod("db").cpu(1500)).pod(pod("web").cpu(1500).near(term(HOSTNAME, "db"))).launch();
}

#[test]
fn a_chain_of_affinities_is_placed_in_one_plan() {
    let cluster = cluster([linux()]).pod(pod("a").near(term(ZONE, "b"))).pod(pod("b").near(term(ZONE, "c")));
    cluster.pod(pod("c").select(ZONE, C)).placed();
}

#[test]
fn pods_that_wait_for_each_other_get_no_node() {
    let cluster = cluster([linux()]).pod(pod("a").near(term(ZONE, "b"))).pod(pod("b").near(term(ZONE, "a")));
    cluster.refuses(TopologyConflict, &[]);
}

#[test]
fn a_workload_that_seeks_itself_opens_one_zone() {
    let plan = cluster([linux().types(&["m5.large"])]).pods(4, pod("mpi").cpu(1500).near(term(ZONE, "mpi"))).placed();
    assert!(per_zone(&plan, "mpi").contains(&4));
}

#[test]
fn a_workload_that_seeks_itself_gets_one_host_that_holds_it() {
    cluster([linux()]).pods(4, pod("mpi").cpu(1800).near(term(HOSTNAME, "mpi"))).launch();
}

#[test]
fn it_opens_no_second_zone_once_a_replica_runs() {
    let mpi = pod("mpi").near(term(ZONE, "mpi"));
    running(mpi.clone()).pod(mpi.select(ZONE, A)).refuses(TopologyConflict, &[]);
}

#[test]
fn one_pod_must_match_all_the_terms_of_an_affinity() {
    let both = pod("web").near(term(ZONE, "db")).near(term(ZONE, "cache"));
    running(pod("db")).pod(pod("cache").on("node")).pod(both).refuses(TopologyConflict, &[]);
}

#[test]
fn anti_affinity_gives_each_replica_a_host() {
    let plan = cluster([linux()]).pods(4, pod("web").apart(term(HOSTNAME, "web"))).pods(8, pod("other")).placed();
    assert_eq!(plan.nodes.len(), 4);
}

#[test]
fn anti_affinity_fills_every_zone_in_one_plan() {
    let plan = cluster([linux()]).pods(4, pod("db").apart(term(ZONE, "db"))).provision();
    assert_eq!((per_zone(&plan, "db"), plan.unplaced[0].reason), ([1, 1, 1], TopologyConflict));
    assert_says(&plan.unplaced[0].message, &["anti-affinity"]);
}

#[test]
fn anti_affinity_keeps_a_pod_off_a_host_with_room() {
    running(pod("db")).pod(pod("web").apart(term(HOSTNAME, "db"))).launch();
}

#[test]
fn the_terms_of_running_pods_repel_newcomers() {
    running(pod("db").apart(term(HOSTNAME, "web"))).pod(pod("web")).launch();
    running(pod("db").apart(term(ZONE, "web"))).pod(pod("web").select(ZONE, C)).refuses(TopologyConflict, &[]);
}

#[test]
fn the_preferences_of_running_pods_repel_nobody() {
    assert_eq!(running(pod("db").apart(preferred(term(ZONE, "web")))).pod(pod("web")).placed().assigned.len(), 1);
}

#[test]
fn a_term_binds_both_sides_within_one_plan() {
    for (loner, other) in [(100, 200), (200, 100)] {
        let cluster = cluster([linux()]).pod(pod("loner").cpu(loner).apart(term(HOSTNAME, "web")));
        assert_eq!(cluster.pod(pod("web").cpu(other)).placed().nodes.len(), 2);
    }
}

#[test]
fn pods_that_differ_only_in_a_selected_label_are_told_apart() {
    let cluster = running(pod("db").apart(term(HOSTNAME, "web"))).pod(pod("web")).pod(pod("web").label("app", "api"));
    assert_eq!(cluster.launch().pods, ["default/web-0"]);
}

#[test]
fn a_node_without_the_key_is_in_nobodys_domain() {
    cluster([linux()]).pods(3, pod("web").apart(term("rack", "web"))).launch();
}

#[test]
fn a_term_looks_in_the_namespaces_that_it_names_or_selects() {
    let selecting = |rules: &[Requirement]| AffinityTerm {
        namespace_selector: Some(rules.iter().cloned().collect()),
        ..term(HOSTNAME, "db")
    };
    let cases = [
        (term(HOSTNAME, "db"), 0),
        (AffinityTerm { namespaces: vec!["data".into()], ..term(HOSTNAME, "db") }, 1),
        (selecting(&[]), 1),
        (selecting(&[Requirement::equals("tier", "back")]), 1),
        (selecting(&[Requirement::equals("tier", "front")]), 0),
    ];
    for (term, launches) in cases {
        let cluster = running(pod("db").namespace("data")).pod(pod("web").apart(term.clone()));
        let labelled =
            cluster.with(|it| it.namespaces.extend([("data".into(), [("tier".into(), "back".into())].into())]));
        assert_eq!(labelled.placed().nodes.len(), launches, "{term:?}");
    }
}

#[test]
fn a_namespace_that_is_not_listed_still_has_its_name_as_a_label() {
    let selector = [Requirement::equals("kubernetes.io/metadata.name", "data")].into_iter().collect();
    let term = AffinityTerm { namespace_selector: Some(selector), ..term(HOSTNAME, "db") };
    running(pod("db").namespace("data")).pod(pod("web").apart(term)).launch();
}

#[test]
fn a_pod_on_a_leaving_node_does_not_block_its_own_successor() {
    let leaving = linux().node("m5.large").state(NodeState::Leaving);
    cluster([linux().zones(&[A])]).node(leaving).pod(pod("db").apart(term(ZONE, "db")).on("node")).launch();
}

#[test]
fn affinity_for_a_daemon_is_met_on_a_new_node() {
    cluster([linux()]).daemon_set(pod("agent")).pod(pod("web").near(term(HOSTNAME, "agent"))).launch();
}

#[test]
fn anti_affinity_for_a_daemon_avoids_the_nodes_that_will_run_it() {
    let cluster = cluster([linux()]).daemon_set(pod("agent").node_term([one_of(ZONE, &[A, B])]));
    assert_eq!(cluster.pod(pod("web").apart(term(HOSTNAME, "agent"))).launch().zone, C);
}

#[test]
fn one_follower_does_not_buy_a_node_for_each_pod_that_it_could_follow() {
    let caches = cluster([linux()]).pods(40, pod("cache"));
    let alone = cost(&caches.clone().pod(pod("web")).placed().nodes);
    for term in [term(HOSTNAME, "cache"), preferred(term(HOSTNAME, "cache"))] {
        assert_eq!(cost(&caches.clone().pod(pod("web").near(term)).placed().nodes), alone);
    }
}

#[test]
fn a_pod_that_could_go_anywhere_leaves_another_the_one_zone_of_its_volume() {
    let db = |claim| pod("db").apart(term(ZONE, "db")).claim(claim);
    let cluster = cluster([linux()]).claim("new", &[]).claim("old", &[A]).pod(db("new")).pod(db("old"));
    assert_eq!(cluster.placed().nodes.len(), 2);
}

#[test]
fn many_small_groups_share_nodes() {
    let add = |cluster: Cluster, name: String| cluster.pods(2, pod(&name).cpu(100).near(term(HOSTNAME, &name)));
    let plan = (0..60).map(|group| format!("app{group}")).fold(cluster([linux()]), add).placed();
    assert!(plan.nodes.len() <= 8, "{:?}", types_of(&plan.nodes));
}

#[test]
fn a_sought_pod_goes_to_a_zone_that_its_followers_can_reach() {
    for (zone, expected) in [(A, [1, 0, 0]), (C, [0, 0, 1])] {
        let web = pod("web").select(ZONE, zone).near(term(ZONE, "db"));
        assert_eq!(per_zone(&cluster([linux()]).pod(pod("db")).pod(web).placed(), "db"), expected);
    }
}

#[test]
fn a_group_begins_in_the_zone_to_which_one_of_it_is_bound() {
    let db = pod("db").near(term(ZONE, "db"));
    let plan = cluster([linux()]).pod(db.clone().cpu(1000)).pod(db.select(ZONE, C)).placed();
    assert_eq!(per_zone(&plan, "db"), [0, 0, 2]);
}

/// A pod that shares its domain with no pod of another app than these.
fn tenant(name: &str, key: &str, spared: &[&str]) -> PodBuilder {
    let selector = [none_of("app", spared), Requirement::new("app", Operator::Exists)].into_iter().collect();
    pod(name).apart(AffinityTerm { selector, ..term(key, name) })
}

#[test]
fn tenants_that_shut_each_other_out_get_a_node_each() {
    let names: Vec<_> = (0..12).map(|index| format!("team{index}")).collect();
    let all = names.iter().fold(cluster([linux()]), |all, name| all.pods(3, tenant(name, HOSTNAME, &[name])));
    assert_eq!(all.clone().placed().nodes.len(), 12);
    assert_eq!(all.pods(2, pod("plain")).placed().nodes.len(), 13);
}

#[test]
fn a_running_tenant_lets_in_only_those_that_it_spares() {
    for key in [HOSTNAME, ZONE] {
        let cluster = cluster([linux()]).node(linux().node("m5.large")).pod(tenant("a", key, &["a", "b"]).on("node"));
        assert_eq!(cluster.clone().pod(pod("b")).pod(tenant("a", key, &["a", "b"])).placed().nodes, []);
        cluster.pod(pod("c")).launch();
    }
}

#[test]
fn a_pod_is_spared_only_by_all_of_anothers_terms() {
    let second = tenant("a", HOSTNAME, &["a", "c"]).0.spec.anti_affinities[0].clone();
    let choosy = tenant("a", HOSTNAME, &["a", "b"]).apart(second);
    assert_eq!(cluster([linux()]).pods(2, choosy).pod(pod("b")).pod(pod("c")).placed().nodes.len(), 2);
}

#[test]
fn a_tenant_that_does_not_spare_itself_keeps_its_replicas_apart() {
    assert_eq!(cluster([linux()]).pods(3, tenant("a", HOSTNAME, &["b"])).pod(pod("b")).placed().nodes.len(), 3);
}

#[test]
fn a_tenant_minds_only_the_daemon_sets_that_it_does_not_spare() {
    let with = |spared: &[&str]| cluster([linux()]).daemon_set(pod("logs")).pod(tenant("a", HOSTNAME, spared));
    with(&["a", "logs"]).launch();
    with(&["a"]).refuses(UnplacedReason::TopologyConflict, &["logs"]);
}
