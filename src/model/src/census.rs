//! Counting a pool's nodes against its disruption budgets.

use jiff::Timestamp;

use crate::{DisruptionPolicy, DisruptionReason, NodeState};

/// A pool's nodes, as its budgets count them. Collect it from the state of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    nodes: usize,
    leaving: usize,
    not_ready: usize,
}

impl Census {
    /// Counts one more node.
    pub fn count(&mut self, state: NodeState) {
        self.nodes += usize::from(state != NodeState::Booting);
        self.leaving += usize::from(state == NodeState::Leaving);
        self.not_ready += usize::from(state == NodeState::NotReady);
    }

    /// Notes that a node, which was counted in this state, begins to leave.
    pub fn disrupt(&mut self, state: NodeState) {
        self.leaving += 1;
        self.not_ready = self.not_ready.saturating_sub(usize::from(state == NodeState::NotReady));
    }

    /// The size of the pool. Booting nodes do not count.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Whether the budgets allow the nodes that are in these states now to go as well.
    pub fn admits(
        mut self,
        going: impl IntoIterator<Item = NodeState>,
        policy: &DisruptionPolicy,
        reason: DisruptionReason,
        now: Timestamp,
    ) -> bool {
        going.into_iter().for_each(|state| self.disrupt(state));
        // Nodes that are down would otherwise use up the very budget that their repair needs.
        let down = if reason == DisruptionReason::Unhealthy { 0 } else { self.not_ready };
        self.leaving + down + policy.settling as usize <= policy.allowed(reason, self.nodes, now)
    }
}

impl FromIterator<NodeState> for Census {
    fn from_iter<I: IntoIterator<Item = NodeState>>(states: I) -> Self {
        let mut census = Self::default();
        states.into_iter().for_each(|state| census.count(state));
        census
    }
}
