//! What is checked before money is spent, and how the status says so.

use mullion_e2e::cloud::{ACCOUNT_ID, WINDOWS_ROLE};
use mullion_e2e::prelude::*;

/// Waits until a condition of the template `windows` has this status and its message holds all these texts.
async fn until_condition(bed: &Bed, kind: &str, status: &str, texts: &[&str]) -> Result<()> {
    bed.until(&format!("{kind} is {status} and says {texts:?}"), || {
        let found = condition(&bed.template("windows"), kind);
        found["status"] == status && texts.iter().all(|text| found["message"].to_string().contains(text))
    })
    .await
}

fn config_map(name: &str, data: serde_json::Value) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "kube-system"}, "data": data})
}

fn aws_auth(groups: &str) -> serde_json::Value {
    let roles = format!("- rolearn: arn:aws:iam::{ACCOUNT_ID}:role/{WINDOWS_ROLE}\n  groups: [{groups}]\n");
    config_map("aws-auth", json!({"mapRoles": roles}))
}

#[test]
fn each_fault_of_a_windows_template_is_named_with_its_remedy_before_any_launch() -> Result<()> {
    Setup::default().env("DISCOVERY_TTL", "1s").controller_stopped().run(async |bed| {
        let set_entry = |kind: Option<&str>| {
            bed.cloud.with(|account| match kind {
                Some(kind) => account.cluster.access_entries.insert(WINDOWS_ROLE.into(), kind.into()),
                None => account.cluster.access_entries.remove(WINDOWS_ROLE),
            })
        };
        set_entry(Some("EC2_LINUX"));
        bed.cloud.with(|account| account.cluster.service_cidr = "fd00:1::/108".into());
        bed.cloud.fail("GetProducts", Fault::Denied, ALWAYS);
        bed.apply(config_map("amazon-vpc-cni", json!({"enable-windows-ipam": "false"}))).await?;
        bed.apply(Pool::windows().template(json!({"subnetSelector": {"karpenter.sh/discovery": "typo"}}))).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.controller.start()?;

        until_condition(bed, "Ready", "False", &["no subnet", "discovery=typo"]).await?;
        until_condition(bed, "WindowsNetworkingReady", "False", &["IPv6"]).await?;
        until_condition(bed, "NodeAccessReady", "False", &[WINDOWS_ROLE, "EC2_LINUX", "EC2_WINDOWS"]).await?;
        bed.until("the pod is told why", || {
            bed.events("").iter().any(|event| {
                event.involved_object.kind.as_deref() == Some("Pod")
                    && format!("{:?}", event.message).contains("no subnet")
            })
        })
        .await?;

        bed.cloud.with(|account| account.cluster.service_cidr = "172.21.0.0/16".into());
        bed.apply(Pool::windows()).await?;
        until_condition(bed, "SubnetsReady", "True", &[]).await?;
        until_condition(bed, "WindowsNetworkingReady", "False", &["enable-windows-ipam", "amazon-vpc-cni"]).await?;

        bed.apply(Pool::linux()).await?;
        bed.apply(App::linux("api")).await?;
        bed.until_running("api", 1).await?;
        let prices = || condition(&bed.provisioner("linux"), "PricesLive");
        bed.until("the status says that prices are estimates", || prices()["reason"] == "Estimated").await?;

        bed.apply(config_map("amazon-vpc-cni", json!({"enable-windows-ipam": "true"}))).await?;
        until_condition(bed, "WindowsNetworkingReady", "True", &[]).await?;
        set_entry(None);
        until_condition(bed, "Ready", "False", &["does not admit", WINDOWS_ROLE, "EC2_WINDOWS"]).await?;
        bed.apply(aws_auth("system:bootstrappers, system:nodes")).await?;
        until_condition(bed, "Ready", "False", &[WINDOWS_ROLE, "eks:kube-proxy-windows"]).await?;
        assert!(bed.cloud.launched().iter().all(|instance| !instance.image.is_windows()));

        // A check that is not permitted blocks nothing.
        bed.cloud.fail("DescribeAccessEntry", Fault::Denied, ALWAYS);
        set_entry(Some("EC2_WINDOWS"));
        until_condition(bed, "NodeAccessReady", "Unknown", &["eks:DescribeAccessEntry"]).await?;
        let pods = bed.until_running("iis", 1).await?;
        let user_data = bed.cloud.instance(bed.node_of(&pods[0])?.name())?.user_data();
        assert!(
            user_data.contains("-ServiceCIDR '172.21.0.0/16'") && user_data.contains("-DNSClusterIP '172.21.0.10'")
        );

        bed.cloud.heal();
        bed.until("prices are the account's own", || prices()["status"] == "True").await
    })
}

#[test]
fn a_slow_image_gets_its_templates_time_and_one_that_never_joins_is_retried_ever_more_slowly() -> Result<()> {
    Setup::default().env("LAUNCH_BACKOFF", "1h").run(async |bed| {
        bed.kubelets.all(|node| node.joins = false);
        for (name, timeout) in [("hardened", "1h"), ("broken", "3s")] {
            bed.apply(Pool::new(name, "Windows2022").template(json!({"registrationTimeout": timeout}))).await?;
            bed.apply(App::windows(name, BUILD_2022).select(names::PROVISIONER, name)).await?;
        }
        let launches =
            |pool| bed.cloud.launched().into_iter().filter(move |it| it.tag(names::PROVISIONER) == Some(pool));
        bed.until("the broken pool backs off", || {
            condition(&bed.provisioner("broken"), "Ready")["reason"] == "BackingOff"
        })
        .await?;
        bed.until("its instances are gone", || launches("broken").all(|instance| !instance.exists())).await?;
        assert!(bed.has_event("RegistrationTimedOut", ""));
        bed.holds("nothing more is launched", 5, || launches("broken").count() == 2).await?;

        bed.kubelets.all(|node| node.joins = true);
        bed.until_running("hardened", 1).await?;
        assert_eq!(launches("hardened").count(), 1);
        Ok(())
    })
}

#[test]
fn a_young_image_is_not_launched_and_drifts_nothing_until_it_is_old_enough() -> Result<()> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    Setup::default().env("DISCOVERY_TTL", "1s").run(async |bed| {
        let young = bed.cloud.publish_images("2022-English-Core", 2 * DAY).remove(0);
        let pool = Pool::new("windows", "Windows2022").provisioner(json!({"drift": {"enabled": true}}));
        bed.apply(pool.template(json!({"amiMinimumAge": "14d", "instanceProfile": null, "role": WINDOWS_ROLE})))
            .await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.until_running("iis", 1).await?;
        let images = || bed.cloud.instances().into_iter().map(|instance| instance.image.id.clone()).collect::<Vec<_>>();
        bed.holds("the older image stays", 5, || images().len() == 1 && images()[0] != young.id).await?;

        bed.cloud.with(|account| account.images.iter_mut().for_each(|image| image.created -= 13 * DAY));
        bed.until("the node is replaced", || images() == [young.id.clone()]).await?;
        bed.until_running("iis", 1).await.map(drop)
    })
}

#[test]
fn a_type_that_eks_calls_unsupported_is_left_for_good() -> Result<()> {
    Setup::default().env("ADDRESS_TIMEOUT", "8s").env("UNAVAILABLE_OFFERING_TTL", "2s").run(async |bed| {
        bed.kubelets.rule(|instance, node| node.gets_addresses = instance.instance_type.name != "m5.large");
        bed.apply(Pool::windows().types(&["m5.large", "r5.large"])).await?;
        bed.apply(App::windows("iis", BUILD_2022).one_per_node()).await?;
        let node = bed.until_some("a node joins", || bed.nodes().pop()).await?;
        bed.apply(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "unsupported"},
            "involvedObject": {"kind": "Node", "name": node.name()}, "reason": "Unsupported", "type": "Warning",
        }))
        .await?;
        bed.until_running("iis", 1).await?;
        bed.scale("iis", 2).await?;
        bed.until_running("iis", 2).await?;
        let types: Vec<_> = bed.cloud.launched().into_iter().map(|it| it.instance_type.name).collect();
        assert_eq!(types, ["m5.large", "r5.large", "r5.large"]);
        Ok(())
    })
}
