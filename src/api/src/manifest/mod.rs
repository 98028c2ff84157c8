//! Reads YAML and JSON as people have it, in one pass and within [`limits`], and says where it is wrong.
//!
//! A stream is decoded to UTF-8 (`encoding`), cut into pieces (`split`, `json_stream`) and parsed (`yaml`, `json`)
//! into a `tree`. Each object in it is a `document`, from which serde types are read (`de`, `decode`).

mod access;
mod de;
mod decode;
mod diagnostic;
mod document;
mod encoding;
mod fields;
mod files;
mod json;
mod json_stream;
pub mod limits;
mod mismatch;
mod path;
mod reader;
mod scalar;
mod split;
mod stray;
mod suggest;
mod tree;
mod yaml;

pub(crate) use diagnostic::quoted;
pub use diagnostic::{Diagnostic, Diagnostics, Excerpt, Location, Severity};
pub(crate) use document::Document;
pub(crate) use encoding::utf8_stream;
pub(crate) use fields::Fields;
pub(crate) use mismatch::not_one_of;
pub(crate) use reader::Reader;
pub(crate) use suggest::misspelling_of;
