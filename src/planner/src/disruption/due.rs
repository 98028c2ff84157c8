//! Nodes that are to go whatever that saves: empty, expired, drifted or otherwise due for replacement.

use jiff::Timestamp;
use mullion_model::{DisruptionReason as Reason, NodeState, Pod, PodKind, Shape, names};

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
        empty.sort_by_key(|node| (self.cluster.guests(*node).count(), std::cmp::Reverse(self.node(*node).price)));
        for id in empty {
            let (node, Some((_, pool))) = (self.node(id), self.pool(id)) else { continue };
            let consolidation = pool.disruption.consolidation.as_ref();
            let Some(patience) = pool.disruption.empty_after.or(consolidation.map(|it| it.quiet_period)) else {
                continue;
            };
            if self.settled[id] || node.receiving || now.duration_since(node.quiet_since) < patience {
                continue;
            }
            if let Some(stopping) = self.last_pod_stopping(id) {
                self.settled[id] = self.due(id).is_none();
                self.warn(id, BLOCKED, format!("would be empty, but {stopping}"));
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
                    self.warn(id, BLOCKED, format!("is empty, but {objection}"));
                }
                None => self.keep(Reason::Empty, format!("empty for at least {patience:#}"), chosen),
            }
        }
    }

    /// Why a node is to be replaced.
    pub(super) fn due(&self, id: usize) -> Option<(Reason, String)> {
        let (node, (_, pool)) = (self.node(id), self.pool(id)?);
        let age = self.cluster.index.snapshot.now.duration_since(node.created);
        let expiry = pool.disruption.expire_after.filter(|limit| age >= *limit);
        let expired = expiry.map(|limit| (Reason::Expired, format!("older than its limit of {limit:#}")));
        let requested = node.replacement.as_ref().map(|it| (it.reason, it.message.clone()));
        // A node may be due for two reasons, and a budget closed to one should not hold up the other.
        let reasons = requested.into_iter().chain(expired);
        reasons
            .min_by_key(|(reason, _)| (self.restraints.against(self.cluster.index, &[id], *reason).is_some(), *reason))
    }

    pub(super) fn replace_due_nodes(&mut self) {
        let index = self.cluster.index;
        let is_there = |node: &usize| {
            matches!(self.node(*node).state, NodeState::Ready | NodeState::NotReady) && !self.settled[*node]
        };
        let order = |node: usize| Some((self.due(node)?.0, !self.is_empty(node), self.node(node).created, node));
        let mut due: Vec<(Reason, bool, Timestamp, usize)> =
            (0..self.settled.len()).filter(is_there).filter_map(order).collect();
        due.sort_unstable();
        for (.., node) in due {
            let Some((reason, message)) = self.due(node) else { continue };
            let objection =
                self.restraints.against(index, &[node], reason).or_else(|| self.replace(node, reason, &message).err());
            if let Some(objection) = objection {
                self.warn(node, BLOCKED, format!("is due for replacement ({reason}: {message}), but {objection}"));
            }
            self.settled[node] = true;
        }
    }

    fn replace(&mut self, node: usize, reason: Reason, message: &str) -> Result<(), String> {
        let chosen = self.try_removing(&[node], Effort::Thorough, true).map_err(Option::unwrap_or_default)?;
        let build = self.node(node).labels.get(names::WINDOWS_BUILD);
        let has_build = |shape: &Shape| shape.platform.windows_build.as_deref() == build.map(String::as_str);
        // Otherwise the change of build is the very thing that was asked for.
        let keeps_build = self.pool(node).is_some_and(|(_, pool)| pool.shapes.iter().any(has_build));
        if let Some(why) = self.paused(&chosen).or_else(|| self.change_of_build(&chosen).filter(|_| keeps_build)) {
            self.cluster.undo(chosen.checkpoint);
            return Err(why);
        }
        self.keep(reason, message.to_owned(), chosen);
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
