//! `mullion status`.

use std::process::ExitCode;

use crate::args::{self, Format};
use crate::failure::Outcome;
use crate::load::{Loaded, load, plan_warning};
use crate::output;
use crate::report::{Fleet, Repricing, Status};

pub fn status(args::Status { paths, output, connection, world }: &args::Status) -> Outcome {
    let Loaded { mut snapshot, market, warnings, .. } = load(paths, paths.is_empty().then_some(connection), world)?;
    let mut plan = mullion_planner::plan(&snapshot);
    plan.warnings.extend(warnings.into_iter().map(plan_warning));
    let mut status = Status::new(&snapshot, plan, &market);
    let repricing = Repricing::apply(&mut snapshot, &market);
    status.fleet = Fleet::new(&snapshot, &market, None, &repricing);
    match output {
        Format::Table => output::styled(&status.table(&market))?,
        Format::Json => output::json(&status)?,
    }
    Ok(ExitCode::SUCCESS)
}
