//! Claims and volumes: where they can be reached, and where they are attached.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::{CSINode, StorageClass, VolumeAttachment};
use mullion_api::lower::{self, Storage};
use mullion_model::{Claim, Pod};

use super::store::{Replaced, Store};
use crate::event::WatchEvent;

#[derive(Default)]
pub(crate) struct Volumes {
    storage: Storage,
    /// The name of each claim's volume.
    claims: Store<Option<String>>,
    volumes: Store<()>,
    classes: Store<()>,
    /// By node, how many volumes each driver can attach.
    limits: Store<BTreeMap<String, u32>>,
    attachments: Store<Option<Attachment>>,
}

struct Attachment {
    node: String,
    volume: String,
}

impl Volumes {
    pub(crate) fn is_synced(&self) -> bool {
        self.claims.is_synced()
            && self.volumes.is_synced()
            && self.classes.is_synced()
            && self.limits.is_synced()
            && self.attachments.is_synced()
    }

    pub(crate) fn claims(&self) -> BTreeMap<String, Claim> {
        self.storage.claims()
    }

    pub(crate) fn limits(&self, node: &str) -> Option<&BTreeMap<String, u32>> {
        self.limits.get(node).filter(|limits| !limits.is_empty())
    }

    /// How many volumes are attached to a node that none of these pods uses.
    pub(crate) fn unused_attachments<'a>(&self, node: &str, pods: impl Iterator<Item = &'a Pod>) -> usize {
        let claims = pods.flat_map(|pod| pod.claims.iter().map(|claim| format!("{}/{claim}", pod.namespace)));
        let used: BTreeSet<&String> = claims.filter_map(|claim| self.claims.get(&claim)?.as_ref()).collect();
        let attached = self.attachments.values().flatten().filter(|attachment| attachment.node == node);
        attached.filter(|attachment| !used.contains(&attachment.volume)).count()
    }

    pub(crate) fn apply_claim(&mut self, event: WatchEvent<PersistentVolumeClaim>) {
        let changes = self.claims.apply(event, |parsed| {
            let claim = parsed.0.ok()?;
            self.storage.set_claim(&claim);
            claim.spec?.volume_name
        });
        removed(&self.claims, &changes).for_each(|key| self.storage.remove_claim(key));
    }

    pub(crate) fn apply_volume(&mut self, event: WatchEvent<PersistentVolume>) {
        let changes = self.volumes.apply(event, |parsed| parsed.0.iter().for_each(|it| self.storage.set_volume(it)));
        removed(&self.volumes, &changes).for_each(|key| self.storage.remove_volume(key));
    }

    pub(crate) fn apply_class(&mut self, event: WatchEvent<StorageClass>) {
        let changes = self.classes.apply(event, |parsed| parsed.0.iter().for_each(|it| self.storage.set_class(it)));
        removed(&self.classes, &changes).for_each(|key| self.storage.remove_class(key));
    }

    /// Returns the names of the nodes concerned.
    pub(crate) fn apply_limits(&mut self, event: WatchEvent<CSINode>) -> Vec<Arc<str>> {
        let changes = self.limits.apply(event, |it| it.0.map(|node| lower::volume_limits(&node)).unwrap_or_default());
        changes.into_iter().map(|change| change.key).collect()
    }

    pub(crate) fn apply_attachment(&mut self, event: WatchEvent<VolumeAttachment>) {
        self.attachments.apply(event, |parsed| {
            let spec = parsed.0.ok()?.spec;
            Some(Attachment { node: spec.node_name, volume: spec.source.persistent_volume_name? })
        });
    }
}

fn removed<'a, T>(store: &'a Store<T>, changes: &'a [Replaced<T>]) -> impl Iterator<Item = &'a str> {
    changes.iter().map(|change| &*change.key).filter(|key| store.get(key).is_none())
}
