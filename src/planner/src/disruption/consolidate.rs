//! Moves that lower the price: delete, replace, merge and split are all "remove these nodes and place their pods".

use std::collections::{BTreeMap, BTreeSet};

use mullion_model::{CapacityType, Consolidation, DisruptionReason::Underutilized, Price, names};

use super::{Move, Pass, due::BLOCKED};
use crate::{cluster::Seat, pack::Effort};

/// The most nodes that one move removes.
const LARGEST_GROUP: usize = 16;
/// Of nodes that are alike, only this many, the emptiest, start a search for a group that no single move hints at.
const GROUP_SEEDS: usize = 32;
/// A spot node gives way to another only if this many instance types would do and still save enough.
const SPOT_TYPES: usize = 5;

const NOT_WORTH_IT: &str = "Unconsolidatable";

impl<'a> Pass<'_, '_, 'a> {
    pub(super) fn consolidate(&mut self) {
        let has_price = |node: &usize| self.policy(*node).is_some() && self.node(*node).price.is_some();
        let mut candidates: Vec<_> = self.candidates().filter(has_price).collect();
        candidates.sort_by_cached_key(|node| (self.fullness(*node), std::cmp::Reverse(self.node(*node).price)));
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
            if self.cluster.hosts[node].present {
                self.warn(node, code, message);
            }
        }
    }

    /// A merge among nodes that no move has touched, if only a budget stands in its way: a node of it, and what to say.
    fn blocked_merge(&mut self, alike: &[usize]) -> Option<(usize, String)> {
        let index = self.cluster.index;
        let may_go =
            |node: &usize| !self.settled[*node] && self.restraints.against(index, &[*node], Underutilized).is_none();
        if !alike.iter().all(may_go) {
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

    fn policy(&self, node: usize) -> Option<&'a Consolidation> {
        self.pool(node)?.1.disruption.consolidation.as_ref()
    }

    pub(super) fn opt_out(&self, node: usize) -> Option<String> {
        self.node(node).do_not_consolidate.then(|| format!("it has the annotation {}", names::DO_NOT_CONSOLIDATE))
    }

    /// What keeps a node from consolidation but not from other moves.
    fn hesitation(&self, node: usize) -> Option<String> {
        let policy = &self.pool(node)?.1.disruption;
        let quiet = policy.empty_after.filter(|_| self.is_empty(node)).unwrap_or(self.policy(node)?.quiet_period);
        let is_recent = self.cluster.index.snapshot.now.duration_since(self.node(node).quiet_since) < quiet;
        self.opt_out(node)
            .or_else(|| self.last_pod_stopping(node))
            .or_else(|| self.node(node).receiving.then(|| "a move is bringing pods to it".to_owned()))
            .or_else(|| is_recent.then(|| format!("its pods changed within the quiet period of {quiet:#}")))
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
                if self.restraints.against(index, &group, Underutilized).is_some() {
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
        let pods = if chosen.evictions == 1 { "1 pod moves".into() } else { format!("{} pods move", chosen.evictions) };
        let message = match chosen.launched.is_empty() {
            true => format!("{pods} to nodes that stay"),
            false => format!("{pods}, and the price falls from ${:.3} to ${:.3} an hour", chosen.before, chosen.after),
        };
        self.keep(Underutilized, message, chosen);
        None
    }

    /// Applies the removal of some nodes if it is worth making, with what it gains beyond the least that it must.
    /// Otherwise says why not, if it came close.
    fn appraise(&mut self, nodes: &[usize]) -> Result<(Move, Price), Option<String>> {
        let policy = self.policy(nodes[0]).ok_or(None)?;
        let looks_wasteful = nodes.len() == 1 && self.fullness(nodes[0]) < 500;
        let mut chosen = self.try_removing(nodes, Effort::Quick, looks_wasteful)?;
        let (saving, before) = (chosen.saving().micros(), chosen.before.micros());
        let threshold = (before * i64::from(policy.min_saving_percent) + 99) / 100;
        let overlap = i128::from(chosen.after.micros()) * policy.overlap.as_millis();
        let payback =
            (overlap as u128).div_ceil(policy.payback.as_millis().max(1) as u128).min(i64::MAX as u128) as i64;
        let gain = saving - threshold.max(payback).max(1);
        // A dearer fallback lowers the saving and raises the cost of the overlap, so it gets only part of the gain.
        let share = policy.payback.as_millis().max(1);
        let leeway = i128::from(gain.max(0)) * share
            / (share + policy.overlap.as_millis())
            / chosen.launched.len().max(1) as i128;
        chosen.leeway = Some(Price::from_micros(leeway as i64));

        let saves = || {
            format!(
                "the best move would save ${:.3} an hour ({:.1}%)",
                chosen.saving(),
                saving as f64 * 100.0 / before as f64
            )
        };
        let why = if saving <= 0 {
            None
        } else if saving < threshold {
            Some(format!("{}, below the threshold of {}%", saves(), policy.min_saving_percent))
        } else if saving < payback {
            Some(format!(
                "{}, which does not pay for {:#} of overlap within {:#}",
                saves(),
                policy.overlap,
                policy.payback
            ))
        } else if let Some(why) = self
            .paused(&chosen)
            .or_else(|| self.change_of_build(&chosen))
            .or_else(|| self.anchors.against(self.cluster, &chosen))
            .or_else(|| self.loss_of_weight(&chosen))
            .or_else(|| self.narrowness(&chosen))
        {
            Some(format!("{}, but {why}", saves()))
        } else {
            return Ok((chosen, Price::from_micros(gain)));
        };
        self.cluster.undo(chosen.checkpoint);
        Err(why)
    }

    /// A heavy pool that is full has no room for replacements, and would be filled again once they had emptied it.
    fn loss_of_weight(&self, chosen: &Move) -> Option<String> {
        let (index, (pool, own)) = (self.cluster.index, self.pool(chosen.removed[0])?);
        let targets = &index.targets;
        let could_stay = |seat: Seat| {
            let rules = index.required_rules(index.members[seat.member].class);
            targets.offers_in(&rules.mask).any(|offer| targets.pool(offer) == Some(pool))
        };
        let mut hosts =
            chosen.launched.iter().map(|host| (*host, targets.offers.pool(self.cluster.hosts[*host].target)));
        let (_, lighter) =
            hosts.find(|(host, pool)| pool.weight < own.weight && self.cluster.guests(*host).any(could_stay))?;
        Some(format!("it would launch in {}, which has less weight than {}", lighter.name, own.name))
    }

    /// Why a launch would have too little choice among the offers that still save enough.
    fn narrowness(&self, chosen: &Move) -> Option<String> {
        let (cluster, targets) = (&*self.cluster, &self.cluster.index.targets);
        let offers = &targets.offers;
        let is_spot = |node: &usize| {
            self.node(*node).labels.get(names::CAPACITY_TYPE).is_some_and(|it| it == CapacityType::Spot.as_str())
        };
        chosen.launched.iter().find_map(|&host| {
            let offer = cluster.hosts[host].target;
            let swaps_spot =
                offers.site(offer).capacity_type == CapacityType::Spot && chosen.removed.iter().any(is_spot);
            if !swaps_spot && offers.pool(offer).min_values.is_empty() {
                return None;
            }
            let ceiling = offers.list[offer].cost + chosen.leeway?.micros();
            let mut order = cluster.order(&cluster.guests(host).collect::<Vec<_>>(), offer);
            let affordable = offers.list.partition_point(|other| other.cost <= ceiling);
            order.mask = targets.and(&order.mask, &targets.mask(|target| target < affordable));
            let fitting = targets.offers_in(&order.mask).filter(|it| order.need.fits_in(cluster.index.rooms.of(*it)));
            let types: BTreeSet<_> =
                fitting.filter(|it| offers.are_siblings(offer, *it)).map(|it| offers.list[it].model).collect();
            if swaps_spot && types.len() < SPOT_TYPES {
                return Some(format!(
                    "only {} spot types would save enough, and a move needs a choice of {SPOT_TYPES}",
                    types.len()
                ));
            }
            cluster
                .lacking_choice(&order, offer)
                .map(|(key, _)| format!("too few values of {key} would save enough for minValues"))
        })
    }
}
