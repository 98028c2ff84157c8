//! The planner against kube-scheduler: planned nodes are created as they are, and each pod must be bound to its own.
//!
//! `SEEDS=100..200` tries other seeds than the usual ones, as it does for the planner's property tests.

mod generate;
mod hostname_spread;

use std::ops::Range;
use std::process::Command;

use anyhow::ensure;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{DeleteParams, ListParams, PostParams};
use mullion_e2e::built;
use mullion_e2e::prelude::*;
use serde_json::{Value, from_value};

/// Pins pods to their nodes. An affinity would also hide the other nodes from their spread constraints.
const PIN: &str = "test.mullion.sh/pin";

fn seeds() -> Result<Range<u64>> {
    let text = std::env::var("SEEDS").unwrap_or_else(|_| "0..12".to_owned());
    let (from, to) = text.split_once("..").context("SEEDS must look like 100..200")?;
    Ok(from.parse()?..to.parse()?)
}

#[test]
fn kube_scheduler_accepts_every_placement_of_random_constrained_workloads() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        let (mut placed, mut unplaced) = (0, 0);
        for seed in seeds()? {
            let objects = generate::objects(seed)?;
            let plan = plan(bed, &objects)?;
            placed += confirm(bed, &objects, &plan)
                .await
                .with_context(|| format!("seed {seed}: {plan}\n{}", json!(objects)))?;
            unplaced += list(&plan["unplaced"]).len();
            clear(bed, &objects).await?;
        }
        println!("kube-scheduler confirmed {placed} placements; {unplaced} pods had none");
        assert!(placed > 3 * unplaced, "too few pods were placed to prove anything");
        Ok(())
    })
}

fn plan(bed: &Bed, objects: &[Value]) -> Result<Value> {
    let file = bed.folder().join("workload.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
    let done =
        Command::new(built("mullion")?).args(["plan", "-o", "json", "--zones", &ZONES.join(",")]).arg(file).output()?;
    ensure!(matches!(done.status.code(), Some(0 | 3)), "{}", String::from_utf8_lossy(&done.stderr));
    Ok(serde_json::from_slice(&done.stdout)?)
}

/// Returns the number of pods that were bound as planned.
async fn confirm(bed: &Bed, objects: &[Value], plan: &Value) -> Result<usize> {
    let planned: Vec<_> = list(&plan["nodes"]).iter().zip((0..).map(|index| format!("node-{index}"))).collect();
    open_nodes(bed, &planned).await?;
    // Each node is of one OS, and so is due the pod of just one DaemonSet.
    bed.apply(json!(daemon_sets(objects).collect::<Vec<_>>())).await?;
    let placements = create_pods(bed, objects, &planned).await?;
    bed.until("every pod is bound", || bound(bed) == placements + planned.len()).await?;
    Ok(placements)
}

async fn open_nodes(bed: &Bed, planned: &[(&Value, String)]) -> Result<()> {
    for (node, name) in planned {
        Api::<Node>::all(bed.client()).create(&PostParams::default(), &node_object(node, name)?).await?;
    }
    let all_open = || {
        let open = Vec::from_iter(bed.nodes().into_iter().filter(|it| !it.has_taint("node.kubernetes.io/not-ready")));
        planned.iter().all(|(_, name)| open.iter().any(|node| node.metadata.name.as_ref() == Some(name)))
    };
    bed.until("the nodes are open", all_open).await
}

/// Creates each planned pod, pinned to its node, and returns their number.
async fn create_pods(bed: &Bed, objects: &[Value], planned: &[(&Value, String)]) -> Result<usize> {
    let (pods, mut count) = (Api::<Pod>::default_namespaced(bed.client()), 0);
    for (node, name) in planned {
        for pod in list(&node["pods"]).iter().filter_map(|pod| pod.as_str()?.strip_prefix("default/")) {
            pods.create(&PostParams::default(), &pod_object(objects, pod, name)?).await?;
            count += 1;
        }
    }
    Ok(count)
}

fn bound(bed: &Bed) -> usize {
    bed.all_pods().iter().filter(|pod| pod.node().is_some()).count()
}

fn node_object(planned: &Value, name: &str) -> Result<Node> {
    let mut labels = planned["labels"].clone();
    labels[names::HOSTNAME] = json!(name);
    let mut taints = vec![json!({"key": PIN, "value": name, "effect": "NoSchedule"})];
    if planned["provisioner"] == "windows" {
        taints.push(json!({"key": "os", "value": "windows", "effect": "NoSchedule"}));
    }
    let (room, ready) = (&planned["allocatable"], json!({"type": "Ready", "status": "True"}));
    let status = json!({"capacity": room, "allocatable": room, "conditions": [ready]});
    Ok(from_value(json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": status}))?)
}

fn pod_object(objects: &[Value], name: &str, node: &str) -> Result<Pod> {
    let app = name.rsplit_once('-').context("a pod's name has no index")?.0;
    let deployment =
        objects.iter().find(|object| object["metadata"]["name"] == app).context("a pod has no Deployment")?;
    let mut pod = deployment["spec"]["template"].clone();
    pod["metadata"]["name"] = json!(name);
    let pin = json!({"key": PIN, "value": node, "effect": "NoSchedule"});
    pod["spec"]["tolerations"] = json!([list(&pod["spec"]["tolerations"]), &[pin]].concat());
    Ok(from_value(pod)?)
}

async fn clear(bed: &Bed, objects: &[Value]) -> Result<()> {
    for daemon_set in daemon_sets(objects) {
        bed.delete("DaemonSet", daemon_set["metadata"]["name"].as_str().unwrap_or_default()).await?;
    }
    let (at_once, all) = (DeleteParams::default().grace_period(0), ListParams::default());
    Api::<Node>::all(bed.client()).delete_collection(&at_once, &all).await?;
    let pods = Api::<Pod>::default_namespaced(bed.client());
    bed.eventually("the cluster is empty", async || {
        pods.delete_collection(&at_once, &all).await?;
        Ok(bed.all_pods().is_empty() && bed.nodes().is_empty())
    })
    .await
}

fn daemon_sets(objects: &[Value]) -> impl Iterator<Item = &Value> {
    objects.iter().filter(|object| object["kind"] == "DaemonSet")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
