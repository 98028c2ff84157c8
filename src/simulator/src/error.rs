//! How a run can fail.

use jiff::Timestamp;

/// Why a run could not be finished. Each is a fault of Mullion's.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The controllers do not accept their settings or their cloud.
    #[error("the simulation cannot start: {0}")]
    Setup(String),
    /// The controllers asked for something that is not simulated.
    #[error("the controller took a step that is not simulated: {0}")]
    UnknownStep(String),
    /// The controllers kept acting while no time passed.
    #[error("the controller never came to rest at {0}")]
    Restless(Timestamp),
}
