//! What the moves so far leave of a pool's budgets.

use std::time::Duration;

use mullion_api::Machine;
use mullion_api::lower::{self, Pacing, Tally};
use mullion_api::upkeep::{MoveReason, Settling};
use mullion_model::DisruptionPolicy;

use super::State;
use super::update::Update;
use crate::time::Now;

impl Pacing for State {
    fn machine(&self, name: &str) -> Option<&Machine> {
        self.objects.machines.get(name).map(|machine| &**machine)
    }

    fn tally(&self, owner: &str) -> Tally {
        self.objects.pods.tally(owner)
    }

    fn timeout(&self) -> Duration {
        self.settings.disruption.settle_timeout
    }
}

/// Tells a pool's policy which of its nodes are replacements, what has not settled, and what is paused.
pub(crate) fn pace(state: &State, provisioner: &str, policy: &mut DisruptionPolicy, now: &Now) {
    let machines = state.objects.machines.values().map(|it| &**it).filter(|it| it.spec.provisioner == provisioner);
    let replacements: Vec<_> = lower::replacements(machines).collect();
    policy.replacements = replacements.len() as u32;
    policy.surplus = replacements.iter().filter(|machine| !state.is_booting(machine, now)).count() as u32;
    policy.surge_refused = state.surge_refused(now);
    let Some(rollout) = state.rollouts.get(provisioner) else { return };
    let is_current = |revision: &str| state.pools.revision(provisioner).is_none_or(|current| current == revision);
    state.pace(policy, rollout, is_current, now.time()).into_iter().for_each(|time| now.wake_at(time));
}

/// Notes how many pods are Ready, ahead of the evictions from a Machine.
pub(crate) fn await_pods(state: &State, machine: &Machine, reason: MoveReason) -> Option<Update> {
    let owners = state.objects.movable_pods(machine).filter_map(|(_, record)| record.pod.owner.as_deref());
    let ready = owners.map(|owner| (owner.to_owned(), state.tally(owner).ready)).collect();
    let entry = Settling { machine: machine.name().into(), reason, drained: None, ready };
    (!entry.ready.is_empty()).then(|| Update::AwaitPods(machine.spec.provisioner.clone(), entry))
}
