use std::collections::BTreeSet;

use mullion_e2e::checkout;
use mullion_e2e::prelude::*;
use mullion_e2e::process::{Port, Process, tool};
use serde_json::Value;

use super::read;
use crate::unused_nodes::cordon_linux_nodes_as_they_join;

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("mullion_")).collect()
}

/// Has Prometheus scrape the controller, and evaluate the alert rules and the dashboard's queries.
async fn check_with_prometheus(bed: &Bed) -> Result<()> {
    let (port, folder) = (Port::reserve()?, bed.folder());
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [checkout().join("charts/mullion/monitoring/alerts.yaml")],
        "scrape_configs": [{"job_name": "mullion", "static_configs": [{"targets": [format!("127.0.0.1:{}", bed.controller.port())]}]}],
    });
    std::fs::write(folder.join("prometheus.yml"), config.to_string())?;
    let mut command = tool("prometheus")?;
    command.current_dir(folder).arg(format!("--web.listen-address=127.0.0.1:{}", port.number));
    let _prometheus = Process::spawn(&mut command, &folder.join("prometheus.log"))?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let ask = async |path: &str, query: &str| {
        let url = reqwest::Url::parse_with_params(
            &format!("http://127.0.0.1:{}/api/v1/{path}", port.number),
            [("query", query)],
        )?;
        let reply: Value = client.get(url).send().await?.json().await?;
        anyhow::ensure!(reply["status"] == "success", "{query}: {reply}");
        Ok(reply["data"].clone())
    };

    let dashboard: Value = serde_json::from_str(&read("charts/mullion/monitoring/dashboard.json")?)?;
    let panels = dashboard["panels"].as_array().context("no panels")?;
    let targets = panels.iter().flat_map(|panel| panel["targets"].as_array()).flatten();
    let queries = targets.filter_map(|target| target["expr"].as_str());
    let queries: Vec<_> = queries.map(|it| it.replace("$__range", "1h").replace("$__rate_interval", "1m")).collect();
    assert!(queries.len() > 10);
    let all_work = bed.eventually("every rule and query has a result", async || {
        let groups = ask("rules", "").await?;
        let rules = groups["groups"][0]["rules"].as_array().context("no rules")?;
        anyhow::ensure!(rules.iter().all(|rule| rule["health"] == "ok"), "{groups}");
        let state = |name: &str| rules.iter().find(|rule| rule["name"] == name).map(|rule| rule["state"].clone());
        for (name, expected) in [
            ("MullionLaunchesFailing", "firing"),
            ("MullionPodsUnplaced", "pending"),
            ("MullionHasNoLeader", "inactive"),
        ] {
            anyhow::ensure!(state(name) == Some(json!(expected)), "{name} is not {expected}");
        }
        for query in &queries {
            let is_empty = ask("query", query).await?["result"] == json!([]);
            anyhow::ensure!(!is_empty || query.ends_with("> 0"), "nothing for {query}");
        }
        Ok(true)
    });
    all_work.await
}

#[test]
fn every_metric_that_is_named_is_exported_and_the_alerts_and_the_dashboard_evaluate() -> Result<()> {
    Setup::default().interruptions().run(async |bed| {
        bed.cloud.fail("CreateFleet", Fault::Throttle, 1);
        let held =
            json!({"limits": {"resources": {"cpu": "100"}}, "ttlSecondsUntilExpired": 1, "budgets": [{"nodes": 0}]});
        bed.apply(Pool::windows().provisioner(held)).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.apply(App::windows("huge", BUILD_2022).requests("9000", "1Gi")).await?;
        let pod = bed.until_running("iis", 1).await?.remove(0);
        bed.cloud.notify(bed.node_of(&pod)?.name(), Notice::SpotWarning)?;
        bed.kubelets.rule(|instance, node| node.joins = instance.tag(names::PROVISIONER) != Some("linux"));
        cordon_linux_nodes_as_they_join(bed).await?;
        bed.apply(Pool::new("cordoned", "AL2023")).await?;
        bed.apply(App::linux("misfit").select(names::PROVISIONER, "cordoned")).await?;
        bed.apply(Pool::linux().template(json!({"registrationTimeout": "1s"}))).await?;
        bed.apply(App::linux("web").select(names::PROVISIONER, "linux")).await?;
        bed.until("a node is blocked", || bed.has_event("DisruptionBlocked", "")).await?;
        bed.cloud.with(|account| account.zone(ZONES[2]).shifted = true);

        let files =
            ["charts/mullion/monitoring/dashboard.json", "charts/mullion/monitoring/alerts.yaml", "docs/operations.md"];
        let named = files.map(read).into_iter().collect::<Result<String>>()?;
        let mut missing = metric_names(&named);
        assert!(missing.len() > 15);
        let all_seen = bed.eventually("every metric has had a sample", async || {
            let text = bed.controller.get("/metrics").await?;
            let samples: String = text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
            let exported = metric_names(&samples);
            missing.retain(|name| !exported.contains(name) && !exported.contains(&*format!("{name}_count")));
            anyhow::ensure!(missing.is_empty(), "missing: {missing:?}");
            Ok(true)
        });
        all_seen.await?;
        check_with_prometheus(bed).await?;

        let text = bed.controller.get("/metrics").await?;
        assert!(text.contains(&format!(r#"mullion_boot_duration_seconds_count{{os="windows",build="{BUILD_2022}"}}"#)));
        let log = bed.controller.log();
        for instance in bed.cloud.launched() {
            assert!(!text.contains(&instance.id) && !text.contains(&instance.node_name), "a label is unbounded");
        }
        assert!(!log.contains("Start-EKSBootstrap") && !log.contains("dummy"), "user data or a key was logged");
        bed.scale("web", 0).await
    })
}
