//! Collection, and what a controller does when there is nothing to launch or remove.

use serde_json::json;

use super::World;
use super::scenario::scenario;

#[test]
fn a_machine_whose_instance_has_vanished_is_removed_without_a_drain() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            let now = simulation.world().clock.now();
            simulation.world().account.instances[0].terminated = Some(now);
            simulation.pass(20).await;
            let world = simulation.world();
            assert_eq!(
                (world.names("nodes"), world.running().count(), world.count("eviction")),
                (vec!["i-1".into()], 1, 0)
            );
        },
    );
}

#[test]
fn empty_listings_remove_nothing_even_when_no_node_answers() {
    scenario(
        |world| (world.cluster.replicas, world.cluster.nodes_stay_out) = (3, true),
        async |simulation| {
            simulation.until("all are launched", |world| world.live().count() == 3).await;
            simulation.world().account.lists_nothing = true;
            simulation.pass(15 * 60).await;
            assert_eq!(simulation.world().names("machines"), ["windows-1", "windows-2", "windows-3"]);
        },
    );
}

#[test]
fn an_instance_without_a_machine_is_adopted_if_it_serves_and_else_collected_after_the_grace_period() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            simulation.pass(5).await;
            {
                let mut world = simulation.world();
                world.cluster.nodes_stay_out = true;
                world.objects.lose("machines", "windows-1");
                world.add_instance("m5.large", "windows-9", "lost");
            }
            simulation.pass(5 * 60).await;
            assert_eq!(simulation.live(), 2);
            simulation.pass(5 * 60).await;
            let world = simulation.world();
            assert_eq!(world.live().map(|instance| &instance.id).collect::<Vec<_>>(), ["i-0"]);
            assert_eq!(world.objects.get("machines", "windows-1").unwrap()["status"]["nodeName"], "i-0");
        },
    );
}

#[test]
fn an_adopted_node_still_meets_its_pools_requirement_on_a_label_of_its_own() {
    let rules = json!([{"key": "team", "operator": "In", "values": ["shop"]}]);
    let prepare = |world: &mut World| world.add_pool("windows", json!({"requirements": rules}), json!({}));
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(5).await;
        simulation.world().objects.lose("machines", "windows-1");
        simulation.pass(15 * 60).await;
        assert_eq!(
            simulation.world().objects.get("machines", "windows-1").unwrap()["metadata"]["labels"]["team"],
            "shop"
        );
        assert_eq!(simulation.launched_types().len(), 1);
    });
}

#[test]
fn unreadable_objects_and_a_cloud_call_that_hangs_stop_nothing_else() {
    let prepare = |world: &mut World| {
        world.add_pool("garbled", json!({"weight": "heavy"}), json!({}));
        world.add_pool("slow", json!({}), json!({}));
        world.objects.create("machines", json!({"metadata": {"name": "windows-1"}, "spec": 7})).unwrap();
        world.objects.create("daemonsets", json!({"metadata": {"name": "odd"}, "spec": 7})).unwrap();
    };
    scenario(prepare, async |simulation| {
        simulation.pass(15).await;
        assert_eq!(simulation.running(), 1);
        assert_eq!(simulation.world().names("machines"), ["windows-1", "windows-2"]);
        assert_eq!(simulation.ready("garbled")["reason"], "Invalid");
    });
}

#[test]
fn a_settled_cluster_causes_no_writes() {
    scenario(
        |world| world.add_pool("garbled", json!({"weight": "heavy"}), json!({})),
        async |simulation| {
            simulation.until_all_run().await;
            simulation.pass(30).await;
            let before = simulation.world().effects.len();
            simulation.pass(30 * 60).await;
            assert_eq!(simulation.world().effects[before..], [""; 0]);
        },
    );
}

#[test]
fn a_silent_node_of_ours_without_a_provider_id_is_removed_and_no_other() {
    scenario(
        |world| world.cluster.replicas = 0,
        async |simulation| {
            for (name, taint, ready) in [
                ("dead", "mullion.sh/unregistered", "Unknown"),
                ("joining", "mullion.sh/unregistered", "False"),
                ("stranger", "other", "Unknown"),
            ] {
                let mut world = simulation.world();
                let spec = json!({"taints": [{"key": taint, "effect": "NoSchedule"}]});
                let node =
                    json!({"metadata": {"name": name}, "spec": spec, "status": {"conditions": world.readiness(ready)}});
                world.objects.create("nodes", node).unwrap();
            }
            simulation.pass(10 * 60).await;
            assert_eq!(simulation.world().names("nodes"), ["joining", "stranger"]);
        },
    );
}
