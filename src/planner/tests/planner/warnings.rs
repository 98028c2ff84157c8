//! Warnings of workloads that will not run on a mixed cluster.

use mullion_planner::workload_warnings;

use crate::build::*;

fn mixed() -> Cluster {
    cluster([linux(), windows().taint("os")])
}

fn two_builds() -> Cluster {
    cluster([linux(), windows_of(&[WS2019, WS2022])])
}

#[track_caller]
fn warns(cluster: Cluster, object: &str, code: &str, words: &[&str]) {
    let warnings = workload_warnings(&cluster.0);
    assert_eq!(Vec::from_iter(warnings.iter().map(|it| (&*it.object, &*it.code))), [(object, code)]);
    assert_says(&warnings[0].message, words);
}

#[track_caller]
fn is_silent(cluster: Cluster) {
    assert_eq!(workload_warnings(&cluster.0), []);
}

#[test]
fn workloads_that_say_where_they_run_get_no_warning() {
    is_silent(mixed().pod(pod("web")).pod(pod("iis").windows().tolerate("os")).daemon_set(pod("logs")));
    is_silent(mixed().daemon_set(pod("cni").tolerate_all().node_term([one_of(OS, &["linux"])])));
    is_silent(mixed().daemon_set(pod("tuner").tolerate_all().select(ARCH, "arm64")));
    is_silent(cluster([linux()]).daemon_set(pod("cni").tolerate_all()));
}

#[test]
fn a_daemon_set_that_tolerates_everything_lands_on_windows() {
    let flannel =
        mixed().daemon_set(pod("flannel").tolerate_all()).pod(pod("flannel").tolerate_all().daemon_on("node"));
    warns(flannel, "DaemonSet/default/flannel", "WrongOs", &["Provisioner/windows", "kubernetes.io/os: linux"]);
}

#[test]
fn windows_nodes_of_others_count_too() {
    let cluster = cluster([linux()]).node(windows().node("m5.large").foreign()).daemon_set(pod("logs"));
    warns(cluster, "DaemonSet/default/logs", "WrongOs", &["Node/node"]);
}

#[test]
fn a_workload_is_warned_of_once_however_many_pods_it_has() {
    let web = pod("web").tolerate("os");
    warns(mixed().pods(50, web.clone()).pod(web.cpu(200)), "Deployment/default/web", "WrongOs", &[]);
}

#[test]
fn a_pod_without_an_owner_is_named_itself() {
    warns(mixed().pod(pod("debug").tolerate_all().with(|pod| pod.owner = None)), "Pod/default/debug-0", "WrongOs", &[]);
}

#[test]
fn an_untainted_windows_pool_gets_one_warning_for_all_workloads() {
    let cluster = cluster([linux(), windows()]).pods(2, pod("api")).pod(pod("web"));
    warns(
        cluster,
        "Provisioner/windows",
        "WindowsNotTainted",
        &["2 workloads", "Deployment/default/api", "os=windows"],
    );
}

#[test]
fn spec_os_needs_a_selector_that_agrees() {
    let of = |os| pod("app").spec(move |spec| spec.os = Some(os));
    let object = "Deployment/default/app";
    warns(mixed().pod(of(Os::Windows)), object, "WrongOs", &["spec.os", "nodeSelector kubernetes.io/os: windows"]);
    warns(mixed().pod(of(Os::Linux).tolerate("os")), object, "WrongOs", &["nodeSelector kubernetes.io/os: linux"]);
    warns(mixed().pod(of(Os::Windows).select(OS, "linux")), object, "WrongOs", &["rule that out"]);
    is_silent(mixed().pod(of(Os::Linux)));
}

#[test]
fn a_workload_within_reach_of_two_builds_must_name_one() {
    warns(two_builds().pod(pod("iis").windows()), "Deployment/default/iis", "NoWindowsBuild", &[WS2019, WS2022]);
    let tagged = pod("logs").windows().spec(|spec| spec.image_builds = Some(&[WS2019]));
    warns(two_builds().daemon_set(tagged), "DaemonSet/default/logs", "NoWindowsBuild", &[]);
    let old_node = cluster([windows()]).node(windows_of(&[WS2019]).node("m5.large"));
    warns(old_node.pod(pod("iis").windows()), "Deployment/default/iis", "NoWindowsBuild", &[]);
}

#[test]
fn the_build_needs_no_naming_when_it_is_settled_or_does_not_matter() {
    is_silent(two_builds().pod(pod("iis").windows().select(WINDOWS_BUILD, WS2019)));
    is_silent(two_builds().daemon_set(pod("logs").windows()));
    is_silent(two_builds().pod(pod("iis").windows().node_term([one_of(WINDOWS_BUILD, &[WS2019, WS2022])])));
    is_silent(two_builds().daemon_set(pod("agent").windows().host_network().spec(|spec| spec.host_process = true)));
    is_silent(cluster([windows(), windows_of(&[WS2019]).named("old").taint("old")]).pod(pod("iis").windows()));
    is_silent(cluster([windows_of(&[WS2019, WS2022]).label(WINDOWS_BUILD, WS2019)]).pod(pod("iis").windows()));
}

#[test]
fn a_platform_that_no_pool_or_node_has_is_named_with_those_that_there_are() {
    let (object, code) = ("Deployment/default/iis", "NoSuchPlatform");
    let on = |build| pod("iis").windows().select(WINDOWS_BUILD, build);
    warns(mixed().pod(on("10.0.20348.2700")), object, code, &["=10.0.20348.2700", "here: 10.0.20348)"]);
    warns(mixed().pod(pod("iis").select(OS, "Windows")), object, code, &["kubernetes.io/os=Windows"]);
    warns(cluster([linux()]).pod(pod("iis").windows()), object, code, &["here: none"]);
    is_silent(mixed().node(windows_of(&[WS2019]).node("m5.large").foreign()).pod(on(WS2019)));
    is_silent(mixed().pod(pod("iis").windows().node_term([one_of(WINDOWS_BUILD, &[WS2019, WS2022])])));
}

#[test]
fn no_platform_is_missed_for_a_daemon_set_for_linux_or_without_a_cluster() {
    is_silent(cluster([linux()]).daemon_set(pod("csi").windows()));
    is_silent(cluster([windows()]).pod(pod("web").select(OS, "linux")));
    is_silent(cluster([]).pod(pod("iis").windows()));
}

#[test]
fn an_image_tagged_for_a_build_must_land_on_that_build() {
    let (iis, object) = (pod("iis").spec(|spec| spec.image_builds = Some(&[WS2019])), "Deployment/default/iis");
    let on = |build| iis.clone().windows().select(WINDOWS_BUILD, build);
    warns(two_builds().pod(on(WS2022)), object, "WrongWindowsBuild", &[WS2019, WS2022]);
    warns(mixed().pod(iis.clone().windows().tolerate("os")), object, "WrongWindowsBuild", &[]);
    warns(two_builds().pod(iis.clone().windows()), object, "NoWindowsBuild", &[]);
    warns(mixed().pod(iis.clone()), object, "WrongOs", &["image's tag", "kubernetes.io/os: windows"]);
    is_silent(two_builds().pod(on(WS2019)));
    is_silent(two_builds().pod(on(WS2022).host_network().spec(|spec| spec.host_process = true)));
}

#[test]
fn windows_chosen_without_the_os_selector_gets_no_address() {
    for rule in [one_of(OS, &["windows"]), one_of(WINDOWS_BUILD, &[WS2022]), one_of(PROVISIONER, &["windows"])] {
        let iis = pod("iis").tolerate("os").node_term([rule]);
        warns(mixed().pod(iis.clone()), "Deployment/default/iis", "NoPodAddress", &["nodeSelector"]);
        is_silent(mixed().pod(iis.clone().host_network()));
        is_silent(mixed().pod(iis.on("node")));
    }
}

#[test]
fn a_pod_that_the_webhook_missed_must_be_recreated() {
    let missed = mixed().pod(pod("iis").select(OS, "windows").tolerate("os"));
    warns(missed, "Deployment/default/iis", "NoPodAddress", &["enable-windows-ipam", "recreate"]);
}

#[test]
fn a_daemon_set_that_selects_a_label_of_karpenters_is_told_that_it_will_not_run() {
    for key in KARPENTER_ONLY_LABELS {
        let logs = pod("logs").select(OS, "linux").node_term([one_of(key, &["true"])]);
        warns(mixed().daemon_set(logs.clone()), "DaemonSet/default/logs", "DaemonSetWillNotRun", &[key, "linux"]);
        is_silent(mixed().daemon_set(logs.clone().node_term([one_of(PROVISIONER, &["linux"])])));
        is_silent(mixed().daemon_set(logs.select("team", "elsewhere")));
    }
    let on_pools = |operator| pod("logs").node_term([Requirement::new(KARPENTER_NODE_POOL, operator)]);
    warns(
        cluster([linux()]).daemon_set(on_pools(Operator::Exists)),
        "DaemonSet/default/logs",
        "DaemonSetWillNotRun",
        &[],
    );
    is_silent(cluster([linux().label(KARPENTER_NODE_POOL, "linux")]).daemon_set(on_pools(Operator::Exists)));
    is_silent(cluster([linux()]).daemon_set(on_pools(Operator::In(vec!["theirs".into()]))));
}

#[test]
fn a_daemon_pod_that_does_not_fit_is_reported_with_its_node_and_the_resource() {
    let pending = |cpu| {
        let logs = pod("logs").cpu(cpu).node_term([one_of(NODE_NAME_FIELD, &["node"])]);
        logs.daemon_on("node").with(|pod| pod.node = None)
    };
    let full = || cluster([linux()]).node(linux().node("m5.large")).pod(pod("web").cpu(1800).on("node"));
    let (object, code) = ("Pod/default/logs-0", "DaemonPodHasNoRoom");
    warns(full().pod(pending(200)), object, code, &["200m of cpu", "node node has 50m", "priority"]);
    warns(full().pod(pending(3000)), object, code, &["lower its request"]);
    is_silent(full().pod(pending(50)));
    is_silent(full().pod(pending(200).reserved("node")));
}

#[test]
fn commitments_that_go_unused_or_overlap_are_warned_of() {
    let with = |commitment| mixed().commit(instances("first", 2, "m5.large")).commit(commitment);
    is_silent(with(instances("second", 2, "m5.xlarge")));
    warns(with(instances("second", 2, "m5.lagre")), "Commitment/second", "CommitmentMatchesNothing", &["m5.lagre"]);
    warns(with(spend("second", "1", 25, "m5")), "Commitment/second", "CommitmentsOverlap", &["first", "m5.large"]);
    warns(
        with(Commitment::unusable("second", "no count".into())),
        "Commitment/second",
        "CommitmentUnusable",
        &["no count"],
    );
    let mut ended = instances("second", 2, "m5.large");
    ended.ends = Some(now());
    warns(with(ended), "Commitment/second", "CommitmentEnded", &["2026-01-05"]);
}
