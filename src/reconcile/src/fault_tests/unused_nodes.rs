//! No loop spends money: whatever keeps a pod off the nodes that are launched for it, the third is the last for a while.

use std::time::Duration;

use serde_json::json;

use super::faults::Faults;
use super::scenario::scenario;
use super::schedules::{FLAGS, for_each, seeds};
use super::{World, simulate};

type Obstacle = fn(&mut World, bool);

/// Each can be switched on and off. The text is the cause that the metric gives.
const OBSTACLES: [(Obstacle, &str); 4] = [
    (|world, on| world.cluster.cordons_nodes = on, "Cordoned"),
    (|world, on| world.cluster.stray_taint = on.then_some("surprise"), "Tainted"),
    (|world, on| world.cluster.preempts_after = on.then_some(Duration::ZERO), "DaemonSets"),
    (|world, on| world.cluster.preempts_after = on.then_some(Duration::from_secs(20)), "DaemonSets"),
];

#[test]
fn the_third_unused_node_is_the_last_before_a_back_off_that_names_the_cause() {
    for (obstacle, cause) in OBSTACLES {
        scenario(
            |world| obstacle(world, true),
            async |simulation| {
                simulation.pass(5 * 60).await;
                assert_eq!(simulation.launched_types().len(), 3, "{cause}");
                let metrics = simulation.metrics();
                assert!(metrics.contains(&format!("cause=\"{cause}\"}} 3\n")), "{metrics}");
                assert!(metrics.contains("mullion_workloads_backing_off 1\n"), "{metrics}");
                simulation.pass(30 * 60).await;
                // One more after five minutes and another after ten. The first have gone by now.
                assert_eq!(simulation.launched_types().len(), 5, "{cause}");
                assert!(simulation.live() <= 2, "{cause}");
                obstacle(&mut simulation.world(), false);
                simulation.until_all_run().await;
            },
        );
    }
}

#[test]
fn crashes_and_lost_replies_buy_no_more_unused_nodes() {
    for_each(seeds(1000) / 25, |seed| {
        simulate(Faults::random(seed as u64), async |simulation| {
            let (obstacle, _) = OBSTACLES[seed % OBSTACLES.len()];
            simulation.world().add_pool("windows", json!({}), json!({}));
            simulation.world().cluster.replicas = 1;
            obstacle(&mut simulation.world(), true);
            simulation.start_controller(FLAGS);
            simulation.until("a node has joined", |world| !world.names("nodes").is_empty()).await;
            simulation.world().faults.worsen();
            simulation.pass(4 * 60).await;
            assert!(simulation.launched_types().len() <= 3, "{}", simulation.world().describe());
        });
    });
}

#[test]
fn a_pod_that_is_never_bound_does_not_keep_its_empty_node() {
    scenario(
        |world| world.cluster.scheduler_is_stuck = true,
        async |simulation| {
            simulation.pass(5 * 60).await;
            assert_eq!(simulation.live(), 1);
            simulation.pass(2 * 60).await;
            assert_eq!((simulation.live(), simulation.launched_types().len()), (0, 1));
            assert!(simulation.metrics().contains("cause=\"NotBound\"} 1\n"));
            simulation.world().cluster.scheduler_is_stuck = false;
            simulation.until_all_run().await;
        },
    );
}

#[test]
fn a_workload_that_comes_and_goes_is_never_held_back() {
    scenario(
        |world| world.add_pool("windows", json!({"ttlSecondsAfterEmpty": 30}), json!({})),
        async |simulation| {
            for replicas in [3, 1, 4, 0, 2, 5, 0, 6, 1, 6] {
                simulation.world().cluster.replicas = replicas;
                simulation.pass(25).await;
                assert_eq!(simulation.running(), replicas);
            }
            assert!(!simulation.metrics().contains("mullion_unused_nodes_total{"));
        },
    );
}
