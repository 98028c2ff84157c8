//! The words and layout that reports share.

use std::collections::BTreeMap;

use anstyle::Style;
use comfy_table::{CellAlignment, Table, presets};
use mullion_model::{Market, Price, PriceSource, Snapshot, Unplaced, Warning, names};

use crate::output::{BAD, CAUTION, FAINT, HEADING};

/// How many names stand for a longer list.
pub(super) const EXAMPLES: usize = 3;

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and 7 more`.
pub fn some<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Text from the input must not be able to steer the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(super) fn cost(price: Price) -> String {
    format!("${price:.3} an hour, ${:.2} a month", price.monthly())
}

/// `-` when there is no whole.
pub(super) fn percent(part: i64, whole: i64) -> String {
    if whole > 0 { format!("{:.0}%", 100.0 * part as f64 / whole as f64) } else { "-".into() }
}

/// A resource in the word that a table has room for.
pub(super) fn resource(name: &str) -> &str {
    match name {
        names::EPHEMERAL_STORAGE => "disk",
        names::POD_ADDRESS => "addresses",
        name => name,
    }
}

/// The resources that bind some nodes: `memory`, or `memory 3, disk 1`.
pub(super) fn bound_by<'a>(resources: impl Iterator<Item = Option<&'a str>>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    resources.for_each(|name| *counts.entry(name.map_or("empty", resource)).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    match counts[..] {
        [(name, _)] => name.to_owned(),
        _ => Vec::from_iter(counts.iter().map(|(name, count)| format!("{name} {count}"))).join(", "),
    }
}

/// `m5.xlarge`, or `r5.xlarge (2 vCPUs)` if not all are active.
pub(super) fn sized(instance_type: &str, active_vcpus: Option<impl std::fmt::Display>) -> String {
    active_vcpus.map_or_else(|| instance_type.to_owned(), |vcpus| format!("{instance_type} ({vcpus} vCPUs)"))
}

/// A table that a terminal and a web page can both show. The columns in `figures` are set to the right.
pub(super) struct Grid {
    pub header: Vec<&'static str>,
    pub figures: std::ops::Range<usize>,
    pub rows: Vec<Vec<String>>,
}

pub(super) fn price_note(market: &Market) -> String {
    match &market.source {
        PriceSource::Estimated { as_of } => {
            format!(
                "Prices are estimates for {}, from list prices of {as_of}. Give your own with --prices.",
                market.region
            )
        }
        _ => "Prices are from --prices.".into(),
    }
}

/// A report being written: sections with an empty line between them.
#[derive(Default)]
pub(super) struct Page(pub String);

impl Page {
    pub fn section(&mut self, style: Style, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        self.0 += &format!("{gap}{style}{}{style:#}\n", printable(title));
    }

    pub fn line(&mut self, indent: usize, text: &str) {
        self.0 += &format!("{:indent$}{}\n", "", printable(text));
    }

    pub fn note(&mut self, text: &str) {
        self.section(FAINT, text);
    }

    /// The columns in `figures` are set to the right.
    pub fn table(
        &mut self,
        header: &[&str],
        figures: std::ops::Range<usize>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header.to_vec());
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            if figures.contains(&index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        for (index, line) in table.lines().enumerate() {
            let style = if index == 0 { HEADING } else { Style::new() };
            self.0 += &format!("{style}{}{style:#}\n", line.trim_end());
        }
    }

    pub fn grid(&mut self, Grid { header, figures, rows }: Grid) {
        self.table(&header, figures, rows);
    }

    pub fn unplaced(&mut self, unplaced: &[Unplaced]) {
        if !unplaced.is_empty() {
            self.section(BAD, &format!("Unplaced: {}", count(unplaced.len(), "pod")));
        }
        self.reasons(2, unplaced);
    }

    /// Pods that are blocked by the same thing are reported once.
    pub fn reasons(&mut self, indent: usize, unplaced: &[Unplaced]) {
        let mut groups = BTreeMap::<_, Vec<&str>>::new();
        for Unplaced { pod, reason, message } in unplaced {
            groups.entry((reason, message)).or_default().push(pod);
        }
        for ((reason, message), pods) in groups {
            self.line(indent, &format!("{} ({reason})", some(pods, EXAMPLES)));
            self.line(indent + 2, message);
        }
    }

    /// Objects with the same warning are reported once.
    pub fn warnings<'a>(&mut self, title: &str, warnings: impl IntoIterator<Item = &'a Warning>) {
        let mut groups = BTreeMap::<_, Vec<&str>>::new();
        for Warning { object, code, message } in warnings {
            groups.entry((code, message)).or_default().push(object);
        }
        if !groups.is_empty() {
            self.section(CAUTION, title);
        }
        for ((code, message), objects) in groups {
            self.line(2, &format!("{} ({code})", some(objects, EXAMPLES)));
            self.line(4, message);
        }
    }
}

/// Whether a warning says why a node is not removed.
pub(super) fn keeps_a_node(warning: &Warning) -> bool {
    matches!(warning.code.as_str(), "DisruptionBlocked" | "Unconsolidatable")
}

pub(super) fn gain(saving: Price) -> String {
    match saving < Price::ZERO {
        true => format!("costs {} more", cost(Price::ZERO - saving)),
        false => format!("saves {}", cost(saving)),
    }
}

/// How many pods wait for a node that a launch could give them.
pub(super) fn pending_pods(snapshot: &Snapshot) -> usize {
    snapshot.pods.iter().filter(|pod| pod.node.is_none() && pod.is_movable()).count()
}

/// The month of the list prices, if the market's are estimates.
pub fn estimated_as_of(market: &Market) -> Option<&str> {
    if let PriceSource::Estimated { as_of } = &market.source { Some(as_of) } else { None }
}
