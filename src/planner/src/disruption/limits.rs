//! Moves in a pool whose limits have no room for a node and its replacement together.

use mullion_model::{DisruptionReason, NodeState};

use super::{Move, Pass};
use crate::pack::Effort;

impl Pass<'_, '_, '_> {
    /// As [`Pass::try_removing`], and then with replacements above the pool's limits, as far as its surge allows.
    pub(super) fn try_with_surge(
        &mut self,
        nodes: &[usize],
        effort: Effort,
        explains: bool,
    ) -> Result<Move, Option<String>> {
        self.try_removing(nodes, effort, explains).or_else(|why| self.surge(nodes, effort).ok_or(why))
    }

    fn surge(&mut self, nodes: &[usize], effort: Effort) -> Option<Move> {
        let (id, pool) = self.pool(nodes[0])?;
        let surge = pool.limits.surge?;
        let size = self.nodes_of(id).count().saturating_sub(pool.disruption.replacements as usize);
        let room = surge.of(size).checked_sub(pool.disruption.replacements as usize + self.launches_in(id))?;
        let going = self.nodes_of(id).filter(|node| !self.cluster.hosts[*node].present || nodes.contains(node));
        let chosen = self.try_without(&going.collect::<Vec<_>>(), nodes, effort)?;
        if chosen.launched.len() > room {
            self.cluster.undo(chosen.checkpoint);
            return None;
        }
        Some(chosen)
    }

    /// A move whose replacements are launched only when the node has gone. Otherwise what stands in the way, if the
    /// limits are the cause.
    pub(super) fn drain_first(&mut self, node: usize, reason: DisruptionReason) -> Result<Move, Option<&'static str>> {
        let (id, pool) = self.pool(node).filter(|(_, pool)| pool.disruption.may_drain_first).ok_or(None)?;
        // Only a replacement that the move itself launched can be seen to ask for a reboot again, which ends a loop.
        let could_loop = reason == DisruptionReason::RebootRequired;
        if self.cluster.ledger.quotas[id].is_empty() || self.awaits_room(node) || could_loop {
            return Err(None);
        }
        let chosen = self.try_without(&[node], &[node], Effort::Thorough).ok_or(None)?;
        let needs_successors = self.restraints.evicted_in_turns(node).next().is_some();
        let surges = self.pods_on(node).any(|pod| self.sole.surges(pod, &pool.disruption));
        if needs_successors || surges || self.node(node).marked {
            self.cluster.undo(chosen.checkpoint);
            return Err(Some("its pods need their new node before it goes, so set limits.surge"));
        }
        Ok(Move { drains_first: true, ..chosen })
    }

    /// Whether the node's pool has limits that another move may have filled, and that will soon have room again.
    pub(super) fn awaits_room(&self, node: usize) -> bool {
        let is_moving = |it: usize| !self.cluster.hosts[it].present || self.node(it).state == NodeState::Booting;
        let limited = self.pool(node).filter(|(id, _)| !self.cluster.ledger.quotas[*id].is_empty());
        limited.is_some_and(|(id, _)| self.nodes_of(id).any(is_moving))
    }

    /// Tries a removal as if the `going` nodes no longer counted against their limits.
    fn try_without(&mut self, going: &[usize], nodes: &[usize], effort: Effort) -> Option<Move> {
        let checkpoint = self.cluster.checkpoint();
        going.iter().for_each(|node| self.cluster.count_against_limits(*node, -1));
        let Ok(chosen) = self.try_removing(nodes, effort, false) else {
            self.cluster.undo(checkpoint);
            return None;
        };
        going.iter().for_each(|node| self.cluster.count_against_limits(*node, 1));
        Some(Move { checkpoint, ..chosen })
    }

    /// How many nodes the moves of this pass launch in a pool.
    fn launches_in(&self, pool: usize) -> usize {
        let launched = self.moves.iter().flat_map(|(.., chosen)| &chosen.launched);
        launched.filter(|host| self.cluster.index.targets.pool(self.cluster.hosts[**host].target) == Some(pool)).count()
    }
}
