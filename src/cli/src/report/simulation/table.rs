//! The results for a terminal.

use mullion_simulator::Figures;

use super::Results;
use super::figures::{self, Row};
use crate::output::{BAD, HEADING};
use crate::report::text::Page;

impl Results<'_> {
    pub fn table(&self) -> String {
        let mut page = Page::default();
        page.section(HEADING, &format!("Simulated {}", self.subject()));
        if self.is_comparison() {
            table(&mut page, &self.columns(), figures::comparison);
        }
        for run in &self.runs {
            // The comparison has said all there is to say of a run with one pool.
            if !self.is_comparison() || run.columns().len() > 1 {
                self.is_comparison().then(|| page.section(HEADING, &format!("{}, by pool", run.name)));
                table(&mut page, &run.columns(), figures::rows);
            }
            if !run.summary.unplaced.is_empty() {
                let which = if self.is_comparison() { format!(": {}", run.name) } else { String::new() };
                page.section(BAD, &format!("Unplaced{which}"));
            }
            for unplaced in &run.summary.unplaced {
                page.line(2, &figures::unplaced(unplaced));
                page.line(4, &unplaced.message);
            }
        }
        page.warnings("Warnings", &self.warnings);
        page.section(HEADING, "Assumptions");
        self.notes().iter().for_each(|note| page.line(2, note));
        page.0
    }
}

fn table(page: &mut Page, columns: &[(&str, &Figures)], rows: fn(&[(&str, &Figures)]) -> Vec<Row>) {
    let header: Vec<_> = [""].into_iter().chain(columns.iter().map(|(name, _)| *name)).collect();
    let rows = rows(columns).into_iter().map(|(label, cells)| [label.to_owned()].into_iter().chain(cells).collect());
    page.table(&header, 1..header.len(), rows);
}
