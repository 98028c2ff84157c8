//! What each Provisioner's nodes add up to.

use std::collections::BTreeMap;

use mullion_model::{Price, Resources};

use crate::state::State;
use crate::state::objections::outdated;
use crate::state::snapshot::takes_room;

/// One Provisioner's Machines.
#[derive(Default)]
pub(super) struct Fleet {
    pub nodes: u32,
    pub capacity: Resources,
    pub requested: Resources,
    pub price: Price,
    /// How its nodes differ from new ones, with the number for each way.
    pub outdated: BTreeMap<String, u32>,
    pub stopped: u32,
    /// What the disks of those cost.
    pub stopped_price: Price,
}

/// The fleet of each Provisioner that has a Machine.
pub(super) fn fleets(state: &State) -> BTreeMap<String, Fleet> {
    let mut fleets = BTreeMap::<String, Fleet>::new();
    for machine in state.objects.machines.values() {
        let fleet = fleets.entry(machine.spec.provisioner.clone()).or_default();
        if machine.is_stopped() {
            fleet.stopped += 1;
            fleet.stopped_price += Price::from_micros(machine.spec.disk_micro_dollars);
        }
        if !takes_room(machine) {
            continue;
        }
        let node = state.objects.node_of(machine).filter(|_| machine.is_usable());
        fleet.nodes += 1;
        outdated(state, machine).into_iter().for_each(|how| *fleet.outdated.entry(how).or_default() += 1);
        fleet.capacity += node.map_or(&machine.spec.capacity.0, |node| &node.node.capacity);
        fleet.price += state.price(machine).unwrap_or_default();
        if let Some(pods) = node.and_then(|node| state.objects.pods.bound_to(node.name())) {
            fleet.requested += &pods.requested;
        }
    }
    fleets
}
