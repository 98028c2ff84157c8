use super::{thrifty, wasteful};
use crate::build::{DisruptionReason::*, *};

/// A full node that costs this much with its disk, where a replacement costs 0.087.
fn overpriced(pool: PoolBuilder, dollars: &str) -> Cluster {
    let node = linux().node("c5.large").priced(dollars).with(|node| node.disk_price = Price::ZERO);
    cluster([pool]).node(node).pod(pod("web").cpu(1800).on("node"))
}

fn tuned(change: impl FnOnce(&mut Consolidation)) -> PoolBuilder {
    thrifty().with(|pool| change(pool.disruption.consolidation.as_mut().unwrap()))
}

#[test]
fn a_saving_of_two_percent_moves_nothing_and_the_reason_gives_both_figures() {
    overpriced(thrifty(), "0.08878").keeps("node", &["2", "5%"]);
}

#[test]
fn the_least_saving_can_be_set() {
    overpriced(thrifty(), "0.1").only_move();
    overpriced(tuned(|rules| rules.min_saving_percent = 20), "0.1").stays();
}

#[test]
fn a_move_must_pay_back_its_overlap() {
    overpriced(tuned(|rules| rules.overlap = minutes(60)), "0.1").keeps("node", &[]);
    overpriced(tuned(|rules| rules.overlap = minutes(60)), "0.2").only_move();
}

#[test]
fn a_node_must_have_been_quiet_and_longer_on_windows() {
    let moves = |pool, pod, quiet| wasteful(pool, |node| node.quiet_for(quiet), pod).disrupt().disruptions.len();
    assert_eq!([4, 5].map(|quiet| moves(thrifty(), pod("web"), quiet)), [0, 1]);
    assert_eq!([29, 30].map(|quiet| moves(windows().consolidating(), pod("iis").windows(), quiet)), [0, 1]);
}

#[test]
fn an_empty_node_goes_when_its_time_is_up() {
    let empty_for = |quiet| cluster([linux().empty_after(10)]).node(linux().node("m5.large").quiet_for(quiet));
    empty_for(9).stays();
    let step = empty_for(10).only_move();
    assert_eq!((step.reason, step.hourly_saving.to_string()), (Empty, "0.098".into()));
}

#[test]
fn with_consolidation_the_quiet_period_is_that_time() {
    let empty_for = |pool, quiet| cluster([pool]).node(linux().node("m5.large").quiet_for(quiet));
    empty_for(thrifty(), 4).stays();
    assert_eq!(empty_for(thrifty(), 5).only_move().reason, Empty);
    empty_for(thrifty().empty_after(60), 59).stays();
}

#[test]
fn daemon_and_static_pods_leave_a_node_empty() {
    let cluster = cluster([linux().empty_after(0)])
        .node(linux().node("m5.large").with(|node| node.price = None))
        .pod(pod("logs").daemon_on("node"))
        .pod(pod("etcd").on("node").with(|pod| pod.kind = PodKind::Static));
    assert_eq!(cluster.only_move().reason, Empty);
    cluster.pod(pod("web").on("node")).stays();
}

#[test]
fn a_booting_node_is_not_empty() {
    cluster([thrifty().empty_after(0)]).node(linux().node("m5.large").state(NodeState::Booting)).stays();
}

#[test]
fn an_empty_node_that_a_pod_is_on_its_way_to_stays() {
    let cluster = cluster([linux().empty_after(0)]).node(linux().node("m5.large"));
    cluster.clone().pod(pod("web").reserved("node")).stays();
    cluster.pod(pod("web")).stays();
}

#[test]
fn a_node_is_not_empty_while_its_last_pod_stops() {
    for pool in [linux().empty_after(60), linux().consolidating()] {
        let cluster = cluster([pool]).node(linux().node("m5.large"));
        cluster.clone().pod(pod("db").on("node").terminating()).keeps("node", &["default/db-0", "terminating"]);
        assert_eq!(cluster.pod(pod("logs").daemon_on("node").terminating()).removed(), ["node"]);
    }
}

#[test]
fn a_node_stays_for_the_pod_that_is_nominated_to_it() {
    let cluster = cluster([linux().consolidating()]).node(linux().node("m5.8xlarge")).pod(pod("small").on("node"));
    let preempted = cluster.pod(pod("victim").cpu(31_000).on("node").terminating());
    assert_eq!(preempted.removed(), ["node"]);
    preempted.pod(pod("urgent").cpu(30_000).reserved("node")).stays();
}
