//! From files to a snapshot.

mod admission;
mod custom;
mod errors;
mod fleet;
mod forms;
mod fuzz;
mod images;
mod limits;
mod prices;
mod requests;
mod rules;
mod scaling;
mod storage;
mod workloads;

use jiff::Timestamp;
use mullion_amifamily::KubernetesVersion;
use mullion_api::manifest::{Diagnostics, Severity};
use mullion_api::offline::{Input, Setting};
use mullion_model::{PodSpec, Snapshot};

use crate::support::MARKET;

const POOL: &str = "\
apiVersion: mullion.sh/v1alpha1
kind: Provisioner
metadata: {name: windows}
spec:
  providerRef: {name: windows}
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}]
---
apiVersion: mullion.sh/v1alpha1
kind: NodeTemplate
metadata: {name: windows}
spec: {amiFamily: Windows2022, role: nodes, subnetSelector: {a: b}, securityGroupSelector: {a: b}}
";

/// What an API server adds to every object's metadata.
const STORED: &str = "uid: 6d1f, resourceVersion: '7'";

fn now() -> Timestamp {
    "2026-01-05T09:00:00Z".parse().unwrap()
}

fn conclude(input: Input) -> (Snapshot, Diagnostics) {
    let setting = Setting { market: &MARKET, kubernetes_version: KubernetesVersion::new(34), prefix_delegation: false };
    input.finish().into_snapshot(&setting)
}

fn load(text: impl AsRef<[u8]>) -> (Snapshot, Diagnostics) {
    let mut input = Input::new(now());
    input.read("in.yaml", text.as_ref());
    conclude(input)
}

#[track_caller]
fn snapshot(text: impl AsRef<[u8]>) -> Snapshot {
    let (snapshot, diagnostics) = load(text);
    assert_eq!(diagnostics.errors, []);
    snapshot
}

fn errors(text: impl AsRef<[u8]>) -> Vec<String> {
    load(text).1.errors.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_one_error(text: impl AsRef<[u8]>, words: &str) {
    let errors = errors(text);
    assert!(errors.len() == 1 && errors[0].contains(words), "wanted {words:?} in {errors:#?}");
}

#[track_caller]
fn warning_codes(text: impl AsRef<[u8]>) -> Vec<String> {
    let Diagnostics { errors, warnings, .. } = load(text).1;
    assert_eq!(errors, []);
    let code = |severity| if let Severity::Warning(code) = severity { Some(code) } else { None };
    warnings.into_iter().filter_map(|warning| code(warning.severity)).collect()
}

/// A document. `metadata` and `rest` are the insides of flow mappings.
fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

/// The inside of a pod's spec, with a container unless it has its own.
fn runnable(spec: &str) -> String {
    let has_containers = spec.starts_with("containers:") || spec.contains(" containers:");
    if has_containers { spec.to_owned() } else { format!("containers: [{{name: main}}], {spec}") }
}

fn pod(metadata: &str, spec: &str) -> String {
    object("v1", "Pod", metadata, &format!("spec: {{{}}}", runnable(spec)))
}

fn template(spec: &str) -> String {
    format!("template: {{metadata: {{labels: {{app: web}}}}, spec: {{{}}}}}", runnable(spec))
}

/// An `apps/v1` workload named `web`.
fn workload(kind: &str, fields: &str, pod_spec: &str) -> String {
    object("apps/v1", kind, "name: web", &format!("spec: {{{}, {fields}}}", template(pod_spec)))
}

/// The spec of the first pod.
#[track_caller]
fn spec_in(text: impl AsRef<[u8]>) -> PodSpec {
    PodSpec::clone(&snapshot(text).pods[0].spec)
}

#[track_caller]
fn spec(pod_spec: &str) -> PodSpec {
    spec_in(pod("name: p, labels: {app: web, tier: front}", pod_spec))
}

#[track_caller]
fn pod_ids(text: impl AsRef<[u8]>) -> Vec<String> {
    let snapshot = snapshot(text);
    let mut ids: Vec<_> = snapshot.pods.iter().filter(|pod| pod.node.is_none()).map(|pod| pod.id()).collect();
    ids.sort();
    ids
}
