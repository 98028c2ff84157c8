//! Writing a plan's choices into the seats of the Machines that already exist.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_api::machine::Seats;
use mullion_model::{Plan, Pod};

use crate::controllers::context::Context;
use crate::controllers::creation::add_seat;
use crate::state::nominations::{Nominations, suits};
use crate::state::update::Update;

/// Frees the seats of pods that the plan has moved, and seats those that it has put on a node that is still booting.
pub(super) fn follow(plan: &Plan, nominations: &Nominations, cx: &mut Context) {
    let (state, objects) = (cx.state, cx.objects);
    let mut edited = BTreeMap::<Arc<str>, Vec<Seats>>::new();
    let stored =
        |name: &str| objects.machines.get(name).map(|it| objects.machines.seats(it).to_vec()).unwrap_or_default();
    // A Machine that had no Node yet went by its own name.
    let machine = |node: &str| objects.machine_named(node).or_else(|| objects.machines.get(node));
    let assigned = plan.assigned.iter().map(|assignment| (&assignment.pod, machine(&assignment.node)));
    let launched = plan.nodes.iter().flat_map(|node| &node.pods).map(|pod| (pod, None));
    let unplaced = plan.unplaced.iter().map(|unplaced| (&unplaced.pod, None));
    for (key, new) in assigned.chain(launched).chain(unplaced) {
        let Some(pod) = objects.pods.get(key).map(|record| &*record.pod) else { continue };
        let old = nominations.machine_of(key);
        if old.map(|name| &**name) == new.map(|machine| machine.name()) {
            continue;
        }
        if let Some(old) = old {
            let is_gone = |key: &String| objects.pods.get(key).is_none_or(|record| record.pod.terminating);
            let all = edited.entry(old.clone()).or_insert_with(|| stored(old));
            if let Some((group, seat)) = seat_of(all, pod, is_gone) {
                all[group].pods.remove(seat);
                all.retain(|seats| !seats.pods.is_empty());
            }
        }
        // It may have been bound while the planner ran.
        let needs_node = pod.node.as_ref().is_none_or(|node| objects.is_vacating(node));
        if let Some(new) = new.filter(|machine| needs_node && state.is_booting(machine, cx.now)) {
            add_seat(edited.entry(new.name().into()).or_insert_with(|| stored(new.name())), pod);
        }
    }
    edited.into_iter().for_each(|(machine, seats)| cx.emit(Update::Seats(machine, seats)));
}

/// The seat that names the pod, or else one that it holds as a successor.
fn seat_of(all: &[Seats], pod: &Pod, is_gone: impl Fn(&String) -> bool) -> Option<(usize, usize)> {
    let (key, groups) = (pod.id(), || all.iter().enumerate());
    let named = groups().find_map(|(group, seats)| Some((group, seats.pods.iter().position(|named| *named == key)?)));
    let mut like = groups().filter(|(_, seats)| suits(seats, pod));
    named.or_else(|| like.find_map(|(group, seats)| Some((group, seats.pods.iter().position(&is_gone)?))))
}
