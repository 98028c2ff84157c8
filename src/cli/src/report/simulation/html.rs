//! The results as one web page that needs nothing else.

use std::io;

use html_escape::encode_text as text;
use mullion_simulator::{Figures, Sample};

use super::charts::{COLOURS, Chart, Points};
use super::figures::{self, Row, change, dollars, span};
use super::{Results, Run};
use crate::report::html::{list, page, section};

/// A headline's title, and how to read its figure.
type Card = (&'static str, fn(&Figures) -> Option<String>);

/// How many points a chart has.
const SAMPLES: usize = 168;

impl Results<'_> {
    pub fn html(&self) -> io::Result<String> {
        let (subject, headlines, charts) = (self.subject(), self.headlines(), self.charts()?);
        let comparison = match self.is_comparison() {
            true => section("Comparison", &table(&self.columns(), figures::comparison)),
            false => String::new(),
        };
        let runs: String = self.runs.iter().map(|run| self.details(run)).collect();
        let warnings = list("Warnings", self.warnings.iter().map(|it| format!("{}: {}", it.object, it.message)));
        let caveat = "These figures are simulated. They are not measurements of a real cluster.".to_owned();
        let notes = list("Assumptions", [caveat].into_iter().chain(self.notes()));
        let top = format!("<div class=\"headlines\">{headlines}</div>\n<div class=\"charts\">{charts}</div>\n");
        let (title, subject) = (format!("Mullion simulation: {subject}"), format!("Simulated by Mullion: {subject}"));
        Ok(page(&title, "What this load would cost", &subject, &[top, comparison, runs, warnings, notes].concat()))
    }

    /// A card for each of the figures that matter most, with a line for each run.
    fn headlines(&self) -> String {
        let first = self.runs[0].summary.all.bill;
        let cards: [Card; 4] = [
            ("Bill", |it| Some(dollars(it.bill))),
            ("95% of pods are ready within", |it| Some(span(it.wait_seconds?.p95))),
            ("Replicas missing", |it| Some(format!("{:.2}%", it.missing_percent?))),
            ("Evictions", |it| Some(it.evictions.to_string())),
        ];
        let card = |(title, figure): Card| {
            figure(&self.runs[0].summary.all)?;
            let lines = self.runs.iter().enumerate().map(|(index, run)| {
                let figure = figure(&run.summary.all).unwrap_or("-".into());
                let change = change(first, run.summary.all.bill).filter(|_| index > 0 && title == "Bill");
                let key = if self.is_comparison() { key(index, run.name) } else { String::new() };
                format!("<p><b>{figure}</b> <small>{}</small>{key}</p>", change.unwrap_or_default())
            });
            Some(format!("<div><h2>{title}</h2>{}</div>\n", lines.collect::<String>()))
        };
        cards.into_iter().filter_map(card).collect()
    }

    fn charts(&self) -> io::Result<String> {
        let samples: Vec<_> = self.runs.iter().map(|run| run.history.samples(SAMPLES)).collect();
        let seconds = self.runs.iter().map(|run| run.summary.seconds).fold(0.0, f64::max);
        let points = |samples: &[Sample], value: &dyn Fn(&Sample) -> Option<f64>| -> Points {
            samples.iter().filter_map(|sample| Some((sample.at, value(sample)?))).collect()
        };
        let chart = |value: &dyn Fn(&Sample) -> Option<f64>| {
            let lines = samples.iter().map(|samples| points(samples, value)).collect();
            Chart { seconds, area: Vec::new(), lines, is_dotted: false }
        };
        let against_demand = |resource: usize| Chart {
            area: points(&samples[0], &|it| Some(it.demand[resource])),
            ..chart(&|it| Some(it.capacity[resource]))
        };
        let waits = Chart { is_dotted: true, ..chart(&|it| Some(it.waits?.worst / 60.0)) };
        let stretch = span(self.runs[0].summary.seconds / SAMPLES as f64);
        let charts = [
            ("CPU: demand and capacity", "cores".to_owned(), against_demand(0)),
            ("Memory: demand and capacity", "GiB".to_owned(), against_demand(1)),
            ("Hourly price", "US dollars".to_owned(), chart(&|it| Some(it.hourly_price))),
            ("Waits", format!("the longest in each {stretch}, in minutes"), waits),
        ];
        charts.iter().map(|(title, unit, chart)| self.figure(title, unit, chart)).collect()
    }

    fn figure(&self, title: &str, unit: &str, chart: &Chart) -> io::Result<String> {
        let demand = if chart.area.is_empty() { "" } else { r#"<span class="key demand">Requested by pods</span>"# };
        let keys = match (self.is_comparison(), chart.area.is_empty()) {
            (true, _) => self.runs.iter().enumerate().map(|(index, run)| key(index, run.name)).collect(),
            (false, false) => key(0, "Capacity"),
            (false, true) => String::new(),
        };
        let svg = chart.svg()?;
        Ok(format!(
            "<figure><figcaption><h2>{title} <small>{unit}</small></h2></figcaption>\n\
             <div role=\"img\" aria-label=\"{title}, {unit}\">{svg}</div><p>{demand}{keys}</p></figure>\n"
        ))
    }

    fn details(&self, run: &Run<'_>) -> String {
        let of = if self.is_comparison() { format!(": {}", run.name) } else { String::new() };
        let unplaced = run.summary.unplaced.iter().map(|it| format!("{}. {}", figures::unplaced(it), it.message));
        section(&format!("By pool{of}"), &table(&run.columns(), figures::rows))
            + &list(&format!("Unplaced{of}"), unplaced)
    }
}

/// A name, with the colour of its lines.
fn key(index: usize, name: &str) -> String {
    format!(r#"<span class="key line{}">{}</span>"#, index % COLOURS, text(name))
}

fn table(columns: &[(&str, &Figures)], rows: fn(&[(&str, &Figures)]) -> Vec<Row>) -> String {
    let header: String = columns.iter().map(|(name, _)| format!(r#"<th scope="col">{}</th>"#, text(name))).collect();
    let row = |(label, cells): Row| {
        let class = if label.starts_with(' ') { r#" class="part""# } else { "" };
        let cells: String = cells.iter().map(|cell| format!("<td>{cell}</td>")).collect();
        format!("<tr{class}><th scope=\"row\">{}</th>{cells}</tr>\n", label.trim())
    };
    let body: String = rows(columns).into_iter().map(row).collect();
    format!("<table><thead><tr><td></td>{header}</tr></thead>\n<tbody>\n{body}</tbody></table>")
}
