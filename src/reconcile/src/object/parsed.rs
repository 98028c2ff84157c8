//! Objects as they come from the API server, where one that cannot be read must stop nothing else.

use std::borrow::Cow;

use kube::Resource;
use kube::core::ObjectMeta;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object, or what is known of one that does not fit its type.
///
/// kube's `DeserializeGuard` does the same through a tree of values and a copy of it, on every pod event.
#[derive(Debug, Clone)]
pub struct Parsed<K>(pub(crate) Result<Box<K>, Box<Unreadable>>);

/// An object that does not fit its type.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Unreadable {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub status: serde_json::Value,
    #[serde(skip)]
    pub error: String,
}

impl<K> From<K> for Parsed<K> {
    fn from(object: K) -> Self {
        Self(Ok(Box::new(object)))
    }
}

impl<'de, K: DeserializeOwned + Resource> Deserialize<'de> for Parsed<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?;
        // Under another name they are skipped unread. They are half of a pod's text, and most of its allocations.
        let text = text.get().replacen(r#""managedFields":["#, r#""-":["#, 1);
        Ok(Self(match serde_json::from_str(&text) {
            Ok(object) => Ok(object),
            Err(error) => {
                let known: Unreadable = serde_json::from_str(&text).map_err(D::Error::custom)?;
                Err(Box::new(Unreadable { error: error.to_string(), ..known }))
            }
        }))
    }
}

impl<K: Resource> Resource for Parsed<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        match &self.0 {
            Ok(object) => object.meta(),
            Err(unreadable) => &unreadable.metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match &mut self.0 {
            Ok(object) => object.meta_mut(),
            Err(unreadable) => &mut unreadable.metadata,
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use kube::core::ObjectList;

    use super::*;

    #[test]
    fn managed_fields_are_dropped_and_text_that_looks_like_them_is_kept() {
        let pod = r#"{"metadata":{"annotations":{"a":"\"managedFields\":["},"managedFields":[{"manager":"m"}]}}"#;
        let pod: Parsed<Pod> = serde_json::from_str(pod).unwrap();
        assert_eq!(pod.meta().annotations.as_ref().unwrap()["a"], r#""managedFields":["#);
        assert_eq!(pod.meta().managed_fields, None);
    }

    #[test]
    fn a_malformed_object_does_not_spoil_its_page() {
        let page = r#"{"metadata": {}, "items": [
            {"metadata": {"name": "bad"}, "spec": {"containers": "none"}},
            {"metadata": {"name": "good"}, "spec": {"containers": []}}]}"#;
        let page: ObjectList<Parsed<Pod>> = serde_json::from_str(page).unwrap();
        let read: Vec<_> = page.iter().map(|pod| (pod.meta().name.as_deref().unwrap(), pod.0.is_ok())).collect();
        assert_eq!(read, [("bad", false), ("good", true)]);
    }
}
