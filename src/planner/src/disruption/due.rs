//! Nodes that are to go whatever that saves: empty, expired, drifted or otherwise due for replacement.

use jiff::Timestamp;
use mullion_model::{Closure, DisruptionReason as Reason, NodeState, Pod, PodKind, Shape, names};

use super::Pass;
use crate::pack::Effort;

pub(super) const BLOCKED: &str = "DisruptionBlocked";

impl Pass<'_, '_, '_> {
    /// Whether a node runs no pod that would need another. It may still hold headroom.
    pub(super) fn is_empty(&self, node: usize) -> bool {
        self.cluster.guests(node).all(|seat| self.cluster.index.is_headroom(seat.member))
    }

    /// Names a workload pod that is still stopping on a node that has no other. Its successor may well come back there.
    pub(super) fn last_pod_stopping(&self, node: usize) -> Option<String> {
        let pods = self.cluster.hosts[node].seats.iter().map(|seat| self.cluster.index.members[seat.member].pod);
        let stopping = pods.filter(|pod| pod.terminating && pod.kind == PodKind::Workload).map(Pod::id).min()?;
        self.is_empty(node).then(|| format!("pod {stopping} is still terminating"))
    }

    pub(super) fn remove_empty_nodes(&mut self) {
        let (index, now) = (self.cluster.index, self.cluster.index.snapshot.now);
        let mut empty: Vec<_> = self.candidates().filter(|node| self.is_empty(*node)).collect();
        // It is not worth keeping, stopped or running.
        empty.retain(|node| self.node(*node).closed_since.is_none() || self.due(*node).is_none());
        empty.sort_by_key(|node| (self.cluster.guests(*node).count(), std::cmp::Reverse(self.node(*node).price)));
        for id in empty {
            let (node, Some((_, pool))) = (self.node(id), self.pool(id)) else { continue };
            let consolidation = pool.disruption.consolidation.as_ref();
            let Some(patience) = pool.disruption.patience() else { continue };
            if self.settled[id] || node.receiving || now.duration_since(node.quiet_since) < patience {
                continue;
            }
            if let Some(stopping) = self.last_pod_stopping(id) {
                self.settled[id] = self.due(id).is_none();
                self.wait(id, format!("would be empty, but {stopping}"));
                continue;
            }
            let Ok(chosen) = self.try_removing(&[id], Effort::Quick, false) else { continue };
            let objection =
                self.restraints.against(index, &[id], Reason::Empty).or_else(|| consolidation.and(self.opt_out(id)));
            match objection {
                // It holds headroom that has no other place.
                _ if !chosen.launched.is_empty() => self.cluster.undo(chosen.checkpoint),
                Some(objection) => {
                    self.cluster.undo(chosen.checkpoint);
                    self.settled[id] = self.due(id).is_none();
                    self.wait(id, format!("is empty, but {objection}"));
                }
                None => self.keep(Reason::Empty, format!("empty for at least {patience:#}"), chosen),
            }
        }
    }

    /// Why a node is to be replaced.
    pub(super) fn due(&self, id: usize) -> Option<(Reason, String)> {
        let node = self.node(id);
        let marked = node.marked.then(|| (Reason::Drifted, format!("it has the annotation {}", names::REPLACE)));
        let Some((_, pool)) = self.pool(id) else { return marked.filter(|_| node.pool.is_none()) };
        let expiry = pool.disruption.reached_age_limit(node.created, self.cluster.index.snapshot.now);
        let expired = expiry.map(|limit| (Reason::Expired, format!("older than its limit of {limit:#}")));
        let requested = node.replacement.as_ref().map(|it| (it.reason, it.message.clone()));
        // A node may be due for two reasons, and a budget closed to one should not hold up the other.
        let reasons = requested.into_iter().chain(expired).chain(marked);
        reasons
            .min_by_key(|(reason, _)| (self.restraints.against(self.cluster.index, &[id], *reason).is_some(), *reason))
    }

    pub(super) fn replace_due_nodes(&mut self) {
        let index = self.cluster.index;
        let is_there = |node: &usize| {
            matches!(self.node(*node).state, NodeState::Ready | NodeState::NotReady) && !self.settled[*node]
        };
        // The pods of a node that is not ours are all that there is to replace.
        let has_work = |node: &usize| self.pool(*node).is_some() || self.pods_on(*node).any(|pod| !pod.ignores_drain());
        let order = |node: usize| {
            let is_held = self.restraints.hold(node).is_some();
            Some((self.due(node)?.0, is_held, !self.is_empty(node), self.node(node).created, node))
        };
        let mut due: Vec<(Reason, bool, bool, Timestamp, usize)> =
            (0..self.settled.len()).filter(is_there).filter(has_work).filter_map(order).collect();
        due.sort_unstable();
        for (.., node) in due {
            let Some((reason, message)) = self.due(node) else { continue };
            self.settled[node] = true;
            let blocked = |objection: &str| format!("is due for replacement ({reason}: {message}), but {objection}");
            let closure = self.close(node, reason).unwrap_or_default();
            match self.restraints.against(index, &[node], reason) {
                Some(objection) if self.restraints.is_stuck(node) => self.warn(node, BLOCKED, blocked(&objection)),
                Some(objection) => self.wait(node, blocked(&objection) + &closure),
                None => match self.replace(node, reason, &message) {
                    Ok(()) => {}
                    Err(objection) if self.awaits_room(node) => self.wait(node, blocked(&objection)),
                    Err(objection) => self.warn(node, BLOCKED, blocked(&objection)),
                },
            }
        }
        let goes =
            |node: &str| self.moves.iter().flat_map(|(.., it)| &it.removed).any(|it| &*self.node(*it).name == node);
        self.closures = self.closures.iter().filter(|closure| !goes(&closure.node)).cloned().collect();
    }

    /// Closes a due node that a pod holds, so that no further such pod comes. Returns what is to be said of that.
    fn close(&mut self, id: usize, reason: Reason) -> Option<String> {
        let (index, node, pool) = (self.cluster.index, self.node(id), self.pool(id).map(|(_, pool)| pool));
        if node.closed_since.is_none() {
            // New pods would have nowhere to go.
            let is_paused = pool.is_some_and(|pool| pool.not_ready.is_some() || pool.disruption.paused.is_some());
            if self.restraints.hold(id).is_none() || node.do_not_disrupt || is_paused {
                return None;
            }
            if let Some(why) = self.restraints.node_budget(index, &[id], reason) {
                return Some(format!(". It is not closed to new pods yet: {why}"));
            }
            self.restraints.close(index, id);
        }
        (!node.do_not_disrupt).then(|| self.closures.push(Closure::new(node.name.clone(), reason)))?;
        let ends = pool.and_then(|pool| pool.disruption.hold_ends(node.closed_since.unwrap_or(index.snapshot.now)));
        let latest = ends.map(|ends| format!(", or at {ends:.0}")).unwrap_or_default();
        self.restraints
            .hold(id)
            .map(|_| format!(". It is closed to new pods, and goes when such pods have ended{latest}"))
    }

    fn replace(&mut self, node: usize, reason: Reason, message: &str) -> Result<(), String> {
        let chosen = self.try_with_surge(&[node], Effort::Thorough, true).or_else(|why| {
            let why = why.unwrap_or_default();
            self.drain_first(node, reason)
                .map_err(|advice| advice.map_or(why.clone(), |advice| format!("{why}; {advice}")))
        })?;
        let build = self.node(node).labels.get(names::WINDOWS_BUILD);
        let has_build = |shape: &Shape| shape.platform.windows_build.as_deref() == build.map(String::as_str);
        // Otherwise the change of build is the very thing that was asked for.
        let keeps_build = self.pool(node).is_none_or(|(_, pool)| pool.shapes.iter().any(has_build));
        if let Some(why) = self.paused(&chosen).or_else(|| self.change_of_build(&chosen).filter(|_| keeps_build)) {
            self.cluster.undo(chosen.checkpoint);
            return Err(why);
        }
        let order = if chosen.drains_first { "; it is drained first, because its pool is at a limit" } else { "" };
        self.keep(reason, format!("{message}{order}"), chosen);
        Ok(())
    }

    /// Why a pool that the move takes from or launches in allows no replacements at present.
    pub(super) fn paused(&self, chosen: &super::Move) -> Option<String> {
        let targets = &self.cluster.index.targets;
        let hosts = chosen.launched.iter().chain(&chosen.removed);
        let mut pools = hosts
            .filter_map(|host| targets.pool(self.cluster.hosts[*host].target))
            .map(|pool| targets.offers.pools[pool])
            .filter(|pool| !chosen.launched.is_empty() || (pool.disruption.is_stuck && chosen.evictions > 0));
        pools.find_map(|pool| {
            Some(format!("replacements in {} are paused: {}", pool.name, pool.disruption.paused.as_ref()?))
        })
    }
}
