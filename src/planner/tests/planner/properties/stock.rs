//! The properties of launches and moves hold when some capacity is prepaid, and finite.

use std::cell::Cell;

use fastrand::Rng;
use mullion_planner::{plan, provision};

use super::{for_all, random, shuffled};
use crate::{
    apply::{apply, fleet_price},
    build::*,
    check::{Scope, Verdict, check, describe, moves_after_launches, stock},
};

fn checked(snapshot: &Snapshot, plan: Plan, scope: Scope) -> Verdict<Plan> {
    check(snapshot, &plan, scope).map_err(|fault| format!("{fault}\n{}", describe(&plan)))?;
    Ok(plan)
}

fn stocked(make: fn(&mut Rng) -> Snapshot) -> impl Fn(&mut Rng) -> Snapshot {
    move |rng| {
        let snapshot = make(rng);
        random::with_stock(rng, snapshot)
    }
}

fn bill(snapshot: &Snapshot) -> Price {
    let instances = Vec::from_iter(snapshot.nodes.iter().map(|node| stock::Instance::of_node(node)));
    fleet_price(snapshot) - stock::covered(snapshot, &instances)
}

#[test]
fn launches_claim_what_is_prepaid_and_no_more() {
    let (prepaid, reserved) = (Cell::new(0), Cell::new(0));
    for_all(300, stocked(random::bounded), |snapshot| {
        let nodes = checked(snapshot, provision(snapshot), Scope::Launches)?.nodes;
        prepaid.set(prepaid.get() + nodes.iter().filter(|node| node.prepaid_by.is_some()).count());
        reserved.set(reserved.get() + nodes.iter().filter(|node| node.labels.contains_key(RESERVATION_ID)).count());
        Ok(())
    });
    assert!(0 < reserved.get() && reserved.get() < prepaid.get(), "the cases use no stock");
}

#[test]
fn moves_claim_what_they_take_off_the_bill() {
    for_all(150, stocked(random::troubled), |snapshot| {
        checked(snapshot, moves_after_launches(snapshot), Scope::Moves).map(drop)
    });
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    for_all(100, stocked(random::troubled), |snapshot| {
        let (one, other) = (plan(snapshot), plan(&shuffled(snapshot)));
        ensure!(one == other, "one order gives\n{}and another\n{}", describe(&one), describe(&other));
        Ok(())
    });
}

#[test]
fn knowing_of_commitments_never_raises_the_bill() {
    let plain = |rng: &mut Rng| {
        let mut cluster = random::market(rng);
        for index in 0..rng.usize(1..5) {
            cluster = cluster.pods(rng.usize(1..12), random::plain_pod(rng, &format!("app{index}")));
        }
        let mut snapshot = random::with_stock(rng, cluster.0);
        random::change_pools(&mut snapshot, |pool| pool.with(|pool| pool.reservations.clear()));
        snapshot
    };
    for_all(300, plain, |snapshot| {
        let unaware = provision(&Snapshot { commitments: Vec::new(), ..snapshot.clone() });
        let aware = provision(snapshot);
        let after = |plan| {
            let mut later = snapshot.clone();
            apply(&mut later, plan, NodeState::Ready);
            bill(&later)
        };
        let (with, without) = (after(&aware), after(&unaware));
        let is_no_dearer = with <= without || stock::are_equal(snapshot, with, without);
        ensure!(is_no_dearer, "{with} with\n{}and {without} without\n{}", describe(&aware), describe(&unaware));
        Ok(())
    });
}

#[test]
fn every_consolidation_lowers_the_bill_and_moves_never_cycle() {
    for_all(100, stocked(random::worn), |snapshot| {
        let mut snapshot = snapshot.clone();
        let headroom = provision(&snapshot);
        apply(&mut snapshot, &headroom, NodeState::Ready);
        for _ in 0..=3 * snapshot.nodes.len() {
            snapshot.now += minutes(60);
            let (before, moves) = (bill(&snapshot), checked(&snapshot, moves_after_launches(&snapshot), Scope::Moves)?);
            if moves.disruptions.is_empty() {
                return Ok(());
            }
            apply(&mut snapshot, &moves, NodeState::Ready);
            ensure!(bill(&snapshot) < before, "the bill does not fall\n{}", describe(&moves));
        }
        Err("the moves do not end".into())
    });
}
