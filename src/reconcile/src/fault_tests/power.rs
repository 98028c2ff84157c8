//! Stopping and starting instances. Both take time, and listings show an earlier state for a while.

use std::time::Duration;

use jiff::Timestamp;

use super::World;
use super::cloud::Simulated;
use crate::cloud::{CloudError, InstanceState, Power};
use crate::time::{after, before};

const STOPPING: Duration = Duration::from_secs(15);
const PENDING: Duration = Duration::from_secs(2);

impl Simulated {
    /// Its state at a moment, termination aside.
    pub(super) fn state_at(&self, time: Timestamp) -> Power {
        let switches = self.switches.partition_point(|switch| *switch <= time);
        let Some(last) = self.switches[..switches].last() else { return Power::On };
        match switches % 2 == 1 {
            true if time < after(*last, STOPPING) => Power::Stopping,
            true => Power::Off,
            false if time < after(*last, PENDING) => Power::Starting,
            false => Power::On,
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.terminated.is_none() && self.switches.len().is_multiple_of(2)
    }
}

impl World {
    /// The instances that are billed for more than their disks.
    pub(super) fn powered(&self) -> impl Iterator<Item = &Simulated> {
        self.account.instances.iter().filter(|it| it.is_on())
    }

    pub(super) fn listed_state(&self, instance: &Simulated) -> InstanceState {
        match self.listed_power(instance) {
            Power::On => InstanceState::Running,
            Power::Starting => InstanceState::Pending,
            _ => InstanceState::Stopped,
        }
    }

    fn listed_power(&self, instance: &Simulated) -> Power {
        instance.state_at(before(self.clock.now(), self.faults.describe_lag / 2))
    }

    /// Stops or starts an instance, as a person at the console would.
    pub(super) fn switch(&mut self, id: &str) {
        let now = self.clock.now();
        self.account.instances.iter_mut().find(|it| it.instance.id == id).unwrap().switches.push(now);
        self.cluster.joined.retain(|joined| joined != id);
    }

    /// As the real cloud does: looks at the instance, and asks for a change if that seems to be needed.
    pub(super) fn turn(&mut self, id: &str, on: bool) -> Result<Power, CloudError> {
        let action = if on { "ec2:StartInstances" } else { "ec2:StopInstances" };
        let refusal = |code: &str| CloudError::Refused { action, code: code.into(), message: String::new() };
        let instance = self.account.instances.iter().find(|it| it.instance.id == id).unwrap();
        match (self.listed_power(instance), on) {
            _ if instance.terminated.is_some() => return Ok(Power::Gone),
            (Power::Off, true) | (Power::On, false) => {}
            (listed, _) => return Ok(listed),
        }
        let is_short = self.account.shortages.contains(&instance.instance.instance_type.as_str());
        match (instance.state_at(self.clock.now()), on) {
            _ if self.account.denies_power => return Err(CloudError::Denied { action, message: String::new() }),
            (Power::Stopping, true) | (Power::Starting, false) => {
                return Err(refusal("IncorrectInstanceState"));
            }
            (Power::Off, true) if is_short => return Err(refusal("InsufficientInstanceCapacity")),
            (Power::On, false) if self.running().any(|pod| pod["spec"]["nodeName"] == id) => {
                self.violations.push(format!("{id} was stopped under a running pod"));
            }
            (Power::Off, true) | (Power::On, false) => self.switch(id),
            _ => {}
        }
        Ok(if on { Power::Starting } else { Power::Stopping })
    }
}
