//! EC2 instance types, and the node labels that follow from them.

use std::borrow::Cow;

use crate::names;

/// A processor architecture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// EC2's `x86_64`.
    #[default]
    Amd64,
    /// Graviton.
    Arm64,
}

impl Arch {
    /// The value of `kubernetes.io/arch`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }
}

/// The GPUs or other accelerators of a type. Names are in lower case, with `-` for blanks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    /// The model, such as `t4`.
    pub name: String,
    /// The maker, such as `nvidia`.
    pub manufacturer: String,
    /// How many there are.
    pub count: u32,
    /// The memory of each, in MiB, or 0 if unknown.
    pub memory_mib: u32,
    /// The Neuron cores of each, or 0.
    pub cores: u32,
}

/// The facts about an instance type that hold in every zone and for every image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceType {
    /// Such as `m5.large`.
    pub name: String,
    /// Its architecture.
    pub arch: Arch,
    /// Its virtual CPUs.
    pub vcpus: u32,
    /// Its nominal memory.
    pub memory_mib: u32,
    /// The network interfaces of the default network card.
    pub interfaces: u32,
    /// The IPv4 addresses of one interface.
    pub addresses_per_interface: u32,
    /// `nitro`, `xen`, or empty on bare metal.
    pub hypervisor: Cow<'static, str>,
    /// Whether it can boot an image that needs UEFI.
    pub uefi: bool,
    /// `intel`, `amd` or `aws`, or empty if unknown.
    pub cpu_manufacturer: Cow<'static, str>,
    /// The sustained clock speed.
    pub cpu_mhz: Option<u32>,
    /// Whether traffic between instances is encrypted.
    pub encryption_in_transit: bool,
    /// Local NVMe storage, in decimal gigabytes.
    pub local_nvme_gb: Option<u32>,
    /// The baseline network bandwidth, in Mbit/s.
    pub network_mbps: Option<u32>,
    /// The EBS bandwidth, in Mbit/s.
    pub ebs_mbps: Option<u32>,
    /// EC2's limit on EBS attachments, where it is dedicated to them and not shared with network interfaces.
    pub dedicated_ebs_attachments: Option<u32>,
    /// EC2's limit on EBS attachments, where each further network interface lowers it.
    pub shared_ebs_attachments: Option<u32>,
    /// Its Elastic Fabric Adapter interfaces.
    pub efa_interfaces: u32,
    /// Its GPUs.
    pub gpu: Option<Device>,
    /// Its other accelerators.
    pub accelerator: Option<Device>,
}

/// A node label whose value the instance type decides.
#[derive(Clone, Copy)]
pub struct TypeLabel {
    /// The label's name.
    pub key: &'static str,
    read: for<'a> fn(&'a InstanceType) -> Option<Cow<'a, str>>,
}

macro_rules! instance_label {
    ($suffix:literal, $read:expr) => {
        TypeLabel { key: concat!("karpenter.k8s.aws/instance-", $suffix), read: $read }
    };
}

fn text(value: &str) -> Option<Cow<'_, str>> {
    (!value.is_empty()).then_some(Cow::Borrowed(value))
}

fn number(value: u32) -> Option<Cow<'static, str>> {
    (value > 0).then(|| value.to_string().into())
}

fn flag(value: bool) -> Option<Cow<'static, str>> {
    text(if value { "true" } else { "false" })
}

impl TypeLabel {
    /// Every such label.
    pub const ALL: &[Self] = &[
        Self { key: names::INSTANCE_TYPE, read: |it| text(&it.name) },
        Self { key: names::ARCH, read: |it| text(it.arch.as_str()) },
        instance_label!("family", |it| text(it.family())),
        instance_label!("size", |it| text(it.name.split_once('.')?.1)),
        instance_label!("category", |it| text(it.category_and_generation()?.0)),
        instance_label!("generation", |it| text(it.category_and_generation()?.1)),
        instance_label!("cpu", |it| number(it.vcpus)),
        instance_label!("memory", |it| number(it.memory_mib)),
        instance_label!("hypervisor", |it| text(&it.hypervisor)),
        instance_label!("cpu-manufacturer", |it| text(&it.cpu_manufacturer)),
        instance_label!("cpu-sustained-clock-speed-mhz", |it| number(it.cpu_mhz?)),
        instance_label!("encryption-in-transit-supported", |it| flag(it.encryption_in_transit)),
        instance_label!("capability-flex", |it| flag(it.family().contains("-flex"))),
        instance_label!("local-nvme", |it| number(it.local_nvme_gb?)),
        instance_label!("network-bandwidth", |it| number(it.network_mbps?)),
        instance_label!("ebs-bandwidth", |it| number(it.ebs_mbps?)),
        instance_label!("gpu-name", |it| text(&it.gpu.as_ref()?.name)),
        instance_label!("gpu-manufacturer", |it| text(&it.gpu.as_ref()?.manufacturer)),
        instance_label!("gpu-count", |it| number(it.gpu.as_ref()?.count)),
        instance_label!("gpu-memory", |it| number(it.gpu.as_ref()?.memory_mib)),
        instance_label!("accelerator-name", |it| text(&it.accelerator.as_ref()?.name)),
        instance_label!("accelerator-manufacturer", |it| text(&it.accelerator.as_ref()?.manufacturer)),
        instance_label!("accelerator-count", |it| number(it.accelerator.as_ref()?.count)),
    ];

    /// The label of this name, if the type decides it. Look it up once and read it for many types.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.iter().find(|label| label.key == key).copied()
    }

    /// Its value on this type, or `None` if nodes of the type lack it.
    pub fn value(self, instance_type: &InstanceType) -> Option<Cow<'_, str>> {
        (self.read)(instance_type)
    }
}

impl InstanceType {
    /// The name before the dot.
    pub fn family(&self) -> &str {
        &self.name[..self.name.bytes().position(|byte| byte == b'.').unwrap_or(self.name.len())]
    }

    /// Whether it runs without a hypervisor.
    pub fn is_metal(&self) -> bool {
        self.name.contains(".metal")
    }

    /// Every label that follows from the type.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, Cow<'_, str>)> {
        TypeLabel::ALL.iter().filter_map(|label| Some((label.key, label.value(self)?)))
    }

    /// `im4gn` gives `im` and `4`. High-memory names carry their size in between: `u-6tb1` gives `u` and `1`.
    pub(crate) fn category_and_generation(&self) -> Option<(&str, &str)> {
        let family = self.family();
        let (category, rest) = family.split_at(family.bytes().position(|byte| !byte.is_ascii_lowercase())?);
        let rest = rest.strip_prefix('-').and_then(|rest| rest.split_once("tb")).map_or(rest, |(_, rest)| rest);
        let generation = &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()];
        (!generation.is_empty()).then_some((category, generation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn category_and_generation_come_from_the_name() {
        let cases = [
            ("m5.large", Some(("m", "5"))),
            ("im4gn.xlarge", Some(("im", "4"))),
            ("c7i-flex.large", Some(("c", "7"))),
            ("u-6tb1.metal", Some(("u", "1"))),
            ("mac-m4.metal", None),
        ];
        for (name, expected) in cases {
            let instance_type = InstanceType { name: name.into(), ..InstanceType::default() };
            assert_eq!(instance_type.category_and_generation(), expected, "{name}");
        }
    }
}
