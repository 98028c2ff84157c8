//! `mullion validate`.

use std::process::ExitCode;

use mullion_api::manifest::Diagnostic;

use crate::args;
use crate::cluster::Purpose;
use crate::failure::Outcome;
use crate::load::{Loaded, finish_strictly, read_paths, settle};
use crate::output::{self, GOOD};
use crate::report::{self, count};

pub fn validate(args::Validate { sources, world }: &args::Validate) -> Outcome {
    let mut input = read_paths(&sources.paths, world.now);
    input.scale(&world.scale);
    let manifests = finish_strictly(input, sources.connection()?, Purpose::Validate)?;
    let templates = manifests.definitions.templates().count();
    let dormant = manifests.dormant.clone();
    let Loaded { mut snapshot, mut warnings, .. } = settle(manifests, world)?;
    let pods = snapshot.pods.len();
    snapshot.pods.extend(dormant);
    let of_workloads = mullion_planner::workload_warnings(&snapshot).into_iter();
    warnings.extend(of_workloads.map(Diagnostic::from));
    let contents = [
        count(snapshot.pools.len(), "Provisioner"),
        count(templates, "template"),
        count(snapshot.daemon_sets.len(), "DaemonSet"),
        count(pods, "pod"),
    ];
    let (gap, caveat) = match warnings.len() {
        0 => ("", String::new()),
        some => ("\n", format!(", with {}", count(some, "warning"))),
    };
    output::styled(&format!(
        "{}{gap}{GOOD}Valid{GOOD:#}{caveat}: {}.\n",
        report::diagnostics(&warnings),
        contents.join(", ")
    ))?;
    Ok(ExitCode::SUCCESS)
}
