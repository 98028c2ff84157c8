//! What goes wrong, and when.

use std::future::pending;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::{Life, World};

/// What befalls one side effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    KillBefore,
    KillAfter,
    /// The controller is killed, and its request arrives late.
    KillDuring,
    Error,
    LoseReply,
}

#[derive(Debug)]
pub(super) struct Faults {
    rng: Rng,
    /// The number of a side effect, and what befalls it.
    planned: Option<(usize, Fault)>,
    /// How many random faults are left, so that every story can end.
    left: u32,
    /// The most that a watch, or EC2's listings, lag.
    pub watch_lag: Duration,
    pub describe_lag: Duration,
    /// The kind whose watch shows nothing for now.
    pub stalled: Option<&'static str>,
    /// How long each plan takes.
    pub planning_time: Duration,
    /// The owner whose pods make the planner panic.
    pub poisoned_owner: Option<&'static str>,
    /// How long the API server takes to add a toleration.
    pub toleration_time: Duration,
}

impl Faults {
    pub(super) fn none() -> Self {
        let (watch_lag, describe_lag, planning_time, toleration_time) = Default::default();
        Self {
            rng: Rng::with_seed(0),
            planned: None,
            left: 0,
            watch_lag,
            describe_lag,
            stalled: None,
            planning_time,
            poisoned_owner: None,
            toleration_time,
        }
    }

    /// One fault, with listings so stale that only the token can prevent a second launch.
    pub(super) fn at(effect: usize, fault: Fault) -> Self {
        Self { planned: Some((effect, fault)), describe_lag: Duration::from_secs(20), ..Self::none() }
    }

    pub(super) fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let watch_lag = Duration::from_millis([0, 100, 3000][rng.usize(..3)]);
        let (describe_lag, planning_time) =
            (Duration::from_secs(rng.u64(..25)), Duration::from_millis([0, 0, 1500][rng.usize(..3)]));
        Self { left: rng.u32(1..10), watch_lag, describe_lag, planning_time, rng, ..Self::none() }
    }

    /// Allows more random faults, and makes the watches lag three times as much.
    pub(super) fn worsen(&mut self) {
        self.left = self.rng.u32(1..20);
        self.watch_lag *= 3;
    }

    /// Whether a random fault strikes now, as it does once in `odds` times while any are left.
    pub(super) fn strikes(&mut self, odds: u32) -> bool {
        let strikes = self.left > 0 && self.rng.u32(..odds) == 0;
        self.left -= u32::from(strikes);
        strikes
    }

    pub(super) fn up_to(&mut self, most: Duration) -> Duration {
        most.mul_f64(self.rng.f64())
    }

    pub(super) fn downtime(&mut self) -> Duration {
        self.up_to(Duration::from_secs(8))
    }

    fn draw(&mut self, effect: usize) -> Option<Fault> {
        use Fault::*;
        let planned = self.planned.take_if(|(number, _)| *number == effect).map(|(_, fault)| fault);
        planned.or_else(|| {
            self.strikes(10).then(|| self.rng.choice([KillBefore, KillAfter, KillDuring, Error, LoseReply]))?
        })
    }
}

impl Life {
    /// Carries out a side effect, which takes a moment each way. `None` is an error that says nothing of the outcome.
    pub(super) async fn effect<T: Send + 'static>(
        &self,
        what: String,
        effect: impl FnOnce(&mut World) -> T + Send + 'static,
    ) -> Option<T> {
        if self.death.is_cancelled() {
            return pending().await;
        }
        let (fault, there, back) = {
            let World { faults, effects, clock, .. } = &mut *self.simulation.world();
            let fault = faults.draw(effects.len());
            let befalls = fault.map(|fault| format!(" {fault:?}")).unwrap_or_default();
            effects.push(format!("{:.1} {what}{befalls}", clock.now()));
            let longest = Duration::from_millis(if fault == Some(Fault::KillDuring) { 10_000 } else { 50 });
            (fault, faults.up_to(longest), faults.up_to(Duration::from_millis(50)))
        };
        if matches!(fault, Some(Fault::KillBefore | Fault::KillDuring)) {
            self.death.cancel();
        }
        if matches!(fault, Some(Fault::KillBefore | Fault::Error)) {
            return if self.death.is_cancelled() { pending().await } else { None };
        }
        // A request that has been sent arrives, whatever becomes of its sender.
        let life = self.clone();
        let sent = tokio::spawn(async move {
            sleep(there).await;
            let outcome = effect(&mut life.simulation.world());
            if fault == Some(Fault::KillAfter) {
                life.death.cancel();
            }
            outcome
        });
        let outcome = sent.await.ok();
        sleep(back).await;
        if self.death.is_cancelled() {
            return pending().await;
        }
        outcome.filter(|_| fault != Some(Fault::LoseReply))
    }
}
