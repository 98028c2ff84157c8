//! One object of the input, still in the form in which it was written.

use std::rc::Rc;
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Location, Severity};
use super::path;
use super::tree::{Id, Position, Tree, Value};

/// A piece of a file, as text.
pub(super) struct Source {
    pub file: Arc<str>,
    pub text: String,
    pub lines_before: u32,
}

impl Source {
    pub fn locate(&self, position: Position) -> Location {
        let mut lines = self.text.lines().zip(1..).take(position.line.max(1) as usize);
        // A fault at the very end is shown on the last line that has text.
        let last = lines.by_ref().filter(|(text, line)| *line == position.line || !text.trim().is_empty()).last();
        let (text, line) = last.unwrap_or(("", 1));
        let offset = if line == position.line { position.offset as usize } else { text.chars().count() };
        Location::in_line(self.file.clone(), self.lines_before.saturating_add(line), offset, text)
    }
}

pub(super) struct Parsed {
    pub source: Source,
    pub tree: Tree,
}

/// An object with an `apiVersion` and a `kind`. Keeping one keeps the text around it, so that it can be pointed into.
#[derive(Clone)]
pub(crate) struct Document {
    pub(super) parsed: Rc<Parsed>,
    pub(super) root: Id,
    pub api_version: String,
    pub kind: String,
}

impl Document {
    pub(super) fn value(&self) -> Value<'_> {
        self.parsed.tree.value(self.root)
    }

    fn find(&self, keys: &[&str]) -> Option<Value<'_>> {
        keys.iter().try_fold(self.value(), |value, key| value.get(key))
    }

    /// The scalar under a chain of keys.
    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.find(keys)?.text().filter(|text| !text.is_empty())
    }

    /// Some scalar fields, empty if absent, of each item of the list under a chain of keys.
    pub fn records<const N: usize>(&self, keys: &[&str], fields: [&str; N]) -> impl Iterator<Item = [&str; N]> {
        let items = self.find(keys).into_iter().flat_map(Value::items);
        items.map(move |item| fields.map(|field| item.text_of(field).unwrap_or_default()))
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        self.find(keys).is_some()
    }

    /// Visits each field in and under `spec` with its parent's name, its own, and its text if it is a scalar.
    pub fn visit_spec(&self, mut visit: impl FnMut(&str, &str, &str)) {
        let mut open = Vec::from_iter(self.find(&["spec"]).map(|spec| ("spec", spec)));
        while let Some((parent, value)) = open.pop() {
            open.extend(value.items().map(|item| (parent, item)));
            for (key, child) in value.entries() {
                visit(parent, key.key_text(), child.key_text());
                open.push((key.key_text(), child));
            }
        }
    }

    pub fn namespace(&self) -> &str {
        self.text(&["metadata", "namespace"]).unwrap_or("default")
    }

    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn name(&self) -> Option<&str> {
        self.text(&["metadata", "name"])
    }

    /// Whether it was read back from an API server, which has therefore checked, defaulted and admitted it.
    pub fn is_stored(&self) -> bool {
        self.text(&["metadata", "uid"]).is_some() && self.text(&["metadata", "resourceVersion"]).is_some()
    }

    /// `Kind/name`, or `Kind/namespace/name`.
    pub fn id(&self) -> String {
        let parts = [Some(self.kind.as_str()), self.text(&["metadata", "namespace"]), self.name()];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/").replace(char::is_control, " ")
    }

    /// Where it starts. Unlike a [`Diagnostic`], this costs nothing to find.
    pub fn start(&self) -> Location {
        let source = &self.parsed.source;
        let line = source.lines_before.saturating_add(self.value().position().line);
        Location { line, ..Location::file(source.file.clone()) }
    }

    /// An error about a field, shown at as much of its path as was written.
    pub fn error(&self, field: &str, message: impl Into<String>) -> Diagnostic {
        self.error_at(path::follow(self.value(), field), field.to_owned(), message.into())
    }

    pub(super) fn error_at(&self, value: Value<'_>, field: String, message: String) -> Diagnostic {
        let location = Some(self.parsed.source.locate(value.position()));
        Diagnostic { severity: Severity::Error, location, object: self.id(), field, message }
    }
}
