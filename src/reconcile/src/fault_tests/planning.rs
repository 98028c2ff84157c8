//! When the planner is asked, and what happens if it fails.

use std::time::Duration;

use serde_json::json;

use super::World;
use super::scenario::scenario;

#[test]
fn a_pod_that_makes_the_planner_panic_keeps_no_other_pod_from_its_node() {
    let prepare = |world: &mut World| {
        world.faults.poisoned_owner = Some("Job/default/poison");
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "poison", "uid": "p", "controller": true});
        let pod = json!({
            "metadata": {"name": "poison", "namespace": "default", "ownerReferences": [owner]},
            "spec": {"containers": [{"name": "a"}], "tolerations": []},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        });
        world.objects.create("pods", pod).unwrap();
    };
    scenario(prepare, async |simulation| {
        simulation.pass(60).await;
        assert_eq!((simulation.running(), simulation.launched_types().len()), (1, 1));
    });
}

#[test]
fn a_quiet_cluster_is_planned_for_only_now_and_then_and_its_node_still_expires_on_time() {
    let prepare = |world: &mut World| world.add_pool("windows", json!({"ttlSecondsUntilExpired": 3000}), json!({}));
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(60).await;
        let plans = simulation.world().plans;
        simulation.pass(2900).await;
        assert!(simulation.world().plans - plans <= 4, "{}", simulation.world().plans - plans);
        assert_eq!(simulation.launched_types().len(), 1);
        simulation.pass(50).await;
        assert_eq!(simulation.launched_types().len(), 2);
    });
}

#[test]
fn nothing_is_launched_for_a_pod_that_went_while_the_planner_ran() {
    scenario(
        |world| world.faults.planning_time = Duration::from_secs(20),
        async |simulation| {
            simulation.pass(10).await;
            simulation.world().cluster.replicas = 0;
            simulation.pass(60).await;
            assert_eq!(simulation.count("POST machines"), 0);
        },
    );
}

#[test]
fn a_pod_with_a_scheduling_gate_is_passed_over_until_it_is_ungated() {
    let prepare = |world: &mut World| {
        world.cluster.pod = Some(json!({"spec": {"schedulingGates": [{"name": "kueue"}]}, "status": null}));
    };
    scenario(prepare, async |simulation| {
        simulation.pass(60).await;
        assert!(simulation.metrics().contains("mullion_pending_pods 0\n"));
        assert!(!simulation.metrics().contains("mullion_unplaced_pods{"));
        let pod = simulation.world().names("pods").remove(0);
        let conditions = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
        simulation.patch(
            "pods",
            &pod,
            json!({"spec": {"schedulingGates": null}, "status": {"conditions": conditions}}),
        );
        simulation.until_all_run().await;
    });
}

#[test]
fn pods_that_the_scheduler_has_yet_to_try_are_planned_with_their_like_that_it_has_refused() {
    let prepare = |world: &mut World| {
        (world.cluster.replicas, world.cluster.nodes_stay_out) = (3, true);
        world.cluster.pod = Some(json!({"status": null}));
    };
    scenario(prepare, async |simulation| {
        simulation.pass(30).await;
        assert_eq!(simulation.count("POST machines"), 0);
        let pod = simulation.world().names("pods").remove(0);
        let conditions = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
        simulation.patch("pods", &pod, json!({"status": {"conditions": conditions}}));
        simulation.pass(30).await;
        assert_eq!(simulation.count("POST machines"), 3);
        simulation.world().cluster.nodes_stay_out = false;
        simulation.until_all_run().await;
        assert_eq!(simulation.launched_types().len(), 3);
    });
}

#[test]
fn a_provisioner_whose_machines_are_refused_backs_off_and_says_why() {
    scenario(
        |world| world.cluster.refuses_machines = true,
        async |simulation| {
            simulation.pass(100).await;
            assert_eq!(simulation.count("POST machines"), 4);
            let ready = simulation.ready("windows");
            assert!(
                ready["reason"] == "BackingOff" && ready["message"].to_string().contains("refuses to create Machines")
            );
            assert!(simulation.metrics().contains("reason=\"MachineRefused\"} 4\n"), "{}", simulation.metrics());
            simulation.world().cluster.refuses_machines = false;
            simulation.until_all_run().await;
        },
    );
}
