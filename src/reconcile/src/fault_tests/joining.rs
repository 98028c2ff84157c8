//! Launches that fail or are slow, and nodes that turn out other than planned.

use mullion_model::names;
use serde_json::json;

use super::faults::Faults;
use super::scenario::scenario;
use super::{Simulation, World, simulate};

#[test]
fn an_image_that_takes_eighteen_minutes_to_join_is_launched_once() {
    scenario(
        |world| world.cluster.nodes_stay_out = true,
        async |simulation| {
            simulation.pass(18 * 60).await;
            simulation.world().cluster.nodes_stay_out = false;
            simulation.until_all_run().await;
            assert_eq!(simulation.launched_types(), ["m5.large"]);
        },
    );
}

#[test]
fn nodes_that_never_join_are_removed_and_their_provisioner_backs_off() {
    let prepare = |world: &mut World| {
        world.add_pool("windows", json!({}), json!({"registrationTimeout": "1m"}));
        world.cluster.nodes_stay_out = true;
    };
    scenario(prepare, async |simulation| {
        simulation.pass(20 * 60).await;
        // Without pauses there would have been twenty.
        assert_eq!((simulation.launched_types().len(), simulation.live()), (6, 0));
        let ready = simulation.ready("windows");
        assert!(
            ready["reason"] == "BackingOff" && ready["message"].to_string().contains("did not join within 1m"),
            "{ready}"
        );
        simulation.world().cluster.nodes_stay_out = false;
        simulation.until_all_run().await;
    });
}

#[test]
fn instances_that_ec2_ends_at_once_make_their_provisioner_back_off_with_the_reason() {
    scenario(
        |world| world.account.ends_launches = Some("Client.InvalidKMSKey.InvalidState"),
        async |simulation| {
            simulation.pass(50 * 60).await;
            // Without pauses there would have been one for each listing, or 25.
            assert!(simulation.launched_types().len() <= 9, "{:?}", simulation.launched_types());
            assert!(simulation.ready("windows")["message"].to_string().contains("Client.InvalidKMSKey"));
            simulation.world().account.ends_launches = None;
            simulation.until_all_run().await;
        },
    );
}

#[test]
fn spot_instances_that_are_taken_back_during_their_boot_pause_nothing() {
    scenario(
        |world| world.account.ends_launches = Some("Server.SpotInstanceTermination: Spot instance termination"),
        async |simulation| {
            simulation.pass(20 * 60).await;
            assert!(simulation.launched_types().len() >= 10, "{:?}", simulation.launched_types());
            assert_eq!(simulation.ready("windows")["status"], "True");
        },
    );
}

#[test]
fn misfits_back_off_though_several_pods_wait_or_only_headroom() {
    for (replicas, provisioner) in [(2, json!({})), (0, json!({"headroom": [{"pods": 1, "requests": {"cpu": "1"}}]}))] {
        let prepare = |world: &mut World| {
            world.add_pool("windows", provisioner, json!({"registrationTimeout": "2m"}));
            (world.cluster.replicas, world.cluster.stray_taint) = (replicas, Some("surprise"));
        };
        scenario(prepare, async |simulation| {
            simulation.pass(60).await;
            assert!(simulation.ready("windows")["message"].to_string().contains("cannot take"));
            simulation.pass(14 * 60).await;
            let launched = simulation.launched_types().len();
            assert!((2..=4 * replicas.max(1)).contains(&launched), "{launched} for {replicas} pods");
        });
    }
}

#[test]
fn nodes_that_cannot_take_their_headroom_do_not_pile_up() {
    let pool = |world: &mut World| {
        let headroom = json!({"headroom": [{"pods": 1, "requests": {"cpu": "1"}}]});
        world.add_pool("windows", headroom, json!({"registrationTimeout": "2m"}));
        world.cluster.replicas = 0;
    };
    let too_small = |world: &mut World| {
        pool(world);
        world.cluster.cpu = Some("900m");
    };
    scenario(too_small, async |simulation| {
        simulation.pass(15 * 60).await;
        assert_eq!(simulation.launched_types(), ["m5.large", "r5.large"], "each type's size is learnt at once");
    });
    let tainted = |world: &mut World| {
        pool(world);
        world.cluster.stray_taint = Some("surprise");
    };
    scenario(tainted, async |simulation| {
        simulation.pass(90).await;
        assert!(simulation.ready("windows")["message"].to_string().contains("cannot take its headroom"));
        simulation.pass(13 * 60).await;
        assert_eq!((simulation.launched_types().len(), simulation.live()), (4, 0));
    });
}

#[test]
fn a_misfit_that_one_leader_has_found_is_removed_by_the_next() {
    simulate(Faults::none(), async |simulation| {
        {
            let mut world = simulation.world();
            world.add_pool("windows", json!({}), json!({"registrationTimeout": "5m"}));
            (world.cluster.replicas, world.cluster.stray_taint) = (1, Some("surprise"));
        }
        let first = simulation.start_controller(&[]);
        simulation.until("the first node is passed over", |world| world.live().count() == 2).await;
        simulation.world().cluster.stray_taint = None;
        simulation.pass(60).await;
        first.abort();
        simulation.start_controller(&[]);
        simulation.pass(5 * 60).await;
        assert_eq!(simulation.running(), 1);
        assert_eq!(simulation.world().names("nodes"), ["i-1"]);
    });
}

#[test]
fn a_node_for_headroom_is_kept_once_an_agent_has_lifted_its_taint() {
    let prepare = |world: &mut World| {
        let headroom = json!({"headroom": [{"pods": 1, "requests": {"cpu": "1"}}]});
        world.add_pool("windows", headroom, json!({"registrationTimeout": "2m"}));
        (world.cluster.replicas, world.cluster.stray_taint) = (0, Some("agent-not-ready"));
    };
    scenario(prepare, async |simulation| {
        simulation.until("the first node is passed over", |world| world.live().count() == 2).await;
        simulation.set_taints(json!([]));
        simulation.pass(10 * 60).await;
        assert!(simulation.world().live().any(|it| it.id == "i-0"));
    });
}

#[test]
fn nodes_that_join_and_cannot_take_their_pod_do_not_pile_up() {
    let prepare = |world: &mut World| {
        world.add_pool("windows", json!({}), json!({"registrationTimeout": "2m"}));
        world.cluster.stray_taint = Some("surprise");
    };
    scenario(prepare, async |simulation| {
        simulation.pass(90).await;
        assert!(simulation.ready("windows")["message"].to_string().contains("cannot take pod"));
        simulation.pass(13 * 60).await;
        // Without pauses there would have been ninety.
        assert_eq!((simulation.launched_types().len(), simulation.live()), (4, 0));
        simulation.world().cluster.stray_taint = None;
        simulation.until_all_run().await;
    });
}

#[test]
fn user_data_that_was_written_for_karpenter_gives_a_node_that_takes_pods() {
    scenario(
        |world| world.cluster.stray_taint = Some("karpenter.sh/unregistered"),
        async |simulation| {
            simulation.until_all_run().await;
            assert_eq!(simulation.launched_types().len(), 1);
        },
    );
}

#[test]
fn a_type_that_is_given_no_pod_addresses_is_replaced_and_not_tried_again() {
    scenario(
        |world| world.cluster.unaddressed = vec!["m5.large"],
        async |simulation| {
            simulation.until_all_run().await;
            simulation.world().cluster.replicas = 2;
            simulation.until_all_run().await;
            assert_eq!(simulation.launched_types(), ["m5.large", "r5.large", "r5.large"]);
            assert_eq!(simulation.live(), 2);
        },
    );
}

/// Adds a pod after an hour, and returns the type that is launched for it first.
async fn next_type(simulation: &Simulation) -> String {
    simulation.pass(3600 - 10).await;
    let before = simulation.launched_types().len();
    simulation.world().cluster.replicas += 1;
    simulation.until_all_run().await;
    simulation.launched_types().remove(before)
}

#[test]
fn a_type_is_banned_for_a_day_only_when_it_gets_no_addresses_twice_and_an_edit_lifts_the_ban() {
    scenario(
        |world| world.cluster.unaddressed = vec!["m5.large"],
        async |simulation| {
            simulation.until_all_run().await;
            assert_eq!([next_type(simulation).await, next_type(simulation).await], ["m5.large", "r5.large"]);
            simulation.patch("provisioners", "windows", json!({"spec": {"weight": 2}}));
            assert_eq!(next_type(simulation).await, "m5.large");
        },
    );
}

#[test]
fn a_type_that_eks_calls_unsupported_is_banned_for_a_day_at_once() {
    scenario(
        |world| world.cluster.unaddressed = vec!["m5.large"],
        async |simulation| {
            simulation.until("the Node exists", |world| !world.names("nodes").is_empty()).await;
            let event = json!({"metadata": {"name": "a"}, "involvedObject": {"name": "i-0"}, "reason": "Unsupported"});
            simulation.world().objects.create("events", event).unwrap();
            simulation.until_all_run().await;
            assert_eq!(next_type(simulation).await, "r5.large");
        },
    );
}

#[test]
fn pods_wait_for_a_post_bootstrap_script_but_not_for_ever() {
    for is_done in [true, false] {
        scenario(
            |world| world.cluster.runs_script = true,
            async |simulation| {
                simulation.pass(8 * 60).await;
                assert_eq!(simulation.running(), 0);
                if is_done {
                    simulation.patch("nodes", "i-0", json!({"metadata": {"labels": {names::POST_BOOTSTRAP: "done"}}}));
                }
                simulation.pass(if is_done { 5 } else { 3 * 60 }).await;
                assert_eq!((simulation.running(), simulation.launched_types().len()), (1, 1));
            },
        );
    }
}

#[test]
fn offerings_without_capacity_are_left_alone_for_three_minutes() {
    scenario(
        |world| world.account.shortages = vec!["m5.large", "r5.large"],
        async |simulation| {
            simulation.pass(170).await;
            assert_eq!((simulation.count("CreateFleet"), simulation.world().names("machines").len()), (1, 0));
            simulation.world().account.shortages.clear();
            simulation.pass(30).await;
            assert_eq!(simulation.running(), 1);
        },
    );
}

#[test]
fn a_node_that_is_deleted_before_it_has_our_finalizer_is_replaced_at_once() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until("the Node exists", |world| !world.names("nodes").is_empty()).await;
            simulation.delete("nodes", "i-0");
            simulation.pass(15).await;
            let nodes = simulation.world().names("nodes");
            assert_eq!((nodes, simulation.running(), simulation.live()), (vec!["i-1".into()], 1, 1));
        },
    );
}
