//! What a Provisioner's roll-out record means for its budgets: a node counts against them until its pods are Ready
//! elsewhere, and a failed replacement pauses the next.

use std::time::Duration;

use jiff::Timestamp;
use mullion_model::DisruptionPolicy;

use crate::Machine;
use crate::machine::Stage;
use crate::upkeep::{MoveReason, Rollout, Settling};

/// How long an owner gets to create successors before their absence is taken for a scale-down.
const SUCCESSOR_DELAY: Duration = Duration::from_secs(10);

/// The pods of one owner that are not being deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many are Ready.
    pub ready: u32,
    /// How many are not.
    pub unready: u32,
}

/// How the pods that were moved off a node are doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// They are not all Ready yet. Time alone changes that at this moment, if the drain has ended.
    Waiting(Option<Timestamp>),
    /// They are Ready, or are no longer waited for.
    Settled,
    /// This owner's pods should have been Ready by now, and the new nodes may be the cause.
    Stuck(&'a str),
}

/// What is known of the cluster that a roll-out runs in.
pub trait Pacing {
    /// The Machine with this name.
    fn machine(&self, name: &str) -> Option<&Machine>;

    /// The pods of this owner, which is named `Kind/namespace/name`.
    fn tally(&self, owner: &str) -> Tally;

    /// How long moved pods may take to be Ready.
    fn timeout(&self) -> Duration;

    /// When the node's drain ended. If nobody saw that, it counts as ending now.
    fn drained(&self, entry: &Settling, now: Timestamp) -> Option<Timestamp> {
        let departing = self.machine(&entry.machine).filter(|machine| machine.is_departing());
        let seen = || departing.map_or(Some(now), |machine| machine.status.reached(Stage::Drained));
        entry.drained.as_ref().map(|time| time.0).or_else(seen)
    }

    /// How the pods that were moved off the node are doing.
    fn progress<'a>(&self, entry: &'a Settling, now: Timestamp) -> Progress<'a> {
        let Some(drained) = self.drained(entry, now) else { return Progress::Waiting(None) };
        let [successors_due, overdue] =
            [SUCCESSOR_DELAY, self.timeout()].map(|span| drained.checked_add(span).unwrap_or(Timestamp::MAX));
        let is_short = |(owner, before): &(&String, &u32)| {
            let pods = self.tally(owner);
            pods.ready < **before && (pods.unready > 0 || now < successors_due)
        };
        match entry.ready.iter().find(is_short) {
            None => Progress::Settled,
            Some(_) if now < overdue.min(successors_due) => Progress::Waiting(Some(overdue.min(successors_due))),
            Some(_) if now < overdue => Progress::Waiting(Some(overdue)),
            Some(_) if entry.reason == MoveReason::Underutilized => Progress::Settled,
            Some((owner, _)) => Progress::Stuck(owner),
        }
    }

    /// Tells a pool's policy what has not settled, and what is paused. A failure pauses only the revision that failed.
    /// Returns the moment at which time alone changes the result.
    fn pace(
        &self,
        policy: &mut DisruptionPolicy,
        rollout: &Rollout,
        is_current: impl FnOnce(&str) -> bool,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let setback = rollout.setback.as_ref().filter(|it| now < it.paused_until.0 && is_current(&it.revision));
        policy.paused = setback.map(|it| format!("{}; the next attempt is at {}", it.message, it.paused_until.0));
        let mut deadlines = Vec::from_iter(setback.map(|setback| setback.paused_until.0));
        for entry in &rollout.settling {
            match self.progress(entry, now) {
                Progress::Settled => {}
                Progress::Waiting(until) => {
                    // While it departs, the node itself counts against the budget.
                    policy.settling += u32::from(!self.machine(&entry.machine).is_some_and(Machine::is_departing));
                    deadlines.extend(until);
                }
                Progress::Stuck(owner) => {
                    let why = format!("the pods of {owner} that were moved off {} are still not Ready", entry.machine);
                    (policy.paused, policy.is_stuck) = (Some(why), true);
                }
            }
        }
        deadlines.into_iter().min()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::machine::MachineSpec;

    struct Pods(Tally, Option<Machine>);

    impl Pacing for Pods {
        fn machine(&self, _: &str) -> Option<&Machine> {
            self.1.as_ref()
        }

        fn tally(&self, _: &str) -> Tally {
            self.0
        }

        fn timeout(&self) -> Duration {
            Duration::from_mins(30)
        }
    }

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn moved(reason: MoveReason) -> Settling {
        Settling { machine: "m".into(), reason, drained: Some(Time(second(0))), ready: [("iis".to_owned(), 5)].into() }
    }

    fn at(settling: &Settling, ready: u32, unready: u32, seconds: i64) -> Progress<'_> {
        Pods(Tally { ready, unready }, None).progress(settling, second(seconds))
    }

    #[test]
    fn a_move_settles_when_as_many_pods_are_ready_as_before() {
        let settling = moved(MoveReason::Drifted);
        assert_eq!(at(&settling, 3, 2, 12 * 60), Progress::Waiting(Some(second(1800))));
        assert_eq!(at(&settling, 5, 0, 1), Progress::Settled);
        assert_eq!(at(&settling, 5, 1, 1), Progress::Settled, "a pod that was not Ready before holds nothing up");
        let draining = Machine::new("m", MachineSpec { drain: true, ..MachineSpec::default() });
        let pods = Pods(Tally { ready: 5, unready: 0 }, Some(draining));
        assert_eq!(pods.progress(&Settling { drained: None, ..settling }, second(1)), Progress::Waiting(None));
    }

    #[test]
    fn missing_successors_count_as_a_scale_down_only_after_a_while() {
        let settling = moved(MoveReason::Drifted);
        assert_eq!(at(&settling, 3, 0, 1), Progress::Waiting(Some(second(10))));
        assert_eq!(at(&settling, 3, 0, 10), Progress::Settled);
    }

    #[test]
    fn pods_that_never_get_ready_halt_a_roll_out_but_not_consolidation() {
        assert_eq!(at(&moved(MoveReason::Drifted), 3, 2, 1800), Progress::Stuck("iis"));
        assert_eq!(at(&moved(MoveReason::Underutilized), 3, 2, 1800), Progress::Settled);
    }
}
