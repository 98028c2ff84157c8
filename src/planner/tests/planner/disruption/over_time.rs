use super::thrifty;
use crate::build::*;

/// Two nodes, of which one could take all 40 pods.
fn half_empty(change: impl FnOnce(&mut DisruptionPolicy)) -> Cluster {
    let pool = thrifty().types(&["m5.xlarge"]).with(|pool| change(&mut pool.disruption));
    let node = |name| pool.node("m5.xlarge").named(name);
    let web = pod("web").cpu(80);
    cluster([pool.clone()]).node(node("a")).node(node("b")).pods(20, web.clone().on("a")).pods(20, web.on("b"))
}

fn priced(dollars: &str, history: Option<History>) -> Cluster {
    half_empty(|policy| (policy.eviction_price, policy.history) = (dollars.parse().unwrap(), history))
}

#[test]
fn a_saving_must_pay_for_its_evictions() {
    priced("0.10", None).only_move();
    priced("0.50", None).keeps("a", &["evictions are priced at $10.00"]);
}

#[test]
fn a_saving_that_the_next_scale_up_undoes_is_none() {
    let rising_every = |span| Some(History { lasts: minutes(span), ..History::default() });
    priced("0.10", rising_every(24 * 60)).only_move();
    priced("0.10", rising_every(60)).keeps("a", &["likely to last"]);
}

#[test]
fn a_move_leaves_room_for_the_recent_peak() {
    let peaked = |cpu| Some(History { peaks: vec![([cpu, 0], 800)], lasts: minutes(180), ..History::default() });
    priced("0", peaked(3500)).only_move();
    priced("0", peaked(7000)).keeps("a", &["needed that room"]);
}

#[test]
fn a_windows_pool_whose_pods_come_and_go_pays_a_little_more_for_a_node_that_suits_its_usual_pods() {
    let launched = |history| {
        let pool = windows().consolidating().types(&["c5.xlarge", "m5.xlarge", "m5.4xlarge"]);
        let pool = pool.with(|pool| pool.disruption.history = history);
        let busy = cluster([pool.clone()]).node(pool.node("m5.4xlarge"));
        let busy = busy.pods(15, pod("web").windows().cpu(1000).memory(3600).on("node"));
        busy.pod(pod("small").windows().cpu(1000)).launch().instance_type
    };
    assert_eq!([None, Some(History::default())].map(launched), ["c5.xlarge", "m5.xlarge"]);
}

/// How many nodes each move removes and launches, for five small and full Windows nodes in a restless pool.
fn merges(eviction_price: &str, base_cpu: i64, base_minutes: i64) -> Vec<(usize, usize)> {
    let pool = windows().consolidating().types(&["m5.xlarge", "m5.2xlarge", "m5.4xlarge"]).with(|pool| {
        let (base, base_lasts) = ([base_cpu, 0], minutes(base_minutes));
        pool.disruption.history = Some(History { lasts: minutes(60), base, base_lasts, peaks: Vec::new() });
        pool.disruption.eviction_price = eviction_price.parse().unwrap();
        pool.disruption.may_merge_in_stages = true;
    });
    let full = |cluster: Cluster, name| {
        let web = pod(&format!("on-{name}")).windows().cpu(1000);
        cluster.node(pool.node("m5.xlarge").named(name)).pods(3, web.on(name))
    };
    let cluster = ["a", "b", "c", "d", "e"].into_iter().fold(cluster([pool.clone()]), full);
    Vec::from_iter(mullion_planner::disrupt(&cluster.0).disruptions.iter().map(|it| (it.remove.len(), it.launch.len())))
}

#[test]
fn the_small_nodes_of_a_restless_windows_pool_are_merged_if_its_base_demand_needs_them() {
    assert_eq!([merges("0.30", 0, 720), merges("0.30", 15_000, 720)], [vec![], vec![(5, 1)]]);
}

#[test]
fn better_nodes_count_for_longer_only_once_the_pool_has_been_watched() {
    assert_eq!([merges("0.03", 0, 0), merges("0.03", 0, 720)], [vec![], vec![(5, 1)]]);
}

#[test]
fn a_merge_keeps_a_node_instead_of_launching_its_like() {
    let pool = thrifty().types(&["m5.large", "m5.xlarge"]).with(|pool| {
        pool.disruption.history = Some(History { lasts: minutes(180), ..History::default() });
    });
    let (nodes, web) = (cluster([pool.clone()]).node(pool.node("m5.xlarge").named("roomy")), pod("web").cpu(1200));
    let nodes = nodes.node(pool.node("m5.large").named("small")).pods(2, web.clone().on("roomy"));
    let chosen = nodes.pod(web.on("small")).only_move();
    assert_eq!((chosen.remove, chosen.launch.len()), (vec!["small".to_owned()], 0));
}
