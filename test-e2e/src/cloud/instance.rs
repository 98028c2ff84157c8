//! A simulated EC2 instance.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::account::{Account, Subnet};
use super::images::Image;
use super::types::InstanceType;
use super::wire::{Tags, items, number};

/// How long an instance is `pending`, and how long it is `shutting-down`.
const TRANSITION: Duration = Duration::from_millis(500);
/// How long an instance is `stopping`.
const STOPPING: Duration = Duration::from_secs(2);

/// What Windows costs for each active vCPU, in dollars an hour.
const LICENCE: f64 = 0.046;

/// Who made an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The controller, through `CreateFleet`.
    Launched,
    /// The scenario, as one that the controller lost track of and may collect.
    Planted,
    /// Somebody else. Any call that changes it fails the scenario.
    Foreign,
}

/// An instance.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Its id.
    pub id: String,
    /// How many instances the controller had launched before it.
    pub sequence: usize,
    /// Who made it.
    pub origin: Origin,
    /// Its type.
    pub instance_type: InstanceType,
    /// Its image.
    pub image: Arc<Image>,
    /// Its zone.
    pub zone: String,
    /// Its subnet's id.
    pub subnet: String,
    /// Whether it is a spot instance.
    pub spot: bool,
    /// The capacity reservation that it was launched into.
    pub reservation: Option<String>,
    /// Its private DNS name, which is also its Node's name.
    pub node_name: String,
    /// Its tags.
    pub tags: Tags,
    /// The `LaunchTemplateData` that it was launched from, by the names on the wire.
    pub template: Arc<Value>,
    /// The idempotency token of its launch.
    pub client_token: Option<String>,
    /// When it was launched.
    pub launched: Instant,
    /// The launch time that EC2 reports.
    pub launch_time: jiff::Timestamp,
    /// When it was terminated.
    pub terminated: Option<Instant>,
    /// Whether it is stopped.
    pub stopped: bool,
    /// When it was last stopped or started.
    pub switched: Option<Instant>,
    /// How often it has been started after a stop.
    pub starts: u32,
    /// How often it has been rebooted.
    pub reboots: u32,
}

impl Instance {
    /// An on-demand instance without tags or user data, not yet in the account.
    pub(super) fn new(account: &mut Account, instance_type: InstanceType, image: Image, subnet: &Subnet) -> Self {
        let host = account.instances.len();
        Self {
            id: account.new_id("i"),
            sequence: account.instances.iter().filter(|instance| instance.origin == Origin::Launched).count(),
            origin: Origin::Launched,
            instance_type,
            image: Arc::new(image),
            zone: subnet.zone.clone(),
            subnet: subnet.id.clone(),
            spot: false,
            reservation: None,
            node_name: format!("ip-10-0-{}-{}.ec2.internal", host / 250, host % 250 + 4),
            tags: Tags::new(),
            template: Arc::default(),
            client_token: None,
            launched: Instant::now(),
            launch_time: jiff::Timestamp::now(),
            terminated: None,
            stopped: false,
            switched: None,
            starts: 0,
            reboots: 0,
        }
    }

    /// Whether it has not been terminated.
    pub fn exists(&self) -> bool {
        self.terminated.is_none()
    }

    /// Its state as EC2 names it.
    pub fn state(&self) -> &'static str {
        match self.terminated {
            Some(since) if since.elapsed() < TRANSITION => "shutting-down",
            Some(_) => "terminated",
            None if self.stopped && self.switched.is_some_and(|since| since.elapsed() < STOPPING) => "stopping",
            None if self.stopped => "stopped",
            None if self.switched.unwrap_or(self.launched).elapsed() < TRANSITION => "pending",
            None => "running",
        }
    }

    /// Stops it.
    pub fn stop(&mut self) {
        (self.stopped, self.switched) = (true, Some(Instant::now()));
    }

    /// Starts it again, which resets the launch time that EC2 reports.
    pub fn start(&mut self) {
        (self.stopped, self.switched, self.starts) = (false, Some(Instant::now()), self.starts + 1);
        self.launch_time = jiff::Timestamp::now();
    }

    /// Whether `name` is its id or its Node's name.
    pub fn is(&self, name: &str) -> bool {
        self.id == name || self.node_name == name
    }

    /// The value of a tag.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(key).map(String::as_str)
    }

    /// Its user data, decoded.
    pub fn user_data(&self) -> String {
        let bytes = BASE64_STANDARD.decode(self.template["UserData"].as_str().unwrap_or_default());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// What it costs while it runs, in dollars an hour.
    pub fn hourly_price(&self) -> f64 {
        let (is_windows, idle) = (self.image.is_windows(), self.instance_type.facts.vcpus - self.vcpus());
        let unlicensed = if is_windows && !self.spot { LICENCE * f64::from(idle) } else { 0.0 };
        self.instance_type.price(is_windows, self.spot, &self.zone).unwrap_or_default() - unlicensed
    }

    /// How many of its vCPUs are active.
    pub fn vcpus(&self) -> u32 {
        active_vcpus(&self.template).unwrap_or(self.instance_type.facts.vcpus)
    }

    /// How many EFA interfaces it was launched with.
    pub fn efa_interfaces(&self) -> usize {
        efa_interfaces(&self.template)
    }

    /// The size of the disk that holds its pods' files.
    pub(crate) fn pod_disk_gib(&self) -> u64 {
        let Some((device, snapshot)) = self.image.disks.last() else { return 0 };
        requested_disk_gib(&self.template, device).unwrap_or(*snapshot)
    }
}

pub(super) fn efa_interfaces(template: &Value) -> usize {
    items(&template["NetworkInterface"]).iter().filter(|interface| interface["InterfaceType"] == "efa").count()
}

/// The vCPUs that a launch template leaves active, if it says.
pub(super) fn active_vcpus(template: &Value) -> Option<u32> {
    let options = &template["CpuOptions"];
    Some((number(&options["CoreCount"])? * number(&options["ThreadsPerCore"])?) as u32)
}

/// The size that a launch template asks for on one device.
pub(super) fn requested_disk_gib(template: &Value, device: &str) -> Option<u64> {
    let mapping = items(&template["BlockDeviceMapping"]).iter().find(|mapping| mapping["DeviceName"] == device)?;
    number(&mapping["Ebs"]["VolumeSize"]).map(|size| size as u64)
}

/// The name of the instance profile that a launch template gives, by name or by ARN.
pub(crate) fn profile_name(template: &Value) -> Option<&str> {
    let profile = &template["IamInstanceProfile"];
    profile["Name"].as_str().or_else(|| profile["Arn"].as_str()?.rsplit('/').next())
}
