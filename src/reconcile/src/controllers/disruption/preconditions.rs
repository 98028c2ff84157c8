//! What a plan's launches counted on. Seconds pass before a move makes them, and they must still be right then.

use std::collections::HashMap;

use mullion_api::lower;
use mullion_model::{PlannedNode, Snapshot};

use crate::state::State;

/// By Provisioner.
#[derive(Clone)]
pub(super) struct Preconditions(HashMap<String, PoolVersion>);

#[derive(Clone, PartialEq)]
struct PoolVersion {
    generation: Option<i64>,
    revision: Option<String>,
    /// How many launches for pending pods have drawn on its limits.
    draws: u64,
}

impl Preconditions {
    pub(super) fn new(state: &State, snapshot: &Snapshot) -> Self {
        Self(snapshot.pools.iter().map(|pool| (pool.name.clone(), version(state, &pool.name))).collect())
    }

    pub(super) fn hold(&self, state: &State, launch: &[PlannedNode]) -> bool {
        let is_stopped = |name: &str| state.objects.machines.get(name).is_some_and(|it| lower::stopped(it).is_some());
        launch.iter().all(|node| {
            self.0.get(&node.provisioner) == Some(&version(state, &node.provisioner))
                && node.starts.as_deref().is_none_or(is_stopped)
        })
    }
}

fn version(state: &State, provisioner: &str) -> PoolVersion {
    PoolVersion {
        generation: state.objects.provisioner(provisioner).and_then(|it| it.metadata.generation),
        revision: state.pools.revision(provisioner),
        draws: state.move_plans.draws.get(provisioner).copied().unwrap_or(0),
    }
}
