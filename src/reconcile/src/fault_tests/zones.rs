//! The loss of a zone.

use mullion_model::names;
use serde_json::{Value, json};

use super::cloud::{OTHER_ZONE, Outage, ZONE};
use super::faults::Faults;
use super::scenario::scenario;
use super::schedules::{FLAGS, for_each, seeds};
use super::{Simulation, World, simulate};

fn one_zone(world: &mut World) {
    world.add_pool("windows", json!({"ttlSecondsAfterEmpty": 20}), json!({"registrationTimeout": "5m"}));
}

fn two_zones(world: &mut World) {
    world.account.has_two_zones = true;
    world.add_pool("windows", json!({"ttlSecondsAfterEmpty": 20}), json!({"registrationTimeout": "2m"}));
}

impl Simulation {
    fn launched_zones(&self) -> Vec<String> {
        self.world().account.instances.iter().map(|it| it.instance.zone.clone()).collect()
    }

    /// Launches are spread over the zones, so the second comes only when the first has its nodes.
    async fn add_zone(&self) {
        self.world().account.has_two_zones = true;
        self.pass(90).await;
    }

    async fn add_pod(&self) {
        self.world().cluster.replicas += 1;
        self.until_all_run().await;
    }

    /// Replaces the pods of a node, as their owner does when the node has been silent for a while.
    fn replace_pods(&self, node: &str) {
        let on_node = |pod: &&Value| pod["spec"]["nodeName"] == node;
        let pods = Vec::from_iter(self.world().running().filter(on_node).map(|pod| pod["metadata"]["name"].clone()));
        pods.iter().for_each(|pod| self.delete("pods", pod.as_str().unwrap()));
    }
}

fn remembers_every_instance(world: &World) -> bool {
    let has_machine = |id: &str| world.objects.all("machines").any(|machine| machine["status"]["instance"]["id"] == id);
    world.live().all(|instance| has_machine(&instance.id))
}

#[test]
fn one_launch_that_does_not_join_turns_launches_to_another_zone_until_it_is_tried_again() {
    scenario(two_zones, async |simulation| {
        simulation.world().account.outage.cuts_off = true;
        simulation.until_all_run().await;
        simulation.add_pod().await;
        assert_eq!(simulation.launched_zones(), [ZONE, OTHER_ZONE, OTHER_ZONE]);

        simulation.world().account.outage.cuts_off = false;
        simulation.pass(11 * 60).await;
        simulation.add_pod().await;
        assert_eq!(simulation.launched_zones()[3..], [ZONE]);
    });
}

#[test]
fn a_fault_in_every_zone_still_pauses_the_provisioner() {
    scenario(two_zones, async |simulation| {
        simulation.world().cluster.nodes_stay_out = true;
        simulation.pass(30 * 60).await;
        assert!(simulation.launched_zones().len() <= 7, "{:?}", simulation.launched_zones());
        assert_eq!(simulation.ready("windows")["reason"], "BackingOff");
    });
}

#[test]
fn a_zonal_shift_moves_launches_at_once_and_pauses_moves_until_it_ends() {
    for by_taint in [false, true] {
        scenario(one_zone, async |simulation| {
            let shift = |is_on: bool| match by_taint {
                true => simulation.set_taints(match is_on {
                    true => json!([{"key": "eks-arc-zonal-shift/impaired-zone", "effect": "NoSchedule"}]),
                    false => json!([]),
                }),
                false => simulation.world().account.outage.is_declared = is_on,
            };
            simulation.until_all_run().await;
            simulation.world().cluster.nodes_stay_out = true;
            simulation.world().cluster.replicas = 2;
            simulation.until("a second node boots", |world| world.live().count() == 2).await;
            simulation.add_zone().await;
            shift(true);
            simulation.pass(if by_taint { 5 } else { 65 }).await;
            assert_eq!(simulation.launched_zones(), [ZONE, ZONE, OTHER_ZONE], "the boot is given up");
            assert!(simulation.metrics().contains("mullion_zone_impaired{zone=\"us-east-1a\"} 1"));
            simulation.world().cluster.nodes_stay_out = false;
            simulation.until_all_run().await;

            simulation.world().cluster.replicas = 0;
            simulation.pass(10 * 60).await;
            assert_eq!(simulation.live(), 2, "empty nodes stay");
            shift(false);
            simulation.until("they have gone", |world| world.live().count() == 0).await;
            simulation.add_pod().await;
            assert_eq!(simulation.launched_zones()[3..], [ZONE]);
        });
    }
}

#[test]
fn a_marked_node_of_another_owner_is_not_drained_during_a_zonal_shift() {
    let prepare = |world: &mut World| {
        two_zones(world);
        let room = json!({"cpu": "2", "memory": "8Gi", "pods": "10", names::POD_ADDRESS: "9"});
        let node = json!({
            "metadata": {"name": "theirs", "labels": {names::OS: "windows"}},
            "status": {"capacity": room, "allocatable": room, "conditions": world.readiness("True")},
        });
        world.objects.create("nodes", node).unwrap();
        world.account.outage.is_declared = true;
    };
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(65).await;
        simulation.patch("nodes", "theirs", json!({"metadata": {"annotations": {names::REPLACE: "true"}}}));
        simulation.pass(5 * 60).await;
        assert_eq!((simulation.count("eviction"), simulation.live()), (0, 0));
        simulation.world().account.outage.is_declared = false;
        simulation.until("its pod is evicted", |world| world.count("eviction") > 0).await;
    });
}

#[test]
fn a_lone_silent_node_is_not_forgotten_while_ec2_hides_its_instance() {
    scenario(two_zones, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(10 * 60).await;
        simulation.world().cluster.deadlines = true;
        simulation.world().account.outage = Outage { cuts_off: true, hides_instances: true, ..Outage::default() };
        simulation.pass(50 * 60).await;
        assert!(remembers_every_instance(&simulation.world()));
        simulation.world().account.outage = Outage::default();
        simulation.until("its repair is completed", |world| world.live().all(|it| it.id != "i-0")).await;
    });
}

#[test]
fn a_node_whose_status_checks_fail_is_repaired_before_one_that_is_only_silent() {
    let prepare = |world: &mut World| {
        (world.cluster.replicas, world.cluster.deadlines) = (4, true);
        world.add_pool("windows", json!({"repair": {"maxUnhealthy": "50%"}}), json!({}));
    };
    scenario(prepare, async |simulation| {
        simulation.until_all_run().await;
        simulation.pass(60).await;
        let silence = json!({"status": {"conditions": simulation.world().readiness("Unknown")}});
        ["i-0", "i-1"].iter().for_each(|node| simulation.patch("nodes", node, silence.clone()));
        simulation.world().account.impaired.push("i-1".into());
        for (minutes, expected) in [(4, [true, true]), (3, [true, false]), (25, [false, false])] {
            simulation.pass(minutes * 60).await;
            assert_eq!(["i-0", "i-1"].map(|id| simulation.world().live().any(|it| it.id == id)), expected);
        }
    });
}

/// Two nodes lose their zone. Their pods move, a node of the healthy zone is replaced, and the zone comes back.
async fn story(simulation: &Simulation, outage: Outage) {
    one_zone(&mut simulation.world());
    simulation.world().cluster.replicas = 2;
    simulation.start_controller(FLAGS);
    let is_settled = |world: &World| world.running().count() == 2 && world.live().count() == 2;
    simulation.until("the pods run", |world| is_settled(world) && remembers_every_instance(world)).await;
    simulation.add_zone().await;
    let first: Vec<_> = simulation.world().live().map(|instance| instance.id.clone()).collect();
    assert!(simulation.world().live().all(|instance| instance.zone == ZONE));

    simulation.world().faults.worsen();
    simulation.world().account.outage = outage;
    simulation.pass(5 * 60).await;
    let launched = simulation.launched_zones().len();
    first.iter().for_each(|node| simulation.replace_pods(node));
    let keeps_the_first = |world: &World| {
        let is_known = |id: &String| world.objects.all("machines").any(|it| it["status"]["instance"]["id"] == **id);
        assert!(first.iter().all(is_known), "a live instance is forgotten\n{}", world.describe());
    };
    let runs = |world: &World| {
        keeps_the_first(world);
        world.running().count() == 2
    };
    simulation.until("the pods run in the other zone", runs).await;

    let node = simulation.world().running().next().unwrap()["spec"]["nodeName"].as_str().unwrap().to_owned();
    simulation.delete("nodes", &node);
    simulation.until("it is terminated", |world| runs(world) && world.objects.get("nodes", &node).is_none()).await;
    assert!(simulation.world().live().all(|instance| instance.id != node));
    assert!(
        simulation.launched_zones()[launched..].iter().all(|zone| zone == OTHER_ZONE),
        "{}",
        simulation.world().describe()
    );

    simulation.world().account.outage = Outage::default();
    simulation.until("the empty nodes have gone", |world| is_settled(world) && remembers_every_instance(world)).await;
}

#[test]
fn the_loss_of_a_zone_is_ridden_out_whatever_else_goes_wrong() {
    for_each(seeds(1000) / 25, |seed| {
        let (fails_calls, is_declared) = (seed % 2 == 0, seed % 3 == 2);
        let outage = Outage { cuts_off: true, fails_calls, hides_instances: !fails_calls, is_declared };
        simulate(Faults::random(seed as u64), async |simulation| story(simulation, outage).await);
    });
}
