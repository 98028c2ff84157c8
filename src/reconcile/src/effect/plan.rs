//! Asking the planner. A panic in it costs the pods that cause it their plan, and nothing else.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use mullion_model::{Plan, Pod, Snapshot, Unplaced, UnplacedReason};
use tracing::error;

use crate::event::{Failure, Outcome, Planned, Reply};

/// Bounds the search for the pods that make the planner panic.
const MOST_TRIES: usize = 64;
const FAILED_ON_POD: &str = "the planner failed on this pod, which is a bug in Mullion: see the controller's log";

/// What the planner is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Pass {
    /// The nodes to launch.
    Provision,
    /// The moves to start.
    Disrupt,
    /// Those, and the warnings about workloads.
    DisruptAndWarn,
    /// The spares of the warm pools.
    Spares,
    /// Everything, for showing only.
    DryRun,
}

impl Pass {
    pub(crate) fn plan(self, snapshot: &Snapshot) -> Plan {
        match self {
            Self::Provision => mullion_planner::provision(snapshot),
            Self::Disrupt => mullion_planner::disrupt(snapshot),
            Self::DisruptAndWarn => {
                let mut plan = mullion_planner::disrupt(snapshot);
                plan.warnings.extend(mullion_planner::workload_warnings(snapshot));
                plan
            }
            Self::Spares => mullion_planner::spares(snapshot),
            Self::DryRun => mullion_planner::plan(snapshot),
        }
    }
}

/// A question for the planner.
#[derive(Debug)]
#[non_exhaustive]
pub struct PlanRequest {
    /// What is asked.
    pub pass: Pass,
    /// The cluster.
    pub snapshot: Snapshot,
}

impl PlanRequest {
    /// Runs the planner on this thread. `elapsed` is called afterwards, for the time to report.
    pub fn run(self, elapsed: impl FnOnce() -> Duration) -> Outcome {
        let planned = self.run_with(Pass::plan)?;
        Ok(Reply::Planned(Arc::new(planned), elapsed()))
    }

    pub(crate) fn run_with(self, planner: impl Fn(Pass, &Snapshot) -> Plan) -> Result<Planned, Failure> {
        let Self { pass, snapshot } = self;
        let try_plan = |snapshot: &Snapshot| catch_unwind(AssertUnwindSafe(|| planner(pass, snapshot))).ok();
        let plan = try_plan(&snapshot).or_else(|| {
            // Moves can wait, and must not be planned as if pending pods did not exist.
            (pass == Pass::Provision).then(|| plan_around_culprits(&snapshot, try_plan))?
        });
        Ok(Planned { plan: plan.ok_or(Failure::Planner)?, snapshot })
    }
}

/// Adds the pending pods to the plan by halves, equal pods together, and leaves out those that it fails on.
fn plan_around_culprits(snapshot: &Snapshot, try_plan: impl Fn(&Snapshot) -> Option<Plan>) -> Option<Plan> {
    let (mut pending, bound): (Vec<_>, Vec<_>) = snapshot.pods.iter().cloned().partition(|pod| pod.node.is_none());
    pending.sort_by(|a, b| a.spec.cmp(&b.spec));
    let groups: Vec<&[Arc<Pod>]> = pending.chunk_by(|a, b| a.spec == b.spec).collect();
    let mut accepted = Snapshot { pods: bound, ..snapshot.clone() };
    let mut plan = try_plan(&accepted)?;
    let mut untried = vec![&groups[..]];
    for _ in 0..MOST_TRIES {
        let Some(part) = untried.pop() else { break };
        let before = accepted.pods.len();
        accepted.pods.extend(part.concat());
        match try_plan(&accepted) {
            Some(larger) => plan = larger,
            None => {
                accepted.pods.truncate(before);
                let (first, second) = part.split_at(part.len() / 2);
                untried.extend([second, first].into_iter().filter(|_| part.len() > 1));
            }
        }
    }
    let planned: HashSet<_> = accepted.pods.iter().map(Arc::as_ptr).collect();
    let left_out: Vec<_> =
        pending.iter().filter(|pod| !planned.contains(&Arc::as_ptr(pod))).map(|it| it.id()).collect();
    error!(pods = left_out.len(), first = left_out.first(), "the planner failed, and has planned without some pods");
    let (reason, message) = (UnplacedReason::Unsupported, Arc::<str>::from(FAILED_ON_POD));
    plan.unplaced.extend(left_out.into_iter().map(|pod| Unplaced { pod, reason, message: message.clone() }));
    Some(plan)
}
