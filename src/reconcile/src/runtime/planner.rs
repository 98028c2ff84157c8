//! Where the planner runs.

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::effect::PlanRequest;
use crate::event::{Failure, Outcome};

/// Answers a request without holding up the loop. Tests give one that is slow, or that panics.
pub(crate) type Planner = Arc<dyn Fn(PlanRequest) -> BoxFuture<'static, Outcome> + Send + Sync>;

pub(super) fn on_threads() -> Planner {
    Arc::new(|request| {
        let started = Instant::now();
        let planning = tokio::task::spawn_blocking(move || request.run(|| started.elapsed()));
        planning.map(|joined| joined.unwrap_or(Err(Failure::Planner))).boxed()
    })
}
