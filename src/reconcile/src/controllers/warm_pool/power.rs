//! Stopping and starting instances. The intention is on the Machine before EC2 is asked, and asking again is harmless, so a
//! lost reply or a restart costs only time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::WarmState;
use mullion_model::CapacityType;

use super::failures::{Failures, START_FAILED};
use crate::account::{CloudError, Instance, InstanceState, Power};
use crate::controllers::context::Context;
use crate::controllers::offerings::set_aside;
use crate::controllers::removal::delete;
use crate::controllers::tasks::{Finished, Key, Task};
use crate::effect::{MachineEdit, Note, Precondition, Step};
use crate::event::{Failure, Reply};
use crate::object::Subject;
use crate::state::objects::Objects;
use crate::time::after;

const POLL: Duration = Duration::from_secs(3);
/// Windows installs its updates as it shuts down.
const LONGEST_STOP: Duration = Duration::from_mins(20);
/// How long EC2 may take to show an instance as running.
const LONGEST_START: Duration = Duration::from_secs(90);
/// How long EC2's listings may go on showing the state before a stop or a start.
const LISTING_LAG: Duration = Duration::from_secs(15);
const NO_CAPACITY: &str = "InsufficientInstanceCapacity";

/// By Machine: what EC2 has said since it entered its present state.
#[derive(Default)]
pub(super) struct Switches(BTreeMap<Arc<str>, Switch>);

struct Switch {
    state: (WarmState, Timestamp),
    ask_at: Timestamp,
    /// When a start was accepted.
    accepted: Option<Timestamp>,
    verdict: Option<Verdict>,
}

enum Verdict {
    Reached,
    NoCapacity,
    Failed(String),
}

fn state(machine: &Machine) -> Option<(WarmState, Timestamp)> {
    machine.status.warm.as_ref().map(|warm| (warm.state, warm.since.0))
}

impl Switches {
    pub(super) fn forget_others(&mut self, objects: &Objects) {
        self.0.retain(|name, switch| objects.machines.get(name).and_then(|it| state(it)) == Some(switch.state));
    }

    pub(super) fn on_finish(&mut self, task: &Finished, failures: &mut Failures, cx: &mut Context) {
        let Some(Key::Power(name)) = task.keys.first() else { return };
        let Some((switch, machine)) = self.0.get_mut(name).zip(cx.objects.machines.get(name)) else { return };
        let (now, is_start) = (cx.now.time(), switch.state.0 == WarmState::Starting);
        cx.now.wake_at_once();
        let verdict = match &task.outcome {
            Ok(Reply::Power(Power::On)) if is_start => Verdict::Reached,
            Ok(Reply::Power(Power::Off)) if !is_start => Verdict::Reached,
            Ok(Reply::Power(Power::Starting)) if is_start => return switch.accepted = Some(now),
            Ok(Reply::Power(Power::Gone)) => Verdict::Failed("the instance has been terminated".into()),
            Ok(Reply::Instance(Some(instance))) => match instance.state {
                InstanceState::Running => Verdict::Reached,
                // EC2 may accept a start, and only then find that it has no capacity.
                InstanceState::Stopped if switch.accepted.is_some_and(|it| now >= after(it, LISTING_LAG)) => {
                    Verdict::NoCapacity
                }
                _ => return,
            },
            Err(Failure::Aws(CloudError::Unavailable { code, .. } | CloudError::Refused { code, .. }))
                if [NO_CAPACITY, "VcpuLimitExceeded"].contains(&code.as_str()) =>
            {
                Verdict::NoCapacity
            }
            Err(Failure::Aws(CloudError::Unavailable { .. })) => return,
            Err(Failure::Aws(CloudError::Refused { code, .. })) if code == "IncorrectInstanceState" => return,
            Err(Failure::Aws(error)) => {
                if !is_start || matches!(error, CloudError::Denied { .. }) {
                    failures.stand_aside(&machine.spec.provisioner, "Refused", &error.to_string(), cx);
                }
                Verdict::Failed(error.to_string())
            }
            _ => return,
        };
        switch.verdict = Some(verdict);
    }

    pub(super) fn advance(&mut self, machine: &Arc<Machine>, cx: &mut Context) {
        let (key, now) = (Key::Power(machine.name().into()), cx.now);
        let Some((state @ (warm, since), id)) =
            state(machine).zip(machine.instance_id()).filter(|_| !cx.tasks.holds(&key))
        else {
            return;
        };
        let (node, edit) = (cx.objects.node_of(machine), |edit| Step::EditMachine(machine.clone(), edit));
        let fail = |why: String| edit(MachineEdit::Fail(START_FAILED, why));
        let task =
            |steps: Vec<Step>| Task::new(key.clone(), "a step of a stop or start failed", steps).pausing_on_failure();
        let timeout = cx.settings.disruption.warm_start_timeout;
        match warm {
            WarmState::Stopping | WarmState::Starting => {}
            WarmState::Stopped if node.is_some_and(|node| node.ready) => return stop_stray(machine, cx),
            WarmState::Started if !machine.is_usable() && now.has_waited(since, timeout) => {
                let why = format!("the instance was started, and was not a usable node after {} s", timeout.as_secs());
                cx.start(task(vec![fail(why)]));
                return;
            }
            _ => return,
        }
        let new = || Switch { state, ask_at: now.time(), accepted: None, verdict: None };
        let switch = self.0.entry(machine.name().into()).or_insert_with(new);
        let note = |reason, text: &str| Note::normal(Subject::of(&**machine), reason, format!("{text} {id}"));
        let since = since.max(cx.state.started);
        let task = match (warm == WarmState::Starting, &switch.verdict) {
            (true, Some(Verdict::Reached)) => {
                task(vec![edit(MachineEdit::SetWarm(WarmState::Started))]).then(note("Started", "started"))
            }
            (true, Some(Verdict::NoCapacity)) => {
                set_aside(machine, CapacityType::OnDemand, NO_CAPACITY, cx);
                task(vec![edit(MachineEdit::SetWarm(WarmState::Stopping))])
                    .then(note(NO_CAPACITY, "EC2 has no capacity to start"))
            }
            (true, Some(Verdict::Failed(why))) => task(vec![fail(why.clone())]),
            (true, None) if now.has_waited(since, LONGEST_START) => {
                task(vec![fail("EC2 did not start the instance".into())])
            }
            (false, Some(Verdict::Reached)) => match node {
                Some(node) if node.is_deleted() && !node.has_finalizer() => return,
                Some(node) => task(vec![node.removal()]),
                None => {
                    let steps = [
                        Step::Check(Precondition::NoNode(machine.clone())),
                        edit(MachineEdit::SetWarm(WarmState::Stopped)),
                    ];
                    task(steps.into_iter().skip(usize::from(machine.status.node_name.is_none())).collect())
                        .then(note("Stopped", "stopped"))
                }
            },
            (false, Some(_)) => task(vec![delete(machine)]),
            (false, None) if now.has_waited(since, LONGEST_STOP) => task(vec![delete(machine)]),
            (_, None) if !now.has_reached(switch.ask_at) => return,
            (is_start, None) => {
                switch.ask_at = after(now.time(), POLL);
                let step = match (is_start, switch.accepted) {
                    (true, Some(_)) => Step::DescribeInstance(id.to_owned()),
                    (true, None) => Step::Start(id.to_owned()),
                    (false, _) => Step::Stop(id.to_owned()),
                };
                // A leader whose watch is behind must not undo what another has done since.
                Task::new(
                    key,
                    "cannot stop or start an instance",
                    [Step::Check(Precondition::Unchanged(machine.clone())), step],
                )
            }
        };
        cx.start(task);
    }
}

/// Finds the stopped instances that someone else has started.
pub(super) fn stop_strays(listing: &[Instance], cx: &mut Context) {
    let running = listing.iter().filter(|instance| instance.state == InstanceState::Running);
    for machine in
        running.filter_map(|instance| cx.objects.machines.of_instance(&instance.id)).filter(|it| it.is_stopped())
    {
        if state(machine).is_some_and(|(_, since)| cx.now.time() >= after(since, LISTING_LAG)) {
            stop_stray(machine, cx);
        }
    }
}

/// It goes through a drain again, since a pod that tolerates every taint may have landed on it.
fn stop_stray(machine: &Arc<Machine>, cx: &mut Context) {
    let note = Note::warning(
        Subject::of(&**machine),
        "StartedFromOutside",
        "the instance is in the warm pool, so it is stopped again",
    );
    let step = Step::EditMachine(machine.clone(), MachineEdit::SetWarm(WarmState::Draining));
    cx.start(
        Task::new(Key::Power(machine.name().into()), "cannot record a stop", [step]).then(note).pausing_on_failure(),
    );
}
