//! `mullion plan --cluster` and `mullion status` against the real API server.

use std::path::{Path, PathBuf};
use std::process::Command;

use mullion_e2e::prelude::*;
use mullion_e2e::{Manifest, RELEASE, built};
use serde_json::Value;

/// The kinds that a dump needs.
const DUMPED: &str = "nodes,pods,daemonsets,pdb,pvc,pv,storageclasses,csinodes,namespaces,limitranges,runtimeclasses,\
    provisioners.mullion.sh,nodetemplates,machines.mullion.sh,commitments.mullion.sh";
/// Long after every quiet period, and before any expiry.
const LATER: &str = "--now=2100-01-01T00:00:00Z";

/// The exit status, the JSON and the complaint of `mullion ARGUMENTS -o json`.
async fn mullion(kubeconfig: &Path, arguments: &[&str]) -> Result<(Option<i32>, Value, String)> {
    let mut command = Command::new(built("mullion")?);
    command.args(arguments).args(["-o", "json", LATER]).env_clear().env("KUBECONFIG", kubeconfig);
    // As behind a company's proxy, which the cluster is exempt from.
    command.env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "127.0.0.1");
    let done = tokio::process::Command::from(command).output().await?;
    let json = serde_json::from_slice(&done.stdout).unwrap_or_default();
    Ok((done.status.code(), json, String::from_utf8_lossy(&done.stderr).into_owned()))
}

/// A kubeconfig for a service account that may list these resources, and do nothing else.
async fn reader(bed: &Bed, name: &str, resources: &[&str]) -> Result<PathBuf> {
    let rbac = "rbac.authorization.k8s.io";
    let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["list"]});
    bed.apply(json!([
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": RELEASE}},
        {"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]},
        {"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
         "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
         "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": RELEASE}]},
    ]))
    .await?;
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": bed.url(), "certificate-authority": bed.certificate_file()}}],
        "users": [{"name": name, "user": {"token": bed.token(name, None).await?}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    });
    let path = bed.folder().join(format!("{name}.kubeconfig"));
    std::fs::write(&path, config.to_string())?;
    let account = format!("--as=system:serviceaccount:{RELEASE}:{name}");
    let may_list = async || Ok(bed.kubectl(&["auth", "can-i", "list", "nodes", &account]).await.is_ok());
    bed.eventually("the role is in force", may_list).await?;
    Ok(path)
}

fn save(bed: &Bed, name: &str, text: &str) -> Result<String> {
    let path = bed.folder().join(name);
    std::fs::write(&path, text)?;
    Ok(path.display().to_string())
}

#[test]
fn a_cluster_is_planned_by_listing_alone_as_its_dump_is_and_as_the_controller_then_does() -> Result<()> {
    scenario(async |bed| {
        let limits = json!({"limits": {"resources": {"cpu": "4"}}, "drift": {"enabled": true}});
        let pool = Pool::windows().types(&["m5.large"]).provisioner(limits);
        bed.apply(&pool).await?;
        bed.apply(App::windows("iis", BUILD_2022).requests("1", "1Gi").max_unavailable(2)).await?;
        bed.until_running("iis", 1).await?;
        bed.until_nodes_open().await?;
        bed.controller.kill();
        bed.scale("iis", 3).await?;
        bed.until("two more pods wait", || bed.pods("iis").len() == 3).await?;

        let kubeconfig = reader(bed, "lister", &["*"]).await?;
        let (status, plan, complaint) = mullion(&kubeconfig, &["plan", "--cluster"]).await?;
        assert_eq!(status, Some(3), "{plan:#} {complaint}");
        assert_eq!(json!([plan["fleet"]["pendingPods"], plan["fleet"]["inPools"]["nodes"]]), json!([2, 1]));
        assert_eq!(json!([plan["hourlyPrice"], plan["unplaced"][0]["reason"]]), json!([0.188, "LimitExceeded"]));

        for format in ["json", "yaml"] {
            let dump = save(bed, "dump", &bed.kubectl(&["get", DUMPED, "-A", "-o", format]).await?)?;
            assert_eq!(
                mullion(&kubeconfig, &["plan", &dump]).await?,
                (status, plan.clone(), String::new()),
                "{format}"
            );
        }

        bed.controller.start()?;
        let two_running = || Some(bed.running("iis")).filter(|pods| pods.len() == 2 && bed.nodes().len() == 2);
        let pods = bed.until_some("a second pod runs", two_running).await?;
        let planned = &plan["nodes"][0];
        let pod = pods.iter().find(|pod| planned["pods"][0] == format!("default/{}", pod.name()));
        let node = bed.node_of(pod.context("the planned pod is not the one that runs")?)?;
        assert_eq!(node.label(names::INSTANCE_TYPE), planned["instanceType"]);

        bed.until_nodes_open().await?;
        let (status, report, _) = mullion(&kubeconfig, &["status"]).await?;
        let row = &report["provisioners"][0];
        let paid: f64 = bed.cloud.launched().iter().map(|instance| instance.hourly_price()).sum();
        assert_eq!(json!([status, row["name"], row["ready"], row["nodes"]]), json!([0, "windows", true, 2]));
        assert!((row["hourlyPrice"].as_f64().context("no price")? - paid).abs() < 1e-6, "{row}");
        assert_eq!(json!([row["blockers"][0]["code"], report["pendingPods"]]), json!(["LimitReached", 1]));

        let drifts = async |pool: Pool| {
            let what_if = save(bed, "pool.json", &json!(pool.objects()?).to_string())?;
            let (_, plan, _) = mullion(&kubeconfig, &["plan", "--cluster", &what_if]).await?;
            anyhow::Ok(plan.to_string().contains("NodeTemplate windows has changed"))
        };
        bed.scale("iis", 2).await?;
        bed.until_running("iis", 2).await?;
        bed.until_nodes_open().await?;
        bed.controller.kill();
        let pool = pool.provisioner(json!({"limits": null}));
        assert!(!drifts(pool.clone()).await?);
        assert!(drifts(pool.template(json!({"userData": "Write-Host patched"}))).await?);
        Ok(())
    })
}

#[test]
fn what_ifs_scale_a_clusters_workloads_and_show_the_drift_of_another_edition() -> Result<()> {
    scenario(async |bed| {
        let pool = Pool::windows().types(&["m5.large"]).provisioner(json!({"drift": {"enabled": true}}));
        bed.apply(&pool).await?;
        bed.apply(App::windows("iis", BUILD_2022).requests("1", "1Gi")).await?;
        bed.until_running("iis", 1).await?;
        bed.until_nodes_open().await?;
        bed.controller.kill();
        bed.apply(json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "iis", "namespace": "default"},
            "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "iis"}, "maxReplicas": 4},
        }))
        .await?;

        let kubeconfig = reader(bed, "lister", &["*"]).await?;
        let plan = async |more: &str| {
            let (status, plan, complaint) = mullion(&kubeconfig, &["plan", "--cluster", more]).await?;
            anyhow::ensure!(status == Some(0), "{plan:#} {complaint}");
            Ok(plan)
        };
        for (scale, launches) in [("max", 3), ("default/iis=2", 1), ("default/iis=1", 0)] {
            let plan = plan(&format!("--scale={scale}")).await?;
            assert_eq!(plan["nodes"].as_array().map(Vec::len), Some(launches), "{plan:#}");
        }
        for (change, reason) in
            [(json!({"edition": "Full"}), json!("Drifted")), (json!({"amiFamily": "Windows2022"}), json!(null))]
        {
            let what_if = json!(pool.clone().template(change).objects()?).to_string();
            let plan = plan(&save(bed, "pool.json", &what_if)?).await?;
            assert_eq!(plan["disruptions"][0]["reason"], reason, "{plan:#}");
        }
        Ok(())
    })
}

#[test]
fn every_page_of_a_list_is_read_and_a_refused_kind_is_named() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        bed.apply(Pool::linux()).await?;
        // One more than a page holds. The last is the one that gives a default request.
        for index in 0..=500 {
            let limits = (index == 500).then(|| json!({"type": "Container", "defaultRequest": {"cpu": "3"}}));
            let (name, spec) = (format!("range-{index:03}"), json!({"limits": Vec::from_iter(limits)}));
            let metadata = json!({"name": name, "namespace": "default"});
            bed.apply(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec})).await?;
        }
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{}]}});
        let what_if = save(bed, "pod.json", &pod.to_string())?;

        let allowed = ["nodes", "pods", "daemonsets", "limitranges", "provisioners", "nodetemplates"];
        let (_, plan, complaint) =
            mullion(&reader(bed, "partial", &allowed).await?, &["plan", "--cluster", &what_if]).await?;
        let nodes = plan["nodes"].as_array().context(complaint)?;
        assert!(
            nodes.iter().any(|node| node["pods"] == json!(["default/p"]) && node["requested"]["cpu"] == "3"),
            "{plan:#}"
        );
        assert!(plan["warnings"].to_string().contains("you may not list /apis/policy/v1/poddisruptionbudgets"));

        let (status, _, complaint) =
            mullion(&reader(bed, "blind", &["nodes", "daemonsets"]).await?, &["status"]).await?;
        assert!(
            status == Some(1) && complaint.contains("cannot list the cluster's pods: pods is forbidden"),
            "{complaint}"
        );
        Ok(())
    })
}

#[test]
fn a_plan_agrees_with_the_controller_on_a_paused_roll_out_and_on_a_node_that_drains_for_a_reboot() -> Result<()> {
    scenario(async |bed| {
        let pool = Pool::linux().types(&["m5.large"]).template(json!({"registrationTimeout": "8s"}));
        let pool = pool.provisioner(json!({"drift": {"enabled": true}, "reboot": {"policy": "Reboot"}}));
        bed.apply(&pool).await?;
        bed.apply(App::linux("web")).await?;
        let node = bed.node_of(&bed.until_running("web", 1).await?[0])?;
        let kubeconfig = reader(bed, "lister", &["*"]).await?;
        let plan = async || {
            let mut command = tokio::process::Command::new(built("mullion")?);
            let done = command
                .args(["plan", "--cluster", "-o", "json"])
                .env_clear()
                .env("KUBECONFIG", &kubeconfig)
                .output()
                .await?;
            anyhow::Ok(serde_json::from_slice::<Value>(&done.stdout)?)
        };

        bed.kubelets.all(|node| node.joins = false);
        bed.apply(pool.clone().provisioner(json!({"labels": {"revision": "2"}}))).await?;
        let is_paused = || bed.provisioner("linux")["status"]["rollout"]["setback"].is_object();
        bed.until("the roll-out is paused", || {
            is_paused() && bed.machines().len() == 1 && !bed.machines()[0].is_departing()
        })
        .await?;
        let paused = plan().await?;
        assert_eq!(paused["disruptions"], json!([]), "{paused:#}");
        assert!(paused["warnings"].to_string().contains("replacements in linux are paused"), "{paused:#}");

        bed.apply(&pool).await?;
        bed.until("the pause has ended", || !is_paused()).await?;
        // It holds the drain open: its budget allows an eviction when the reboot begins, and no longer afterwards.
        bed.controller.kill();
        bed.apply(App::linux("web").max_unavailable(0)).await?;
        let since = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let asks = json!({"type": names::REBOOT_REQUIRED, "status": "True", "lastTransitionTime": since});
        bed.patch_status("Node", node.name(), json!({"conditions": [asks]})).await?;
        let boot_id = json!(node)["status"]["nodeInfo"]["bootID"].clone();
        let reboot = json!({"phase": "Draining", "since": since, "bootId": boot_id, "cordoned": true});
        let draining = json!({"spec": {"drain": true}, "status": {"upkeep": {"reboot": reboot}}});
        bed.patch("Machine", bed.machines()[0].name(), draining).await?;
        bed.controller.start()?;
        bed.until("the drain is blocked", || bed.has_event("DrainBlocked", "")).await?;
        bed.holds("the controller launches nothing for the pod", 3, || bed.machines().len() == 1).await?;
        let rebooting = plan().await?;
        assert_eq!(json!([rebooting["nodes"], rebooting["disruptions"]]), json!([[], []]), "{rebooting:#}");
        Ok(())
    })
}
