//! `mullion`: what the controller would do, worked out from files or from a cluster that is only read.

mod args;
mod cluster;
mod commands;
mod failure;
mod file;
mod load;
mod output;
mod report;

use std::process::ExitCode;

use clap::Parser;

use args::{Arguments, Command};

// A run is mostly small allocations, and a large one takes a quarter less time than with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Plan(arguments) => commands::plan(&arguments),
        Command::Simulate(arguments) => commands::simulate(&arguments),
        Command::Status(arguments) => commands::status(&arguments),
        Command::Cost(arguments) => commands::cost(&arguments),
        Command::Explain(arguments) => commands::explain(&arguments),
        Command::Validate(arguments) => commands::validate(&arguments),
        Command::Convert(arguments) => commands::convert(&arguments),
        Command::Userdata(arguments) => commands::userdata(&arguments),
        Command::Completions { shell } => commands::completions(shell),
    };
    outcome.unwrap_or_else(|failure| failure.report())
}
