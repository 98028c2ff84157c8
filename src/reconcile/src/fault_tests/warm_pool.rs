//! Warm pools survive a fault at any point: no instance is leaked, doubled, stopped under a pod or left running unused.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::faults::{Fault, Faults};
use super::scenario::scenario;
use super::schedules::{FLAGS, for_each, kill_at_each, seeds};
use super::{Simulation, World, simulate};

fn reusing() -> Value {
    json!({"ttlSecondsAfterEmpty": 5, "warmPool": {"reuse": true}})
}

fn with_a_spare() -> Value {
    json!({"ttlSecondsAfterEmpty": 5, "warmPool": {"spares": [{"pods": 1, "requests": {"cpu": "1"}}]}})
}

impl World {
    fn stopped(&self) -> usize {
        self.objects.all("machines").filter(|machine| machine["status"]["warm"]["state"] == "Stopped").count()
    }

    /// Whether just the nodes that run pods are on, and every other instance is a stopped Machine without a Node.
    fn is_at_rest(&self) -> bool {
        let pods = self.cluster.replicas;
        [self.running().count(), self.powered().count(), self.names("nodes").len()] == [pods; 3]
            && self.live().count() == pods + self.stopped()
    }
}

impl Simulation {
    async fn scale(&self, replicas: usize) {
        self.world().cluster.replicas = replicas;
        self.until(&format!("the pool rests with {replicas} pods"), World::is_at_rest).await;
    }

    fn warm_pool_ready(&self) -> Value {
        let world = self.world();
        let conditions = world.objects.get("provisioners", "windows").unwrap()["status"]["conditions"].as_array();
        conditions.unwrap().iter().find(|condition| condition["type"] == "WarmPoolReady").unwrap().clone()
    }
}

/// Two leaders call off each other's moves, so no node is stopped unless one of them pauses.
async fn lead_now_and_then(simulation: Simulation) {
    for seconds in (5..20).cycle() {
        let leader = simulation.start_controller(FLAGS);
        sleep(Duration::from_secs(seconds)).await;
        leader.abort();
        sleep(Duration::from_secs(seconds)).await;
    }
}

/// A pod comes and goes twice, and then the Provisioner is deleted. Returns how many instances there have been.
async fn story(simulation: &Simulation, pool: Value, second_leader: bool) -> usize {
    let has_spares = pool == with_a_spare();
    simulation.world().add_pool("windows", pool, json!({}));
    simulation.start_controller(FLAGS);
    if second_leader {
        tokio::spawn(lead_now_and_then(simulation.clone()));
    }
    for replicas in [0, 1, 0, 1, 0] {
        simulation.scale(replicas).await;
        simulation.until("there is a spare", |world| !has_spares || world.is_at_rest() && world.stopped() == 1).await;
    }
    simulation.delete("provisioners", "windows");
    let is_gone = |world: &World| world.names("provisioners").is_empty() && world.names("machines").is_empty();
    simulation.until("nothing is left", |world| is_gone(world) && world.live().count() == 0).await;
    simulation.world().account.instances.len()
}

#[test]
fn a_kill_before_or_after_any_step_of_a_stop_or_start_leaves_one_instance() {
    let run = |faults| {
        simulate(faults, async |simulation| {
            assert_eq!(story(simulation, reusing(), false).await, 1, "{}", simulation.world().describe());
        })
    };
    let effects = run(Faults::at(usize::MAX, Fault::Error));
    let first = effects.iter().position(|effect| effect.contains("StopInstances")).unwrap() - 8;
    assert!(effects.iter().any(|effect| effect.contains("StartInstances")), "{effects:#?}");
    kill_at_each(first..effects.len(), run);
}

#[test]
fn schedules_of_faults_end_well_with_reuse_or_spares_and_one_leader_or_two() {
    for_each(seeds(1000) / 5, |seed| {
        let pool = if seed.is_multiple_of(2) { reusing() } else { with_a_spare() };
        simulate(Faults::random(seed as u64), async |it| _ = story(it, pool, seed.is_multiple_of(3)).await);
    });
}

/// Begins with the stopped instance `i-0`.
fn with_a_stopped_instance(story: impl AsyncFnOnce(&Simulation)) {
    scenario(
        |world| world.add_pool("windows", reusing(), json!({})),
        async |simulation| {
            simulation.scale(1).await;
            simulation.scale(0).await;
            assert_eq!(simulation.world().stopped(), 1);
            story(simulation).await;
        },
    );
}

#[test]
fn a_started_node_waits_for_no_post_bootstrap_script() {
    with_a_stopped_instance(async |simulation| {
        simulation.world().cluster.runs_script = true;
        simulation.world().cluster.replicas = 1;
        simulation.pass(60).await;
        assert_eq!((simulation.running(), simulation.launched_types().len()), (1, 1));
    });
}

#[test]
fn a_spare_that_is_being_stopped_is_not_launched_again() {
    scenario(
        |world| {
            world.cluster.replicas = 0;
            world.add_pool("windows", with_a_spare(), json!({}));
        },
        async |simulation| {
            simulation.pass(300).await;
            assert_eq!(simulation.launched_types().len(), 1);
            assert_eq!(simulation.world().stopped(), 1);
        },
    );
}

#[test]
fn no_capacity_at_a_start_means_a_cold_launch_at_once_and_the_instance_is_kept() {
    with_a_stopped_instance(async |simulation| {
        simulation.world().account.shortages.push("m5.large");
        simulation.world().cluster.replicas = 1;
        simulation.pass(15).await;
        assert_eq!(
            (simulation.running(), simulation.launched_types()),
            (1, vec!["m5.large".into(), "r5.large".into()])
        );
        simulation.scale(1).await;
        assert_eq!(simulation.world().stopped(), 1);
    });
}

#[test]
fn an_instance_that_someone_starts_is_stopped_again_and_one_that_is_terminated_is_forgotten() {
    with_a_stopped_instance(async |simulation| {
        simulation.world().switch("i-0");
        simulation.until("it has joined", |world| world.names("nodes").len() == 1).await;
        simulation.scale(0).await;
        assert_eq!(simulation.world().account.instances[0].switches.len(), 3);

        let now = simulation.world().clock.now();
        simulation.world().account.instances[0].terminated = Some(now);
        simulation.until("its Machine has gone", |world| world.names("machines").is_empty()).await;
    });
}

#[test]
fn a_stopped_instance_goes_when_it_drifts_is_orphaned_or_has_long_gone_unused() {
    let drift = |it: &Simulation| it.patch("provisioners", "windows", json!({"spec": {"labels": {"tier": "gold"}}}));
    let orphan = |it: &Simulation| it.world().objects.lose("machines", "windows-1");
    let idle = |it: &Simulation| {
        let warm = json!({"status": {"warm": {"since": "2026-01-01T00:00:00Z"}}});
        it.patch("machines", "windows-1", warm);
    };
    for cause in [&drift as &dyn Fn(&Simulation), &orphan, &idle] {
        with_a_stopped_instance(async |simulation| {
            cause(simulation);
            simulation.until("it has gone", |world| world.live().count() + world.names("machines").len() == 0).await;
            assert_eq!(simulation.count("StartInstances"), 0);
        });
    }
}

#[test]
fn without_the_permission_the_pool_says_so_and_launches_cold() {
    with_a_stopped_instance(async |simulation| {
        assert_eq!(simulation.warm_pool_ready()["status"], "True");
        simulation.world().account.denies_power = true;
        simulation.scale(1).await;
        simulation.scale(0).await;
        let condition = simulation.warm_pool_ready();
        assert!(condition["message"].as_str().unwrap().contains("ec2:StartInstances"), "{condition}");
        assert_eq!(
            (&condition["status"], simulation.live(), simulation.count("StartInstances")),
            (&json!("False"), 0, 1)
        );
    });
}

#[test]
fn three_started_instances_that_never_join_turn_the_pool_off() {
    with_a_stopped_instance(async |simulation| {
        simulation.scale(3).await;
        simulation.scale(0).await;
        simulation.world().cluster.nodes_stay_out = true;
        simulation.world().cluster.replicas = 3;
        simulation.until("cold instances are launched", |world| world.account.instances.len() == 6).await;
        simulation.world().cluster.nodes_stay_out = false;
        simulation.scale(3).await;
        simulation.pass(10).await;
        assert_eq!(simulation.warm_pool_ready()["reason"], "StartsFail");
        simulation.patch("provisioners", "windows", json!({"spec": {"labels": {"mended": "true"}}}));
        simulation.pass(10).await;
        assert_eq!(simulation.warm_pool_ready()["status"], "True", "an edit ends the pause");
    });
}
