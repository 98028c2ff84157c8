//! Results as text for people. It is styled, and [`crate::output`] decides whether the styles are seen.

mod diagnostics;
mod fleet;
mod launches;
mod plan;
pub mod simulation;
mod status;
mod text;
mod warm_pools;

pub use diagnostics::diagnostics;
pub use fleet::{Fleet, Repricing};
pub use plan::plan;
pub use status::Status;
pub use text::{count, some};
pub use warm_pools::WarmPools;
