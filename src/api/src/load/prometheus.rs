//! A load as Prometheus answers a range query for kube-state-metrics' replica counts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Change, Entries, cells};
use crate::manifest::{Diagnostic, Diagnostics, Location};

/// The labels that name a workload, and its kind. A Deployment's name also finds an Argo Rollout, so it gets none.
const NAME_LABELS: [(&str, &str); 4] = [
    ("deployment", ""),
    ("statefulset", "StatefulSet/"),
    ("replicaset", "ReplicaSet/"),
    ("replicationcontroller", "ReplicationController/"),
];

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    #[serde(borrow)]
    result: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Series<'a> {
    metric: BTreeMap<String, String>,
    #[serde(borrow)]
    values: Vec<&'a RawValue>,
}

/// A time, the count then, and the line that says so.
type Sample = (Duration, usize, u32);

/// Finds the lines of pieces of a text, which are asked for in order.
struct Lines<'a> {
    rest: &'a str,
    line: u32,
}

impl Lines<'_> {
    fn of(&mut self, piece: &RawValue) -> u32 {
        let (passed, rest) = self.rest.split_at(piece.get().as_ptr().addr() - self.rest.as_ptr().addr());
        (self.rest, self.line) = (rest, self.line + passed.matches('\n').count() as u32);
        self.line
    }
}

pub(super) fn read(text: &str, entries: &mut Entries, diagnostics: &mut Diagnostics) -> Result<(), String> {
    let series = match serde_json::from_str(text).map_err(|error| format!("this is not Prometheus's JSON: {error}"))? {
        Answer { error: Some(error), .. } => return Err(format!("Prometheus refused the query: {error}")),
        Answer { data: None, .. } => return Err("this is not Prometheus's JSON: it has no `data`".into()),
        Answer { data: Some(data), .. } if data.result_type != "matrix" => {
            return Err("this is the answer to an instant query; ask /api/v1/query_range".into());
        }
        Answer { data: Some(data), .. } if data.result.is_empty() => {
            return Err(
                "the query found no series; check its time range, and that kube-state-metrics is scraped".into()
            );
        }
        Answer { data: Some(data), .. } => data.result,
    };
    let (mut lines, mut workloads) = (Lines { rest: text, line: 1 }, BTreeMap::<String, Vec<Sample>>::new());
    for series in series {
        match samples(series, &mut lines) {
            Ok((workload, samples)) => workloads.entry(workload).or_default().extend(samples),
            Err(message) => {
                let location = Location { line: lines.line, ..Location::file(entries.file.clone()) };
                diagnostics.push(Diagnostic::error(Some(location), message));
            }
        }
    }
    entries.are_dates = true;
    for (workload, mut samples) in workloads {
        // Each replica of kube-state-metrics has a series of its own. The highest count stands.
        samples.sort_by_key(|(at, count, _)| (*at, std::cmp::Reverse(*count)));
        samples.dedup_by_key(|(at, ..)| *at);
        // The last sample stays even if it changes nothing, since the run ends there.
        let last = samples.pop();
        samples.dedup_by_key(|(_, count, _)| *count);
        for (at, count, line) in samples.into_iter().chain(last) {
            entries.add(at, &workload, Change::Scale(count), line)?;
        }
    }
    Ok(())
}

fn samples(series: &RawValue, lines: &mut Lines<'_>) -> Result<(String, Vec<Sample>), String> {
    lines.of(series);
    let Series { metric, values } =
        serde_json::from_str(series.get()).map_err(|_| "a series needs `metric` and `values`")?;
    // Prometheus renames a label that the scraped target has too.
    let label = |key: &str| metric.get(&format!("exported_{key}")).or(metric.get(key));
    let named = NAME_LABELS.iter().find_map(|(key, kind)| Some((kind, label(key)?)));
    let ((kind, name), namespace) = named.zip(label("namespace")).ok_or(
        "a series names no workload; keep the label `namespace`, and `deployment` or `statefulset`, in the query",
    )?;
    let sample = |value: &RawValue| {
        let line = lines.of(value);
        let read = serde_json::from_str::<(f64, &str)>(value.get()).map_err(|_| "a sample is [time, \"count\"]".into());
        let sample = read.and_then(|(at, count)| Ok((cells::seconds(at), cells::replicas(count, b',')?, line)));
        sample.map_err(|why: String| format!("{namespace}/{name}: {why}"))
    };
    let samples = values.into_iter().map(sample).collect::<Result<_, _>>()?;
    Ok((format!("{kind}{namespace}/{name}"), samples))
}
