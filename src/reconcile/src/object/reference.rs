//! Naming one object, and no namesake of it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::Resource;

/// The object that an event is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    api_version: String,
    pub(crate) kind: String,
    namespace: Option<String>,
    name: String,
    uid: String,
}

impl Subject {
    /// Refers to an object that is at hand.
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        let meta = object.meta();
        let (name, uid) = (meta.name.as_deref().unwrap_or_default(), meta.uid.as_deref().unwrap_or_default());
        Self::named::<K>(meta.namespace.as_deref(), name, uid)
    }

    /// Refers to an object of kind `K`. `kubectl describe` shows only the events that carry the object's `uid`.
    pub fn named<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str, uid: &str) -> Self {
        Self {
            api_version: K::api_version(&()).into(),
            kind: K::kind(&()).into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
            uid: uid.into(),
        }
    }
}

impl From<Subject> for ObjectReference {
    fn from(Subject { api_version, kind, namespace, name, uid }: Subject) -> Self {
        let (api_version, kind, name, uid) = (Some(api_version), Some(kind), Some(name), Some(uid));
        Self { api_version, kind, namespace, name, uid, ..Self::default() }
    }
}

/// One pod. A request that names it spares a successor of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodRef {
    /// `namespace/name`.
    pub key: Arc<str>,
    /// Its UID.
    pub uid: Arc<str>,
    /// Whether it has a list of tolerations. A JSON patch can append only to a list that exists.
    pub has_tolerations: bool,
}

impl PodRef {
    pub(crate) fn subject(&self) -> Subject {
        let (namespace, name) = self.parts();
        Subject::named::<Pod>(Some(namespace), name, &self.uid)
    }

    /// Its namespace and name.
    pub(crate) fn parts(&self) -> (&str, &str) {
        self.key.split_once('/').unwrap_or(("default", &self.key))
    }
}
