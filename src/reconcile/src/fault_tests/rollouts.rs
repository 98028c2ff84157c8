//! Moves survive faults: a fleet is replaced within its budget, and ends at the size that it began with.

use std::time::Duration;

use serde_json::{Value, json};

use super::faults::Faults;
use super::schedules::{FLAGS, for_each, seeds};
use super::{Simulation, World, simulate};

const PODS: usize = 3;
const OVERLAP: Duration = Duration::from_secs(60);

/// The Machines that a move has taken out of service. The default budget allows one of so few.
fn disrupted(world: &World) -> usize {
    let is_disrupted = |machine: &&Value| {
        let status = &machine["status"];
        status["upkeep"]["departure"]["reason"] == "Expired" && world.live().any(|it| status["instance"]["id"] == it.id)
    };
    world.objects.all("machines").filter(is_disrupted).count()
}

/// Those of them whose move has yet to launch or evict anything.
fn only_marked(world: &World) -> usize {
    let is_marked = |machine: &&Value| machine["status"]["upkeep"]["departure"]["phase"] == "Tainting";
    world.objects.all("machines").filter(is_marked).count().min(disrupted(world))
}

async fn story(simulation: &Simulation, second_leader: bool) {
    {
        let mut world = simulation.world();
        world.add_pool("windows", json!({"ttlSecondsAfterEmpty": 20}), json!({}));
        world.cluster.replicas = PODS;
    }
    simulation.start_controller(FLAGS);
    let is_settled = |world: &World| world.running().count() == PODS && world.live().count() == PODS;
    simulation.until("the pods run", is_settled).await;

    let expire = |seconds: Value| {
        let patch = json!({"spec": {"ttlSecondsUntilExpired": seconds}});
        simulation.world().objects.patch("provisioners", "windows", patch).unwrap();
    };
    let first: Vec<_> = simulation.world().live().map(|instance| instance.id.clone()).collect();
    simulation.world().faults.worsen();
    expire(json!(30));
    if second_leader {
        // Each undoes the moves that it finds the other starting, so the roll-out needs the overlap to end.
        let rival = simulation.start_controller(FLAGS);
        tokio::spawn(async move {
            tokio::time::sleep(OVERLAP).await;
            rival.abort();
        });
    }
    simulation
        .until("the first nodes have gone", |world| {
            // Two leaders cannot see each other's marks in time. Each counts again before it evicts.
            let marked = if second_leader { only_marked(world) } else { 0 };
            assert!(disrupted(world) - marked <= 1, "the budget is broken\n{}", world.describe());
            world.live().all(|instance| !first.contains(&instance.id))
        })
        .await;
    expire(Value::Null);
    simulation.until("the fleet has settled", |world| is_settled(world) && disrupted(world) == 0).await;
}

#[test]
fn expired_nodes_are_replaced_within_the_budget_whatever_goes_wrong() {
    for_each(seeds(1000) / 25, |seed| {
        simulate(Faults::random(seed as u64), async |simulation| story(simulation, seed % 2 == 1).await);
    });
}
