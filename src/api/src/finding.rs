//! Errors and warnings, placed in the manifest as it was written.

use crate::fault::Fault;

/// Whether a finding stops the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The input is invalid.
    Error,
    /// The input is used, but may not do what its author expects.
    Warning,
}

/// Something to say about one field of one [`Object`](crate::Object).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The object's place in the list that was given.
    pub object: usize,
    /// Error or warning.
    pub severity: Severity,
    /// The kind of finding, in one CamelCase word.
    pub code: &'static str,
    /// The field, in the object's own kind. It is empty for the object as a whole.
    pub path: String,
    /// What is the matter.
    pub message: String,
}

/// Collects the findings about one object.
pub(crate) struct Notes<'a> {
    pub(crate) object: usize,
    pub(crate) findings: &'a mut Vec<Finding>,
}

impl Notes<'_> {
    pub(crate) fn refuse(&mut self, path: &str, message: impl Into<String>) {
        self.note(Severity::Error, "Invalid", path, message.into());
    }

    pub(crate) fn warn(&mut self, code: &'static str, path: &str, message: impl Into<String>) {
        self.note(Severity::Warning, code, path, message.into());
    }

    /// A field of another generation of its kind. `home` says where it belongs in this one.
    pub(crate) fn stale(&mut self, path: &str, home: &str) {
        self.warn("StaleField", path, format!("an API server drops this stale field, and so does Mullion; {home}"));
    }

    fn note(&mut self, severity: Severity, code: &'static str, path: &str, message: String) {
        self.findings.push(Finding { object: self.object, severity, code, path: path.to_owned(), message });
    }
}

/// Where the fields of an object of our kinds were written.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub object: usize,
    /// Our path, and the object and path that it came from, for the fields that have moved.
    moved: Vec<(&'static str, usize, &'static str)>,
}

impl Source {
    pub fn new(object: usize, moved: &[(&'static str, &'static str)]) -> Self {
        Self { object, moved: moved.iter().map(|(ours, theirs)| (*ours, object, *theirs)).collect() }
    }

    /// Records that a field came from another object.
    pub fn borrow(&mut self, ours: &'static str, object: usize, theirs: &'static str) {
        self.moved.insert(0, (ours, object, theirs));
    }

    pub fn finding(&self, severity: Severity, code: &'static str, Fault { path, message }: Fault) -> Finding {
        let moved = self.moved.iter().find_map(|(ours, object, theirs)| {
            let rest = path.strip_prefix(ours).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            Some((*object, format!("{theirs}{rest}")))
        });
        let (object, path) = moved.unwrap_or((self.object, path));
        Finding { object, severity, code, path, message }
    }
}
