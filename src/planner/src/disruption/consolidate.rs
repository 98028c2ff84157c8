//! Moves that lower the price: delete, replace, merge and split are all "remove these nodes and place their pods".

use std::collections::BTreeMap;

use mullion_model::{Consolidation, DisruptionReason::Underutilized, Price, SoleReplicas, names};

use super::{Move, Pass, due::BLOCKED};
use crate::output::Purpose;

/// The most nodes that one move removes.
const LARGEST_GROUP: usize = 16;
/// Of nodes that are alike, only this many, the emptiest, start a search for a group that no single move hints at.
const GROUP_SEEDS: usize = 32;
const NOT_WORTH_IT: &str = "Unconsolidatable";

impl<'a> Pass<'_, '_, 'a> {
    pub(super) fn consolidate(&mut self, purpose: Purpose) {
        let has_price = |node: &usize| self.policy(*node).is_some() && self.node(*node).price.is_some();
        let mut candidates: Vec<_> = self.candidates().filter(has_price).collect();
        // Prepaid nodes come last, so that they are filled and not replaced by their like.
        candidates.sort_by_cached_key(|node| {
            (
                self.cluster.prepaid_of_host(*node) > Price::ZERO,
                self.fullness(*node),
                std::cmp::Reverse(self.node(*node).price),
            )
        });
        // Only a person who asks needs to hear what a node would save once it has been quiet for long enough.
        candidates.retain(|node| purpose == Purpose::Show || self.restlessness(*node).is_none());
        let (free, held): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|node| !self.restraints.is_protected(*node) && self.hesitation(*node).is_none());

        // Pods pinned to their zones merge only within a zone, so try those groups as well as the wider ones.
        let (by_build, by_zone) =
            (self.alike(&free, &[names::WINDOWS_BUILD]), self.alike(&free, &[names::WINDOWS_BUILD, names::ZONE]));
        let mut misses = Vec::new();
        for &node in &free {
            let Some(alike) = by_build.iter().find(|group| group.contains(&node)).filter(|_| !self.settled[node])
            else {
                continue;
            };
            let searches = alike.iter().take(GROUP_SEEDS).position(|other| *other == node);
            misses.extend(self.best_move_from(node, alike, searches).map(|miss| (node, miss)));
        }
        for alike in by_zone.iter().filter(|group| !by_build.contains(group)) {
            for (position, &node) in alike.iter().take(GROUP_SEEDS).enumerate().step_by(2) {
                if !self.settled[node] {
                    self.best_move_from(node, alike, Some(position));
                }
            }
        }
        for node in held {
            if !self.settled[node] {
                misses.extend(self.best_move_from(node, &[], None).map(|miss| (node, miss)));
            }
        }
        for alike in &by_build {
            if let Some((node, why)) = self.blocked_merge(alike) {
                misses.retain(|(other, _)| *other != node);
                misses.push((node, (BLOCKED, why)));
            }
        }
        for (node, (code, message)) in misses {
            match code {
                _ if !self.cluster.hosts[node].present => {}
                BLOCKED => self.wait(node, message),
                _ => self.warn(node, code, message),
            }
        }
    }

    /// A merge among nodes that no move has touched, if only a budget stands in its way: a node of it, and what to say.
    fn blocked_merge(&mut self, alike: &[usize]) -> Option<(usize, String)> {
        let index = self.cluster.index;
        let may_go =
            |node: &usize| !self.settled[*node] && self.restraints.against(index, &[*node], Underutilized).is_none();
        if !alike.iter().all(may_go) || alike.first().is_some_and(|node| self.may_stage(*node)) {
            return None;
        }
        let sizes = std::iter::successors(Some(alike.len().min(LARGEST_GROUP)), |size| Some(size / 2));
        sizes.take_while(|size| *size > 1).find_map(|size| {
            let objection = self.restraints.against(index, &alike[..size], Underutilized)?;
            let (chosen, _) = self.appraise(&alike[..size]).ok()?;
            self.cluster.undo(chosen.checkpoint);
            let saving = chosen.saving();
            Some((
                alike[0],
                format!("merging it with {} more would save ${saving:.3} an hour, but {objection}", size - 1),
            ))
        })
    }

    pub(super) fn policy(&self, node: usize) -> Option<&'a Consolidation> {
        self.pool(node)?.1.disruption.consolidation.as_ref()
    }

    pub(super) fn opt_out(&self, node: usize) -> Option<String> {
        self.node(node).do_not_consolidate.then(|| format!("it has the annotation {}", names::DO_NOT_CONSOLIDATE))
    }

    pub(super) fn sole_replica(&self, node: usize) -> Option<String> {
        let policy = Some(&self.pool(node)?.1.disruption).filter(|it| it.sole_replicas != SoleReplicas::Evict)?;
        self.pods_on(node).filter_map(|pod| self.sole.objection(pod, policy)).min()
    }

    /// What keeps a node from consolidation but not from other moves.
    fn hesitation(&self, node: usize) -> Option<String> {
        self.opt_out(node)
            .or_else(|| self.sole_replica(node))
            .or_else(|| self.last_pod_stopping(node))
            .or_else(|| self.node(node).receiving.then(|| "a move is bringing pods to it".to_owned()))
            .or_else(|| self.restlessness(node))
    }

    fn restlessness(&self, node: usize) -> Option<String> {
        let policy = &self.pool(node)?.1.disruption;
        let quiet = policy.empty_after.filter(|_| self.is_empty(node)).unwrap_or(self.policy(node)?.quiet_period);
        let is_recent = self.cluster.index.snapshot.now.duration_since(self.node(node).quiet_since) < quiet;
        is_recent.then(|| format!("its pods changed within the quiet period of {quiet:#}"))
    }

    /// Groups nodes by pool and labels, keeping their order.
    fn alike(&self, nodes: &[usize], keys: &[&str]) -> Vec<Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &node in nodes {
            let labels: Vec<_> = keys.iter().map(|key| self.node(node).labels.get(*key)).collect();
            groups.entry((&self.node(node).pool, labels)).or_default().push(node);
        }
        groups.into_values().collect()
    }

    /// Tries `node` alone and with ever more of the `alike` nodes after it, and keeps the move that gains most.
    ///
    /// A group is tried while growing pays, or blindly if its size divides `searches`, the node's position. That
    /// covers each node once per size. Returns what is to be said about a move that was not made.
    fn best_move_from(
        &mut self,
        node: usize,
        alike: &[usize],
        searches: Option<usize>,
    ) -> Option<(&'static str, String)> {
        let index = self.cluster.index;
        let (mut best, mut miss) = (None, None);
        match self.appraise(&[node]) {
            Ok((chosen, gain)) => {
                self.cluster.undo(chosen.checkpoint);
                let objection =
                    self.restraints.against(index, &[node], Underutilized).or_else(|| self.hesitation(node));
                if let Some(objection) = objection {
                    return Some((
                        BLOCKED,
                        format!("removing it would save ${:.3} an hour, but {objection}", chosen.saving()),
                    ));
                }
                best = Some((gain, 1));
            }
            Err(why) => miss = why.map(|why| (NOT_WORTH_IT, why)),
        }

        let mut group = vec![node];
        let mut others = alike.iter().copied().skip_while(|other| *other != node).skip(1);
        while group.len() < LARGEST_GROUP {
            let size = group.len();
            let is_growing = best.is_some_and(|(_, best_size)| best_size * 2 >= size);
            if !is_growing && searches.is_none_or(|position| position % (2 * size) != 0) {
                break;
            }
            for other in others.by_ref().filter(|other| !self.settled[*other]).take(size) {
                group.push(other);
                let together = if self.may_stage(node) { &group[group.len() - 1..] } else { &group };
                if self.restraints.against(index, together, Underutilized).is_some() {
                    group.pop();
                }
            }
            if group.len() == size {
                break;
            }
            if let Ok((chosen, gain)) = self.appraise(&group) {
                self.cluster.undo(chosen.checkpoint);
                if best.is_none_or(|(most, _)| gain > most) {
                    best = Some((gain, group.len()));
                }
            }
        }
        let Some(Ok((chosen, _))) = best.map(|(_, size)| self.appraise(&group[..size])) else { return miss };
        self.keep_consolidation(chosen);
        None
    }

    fn keep_consolidation(&mut self, chosen: Move) {
        let pods = if chosen.evictions == 1 { "1 pod moves".into() } else { format!("{} pods move", chosen.evictions) };
        let message = match chosen.launched.is_empty() {
            true => format!("{pods} to nodes that stay"),
            false => format!("{pods}, and the price falls from ${:.3} to ${:.3} an hour", chosen.before, chosen.after),
        };
        let stages = match chosen.later.is_empty() {
            true => String::new(),
            false => {
                format!("; the nodes are drained in stages, {} at first", chosen.removed.len() - chosen.later.len())
            }
        };
        self.keep(Underutilized, message + &stages, chosen);
    }
}
