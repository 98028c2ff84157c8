//! A Machine's part in its Provisioner's warm pool.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Machine;

/// A Machine's part in the warm pool. Each stop and start is recorded here before EC2 is asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Warm {
    /// How far it has come.
    pub state: WarmState,
    /// When that state began. For `Started`, when the start was decided on.
    pub since: Time,
    /// Whether its node has ever been open to pods.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub used: bool,
}

/// Where a Machine is on its way into, or out of, the warm pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum WarmState {
    /// It was launched as a spare. Its node is kept cordoned while it pulls its images.
    Preparing,
    /// Its node is being emptied, so that the instance can be stopped.
    Draining,
    /// EC2 is being asked to stop the instance, and then its Node is deleted.
    Stopping,
    /// The instance is stopped, and has no Node.
    Stopped,
    /// EC2 is being asked to start the instance.
    Starting,
    /// The instance runs again, and joins as a new one would.
    Started,
}

impl Warm {
    /// A record that enters a state.
    pub fn new(state: WarmState, since: Time, used: bool) -> Self {
        Self { state, since, used }
    }
}

impl Machine {
    /// Where it is on its way into, or out of, the warm pool.
    pub fn warm_state(&self) -> Option<WarmState> {
        self.status.warm.as_ref().map(|warm| warm.state)
    }

    /// Whether its instance is to be stopped, or has been.
    pub fn is_parked(&self) -> bool {
        matches!(self.warm_state(), Some(WarmState::Draining | WarmState::Stopping | WarmState::Stopped))
    }

    /// Whether its instance is stopped, and is wanted that way.
    pub fn is_stopped(&self) -> bool {
        self.warm_state() == Some(WarmState::Stopped) && !self.is_given_up()
    }

    /// When it was last taken out of the warm pool for pods, if its node comes from there.
    pub fn started_at(&self) -> Option<Timestamp> {
        let warm = self.status.warm.as_ref()?;
        matches!(warm.state, WarmState::Starting | WarmState::Started).then_some(warm.since.0)
    }

    /// When it was decided that it should run: its creation, or its latest start.
    pub fn wanted_at(&self) -> Timestamp {
        self.started_at().unwrap_or(self.created_at())
    }
}
