use crate::build::{UnplacedReason::*, *};

fn two_zones() -> PoolBuilder {
    linux().min_values(ZONE, 2)
}

#[test]
fn a_soft_spread_does_not_narrow_the_choice_of_zones() {
    let web = pod("web").spread(Spread { required: false, ..spread(ZONE, "web") });
    cluster([two_zones()]).pod(web.clone()).launch();
    cluster([two_zones()]).pods(3, web).launch();
}

#[test]
fn nor_does_another_pods_preference_for_its_zone() {
    cluster([two_zones()]).pod(pod("db")).pod(pod("web").near(preferred(term(ZONE, "db")))).launch();
}

#[test]
fn a_zonal_disk_gets_a_node_only_by_best_effort() {
    let with = |pool| cluster([pool]).claim("data", &[B]).pod(pod("db").claim("data"));
    with(two_zones()).refuses(MinValuesNotMet, &["minValuesPolicy: BestEffort"]);
    let plan = with(two_zones().best_effort()).placed();
    assert_eq!((plan.nodes[0].zone.as_str(), plan.warnings[0].code.as_str()), (B, "MinValuesRelaxed"));
}

#[test]
fn best_effort_serves_a_pod_that_only_one_type_holds_before_a_lighter_pool_does() {
    let heavy = linux().named("heavy").weight(10).min_values(INSTANCE_TYPE, 3).best_effort();
    assert_eq!(cluster([heavy, linux()]).pod(pod("big").cpu(30_000)).launch().provisioner, "heavy");
}

#[test]
fn best_effort_keeps_the_choice_where_it_can() {
    let plan = |pool: PoolBuilder| cluster([pool]).pods(28, pod("web").cpu(1100)).placed();
    let pool = linux().min_values(INSTANCE_TYPE, 3);
    assert_eq!(plan(pool.clone().best_effort()), plan(pool));
}
