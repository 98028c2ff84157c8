//! Fingerprints of the settings that are built into a node.
//!
//! Machines store these, so an upgrade must leave them as they are. Each is taken over a list of its own, from which
//! unset values are dropped: a new optional field can join the list without changing any existing fingerprint. Any other
//! change needs a new [`VERSION`]. Selectors are left out, because drift compares what they select.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::provisioner::{KubeletConfiguration, NodeTaint, ProvisionerSpec};
use crate::scalar::Amount;
use crate::template::{AmiFamily, BlockDeviceMapping, NodeTemplateSpec};

const VERSION: &str = "1";

/// The fingerprints that a Machine keeps of what it was launched from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hashes {
    /// Of the Provisioner's labels, annotations, taints and kubelet settings.
    pub provisioner: String,
    /// Of the NodeTemplate's identity, disks, tags, metadata options and bootstrap.
    pub template: String,
}

impl Hashes {
    pub(super) fn new(provisioner: &ProvisionerSpec, template: &NodeTemplateSpec) -> Self {
        Self { provisioner: digest(of_provisioner(provisioner)), template: digest(of_template(template)) }
    }
}

/// A short fingerprint of each field that is set, as `Kind.field`. They only say which field has changed.
pub(super) fn of_fields(provisioner: &ProvisionerSpec, template: &NodeTemplateSpec) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for (kind, mut settings) in [("Provisioner", of_provisioner(provisioner)), ("NodeTemplate", of_template(template))]
    {
        drop_unset(&mut settings);
        for (key, value) in settings.as_object().into_iter().flatten() {
            let field = match key.as_str() {
                "kubelet" => "kubeletConfiguration",
                "family" => "amiFamily",
                "disks" => "blockDeviceMappings",
                "metadata" => "metadataOptions",
                same => same,
            };
            fields.insert(format!("{kind}.{field}"), digest(value.clone())[VERSION.len() + 1..][..6].to_owned());
        }
    }
    fields
}

/// Fingerprints of different versions say nothing about each other.
pub(super) fn differs(stored: &str, current: &str) -> bool {
    stored.split_once(':').is_some_and(|(version, _)| version == VERSION) && stored != current
}

fn of_provisioner(spec: &ProvisionerSpec) -> Value {
    let taints = |taints: &[NodeTaint]| {
        let mut taints: Vec<_> = taints.iter().map(|taint| json!([taint.key, taint.value, taint.effect])).collect();
        taints.sort_by_cached_key(Value::to_string);
        taints
    };
    json!({
        "labels": pairs(&spec.labels),
        "karpenterLabels": BTreeSet::from_iter(&spec.karpenter_labels),
        "annotations": pairs(&spec.annotations),
        "taints": taints(&spec.taints),
        "startupTaints": taints(&spec.startup_taints),
        "kubelet": spec.kubelet_configuration.as_ref().map(of_kubelet),
    })
}

fn of_kubelet(kubelet: &KubeletConfiguration) -> Value {
    let reserved =
        |map: &BTreeMap<String, Amount>| Value::from_iter(map.iter().map(|(key, a)| (key.clone(), exact(a))));
    let grace_periods = kubelet.eviction_soft_grace_period.iter();
    let grace_periods = grace_periods.map(|(key, period)| (key.clone(), period.get().map(|time| time.as_secs())));
    json!({
        "clusterDNS": kubelet.cluster_dns,
        "maxPods": kubelet.max_pods,
        "podsPerCore": kubelet.pods_per_core,
        "kubeReserved": reserved(&kubelet.kube_reserved),
        "systemReserved": reserved(&kubelet.system_reserved),
        "evictionHard": kubelet.eviction_hard,
        "evictionSoft": kubelet.eviction_soft,
        "evictionSoftGracePeriod": Value::from_iter(grace_periods),
        "evictionMaxPodGracePeriod": kubelet.eviction_max_pod_grace_period,
        "imageGCHighThresholdPercent": kubelet.image_gc_high_threshold_percent,
        "imageGCLowThresholdPercent": kubelet.image_gc_low_threshold_percent,
        "cpuCFSQuota": kubelet.cpu_cfs_quota,
        "extra": Vec::from_iter(&kubelet.extra),
    })
}

fn of_template(spec: &NodeTemplateSpec) -> Value {
    // Which build and edition a node runs shows in its image, so widening Windows2022 to Windows replaces nothing.
    let is_stock_windows = spec.is_windows() && spec.family() != AmiFamily::Custom;
    let metadata = spec.instance_metadata(false);
    json!({
        "family": if is_stock_windows { AmiFamily::Windows } else { spec.family() },
        "role": spec.role,
        "instanceProfile": spec.instance_profile,
        "associatePublicIPAddress": spec.associate_public_ip_address,
        "placementGroup": spec.placement_group_selector,
        "networkInterfaces": BTreeSet::from_iter(&spec.network_interfaces),
        "connectionTracking": spec.connection_tracking,
        "disks": Value::from_iter(spec.block_device_mappings.iter().map(|disk| (disk.device_name.clone(), of_disk(disk)))),
        "inheritImageDisks": spec.inherit_image_disks.then_some(true),
        "instanceStorePolicy": spec.instance_store_policy,
        "metadata": [metadata.endpoint, metadata.ipv6, metadata.hop_limit, metadata.tokens_required],
        "detailedMonitoring": spec.detailed_monitoring.filter(|is_on| *is_on),
        "tags": pairs(&spec.tags),
        "userData": spec.user_data,
        "rebootBeforeJoin": spec.reboot_before_join.then_some(true),
        "postBootstrapScript": spec.post_bootstrap_script,
        "kubeletExtraArgs": spec.kubelet_extra_args,
        "excludedSnatCIDRs": spec.excluded_snat_cidrs,
        "reservedENIs": spec.reserved_enis.filter(|count| *count > 0),
        "optimizeCpus": spec.optimize_cpus.then_some(true),

    })
}

fn of_disk(BlockDeviceMapping { ebs, root_volume, .. }: &BlockDeviceMapping) -> Value {
    json!({
        "rootVolume": root_volume,
        "volumeSize": ebs.volume_size.as_ref().map(exact),
        "volumeType": ebs.volume_type,
        "iops": ebs.iops,
        "throughput": ebs.throughput,
        "encrypted": ebs.encrypted,
        "kmsKeyID": ebs.kms_key_id,
        "snapshotID": ebs.snapshot_id,
        "deleteOnTermination": ebs.delete_on_termination,
    })
}

/// As a list, since an empty value is still a label.
fn pairs(map: &BTreeMap<String, String>) -> Value {
    json!(Vec::from_iter(map))
}

/// `1Gi` and `1024Mi` are the same setting.
fn exact(amount: &Amount) -> Value {
    json!(amount.quantity().map(|quantity| quantity.millis()))
}

fn digest(mut settings: Value) -> String {
    drop_unset(&mut settings);
    settings.sort_all_objects();
    let sum = Sha256::digest(settings.to_string());
    format!("{VERSION}:{}", String::from_iter(sum[..8].iter().map(|byte| format!("{byte:02x}"))))
}

fn drop_unset(value: &mut Value) {
    let Value::Object(members) = value else { return };
    members.values_mut().for_each(drop_unset);
    members.retain(|_, member| match member {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    });
}
