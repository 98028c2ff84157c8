//! Steps that complete a snapshot from what it shows itself, before anything is planned.

mod daemon_sets;
mod interfaces;
mod reservations;
mod schedules;

use std::borrow::Cow;

use mullion_model::Snapshot;

pub(crate) use self::{interfaces::drop_unused_efa, reservations::vacate_reservations};

/// The snapshot as it is to be planned from. It is copied only if a step changes it.
pub(crate) fn prepare(snapshot: &Snapshot) -> Cow<'_, Snapshot> {
    let mut prepared = Cow::Borrowed(snapshot);
    if let Some(daemon_sets) = daemon_sets::as_they_run(snapshot) {
        prepared.to_mut().daemon_sets = daemon_sets;
    }
    if let Some(pools) = schedules::with_headroom_in_force(&prepared) {
        prepared.to_mut().pools = pools;
    }
    if let Some(pools) = interfaces::offered(&prepared) {
        prepared.to_mut().pools = pools;
    }
    prepared
}
