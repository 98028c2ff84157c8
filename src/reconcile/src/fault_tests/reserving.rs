//! Keeping a new node for its pods.

use mullion_model::names;
use serde_json::json;

use super::World;
use super::scenario::scenario;

#[test]
fn a_reservation_ends_in_time_even_if_its_pod_never_comes() {
    scenario(
        |world| world.cluster.scheduler_is_stuck = true,
        async |simulation| {
            simulation.until("the node is reserved", |world| world.has_taint(names::RESERVED_TAINT)).await;
            simulation.pass(25).await;
            assert!(simulation.world().has_taint(names::RESERVED_TAINT));
            simulation.pass(10).await;
            assert!(!simulation.world().has_taint(names::RESERVED_TAINT));
            simulation.pass(60).await;
            assert_eq!((simulation.count("PATCH pods"), simulation.launched_types().len()), (1, 1));
        },
    );
}

#[test]
fn a_reservation_lasts_while_the_scheduler_works_off_other_planned_pods_but_not_for_ever() {
    scenario(
        |world| (world.cluster.replicas, world.cluster.scheduler_is_stuck) = (8, true),
        async |simulation| {
            simulation.until("the nodes are reserved", |world| world.count("PATCH pods") == 8).await;
            let pods = simulation.world().names("pods");
            for pod in &pods[..6] {
                simulation.pass(19).await;
                assert!(simulation.world().has_taint(names::RESERVED_TAINT));
                let machine = |world: &World| {
                    let mut machines = world.objects.all("machines");
                    machines.find(|it| it["status"]["seats"][0]["pods"][0] == format!("default/{pod}")).cloned()
                };
                let node = machine(&simulation.world()).unwrap()["status"]["nodeName"].clone();
                simulation.patch("pods", pod, json!({"spec": {"nodeName": node}}));
            }
            simulation.pass(10).await;
            assert!(!simulation.world().has_taint(names::RESERVED_TAINT));
        },
    );
}

#[test]
fn a_refused_toleration_opens_the_node_at_once() {
    scenario(
        |world| world.cluster.refuses_tolerations = true,
        async |simulation| {
            simulation.pass(10).await;
            assert_eq!((simulation.running(), simulation.count("PATCH pods")), (1, 1));
        },
    );
}

#[test]
fn the_successors_of_evicted_pods_are_steered_to_the_nodes_launched_for_them() {
    scenario(
        |world| world.cluster.replicas = 2,
        async |simulation| {
            simulation.until_all_run().await;
            simulation.pass(5).await;
            simulation.delete("machines", "windows-1");
            simulation.delete("machines", "windows-2");
            simulation.until("both have gone", |world| world.names("machines") == ["windows-3", "windows-4"]).await;
            simulation.until_all_run().await;
            let world = simulation.world();
            assert!(world.running().all(|pod| pod["spec"]["tolerations"][1]["key"] == names::RESERVED_TAINT));
            assert_eq!(world.account.instances.len(), 4);
        },
    );
}

#[test]
fn a_pod_that_was_created_again_under_its_name_does_not_open_the_node() {
    scenario(
        |world| (world.cluster.nodes_stay_out, world.cluster.scheduler_is_stuck) = (true, true),
        async |simulation| {
            simulation.until("an instance runs", |world| world.live().count() == 1).await;
            {
                let mut world = simulation.world();
                world.faults.stalled = Some("pods");
                let name = world.names("pods").remove(0);
                let pod = world.objects.get("pods", &name).unwrap().clone();
                world.objects.lose("pods", &name);
                world.objects.create("pods", pod).unwrap();
                world.cluster.nodes_stay_out = false;
            }
            simulation.pass(10).await;
            assert_eq!(simulation.count("PATCH pods"), 1);
            assert!(simulation.world().has_taint(names::RESERVED_TAINT));
            simulation.world().faults.stalled = None;
            simulation.pass(3).await;
            let world = simulation.world();
            assert_eq!(
                world.objects.all("pods").next().unwrap()["spec"]["tolerations"][1]["key"],
                names::RESERVED_TAINT
            );
        },
    );
}
