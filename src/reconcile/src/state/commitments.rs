//! The Commitments. The controller runs without them where their CRD is missing.

use std::sync::Arc;

use kube::Resource;
use mullion_api::Commitment;
use mullion_model as model;

use super::store::Store;
use crate::event::WatchEvent;
use crate::object::{Parsed, Subject};

#[derive(Default)]
pub(crate) struct Commitments {
    /// Each with its UID.
    store: Store<(model::Commitment, Arc<str>)>,
}

impl Commitments {
    pub(super) fn is_synced(&self) -> bool {
        !self.store.awaits_first_listing()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &model::Commitment> {
        self.store.values().map(|(commitment, _)| commitment)
    }

    pub(crate) fn subject(&self, name: &str) -> Option<Subject> {
        Some(Subject::named::<Commitment>(None, name, &self.store.get(name)?.1))
    }

    /// Says whether a Commitment has changed.
    pub(super) fn apply(&mut self, event: WatchEvent<Commitment>) -> bool {
        let replaced =
            self.store.apply(event, |parsed| (lower(&parsed), parsed.meta().uid.as_deref().unwrap_or_default().into()));
        !replaced.is_empty()
    }
}

fn lower(parsed: &Parsed<Commitment>) -> model::Commitment {
    match &parsed.0 {
        Ok(commitment) => commitment.to_model(),
        Err(it) => model::Commitment::unusable(it.metadata.name.clone().unwrap_or_default(), it.error.clone()),
    }
}
