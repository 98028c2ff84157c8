//! A pool's rules for removing nodes and for keeping room.

use std::{fmt, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::{Budget, History, Os, PodSpec, Price};

/// Why a node is removed by choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum DisruptionReason {
    /// It runs nothing but DaemonSet and static pods.
    Empty,
    /// It has stayed NotReady.
    Unhealthy,
    /// EC2 has scheduled maintenance for it, or advises moving off it.
    Maintenance,
    /// It has reached its age limit.
    Expired,
    /// It no longer matches its Provisioner, template or image.
    Drifted,
    /// It waits for a reboot.
    RebootRequired,
    /// Its pods can run for less.
    Underutilized,
}

impl fmt::Display for DisruptionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// When a pool's nodes may be removed. The default removes none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DisruptionPolicy {
    /// Remove a node that has been empty this long. With consolidation, its quiet period serves if this is unset.
    pub empty_after: Option<SignedDuration>,
    /// Replace a node of this age.
    pub expire_after: Option<SignedDuration>,
    /// Move pods to cheaper nodes.
    pub consolidation: Option<Consolidation>,
    /// The strictest active budget holds. With none active there is no limit, so lowering supplies the default.
    pub budgets: Vec<Budget>,
    /// Nodes that are gone but still count against budgets, because their pods are not yet Ready elsewhere.
    pub settling: u32,
    /// Replacements whose predecessors are still there. A percentage does not count them.
    pub surplus: u32,
    /// Why no move may launch a replacement at present, such as replacements that failed to join.
    pub paused: Option<String>,
    /// Whether the pause also holds back moves to nodes that stay, because moved pods do not get Ready.
    pub is_stuck: bool,
    /// Replacements whose predecessors are still there, booting ones included. They count against
    /// [`Limits::surge`](crate::Limits::surge).
    pub replacements: u32,
    /// What consolidation must save, in dollars, for each pod that it evicts.
    pub eviction_price: Price,
    /// How the pool's load has behaved. Without it, a saving is taken to last.
    pub history: Option<History>,
    /// Whether a merge may remove more nodes than the budgets allow at once, by draining them in turn.
    pub may_merge_in_stages: bool,
    /// Whether a due node may be drained before it is replaced, if the pool's limits have no room for both.
    pub may_drain_first: bool,
    /// How long pods that must not be evicted may hold a due node once it is closed; for ever if `None`.
    pub longest_hold: Option<SignedDuration>,
    /// What a move does with a workload's only replica.
    pub sole_replicas: SoleReplicas,
    /// Why no Deployment can be restarted, as a clause.
    pub surge_refused: Option<String>,
}

/// What a voluntary move does with a workload's only replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SoleReplicas {
    /// It is evicted like any other pod.
    #[default]
    Evict,
    /// Its Deployment is restarted, so that the new pod is Ready before the old one goes. Failing that, as `Keep`.
    Surge,
    /// Its node is not consolidated.
    Keep,
}

impl DisruptionPolicy {
    /// How many of a pool's `nodes` may be on their way out at once for this reason, those already leaving included.
    pub fn allowed(&self, reason: DisruptionReason, nodes: usize, now: Timestamp) -> usize {
        let nodes = nodes.saturating_sub(self.surplus as usize);
        self.budgets.iter().filter_map(|budget| budget.allowed(reason, nodes, now)).min().unwrap_or(usize::MAX)
    }

    /// How long a node must have been empty before it goes.
    pub fn patience(&self) -> Option<SignedDuration> {
        self.empty_after.or(self.consolidation.as_ref().map(|it| it.quiet_period))
    }

    /// The age limit, if a node that was created at this moment has reached it.
    pub fn reached_age_limit(&self, created: Timestamp, now: Timestamp) -> Option<SignedDuration> {
        self.expire_after.filter(|limit| now.duration_since(created) >= *limit)
    }

    /// When pods stop holding a due node that was closed at this moment.
    pub fn hold_ends(&self, closed_since: Timestamp) -> Option<Timestamp> {
        closed_since.checked_add(self.longest_hold?).ok()
    }

    /// The next moment at which a schedule may change what is allowed.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        self.budgets.iter().filter_map(|budget| budget.window.as_ref()?.next_change(now)).min()
    }
}

/// What a move must achieve to be worth its evictions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consolidation {
    /// The least saving, in percent of the price of the nodes removed.
    pub min_saving_percent: u32,
    /// How long a node must have seen no pod come or go.
    pub quiet_period: SignedDuration,
    /// How long old and new nodes both run during a move.
    pub overlap: SignedDuration,
    /// The saving must pay for that overlap within this time.
    pub payback: SignedDuration,
}

impl Consolidation {
    /// The defaults, which are more patient where a boot takes ten minutes.
    pub fn default_for(os: Os) -> Self {
        let (quiet, overlap) = match os {
            Os::Linux => (5, 2),
            Os::Windows => (30, 10),
        };
        Self {
            min_saving_percent: 5,
            quiet_period: SignedDuration::from_mins(quiet),
            overlap: SignedDuration::from_mins(overlap),
            payback: SignedDuration::from_hours(4),
        }
    }
}

/// Room for pods that do not exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Headroom {
    /// How many.
    pub count: u32,
    /// Their requests and node selector. The planner ties them to the pool, lets them tolerate its taints, and adds
    /// the pod slot and, on Windows, the address.
    pub spec: Arc<PodSpec>,
}
