//! The load of `mullion simulate`: when workloads are scaled or restarted, and when jobs arrive.

mod cells;
mod csv;
pub mod limits;
mod prometheus;
mod workloads;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::manifest::{Diagnostic, Diagnostics, Location};
use crate::sheet::read_text;

/// What happens to some workloads over time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The file that it was read from.
    pub file: Arc<str>,
    /// When it begins, if its times are dates.
    pub start: Option<Timestamp>,
    /// The time from its start to its last row.
    pub span: Duration,
    /// The workloads that it names, as `namespace/name` or `Kind/namespace/name`.
    pub workloads: Vec<String>,
    /// Its rows, in an order that does not depend on the file's.
    pub rows: Vec<Row>,
}

/// One thing that happens to one workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Row {
    /// The time since the start.
    pub at: Duration,
    /// An index into [`Load::workloads`].
    pub workload: usize,
    /// What happens.
    pub change: Change,
    /// Where the file says so.
    pub line: u32,
}

/// What can happen to a workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// It is scaled to so many replicas.
    Scale(usize),
    /// Its pods are replaced by a rolling update. The first container gets this image, if there is one.
    Restart(Option<String>),
    /// One pod is made from its template, and finishes this long after it is ready.
    Job(Duration),
}

/// Reads CSV with the columns `time,workload,replicas,duration`, or the JSON of a Prometheus range query.
///
/// ```
/// let mut diagnostics = Default::default();
/// let load = mullion_api::load::read("load.csv", "time,workload,replicas\n90,shop/web,3".as_bytes(), &mut diagnostics);
/// assert_eq!((load.span.as_secs(), &load.workloads[0][..]), (90, "shop/web"));
/// ```
pub fn read(name: &str, input: impl Read, diagnostics: &mut Diagnostics) -> Load {
    let mut entries = Entries { file: name.into(), ..Entries::default() };
    let errors = diagnostics.errors.len();
    let read = read_text(input, limits::BYTES).and_then(|text| match text.trim_start().starts_with('{') {
        true => prometheus::read(&text, &mut entries, diagnostics),
        false => csv::read(&text, &mut entries, diagnostics),
    });
    let refusal = match read {
        Err(refusal) => refusal,
        Ok(()) if diagnostics.errors.len() > errors => return Load::default(),
        Ok(()) if entries.list.is_empty() => "the load has no rows".to_owned(),
        Ok(()) => return entries.into_load(diagnostics),
    };
    diagnostics.push(Diagnostic::error(Some(Location::file(name)), refusal));
    Load::default()
}

/// The rows as a reader finds them.
#[derive(Default)]
struct Entries {
    file: Arc<str>,
    /// Whether times count from 1970, and not from the start.
    are_dates: bool,
    /// Each workload's number, by name.
    numbers: BTreeMap<String, usize>,
    list: Vec<Row>,
}

impl Entries {
    fn add(&mut self, at: Duration, workload: &str, change: Change, line: u32) -> Result<(), String> {
        if self.list.len() == limits::ROWS {
            return Err(format!("the load is over the limit of {} rows", limits::ROWS));
        }
        let next = self.numbers.len();
        let known = self.numbers.get(workload).copied();
        let workload = known.unwrap_or_else(|| *self.numbers.entry(workload.to_owned()).or_insert(next));
        self.list.push(Row { at, workload, change, line });
        Ok(())
    }

    fn into_load(self, diagnostics: &mut Diagnostics) -> Load {
        let Self { file, are_dates, numbers, list: mut rows } = self;
        let first = rows.iter().map(|row| row.at).min().filter(|_| are_dates);
        let mut ranks = vec![0; numbers.len()];
        numbers.values().zip(0..).for_each(|(number, rank)| ranks[*number] = rank);
        for row in &mut rows {
            (row.at, row.workload) = (row.at - first.unwrap_or_default(), ranks[row.workload]);
        }
        rows.sort();
        let start = first.and_then(|first| Timestamp::UNIX_EPOCH.checked_add(first).ok());
        let span = rows.last().map(|row| row.at).unwrap_or_default();
        let load = Load { file, start, span, workloads: numbers.into_keys().collect(), rows };
        load.contradictions().chain(limits::excess(&load)).for_each(|error| diagnostics.push(error));
        load
    }
}

impl Load {
    /// Rows may be in any order, so neither of two counts for one moment can be taken for the later.
    fn contradictions(&self) -> impl Iterator<Item = Diagnostic> {
        self.rows.windows(2).filter_map(|pair| {
            let (Change::Scale(one), Change::Scale(other)) = (&pair[0].change, &pair[1].change) else { return None };
            let clash = (pair[0].at, pair[0].workload) == (pair[1].at, pair[1].workload) && one != other;
            let message = || format!("line {} gives this workload {one} at the same time; keep one", pair[0].line);
            clash.then(|| self.error(&pair[1], "replicas", message()))
        })
    }

    fn error(&self, row: &Row, field: &str, message: String) -> Diagnostic {
        let location = Location { line: row.line, ..Location::file(self.file.clone()) };
        Diagnostic { field: field.to_owned(), ..Diagnostic::error(Some(location), message) }
    }
}
