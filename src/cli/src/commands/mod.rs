//! One function for each subcommand.

mod convert;
mod cost;
mod explain;
mod plan;
mod simulate;
mod status;
mod userdata;
mod validate;

use std::process::ExitCode;

use clap::CommandFactory;

pub use convert::convert;
pub use cost::cost;
pub use explain::explain;
pub use plan::plan;
pub use simulate::simulate;
pub use status::status;
pub use userdata::userdata;
pub use validate::validate;

use crate::args::Arguments;
use crate::failure::Outcome;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Outcome {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "mullion", &mut script);
    output::verbatim(script)?;
    Ok(ExitCode::SUCCESS)
}
