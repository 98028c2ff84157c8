//! The price sheet of `--prices`, as a script writes it or as a spreadsheet saves it.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::sync::Arc;

use csv::StringRecord;
use mullion_model::catalogue::ListedPrice;
use mullion_model::{CapacityType, Os, Price};
use rustc_hash::FxHashMap;

use crate::manifest::{Diagnostic, Diagnostics, Location, limits, not_one_of, quoted, utf8_stream};

const COLUMNS: [&str; 4] = ["instance_type", "os", "capacity_type", "usd_per_hour"];
const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be, under a title and notes.
const HEADER_REACH: usize = 50;
/// What people and spreadsheets write for "not on sale", in the form that [`letters`] gives.
const NO_PRICE: [&str; 6] = ["", "na", "null", "none", "nan", "unavailable"];

/// Reads the columns `instance_type`, `os`, `capacity_type` and `usd_per_hour`, in any order and among others.
///
/// ```
/// let sheet = "Prices for July\n\nInstance type;OS;Capacity type;USD per hour\nm5.large;Windows;On-Demand;0,188\n";
/// let mut diagnostics = Default::default();
/// let prices = mullion_api::prices::read("prices.csv", sheet.as_bytes(), &mut diagnostics);
/// assert_eq!(prices[0].price.to_string(), "0.188");
/// ```
pub fn read(name: &str, input: impl Read, diagnostics: &mut Diagnostics) -> Vec<ListedPrice> {
    let file: Arc<str> = name.into();
    let errors = diagnostics.errors.len();
    let prices = read_text(input).and_then(|text| Ok(Sheet::find(file.clone(), &text)?.prices(diagnostics)));
    let refusal = match prices {
        Ok(prices) if !prices.is_empty() || diagnostics.errors.len() > errors => return prices,
        Ok(_) => "the sheet lists no price".to_owned(),
        Err(refusal) => refusal,
    };
    diagnostics.push(Diagnostic::error(Some(Location::file(file)), refusal));
    Vec::new()
}

fn read_text(input: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = utf8_stream(input).take(limits::OBJECT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| format!("cannot be read: {error}"))? > limits::OBJECT_BYTES {
        return Err(format!("the sheet is over the limit of {} MiB", limits::OBJECT_BYTES >> 20));
    }
    match String::from_utf8(bytes).map_err(|error| error.to_string())? {
        text if text.contains('\0') => Err("this is not UTF-8 text: save the sheet as CSV in UTF-8".into()),
        text if text.contains('\r') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        text => Ok(text),
    }
}

struct Sheet<'a> {
    file: Arc<str>,
    /// From the header on.
    text: &'a str,
    lines_before: usize,
    delimiter: u8,
    /// Where each of [`COLUMNS`] is.
    places: [usize; 4],
}

/// The column at fault, and why.
type BadCell = (usize, String);

impl<'a> Sheet<'a> {
    fn find(file: Arc<str>, text: &'a str) -> Result<Self, String> {
        let (mut start, mut nearest) = (0, [None; 4]);
        for (lines_before, line) in text.split_inclusive('\n').take(HEADER_REACH).enumerate() {
            for delimiter in DELIMITERS {
                let cells: Vec<String> = rows(line, delimiter)
                    .flat_map(|row| row.iter().map(|cell| letters(cell).into_owned()).collect::<Vec<_>>())
                    .collect();
                let found = COLUMNS.map(|column| cells.iter().position(|cell| *cell == letters(column)));
                if let [Some(a), Some(b), Some(c), Some(d)] = found {
                    return Ok(Self { file, text: &text[start..], lines_before, delimiter, places: [a, b, c, d] });
                }
                nearest = std::cmp::max_by_key(nearest, found, |places| places.iter().flatten().count());
            }
            start += line.len();
        }
        let lacking: Vec<&str> =
            COLUMNS.into_iter().zip(nearest).filter(|(_, at)| at.is_none()).map(|it| it.0).collect();
        Err(format!("the header lacks {}; it must name the columns {}", lacking.join(", "), COLUMNS.join(",")))
    }

    fn prices(&self, diagnostics: &mut Diagnostics) -> Vec<ListedPrice> {
        let mut rows = rows(self.text, self.delimiter);
        let width = rows.next().map_or(0, |header| header.len());
        let rows: Vec<StringRecord> = rows.filter(|row| !self.is_note(row)).collect();
        let has_points = rows.iter().any(|row| self.cell(row, 3).contains('.'));
        let (mut prices, mut unpriced) = (Vec::with_capacity(rows.len()), Vec::new());
        let mut seen = FxHashMap::with_capacity_and_hasher(rows.len(), Default::default());
        for row in &rows {
            let outcome = self.price(row, width, has_points).and_then(|listed| {
                let Some(listed @ ListedPrice { os, capacity_type, price, .. }) = listed else {
                    unpriced.push(row);
                    return Ok(());
                };
                match seen.entry((listed.instance_type.clone(), os, capacity_type)) {
                    Entry::Vacant(entry) => {
                        entry.insert((price, row));
                        prices.push(listed);
                    }
                    Entry::Occupied(first) if first.get().0 == price => {}
                    Entry::Occupied(first) => {
                        let (price, line) = (first.get().0, self.locate(first.get().1, 3).line);
                        return Err((3, format!("line {line} gives this offering the price {price}; keep one")));
                    }
                }
                Ok(())
            });
            if let Err((column, message)) = outcome {
                let error = Diagnostic::error(Some(self.locate(row, column)), message);
                diagnostics.push(Diagnostic { field: COLUMNS[column].to_owned(), ..error });
            }
            if diagnostics.is_halted() {
                break;
            }
        }
        if let Some(first) = unpriced.first() {
            let message =
                format!("rows without a price are not offered; there are {}, and this is the first", unpriced.len());
            diagnostics.push(Diagnostic::error(Some(self.locate(first, 3)), message).into_warning("NoPrice"));
        }
        prices
    }

    fn cell<'r>(&self, row: &'r StringRecord, column: usize) -> &'r str {
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=' | '\u{feff}' | '\u{200b}');
        let cell = row.get(self.places[column]).unwrap_or_default();
        let is_bare = |end: Option<&u8>| end.is_some_and(u8::is_ascii_alphanumeric);
        if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) {
            cell
        } else {
            cell.trim_matches(is_padding)
        }
    }

    /// An empty row, a comment, the header again, or a total or footnote, which names no type and no OS.
    fn is_note(&self, row: &StringRecord) -> bool {
        let instance_type = self.cell(row, 0);
        let is_type = || instance_type.contains('.') && !instance_type.contains(' ');
        row.get(0).is_some_and(|first| first.starts_with('#'))
            || (self.cell(row, 1).is_empty() && self.cell(row, 2).is_empty() && !is_type())
            || (self.cell(row, 1).eq_ignore_ascii_case(COLUMNS[1]) && letters(instance_type) == letters(COLUMNS[0]))
    }

    /// `None` for a row that says that there is no price.
    fn price(&self, row: &StringRecord, width: usize, has_points: bool) -> Result<Option<ListedPrice>, BadCell> {
        if row.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            return Err((3, "the row has more cells than the header; write decimals with a point, as in 0.188".into()));
        }
        let instance_type = self.cell(row, 0).to_ascii_lowercase();
        if instance_type.is_empty() {
            return Err((0, "an instance type is required".into()));
        }
        let os = match &*letters(self.cell(row, 1)) {
            "linux" | "linuxunix" => Os::Linux,
            "windows" => Os::Windows,
            _ => return Err((1, not_one_of(self.cell(row, 1), &["linux", "windows"]))),
        };
        let capacity_type = match &*letters(self.cell(row, 2)) {
            "ondemand" => CapacityType::OnDemand,
            "spot" => CapacityType::Spot,
            _ => return Err((2, not_one_of(self.cell(row, 2), &["on-demand", "spot"]))),
        };
        let price = dollars(self.cell(row, 3), has_points).map_err(|message| (3, message))?;
        Ok(price.map(|price| ListedPrice { instance_type, os, capacity_type, price }))
    }

    fn locate(&self, row: &StringRecord, column: usize) -> Location {
        // A row's position is that of the empty lines before it.
        let start = row.position().map_or(0, |position| position.byte() as usize);
        let rest = self.text.get(start..).unwrap_or_default().trim_start_matches('\n');
        let line = self.lines_before + self.text[..self.text.len() - rest.len()].matches('\n').count() + 1;
        let text = rest.lines().next().unwrap_or_default();
        let before = text.split(char::from(self.delimiter)).take(self.places[column]);
        Location::in_line(self.file.clone(), line as u32, before.map(|cell| cell.chars().count() + 1).sum(), text)
    }
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Text that is already UTF-8, in rows of any length, cannot fail.
    reader.into_records().flatten()
}

/// A word without its case, spaces and punctuation.
fn letters(cell: &str) -> Cow<'_, str> {
    if cell.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return cell.into();
    }
    let mut word = cell.to_ascii_lowercase();
    word.retain(char::is_alphanumeric);
    word.into()
}

/// A comma is the decimal mark only in a sheet where no price has a point; elsewhere `1,234` could be either.
fn dollars(cell: &str, sheet_has_points: bool) -> Result<Option<Price>, String> {
    let number = cell.strip_prefix("US$").or(cell.strip_prefix("USD")).or(cell.strip_suffix("USD")).unwrap_or(cell);
    let number = number.trim_matches(|c: char| c == '$' || c.is_whitespace());
    if !number.contains(|c: char| c.is_ascii_digit()) && NO_PRICE.contains(&&*letters(number)) {
        return Ok(None);
    }
    if number.contains(',') && sheet_has_points {
        return Err(format!(
            "{} has a comma where other prices have a point; write them all with a point",
            quoted(cell)
        ));
    }
    let mut number = if number.contains(',') { number.replace(',', ".").into() } else { Cow::from(number) };
    if let Some(scientific) = number.contains(['e', 'E']).then(|| number.parse::<f64>().ok()).flatten() {
        number = format!("{scientific:.7}").into();
    }
    match number.parse::<Price>() {
        Ok(Price::ZERO) => {
            Err("a price of zero would win every plan; leave the cell empty if there is no price".into())
        }
        Ok(price) => Ok(Some(price)),
        Err(_) => Err(format!("{} is not a price: write US dollars per hour, such as 0.188", quoted(cell))),
    }
}
