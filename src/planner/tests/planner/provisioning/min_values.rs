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

#[test]
fn a_node_is_filled_no_further_while_it_boots_than_when_it_was_planned() {
    let pool = linux().types(&["c5.large", "m5.large"]).min_values(INSTANCE_TYPE, 2);
    let with =
        |state, memory| cluster([pool.clone()]).node(pool.node("m5.large").state(state)).pod(pod("db").memory(memory));
    with(NodeState::Booting, 6000).refuses(MinValuesNotMet, &[]);
    assert_eq!(with(NodeState::Booting, 2000).placed().nodes, []);
    assert_eq!(with(NodeState::Ready, 6000).placed().nodes, []);
}

#[test]
fn types_on_which_a_spread_would_not_count_the_pod_are_no_choice() {
    let pool = linux().types(&["r5.large", "g4dn.xlarge"]).min_values(INSTANCE_TYPE, 2);
    let watcher = |required| {
        let rule = Spread { required, ..spread(ZONE, "db") };
        pod("watcher").cpu(99_000).select(INSTANCE_TYPE, "r5.large").spread(rule)
    };
    for (required, nodes) in [(true, 0), (false, 1)] {
        assert_eq!(cluster([pool.clone()]).pod(pod("db")).pod(watcher(required)).provision().nodes.len(), nodes);
    }
}
