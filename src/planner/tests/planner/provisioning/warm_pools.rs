use std::sync::Arc;

use crate::build::*;

fn warm(spares: Vec<ScheduledRoom>) -> PoolBuilder {
    windows().with(|pool| pool.warm_pool = Some(WarmPool { spares, reuse: true, max_instances: 4 }))
}

fn with_stopped(pool: PoolBuilder, types: &[&str]) -> Cluster {
    let node = |(index, name): (usize, &&str)| Arc::new(pool.node(name).named(&format!("{name}-{index}")).0);
    cluster([pool.clone()]).with(|snapshot| snapshot.stopped = types.iter().enumerate().map(node).collect())
}

fn starts(cluster: Cluster) -> Vec<String> {
    let nodes = cluster.placed().nodes.into_iter();
    let mut names: Vec<_> = nodes.map(|node| node.starts.as_deref().unwrap_or("cold").to_owned()).collect();
    names.sort();
    names
}

fn iis() -> PodBuilder {
    pod("iis").windows().cpu(1000)
}

fn room(count: u32, window: Option<Window>) -> Vec<ScheduledRoom> {
    let requests = Resources { cpu: 1000, ..Resources::default() };
    vec![ScheduledRoom::new(Headroom { count, spec: PodSpec { requests, ..PodSpec::default() }.into() }, window)]
}

#[test]
fn the_cheapest_stopped_instance_that_will_do_is_started() {
    assert_eq!(starts(with_stopped(warm(vec![]), &["m5.xlarge", "m5.large"]).pod(iis())), ["m5.large-1"]);
}

#[test]
fn a_large_instance_is_not_started_for_one_small_pod() {
    assert_eq!(starts(with_stopped(warm(vec![]), &["m5.4xlarge"]).pod(iis())), ["cold"]);
}

#[test]
fn each_instance_is_started_once_and_the_other_pods_launch_cold() {
    let apart = iis().apart(term(HOSTNAME, "iis"));
    assert_eq!(starts(with_stopped(warm(vec![]), &["c5.large"]).pods(2, apart)), ["c5.large-0", "cold"]);
}

#[test]
fn two_small_instances_stand_in_for_one_planned_node() {
    assert_eq!(starts(with_stopped(warm(vec![]), &["m5.large"; 2]).pods(2, iis())), ["m5.large-0", "m5.large-1"]);
}

#[test]
fn a_start_keeps_to_the_pods_zone_and_the_pools_limits() {
    assert_eq!(starts(with_stopped(warm(vec![]), &["m5.large"]).pod(iis().select(ZONE, B))), ["cold"]);
    let full = warm(vec![]).limit(MEMORY, 4096 * MI);
    assert_eq!(starts(with_stopped(full, &["m5.large"]).pod(iis())), ["cold"]);
}

#[test]
fn spares_are_spread_over_zones_and_only_what_is_lacking_is_launched() {
    let spares = |count, stopped| {
        mullion_planner::spares(&with_stopped(warm(room(count, None)).types(&["m5.large"]), stopped).0)
    };
    let mut zones: Vec<_> = spares(3, &[]).spares.into_iter().map(|node| node.zone).collect();
    zones.sort();
    assert_eq!(zones, [A, B, C]);
    let refill = spares(3, &["m5.large"]);
    assert_eq!((refill.spares.len(), refill.spares_kept.len()), (2, 1));
    assert_eq!(spares(9, &["m5.large"]).spares.len(), 3, "maxInstances is 4");
}

#[test]
fn a_pool_that_wants_a_choice_of_zones_or_types_still_gets_its_spares() {
    let pool = || warm(room(1, None)).types(&["m5.large"]);
    let lenient = pool().min_values(INSTANCE_TYPE, 2).with(|pool| pool.min_values_policy = MinValuesPolicy::BestEffort);
    for pool in [pool().min_values(ZONE, 2), lenient] {
        let plan = mullion_planner::spares(&cluster([pool]).0);
        assert_eq!((plan.spares.len(), plan.warnings), (1, vec![]));
    }
}

#[test]
fn spares_and_headroom_are_kept_only_while_their_schedule_is_in_force() {
    for (schedule, expected) in [("0 9 * * mon", 1), ("0 9 * * sat", 0)] {
        let room = || room(1, Window::new(schedule, minutes(8 * 60)).ok());
        let pool = warm(room()).with(|pool| pool.scheduled_headroom = room());
        let plan = mullion_planner::plan(&cluster([pool]).0);
        assert_eq!([plan.spares.len(), plan.nodes.len()], [expected; 2]);
    }
}
