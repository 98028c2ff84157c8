//! Reads single fields of an object whose other fields are no concern of ours.

use serde::de::DeserializeOwned;

use super::tree::{Shape, Value};
use super::{Diagnostics, Document, misspelling_of, quoted};

pub(crate) struct Fields<'a> {
    document: &'a Document,
    diagnostics: &'a mut Diagnostics,
    are_valid: bool,
}

impl<'a> Fields<'a> {
    pub fn new(document: &'a Document, diagnostics: &'a mut Diagnostics) -> Self {
        Self { document, diagnostics, are_valid: true }
    }

    /// Whether every field so far could be read. If not, errors have been reported.
    pub fn are_valid(&self) -> bool {
        self.are_valid
    }

    /// The field at a dotted path, unless it is absent or faulty.
    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Option<T> {
        let value = path.split('.').try_fold(self.document.value(), |map, name| self.child(map, name))?;
        let read = self.document.decode_part(value, self.diagnostics);
        self.are_valid &= read.is_some();
        read
    }

    pub fn or_default<T: DeserializeOwned + Default>(&mut self, path: &str) -> T {
        self.get(path).unwrap_or_default()
    }

    pub fn require<T: DeserializeOwned>(&mut self, path: &str) -> Option<T> {
        let read = self.get(path);
        if read.is_none() && std::mem::take(&mut self.are_valid) {
            self.diagnostics.push(self.document.error(path, "is required"));
        }
        read
    }

    /// A field that is absent because it is misspelt would change a plan, so that is an error.
    fn child(&mut self, map: Value<'a>, name: &str) -> Option<Value<'a>> {
        if let Some(value) = map.get(name) {
            return Some(value).filter(|value| value.shape() != Shape::Null);
        }
        // `maxReplicas` is no slip for `minReplicas`.
        let twins = ["min", "max"].map(|bound| [bound, name.get(3..).unwrap_or_default()].concat());
        let is_slip = |key: &str| misspelling_of(key, [name, &twins[0], &twins[1]]) == Some(name);
        let (at, message) = match map.entries().find(|(key, _)| is_slip(key.key_text())) {
            Some((key, _)) => (key.id, format!("unknown field {}; did you mean `{name}`?", quoted(key.key_text()))),
            None if map.shape() != Shape::Map => (map.id, "expected a mapping".to_owned()),
            None => return None,
        };
        self.are_valid = false;
        self.diagnostics.push(self.document.fault_at(at, message));
        None
    }
}
