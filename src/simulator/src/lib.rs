//! Mullion's controllers on virtual time. This is a second runtime for them, and it holds no policy of its own.
//!
//! `runtime` passes events and effects between the controllers and the `world`, and `executor` takes each step there.
//! The world has a cloud, kubelets, a scheduler and workload controllers, and knows nothing of Mullion's plans.
//! It writes a `History`, from which all results are worked out.

mod error;
mod executor;
mod results;
mod runtime;
mod scenario;
mod time;
mod world;

pub use error::Error;
pub use results::{Bill, Figures, History, Sample, Summary, Timeline, Unplaced, Usage, Waits};
pub use runtime::simulate;
pub use scenario::{Assumptions, ByOs, DEFAULT_START, Scenario};
