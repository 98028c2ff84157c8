//! What a kubelet is told, whichever format carries it.

use std::collections::BTreeMap;

use mullion_model::{Effect, Resources, Taint, names};

use super::{Cluster, kubelet_may_set};
use crate::{KubeletNumbers, Reserved, Settings, Signal, Threshold};

/// The value of one kubelet setting.
pub(super) enum Value {
    Number(i64),
    Switch(bool),
    /// A map, with what its flag puts between a key and its value.
    Map(BTreeMap<&'static str, String>, char),
}

/// One kubelet setting.
pub(super) struct Setting {
    /// Its flag, without the dashes.
    pub(super) flag: &'static str,
    /// Its field in a KubeletConfiguration.
    pub(super) field: &'static str,
    pub(super) value: Value,
}

/// Everything that a node registers with.
pub(super) struct Registration<'a> {
    pub(super) settings: &'a Settings,
    pub(super) cluster: &'a Cluster,
    pub(super) dns: Vec<String>,
    pub(super) taints: Vec<Taint>,
    pub(super) kubelet: Vec<Setting>,
    /// Whether the node says when its `postBootstrapScript` has ended.
    pub(super) reports: bool,
}

impl<'a> Registration<'a> {
    pub(super) fn new(settings: &'a Settings, cluster: &'a Cluster, numbers: KubeletNumbers, reports: bool) -> Self {
        let mut dns: Vec<_> = settings.kubelet.cluster_dns.iter().map(ToString::to_string).collect();
        if dns.is_empty() {
            dns.push(cluster.dns_address().to_string());
        }
        let mut taints = settings.taints.clone();
        taints.push(Taint {
            key: names::UNREGISTERED_TAINT.to_owned(),
            value: String::new(),
            effect: Effect::NoSchedule,
        });
        taints.sort();
        taints.dedup();
        Self { settings, cluster, dns, taints, kubelet: kubelet_settings(settings, numbers), reports }
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.settings.labels.iter().filter(|(key, _)| kubelet_may_set(key))
    }

    /// The flags that have no field in a KubeletConfiguration: the labels, and the user's own.
    pub(super) fn bare_flags(&self) -> Vec<String> {
        let running = self.reports.then(|| format!("{}=running", names::POST_BOOTSTRAP));
        let labels: Vec<_> = self.labels().map(|(key, value)| format!("{key}={value}")).chain(running).collect();
        let labels = (!labels.is_empty()).then(|| format!("--node-labels={}", labels.join(",")));
        labels.into_iter().chain(self.settings.extra_kubelet_flags.iter().cloned()).collect()
    }

    /// All of it as flags, with no blank or quote inside one.
    pub(super) fn flags(&self) -> Vec<String> {
        let taints: Vec<_> = self.taints.iter().map(ToString::to_string).collect();
        let mut flags = vec![format!("--register-with-taints={}", taints.join(","))];
        for Setting { flag, value, .. } in &self.kubelet {
            flags.push(match value {
                Value::Number(number) => format!("--{flag}={number}"),
                Value::Switch(on) => format!("--{flag}={on}"),
                Value::Map(map, joint) => {
                    let pairs: Vec<_> = map.iter().map(|(key, value)| format!("{key}{joint}{value}")).collect();
                    format!("--{flag}={}", pairs.join(","))
                }
            });
        }
        flags.extend(self.bare_flags());
        flags
    }
}

fn kubelet_settings(Settings { kubelet, .. }: &Settings, numbers: KubeletNumbers) -> Vec<Setting> {
    let map = |map: BTreeMap<_, _>, joint| (!map.is_empty()).then_some(Value::Map(map, joint));
    let reserved = |reserved: Reserved| {
        let written = |(key, amount)| (key, Resources::format(key, Resources::amount(key, amount)));
        map(reserved.iter().map(written).collect(), '=')
    };
    let thresholds = |thresholds: &BTreeMap<Signal, Threshold>| {
        map(thresholds.iter().map(|(signal, threshold)| (signal.as_str(), threshold.to_string())).collect(), '<')
    };
    let periods = (kubelet.eviction_soft_grace_period.iter())
        .map(|(signal, period)| (signal.as_str(), format!("{}s", period.as_secs_f64())));
    let number = |number: Option<u32>| number.map(|number| Value::Number(number.into()));
    let kube =
        Reserved { cpu: Some(numbers.reserved_cpu), memory: Some(numbers.reserved_memory), ..kubelet.kube_reserved };
    let grace = kubelet.eviction_max_pod_grace_period.map(|seconds| Value::Number(seconds.into()));
    [
        ("max-pods", "maxPods", number(Some(numbers.max_pods))),
        ("kube-reserved", "kubeReserved", reserved(kube)),
        ("system-reserved", "systemReserved", reserved(kubelet.system_reserved)),
        ("eviction-hard", "evictionHard", thresholds(&kubelet.eviction_hard)),
        ("eviction-soft", "evictionSoft", thresholds(&kubelet.eviction_soft)),
        ("eviction-soft-grace-period", "evictionSoftGracePeriod", map(periods.collect(), '=')),
        ("eviction-max-pod-grace-period", "evictionMaxPodGracePeriod", grace),
        ("image-gc-high-threshold", "imageGCHighThresholdPercent", number(kubelet.image_gc_high_threshold_percent)),
        ("image-gc-low-threshold", "imageGCLowThresholdPercent", number(kubelet.image_gc_low_threshold_percent)),
        ("cpu-cfs-quota", "cpuCFSQuota", kubelet.cpu_cfs_quota.map(Value::Switch)),
    ]
    .into_iter()
    .filter_map(|(flag, field, value)| Some(Setting { flag, field, value: value? }))
    .collect()
}

impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => number.serialize(serializer),
            Self::Switch(on) => on.serialize(serializer),
            Self::Map(map, _) => map.serialize(serializer),
        }
    }
}
