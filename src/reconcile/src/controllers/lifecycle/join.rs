//! From an instance to a node that runs the pods it was planned for.

use std::time::Duration;

use jiff::SignedDuration;
use mullion_api::Machine;
use mullion_api::machine::{Stage, WarmState};
use mullion_model::names;

use super::action::{Action, Observed};
use crate::settings::Settings;
use crate::state::backoffs::NO_POD_ADDRESSES;
use crate::state::cause::Cause;
use crate::state::nodes::{AWAITING_ADDRESSES, NodeRecord};
use crate::state::nominations::MOST_HOLDS;
use crate::time::{Now, after};

/// The failure of a Machine whose Node was deleted before it had our finalizer.
pub(super) const NODE_DELETED: &str = "NodeDeleted";
/// How long an owner gets to replace an evicted pod before its seat is given up.
const SUCCESSOR_WAIT: Duration = Duration::from_secs(2);

pub(super) fn next(machine: &Machine, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    let status = &machine.status;
    let Some(node) = observed.node else { return await_node(machine, observed, settings, now) };
    if runs_its_script(machine, node) && !now.has_waited(node.node.created, settings.post_bootstrap_timeout) {
        let known = status.conditions.get(Stage::Registered.as_str());
        let cause =
            Cause::new("AwaitingPostBootstrapScript", "the node has not said that its postBootstrapScript is done");
        return known.is_none().then_some(Action::Await(Stage::Registered, cause));
    }
    if node.has_taint(names::UNREGISTERED_TAINT) || !node.has_finalizer() {
        let refused = observed.refusal.filter(|_| !machine.is_usable() && is_late(machine, observed, now));
        if let Some(refusal) = refused {
            return Some(Action::Fail(Cause::new("NeverUsable", format!("the Node cannot be changed: {refusal}"))));
        }
        return Some(Action::Register { hold: observed.may_hold && !status.seats.is_empty() && !machine.is_usable() });
    }
    if node.is_spare && machine.warm_state() != Some(WarmState::Preparing) {
        return Some(Action::OpenSpare);
    }
    let named = status.node_name.as_deref() == Some(node.name());
    let Some(registered) = status.reached(Stage::Registered).filter(|_| named) else {
        return Some(Action::Reach(Stage::Registered));
    };
    // Not at once, since what keeps its pods out may be a taint that some agent is about to lift.
    let misfit_since = status.misfit_since().filter(|_| !observed.is_in_use && !node.node.do_not_disrupt);
    if misfit_since.is_some_and(|since| now.has_waited(since, observed.join_timeout)) {
        return Some(Action::Fail(Cause::new("Misfit", "the node could not take its pods, and has stayed empty")));
    }
    if machine.is_usable() {
        return hold(machine, node, observed, settings, now);
    }
    let Some(obstacle) = node.obstacle(machine) else { return Some(Action::Reach(Stage::Usable)) };
    let ready = registered.max(node.ready_changed);
    if obstacle.reason == AWAITING_ADDRESSES && now.has_waited(ready, settings.address_timeout) {
        let message = format!("{} joined but was given no pod addresses", machine.label(names::INSTANCE_TYPE));
        return Some(Action::Fail(Cause::new(NO_POD_ADDRESSES, message)));
    }
    if now.has_waited(registered, observed.join_timeout) {
        let message = format!("{} after {}", obstacle.message, span(observed.join_timeout));
        return Some(Action::Fail(Cause::new("NeverUsable", message)));
    }
    let known = status.conditions.get(Stage::Usable.as_str()).is_some_and(|known| known.message == obstacle.message);
    hold(machine, node, observed, settings, now).or((!known).then_some(Action::Await(Stage::Usable, obstacle)))
}

/// Whether the node is still closed, and has yet to say that its `postBootstrapScript` has ended.
pub(super) fn runs_its_script(machine: &Machine, node: &NodeRecord) -> bool {
    // After a stop the kubelet registers with the same label, but user data does not run again.
    machine.started_at().is_none()
        && node.has_taint(names::UNREGISTERED_TAINT)
        && node.node.labels.get(names::POST_BOOTSTRAP).is_some_and(|progress| progress == "running")
}

fn await_node(machine: &Machine, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    if machine.status.reached(Stage::Registered).is_some() {
        let lost = now.has_waited(observed.node_missing_since?, settings.collection_grace);
        return lost
            .then(|| Action::Fail(Cause::new("NodeRemoved", "the Node has gone, and has not registered again")));
    }
    // A kubelet registers only when it starts.
    if observed.node_was_deleted {
        return Some(Action::Fail(Cause::new(NODE_DELETED, "the Node was deleted as it joined")));
    }
    is_late(machine, observed, now).then(|| {
        let message = format!(
            "the instance did not join within {}: check its console output, the node role and the user data, or raise \
             the NodeTemplate's registrationTimeout",
            span(observed.join_timeout)
        );
        Action::Fail(Cause::new("RegistrationTimedOut", message))
    })
}

fn is_late(machine: &Machine, observed: &Observed, now: &Now) -> bool {
    now.has_waited(machine.status.reached(Stage::Launched).unwrap_or(machine.created_at()), observed.join_timeout)
}

/// Ends the reservation when the node's pods have come, or its time is up.
fn hold(machine: &Machine, node: &NodeRecord, observed: &Observed, settings: &Settings, now: &Now) -> Option<Action> {
    let status = &machine.status;
    let usable = status.reached(Stage::Usable);
    let ends = match usable {
        Some(usable) => observed.binding.reservation_ends(usable.max(observed.reserved_from), settings.steering_hold),
        // A node that is not usable keeps little out, but the reservation itself may be what holds it back.
        None => after(status.reached(Stage::Registered)?, settings.steering_hold * MOST_HOLDS),
    };
    let complete = observed.nominees.is_some_and(|nominees| {
        let waited = observed.idle_since.is_some_and(|idle| now.has_waited(idle, SUCCESSOR_WAIT));
        nominees.waiting.is_empty() && nominees.coming == 0 && (nominees.vacancies == 0 || waited)
    });
    if node.has_taint(names::RESERVED_TAINT) {
        if complete || now.has_reached(ends) || status.seats.is_empty() || !observed.may_hold {
            return Some(if observed.daemons_at_risk && usable.is_some() {
                Action::AdmitDaemons
            } else {
                Action::Lift
            });
        }
        return None;
    }
    if node.daemons_first.is_some_and(|until| now.has_reached(until) || !observed.daemons_at_risk) {
        return Some(Action::AdmitAll);
    }
    // Seats outlive the taint while pods are still to be evicted, or the next plan would look for other room for them.
    let is_over = || usable.is_some() && now.has_reached(ends);
    let overdue = || is_over() && observed.nominees.is_some_and(|nominees| nominees.coming == 0);
    (!status.seats.is_empty() && (complete || overdue())).then(|| Action::SaveSeats(Vec::new()))
}

fn span(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}
