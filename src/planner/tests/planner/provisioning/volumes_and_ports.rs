use crate::build::{UnplacedReason::*, *};

/// So many replicas, each with a volume of its own.
fn stateful(cluster: Cluster, count: usize) -> Cluster {
    let claims = (0..count).map(|index| format!("data-{index}"));
    claims.fold(cluster, |cluster, claim| cluster.claim(&claim, &[]).pod(pod("db").claim(&claim)))
}

#[test]
fn a_pod_goes_to_the_zone_of_its_volume() {
    let cluster = cluster([linux()]).node(linux().node("m5.large")).claim("data", &[C]);
    assert_eq!(cluster.pod(pod("db").claim("data")).launch().zone, C);
}

#[test]
fn the_zones_of_several_volumes_must_agree() {
    let cluster = cluster([linux()]).claim("ab", &[A, B]).claim("bc", &[B, C]).claim("c", &[C]);
    assert_eq!(cluster.clone().pod(pod("db").claim("ab").claim("bc")).launch().zone, B);
    cluster.pod(pod("db").claim("ab").claim("c")).refuses(VolumeUnavailable, &[]);
}

#[test]
fn a_volume_beyond_the_pools_zones_is_the_reason() {
    let cluster = cluster([linux().zones(&[A])]).claim("data", &[C]);
    cluster.pod(pod("db").claim("data")).refuses(VolumeUnavailable, &["volume", C]);
}

#[test]
fn a_missing_or_unusable_claim_is_named() {
    let cluster = cluster([linux()]).node(linux().node("m5.large")).pod(pod("db").claim("data"));
    cluster.refuses(VolumeUnavailable, &["data"]);
    let doomed = Claim { problem: Some("is being deleted".into()), ..Claim::default() };
    let cluster = cluster.with(|it| it.claims.extend([("default/data".into(), doomed)]));
    cluster.refuses(VolumeUnavailable, &["data", "is being deleted"]);
}

#[test]
fn attach_limits_hold_on_new_nodes() {
    assert_eq!(stateful(cluster([linux()]), 9).placed().nodes.len(), 3);
}

#[test]
fn attach_limits_count_what_a_node_has_attached() {
    let cluster = cluster([linux()]).node(linux().node("m5.large")).claim("old", &[A]);
    assert_eq!(stateful(cluster.pod(pod("old").claim("old").on("node")), 5).placed().assigned.len(), 3);
}

#[test]
fn a_claim_that_a_pod_mounts_twice_is_attached_once() {
    let pool = linux().shapes(|shape| shape.volume_limit = 1);
    cluster([pool]).claim("data", &[A]).pod(pod("db").claim("data").claim("data")).launch();
}

#[test]
fn a_driver_without_a_limit_attaches_any_number() {
    let efs =
        |it: &mut Snapshot| it.claims.values_mut().for_each(|claim| claim.driver = Some("efs.csi.aws.com".into()));
    stateful(cluster([linux()]), 9).with(efs).launch();
}

#[test]
fn a_pod_with_more_volumes_than_any_type_attaches_gets_no_node() {
    let claims = ["a", "b", "c", "d", "e"];
    let cluster = claims.iter().fold(cluster([linux()]), |cluster, claim| cluster.claim(claim, &[]));
    let plan = cluster.pod(claims.iter().fold(pod("db"), |pod, claim| pod.claim(claim))).provision();
    assert_says(&plan.unplaced[0].message, &["5", "4"]);
}

#[test]
fn host_ports_clash_on_equal_protocols_and_overlapping_addresses() {
    let cases = [
        ((80, "TCP", Some("10.0.0.1")), 2),
        ((80, "TCP", None), 2),
        ((80, "TCP", Some("10.0.0.2")), 1),
        ((80, "UDP", None), 1),
        ((81, "TCP", None), 1),
    ];
    for ((port, protocol, ip), nodes) in cases {
        let first = cluster([linux()]).pod(pod("a").port_on(80, "TCP", Some("10.0.0.1")));
        assert_eq!(
            first.pod(pod("b").port_on(port, protocol, ip)).placed().nodes.len(),
            nodes,
            "{port} {protocol} {ip:?}"
        );
    }
}

#[test]
fn replicas_with_a_host_port_get_a_node_each() {
    let cluster = cluster([linux()]).node(linux().node("m5.large")).pod(pod("edge").port(443).on("node"));
    assert_eq!(cluster.pods(3, pod("edge").port(443)).placed().nodes.len(), 3);
}

#[test]
fn a_port_that_a_daemon_set_holds_is_the_reason() {
    let cluster = cluster([linux()]).daemon_set(pod("ingress").port(443));
    cluster.pod(pod("edge").port(443)).refuses(HostPortConflict, &["443", "ingress"]);
}

#[test]
fn a_pod_goes_where_the_daemon_set_with_its_port_does_not() {
    let cluster = cluster([linux()]).daemon_set(pod("ingress").port(443).node_term([none_of(ZONE, &[C])]));
    assert_eq!(cluster.pod(pod("edge").port(443)).launch().zone, C);
}

fn with_volume(access: Access) -> Cluster {
    cluster([linux()]).claim("data", &[]).with(|it| it.claims.values_mut().for_each(|claim| claim.access = access))
}

#[test]
fn pods_that_share_a_disk_get_one_node_or_at_least_one_zone() {
    let db = pod("db").cpu(1800).claim("data");
    assert_eq!(with_volume(Access::OneNode).pods(2, db.clone()).launch().pods.len(), 2);
    let apart = with_volume(Access::OneNode).pods(2, db.apart(term(HOSTNAME, "db"))).placed();
    assert_eq!(per_zone(&apart, "db"), [2, 0, 0]);
}

#[test]
fn running_pods_that_share_a_disk_are_not_parted() {
    let gaps = with_volume(Access::OneNode).fleet(2, linux().node("m5.large"), pod("web"));
    let cluster = gaps.node(linux().node("m5.xlarge").drifted()).pods(2, pod("db").cpu(1500).claim("data").on("node"));
    assert_eq!(cluster.only_move().launch[0].pods.len(), 2);
}

#[test]
fn no_node_is_bought_for_the_second_user_of_a_volume_for_one_pod() {
    let db = pod("db").cpu(1800).claim("data");
    let cluster = with_volume(Access::OnePod).node(linux().node("m5.large")).pod(db.clone()).pod(db.on("node"));
    cluster.refuses(VolumeUnavailable, &["one pod at a time", "db-1"]);
}

#[test]
fn pods_that_share_a_disk_are_joined_despite_a_preference_or_a_zone_that_only_one_needs() {
    let db = pod("db").cpu(1000).claim("data");
    let shy = db.clone().apart(preferred(term(HOSTNAME, "db")));
    assert_eq!(with_volume(Access::OneNode).pods(3, shy).launch().pods.len(), 3);
    let picky = pod("backup").claim("data").select(ZONE, C);
    assert_eq!(with_volume(Access::OneNode).pod(db).pod(picky).launch().pods.len(), 2);
}

#[test]
fn users_of_a_claim_that_are_apart_already_can_be_moved() {
    let db = pod("db").cpu(1500).claim("data");
    let cluster = with_volume(Access::OneNode).fleet(1, linux().node("m5.large"), db.clone());
    assert_eq!(cluster.node(linux().node("m5.large").drifted()).pod(db.on("node")).only_move().launch.len(), 1);
}

#[test]
fn a_volume_that_many_pods_share_is_one_attachment() {
    for access in [Access::OneNode, Access::ManyNodes] {
        let cluster = with_volume(access).pods(10, pod("web").claim("data")).pods(8, pod("api").claim("data"));
        assert_eq!(cluster.launch().instance_type, "c5.large");
    }
}

#[test]
fn a_node_at_its_attach_limit_takes_more_users_of_a_volume_that_it_has() {
    let node = linux().node("m5.large").with(|node| node.volume_limits = [(EBS_DRIVER.into(), 1)].into());
    for user in [pod("db").on("node"), pod("db").on("node").terminating()] {
        let cluster = with_volume(Access::OneNode).node(node.clone()).pod(user.claim("data"));
        assert_eq!(cluster.pods(3, pod("backup").claim("data")).placed().nodes, []);
    }
}

#[test]
fn running_pods_that_share_a_volume_leave_the_other_attachments_free() {
    let cluster = with_volume(Access::OneNode).node(linux().node("m5.large"));
    assert_eq!(stateful(cluster.pods(6, pod("web").claim("data").on("node")), 4).placed().assigned.len(), 3);
}

#[test]
fn shared_volumes_still_count_once_each() {
    let pair = |cluster: Cluster, claim: &str| cluster.claim(claim, &[]).pods(2, pod(claim).claim(claim));
    assert_eq!(["a", "b", "c", "d", "e", "f"].into_iter().fold(cluster([linux()]), pair).placed().nodes.len(), 2);
}
