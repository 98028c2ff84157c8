//! Choosing the offer and subnet for a group of pods.

use mullion_model::Resources;
use rustc_hash::FxHashSet;

use super::{Cluster, Quota, Seat, addresses_taken};
use crate::{
    index::{Mask, Rules},
    vector::Vector,
};

#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub offer: usize,
    pub subnet: usize,
}

/// What a new node should use as little as possible of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Thrift {
    Money,
    /// Its pool's limits, and only then money: for when the limits leave pods out.
    Limits,
}

/// What some pods ask of a node that they would share.
pub(crate) struct Order {
    pub mask: Mask,
    pub need: Vector,
    /// How many of them need an address.
    pub addressed: u32,
}

impl Cluster<'_, '_> {
    /// What an offer costs at its list price, in the eyes of `thrift`.
    pub fn cost(&self, offer: usize, thrift: Thrift) -> i64 {
        let offers = &self.index.targets.offers;
        let cost = offers.list[offer].cost;
        if thrift == Thrift::Money {
            return cost;
        }
        // The whole of a limit weighs as much as $100,000 an hour.
        let model = offers.model(offer);
        let shares = self.ledger.quotas[model.pool].iter().map(|quota| {
            i128::from(quota.share(&model.shape.capacity).min(quota.limit)) * 100_000_000_000
                / i128::from(quota.limit.max(1))
        });
        cost + shares.max().unwrap_or(0) as i64
    }

    /// What all the planned hosts cost in its eyes, less all that is prepaid. Only differences between two bills count.
    pub fn bill(&self, thrift: Thrift) -> i64 {
        self.bills[thrift as usize] - self.prepaid().micros()
    }

    /// The most room on each axis that a planned host could have left after a [`Cluster::refit`].
    pub fn room_to_grow(&self, host: usize) -> Vector {
        let (index, offer) = (self.index, self.hosts[host].target);
        let (offers, order) = (&index.targets.offers, self.order(&Vec::from_iter(self.guests(host)), offer));
        let is_within_limits = |other: usize| {
            let freed = |quota: &Quota| {
                if offers.site(other).pool == offers.site(offer).pool {
                    quota.share(&offers.shape(offer).capacity)
                } else {
                    0
                }
            };
            let mut quotas = self.ledger.quotas[offers.site(other).pool].iter();
            quotas.all(|quota| quota.share(&offers.shape(other).capacity) <= quota.left() + freed(quota))
        };
        let mut most = order.need.clone();
        for other in index.targets.offers_in(&order.mask) {
            let room = index.rooms.of(other);
            if order.need.fits_in(room) && !room.fits_in(&most) && is_within_limits(other) {
                most.raise_to(room);
            }
        }
        most.add(&order.need, -1);
        most
    }

    /// The usable offers that the limits and subnets still allow, for a pod that does or does not need an address.
    pub fn live_offers(&self, addressed: bool) -> Mask {
        let (index, ledger) = (self.index, &self.ledger);
        let is_roomy = |(quotas, largest): (&Vec<Quota>, &Resources)| {
            quotas.iter().all(|quota| quota.share(largest) <= quota.left())
        };
        if ledger.tightest_subnet() >= addresses_taken(1, true)
            && ledger.reservations_left().all(|left| left > 0)
            && ledger.quotas.iter().zip(&index.targets.offers.largest).all(is_roomy)
        {
            return index.usable.clone();
        }
        // More than any one node takes is as good as no bound.
        let most_addresses = addresses_taken(index.daemons.len() as u32 + 1, true);
        let limits = ledger.quotas.iter().zip(&index.targets.offers.largest);
        let left = limits.flat_map(|(quotas, largest)| quotas.iter().map(|it| it.left().min(it.share(largest))));
        let left = left.chain(ledger.reservations_left().map(|left| left.min(1)));
        let state = left.chain(ledger.all_free_addresses().map(|free| free.min(most_addresses))).collect();
        self.live.get((state, addressed), || {
            let is_live =
                |offer| ledger.exceeded_by(index, offer).is_none() && self.has_addresses(offer, addressed.into());
            index.targets.filter(&index.usable, is_live)
        })
    }

    /// The attainable offers, and those of this pool that would be if it had fewer nodes.
    pub fn offers_after_shrinking(&self, pool: usize) -> Mask {
        let (index, quotas) = (self.index, &self.ledger.quotas[pool]);
        if self.attainable.id == index.usable.id || quotas.is_empty() {
            return self.attainable.clone();
        }
        let is_freed = |offer: usize| {
            let fits = |quota: &Quota| quota.share(&index.targets.offers.shape(offer).capacity) <= quota.limit;
            index.usable.contains(offer) && quotas.iter().all(fits) && self.has_addresses(offer, 1)
        };
        index.targets.or(&self.attainable, &index.targets.filter(&index.offers_of(pool), is_freed))
    }

    /// Whether a subnet of the offer has addresses for the node, its DaemonSet pods and `addressed` more pods.
    pub fn has_addresses(&self, offer: usize, addressed: u32) -> bool {
        let subnet = self.ledger.roomiest_subnet(self.index, offer);
        self.addresses_needed(offer, addressed) <= self.ledger.free_addresses(subnet)
    }

    pub fn addresses_needed(&self, offer: usize, addressed: u32) -> i64 {
        let daemons = self.index.daemons.iter().filter(|it| it.lands_on.contains(offer) && !it.pod.spec.host_network);
        addresses_taken(addressed + daemons.count() as u32, self.index.targets.offers.shape(offer).prefix_delegation)
    }

    /// What these pods ask of a node that may replace `offer` without any topology rule noticing.
    pub fn order(&self, guests: &[Seat], offer: usize) -> Order {
        self.order_among(&self.index.usable, guests, offer)
    }

    /// The same, among other offers than the usable ones.
    pub fn order_among(&self, offers: &Mask, guests: &[Seat], offer: usize) -> Order {
        let index = self.index;
        let mask = self.welcoming_daemons(self.outside_closed_spreads(offers.clone(), offer));
        let mut order = Order { mask, need: Vector::zero(index.axes.len()), addressed: 0 };
        let mut attached = FxHashSet::default();
        let class_of = |seat: &Seat| index.members[seat.member].class;
        for run in guests.chunk_by(|a, b| (class_of(a), a.level) == (class_of(b), b.level)) {
            let (class, rules) = (index.class_of(run[0].member), index.rules(class_of(&run[0]), run[0].level));
            order.need.add(&class.need_beside(|claim| !attached.insert(claim)), 1);
            order.need.add(&class.need_beside(|_| true), run.len() as i64 - 1);
            order.addressed += if class.spec.host_network { 0 } else { run.len() as u32 };
            self.narrow_order(&mut order, &rules, offer);
        }
        order
    }

    /// Leaves out the offers that would bring a DaemonSet's pod into a zone where some pod's anti-affinity forbids it.
    fn welcoming_daemons(&self, mut mask: Mask) -> Mask {
        let (index, targets) = (self.index, &self.index.targets);
        for daemon in &index.daemons {
            for check in &index.class_of(daemon.member).checks {
                let Some(column) = &index.counters.list[check.counter].column else { continue };
                let pods = |counter: usize, domain: usize| self.tally.pods(counter, domain);
                let repels = |it: &usize| pods(check.counter, *it) > check.except.map_or(0, |except| pods(except, *it));
                for domain in (0..column.values.len()).filter(repels) {
                    mask = targets
                        .without(&mask, &targets.and(&daemon.lands_on, &targets.in_domain(column, Some(domain))));
                }
            }
        }
        mask
    }

    /// Narrows an order to the offers that these rules cannot tell from `target`.
    pub(super) fn narrow_order(&self, order: &mut Order, rules: &Rules, target: usize) {
        let targets = &self.index.targets;
        let pinned = rules.columns.iter().map(|column| targets.in_domain(column, column.domain(target)));
        let kept = rules.bounds.iter().filter(|mask| mask.contains(target)).cloned();
        order.mask = pinned.chain(kept).fold(targets.and(&order.mask, &rules.mask), |a, b| targets.and(&a, &b));
    }

    /// The offers that hold an order within the limits, cheapest first.
    pub fn candidates<'o>(&'o self, order: &'o Order) -> impl Iterator<Item = usize> + 'o {
        let index = self.index;
        let fitting = index.targets.offers_in(&order.mask).filter(|offer| order.need.fits_in(index.rooms.of(*offer)));
        fitting.filter(|offer| self.ledger.exceeded_by(index, *offer).is_none())
    }

    /// The cheapest launch for an order. Of equal offers it takes the zone with most addresses, then with fewest nodes.
    pub(super) fn choose_by_list_price(&self, order: &Order, thrift: Thrift) -> Option<Launch> {
        let (index, offers) = (self.index, &self.index.targets.offers);
        let order = &Order { mask: self.welcoming_daemons(order.mask.clone()), need: order.need.clone(), ..*order };
        let mut lacking: Vec<usize> = Vec::new();
        let mut serving = self.candidates(order).filter(|&offer| {
            let known_to_lack = lacking.iter().any(|other| offers.are_siblings(offer, *other));
            let serves = !known_to_lack && self.has_addresses(offer, order.addressed);
            let lacks = serves && self.lacking_choice(order, offer).is_some();
            lacking.extend(lacks.then_some(offer));
            serves && !lacks
        });
        let first = match thrift {
            Thrift::Money => serving.next(),
            Thrift::Limits => serving.min_by_key(|offer| self.cost(*offer, thrift)),
        }?;
        let same = |offer: &usize| {
            (offers.list[*offer].cost, offers.list[*offer].model) == (offers.list[first].cost, offers.list[first].model)
        };
        let twins = index.targets.offers_in(&order.mask).skip_while(|offer| *offer < first).take_while(same);
        let twins = twins.filter(|&offer| {
            offers.are_siblings(offer, first)
                && order.need.fits_in(index.rooms.of(offer))
                && self.has_addresses(offer, order.addressed)
        });
        let launches = twins.map(|offer| Launch { offer, subnet: self.ledger.roomiest_subnet(index, offer) });
        launches.min_by_key(|it| (-self.ledger.free_addresses(it.subnet), self.ledger.nodes_in_zone_of(it.offer)))
    }

    /// Makes a planned host the best offer for its guests and `newcomer`, or leaves it as it is and returns false.
    /// A host left without guests is retired.
    pub fn refit(&mut self, host: usize, newcomer: Option<Seat>, thrift: Thrift) -> bool {
        let (checkpoint, offer) = (self.checkpoint(), self.hosts[host].target);
        let mut guests = self.retire(host);
        guests.extend(newcomer);
        if guests.is_empty() {
            return true;
        }
        let mut order = self.order(&guests, offer);
        order.mask = self.index.targets.and(&order.mask, &self.index.peers_of(offer));
        match self.choose(&order, thrift) {
            Some(launch) => self.reuse(host, launch, &guests),
            None => self.undo(checkpoint),
        }
        self.checkpoint() != checkpoint
    }
}
