//! Karpenter's NodeOverlays, of which most clusters do not even have the CRD.

use mullion_api::Fault;
use mullion_api::karpenter::NodeOverlay;
use mullion_api::template::DeclaredCapacity;
use mullion_model::PriceRule;
use tracing::warn;

use super::store::Store;
use crate::event::WatchEvent;

#[derive(Default)]
pub(crate) struct Overlays {
    store: Store<Option<Box<NodeOverlay>>>,
    has_begun: bool,
    has_listed: bool,
}

impl Overlays {
    /// Only the first listing is waited for, and only if the runtime has begun one.
    pub(super) fn is_synced(&self) -> bool {
        self.has_listed || !self.has_begun
    }

    pub(super) fn declared(&self) -> Vec<DeclaredCapacity> {
        NodeOverlay::declared(self.store.values().flatten().map(Box::as_ref))
    }

    pub(super) fn price_rules(&self) -> Vec<PriceRule> {
        NodeOverlay::price_rules(self.store.values().flatten().map(Box::as_ref))
    }

    /// Says whether an overlay has changed.
    pub(super) fn apply(&mut self, event: WatchEvent<NodeOverlay>) -> bool {
        let replaced = self.store.apply(event, |parsed| parsed.0.ok().inspect(|overlay| report(overlay)));
        (self.has_begun, self.has_listed) = (true, self.has_listed || self.store.is_synced());
        !replaced.is_empty()
    }
}

fn report(overlay: &NodeOverlay) {
    let (name, faults) = (&overlay.metadata.name, overlay.validate());
    if !faults.is_empty() {
        warn!(name, faults = Fault::summary(&faults), "passing over a NodeOverlay");
    }
}
