//! Why a command did not do its job, and the exit status that says so.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use mullion_api::manifest::{Diagnostic, Diagnostics};

use crate::cluster::ClusterError;
use crate::{output, report};

const INVALID_INPUT: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// A plan was printed, but some pods stay unplaced.
pub const UNPLACED: u8 = 3;

pub type Outcome<T = ExitCode> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the input has {}", report::count(.0.len(), "error"))]
    Invalid(Vec<Diagnostic>),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("cannot write the output: {0}")]
    Write(#[from] io::Error),
    #[error("cannot write {path}: {1}", path = .0.display())]
    WriteFile(PathBuf, io::Error),
    #[error(transparent)]
    Simulation(#[from] mullion_simulator::Error),
}

impl Failure {
    /// Input that is wrong as a whole.
    pub fn invalid(message: impl ToString) -> Self {
        Self::Invalid(vec![Diagnostic::error(None, message.to_string())])
    }

    /// The warnings, unless there are errors. Those are put in the order of their files' lines.
    pub fn unless_valid(diagnostics: Diagnostics) -> Outcome<Vec<Diagnostic>> {
        let Diagnostics { mut errors, warnings, .. } = diagnostics;
        errors.sort_by_key(|error| {
            (error.location.is_none(), error.location.as_ref().map(|at| (at.file.clone(), at.line)))
        });
        if errors.is_empty() { Ok(warnings) } else { Err(Self::Invalid(errors)) }
    }

    pub fn report(self) -> ExitCode {
        match &self {
            Self::Invalid(errors) if errors.len() > 1 => {
                output::remark(&format!("{}\n{self}\n", report::diagnostics(errors)));
            }
            Self::Invalid(errors) => output::remark(&report::diagnostics(errors)),
            _ => output::remark(&report::diagnostics(&[Diagnostic::error(None, self.to_string())])),
        }
        ExitCode::from(if matches!(self, Self::Usage(_)) { WRONG_USAGE } else { INVALID_INPUT })
    }
}
