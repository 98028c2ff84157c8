//! From a document to a typed object, with every fault in it and not only the first.

use std::cell::RefCell;

use serde::de::DeserializeOwned;

use super::de::{Attempt, ValueReader};
use super::diagnostic::{Diagnostic, Diagnostics, Severity};
use super::mismatch::Mismatch;
use super::stray::{Stray, Strictness};
use super::tree::{Id, Value};
use super::{Document, limits, path, suggest};
use crate::Object;

/// Each fault of an object costs another pass over it.
const FAULTS_PER_OBJECT: usize = 20;

impl Document {
    /// Reads one of Kubernetes' own kinds. `None` means that errors were reported.
    pub fn decode<T: DeserializeOwned>(&self, diagnostics: &mut Diagnostics) -> Option<T> {
        // People edit the workloads that they read back from a cluster.
        let is_workload = self.has(&["spec", "template"]) || self.has(&["spec", "jobTemplate"]);
        let strictness = if self.is_stored() && !is_workload { Strictness::Stored } else { Strictness::Authored };
        self.attempts(self.value(), strictness, diagnostics, |reader| T::deserialize(reader))
    }

    /// Reads one field, as strictly as in a workload.
    pub(super) fn decode_part<T: DeserializeOwned>(&self, part: Value<'_>, diagnostics: &mut Diagnostics) -> Option<T> {
        self.attempts(part, Strictness::Authored, diagnostics, |reader| T::deserialize(reader))
    }

    /// Reads the fields that `T` has and passes over the rest, with no word on faults.
    pub fn peek<T: DeserializeOwned>(&self) -> Option<T> {
        self.attempts(self.value(), Strictness::Stored, &mut Diagnostics::default(), |reader| T::deserialize(reader))
    }

    /// Reads one of Mullion's kinds or Karpenter's, if it bears on pools.
    pub fn decode_definition(&self, diagnostics: &mut Diagnostics) -> Option<Object> {
        let read = |reader: ValueReader<'_>| Object::read(&self.api_version, &self.kind, reader).transpose();
        let unreadable = || Some(Object::unreadable(self.name().unwrap_or_default()));
        self.attempts(self.value(), Strictness::Strict, diagnostics, read).unwrap_or_else(unreadable)
    }

    /// Reads the object again and again, each time without the node that failed, until it has met every fault.
    fn attempts<T>(
        &self,
        value: Value<'_>,
        strictness: Strictness,
        diagnostics: &mut Diagnostics,
        read: impl Fn(ValueReader<'_>) -> Result<T, Mismatch>,
    ) -> Option<T> {
        if self.value().weight() > limits::OBJECT_VALUES {
            let message = format!("the object is over the limit of {} keys and values", limits::OBJECT_VALUES);
            diagnostics.push(self.error("", message));
            return None;
        }
        let mut attempt = Attempt { root: self.root, strictness, left_out: Vec::new(), strays: RefCell::default() };
        let mut mismatches = Vec::new();
        let object = loop {
            let mismatch = match read(ValueReader { attempt: &attempt, value }) {
                Ok(object) => break Some(object),
                Err(mismatch) => mismatch,
            };
            let node = mismatch.node.unwrap_or(value.id);
            mismatches.push((node, mismatch));
            if node == value.id || attempt.left_out.len() == FAULTS_PER_OBJECT {
                break None;
            }
            attempt.left_out.push(node);
        };
        let strays: Vec<Stray> = attempt.strays.take().into_values().collect();
        let mut is_whole = mismatches.is_empty();
        let mut found = Vec::new();
        for stray in strays {
            let wants_warnings = diagnostics.warnings.len() + found.len() < limits::ERRORS;
            let Some(verdict) = stray.judge(self, strictness, wants_warnings) else { continue };
            is_whole &= verdict.severity != Severity::Error || !stray.is_lost(self, strictness);
            found.push(verdict);
        }
        for (node, Mismatch { message, missing, .. }) in mismatches {
            if !missing.is_some_and(|field| self.explains_absence(node, field, &attempt, &found)) {
                found.push(self.fault_at(node, message.into()));
            }
        }
        found.sort_by_key(|fault| fault.location.as_ref().map(|location| (location.line, location.column)));
        found.into_iter().for_each(|fault| diagnostics.push(fault));
        object.filter(|_| is_whole)
    }

    /// Whether a map lacks a field only because of a fault that is reported: it was left out, or written otherwise.
    fn explains_absence(&self, map: Id, field: &str, attempt: &Attempt, found: &[Diagnostic]) -> bool {
        let is_refused = |key: Id| {
            let path = path::path_to(self.value(), key);
            found.iter().any(|fault| fault.severity == Severity::Error && fault.field == path)
        };
        self.parsed.tree.value(map).entries().any(|(key, value)| match key.key_text() {
            name if name == field => attempt.left_out.contains(&value.id),
            name => suggest::nearest(name, [field]).is_some() && is_refused(key.id),
        })
    }

    pub(super) fn fault_at(&self, node: Id, message: String) -> Diagnostic {
        self.error_at(self.parsed.tree.value(node), path::path_to(self.value(), node), message)
    }
}
