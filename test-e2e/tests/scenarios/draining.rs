//! The order of a drain, its hard deadline, and deleting Provisioners and NodeTemplates.

use mullion_e2e::prelude::*;

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// The apps whose pods have been evicted, in order.
fn evicted(bed: &Bed) -> Vec<String> {
    let evictions = bed.evictions().into_iter();
    let mut apps: Vec<_> = evictions.filter_map(|it| Some(it.object.split(['/', '-']).nth(1)?.to_owned())).collect();
    apps.dedup();
    apps
}

#[test]
fn deleting_a_pool_takes_its_node_out_of_load_balancers_drains_it_in_waves_and_waits_for_volumes() -> Result<()> {
    scenario(async |bed| {
        let critical = || json!({"priorityClassName": "system-cluster-critical"});
        let apps = [
            ("logs", App::linux("logs").daemon_set()),
            ("proxy", App::linux("proxy").daemon_set().pod(critical())),
            ("cni", App::linux("cni").daemon_set().pod(json!({"tolerations": [{"operator": "Exists"}]}))),
            ("dns", App::linux("dns").pod(critical())),
            ("web", App::linux("web")),
        ];
        bed.apply(Pool::linux().types(&["m5.2xlarge"])).await?;
        for (_, app) in &apps {
            bed.apply(app).await?;
        }
        for (name, _) in apps {
            bed.until_running(name, 1).await?;
        }
        let node = bed.nodes().remove(0);
        let source = json!({"persistentVolumeName": "data"});
        bed.apply(json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": "data"},
            "spec": {"attacher": names::EBS_DRIVER, "nodeName": node.name(), "source": source},
        }))
        .await?;
        bed.until("the status counts the node", || bed.provisioner("linux")["status"]["resources"]["cpu"] == "8")
            .await?;

        bed.delete("NodeTemplate", "linux").await?;
        bed.until("the template waits", || condition(&bed.template("linux"), "Ready")["reason"] == "Deleted").await?;
        bed.kubelets.all(|node| node.pods_stop = false);
        bed.delete("Provisioner", "linux").await?;
        bed.until("a pod is evicted", || !evicted(bed).is_empty()).await?;
        assert_eq!(bed.get("Node", node.name()).await?["metadata"]["labels"][EXCLUDED], "mullion");
        bed.holds("the next wave waits for the first", 3, || evicted(bed) == ["web"]).await?;

        bed.kubelets.all(|node| node.pods_stop = true);
        bed.until("the last wave has gone", || bed.pods("proxy").is_empty()).await?;
        bed.holds("the instance waits for its volume", 3, || bed.cloud.instances().len() == 1).await?;
        assert_eq!(evicted(bed), ["web", "logs", "dns", "proxy"]);
        assert!(!bed.provisioner("linux").is_null() && !bed.template("linux").is_null());

        bed.delete("VolumeAttachment", "data").await?;
        bed.until_empty().await?;
        bed.until("both have gone", || bed.provisioner("linux").is_null() && bed.template("linux").is_null()).await
    })
}

#[test]
fn budgets_and_annotations_hold_a_drain_and_say_so_until_a_hard_deadline_is_set() -> Result<()> {
    scenario(async |bed| {
        let pool = Pool::linux().types(&["m5.2xlarge"]);
        bed.apply(&pool).await?;
        bed.apply(App::linux("db").max_unavailable(0)).await?;
        bed.apply(App::linux("job").annotate(names::DO_NOT_DISRUPT, "true")).await?;
        bed.until_running("job", 1).await?;
        let node = bed.node_of(&bed.until_running("db", 1).await?[0])?;

        bed.delete("Node", node.name()).await?;
        bed.until("the node says what blocks it", || bed.has_event("DrainBlocked", "disruption budget")).await?;
        bed.holds("nothing is evicted", 3, || evicted(bed).is_empty() && bed.node(node.name()).is_some()).await?;

        bed.allow_broken_budgets();
        bed.apply(pool.provisioner(json!({"terminationGracePeriod": "1s"}))).await?;
        bed.until("the node has gone", || bed.node(node.name()).is_none()).await?;
        for app in ["db", "job"] {
            assert_ne!(bed.until_running(app, 1).await?[0].node(), Some(node.name()));
        }
        assert_eq!(bed.cloud.launched().len(), 2);
        Ok(())
    })
}
