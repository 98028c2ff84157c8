//! The small kinds that decide where pods can run and whether they may be moved.

use std::sync::Arc;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1::LimitRange;
use k8s_openapi::api::node::v1::RuntimeClass;
use mullion_api::lower::{Admission, Lowerer};
use mullion_model::{DaemonSet, Labels, PodBudget};
use tracing::warn;

use super::store::Store;

/// An object that cannot be read is `None`.
#[derive(Default)]
pub(crate) struct Constraints {
    pub daemon_sets: Store<Option<Box<apps::DaemonSet>>>,
    pub runtime_classes: Store<Option<Box<RuntimeClass>>>,
    pub limit_ranges: Store<Option<Box<LimitRange>>>,
    pub namespaces: Store<Option<Labels>>,
    pub pod_budgets: Store<Option<PodBudget>>,
    /// The DaemonSets as the pods that they would make.
    daemons: Vec<Arc<DaemonSet>>,
    /// Whether `daemons` has yet to catch up with what it is made from.
    pub daemons_are_stale: bool,
}

impl Constraints {
    pub(crate) fn is_synced(&self) -> bool {
        self.daemon_sets.is_synced()
            && self.runtime_classes.is_synced()
            && self.limit_ranges.is_synced()
            && self.namespaces.is_synced()
            && self.pod_budgets.is_synced()
    }

    pub(crate) fn daemons(&self) -> &[Arc<DaemonSet>] {
        &self.daemons
    }

    /// Passes the DaemonSets through admission again, if anything has changed.
    pub(super) fn refresh_daemons(&mut self, windows_ipam: bool) {
        if !std::mem::take(&mut self.daemons_are_stale) {
            return;
        }
        let mut admission = Admission::new(windows_ipam);
        for class in self.runtime_classes.values().flatten() {
            if let Err(fault) = admission.add_runtime_class(class) {
                warn!(name = class.metadata.name, %fault, "passing over a RuntimeClass");
            }
        }
        for range in self.limit_ranges.values().flatten() {
            if let Err(fault) = admission.add_limit_range(range) {
                warn!(name = range.metadata.name, %fault, "passing over a LimitRange");
            }
        }
        let mut lowerer = Lowerer::default();
        let live = self.daemon_sets.values().flatten().filter(|set| set.metadata.deletion_timestamp.is_none());
        let lowered = live.filter_map(|set| {
            let daemon = lowerer.daemon_set(set, &admission);
            daemon.inspect_err(|fault| warn!(name = set.metadata.name, %fault, "passing over a DaemonSet")).ok()
        });
        self.daemons = lowered.map(Arc::new).collect();
    }
}
