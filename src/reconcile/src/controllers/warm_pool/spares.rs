//! Launching spares, and stopping each once it is prepared.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{Stage, WarmState};
use mullion_model::{PodKind, ScheduledRoom};

use crate::controllers::context::Context;
use crate::controllers::creation::{Purpose, create_machines};
use crate::controllers::tasks::{Finished, Key, Task};
use crate::controllers::warnings::warn_of;
use crate::effect::{MachineEdit, Pass, PlanRequest, Step};
use crate::event::{Planned, Reply};
use crate::state::images::images_to_pre_pull;
use crate::state::snapshot;
use crate::state::warm::warm_pool;
use crate::time::Now;

const PLANNING: Key = Key::Plan(Pass::Spares);
/// How long DaemonSets get to create their pods on a new node.
const DAEMONS_COME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Spares {
    /// Whether the planner is to be asked.
    pub is_wanted: bool,
    /// The stopped instances that the last plan saw and had no use for.
    surplus: BTreeSet<Arc<str>>,
    /// How many nodes had been launched when the planner was asked.
    launched: u64,
}

impl Spares {
    pub(super) fn are_surplus(&self, machine: &Machine) -> bool {
        self.surplus.contains(machine.name())
    }

    /// Returns when time alone would change the answer.
    pub(super) fn ask_planner(&mut self, cx: &mut Context) -> Option<Timestamp> {
        if !cx.can_plan() || cx.tasks.holds(&PLANNING) || cx.tasks.holds(&Key::Plan(Pass::Provision)) || !self.is_wanted
        {
            return None;
        }
        let (state, now) = (cx.state, Now::new(cx.now.time()));
        let pools = cx.objects.provisioners.iter().filter_map(|(name, _)| warm_pool(state, name, &now));
        let pools: Vec<_> = pools.filter(|warm| !warm.spares.is_empty()).collect();
        pools.iter().filter_map(|it| ScheduledRoom::next_change(&it.spares, now.time())).for_each(|it| now.wake_at(it));
        (self.is_wanted, self.launched) = (false, launched(cx));
        if !pools.is_empty() {
            let request = PlanRequest { pass: Pass::Spares, snapshot: snapshot::for_spares(state, &now) };
            cx.start(Task::new(PLANNING, "cannot plan spares", [Step::Plan(Box::new(request))]));
        }
        now.deadline()
    }

    /// Says whether there is a new plan.
    pub(super) fn on_finish(&mut self, task: &Finished, cx: &mut Context) -> bool {
        let (Some(&PLANNING), Ok(Reply::Planned(planned, _))) = (task.keys.first(), &task.outcome) else {
            return false;
        };
        let Planned { plan, snapshot } = &**planned;
        // Pods have first claim on the limits.
        if !cx.can_plan() || cx.tasks.holds(&Key::Plan(Pass::Provision)) || self.launched != launched(cx) {
            self.is_wanted = true;
            return false;
        }
        let stopped = snapshot.stopped.iter().map(|node| node.name.clone());
        self.surplus = stopped.filter(|name| !plan.spares_kept.contains(name)).collect();
        create_machines(&plan.spares, &snapshot.pools, Purpose::Spares, cx);
        warn_of(plan, cx);
        true
    }
}

fn launched(cx: &Context) -> u64 {
    cx.objects.provisioners.iter().map(|(name, _)| cx.objects.machines.sequence(name)).sum()
}

pub(super) fn stop_if_prepared(machine: &Arc<Machine>, cx: &mut Context) {
    let (Some(usable), Some(node)) = (machine.status.reached(Stage::Usable), cx.objects.node_of(machine)) else {
        return;
    };
    let has_daemons = || cx.objects.pods.on(node.name()).all(|(_, it)| it.pod.kind != PodKind::Daemon || it.pod.ready);
    if images_to_pre_pull(cx.state, machine).next().is_none()
        && cx.now.has_waited(usable, DAEMONS_COME)
        && (has_daemons() || cx.now.has_waited(usable, cx.settings.disruption.image_pull_timeout))
        && !cx.is_busy(machine)
        && !cx.tasks.holds(&Key::ImagePull(node.name().clone()))
    {
        // Those that a DaemonSet has brought count too, or the spare would seem to lack them.
        let images =
            cx.objects.template(&machine.spec.template).map(|it| it.spec.pre_pull_images.clone()).unwrap_or_default();
        let edit = match images.iter().all(|image| machine.status.pulled_images.contains(image)) {
            true => MachineEdit::SetWarm(WarmState::Draining),
            false => MachineEdit::Pulled(images),
        };
        cx.start(Task::disrupting(&[machine], [Step::EditMachine(machine.clone(), edit)]));
    }
}
