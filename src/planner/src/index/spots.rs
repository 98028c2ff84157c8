//! Where a new node could be launched for a class.

use std::{cell::OnceCell, cmp::Reverse, rc::Rc};

use mullion_model::CapacityType;
use rustc_hash::FxHashSet;

use super::{
    Index,
    rules::Rules,
    targets::{Column, Mask},
};
use crate::{interner::Memo, vector::Vector};

/// A spot node is planned only of a size that at least this many of its pool's types can match...
const SPOT_CHOICES: usize = 10;
/// ...in a pool that has at least this many types. A user who lists fewer has made the choice.
const BROAD_POOL: usize = 60;

/// Offers in pools of one weight, with one value for each label that matters to a class.
#[derive(Clone)]
pub(crate) struct Spot {
    pub mask: Mask,
    /// The cheapest of them that holds one pod.
    pub offer: usize,
    pub weight: u32,
}

type Parts = Rc<[(Option<usize>, Mask)]>;

#[derive(Default)]
pub(super) struct Lookups {
    frontiers: Memo<usize, Rc<[usize]>>,
    splits: Memo<(usize, usize), Parts>,
    tiers: Memo<u32, Mask>,
    all_tiers: OnceCell<Vec<Mask>>,
    pools: Memo<usize, Mask>,
    broad: Memo<(), Mask>,
}

impl Index<'_> {
    /// The usable offers of a mask that no cheaper one matches in room, cheapest first.
    pub fn frontier(&self, mask: &Mask) -> Rc<[usize]> {
        self.lookups.frontiers.get(mask.id, || {
            let mut seen = vec![false; self.rooms.list.len()];
            let mut kept: Vec<usize> = Vec::new();
            for offer in self.targets.offers_in(mask).filter(|offer| self.usable.contains(*offer)) {
                let room = self.rooms.of(offer);
                let is_new = !std::mem::replace(&mut seen[self.rooms.of_offer[offer] as usize], true);
                if is_new && !kept.iter().rev().any(|cheaper| room.fits_in(self.rooms.of(*cheaper))) {
                    kept.push(offer);
                }
            }
            kept.into()
        })
    }

    /// The cheapest usable offer of a mask that has this much room.
    pub fn cheapest(&self, mask: &Mask, need: &Vector) -> Option<usize> {
        self.frontier(mask).iter().copied().find(|offer| need.fits_in(self.rooms.of(*offer)))
    }

    /// The same, in the heaviest pools that have one.
    pub fn first_choice(&self, mask: &Mask, need: &Vector) -> Option<usize> {
        self.tiers().iter().find_map(|tier| self.cheapest(&self.targets.and(mask, tier), need))
    }

    /// The spots in which a node may be bought for so many waiting pods of the class.
    pub fn affordable_spots(&self, rules: &Rules, live: &Mask, pods: usize) -> Vec<Spot> {
        let mut spots = self.spots(rules, live);
        if rules.is_choosy {
            spots.retain(|spot| !self.is_extravagant(rules.class, &rules.required, spot.offer, rules.together(pods)));
        }
        spots
    }

    /// Divides a mask's offers by their value of a label.
    pub fn split(&self, mask: &Mask, column: &Column) -> Parts {
        self.lookups.splits.get((mask.id, column.id), || {
            let mut domains: Vec<_> = self.targets.offers_in(mask).map(|offer| column.domain(offer)).collect();
            domains.sort_unstable();
            domains.dedup();
            let part = |domain| (domain, self.targets.and(mask, &self.targets.in_domain(column, domain)));
            domains.into_iter().map(part).collect()
        })
    }

    /// The spots among the `live` offers that can hold a pod of the class: heaviest pools first, then cheapest.
    pub fn spots(&self, rules: &Rules, live: &Mask) -> Vec<Spot> {
        let (targets, need) = (&self.targets, &self.classes[rules.class].need);
        let allowed = targets.and(&rules.mask, live);
        let tiers: Vec<_> = self.tiers().iter().map(|tier| targets.and(&allowed, tier)).collect();
        let mut parts = rules.columns.iter().fold(tiers, |parts, column| {
            let split = |part: &Mask| self.split(part, column).iter().map(|(_, part)| part.clone()).collect::<Vec<_>>();
            parts.iter().flat_map(split).collect()
        });
        // A launch cannot fall back across a bound, so only the offers on one side count for `minValues`.
        for bound in rules.bounds.iter().filter(|_| self.has_min_values) {
            parts = parts.iter().flat_map(|part| [targets.and(part, bound), targets.without(part, bound)]).collect();
            parts.retain(|part| targets.offers_in(part).next().is_some());
        }
        let spot = |mask: Mask| {
            let offer = self.cheapest(&mask, need)?;
            Some(Spot { mask, offer, weight: targets.offers.pool(offer).weight })
        };
        let capacity_type = |spot: &Spot| targets.offers.site(spot.offer).capacity_type;
        let broadened = |any: Spot| {
            let broad = spot(targets.and(&any.mask, &self.broad()));
            broad.filter(|broad| capacity_type(broad) == capacity_type(&any)).unwrap_or(any)
        };
        let mut spots: Vec<_> = parts.into_iter().filter_map(spot).map(broadened).collect();
        spots.sort_by_key(|spot| (Reverse(spot.weight), spot.offer));
        spots
    }

    pub fn offers_of(&self, pool: usize) -> Mask {
        let targets = &self.targets;
        self.lookups.pools.get(pool, || targets.owned_by([pool].into_iter()))
    }

    /// Every tier, the heaviest first.
    fn tiers(&self) -> &[Mask] {
        let alike = self.targets.offers.pools.chunk_by(|a, b| a.weight == b.weight);
        self.lookups.all_tiers.get_or_init(|| alike.map(|pools| self.tier(pools[0].weight)).collect())
    }

    /// The offers of the pools of one weight.
    fn tier(&self, weight: u32) -> Mask {
        let targets = &self.targets;
        let pools = (0..targets.offers.pools.len()).filter(|pool| targets.offers.pools[*pool].weight == weight);
        self.lookups.tiers.get(weight, || targets.owned_by(pools))
    }

    /// The offers that could take this one's place without changing the pool's weight or narrowing a spot launch.
    pub fn peers_of(&self, offer: usize) -> Mask {
        let (tier, broad) = (self.tier(self.targets.offers.pool(offer).weight), self.broad());
        if broad.contains(offer) { self.targets.and(&tier, &broad) } else { tier }
    }

    /// Every offer but the spot sizes so large that EC2 would have few pools to choose from.
    fn broad(&self) -> Mask {
        self.lookups.broad.get((), || {
            let offers = &self.targets.offers;
            let spot = offers.sites.iter().filter(|site| site.capacity_type == CapacityType::Spot);
            let with_spot: FxHashSet<_> = spot.map(|site| site.pool).collect();
            let mut is_broad = Vec::with_capacity(offers.models.len());
            for models in offers.models.chunk_by(|a, b| a.pool == b.pool) {
                let matters = models.len() >= BROAD_POOL && with_spot.contains(&models[0].pool);
                is_broad.extend(models.iter().map(|model| {
                    let mine = &model.shape.instance_type;
                    let mut matches = models.iter().filter(|other| {
                        let theirs = &other.shape.instance_type;
                        theirs.vcpus >= mine.vcpus
                            && theirs.memory_mib >= mine.memory_mib
                            && other.shape.platform == model.shape.platform
                    });
                    !matters || matches.nth(SPOT_CHOICES - 1).is_some()
                }));
            }
            self.targets.mask(|target| {
                let offer = offers.list.get(target);
                offer.is_some_and(|it| {
                    is_broad[it.model as usize] || offers.site(target).capacity_type != CapacityType::Spot
                })
            })
        })
    }
}
