//! Objects with versions, finalizers and a log of changes, as the API server keeps them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use crate::runtime::clock::Clock;

/// An object, or an HTTP status.
pub(super) type Answer = Result<Value, u16>;

/// By the plural of their kind, and their name. There is one namespace.
pub(super) struct Objects {
    clock: Clock,
    version: u64,
    kinds: BTreeMap<String, Kind>,
}

#[derive(Default)]
struct Kind {
    objects: BTreeMap<String, Value>,
    /// Each change's version, and its line in a watch.
    log: Vec<(u64, String)>,
    /// It wakes watchers in order, which a `watch` channel does not.
    changed: Arc<Notify>,
}

pub(super) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

impl Objects {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, version: 1, kinds: BTreeMap::new() }
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    pub(super) fn all(&self, kind: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.kinds.get(kind).into_iter().flat_map(|kind| kind.objects.values())
    }

    pub(super) fn get(&self, kind: &str, name: &str) -> Option<&Value> {
        self.kinds.get(kind)?.objects.get(name)
    }

    /// The changes after a version, and something that tells of the next.
    pub(super) fn changes(&mut self, kind: &str, after: u64) -> (Vec<(u64, String)>, OwnedNotified) {
        let kind = self.kinds.entry(kind.to_owned()).or_default();
        let seen = kind.log.partition_point(|(version, _)| *version <= after);
        (kind.log[seen..].to_vec(), kind.changed.clone().notified_owned())
    }

    pub(super) fn create(&mut self, kind: &str, mut object: Value) -> Answer {
        if self.get(kind, name(&object)).is_some() {
            return Err(409);
        }
        let filled = json!({"uid": format!("uid-{}", self.version), "generation": 1, "creationTimestamp": self.now()});
        merge(&mut object["metadata"], filled);
        Ok(self.store(kind, "ADDED", object))
    }

    pub(super) fn patch(&mut self, kind: &str, name: &str, patch: Value) -> Answer {
        let mut object = self.get(kind, name).ok_or(404u16)?.clone();
        let expected = &patch["metadata"]["resourceVersion"];
        if !expected.is_null() && *expected != object["metadata"]["resourceVersion"] {
            return Err(409);
        }
        if patch.get("spec").is_some() {
            object["metadata"]["generation"] = json!(self.version);
        }
        merge(&mut object, patch);
        Ok(self.update(kind, object))
    }

    pub(super) fn delete(&mut self, kind: &str, name: &str, uid: &Value) -> Answer {
        let mut object = self.get(kind, name).ok_or(404u16)?.clone();
        if !uid.is_null() && *uid != object["metadata"]["uid"] {
            return Err(409);
        }
        if object["metadata"]["deletionTimestamp"].is_null() {
            object["metadata"]["deletionTimestamp"] = self.now();
        }
        Ok(self.update(kind, object))
    }

    /// Removes an object whatever holds it, as a restore from an older backup would.
    pub(super) fn lose(&mut self, kind: &str, name: &str) {
        let object = self.get(kind, name).unwrap().clone();
        self.store(kind, "DELETED", object);
    }

    pub(super) fn now(&self) -> Value {
        json!(format!("{:.0}", self.clock.now()))
    }

    fn update(&mut self, kind: &str, object: Value) -> Value {
        let held = object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty());
        let gone = !held && !object["metadata"]["deletionTimestamp"].is_null();
        self.store(kind, if gone { "DELETED" } else { "MODIFIED" }, object)
    }

    fn store(&mut self, kind: &str, change: &str, mut object: Value) -> Value {
        self.version += 1;
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        let kind = self.kinds.entry(kind.to_owned()).or_default();
        kind.log.push((self.version, format!("{{\"type\":\"{change}\",\"object\":{object}}}\n")));
        kind.changed.notify_waiters();
        match change {
            "DELETED" => kind.objects.remove(name(&object)),
            _ => kind.objects.insert(name(&object).to_owned(), object.clone()),
        };
        object
    }
}

/// A JSON merge patch.
pub(super) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(members) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in members {
        match value {
            Value::Null => drop(target.as_object_mut().unwrap().remove(&key)),
            value => merge(&mut target[key], value),
        }
    }
}
