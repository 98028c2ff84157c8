//! Warm pools: stopping and starting instances, keeping spares, and letting go of what is no longer worth keeping.
//! Moves send nodes here, plans claim them, and the lifecycle drains and joins them.

mod failures;
mod power;
mod retention;
mod spares;

use std::time::Duration;

use jiff::Timestamp;
use mullion_api::machine::WarmState;

use self::failures::Failures;
use self::power::Switches;
use self::spares::Spares;
use super::context::{Context, Controller};
use super::tasks::Finished;
use crate::event::Reply;
use crate::state::change::Change;
use crate::time::{Now, after, earliest};

/// Changes that come together are looked at together.
const GATHERING: Duration = Duration::from_secs(1);

pub(super) struct WarmPools {
    switches: Switches,
    spares: Spares,
    failures: Failures,
    /// When to look at what the pools keep and lack.
    review_due: Option<Timestamp>,
}

impl Default for WarmPools {
    fn default() -> Self {
        let (switches, spares, failures) = Default::default();
        Self { switches, spares, failures, review_due: Some(Timestamp::MIN) }
    }
}

impl Controller for WarmPools {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        match change {
            Change::Machine(name, old) => {
                let (old, new) = (old.as_deref(), cx.objects.machines.get(name).map(|it| &**it));
                old.zip(new).into_iter().for_each(|(old, new)| self.failures.follow(old, new, cx));
                // A Machine that goes frees limits that a spare may have been waiting for.
                if [old, new].into_iter().any(|it| it.is_none_or(|machine| machine.status.warm.is_some())) {
                    self.review_soon(cx);
                }
            }
            Change::Revised => self.failures.forgive_all(cx),
            Change::Pools => self.review_soon(cx),
            _ => {}
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        self.switches.on_finish(task, &mut self.failures, cx);
        if self.spares.on_finish(task, cx) {
            self.review(false, cx);
        }
        match &task.outcome {
            Ok(Reply::Instances(listing)) => power::stop_strays(listing, cx),
            Err(_) => self.review_soon(cx),
            _ => {}
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if !cx.objects.is_synced() {
            return;
        }
        self.switches.forget_others(cx.objects);
        for machine in cx.objects.machines.values().filter(|machine| !machine.is_given_up()) {
            match machine.warm_state() {
                Some(WarmState::Preparing) => spares::stop_if_prepared(machine, cx),
                Some(_) => self.switches.advance(machine, cx),
                None => {}
            }
        }
        if cx.can_plan() && self.review_due.take_if(|due| cx.now.has_reached(*due)).is_some() {
            self.review(true, cx);
        }
        self.spares.ask_planner(cx).into_iter().for_each(|due| self.review_due = earliest(self.review_due, Some(due)));
        self.review_due.into_iter().filter(|due| *due > cx.now.time()).for_each(|due| cx.now.wake_at(due));
    }
}

impl WarmPools {
    fn review_soon(&mut self, cx: &Context) {
        self.review_due = earliest(self.review_due, Some(after(cx.now.time(), GATHERING)));
    }

    fn review(&mut self, plans_spares: bool, cx: &mut Context) {
        let now = Now::new(cx.now.time());
        retention::retire(&self.spares, &now, cx);
        self.spares.is_wanted |= plans_spares;
        self.review_due = earliest(self.review_due, now.deadline());
    }
}
