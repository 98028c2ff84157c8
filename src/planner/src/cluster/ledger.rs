//! What launches use up: the pools' limits, the capacity reservations and the subnets' addresses.

use std::collections::BTreeMap;

use mullion_model::{Resources, names};

use super::Host;
use crate::{index::Index, interner::Interner, vector::UNLIMITED};

/// One limit of one pool.
#[derive(Clone)]
pub(crate) struct Quota<'a> {
    /// The resource, or `None` for the number of nodes.
    pub resource: Option<&'a str>,
    pub limit: i64,
    pub used: i64,
}

impl Quota<'_> {
    /// How much of it a node of this capacity takes.
    pub fn share(&self, capacity: &Resources) -> i64 {
        self.resource.map_or(1, |resource| capacity.get(resource))
    }

    pub fn left(&self) -> i64 {
        self.limit.saturating_sub(self.used).max(0)
    }
}

pub(crate) struct Ledger<'a> {
    /// By pool.
    pub quotas: Vec<Vec<Quota<'a>>>,
    /// By id, those that had room before this plan. A node that goes frees its place only once it is gone.
    reservations: BTreeMap<&'a str, Quota<'a>>,
    subnets: Interner<&'a str>,
    free: Vec<i64>,
    /// For each site, its subnets: their number here, and their position in the pool's list.
    site_subnets: Vec<Vec<(usize, usize)>>,
    /// Nodes by zone, to even out launches that could go anywhere.
    zone_nodes: Vec<i32>,
    zones: std::rc::Rc<crate::index::Column>,
}

/// What a node with this many pods off the host network takes from its subnet.
pub(crate) fn addresses_taken(pods: u32, prefix_delegation: bool) -> i64 {
    1 + i64::from(if prefix_delegation { pods.next_multiple_of(16) } else { pods })
}

impl<'a> Ledger<'a> {
    pub fn new(index: &Index<'a>) -> Self {
        let (targets, offers) = (&index.targets, &index.targets.offers);
        let quotas = offers.pools.iter().map(|&pool| {
            let resources = pool.limits.resources.iter().map(|(name, limit)| (Some(name.as_str()), *limit));
            let limits = resources.chain(pool.limits.nodes.map(|nodes| (None, nodes.into())));
            limits.map(|(resource, limit)| Quota { resource, limit, used: 0 }).collect::<Vec<_>>()
        });
        let mut quotas: Vec<_> = quotas.collect();
        let zones = targets.column(names::ZONE);
        let mut zone_nodes = vec![0; zones.values.len()];
        for (id, (node, pool)) in targets.nodes.iter().zip(&targets.node_pools).enumerate() {
            let Some(pool) = pool else { continue };
            quotas[*pool].iter_mut().for_each(|quota| quota.used += quota.share(&node.capacity));
            zones.domain(offers.len() + id).into_iter().for_each(|zone| zone_nodes[zone] += 1);
        }

        let (mut subnets, mut free) = (Interner::default(), Vec::new());
        let site_subnets = offers.sites.iter().map(|site| {
            let all = offers.pools[site.pool].subnets.iter().enumerate();
            let mut here: Vec<_> = all.filter(|(_, subnet)| subnet.zone.name == site.zone.name).collect();
            here.sort_by_key(|(_, subnet)| &subnet.id);
            let numbered = here.into_iter().map(|(position, subnet)| {
                let id = subnets.id(if subnet.id.is_empty() { &*subnet.zone.name } else { subnet.id.as_str() });
                free.resize(subnets.values.len(), UNLIMITED);
                free[id] = free[id].min(subnet.free_addresses.map_or(UNLIMITED, i64::from));
                (id, position)
            });
            numbered.collect()
        });
        let site_subnets = site_subnets.collect();
        let mut reservations = BTreeMap::new();
        for reservation in offers.sites.iter().filter_map(|site| site.reservation).filter(|it| it.free > 0) {
            let quota = reservations.entry(reservation.id.as_str()).or_insert(Quota {
                resource: None,
                limit: UNLIMITED,
                used: 0,
            });
            quota.limit = quota.limit.min(reservation.free.into());
        }
        Self { quotas, reservations, subnets, free, site_subnets, zone_nodes, zones }
    }

    pub fn subnet(&self, id: &'a str) -> Option<usize> {
        self.subnets.get(&id)
    }

    pub fn free_addresses(&self, subnet: usize) -> i64 {
        self.free[subnet]
    }

    pub fn all_free_addresses(&self) -> impl Iterator<Item = i64> {
        self.free.iter().copied()
    }

    /// Keeps addresses back for pods that are about to be seated. A negative count gives them back.
    pub fn hold_addresses(&mut self, subnet: usize, count: i64) {
        if self.free[subnet] != UNLIMITED {
            self.free[subnet] -= count;
        }
    }

    /// The subnets of an offer: their number here, and their position in the pool's list.
    pub fn subnets_of(&self, index: &Index, offer: usize) -> &[(usize, usize)] {
        &self.site_subnets[index.targets.offers.list[offer].site as usize]
    }

    /// The subnet of an offer with the most free addresses.
    pub fn roomiest_subnet(&self, index: &Index, offer: usize) -> usize {
        let subnets = self.subnets_of(index, offer).iter().map(|(subnet, _)| *subnet);
        subnets.min_by_key(|subnet| -self.free[*subnet]).unwrap_or(0)
    }

    /// The fewest free addresses of any subnet.
    pub fn tightest_subnet(&self) -> i64 {
        self.free.iter().copied().min().unwrap_or(UNLIMITED)
    }

    pub fn nodes_in_zone_of(&self, offer: usize) -> i32 {
        self.zones.domain(offer).map_or(0, |zone| self.zone_nodes[zone])
    }

    /// How many more nodes each capacity reservation takes.
    pub fn reservations_left(&self) -> impl Iterator<Item = i64> {
        self.reservations.values().map(Quota::left)
    }

    /// The offer's capacity reservation, if this plan has filled it.
    pub fn full_reservation(&self, index: &Index, offer: usize) -> Option<&Quota<'a>> {
        if self.reservations.is_empty() {
            return None;
        }
        self.reservations.get(index.targets.offers.site(offer).reservation?.id.as_str()).filter(|it| it.left() == 0)
    }

    /// The first limit that launching the offer would exceed.
    pub fn exceeded_by(&self, index: &Index, offer: usize) -> Option<&Quota<'a>> {
        let model = index.targets.offers.model(offer);
        let limit = self.quotas[model.pool].iter().find(|quota| quota.share(&model.shape.capacity) > quota.left());
        limit.or_else(|| self.full_reservation(index, offer))
    }

    pub(super) fn count_launch(&mut self, index: &Index, offer: usize, sign: i32) {
        let model = index.targets.offers.model(offer);
        for quota in &mut self.quotas[model.pool] {
            quota.used += i64::from(sign) * quota.share(&model.shape.capacity);
        }
        if let Some(quota) =
            index.targets.offers.site(offer).reservation.and_then(|it| self.reservations.get_mut(&*it.id))
        {
            quota.used += i64::from(sign);
        }
        self.zones.domain(offer).into_iter().for_each(|zone| self.zone_nodes[zone] += sign);
    }

    pub(super) fn count_node(&mut self, index: &Index, node: usize, sign: i32) {
        let Some(pool) = index.targets.node_pools[node] else { return };
        for quota in &mut self.quotas[pool] {
            quota.used += i64::from(sign) * quota.share(&index.targets.nodes[node].capacity);
        }
    }

    pub(super) fn count_addresses(&mut self, index: &Index, host: &Host, sign: i32) {
        let Some(subnet) = host.subnet.filter(|subnet| self.free[*subnet] != UNLIMITED) else { return };
        self.free[subnet] -=
            i64::from(sign) * addresses_taken(host.addressed, index.targets.takes_prefixes(host.target));
    }
}
