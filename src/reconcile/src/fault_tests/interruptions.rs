//! A spot warning leaves two minutes, whatever else the controller is doing.

use std::time::Duration;

use super::scenario::scenario;

#[test]
fn evictions_after_a_spot_warning_do_not_wait_for_the_tolerations_of_a_burst() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            simulation.world().faults.toleration_time = Duration::from_secs(20);
            simulation.world().cluster.replicas = 41;
            simulation.until("the new nodes have joined", |world| world.names("nodes").len() == 41).await;
            simulation.pass(2).await;
            simulation.world().warn_of_interruption("i-0");
            simulation.pass(3).await;
            assert!(simulation.count("eviction") > 0);
        },
    );
}

#[test]
fn a_slow_plan_does_not_hold_up_a_spot_warning() {
    scenario(
        |_| {},
        async |simulation| {
            simulation.until_all_run().await;
            simulation.world().faults.planning_time = Duration::from_secs(90);
            simulation.world().cluster.replicas = 2;
            simulation.pass(5).await;
            simulation.world().warn_of_interruption("i-0");
            simulation.pass(3).await;
            assert!(simulation.count("eviction") > 0);
            assert_eq!(simulation.launched_types().len(), 1, "the plan is still being made");
        },
    );
}

#[test]
fn a_notice_waits_for_a_launch_whose_instance_is_not_recorded_yet() {
    scenario(
        |world| (world.account.withholds_replies, world.account.lists_nothing) = (true, true),
        async |simulation| {
            simulation.until("an instance runs", |world| world.live().count() == 1).await;
            simulation.world().warn_of_interruption("i-0");
            simulation.world().warn_of_interruption("i-of-somebody-else");
            simulation.pass(10).await;
            assert_eq!(simulation.world().account.deleted_messages, 0);
            simulation.world().account.withholds_replies = false;
            simulation.world().account.lists_nothing = false;
            simulation.pass(30).await;
            assert_eq!(
                (simulation.count("TerminateInstances i-0"), simulation.world().account.deleted_messages),
                (1, 2)
            );
        },
    );
}
