//! Reads the kubelet's settings, noting what is wrong with each.

use std::collections::BTreeMap;

use mullion_amifamily::{Kubelet, OTHER_KUBELET_FIELDS, Reserved, Signal, Threshold};

use super::{Faults, entry};
use crate::manifest::misspelling_of;
use crate::provisioner::KubeletConfiguration;
use crate::scalar::Amount;

fn path(field: &str) -> String {
    format!("spec.kubeletConfiguration.{field}")
}

impl KubeletConfiguration {
    /// The settings that could be read.
    pub(crate) fn parsed(&self) -> Kubelet {
        Faults::default().kubelet(self)
    }
}

impl Faults {
    pub(super) fn kubelet(&mut self, given: &KubeletConfiguration) -> Kubelet {
        let is_containerd = given.container_runtime.as_deref().is_none_or(|runtime| runtime == "containerd");
        self.unless(is_containerd, path("containerRuntime"), "must be containerd: EKS images have no other runtime");
        let mut cluster_dns = Vec::new();
        for (index, address) in given.cluster_dns.iter().enumerate() {
            match address.parse() {
                Ok(address) => cluster_dns.push(address),
                Err(_) => self.add(path(&format!("clusterDNS[{index}]")), format!("{address:?} is not an IP address")),
            }
        }
        let threshold = |text: &String| text.parse::<Threshold>().map_err(|error| error.to_string());
        let (soft, grace_periods) = (&given.eviction_soft, &given.eviction_soft_grace_period);
        for signal in soft.keys().filter(|signal| !grace_periods.contains_key(*signal)) {
            self.add(entry(&path("evictionSoft"), signal), "needs the same signal in evictionSoftGracePeriod");
        }
        for signal in grace_periods.keys().filter(|signal| !soft.contains_key(*signal)) {
            self.add(entry(&path("evictionSoftGracePeriod"), signal), "needs the same signal in evictionSoft");
        }
        for field in given.extra.keys().filter(|field| !OTHER_KUBELET_FIELDS.contains(&field.as_str())) {
            let message = match misspelling_of(field, OTHER_KUBELET_FIELDS.iter().copied()) {
                Some(meant) => format!("is not a field of the kubelet's configuration; did you mean {meant}?"),
                None => "is not a field of the kubelet's configuration, or has a setting of its own".to_owned(),
            };
            self.add(entry(&path("extra"), field), message);
        }
        let (high, low) = (given.image_gc_high_threshold_percent, given.image_gc_low_threshold_percent);
        Kubelet {
            cluster_dns,
            max_pods: self.count("maxPods", given.max_pods, i64::MAX),
            pods_per_core: self.count("podsPerCore", given.pods_per_core, i64::MAX),
            kube_reserved: self.reserved("kubeReserved", &given.kube_reserved),
            system_reserved: self.reserved("systemReserved", &given.system_reserved),
            eviction_hard: self.signals("evictionHard", &given.eviction_hard, threshold),
            eviction_soft: self.signals("evictionSoft", soft, threshold),
            eviction_soft_grace_period: self.signals("evictionSoftGracePeriod", grace_periods, |period| period.read()),
            eviction_max_pod_grace_period: given.eviction_max_pod_grace_period,
            image_gc_high_threshold_percent: self.count("imageGCHighThresholdPercent", high, 100),
            image_gc_low_threshold_percent: self.count("imageGCLowThresholdPercent", low, 100),
            cpu_cfs_quota: given.cpu_cfs_quota,
        }
    }

    fn count(&mut self, field: &str, value: Option<i32>, most: i64) -> Option<u32> {
        self.within(path(field), value, 0, most);
        value.and_then(|value| u32::try_from(value).ok())
    }

    fn reserved(&mut self, field: &str, given: &BTreeMap<String, Amount>) -> Reserved {
        let mut reserved = Reserved::default();
        for (key, amount) in given {
            let path = entry(&path(field), key);
            match reserved.entry(key) {
                Some(slot) => {
                    *slot = amount.quantity();
                    self.amount(path, amount);
                }
                None => self.add(path, format!("is not one of {}", Reserved::KEYS.join(", "))),
            }
        }
        reserved
    }

    fn signals<Given, Read>(
        &mut self,
        field: &str,
        given: &BTreeMap<String, Given>,
        read: impl Fn(&Given) -> Result<Read, String>,
    ) -> BTreeMap<Signal, Read> {
        let mut signals = BTreeMap::new();
        for (key, value) in given {
            let unknown = || format!("is not one of {}", Signal::ALL.map(Signal::as_str).join(", "));
            let outcome = Signal::from_name(key).ok_or_else(unknown).and_then(|signal| Ok((signal, read(value)?)));
            self.check(entry(&path(field), key), outcome.map(|pair| signals.extend([pair])));
        }
        signals
    }
}
