//! Everything that the simulated AWS account holds.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::eks::EksCluster;
use super::iam::InstanceProfile;
use super::images::{self, Image};
use super::instance::Instance;
use super::reservation::CapacityReservation;
use super::sqs::Message;
use super::types::InstanceType;
use super::wire::{Tags, tags};
use super::zones::ZoneTrouble;

/// The cluster's name, and the value of the `karpenter.sh/discovery` tag on its subnets and security group.
pub const CLUSTER: &str = "bed";
/// The usual region.
pub const REGION: &str = "us-east-1";
/// Its zones.
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
/// The instance profile, and the role within it, that may join Linux nodes.
pub const LINUX_ROLE: &str = "linux-nodes";
/// The instance profile, and the role within it, that may join Windows nodes.
pub const WINDOWS_ROLE: &str = "windows-nodes";
/// The account's number.
pub const ACCOUNT_ID: &str = "111122223333";
pub(super) const VPC: &str = "vpc-0bed0000000000001";

/// The account. Scenarios change it through [`Cloud::with`](super::Cloud::with).
pub struct Account {
    /// What EKS says of the cluster.
    pub cluster: EksCluster,
    /// The instance types, by name.
    pub types: BTreeMap<String, InstanceType>,
    /// One subnet of the cluster's in each of [`ZONES`], in that order, and then a stranger's.
    pub subnets: Vec<Subnet>,
    /// The cluster's security group, and then a stranger's.
    pub security_groups: Vec<SecurityGroup>,
    /// All images, in order of publication.
    pub images: Vec<Image>,
    /// SSM parameters, by name.
    pub parameters: BTreeMap<String, String>,
    /// Instance profiles, by name.
    pub profiles: BTreeMap<String, InstanceProfile>,
    /// The launch templates that exist now.
    pub launch_templates: Vec<LaunchTemplate>,
    /// Every instance that there has ever been.
    pub instances: Vec<Instance>,
    /// The capacity reservations, expired ones too.
    pub reservations: Vec<CapacityReservation>,
    /// Pools without capacity, as patterns over `type/zone/capacity-type`, such as `m5.*/*/spot`.
    pub shortages: Vec<String>,
    /// Whether a start without capacity is accepted, and the instance only then falls back to `stopped`.
    pub accepts_hopeless_starts: bool,
    /// The most vCPUs that spot instances may have together.
    pub spot_vcpu_quota: u32,
    /// The most vCPUs that on-demand instances may have together.
    pub on_demand_vcpu_quota: u32,
    /// How long a new instance stays unknown to every call but the one that made it.
    pub describe_lag: Duration,
    /// The region, which decides the currency and the options that EC2 knows. The zones keep their names.
    pub region: &'static str,
    /// Pools that fail, as patterns like those of `shortages`, each with EC2's code and message.
    pub refusals: Vec<(&'static str, &'static str, &'static str)>,
    /// How many of the next launches find the account's bucket of instances empty.
    pub throttled_launches: usize,
    /// Whether a fleet's token that has been seen is answered with the fleet's id alone.
    pub terse_replays: bool,
    /// The ids of the instances whose status checks fail.
    pub impaired_instances: Vec<String>,
    /// The zones that are in trouble.
    pub zones: BTreeMap<String, ZoneTrouble>,
    /// The interruption queue.
    pub(super) queue: Vec<Message>,
    /// The request and the reply for each idempotency token seen.
    pub(super) tokens: BTreeMap<String, (Value, Value)>,
    /// Calls that were aimed at something of somebody else's.
    pub(crate) trespasses: Vec<String>,
    /// Running instances that a call has just terminated, stopped or rebooted.
    pub(crate) disturbed: Vec<Instance>,
    serial: u64,
}

/// A subnet.
#[derive(Clone, Debug)]
pub struct Subnet {
    /// Its id.
    pub id: String,
    /// Its zone.
    pub zone: String,
    /// Its free addresses when it holds no instance. Each instance takes one.
    pub addresses: u32,
    /// Its tags.
    pub tags: Tags,
}

/// A security group.
#[derive(Clone, Debug)]
pub struct SecurityGroup {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its tags.
    pub tags: Tags,
}

/// A launch template, which has one version.
#[derive(Clone, Debug)]
pub struct LaunchTemplate {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// When it was made.
    pub created: jiff::Timestamp,
    /// Its own tags.
    pub tags: Tags,
    /// `LaunchTemplateData` as it was sent.
    pub data: Value,
    /// Whether it is somebody else's, so that deleting it fails the scenario.
    pub foreign: bool,
}

impl Account {
    pub(super) fn new(cluster: EksCluster, types: BTreeMap<String, InstanceType>) -> Self {
        let discovery = |cluster| tags(&[("karpenter.sh/discovery", cluster), ("mullion.sh/discovery", cluster)]);
        let placed = ZONES.iter().map(|zone| (*zone, CLUSTER)).chain([(ZONES[0], "other")]);
        let subnets = placed.enumerate().map(|(index, (zone, cluster))| Subnet {
            id: format!("subnet-0{index:016x}"),
            zone: zone.to_owned(),
            addresses: 16_379,
            tags: discovery(cluster),
        });
        let security_groups = [CLUSTER, "other"].into_iter().enumerate().map(|(index, cluster)| SecurityGroup {
            id: format!("sg-0{index:016x}"),
            name: format!("{cluster}-nodes"),
            tags: discovery(cluster),
        });
        let mut account = Self {
            cluster,
            types,
            subnets: subnets.collect(),
            security_groups: security_groups.collect(),
            images: Vec::new(),
            parameters: BTreeMap::new(),
            profiles: [LINUX_ROLE, WINDOWS_ROLE].map(|role| (role.to_owned(), InstanceProfile::holding(role))).into(),
            launch_templates: Vec::new(),
            instances: Vec::new(),
            reservations: Vec::new(),
            shortages: Vec::new(),
            accepts_hopeless_starts: false,
            spot_vcpu_quota: u32::MAX,
            on_demand_vcpu_quota: u32::MAX,
            describe_lag: Duration::from_secs(1),
            region: REGION,
            refusals: Vec::new(),
            throttled_launches: 0,
            terse_replays: false,
            impaired_instances: Vec::new(),
            zones: BTreeMap::new(),
            queue: Vec::new(),
            tokens: BTreeMap::new(),
            trespasses: Vec::new(),
            disturbed: Vec::new(),
            serial: 0,
        };
        images::publish(&mut account, "", images::FIRST_RELEASE_AGE);
        account
    }

    /// A new resource id, such as `i-0…`.
    pub fn new_id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-0bed{:013x}", self.serial)
    }

    /// The currency of its prices, and how much of it a US dollar buys.
    pub(super) fn currency(&self) -> (&'static str, f64) {
        if self.region.starts_with("cn-") { ("CNY", 7.0) } else { ("USD", 1.0) }
    }

    pub(super) fn free_addresses(&self, subnet: &Subnet) -> u32 {
        let taken = self.instances.iter().filter(|instance| instance.exists() && instance.subnet == subnet.id).count();
        subnet.addresses.saturating_sub(taken as u32)
    }
}

/// The id of a zone, such as `use1-az1`.
pub(crate) fn zone_id(zone: &str) -> String {
    format!("use1-az{}", ZONES.iter().position(|known| *known == zone).map_or(9, |index| index + 1))
}
