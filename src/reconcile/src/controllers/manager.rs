//! The one owner of the state and the controllers, so that launches and removals never book the same room.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use tracing::info;

use super::context::{Context, Controller};
use super::discovery::Discovery;
use super::disruption::Disruption;
use super::dry_run::DryRun;
use super::garbage_collection::GarbageCollection;
use super::image_pulls::ImagePulls;
use super::interruption::Interruption;
use super::karpenter::KarpenterKinds;
use super::lifecycle::Lifecycle;
use super::nomination::Nomination;
use super::provisioning::Provisioning;
use super::reboot::Reboot;
use super::repair::Repair;
use super::status::Status;
use super::takeover::Takeovers;
use super::tasks::{Key, Output, Tasks};
use super::warm_pool::WarmPools;
use super::zones::ZoneHealth;
use crate::effect::Effect;
use crate::event::Event;
use crate::settings::Settings;
use crate::state::State;
use crate::state::change::Change;
use crate::time::{Now, earliest};

/// Mullion's controllers, without any input, output or clock. A runtime calls [`handle`](Self::handle) for each event,
/// then [`reconcile`](Self::reconcile), carries out the effects, and sleeps until the next event or the
/// [`deadline`](Self::deadline). Equal events at equal times give equal effects.
pub struct Manager {
    state: State,
    tasks: Tasks,
    /// In the order in which they run. The first is the only one that runs before every kind has been listed.
    controllers: Vec<Slot>,
    has_listed: bool,
    /// When the state or a paused task next needs attention.
    own_deadline: Option<Timestamp>,
    effects: Vec<Effect>,
}

struct Slot {
    controller: Box<dyn Controller>,
    due: Option<Timestamp>,
}

fn controllers(settings: &Settings) -> Vec<Box<dyn Controller>> {
    if settings.observe_only {
        return vec![Box::<Discovery>::default(), Box::new(DryRun::new(settings))];
    }
    vec![
        Box::<Discovery>::default(),
        Box::<KarpenterKinds>::default(),
        Box::<ZoneHealth>::default(),
        Box::<Interruption>::default(),
        Box::new(Provisioning::new(settings)),
        Box::<Lifecycle>::default(),
        Box::<Nomination>::default(),
        Box::<ImagePulls>::default(),
        Box::<WarmPools>::default(),
        Box::<Reboot>::default(),
        Box::<Repair>::default(),
        Box::<Disruption>::default(),
        Box::<Takeovers>::default(),
        Box::<GarbageCollection>::default(),
        Box::<Status>::default(),
    ]
}

impl Manager {
    /// Controllers that begin to lead at this moment, and know nothing yet.
    pub fn new(settings: Arc<Settings>, now: Timestamp) -> Self {
        let controllers = controllers(&settings).into_iter().map(|controller| Slot { controller, due: Some(now) });
        Self {
            controllers: controllers.collect(),
            state: State::new(settings, now),
            tasks: Tasks::default(),
            has_listed: false,
            own_deadline: None,
            effects: Vec::new(),
        }
    }

    /// Takes in an event. Whatever it causes comes from the next call of [`reconcile`](Self::reconcile).
    pub fn handle(&mut self, event: Event, now: Timestamp) {
        let changes = match event {
            Event::Watched(watched) => self.state.apply(watched, &Now::new(now)),
            Event::Forbidden(name) => vec![self.state.forbid(name)],
            Event::Unavailable(failed, os) => vec![self.state.avoid(failed, os, now)],
            Event::Message(message) => vec![Change::Message(message)],
            Event::Finished(id, outcome) => {
                let Some((task, mut outputs)) = self.tasks.finish(id, outcome, now) else { return };
                self.call_all(now, &mut outputs, |controller, cx| controller.on_finish(&task, cx));
                // What the task was for has yet to be done, so the plan behind it is worth making again.
                let failed = task.outcome.is_err().then_some(Change::Other);
                self.apply(outputs, now).into_iter().chain(failed).collect()
            }
        };
        self.wake_all(Now::new(now).soon());
        self.announce(changes, now);
    }

    /// Runs the controllers that are due, each at most once, and returns all that is to be done.
    pub fn reconcile(&mut self, now: Timestamp) -> Vec<Effect> {
        if !self.has_listed && self.state.objects.is_synced() {
            info!("the cluster's state has been read");
            self.has_listed = true;
            self.state.resume(now);
        }
        self.refresh(now);
        for index in 0..self.running() {
            let slot = &mut self.controllers[index];
            if slot.due.take_if(|due| *due <= now).is_none() {
                continue;
            }
            let (moment, mut outputs) = (Now::new(now), Vec::new());
            slot.controller.reconcile(&mut Context::new(&self.state, &moment, &mut self.tasks, &mut outputs));
            slot.due = moment.deadline();
            let changes = self.apply(outputs, now);
            if !changes.is_empty() {
                self.announce(changes, now);
                self.refresh(now);
            }
        }
        std::mem::take(&mut self.effects)
    }

    /// When to call [`reconcile`](Self::reconcile) again if no event comes first. It may be the present moment.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.controllers[..self.running()].iter().filter_map(|slot| slot.due).chain(self.own_deadline).min()
    }

    fn running(&self) -> usize {
        if self.has_listed { self.controllers.len() } else { 1 }
    }

    fn refresh(&mut self, now: Timestamp) {
        if !self.has_listed {
            return;
        }
        let moment = Now::new(now);
        if self.tasks.end_pauses(&moment) {
            self.wake_all(now);
        }
        let changes = self.state.refresh(self.tasks.holds(&Key::Creation), &moment);
        self.own_deadline = moment.deadline();
        if !changes.is_empty() {
            self.announce(changes, now);
            self.own_deadline = Some(now);
        }
    }

    /// Tells every controller of these changes, and of those that follow from them.
    fn announce(&mut self, changes: Vec<Change>, now: Timestamp) {
        let mut changes = VecDeque::from(changes);
        while let Some(change) = changes.pop_front() {
            self.state.revision += u64::from(change.affects_plans());
            self.wake_all(Now::new(now).soon());
            let mut outputs = Vec::new();
            self.call_all(now, &mut outputs, |controller, cx| controller.on_change(&change, cx));
            changes.extend(self.apply(outputs, now));
        }
    }

    fn call_all(
        &mut self,
        now: Timestamp,
        outputs: &mut Vec<Output>,
        call: impl Fn(&mut dyn Controller, &mut Context),
    ) {
        for Slot { controller, due } in &mut self.controllers {
            let moment = Now::new(now);
            call(&mut **controller, &mut Context::new(&self.state, &moment, &mut self.tasks, outputs));
            *due = earliest(*due, moment.deadline());
        }
    }

    fn apply(&mut self, outputs: Vec<Output>, now: Timestamp) -> Vec<Change> {
        let mut changes = Vec::new();
        for output in outputs {
            match output {
                Output::Effect(effect) => self.effects.push(effect),
                Output::Update(update) => changes.push(self.state.update(update, now)),
            }
        }
        changes
    }

    fn wake_all(&mut self, time: Timestamp) {
        self.controllers.iter_mut().for_each(|slot| slot.due = earliest(slot.due, Some(time)));
    }
}
