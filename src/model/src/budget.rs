//! Limits on how many of a pool's nodes may be disrupted at once.

use jiff::Timestamp;

use crate::{DisruptionReason, Window};

/// A number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// So many.
    Nodes(u32),
    /// This share of the pool, rounded up.
    Percent(u32),
}

impl Allowance {
    /// How many that is in a pool of `nodes`.
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count as usize,
            Self::Percent(percent) => (nodes * percent as usize).div_ceil(100),
        }
    }
}

/// One limit. The default is 10% for every reason, at all times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How many nodes.
    pub allowance: Allowance,
    /// The reasons that it limits; all if empty.
    pub reasons: Vec<DisruptionReason>,
    /// When it is active; always if `None`.
    pub window: Option<Window>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { allowance: Allowance::Percent(10), reasons: Vec::new(), window: None }
    }
}

impl Budget {
    /// What it allows in a pool of `nodes`, or `None` if it does not apply.
    pub fn allowed(&self, reason: DisruptionReason, nodes: usize, now: Timestamp) -> Option<usize> {
        let applies = (self.reasons.is_empty() || self.reasons.contains(&reason))
            && self.window.as_ref().is_none_or(|window| window.is_open(now));
        applies.then(|| self.allowance.of(nodes))
    }
}
