//! A deliberately naive judge of plans. It is written from Kubernetes' rules, shares nothing with the planner but the
//! model, and prefers a loop over everything to any index.

mod fallbacks;
mod host;
mod launches;
mod moves;
pub mod offers;
mod order;
pub mod stock;
mod topology;
mod world;

use std::fmt::Write;

use mullion_model::{Assignment, NodeState, Plan, PlannedNode, Pod, Price, Snapshot};

use self::{host::Awaited, world::World};

/// What is wrong with a plan, if anything.
pub type Verdict<T = ()> = Result<T, String>;

/// Which of the planner's functions made the plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// `provision`.
    Launches,
    /// [`moves_after_launches`].
    Moves,
    /// `plan`, which does both and leaves the fallbacks out.
    Whole,
}

pub fn check(snapshot: &Snapshot, plan: &Plan, scope: Scope) -> Verdict {
    let mut world = World::new(snapshot, scope == Scope::Launches);
    let waiting = snapshot.pods.iter().filter(|pod| needs_a_place(snapshot, pod)).map(|pod| pod.id());
    let unplaced = plan.unplaced.iter().map(|unplaced| unplaced.pod.clone());
    same_pods(waiting.collect(), placed(&plan.nodes, &plan.assigned).chain(unplaced).collect())?;
    ensure!(plan.unplaced.iter().all(|unplaced| !unplaced.message.is_empty()), "a reason has no words");
    let price: Price = plan.nodes.iter().map(|node| node.hourly_price).sum();
    ensure!(plan.hourly_price == price, "the nodes cost {price}, not {}", plan.hourly_price);
    world.carry_out(&plan.nodes, &plan.assigned, Awaited::ByPodsOfNewNodes)?;
    world.judge()?;
    world.with_fallbacks = scope != Scope::Whole;
    world.settle();
    ensure!(scope != Scope::Launches || plan.disruptions.is_empty(), "provisioning removes nodes");
    moves::check(&world, plan)
}

/// The moves of `disrupt`, with the places that it takes pending pods to have.
pub fn moves_after_launches(snapshot: &Snapshot) -> Plan {
    let Plan { disruptions, warnings, .. } = mullion_planner::disrupt(snapshot);
    Plan { disruptions, warnings, ..mullion_planner::plan(snapshot) }
}

fn needs_a_place(snapshot: &Snapshot, pod: &Pod) -> bool {
    let leaving = |name| snapshot.nodes.iter().any(|node| node.name == name && node.state == NodeState::Leaving);
    pod.is_movable() && pod.node.clone().is_none_or(leaving)
}

fn placed(nodes: &[PlannedNode], assigned: &[Assignment]) -> impl Iterator<Item = String> {
    nodes.iter().flat_map(|node| node.pods.clone()).chain(assigned.iter().map(|place| place.pod.clone()))
}

fn same_pods(waiting: Vec<String>, mut answered: Vec<String>) -> Verdict {
    for pod in waiting {
        let index = answered.iter().position(|other| *other == pod).ok_or(format!("{pod} is forgotten"))?;
        answered.swap_remove(index);
    }
    ensure!(answered.is_empty(), "{answered:?} are placed twice, or need no place");
    Ok(())
}

/// A plan in a few lines, for failure messages.
pub fn describe(plan: &Plan) -> String {
    let places = |nodes: &[PlannedNode], assigned: &[Assignment]| {
        let launches = nodes.iter().map(|it| {
            let offering = format!("{} {} {} {:?}", it.provisioner, it.instance_type, it.zone, it.capacity_type);
            format!("  launch {offering} for {:?} and {} of headroom\n", it.pods, it.headroom)
        });
        launches.chain(assigned.iter().map(|it| format!("  {} goes to {}\n", it.pod, it.node))).collect::<String>()
    };
    let mut text = places(&plan.nodes, &plan.assigned);
    for unplaced in &plan.unplaced {
        writeln!(text, "  {} stays: {}: {}", unplaced.pod, unplaced.reason, unplaced.message).unwrap();
    }
    for step in &plan.disruptions {
        writeln!(text, "remove {:?}: {}, saving {}", step.remove, step.reason, step.hourly_saving).unwrap();
        text += &places(&step.launch, &step.assigned);
    }
    for warning in &plan.warnings {
        writeln!(text, "{} {}: {}", warning.object, warning.code, warning.message).unwrap();
    }
    text
}
