//! The knobs of a simulated node.

use std::time::Duration;

use crate::cloud::Instance;

/// What a kubelet says of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// `Ready` is true.
    Ready,
    /// `Ready` is false. Pods do not start, but deleted ones still stop.
    NotReady,
    /// The kubelet is out of touch: `Ready` is unknown, and pods neither start nor stop.
    Silent,
}

/// How a node behaves. It is read afresh all the time, so a switch that is off holds the node until it is turned on.
#[derive(Clone, Debug)]
pub struct Behaviour {
    /// The time from launch to registration.
    pub boot: Duration,
    /// The same from a start after a stop.
    pub warm_boot: Duration,
    /// Whether it registers at all.
    pub joins: bool,
    /// Whether pod addresses and accelerators are advertised, which happens a second after registration.
    pub gets_addresses: bool,
    /// The memory that it registers with, in place of the type's size less 7%.
    pub memory_mib: Option<u64>,
    /// The percentage that it has of the disk space that such a node usually has.
    pub disk_percent: u32,
    /// Extended resources that agents advertise together with the accelerators.
    pub devices: Vec<(&'static str, u32)>,
    /// Labels that agents put on the node at that time.
    pub agent_labels: Vec<(&'static str, &'static str)>,
    /// Whether its `postBootstrapScript`, if it has one, comes to an end.
    pub script_ends: bool,
    /// What it reports.
    pub health: Health,
    /// How long an image takes to pull. The disk keeps it from then on.
    pub pull: Duration,
    /// The time from a pod's arrival until it is Ready, if its images are there by then.
    pub pod_start: Duration,
    /// Whether pods become Ready. Those that already are stay so.
    pub pods_get_ready: bool,
    /// Whether deleted pods finish stopping.
    pub pods_stop: bool,
    /// How long it is silent during a reboot, after which it has a new boot id.
    pub reboot: Duration,
    /// Whether it comes back from a reboot.
    pub returns: bool,
}

impl Behaviour {
    pub(super) fn usual(instance: &Instance) -> Self {
        Self {
            boot: Duration::from_secs(if instance.image.is_windows() { 2 } else { 1 }),
            warm_boot: Duration::from_secs(1),
            joins: true,
            gets_addresses: true,
            memory_mib: None,
            disk_percent: 100,
            devices: Vec::new(),
            agent_labels: Vec::new(),
            script_ends: true,
            health: Health::Ready,
            pull: Duration::ZERO,
            pod_start: Duration::ZERO,
            pods_get_ready: true,
            pods_stop: true,
            reboot: Duration::from_secs(2),
            returns: true,
        }
    }
}
