//! The simulated cluster and cloud. They follow the rules of Kubernetes and EC2, and know nothing of Mullion's plans.

mod api;
mod budgets;
mod cloud;
mod kubelet;
mod nodes;
mod pods;
mod power;
mod scheduler;
mod start;
mod template;
mod volumes;
mod workloads;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use mullion_api::load::Change;
use mullion_api::{Machine, NodeTemplate, Provisioner};
use mullion_reconcile::effect::MachineEdit;
use mullion_reconcile::event::Failure;

use self::api::{Api, Store};
use self::budgets::Budgets;
use self::cloud::{Cloud, InstanceId};
use self::nodes::Nodes;
use self::pods::{PodId, Pods};
use self::scheduler::Scheduler;
pub(crate) use self::start::definitions;
use self::template::Templates;
use self::volumes::Volumes;
use self::workloads::{DaemonSet, Workload};
use crate::results::{End, History, Unplaced};
use crate::scenario::Assumptions;
use crate::time::{Agenda, Clock, DAY, Millis, millis};

/// After the last row, jobs that remain are given up once none has finished for this long beyond the longest's duration.
const PATIENCE: Millis = DAY;

/// Something that takes time, and is now over.
enum Happening {
    Booted(InstanceId),
    Pulled(InstanceId, Arc<str>),
    JobFinished(PodId),
    PodStopped(PodId),
    SpotWarning(InstanceId),
    SpotReclaimed(InstanceId),
}

pub(crate) struct World {
    pub clock: Clock,
    pub api: Api,
    pub cloud: Cloud,
    pub provisioners: Store<Provisioner>,
    pub templates: Store<NodeTemplate>,
    pub machines: Store<Machine>,
    assumptions: Assumptions,
    agenda: Agenda<Happening>,
    nodes: Nodes,
    pods: Pods,
    pod_templates: Templates,
    scheduler: Scheduler,
    budgets: Budgets,
    volumes: Volumes,
    workloads: Vec<Workload>,
    /// The workloads whose controllers have something to look at.
    unsynced: BTreeSet<usize>,
    /// Those whose Deployments may have changed.
    unpublished: BTreeSet<usize>,
    daemon_sets: Vec<DaemonSet>,
    /// The load's rows that are yet to come, each with its workload.
    rows: VecDeque<(Millis, usize, Change)>,
    jobs: Jobs,
    history: History,
}

/// What decides when a run with jobs is over.
#[derive(Default)]
struct Jobs {
    unfinished: usize,
    longest: Millis,
    last_finish: Millis,
}

impl World {
    /// The time of the load's last row.
    pub fn load_end(&self) -> Millis {
        self.history.load_end
    }

    /// Moves on to the next thing that happens, or to `deadline` if that is sooner. Says whether the run goes on.
    pub fn advance(&mut self, deadline: Option<Millis>) -> bool {
        let end = match self.jobs.unfinished {
            0 => self.load_end(),
            _ => self.load_end().max(self.jobs.last_finish) + self.jobs.longest + PATIENCE,
        };
        if self.clock.now >= end {
            return false;
        }
        let due = [deadline, self.agenda.next(), self.rows.front().map(|(at, ..)| *at)];
        self.clock.now = due.into_iter().flatten().fold(end, Millis::min);
        true
    }

    /// Lets everything happen that is due by now, with all that follows from it at once.
    pub fn settle(&mut self) {
        loop {
            if let Some(happening) = self.agenda.take_due(self.clock.now) {
                self.happen(happening);
            } else if let Some((_, workload, change)) = self.rows.pop_front_if(|(at, ..)| *at <= self.clock.now) {
                self.play(workload, change);
            } else if let Some(workload) = self.unsynced.pop_first() {
                self.sync(workload);
            } else if !self.schedule() {
                break;
            }
        }
        self.pods.publish(&self.nodes, &mut self.api, self.clock);
        self.budgets.publish(&self.workloads, &mut self.api);
        self.publish_deployments();
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Booted(instance) => self.register(instance),
            Happening::Pulled(instance, image) => self.finish_pull(instance, image),
            Happening::JobFinished(pod) => self.finish_job(pod),
            Happening::PodStopped(pod) => self.remove_pod(pod),
            Happening::SpotWarning(instance) => self.warn_of_reclaim(instance),
            Happening::SpotReclaimed(instance) => self.reclaim(instance),
        }
    }

    fn play(&mut self, index: usize, change: Change) {
        let (workload, now) = (&mut self.workloads[index], self.clock.now);
        match change {
            Change::Scale(replicas) => workload.scale(replicas, now),
            Change::Restart(image) => workload.restart(image, &mut self.pod_templates),
            Change::Job(duration) => {
                workload.add_job(now, millis(duration));
                self.jobs.unfinished += 1;
                self.jobs.longest = self.jobs.longest.max(millis(duration));
            }
        }
        self.unsynced.insert(index);
    }

    /// Edits the latest version of a Machine.
    pub fn edit_machine(&mut self, machine: &Machine, edit: &MachineEdit) -> Result<(), Failure> {
        let now = self.clock.today();
        self.machines.update(&machine.metadata, &mut self.api, |machine| edit.apply(machine, now))
    }

    /// Ends whatever is still there.
    pub fn into_history(mut self, mut unplaced: Vec<Unplaced>) -> History {
        for entry in &mut unplaced {
            let pending = self.scheduler.queued().filter_map(|id| self.pods.get(id)?.workload);
            let pending = pending.filter(|workload| *self.workloads[*workload].key == entry.workload);
            entry.pods_at_end = entry.pods_at_end.min(pending.count());
        }
        self.pods.ids().into_iter().for_each(|pod| self.record_end(pod, End::Open));
        self.history.pods.sort_by_key(|pod| pod.serial);
        History {
            end: self.clock.now,
            instances: self.cloud.into_records(self.clock.now),
            workloads: self.workloads.into_iter().map(Workload::into_record).collect(),
            unplaced,
            ..self.history
        }
    }
}
