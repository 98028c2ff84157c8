//! `mullion simulate`.

mod cloud;
mod loads;
mod prepaid;
mod results;
mod scheduling;
mod warm_pools;
mod workloads;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// A folder with `cluster.yaml` and `load.csv`, from which the command runs.
struct Folder(TempDir);

impl Folder {
    fn new(manifests: &[&str], load: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("cluster.yaml", manifests.concat());
        folder.write("load.csv", load);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, flags: &str) -> Run {
        let line = format!("simulate cluster.yaml --load load.csv --zones us-east-1a,us-east-1b {flags}");
        finish(command(&line).current_dir(self.0.path()), "")
    }
}

struct Played {
    summary: Value,
    timeline: Value,
}

/// Plays rows of `time,workload,replicas,duration,restart,image`, which are parted by spaces.
#[track_caller]
fn play(flags: &str, manifests: &[&str], rows: &str) -> Played {
    let load = format!("time,workload,replicas,duration,restart,image\n{}", rows.replace(' ', "\n"));
    let folder = Folder::new(manifests, &load);
    let summary = folder.run(&format!("-o json --timeline timeline.json {flags}")).json();
    Played { summary, timeline: serde_json::from_str(&folder.read("timeline.json")).unwrap() }
}

impl Played {
    fn instances(&self) -> &[Value] {
        self.timeline["instances"].as_array().unwrap()
    }

    /// The pods of `default/<name>`, in the order of their creation.
    fn pods(&self, name: &str) -> Vec<&Value> {
        let pods = self.timeline["pods"].as_array().unwrap().iter();
        pods.filter(|pod| pod["workload"] == format!("default/{name}")).collect()
    }

    /// One field of each of those, as text.
    fn each(&self, name: &str, field: &str) -> Vec<String> {
        self.pods(name).iter().map(|pod| pod[field].to_string().replace('"', "")).collect()
    }

    /// The fewest and the most of them that are ready at any moment from this second on.
    fn ready_range(&self, name: &str, from: u64) -> (usize, usize) {
        let (pods, end) = (self.pods(name), self.summary["seconds"].as_f64().unwrap() as u64);
        let is_ready =
            |pod: &Value, at| pod["ready"].as_f64().is_some_and(|ready| ready <= at && at < number(&pod["ended"]));
        let counts = (from..end).map(|at| pods.iter().filter(|pod| is_ready(pod, at as f64)).count());
        (counts.clone().min().unwrap(), counts.max().unwrap())
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn linux(more: &str) -> String {
    pool("linux", "AL2023", "m5.large", more)
}

/// A workload whose pods have the label `app: <name>` and the image `<name>`. `more` goes in its spec.
fn workload(kind: &str, name: &str, cpu: &str, more: &str, pod: &str) -> String {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let pod = format!("containers: [{{name: main, image: {name}, resources: {{requests: {{cpu: {cpu}}}}}}}], {pod}");
    let template = format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}");
    format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{template}, {more}}}}}\n")
}

fn deployment(name: &str, cpu: &str) -> String {
    workload("Deployment", name, cpu, "", "")
}

/// A node with four cores in us-east-1 that belongs to no pool, unless its labels say so.
fn node(name: &str, zone: char, labels: &str) -> String {
    let labels = format!("kubernetes.io/os: linux, topology.kubernetes.io/zone: us-east-1{zone}, {labels}");
    let status = "{allocatable: {cpu: 4, memory: 16Gi, pods: 110}}";
    format!("---\n{{apiVersion: v1, kind: Node, metadata: {{name: {name}, labels: {{{labels}}}}}, status: {status}}}\n")
}

/// A running pod of the Deployment `app`, as a dump has it. `metadata` adds to its own.
fn running(app: &str, name: &str, node: &str, metadata: &str) -> String {
    let owner = format!("{{apiVersion: apps/v1, kind: ReplicaSet, name: {app}-5f7c, uid: a, controller: true}}");
    let labels = format!("labels: {{app: {app}, pod-template-hash: 5f7c}}");
    let metadata = format!("name: {name}, {labels}, ownerReferences: [{owner}], {metadata}");
    let spec =
        format!("nodeName: {node}, containers: [{{name: main, image: {app}, resources: {{requests: {{cpu: 500m}}}}}}]");
    format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
}
