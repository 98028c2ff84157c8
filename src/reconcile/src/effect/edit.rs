//! The changes that are made to Machines.

use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::launch::LaunchRequest;
use mullion_api::machine::{DRAIN_DEADLINE, Phase, Seats, Stage, WarmState};
use mullion_api::upkeep::{
    Interruption, MachineUpkeep, Move, MovePhase, Queued, RebootPhase, RebootProgress, ReceivedNotice,
};

use super::launch::{INSTANCE_DIED, LaunchSource, SPOT_RECLAIMED, close_attempt, record_instance};
use super::warm::{self, Claim};
use crate::account::{FailureCause, Launched};
use crate::event::Failure;
use crate::time::stamp;

const MOST_IMAGES: usize = 100;

/// A change to a Machine. A runtime need not look inside: it calls [`MachineEdit::apply`] and stores the result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum MachineEdit {
    /// It has reached a stage.
    Reach(Stage),
    /// A stage waits, for this reason and with this message.
    Await(Stage, &'static str, String),
    /// It is given up, for this reason and with this message.
    Fail(&'static str, String),
    /// The request of a new attempt is about to be sent, with the security groups of this source.
    RecordRequest(LaunchRequest, Arc<LaunchSource>),
    /// This request gave this instance, at this time.
    RecordInstance(LaunchRequest, Launched, Option<Arc<LaunchSource>>, Timestamp),
    /// The attempt with this number launched nothing, for this cause and with this message.
    CloseAttempt(u32, FailureCause, String),
    /// The Node with this name has registered.
    Register(String),
    /// These are the pods that its node is reserved for.
    SetSeats(Vec<Seats>),
    /// Its node has been unfit for its pods since then, or no longer is.
    SetMisfit(Option<Timestamp>),
    /// Its drain is no longer wanted, or must begin again.
    ForgetDrain,
    /// Its drain ends now, whatever protects the pods.
    EndDrainNow,
    /// Its instance is ending unasked, for this reason if EC2 gives one.
    InstanceEnding(Option<String>),
    /// Its instance has ended unasked, for this reason if EC2 gives one.
    InstanceEnded(Option<String>),
    /// It joins a move, unless it is in one. The text is the revision that the replacements are made from.
    JoinMove(Move, Option<String>),
    /// The move with this id enters a phase, unless it is past that.
    AdvanceMove(String, MovePhase),
    /// It leaves the move with this id, unless the evictions have begun.
    LeaveMove(String),
    /// Its move drains it before any replacement is launched.
    DrainFirst,
    /// This Deployment has been restarted for its move.
    Restarted(String),
    /// It has this place in a later stage of a merge, or none.
    SetQueued(Option<Queued>),
    /// Its node is closed to new pods, or is opened again.
    SetClosed(bool),
    /// Its node has pulled these images, or has tried to.
    Pulled(Vec<String>),
    /// It enters this state on its way into, or out of, the warm pool.
    SetWarm(WarmState),
    /// It is taken out of the warm pool.
    Claim(Claim),
    /// A notice has come.
    AddNotice(ReceivedNotice),
    /// This is the record of its reboot. It is drained for as long as one is under way.
    SetReboot(Option<RebootProgress>),
    /// Its reboot enters a phase, unless it is over.
    AdvanceReboot(RebootPhase),
    /// The record of a finished reboot is no longer needed.
    ForgetReboot,
}

impl MachineEdit {
    /// Makes the change. Fails as superseded, with nothing to store, if it is a notice that the Machine knows.
    pub fn apply(&self, machine: &mut Machine, now: Timestamp) -> Result<(), Failure> {
        let status = &mut machine.status;
        match self {
            Self::Reach(stage) => status.reach(*stage, now),
            Self::Await(stage, reason, message) => status.await_stage(*stage, reason, message, now),
            Self::Fail(reason, message) => status.fail(reason, message, now),
            Self::RecordRequest(request, source) => {
                status.attempts += 1;
                (status.request, status.offers) = (Some(request.clone()), Vec::new());
                status.security_group_ids = source.resolved.security_groups.iter().map(|it| it.id.clone()).collect();
            }
            Self::RecordInstance(request, instance, source, at) => {
                record_instance(machine, request, instance, source.as_deref(), *at);
            }
            Self::CloseAttempt(attempt, cause, message) => close_attempt(machine, *attempt, *cause, message, now),
            Self::Register(node) => {
                status.node_name = Some(node.clone());
                status.reach(Stage::Registered, now);
            }
            Self::SetSeats(seats) => status.seats.clone_from(seats),
            Self::SetMisfit(since) => status.set_misfit(*since),
            Self::ForgetDrain => _ = status.conditions.remove(Stage::Drained.as_str()),
            Self::EndDrainNow => {
                let annotations = machine.metadata.annotations.get_or_insert_default();
                annotations.insert(DRAIN_DEADLINE.into(), stamp(now).0.to_string());
            }
            Self::InstanceEnding(why) => note_death(machine, why.as_deref(), now),
            Self::InstanceEnded(why) => {
                note_death(machine, why.as_deref(), now);
                machine.status.reach(Stage::Terminated, now);
            }
            Self::JoinMove(record, revision) if status.upkeep.departure.is_none() => {
                (status.upkeep.departure, status.upkeep.departure_revision) = (Some(record.clone()), revision.clone());
            }
            Self::JoinMove(..) => {}
            Self::AdvanceMove(id, phase) => {
                if let Some(record) = status.upkeep.departure.as_mut().filter(|record| record.id == *id) {
                    record.phase = record.phase.max(*phase);
                }
            }
            Self::LeaveMove(id) => {
                if status.upkeep.departure.take_if(|it| it.id == *id && it.phase != MovePhase::Evicting).is_some() {
                    let MachineUpkeep { departure_revision, drains_first, restarted, .. } = &mut status.upkeep;
                    (*departure_revision, *drains_first, *restarted) = Default::default();
                }
            }
            Self::DrainFirst => status.upkeep.drains_first = status.upkeep.departure.is_some(),
            Self::Restarted(deployment) => status.upkeep.restarted.push(deployment.clone()),
            Self::SetQueued(place) => status.upkeep.queued.clone_from(place),
            Self::SetClosed(true) => _ = status.upkeep.closed_since.get_or_insert(stamp(now)),
            Self::SetClosed(false) => status.upkeep.closed_since = None,
            Self::Pulled(images) => {
                status.pulled_images.retain(|known| !images.contains(known));
                status.pulled_images.extend_from_slice(images);
                status.pulled_images.drain(..status.pulled_images.len().saturating_sub(MOST_IMAGES));
            }
            Self::SetWarm(state) => warm::enter(machine, *state, now),
            Self::Claim(claim) => warm::take(machine, claim, now)?,
            Self::AddNotice(notice) => add_notice(machine, notice)?,
            Self::SetReboot(record) => {
                machine.spec.drain = record.as_ref().is_some_and(|record| record.phase != RebootPhase::Done);
                status.upkeep.reboot.clone_from(record);
            }
            Self::AdvanceReboot(phase) => {
                if let Some(record) = status.upkeep.reboot.as_mut().filter(|it| it.phase != RebootPhase::Done) {
                    (record.phase, record.since) = (*phase, stamp(now));
                }
            }
            Self::ForgetReboot => status.upkeep.reboot = None,
        }
        machine.status.phase = machine.shown_phase();
        Ok(())
    }
}

/// Counts the end of an instance as a failure, if it never made a usable node. EC2 accepts a launch whose disks it
/// cannot encrypt, and ends the instance seconds later.
fn note_death(machine: &mut Machine, why: Option<&str>, now: Timestamp) {
    if machine.is_joining() {
        let why = why.unwrap_or("EC2 gives no reason");
        let message = format!("the instance ended before its node was usable: {why}");
        let reason = if why.starts_with("Server.SpotInstance") { SPOT_RECLAIMED } else { INSTANCE_DIED };
        machine.status.fail(reason, &message, now);
    }
}

fn add_notice(machine: &mut Machine, notice: &ReceivedNotice) -> Result<(), Failure> {
    if !is_new(machine, notice) {
        return Err(Failure::Superseded);
    }
    machine.status.upkeep.notices.retain(|known| known.kind != notice.kind);
    machine.status.upkeep.notices.push(notice.clone());
    Ok(())
}

fn is_new(machine: &Machine, notice: &ReceivedNotice) -> bool {
    let status = &machine.status;
    // EC2 also reports the stops and terminations that the controller asks for.
    let is_ending = machine.is_given_up()
        && (machine.phase() == Phase::Terminating
            || status.reached(Stage::Drained).is_some()
            || status.node_name.is_none());
    // Maintenance that has been put off, or a second piece of it, does not undo the earlier date.
    let covers = |known: &ReceivedNotice| {
        known.kind == notice.kind && (notice.start.is_none() || (known.start.is_some() && known.start <= notice.start))
    };
    let is_off = matches!(machine.warm_state(), Some(WarmState::Stopping | WarmState::Stopped | WarmState::Starting));
    let is_echo = (is_ending && notice.kind == Interruption::InstanceTerminating)
        || (is_off && notice.kind == Interruption::InstanceStopping);
    !is_echo && !status.upkeep.notices.iter().any(covers)
}
