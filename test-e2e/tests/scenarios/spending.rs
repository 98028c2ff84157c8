//! Commitments, capacity reservations, `optimizeCpus`, and what the controller says of cost.

use mullion_e2e::built;
use mullion_e2e::prelude::*;
use serde_json::Value;

/// The m6a lists for less.
fn pool() -> Pool {
    Pool::linux().types(&["m5.xlarge", "m6a.xlarge"])
}

/// Pods that each take one node.
fn web(replicas: u32) -> App {
    App::linux("web").requests("3", "1Gi").replicas(replicas)
}

fn commitment(name: &str, mut spec: Value) -> Value {
    spec["requirements"] = json!([{"key": names::INSTANCE_TYPE, "operator": "In", "values": ["m5.xlarge"]}]);
    json!({"apiVersion": "mullion.sh/v1alpha1", "kind": "Commitment", "metadata": {"name": name}, "spec": spec})
}

fn reserving(ids: &[&String]) -> Pool {
    let terms = Vec::from_iter(ids.iter().map(|id| json!({"id": id})));
    let pool = pool().require(names::CAPACITY_TYPE, &["reserved", "on-demand"]);
    pool.template(json!({"capacityReservationSelectorTerms": terms}))
}

fn count(bed: &Bed, instance_type: &str) -> usize {
    bed.cloud.instances().iter().filter(|it| it.instance_type.name == instance_type).count()
}

async fn mullion(bed: &Bed, arguments: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::new(built("mullion")?);
    let done =
        command.args(arguments).arg("--cluster").env_clear().env("KUBECONFIG", bed.kubeconfig()).output().await?;
    anyhow::ensure!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8(done.stdout)?)
}

#[test]
fn a_commitment_is_filled_first_and_kept_and_a_malformed_one_stops_nothing() -> Result<()> {
    scenario(async |bed| {
        bed.apply(commitment("bought", json!({"instances": 4}))).await?;
        bed.apply(commitment("broken", json!({"usdPerHour": 1.5}))).await?;
        bed.apply(pool().provisioner(json!({"consolidation": {"enabled": true, "quietPeriod": "1s"}}))).await?;
        bed.apply(web(3)).await?;
        bed.until("three are launched", || bed.cloud.launched().len() == 3).await?;
        bed.scale("web", 6).await?;
        bed.until_running("web", 6).await?;
        assert_eq!((count(bed, "m5.xlarge"), count(bed, "m6a.xlarge")), (4, 2));
        bed.holds("no node is replaced", 4, || bed.cloud.launched().len() == 6).await?;
        bed.until("the fault is told", || bed.has_event("CommitmentUnusable", "spec.discountPercent")).await?;

        let split: Value = serde_json::from_str(&mullion(bed, &["cost", "-o", "json"]).await?)?;
        assert_eq!(json!([split["total"]["prepaid"], split["rows"][0]["name"]]), json!([0.768, "default"]));
        let is_exported = async || {
            let exported = bed.controller.metric("mullion_namespace_hourly_cost_dollars").await?;
            Ok((exported - split["total"]["hourlyPrice"].as_f64().context("no total")?).abs() < 1e-5)
        };
        bed.eventually("the metric adds up to the same", is_exported).await
    })
}

#[test]
fn a_reservation_is_filled_and_one_for_another_platform_is_named() -> Result<()> {
    scenario(async |bed| {
        let ours = bed.cloud.with(|account| account.reserve("m5.xlarge", ZONES[1], 2).id.clone());
        let other = bed.cloud.with(|account| {
            let reservation = account.reserve("m5.xlarge", ZONES[0], 5);
            reservation.platform = "Windows";
            reservation.id.clone()
        });
        bed.apply(reserving(&[&ours, &other])).await?;
        bed.apply(web(3)).await?;
        bed.until_running("web", 3).await?;
        for instance in bed.cloud.instances() {
            let node = bed.node(&instance.node_name).context("no node")?;
            let expected = instance.reservation.as_ref().map_or(("on-demand", ""), |_| ("reserved", &ours));
            assert_eq!((node.label(names::CAPACITY_TYPE), node.label(names::RESERVATION_ID)), expected);
        }
        assert_eq!((count(bed, "m5.xlarge"), bed.cloud.calls("CreateFleet").len()), (2, 3));
        let message = condition(&bed.template("linux"), "CapacityReservationsReady")["message"].to_string();
        assert!(message.contains(&format!("{other} is for Windows")), "{message}");
        Ok(())
    })
}

#[test]
fn a_reservation_that_is_taken_or_ended_behind_its_back_gives_way_at_once() -> Result<()> {
    scenario(async |bed| {
        let ids = [0, 1].map(|zone| bed.cloud.with(|account| account.reserve("m5.xlarge", ZONES[zone], 1).id.clone()));
        bed.apply(reserving(&[&ids[0], &ids[1]])).await?;
        bed.until("both are found", || bed.template("linux")["status"]["capacityReservations"][1].is_object()).await?;
        bed.cloud.fail("DescribeCapacityReservations", Fault::HangBefore, ALWAYS);
        bed.cloud.with(|account| {
            account.reservations[0].total = 0;
            account.reservations[1].ends = Some(jiff::Timestamp::now());
        });
        bed.apply(web(2)).await?;
        bed.until_running("web", 2).await?;
        assert_eq!((count(bed, "m6a.xlarge"), bed.cloud.calls("CreateFleet").len()), (2, 4));
        Ok(())
    })
}

#[test]
fn without_the_permission_reservations_stand_aside_and_open_ones_are_still_used() -> Result<()> {
    scenario(async |bed| {
        let id = bed.cloud.with(|account| {
            let reservation = account.reserve("m5.xlarge", ZONES[2], 1);
            reservation.open = true;
            reservation.id.clone()
        });
        bed.cloud.fail("DescribeCapacityReservations", Fault::Denied, ALWAYS);
        bed.apply(reserving(&[&id])).await?;
        bed.apply(web(2)).await?;
        bed.until_running("web", 2).await?;
        assert_eq!(condition(&bed.template("linux"), "CapacityReservationsReady")["reason"], "AccessDenied");
        assert_eq!(bed.cloud.instances().iter().filter(|it| it.reservation.is_some()).count(), 1);
        Ok(())
    })
}

#[test]
fn a_windows_node_gets_fewer_vcpus_and_its_labels_and_price_follow() -> Result<()> {
    scenario(async |bed| {
        let pool = Pool::windows().types(&["r5.2xlarge"]).template(json!({"optimizeCpus": true}));
        bed.apply(pool.provisioner(json!({"drift": {"enabled": true}}))).await?;
        bed.apply(App::windows("iis", BUILD_2022).requests("1", "50Gi")).await?;
        let node = bed.node_of(&bed.until_running("iis", 1).await?[0])?;
        assert_eq!(bed.cloud.instances()[0].vcpus(), 2);
        assert_eq!((node.label(names::ACTIVE_VCPUS), node.label("karpenter.k8s.aws/instance-cpu")), ("2", "2"));

        // What is learnt of the small node does not shrink the type.
        bed.apply(App::windows("sql", BUILD_2022).requests("7", "1Gi")).await?;
        bed.until_running("sql", 1).await?;
        assert_eq!(Vec::from_iter(bed.cloud.launched().iter().map(|it| it.vcpus())), [2, 8]);
        let is_priced = async || {
            Ok((bed.controller.metric("mullion_hourly_price_dollars").await? - bed.cloud.hourly_price()).abs() < 1e-5)
        };
        bed.eventually("the controller knows what EC2 bills", is_priced).await?;
        bed.holds("neither drifts", 3, || bed.machines().iter().all(|it| !it.is_departing())).await
    })
}

#[test]
fn why_a_node_came_and_went_can_be_asked_after_it_has_gone() -> Result<()> {
    scenario(async |bed| {
        bed.apply(pool().provisioner(json!({"ttlSecondsAfterEmpty": 1}))).await?;
        bed.apply(web(1)).await?;
        let node = format!("node/{}", bed.node_of(&bed.until_running("web", 1).await?[0])?.name());
        bed.until_nodes_open().await?;
        let text = mullion(bed, &["explain", &node]).await?;
        assert!(["Provisioner linux launched it", "web", "m5.xlarge"].iter().all(|it| text.contains(it)), "{text}");

        bed.scale("web", 0).await?;
        bed.until_empty().await?;
        bed.until("it is noted", || bed.provisioner("linux")["status"]["removedNodes"][0].is_object()).await?;
        bed.controller.kill();
        let text = mullion(bed, &["explain", &node]).await?;
        assert!(text.contains("has gone") && text.contains("Empty"), "{text}");
        Ok(())
    })
}
