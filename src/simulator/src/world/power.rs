//! Stopping and starting instances. A stopped one keeps its disk, and so its images.

use mullion_model::names;
use mullion_reconcile::cloud::{CloudError, NoticeKind, Power};
use mullion_reconcile::event::Failure;

use super::{Happening, World};
use crate::results::Run;
use crate::time::{Millis, SECOND, millis};

/// How long an instance is stopping. It is not billed meanwhile.
const STOPPING: Millis = 30 * SECOND;

impl World {
    pub fn stop(&mut self, ec2_id: &str) -> Power {
        let (Some(id), now) = (self.cloud.find(ec2_id), self.clock.now) else { return Power::Gone };
        if self.cloud.get(id).is_running() {
            let instance = self.cloud.get_mut(id);
            instance.record.runs.last_mut().into_iter().for_each(|run| run.stopped = Some(now));
            instance.images =
                self.nodes.all.get(&id).map_or(instance.images.clone(), |it| it.images.iter().cloned().collect());
            // A pull that is cut short begins again.
            instance.record.pulls.retain(|image, _| instance.images.contains(image));
            self.power_off(id);
            self.notify(id, NoticeKind::Stopping);
        }
        self.power(id)
    }

    pub fn start(&mut self, ec2_id: &str) -> Result<Power, Failure> {
        let (Some(id), now) = (self.cloud.find(ec2_id), self.clock.now) else { return Ok(Power::Gone) };
        if self.power(id) == Power::Off {
            let instance = self.cloud.get(id);
            let zone = instance.machine.as_ref().map_or("", |machine| machine.label(names::ZONE));
            if self.cloud.is_short(&instance.record.instance_type, zone, instance.record.capacity_type, now) {
                let (action, code) = ("ec2:StartInstances", "InsufficientInstanceCapacity".into());
                return Err(CloudError::Unavailable { action, code, message: String::new() }.into());
            }
            let record = &mut self.cloud.get_mut(id).record;
            record.runs.push(Run { started: now, usable: None, stopped: None });
            record.starts += 1;
            self.agenda.add(now + millis(self.assumptions.warm_start_time), Happening::Booted(id));
        }
        Ok(self.power(id))
    }

    fn power(&self, id: usize) -> Power {
        let record = &self.cloud.get(id).record;
        match record.runs.last().map(|run| run.stopped) {
            _ if record.terminated.is_some() => Power::Gone,
            Some(None) => Power::On,
            Some(Some(stopped)) if self.clock.now < stopped + STOPPING => Power::Stopping,
            _ => Power::Off,
        }
    }
}
