//! The build that a Windows pod gets when it selects none.

use crate::build::{UnplacedReason::*, *};

const WS2025: &str = "10.0.26100";

fn iis() -> PodBuilder {
    pod("iis").windows()
}

fn tagged(builds: &'static [&'static str]) -> PodBuilder {
    iis().spec(|spec| spec.image_builds = Some(builds))
}

fn every_build() -> PoolBuilder {
    windows_of(&[WS2019, WS2022, WS2025])
}

/// Adds a node of the build that is full of these pods.
fn running(cluster: Cluster, build: &str, count: usize, pod: PodBuilder) -> Cluster {
    let name = format!("node-{}", cluster.0.nodes.len());
    let node = windows_of(&[build]).node("m5.large").named(&name).with(|node| node.allocatable.pods = count as i64);
    cluster.node(node).pods(count, pod.on(&name))
}

#[track_caller]
fn build_launched(cluster: Cluster) -> String {
    cluster.launch().labels[WINDOWS_BUILD].clone()
}

#[test]
fn the_tag_decides_before_siblings_and_weights() {
    assert_eq!(build_launched(cluster([every_build()]).pod(tagged(&[WS2022, WS2025]))), WS2022);
    assert_eq!(build_launched(running(cluster([every_build()]), WS2019, 3, iis()).pod(tagged(&[WS2025]))), WS2025);
    let pools = [windows_of(&[WS2019]).named("old").weight(50), windows()];
    assert_eq!(build_launched(cluster(pools).pod(tagged(&[WS2022, WS2025]))), WS2022);
}

#[test]
fn a_later_build_serves_only_if_it_can_start_the_image() {
    let image = tagged(&[WS2022, WS2025]);
    assert_eq!(build_launched(cluster([windows_of(&[WS2019, WS2025])]).pod(image.clone())), WS2025);
    cluster([windows_of(&[WS2019])]).pod(image).refuses(RequirementsNotMet, &["image's tag", WS2022, WS2019]);
}

#[test]
fn a_selector_or_an_unknown_build_is_not_overruled() {
    assert_eq!(build_launched(cluster([every_build()]).pod(tagged(&[WS2019]).select(WINDOWS_BUILD, WS2022))), WS2022);
    let custom = windows().shapes(|shape| shape.platform.windows_build = None);
    cluster([custom]).pod(tagged(&[WS2019])).launch();
}

#[test]
fn siblings_decide_before_the_rest_of_the_pool() {
    let others = running(cluster([every_build()]), WS2019, 5, pod("other").windows());
    assert_eq!(build_launched(running(others.clone(), WS2025, 1, iis()).pod(iis())), WS2025);

    let of_set = |hash: &str| iis().with(|pod| pod.owner = Some(format!("ReplicaSet/default/iis-{hash}").into()));
    let rolling = running(others, WS2022, 2, of_set("old"));
    assert_eq!(build_launched(rolling.clone().pod(of_set("new"))), WS2022);
    assert_eq!(build_launched(running(rolling, WS2025, 1, of_set("new")).pod(of_set("new"))), WS2025);
}

#[test]
fn otherwise_most_of_the_pools_working_pods_decide() {
    let few = running(cluster([every_build()]), WS2019, 1, pod("a").windows());
    let most = running(few, WS2022, 2, pod("b").windows());
    assert_eq!(build_launched(most.clone().pod(iis())), WS2022);
    let broken = running(most, WS2025, 3, iis()).with(|snapshot| {
        let stuck = snapshot.pods.iter_mut().filter(|pod| pod.name.starts_with("iis"));
        stuck.for_each(|pod| std::sync::Arc::make_mut(pod).ready = false);
    });
    assert_eq!(build_launched(broken.pod(iis())), WS2022);
}

#[test]
fn the_majority_of_a_lighter_pool_does_not_overrule_a_heavier_one() {
    let pools = cluster([windows_of(&[WS2019]), windows().named("new").weight(10)]);
    assert_eq!(build_launched(running(pools, WS2019, 2, pod("other").windows()).pod(iis())), WS2022);
}

#[test]
fn headroom_is_kept_on_the_build_of_the_pools_pods() {
    let busy = running(cluster([every_build().headroom(1, 500)]), WS2022, 2, iis());
    assert_eq!(build_launched(busy.clone()), WS2022);
    assert_eq!(build_launched(busy.node(windows_of(&[WS2019]).node("m5.large"))), WS2022);
}

#[test]
fn a_pod_that_works_on_another_build_than_its_tag_names_can_still_be_moved() {
    let leaving = windows().node("m5.large").state(NodeState::Leaving);
    assert_eq!(build_launched(cluster([every_build()]).node(leaving).pod(tagged(&[WS2019]).on("node"))), WS2022);
}

#[test]
fn pods_that_ask_for_a_build_lead_the_headroom_and_the_others_before_they_run() {
    for leader in [tagged(&[WS2022, WS2025]), iis().select(WINDOWS_BUILD, WS2022)] {
        let pool = || cluster([every_build().headroom(1, 100)]);
        assert_eq!(build_launched(pool().pods(2, leader.clone()).pod(pod("other").windows())), WS2022);
        let starting =
            running(pool(), WS2022, 1, leader).with(|it| std::sync::Arc::make_mut(&mut it.pods[0]).ready = false);
        assert_eq!(build_launched(starting), WS2022);
    }
}
