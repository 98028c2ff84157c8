//! The results for scripts.

use mullion_model::Warning;
use mullion_simulator::{Assumptions, ByOs, Summary};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Results, Run};
use crate::report::estimated_as_of;

/// The first run is at the top level, so that a script finds `bill` there with or without `--compare`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    #[serde(flatten)]
    first: Named<'a>,
    compared: Vec<Named<'a>>,
    assumptions: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    prices_estimated_as_of: Option<&'a str>,
    warnings: &'a [Warning],
}

#[derive(Serialize)]
struct Named<'a> {
    name: &'a str,
    #[serde(flatten)]
    summary: &'a Summary,
}

impl Results<'_> {
    pub fn json(&self) -> impl Serialize {
        let Assumptions { boot_time, pull_time, warm_start_time, spot_interruptions, shortages, seed, .. } =
            self.assumptions;
        let by_os = |ByOs { windows, linux }| json!({"windows": windows.as_secs_f64(), "linux": linux.as_secs_f64()});
        let assumptions = json!({
            "bootSeconds": by_os(boot_time),
            "pullSeconds": by_os(pull_time),
            "warmStartSeconds": warm_start_time.as_secs_f64(),
            "spotInterruptions": spot_interruptions,
            "shortages": shortages,
            "seed": seed,
        });
        let as_of = estimated_as_of(self.market);
        let (first, compared) = (named(&self.runs[0]), self.runs[1..].iter().map(named).collect());
        Document { first, compared, assumptions, prices_estimated_as_of: as_of, warnings: &self.warnings }
    }
}

fn named<'a>(run: &'a Run<'_>) -> Named<'a> {
    Named { name: run.name, summary: &run.summary }
}
