//! What a NodeTemplate resolves to.

use jiff::Timestamp;
use mullion_amifamily::{ImageTraits, WindowsRelease, choose_image};
use mullion_model::InstanceType;

/// The settings kept in the cluster that a template's checks depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterConfig {
    /// `enable-windows-ipam` in `kube-system/amazon-vpc-cni`: false if absent, `None` if it could not be read.
    pub windows_ipam: Option<bool>,
    /// The text of `mapRoles` in `kube-system/aws-auth`: empty if absent, `None` if it could not be read.
    pub aws_auth_map_roles: Option<String>,
}

/// The cloud resources that a template selects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResolvedTemplate {
    /// Its subnets, by id.
    pub subnets: Vec<Subnet>,
    /// Its security groups, by id.
    pub security_groups: Vec<SecurityGroup>,
    /// The images to launch now, newest first.
    pub images: Vec<Image>,
    /// The instance profile that nodes get.
    pub instance_profile: Option<String>,
    /// One entry for each check that applies to the template.
    pub checks: Vec<Check>,
}

impl ResolvedTemplate {
    /// The first failed check. A template with none may launch.
    pub fn failure(&self) -> Option<&Check> {
        self.checks.iter().find(|check| check.verdict == Verdict::Failed)
    }

    /// The image for an instance type. A type without one must not be offered.
    pub fn image_for(&self, instance_type: &InstanceType, windows_build: Option<&str>) -> Option<&Image> {
        let release = windows_build.and_then(WindowsRelease::from_build);
        choose_image(&self.images, |image| image.traits, instance_type, release).ok()
    }
}

/// A subnet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    /// Its id.
    pub id: String,
    /// Its availability zone.
    pub zone: String,
    /// The zone's id, which is the same in every account.
    pub zone_id: String,
    /// How many IPv4 addresses were free at `counted_at`.
    pub free_addresses: u32,
    /// When they were counted. Later launches have yet to be taken off.
    pub counted_at: Timestamp,
}

/// A security group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecurityGroup {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
}

/// A machine image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// When it was made.
    pub created_at: Timestamp,
    /// What it runs on, and its Windows release.
    pub traits: ImageTraits,
    /// The device of its root volume, and its size in GiB.
    pub root: Option<(String, u32)>,
}

/// Something that is checked before money is spent. Each is a condition of the NodeTemplate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckKind {
    /// A subnet matches.
    Subnets,
    /// A security group matches.
    SecurityGroups,
    /// An image exists, and agrees with the family.
    Images,
    /// The instance profile exists and holds a role.
    InstanceProfile,
    /// The cluster admits the role, as a node of the template's operating system.
    NodeAccess,
    /// The cluster is IPv4, and gives addresses to Windows pods.
    WindowsNetworking,
}

impl CheckKind {
    /// The type of the condition that reports the check.
    pub fn condition_type(self) -> &'static str {
        match self {
            Self::Subnets => "SubnetsReady",
            Self::SecurityGroups => "SecurityGroupsReady",
            Self::Images => "ImagesReady",
            Self::InstanceProfile => "InstanceProfileReady",
            Self::NodeAccess => "NodeAccessReady",
            Self::WindowsNetworking => "WindowsNetworkingReady",
        }
    }
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// All is well.
    Passed,
    /// Nodes would not work, so none is launched.
    Failed,
    /// The check could not be made. It blocks nothing.
    Unknown,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// What was checked.
    pub kind: CheckKind,
    /// How it came out.
    pub verdict: Verdict,
    /// The condition's reason, in `CamelCase`.
    pub reason: &'static str,
    /// What was found and, unless the check passed, the remedy.
    pub message: String,
}
