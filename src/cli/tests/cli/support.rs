//! Runs the binary from the top of the checkout, and writes small manifests for it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const MIXED_FLEET: &str = "docs/examples/mixed-fleet.yaml";
pub const KARPENTER: &str = "docs/examples/karpenter.yaml";
pub const RUNNING_CLUSTER: &str = "docs/examples/running-cluster.yaml";
pub const ON_WINDOWS: &str = "nodeSelector: {kubernetes.io/os: windows}";

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn example(path: &str) -> String {
    std::fs::read_to_string(checkout().join(path)).unwrap()
}

/// `line` is split at spaces. The command can reach no cluster.
pub fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mullion"));
    command.args(line.split_whitespace()).current_dir(checkout()).env_clear().env("KUBECONFIG", "no-such-kubeconfig");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[derive(Debug, PartialEq)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command, stdin: &str) -> Run {
    let mut child = command.spawn().unwrap();
    // A command that is refused does not read its input.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn run(line: &str, stdin: &str) -> Run {
    finish(&mut command(line), stdin)
}

impl Run {
    /// Checks the exit status, and that the words are somewhere in the output.
    #[track_caller]
    pub fn ends(self, status: i32, words: &[&str]) -> Self {
        let lacks = |word: &&str| !self.stdout.contains(word) && !self.stderr.contains(word);
        let (lacking, Self { stdout, stderr, .. }) = (words.iter().copied().find(lacks), &self);
        assert_eq!((self.status, lacking), (Some(status), None), "\n{stdout}\n{stderr}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

/// The JSON plan of some manifests.
#[track_caller]
pub fn plan(flags: &str, manifests: &[&str]) -> Value {
    run(&format!("plan - -o json {flags}"), &manifests.concat()).json()
}

/// One field of each item of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// A Provisioner and its template. It allows the listed `types`, or any if there are none; `more` goes in its spec.
pub fn pool(name: &str, family: &str, types: &str, more: &str) -> String {
    let head = |kind| format!("---\napiVersion: mullion.sh/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: ");
    let listed = format!("requirements: [{{key: node.kubernetes.io/instance-type, operator: In, values: [{types}]}}],");
    let requirements = if types.is_empty() { "" } else { &listed };
    let network = "role: nodes, subnetSelector: {a: b}, securityGroupSelector: {a: b}";
    let provisioner = format!("{{providerRef: {{name: {name}}}, {requirements} {more}}}\n");
    format!("{}{provisioner}{}{{amiFamily: {family}, {network}}}\n", head("Provisioner"), head("NodeTemplate"))
}

fn workload(kind: &str, name: &str, count: &str, requests: &str, spec: &str) -> String {
    let spec = format!("containers: [{{name: main, resources: {{requests: {{{requests}}}}}}}], {spec}");
    let head = format!("apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}}}");
    format!("---\n{head}\nspec: {{{count} template: {{spec: {{{spec}}}}}}}\n")
}

/// A Deployment named `app`.
pub fn app(replicas: u32, requests: &str, spec: &str) -> String {
    workload("Deployment", "app", &format!("replicas: {replicas},"), requests, spec)
}

/// A DaemonSet named `agent`.
pub fn agent(requests: &str, spec: &str) -> String {
    workload("DaemonSet", "agent", "", requests, spec)
}

pub fn commitment(name: &str, spec: &str) -> String {
    format!("---\napiVersion: mullion.sh/v1alpha1\nkind: Commitment\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

fn of_type(name: &str) -> String {
    format!("requirements: [{{key: node.kubernetes.io/instance-type, operator: In, values: [{name}]}}]")
}

pub fn reserved_instances(name: &str, count: u32, instance_type: &str) -> String {
    commitment(name, &format!("instances: {count}, {}", of_type(instance_type)))
}

pub fn price_overlay(instance_type: &str, spec: &str) -> String {
    let spec = format!("{{{}, {spec}}}", of_type(instance_type));
    format!("---\n{{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {{name: deal}}, spec: {spec}}}\n")
}

/// A [`pool`] with `optimizeCpus`.
pub fn optimizing(pool: &str) -> String {
    pool.replace("amiFamily:", "optimizeCpus: true, amiFamily:")
}

/// A pool of m5.xlarge and m5a.xlarge that selects a reservation for the first. `status` adds to what is known of it.
pub fn reserving(status: Option<&str>) -> String {
    let allowed = "requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [reserved, on-demand]}, ";
    let pool = pool("linux", "AL2023", "m5.xlarge, m5a.xlarge", "").replace("requirements: [", allowed);
    let known = "id: cr-01, instanceType: m5.xlarge, availabilityZone: us-east-1a";
    let status = status.map(|more| format!("status: {{capacityReservations: [{{{known}, {more}}}]}}\n"));
    pool.replace("amiFamily:", "capacityReservationSelectorTerms: [{id: cr-01}], amiFamily:")
        + &status.unwrap_or_default()
}
