//! Headroom that is wanted only at certain times.

use std::sync::Arc;

use mullion_model::{Pool, ScheduledRoom, Snapshot};

/// The pools with the scheduled headroom that is in force among their plain headroom, if any has a schedule.
pub(super) fn with_headroom_in_force(snapshot: &Snapshot) -> Option<Vec<Arc<Pool>>> {
    let in_force = |pool: &Arc<Pool>| {
        let mut changed = pool.clone();
        for room in ScheduledRoom::in_force(&pool.scheduled_headroom, snapshot.now) {
            Arc::make_mut(&mut changed).headroom.push(room.clone());
        }
        changed
    };
    let has_schedules = snapshot.pools.iter().any(|pool| !pool.scheduled_headroom.is_empty());
    has_schedules.then(|| snapshot.pools.iter().map(in_force).collect())
}
