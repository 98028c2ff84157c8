//! The Provisioners, or the templates, whichever kind each is stored as.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Resource;

use super::store::{Replaced, Store};
use crate::event::WatchEvent;
use crate::object::Parsed;

/// Objects by name. One of our own kind hides a namesake of Karpenter's.
pub(crate) struct Definitions<K> {
    ours: Store<Parsed<K>>,
    karpenters: Store<Parsed<K>>,
    /// The templates that are written inside Karpenter's Provisioners.
    inline: BTreeMap<Arc<str>, Parsed<K>>,
    expects_karpenters: bool,
    withholds_karpenters: bool,
}

/// Where an object is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoredAs {
    Ours,
    Karpenters,
    Inline,
}

impl<K> Default for Definitions<K> {
    fn default() -> Self {
        Self {
            ours: Store::default(),
            karpenters: Store::default(),
            inline: BTreeMap::new(),
            expects_karpenters: false,
            withholds_karpenters: false,
        }
    }
}

impl<K: Resource> Definitions<K> {
    pub(crate) fn is_synced(&self) -> bool {
        self.ours.is_synced() && (self.karpenters.is_synced() || !self.expects_karpenters)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Parsed<K>> {
        match self.stored_as(name)? {
            StoredAs::Ours => self.ours.get(name),
            StoredAs::Karpenters => self.karpenters.get(name),
            StoredAs::Inline => self.inline.get(name),
        }
    }

    /// Where the object that is in force under this name is stored.
    pub(crate) fn stored_as(&self, name: &str) -> Option<StoredAs> {
        let ours = self.ours.get(name).map(|_| StoredAs::Ours);
        let theirs = || {
            self.karpenters.get(name).map(|_| StoredAs::Karpenters).or(self.inline.get(name).map(|_| StoredAs::Inline))
        };
        ours.or_else(|| theirs().filter(|_| !self.withholds_karpenters))
    }

    /// The objects that are in force.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Parsed<K>)> {
        let at = |kind| move |(name, _): &(&Arc<str>, _)| self.stored_as(name) == Some(kind);
        let theirs = self.karpenters.iter().filter(at(StoredAs::Karpenters));
        self.ours.iter().chain(theirs).chain(self.inline.iter().filter(at(StoredAs::Inline)))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Parsed<K>> {
        self.iter().map(|(_, object)| object)
    }

    /// All that are stored as Karpenter's kind, in force or not.
    pub(crate) fn karpenters(&self) -> &Store<Parsed<K>> {
        &self.karpenters
    }

    /// Those of Karpenter's kind that would be in force but for a namesake of ours.
    pub(crate) fn superseded(&self) -> impl Iterator<Item = &Parsed<K>> {
        let hidden = self.karpenters.iter().filter(|(name, _)| self.ours.get(name).is_some());
        hidden.map(|(_, object)| object).filter(|_| !self.withholds_karpenters)
    }

    pub(crate) fn apply(&mut self, event: WatchEvent<K>) -> Vec<Replaced<Parsed<K>>> {
        self.ours.apply(event, |parsed| parsed)
    }

    pub(crate) fn apply_karpenters<Stored: Resource>(
        &mut self,
        event: WatchEvent<Stored>,
        adopt: impl FnOnce(Parsed<Stored>) -> Parsed<K>,
    ) -> Vec<Replaced<Parsed<K>>> {
        self.karpenters.apply(event, adopt)
    }

    pub(crate) fn set_inline(&mut self, name: &str, object: Option<K>) {
        self.inline.remove(name);
        self.inline.extend(object.map(|object| (name.into(), object.into())));
    }

    /// Counts as synced only once Karpenter's kind has been listed too.
    pub(crate) fn expect_karpenters(&mut self) {
        self.expects_karpenters = true;
    }

    pub(crate) fn withholds_karpenters(&self) -> bool {
        self.withholds_karpenters
    }

    /// Hides or shows all that is not of our own kind.
    pub(crate) fn withhold_karpenters(&mut self, withheld: bool) {
        self.withholds_karpenters = withheld;
    }
}
