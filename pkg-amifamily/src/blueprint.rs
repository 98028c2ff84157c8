//! The settings of a pool's nodes, and the checks that they must pass.

use std::collections::BTreeMap;

use mullion_model::{Labels, Os, Price, Taint};

use crate::{
    Disk, Disks, Family, Kubelet, capacity,
    devices::Devices,
    disks::Storage,
    userdata::{self, Cidr, Format},
};

/// What a Provisioner and its template say about a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The image family.
    pub family: Family,
    /// The kubelet's settings. With `Custom` they describe what the user's own user data does.
    pub kubelet: Kubelet,
    /// Other fields of the kubelet's configuration file, which only AL2023 can be given.
    pub kubelet_config: BTreeMap<String, serde_json::Value>,
    /// The EBS volumes.
    pub disks: Disks,
    /// Whether pods are stored on the local NVMe disks, striped, where the type has any.
    pub raid0: bool,
    /// The labels of every node. Those that a kubelet may not set are left out of the user data.
    pub labels: Labels,
    /// The taints and start-up taints of every node. The user data adds the one for unregistered nodes.
    pub taints: Vec<Taint>,
    /// The user's own user data, which comes before the bootstrap.
    pub user_data: Option<String>,
    /// Whether a Windows node reboots between the user's own user data and the bootstrap.
    pub reboot_before_join: bool,
    /// A script to run after the bootstrap.
    pub post_bootstrap: Option<String>,
    /// More flags for the kubelet, each `--flag` or `--flag=value`.
    pub extra_kubelet_flags: Vec<String>,
    /// Ranges that Windows pods reach from their own addresses.
    pub excluded_snat_cidrs: Vec<String>,
    /// How many network interfaces carry no pod addresses.
    pub reserved_interfaces: u32,
    /// The thousandths of a type's nominal memory that its nodes do not report. Unset, 75.
    pub memory_overhead_permille: Option<u32>,
}

/// A setting that cannot be honoured.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct SettingError {
    /// One of the constants of this type.
    pub field: &'static str,
    /// What is wrong, and what to do.
    pub problem: String,
}

impl SettingError {
    /// [`Settings::kubelet`], from the Provisioner.
    pub const KUBELET: &str = "kubeletConfiguration";
    /// [`Settings::labels`], from the Provisioner.
    pub const LABELS: &str = "labels";
    /// [`Settings::taints`], from the Provisioner.
    pub const TAINTS: &str = "taints";
    /// [`Settings::raid0`].
    pub const RAID0: &str = "instanceStorePolicy";
    /// [`Settings::user_data`].
    pub const USER_DATA: &str = "userData";
    /// [`Settings::reboot_before_join`].
    pub const REBOOT_BEFORE_JOIN: &str = "rebootBeforeJoin";
    /// [`Settings::post_bootstrap`].
    pub const POST_BOOTSTRAP: &str = "postBootstrapScript";
    /// [`Settings::extra_kubelet_flags`].
    pub const EXTRA_KUBELET_FLAGS: &str = "kubeletExtraArgs";
    /// [`Settings::excluded_snat_cidrs`].
    pub const EXCLUDED_SNAT_CIDRS: &str = "excludedSnatCIDRs";
    /// [`Settings::reserved_interfaces`].
    pub const RESERVED_INTERFACES: &str = "reservedENIs";

    pub(crate) fn new(field: &'static str, problem: impl Into<String>) -> Self {
        Self { field, problem: problem.into() }
    }
}

/// Checked settings with the family's defaults filled in. It sizes nodes and writes their user data.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    pub(crate) settings: Settings,
    pub(crate) storage: Storage,
    pub(crate) format: Format,
    pub(crate) devices: Devices,
}

impl Blueprint {
    /// Checks the settings against their family, and reports everything that is wrong with them.
    ///
    /// Pod limits, reservations and thresholds in the user's own NodeConfig or TOML count as kubelet settings,
    /// beneath the Provisioner's.
    pub fn new(mut settings: Settings) -> Result<Self, Vec<SettingError>> {
        let mut errors = unsupported(&settings);
        let read = Format::read(&mut settings).and_then(|format| Ok((format.devices()?, format)));
        errors.extend(
            check_kubelet(&settings).into_iter().map(|problem| SettingError::new(SettingError::KUBELET, problem)),
        );
        errors.extend(userdata::check_values(&settings));
        for range in &settings.excluded_snat_cidrs {
            if !range.parse().is_ok_and(|range: Cidr| !range.is_ipv6()) {
                let problem = format!("{range:?} is not an IPv4 range such as 10.0.0.0/8");
                errors.push(SettingError::new(SettingError::EXCLUDED_SNAT_CIDRS, problem));
            }
        }
        match read {
            Ok((devices, format)) if errors.is_empty() => {
                capacity::apply_defaults(&mut settings.kubelet, settings.family.os());
                let blueprint =
                    Self { storage: Storage::new(settings.family, &settings.disks), settings, format, devices };
                blueprint.check_disk().map_err(|problem| vec![SettingError::new(SettingError::KUBELET, problem)])?;
                Ok(blueprint)
            }
            outcome => Err(errors.into_iter().chain(outcome.err()).collect()),
        }
    }

    /// The image family.
    pub fn family(&self) -> Family {
        self.settings.family
    }

    /// Whether the kubelet is told to reserve process ids, which Bottlerocket has taken only since October 2025.
    pub fn reserves_pids(&self) -> bool {
        self.settings.kubelet.kube_reserved.pid.or(self.settings.kubelet.system_reserved.pid).is_some()
    }

    /// The block device mappings of the launch template. None means the image's own.
    pub fn disks(&self) -> &[Disk] {
        &self.storage.mappings
    }

    /// What a node's volumes cost.
    pub fn disk_price(&self) -> Price {
        self.storage.price
    }
}

/// The settings that the family has no way to carry out.
fn unsupported(settings: &Settings) -> Vec<SettingError> {
    let family = settings.family;
    let scriptless = family.is_custom() || family == Family::Bottlerocket;
    let (in_user_data, for_linux) = ("so say it in userData", "which is for Linux nodes");
    let stock_windows = matches!(family, Family::Windows { .. });
    let refused = [
        (SettingError::RAID0, settings.raid0 && family.os() == Os::Windows, for_linux),
        (SettingError::RESERVED_INTERFACES, settings.reserved_interfaces > 0 && family.os() == Os::Windows, for_linux),
        (
            SettingError::REBOOT_BEFORE_JOIN,
            settings.reboot_before_join && !stock_windows,
            "which needs the Windows bootstrap",
        ),
        (SettingError::POST_BOOTSTRAP, settings.post_bootstrap.is_some() && scriptless, in_user_data),
        (SettingError::EXTRA_KUBELET_FLAGS, !settings.extra_kubelet_flags.is_empty() && scriptless, in_user_data),
        (
            SettingError::EXCLUDED_SNAT_CIDRS,
            !settings.excluded_snat_cidrs.is_empty() && !stock_windows,
            "which is an option of the Windows bootstrap",
        ),
    ];
    let error =
        |(field, _, why)| SettingError::new(field, format!("the {family} family cannot apply this setting, {why}"));
    refused.into_iter().filter(|(_, refused, _)| *refused).map(error).collect()
}

/// What would stop the kubelet from starting.
fn check_kubelet(Settings { family, kubelet, kubelet_config, .. }: &Settings) -> Vec<String> {
    let mut problems = Vec::new();
    if matches!(family, Family::Windows { .. }) && !matches!(kubelet.cluster_dns[..], [] | [std::net::IpAddr::V4(_)]) {
        problems.push("clusterDNS must be one IPv4 address on Windows".to_owned());
    }
    if *family == Family::Bottlerocket && kubelet.eviction_max_pod_grace_period.is_some_and(i32::is_negative) {
        problems.push("evictionMaxPodGracePeriod cannot be negative on Bottlerocket".to_owned());
    }
    if !kubelet_config.is_empty() && *family != Family::Al2023 && !family.is_custom() {
        let fields = Vec::from_iter(kubelet_config.keys().map(String::as_str)).join(", ");
        problems.push(format!("only AL2023 can be given {fields}: for {family}, use kubeletExtraArgs or userData"));
    }
    for signal in kubelet.eviction_soft.keys().filter(|signal| !kubelet.eviction_soft_grace_period.contains_key(signal))
    {
        problems.push(format!("evictionSoft has {}, so evictionSoftGracePeriod must too", signal.as_str()));
    }
    let reserved = kubelet.kube_reserved.iter().chain(kubelet.system_reserved.iter());
    for (key, amount) in reserved.filter(|(_, amount)| amount.is_negative()) {
        problems.push(format!("the reserved {key} is {amount}, and cannot be negative"));
    }
    let (high, low) = (kubelet.image_gc_high_threshold_percent, kubelet.image_gc_low_threshold_percent);
    let (high, low) = (high.unwrap_or(85), low.unwrap_or(80));
    if low >= high {
        problems.push(format!(
            "imageGCLowThresholdPercent ({low}) must be below imageGCHighThresholdPercent ({high}); they default to 80 and 85"
        ));
    }
    problems
}
