use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use mullion_planner::provision;

use super::{for_all, random, shuffled};
use crate::{
    apply::apply,
    build::*,
    check::{Scope, Verdict, check, describe, offers},
};

fn checked(snapshot: &Snapshot) -> Verdict<Plan> {
    let plan = provision(snapshot);
    check(snapshot, &plan, Scope::Launches).map_err(|fault| format!("{fault}\n{}", describe(&plan)))?;
    Ok(plan)
}

fn plain_pods(rng: &mut Rng, count: usize) -> Snapshot {
    let market = random::market(rng);
    (0..count).fold(market, |cluster, index| cluster.pod(random::plain_pod(rng, &format!("app{index}")))).0
}

#[test]
fn the_checker_accepts_every_plan() {
    for_all(400, random::busy, |snapshot| checked(snapshot).map(drop));
}

#[test]
fn the_checker_accepts_every_plan_under_limits_and_short_subnets() {
    for_all(400, random::bounded, |snapshot| checked(snapshot).map(drop));
}

#[test]
fn the_checker_accepts_plans_for_many_kinds_of_pod() {
    for_all(6, random::crowded, |snapshot| checked(snapshot).map(drop));
}

#[test]
fn plans_for_nodes_that_all_have_a_spreads_pods_are_accepted_and_final() {
    for_all(300, random::stacked, |snapshot| {
        checked(snapshot)?;
        launches_nothing_more(snapshot, NodeState::Booting)
    });
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    for_all(300, random::bounded, |snapshot| {
        let (one, other) = (provision(snapshot), provision(&shuffled(snapshot)));
        ensure!(one == other, "one order gives\n{}and another\n{}", describe(&one), describe(&other));
        Ok(())
    });
}

/// The planner matches with bitsets, the checker with plain loops over labels.
#[test]
fn a_lone_pod_gets_the_best_offering_that_plain_matching_finds() {
    let best_offering = |snapshot: &Snapshot| {
        let plan = checked(snapshot)?;
        let offers = if snapshot.pods.is_empty() { Vec::new() } else { offers::for_pods(snapshot, &snapshot.pods) };
        let best = offers.iter().min_by_key(|offer| (u32::MAX - offer.pool.weight, offer.cost));
        let best = best.map(|offer| offer.cost);
        ensure!(best.unwrap_or_default() == cost(&plan.nodes), "the best offer is {best:?}\n{}", describe(&plan));
        Ok(())
    };
    for_all(1000, |rng| plain_pods(rng, 1), best_offering);
}

/// The price of the cheapest way to share the placeable pods out among nodes.
fn optimum(snapshot: &Snapshot) -> (usize, Price) {
    let placeable = |pod: &&_| !offers::for_pods(snapshot, std::slice::from_ref(*pod)).is_empty();
    let pods: Vec<_> = snapshot.pods.iter().filter(placeable).collect();
    let on_one_node = |set: usize| {
        let members = pods.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1).map(|(_, pod)| (*pod).clone());
        offers::for_pods(snapshot, &Vec::from_iter(members)).iter().map(|offer| offer.cost).min()
    };
    let mut best = vec![Price::ZERO];
    for set in 1..1 << pods.len() {
        let splits = (1..set).filter(|part| part & set == *part).map(|part| best[part] + best[set ^ part]);
        best.push(splits.chain(on_one_node(set)).min().unwrap());
    }
    (pods.len(), best[best.len() - 1])
}

#[test]
fn tiny_cases_cost_what_brute_force_finds() {
    let tiny = |rng: &mut Rng| {
        let count = rng.usize(2..6);
        let mut snapshot = plain_pods(rng, count);
        random::change_pools(&mut snapshot, |pool| pool.weight(0));
        snapshot
    };
    let totals = Cell::new((Price::ZERO, Price::ZERO));
    for_all(120, tiny, |snapshot| {
        let (plan, (placeable, least)) = (checked(snapshot)?, optimum(snapshot));
        let paid = cost(&plan.nodes);
        ensure!(
            snapshot.pods.len() - plan.unplaced.len() == placeable,
            "{placeable} can be placed\n{}",
            describe(&plan)
        );
        // The packer does not see that pods with one claim take one attachment, so only then may it miss the optimum.
        let claims: Vec<_> = snapshot.pods.iter().flat_map(|pod| &pod.claims).collect();
        let shares_a_claim = BTreeSet::from_iter(&claims).len() < claims.len();
        let is_near = shares_a_claim && least <= paid && paid * 2 <= least * 3;
        ensure!(paid == least || is_near, "the optimum is {least}, not {paid}\n{}", describe(&plan));
        totals.set((totals.get().0 + paid, totals.get().1 + least));
        Ok(())
    });
    let (paid, least) = totals.get();
    assert!(paid * 100 <= least * 102, "all plans together cost {paid}, and the optima {least}");
}

/// The cluster once the plan's pods run, with one of those that it left out still pending.
fn with_only(snapshot: &Snapshot, plan: &Plan, unplaced: &str) -> Snapshot {
    let mut later = snapshot.clone();
    apply(&mut later, plan, NodeState::Ready);
    later.pods.retain(|pod| pod.id() == unplaced || plan.unplaced.iter().all(|other| other.pod != pod.id()));
    for pod in later.pods.iter_mut().map(Arc::make_mut) {
        pod.node = pod.node.take().or(pod.reserved.take());
    }
    later
}

#[test]
fn no_pod_is_left_out_that_an_existing_node_would_take() {
    for_all(200, random::busy, |snapshot| {
        let plan = provision(snapshot);
        for (index, unplaced) in plan.unplaced.iter().enumerate() {
            let later = with_only(snapshot, &plan, &unplaced.pod);
            let is_spread = snapshot.pods.iter().any(|pod| pod.id() == unplaced.pod && !pod.spec.spreads.is_empty());
            for node in &snapshot.nodes {
                let place = Assignment { pod: unplaced.pod.clone(), node: node.name.clone() };
                let last = Plan { assigned: vec![place.clone()], ..Plan::default() };
                let mut better = plan.clone();
                better.nodes.iter_mut().for_each(|node| node.fallbacks.clear());
                better.unplaced.remove(index);
                better.assigned.push(place);
                // A pod with a spread must fit after all the others. The planner does not search for an earlier turn.
                let is_refused = check(&later, &last, Scope::Whole).is_err()
                    && (is_spread || check(snapshot, &better, Scope::Whole).is_err());
                ensure!(is_refused, "{} could go to {}\n{}", unplaced.pod, node.name, describe(&plan));
            }
        }
        Ok(())
    });
}

#[test]
fn preferences_cost_no_pod_its_place() {
    for_all(300, random::wishful, |snapshot| {
        let mut bare = snapshot.clone();
        for spec in bare.pods.iter_mut().map(|pod| Arc::make_mut(&mut Arc::make_mut(pod).spec)) {
            spec.preferences.clear();
            spec.spreads.retain(|spread| spread.required);
            spec.affinities.retain(|term| term.weight.is_none());
            spec.anti_affinities.retain(|term| term.weight.is_none());
        }
        let priorities_left = |plan: &Plan| {
            let left = snapshot.pods.iter().filter(|pod| plan.unplaced.iter().any(|it| it.pod == pod.id()));
            let mut priorities: Vec<_> = left.map(|pod| pod.spec.priority).collect();
            priorities.sort_by(|a, b| b.cmp(a));
            priorities
        };
        let (with, without) = (checked(snapshot)?, provision(&bare));
        let is_harmless = priorities_left(&with) <= priorities_left(&without);
        ensure!(is_harmless, "with them\n{}and without\n{}", describe(&with), describe(&without));
        Ok(())
    });
}

fn launches_nothing_more(snapshot: &Snapshot, state: NodeState) -> Verdict {
    let (first, mut later) = (provision(snapshot), snapshot.clone());
    apply(&mut later, &first, state);
    let second = provision(&later);
    let kept = |place: &Assignment| {
        later.pods.iter().any(|pod| pod.id() == place.pod && pod.reserved.as_ref() == Some(&place.node))
    };
    // kube-scheduler knows nothing of subnets, so once a node is there it sends the pods that were short of addresses.
    let is_short =
        !first.unplaced.is_empty() && snapshot.pools.iter().any(|pool| pool.subnets[0].free_addresses.is_some());
    let same_places = second.assigned.iter().all(kept) && second.unplaced.len() == first.unplaced.len();
    let unchanged = second.nodes.is_empty() && (same_places || is_short);
    ensure!(unchanged, "the first plan is\n{}and the second\n{}", describe(&first), describe(&second));
    Ok(())
}

#[test]
fn planning_again_while_the_nodes_boot_changes_nothing() {
    for_all(300, random::bounded, |snapshot| launches_nothing_more(snapshot, NodeState::Booting));
}

#[test]
fn planning_again_once_the_pods_run_changes_nothing() {
    for_all(300, random::busy, |snapshot| launches_nothing_more(snapshot, NodeState::Ready));
}
