//! The rows that the table and the web page share.

use mullion_simulator::{Figures, Unplaced};

use crate::report::count;

/// A label, which is indented if it is part of the row above, and one cell for each column.
pub(super) type Row = (&'static str, Vec<String>);

type Cell = fn(&Figures) -> Option<String>;

const ROWS: [(&str, Cell); 19] = [
    ("Bill", |it| Some(dollars(it.bill))),
    ("  instances", |it| Some(dollars(it.bill_parts.instances))),
    ("  licences", |it| Some(dollars(it.bill_parts.licences))),
    ("  disks", |it| Some(dollars(it.bill_parts.disks))),
    ("Prepaid, at list prices", |it| Some(dollars(it.prepaid))),
    ("Pods started", |it| Some(it.pods_started.to_string())),
    ("  median wait", |it| Some(span(it.wait_seconds?.median))),
    ("  95th percentile", |it| Some(span(it.wait_seconds?.p95))),
    ("  worst wait", |it| Some(span(it.wait_seconds?.worst))),
    ("Replicas missing", |it| Some(format!("{:.2}%", it.missing_percent?))),
    ("Evictions", |it| Some(it.evictions.to_string())),
    ("Pods interrupted", |it| Some(it.interruptions.to_string())),
    ("Launches", |it| Some(it.launches.to_string())),
    ("Warm starts", |it| Some(format!("{} ({:.0}%)", it.warm_starts, it.warm_percent?))),
    ("Stopped instance-hours", |it| Some(format!("{:.1}", it.stopped_hours))),
    ("  their disks", |it| Some(dollars(it.stopped_bill))),
    ("Node-hours", |it| Some(format!("{:.1}", it.node_hours))),
    ("CPU use", |it| Some(format!("{:.0}%", it.use_percent?.cpu))),
    ("Memory use", |it| Some(format!("{:.0}%", it.use_percent?.memory))),
];

pub(super) fn rows(columns: &[(&str, &Figures)]) -> Vec<Row> {
    let has_interruptions = columns.iter().any(|(_, figures)| figures.interruptions > 0);
    let has_prepaid = columns.iter().any(|(_, figures)| figures.prepaid > 0.0);
    let has_stops = columns.iter().any(|(_, figures)| figures.stopped_hours > 0.0);
    let rows = ROWS.into_iter().filter(|(label, _)| match *label {
        "Pods interrupted" => has_interruptions,
        "Warm starts" | "Stopped instance-hours" | "  their disks" => has_stops,
        label => has_prepaid || !label.starts_with("Prepaid"),
    });
    let cells = |cell: Cell| columns.iter().map(|(_, figures)| cell(figures).unwrap_or("-".into())).collect();
    rows.map(|(label, cell)| (label, cells(cell))).collect()
}

/// The same for whole runs, with each bill set against the first.
pub(super) fn comparison(columns: &[(&str, &Figures)]) -> Vec<Row> {
    let first = columns.first().map_or(0.0, |(_, figures)| figures.bill);
    let changes = columns.iter().skip(1).map(|(_, figures)| change(first, figures.bill).unwrap_or("-".into()));
    let mut rows = rows(columns);
    rows.insert(1, ("  against the first", [String::new()].into_iter().chain(changes).collect()));
    rows
}

pub(super) fn change(from: f64, to: f64) -> Option<String> {
    (from > 0.0).then(|| format!("{:+.1}%", 100.0 * (to / from - 1.0)))
}

pub(super) fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// Such as `45s`, `14m 1s` or `5d 3h`: the two largest units.
pub(super) fn span(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    let parts = [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.into_iter().skip_while(|(amount, _)| *amount == 0).take(2).filter(|(amount, _)| *amount > 0);
    let words: Vec<_> = largest.map(|(amount, unit)| format!("{amount}{unit}")).collect();
    if words.is_empty() { "0s".into() } else { words.join(" ") }
}

/// Such as `shop/web (LimitExceeded): 3 pods at the end`.
pub(super) fn unplaced(Unplaced { workload, reason, pods_at_end, .. }: &Unplaced) -> String {
    match *pods_at_end {
        0 => format!("{workload} ({reason}): for a while"),
        pods => format!("{workload} ({reason}): {} at the end", count(pods, "pod")),
    }
}
