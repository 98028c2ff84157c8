//! Moves and reboots when things change under them.

use mullion_model::names;
use serde_json::json;

use super::scenario::scenario;
use super::{Simulation, World};

fn fleet(replicas: usize, provisioner: serde_json::Value) -> impl FnOnce(&mut World) {
    move |world| {
        world.add_pool("windows", provisioner, json!({}));
        world.cluster.replicas = replicas;
    }
}

impl Simulation {
    /// Makes the nodes ask for a reboot.
    fn signal(&self, nodes: &[&str]) {
        let condition =
            |kind| json!({"type": kind, "status": "True", "lastTransitionTime": self.world().objects.now()});
        let conditions = ["Ready", "RebootRequired"].map(condition);
        for node in nodes {
            self.patch("nodes", node, json!({"status": {"conditions": conditions, "nodeInfo": {"bootID": "first"}}}));
        }
    }
}

#[test]
fn no_reboot_begins_while_the_budgets_cannot_be_read() {
    scenario(fleet(2, json!({"reboot": {"policy": "Reboot"}})), async |simulation| {
        simulation.until_all_run().await;
        simulation.patch("nodetemplates", "windows", json!({"spec": {"amiFamily": 7}}));
        simulation.pass(5).await;
        simulation.signal(&["i-0", "i-1"]);
        simulation.pass(120).await;
        assert_eq!(simulation.count("eviction"), 0);
        simulation.patch("nodetemplates", "windows", json!({"spec": {"amiFamily": "Windows2022"}}));
        simulation.until("a node is rebooted", |world| world.count("RebootInstances") == 1).await;
    });
}

#[test]
fn evictions_wait_while_a_node_that_went_down_during_the_boot_uses_up_the_budget() {
    scenario(fleet(2, json!({})), async |simulation| {
        simulation.until_all_run().await;
        simulation.world().cluster.nodes_stay_out = true;
        simulation.signal(&["i-0"]);
        simulation.until("the replacement is launched", |world| world.live().count() == 3).await;
        let set_ready = |status| {
            let conditions = simulation.world().readiness(status);
            simulation.patch("nodes", "i-1", json!({"status": {"conditions": conditions}}));
        };
        set_ready("Unknown");
        simulation.world().cluster.nodes_stay_out = false;
        simulation.pass(120).await;
        assert_eq!(simulation.count("eviction"), 0);
        set_ready("True");
        simulation.until("the node has gone", |world| world.live().all(|it| it.id != "i-0")).await;
        assert_eq!(simulation.launched_types().len(), 3);
    });
}

#[test]
fn a_move_whose_budget_stays_used_up_is_called_off() {
    scenario(fleet(2, json!({"repair": {"enabled": false}})), async |simulation| {
        simulation.until_all_run().await;
        simulation.world().cluster.nodes_stay_out = true;
        simulation.signal(&["i-0"]);
        simulation.until("the replacement is launched", |world| world.live().count() == 3).await;
        let conditions = simulation.world().readiness("Unknown");
        simulation.patch("nodes", "i-1", json!({"status": {"conditions": conditions}}));
        simulation.world().cluster.nodes_stay_out = false;
        simulation.pass(35 * 60).await;
        assert_eq!((simulation.count("eviction"), simulation.live()), (0, 2));
    });
}

#[test]
fn nothing_is_evicted_for_a_replacement_that_turns_out_unfit() {
    scenario(fleet(1, json!({})), async |simulation| {
        simulation.until_all_run().await;
        simulation.world().cluster.stray_taint = Some("surprise");
        simulation.signal(&["i-0"]);
        simulation.pass(10 * 60).await;
        assert_eq!((simulation.count("eviction"), simulation.running()), (0, 1));
        assert!(simulation.launched_types().len() > 1);
    });
}

#[test]
fn a_move_whose_replacement_goes_down_for_good_is_called_off() {
    scenario(fleet(2, json!({"repair": {"enabled": false}})), async |simulation| {
        simulation.until_all_run().await;
        let go_down = |node| {
            let conditions = simulation.world().readiness("Unknown");
            simulation.patch("nodes", node, json!({"status": {"conditions": conditions}}));
        };
        simulation.signal(&["i-0"]);
        simulation.until("the replacement is launched", |world| world.live().count() == 3).await;
        // This holds the evictions back.
        go_down("i-1");
        simulation.pass(60).await;
        go_down("i-2");
        simulation.pass(35 * 60).await;
        assert_eq!(simulation.count("eviction"), 0);
        assert!(!simulation.world().has_taint(names::DISRUPTED_TAINT));
    });
}

#[test]
fn a_move_does_not_launch_into_limits_that_pending_pods_have_just_used_up() {
    scenario(fleet(1, json!({"limits": {"resources": {"cpu": "4"}}})), async |simulation| {
        simulation.until_all_run().await;
        simulation.signal(&["i-0"]);
        simulation.until("the move has begun", |world| world.has_taint(names::DISRUPTED_TAINT)).await;
        simulation.world().cluster.replicas = 2;
        simulation.pass(120).await;
        let world = simulation.world();
        assert_eq!((world.account.instances.len(), world.running().count()), (2, 2), "{}", world.describe());
    });
}

#[test]
fn a_replacement_is_not_taken_for_empty_while_its_pod_is_still_stopping() {
    scenario(fleet(1, json!({"ttlSecondsAfterEmpty": 10, "budgets": [{"nodes": 2}]})), async |simulation| {
        simulation.until_all_run().await;
        let pod = simulation.world().names("pods").remove(0);
        simulation.patch("pods", &pod, json!({"metadata": {"finalizers": ["slow"]}}));
        simulation.signal(&["i-0"]);
        simulation.until("the pod is evicted", |world| world.count("eviction") == 1).await;
        simulation.pass(55).await;
        simulation.patch("pods", &pod, json!({"metadata": {"finalizers": []}}));
        simulation.pass(60).await;
        assert_eq!((simulation.launched_types().len(), simulation.running()), (2, 1));
    });
}

#[test]
fn a_node_that_may_not_be_rebooted_goes_back_to_work_and_leaves_the_budget_to_the_next() {
    scenario(fleet(2, json!({"reboot": {"policy": "Reboot"}})), async |simulation| {
        simulation.until_all_run().await;
        simulation.world().account.denies_reboots = true;
        simulation.signal(&["i-0", "i-1"]);
        simulation.pass(10 * 60).await;
        assert_eq!(["RebootInstances i-0", "RebootInstances i-1"].map(|call| simulation.count(call)), [1, 1]);
        assert!(!simulation.world().has_taint(names::DISRUPTED_TAINT));
    });
}

#[test]
fn a_template_that_was_corrected_during_a_boot_is_not_paused_for_that_boot() {
    for (is_corrected, launches) in [(true, 3), (false, 2)] {
        let prepare = |world: &mut World| world.add_pool("windows", json!({}), json!({"registrationTimeout": "2m"}));
        scenario(prepare, async |simulation| {
            simulation.until_all_run().await;
            simulation.world().cluster.nodes_stay_out = true;
            simulation.signal(&["i-0"]);
            simulation.until("the replacement is launched", |world| world.live().count() == 2).await;
            if is_corrected {
                simulation.patch("nodetemplates", "windows", json!({"spec": {"userData": "Write-Host corrected"}}));
            }
            simulation.pass(3 * 60).await;
            assert_eq!(simulation.launched_types().len(), launches);
        });
    }
}
