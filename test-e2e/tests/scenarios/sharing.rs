//! Sharing a cluster with Karpenter and managed node groups, and trying Mullion out on one.

use mullion_e2e::Manifest;
use mullion_e2e::prelude::*;
use serde_json::Value;

const KARPENTER_PROVISIONER: &str = "karpenter.sh/v1alpha5/Provisioner";
const AWS_NODE_TEMPLATE: &str = "karpenter.k8s.aws/v1alpha1/AWSNodeTemplate";

/// The same pool in Karpenter's kinds.
fn as_karpenters(pool: &Pool) -> Result<Value> {
    let mut objects = pool.objects()?;
    for (object, kind) in objects.iter_mut().zip([AWS_NODE_TEMPLATE, KARPENTER_PROVISIONER]) {
        let (api_version, kind) = kind.rsplit_once('/').context("a kind with its version")?;
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
    }
    Ok(json!(objects))
}

fn with_inline_provider(pool: &Pool) -> Result<Value> {
    let objects = as_karpenters(pool)?;
    let mut provisioner = objects[1].clone();
    provisioner["spec"] = json!({"provider": objects[0]["spec"]});
    Ok(provisioner)
}

/// A pod of Karpenter's controller, which no scheduler binds.
fn karpenter_pod(name: &str, version: &str) -> Value {
    let container = json!({"name": "controller", "image": format!("registry.invalid/karpenter/controller:{version}")});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "karpenter"}},
        "spec": {"schedulerName": "none", "containers": [container]},
    })
}

#[test]
fn the_nodes_and_pods_of_others_are_left_alone_though_their_room_counts() -> Result<()> {
    Setup::default().set("settings.scopeSelector=app!=theirs").set("settings.collectionGrace=1s").run(async |bed| {
        // Karpenter's node even bears the name of one of our pools.
        let karpenters = [(names::KARPENTER_NODE_POOL, "linux"), (names::PROVISIONER, "linux")];
        let karpenters = bed.kubelets.add_foreign_node("m5.large", System::Al2023, &karpenters)?;
        let eager = json!({"consolidation": {"enabled": true, "quietPeriod": "2s"}, "drift": {"enabled": true}});
        bed.apply(Pool::linux().provisioner(eager)).await?;
        let is_open = || {
            bed.node(&karpenters.node_name).is_some_and(|it| it.is_ready() && json!(it)["spec"]["taints"][0].is_null())
        };
        bed.until("Karpenter's node takes pods", is_open).await?;

        bed.apply(App::linux("theirs").requests("40", "1Gi")).await?;
        bed.apply(App::linux("web").requests("1500m", "1Gi").replicas(2)).await?;
        bed.until_running("web", 2).await?;
        assert_eq!(bed.cloud.launched().len(), 1, "one pod fits on Karpenter's node, and `theirs` is out of scope");

        let managed = [("eks.amazonaws.com/nodegroup", "system")];
        let managed = bed.kubelets.add_foreign_node("m5.2xlarge", System::Al2023, &managed)?;
        bed.until_empty().await?;
        let pods = bed.until_running("web", 2).await?;
        assert!(pods.iter().any(|pod| pod.node() == Some(&managed.node_name)));

        bed.scale("web", 0).await?;
        bed.delete("Provisioner", "linux").await?;
        bed.until("the Provisioner has gone", || bed.provisioner("linux").is_null()).await?;
        let listings = bed.cloud.calls("DescribeInstances").len();
        bed.until("orphans have been looked for", || bed.cloud.calls("DescribeInstances").len() >= listings + 2)
            .await?;
        let theirs = [karpenters.node_name, managed.node_name, format!("default/{}", bed.pods("theirs")[0].name())];
        assert!(bed.writes().iter().all(|write| !theirs.contains(&write.object)));
        assert!(bed.cloud.instance(&karpenters.id)?.exists() && bed.cloud.instance(&managed.id)?.exists());
        assert_eq!(bed.cloud.launched().len(), 1);
        Ok(())
    })
}

#[test]
fn karpenters_kinds_are_served_once_no_karpenter_serves_them() -> Result<()> {
    let setup = Setup::default().set("settings.serveKarpenterKinds=true").set("settings.karpenterAbsence=1s");
    setup.controller_stopped().run(async |bed| {
        // As in a CRD that Karpenter has left behind.
        let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/conditions";
        let patch = json!([{"op": "remove", "path": path}]);
        let crd = "crd/awsnodetemplates.karpenter.k8s.aws";
        bed.kubectl(&["patch", crd, "--type=json", "--patch", &patch.to_string()]).await?;
        bed.apply(json!([karpenter_pod("old", "v0.31.5"), karpenter_pod("new", "1.14.1")])).await?;
        let windows = Pool::new("windows", "Windows2022");
        bed.apply(as_karpenters(&windows)?).await?;
        bed.apply(with_inline_provider(&Pool::new("inline", "Bottlerocket"))?).await?;
        bed.apply(App::linux("batch").select(names::KARPENTER_PROVISIONER, "inline")).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.apply(Pool::linux()).await?;
        bed.apply(App::linux("web")).await?;
        bed.controller.start()?;

        bed.until_running("web", 1).await?;
        bed.until("the refusal is explained", || bed.has_event("KarpenterIsRunning", "default/old")).await?;
        assert_eq!(bed.cloud.launched().len(), 1);
        assert!(bed.writes().iter().all(|write| write.object != "windows"));

        bed.delete("Pod", "old").await?;
        bed.until_running("batch", 1).await?;
        let iis = bed.until_running("iis", 1).await?;
        assert_eq!(bed.node_of(&iis[0])?.label(names::KARPENTER_PROVISIONER), "windows");
        assert_eq!(bed.node_of(&bed.running("web")[0])?.label(names::KARPENTER_PROVISIONER), "");
        let stored = async || bed.get(KARPENTER_PROVISIONER, "windows").await;
        bed.eventually("it is Ready", async || Ok(condition(&stored().await?, "Ready")["status"] == "True")).await?;

        let template = async || bed.get(AWS_NODE_TEMPLATE, "windows").await;
        bed.eventually("it has a status", async || Ok(template().await?["status"]["learntMemory"].is_object())).await?;
        let writes = || bed.writes().iter().filter(|write| write.resource == "awsnodetemplates/status").count();
        let settled = writes() + 1;
        bed.holds("a status that is stored in part is not written again", 6, || writes() <= settled).await?;

        bed.apply(windows).await?;
        bed.eventually("it is let go", async || Ok(stored().await?["metadata"]["finalizers"][0].is_null())).await?;
        bed.delete(KARPENTER_PROVISIONER, "windows").await?;
        bed.until("its namesake has its node", || bed.provisioner("windows")["status"]["nodes"] == 1).await?;

        bed.delete(KARPENTER_PROVISIONER, "inline").await?;
        bed.eventually("it has gone", async || Ok(bed.get(KARPENTER_PROVISIONER, "inline").await?.is_null())).await?;
        assert_eq!((bed.cloud.launched().len(), bed.cloud.instances().len()), (3, 2), "only its node went");
        assert_eq!(bed.running("iis")[0].name(), iis[0].name());
        Ok(())
    })
}

#[test]
fn an_observer_reports_what_it_would_do_and_changes_nothing() -> Result<()> {
    Setup::default().set("settings.observeOnly=true").run(async |bed| {
        let labels = [(names::KARPENTER_NODE_POOL, "linux")];
        let idle = bed.kubelets.add_foreign_node("m5.large", System::Al2023, &labels)?;
        bed.apply(Pool::linux().provisioner(json!({"ttlSecondsAfterEmpty": 1}))).await?;
        let role = json!({"instanceProfile": null, "role": mullion_e2e::cloud::WINDOWS_ROLE});
        bed.apply(Pool::windows().template(role)).await?;
        bed.apply(App::windows("iis", BUILD_2022).replicas(2)).await?;

        bed.until("a launch is reported", || bed.has_event("WouldLaunch", "2 pods")).await?;
        bed.until("a removal is reported", || bed.has_event("WouldDisrupt", &idle.node_name)).await?;
        assert!(bed.writes().iter().all(|write| ["events", "leases"].contains(&write.resource.as_str())));
        let is_read = |action: &str| ["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb));
        assert!(bed.cloud.calls("*").iter().all(|call| is_read(&call.action)));
        Ok(())
    })
}
