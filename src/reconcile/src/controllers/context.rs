//! What a controller is, and all that it can see and do.

use mullion_api::Machine;

use super::tasks::{Finished, Key, Output, Task, Tasks};
use crate::event::TaskId;
use crate::settings::Settings;
use crate::state::State;
use crate::state::change::Change;
use crate::state::objects::Objects;
use crate::time::Now;

/// One concern, with the memory that it needs. That memory is lost in a restart, which must cost nothing but time.
pub(super) trait Controller: Send {
    /// Hears of one change. This runs for every pod event, so it must take constant time.
    fn on_change(&mut self, _change: &Change, _cx: &mut Context) {}

    /// Hears that a task has ended, its own or another controller's.
    fn on_finish(&mut self, _task: &Finished, _cx: &mut Context) {}

    /// Does what the state calls for. It runs within half a second of any change, and at the earliest time that the
    /// controller has asked `cx.now` about.
    fn reconcile(&mut self, cx: &mut Context);
}

pub(super) struct Context<'a> {
    pub state: &'a State,
    pub objects: &'a Objects,
    pub settings: &'a Settings,
    pub now: &'a Now,
    pub tasks: &'a mut Tasks,
    outputs: &'a mut Vec<Output>,
}

impl<'a> Context<'a> {
    pub(super) fn new(state: &'a State, now: &'a Now, tasks: &'a mut Tasks, outputs: &'a mut Vec<Output>) -> Self {
        Self { state, objects: &state.objects, settings: &state.settings, now, tasks, outputs }
    }

    pub(super) fn emit(&mut self, output: impl Into<Output>) {
        self.outputs.push(output.into());
    }

    /// The task holds its keys from this moment.
    pub(super) fn start(&mut self, task: Task) -> TaskId {
        let (id, effect) = self.tasks.start(task);
        self.emit(effect);
        id
    }

    /// Whether a step of the Machine's move, reboot or removal is being taken.
    pub(super) fn is_busy(&self, machine: &Machine) -> bool {
        self.tasks.holds(&Key::Disruption(machine.name().into()))
    }

    /// Whether the state is complete enough to plan from.
    pub(super) fn can_plan(&self) -> bool {
        self.objects.is_synced()
            && !self.tasks.holds(&Key::Creation)
            && !self.state.pools.discovered.is_pending(self.now)
    }
}
