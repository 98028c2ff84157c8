//! A move is worth what it takes off the bill, and leaving a prepaid node takes nothing off.

use super::thrifty;
use crate::build::*;

/// Large nodes with one pod each, which a `c5.large` would hold.
fn oversized(nodes: usize) -> Cluster {
    let pool = thrifty().types(&["c5.large", "m5.xlarge"]).budget(Allowance::Nodes(10));
    cluster([pool.clone()]).fleet(nodes, pool.node("m5.xlarge"), pod("web").cpu(1500).port(80))
}

#[test]
fn a_prepaid_node_is_not_left_for_one_with_a_lower_list_price() {
    assert_eq!(oversized(2).removed().len(), 2);
    oversized(2).commit(instances("ri", 2, "m5.xlarge")).stays();
    oversized(2).commit(spend("plan", "1", 25, "m5")).stays();
}

#[test]
fn only_the_nodes_beyond_a_commitment_are_replaced() {
    let plan = oversized(5).commit(instances("ri", 3, "m5.xlarge")).disrupt();
    let mut later = oversized(5).0;
    crate::apply::apply(&mut later, &plan, NodeState::Ready);
    assert_eq!(later.nodes.iter().filter(|node| node.labels[INSTANCE_TYPE] == "m5.xlarge").count(), 3);
    assert_eq!(plan.disruptions.iter().map(|step| step.hourly_saving).sum::<Price>().to_string(), "0.214");
}

#[test]
fn the_pods_of_a_node_that_is_billed_move_to_the_prepaid_one() {
    let cluster = cluster([thrifty()]).fleet(1, linux().node("m5.xlarge"), pod("web"));
    let cluster = cluster.fleet(1, linux().node("c5.large"), pod("web")).commit(instances("ri", 1, "m5.xlarge"));
    let step = cluster.only_move();
    assert_eq!((&step.remove[..], step.launch.len()), (&["node-1".to_owned()][..], 0));
}

#[test]
fn nodes_move_into_a_commitment_that_is_unused() {
    let cluster = cluster([thrifty()]).fleet(1, linux().node("c5.large"), pod("web"));
    let step = cluster.commit(instances("ri", 1, "m5.xlarge")).only_move();
    assert_eq!((types_of(&step.launch), step.hourly_saving.to_string()), (vec!["m5.xlarge"], "0.085".into()));
}

#[test]
fn nodes_move_into_a_reservation_and_stay_there_until_it_ends() {
    let pool = thrifty().reservation("cr-1", "m5.xlarge", B, 1);
    let mut cluster = cluster([pool]).fleet(1, linux().node("c5.large"), pod("web"));
    let plan = cluster.disrupt();
    crate::apply::apply(&mut cluster.0, &plan, NodeState::Ready);
    assert_eq!(cluster.0.nodes[0].labels[RESERVATION_ID], "cr-1");
    cluster.0.now += minutes(60);
    cluster.stays();
    std::sync::Arc::make_mut(&mut cluster.0.pools[0]).reservations.clear();
    assert_eq!(types_of(&cluster.only_move().launch), ["c5.large"]);
}

#[test]
fn a_drifted_node_hands_its_commitment_to_its_replacement() {
    let cluster = cluster([linux()]).fleet(1, linux().node("m5.xlarge").drifted(), pod("web"));
    let step = cluster.commit(instances("ri", 1, "m5.xlarge")).only_move();
    assert_eq!((types_of(&step.launch), step.hourly_saving), (vec!["m5.xlarge"], Price::ZERO));
}

#[test]
fn an_empty_node_goes_and_saves_only_its_disk() {
    let step = cluster([thrifty()]).node(linux().node("m5.xlarge")).commit(instances("ri", 1, "m5.xlarge")).only_move();
    assert_eq!(step.hourly_saving.to_string(), "0.002");
}

#[test]
fn the_end_of_a_commitment_is_awaited() {
    let mut commitment = instances("ri", 1, "m5.xlarge");
    commitment.ends = Some(now() + minutes(90));
    let cluster = oversized(1).commit(commitment);
    cluster.stays();
    assert_eq!(mullion_planner::next_deadline(&cluster.0), Some(now() + minutes(90)));
    assert_eq!(cluster.with(|it| it.now += minutes(90)).removed(), ["node-0"]);
}
