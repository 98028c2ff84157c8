//! What is prepaid, as a snapshot shows it.

use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::lower::list_price;
use mullion_api::machine::Stage;
use mullion_model::{Reservation, Snapshot, names};

use super::State;
use crate::account::Reservations;
use crate::time::Now;

/// Adds the Commitments and the capacity reservations. Afterwards `now` has the moment at which the first one ends.
pub(super) fn add_to(snapshot: &mut Snapshot, state: &State, now: &Now) {
    snapshot.commitments = state.objects.commitments.values().cloned().collect();
    snapshot.commitments.iter().filter_map(|it| it.ends).for_each(|ends| _ = now.has_reached(ends));
    for pool in &mut snapshot.pools {
        let recipe = state.pools.source(&pool.name).map(|source| &source.recipe);
        if let Some(found) = recipe.and_then(|it| state.pools.discovered.reservations_of_recipe(&state.objects, it)) {
            Arc::make_mut(pool).reservations = as_they_stand(state, found, now);
        }
    }
    // Nodes that are not ours use up commitments too.
    if let Some(region) = state.pools.discovered.region().filter(|_| !snapshot.commitments.is_empty()) {
        for node in snapshot.nodes.iter_mut().filter(|node| node.pool.is_none()) {
            Arc::make_mut(node).price = list_price(node, &region.prices.market);
        }
    }
}

/// The reservations that have not ended, without the places that have been taken since EC2 counted.
pub(crate) fn as_they_stand(state: &State, found: &Reservations, now: &Now) -> Vec<Reservation> {
    let is_uncounted = |machine: &Machine| match machine.status.reached(Stage::Launched) {
        // That time has whole seconds.
        Some(launched) => launched.as_second() >= found.counted_at.as_second(),
        None => !machine.is_leaving() || machine.status.request.is_some(),
    };
    let uncounted = state.objects.machines.values().filter(|machine| is_uncounted(machine));
    let uncounted = Vec::from_iter(uncounted.map(|machine| machine.label(names::RESERVATION_ID)));
    let mut reservations = found.usable.clone();
    reservations.retain(|it| it.ends.is_none_or(|ends| !now.has_reached(ends)));
    for reservation in &mut reservations {
        let taken = uncounted.iter().filter(|id| **id == reservation.id).count() as u32;
        let is_refused = state.backoffs.refuses(reservation);
        reservation.free = if is_refused { 0 } else { reservation.free.saturating_sub(taken) };
    }
    reservations
}
