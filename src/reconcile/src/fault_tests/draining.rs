//! What holds a drain open, and what makes it start over.

use mullion_model::names;
use serde_json::json;

use super::World;
use super::scenario::scenario;

#[test]
fn a_protected_pod_holds_a_drain_until_the_hard_deadline() {
    let prepare = |world: &mut World| {
        world.add_pool("windows", json!({"terminationGracePeriod": "10m"}), json!({}));
        world.cluster.pod = Some(json!({"metadata": {"annotations": {names::DO_NOT_DISRUPT: "true"}}}));
    };
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.delete("machines", "windows-1");
        simulation.pass(560).await;
        simulation.world().cluster.deadlines = true;
        simulation.pass(45).await;
        let world = simulation.world();
        assert_eq!((world.count("eviction"), world.count("DELETE pods")), (0, 1));
        assert_eq!(world.names("machines"), ["windows-2"]);
    });
}

#[test]
fn a_pod_that_comes_back_to_a_drained_node_and_that_its_budget_needs_keeps_it_until_it_is_evicted_again() {
    let prepare = |world: &mut World| {
        world.cluster.pod = Some(json!({
            "metadata": {"labels": {"app": "iis"}},
            "spec": {"tolerations": [{"key": names::DISRUPTED_TAINT, "operator": "Exists"}]},
        }));
        let budget = json!({
            "metadata": {"name": "iis", "namespace": "default"},
            "spec": {"selector": {"matchLabels": {"app": "iis"}}},
            "status": {"disruptionsAllowed": 0, "observedGeneration": 1},
        });
        world.objects.create("poddisruptionbudgets", budget).unwrap();
    };
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(5).await;
        simulation.world().cluster.nodes_stay_out = true;
        simulation.world().cluster.replicas = 0;
        simulation.delete("machines", "windows-1");
        simulation.pass(2).await;
        simulation.world().cluster.replicas = 1;
        simulation.pass(120).await;
        assert_eq!((simulation.count("eviction"), simulation.count("Terminate"), simulation.running()), (0, 0, 1));
        assert!(simulation.world().objects.get("machines", "windows-1").unwrap().to_string().contains("PodsCameBack"));
        simulation.pass(7 * 60).await;
        assert_eq!(simulation.count("eviction"), 0);
        simulation.world().cluster.scheduler_is_stuck = true;
        simulation.until("the instance has gone", |world| world.live().all(|it| it.id != "i-0")).await;
        assert_eq!(simulation.count("eviction"), 1);
    });
}

#[test]
fn an_instance_waits_for_its_volumes_to_detach() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            simulation.attach_volume();
            simulation.delete("machines", "windows-1");
            simulation.pass(120).await;
            assert_eq!((simulation.count("eviction"), simulation.count("Terminate")), (1, 0));
            simulation.delete("volumeattachments", "a");
            simulation.pass(2).await;
            assert_eq!(simulation.count("Terminate"), 1);
        },
    );
}

#[test]
fn a_drained_node_that_someone_opens_is_drained_again_however_far_the_watch_is_behind() {
    for stalled in ["pods", "nodes"] {
        scenario(
            |_| {},
            async |simulation| {
                simulation.until_all_run().await;
                simulation.attach_volume();
                simulation.world().cluster.nodes_stay_out = true;
                simulation.delete("machines", "windows-1");
                simulation.pass(30).await;
                simulation.world().faults.stalled = Some(stalled);
                simulation.set_taints(json!([]));
                simulation.until_all_run().await;
                simulation.delete("volumeattachments", "a");
                simulation.pass(30).await;
                simulation.world().faults.stalled = None;
                simulation.until("the instance has gone", |world| world.live().all(|it| it.id != "i-0")).await;
                assert!(simulation.count("eviction") >= 2);
            },
        );
    }
}

#[test]
fn a_node_that_another_leader_has_closed_is_not_opened_on_old_news_of_its_machine() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            simulation.pass(5).await;
            simulation.world().faults.stalled = Some("machines");
            simulation.delete("machines", "windows-1");
            simulation.set_taints(json!([{"key": names::DISRUPTED_TAINT, "effect": "NoSchedule"}]));
            simulation.pass(2).await;
            assert!(simulation.world().has_taint(names::DISRUPTED_TAINT));
        },
    );
}

#[test]
fn a_deleted_provisioner_whose_pods_have_nowhere_to_go_names_a_way_out_that_loses_none() {
    scenario(
        |world| world.cluster.replicas = 3,
        async |simulation| {
            simulation.until_all_run().await;
            simulation.pass(5).await;
            simulation.delete("provisioners", "windows");
            simulation.pass(120).await;
            assert_eq!(simulation.running(), 2);
            assert!(simulation.ready("windows")["message"].to_string().contains("a Provisioner with another name"));
            simulation.world().add_pool("successor", json!({}), json!({}));
            let has_moved = |world: &World| {
                assert!(world.running().count() >= 2);
                world.names("provisioners") == ["successor"] && world.running().count() == 3
            };
            simulation.until("the pods have moved", has_moved).await;
        },
    );
}
