//! A node's EBS volumes, and what they cost.

use mullion_model::Price;

use crate::{Blueprint, Family};

/// Which volumes a template launches with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Disks {
    /// The family's. `Custom` leaves them to the image.
    #[default]
    Default,
    /// These, in place of the family's.
    Given(Vec<Disk>),
    /// These, for an image whose root volume is not on the family's device.
    GivenWithRoot {
        /// The device of the image's root volume.
        root_device: &'static str,
        /// The volumes.
        given: Vec<Disk>,
    },
    /// The image's own, which a Fast Launch image needs.
    FromImage {
        /// The size of its root volume, once known. Until then the family's default is assumed.
        root_gib: Option<u32>,
    },
}

/// One EBS block device mapping. What is `None` is left to the image or to EC2.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Disk {
    /// Such as `/dev/xvda`.
    pub device: String,
    /// Its size.
    pub size_gib: Option<u32>,
    /// Such as `gp3`.
    pub volume_type: Option<String>,
    /// Provisioned operations per second.
    pub iops: Option<u32>,
    /// Provisioned MiB per second.
    pub throughput: Option<u32>,
    /// Whether it is encrypted.
    pub encrypted: Option<bool>,
    /// The key to encrypt it with.
    pub kms_key_id: Option<String>,
    /// The snapshot to fill it from.
    pub snapshot_id: Option<String>,
    /// How fast to fill it, in MiB per second.
    pub initialization_rate: Option<u32>,
    /// Whether it goes with the instance.
    pub delete_on_termination: Option<bool>,
    /// Whether the kubelet's directory is on it, in place of the family's usual device (`rootVolume`).
    pub holds_pods: bool,
}

impl Disk {
    fn gp3(device: &str, size_gib: u32) -> Self {
        Self {
            device: device.to_owned(),
            size_gib: Some(size_gib),
            volume_type: Some("gp3".to_owned()),
            encrypted: Some(true),
            delete_on_termination: Some(true),
            ..Self::default()
        }
    }

    /// Millionths of a dollar a month, at the list prices of us-east-1.
    fn monthly_micros(&self) -> i64 {
        let above = |amount: Option<u32>, free: u32| i64::from(amount.unwrap_or(0).saturating_sub(free));
        let (per_gib, performance) = match self.volume_type.as_deref() {
            Some("gp2") => (100_000, 0),
            Some("io1" | "io2") => (125_000, 65_000 * above(self.iops, 0)),
            Some("st1") => (45_000, 0),
            Some("sc1") => (15_000, 0),
            Some("standard") => (50_000, 0),
            _ => (80_000, 5_000 * above(self.iops, 3000) + 40_000 * above(self.throughput, 125)),
        };
        per_gib * above(self.size_gib, 0) + performance
    }
}

impl Family {
    /// The volumes that the family's images are launched with, or assumed to have. The last one holds the pods.
    fn usual_disks(self) -> Vec<Disk> {
        match self {
            Self::Al2023 | Self::Al2 | Self::CustomLinux => vec![Disk::gp3("/dev/xvda", 20)],
            Self::Bottlerocket => vec![Disk::gp3("/dev/xvda", 4), Disk::gp3("/dev/xvdb", 20)],
            Self::Ubuntu => vec![Disk::gp3("/dev/sda1", 20)],
            Self::Windows { .. } | Self::CustomWindows(_) => vec![Disk::gp3("/dev/sda1", 50)],
        }
    }
}

/// The volumes of a pool's nodes, worked out once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Storage {
    /// What the launch template maps.
    pub(crate) mappings: Vec<Disk>,
    /// How many volumes the instance has, the image's own included.
    pub(crate) attached: u32,
    /// The size of the one that holds the pods.
    pub(crate) pod_bytes: i64,
    /// Its device.
    pod_device: String,
    pub(crate) price: Price,
}

impl Storage {
    pub(crate) fn new(family: Family, disks: &Disks) -> Self {
        let mut usual = family.usual_disks();
        let mappings = match disks {
            Disks::Given(given) if !given.is_empty() => given.clone(),
            Disks::GivenWithRoot { root_device, given } => {
                if let Some(root) = usual.first_mut() {
                    root.device = (*root_device).to_owned();
                }
                given.clone()
            }
            Disks::FromImage { root_gib } => {
                if let Some(root) = usual.first_mut() {
                    root.size_gib = root_gib.or(root.size_gib);
                }
                Vec::new()
            }
            _ if family.is_custom() => Vec::new(),
            _ => usual.clone(),
        };
        let mut actual = mappings.clone();
        // The image's own volumes are there whether or not they are mapped. Nothing tells a custom image's device.
        if !family.is_custom() || mappings.is_empty() {
            for disk in &usual {
                match actual.iter_mut().find(|mapped| mapped.device == disk.device) {
                    Some(mapped) => mapped.size_gib = mapped.size_gib.or(disk.size_gib),
                    None => actual.push(disk.clone()),
                }
            }
        }
        let is_usual = |disk: &&Disk| usual.last().is_some_and(|usual| usual.device == disk.device);
        let pod_disk = (actual.iter().find(|disk| disk.holds_pods))
            .or_else(|| actual.iter().find(is_usual).filter(|_| !family.is_custom()))
            .or(actual.last());
        let pod_gib = pod_disk.and_then(|disk| disk.size_gib).or(usual.last().and_then(|disk| disk.size_gib));
        let monthly: i64 = actual.iter().map(Disk::monthly_micros).sum();
        Self {
            mappings,
            attached: u32::try_from(actual.len()).unwrap_or(u32::MAX),
            pod_bytes: i64::from(pod_gib.unwrap_or(0)) << 30,
            pod_device: pod_disk.map(|disk| disk.device.clone()).unwrap_or_default(),
            price: Price::from_micros((monthly + Price::HOURS_PER_MONTH / 2) / Price::HOURS_PER_MONTH),
        }
    }
}

impl Blueprint {
    /// Whether the settings leave the volumes to the family.
    pub fn has_default_disks(&self) -> bool {
        match &self.settings.disks {
            Disks::Default => true,
            Disks::Given(given) => given.is_empty(),
            Disks::GivenWithRoot { .. } | Disks::FromImage { .. } => false,
        }
    }

    /// The device of the EBS volume that holds the pods, and its size in GiB.
    pub fn pod_disk(&self) -> (&str, i64) {
        (&self.storage.pod_device, self.storage.pod_bytes >> 30)
    }
}
