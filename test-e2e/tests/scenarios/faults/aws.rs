//! AWS's bad days, and its quiet ones. The bed's invariants watch for double launches and leaks throughout.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use mullion_e2e::cloud::WINDOWS_ROLE;
use mullion_e2e::prelude::*;

/// Asks for one more node, and waits until `failures` more launches have gone wrong.
async fn grow_until_refused(bed: &Bed, nodes: u32, failures: usize) -> Result<()> {
    let before = bed.cloud.calls("CreateFleet").len();
    bed.scale("api", nodes).await?;
    bed.until("launches have failed", || bed.cloud.calls("CreateFleet").len() >= before + failures).await
}

async fn until_nodes(bed: &Bed, nodes: u32) -> Result<()> {
    bed.until_running("api", nodes as usize).await?;
    assert_eq!(bed.cloud.launched().len(), nodes as usize);
    Ok(())
}

#[test]
fn each_pod_gets_exactly_one_instance_through_throttling_outages_lost_replies_and_deleted_templates() -> Result<()> {
    Setup::default().env("DISCOVERY_TTL", "1s").controller_stopped().run(async |bed| {
        bed.cloud.fail("*", Fault::ExpiredCredentials, ALWAYS);
        bed.apply(Pool::linux().types(&["m5.large"])).await?;
        bed.apply(App::linux("api").one_per_node()).await?;
        bed.controller.start()?;
        let ready = || condition(&bed.provisioner("linux"), "Ready")["message"].to_string();
        bed.until("the status blames the credentials", || ready().contains("Expired")).await?;
        bed.cloud.heal();
        until_nodes(bed, 1).await?;

        // Four tries are more than the SDK makes by itself.
        for (nodes, fault) in [(2, Fault::Throttle), (3, Fault::ServerError), (4, Fault::ExpiredCredentials)] {
            bed.cloud.fail("DescribeS*", fault.clone(), ALWAYS);
            bed.cloud.fail("CreateFleet", fault, ALWAYS);
            grow_until_refused(bed, nodes, 4).await?;
            assert_eq!(condition(&bed.provisioner("linux"), "Ready")["status"], "True");
            bed.cloud.heal();
            until_nodes(bed, nodes).await?;
        }

        // The instance exists, but neither the reply nor any listing says so.
        bed.cloud.with(|account| account.describe_lag = Duration::from_secs(3600));
        bed.cloud.fail("CreateFleet", Fault::LoseReply, ALWAYS);
        grow_until_refused(bed, 5, 4).await?;
        bed.cloud.heal();
        until_nodes(bed, 5).await?;
        bed.cloud.with(|account| account.describe_lag = Duration::ZERO);

        bed.cloud.with(|account| account.launch_templates.retain(|template| template.foreign));
        bed.scale("api", 6).await?;
        until_nodes(bed, 6).await?;
        assert!(bed.controller.metric("mullion_aws_errors_total{action=\"CreateFleet\"").await? >= 12.0);

        bed.cloud.fail("TerminateInstances", Fault::ServerError, 6);
        bed.cloud.fail("TerminateInstances", Fault::LoseReply, 6);
        bed.delete("Deployment", "api").await?;
        bed.delete("Provisioner", "linux").await?;
        bed.until_empty().await
    })
}

#[test]
fn a_launch_that_meets_a_quota_or_no_capacity_is_planned_again_elsewhere_at_once() -> Result<()> {
    // With these intervals, only the failure itself can prompt the next plan.
    Setup::default().env("REPLAN_INTERVAL", "1h").env("LAUNCH_BACKOFF", "1h").run(async |bed| {
        bed.cloud.with(|account| account.spot_vcpu_quota = 0);
        bed.apply(Pool::new("spot", "Windows2022").spot().provisioner(json!({"weight": 10}))).await?;
        bed.apply(Pool::new("fallback", "Windows2022")).await?;
        let ready = |pool| condition(&bed.provisioner(pool), "Ready")["status"] == "True";
        bed.until("both pools are ready", || ready("spot") && ready("fallback")).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        let pods = bed.until_running("iis", 1).await?;
        assert_eq!(bed.node_of(&pods[0])?.label(names::CAPACITY_TYPE), "on-demand");
        assert_eq!(bed.cloud.calls("CreateFleet").len(), 2);
        bed.until("an event names the quota", || bed.has_event("QuotaExceeded", "MaxSpotInstanceCountExceeded"))
            .await?;

        bed.cloud.with(|account| account.shortages.push("m5.large/*/*".into()));
        bed.apply(Pool::new("first", "AL2023").types(&["m5.large"]).provisioner(json!({"weight": 10}))).await?;
        bed.apply(Pool::new("second", "AL2023").types(&["r5.large"])).await?;
        bed.until("both pools are ready", || ready("first") && ready("second")).await?;
        bed.apply(App::linux("api")).await?;
        let pods = bed.until_running("api", 1).await?;
        assert_eq!(bed.node_of(&pods[0])?.label(names::INSTANCE_TYPE), "r5.large");
        assert_eq!(bed.cloud.calls("CreateFleet").len(), 4);
        bed.until("the failed Machines are gone", || bed.machines().len() == 2).await
    })
}

#[test]
fn an_idle_cluster_asks_only_after_its_instances_and_zones_and_no_log_holds_a_secret() -> Result<()> {
    const SECRETS: [&str; 3] = ["a-secret-key", "a-session-token", "a-password-in-user-data"];
    let setup = Setup::default().env("DISCOVERY_TTL", "1h").env("LOG_LEVEL", "trace");
    setup.env("AWS_SECRET_ACCESS_KEY", SECRETS[0]).env("AWS_SESSION_TOKEN", SECRETS[1]).run(async |bed| {
        // With a role, the controller makes an instance profile, and so looks for unused ones.
        let user_data = format!("$password = '{}'", SECRETS[2]);
        let template = json!({"instanceProfile": null, "role": WINDOWS_ROLE, "userData": user_data});
        bed.apply(Pool::windows().template(template)).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.until_running("iis", 1).await?;

        // Subnets are counted once more after a launch. Then the controller refreshes every 2 s, from its caches.
        let launched_at = bed.cloud.calls("CreateFleet")[0].at;
        let since = |actions, time| bed.cloud.calls(actions).into_iter().filter(move |call| call.at > time);
        bed.until("subnets are counted again", || since("DescribeSubnets", launched_at).count() > 0).await?;
        // Making a profile outdates an earlier list of them.
        let created_at = bed.cloud.calls("CreateInstanceProfile")[0].at;
        let swept = || {
            !bed.cloud.calls("DescribeLaunchTemplates").is_empty()
                && since("ListInstanceProfiles", created_at).count() > 0
        };
        bed.until("leftovers have been looked for", swept).await?;
        let idle_since = std::time::Instant::now();
        bed.until("instances have been listed three times", || since("DescribeInstances", idle_since).count() >= 3)
            .await?;
        let actions: BTreeSet<_> = since("*", idle_since).map(|call| call.action).collect();
        assert_eq!(Vec::from_iter(actions), ["DescribeAvailabilityZones", "DescribeInstances", "GetManagedResource"]);

        let log = bed.controller.log();
        let user_data = BASE64_STANDARD.encode(bed.cloud.launched()[0].user_data());
        for secret in SECRETS.into_iter().chain([&user_data[..16], "Start-EKSBootstrap"]) {
            assert!(!log.contains(secret), "the log holds {secret}");
        }
        let lines = log.lines().map(serde_json::from_str).collect::<Result<Vec<serde_json::Value>, _>>()?;
        assert!(lines.iter().any(|line| line["action"] == "ec2:CreateFleet"));
        Ok(())
    })
}
