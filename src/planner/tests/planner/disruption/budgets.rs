use super::thrifty;
use crate::build::{Allowance::*, DisruptionReason::*, *};

fn drifted(count: usize, pool: PoolBuilder) -> Cluster {
    cluster([pool.clone()]).fleet(count, pool.node("c5.large").drifted(), pod("web").cpu(1800))
}

fn with_budget(budget: Budget) -> PoolBuilder {
    linux().empty_after(0).with(|pool| pool.disruption.budgets.push(budget))
}

#[test]
fn a_count_is_used_in_full_and_not_exceeded() {
    for count in [0, 1, 3] {
        assert_eq!(drifted(10, linux().budget(Nodes(count))).removed().len(), count as usize);
    }
}

#[test]
fn a_percentage_rounds_up() {
    assert_eq!([1, 10, 11].map(|nodes| drifted(nodes, linux().budget(Percent(10))).removed().len()), [1, 1, 2]);
}

#[test]
fn the_strictest_budget_holds() {
    assert_eq!(drifted(10, linux().budget(Percent(50)).budget(Nodes(2))).removed().len(), 2);
}

#[test]
fn a_node_held_back_by_a_budget_says_so() {
    drifted(1, linux().budget(Nodes(0))).keeps("node-0", &["budget"]);
}

#[test]
fn leaving_and_not_ready_nodes_use_up_the_budget() {
    for state in [NodeState::Leaving, NodeState::NotReady] {
        let cluster = drifted(5, linux().budget(Nodes(2))).node(linux().node("c5.large").state(state));
        assert_eq!(cluster.removed().len(), 1);
    }
}

#[test]
fn the_next_node_waits_until_the_moved_pods_are_ready() {
    drifted(5, linux().budget(Nodes(1)).with(|pool| pool.disruption.settling = 1)).stays();
}

#[test]
fn a_budget_limits_only_the_reasons_that_it_lists() {
    let pool = with_budget(Budget { allowance: Nodes(0), reasons: vec![Drifted], window: None });
    let cluster = drifted(2, pool).node(linux().node("c5.large").named("empty").taint("idle"));
    assert_eq!(cluster.removed(), ["empty"]);
}

#[test]
fn reasons_share_a_budget_that_lists_none() {
    let pool = linux().empty_after(0).budget(Nodes(2));
    let cluster = drifted(3, pool).node(linux().node("c5.large").named("empty").taint("idle"));
    assert_eq!(cluster.removed().len(), 2);
}

#[test]
fn a_budget_holds_only_inside_its_window() {
    let window = Some(Window::new("0 9 * * mon-fri", minutes(8 * 60)).unwrap());
    let noon = drifted(2, with_budget(Budget { allowance: Nodes(0), reasons: Vec::new(), window }));
    noon.stays();
    assert_eq!(noon.with(|it| it.now += minutes(5 * 60)).removed().len(), 2);
}

#[test]
fn each_pool_has_a_budget_of_its_own() {
    let (frozen, free) = (linux().named("frozen").budget(Nodes(0)), linux().budget(Nodes(1)));
    let cluster =
        cluster([frozen.clone(), free.clone()]).fleet(1, frozen.node("c5.large").drifted(), pod("a").cpu(1800));
    assert_eq!(cluster.fleet(1, free.node("c5.large").drifted(), pod("b").cpu(1800)).removed(), ["node-1"]);
}

#[test]
fn empty_nodes_and_merges_keep_to_the_budget() {
    let nodes = |pod| cluster([thrifty().budget(Nodes(3))]).fleet(10, linux().node("m5.large"), pod);
    assert_eq!(nodes(pod("etcd").with(|pod| pod.kind = PodKind::Static)).removed().len(), 3);
    assert_eq!(nodes(pod("web").cpu(1200)).removed().len(), 3);
}

#[test]
fn a_replacement_does_not_enlarge_a_percentage_while_its_predecessor_is_there() {
    let pool = linux().budget(Percent(10)).with(|pool| pool.disruption.surplus = 1);
    drifted(10, pool).node(linux().node("c5.large").state(NodeState::Leaving)).stays();
}

#[test]
fn a_stuck_roll_out_moves_no_pod_even_to_a_node_that_stays() {
    let paused = |is_stuck| {
        let pool = linux().with(|it| (it.disruption.paused, it.disruption.is_stuck) = (Some("why".into()), is_stuck));
        drifted(1, pool).node(linux().node("m5.xlarge"))
    };
    assert_eq!(paused(false).removed(), ["node-0"]);
    paused(true).keeps("node-0", &["paused: why"]);
}

#[test]
fn a_merge_that_is_too_large_for_a_budget_says_what_it_would_save() {
    let nodes = |pool: PoolBuilder| cluster([pool]).fleet(8, linux().node("c5.large"), pod("web").cpu(1000));
    nodes(thrifty().budget(Percent(10))).keeps("node-0", &["merging it with 7 more", "allows only 1 of 8"]);
    nodes(thrifty()).pod_budget("web", "web", 1).keeps("node-0", &["merging it", "default/web allows too few"]);
}

#[test]
fn a_node_that_is_down_does_not_stand_in_its_own_way() {
    let pool = linux().budget(Nodes(1)).expiring_after(60);
    assert_eq!(cluster([pool]).node(linux().node("c5.large").state(NodeState::NotReady)).removed(), ["node"]);
}
