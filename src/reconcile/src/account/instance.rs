//! Instances, as the cloud lists them.

use jiff::Timestamp;
use mullion_model::CapacityType;

/// An instance that carries this cluster's ownership tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The EC2 instance id.
    pub id: String,
    /// Where it is in its life.
    pub state: InstanceState,
    /// EC2's words for why it has stopped or ended.
    pub state_reason: Option<String>,
    /// Its instance type.
    pub instance_type: String,
    /// Its availability zone.
    pub zone: String,
    /// How it is paid for.
    pub capacity_type: CapacityType,
    /// The image that it booted from.
    pub image_id: String,
    /// Its subnet; empty once it has been terminated.
    pub subnet_id: String,
    /// When it was launched.
    pub launched_at: Timestamp,
    /// The Provisioner named by its tags.
    pub provisioner: String,
    /// The Machine named by its tags.
    pub machine: String,
    /// The UID of that Machine.
    pub machine_uid: String,
}

/// EC2's instance states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    /// Being started.
    Pending,
    /// Running.
    Running,
    /// Stopping or stopped. It still exists, and its disks are billed.
    Stopped,
    /// Being terminated.
    ShuttingDown,
    /// Gone, though it stays listed for about an hour.
    Terminated,
}

impl InstanceState {
    /// Whether the instance has gone or is certain to go.
    pub fn is_ending(self) -> bool {
        matches!(self, Self::ShuttingDown | Self::Terminated)
    }
}

/// What came of asking for an instance to be terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// It is shutting down, or has been terminated.
    Accepted,
    /// EC2 lists no such instance. For one launched in the last few minutes this proves nothing: ask again.
    NotFound,
}

/// Where an instance is after a request to stop or start it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Power {
    /// It is being started.
    Starting,
    /// It runs.
    On,
    /// It is being stopped.
    Stopping,
    /// It is stopped.
    Off,
    /// It is being terminated, or has been.
    Gone,
}
