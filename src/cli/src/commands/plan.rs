//! `mullion plan`.

use std::io::Write;
use std::process::ExitCode;

use mullion_model::{Os, Plan, Snapshot, Warning};
use serde::Serialize;

use crate::args::{self, Format};
use crate::failure::{Outcome, UNPLACED};
use crate::load::{Loaded, load, plan_warning};
use crate::report::{self, Fleet, Repacked, Repricing, WarmPools};
use crate::{file, output};

/// The JSON of a plan, with what only the command line knows.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    #[serde(flatten)]
    plan: &'a Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    prices_estimated_as_of: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fleet: Option<&'a Fleet>,
    #[serde(skip_serializing_if = "WarmPools::is_empty")]
    warm_pools: WarmPools,
}

pub fn plan(arguments: &args::Plan) -> Outcome {
    let args::Plan { output, report, sources, world } = arguments;
    let (paths, connection) = (&sources.paths, sources.connection()?);
    report.iter().try_for_each(|path| file::check(path, paths.iter(), world))?;
    let Loaded { mut snapshot, market, warnings, .. } = load(paths, connection, world)?;
    let repricing = Repricing::apply(&mut snapshot, &market);
    let has_pool_nodes = snapshot.nodes.iter().any(|node| node.pool.is_some());
    let (mut plan, fresh) = std::thread::scope(|scope| {
        let fresh = has_pool_nodes.then(|| scope.spawn(|| Repacked::new(&snapshot)));
        let plan = mullion_planner::plan(&snapshot);
        (plan, fresh.map(|fresh| fresh.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    });
    plan.warnings.extend(warnings.into_iter().map(plan_warning));
    plan.warnings.extend(no_daemon_set(&plan, &snapshot).filter(|_| !sources.cluster));
    plan.warnings.sort();
    plan.warnings.dedup();
    let fleet = Fleet::new(&snapshot, &market, fresh.as_ref(), &repricing);
    if let Some(path) = report {
        file::write(path, |file| file.write_all(report::plan_page(&plan, fleet.as_ref(), &market).as_bytes()))?;
    }
    match output {
        Format::Table => output::styled(&report::plan(&plan, &snapshot, fleet.as_ref(), &market))?,
        Format::Json => {
            output::json(&Document {
                plan: &plan,
                prices_estimated_as_of: report::estimated_as_of(&market),
                fleet: fleet.as_ref(),
                warm_pools: WarmPools::new(&snapshot, &plan),
            })?;
        }
    }
    let status = if plan.unplaced.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(UNPLACED) };
    // The process is about to end, and freeing every pod one by one takes a noticeable share of a run.
    std::mem::forget((snapshot, market, plan, fresh));
    Ok(status)
}

/// On Windows the same agents run as services, within the reservations.
fn no_daemon_set(plan: &Plan, snapshot: &Snapshot) -> Option<Warning> {
    let mut launches = plan.nodes.iter().chain(plan.disruptions.iter().flat_map(|it| &it.launch));
    let is_said = plan.warnings.iter().any(|warning| warning.code == "MissingDaemonSet");
    let message = "the input has no DaemonSet, while a real Linux node runs at least aws-node and kube-proxy, so these \
                   nodes may be too small; add the output of `kubectl get daemonsets -A -o yaml`";
    (snapshot.daemon_sets.is_empty() && !is_said && launches.any(|node| node.platform.os == Os::Linux))
        .then(|| Warning::new("Input", "NoDaemonSets", message))
}
