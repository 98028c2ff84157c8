//! The `NodeTemplate` kind: how an instance is built.

mod capacity;
mod cpu;
mod disks;
mod image;
mod metadata;
mod network;
mod reservations;
pub(crate) mod selector;
mod status;

use std::collections::BTreeMap;
use std::time::Duration;

use kube::CustomResource;
use mullion_model::Os;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use capacity::DeclaredCapacity;
pub use cpu::CpuOptions;
pub(crate) use disks::SDA1;
pub use disks::{BlockDeviceMapping, Ebs, InstanceStorePolicy, VolumeType};
pub use image::{AmiFamily, Edition, ImageOs};
pub use metadata::{HttpTokens, InstanceMetadata, MetadataOptions, Switch};
pub use network::{ConnectionTracking, InterfaceType, NetworkInterface, PlacementGroupSelector};
pub use reservations::{MatchCriteria, ReservationStatus, ReservationTerm};
pub use selector::{AmiTerm, SecurityGroupTerm, Selector, SubnetTerm};
pub use status::{AmiStatus, NodeTemplateStatus, SecurityGroupStatus, SubnetStatus};

use crate::scalar::{Period, length};

/// How the tag begins that gives an instance to a cluster. Mullion sets it for its own.
pub(crate) const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";

/// Whether a tag names an instance's cluster, as some generations of Karpenter let a template do. None is passed on.
pub(crate) fn is_cluster_tag(key: &str) -> bool {
    key.starts_with(CLUSTER_TAG_PREFIX) || matches!(key, "eks:eks-cluster-name" | "karpenter.sh/managed-by")
}

/// How an instance is built: its image, network, identity, disks and bootstrap.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mullion.sh",
    version = "v1alpha1",
    kind = "NodeTemplate",
    category = "mullion",
    status = "NodeTemplateStatus",
    derive = "PartialEq",
    doc = "How the EC2 instances of one or more Provisioners are built.",
    printcolumn(name = "Family", type_ = "string", json_path = ".spec.amiFamily"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct NodeTemplateSpec {
    /// The kind of image, which decides the OS and the form of the user data. `Windows` offers every build that exists
    /// for the cluster's version, and lets the pods' `node.kubernetes.io/windows-build` choose. Default `AL2023`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_family: Option<AmiFamily>,
    /// The edition of Windows Server. Default `Core`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edition: Option<Edition>,
    /// The OS of a `Custom` image. Default: `windows` for a Provisioner that requires it, else `linux`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os: Option<ImageOs>,
    /// The build of a `Custom` Windows image, such as `10.0.20348`. Default: the one that the Provisioner requires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows_build: Option<String>,
    /// With the family `Custom`: the family whose own images to boot, such as `Bottlerocket` or `Windows2022`.
    /// Excludes the image selectors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images_from: Option<AmiFamily>,
    /// Pins the family's image to one release, such as `v20240625` or `1.46.0`. Default: the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_release: Option<String>,
    /// An image is launched only once it is this old, such as `14d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_minimum_age: Option<Period>,
    /// Images to use in place of the family's own: tags, or the keys `aws::ids`, `aws::name`, `aws::owners` and
    /// `aws::ssm`. Each type gets the newest match that it can run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ami_selector: BTreeMap<String, String>,
    /// The same as a list of alternatives. Excludes `amiSelector`.
    #[schemars(length(max = 30))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ami_selector_terms: Vec<AmiTerm>,
    /// The name or ARN of the nodes' IAM role, for which Mullion keeps an instance profile. Excludes `instanceProfile`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The name or ARN of the nodes' instance profile. With neither this nor `role`, the controller's default is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_profile: Option<String>,
    /// The subnets to launch in: tags, or the key `aws::ids`. This or `subnetSelectorTerms` is required.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subnet_selector: BTreeMap<String, String>,
    /// The same as a list of alternatives.
    #[schemars(length(max = 30))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subnet_selector_terms: Vec<SubnetTerm>,
    /// The security groups to attach: tags, or the key `aws::ids`. This or `securityGroupSelectorTerms` is required.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub security_group_selector: BTreeMap<String, String>,
    /// The same as a list of alternatives.
    #[schemars(length(max = 30))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub security_group_selector_terms: Vec<SecurityGroupTerm>,
    /// The capacity reservations to launch into, as a list of alternatives. A Provisioner uses them if it allows the
    /// capacity type `reserved`. Those for another operating system are left out.
    #[schemars(length(max = 30))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capacity_reservation_selector_terms: Vec<ReservationTerm>,
    /// Lets the planner launch an on-demand Windows type with fewer active vCPUs, for which the licence costs less.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optimize_cpus: bool,
    /// The processor's options. A change applies to new nodes only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_options: Option<CpuOptions>,
    /// Whether instances get a public address. Unset, the subnet decides.
    #[serde(rename = "associatePublicIPAddress", skip_serializing_if = "Option::is_none")]
    pub associate_public_ip_address: Option<bool>,
    /// The placement group to launch in. For a group of the strategy `cluster`, also require one zone in the Provisioner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement_group_selector: Option<PlacementGroupSelector>,
    /// The interfaces to launch with, among them an ordinary one at card 0, device 0. Default: that one alone. Types
    /// that cannot have them are not launched.
    #[schemars(length(max = 150))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub network_interfaces: Vec<NetworkInterface>,
    /// How many address prefixes the first interface gets at launch. Needs a Nitro type. Changing it replaces no node.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_prefix_count: Option<i32>,
    /// After how many idle seconds security groups forget a connection, on the interfaces that an instance is launched
    /// with. Needs a Nitro type. Default: EC2's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_tracking: Option<ConnectionTracking>,
    /// The disks, in place of the family's encrypted gp3 defaults.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub block_device_mappings: Vec<BlockDeviceMapping>,
    /// Keep the disks that the image defines, as a Fast Launch image needs. Excludes `blockDeviceMappings`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherit_image_disks: bool,
    /// `RAID0` puts pods' ephemeral storage on the instance's local NVMe disks. Linux only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_store_policy: Option<InstanceStorePolicy>,
    /// Access to the instance metadata service. Default: enabled, tokens required, hop limit 2. Once this is written,
    /// the members that it leaves out are left to EC2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata_options: Option<MetadataOptions>,
    /// Whether CloudWatch gets the instance's metrics every minute. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detailed_monitoring: Option<bool>,
    /// EC2 tags for the instances, volumes and network interfaces.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Handed to CreateFleet as its `Context`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Runs before the bootstrap, or is merged with it, in the family's own format. `Custom` uses it untouched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_data: Option<String>,
    /// Reboot between `userData` and the bootstrap, as a domain join or a Windows feature needs. The script may reboot
    /// by itself. For the Windows families only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reboot_before_join: bool,
    /// A script that runs after the bootstrap, and that pods wait for: PowerShell on Windows, shell on Linux. Not for
    /// Bottlerocket or `Custom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_bootstrap_script: Option<String>,
    /// More kubelet flags, each written as `--flag=value`. Not for Bottlerocket or `Custom`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kubelet_extra_args: Vec<String>,
    /// Address ranges that Windows pods reach without source NAT, besides the VPC's own.
    #[serde(rename = "excludedSnatCIDRs", default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_snat_cidrs: Vec<String>,
    /// How many network interfaces of a Linux node carry no pod addresses: 1 with the VPC CNI's custom networking.
    /// It lowers the default of `maxPods`.
    #[schemars(range(min = 0, max = 15))]
    #[serde(rename = "reservedENIs", skip_serializing_if = "Option::is_none")]
    pub reserved_enis: Option<i32>,
    /// The percentage of a type's nominal memory that the hypervisor and the kernel keep. Default 7.5. It applies until
    /// a node of the type has reported its memory, and changing it replaces no node.
    #[schemars(range(min = 0, max = 50))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_overhead_percent: Option<f64>,
    /// What nodes will have, where the estimate is wrong or cannot know. Of two entries that give one resource for a
    /// type, the first counts. Real nodes overrule it. It sets nothing up on a node, and changing it replaces none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declared_capacity: Vec<DeclaredCapacity>,
    /// Images that each node pulls as soon as it has joined. Changing the list replaces no node.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pre_pull_images: Vec<String>,
    /// How long an instance has to become a usable node before it is replaced. Default 30m on Windows, 15m on Linux.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration_timeout: Option<Period>,
    /// Refused: Mullion writes its own launch templates, since they carry each node's labels, taints and reservations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_template: Option<String>,
    /// Accepted so that Karpenter's manifests carry over. It has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Accepted so that Karpenter's manifests carry over. It has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
}

impl NodeTemplateSpec {
    /// The family, with its default.
    pub fn family(&self) -> AmiFamily {
        self.ami_family.unwrap_or(AmiFamily::Al2023)
    }

    /// Whether the nodes run Windows.
    pub fn is_windows(&self) -> bool {
        self.image_family().os() == Os::Windows
    }

    /// Drops what has no effect on a launch, so that writing it drifts no node: cluster tags, and all of an ARN but its name.
    pub(crate) fn normalize(&mut self) {
        self.tags.retain(|key, _| !is_cluster_tag(key));
        for arn in
            [&mut self.role, &mut self.instance_profile].into_iter().flatten().filter(|it| it.starts_with("arn:"))
        {
            arn.drain(..arn.rfind('/').map_or(0, |slash| slash + 1));
        }
    }

    /// How long an instance has to become a usable node.
    pub fn join_timeout(&self) -> Duration {
        length(&self.registration_timeout).unwrap_or(Duration::from_secs(if self.is_windows() { 1800 } else { 900 }))
    }

    /// How old an image must be before it is launched.
    pub fn minimum_image_age(&self) -> Duration {
        length(&self.ami_minimum_age).unwrap_or_default()
    }
}
