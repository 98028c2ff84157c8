//! Keeping track of the tasks that a runtime is carrying out.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use tracing::warn;

use crate::effect::{Effect, Measurement, Note, Pass, Step};
use crate::event::{Failure, Outcome, TaskId};
use crate::state::update::Update;
use crate::time::{Now, after};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// What a task is working on. A controller starts no task whose key another one holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// Machines are being created, so the state lacks some that a plan has counted on.
    Creation,
    /// This Provisioner's Machines are being created, up to this number.
    NewMachines(String, u64),
    Plan(Pass),
    /// The next step in this Machine's life.
    Lifecycle(Arc<str>),
    /// This Machine's move, reboot or removal. It runs beside the lifecycle's steps, so that neither delays the other.
    Disruption(Arc<str>),
    /// A reboot has been decided on that a snapshot would not yet show.
    RebootBeginning,
    /// The pods that are nominated to this Machine.
    Nomination(Arc<str>),
    /// The record of whether this Machine is a misfit.
    Misfit(Arc<str>),
    /// The status and finalizer of the object with this UID.
    Status(String),
    /// The images that this node pulls ahead.
    ImagePull(Arc<str>),
    /// The stop or start of this Machine's instance.
    Power(Arc<str>),
    /// The move off this node, which is not ours.
    Takeover(Arc<str>),
    Discovery,
    Zones,
    NodeEvents,
    /// The status checks of this Machine's instance.
    StatusChecks(Arc<str>),
    GarbageCollection,
    Notice,
}

/// What a controller can answer with.
#[derive(Debug)]
pub(super) enum Output {
    Effect(Effect),
    Update(Update),
}

impl From<Effect> for Output {
    fn from(effect: Effect) -> Self {
        Self::Effect(effect)
    }
}

impl From<Note> for Output {
    fn from(note: Note) -> Self {
        Effect::Record(note).into()
    }
}

impl From<Measurement> for Output {
    fn from(measurement: Measurement) -> Self {
        Effect::Measure(measurement).into()
    }
}

impl From<Update> for Output {
    fn from(update: Update) -> Self {
        Self::Update(update)
    }
}

/// Steps to take, and what follows from their success.
pub(super) struct Task {
    steps: Vec<Step>,
    record: Record,
}

struct Record {
    keys: Vec<Key>,
    /// For the log, if it fails.
    complaint: &'static str,
    on_success: Vec<Output>,
    pauses_on_failure: bool,
}

impl Task {
    pub(super) fn new(key: Key, complaint: &'static str, steps: impl IntoIterator<Item = Step>) -> Self {
        let record = Record { keys: vec![key], complaint, on_success: Vec::new(), pauses_on_failure: false };
        Self { steps: steps.into_iter().collect(), record }
    }

    /// A step of a move, reboot or removal of these Machines.
    pub(super) fn disrupting(machines: &[&Arc<Machine>], steps: impl IntoIterator<Item = Step>) -> Self {
        let keys = machines.iter().map(|machine| Key::Disruption(machine.name().into())).collect();
        let complaint = "a step of a disruption failed, and will be tried again";
        let record = Record { keys, complaint, on_success: Vec::new(), pauses_on_failure: true };
        Self { steps: steps.into_iter().collect(), record }
    }

    pub(super) fn holding(mut self, key: Key) -> Self {
        self.record.keys.push(key);
        self
    }

    pub(super) fn then(mut self, output: impl Into<Output>) -> Self {
        self.record.on_success.push(output.into());
        self
    }

    /// A failure keeps its keys for a moment, so that it is not tried again at once.
    pub(super) fn pausing_on_failure(mut self) -> Self {
        self.record.pauses_on_failure = true;
        self
    }
}

/// A task that has ended. Every controller hears of it.
pub(super) struct Finished {
    pub id: TaskId,
    pub keys: Vec<Key>,
    pub outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Tasks {
    started: u64,
    running: HashMap<TaskId, Record>,
    held: BTreeMap<Key, usize>,
    /// The keys of failed tasks, and when they are free again.
    pausing: Vec<(Timestamp, Vec<Key>)>,
}

impl Tasks {
    pub(super) fn holds(&self, key: &Key) -> bool {
        self.held.contains_key(key)
    }

    /// The Provisioners whose Machines are being created, each with the last number that they take.
    pub(super) fn new_machines(&self) -> impl Iterator<Item = (&str, u64)> {
        self.held.range(Key::NewMachines(String::new(), 0)..).map_while(|(key, _)| match key {
            Key::NewMachines(provisioner, last) => Some((provisioner.as_str(), *last)),
            _ => None,
        })
    }

    pub(super) fn start(&mut self, Task { steps, record }: Task) -> (TaskId, Effect) {
        self.started += 1;
        let id = TaskId(self.started);
        record.keys.iter().for_each(|key| *self.held.entry(key.clone()).or_default() += 1);
        self.running.insert(id, record);
        (id, Effect::Run(id, steps))
    }

    /// Also returns what follows from the task, if it has succeeded.
    pub(super) fn finish(&mut self, id: TaskId, outcome: Outcome, now: Timestamp) -> Option<(Finished, Vec<Output>)> {
        let Record { keys, complaint, on_success, pauses_on_failure } = self.running.remove(&id)?;
        let error = outcome.as_ref().err().filter(|error| !Failure::is_routine(error));
        if let Some(error) = error {
            warn!(of = ?keys, %error, "{complaint}");
        }
        if error.is_some() && pauses_on_failure {
            self.pausing.push((after(now, PAUSE_AFTER_FAILURE), keys.clone()));
        } else {
            self.release(&keys);
        }
        let outputs = if outcome.is_ok() { on_success } else { Vec::new() };
        Some((Finished { id, keys, outcome }, outputs))
    }

    /// Frees the keys whose pause is over, and says whether there were any.
    pub(super) fn end_pauses(&mut self, now: &Now) -> bool {
        let over: Vec<_> = self.pausing.extract_if(.., |(until, _)| now.has_reached(*until)).collect();
        over.iter().for_each(|(_, keys)| self.release(keys));
        !over.is_empty()
    }

    fn release(&mut self, keys: &[Key]) {
        for key in keys {
            match self.held.get_mut(key) {
                Some(count @ 2..) => *count -= 1,
                _ => _ = self.held.remove(key),
            }
        }
    }
}
