//! The price sheet of `--prices`, as a script writes it or as a spreadsheet saves it.

mod adjustments;

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::sync::Arc;

use csv::StringRecord;
use mullion_model::catalogue::ListedPrice;
use mullion_model::{CapacityType, Os, Price};
use rustc_hash::FxHashMap;

pub use self::adjustments::Adjustments;
use crate::manifest::{Diagnostic, Diagnostics, Location, limits, not_one_of, quoted};
use crate::sheet::{BadCell, Sheet, letters, read_text};

const COLUMNS: [&str; 4] = ["instance_type", "os", "capacity_type", "usd_per_hour"];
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
    read_rows(name, input, diagnostics, prices)
}

/// Reads a sheet with the columns of a price list. One without a row is an error.
fn read_rows<T>(
    name: &str,
    input: impl Read,
    diagnostics: &mut Diagnostics,
    prices: fn(&Sheet<'_>, &mut Diagnostics) -> Vec<T>,
) -> Vec<T> {
    let file: Arc<str> = name.into();
    let errors = diagnostics.errors.len();
    let prices = read_text(input, limits::OBJECT_BYTES)
        .and_then(|text| Ok(prices(&Sheet::find(file.clone(), &text, &COLUMNS, COLUMNS.len())?, diagnostics)));
    let refusal = match prices {
        Ok(prices) if !prices.is_empty() || diagnostics.errors.len() > errors => return prices,
        Ok(_) => "the sheet lists no price".to_owned(),
        Err(refusal) => refusal,
    };
    diagnostics.push(Diagnostic::error(Some(Location::file(file)), refusal));
    Vec::new()
}

fn prices(sheet: &Sheet<'_>, diagnostics: &mut Diagnostics) -> Vec<ListedPrice> {
    let rows: Vec<StringRecord> = sheet.rows().filter(|row| !is_note(sheet, row)).collect();
    let has_points = rows.iter().any(|row| sheet.cell(row, 3).contains('.'));
    let (mut prices, mut unpriced) = (Vec::with_capacity(rows.len()), Vec::new());
    let mut seen = FxHashMap::with_capacity_and_hasher(rows.len(), Default::default());
    for row in &rows {
        let outcome = price(sheet, row, has_points).and_then(|listed| {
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
                    let (price, line) = (first.get().0, sheet.line(first.get().1));
                    return Err((3, format!("line {line} gives this offering the price {price}; keep one")));
                }
            }
            Ok(())
        });
        if let Err(cell) = outcome {
            diagnostics.push(sheet.error(row, cell));
        }
        if diagnostics.is_halted() {
            break;
        }
    }
    if let Some(first) = unpriced.first() {
        let message =
            format!("rows without a price are not offered; there are {}, and this is the first", unpriced.len());
        diagnostics.push(Diagnostic::error(Some(sheet.locate(first, 3)), message).into_warning("NoPrice"));
    }
    prices
}

/// An empty row, a comment, the header again, or a total or footnote, which names no type and no OS.
fn is_note(sheet: &Sheet<'_>, row: &StringRecord) -> bool {
    let instance_type = sheet.cell(row, 0);
    let is_type = || instance_type.contains('.') && !instance_type.contains(' ');
    sheet.is_aside(row) || (sheet.cell(row, 1).is_empty() && sheet.cell(row, 2).is_empty() && !is_type())
}

/// `None` for a row that says that there is no price.
fn price(sheet: &Sheet<'_>, row: &StringRecord, has_points: bool) -> Result<Option<ListedPrice>, BadCell> {
    let (instance_type, os, capacity_type) = (instance_type(sheet, row)?, os(sheet, row)?, capacity_type(sheet, row)?);
    let price = dollars(sheet.cell(row, 3), has_points).map_err(|message| (3, message))?;
    Ok(price.map(|price| ListedPrice { instance_type, os, capacity_type, price }))
}

fn instance_type(sheet: &Sheet<'_>, row: &StringRecord) -> Result<String, BadCell> {
    if sheet.overflows(row) {
        return Err((3, "the row has more cells than the header; write decimals with a point, as in 0.188".into()));
    }
    let name = Some(sheet.cell(row, 0).to_ascii_lowercase()).filter(|name| !name.is_empty());
    name.ok_or_else(|| (0, "an instance type is required".into()))
}

fn os(sheet: &Sheet<'_>, row: &StringRecord) -> Result<Os, BadCell> {
    match &*letters(sheet.cell(row, 1)) {
        "linux" | "linuxunix" => Ok(Os::Linux),
        "windows" => Ok(Os::Windows),
        _ => Err((1, not_one_of(sheet.cell(row, 1), &["linux", "windows"]))),
    }
}

fn capacity_type(sheet: &Sheet<'_>, row: &StringRecord) -> Result<CapacityType, BadCell> {
    match &*letters(sheet.cell(row, 2)) {
        "ondemand" => Ok(CapacityType::OnDemand),
        "spot" => Ok(CapacityType::Spot),
        _ => Err((2, not_one_of(sheet.cell(row, 2), &["on-demand", "spot"]))),
    }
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
