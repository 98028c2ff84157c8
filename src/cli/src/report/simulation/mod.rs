//! The results of `mullion simulate`, as a table, as JSON and as a web page.

mod charts;
mod figures;
mod html;
mod json;
mod table;

use mullion_model::{Market, Warning};
use mullion_simulator::{Assumptions, ByOs, Figures, History, Summary};

use self::figures::span;
use super::text::price_note;

/// The runs of one command. The others are compared with the first.
pub struct Results<'a> {
    /// The name of the load's file.
    pub load: &'a str,
    pub runs: Vec<Run<'a>>,
    pub assumptions: Assumptions,
    pub market: &'a Market,
    pub warnings: Vec<Warning>,
}

pub struct Run<'a> {
    name: &'a str,
    history: &'a History,
    pub summary: Summary,
}

impl<'a> Run<'a> {
    pub fn new(name: &'a str, history: &'a History) -> Self {
        Self { name, history, summary: history.summary() }
    }

    /// Each pool and, unless one pool is all there is, the whole.
    fn columns(&self) -> Vec<(&str, &Figures)> {
        let pools = self.summary.pools.iter().map(|(name, figures)| (name.as_str(), figures));
        let mut columns: Vec<_> = pools.collect();
        if !matches!(columns[..], [(_, only)] if *only == self.summary.all) {
            columns.push(("All", &self.summary.all));
        }
        columns
    }
}

impl Results<'_> {
    fn is_comparison(&self) -> bool {
        self.runs.len() > 1
    }

    /// The whole of each run.
    fn columns(&self) -> Vec<(&str, &Figures)> {
        self.runs.iter().map(|run| (run.name, &run.summary.all)).collect()
    }

    /// Such as `7d of week.csv, from Mon 2026-01-05 00:00 UTC`.
    fn subject(&self) -> String {
        let Summary { start, seconds, .. } = self.runs[0].summary;
        format!("{} of {}, from {}", span(seconds), self.load, start.strftime("%a %Y-%m-%d %H:%M UTC"))
    }

    /// What the figures rest on, sentence by sentence.
    fn notes(&self) -> Vec<String> {
        let Assumptions { boot_time, pull_time, spot_interruptions, shortages, seed, .. } = self.assumptions;
        let by_os = |ByOs { windows, linux }| {
            format!("{} on Windows and {} on Linux", span(windows.as_secs_f64()), span(linux.as_secs_f64()))
        };
        let percent = |share: f64| (share * 1e6).round() / 1e4;
        let mut notes = vec![
            format!("A node is assumed to boot in {}.", by_os(boot_time)),
            format!("An image is assumed to pull in {}, once on each node.", by_os(pull_time)),
        ];
        if self.runs.iter().any(|run| run.summary.all.stopped_hours > 0.0) {
            let start = span(self.assumptions.warm_start_time.as_secs_f64());
            notes.push(format!("A stopped instance is assumed to be a usable node {start} after its start."));
        }
        if spot_interruptions > 0.0 || shortages > 0.0 {
            let (interruptions, shortages) = (percent(spot_interruptions), percent(shortages));
            notes.push(format!(
                "With seed {seed}, {interruptions}% of spot instances are taken back within a day, and {shortages}% of \
                 offerings have no capacity."
            ));
        }
        let Summary { warm_up_seconds, all, .. } = &self.runs[0].summary;
        if *warm_up_seconds > 0.0 && all.missing_percent.is_some() {
            notes.push(format!("Missing replicas are counted after the first {}.", span(*warm_up_seconds)));
        }
        notes.push(price_note(self.market));
        notes
    }
}
