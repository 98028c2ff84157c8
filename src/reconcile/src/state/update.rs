//! What a controller adds to the shared state. This is the only way in which controllers reach each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::NodeTemplate;
use mullion_api::machine::Seats;
use mullion_api::upkeep::{Setback, Settling};
use mullion_model::{Assignment, DisruptionReason, History, SetAside};

use super::cause::Cause;
use super::zones::Impairment;
use crate::account::{CloudError, Region, Reservations, ResolvedTemplate};
use crate::event::Planned;
use crate::object::PodRef;

/// Updates are applied in order, when the controller that made them returns.
#[derive(Debug)]
pub(crate) enum Update {
    /// AWS has described the region, or could not.
    Region(Result<Region, String>),
    /// AWS has resolved this template, or could not.
    Template(Arc<NodeTemplate>, Result<Arc<ResolvedTemplate>, String>),
    /// AWS has listed this template's capacity reservations, or could not.
    Reservations(Arc<NodeTemplate>, Result<Reservations, CloudError>),
    /// Whether Karpenter's kinds are left to a Karpenter.
    WithholdKarpenterKinds(bool),

    /// A plan for launches is needed at once.
    WantPlan,
    /// The planner has been asked for launches.
    PlanningLaunches,
    /// Its answer is being carried out or, with `None`, has been dropped.
    LaunchesPlanned(Option<Arc<Planned>>),
    /// The planner has answered which moves to start.
    MovesPlanned(Arc<Planned>),

    /// A launch of this Provisioner, decided on at this time, has failed with this message.
    LaunchFailed(String, Timestamp, String),
    /// A node of this Provisioner has proved to work.
    LaunchSucceeded(String),
    /// These zones, and no others, are down.
    ImpairedZones(BTreeMap<String, Impairment>),
    /// A Machine of this Provisioner, in this zone and made at this time, has not joined.
    JoinFailed(String, String, Timestamp),
    /// One of this Provisioner has joined in this zone.
    Joined(String, String),
    /// A Windows node of this type got no pod addresses. With `true`, the type is sure to be the cause.
    NoPodAddresses(String, bool),
    /// Leave these offerings out of plans until then.
    SetAside(SetAside, Timestamp),
    /// Launch no node for this workload until then, for this reason; or end such a pause.
    HoldBack(String, Option<(Timestamp, String)>),

    /// These are the seats of this Machine now.
    Seats(Arc<str>, Vec<Seats>),
    /// These pods tolerate this Machine's reservation now.
    Tolerated(Vec<PodRef>, Arc<str>),
    /// Pods may not be made to tolerate this Machine's reservation.
    TolerationRefused(Arc<str>),

    /// These Machines, and no others, should be replaced for this reason, each with the detail.
    Due(DisruptionReason, BTreeMap<Arc<str>, String>),
    /// This Machine is being removed without a move, for this reason.
    Removing(Arc<str>, String),
    /// This move has begun, and means these pods for nodes that stay.
    MoveBegun(String, Vec<Assignment>),
    /// This node has pulled these images, or is not waited for any longer.
    Pulled(Arc<str>, Vec<Arc<str>>),
    /// What the load of each pool that consolidates has done lately.
    Histories(BTreeMap<String, History>),
    /// Start none of this Provisioner's stopped instances until then and, given a cause, keep none; or end such a pause.
    PauseWarmPool(String, Option<(Timestamp, Option<Cause>)>),
    /// Restart no Deployment until then, because the API server has refused one with this message.
    RestartRefused(Timestamp, String),
    /// This move is over.
    MoveEnded(String),
    /// A node of this Provisioner is about to be drained, and counts against its budgets until its pods have settled.
    AwaitPods(String, Settling),
    /// These of a Provisioner's nodes are still settling.
    StillSettling(String, Vec<Settling>),
    /// This Provisioner's roll-outs are paused by this failure, or by none.
    RolloutFailure(String, Option<Setback>),
}
