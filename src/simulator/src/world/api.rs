//! The API server: versions, finalizers and watch events.

use std::collections::BTreeMap;

use kube::Resource;
use kube::core::ObjectMeta;
use mullion_reconcile::event::{Event, Failure, WatchEvent};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::time::Clock;

/// The events that the controllers have yet to hear.
#[derive(Default)]
pub(crate) struct Api {
    version: u64,
    events: Vec<Event>,
}

impl Api {
    pub fn send(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// A version that no object has had.
    pub(super) fn next_version(&mut self) -> Option<String> {
        self.version += 1;
        Some(self.version.to_string())
    }

    /// Lists a kind as empty. The objects that the world starts with follow before the controllers first run.
    pub(super) fn list<K>(&mut self)
    where
        Event: From<WatchEvent<K>>,
    {
        self.events.extend([WatchEvent::<K>::Listing, WatchEvent::ListingEnded].map(Event::from));
    }

    /// Announces an object of which the caller keeps no copy.
    pub(super) fn announce<K: Resource>(&mut self, mut object: K)
    where
        Event: From<WatchEvent<K>>,
    {
        object.meta_mut().resource_version = self.next_version();
        self.send(WatchEvent::Applied(object.into()).into());
    }

    /// Gives an object a new version, and announces it.
    pub(super) fn applied<K: Resource + Clone>(&mut self, object: &mut K)
    where
        Event: From<WatchEvent<K>>,
    {
        object.meta_mut().resource_version = self.next_version();
        self.send(WatchEvent::Applied(object.clone().into()).into());
    }

    pub(super) fn deleted<K>(&mut self, mut meta: ObjectMeta)
    where
        Event: From<WatchEvent<K>>,
    {
        meta.resource_version = self.next_version();
        self.send(WatchEvent::<K>::Deleted(Box::new(meta)).into());
    }

    /// Fills in what the server gives a new object.
    pub(super) fn admit(&mut self, meta: &mut ObjectMeta, clock: Clock) {
        (meta.uid, meta.generation) = (self.next_version(), Some(1));
        meta.creation_timestamp.get_or_insert_with(|| clock.stamp(clock.now));
    }
}

/// The objects of one of Mullion's kinds, by name.
pub(crate) struct Store<K>(BTreeMap<String, K>);

impl<K: Resource + Clone + PartialEq> Store<K>
where
    Event: From<WatchEvent<K>>,
{
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn get(&self, name: &str) -> Option<&K> {
        self.0.get(name)
    }

    pub fn create(&mut self, mut object: K, api: &mut Api, clock: Clock) -> Result<(), Failure> {
        if self.0.contains_key(name(object.meta())) {
            return Err(Failure::Conflict);
        }
        api.admit(object.meta_mut(), clock);
        api.applied(&mut object);
        self.0.insert(name(object.meta()).to_owned(), object);
        Ok(())
    }

    pub fn check_version(&self, meta: &ObjectMeta) -> Result<(), Failure> {
        check_version(self.get(name(meta)).ok_or(Failure::Gone)?.meta(), meta)
    }

    /// Changes the object with this name and UID, whatever its version. It goes once it is deleted and has no finalizer.
    pub(super) fn update(
        &mut self,
        meta: &ObjectMeta,
        api: &mut Api,
        change: impl FnOnce(&mut K) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let stored = self.0.get_mut(name(meta)).filter(|it| it.meta().uid == meta.uid).ok_or(Failure::Gone)?;
        let mut changed = stored.clone();
        change(&mut changed)?;
        if is_released(changed.meta()) {
            self.0.remove(name(meta));
            api.deleted::<K>(meta.clone());
        } else if changed != *stored {
            api.applied(&mut changed);
            *stored = changed;
        }
        Ok(())
    }

    pub fn set_finalizers(&mut self, meta: &ObjectMeta, list: Vec<String>, api: &mut Api) -> Result<(), Failure> {
        self.check_version(meta)?;
        self.update(meta, api, |object| {
            object.meta_mut().finalizers = Some(list);
            Ok(())
        })
    }

    pub fn delete(&mut self, meta: &ObjectMeta, api: &mut Api, clock: Clock) -> Result<(), Failure> {
        let deleted = self.update(meta, api, |object| {
            object.meta_mut().deletion_timestamp.get_or_insert_with(|| clock.stamp(clock.now));
            Ok(())
        });
        // One that has gone already is no failure.
        deleted.or(Ok(()))
    }

    pub fn patch_status<S: Serialize + DeserializeOwned>(
        &mut self,
        meta: &ObjectMeta,
        patch: &Value,
        status: impl FnOnce(&mut K) -> &mut S,
        api: &mut Api,
    ) -> Result<(), Failure> {
        self.update(meta, api, |object| merge(status(object), patch))
    }
}

/// Applies a JSON merge patch.
pub(super) fn merge<T: Serialize + DeserializeOwned>(object: &mut T, patch: &Value) -> Result<(), Failure> {
    let invalid = |error: serde_json::Error| Failure::Refused { code: 422, message: error.to_string() };
    let mut value = serde_json::to_value(&*object).map_err(invalid)?;
    json_patch::merge(&mut value, patch);
    *object = serde_json::from_value(value).map_err(invalid)?;
    Ok(())
}

pub(super) fn check_version(stored: &ObjectMeta, meant: &ObjectMeta) -> Result<(), Failure> {
    if stored.resource_version == meant.resource_version { Ok(()) } else { Err(Failure::Conflict) }
}

pub(super) fn is_released(meta: &ObjectMeta) -> bool {
    meta.deletion_timestamp.is_some() && meta.finalizers.as_ref().is_none_or(Vec::is_empty)
}

pub(super) fn name(meta: &ObjectMeta) -> &str {
    meta.name.as_deref().unwrap_or_default()
}
