use super::thrifty;
use crate::build::*;

#[test]
fn a_small_pool_merges_in_stages_under_a_budget_of_one() {
    let pool = thrifty().budget(Allowance::Nodes(1)).with(|pool| pool.disruption.may_merge_in_stages = true);
    let small = cluster([pool.clone()]).fleet(3, pool.node("c5.large"), pod("web").cpu(1200));
    for cluster in [small.clone(), small.pod_budget("web", "web", 1)] {
        let plan = cluster.plan();
        let [step] = &plan.disruptions[..] else { panic!("{plan:#?}") };
        assert_eq!((step.remove.len(), types_of(&step.launch), plan.later_stages.len()), (3, vec!["m5.xlarge"], 2));
    }
}

#[test]
fn a_later_stage_is_dropped_if_its_pods_no_longer_fit() {
    let merging = |others| {
        let queued = thrifty().node("c5.large").with(|node| node.queued = true);
        let cluster = cluster([thrifty()]).node(queued).node(thrifty().node("m5.xlarge").named("new").quiet_for(0));
        mullion_planner::disrupt(
            &cluster.pod(pod("web").cpu(1200).on("node")).pods(others, pod("web").cpu(1200).on("new")).0,
        )
    };
    assert_eq!(merging(2).disruptions[0].remove, ["node"]);
    assert_eq!((merging(3).disruptions.len(), merging(3).dequeued.len()), (0, 1));
}

#[test]
fn a_later_stage_waits_for_a_pod_budget_that_the_stage_before_has_used_up() {
    let queued = thrifty().node("c5.large").with(|node| node.queued = true);
    let cluster = cluster([thrifty()]).node(queued).node(thrifty().node("m5.xlarge").named("new").quiet_for(0));
    let web = pod("web").cpu(1200);
    let cluster = cluster.pod(web.clone().on("node")).pod(web.on("new")).pod_budget("web", "web", 0);
    let plan = mullion_planner::disrupt(&cluster.0);
    assert_eq!((plan.disruptions.len(), plan.dequeued.len()), (0, 0));
}

fn full(change: impl FnOnce(&mut Pool)) -> Cluster {
    let pool = linux().types(&["m5.large"]).limit(CPU, 4000).budget(Allowance::Nodes(2)).with(change);
    cluster([pool.clone()]).fleet(2, pool.node("m5.large").drifted(), pod("web").cpu(1500))
}

#[test]
fn a_pool_at_its_limit_drains_one_node_first() {
    let plan = mullion_planner::disrupt(&full(|pool| pool.disruption.may_drain_first = true).0);
    assert_eq!((plan.disruptions.len(), plan.disruptions[0].launch.len()), (1, 1));
    assert_eq!(plan.drained_first, plan.disruptions[0].remove);
}

#[test]
fn a_surge_lets_it_replace_first_that_many_nodes_at_a_time() {
    for surge in [1, 2] {
        let plan = mullion_planner::disrupt(&full(|pool| pool.limits.surge = Some(Allowance::Nodes(surge))).0);
        assert_eq!((plan.disruptions.len(), plan.drained_first.len()), (surge as usize, 0));
    }
}

#[test]
fn pods_are_not_moved_onto_a_node_of_a_lighter_pool() {
    let (heavy, light) = (thrifty().types(&["m5.xlarge"]).weight(50), thrifty().types(&["m5.xlarge"]).named("light"));
    let nodes = cluster([heavy.clone(), light.clone()])
        .node(heavy.node("m5.xlarge").named("prepaid"))
        .node(light.node_at("m5.xlarge", A, CapacityType::Spot).named("spot"));
    assert_eq!(nodes.pod(pod("web").on("prepaid")).pods(3, pod("web").on("spot")).removed(), ["spot"]);
}

#[test]
fn only_its_mark_lets_a_node_of_no_pool_be_drained() {
    let moves = |marked| {
        let node = linux().node("m5.8xlarge").foreign().with(|node| node.marked = marked);
        mullion_planner::disrupt(&cluster([thrifty()]).node(node).pod(pod("web").on("node")).0).disruptions
    };
    assert_eq!(moves(false), []);
    assert_eq!(types_of(&moves(true)[0].launch), ["c5.large"]);
}
