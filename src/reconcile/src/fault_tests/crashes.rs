//! Launches and removals survive a fault at any point: one instance for each Machine, none leaked, no budget broken,
//! and every pod running in the end.

use serde_json::{Value, json};

use super::faults::{Fault, Faults};
use super::schedules::{FLAGS, for_each, kill_at_each, seeds};
use super::{Simulation, World, simulate};

#[derive(Clone, Copy, Debug, Default)]
struct Twists {
    second_leader: bool,
    /// Someone deletes the Node, so that a launch and a removal overlap.
    replacement: bool,
    /// Someone deletes the first Machine as soon as its request is recorded.
    early_deletion: bool,
    forgetful_ec2: bool,
}

/// A pod gets a node, and then the Provisioner is deleted.
async fn story(simulation: &Simulation, twists: Twists) {
    let delete_first = |kind| {
        let mut world = simulation.world();
        let name = world.names(kind).remove(0);
        world.objects.delete(kind, &name, &Value::Null).unwrap();
        name
    };
    {
        let mut world = simulation.world();
        world.add_pool("windows", json!({}), json!({}));
        world.cluster.replicas = 1;
        world.account.forgets_failures = twists.forgetful_ec2;
    }
    simulation.start_controller(FLAGS);
    if twists.second_leader {
        simulation.start_controller(FLAGS);
    }
    if twists.early_deletion {
        simulation
            .until("a request is recorded", |it| it.objects.all("machines").any(|it| it["status"]["attempts"] != 0))
            .await;
        delete_first("machines");
    }
    let serves = |world: &World| world.running().count() == 1 && world.live().count() == 1;
    let runs = |world: &World| world.running().count() == 1;
    simulation.until("the pod runs", runs).await;
    let undisturbed = !twists.early_deletion && !twists.forgetful_ec2;
    assert!(!undisturbed || serves(&simulation.world()), "{}", simulation.world().describe());

    if twists.replacement {
        let node = simulation.world().running().next().unwrap()["spec"]["nodeName"].as_str().unwrap().to_owned();
        simulation.world().objects.delete("nodes", &node, &Value::Null).unwrap();
        simulation
            .until("the pod runs elsewhere", |world| runs(world) && world.objects.get("nodes", &node).is_none())
            .await;
        assert!(!undisturbed || serves(&simulation.world()), "{}", simulation.world().describe());
    }

    delete_first("provisioners");
    simulation
        .until("nothing is left", |world| {
            ["provisioners", "machines"].iter().all(|kind| world.names(kind).is_empty()) && world.live().count() == 0
        })
        .await;
}

#[test]
fn a_kill_before_or_after_any_side_effect_loses_nothing_and_launches_nothing_twice() {
    let run = |faults| simulate(faults, async |simulation| story(simulation, Twists::default()).await);
    let effects = run(Faults::at(usize::MAX, Fault::Error));
    for expected in ["POST machines", "CreateFleet", "PATCH pods", "eviction", "TerminateInstances", "finalizers"] {
        assert!(effects.iter().any(|effect| effect.contains(expected)), "{expected} is not among {effects:#?}");
    }
    kill_at_each(0..effects.len(), run);
}

/// The side effects of one schedule of faults.
fn run_seed(seed: usize) -> Vec<String> {
    let twists = Twists {
        replacement: seed.is_multiple_of(4),
        second_leader: seed.is_multiple_of(3),
        early_deletion: seed.is_multiple_of(5),
        forgetful_ec2: seed.is_multiple_of(7),
    };
    simulate(Faults::random(seed as u64), async |simulation| story(simulation, twists).await)
}

#[test]
fn a_thousand_schedules_of_faults_end_well_with_one_leader_or_two() {
    for_each(seeds(1000), |seed| drop(run_seed(seed)));
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    for_each(seeds(1000) / 50, |seed| assert_eq!(run_seed(seed), run_seed(seed)));
}
