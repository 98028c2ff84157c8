//! Whether one consolidation is worth making, and safe.

use std::collections::BTreeSet;

use mullion_model::{CapacityType, Price, names};

use super::{Move, Pass};
use crate::{cluster::Seat, pack::Effort, regroup::make_roomy};

/// A spot node gives way to another only if this many instance types would do and still save enough.
const SPOT_TYPES: usize = 5;

impl Pass<'_, '_, '_> {
    /// Applies the removal of some nodes if it is worth making, with what it gains beyond the least that it must.
    /// Otherwise says why not, if it came close.
    pub(super) fn appraise(&mut self, nodes: &[usize]) -> Result<(Move, Price), Option<String>> {
        let policy = self.policy(nodes[0]).ok_or(None)?;
        let looks_wasteful = nodes.len() == 1 && self.fullness(nodes[0]) < 500;
        let mut chosen = self.try_with_surge(nodes, Effort::Quick, looks_wasteful)?;
        let (id, pool) = self.pool(nodes[0]).ok_or(None)?;
        // Against list prices, or the disk of a prepaid node would be reason enough to move its pods.
        let before = (chosen.before + chosen.prepaid).micros();
        let threshold = (before * i64::from(policy.min_saving_percent) + 99) / 100;
        if pool.disruption.history.is_some() && chosen.saving().micros() > threshold {
            let (budget, planned) = (chosen.saving().micros() - threshold, std::mem::take(&mut chosen.launched));
            chosen.launched = make_roomy(self.cluster, planned, self.outlook.usage(id), budget);
            chosen.after = self.cost_of(&chosen.launched);
        }
        let is_roundabout = pool.disruption.history.is_some() && self.relaunches(&chosen);
        let is_possible = !is_roundabout && (!self.may_stage(nodes[0]) || self.divide(&mut chosen));
        let over_time = self.outlook.gain(self.cluster, id, (&pool.disruption, policy), &chosen);
        let saving = chosen.saving().micros();
        let overlap = i128::from(chosen.after.micros()) * policy.overlap.as_millis();
        let payback =
            (overlap as u128).div_ceil(policy.payback.as_millis().max(1) as u128).min(i64::MAX as u128) as i64;
        let mut gain = saving - threshold.max(payback).max(1);
        if pool.disruption.history.is_some() || pool.disruption.eviction_price > Price::ZERO {
            gain = gain.min(over_time.as_ref().map_or(0, |gain| gain.micros()));
        }
        // A dearer fallback lowers the saving and raises the cost of the overlap, so it gets only part of the gain.
        let share = policy.payback.as_millis().max(1);
        let leeway = i128::from(gain.max(0)) * share
            / (share + policy.overlap.as_millis())
            / chosen.launched.len().max(1) as i128;
        chosen.leeway = Some(Price::from_micros(leeway as i64));

        let saves = || {
            let (price, percent) = (Price::from_micros(saving), saving as f64 * 100.0 / before as f64);
            format!("the best move would save ${price:.3} an hour ({percent:.1}%)")
        };
        let why = if saving <= 0 || !is_possible {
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
        } else if let Some(why) = over_time
            .err()
            .or_else(|| self.hazard(&chosen))
            .or_else(|| pool.disruption.history.as_ref().and_then(|_| self.scatter(&mut chosen)))
            .or_else(|| self.narrowness(&chosen))
        {
            Some(format!("{}, but {why}", saves()))
        } else {
            return Ok((chosen, Price::from_micros(gain)));
        };
        self.cluster.undo(chosen.checkpoint);
        Err(why)
    }

    /// Whether a merge launches the like of a node that it removes. Keeping that node saves as much, and evicts less.
    fn relaunches(&self, chosen: &Move) -> bool {
        let offers = &self.cluster.index.targets.offers;
        let is_like = |node: usize, offer: usize| {
            let (node, site) = (self.node(node), offers.site(offer));
            let has = |key: &str, value: &str| node.labels.get(key).is_some_and(|it| it == value);
            has(names::INSTANCE_TYPE, &offers.shape(offer).instance_type.name)
                && has(names::CAPACITY_TYPE, site.capacity_type.as_str())
                && node.pool.as_ref() == Some(&offers.pool(offer).name)
        };
        let mut launched = chosen.launched.iter().map(|host| self.cluster.hosts[*host].target);
        chosen.removed.len() > 1 && launched.any(|offer| chosen.removed.iter().any(|node| is_like(*node, offer)))
    }

    /// Why a consolidation must not be made, whatever it saves.
    pub(super) fn hazard(&self, chosen: &Move) -> Option<String> {
        self.paused(chosen)
            .or_else(|| self.change_of_build(chosen))
            .or_else(|| self.anchors.against(self.cluster, chosen))
            .or_else(|| self.loss_of_weight(chosen))
    }

    /// A heavy pool may be prepaid. If it is full it has no room for replacements, and would be filled again once moves
    /// had emptied it.
    fn loss_of_weight(&self, chosen: &Move) -> Option<String> {
        let (index, (pool, own)) = (self.cluster.index, self.pool(chosen.removed[0])?);
        let targets = &index.targets;
        let could_stay = |seat: Seat| {
            let rules = index.required_rules(index.members[seat.member].class);
            targets.offers_in(&rules.mask).any(|offer| targets.pool(offer) == Some(pool))
        };
        let is_moved = |seat: &Seat| chosen.evicts(index, seat.member);
        chosen.launched.iter().chain(&chosen.received).find_map(|&host| {
            let lighter = targets.offers.pools[targets.pool(self.cluster.hosts[host].target)?];
            let is_new = self.cluster.offer(host).is_some();
            let loses = lighter.weight < own.weight
                && self.cluster.guests(host).filter(|seat| is_new || is_moved(seat)).any(could_stay);
            let action = if is_new { "launch in" } else { "move pods to" };
            loses.then(|| format!("it would {action} {}, which has less weight than {}", lighter.name, own.name))
        })
    }

    /// Why a launch would have too little choice among the offers that still save enough.
    fn narrowness(&self, chosen: &Move) -> Option<String> {
        let (cluster, targets) = (&*self.cluster, &self.cluster.index.targets);
        let offers = &targets.offers;
        let is_spot = |node: &usize| self.node(*node).capacity_type() == CapacityType::Spot;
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
