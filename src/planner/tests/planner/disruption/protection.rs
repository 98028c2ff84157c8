use super::{thrifty, wasteful};
use crate::build::*;

/// The same node and pod, wanted gone for each reason in turn.
fn for_each_reason(change: fn(NodeBuilder) -> NodeBuilder, pod: PodBuilder) -> [Cluster; 3] {
    [
        wasteful(thrifty(), change, pod.clone()),
        wasteful(linux().expiring_after(60), change, pod.clone()),
        wasteful(linux(), |node| change(node).drifted(), pod),
    ]
}

#[test]
fn an_annotated_pod_keeps_its_node_and_is_named() {
    for cluster in for_each_reason(|node| node, pod("job").protected()) {
        cluster.keeps("node", &["default/job-0", DO_NOT_EVICT]);
    }
}

#[test]
fn a_protected_pod_that_is_terminating_protects_nothing() {
    wasteful(thrifty(), |node| node, pod("web")).pod(pod("job").protected().terminating().on("node")).only_move();
}

#[test]
fn an_annotated_node_stays_even_when_empty() {
    let annotate = |node: NodeBuilder| node.with(|node| node.do_not_disrupt = true);
    for cluster in for_each_reason(annotate, pod("web")) {
        cluster.keeps("node", &["do-not-disrupt"]);
    }
    cluster([linux().empty_after(0)]).node(annotate(linux().node("m5.large"))).stays();
}

#[test]
fn do_not_consolidate_blocks_consolidation_alone() {
    let [cheaper, expired, drifted] = for_each_reason(|node| node.with(|it| it.do_not_consolidate = true), pod("web"));
    cheaper.keeps("node", &["do-not-consolidate"]);
    expired.only_move();
    drifted.only_move();
}

#[test]
fn a_pod_disruption_budget_that_allows_nothing_keeps_the_node_and_is_named() {
    for cluster in for_each_reason(|node| node, pod("db")) {
        cluster.clone().pod_budget("quorum", "db", 0).keeps("node", &["quorum"]);
        cluster.pod_budget("quorum", "db", 1).only_move();
    }
}

#[test]
fn pods_that_could_come_back_keep_their_node_unless_their_budget_can_spare_them_all() {
    let ready = |pod: PodBuilder| pod.with(|pod| pod.ready = true).on("node");
    let two = |pod: PodBuilder| cluster([thrifty()]).node(thrifty().node("m5.4xlarge")).pods(2, ready(pod));
    two(pod("db").tolerate_all()).pod_budget("quorum", "db", 1).keeps("node", &["quorum", "tolerate"]);
    two(pod("db").tolerate_all()).pod_budget("quorum", "db", 2).only_move();
    two(pod("db")).pod_budget("quorum", "db", 1).only_move();
}

#[test]
fn it_covers_only_its_own_pods_and_namespace() {
    wasteful(thrifty(), |node| node, pod("web")).pod_budget("quorum", "db", 0).only_move();
    wasteful(thrifty(), |node| node, pod("db").namespace("other")).pod_budget("quorum", "db", 0).only_move();
}

#[test]
fn a_pod_under_two_budgets_cannot_be_evicted() {
    wasteful(thrifty(), |node| node, pod("db"))
        .pod_budget("one", "db", 5)
        .pod_budget("two", "db", 5)
        .keeps("node", &["db-0"]);
}

#[test]
fn always_allow_lets_an_unready_pod_go() {
    let moves = |ready| {
        let cluster = cluster([thrifty()]).node(linux().node("m5.4xlarge")).pod_budget("quorum", "db", 0);
        let cluster = cluster.pod(pod("db").on("node").with(|pod| pod.ready = ready));
        cluster.with(|it| it.pod_budgets[0].allows_unready = true).disrupt().disruptions.len()
    };
    assert_eq!((moves(true), moves(false)), (0, 1));
}

#[test]
fn a_protected_node_still_takes_in_the_pods_of_others() {
    let cluster = cluster([thrifty()]).fleet(1, linux().node("c5.large"), pod("job").protected());
    assert_eq!(cluster.fleet(1, linux().node("c5.large"), pod("web")).removed(), ["node-1"]);
}

#[test]
fn moves_of_one_pass_share_what_a_pod_disruption_budget_allows() {
    let cluster = cluster([linux()]).fleet(4, linux().node("c5.large").drifted(), pod("db").cpu(1800));
    assert_eq!(cluster.pod_budget("quorum", "db", 2).removed().len(), 2);
}

#[test]
fn no_drain_begins_whose_first_successor_could_not_start_beside_the_rest() {
    let web = pod("web").spread(spread(ZONE, "web"));
    let zones = cluster([linux().zones(&[A, B])]).node(linux().node_in("m5.large", C).drifted());
    let zones = [A, B].into_iter().fold(zones.pods(2, web.clone().on("node")), |cluster, zone| {
        cluster.node(linux().node_in("m5.large", zone).named(zone)).pods(2, web.clone().on(zone))
    });
    let flock = cluster([linux()]).node(linux().node("m5.large").drifted());
    let flock = flock.pods(2, pod("web").near(term(HOSTNAME, "web")).on("node"));
    for cluster in [zones, flock] {
        assert_eq!(cluster.clone().pod_budget("web", "web", 2).removed(), ["node"]);
        cluster.pod_budget("web", "web", 1).keeps("node", &["no place while a PodDisruptionBudget"]);
    }
}

#[test]
fn pods_that_leave_one_by_one_and_want_to_be_together_stay_in_their_zone() {
    let cluster = cluster([linux()]).node(linux().node_in("m5.large", C).drifted()).pod_budget("web", "web", 1);
    assert_eq!(cluster.pods(3, pod("web").near(term(ZONE, "web")).on("node")).only_move().launch[0].zone, C);
}
