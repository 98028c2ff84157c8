//! Cuts a stream into pieces that parse by themselves, so that memory follows the largest object and not the input,
//! and a syntax error costs one document.
//!
//! A piece is a document, or in a long `List` an item. As for kubectl, a stream is JSON for as long as it parses as
//! that, and YAML from there on.

use std::io::{self, BufRead, Cursor, Read};

use super::json_stream::{self, Rest};
use super::limits;

/// A list this long is a dump, and is read an item at a time.
pub(super) const CUT_BYTES: usize = 1 << 20;
/// Anchors do not reach across a cut, so a piece that may have one is kept together for longer.
const ANCHORED_CUT_BYTES: usize = 8 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Piece {
    pub bytes: Vec<u8>,
    /// How many lines of the file come before the piece's first.
    pub lines_before: u32,
    /// Whether this is a later part of the previous piece's list.
    pub continues: bool,
}

/// Takes each piece as it is cut.
pub(super) type Take<'a> = dyn FnMut(Piece) -> Result<(), SplitError> + 'a;

#[derive(Debug, thiserror::Error)]
pub(super) enum SplitError {
    #[error("cannot be read: {0}")]
    Read(#[from] io::Error),
    #[error("the object that starts here is over the limit of {} MiB", limits::OBJECT_BYTES >> 20)]
    TooLong { line: u32 },
    #[error("{message}")]
    Malformed { line: u32, message: String },
    #[error("reading has stopped")]
    Halted,
}

pub(super) fn split(mut input: impl BufRead, take: &mut Take<'_>) -> Result<(), SplitError> {
    let Rest { bytes, lines_before, error } = json_stream::split(&mut input, take)?;
    let mut json_error = Some(error).filter(|_| super::json::is_likely(&bytes));
    let input = Cursor::new(bytes).chain(input);
    let mut splitter = YamlSplitter { input, carried: Vec::new(), lines: lines_before, dash_indent: None };
    loop {
        match (splitter.next_piece(), json_error.take()) {
            // A dump that is broken near its start is better described as that.
            (Err(SplitError::TooLong { .. }), Some(error)) => return Err(error),
            (Ok(piece), _) if piece.bytes.is_empty() => return Ok(()),
            (piece, _) => take(piece?)?,
        }
    }
}

struct YamlSplitter<R> {
    input: R,
    /// The start of the next piece.
    carried: Vec<u8>,
    /// Line ends consumed so far.
    lines: u32,
    /// In a list that has been cut, how far in its dashes are.
    dash_indent: Option<usize>,
}

impl<R: BufRead> YamlSplitter<R> {
    fn next_piece(&mut self) -> Result<Piece, SplitError> {
        let bytes = std::mem::take(&mut self.carried);
        let lines_before = self.lines.saturating_sub(line_ends(&bytes));
        let mut piece = Piece { bytes, lines_before, continues: self.dash_indent.is_some() };
        self.fill(&mut piece)?;
        Ok(piece)
    }

    fn fill(&mut self, piece: &mut Piece) -> Result<(), SplitError> {
        let mut dash_indent = self.dash_indent.take();
        let mut in_items = dash_indent.is_some();
        let mut begun = !piece.bytes.trim_ascii().is_empty();
        let is_anchored = |text: &[u8]| text.contains(&b'&') && text.windows(3).any(starts_anchor);
        let usual = if in_items { 0 } else { CUT_BYTES };
        let mut cut_after = if is_anchored(&piece.bytes) { ANCHORED_CUT_BYTES } else { usual };
        piece.bytes.reserve(1024);
        loop {
            let start = piece.bytes.len();
            let room = (limits::OBJECT_BYTES + 1).saturating_sub(start) as u64;
            if self.input.by_ref().take(room).read_until(b'\n', &mut piece.bytes)? == 0 {
                return Ok(());
            }
            if piece.bytes.len() > limits::OBJECT_BYTES {
                return Err(SplitError::TooLong { line: piece.lines_before.saturating_add(1) });
            }
            self.lines = self.lines.saturating_add(u32::from(piece.bytes.ends_with(b"\n")));
            // Files joined with `cat` keep their marks.
            if piece.bytes[start..].starts_with(BYTE_ORDER_MARK) {
                piece.bytes.drain(start..start + BYTE_ORDER_MARK.len());
            }
            let line = &piece.bytes[start..];
            if begun && starts_with_word(line, b"---") {
                self.carried = piece.bytes.split_off(start);
                return Ok(());
            }
            if begun && starts_with_word(line, b"...") {
                return Ok(());
            }
            let content = line.trim_ascii_start();
            if matches!(content.first(), None | Some(b'#' | b'%')) {
                continue;
            }
            begun = true;
            let indent = line.len() - content.len();
            if in_items && starts_with_word(content, b"-") && *dash_indent.get_or_insert(indent) == indent {
                if start > cut_after {
                    self.carried = [b"items:\n", line].concat();
                    self.dash_indent = Some(indent);
                    piece.bytes.truncate(start);
                    return Ok(());
                }
            } else if indent == 0 {
                (in_items, dash_indent) = (content.trim_ascii_end() == b"items:", None);
            }
            if is_anchored(line) {
                cut_after = ANCHORED_CUT_BYTES;
            }
        }
    }
}

fn starts_anchor(three: &[u8]) -> bool {
    matches!(three, [b' ' | b'[' | b'{' | b',', b'&', name] if !matches!(name, b'&' | b' '))
}

fn starts_with_word(line: &[u8], word: &[u8]) -> bool {
    line.strip_prefix(word).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

pub(super) fn line_ends(bytes: &[u8]) -> u32 {
    bytes.iter().map(|byte| u32::from(*byte == b'\n')).sum()
}
