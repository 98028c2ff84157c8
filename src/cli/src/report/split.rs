//! The fleet's price, split among those who spend it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use mullion_model::cost::{self, Charge};
use mullion_model::{Market, Node, Pod, Price, Snapshot, Warning};
use serde::Serialize;

use super::text::{Page, cost, count, estimated_as_of, pending_pods, percent, price_note};
use crate::args::By;
use crate::output::HEADING;

// No namespace, Provisioner or label's value can have brackets.
const IDLE: &str = "(idle)";
const NONE: &str = "(none)";

/// Prices are US dollars an hour.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Split {
    by: String,
    /// Whether the nodes are those of a plan, because the input has none.
    planned: bool,
    nodes: usize,
    /// How many of them have no known price, and add nothing.
    unpriced: usize,
    /// The pods that are on no node, and so cost nothing.
    pending_pods: usize,
    /// The dearest first, and what is idle last.
    rows: Vec<Row>,
    total: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    prices_estimated_as_of: Option<String>,
    warnings: Vec<Warning>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    pods: usize,
    /// Compute, licence and disks together.
    hourly_price: Price,
    #[serde(flatten)]
    charge: Charge,
    /// The part of `hourly_price` that no pod asks for.
    idle: Price,
}

impl Row {
    fn add(&mut self, is_idle: bool, charge: Charge) {
        self.pods += usize::from(!is_idle);
        self.charge += charge;
        self.hourly_price += charge.price();
        self.idle += if is_idle { charge.price() } else { Price::ZERO };
    }
}

fn spender<'s>(by: &By, snapshot: &'s Snapshot, node: &'s Node, pod: Option<&'s Pod>) -> &'s str {
    match (by, pod) {
        (By::Provisioner, _) => node.pool.as_deref().unwrap_or(NONE),
        (_, None) => IDLE,
        (By::Namespace, Some(pod)) => &pod.namespace,
        (By::Label(key), Some(pod)) => {
            let value = pod.labels.get(key).or_else(|| snapshot.namespaces.get(&*pod.namespace)?.get(key));
            value.filter(|value| !value.is_empty()).map_or(NONE, String::as_str)
        }
    }
}

impl Split {
    pub fn new(snapshot: &Snapshot, market: &Market, by: &By, planned: bool, warnings: Vec<Warning>) -> Self {
        let nodes = cost::of_nodes(snapshot, market);
        let (mut rows, mut total) = (BTreeMap::<&str, Row>::new(), Row { name: "Total".into(), ..Row::default() });
        cost::split(snapshot, &nodes, |node, pod, charge| {
            rows.entry(spender(by, snapshot, node, pod)).or_default().add(pod.is_none(), charge);
            total.add(pod.is_none(), charge);
        });
        let mut rows = Vec::from_iter(rows.into_iter().map(|(name, row)| Row { name: name.to_owned(), ..row }));
        rows.sort_by_key(|row| (row.name == IDLE, Reverse(row.hourly_price), Reverse(row.charge.prepaid)));
        Self {
            by: by.to_string(),
            planned,
            nodes: nodes.len(),
            unpriced: nodes.iter().filter(|(node, _)| node.price.is_none()).count(),
            pending_pods: pending_pods(snapshot),
            rows,
            total,
            prices_estimated_as_of: estimated_as_of(market).map(str::to_owned),
            warnings,
        }
    }

    pub fn table(&self, market: &Market) -> String {
        let (mut page, fleet) = (Page::default(), if self.planned { "Planned" } else { "Present" });
        let (nodes, price) = (count(self.nodes, "node"), cost(self.total.hourly_price));
        page.section(HEADING, &format!("{fleet} fleet, with disks: {nodes}, {price}"));
        let has_idle_row = self.rows.last().is_some_and(|row| row.name == IDLE);
        let has_prepaid = self.total.charge.prepaid > Price::ZERO;
        let name = self.by.strip_prefix("label:").map_or_else(|| self.by.to_uppercase(), str::to_owned);
        let mut header = vec![&*name, "PODS", "COMPUTE", "LICENCE", "DISKS", "USD/MONTH", "SHARE"];
        header.extend(
            (!has_idle_row).then_some("OF WHICH IDLE").into_iter().chain(has_prepaid.then_some("PREPAID BESIDES")),
        );
        let cells = |Row { name, pods, hourly_price, charge, idle }: &Row| {
            let monthly = |price: Price| format!("{:.2}", price.monthly());
            let mut cells = vec![name.clone(), pods.to_string()];
            cells.extend([charge.compute, charge.licence, charge.disks, *hourly_price].map(monthly));
            cells.push(percent(hourly_price.micros(), self.total.hourly_price.micros()));
            cells.extend(
                (!has_idle_row).then_some(*idle).into_iter().chain(has_prepaid.then_some(charge.prepaid)).map(monthly),
            );
            cells
        };
        if !self.rows.is_empty() {
            page.table(&header, 1..header.len(), self.rows.iter().chain([&self.total]).map(cells));
        }
        self.write_remarks(&mut page);
        page.note(&price_note(market));
        page.0
    }

    fn write_remarks(&self, page: &mut Page) {
        if self.unpriced > 0 {
            page.line(2, &format!("Not counted: {} without a known price.", count(self.unpriced, "node")));
        }
        if self.pending_pods > 0 {
            page.line(2, &format!("Not counted: {} without a node.", count(self.pending_pods, "pod")));
        }
        page.warnings("Warnings", &self.warnings);
    }

    /// What the CSV has no place for.
    pub fn remarks(&self) -> String {
        let mut page = Page::default();
        self.write_remarks(&mut page);
        page.0
    }

    /// It has no total, so that each column can be summed.
    pub fn csv(&self) -> io::Result<Vec<u8>> {
        let mut sheet = csv::Writer::from_writer(Vec::new());
        let columns = ["pods", "compute", "licence", "disks", "usd_per_hour", "usd_per_month", "idle", "prepaid"];
        sheet.write_record([self.by.as_str()].into_iter().chain(columns))?;
        for Row { name, pods, hourly_price, charge, idle } in &self.rows {
            let prices = [
                charge.compute,
                charge.licence,
                charge.disks,
                *hourly_price,
                hourly_price.monthly(),
                *idle,
                charge.prepaid,
            ];
            sheet.write_record(
                [as_text(name), pods.to_string()].into_iter().chain(prices.map(|it| format!("{it:.6}"))),
            )?;
        }
        sheet.into_inner().map_err(|error| error.into_error())
    }
}

/// A spreadsheet takes some text for a formula, a number, a date or a truth value. An apostrophe in front stops it.
fn as_text(name: &str) -> String {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let name = super::text::printable(name);
    let letters = name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let is_month = letters.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&letters));
    let is_value = (name.contains(|c: char| c.is_ascii_digit()) && is_month)
        || (name.starts_with(|c: char| c.is_ascii_digit()) && matches!(&*letters, "" | "e" | "am" | "pm"))
        || matches!(&*letters, "true" | "false");
    let is_plain = name.starts_with(char::is_alphanumeric) || [IDLE, NONE].contains(&&*name);
    // Where cells are parted by semicolons, a formula could begin after one.
    let name = name.replace(';', ";'");
    if is_plain && !is_value { name } else { format!("'{name}") }
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn only_what_a_spreadsheet_would_change_is_marked_as_text() {
        for name in ["=1+1", "+1", "-1", "@a", " =1", "\t=1", "007", "1e5", "1.10", "2026-01", "mar1", "1-dec", "true"]
        {
            assert!(as_text(name).starts_with('\''), "{name}");
        }
        for name in ["shop", "3scale", "team-1", "march", "e1", "(idle)", "(none)"] {
            assert_eq!(as_text(name), name);
        }
    }
}
