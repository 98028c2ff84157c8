use crate::build::{UnplacedReason::*, *};

const INSTANCE_CPU: &str = "karpenter.k8s.aws/instance-cpu";
const GPU_NAME: &str = "karpenter.k8s.aws/instance-gpu-name";

fn varied() -> PoolBuilder {
    linux().types(&["m6g.large", "c5.large", "m5.large", "m5.xlarge", "m5.2xlarge", "g4dn.xlarge"])
}

#[test]
fn every_operator_narrows_the_choice_of_type() {
    let cases = [
        (one_of(INSTANCE_TYPE, &["m5.large", "m5.xlarge"]), "m5.large"),
        (none_of(ARCH, &["arm64"]), "c5.large"),
        (none_of(GPU_NAME, &["t4"]), "m6g.large"),
        (Requirement::new(GPU_NAME, Operator::Exists), "g4dn.xlarge"),
        (Requirement::new(GPU_NAME, Operator::DoesNotExist), "m6g.large"),
        (Requirement::new(INSTANCE_CPU, Operator::Gt(4)), "m5.2xlarge"),
        (Requirement::new("karpenter.k8s.aws/instance-memory", Operator::Lt(8192)), "c5.large"),
    ];
    for (rule, expected) in cases {
        let by_pod = cluster([varied()]).pod(pod("web").node_term([rule.clone()])).launch();
        let by_pool = cluster([varied().require(rule.clone())]).pod(pod("web")).launch();
        assert_eq!([by_pod.instance_type, by_pool.instance_type], [expected; 2], "{rule}");
    }
}

#[test]
fn every_label_of_a_node_can_be_selected() {
    let pools = [varied().capacity_types(&["spot", "on-demand"]), windows_of(&[WS2019, WS2022])];
    for node in [pools[0].node_in("g4dn.xlarge", C), pools[1].node_in("m5.xlarge", B)] {
        for (key, value) in node.0.labels.iter().filter(|(key, _)| *key != HOSTNAME) {
            let pod = pod("web").select(OS, &node.0.labels[OS]).select(key, value);
            assert_eq!(cluster(pools.clone()).pod(pod).launch().labels.get(key), Some(value));
        }
    }
}

#[test]
fn beta_names_select_as_the_present_ones_do() {
    let pod = pod("web").select("failure-domain.beta.kubernetes.io/zone", C).select("beta.kubernetes.io/arch", "amd64");
    let node = cluster([varied()]).pod(pod).launch();
    assert_eq!((&*node.zone, &*node.instance_type), (C, "c5.large"));
}

#[test]
fn any_one_affinity_term_will_do() {
    let pod = pod("web").node_term([one_of(ZONE, &["mars-1a"])]).node_term([one_of(ZONE, &[B])]);
    assert_eq!(cluster([linux()]).pod(pod).launch().zone, B);
}

#[test]
fn the_halves_of_two_terms_are_not_mixed() {
    let pod = pod("web")
        .node_term([one_of(ZONE, &[A]), one_of(INSTANCE_TYPE, &["c5.large"])])
        .node_term([one_of(ZONE, &[B]), one_of(INSTANCE_TYPE, &["m5.xlarge"])]);
    assert_eq!(cluster([linux().zones(&[B])]).pod(pod).launch().instance_type, "m5.xlarge");
}

#[test]
fn the_selector_and_the_affinity_must_both_hold() {
    let pod = pod("web").select(ZONE, A).node_term([one_of(ZONE, &[B])]);
    cluster([linux()]).pod(pod).refuses(RequirementsNotMet, &[ZONE]);
}

#[test]
fn pods_share_a_node_where_their_selectors_overlap() {
    let (left, right) = (pod("left").node_term([one_of(ZONE, &[A, B])]), pod("right").node_term([none_of(ZONE, &[A])]));
    assert_eq!(cluster([linux()]).pod(left).pod(right).launch().zone, B);
}

#[test]
fn a_custom_label_selects_its_pool() {
    let pools = [linux(), linux().named("billing").label("team", "billing").types(&["m5.xlarge"])];
    assert_eq!(cluster(pools).pod(pod("web").select("team", "billing")).launch().provisioner, "billing");
}

#[test]
fn a_label_that_no_pool_defines_is_absent() {
    let with = |rule| cluster([linux()]).pod(pod("web").node_term([rule]));
    with(one_of("team", &["a"])).refuses(RequirementsNotMet, &["team"]);
    with(Requirement::new("team", Operator::Exists)).refuses(RequirementsNotMet, &["team"]);
    with(none_of("team", &["a"])).launch();
    with(Requirement::new("team", Operator::DoesNotExist)).launch();
}

#[test]
fn pods_decide_a_label_that_the_pool_leaves_open() {
    for open in [one_of("team", &["a", "b"]), none_of("team", &["c"]), Requirement::new("team", Operator::Exists)] {
        let pool = linux().require(open.clone());
        let plan = cluster([pool]).pod(pod("a").select("team", "a")).pod(pod("b").select("team", "b")).pod(pod("any"));
        let mut teams: Vec<_> = plan.placed().nodes.iter().map(|node| node.labels["team"].clone()).collect();
        teams.sort();
        assert_eq!(teams, ["a", "b"], "{open}");
    }
}

#[test]
fn an_open_label_gets_a_value_though_no_pod_asks() {
    let exists = Requirement::new("tier", Operator::Exists);
    for open in [one_of("tier", &["a", "b"]), exists, Requirement::new("tier", Operator::Gt(4))] {
        assert!(cluster([linux().require(open)]).pod(pod("web")).launch().labels.contains_key("tier"));
    }
}

#[test]
fn bounds_of_pool_and_pod_meet_on_an_open_label() {
    let pool = linux().require(Requirement::new("tier", Operator::Gt(4)));
    let below =
        |bound| cluster([pool.clone()]).pod(pod("web").node_term([Requirement::new("tier", Operator::Lt(bound))]));
    assert_eq!(below(6).launch().labels["tier"], "5");
    below(5).refuses(RequirementsNotMet, &["tier"]);
}

#[test]
fn a_well_known_label_on_a_pool_is_a_requirement() {
    let node = cluster([linux().label(ZONE, C).label(INSTANCE_TYPE, "r5.large")]).pod(pod("web")).launch();
    assert_eq!((&*node.zone, &*node.instance_type), (C, "r5.large"));
}

#[test]
fn no_node_is_launched_for_a_pod_that_names_another() {
    for key in [HOSTNAME, NODE_NAME_FIELD] {
        let plan = cluster([linux()]).pod(pod("web").node_term([one_of(key, &["gone"])])).provision();
        assert_eq!((plan.nodes.len(), plan.unplaced.len()), (0, 1), "{key}");
    }
}

#[test]
fn a_pod_that_only_shuns_some_hosts_gets_a_new_one() {
    let rules = [none_of(HOSTNAME, &["bad"]), Requirement::new(HOSTNAME, Operator::Exists)];
    cluster([linux()]).node(linux().node("m5.large").named("bad")).pod(pod("web").node_term(rules)).launch();
}

#[test]
fn a_taint_admits_only_the_pods_that_tolerate_it() {
    let cluster = cluster([linux().taint("dedicated")]);
    cluster.clone().pod(pod("web").tolerate("other")).refuses(TaintNotTolerated, &["dedicated"]);
    cluster.pod(pod("web").tolerate("dedicated")).launch();
}

#[test]
fn pods_need_not_tolerate_start_up_taints() {
    let pool = linux().with(|pool| pool.startup_taints.push(taint("cilium", Effect::NoExecute)));
    cluster([pool]).pod(pod("web")).launch();
}

/// So many that each team's offers are a small part of all.
#[test]
fn each_of_many_teams_gets_its_own_nodes() {
    let teams: Vec<_> = (0..80).map(|index| format!("team{index}")).collect();
    let small = || linux().types(&["c5.large", "m5.xlarge"]);
    let own_pools = teams.iter().map(|team| small().named(team).label("team", team).taint(team).0.into()).collect();
    let open = cluster([small().require(Requirement::new("team", Operator::Exists))]);
    for pools in [open, cluster([]).with(|it| it.pools = own_pools)] {
        let all = teams.iter().fold(pools, |all, team| all.pods(2, pod(team).select("team", team).tolerate(team)));
        let either =
            pod("either").node_term([one_of("team", &["team3", "team7"])]).node_term([one_of("team", &["team9"])]);
        let other = pod("other").node_term([none_of("team", &["team0"])]);
        let plan = all.pod(either.tolerate_all()).pod(other.tolerate_all()).placed();
        assert!(plan.nodes.len() <= 82 && plan.nodes.iter().all(|node| node.instance_type == "c5.large"));
    }
}
