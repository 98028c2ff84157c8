//! How the user's own user data and options join the generated bootstrap.

use mullion_amifamily::{Blueprint, Cluster, Family, Kubelet, Settings, USER_DATA_LIMIT};
use serde_json::json;

use crate::{instance_type, interpreters, settings, user_data, user_data_in};

const NODE_CONFIG: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n";

fn with(family: &str, text: &str) -> Settings {
    Settings { user_data: Some(text.to_owned()), ..settings(family) }
}

fn kubelet_config(fields: &str) -> Settings {
    with("AL2023", &format!("{NODE_CONFIG}    config: {{{fields}}}"))
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

#[test]
fn wrapped_powershell_becomes_one_block_with_the_options_on_the_bootstrap_call() {
    let wrapped = Settings {
        post_bootstrap: Some("$global:Steps += 'after'".into()),
        extra_kubelet_flags: words(&["--v=4", r"--root-dir=D:\kubelet"]),
        excluded_snat_cidrs: words(&["10.1.0.0/16", "192.168.0.0/24"]),
        ..with("Windows2019", "\u{feff}\r\n<PowerShell>\r\n$global:Steps += 'before' # no line end</PowerShell>\r\n")
    };
    let texts = [wrapped, settings("Windows2022")].map(|settings| user_data(settings).unwrap());
    let outcomes = interpreters::powershell(&texts);
    let [before, bound, after] = &outcomes[0][..] else { panic!("{outcomes:?}") };
    assert_eq!((before, after), (&json!("before"), &json!("after")));
    assert_eq!(bound["ExcludedSnatCIDRs"], json!(["10.1.0.0/16", "192.168.0.0/24"]));
    assert!(bound["KubeletExtraArgs"].as_str().unwrap().ends_with(r" --v=4 --root-dir=D:\kubelet"));
    let plain = &outcomes[1][0];
    assert_eq!((&plain["ServiceCIDR"], &plain["DNSClusterIP"]), (&json!("172.21.0.0/16"), &json!("172.21.0.10")));
}

#[test]
fn custom_user_data_is_untouched() {
    for family in [Family::CustomLinux, Family::CustomWindows(None)] {
        let text = "\u{feff}<powershell>é</powershell>\r\n<persist>true</persist>";
        assert_eq!(user_data(Settings { family, ..with("Custom", text) }).unwrap(), text);
    }
}

#[test]
fn the_parts_of_the_users_archive_come_first_and_keep_their_encoding() {
    let archive = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n\
                   --//\nContent-Type: text/cloud-config\n\n#cloud-config\npackages: [jq]\n\
                   --//\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\nIyEvYmluL3NoCnN0ZXAgb25l\n--//--\n";
    let text = user_data(with("Ubuntu", archive)).unwrap();
    assert_eq!(interpreters::parts(&text)[0], ("text/cloud-config".into(), "#cloud-config\npackages: [jq]".into()));
    assert_eq!(interpreters::bash(&[text])[0][..3], ["one", "172.21.0.0/16", "prod"]);
}

#[test]
fn a_single_document_is_given_its_type() {
    let cases = [
        ("echo hello", "text/x-shellscript"),
        ("#cloud-config\npackages: [jq]", "text/cloud-config"),
        (&format!("cat >config.yaml <<END\n{NODE_CONFIG}END"), "text/x-shellscript"),
        (NODE_CONFIG, "application/node.eks.aws"),
    ];
    for (text, kind) in cases {
        let parts = interpreters::parts(&user_data(with("AL2023", text)).unwrap());
        assert_eq!((parts.len(), parts[0].0.as_str()), (2, kind));
        assert!(parts[0].1.ends_with(text), "{parts:?}");
    }
}

#[test]
fn kubelet_numbers_in_the_users_own_data_count_beneath_the_provisioners() {
    let yaml = format!("{NODE_CONFIG}    config: {{maxPods: 42, systemReserved: {{memory: 1Gi, cpu: 0.1}}}}");
    let toml = "[settings.kubernetes]\nmax-pods = 42\nsystem-reserved = {memory = '1Gi', cpu = '100m'}";
    for settings in [with("AL2023", &yaml), with("Bottlerocket", toml)] {
        let room = |max_pods| {
            let kubelet = Kubelet { max_pods, ..Kubelet::default() };
            let blueprint = Blueprint::new(Settings { kubelet, ..settings.clone() }).unwrap();
            let room = blueprint.size(instance_type("m5.large"), false, None).unwrap().allocatable;
            (room.pods, room.cpu)
        };
        assert_eq!((room(None), room(Some(7))), ((42, 1830), (7, 1830)));
    }
}

#[test]
fn reserved_cpus_replace_both_cpu_reservations() {
    let cpu = |mut settings: Settings| {
        settings.kubelet.kube_reserved.cpu = "500m".parse().ok();
        Blueprint::new(settings).unwrap().size(instance_type("m5.2xlarge"), false, None).unwrap().allocatable.cpu
    };
    assert_eq!(cpu(kubelet_config("reservedSystemCPUs: '0-1,1,4', systemReserved: {cpu: 1}")), 5000);
    assert_eq!(cpu(kubelet_config("reservedSystemCPUs: ''")), 7500);
    assert_eq!(cpu(with("Bottlerocket", "settings.kubernetes.reserved-cpus = '0'")), 7000);
}

#[test]
fn raid0_in_the_last_node_config_to_name_a_strategy_counts() {
    let disk = |settings| {
        let size = Blueprint::new(settings).unwrap().size(instance_type("m6id.2xlarge"), false, None);
        size.unwrap().capacity.ephemeral_storage
    };
    let archive = |strategies: [&str; 2]| {
        let parts = strategies.map(|strategy| {
            let config = format!("{NODE_CONFIG}  instance: {{localStorage: {{strategy: {strategy}}}}}");
            format!("--b\nContent-Type: application/node.eks.aws\n\n{config}\n")
        });
        with("AL2023", &format!("Content-Type: multipart/mixed; boundary=b\n\n{}--b--", parts.concat()))
    };
    assert_eq!(disk(archive(["Mount", "RAID0"])), 474_000_000_000);
    assert_eq!(disk(archive(["RAID0", "Mount"])), disk(settings("AL2023")));
}

#[test]
fn a_node_config_may_stand_between_document_markers() {
    let text = user_data(with("AL2023", &format!("---\n{NODE_CONFIG}    config: {{maxPods: 42}}\n---\n# end\n")));
    assert_eq!(text.unwrap().matches("maxPods: 42").count(), 2);
}

#[test]
fn bottlerocket_keeps_the_users_settings_but_not_their_cluster_or_taints() {
    let theirs = "[settings.kubernetes]\ncluster-name = 'other'\nkube-api-qps = 30\n\
                  node-labels = {team = 'theirs', tier = 'web'}\nnode-taints = {old = [':NoSchedule']}";
    let settings = Settings { labels: [("team".into(), "ours".into())].into(), ..with("Bottlerocket", theirs) };
    let merged = &interpreters::parse("fromToml", &[user_data(settings).unwrap()])[0]["settings"]["kubernetes"];
    assert_eq!((&merged["cluster-name"], &merged["kube-api-qps"]), (&json!("prod"), &json!(30)));
    assert_eq!(merged["node-labels"], json!({"team": "ours", "tier": "web"}));
    assert_eq!(merged["node-taints"], json!({"mullion.sh/unregistered": [":NoSchedule"]}));
}

#[test]
fn labels_that_would_stop_the_kubelet_are_left_out() {
    let keys = ["node-role.kubernetes.io/web", "kops.k8s.io/group", "node.kubernetes.io/pool", "notkubernetes.io/a"];
    let labels = keys.map(|key| (key.to_owned(), "1".to_owned())).into();
    let text = user_data(Settings { labels, ..settings("Windows2022") }).unwrap();
    assert!(text.contains("--node-labels=node.kubernetes.io/pool=1,notkubernetes.io/a=1'"), "{text}");
}

#[test]
fn an_ipv6_cluster_takes_linux_nodes_only() {
    let cluster = Cluster::new("prod", "https://prod.example.com", "Q0E=", "fd30:1c53:5f8a::/108").unwrap();
    let words = interpreters::bash(&[user_data_in(&cluster, settings("AL2")).unwrap()]).concat().join(" ");
    assert!(words.contains("--dns-cluster-ip fd30:1c53:5f8a::a") && words.contains("--ip-family ipv6"), "{words}");
    assert!(user_data_in(&cluster, settings("Windows")).unwrap_err().contains("IPv6"));
}

#[test]
fn user_data_may_reach_16_kb_and_no_more() {
    let padded = |bytes| user_data(with("Windows2022", &"#".repeat(bytes)));
    let room = USER_DATA_LIMIT + 1 - padded(1).unwrap().len();
    assert_eq!(padded(room).unwrap().len(), 16_384);
    assert!(padded(room + 1).unwrap_err().contains("16385 bytes"));
    assert!(user_data(with("Custom", &"#".repeat(16_385))).unwrap_err().contains("16 KB"));
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let flag = |family, flag| Settings { extra_kubelet_flags: words(&[flag]), ..settings(family) };
    let snat = |family, range| Settings { excluded_snat_cidrs: words(&[range]), ..settings(family) };
    let kubelet = |kubelet| Settings { kubelet, ..settings("Windows") };
    let cases = [
        (with("Windows", "<powershell>a</powershell><persist>true</persist>"), "userData: holds the tag <persist>"),
        (with("Windows", "<powershell>a</powershell>\n<powershell>b</powershell>"), "userData: holds the tag"),
        (with("Windows", "version: 1.0\ntasks:\n- task: executeScript"), "userData: is not PowerShell"),
        (flag("Ubuntu", "--root-dir=$(id)"), "holds '$'"),
        (with("AL2023", "<powershell>a</powershell>"), "userData: is PowerShell"),
        (with("AL2023", &format!("{NODE_CONFIG}    flags: [--max-pods=9]")), "kubeletConfiguration.maxPods instead"),
        (with("AL2023", &format!("{NODE_CONFIG}    flags: [")), "not valid YAML"),
        (with("AL2023", &format!("{NODE_CONFIG}---\n{NODE_CONFIG}")), "give each a MIME part"),
        (kubelet_config("clusterDNS: ['${DNS_IP}']"), r#"clusterDNS: "${DNS_IP}""#),
        (kubelet_config("maxPods: many"), r#"maxPods: "many""#),
        (kubelet_config("evictionHard: 5%"), r#"evictionHard: "5%""#),
        (with("Bottlerocket", "settings.kubernetes.kube-reserved.cpu = 'x'"), r#"kube-reserved.cpu: "x""#),
        (kubelet_config("reservedSystemCPUs: 3-1"), "a list of CPUs"),
        (kubelet_config("kubeReserved: {memory: -1Gi}"), "negative"),
        (with("AL2", NODE_CONFIG), "only AL2023 reads"),
        (with("AL2", "Content-Type: multipart/mixed; boundary=a\n\n--b\n\necho\n--b--"), "boundary lines"),
        (with("Bottlerocket", "#!/bin/bash\necho hello"), "its line 2 is not"),
        (with("Bottlerocket", "settings.kubernetes = 1"), "a table at `kubernetes`"),
        (flag("Windows", "--kube_reserved=cpu=1"), "kubeletConfiguration.kubeReserved instead"),
        (flag("Windows", "--v 4"), "--flag=value"),
        (flag("Bottlerocket", "--v=4"), "kubeletExtraArgs: the Bottlerocket family"),
        (snat("Windows", "10.0.0.0/33"), "not an IPv4 range"),
        (snat("AL2023", "10.0.0.0/8"), "excludedSnatCIDRs: the AL2023 family"),
        (Settings { raid0: true, ..settings("Windows") }, "instanceStorePolicy: the Windows family"),
        (Settings { post_bootstrap: Some("a".into()), ..settings("Custom") }, "postBootstrapScript: the Custom family"),
        (kubelet(Kubelet { cluster_dns: vec![[10, 0, 0, 1].into(); 2], ..Kubelet::default() }), "one IPv4 address"),
        (kubelet(Kubelet { image_gc_high_threshold_percent: Some(70), ..Kubelet::default() }), "default to 80 and 85"),
    ];
    for (settings, expected) in cases {
        let error = user_data(settings).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_user_data_is_merged_or_refused(
        text in "(Content-Type: multipart/mixed; boundary=b\n|--b\n|--b--|</?powershell>|node.eks.aws/ NodeConfig|\\[settings\\]|\\PC|\n){0,12}"
    ) {
        for family in Family::NAMES {
            let outcome = user_data(with(family, &text));
            assert!(outcome.as_ref().err().is_none_or(|error| error.starts_with("userData: ")), "{outcome:?}");
        }
    }
}

#[test]
fn the_users_strict_mode_does_not_reach_the_bootstrap() {
    let text = user_data(with("Windows", "Set-StrictMode -Version Latest")).unwrap();
    assert_eq!(interpreters::powershell(&[text.clone(), text])[0].len(), 1);
}

#[test]
fn our_scripts_sort_after_whatever_cloud_init_calls_the_users() {
    let text = user_data(Settings { post_bootstrap: Some("date".into()), ..with("Ubuntu", "date") }).unwrap();
    let archive = mailparse::parse_mail(text.as_bytes()).unwrap();
    let ours = archive.subparts.iter().filter_map(|part| part.get_content_disposition().params.remove("filename"));
    let names: Vec<_> = words(&["part-001", "runcmd", "userdata.txt", "zz-last.sh"]).into_iter().chain(ours).collect();
    assert!(names.len() == 6 && names.is_sorted(), "{names:?}");
}

#[test]
fn what_a_node_would_refuse_is_refused_before_a_launch() {
    let mut negative = settings("Bottlerocket");
    negative.kubelet.eviction_max_pod_grace_period = Some(-1);
    let mut greedy = settings("AL2023");
    greedy.kubelet.system_reserved.ephemeral_storage = "17Gi".parse().ok();
    for (settings, expected) in [
        (negative, "cannot be negative on Bottlerocket"),
        (greedy.clone(), "more than the 20 GiB of /dev/xvda"),
        (Settings { extra_kubelet_flags: words(&["--logtostderr=true"]), ..settings("Windows") }, "has been removed"),
        (with("AL2023", &format!("{NODE_CONFIG}    flags: [--container_runtime=remote]")), "has been removed"),
        (with("AL2023", &format!("{NODE_CONFIG}    maxPodsExpression: max_pods - 1")), "reservedENIs"),
        (Settings { reboot_before_join: true, ..settings("AL2023") }, "rebootBeforeJoin: the AL2023 family"),
    ] {
        let error = user_data(settings).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    user_data(Settings { raid0: true, ..greedy }).unwrap();
}

#[test]
fn bottlerocket_is_told_to_switch_a_signal_off_in_the_way_that_it_takes() {
    let text = user_data(with("Bottlerocket", "settings.kubernetes.eviction-hard = {'nodefs.available' = '100%'}"));
    let parsed = interpreters::parse("fromToml", &[text.unwrap()]);
    assert_eq!(parsed[0]["settings"]["kubernetes"]["eviction-hard"]["nodefs.available"], "0%");
}

#[test]
fn a_default_disk_is_planned_no_larger_than_real_nodes_report_it() {
    for (family, real_gib) in [("AL2023", 16.93), ("Ubuntu", 15.5)] {
        let size = Blueprint::new(settings(family)).unwrap().size(instance_type("m5.large"), false, None).unwrap();
        let planned_gib = size.allocatable.ephemeral_storage as f64 / f64::from(1 << 30);
        assert!((real_gib - 0.2..real_gib).contains(&planned_gib), "{family}: {planned_gib}");
    }
}

#[test]
fn a_script_that_leaves_no_room_for_the_report_launches_without_it() {
    for (length, reports) in [(10, true), (USER_DATA_LIMIT - 1000, false)] {
        let text = user_data(Settings { post_bootstrap: Some("#".repeat(length)), ..settings("Windows") }).unwrap();
        assert_eq!(text.contains("mullion.sh/post-bootstrap"), reports);
    }
}
