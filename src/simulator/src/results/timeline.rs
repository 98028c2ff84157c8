//! The history as JSON, for scripts.

use std::collections::BTreeMap;

use mullion_model::CapacityType;
use serde::{Serialize, Serializer};

use super::{End, History, InstanceRecord, PodRecord};
use crate::time::{Millis, SECOND, seconds};

/// Every instance of a pool, and every pod of a workload. Times are seconds from the start.
#[derive(Serialize)]
pub struct Timeline<'a> {
    instances: Vec<Instance<'a>>,
    pods: Vec<Pod<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Instance<'a> {
    name: &'a str,
    provisioner: Option<&'a str>,
    instance_type: &'a str,
    capacity_type: CapacityType,
    created: Seconds,
    terminated: Seconds,
    runs: Vec<Run>,
    pulls: BTreeMap<&'a str, Seconds>,
}

#[derive(Serialize)]
struct Run {
    started: Seconds,
    usable: Option<Seconds>,
    stopped: Seconds,
}

#[derive(Serialize)]
struct Pod<'a> {
    workload: &'a str,
    created: Seconds,
    instance: Option<&'a str>,
    bound: Option<Seconds>,
    ready: Option<Seconds>,
    ended: Seconds,
    end: End,
}

/// What happened before the start is shown at the start.
struct Seconds(Millis);

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.max(0) {
            time if time % SECOND == 0 => serializer.serialize_i64(time / SECOND),
            time => serializer.serialize_f64(seconds(time)),
        }
    }
}

impl History {
    /// What `--timeline` writes.
    pub fn timeline(&self) -> Timeline<'_> {
        let pods = self.pods.iter().map(|pod| self.pod(pod));
        Timeline { instances: self.own_instances().map(instance).collect(), pods: pods.collect() }
    }

    fn pod(&self, pod: &PodRecord) -> Pod<'_> {
        Pod {
            workload: &self.workloads[pod.workload].key,
            created: Seconds(pod.created),
            instance: pod.instance.map(|instance| &*self.instances[instance].name),
            bound: pod.bound.map(Seconds),
            ready: pod.ready.map(Seconds),
            ended: Seconds(pod.ended),
            end: pod.end,
        }
    }
}

fn instance(record: &InstanceRecord) -> Instance<'_> {
    let runs = record.runs.iter().map(|run| Run {
        started: Seconds(run.started),
        usable: run.usable.map(Seconds),
        stopped: Seconds(run.span().1),
    });
    Instance {
        name: &record.name,
        provisioner: record.provisioner.as_deref(),
        instance_type: &record.instance_type,
        capacity_type: record.capacity_type,
        created: Seconds(record.created),
        terminated: Seconds(record.life().1),
        runs: runs.collect(),
        pulls: record.pulls.iter().map(|(image, began)| (&**image, Seconds(*began))).collect(),
    }
}
