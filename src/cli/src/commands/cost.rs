//! `mullion cost`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;

use mullion_model::{Pod, PodKind, Snapshot};

use crate::args::{self, CostFormat};
use crate::failure::Outcome;
use crate::load::{Loaded, load, plan_warning};
use crate::output;
use crate::report::{Repricing, Split};

pub fn cost(args::Cost { by, output, sources, world }: &args::Cost) -> Outcome {
    let Loaded { mut snapshot, market, warnings, .. } = load(&sources.paths, sources.connection()?, world)?;
    Repricing::apply(&mut snapshot, &market);
    let is_planned = snapshot.nodes.is_empty() && !sources.cluster;
    if is_planned {
        launch_planned_nodes(&mut snapshot);
    }
    let warnings = warnings.into_iter().map(plan_warning).chain(mullion_planner::commitment_warnings(&snapshot));
    let split = Split::new(&snapshot, &market, by, is_planned, warnings.collect());
    match output {
        CostFormat::Table => output::styled(&split.table(&market))?,
        CostFormat::Json => output::json(&split)?,
        CostFormat::Csv => {
            output::verbatim(split.csv()?)?;
            output::remark(&split.remarks());
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Puts the pods on the nodes that a plan launches, with the DaemonSets' pods beside them.
fn launch_planned_nodes(snapshot: &mut Snapshot) {
    let (plan, mut places) = (mullion_planner::provision(snapshot), BTreeMap::new());
    for (number, planned) in plan.nodes.iter().enumerate() {
        let node = Arc::new(planned.to_node(&format!("planned-{number}")));
        places.extend(planned.pods.iter().map(|pod| (pod, node.name.clone())));
        for set in snapshot.daemon_sets.iter().filter(|set| planned.daemon_sets.contains(&set.id().into())) {
            let (namespace, labels, spec) = (set.namespace.clone(), set.labels.clone(), set.spec.clone());
            let (kind, node) = (PodKind::Daemon, Some(node.name.clone()));
            snapshot.pods.push(Arc::new(Pod { namespace, labels, spec, kind, node, ..Pod::default() }));
        }
        snapshot.nodes.push(node);
    }
    for pod in snapshot.pods.iter_mut().filter(|pod| pod.node.is_none()) {
        Arc::make_mut(pod).node = places.remove(&pod.id());
    }
}
