//! The checker is only a witness if it refuses bad plans. These are made by hand, without the planner.

use crate::{
    build::*,
    check::{Scope, check},
};

/// An `m5.large` of the first pool for these pods, described truthfully.
fn launch(cluster: &Cluster, zone: &str, pods: &[&str]) -> PlannedNode {
    let pool = PoolBuilder((*cluster.0.pools[0]).clone());
    let mut node = pool.node_in("m5.large", zone).0;
    node.labels.remove(HOSTNAME);
    let mut requested = Resources::default();
    cluster.0.pods.iter().filter(|pod| pods.contains(&&*pod.name)).for_each(|pod| requested += &pod.spec.requests);
    PlannedNode {
        provisioner: pool.0.name.clone(),
        instance_type: "m5.large".into(),
        zone: zone.into(),
        hourly_price: node.price.unwrap(),
        hourly_disk_price: node.disk_price,
        labels: node.labels.into(),
        allocatable: node.allocatable,
        capacity: node.capacity,
        platform: pool.0.shapes[0].platform.clone(),
        subnet: node.subnet.unwrap(),
        pods: pods.iter().map(|name| format!("default/{name}")).collect(),
        requested,
        ..PlannedNode::default()
    }
}

fn verdict(cluster: &Cluster, nodes: &[(&str, &[&str])]) -> Result<(), String> {
    let nodes: Vec<_> = nodes.iter().map(|(zone, pods)| launch(cluster, zone, pods)).collect();
    let hourly_price = nodes.iter().map(|node| node.hourly_price).sum();
    check(&cluster.0, &Plan { nodes, hourly_price, ..Plan::default() }, Scope::Launches)
}

#[test]
fn two_pods_on_one_node_are_refused_for_each_rule_that_this_breaks() {
    let web = || pod("web");
    let two = |pool, pod| cluster([pool]).claim("data", &[B]).pods(2, pod);
    let together: &[(&str, &[&str])] = &[(A, &["web-0", "web-1"])];
    assert_eq!(verdict(&two(linux(), web()), together), Ok(()));
    let cases = [
        (two(linux(), web()).pod(web()), "forgotten"),
        (two(linux(), web().cpu(1000)), "overfull"),
        (two(linux(), web()).daemon_set(pod("logs")), "will run"),
        (two(linux(), web().select(ZONE, B)), "does not select"),
        (two(linux().zones(&[B]), web()), "requirements"),
        (two(linux().taint("dedicated"), web()), "taint"),
        (two(windows(), web()), "OS"),
        (two(linux(), web().port(80)), "host port"),
        (two(linux(), web().claim("data")), "out of reach"),
        (two(linux().shapes(|shape| shape.volume_limit = 0), web().claim("any")).claim("any", &[]), "cannot attach"),
        (two(linux().limit(CPU, 1000), web()), "limit"),
        (two(linux().addresses([2, 9, 9]), web()), "addresses"),
        (two(linux().set_aside(None, Some(A), None), web()), "set aside"),
        (two(linux().min_values(INSTANCE_TYPE, 2), web()), "can choose among 1"),
        (two(linux(), web().apart(term(ZONE, "web"))), "anti-affinity"),
        (two(linux(), web().near(term(ZONE, "db"))), "no order"),
        (two(linux(), web().spread(spread(ZONE, "web"))), "no order"),
        (two(linux(), web().spread(spread(HOSTNAME, "web"))).node(linux().node("m5.large").taint("db")), "no order"),
    ];
    for (cluster, words) in cases {
        assert_says(&verdict(&cluster, together).expect_err(words), &[words]);
    }
}

#[test]
fn an_order_is_found_where_the_first_that_comes_to_hand_fails() {
    let free = pod("free").label("app", "web");
    let cluster = cluster([linux().zones(&[A, B])]).pods(2, pod("web").spread(spread(ZONE, "web"))).pods(2, free);
    assert_eq!(verdict(&cluster, &[(A, &["web-0", "web-1", "free-0"]), (B, &["free-1"])]), Ok(()));
    assert!(verdict(&cluster, &[(A, &["web-0", "web-1", "free-0", "free-1"])]).is_err());
}

#[test]
fn a_move_is_refused_for_each_rule_that_it_breaks() {
    let verdict = |pool: PoolBuilder, node: NodeBuilder, pod: PodBuilder, allowed| {
        let cluster = cluster([pool]).node(node.clone()).pod(pod.on("node")).pod_budget("quorum", "web", allowed);
        let launch = vec![launch(&cluster, A, &["web-0"])];
        let step = Disruption {
            reason: DisruptionReason::Underutilized,
            remove: vec!["node".into()],
            hourly_saving: node.0.price.unwrap() + node.0.disk_price - cost(&launch),
            launch,
            message: "it is too large".into(),
            assigned: Vec::new(),
        };
        check(&cluster.0, &Plan { disruptions: vec![step], ..Plan::default() }, Scope::Moves)
    };
    let (pool, node, web) = (|| linux().consolidating(), || linux().node("m5.xlarge"), || pod("web"));
    assert_eq!(verdict(pool(), node(), web(), 1), Ok(()));
    let cases = [
        (verdict(linux(), node(), web(), 1), "not Underutilized"),
        (verdict(pool(), node().quiet_for(1), web(), 1), "not Underutilized"),
        (verdict(pool(), node().foreign(), web(), 1), "not ours"),
        (verdict(pool(), node().priced("0.098"), web(), 1), "too small a saving"),
        (verdict(pool(), node(), web().protected(), 1), "annotated"),
        (verdict(pool(), node(), web(), 0), "allows nothing"),
        (verdict(pool(), node(), web().cpu(3000), 1), "overfull"),
        (verdict(pool().budget(Allowance::Nodes(0)), node(), web(), 1), "budget of 0"),
        (verdict(pool().limit(CPU, 4000), node(), web(), 1), "limit"),
    ];
    for (verdict, words) in cases {
        assert_says(&verdict.expect_err(words), &[words]);
    }
}

#[test]
fn stock_that_is_not_there_is_refused() {
    let verdict = |cluster: Cluster, change: fn(&mut PlannedNode)| {
        let cluster = cluster.pods(2, pod("web"));
        let mut nodes = vec![launch(&cluster, A, &["web-0"]), launch(&cluster, A, &["web-1"])];
        for node in &mut nodes {
            (node.hourly_prepaid, node.hourly_price) = (node.hourly_price, Price::ZERO);
            change(node);
        }
        check(&cluster.0, &Plan { nodes, ..Plan::default() }, Scope::Launches)
    };
    let committed =
        |commitment| verdict(cluster([linux()]).commit(commitment), |node| node.prepaid_by = Some("it".into()));
    assert_eq!(committed(instances("it", 2, "m5.large")), Ok(()));
    assert_eq!(committed(spend("it", "0.144", 25, "m5")), Ok(()));
    for short in [instances("it", 1, "m5.large"), instances("it", 2, "c5.large"), spend("it", "0.14", 25, "m5")] {
        assert_says(&committed(short).unwrap_err(), &["is prepaid, not 0.192"]);
    }
    let reserved = |zone, free| {
        verdict(cluster([linux().reservation("cr-1", "m5.large", zone, free)]), |node| {
            node.prepaid_by = Some("cr-1".into());
            let marks = [(CAPACITY_TYPE.into(), "reserved".into()), (RESERVATION_ID.into(), "cr-1".into())];
            std::sync::Arc::make_mut(&mut node.labels).extend(marks);
        })
    };
    assert_eq!(reserved(A, 2), Ok(()));
    assert_says(&reserved(A, 1).unwrap_err(), &["has room for 1"]);
    assert_says(&reserved(B, 2).unwrap_err(), &["does not take"]);
}
