//! How calm and how cheap the fleet of `windows-400.yaml` is through a scale-down and a rolling restart.
//!
//! Kubernetes picks the pods of a scale-down at random, so the figures differ from run to run.

use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use mullion_e2e::prelude::*;
use mullion_e2e::process::output;
use mullion_e2e::{Workload, built, checkout};
use serde_json::Value;

/// Three quiet periods.
const SETTLED: Duration = Duration::from_secs(30);

/// Waits until these many pods run, and for a while no Machine has come, gone or been part of a move.
async fn settle(bed: &Bed, pods: usize) -> Result<()> {
    let (mut fleet, mut since) = (Vec::new(), Instant::now());
    while since.elapsed() < SETTLED {
        let (before, began) = (fleet.clone(), Instant::now());
        bed.until("the fleet changes or has settled", || {
            let machines = bed.machines();
            let is_calm = machines.iter().all(|it| it.is_usable() && !it.is_departing());
            fleet = machines.iter().map(|it| it.name().to_owned()).collect();
            if fleet != before || !is_calm || bed.all_pods().iter().any(|pod| pod.is_replica() && !pod.is_healthy()) {
                since = Instant::now();
            }
            fleet != before || since.elapsed().min(began.elapsed()) >= SETTLED
        })
        .await?;
    }
    ensure!(bed.running_replicas().len() == pods, "not all of {pods} pods run");
    Ok(())
}

/// What the fleet costs over a fresh plan for the same pods, and the evictions and launches so far.
async fn figures(bed: &Bed, phase: &str) -> Result<(f64, usize, usize)> {
    let mut plan = Command::new(built("mullion")?);
    plan.env_clear().args(["plan", "--cluster", "-o", "json", "--kubeconfig"]).arg(bed.kubeconfig());
    let plan: Value = serde_json::from_str(&output(plan).await?)?;
    let price = |part: &str| plan["fleet"][part]["hourlyPrice"].as_f64().with_context(|| plan["fleet"].to_string());
    let evictions = bed.evictions().len();
    let (paid, fresh, launches) = (price("inPools")?, price("fresh")?, bed.cloud.launched().len());
    println!("{phase}: ${paid:.2}/h against ${fresh:.2}/h; {evictions} evictions and {launches} launches so far");
    Ok((paid / fresh, evictions, launches))
}

fn main() -> Result<()> {
    Setup::default().controller_stopped().env("DISRUPTION_RECHECK_DELAY", "200ms").run_until_interrupted(async |bed| {
        let mut workload = Workload::read(&checkout().join("test-e2e/workloads/windows-400.yaml"))?;
        for pool in workload.pools.iter_mut().filter(|object| object["kind"] == "Provisioner") {
            pool["spec"]["consolidation"] = json!({"enabled": true, "quietPeriod": "10s"});
        }
        bed.apply(json!([&workload.pools[..], &workload.deployments].concat())).await?;
        let pending = || bed.all_pods().iter().filter(|pod| pod.is_unschedulable()).count();
        bed.until("all pods are pending", || pending() == workload.pods()).await?;
        bed.controller.start()?;
        settle(bed, workload.pods()).await?;
        let (_, before, _) = figures(bed, "from nothing").await?;

        for deployment in &mut workload.deployments {
            let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
            deployment["spec"]["replicas"] = json!((replicas * 6 + 5) / 10);
        }
        bed.apply(json!(workload.deployments)).await?;
        settle(bed, workload.pods()).await?;
        let (ratio, evictions, launches) = figures(bed, "scaled down by 40%").await?;

        for deployment in &mut workload.deployments {
            deployment["spec"]["template"]["metadata"]["annotations"] = json!({"restarted": "true"});
        }
        bed.apply(json!(workload.deployments)).await?;
        settle(bed, workload.pods()).await?;
        let (.., after) = figures(bed, "restarted").await?;
        ensure!(ratio <= 1.1, "the scaled-down fleet is more than 10% above a fresh plan");
        ensure!(evictions - before <= 120, "the scale-down took more than 120 evictions");
        ensure!(after - launches <= 15, "the restart launched more than 15 nodes");
        println!("all aims met");
        Ok(())
    })
}
