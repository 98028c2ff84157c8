//! What is wrong with the input, and where.

use std::fmt;
use std::sync::Arc;

use super::limits;

/// Characters of a source line that are shown on either side of a fault.
const EXCERPT_REACH: usize = 100;

/// Whether a finding makes the input invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The input cannot be used.
    Error,
    /// The input can be used; the code names the kind of concern for scripts.
    Warning(String),
}

/// A place in the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The path as the user gave it.
    pub file: Arc<str>,
    /// From 1; 0 for the file as a whole.
    pub line: u32,
    /// From 1; 0 for the line as a whole.
    pub column: u32,
    /// The source line, or the part of a long one around the fault.
    pub excerpt: Option<Excerpt>,
}

/// Source text that is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The text, without control characters.
    pub text: String,
    /// How many characters of it come before the fault.
    pub offset: usize,
}

impl Location {
    /// A whole file.
    pub fn file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: 0, column: 0, excerpt: None }
    }

    /// The place `offset` characters into the source line `text`.
    pub(crate) fn in_line(file: Arc<str>, line: u32, offset: usize, text: &str) -> Self {
        let hidden = offset.saturating_sub(EXCERPT_REACH);
        let shown = text.chars().skip(hidden).take(2 * EXCERPT_REACH).map(|c| if c.is_control() { ' ' } else { c });
        let excerpt = Excerpt { text: shown.collect::<String>().trim_end().to_owned(), offset: offset - hidden };
        Self { file, line, column: u32::try_from(offset + 1).unwrap_or(0), excerpt: Some(excerpt) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.column) {
            (0, _) => write!(f, "{}", self.file),
            (line, 0) => write!(f, "{}:{line}", self.file),
            (line, column) => write!(f, "{}:{line}:{column}", self.file),
        }
    }
}

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// Where it is, if it is in one place.
    pub location: Option<Location>,
    /// `Kind/name` or `Kind/namespace/name`; empty if it concerns no one object.
    pub object: String,
    /// A path such as `spec.requirements[0].operator`; empty if it concerns no one field.
    pub field: String,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl Diagnostic {
    /// An error that is in no object.
    pub fn error(location: Option<Location>, message: impl Into<String>) -> Self {
        let (object, field) = Default::default();
        Self { severity: Severity::Error, location, object, field, message: message.into() }
    }

    /// A warning about an object, at no particular place.
    pub fn warning(object: impl Into<String>, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { object: object.into(), ..Self::error(None, message) }.into_warning(code)
    }

    /// The same finding as a warning.
    pub(crate) fn into_warning(self, code: impl Into<String>) -> Self {
        Self { severity: Severity::Warning(code.into()), ..self }
    }
}

/// One line: `file:line:column: Kind/name: field: message`.
impl From<mullion_model::Warning> for Diagnostic {
    fn from(warning: mullion_model::Warning) -> Self {
        Self::warning(warning.object, warning.code, warning.message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        for part in [&self.object, &self.field].into_iter().filter(|part| !part.is_empty()) {
            write!(f, "{part}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Everything found in a run, so that it can be reported together.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    /// What makes the input invalid, in the order found.
    pub errors: Vec<Diagnostic>,
    /// What does not.
    pub warnings: Vec<Diagnostic>,
    halted: bool,
}

impl Diagnostics {
    /// Records a finding.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        match diagnostic.severity {
            Severity::Warning(_) => self.warnings.push(diagnostic),
            Severity::Error if self.halted || self.errors.contains(&diagnostic) => {}
            Severity::Error if self.errors.len() < limits::ERRORS => self.errors.push(diagnostic),
            Severity::Error => {
                self.halt(Diagnostic::error(None, "too many errors; the rest of the input was not read"))
            }
        }
    }

    /// Records an error after which reading on would do harm.
    pub(crate) fn halt(&mut self, error: Diagnostic) {
        if !std::mem::replace(&mut self.halted, true) {
            self.errors.push(error);
        }
    }

    /// Whether reading was given up, so that what has been read is incomplete.
    pub fn is_halted(&self) -> bool {
        self.halted
    }
}

/// Quotes a user's text for a message: short, and on one line.
pub(crate) fn quoted(text: &str) -> String {
    let mut shown: String = text.chars().take(80).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(80).is_some() {
        shown.push_str("...");
    }
    format!("`{shown}`")
}
