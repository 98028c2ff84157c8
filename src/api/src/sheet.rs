//! A table in CSV, as a script writes it or as a spreadsheet saves it.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::Read;
use std::sync::Arc;

use csv::StringRecord;

use crate::manifest::{Diagnostic, Location, utf8_stream};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, under a title and notes.
const HEADER_REACH: usize = 50;

/// The column at fault, and why.
pub(crate) type BadCell = (usize, String);

/// Reads at most `limit` bytes, and ends every line with `\n`.
pub(crate) fn read_text(input: impl Read, limit: usize) -> Result<String, String> {
    let mut text = String::new();
    let read = utf8_stream(input).take(limit as u64 + 1).read_to_string(&mut text);
    match read {
        _ if text.len() > limit => Err(format!("the file is over the limit of {} MiB", limit >> 20)),
        Err(error) => Err(format!("cannot be read: {error}")),
        _ if text.contains('\0') => Err("this is not UTF-8 text: save the sheet as CSV in UTF-8".into()),
        _ if text.contains('\r') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Ok(text),
    }
}

/// A table whose header has been found. Columns are counted in the order in which the caller named them.
pub(crate) struct Sheet<'a> {
    file: Arc<str>,
    /// From the header on.
    text: &'a str,
    columns: &'static [&'static str],
    places: Vec<Option<usize>>,
    /// The header's cells.
    pub header: StringRecord,
    pub delimiter: u8,
    first_line: usize,
    /// The last offset whose line was asked for, and the line ends before it.
    counted: Cell<(usize, usize)>,
}

impl<'a> Sheet<'a> {
    /// Looks for a header with these columns, in any order and among others. It must have the first `required`.
    pub fn find(
        file: Arc<str>,
        text: &'a str,
        columns: &'static [&'static str],
        required: usize,
    ) -> Result<Self, String> {
        let (mut start, mut nearest) = (0, columns[..required].to_vec());
        for (line, first_line) in text.split_inclusive('\n').take(HEADER_REACH).zip(1..) {
            for delimiter in DELIMITERS {
                let header = rows(line, delimiter).next().unwrap_or_default();
                let place = |column: &&str| header.iter().position(|cell| letters(cell) == letters(column));
                let places: Vec<_> = columns.iter().map(place).collect();
                let lacking = columns[..required].iter().zip(&places).filter(|(_, place)| place.is_none());
                let lacking: Vec<_> = lacking.map(|(column, _)| *column).collect();
                if lacking.is_empty() {
                    let (text, counted) = (&text[start..], Cell::default());
                    return Ok(Self { file, text, columns, places, header, delimiter, first_line, counted });
                }
                nearest = std::cmp::min_by_key(nearest, lacking, Vec::len);
            }
            start += line.len();
        }
        let (lacking, required) = (nearest.join(", "), columns[..required].join(","));
        Err(format!("the header lacks {lacking}; it must name the columns {required}"))
    }

    /// The rows under the header.
    pub fn rows(&self) -> impl Iterator<Item = StringRecord> {
        rows(self.text, self.delimiter).skip(1)
    }

    pub fn has(&self, column: usize) -> bool {
        self.places[column].is_some()
    }

    /// A cell without its padding. It is empty if the sheet lacks the column.
    pub fn cell<'r>(&self, row: &'r StringRecord, column: usize) -> &'r str {
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=' | '\u{feff}' | '\u{200b}');
        let cell = self.places[column].and_then(|place| row.get(place)).unwrap_or_default();
        let is_bare = |end: Option<&u8>| end.is_some_and(u8::is_ascii_alphanumeric);
        if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) {
            cell
        } else {
            cell.trim_matches(is_padding)
        }
    }

    /// Whether the row is a comment, or the header again.
    pub fn is_aside(&self, row: &StringRecord) -> bool {
        let is_heading = |column: usize| letters(self.cell(row, column)) == letters(self.columns[column]);
        row.get(0).is_some_and(|first| first.starts_with('#')) || (is_heading(1) && is_heading(0))
    }

    /// Whether the row has something beyond the header's last cell.
    pub fn overflows(&self, row: &StringRecord) -> bool {
        row.iter().skip(self.header.len()).any(|cell| !cell.trim().is_empty())
    }

    /// The row's line in the file. Asking row after row costs one pass in all.
    pub fn line(&self, row: &StringRecord) -> u32 {
        let start = self.start(row);
        let (from, before) = Some(self.counted.get()).filter(|(from, _)| *from <= start).unwrap_or_default();
        let ends = before + self.text[from..start].matches('\n').count();
        self.counted.set((start, ends));
        u32::try_from(self.first_line + ends).unwrap_or(0)
    }

    pub fn locate(&self, row: &StringRecord, column: usize) -> Location {
        let text = self.text[self.start(row)..].lines().next().unwrap_or_default();
        let before = text.split(char::from(self.delimiter)).take(self.places[column].unwrap_or(0));
        Location::in_line(self.file.clone(), self.line(row), before.map(|cell| cell.chars().count() + 1).sum(), text)
    }

    pub fn error(&self, row: &StringRecord, (column, message): BadCell) -> Diagnostic {
        let error = Diagnostic::error(Some(self.locate(row, column)), message);
        Diagnostic { field: self.columns[column].to_owned(), ..error }
    }

    /// A row's position is that of the empty lines before it.
    fn start(&self, row: &StringRecord) -> usize {
        let position = row.position().map_or(0, |position| position.byte() as usize);
        self.text.len() - self.text.get(position..).unwrap_or_default().trim_start_matches('\n').len()
    }
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Text that is already UTF-8, in rows of any length, cannot fail.
    reader.into_records().flatten()
}

/// A word without its case, spaces and punctuation.
pub(crate) fn letters(cell: &str) -> Cow<'_, str> {
    if cell.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return cell.into();
    }
    let mut word = cell.to_ascii_lowercase();
    word.retain(char::is_alphanumeric);
    word.into()
}
