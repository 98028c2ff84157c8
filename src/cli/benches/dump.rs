//! Plans a JSON dump of the largest supported cluster, as `kubectl get ... -A -o json` would write it, and holds the
//! whole process to 30 s and 2 GB. Then holds ten times as many PodDisruptionBudgets to 15 times as long.
//!
//!     cargo bench -p mullion --bench dump [-- NODES]

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

const NODES: usize = 5_000;
const PODS_PER_NODE: usize = 30;
const MOST_SECONDS: f64 = 30.0;
const MOST_BYTES: u64 = 2_000_000_000;
const MOST_GROWTH: f64 = 15.0;
const THEN: &str = "2026-01-01T00:00:00Z";

fn main() -> io::Result<ExitCode> {
    // `cargo test --all-targets` runs this too, without optimising it.
    let usual = if std::env::args().any(|argument| argument == "--bench") { NODES } else { 20 };
    let nodes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(usual);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (dump, output) = (folder.path().join("dump.json"), folder.path().join("output"));
    write_dump(&dump, nodes)?;
    println!("{nodes} nodes, {} pods, {} MB of JSON", nodes * PODS_PER_NODE, fs::metadata(&dump)?.len() / 1_000_000);
    let mut is_within = true;
    for (command, format) in [("validate", &[][..]), ("plan", &["-o", "json"])] {
        let mut mullion = Command::new(env!("CARGO_BIN_EXE_mullion"));
        mullion.arg(command).arg(&dump).args(format).args(["--now", "2026-01-05T09:00:00Z"]);
        let (seconds, bytes) = measure(mullion.stdout(File::create(&output)?))?;
        let memory = bytes.map_or("memory not measured on this system".into(), |it| format!("{} MB", it / 1_000_000));
        println!("mullion {command:8} {seconds:5.1} s, {memory}");
        is_within &= seconds < MOST_SECONDS && bytes.is_none_or(|bytes| bytes < MOST_BYTES);
    }
    let plan: Value = serde_json::from_slice(&fs::read(output)?)?;
    let moves = plan["disruptions"].as_array().map_or(0, Vec::len);
    println!("{} nodes read, {} pods pending, {moves} moves", plan["fleet"]["nodes"], plan["fleet"]["pendingPods"]);
    let [few, many] = [nodes / 5, 2 * nodes].map(|count| time_budgets(&dump, count));
    let (few, many) = (few?, many?);
    println!("{} budgets without a status: {many:.2} s, {:.1} times as long as a tenth", 2 * nodes, many / few);
    is_within &= nodes < NODES || many < MOST_GROWTH * few;
    Ok(if is_within && plan["fleet"]["nodes"] == nodes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The seconds that a command takes and, on Linux, its peak resident bytes.
fn measure(command: &mut Command) -> io::Result<(f64, Option<u64>)> {
    let (start, mut child, mut peak) = (Instant::now(), command.spawn()?, None);
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = peak.max(kib.map(|kib: u64| kib << 10));
        match child.try_wait()? {
            Some(status) if status.success() => return Ok((start.elapsed().as_secs_f64(), peak)),
            Some(status) => return Err(io::Error::other(format!("mullion: {status}"))),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}

/// The seconds that it takes to plan so many running pods of one namespace, each with a budget that has no status.
fn time_budgets(path: &Path, count: usize) -> io::Result<f64> {
    let nodes = count.div_ceil(PODS_PER_NODE);
    let guarded = |index: usize| {
        let labels = json!({"app": "db", "instance": format!("db-{index}")});
        let metadata = json!({"name": format!("db-{index}"), "labels": labels});
        let pod = json!({"nodeName": format!("node-{}", index % nodes), "containers": [{"name": "db"}]});
        let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels}});
        [
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}),
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget}),
        ]
    };
    let objects = pool(false).into_iter().chain((0..nodes).map(node)).chain((0..count).flat_map(guarded));
    fs::write(path, Value::from_iter(objects).to_string())?;
    let mut mullion = Command::new(env!("CARGO_BIN_EXE_mullion"));
    Ok(measure(mullion.arg("plan").arg(path).stdout(Stdio::null()))?.0)
}

fn write_dump(path: &Path, nodes: usize) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        api_version: &'static str,
        #[serde(serialize_with = "items")]
        items: usize,
        kind: &'static str,
    }
    fn items<S: serde::Serializer>(nodes: &usize, serializer: S) -> Result<S::Ok, S::Error> {
        let pools = [false, true].into_iter().flat_map(pool);
        let pods = (0..nodes * PODS_PER_NODE).map(|index| pod(index, *nodes));
        serializer.collect_seq(pools.chain((0..*nodes).map(node)).chain(pods))
    }
    let mut file = BufWriter::new(File::create(path)?);
    let kubectl = serde_json::ser::PrettyFormatter::with_indent(b"    ");
    let list = List { api_version: "v1", items: nodes, kind: "List" };
    list.serialize(&mut serde_json::Serializer::with_formatter(&mut file, kubectl))?;
    file.flush()
}

fn os(is_windows: bool) -> &'static str {
    if is_windows { "windows" } else { "linux" }
}

/// Every fifth node runs Windows.
fn is_windows(node: usize) -> bool {
    node.is_multiple_of(5)
}

fn metadata(name: &str, labels: Value) -> Value {
    let uid = "0f8fad5b-d9cb-469f-a165-70867728950e";
    json!({"name": name, "labels": labels, "uid": uid, "resourceVersion": "123456789", "creationTimestamp": THEN})
}

fn conditions(types: &[&str]) -> Vec<Value> {
    types.iter().map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": THEN})).collect()
}

fn pool(is_windows: bool) -> [Value; 2] {
    let name = os(is_windows);
    let object = |kind, spec| json!({"apiVersion": "mullion.sh/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let (family, selector) = (if is_windows { "Windows2022" } else { "AL2023" }, json!({"cluster": "bench"}));
    [
        object("Provisioner", json!({"providerRef": {"name": name}, "consolidation": {"enabled": true}})),
        object(
            "NodeTemplate",
            json!({"amiFamily": family, "role": name, "subnetSelector": selector, "securityGroupSelector": selector}),
        ),
    ]
}

fn node(index: usize) -> Value {
    let (name, os) = (format!("node-{index}"), os(is_windows(index)));
    let mut labels = json!({
        "mullion.sh/provisioner": os, "kubernetes.io/os": os, "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name,
        "node.kubernetes.io/instance-type": "m5.4xlarge", "karpenter.sh/capacity-type": "on-demand",
        "topology.kubernetes.io/zone": format!("us-east-1{}", ["a", "b", "c"][index % 3]),
    });
    let mut room = json!({"cpu": "15500m", "memory": "58000Mi", "pods": "110", "ephemeral-storage": "18Gi"});
    if is_windows(index) {
        labels["node.kubernetes.io/windows-build"] = json!("10.0.20348");
        room["vpc.amazonaws.com/PrivateIPv4Address"] = json!("29");
    }
    let image =
        |index| json!({"names": [format!("registry.example/app@sha256:{index:064}")], "sizeBytes": 123_456_789});
    let status = json!({
        "capacity": room, "allocatable": room, "conditions": conditions(&["Ready"]),
        "images": (0..30).map(image).collect::<Vec<_>>(), "nodeInfo": {"kubeletVersion": "v1.34.1-eks-1"},
    });
    json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata(&name, labels), "spec": {}, "status": status})
}

/// There are as many Deployments as nodes. The last pod of every Windows node would have no address, and is pending.
fn pod(index: usize, nodes: usize) -> Value {
    let (node, slot) = (index / PODS_PER_NODE, index % PODS_PER_NODE);
    let (is_windows, app) = (is_windows(node), (node + 5 * slot) % nodes.next_multiple_of(5));
    let mut requests =
        json!({"cpu": format!("{}m", 100 + app % 41 * 10), "memory": format!("{}Mi", 256 + app % 37 * 32)});
    if is_windows {
        requests["vpc.amazonaws.com/PrivateIPv4Address"] = json!("1");
    }
    let mounts =
        json!([{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]);
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "failureThreshold": 3});
    let env: Vec<_> =
        (0..8).map(|it| json!({"name": format!("SETTING_{it}"), "value": format!("value-{app}")})).collect();
    let image = format!("registry.example/app-{app}:1.0");
    let tolerate = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]);
    let mut spec = json!({
        "nodeSelector": {"kubernetes.io/os": os(is_windows)}, "priority": 0, "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "serviceAccountName": "default",
        "tolerations": [tolerate("node.kubernetes.io/not-ready"), tolerate("node.kubernetes.io/unreachable")],
        "volumes": [{"name": "token", "projected": {"defaultMode": 420, "sources": sources}}],
        "containers": [{
            "name": "app", "image": image, "env": env, "volumeMounts": mounts, "livenessProbe": probe, "readinessProbe": probe,
            "ports": [{"containerPort": 8080, "protocol": "TCP"}], "resources": {"requests": requests, "limits": requests},
        }],
    });
    let mut status = json!({"phase": "Pending"});
    if !is_windows || slot + 1 < PODS_PER_NODE {
        spec["nodeName"] = json!(format!("node-{node}"));
        status = json!({
            "phase": "Running", "startTime": THEN, "hostIP": "10.0.0.1", "podIP": "10.0.0.2", "qosClass": "Guaranteed",
            "conditions": conditions(&["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]),
            "containerStatuses": [{
                "name": "app", "image": image, "containerID": format!("containerd://{index:064}"), "ready": true,
                "restartCount": 0, "state": {"running": {"startedAt": THEN}}, "volumeMounts": mounts,
                "allocatedResources": requests, "resources": {"requests": requests, "limits": requests},
            }],
        });
    }
    let mut metadata =
        metadata(&format!("app-{app}-5f7c-{index}"), json!({"app": format!("app-{app}"), "pod-template-hash": "5f7c"}));
    metadata["namespace"] = json!(format!("team-{}", app % 100));
    metadata["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("app-{app}-5f7c"), "controller": true}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status})
}
