//! Keeping each Provisioner's roll-out record: the nodes whose pods are still settling, and the last failure.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::lower::{Pacing, Progress};
use mullion_api::upkeep::{Setback, Settling};

use crate::controllers::context::Context;
use crate::controllers::tasks::Key;
use crate::state::pacing::await_pods;
use crate::state::update::Update;
use crate::time::{after, back_off, stamp};

/// A launch that EC2 refuses costs nothing, and its cause passes sooner than a bad image does.
const SHORTER_FOR_A_REFUSAL: u32 = 10;
const MOST_DOUBLINGS: u32 = 4;

/// The last leader may have begun drains without having saved them.
pub(super) fn resume(cx: &mut Context) {
    for machine in cx.objects.machines.values().filter(|machine| machine.is_leaving()) {
        let departure = machine.status.upkeep.departure.as_ref();
        departure
            .and_then(|it| await_pods(cx.state, machine, it.reason))
            .into_iter()
            .for_each(|update| cx.emit(update));
    }
}

/// Drops what has settled, and a failure whose revision has been replaced.
pub(super) fn review(cx: &mut Context) {
    let (state, now) = (cx.state, cx.now.time());
    for (name, rollout) in &state.rollouts {
        let still_settling = |entry: &Settling| {
            // The drain that it waits for may not have been recorded yet.
            if cx.tasks.holds(&Key::Disruption(entry.machine.as_str().into())) {
                return Some(entry.clone());
            }
            let entry = Settling { drained: state.drained(entry, now).map(stamp), ..entry.clone() };
            let progress = state.progress(&entry, now);
            if let Progress::Waiting(Some(until)) = progress {
                cx.now.wake_at(until);
            }
            (progress != Progress::Settled).then_some(entry)
        };
        let settling: Vec<_> = rollout.settling.iter().filter_map(still_settling).collect();
        if settling != rollout.settling {
            cx.emit(Update::StillSettling(name.clone(), settling));
        }
        let failed = rollout.setback.as_ref().map(|failure| &failure.revision);
        if failed.is_some_and(|failed| state.pools.revision(name).is_some_and(|current| current != *failed)) {
            cx.emit(Update::RolloutFailure(name.clone(), None));
        }
    }
}

/// Pauses the roll-outs of these Machines' Provisioners, because their replacement failed.
pub(super) fn pause(members: &[&Arc<Machine>], message: &str, had_launched: bool, cx: &mut Context) {
    let (now, first) = (cx.now.time(), cx.settings.disruption.rollout_backoff);
    let first = if had_launched { first } else { first / SHORTER_FOR_A_REFUSAL };
    let pools = members.iter().map(|it| (&it.spec.provisioner, &it.status.upkeep.departure_revision));
    for (pool, failed) in pools.collect::<BTreeSet<_>>() {
        let current = cx.state.pools.revision(pool);
        // A template that has been corrected since is not to blame.
        if failed.is_some() && current.is_some() && *failed != current {
            continue;
        }
        let earlier = cx.state.rollouts.get(pool).and_then(|rollout| rollout.setback.as_ref());
        // Moves that were under way together fail as one.
        if earlier.is_none_or(|earlier| now >= earlier.paused_until.0) {
            let revision = failed.clone().or(current).unwrap_or_default();
            cx.emit(Update::RolloutFailure(pool.clone(), Some(one_more(earlier, revision, message, first, now))));
        }
    }
}

/// The record after one more failure with this `revision`.
fn one_more(earlier: Option<&Setback>, revision: String, message: &str, first: Duration, now: Timestamp) -> Setback {
    let before = earlier.filter(|earlier| earlier.revision == revision).map_or(0, |earlier| earlier.failures);
    let paused_until = stamp(after(now, back_off(first, before, MOST_DOUBLINGS)));
    Setback { failures: before.saturating_add(1), paused_until, message: message.to_owned(), revision }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_a_ceiling_and_starts_over_with_a_new_revision() {
        let mut failure = None;
        let mut fail = |revision: &str| {
            let next = one_more(failure.as_ref(), revision.into(), "", Duration::from_mins(30), Timestamp::UNIX_EPOCH);
            failure.insert(next).paused_until.0.as_second() / 60
        };
        assert_eq!(["a", "a", "a", "a", "a", "a", "b"].map(&mut fail), [30, 60, 120, 240, 480, 480, 30]);
    }
}
