//! When a warm pool stands aside: for the next launch after a start has failed, and for hours when its starts keep failing
//! or EC2 refuses them.

use std::collections::BTreeMap;
use std::time::Duration;

use mullion_api::Machine;
use mullion_api::machine::WarmState;

use crate::controllers::context::Context;
use crate::effect::Note;
use crate::state::cause::Cause;
use crate::state::update::Update;
use crate::state::warm::warm_pool_problem;
use crate::time::{after, back_off};

/// The failure of a Machine whose instance could not be started, or was too slow to join.
pub(super) const START_FAILED: &str = "WarmStartFailed";
const MOST_FAILURES: u32 = 3;
/// Long enough for the pods of a failed start to be planned again.
const COLD_SPELL: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_hours(1);
const MOST_DOUBLINGS: u32 = 5;

/// By Provisioner.
#[derive(Default)]
pub(super) struct Failures(BTreeMap<String, Streak>);

/// Since the last start that gave a usable node.
#[derive(Default)]
struct Streak {
    starts: u32,
    pauses: u32,
}

impl Failures {
    pub(super) fn follow(&mut self, old: &Machine, new: &Machine, cx: &mut Context) {
        let provisioner = &new.spec.provisioner;
        if old.started_at().is_none() || !old.is_joining() {
            return;
        }
        if new.is_usable() {
            self.0.remove(provisioner);
        }
        let Some(failure) =
            new.status.failure().map(Some).or((new.warm_state() == Some(WarmState::Stopping)).then_some(None))
        else {
            return;
        };
        let streak = self.0.entry(provisioner.clone()).or_default();
        streak.starts += u32::from(failure.is_some());
        match failure.filter(|_| streak.starts >= MOST_FAILURES) {
            Some(last) => {
                let why = format!(
                    "{} started instances in a row did not become usable nodes: {}",
                    streak.starts, last.message
                );
                self.stand_aside(provisioner, "StartsFail", &why, cx);
            }
            None if warm_pool_problem(cx.state, provisioner, cx.now).is_some() => {}
            None => cx.emit(Update::PauseWarmPool(provisioner.clone(), Some((after(cx.now.time(), COLD_SPELL), None)))),
        }
    }

    pub(super) fn stand_aside(&mut self, provisioner: &str, reason: &'static str, why: &str, cx: &mut Context) {
        if warm_pool_problem(cx.state, provisioner, cx.now).is_some() {
            return;
        }
        let streak = self.0.entry(provisioner.to_owned()).or_default();
        let until = after(cx.now.time(), back_off(FIRST_PAUSE, streak.pauses, MOST_DOUBLINGS));
        streak.pauses += 1;
        let text = format!("{why}. Until {until:.0} no instance is kept stopped, and every launch is cold");
        cx.objects
            .provisioner_subject(provisioner)
            .into_iter()
            .for_each(|it| cx.emit(Note::warning(it, "WarmPoolOff", &text)));
        cx.emit(Update::PauseWarmPool(provisioner.to_owned(), Some((until, Some(Cause::new(reason, text))))));
    }

    /// An edit to a Provisioner or a template may have removed the cause.
    pub(super) fn forgive_all(&mut self, cx: &mut Context) {
        self.0.clear();
        let state = cx.state;
        state.warm_pauses.keys().for_each(|provisioner| cx.emit(Update::PauseWarmPool(provisioner.clone(), None)));
    }
}
