//! Which offers and nodes the commitments and capacity reservations apply to.

use mullion_model::{Coverage, Snapshot, Usage};

use super::targets::{Mask, Targets};
use crate::interner::{Interner, Memo};

pub(crate) struct Prepaid {
    pub coverage: Coverage,
    /// The distinct usages that something could pay for.
    pub usages: Vec<Usage>,
    /// By target, its place among them.
    of_target: Vec<Option<u32>>,
    /// The offers in capacity reservations.
    pub reserved: Mask,
    /// By commitment: the other offers that it applies to.
    pub offers: Vec<Mask>,
    /// By commitment: the distinct amounts of it that those offers take, ascending.
    draws: Vec<Vec<i64>>,
    /// By commitment, and how many of those amounts are left of it.
    covered: Memo<(usize, usize), Mask>,
}

impl Prepaid {
    pub fn new(snapshot: &Snapshot, targets: &Targets) -> Option<Self> {
        let (coverage, offers) = (Some(Coverage::of(snapshot)).filter(|it| !it.is_empty())?, &targets.offers);
        let of_offer = |offer: usize| {
            coverage.usage(|key| offers.label(offer, key), offers.shape(offer).instance_type.vcpus, offers.price(offer))
        };
        let all = (0..offers.len()).map(of_offer).chain(targets.nodes.iter().map(|node| coverage.of_node(node)));
        let mut usages = Interner::default();
        let of_target = Vec::from_iter(all.map(|usage| usage.is_coverable().then(|| usages.id(usage) as u32)));
        let usages = usages.values;
        let offers_with = |test: &dyn Fn(&Usage) -> bool| {
            targets
                .mask(|target| target < offers.len() && of_target[target].is_some_and(|it| test(&usages[it as usize])))
        };
        let (mut masks, mut draws) = (Vec::new(), Vec::new());
        for (id, commitment) in coverage.commitments().iter().enumerate() {
            let applies = |usage: &Usage| !usage.is_reserved && usage.commitments.contains(&id);
            masks.push(offers_with(&applies));
            let mut amounts =
                Vec::from_iter(usages.iter().filter(|it| applies(it)).map(|it| it.draw(commitment.prepaid)));
            amounts.sort_unstable();
            amounts.dedup();
            draws.push(amounts);
        }
        let reserved = offers_with(&|usage| usage.is_reserved);
        Some(Self { coverage, usages, of_target, reserved, offers: masks, draws, covered: Memo::default() })
    }

    /// The place of a target's usage in `usages`, if something could pay for it.
    pub fn usage_id(&self, target: usize) -> Option<usize> {
        self.of_target[target].map(|id| id as usize)
    }

    pub fn usage(&self, target: usize) -> Option<&Usage> {
        self.usage_id(target).map(|id| &self.usages[id])
    }

    /// The offers that so much of a commitment covers whole.
    pub fn covered_by(&self, targets: &Targets, commitment: usize, left: i64) -> Mask {
        let prepaid = self.coverage.commitments()[commitment].prepaid;
        let is_covered = |offer: usize| self.usage(offer).is_some_and(|usage| usage.draw(prepaid) <= left);
        let key = (commitment, self.draws[commitment].partition_point(|draw| *draw <= left));
        self.covered.get(key, || targets.filter(&self.offers[commitment], is_covered))
    }
}
