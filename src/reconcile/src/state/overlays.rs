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
}

impl Overlays {
    pub(super) fn is_synced(&self) -> bool {
        !self.store.awaits_first_listing()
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
        !replaced.is_empty()
    }
}

fn report(overlay: &NodeOverlay) {
    let (name, faults) = (&overlay.metadata.name, overlay.validate());
    if !faults.is_empty() {
        warn!(name, faults = Fault::summary(&faults), "passing over a NodeOverlay");
    }
}
