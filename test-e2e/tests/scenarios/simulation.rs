//! `mullion simulate`, held to the real control plane and the real Prometheus.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use mullion_e2e::prelude::*;
use mullion_e2e::process::{Port, Process, output, tool};
use mullion_e2e::{Manifest, built, checkout};
use serde_json::Value;

const BOOT: Duration = Duration::from_secs(5);
/// Seconds from the start, a Deployment, and its replicas. A row without them is a restart.
const LOAD: [(u64, &str, Option<u32>); 7] = [
    (0, "batch", Some(4)),
    (0, "web", Some(12)),
    (25, "batch", Some(8)),
    (25, "web", Some(24)),
    (55, "batch", Some(0)),
    (140, "web", None),
    (160, "batch", Some(0)),
];

async fn simulate(folder: &Path, arguments: &[&str]) -> Result<Value> {
    let mut command = Command::new(built("mullion")?);
    command.current_dir(folder).env_clear().args(["simulate", "-o", "json"]).args(arguments);
    Ok(serde_json::from_str(&output(command).await?)?)
}

fn save(folder: &Path, manifests: &[&dyn Manifest]) -> Result<()> {
    let items = manifests.iter().map(|manifest| manifest.objects()).collect::<Result<Vec<_>>>()?.concat();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    Ok(std::fs::write(folder.join("cluster.json"), list.to_string())?)
}

#[test]
fn node_hours_and_evictions_agree_with_the_bed_within_15_percent() -> Result<()> {
    Setup::default().stock_timings().run(async |bed| {
        // At the default price these moves only just pay, so that a second's difference would decide them.
        let consolidation = json!({"enabled": true, "quietPeriod": "10s", "evictionPrice": "0.01"});
        let policy = json!({"consolidation": consolidation, "budgets": [{"nodes": "100%"}]});
        let pool = Pool::linux().types(&["m5.xlarge"]).provisioner(policy);
        // The bed's pods start and stop at once.
        let app = |name, cpu| {
            App::linux(name).replicas(0).requests(cpu, "1Gi").pod(json!({"terminationGracePeriodSeconds": 0}))
        };
        // A surge pod would get a node or not, as its predecessor stops within the batch or just after it.
        let mut web = app("web", "600m").max_unavailable(6).objects()?;
        web[1]["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 6}});
        let manifests: [&dyn Manifest; 3] = [&pool, &app("batch", "2"), &json!(web)];
        bed.kubelets.all(|node| node.boot = BOOT);
        for manifest in manifests {
            bed.apply(manifest).await?;
        }
        bed.until_pools_ready().await?;

        let (start, mut load) = (Instant::now(), "time,workload,replicas,restart\n".to_owned());
        for (second, name, replicas) in LOAD {
            tokio::time::sleep_until((start + Duration::from_secs(second)).into()).await;
            let restart = json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "true"}}}}});
            match replicas {
                Some(replicas) => bed.scale(name, replicas).await?,
                None => bed.patch("Deployment", name, restart).await?,
            }
            let cell = replicas.map(|replicas| replicas.to_string()).unwrap_or_default();
            writeln!(load, "{second},default/{name},{cell},{}", replicas.is_none())?;
        }
        let (end, launched) = (Instant::now(), bed.cloud.launched());
        let lives = launched.iter().map(|instance| instance.terminated.unwrap_or(end) - instance.launched);
        let node_hours = lives.sum::<Duration>().as_secs_f64() / 3600.0;
        let evictions = bed.evictions().len();

        save(bed.folder(), &manifests)?;
        std::fs::write(bed.folder().join("load.csv"), load)?;
        let boot = format!("--boot-time={}s", BOOT.as_secs());
        let simulated = simulate(bed.folder(), &["cluster.json", "--load=load.csv", &boot, "--pull-time=0s"]).await?;
        for (key, real) in
            [("nodeHours", node_hours), ("evictions", evictions as f64), ("launches", launched.len() as f64)]
        {
            let figure = simulated[key].as_f64().context(key)?;
            println!("{key}: {real:.4} on the bed, {figure:.4} simulated");
            assert!(key == "launches" || (figure / real - 1.0).abs() <= 0.15, "{key}: {real} and {figure}");
        }

        // From the cluster as it now is, with nothing to do, the same nodes run on.
        std::fs::write(bed.folder().join("quiet.csv"), "time,workload,replicas\n3600,default/web,24\n")?;
        let kubeconfig = format!("--kubeconfig={}", bed.kubeconfig().display());
        let quiet = simulate(bed.folder(), &["--cluster", &kubeconfig, "--load=quiet.csv"]).await?;
        assert_eq!([&quiet["launches"], &quiet["podsStarted"], &quiet["evictions"]], [&json!(0); 3], "{quiet}");
        assert!((quiet["nodeHours"].as_f64().context("nodeHours")? - 4.0).abs() < 0.1, "{quiet}");
        Ok(())
    })
}

/// Eight days of kube-state-metrics: `web` has two replicas, and six in the last twelve hours, and `db` has one.
fn metrics(now: i64) -> Result<String> {
    let mut text = String::new();
    for at in (now - 8 * 86_400..=now).step_by(240) {
        let (web, at) = (if at > now - 12 * 3600 { 6 } else { 2 }, at * 1000);
        writeln!(text, r#"kube_deployment_spec_replicas{{namespace="default",deployment="web"}} {web} {at}"#)?;
        writeln!(text, r#"kube_statefulset_replicas{{namespace="default",statefulset="db"}} 1 {at}"#)?;
    }
    Ok(text)
}

#[tokio::test]
async fn the_documented_query_exports_a_week_that_simulate_reads() -> Result<()> {
    let (folder, port) = (tempfile::tempdir()?, Port::reserve()?);
    let (folder, now) = (folder.path(), jiff::Timestamp::now().as_second());
    let (listener, page) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, metrics(now)?);
    // As under the Prometheus Operator, the target has a namespace of its own, which takes the label's name.
    let target = json!({"targets": [listener.local_addr()?], "labels": {"namespace": "monitoring"}});
    let app = axum::Router::new().route("/metrics", axum::routing::get(async move || page));
    tokio::spawn(axum::serve(listener, app).into_future());
    let config =
        json!({"scrape_configs": [{"job_name": "state", "scrape_interval": "5s", "static_configs": [target]}]});
    std::fs::write(folder.join("prometheus.yml"), config.to_string())?;
    let mut prometheus = tool("prometheus")?;
    prometheus.current_dir(folder).arg(format!("--web.listen-address=127.0.0.1:{}", port.number));
    let _prometheus = Process::spawn(&mut prometheus, &folder.join("prometheus.log"))?;

    let mut database = App::linux("db").objects()?;
    database[0]["kind"] = json!("StatefulSet");
    save(folder, &[&Pool::linux().types(&["m5.large"]), &App::linux("web"), &json!(database)])?;
    let page = std::fs::read_to_string(checkout().join("docs/simulation.md"))?;
    let script =
        page.split("```sh\n").filter_map(|rest| rest.split("```").next()).find(|it| it.contains("query_range"));
    let script = script.context("docs/simulation.md has no query")?;
    let deadline = Instant::now() + Duration::from_secs(120);
    let summary = loop {
        let mut export = Command::new("bash");
        export.args(["-ec", script]).current_dir(folder).env("no_proxy", "127.0.0.1");
        export.env("PROMETHEUS", format!("http://127.0.0.1:{}", port.number));
        let run = async { output(export).await.and(simulate(folder, &["cluster.json", "--load=week.json"]).await) };
        match run.await {
            Ok(summary) => break summary,
            Err(error) if Instant::now() > deadline => return Err(error),
            // Prometheus has yet to start, or to scrape.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    };
    assert_eq!((&summary["seconds"], &summary["podsStarted"]), (&json!(604_800.0), &json!(7)), "{summary}");
    Ok(())
}
