//! A move must be called for, allowed, worth its price, and leave every pod a place.

use mullion_model::{DisruptionReason::*, *};

use super::{Verdict, host::Awaited, placed, same_pods, stock, world::World};

pub fn check<'a>(world: &World<'a>, plan: &'a Plan) -> Verdict {
    let (snapshot, mut world) = (world.snapshot, world.clone());
    let mut removed: Vec<Removed> = Vec::new();
    for step in &plan.disruptions {
        let nodes = step.remove.iter().map(|name| Removed::new(snapshot, name, step)).collect::<Verdict<Vec<_>>>()?;
        ensure!(!nodes.is_empty() && !step.message.is_empty(), "a move removes or says nothing");
        for node in &nodes {
            let name = &node.node.name;
            ensure!(!removed.iter().any(|other| other.node.name == *name), "{name} is removed twice");
            let mut assigned = plan.assigned.iter().chain(plan.disruptions.iter().flat_map(|step| &step.assigned));
            ensure!(!assigned.any(|place| place.node == *name), "{name} is removed as pods go there");
            node.is_due().and_then(|()| node.is_unprotected()).map_err(|why| format!("{name} must stay: {why}"))?;
            removed.push(*node);
        }
        let moving = nodes.iter().flat_map(|node| node.movable_pods()).map(Pod::id);
        same_pods(moving.collect(), placed(&step.launch, &step.assigned).collect())?;
        let prepaid = stock::prepaid(&world);
        leaves_a_place(&mut world, step).map_err(|why| format!("without {:?}, {why}", step.remove))?;
        saves_enough(&world, step, &nodes, prepaid)?;
    }
    removed.retain(|it| !plan.later_stages.iter().any(|later| **later == *it.node.name));
    snapshot.pools.iter().try_for_each(|pool| within_budgets(snapshot, pool, &removed))
}

fn leaves_a_place<'a>(world: &mut World<'a>, step: &'a Disruption) -> Verdict {
    world.hosts.retain(|host| !step.remove.contains(&host.name));
    world.carry_out(&step.launch, &step.assigned, Awaited::ByAll)?;
    world.judge()?;
    world.settle();
    Ok(())
}

#[derive(Clone, Copy)]
struct Removed<'a> {
    snapshot: &'a Snapshot,
    node: &'a Node,
    pool: &'a Pool,
    step: &'a Disruption,
}

impl<'a> Removed<'a> {
    fn new(snapshot: &'a Snapshot, name: &str, step: &'a Disruption) -> Verdict<Self> {
        let node = snapshot.nodes.iter().find(|node| &*node.name == name).ok_or(format!("there is no node {name}"))?;
        let pool = snapshot.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
        Ok(Self { snapshot, node, pool: pool.ok_or(format!("{name} is not ours"))?, step })
    }

    fn movable_pods(self) -> impl Iterator<Item = &'a Pod> {
        self.workload_pods().filter(|pod| !pod.terminating)
    }

    fn workload_pods(self) -> impl Iterator<Item = &'a Pod> {
        let pods = self.snapshot.pods.iter().map(|pod| &**pod);
        pods.filter(move |pod| pod.node.as_ref() == Some(&self.node.name) && pod.kind == PodKind::Workload)
    }

    fn is_due(&self) -> Verdict {
        let Self { snapshot, node, pool: Pool { disruption: policy, .. }, step } = *self;
        let quiet = snapshot.now.duration_since(node.quiet_since);
        let quiet_period = policy.consolidation.as_ref().map(|rules| rules.quiet_period);
        let due = match step.reason {
            Empty => {
                let wait = policy.empty_after.or(quiet_period);
                self.workload_pods().next().is_none() && wait.is_some_and(|wait| quiet >= wait)
            }
            Underutilized => quiet_period.is_some_and(|wait| quiet >= wait) && !node.do_not_consolidate,
            Expired => policy.expire_after.is_some_and(|age| snapshot.now.duration_since(node.created) >= age),
            Drifted if node.marked => true,
            reason => node.replacement.as_ref().is_some_and(|wish| wish.reason == reason),
        };
        ensure!(due, "it is not {}", step.reason);
        let replaceable = node.state == NodeState::NotReady && !matches!(step.reason, Empty | Underutilized);
        ensure!(node.state == NodeState::Ready || replaceable, "it is {:?}", node.state);
        ensure!(policy.paused.is_none() || step.launch.is_empty(), "its pool is paused");
        Ok(())
    }

    fn is_unprotected(&self) -> Verdict {
        ensure!(!self.node.do_not_disrupt, "it is annotated");
        for pod in self.movable_pods() {
            let waited = self.node.closed_since.map(|since| self.snapshot.now.duration_since(since));
            let is_overdue = waited.zip(self.pool.disruption.longest_hold).is_some_and(|(waited, most)| waited >= most);
            ensure!(is_overdue || pod.protected_by.is_none(), "{} is annotated", pod.id());
            ensure!(is_overdue || pod.work == Work::Repeatable, "the work of {} would be lost", pod.id());
            let covers = |it: &&PodBudget| it.namespace == pod.namespace && it.selector.matches(&pod.labels);
            match Vec::from_iter(self.snapshot.pod_budgets.iter().filter(covers))[..] {
                [] => {}
                [budget] => ensure!(
                    budget.allowed > 0 || (!pod.ready && budget.allows_unready),
                    "the PodDisruptionBudget {} allows nothing",
                    budget.name
                ),
                _ => return Err(format!("{} is under several PodDisruptionBudgets", pod.id())),
            }
        }
        Ok(())
    }
}

/// `prepaid` is how much of the fleet was prepaid before the move.
fn saves_enough(world: &World, step: &Disruption, nodes: &[Removed], prepaid: Price) -> Verdict {
    if nodes.iter().any(|it| it.node.price.is_none()) {
        ensure!(step.reason != Underutilized, "a node of unknown price is consolidated");
        return Ok(());
    }
    let old: Price = nodes.iter().map(|it| it.node.price.unwrap_or_default() + it.node.disk_price).sum();
    let new: Price = step.launch.iter().map(|node| node.hourly_price + node.hourly_disk_price).sum();
    let listed: Price = step.launch.iter().map(|node| node.list_price() + node.hourly_disk_price).sum();
    let (saving, actual) = (step.hourly_saving, old - listed - (prepaid - stock::prepaid(world)));
    ensure!(stock::are_equal(world.snapshot, saving, actual), "the move saves {actual}, not {saving}");
    if step.reason == Underutilized {
        let worst = stock::worst_fallbacks(world, step.launch.len());
        ensure!(worst < saving, "the move saves {saving}, and its fallbacks can cost {worst} more");
        for rules in nodes.iter().filter_map(|it| it.pool.disruption.consolidation.as_ref()) {
            ensure!(saving * 100 >= old * rules.min_saving_percent.into(), "{saving} of {old} is too small a saving");
            let pays_back = saving * rules.payback.as_secs() >= new * rules.overlap.as_secs();
            ensure!(pays_back, "{saving} does not pay for the overlap");
        }
    }
    Ok(())
}

/// Every node on its way out counts against every reason's budget, so the strictest reason goes first.
fn within_budgets(snapshot: &Snapshot, pool: &Pool, removed: &[Removed]) -> Verdict {
    let nodes: Vec<_> = snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name)).collect();
    let out = nodes.iter().filter(|node| matches!(node.state, NodeState::Leaving | NodeState::NotReady)).count();
    let out = out + pool.disruption.settling as usize;
    let fresh = removed.iter().filter(|it| it.pool.name == pool.name && it.node.state == NodeState::Ready);
    let mut allowed: Vec<_> =
        fresh.map(|it| pool.disruption.allowed(it.step.reason, nodes.len(), snapshot.now)).collect();
    allowed.sort();
    for (before, allowed) in allowed.into_iter().enumerate() {
        ensure!(out + before < allowed, "{} has a budget of {allowed}, with {out} already out", pool.name);
    }
    Ok(())
}
