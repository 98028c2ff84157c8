//! How much room a node has. The plan and the kubelet's flags both come from here.

use mullion_model::{Arch, InstanceType, Os, Quantity, Resources, names};

use crate::{Blueprint, Family, Kubelet, Reserved, Signal, Threshold, Unsuitable};

const MIB: i64 = 1 << 20;
const WINDOWS_MAX_PODS: u32 = 110;
const ADDRESSES_PER_PREFIX: i64 = 16;

/// What a node of one instance type will report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSize {
    /// Its capacity.
    pub capacity: Resources,
    /// Its capacity, less reservations, hard eviction thresholds and huge pages.
    pub allocatable: Resources,
    /// How many EBS volumes its pods can attach.
    pub volume_limit: u32,
    /// Whether its pod addresses leave the subnet in prefixes. Only Windows nodes on Nitro or bare metal do that.
    pub prefix_delegation: bool,
    /// What its kubelet must be told for this to come true.
    pub numbers: KubeletNumbers,
}

/// The kubelet settings that vary with the instance type. Types with equal numbers have equal user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KubeletNumbers {
    pub(crate) max_pods: u32,
    pub(crate) reserved_cpu: Quantity,
    pub(crate) reserved_memory: Quantity,
}

/// Fills in the defaults that do not depend on the instance type.
pub(crate) fn apply_defaults(kubelet: &mut Kubelet, os: Os) {
    let mebibytes = |count: i64| Quantity::from_units(count * MIB);
    let windows = |memory| Reserved {
        cpu: Some(Quantity::from_millis(250)),
        memory: Some(mebibytes(memory)),
        ..Reserved::default()
    };
    let mut evict = |signal, threshold| {
        kubelet.eviction_hard.entry(signal).or_insert(threshold);
    };
    evict(Signal::NodefsAvailable, Threshold::Share(10_000));
    match os {
        Os::Linux => {
            evict(Signal::MemoryAvailable, Threshold::Amount(mebibytes(100)));
            evict(Signal::NodefsInodesFree, Threshold::Share(5_000));
            kubelet.kube_reserved.ephemeral_storage.get_or_insert(mebibytes(1024));
        }
        Os::Windows => {
            evict(Signal::MemoryAvailable, Threshold::Amount(mebibytes(500)));
            kubelet.kube_reserved = kubelet.kube_reserved.or(windows(512));
            kubelet.system_reserved = kubelet.system_reserved.or(windows(1536));
        }
    }
}

impl Blueprint {
    /// The kubelet's numbers on one instance type.
    pub fn numbers(&self, instance_type: &InstanceType) -> KubeletNumbers {
        let kubelet = &self.settings.kubelet;
        let interfaces = instance_type.interfaces.saturating_sub(self.settings.reserved_interfaces);
        let by_interfaces = interfaces * instance_type.addresses_per_interface.saturating_sub(1) + 2;
        let usual = if self.family().os() == Os::Windows { WINDOWS_MAX_PODS } else { by_interfaces };
        let by_cores =
            kubelet.pods_per_core.filter(|pods| *pods > 0).map(|pods| pods.saturating_mul(instance_type.vcpus));
        let max_pods = kubelet.max_pods.unwrap_or(usual).min(by_cores.unwrap_or(u32::MAX));
        // Amazon Linux sizes its reservation by the interfaces, whatever the pod limit is.
        let reserved_for =
            if matches!(self.family(), Family::Bottlerocket | Family::Ubuntu) { max_pods } else { by_interfaces };
        let memory = Quantity::from_units((255 + 11 * i64::from(reserved_for)) * MIB);
        KubeletNumbers {
            max_pods,
            reserved_cpu: kubelet.kube_reserved.cpu.unwrap_or_else(|| linux_reserved_cpu(instance_type.vcpus)),
            reserved_memory: kubelet.kube_reserved.memory.unwrap_or(memory),
        }
    }

    /// The size of a node of this type, or why there can be no such node. It allocates for accelerators only.
    ///
    /// `prefix_delegation` is the cluster's setting for Windows. `learnt_memory` is the memory capacity that a real
    /// node of this type and image has reported, which replaces the estimate.
    pub fn size(
        &self,
        instance_type: &InstanceType,
        prefix_delegation: bool,
        learnt_memory: Option<Quantity>,
    ) -> Result<NodeSize, Unsuitable> {
        self.corrected_size(instance_type, prefix_delegation, |capacity| {
            capacity.memory = learnt_memory.map_or(capacity.memory, Quantity::units);
        })
    }

    /// As [`Blueprint::size`], but `correct` may change the estimated capacity before the reservations are taken off.
    pub fn corrected_size(
        &self,
        instance_type: &InstanceType,
        prefix_delegation: bool,
        correct: impl FnOnce(&mut Resources),
    ) -> Result<NodeSize, Unsuitable> {
        self.family().check_type(instance_type)?;
        let windows = self.family().os() == Os::Windows;
        let prefix_delegation = prefix_delegation && windows && instance_type.hypervisor != "xen";
        let numbers = self.numbers(instance_type);
        let instance_store = instance_type.local_nvme_gb.filter(|_| self.settings.raid0);
        let mut capacity = Resources {
            cpu: i64::from(instance_type.vcpus) * 1000,
            memory: estimated_memory(instance_type, self.settings.memory_overhead_permille),
            pods: numbers.max_pods.into(),
            ephemeral_storage: instance_store.map_or(self.file_system_bytes(), |gb| i64::from(gb) * 1_000_000_000),
            ..Resources::default()
        };
        if windows {
            let slots = i64::from(instance_type.addresses_per_interface.saturating_sub(1));
            capacity.addresses = slots * if prefix_delegation { ADDRESSES_PER_PREFIX } else { 1 };
        } else {
            self.devices.add_to(&mut capacity, instance_type);
        }
        correct(&mut capacity);
        let allocatable = allocatable(&capacity, &self.settings.kubelet, numbers)?;
        Ok(NodeSize {
            capacity,
            allocatable,
            volume_limit: self.volume_limit(instance_type),
            prefix_delegation,
            numbers,
        })
    }

    /// What the file system and, on Ubuntu, the boot partition leave of the volume.
    fn file_system_bytes(&self) -> i64 {
        let (partitions, percent) = if self.family() == Family::Ubuntu { (1024 * MIB, 96) } else { (0, 99) };
        (self.storage.pod_bytes - partitions).max(0) / MIB * percent / 100 * MIB
    }

    /// A kubelet does not start if it is told to keep more of the disk than there is.
    pub(crate) fn check_disk(&self) -> Result<(), String> {
        let (kubelet, disk) = (&self.settings.kubelet, self.file_system_bytes());
        let reserved =
            [kubelet.kube_reserved, kubelet.system_reserved].map(|it| it.ephemeral_storage.map(Quantity::units));
        let threshold = kubelet.eviction_hard.get(&Signal::NodefsAvailable).map(|threshold| threshold.of(disk));
        let kept = reserved.into_iter().chain([threshold]).flatten().fold(0, i64::saturating_add);
        // The size of local disks depends on the type, and that of an image's own on the image.
        let (device, gib) = self.pod_disk();
        let is_known = self.disks().iter().any(|disk| disk.device == device) && !self.settings.raid0;
        if is_known && kept > disk {
            let kept = Resources::format(names::EPHEMERAL_STORAGE, kept);
            return Err(format!(
                "the ephemeral-storage reservations and nodefs.available add up to {kept}, which is more than the \
                 {gib} GiB of {device} hold: lower them, or raise that in the template's blockDeviceMappings"
            ));
        }
        Ok(())
    }

    fn volume_limit(&self, instance_type: &InstanceType) -> u32 {
        let windows = self.family().os() == Os::Windows;
        let attachments = match instance_type.dedicated_ebs_attachments {
            Some(dedicated) => dedicated,
            None if instance_type.hypervisor == "xen" => [40, 26][usize::from(windows)],
            // On Linux the VPC CNI has attached a second interface by the time the EBS driver counts.
            None => instance_type.shared_ebs_attachments.unwrap_or(27).saturating_sub(u32::from(!windows)),
        };
        attachments.saturating_sub(self.storage.attached)
    }
}

fn allocatable(capacity: &Resources, kubelet: &Kubelet, numbers: KubeletNumbers) -> Result<Resources, Unsuitable> {
    let less = |whole: i64, parts: [i64; 3]| parts.into_iter().fold(whole, i64::saturating_sub).max(0);
    let bytes = |quantity: Option<Quantity>| quantity.map_or(0, Quantity::units);
    let evicts = |signal, whole| kubelet.eviction_hard.get(&signal).map_or(0, |threshold| threshold.of(whole));
    let (kube, system) = (kubelet.kube_reserved, kubelet.system_reserved);
    let (memory, disk) = (capacity.memory, capacity.ephemeral_storage);
    let huge_pages = capacity.extended.iter().filter(|(name, _)| name.starts_with(names::HUGE_PAGES));
    let outside_huge_pages = huge_pages.map(|(_, bytes)| *bytes).fold(memory, i64::saturating_sub);
    let left = Resources {
        cpu: less(capacity.cpu, [numbers.reserved_cpu.millis(), system.cpu.map_or(0, Quantity::millis), 0]),
        memory: less(
            outside_huge_pages,
            [numbers.reserved_memory.units(), bytes(system.memory), evicts(Signal::MemoryAvailable, memory)],
        ),
        ephemeral_storage: less(
            disk,
            [bytes(kube.ephemeral_storage), bytes(system.ephemeral_storage), evicts(Signal::NodefsAvailable, disk)],
        ),
        ..capacity.clone()
    };
    match left {
        Resources { cpu: 0, .. } => Err(Unsuitable::NoCpuLeft),
        Resources { memory: 0, .. } => Err(Unsuitable::NoMemoryLeft),
        Resources { pods: 0, .. } => Err(Unsuitable::NoPods),
        _ => Ok(left),
    }
}

/// The nominal size less a share for the hypervisor and the kernel; Graviton keeps 64 MiB more.
fn estimated_memory(instance_type: &InstanceType, overhead_permille: Option<u32>) -> i64 {
    let mib =
        u64::from(instance_type.memory_mib.saturating_sub(if instance_type.arch == Arch::Arm64 { 64 } else { 0 }));
    mib.saturating_sub((mib * u64::from(overhead_permille.unwrap_or(75))).div_ceil(1000)).cast_signed() * MIB
}

/// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
fn linux_reserved_cpu(vcpus: u32) -> Quantity {
    let beyond = |cores: u32| i64::from(vcpus.saturating_sub(cores));
    Quantity::from_millis(60 + 10 * beyond(1).min(1) + 5 * beyond(2).min(2) + 5 * beyond(4) / 2)
}
