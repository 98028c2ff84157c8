//! A spread over hostnames goes by the emptiest eligible node, new ones included.

use crate::build::*;

fn web() -> PodBuilder {
    pod("web").cpu(900).spread(spread(HOSTNAME, "web"))
}

fn pool() -> PoolBuilder {
    linux().types(&["m5.large", "m5.xlarge"])
}

/// Nodes that hold four of the pods, and run so many each.
fn running(pool: PoolBuilder, web: PodBuilder, counts: &[usize]) -> Cluster {
    counts.iter().enumerate().fold(cluster([pool.clone()]), |cluster, (index, count)| {
        let (name, zone) = (format!("node-{index}"), [A, B, C][index % 3]);
        cluster.node(pool.node_in("m5.xlarge", zone).named(&name)).pods(*count, web.clone().on(&name))
    })
}

fn replicas(nodes: &[PlannedNode]) -> Vec<usize> {
    let of_web = |node: &PlannedNode| node.pods.iter().filter(|pod| pod.contains("/web-")).count();
    let mut counts: Vec<_> = nodes.iter().map(of_web).collect();
    counts.sort();
    counts
}

fn only_large() -> PoolBuilder {
    linux().types(&["m5.xlarge"])
}

#[test]
fn a_new_node_takes_as_many_as_the_others_have() {
    for required in [true, false] {
        let web = pod("web").cpu(900).spread(Spread { required, ..spread(HOSTNAME, "web") });
        assert_eq!(replicas(&running(only_large(), web.clone(), &[4, 4]).pods(4, web).placed().nodes), [4]);
    }
}

#[test]
fn existing_nodes_fill_up_in_step() {
    let plan = running(pool(), web(), &[1, 1, 2]).pods(8, web()).placed();
    assert_eq!((plan.assigned.len(), plan.nodes.len()), (8, 0));
}

#[test]
fn several_new_nodes_get_even_shares() {
    for (pending, expected) in [(5, vec![2, 3]), (9, vec![3, 3, 3]), (14, vec![3, 3, 4, 4])] {
        assert_eq!(replicas(&running(only_large(), web(), &[4, 4]).pods(pending, web()).placed().nodes), expected);
    }
}

#[test]
fn the_emptiest_node_holds_the_new_ones_back_even_when_it_is_full() {
    let cluster = running(only_large(), web(), &[4, 1]).pod(pod("db").cpu(2900).on("node-1"));
    assert_eq!(replicas(&cluster.pods(4, web()).placed().nodes), [2, 2]);
}

#[test]
fn a_node_that_the_pods_cannot_use_counts_unless_the_spread_leaves_it_out() {
    for (honor_taints, expected) in [(false, vec![1; 4]), (true, vec![4])] {
        let web = pod("web").cpu(900).spread(Spread { honor_taints, ..spread(HOSTNAME, "web") });
        let cluster = running(only_large(), web.clone(), &[4]).node(linux().node("m5.large").foreign().taint("db"));
        assert_eq!(replicas(&cluster.pods(4, web).placed().nodes), expected);
    }
}

#[test]
fn a_node_that_is_launched_for_other_pods_counts_too() {
    let cluster = running(only_large(), web(), &[4, 4]).pods(4, web());
    assert_eq!(replicas(&cluster.clone().pod(pod("db").cpu(3800)).placed().nodes), [0, 1, 1, 1, 1]);
    assert_eq!(replicas(&cluster.pod(pod("api").cpu(1000)).placed().nodes), [2, 2]);
}

#[test]
fn with_too_few_nodes_for_min_domains_the_floor_is_zero() {
    let web = pod("web").cpu(900).spread(Spread { min_domains: 5, ..spread(HOSTNAME, "web") });
    assert_eq!(replicas(&running(only_large(), web.clone(), &[4]).pods(3, web).placed().nodes), [1; 3]);
}

#[test]
fn zones_stay_even_as_well() {
    let web = web().spread(spread(ZONE, "web"));
    let plan = running(only_large(), web.clone(), &[4, 4, 4]).pods(9, web).placed();
    assert_eq!((per_zone(&plan, "web"), plan.nodes.len()), ([3, 3, 3], 3));
}

#[test]
fn pods_that_a_limit_denies_a_node_each_share_the_nodes_that_it_allows() {
    let pool = only_large().with(|pool| pool.limits.nodes = Some(2));
    assert_eq!(replicas(&cluster([pool]).pods(6, web()).placed().nodes), [3, 3]);
}

fn drifting(counts: &[usize]) -> Cluster {
    let drift = |it: &mut Snapshot| it.nodes[0] = NodeBuilder((*it.nodes[0]).clone()).drifted().0.into();
    running(only_large(), web(), counts).with(drift)
}

#[test]
fn a_full_node_is_replaced_by_one_node() {
    for counts in [&[4][..], &[4, 4, 4]] {
        assert_eq!(replicas(&drifting(counts).only_move().launch), [4]);
    }
}

#[test]
fn a_node_that_is_drained_in_turns_keeps_the_floor_down() {
    let cluster = drifting(&[4, 4]).pod_budget("one-at-a-time", "web", 1);
    assert_eq!(replicas(&cluster.only_move().launch), [1; 4]);
    let leaving = cluster.with(|it| std::sync::Arc::make_mut(&mut it.nodes[0]).state = NodeState::Leaving);
    assert_eq!(replicas(&leaving.placed().nodes), [1; 4]);
}

#[test]
fn consolidation_puts_no_more_on_a_node_than_the_fullest_has() {
    running(only_large().consolidating(), web(), &[1, 1]).stays();
    assert_eq!(running(only_large().consolidating(), web(), &[3, 2, 1]).removed(), ["node-2"]);
}
