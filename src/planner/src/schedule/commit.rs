//! Packing a proposal and carrying it out, as far as the rules allow.

use super::{
    Demand, Scheduler,
    propose::{Place, Proposal, Step},
    supply::Offering,
};
use crate::{
    cluster::{Launch, Order, Seat},
    index::Mask,
    pack::{Load, pack},
    vector::Vector,
};

impl Scheduler<'_, '_, '_> {
    /// Pods that are turned away go back to their demand.
    pub(super) fn commit(&mut self, demands: &mut [Demand], proposal: Proposal) {
        let loads = self.pack(&proposal, &proposal.families);
        self.launch_loads(demands, proposal, &loads, |_, _| true);
    }

    /// Packs a proposal's items onto these offers, which are given for each family.
    pub(super) fn pack(&self, proposal: &Proposal, families: &[Mask]) -> Vec<Load> {
        let offering = Offering { cluster: self.cluster, families, thrift: self.thrift, cache: self.kinds };
        pack(&proposal.items.values, &proposal.counts, &offering, self.effort)
    }

    /// Launches a node for each load whose best launch `is_wanted`, and seats the proposal's pods.
    pub(super) fn launch_loads(
        &mut self,
        demands: &mut [Demand],
        proposal: Proposal,
        loads: &[Load],
        is_wanted: impl Fn(&Self, &Launch) -> bool,
    ) {
        // Each item's hosts with the room for it on each, the first to be filled last.
        let mut slots: Vec<Vec<(usize, u32)>> = vec![Vec::new(); proposal.counts.len()];
        let (mut opened, mut held) = (Vec::new(), Vec::new());
        for load in loads {
            let mut order = self.order_for(&proposal, load);
            let addressed = order.addressed;
            // A subnet that cannot serve the whole node may still serve a smaller one. With `minValues`, that one must
            // grow pod by pod, or it could be filled beyond what its alternatives have addresses for.
            let offers = &self.cluster.index.targets.offers;
            let launch = self.cluster.choose(&order, self.thrift).or_else(|| {
                order.addressed = addressed.min(1);
                self.cluster.choose(&order, self.thrift).filter(|it| offers.pool(it.offer).min_values.is_empty())
            });
            let Some(launch) = launch.filter(|launch| is_wanted(self, launch)) else { continue };
            let host = self.cluster.add(launch);
            let addresses =
                self.cluster.addresses_needed(launch.offer, addressed) - self.cluster.addresses_needed(launch.offer, 0);
            self.cluster.ledger.hold_addresses(launch.subnet, addresses);
            held.push((launch.subnet, addresses));
            opened.push((host, load.iter().map(|(_, count)| *count as usize).sum::<usize>()));
            load.iter().for_each(|(item, count)| slots[*item].push((host, *count)));
        }
        held.into_iter().for_each(|(subnet, addresses)| self.cluster.ledger.hold_addresses(subnet, -addresses));
        slots.iter_mut().for_each(|slots| slots.reverse());

        let (mut pending, mut refused) = (Vec::new(), Vec::new());
        for step in proposal.steps {
            match step.place {
                Place::Host(host) => pending.push((step, host)),
                Place::Item(item) => match next_slot(&mut slots[item]) {
                    Some(host) => pending.push((step, host)),
                    None => refused.push(step),
                },
            }
        }
        refused.extend(self.admit(pending));
        for step in &refused {
            let demand = &mut demands[step.demand];
            demand.members.push(step.member);
            if step.rules.level < demand.rules.level {
                demand.rules = step.rules.clone();
            }
        }
        if !refused.is_empty() {
            demands.iter_mut().for_each(|demand| demand.members.sort_unstable_by(|a, b| b.cmp(a)));
        }
        for (host, expected) in opened {
            if self.cluster.guests(host).count() < expected {
                self.cluster.refit(host, None, self.thrift);
            }
        }
    }

    pub(super) fn order_for(&self, proposal: &Proposal, load: &Load) -> Order {
        let index = self.cluster.index;
        let mut order = Order { mask: index.usable.clone(), need: Vector::zero(index.axes.len()), addressed: 0 };
        for &(id, count) in load {
            let item = &proposal.items.values[id];
            order.mask = index.targets.and(&order.mask, &proposal.families[item.family]);
            order.need.add(&item.need, count.into());
            order.addressed += if proposal.addressed[id] { count } else { 0 };
        }
        order
    }

    /// Seats the pods that the gate admits, trying the others again while that helps, and returns those left.
    fn admit(&mut self, mut pending: Vec<(Step, usize)>) -> Vec<Step> {
        let mut waiting = usize::MAX;
        while pending.len() < waiting {
            waiting = pending.len();
            pending.retain(|(step, host)| {
                let admitted = self.cluster.gate(&step.rules).admits(*host);
                if admitted {
                    self.cluster.seat(*host, Seat { member: step.member, level: step.rules.level });
                }
                !admitted
            });
        }
        pending.into_iter().map(|(step, _)| step).collect()
    }
}

fn next_slot(slots: &mut Vec<(usize, u32)>) -> Option<usize> {
    let (host, left) = slots.last_mut()?;
    let host = *host;
    *left -= 1;
    if *left == 0 {
        slots.pop();
    }
    Some(host)
}
