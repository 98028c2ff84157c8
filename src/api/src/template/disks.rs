//! The disks of an instance.

use mullion_amifamily::{Disk, Disks, Family};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NodeTemplateSpec;
use crate::scalar::Amount;

/// The root device of Windows, Ubuntu and most other images that are not Amazon Linux.
pub(crate) const SDA1: &str = "/dev/sda1";
/// How the names and SSM parameters of EKS's own Amazon Linux and Windows images begin, in lower case.
const STOCK_NAMES: [&str; 4] =
    ["amazon-eks-", "windows_server-", "/aws/service/eks/", "/aws/service/ami-windows-latest/"];

/// One EBS disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockDeviceMapping {
    /// The device, such as `/dev/xvda` on Amazon Linux or `/dev/sda1` on Windows.
    pub device_name: String,
    /// The volume.
    pub ebs: Ebs,
    /// Marks the one disk that holds the kubelet's directory, and so the pods' ephemeral storage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub root_volume: bool,
}

/// An EBS volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ebs {
    /// From 1Gi to 64Ti, rounded up to whole GiB. Required without `snapshotID`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_size: Option<Amount>,
    /// Unset, the image or EC2 decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_type: Option<VolumeType>,
    /// Provisioned operations a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iops: Option<i32>,
    /// Provisioned MiB a second, for gp3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<i32>,
    /// Whether the volume is encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<bool>,
    /// The KMS key to encrypt it with.
    #[serde(rename = "kmsKeyID", skip_serializing_if = "Option::is_none")]
    pub kms_key_id: Option<String>,
    /// The snapshot to fill it from.
    #[serde(rename = "snapshotID", skip_serializing_if = "Option::is_none")]
    pub snapshot_id: Option<String>,
    /// How fast it is filled from the snapshot, in MiB a second.
    #[schemars(range(min = 100, max = 300))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_initialization_rate: Option<i32>,
    /// Whether it goes with its instance. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_on_termination: Option<bool>,
}

/// A type of EBS volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VolumeType {
    /// General-purpose SSD.
    Gp3,
    /// The earlier general-purpose SSD.
    Gp2,
    /// SSD with provisioned IOPS.
    Io2,
    /// The earlier SSD with provisioned IOPS.
    Io1,
    /// Hard disk for throughput.
    St1,
    /// Cold hard disk.
    Sc1,
    /// Magnetic.
    Standard,
}

impl VolumeType {
    /// EC2's name for the type.
    fn as_str(self) -> &'static str {
        match self {
            Self::Gp3 => "gp3",
            Self::Gp2 => "gp2",
            Self::Io2 => "io2",
            Self::Io1 => "io1",
            Self::St1 => "st1",
            Self::Sc1 => "sc1",
            Self::Standard => "standard",
        }
    }
}

/// What an instance's local disks are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InstanceStorePolicy {
    /// They are striped and hold the pods' ephemeral storage.
    #[serde(rename = "RAID0")]
    Raid0,
}

impl NodeTemplateSpec {
    pub(crate) fn disks(&self, image_root: Option<(&str, u32)>) -> Disks {
        if !self.block_device_mappings.is_empty() {
            let given = self.block_device_mappings.iter().map(BlockDeviceMapping::disk).collect();
            if self.borrows_amazon_linux(image_root.map(|(device, _)| device)) {
                Disks::GivenWithRoot { root_device: SDA1, given }
            } else {
                Disks::Given(given)
            }
        } else if self.inherit_image_disks || self.image_family().is_custom() {
            // Bottlerocket's pods are on a second volume, which has the usual size.
            let holds_pods = !self.image_family().is_custom() || self.stock_family() != Family::Bottlerocket;
            Disks::FromImage { root_gib: image_root.filter(|_| holds_pods).map(|(_, gib)| gib) }
        } else {
            Disks::Default
        }
    }

    /// Whether the images are EKS's own, as far as their selectors tell.
    pub(crate) fn has_stock_images(&self) -> bool {
        let is_stock = |name: &String| STOCK_NAMES.iter().any(|start| name.starts_with(start));
        self.image_names().is_some_and(|names| names.iter().all(is_stock))
    }

    /// Another distribution can take Amazon Linux's user data, as in Karpenter's recipe for Ubuntu. Where the image's
    /// root device is not known, its name shows that, or a mapping of its root device in place of Amazon Linux's.
    fn borrows_amazon_linux(&self, root_device: Option<&str>) -> bool {
        let maps = |device| self.block_device_mappings.iter().any(|mapping| mapping.device_name == device);
        let is_ubuntu = || self.image_names().is_some_and(|names| names.iter().all(|name| name.contains("ubuntu")));
        let seems_to = || !self.has_stock_images() && (is_ubuntu() || (maps(SDA1) && !maps("/dev/xvda")));
        matches!(self.image_family(), Family::Al2 | Family::Al2023)
            && root_device.map_or_else(seems_to, |device| device == SDA1)
    }
}

impl BlockDeviceMapping {
    fn disk(&self) -> Disk {
        let ebs = self.ebs.clone();
        let bytes = ebs.volume_size.and_then(|size| size.quantity()).map(|size| size.units().unsigned_abs());
        Disk {
            device: self.device_name.clone(),
            size_gib: bytes.and_then(|bytes| bytes.div_ceil(1 << 30).try_into().ok()),
            volume_type: ebs.volume_type.map(|volume_type| volume_type.as_str().to_owned()),
            iops: ebs.iops.map(i32::unsigned_abs),
            throughput: ebs.throughput.map(i32::unsigned_abs),
            encrypted: ebs.encrypted,
            kms_key_id: ebs.kms_key_id,
            snapshot_id: ebs.snapshot_id,
            initialization_rate: ebs.volume_initialization_rate.map(i32::unsigned_abs),
            // A volume that outlives its instance unasked is a leak.
            delete_on_termination: ebs.delete_on_termination.or(Some(true)),
            holds_pods: self.root_volume,
        }
    }
}
