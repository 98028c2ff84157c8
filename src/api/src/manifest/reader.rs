//! From paths and streams to documents.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Diagnostics, Location};
use super::document::{Document, Parsed, Source};
use super::split::{Piece, SplitError, split};
use super::tree::{Shape, Tree, Value};
use super::{encoding, files, json, limits, yaml};

const BUFFER_BYTES: usize = 64 << 10;

/// Takes each object as it is read.
pub(crate) type Sink<'a> = dyn FnMut(Document, &mut Diagnostics) + 'a;

/// Reads a run's input, and keeps its totals within the limits.
#[derive(Clone, Default)]
pub(crate) struct Reader {
    pub diagnostics: Diagnostics,
    /// Whether any object or list has been met.
    pub has_content: bool,
    bytes: u64,
    aliased: u64,
    visited: BTreeSet<PathBuf>,
}

/// The `apiVersion` and `kind` that a list such as a `PodList` gives to items that have none.
type ItemType = Option<(String, String)>;

/// One file's progress.
struct Reading<'a, 'b> {
    sink: &'a mut Sink<'b>,
    objects: usize,
    item_type: ItemType,
    /// The first document that is no Kubernetes object at all.
    foreign: Option<Location>,
}

impl Reader {
    /// Reads a file, a folder, or standard input for `-`.
    pub fn read_path(&mut self, path: &Path, sink: &mut Sink<'_>) {
        if path == Path::new("-") {
            return self.read("<stdin>", io::stdin().lock(), true, sink);
        }
        if !path.is_dir() {
            return self.read_file(path, true, sink);
        }
        match files::manifests_under(path) {
            Ok(files) if files.is_empty() => self.refuse(path, "the folder has no .yaml, .yml or .json file".into()),
            Ok(files) => files.iter().for_each(|file| self.read_file(file, false, sink)),
            Err(error) => self.refuse(path, SplitError::Read(error).to_string()),
        }
    }

    fn read_file(&mut self, path: &Path, is_named: bool, sink: &mut Sink<'_>) {
        if fs::canonicalize(path).is_ok_and(|real| !self.visited.insert(real)) {
            return;
        }
        let name = path.display().to_string();
        match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
            Ok((length, _)) if self.bytes.saturating_add(length) > limits::INPUT_BYTES => self.too_much(name.into()),
            Ok((_, file)) => self.read(&name, file, is_named, sink),
            Err(error) => self.refuse(path, SplitError::Read(error).to_string()),
        }
    }

    fn refuse(&mut self, path: &Path, message: String) {
        self.diagnostics.push(Diagnostic::error(Some(Location::file(path.display().to_string())), message));
    }

    fn too_much(&mut self, file: Arc<str>) {
        let message = format!("the input is over the limit of {} GiB", limits::INPUT_BYTES >> 30);
        self.diagnostics.halt(Diagnostic::error(Some(Location::file(file)), message));
    }

    /// Reads a stream. One that `is_named` by the user should hold manifests; one found in a folder need not.
    pub fn read(&mut self, name: &str, input: impl Read, is_named: bool, sink: &mut Sink<'_>) {
        let file: Arc<str> = name.into();
        let mut reading = Reading { sink, objects: 0, item_type: None, foreign: None };
        let text = BufReader::with_capacity(BUFFER_BYTES, encoding::utf8_stream(input));
        match split(text, &mut |piece| self.read_piece(&file, piece, &mut reading)) {
            Ok(()) | Err(SplitError::Halted) => {}
            Err(error) => {
                let line = match error {
                    SplitError::TooLong { line } | SplitError::Malformed { line, .. } => line,
                    _ => 0,
                };
                let location = Location { line, ..Location::file(file) };
                self.diagnostics.push(Diagnostic::error(Some(location), error.to_string()));
            }
        }
        if let Some(location) = reading.foreign.filter(|_| is_named) {
            let error =
                Diagnostic::error(Some(location), "this is no Kubernetes object: it has no `apiVersion` or `kind`");
            // Helm prints such notes ahead of its manifests.
            self.diagnostics.push(if reading.objects == 0 { error } else { error.into_warning("NotAnObject") });
        }
    }

    fn read_piece(&mut self, file: &Arc<str>, piece: Piece, reading: &mut Reading<'_, '_>) -> Result<(), SplitError> {
        let Piece { bytes, lines_before, continues } = piece;
        self.bytes += bytes.len() as u64;
        if self.bytes > limits::INPUT_BYTES {
            self.too_much(file.clone());
        }
        if self.diagnostics.is_halted() {
            return Err(SplitError::Halted);
        }
        // The YAML parser would take it for the end of the file.
        if bytes.contains(&0) {
            let message = "this is not UTF-8 text: is it compressed, or UTF-16 without a byte-order mark?".into();
            return Err(SplitError::Malformed { line: lines_before.saturating_add(1), message });
        }
        let text = String::from_utf8(bytes).map_err(io::Error::other)?;
        let source = Source { file: file.clone(), text, lines_before };
        let Some(tree) = self.parse(&source) else { return Ok(()) };
        let parsed = Rc::new(Parsed { source, tree });
        for root in &parsed.tree.pending {
            reading.item_type = reading.item_type.take().filter(|_| continues);
            self.visit(&parsed, parsed.tree.value(*root), reading);
        }
        Ok(())
    }

    fn parse(&mut self, source: &Source) -> Option<Tree> {
        let mut as_yaml = || yaml::parse(&source.text, &mut self.aliased);
        let outcome = match json::is_likely(source.text.as_bytes()) {
            // What only starts like JSON, with a comment or a trailing comma, is still YAML.
            true => json::parse(&source.text).or_else(|error| as_yaml().map_err(|_| error)),
            false => as_yaml(),
        };
        let malformed = match outcome {
            Ok(tree) => return Some(tree),
            Err(malformed) => malformed,
        };
        let location = source.locate(malformed.position);
        let advice = likely_cause(source, &location).map_or_else(String::new, |cause| format!("; {cause}"));
        let error = Diagnostic::error(Some(location), malformed.message + &advice);
        if self.aliased > limits::ALIASED_VALUES {
            self.diagnostics.halt(error)
        } else {
            self.diagnostics.push(error)
        }
        None
    }

    fn visit(&mut self, parsed: &Rc<Parsed>, value: Value<'_>, reading: &mut Reading<'_, '_>) {
        let second = |name| value.entries().filter(|(key, _)| key.key_text() == name).nth(1);
        if let Some((key, _)) = second("kind").filter(|_| second("metadata").or_else(|| second("items")).is_some()) {
            let message = "the document has a second `kind`, which would hide the first object; is a `---` missing?";
            return self.diagnostics.push(Diagnostic::error(Some(parsed.source.locate(key.position())), message));
        }
        let text = |key| value.text_of(key).map(str::trim).filter(|text| !text.is_empty());
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        let items = if value.shape() == Shape::List { Some(value) } else { value.get("items") };
        let holds_objects =
            |items: &Value<'_>| items.items().next().is_some_and(|first| first.get("apiVersion").is_some());
        if let Some(items) =
            items.filter(|items| kind.is_none_or(|kind| kind.ends_with("List")) || holds_objects(items))
        {
            self.has_content |= kind.is_some();
            let item_kind = kind.and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
            if let Some((api_version, kind)) = api_version.zip(item_kind) {
                reading.item_type = Some((api_version.to_owned(), kind.to_owned()));
            }
            return items.items().for_each(|item| self.visit(parsed, item, reading));
        }
        let inherited = reading.item_type.as_ref();
        let api_version = api_version.or(inherited.map(|(api_version, _)| api_version.as_str()));
        let kind = kind.or(inherited.map(|(_, kind)| kind.as_str()));
        let locate = || parsed.source.locate(value.position());
        match api_version.zip(kind) {
            _ if value.shape() == Shape::Null || self.diagnostics.is_halted() => {}
            Some((api_version, kind)) => {
                let (api_version, kind) = (api_version.to_owned(), kind.to_owned());
                reading.objects += 1;
                self.has_content = true;
                (reading.sink)(
                    Document { parsed: parsed.clone(), root: value.id, api_version, kind },
                    &mut self.diagnostics,
                );
            }
            None if value.get("metadata").is_some()
                && (api_version.or(kind).is_some() || value.get("spec").is_some()) =>
            {
                let missing = if kind.is_none() { "kind" } else { "apiVersion" };
                self.diagnostics.push(Diagnostic::error(Some(locate()), format!("the field `{missing}` is required")));
            }
            None if value.shape() == Shape::Map && value.entries().next().is_none() => {}
            None => drop(reading.foreign.get_or_insert_with(locate)),
        }
    }
}

/// What text that was copied from somewhere often has wrong with it.
fn likely_cause(source: &Source, location: &Location) -> Option<String> {
    let line = location.excerpt.as_ref().map_or("", |excerpt| &excerpt.text);
    if line.contains("{{") && line.contains("}}") {
        return Some("if this is a template, render it first, with `helm template` for instance".into());
    }
    if line.starts_with("```") {
        return Some("remove the Markdown fence".into());
    }
    let mut lines = source.text.lines().zip(source.lines_before.saturating_add(1)..=location.line);
    let (_, number) = lines.find(|(text, _)| text.contains('\u{a0}'))?;
    Some(format!("line {number} has a no-break space, which YAML does not take for a space"))
}
