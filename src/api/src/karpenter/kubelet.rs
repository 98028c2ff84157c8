//! An EC2NodeClass's `kubelet`, which may have any field of the kubelet's configuration beside those that are ours.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use mullion_amifamily::OTHER_KUBELET_FIELDS;
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::provisioner::KubeletConfiguration;

/// Reads the settings, with the other fields under `extra`. `#[serde(flatten)]` would do it, but a misspelt field
/// would then pass, and a faulty one would lose its line.
pub(super) fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<KubeletConfiguration>, D::Error> {
    let mut extra = BTreeMap::new();
    let mut kubelet = KubeletConfiguration::deserialize(Diverting { inner: from, extra: &mut extra })?;
    kubelet.extra.extend(extra);
    Ok(Some(kubelet))
}

/// Wraps a deserializer, its visitor or its map, and takes the other fields out of the map on their way.
struct Diverting<'a, T> {
    inner: T,
    extra: &'a mut BTreeMap<String, Value>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Diverting<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        static ALL: OnceLock<Vec<&str>> = OnceLock::new();
        let all = ALL.get_or_init(|| [fields, OTHER_KUBELET_FIELDS].concat());
        self.inner.deserialize_struct(name, all, Diverting { inner: visitor, extra: self.extra })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Diverting<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Diverting { inner: map, extra: self.extra })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Diverting<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.inner.next_key::<String>()? {
            if !OTHER_KUBELET_FIELDS.contains(&key.as_str()) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.extra.insert(key, self.inner.next_value()?);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}
