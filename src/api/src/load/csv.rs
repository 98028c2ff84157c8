//! A load in CSV.

use csv::StringRecord;

use super::cells::{self, Notation};
use super::{Change, Entries};
use crate::manifest::{Diagnostics, misspelling_of, not_one_of, quoted};
use crate::sheet::{BadCell, Sheet, letters};

const COLUMNS: [&str; 6] = ["time", "workload", "replicas", "duration", "restart", "image"];
const TIME: usize = 0;
const WORKLOAD: usize = 1;
const REPLICAS: usize = 2;
const DURATION: usize = 3;
const RESTART: usize = 4;
const IMAGE: usize = 5;
/// What people and exporters write in a cell that has no value, in the form that [`letters`] gives.
const BLANKS: [&str; 5] = ["", "na", "null", "none", "nan"];

pub(super) fn read(text: &str, entries: &mut Entries, diagnostics: &mut Diagnostics) -> Result<(), String> {
    let sheet = Sheet::find(entries.file.clone(), text, &COLUMNS, 2)?;
    let lacking = || (0..COLUMNS.len()).filter(|column| !sheet.has(*column)).map(|column| COLUMNS[column]);
    if let Some((cell, meant)) = sheet.header.iter().find_map(|cell| Some((cell, misspelling_of(cell, lacking())?))) {
        return Err(format!("the header has the column {}; did you mean `{meant}`?", quoted(cell)));
    }
    if !(REPLICAS..=IMAGE).any(|column| sheet.has(column)) {
        return Err("the header lacks replicas or duration; it must name one of them, or both".into());
    }
    let mut first = None;
    for row in sheet.rows().filter(|row| !is_note(&sheet, row)) {
        let line = sheet.line(&row);
        let time = cells::time(sheet.cell(&row, TIME), sheet.delimiter).and_then(|(at, notation)| {
            if first.is_none() && notation == Notation::DateWithoutZone {
                let message = "the dates have no time zone, and are taken as UTC".to_owned();
                diagnostics.push(sheet.error(&row, (TIME, message)).into_warning("NoTimeZone"));
            }
            match *first.get_or_insert((notation, line)) {
                (usual, _) if usual == notation => Ok(at),
                (usual, line) => Err(format!("this is {}, and line {line} has {}", notation.name(), usual.name())),
            }
        });
        match time.map_err(|message| (TIME, message)).and_then(|at| Ok((at, changes(&sheet, &row)?))) {
            Ok((at, changes)) => {
                changes.into_iter().try_for_each(|change| entries.add(at, sheet.cell(&row, WORKLOAD), change, line))?;
            }
            Err(cell) => diagnostics.push(sheet.error(&row, cell)),
        }
        if diagnostics.is_halted() {
            break;
        }
    }
    entries.are_dates = first.is_some_and(|(notation, _)| notation != Notation::Seconds);
    Ok(())
}

/// An empty row, a comment, the header again, or a total or footnote, which has no time and names no workload.
fn is_note(sheet: &Sheet<'_>, row: &StringRecord) -> bool {
    let has_time = || cells::time(sheet.cell(row, TIME), sheet.delimiter).is_ok();
    sheet.is_aside(row) || (sheet.cell(row, WORKLOAD).is_empty() && !has_time())
}

fn changes(sheet: &Sheet<'_>, row: &StringRecord) -> Result<Vec<Change>, BadCell> {
    if sheet.overflows(row) {
        return Err((TIME, "the row has more cells than the header; write numbers without commas".into()));
    }
    if sheet.cell(row, WORKLOAD).is_empty() {
        return Err((WORKLOAD, "a workload is required, as namespace/name".into()));
    }
    let given = |column| Some(sheet.cell(row, column)).filter(|cell| !BLANKS.contains(&&*letters(cell)));
    let replicas = given(REPLICAS).map(|cell| cells::replicas(cell, sheet.delimiter)).transpose();
    let replicas = replicas.map_err(|message| (REPLICAS, message))?;
    let duration = given(DURATION).map(|cell| cells::duration(cell, sheet.delimiter)).transpose();
    let duration = duration.map_err(|message| (DURATION, message))?;
    let restarts = match given(RESTART).map(letters).as_deref() {
        Some("true" | "yes" | "1") => true,
        Some("false" | "no" | "0") | None => given(IMAGE).is_some(),
        Some(_) => return Err((RESTART, not_one_of(sheet.cell(row, RESTART), &["true", "false"]))),
    };
    let restart = restarts.then(|| Change::Restart(given(IMAGE).map(str::to_owned)));
    let changes: Vec<_> = replicas.map(Change::Scale).into_iter().chain(restart).collect();
    match (duration, changes.is_empty()) {
        (Some(duration), true) => Ok(vec![Change::Job(duration)]),
        (Some(_), false) => Err((DURATION, "a row with a duration is one job, so leave its other cells empty".into())),
        (None, true) => Err((REPLICAS, "the row has neither replicas nor a duration".into())),
        (None, false) => Ok(changes),
    }
}
