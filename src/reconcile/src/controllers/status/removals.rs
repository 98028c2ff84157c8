//! Why each node went. Events last an hour, so a Provisioner's status keeps the latest reasons.

use std::collections::{BTreeMap, HashMap};

use mullion_api::Machine;
use mullion_api::provisioner::RemovedNode;
use mullion_model::{DisruptionReason, names};

use crate::controllers::context::Context;
use crate::state::change::Change;
use crate::time::stamp;

const MOST_KEPT: usize = 30;
const LONGEST_MESSAGE: usize = 200;

#[derive(Default)]
pub(super) struct Removals {
    /// By Machine, what the planner said of its move.
    messages: HashMap<String, String>,
    /// By Provisioner, those that its status does not show yet.
    unsaved: BTreeMap<String, Vec<RemovedNode>>,
}

impl Removals {
    pub(super) fn on_change(&mut self, change: &Change, cx: &Context) {
        match change {
            Change::MovesPlanned(planned) => {
                for step in &planned.plan.disruptions {
                    let machines = step.remove.iter().filter_map(|node| cx.objects.machine_named(node));
                    self.messages.extend(machines.map(|it| (it.name().to_owned(), step.message.clone())));
                }
            }
            Change::Machine(name, Some(old)) => match cx.objects.machines.get(name) {
                Some(new) if new.is_leaving() && !old.is_leaving() => self.note(new, cx),
                Some(_) => {}
                None => drop(self.messages.remove(&**name)),
            },
            _ => {}
        }
    }

    fn note(&mut self, machine: &Machine, cx: &Context) {
        let Some(instance) = machine.instance_id() else { return };
        let (name, status, mut removed) = (machine.name(), &machine.status, RemovedNode::default());
        let (reason, message) = match (cx.state.removing.get(name), &status.upkeep.departure, status.failure()) {
            (.., Some(failure)) => (failure.reason.clone(), failure.message.clone()),
            (Some(reason), ..) => (reason.clone(), String::new()),
            (_, Some(departure), _) => {
                (DisruptionReason::from(departure.reason).to_string(), self.messages.remove(name).unwrap_or_default())
            }
            // A spare that is stopped has never been a node for pods.
            _ if !machine.is_given_up() => return,
            _ => ("Deleted".to_owned(), deletion(machine, cx).to_owned()),
        };
        removed.time = Some(stamp(cx.now.time()));
        (removed.machine, removed.node, removed.instance) = (name.into(), status.node_name.clone(), instance.into());
        removed.instance_type = machine.label(names::INSTANCE_TYPE).to_owned();
        (removed.reason, removed.message) = (reason, message.chars().take(LONGEST_MESSAGE).collect());
        self.unsaved.entry(machine.spec.provisioner.clone()).or_default().push(removed);
    }

    /// Adds to the list that a Provisioner's status has.
    pub(super) fn add_to(&mut self, provisioner: &str, list: &mut Vec<RemovedNode>) {
        let Some(unsaved) = self.unsaved.get_mut(provisioner) else { return };
        let is_too_old = |it: &RemovedNode| list.len() >= MOST_KEPT && *it < list[0];
        unsaved.retain(|it| !is_too_old(it) && !list.contains(it));
        list.extend(unsaved.iter().cloned());
        list.sort();
        list.drain(..list.len().saturating_sub(MOST_KEPT));
    }

    pub(super) fn keep_provisioners(&mut self, exists: impl Fn(&str) -> bool) {
        self.unsaved.retain(|name, unsaved| !unsaved.is_empty() && exists(name));
    }
}

fn deletion(machine: &Machine, cx: &Context) -> &'static str {
    let provisioner = cx.objects.provisioner(&machine.spec.provisioner);
    if provisioner.is_some_and(|it| it.metadata.deletion_timestamp.is_some()) {
        "its Provisioner was deleted"
    } else if cx.objects.node_of(machine).is_some_and(|node| node.is_deleted()) {
        "its Node was deleted"
    } else if machine.status.upkeep.launched_by.is_some() && cx.objects.movable_pods(machine).next().is_none() {
        "its Machine was deleted, or the move that launched it was called off"
    } else {
        "its Machine was deleted"
    }
}
