//! The offers, as kinds of bin for the packer.

use std::{collections::BTreeSet, sync::Arc};

use mullion_model::MinValuesPolicy;

use crate::{
    cluster::{Cluster, Thrift},
    index::Mask,
    interner::Memo,
    pack::{Kind, Supply},
    vector::Vector,
};

/// Up to this many families are compared in pairs.
const MOST_COMPARED: usize = 64;

/// The kinds for each list of masks that has been asked about.
#[derive(Default)]
pub(crate) struct KindCache(Memo<(Vec<usize>, Thrift), Arc<[Kind]>>);

pub(super) struct Offering<'o, 'i, 'a> {
    pub cluster: &'o Cluster<'i, 'a>,
    pub families: &'o [Mask],
    pub thrift: Thrift,
    pub cache: &'o KindCache,
}

impl Supply for Offering<'_, '_, '_> {
    fn kinds(&self, families: &[usize]) -> Arc<[Kind]> {
        let masks: Vec<&Mask> = families.iter().map(|family| &self.families[*family]).collect();
        self.cache.0.get((masks.iter().map(|mask| mask.id).collect(), self.thrift), || self.unbeaten(&masks))
    }

    fn overlaps(&self) -> Vec<Vec<usize>> {
        let (targets, families) = (&self.cluster.index.targets, self.families.iter().enumerate());
        if self.families.len() <= MOST_COMPARED {
            return families
                .map(|(id, mask)| (0..id).filter(|it| mask.intersects(&self.families[*it])).collect())
                .collect();
        }
        let mut last_user = vec![u32::MAX; targets.offers.len()];
        let earlier = |(id, mask): (usize, &Mask)| {
            let users = targets.offers_in(mask).map(|offer| std::mem::replace(&mut last_user[offer], id as u32));
            Vec::from_iter(BTreeSet::from_iter(users.filter(|user| *user != u32::MAX).map(|user| user as usize)))
        };
        families.map(earlier).collect()
    }
}

impl Offering<'_, '_, '_> {
    /// The offers that no cheaper one matches both in room and in the families that it takes.
    fn unbeaten(&self, masks: &[&Mask]) -> Arc<[Kind]> {
        let index = self.cluster.index;
        let Some(union) = masks.iter().copied().cloned().reduce(|a, b| index.targets.or(&a, &b)) else {
            return [].into();
        };
        let takes =
            |offer: usize| (0..).zip(masks).fold(0, |bits, (bit, it)| bits | u32::from(it.contains(offer)) << bit);
        let mut offers: Vec<(usize, u32)> = index.targets.offers_in(&union).map(|it| (it, takes(it))).collect();
        if self.thrift != Thrift::Money {
            offers.sort_by_cached_key(|(offer, _)| self.cluster.cost(*offer, self.thrift));
        }
        let (mut kinds, mut seen) = (Vec::<Kind>::new(), rustc_hash::FxHashSet::default());
        let beats = |kind: &Kind, families: u32, room: &Vector| {
            kind.families & families == families && room.fits_in(&kind.room)
        };
        for &(offer, takes) in &offers {
            let room = index.rooms.of(offer);
            let is_new = seen.insert((takes, index.rooms.of_offer[offer], index.targets.offers.site(offer).pool));
            if !is_new || kinds.iter().rev().any(|kind| beats(kind, takes, room)) {
                continue;
            }
            let peers = offers.iter().filter(|(_, theirs)| theirs & takes == takes).map(|(other, _)| *other);
            let Some(room) = self.room_with_choice(offer, peers) else { continue };
            let kind = Kind { cost: self.cluster.cost(offer, self.thrift), room, families: takes };
            while kinds.last().is_some_and(|last| last.cost == kind.cost && beats(&kind, last.families, &last.room)) {
                kinds.pop();
            }
            kinds.push(kind);
        }
        kinds.into()
    }

    /// How much of an offer may be filled if enough of its peers are still to fit for its pool's `minValues`.
    fn room_with_choice(&self, offer: usize, peers: impl Iterator<Item = usize> + Clone) -> Option<Vector> {
        let index = self.cluster.index;
        let mut room = index.rooms.of(offer).clone();
        let pool = index.targets.offers.pool(offer);
        for (key, wanted) in pool.min_values.iter().filter(|_| index.targets.offers.site(offer).reservation.is_none()) {
            let column = index.targets.column(key);
            let mut best: Vec<Option<(f64, usize)>> = vec![None; column.values.len()];
            for peer in peers.clone().filter(|peer| self.cluster.are_alternatives(key, offer, *peer)) {
                let ratios = index
                    .rooms
                    .of(peer)
                    .iter()
                    .zip(room.iter())
                    .map(|(theirs, mine)| (*theirs + 1) as f64 / (*mine + 1) as f64);
                let coverage = ratios.fold(1.0, f64::min);
                if let Some(value) =
                    column.domain(peer).filter(|value| best[*value].is_none_or(|(most, _)| coverage > most))
                {
                    best[value] = Some((coverage, peer));
                }
            }
            let mut best: Vec<_> = best.into_iter().flatten().collect();
            best.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let wanted =
                if pool.min_values_policy == MinValuesPolicy::Strict { *wanted } else { best.len().min(*wanted) };
            best.get(..wanted)?.iter().for_each(|(_, peer)| room.lower_to(index.rooms.of(*peer)));
        }
        Some(room)
    }
}
