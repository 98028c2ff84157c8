//! Holds `mullion plan` under a limit that leaves most pods out to at most five times its time without one.
//!
//!     cargo bench -p mullion --bench limit

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{fs, io};

const MOST_TIMES: f64 = 5.0;
const ROUNDS: usize = 5;

fn main() -> io::Result<ExitCode> {
    // `cargo test --all-targets` runs this too, without optimising it.
    let is_timed = std::env::args().any(|argument| argument == "--bench");
    let (workloads, rounds) = if is_timed { (2000, ROUNDS) } else { (10, 1) };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (free, limited) = (folder.path().join("free.yaml"), folder.path().join("limited.yaml"));
    fs::write(&free, manifests(workloads, ""))?;
    fs::write(&limited, manifests(workloads, &format!("limits: {{resources: {{cpu: {}}}}}", workloads / 2)))?;
    let (mut without, mut with) = (f64::MAX, f64::MAX);
    for _ in 0..rounds {
        (without, with) = (without.min(seconds(&free, 0)?), with.min(seconds(&limited, 3)?));
    }
    println!("{without:.3} s without a limit, {with:.3} s with one: {:.1} times (limit {MOST_TIMES})", with / without);
    Ok(if !is_timed || with <= MOST_TIMES * without { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn seconds(path: &Path, expected_status: i32) -> io::Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mullion"));
    command.arg("plan").arg(path).arg("--zones=us-east-1a,us-east-1b,us-east-1c");
    let started = Instant::now();
    match command.stdout(Stdio::null()).status()? {
        status if status.code() == Some(expected_status) => Ok(started.elapsed().as_secs_f64()),
        status => Err(io::Error::other(format!("mullion plan ended with {status}"))),
    }
}

/// One pool, and so many Deployments of five pods that are spread over zones.
fn manifests(workloads: usize, limits: &str) -> String {
    let mut text = String::new();
    let mut add = |version: &str, kind: &str, name: &str, spec: &str| {
        _ = writeln!(
            text,
            "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
        );
    };
    let template = "amiFamily: AL2023, role: nodes, subnetSelector: {a: b}, securityGroupSelector: {a: b}";
    add("mullion.sh/v1alpha1", "NodeTemplate", "linux", template);
    add("mullion.sh/v1alpha1", "Provisioner", "linux", &format!("providerRef: {{name: linux}}, {limits}"));
    for index in 0..workloads {
        let (name, cpu, memory) =
            (format!("app-{index}"), [50, 100, 250, 500, 1000][index % 5], 128 << (index / 5 % 5));
        let container = format!("{{name: app, resources: {{requests: {{cpu: {cpu}m, memory: {memory}Mi}}}}}}");
        let spread = format!(
            "{{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, \
             labelSelector: {{matchLabels: {{app: {name}}}}}}}"
        );
        let pod = format!("containers: [{container}], topologySpreadConstraints: [{spread}]");
        let spec = format!("replicas: 5, template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}");
        add("apps/v1", "Deployment", &name, &spec);
    }
    text
}
