//! Merges of more nodes than the budgets allow at once. The replacement is launched with the first stage. The other
//! nodes are queued, and each then goes by a move of its own, if its pods still fit on the nodes that stay.

use std::cmp::Reverse;

use mullion_model::{DisruptionReason::Underutilized, NodeState};

use super::{Move, Pass};
use crate::pack::Effort;

impl Pass<'_, '_, '_> {
    /// Whether a merge in this node's pool may have later stages. A pool has one such merge at a time.
    pub(super) fn may_stage(&self, node: usize) -> bool {
        self.pool(node).is_some_and(|(id, pool)| pool.disruption.may_merge_in_stages && !self.is_staging[id])
    }

    /// Finds the nodes of an applied move that have to wait for a later stage. Says whether it can be made that way.
    pub(super) fn divide(&self, chosen: &mut Move) -> bool {
        let index = self.cluster.index;
        if chosen.removed.len() < 2 || self.restraints.against(index, &chosen.removed, Underutilized).is_none() {
            return true;
        }
        let [replacement] = chosen.launched[..] else { return false };
        let brings = |node: usize| {
            self.cluster.guests(replacement).filter(|it| index.members[it.member].node == Some(node)).count()
        };
        let mut nodes = chosen.removed.clone();
        nodes.sort_by_cached_key(|node| Reverse(brings(*node)));
        let mut first = Vec::new();
        for node in nodes {
            first.push(node);
            if self.restraints.against(index, &first, Underutilized).is_some() {
                chosen.later.extend(first.pop());
            }
        }
        !first.is_empty()
    }

    pub(super) fn continue_merges(&mut self) {
        let index = self.cluster.index;
        for node in self.candidates().filter(|node| self.node(*node).queued).collect::<Vec<_>>() {
            let Some((id, pool)) = self.pool(node) else { continue };
            self.settled[node] = true;
            // A PodDisruptionBudget is only waited for, since the stage before may have used it up.
            let is_held = self.restraints.hold(node).is_some() || self.node(node).protected_by().is_some();
            let is_unwanted = pool.disruption.consolidation.is_none() || is_held;
            if is_unwanted || self.opt_out(node).or_else(|| self.sole_replica(node)).is_some() {
                self.dequeued.push(node);
                continue;
            }
            let is_moving = |other: usize| match self.node(other).state {
                NodeState::Booting => self.node(other).receiving,
                state => state == NodeState::Leaving,
            };
            let is_early = pool.disruption.settling > 0 || self.nodes_of(id).any(is_moving);
            let early = || is_early.then(|| "the stage before it is not over".to_owned());
            if let Some(why) = self.restraints.against(index, &[node], Underutilized).or_else(early) {
                self.wait(node, format!("is to be merged into another node, but {why}"));
                continue;
            }
            match self.try_removing(&[node], Effort::Quick, false) {
                Ok(chosen) if chosen.launched.is_empty() && self.hazard(&chosen).is_none() => {
                    self.keep(Underutilized, "the next stage of a merge".into(), chosen);
                }
                outcome => {
                    outcome.into_iter().for_each(|chosen| self.cluster.undo(chosen.checkpoint));
                    self.dequeued.push(node);
                }
            }
        }
    }
}
