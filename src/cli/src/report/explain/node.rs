//! Why a node exists, why it is of its type, and why it stays or went.

use jiff::{SignedDuration, Timestamp};
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_api::provisioner::RemovedNode;
use mullion_model::{DisruptionReason, Node, NodeState, Pod, Pool, Price, Resources, cost, names};
use mullion_planner::Alternative;

use super::Explainer;
use crate::output::HEADING;
use crate::report::plan;
use crate::report::text::{Page, cost, count, gain, percent, price_note, resource, sized, some};

/// How many other types are shown, and how many pods and workloads are named.
const MOST_SHOWN: usize = 5;

pub fn removed_node(pool: &str, removal: &RemovedNode, is_stopped: bool) -> String {
    let (mut page, RemovedNode { machine, node, instance, instance_type, .. }) = (Page::default(), removal);
    page.section(HEADING, &format!("Node {} has gone", node.as_ref().unwrap_or(machine)));
    page.say(&format!("It was Machine {machine} of Provisioner {pool}: {instance_type}, instance {instance}"));
    page.section(HEADING, "Why it went");
    say_removal(&mut page, removal);
    is_stopped.then(|| page.say("Its instance is kept, stopped, in the warm pool"));
    page.0
}

fn say_removal(page: &mut Page, RemovedNode { time, reason, message, .. }: &RemovedNode) {
    let when = time.as_ref().map(|time| format!(" at {:.0}", time.0)).unwrap_or_default();
    let detail = if message.is_empty() { String::new() } else { format!(": {message}") };
    page.say(&format!("Its removal began{when}. {reason}{detail}"));
}

fn label<'n>(node: &'n Node, key: &str) -> Option<&'n str> {
    node.labels.get(key).map(String::as_str)
}

fn capacity_type(node: &Node) -> &str {
    label(node, names::CAPACITY_TYPE).unwrap_or(node.capacity_type().as_str())
}

impl Explainer<'_> {
    pub fn node(&self, node: &Node, machine: Option<&Machine>, removal: Option<&RemovedNode>) -> String {
        let mut page = Page::default();
        let pods = Vec::from_iter(
            self.snapshot.pods.iter().map(AsRef::as_ref).filter(|it| it.node.as_ref() == Some(&node.name)),
        );
        self.introduce(&mut page, node);
        page.section(HEADING, "Why it exists");
        self.origin(&mut page, node, machine, &pods);
        if let Some(pool) = self.snapshot.pools.iter().find(|pool| node.pool.as_ref() == Some(&pool.name)) {
            if node.state == NodeState::Leaving {
                page.section(HEADING, "Why it is going");
                departure(&mut page, machine, removal);
            } else {
                self.choice(&mut page, node, &pods);
                self.outlook(&mut page, node, pool, &pods);
            }
        }
        page.note(&price_note(self.market));
        page.0
    }

    fn introduce(&self, page: &mut Page, node: &Node) {
        let instance_type = label(node, names::INSTANCE_TYPE).map(|name| sized(name, label(node, names::ACTIVE_VCPUS)));
        let facts =
            [instance_type.as_deref(), Some(node.os().as_str()), Some(capacity_type(node)), label(node, names::ZONE)];
        page.section(
            HEADING,
            &format!("Node {}: {}", node.name, Vec::from_iter(facts.into_iter().flatten()).join(", ")),
        );
        let charge = cost::of_nodes(self.snapshot, self.market).into_iter().find(|(it, _)| it.name == node.name);
        match charge.map(|(_, charge)| charge) {
            _ if node.price.is_none() => page.say("Its price is not known"),
            Some(charge) if charge.prepaid > Price::ZERO => {
                page.say(&format!("With its disks it costs {}, on top of what is prepaid", cost(charge.price())));
                page.say(&format!("Its share of that is {}, at list prices", cost(charge.prepaid)));
            }
            Some(charge) => page.say(&format!("With its disks it costs {}", cost(charge.price()))),
            None => {}
        }
    }

    fn origin(&self, page: &mut Page, node: &Node, machine: Option<&Machine>, pods: &[&Pod]) {
        match (machine, &node.pool) {
            (Some(machine), _) => {
                let (pool, status) = (&machine.spec.provisioner, &machine.status);
                let verb = if status.instance.is_some() { "launched" } else { "planned" };
                page.say(&format!(
                    "Provisioner {pool} {verb} it at {:.0}, as Machine {}",
                    node.created,
                    machine.name()
                ));
                if !status.launched_for.is_empty() {
                    page.say(&format!("It was meant for {}", some(&status.launched_for, MOST_SHOWN)));
                }
                if let Some(by) = &status.upkeep.launched_by {
                    page.say(&format!("It took the place of nodes that were {}", DisruptionReason::from(by.reason)));
                }
                machine.spec.headroom.then(|| page.say("It was planned to keep headroom"));
            }
            (None, Some(pool)) => page.say(&format!(
                "Its labels put it in {pool}, and the input has no Machine that says what it was launched for"
            )),
            (None, None) => page.say("No Provisioner launched it. Mullion counts its free room, and never removes it"),
        }
        let running = Vec::from_iter(pods.iter().filter(|pod| pod.is_movable()).map(|pod| pod.id()));
        match running.len() {
            0 => page.say("It runs no pod that would need another node"),
            number => page.say(&format!("It runs {}: {}", count(number, "pod"), some(running, MOST_SHOWN))),
        }
        let coming = Vec::from_iter(self.plan.assigned.iter().filter(|it| it.node == node.name).map(|it| &it.pod));
        if !coming.is_empty() {
            page.say(&format!(
                "Its room is meant for {}: {}",
                count(coming.len(), "more pod"),
                some(coming, MOST_SHOWN)
            ));
        }
    }

    /// The cheapest types that would hold its pods, and its own among them.
    fn choice(&self, page: &mut Page, node: &Node, pods: &[&Pod]) {
        page.section(HEADING, "Why this type");
        let coming = self.snapshot.pods.iter().map(AsRef::as_ref).filter(|pod: &&Pod| {
            let place = self.plan.assigned.iter().filter(|it| it.node == node.name);
            pod.node.is_none() && place.into_iter().any(|it| it.pod == pod.id())
        });
        let (coming, mut requested) = (Vec::from_iter(coming), Resources::default());
        pods.iter().chain(&coming).for_each(|pod| requested += &pod.spec.requests);
        let share =
            |name: &str| format!("{} {}", resource(name), percent(requested.get(name), node.allocatable.get(name)));
        if let Some(scarcest) = requested.scarcest_in(&node.allocatable) {
            let shares =
                node.allocatable.iter().filter(|(name, _)| requested.get(name) > 0).map(|(name, _)| share(name));
            page.say(&format!(
                "It is bound by {}. Its pods request {}",
                resource(scarcest),
                Vec::from_iter(shares).join(", ")
            ));
        }

        // The pods that wait for it count as its own.
        let mut snapshot = self.snapshot.clone();
        for pod in snapshot.pods.iter_mut().filter(|pod| coming.iter().any(|it| std::ptr::eq(*it, &***pod))) {
            std::sync::Arc::make_mut(pod).node = Some(node.name.clone());
        }
        let all = mullion_planner::alternatives(&snapshot, &node.name);
        let active = label(node, names::ACTIVE_VCPUS).and_then(|vcpus| vcpus.parse().ok());
        let own = all.iter().position(|it| {
            (Some(&*it.instance_type), it.active_vcpus, &*it.capacity_type)
                == (label(node, names::INSTANCE_TYPE), active, capacity_type(node))
        });
        page.say(&match own.map(|own| all.iter().take_while(|it| it.price < all[own].price).count()) {
            _ if all.is_empty() => "Its Provisioner can launch no one node that holds all its pods".into(),
            Some(0) => "No type that its Provisioner allows holds its pods for less".into(),
            Some(cheaper) => format!("Its pods, as they are now, would fit on {}", count(cheaper, "cheaper offering")),
            None => "Its Provisioner would not launch this type for its pods now".into(),
        });
        let row = |(place, it): (usize, &Alternative)| {
            let notes = [
                (Some(place) == own).then_some("this node"),
                (it.prepaid > Price::ZERO).then_some("prepaid"),
                it.set_aside.as_deref(),
            ];
            let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
            let (hourly, monthly) = (format!("{:.3}", it.price), format!("{:.2}", it.price.monthly()));
            vec![sized(&it.instance_type, it.active_vcpus), it.capacity_type.clone(), hourly, monthly, notes]
        };
        let shown = all.iter().enumerate().filter(|(place, _)| *place < MOST_SHOWN || Some(*place) == own);
        if !all.is_empty() {
            page.table(&["TYPE", "CAPACITY", "USD/HOUR", "USD/MONTH", ""], 2..4, shown.map(row));
        }
    }

    fn outlook(&self, page: &mut Page, node: &Node, pool: &Pool, pods: &[&Pod]) {
        if let Some(step) = self.move_of(&node.name) {
            page.section(HEADING, "When it will go");
            page.say(&format!("Now. {}", plan::describe(step)));
            page.say(&step.message);
            if !node.labels.contains_key(names::PROVISIONER) && !node.marked {
                page.say("This is hypothetical: Mullion removes only the nodes that it launched");
            }
            return;
        }
        page.section(HEADING, "Why it is still here");
        let (object, policy) = (format!("Node/{}", node.name), &pool.disruption);
        let warnings = Vec::from_iter(self.plan.warnings.iter().filter(|warning| warning.object == object));
        for warning in &warnings {
            let lacks_subject = warning.message.starts_with("is ") || warning.message.starts_with("would ");
            page.say(&format!("{}{}", if lacks_subject { "It " } else { "" }, warning.message));
        }
        let after = |since: Timestamp, span: SignedDuration| {
            since.checked_add(span).ok().filter(|end| *end > self.snapshot.now)
        };
        let quiet_period = policy.consolidation.as_ref().map(|it| it.quiet_period);
        let is_empty = !pods.iter().any(|pod| pod.is_movable());
        let mut assigned =
            self.plan.assigned.iter().chain(self.plan.disruptions.iter().flat_map(|step| &step.assigned));
        let reason = match (is_empty, policy.empty_after.or(quiet_period)) {
            _ if node.state == NodeState::Booting => Some("It is still booting".into()),
            _ if node.state == NodeState::NotReady => Some("It is not Ready, so it is not consolidated".into()),
            _ if node.receiving || assigned.any(|it| it.node == node.name) => {
                Some("Pods are on their way to it".into())
            }
            _ if self.plan.headroom_nodes.contains(&node.name) => Some(format!("It keeps headroom for {}", pool.name)),
            (true, None) => {
                Some(format!("{} removes no empty node: set consolidation.enabled or ttlSecondsAfterEmpty", pool.name))
            }
            (true, Some(wait)) => {
                after(node.quiet_since, wait).map(|end| format!("If it stays empty, it goes at {end:.0}"))
            }
            _ if quiet_period.is_none() => {
                Some(format!("{} does not consolidate, so it stays while it has pods", pool.name))
            }
            _ if node.price.is_none() => Some("Without a price it is not consolidated".into()),
            _ if warnings.is_empty() => {
                Some("Moving its pods, alone or with those of other nodes, would not lower the bill enough".into())
            }
            _ => quiet_period
                .and_then(|wait| after(node.quiet_since, wait))
                .map(|end| format!("Its quiet period ends at {end:.0}")),
        };
        let unexplained = warnings.is_empty().then(|| "No move is planned for it at present".to_owned());
        reason.or(unexplained).iter().for_each(|reason| page.say(reason));
        if let Some(end) = policy.expire_after.and_then(|age| after(node.created, age)) {
            page.say(&format!("It expires at {end:.0}, and is then replaced"));
        }
    }
}

fn departure(page: &mut Page, machine: Option<&Machine>, removal: Option<&RemovedNode>) {
    let status = machine.map(|machine| &machine.status);
    match (removal, status.and_then(|it| it.upkeep.departure.as_ref()), status.and_then(|it| it.failure())) {
        (Some(removal), ..) => say_removal(page, removal),
        (_, Some(step), _) => {
            let saving = gain(Price::from_micros(step.hourly_saving_micros));
            page.say(&format!(
                "{}: a move that {saving} is in its phase {:?}",
                DisruptionReason::from(step.reason),
                step.phase
            ));
        }
        (.., Some(failure)) => page.say(&format!("{}: {}", failure.reason, failure.message)),
        _ => page.say("It has been deleted, or is tainted for removal"),
    }
    let awaited = status.into_iter().flat_map(|status| {
        let stages = [Stage::Drained, Stage::Terminated].into_iter().filter(|stage| status.awaited(*stage).is_some());
        stages.filter_map(|stage| status.conditions.get(stage.as_str()))
    });
    awaited.for_each(|it| page.say(&format!("It is not yet {}: {}", it.type_.to_lowercase(), it.message)));
}
