//! The main job: a pending pod gets a node, and the node goes away again.

use mullion_e2e::prelude::*;

fn short_lived(pool: Pool) -> Pool {
    pool.provisioner(json!({"ttlSecondsAfterEmpty": 1, "budgets": [{"nodes": "100%"}]}))
}

#[test]
fn linux_and_two_windows_builds_get_their_own_nodes_which_go_when_empty() -> Result<()> {
    whole_cycle(Setup::default(), "v1.34.", json!({}))
}

#[test]
fn the_same_holds_on_the_oldest_kubernetes() -> Result<()> {
    let address = json!({"resources": {"limits": {names::POD_ADDRESS: 1}}});
    whole_cycle(Setup::default().oldest_kubernetes(), "v1.30.", address)
}

fn whole_cycle(setup: Setup, version: &str, windows_container: serde_json::Value) -> Result<()> {
    setup.run(async |bed| {
        assert!(bed.client().apiserver_version().await?.git_version.starts_with(version));
        bed.apply(short_lived(Pool::linux())).await?;
        bed.apply(short_lived(Pool::new("windows-2019", "Windows2019"))).await?;
        bed.apply(short_lived(Pool::new("windows-2022", "Windows2022"))).await?;
        bed.apply(App::linux("api").replicas(2)).await?;
        bed.apply(App::windows("legacy", BUILD_2019).replicas(2).container(windows_container.clone())).await?;
        bed.apply(App::windows("iis", BUILD_2022).replicas(2).container(windows_container)).await?;

        let expected =
            [("api", "linux", ""), ("legacy", "windows-2019", BUILD_2019), ("iis", "windows-2022", BUILD_2022)];
        for (app, pool, build) in expected {
            for pod in bed.until_running(app, 2).await? {
                let node = bed.node_of(&pod)?;
                assert_eq!((node.label(names::PROVISIONER), node.label(names::WINDOWS_BUILD)), (pool, build));
                assert_eq!(node.label(names::CAPACITY_TYPE), "on-demand");
                assert_eq!(node.label(names::EBS_ZONE), node.label(names::ZONE));
            }
        }
        for instance in bed.cloud.launched() {
            let machine = bed.until_some("its Machine is seen", || bed.machine(&instance.id)).await?;
            assert_eq!(instance.tag(names::MACHINE_TAG), Some(machine.name()));
            assert_eq!(instance.tag(names::CLUSTER_TAG), Some("bed"));
            let recorded = machine.status.instance.as_ref().and_then(|record| record.hourly_micro_dollars);
            assert_eq!(recorded, Some((instance.hourly_price() * 1e6).round() as i64), "the price is that of its OS");
        }

        for (app, ..) in expected {
            bed.scale(app, 0).await?;
        }
        bed.until_empty().await
    })
}

#[test]
fn a_slow_windows_boot_causes_no_second_launch_and_the_node_is_usable_only_with_addresses() -> Result<()> {
    scenario(async |bed| {
        bed.kubelets.all(|node| (node.joins, node.gets_addresses) = (false, false));
        bed.apply(Pool::windows().types(&["m5.large"])).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        bed.until("an instance is launched", || bed.machines().iter().any(|each| each.instance_id().is_some())).await?;

        // The booting node has room for this pod too.
        bed.scale("iis", 2).await?;
        let waiting = || bed.cloud.launched().len() == 1 && bed.machines().iter().all(|machine| !machine.is_usable());
        bed.holds("one node boots", 6, waiting).await?;

        bed.kubelets.all(|node| node.joins = true);
        bed.until("it registers", || bed.machines().iter().any(|machine| machine.status.node_name.is_some())).await?;
        bed.holds("a Ready node without addresses is not usable", 5, waiting).await?;

        bed.kubelets.all(|node| node.gets_addresses = true);
        bed.until_running("iis", 2).await?;
        bed.until("it is usable", || bed.machines().iter().all(|machine| machine.is_usable())).await?;
        assert_eq!(bed.cloud.launched().len(), 1);
        Ok(())
    })
}

#[test]
fn a_deleted_node_or_machine_is_drained_by_eviction_and_its_instance_terminated() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::windows().types(&["m5.large"])).await?;
        bed.apply(App::windows("iis", BUILD_2022).replicas(2).max_unavailable(1)).await?;
        for kind in ["Node", "Machine"] {
            let pods = bed.until_running("iis", 2).await?;
            let node = bed.node_of(&pods[0])?;
            let machine =
                bed.until_some("it is usable", || bed.machine(node.name()).filter(|it| it.is_usable())).await?;
            bed.delete(kind, if kind == "Node" { node.name() } else { machine.name() }).await?;

            let gone = || bed.node(node.name()).is_none() && bed.machine(machine.name()).is_none();
            bed.until("the Node and the Machine are gone", gone).await?;
            assert!(!bed.cloud.instance(node.name())?.exists());
            let evicted = format!("default/{}", pods[0].name());
            assert!(bed.evictions().iter().any(|it| it.object == evicted));
        }
        bed.until_running("iis", 2).await?;
        assert!(!bed.writes().iter().any(|write| write.verb == "delete" && write.resource == "pods"));
        Ok(())
    })
}

#[test]
fn a_drain_waits_for_as_long_as_a_disruption_budget_forbids_it() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::linux()).await?;
        bed.apply(App::linux("db").max_unavailable(0)).await?;
        let pod = bed.until_running("db", 1).await?.remove(0);
        let node = bed.node_of(&pod)?;
        bed.delete("Node", node.name()).await?;

        let refused = || bed.writes().iter().any(|write| write.resource == "pods/eviction" && write.status == 429);
        bed.until("an eviction is refused", refused).await?;
        bed.holds("the pod runs on", 4, || bed.running("db").iter().any(|each| each.name() == pod.name())).await?;

        bed.delete("PodDisruptionBudget", "db").await?;
        bed.until("the node is gone", || bed.node(node.name()).is_none()).await?;
        bed.until_running("db", 1).await.map(drop)
    })
}

#[test]
fn a_launch_falls_back_to_another_type_with_that_types_own_kubelet_numbers() -> Result<()> {
    scenario(async |bed| {
        bed.cloud.with(|account| account.shortages.push("m5.large/*/*".into()));
        bed.apply(Pool::linux().types(&["m5.large", "m5.xlarge"])).await?;
        bed.apply(App::linux("api")).await?;
        let node = bed.node_of(&bed.until_running("api", 1).await?[0])?;

        assert_eq!(node.label(names::INSTANCE_TYPE), "m5.xlarge");
        assert_eq!(node.label("karpenter.k8s.aws/instance-cpu"), "4");
        assert_eq!(node.allocatable("pods"), Some("58"));
        assert_eq!(bed.cloud.calls("CreateFleet").len(), 1);
        Ok(())
    })
}

#[test]
fn weight_orders_pools_until_a_limit_binds_and_daemons_are_allowed_for() -> Result<()> {
    scenario(async |bed| {
        let sized = |name| Pool::new(name, "AL2023").types(&["m5.large", "m5.xlarge"]);
        bed.apply(App::linux("agent").daemon_set().requests("600m", "64Mi")).await?;
        bed.apply(sized("first").provisioner(json!({"weight": 50, "limits": {"resources": {"cpu": "4"}}}))).await?;
        bed.apply(sized("second")).await?;
        bed.until_pools_ready().await?;

        // An m5.large could hold one of these, but not beside the agent.
        bed.apply(App::linux("api").requests("1500m", "1Gi").one_per_node()).await?;
        let node = bed.node_of(&bed.until_running("api", 1).await?[0])?;
        assert_eq!((node.label(names::PROVISIONER), node.label(names::INSTANCE_TYPE)), ("first", "m5.xlarge"));

        bed.scale("api", 2).await?;
        bed.until_running("api", 2).await?;
        bed.until_running("agent", 2).await?;
        let launched = bed.cloud.launched();
        let pools: Vec<_> = launched.iter().map(|instance| instance.tag(names::PROVISIONER)).collect();
        assert_eq!(pools, [Some("first"), Some("second")]);
        Ok(())
    })
}

#[test]
fn a_pod_that_fits_nowhere_gets_the_reason_as_an_event_and_no_launch() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::linux().types(&["m5.large", "m5.8xlarge"])).await?;
        bed.apply(App::linux("big").requests("64", "1Gi")).await?;
        bed.until("the pod is told why", || bed.has_event("", "needs 64 CPUs")).await?;
        assert!(bed.has_event("", "m5.8xlarge"));
        assert!(bed.cloud.calls("CreateFleet").is_empty());
        Ok(())
    })
}
