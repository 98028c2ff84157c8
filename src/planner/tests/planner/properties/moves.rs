use mullion_planner::{disrupt, plan, provision};

use super::{for_all, random, shuffled};
use crate::{
    apply::{apply, fleet_price},
    build::*,
    check::{Scope, Verdict, check, describe, moves_after_launches},
};

fn checked(snapshot: &Snapshot, plan: Plan, scope: Scope) -> Verdict<Plan> {
    check(snapshot, &plan, scope).map_err(|fault| format!("{fault}\n{}", describe(&plan)))?;
    Ok(plan)
}

#[test]
fn every_move_is_allowed_and_leaves_all_pods_a_place() {
    for_all(300, random::troubled, |snapshot| {
        checked(snapshot, moves_after_launches(snapshot), Scope::Moves).map(drop)
    });
}

#[test]
fn the_launches_and_moves_that_a_plan_shows_can_be_carried_out_together() {
    for_all(100, random::troubled, |snapshot| checked(snapshot, plan(snapshot), Scope::Whole).map(drop));
}

#[test]
fn moves_among_nodes_that_all_have_a_spreads_pods_are_allowed() {
    let running = |rng: &mut fastrand::Rng| {
        let mut snapshot = random::stacked(rng);
        snapshot.pods.retain(|pod| pod.node.is_some());
        snapshot
    };
    for_all(300, running, |snapshot| checked(snapshot, moves_after_launches(snapshot), Scope::Moves).map(drop));
}

#[test]
fn the_order_of_the_input_does_not_change_the_moves() {
    for_all(200, random::troubled, |snapshot| {
        let (one, other) = (plan(snapshot), plan(&shuffled(snapshot)));
        ensure!(one == other, "one order gives\n{}and another\n{}", describe(&one), describe(&other));
        Ok(())
    });
}

/// A price that only falls cannot come round again, and a launch after a move would be the other half of a cycle.
#[test]
fn every_consolidation_lowers_the_price_and_moves_never_cycle() {
    for_all(200, random::worn, |snapshot| {
        let mut snapshot = snapshot.clone();
        let headroom = provision(&snapshot);
        apply(&mut snapshot, &headroom, NodeState::Ready);
        for _ in 0..=2 * snapshot.nodes.len() {
            snapshot.now += minutes(60);
            let (before, moves) =
                (fleet_price(&snapshot), checked(&snapshot, moves_after_launches(&snapshot), Scope::Moves)?);
            if moves.disruptions.is_empty() {
                return Ok(());
            }
            apply(&mut snapshot, &moves, NodeState::Ready);
            ensure!(fleet_price(&snapshot) < before, "the price does not fall\n{}", describe(&moves));
            let again = provision(&snapshot);
            ensure!(again.nodes.is_empty(), "the moves\n{}are followed by\n{}", describe(&moves), describe(&again));
        }
        Err("the moves do not end".into())
    });
}

#[test]
fn a_fresh_plan_is_not_torn_up_at_once() {
    let fresh = |rng: &mut fastrand::Rng| {
        let market = random::market(rng);
        let mut snapshot = market.pods(rng.usize(1..20), random::plain_pod(rng, "web")).0;
        random::change_pools(&mut snapshot, PoolBuilder::consolidating);
        snapshot
    };
    for_all(200, fresh, |snapshot| {
        let (launches, mut later) = (provision(snapshot), snapshot.clone());
        apply(&mut later, &launches, NodeState::Ready);
        later.now += minutes(60);
        let moves = disrupt(&later);
        ensure!(moves.disruptions.is_empty(), "the plan\n{}is followed by\n{}", describe(&launches), describe(&moves));
        Ok(())
    });
}
