//! The sheet of `--adjust-prices`, which changes some prices and leaves the rest.

use std::io::Read;

use csv::StringRecord;
use mullion_model::{CapacityType, Market, Offering, Os, Price, PriceChange};

use super::{capacity_type, dollars, os, read_rows};
use crate::manifest::{Diagnostic, Diagnostics, Location, quoted};
use crate::sheet::{BadCell, Sheet, letters};

/// The rows of one sheet.
#[derive(Clone, Debug, Default)]
pub struct Adjustments(Vec<Row>);

#[derive(Clone, Debug)]
struct Row {
    /// A type's name, in which `*` stands for anything.
    pattern: String,
    os: Option<Os>,
    capacity_type: Option<CapacityType>,
    change: PriceChange,
    place: Location,
}

impl Adjustments {
    /// Reads a sheet with the columns of a price list. A type may have `*` in it, an empty OS or capacity type means
    /// any, and a price may be a change such as `-12%`.
    pub fn read(name: &str, input: impl Read, diagnostics: &mut Diagnostics) -> Self {
        Self(read_rows(name, input, diagnostics, rows))
    }

    /// Changes each price by the last row that matches it, and warns of the rows that match none.
    pub fn apply(&self, market: &mut Market, diagnostics: &mut Diagnostics) {
        let mut has_matched = vec![false; self.0.len()];
        for listing in &mut market.listings {
            let own = self.0.iter().enumerate().filter(|(_, row)| matches(&row.pattern, &listing.instance_type.name));
            let own = Vec::from_iter(own);
            for (os, offerings) in [(Os::Linux, &mut listing.linux), (Os::Windows, &mut listing.windows)] {
                let adjusted = |offering: &Offering| {
                    let mut price = offering.price;
                    for (index, row) in own.iter().filter(|(_, row)| row.is_for(os, offering.capacity_type)) {
                        // A price of zero would win every plan.
                        (has_matched[*index], price) =
                            (true, row.change.apply(offering.price).max(Price::from_micros(1)));
                    }
                    Offering { price, ..offering.clone() }
                };
                *offerings = offerings.iter().map(adjusted).collect();
            }
        }
        let mut idle = self.0.iter().zip(has_matched).filter(|(_, has_matched)| !has_matched);
        if let Some((first, _)) = idle.next() {
            let message = format!(
                "rows that match no price have no effect; there are {}, and this is the first",
                1 + idle.count()
            );
            diagnostics.push(Diagnostic::error(Some(first.place.clone()), message).into_warning("NothingAdjusted"));
        }
    }
}

impl Row {
    fn is_for(&self, os: Os, capacity_type: CapacityType) -> bool {
        self.os.is_none_or(|it| it == os) && self.capacity_type.is_none_or(|it| it == capacity_type)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)).is_some())
}

fn rows(sheet: &Sheet<'_>, diagnostics: &mut Diagnostics) -> Vec<Row> {
    // Without an OS and a capacity type, a row for `m5*` looks like a footnote.
    let is_pattern = |row: &StringRecord| sheet.cell(row, 0).contains('*') && !sheet.cell(row, 3).is_empty();
    let is_row = |row: &StringRecord| !super::is_note(sheet, row) || (is_pattern(row) && !sheet.is_aside(row));
    let records = Vec::from_iter(sheet.rows().filter(is_row));
    let (has_points, mut rows) = (records.iter().any(|row| sheet.cell(row, 3).contains('.')), Vec::new());
    for record in &records {
        match row(sheet, record, has_points) {
            Ok(row) => rows.extend(row),
            Err(cell) => diagnostics.push(sheet.error(record, cell)),
        }
        if diagnostics.is_halted() {
            break;
        }
    }
    rows
}

/// `None` for a row that gives no price.
fn row(sheet: &Sheet<'_>, record: &StringRecord, has_points: bool) -> Result<Option<Row>, BadCell> {
    let pattern = super::instance_type(sheet, record)?;
    let is_any = |column| matches!(&*letters(sheet.cell(record, column)), "" | "any" | "all");
    let os = (!is_any(1)).then(|| os(sheet, record)).transpose()?;
    let capacity_type = (!is_any(2)).then(|| capacity_type(sheet, record)).transpose()?;
    let change = change(sheet.cell(record, 3), has_points).map_err(|message| (3, message))?;
    Ok(change.map(|change| Row { pattern, os, capacity_type, change, place: sheet.locate(record, 0) }))
}

fn change(cell: &str, has_points: bool) -> Result<Option<PriceChange>, String> {
    let text = cell.replace(char::is_whitespace, "").replace('\u{2212}', "-");
    match (text.starts_with(['+', '-']) && text.contains(|c: char| c.is_ascii_digit()), text.ends_with('%')) {
        // A spreadsheet drops the plus sign, and a discount is the likelier meaning. Guessing would be wrong for some.
        (false, true) => {
            Err(format!("{} needs its sign: write -{text} for a discount, or '+{text} for a surcharge", quoted(cell)))
        }
        (false, false) => Ok(dollars(cell, has_points)?.map(PriceChange::To)),
        (true, _) if has_points => text.replace('$', "").parse().map(Some),
        (true, _) => text.replace('$', "").replace(',', ".").parse().map(Some),
    }
}
