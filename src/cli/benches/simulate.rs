//! Holds `mullion simulate` to at most fifteen times the time for ten times the pods, or ten times the days.
//!
//!     cargo bench -p mullion --bench simulate

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{fs, io};

const MOST_TIMES: f64 = 15.0;
const MINUTES_A_DAY: u32 = 24 * 60;
const ROUNDS: usize = 3;
/// Each service's name, operating system, CPU and memory, and its mean number of replicas.
const SERVICES: [(&str, &str, &str, &str, f64); 6] = [
    ("storefront", "windows", "500m", "1536Mi", 30.0),
    ("orders", "windows", "1", "2Gi", 15.0),
    ("reports", "windows", "2", "6Gi", 5.0),
    ("gateway", "linux", "250m", "512Mi", 40.0),
    ("search", "linux", "1", "3Gi", 20.0),
    ("cache", "linux", "500m", "4Gi", 10.0),
];

fn main() -> io::Result<ExitCode> {
    // `cargo test --all-targets` runs this too, without optimising it.
    let is_timed = std::env::args().any(|argument| argument == "--bench");
    let (minutes, rounds) = if is_timed { (2 * MINUTES_A_DAY, ROUNDS) } else { (10, 1) };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (cluster, load_file) = (folder.path().join("cluster.yaml"), folder.path().join("load.csv"));
    fs::write(&cluster, manifests())?;
    let cases = [("120 pods for 2 days", 1, 1), ("Ten times the pods", 10, 1), ("Ten times the days", 1, 10)];
    let mut best = [f64::MAX; 3];
    // The cases take turns, so that a slow spell of the machine meets them all.
    for _ in 0..rounds {
        for ((_, size, length), best) in cases.iter().zip(&mut best) {
            fs::write(&load_file, load(*size, length * minutes))?;
            *best = best.min(seconds(&cluster, &load_file)?);
        }
    }
    for ((name, ..), seconds) in cases.iter().zip(best) {
        println!("{name}: {seconds:.2} s, {:.1} times the first (limit {MOST_TIMES})", seconds / best[0]);
    }
    let is_within = !is_timed || best.iter().all(|seconds| *seconds <= MOST_TIMES * best[0]);
    Ok(if is_within { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn seconds(cluster: &Path, load: &Path) -> io::Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mullion"));
    command.arg("simulate").arg(cluster).arg("--load").arg(load).arg("--zones=us-east-1a,us-east-1b,us-east-1c");
    let started = Instant::now();
    match command.stdout(Stdio::null()).status()? {
        status if status.success() => Ok(started.elapsed().as_secs_f64()),
        status => Err(io::Error::other(format!("mullion simulate ended with {status}"))),
    }
}

fn manifests() -> String {
    let object = |version: &str, kind: &str, name: &str, spec: String| {
        format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n")
    };
    let mut text = String::new();
    for (os, family) in [("linux", "AL2023"), ("windows", "Windows2022")] {
        let network = "role: nodes, subnetSelector: {a: b}, securityGroupSelector: {a: b}";
        let pool = format!("providerRef: {{name: {os}}}, consolidation: {{enabled: true}}");
        text += &object("mullion.sh/v1alpha1", "Provisioner", os, pool);
        text += &object("mullion.sh/v1alpha1", "NodeTemplate", os, format!("amiFamily: {family}, {network}"));
    }
    for (name, os, cpu, memory, _) in SERVICES {
        let container =
            format!("{{name: app, image: {name}, resources: {{requests: {{cpu: {cpu}, memory: {memory}}}}}}}");
        let pod = format!("nodeSelector: {{kubernetes.io/os: {os}}}, containers: [{container}]");
        let template = format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}");
        let budget = format!("maxUnavailable: 25%, selector: {{matchLabels: {{app: {name}}}}}");
        text += &object("apps/v1", "Deployment", name, template);
        text += &object("policy/v1", "PodDisruptionBudget", name, budget);
    }
    text
}

/// Every ten minutes each service follows a daily wave, and a faster one that stands in for noise.
fn load(size: u32, minutes: u32) -> String {
    let mut text = "time,workload,replicas\n".to_owned();
    for minute in (0..=minutes).step_by(10) {
        for ((name, .., mean), phase) in SERVICES.iter().zip(1..) {
            let day = std::f64::consts::TAU * f64::from(minute) / f64::from(MINUTES_A_DAY);
            let wave = 1.0 + 0.5 * (day + f64::from(phase) / 4.0).sin() + 0.15 * (day * f64::from(6 + phase)).sin();
            _ = writeln!(text, "{},default/{name},{}", 60 * minute, (f64::from(size) * mean * wave).round());
        }
    }
    text
}
