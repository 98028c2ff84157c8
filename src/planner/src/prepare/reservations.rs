//! Capacity reservations, in a fleet that is packed afresh.

use std::sync::Arc;

use mullion_model::{NodeState, Snapshot, names};

/// Frees the places of the nodes that are leaving, as if they were gone already.
pub(crate) fn vacate_reservations(snapshot: &mut Snapshot) {
    let reserved = snapshot
        .nodes
        .iter_mut()
        .filter(|it| it.state == NodeState::Leaving && it.labels.contains_key(names::RESERVATION_ID));
    let vacated = Vec::from_iter(reserved.filter_map(|node| Arc::make_mut(node).labels.remove(names::RESERVATION_ID)));
    for pool in snapshot.pools.iter_mut().filter(|pool| !pool.reservations.is_empty()) {
        for reservation in &mut Arc::make_mut(pool).reservations {
            let places = vacated.iter().filter(|id| **id == reservation.id).count();
            reservation.free = reservation.free.saturating_add(places as u32);
        }
    }
}
