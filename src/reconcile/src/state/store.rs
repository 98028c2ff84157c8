//! The objects of one kind, lowered, with the controller's own writes laid over the watch.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Resource;
use kube::core::ObjectMeta;

use crate::event::WatchEvent;
use crate::object::Parsed;

/// Lowered objects by `name` or `namespace/name`.
#[derive(Debug)]
pub(crate) struct Store<T> {
    entries: BTreeMap<Arc<str>, Entry<T>>,
    /// Counts full listings, so that the end of one can drop what it did not mention.
    listing: u64,
    synced: bool,
    has_listed: bool,
}

#[derive(Debug)]
struct Entry<T> {
    version: u64,
    listing: u64,
    value: T,
}

/// An entry that was added, replaced or removed. The store has the new value, if there is one.
#[derive(Debug)]
pub(crate) struct Replaced<T> {
    pub key: Arc<str>,
    pub old: Option<T>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), listing: 0, synced: false, has_listed: false }
    }
}

impl<T> Store<T> {
    /// Whether a listing is complete and no other is under way.
    pub(crate) fn is_synced(&self) -> bool {
        self.synced
    }

    /// For an optional kind: whether the runtime has begun its first listing, and not ended it.
    pub(crate) fn awaits_first_listing(&self) -> bool {
        self.listing > 0 && !self.has_listed
    }

    pub(crate) fn get(&self, key: &str) -> Option<&T> {
        self.entries.get(key).map(|entry| &entry.value)
    }

    pub(crate) fn entry(&self, key: &str) -> Option<(&Arc<str>, &T)> {
        self.entries.get_key_value(key).map(|(key, entry)| (key, &entry.value))
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut T> {
        self.entries.get_mut(key).map(|entry| &mut entry.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &T)> {
        self.entries.iter().map(|(key, entry)| (key, &entry.value))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.entries.values().map(|entry| &entry.value)
    }

    /// Takes in an event, unless the store already knows better.
    pub(crate) fn apply<K: Resource>(
        &mut self,
        event: WatchEvent<K>,
        lower: impl FnOnce(Parsed<K>) -> T,
    ) -> Vec<Replaced<T>> {
        let (object, listed) = match event {
            WatchEvent::Listing => {
                (self.listing, self.synced) = (self.listing + 1, false);
                return Vec::new();
            }
            WatchEvent::ListingEnded => {
                (self.synced, self.has_listed) = (true, true);
                let unlisted = self.entries.extract_if(.., |_, entry| entry.listing != self.listing);
                return unlisted.map(|(key, entry)| Replaced { key, old: Some(entry.value) }).collect();
            }
            WatchEvent::Deleted(meta) => return self.remove(&meta),
            WatchEvent::Replied(object) if self.get(&key(object.meta())).is_none() => return Vec::new(),
            WatchEvent::Listed(object) => (object, true),
            WatchEvent::Applied(object) | WatchEvent::Replied(object) => (object, false),
        };
        let (key, version) = (key(object.meta()), version(object.meta()));
        let key = match self.entries.get_key_value(key.as_str()) {
            Some((shared, _)) => shared.clone(),
            None => key.into(),
        };
        if let Some(known) = self.entries.get_mut(&key) {
            // A listing overrules all that came before it began, since versions go back when etcd is restored.
            let overruled = listed && known.listing != self.listing && known.version != version;
            known.listing = self.listing;
            if !overruled && version != 0 && version <= known.version {
                return Vec::new();
            }
        }
        let old = self.entries.insert(key.clone(), Entry { version, listing: self.listing, value: lower(object) });
        vec![Replaced { key, old: old.map(|entry| entry.value) }]
    }

    fn remove(&mut self, meta: &ObjectMeta) -> Vec<Replaced<T>> {
        let key = key(meta);
        if self.entries.get(key.as_str()).is_some_and(|known| known.version > version(meta)) {
            return Vec::new();
        }
        let removed = self.entries.remove_entry(key.as_str());
        removed.map(|(key, entry)| Replaced { key, old: Some(entry.value) }).into_iter().collect()
    }
}

/// The key of an object in its store.
fn key(meta: &ObjectMeta) -> String {
    let name = meta.name.as_deref().unwrap_or_default();
    meta.namespace.as_deref().map_or_else(|| name.to_owned(), |namespace| [namespace, "/", name].concat())
}

/// Kubernetes orders the versions of one kind as numbers.
fn version(meta: &ObjectMeta) -> u64 {
    meta.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use WatchEvent::*;
    use k8s_openapi::api::core::v1::Node;

    use super::*;

    fn at(version: u64) -> Parsed<Node> {
        let metadata =
            ObjectMeta { name: Some("a".into()), resource_version: Some(version.to_string()), ..Default::default() };
        Node { metadata, ..Default::default() }.into()
    }

    fn gone(version: u64) -> WatchEvent<Node> {
        Deleted(Box::new(at(version).meta().clone()))
    }

    #[test]
    fn the_newest_version_wins_in_whatever_order_events_come() {
        let cases = [
            ("a write hides older events", vec![Applied(at(1)), Replied(at(3)), Applied(at(2))], Some(3)),
            ("a late reply changes nothing", vec![Applied(at(4)), Replied(at(3))], Some(4)),
            ("nor does it revive", vec![Applied(at(1)), gone(3), Replied(at(2))], None),
            ("a namesake's deletion is passed over", vec![Applied(at(5)), gone(3)], Some(5)),
            ("a listing drops what it lacks", vec![Applied(at(5)), Listing, ListingEnded], None),
            ("but not what was made meanwhile", vec![Listing, Applied(at(5)), ListingEnded], Some(5)),
            (
                "nor what was written meanwhile",
                vec![Applied(at(1)), Listing, Replied(at(3)), Listed(at(2)), ListingEnded],
                Some(3),
            ),
            ("a restored etcd is believed", vec![Applied(at(9)), Listing, Listed(at(2)), ListingEnded], Some(2)),
        ];
        for (behaviour, events, expected) in cases {
            let mut store = Store::default();
            for event in events {
                store.apply(event, |node| version(node.meta()));
            }
            assert_eq!(store.get("a").copied(), expected, "{behaviour}");
        }
    }
}
