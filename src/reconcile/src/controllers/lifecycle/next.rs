//! A Machine's life, as a pure function from what is recorded and observed to the next action.
//!
//! Every action is safe to repeat, and none depends on the memory of an earlier one. That is what lets a restarted
//! controller, or a second one, carry on.

use std::time::Duration;

use mullion_api::Machine;
use mullion_api::machine::{Stage, WarmState};
use mullion_model::names;

use super::action::{Action, Observed};
use super::{drain, join};
use crate::object::has_finalizer;
use crate::settings::Settings;
use crate::state::cause::Cause;
use crate::state::nodes::{NodeRecord, OUR_EXCLUSION};
use crate::state::nominations::Nominees;
use crate::state::pools::Readiness;
use crate::time::Now;

/// How long, and how often, a launch is tried when EC2 has not ruled it out.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_ATTEMPTS: u32 = 10;
/// How long a Machine is kept for its Provisioner's status to record its number.
const SEQUENCE_WAIT: Duration = Duration::from_secs(10);

/// What to do next for a Machine, if anything.
pub(super) fn next(machine: &Machine, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    let protected = has_finalizer(&machine.metadata);
    if machine.deleted_at().is_some() {
        return protected.then(|| leave(machine, observed, settings, now)).flatten();
    }
    if !protected {
        return Some(Action::Protect);
    }
    let is_serving = machine.is_usable() && !machine.is_parked() && machine.warm_state() != Some(WarmState::Preparing);
    if machine.is_given_up()
        || (observed.provisioner == Readiness::Deleted && !(observed.is_deleted_carefully && is_serving))
    {
        return Some(Action::Delete);
    }
    match machine.warm_state() {
        // These are the warm pool's to take further.
        Some(WarmState::Stopping | WarmState::Stopped) => return None,
        Some(WarmState::Starting) => return save_seats(observed),
        _ if observed.node.is_some_and(NodeRecord::is_deleted) => return Some(Action::Delete),
        Some(WarmState::Draining) => {
            return match empty(machine, observed, settings, now)? {
                Action::Terminate(pods) => Some(Action::HandOver(pods)),
                action => Some(action),
            };
        }
        _ => {}
    }
    if machine.status.instance.is_none() {
        return launch(machine, observed, now).or_else(|| save_seats(observed));
    }
    save_seats(observed).or_else(|| join::next(machine, observed, settings, now)).or_else(|| {
        let node = observed.node?;
        if machine.spec.drain { drain::next(machine, node, observed, settings, now) } else { serve(machine, node) }
    })
}

fn save_seats(observed: &Observed) -> Option<Action> {
    observed.unsaved_seats.map(|seats| Action::SaveSeats(seats.to_vec()))
}

fn launch(machine: &Machine, observed: &Observed, now: &Now) -> Option<Action> {
    let status = &machine.status;
    let hopeless = status.attempts >= MOST_ATTEMPTS || now.has_waited(machine.created_at(), LAUNCH_TIMEOUT);
    match observed.provisioner {
        // EC2 may choose a fallback, whose size only the pool can tell.
        Readiness::Unknown if !now.has_waited(machine.created_at().max(observed.leading_since), LAUNCH_TIMEOUT) => None,
        // However long it takes: an instance may exist.
        _ if status.request.is_some() => Some(Action::Settle),
        Readiness::Broken(why) => Some(Action::Fail(Cause::new("ProvisionerNotReady", why))),
        _ if observed.nominees == Some(&Nominees::default()) => {
            Some(Action::Fail(Cause::new("Superseded", "its pods have found other places")))
        }
        _ if hopeless || status.offers.is_empty() => {
            let last = status.conditions.get(Stage::Launched.as_str()).map(|condition| condition.message.as_str());
            Some(Action::Fail(Cause::new("LaunchTimedOut", last.unwrap_or("no instance was launched in time"))))
        }
        _ => Some(Action::Launch),
    }
}

/// Keeps the node's taint and label in step with what is recorded, so that a move is called off by forgetting it.
fn serve(machine: &Machine, node: &NodeRecord) -> Option<Action> {
    let (tainted, upkeep) = (node.has_taint(names::DISRUPTED_TAINT), &machine.status.upkeep);
    if machine.status.conditions.get(Stage::Drained.as_str()).is_some() {
        Some(Action::Undrain)
    } else if machine.is_departing() || upkeep.closed_since.is_some() {
        (!tainted).then_some(Action::Close { drain: false })
    } else if tainted || node.exclusion() == Some(OUR_EXCLUSION) {
        Some(Action::Reopen)
    } else {
        (upkeep.queued.is_some() != node.has_taint(names::QUEUED_TAINT))
            .then_some(Action::Queue(upkeep.queued.is_some()))
    }
}

fn leave(machine: &Machine, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    let status = &machine.status;
    // A leader that started now would use the name again, while one that remembers it would not, and both would launch.
    let release = || {
        let has_waited = || machine.deleted_at().is_some_and(|deleted| now.has_waited(deleted, SEQUENCE_WAIT));
        (!observed.has_unsaved_number || has_waited()).then_some(Action::Release)
    };
    if status.instance.is_none() {
        return if status.request.is_some() { Some(Action::Settle) } else { release() };
    }
    if status.reached(Stage::Terminated).is_some() {
        let holds_node = observed.node.is_some_and(|node| !node.is_deleted() || node.has_finalizer());
        return if holds_node { Some(Action::RemoveNode) } else { release() };
    }
    empty(machine, observed, settings, now)
}

/// Drains the node, up to the point at which its instance may go down.
fn empty(machine: &Machine, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    let status = &machine.status;
    // The node of an instance that is being stopped has been drained, and has no kubelet to end more pods.
    let is_off = machine.warm_state() == Some(WarmState::Stopping) && status.reached(Stage::Drained).is_some();
    match observed.node.filter(|_| {
        status.awaited(Stage::Terminated).is_none() && !(is_off && observed.node.is_some_and(|it| !it.ready))
    }) {
        Some(node) if status.reached(Stage::Drained).is_none() => drain::next(machine, node, observed, settings, now),
        Some(node) => drain::finish(machine, node, observed, settings, now),
        None => Some(Action::Terminate(None)),
    }
}
