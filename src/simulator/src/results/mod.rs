//! What happened in a run, and the answers that follow from it.

mod prepaid;
mod samples;
mod summary;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mullion_model::{CapacityType, Price, Resources, UnplacedReason};
use serde::Serialize;

pub use self::samples::Sample;
pub use self::summary::{Bill, Figures, Summary, Usage, Waits};
pub use self::timeline::Timeline;
use crate::time::Millis;

/// Every instance and pod of a run. What was still there at the end ends then.
#[derive(Debug, Default)]
pub struct History {
    pub(crate) start: Timestamp,
    /// The time of the load's last row.
    pub(crate) load_end: Millis,
    pub(crate) end: Millis,
    pub(crate) pools: Vec<String>,
    pub(crate) instances: Vec<InstanceRecord>,
    pub(crate) workloads: Vec<WorkloadRecord>,
    /// Those of workloads, in the order of their creation. Times before the start are negative.
    pub(crate) pods: Vec<PodRecord>,
    pub(crate) unplaced: Vec<Unplaced>,
    /// What commitments and capacity reservations take off the bill.
    pub(crate) prepaid: Vec<prepaid::Stretch>,
}

impl History {
    pub(crate) fn new<'a>(start: Timestamp, load_end: Millis, pools: impl Iterator<Item = &'a str>) -> Self {
        Self { start, load_end, pools: pools.map(str::to_owned).collect(), ..Self::default() }
    }

    /// The instances that belong to a pool. The others only lend their room, and are not billed.
    fn own_instances(&self) -> impl Iterator<Item = &InstanceRecord> {
        self.instances.iter().filter(|instance| instance.provisioner.is_some())
    }

    fn pool_of(&self, pod: &PodRecord) -> Option<&str> {
        self.instances[pod.instance?].provisioner.as_deref()
    }
}

/// A workload with pods that the planner found no place for at some time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Unplaced {
    /// Its `namespace/name`.
    pub workload: String,
    /// What blocked them the last time.
    pub reason: UnplacedReason,
    /// The same, for people.
    pub message: Arc<str>,
    /// How many still had no place when the run ended.
    pub pods_at_end: usize,
}

#[derive(Debug, Default)]
pub(crate) struct InstanceRecord {
    pub name: Arc<str>,
    pub provisioner: Option<Arc<str>>,
    pub instance_type: String,
    pub capacity_type: CapacityType,
    /// Whether the input had it, so that it is no launch.
    pub is_inherited: bool,
    /// With its licence, and without its disks.
    pub price: Price,
    pub licence: Price,
    pub disk_price: Price,
    pub allocatable: Resources,
    pub capacity: Resources,
    pub labels: mullion_model::Labels,
    pub created: Millis,
    pub terminated: Option<Millis>,
    pub runs: Vec<Run>,
    /// How often it was started after a stop.
    pub starts: usize,
    /// When the pull of each image began.
    pub pulls: BTreeMap<Arc<str>, Millis>,
}

impl InstanceRecord {
    pub fn become_usable(&mut self, now: Millis) {
        self.runs.last_mut().into_iter().for_each(|run| run.usable = Some(now));
    }

    pub fn terminate(&mut self, now: Millis) {
        self.terminated.get_or_insert(now);
        self.runs.last_mut().into_iter().for_each(|run| _ = run.stopped.get_or_insert(now));
    }

    /// From its launch to its termination.
    fn life(&self) -> (Millis, Millis) {
        (self.created, self.terminated.unwrap_or(self.created))
    }
}

/// One stretch for which an instance runs.
#[derive(Debug)]
pub(crate) struct Run {
    pub started: Millis,
    pub usable: Option<Millis>,
    pub stopped: Option<Millis>,
}

impl Run {
    fn span(&self) -> (Millis, Millis) {
        (self.started, self.stopped.unwrap_or(self.started))
    }
}

#[derive(Debug)]
pub(crate) struct WorkloadRecord {
    pub key: Arc<str>,
    /// Each number of replicas that it has wanted, and since when.
    pub wanted: Vec<(Millis, usize)>,
}

#[derive(Debug)]
pub(crate) struct PodRecord {
    pub serial: u64,
    pub workload: usize,
    /// For a job that had to begin again, the time of its row.
    pub created: Millis,
    /// When this very pod was created.
    pub since: Millis,
    pub instance: Option<usize>,
    pub bound: Option<Millis>,
    pub ready: Option<Millis>,
    /// When it stopped serving. Its grace period follows.
    pub ended: Millis,
    pub end: End,
    /// Thousandths of a core, and bytes.
    pub requests: [i64; 2],
}

impl PodRecord {
    /// How long it took to be ready, if it was made during the run and got so far.
    fn wait(&self) -> Option<Millis> {
        self.ready.filter(|_| self.created >= 0).map(|ready| ready - self.created)
    }
}

/// What ended a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum End {
    Finished,
    /// Its workload, by a scale-down or a rolling update.
    Scaled,
    Evicted,
    Interrupted,
    Open,
}
