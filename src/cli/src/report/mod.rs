//! Results as text for people. It is styled, and [`crate::output`] decides whether the styles are seen.

mod breakdown;
mod diagnostics;
mod explain;
mod fleet;
mod html;
mod launches;
mod plan;
mod plan_page;
pub mod simulation;
mod split;
mod status;
mod text;
mod warm_pools;

pub use breakdown::Repacked;
pub use diagnostics::diagnostics;
pub use explain::{Explainer, removed_node};
pub use fleet::{Fleet, Repricing};
pub use plan::plan;
pub use plan_page::plan_page;
pub use split::Split;
pub use status::Status;
pub use text::{count, estimated_as_of, some};
pub use warm_pools::WarmPools;
