//! A real Linux kubelet reads the flags and the configuration of each family.
//!
//! It runs in namespaces of its own, without a network or the host's `/run`, and stops once it has logged its settings.

use std::path::Path;

use mullion_amifamily::{Kubelet, Reserved, Settings, Signal};
use mullion_e2e::Release;
use mullion_e2e::kubelet::{Bootstrap, Reader};
use mullion_e2e::prelude::*;
use mullion_e2e::process::tool;
use mullion_model::{Effect, Taint};
use serde_json::Value;

use super::runtime;
use crate::bootstrap::{settings, user_data};

/// The unknown option stops it at the first step after it has logged `nodeConfig`, before it sets anything up.
const CONFINED: &str = "--root-dir=root --cert-dir=root --enable-server=false --healthz-port=0 --read-only-port=0 \
    --authorization-mode=AlwaysAllow --authentication-token-webhook=false --fail-swap-on=false --oom-score-adj=0 \
    --cgroups-per-qos=false --enforce-node-allocatable= --protect-kernel-defaults=true \
    --topology-manager-policy=best-effort --topology-manager-policy-options=stop-here=true";
const STOPPED: &str = "stop-here";

/// What the kubelet logs, given these flags and this KubeletConfiguration.
async fn kubelet(release: Release, flags: &[String], mut config: Value) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("runtime");
    let runtime = tokio::spawn(runtime::serve(tokio::net::UnixListener::bind(&socket)?));
    (config["apiVersion"], config["kind"]) = (json!("kubelet.config.k8s.io/v1beta1"), json!("KubeletConfiguration"));
    std::fs::write(folder.path().join("config.json"), config.to_string())?;
    let mut command = tool("unshare")?;
    command.args(["--map-root-user", "--net", "--mount", "sh", "-c", r#"mount -t tmpfs none /run && exec "$@""#, "sh"]);
    command.arg(tool(&release.program("kubelet"))?.get_program()).current_dir(folder.path());
    command.args(CONFINED.split_whitespace()).arg("--config=config.json").args(flags);
    command.arg(format!("--container-runtime-endpoint=unix://{}", socket.display()));
    let mut command = tokio::process::Command::from(command);
    let done = tokio::time::timeout(Duration::from_secs(120), command.kill_on_drop(true).output()).await??;
    runtime.abort();
    let log = String::from_utf8_lossy(&done.stderr);
    Ok(Vec::from_iter(log.lines().filter(|line| !line.contains("has been deprecated"))).join("\n"))
}

fn every_setting(family: &str) -> Result<Settings> {
    let kubelet = Kubelet {
        max_pods: Some(40),
        kube_reserved: Reserved { memory: Some("1Gi".parse()?), ..Reserved::default() },
        system_reserved: Reserved { cpu: Some("123m".parse()?), pid: Some("1k".parse()?), ..Reserved::default() },
        eviction_hard: [(Signal::ImagefsAvailable, "7.5%".parse()?), (Signal::PidAvailable, "0".parse()?)].into(),
        eviction_soft: [(Signal::MemoryAvailable, "1536Mi".parse()?)].into(),
        eviction_soft_grace_period: [(Signal::MemoryAvailable, Duration::from_millis(90_500))].into(),
        eviction_max_pod_grace_period: Some(60),
        image_gc_high_threshold_percent: Some(75),
        image_gc_low_threshold_percent: Some(60),
        cpu_cfs_quota: Some(false),
        ..Kubelet::default()
    };
    let labels = [("example.com/debug", "on"), ("node-role.kubernetes.io/worker", ""), ("node.kubernetes.io/a", "b")];
    Ok(Settings {
        kubelet,
        labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        taints: vec![Taint { key: "os".into(), value: "windows".into(), effect: Effect::NoSchedule }],
        post_bootstrap: (family != "Bottlerocket").then(|| "echo".into()),
        ..settings(family)
    })
}

/// What the image hands to its kubelet.
fn handed_over(system: System, told: &Bootstrap) -> (Vec<String>, Value) {
    let flags = told.flags.iter().map(|(name, value)| format!("--{name}={value}")).collect();
    match system {
        System::Al2023 => (flags, told.given["kubelet"]["config"].clone()),
        System::Bottlerocket => {
            let fields = [
                ("max-pods", "maxPods"),
                ("kube-reserved", "kubeReserved"),
                ("system-reserved", "systemReserved"),
                ("eviction-hard", "evictionHard"),
                ("eviction-soft", "evictionSoft"),
                ("eviction-soft-grace-period", "evictionSoftGracePeriod"),
                ("eviction-max-pod-grace-period", "evictionMaxPodGracePeriod"),
                ("image-gc-high-threshold-percent", "imageGCHighThresholdPercent"),
                ("image-gc-low-threshold-percent", "imageGCLowThresholdPercent"),
                ("cpu-cfs-quota-enforced", "cpuCFSQuota"),
            ];
            let given = fields.map(|(key, field)| (field, told.given["kubernetes"][key].clone()));
            let mut config: Value = given.into_iter().filter(|(_, value)| !value.is_null()).collect();
            config["registerWithTaints"] = json!(told.taints);
            let labels = Vec::from_iter(told.labels.iter().map(|(key, value)| format!("{key}={value}")));
            (vec![format!("--node-labels={}", labels.join(","))], config)
        }
        _ => (flags, json!({})),
    }
}

async fn check(folder: &Path, family: &str, system: System) -> Result<()> {
    for (settings, has_all) in [(settings(family), false), (every_setting(family)?, true)] {
        let told = Reader::new(folder).read(system, user_data(settings)?).await?;
        let (flags, config) = handed_over(system, &told);
        for release in [Release::Usual, Release::Oldest] {
            let log = kubelet(release, &flags, config.clone()).await?;
            let is_lenient = log.contains("lenient") || log.contains("strict decoding");
            assert!(!is_lenient && log.lines().last().is_some_and(|last| last.contains(STOPPED)), "{family}: {log}");
            let logged = log.lines().find_map(|line| line.split_once("nodeConfig=")).context("no nodeConfig")?.1;
            let logged: Value = serde_json::from_str(logged)?;
            for (key, reserved) in [("KubeReserved", &told.kube_reserved), ("SystemReserved", &told.system_reserved)] {
                for (resource, amount) in reserved {
                    let read = logged[key][resource].as_str().unwrap_or_default().parse::<mullion_model::Quantity>();
                    assert_eq!(read.ok(), Some(amount.parse()?), "{family}: {key}.{resource}: {logged}");
                }
            }
            let thresholds = logged["HardEvictionThresholds"].to_string();
            assert!(thresholds.contains("memory.available") && !thresholds.contains("pid.available"), "{thresholds}");
            assert!(!has_all || thresholds.contains("0.075"), "{family}: {thresholds}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_real_kubelet_accepts_what_every_family_tells_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (family, system) in [
        ("Windows", System::Windows(BUILD_2022)),
        ("AL2023", System::Al2023),
        ("AL2", System::Al2),
        ("Ubuntu", System::Ubuntu),
        ("Bottlerocket", System::Bottlerocket),
    ] {
        check(folder.path(), family, system).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_real_kubelet_refuses_the_flags_and_labels_that_are_kept_from_it() -> Result<()> {
    for flag in ["--logtostderr=true", "--container-runtime=remote", "--network-plugin=cni", "--log-file=a"] {
        assert!(user_data(Settings { extra_kubelet_flags: vec![flag.into()], ..settings("AL2") }).is_err());
        assert!(kubelet(Release::Oldest, &[flag.into()], json!({})).await?.contains("unknown flag"), "{flag}");
    }
    let log = kubelet(Release::Usual, &["--node-labels=node-role.kubernetes.io/worker=".into()], json!({})).await?;
    assert!(log.contains("unknown 'kubernetes.io' or 'k8s.io' labels"), "{log}");
    Ok(())
}
