//! Pools with a fixed number of nodes. The checker asks each node for a pod, so these plans do not pass through it.

use mullion_planner::{disrupt, plan, provision};

use crate::build::*;

fn fixed(pool: PoolBuilder, replicas: u32) -> PoolBuilder {
    let pool = pool.named("fixed").label(PROVISIONER, "fixed").budget(Allowance::Percent(100));
    pool.with(|pool| pool.replicas = Some(replicas))
}

fn pinned(name: &str) -> PodBuilder {
    pod(name).select(PROVISIONER, "fixed")
}

fn with_nodes(pool: &PoolBuilder, names: &[&str]) -> Cluster {
    names.iter().fold(cluster([pool.clone()]), |cluster, name| cluster.node(pool.node("m5.large").named(name)))
}

#[test]
fn the_missing_nodes_are_launched_across_zones_with_no_pod_waiting() {
    for pool in [linux(), windows().taint("os")] {
        let pool = fixed(pool.types(&["m5.large", "m5.xlarge"]), 3);
        let nodes = provision(&with_nodes(&pool, &[]).0).nodes;
        assert_eq!(types_of(&nodes), ["m5.large"; 3]);
        assert!(nodes.iter().all(|node| node.pods.is_empty() && node.headroom == 0));
        assert_eq!(std::collections::BTreeSet::from_iter(nodes.iter().map(|node| &node.zone)).len(), 3);

        let some = [NodeState::Booting, NodeState::NotReady, NodeState::Leaving];
        let node = |state| pool.node("m5.large").named(&format!("{state:?}")).state(state);
        assert_eq!(provision(&some.map(node).into_iter().fold(with_nodes(&pool, &[]), Cluster::node).0).nodes.len(), 1);
    }
}

#[test]
fn pods_use_the_new_nodes_and_neither_add_nor_enlarge_one() {
    let pool = fixed(linux().types(&["m5.large", "m5.xlarge"]), 2);
    let plan = provision(&cluster([pool.clone()]).pods(3, pod("web").cpu(1500)).0);
    assert_eq!(types_of(&plan.nodes), ["m5.large"; 2]);
    assert!(plan.nodes.iter().all(|node| node.pods.len() == 1 && node.requested.cpu == 1500));
    assert_eq!(Vec::from_iter(plan.unplaced.iter().map(|it| it.reason)), [UnplacedReason::LimitExceeded]);
    assert_eq!((plan.hourly_price, plan.assigned), (plan.nodes.iter().map(|it| it.hourly_price).sum(), vec![]));

    let plan = provision(&cluster([pool, linux()]).pods(3, pod("web").cpu(1500)).0);
    assert_eq!(Vec::from_iter(plan.nodes.iter().map(|it| &*it.provisioner)), ["fixed", "fixed", "linux"]);
}

#[test]
fn replicas_that_cannot_be_launched_get_a_warning() {
    let plan = provision(&cluster([fixed(linux(), 3).with(|pool| pool.limits.nodes = Some(2))]).0);
    assert_eq!((plan.nodes.len(), plan.unplaced.len(), &*plan.warnings[0].code), (2, 0, "ReplicasNotMet"));
    assert_says(&plan.warnings[0].message, &["1 of its 3 nodes", "limit"]);
}

#[test]
fn a_pool_at_its_size_is_left_alone_and_takes_no_launch_from_another_pools_move() {
    let (pool, other) = (fixed(linux(), 2), linux().types(&["m5.2xlarge"]).consolidating());
    let mut cluster = with_nodes(&pool, &["a", "b"]).node(other.node("m5.2xlarge").named("c").drifted());
    cluster.0.pools.push(other.0.into());
    let plan = plan(&cluster.pod(pod("big").cpu(3000).on("c")).0);
    assert_eq!((plan.nodes.len(), plan.disruptions.len()), (0, 1));
    assert_eq!((&*plan.disruptions[0].remove[0], &*plan.disruptions[0].launch[0].provisioner), ("c", "linux"));
}

#[test]
fn a_due_node_gets_exactly_one_replacement_first_even_if_it_is_empty() {
    for (pool, guest) in [(linux(), pinned("web")), (windows(), pinned("iis").windows())] {
        let pool = fixed(pool, 3);
        for pods in [0, 2] {
            let old = |name| pool.node("m5.large").named(name).drifted();
            let cluster = with_nodes(&pool, &["new"]).node(old("a")).node(old("b")).pods(pods, guest.clone().on("a"));
            let plan = disrupt(&cluster.0);
            let [step] = &plan.disruptions[..] else { panic!("{plan:#?}") };
            assert_eq!((step.reason, step.remove.len(), step.launch.len()), (DisruptionReason::Drifted, 1, 1));
            assert!(step.launch[0].pods.iter().all(|pod| pod.starts_with("default/")), "{step:#?}");
        }
    }
}

#[test]
fn a_replacement_waits_for_budgets_and_limits_and_says_so() {
    for (pool, words) in [
        (fixed(linux(), 1).with(|pool| pool.limits.nodes = Some(1)), ["its replacement would have no place", "limit"]),
        (fixed(linux(), 1).budget(Allowance::Nodes(0)), ["disruption budget", "no node"]),
    ] {
        let plan = disrupt(&with_nodes(&pool, &[]).node(pool.node("m5.large").named("a").drifted()).0);
        assert_eq!((plan.disruptions.len(), plan.blocked.len()), (0, 1));
        assert_says(&plan.warnings[0].message, &words);
    }
}

#[test]
fn the_least_used_nodes_above_the_number_go_without_a_replacement() {
    let cluster = |replicas| {
        let cluster = with_nodes(&fixed(linux(), replicas), &["busy", "empty", "kept", "light"]);
        let cluster = cluster.pods(3, pinned("web").on("busy")).pod(pinned("api").on("light"));
        cluster.pod(pinned("job").protected().on("kept"))
    };
    for (replicas, expected) in [(4, &[][..]), (3, &["empty"]), (2, &["empty", "light"])] {
        let steps = disrupt(&cluster(replicas).0).disruptions;
        assert_eq!(Vec::from_iter(steps.iter().flat_map(|step| &step.remove)), expected);
        assert!(steps.iter().all(|step| step.launch.is_empty()));
    }
    let plan = disrupt(&with_nodes(&fixed(linux(), 0), &["a"]).pod(pinned("web").on("a")).0);
    assert_eq!(plan.disruptions, []);
    assert_says(&plan.warnings[0].message, &["more nodes than its 0 replicas", "default/web-0 would have no place"]);
}

#[test]
fn what_is_prepaid_for_a_static_pools_node_is_not_there_for_another_pool() {
    let prepaid = |cluster: Cluster| {
        let nodes = provision(&cluster.pod(pod("web")).0).nodes;
        (nodes.len(), nodes.iter().filter(|node| node.hourly_price == Price::ZERO).count())
    };
    let with = |pool: PoolBuilder| cluster([fixed(pool.clone().taint("fixed"), 1), pool]);
    let pool = linux().types(&["m5.large"]);
    assert_eq!(prepaid(with(pool.clone()).commit(spend("plan", "0.1", 0, "m5"))), (2, 1));
    assert_eq!(prepaid(with(pool.reservation("cr-1", "m5.large", A, 1))), (2, 1));
}
