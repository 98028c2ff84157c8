//! Emptying a node: out of load balancers, then pods in waves, then their volumes.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{DRAIN_DEADLINE, Stage};
use mullion_model::{PodKind, names};

use super::action::{Action, Observed};
use crate::settings::Settings;
use crate::state::cause::Cause;
use crate::state::nodes::NodeRecord;
use crate::state::pods::PodRecord;
use crate::time::{Now, after, before, between};

/// The priority of `system-cluster-critical`; `system-node-critical` is above it.
const CRITICAL: i32 = 2_000_000_000;
/// A pod this long past the end of its grace period is stuck, and is not waited for.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// Pods that came back may fare better a second time. Each try costs their budget an eviction, so they are far apart.
const EVICT_AGAIN_AFTER: Duration = Duration::from_secs(10 * 60);

pub(super) fn next(
    machine: &Machine,
    node: &NodeRecord,
    observed: &Observed,
    settings: &Settings,
    now: &Now,
) -> Option<Action> {
    let status = &machine.status;
    let (deadline, is_drained) = (deadline(machine, observed), status.reached(Stage::Drained).is_some());
    let past = |margin| deadline.is_some_and(|deadline| now.has_waited(deadline, margin));
    if !is_drained && past(STUCK_AFTER) {
        return Some(Action::Reach(Stage::Drained));
    }
    if !is_unopened(node) && (!node.has_taint(names::DISRUPTED_TAINT) || node.exclusion().is_none()) {
        return Some(Action::Close { drain: true });
    }
    if is_drained {
        return None;
    }
    let Some(started) = status.awaited(Stage::Drained) else { return report(machine, evicting()) };
    let tenants: Vec<_> = observed.pods.iter().filter(|(_, pod)| must_go(pod, node, started, now)).collect();

    let standing = || tenants.iter().filter(|(_, record)| !record.pod.terminating);
    let out_of_time = standing().filter_map(|(key, record)| {
        let deadline = deadline.filter(|deadline| now.has_reached(before(*deadline, record.grace)))?;
        // Whole seconds, so that a refused deletion counts as the same action and is backed off.
        Some((record.reference(key), Duration::from_secs(between(now.time(), deadline).as_secs())))
    });
    let delete: Vec<_> = out_of_time.collect();
    if past(Duration::ZERO) && delete.is_empty() {
        return Some(Action::Reach(Stage::Drained));
    }
    let urgent = status.upkeep.is_interrupted() || !machine.is_usable();
    if !urgent && delete.is_empty() && !now.has_waited(started, settings.drain_delay) {
        return None;
    }
    let Some(first) = tenants.iter().map(|(_, record)| wave(record)).min() else {
        return match &observed.objection_to_returns {
            Some(_) if now.has_waited(started, EVICT_AGAIN_AFTER) => Some(Action::Undrain),
            Some(why) => report(machine, Cause::new("PodsCameBack", why)),
            None => Some(Action::ConfirmDrained(uids(observed))),
        };
    };
    let (protected, mut free): (Vec<&&_>, Vec<_>) = standing()
        .filter(|(_, record)| wave(record) == first)
        .partition(|(_, record)| record.pod.protected_by.is_some() && !observed.hold_has_ended);
    // Small pods would otherwise use up the few gaps that hold the large ones.
    free.sort_by_key(|(_, record)| Reverse((record.pod.spec.requests.cpu, record.pod.spec.requests.memory)));
    let evict: Vec<_> = free.iter().map(|(key, record)| record.reference(key)).collect();
    if !evict.is_empty() || !delete.is_empty() {
        return Some(Action::Evict { evict, delete });
    }
    let (key, record) = protected.first()?;
    let annotation = record.pod.protected_by?;
    report(machine, Cause::new("PodProtected", format!("pod {key} has the annotation {annotation}")))
}

/// What becomes of a drained node that is to go. Minutes may pass before it does, and someone may open it meanwhile.
pub(super) fn finish(
    machine: &Machine,
    node: &NodeRecord,
    observed: &Observed,
    settings: &Settings,
    now: &Now,
) -> Option<Action> {
    if deadline(machine, observed).is_some_and(|deadline| now.has_reached(deadline)) {
        return Some(Action::Terminate(None));
    }
    let has_newcomer = observed.pods.iter().any(|(_, pod)| must_go(pod, node, Timestamp::MIN, now));
    let is_closed = is_unopened(node) || node.has_taint(names::DISRUPTED_TAINT);
    if has_newcomer || !is_closed || observed.objection_to_returns.is_some() {
        return Some(Action::Undrain);
    }
    // Volumes that are still attached when the instance goes cannot be used for minutes.
    let detached_by = after(machine.status.reached(Stage::Drained)?, settings.volume_detach_timeout);
    (observed.attached_volumes == 0 || now.has_reached(detached_by)).then(|| Action::Terminate(Some(uids(observed))))
}

/// Such a Node needs no closing, and may be one that the API server refuses to change.
fn is_unopened(node: &NodeRecord) -> bool {
    node.has_taint(names::UNREGISTERED_TAINT)
}

fn uids(observed: &Observed) -> Vec<Arc<str>> {
    observed.pods.iter().map(|(_, record)| record.uid.clone()).collect()
}

fn evicting() -> Cause {
    Cause::new("Evicting", "the node's pods are being evicted")
}

fn report(machine: &Machine, cause: Cause) -> Option<Action> {
    let known = machine.status.conditions.get(Stage::Drained.as_str());
    known.is_none_or(|known| known.message != cause.message).then_some(Action::Await(Stage::Drained, cause))
}

/// When the drain ends, whatever protects the pods.
fn deadline(machine: &Machine, observed: &Observed) -> Option<Timestamp> {
    let annotations = machine.metadata.annotations.as_ref();
    let annotated = annotations.and_then(|all| all.get(DRAIN_DEADLINE)?.parse().ok());
    let started = machine.deleted_at().or(machine.status.awaited(Stage::Drained));
    let limited = started.zip(observed.longest_drain).map(|(started, longest)| after(started, longest));
    annotated.into_iter().chain(limited).min()
}

/// Whether the drain must see this pod off.
fn must_go(record: &PodRecord, node: &NodeRecord, started: Timestamp, now: &Now) -> bool {
    let pod = &record.pod;
    if let Some(due) = record.due_to_end {
        // A kubelet that is down will never report the pod's end.
        return !now.has_waited(due, if node.ready { STUCK_AFTER } else { Duration::ZERO });
    }
    let comes_back = pod.ignores_drain();
    match pod.kind {
        PodKind::Static => false,
        PodKind::Daemon => !comes_back,
        // Evicted once, so that its budget is asked. If its successor lands here too, evicting that would never end.
        PodKind::Workload => !comes_back || record.created <= started || pod.protected_by.is_some(),
    }
}

/// Ordinary pods go first, then daemons, then critical pods, then critical daemons.
fn wave(record: &PodRecord) -> (bool, bool) {
    (record.pod.spec.priority >= CRITICAL, record.pod.kind == PodKind::Daemon)
}
