use crate::build::*;

fn pool() -> PoolBuilder {
    linux().consolidating().headroom(2, 900)
}

#[test]
fn an_empty_node_that_holds_the_headroom_stays() {
    cluster([pool()]).node(linux().node("c5.large")).stays();
}

#[test]
fn empty_nodes_beyond_the_headroom_go() {
    let cluster =
        cluster([pool()]).fleet(3, linux().node("c5.large"), pod("etcd").cpu(0).with(|pod| pod.kind = PodKind::Static));
    assert_eq!(cluster.removed().len(), 2);
}

#[test]
fn pods_are_not_consolidated_into_the_headroom() {
    cluster([pool()]).fleet(2, linux().node("c5.large"), pod("web").cpu(900)).stays();
}

#[test]
fn a_smaller_replacement_keeps_the_headroom() {
    let step = cluster([pool()]).fleet(1, linux().node("m5.4xlarge"), pod("web")).only_move();
    assert_eq!(step.launch.iter().map(|node| node.headroom).sum::<u32>(), 2);
}

#[test]
fn a_drifted_node_that_holds_only_headroom_is_replaced_first() {
    let step = cluster([pool()]).node(linux().node("c5.large").drifted()).only_move();
    assert_eq!(step.launch[0].headroom, 2);
}
