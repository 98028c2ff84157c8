//! What running pods and real nodes add to a DaemonSet's template. The checker knows only templates, so it sits out.

use mullion_planner::provision;

use crate::build::*;

const FEATURE: &str = "example.com/feature";

/// A node that takes no more pods.
fn closed(pool: &PoolBuilder, instance_type: &str, name: &str) -> NodeBuilder {
    pool.node(instance_type).named(name).with(|node| node.cordoned = true)
}

fn agent() -> PodBuilder {
    pod("agent").cpu(400).select(FEATURE, "on")
}

/// The type of the one node that is launched for the pod, and how many DaemonSets it is charged for.
#[track_caller]
fn launched(cluster: &Cluster, pod: PodBuilder) -> (String, usize) {
    let plan = provision(&cluster.clone().pod(pod).0);
    let [node] = &plan.nodes[..] else { panic!("{plan:?}") };
    (node.instance_type.clone(), node.daemon_sets.len())
}

fn charged_on(cluster: &Cluster, instance_type: &str) -> bool {
    launched(cluster, pod("web").select(INSTANCE_TYPE, instance_type)).1 == 1
}

#[test]
fn a_daemon_set_is_as_large_as_its_largest_pod_and_never_smaller_than_its_template() {
    let base = cluster([linux()]).node(closed(&linux(), "m5.large", "old"));
    let with_pod = |template, pod| base.clone().daemon_set(crate::build::pod("logs").cpu(template)).pod(pod);
    let (logs, web) = (|cpu| pod("logs").cpu(cpu).daemon_on("old"), pod("web").cpu(1700));
    let type_for = |cluster| launched(&cluster, web.clone()).0;
    assert_eq!(type_for(with_pod(100, logs(100))), "c5.large");
    assert_eq!(type_for(with_pod(100, logs(400))), "m5.xlarge");
    assert_eq!(type_for(with_pod(100, logs(400).with(|pod| pod.node = None))), "m5.xlarge");
    assert_eq!(type_for(with_pod(100, logs(400).terminating())), "c5.large");
    assert_eq!(type_for(with_pod(400, logs(100))), "m5.xlarge");
}

#[test]
fn a_label_that_the_pools_nodes_get_after_joining_is_expected_on_the_next() {
    let other = linux().named("other");
    let base = cluster([linux(), other.clone()]).daemon_set(agent());
    let web = pod("web").cpu(1700).select(PROVISIONER, "linux");
    assert_eq!(launched(&base, web.clone()), ("c5.large".into(), 0));
    let shown = base.clone().node(closed(&linux(), "c5.large", "old").label(FEATURE, "on"));
    assert_eq!(launched(&shown, web.clone()), ("m5.xlarge".into(), 1));
    let elsewhere = base.node(closed(&other, "c5.large", "old").label(FEATURE, "on"));
    assert_eq!(launched(&elsewhere, web), ("c5.large".into(), 0));
}

#[test]
fn the_daemon_sets_other_rules_still_hold() {
    let cluster = cluster([linux()]).daemon_set(agent().node_term([none_of(INSTANCE_TYPE, &["r5.large"])]));
    let cluster = cluster.node(closed(&linux(), "c5.large", "old").label(FEATURE, "on"));
    assert_eq!((charged_on(&cluster, "m5.large"), charged_on(&cluster, "r5.large")), (true, false));
}

#[test]
fn a_label_goes_by_type_and_by_whether_a_type_has_gpus() {
    let pool = linux().types(&["c5.large", "m5.large", "r5.large", "g4dn.xlarge"]);
    let base = cluster([pool.clone()]).daemon_set(agent());
    let on_gpus = base.clone().node(closed(&pool, "g4dn.xlarge", "gpu").label(FEATURE, "on"));
    assert_eq!((charged_on(&on_gpus, "g4dn.xlarge"), charged_on(&on_gpus, "m5.large")), (true, false));
    let on_some = base.node(closed(&pool, "c5.large", "a").label(FEATURE, "on")).node(closed(&pool, "r5.large", "b"));
    assert_eq!((charged_on(&on_some, "c5.large"), charged_on(&on_some, "r5.large")), (true, false));
}

#[test]
fn a_label_on_one_node_of_many_is_an_exception_unless_the_others_are_new() {
    let fleet = |age| {
        let plain = |name| closed(&linux(), "c5.large", name).with(|node| node.created = now() - minutes(age));
        cluster([linux()]).daemon_set(agent()).node(plain("a").label(FEATURE, "on")).node(plain("b")).node(plain("c"))
    };
    assert_eq!((charged_on(&fleet(60), "c5.large"), charged_on(&fleet(1), "c5.large")), (false, true));
}

#[test]
fn a_new_node_keeps_room_for_the_label_to_come_and_an_old_one_without_it_does_not() {
    let places = |age| {
        let bare = linux().node("c5.large").named("bare").with(|node| node.created = now() - minutes(age));
        let cluster = cluster([linux()]).daemon_set(agent()).node(bare).pod(pod("web").cpu(1700));
        provision(&cluster.node(closed(&linux(), "c5.large", "old").label(FEATURE, "on")).0).assigned.len()
    };
    assert_eq!((places(1), places(60)), (0, 1));
}

#[test]
fn the_last_node_and_pod_stand_in_after_a_pool_has_scaled_to_nothing() {
    let emptied = cluster([linux()]).daemon_set(agent().cpu(100)).with(|snapshot| {
        snapshot.former_nodes.push(linux().node("c5.large").label(FEATURE, "on").0.into());
        snapshot.former_daemon_pods.push(agent().daemon_on("node").0.into());
    });
    assert_eq!(launched(&emptied, pod("web").cpu(1700)), ("m5.xlarge".into(), 1));
    let running =
        emptied.node(closed(&linux(), "c5.large", "new").label(FEATURE, "on")).pod(agent().cpu(100).daemon_on("new"));
    assert_eq!(launched(&running, pod("web").cpu(1700)), ("c5.large".into(), 1));
}
