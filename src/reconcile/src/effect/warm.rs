//! What going into the warm pool, and coming out of it, does to a Machine.

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{Seats, Stage, Warm, WarmState};
use mullion_api::upkeep::{MachineUpkeep, MoveRef};

use crate::event::Failure;
use crate::time::stamp;

/// What a Machine is taken out of the warm pool for.
#[derive(Clone, Debug)]
pub struct Claim {
    pub(crate) seats: Vec<Seats>,
    pub(crate) launched_for: Vec<String>,
    pub(crate) keeps_headroom: bool,
    pub(crate) by: Option<MoveRef>,
}

pub(super) fn enter(machine: &mut Machine, state: WarmState, now: Timestamp) {
    let old = machine.status.warm.take();
    let used = old.as_ref().is_none_or(|old| old.used || old.state == WarmState::Started);
    let since = old.filter(|old| old.state == state || state == WarmState::Started).map_or(stamp(now), |old| old.since);
    let status = &mut machine.status;
    status.warm = Some(Warm::new(state, since, used));
    if state == WarmState::Stopped {
        // It will join as a new instance does.
        status
            .conditions
            .0
            .retain(|it| [Stage::Launched.as_str(), Stage::Terminated.as_str(), "Failed"].contains(&&*it.type_));
        (status.node_name, status.seats, status.launched_for) = Default::default();
        status.upkeep =
            MachineUpkeep { notices: std::mem::take(&mut status.upkeep.notices), ..MachineUpkeep::default() };
        machine.spec.headroom = false;
    }
}

pub(super) fn take(machine: &mut Machine, claim: &Claim, now: Timestamp) -> Result<(), Failure> {
    if machine.is_stopped() {
        enter(machine, WarmState::Starting, now);
        machine.status.conditions.remove(Stage::Launched.as_str());
        machine.status.reach(Stage::Launched, now);
    } else if machine.warm_state() == Some(WarmState::Preparing) && !machine.is_given_up() {
        machine.status.warm = None;
    } else {
        return Err(Failure::Superseded);
    }
    let (Claim { seats, launched_for, keeps_headroom, by }, status) = (claim.clone(), &mut machine.status);
    (status.seats, status.launched_for, status.upkeep.launched_by, machine.spec.headroom) =
        (seats, launched_for, by, keeps_headroom);
    Ok(())
}
