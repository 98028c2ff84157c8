//! The other nodes that could run one node's pods.

use mullion_model::{Price, Snapshot, names};
use rustc_hash::FxHashSet;

use crate::{
    cluster::Cluster,
    index::{Index, Moving, StandIns},
    prepare::prepare,
};

/// A node that would hold all the pods of another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alternative {
    /// The type's name.
    pub instance_type: String,
    /// How many vCPUs are active, if that is fewer than the type has.
    pub active_vcpus: Option<u32>,
    /// The value of `karpenter.sh/capacity-type`.
    pub capacity_type: String,
    /// A zone in which it has this price.
    pub zone: String,
    /// What it would add to the bill in the other's place, with its disks.
    pub price: Price,
    /// The part of its list price that would be prepaid.
    pub prepaid: Price,
    /// Why it cannot be launched at present.
    pub set_aside: Option<String>,
}

/// What a node's pool could launch in its place for the pods that it runs or waits for, cheapest first and once for
/// each type and way to pay. It is empty for a node that has no pool or is leaving.
pub fn alternatives(snapshot: &Snapshot, node: &str) -> Vec<Alternative> {
    let snapshot = &*prepare(snapshot);
    let stand_ins = StandIns::new(snapshot);
    let index = &Index::new(snapshot, &stand_ins, Moving::All);
    let (mut cluster, targets, offers) = (Cluster::new(index), &index.targets, &index.targets.offers);
    let host = index.node_ids.get(node).copied().filter(|host| cluster.hosts[*host].present);
    let Some((host, pool)) = host.and_then(|host| Some((host, targets.node_pools[host]?))) else { return Vec::new() };
    let guests = cluster.retire(host);
    let suitable = targets.and(&index.rooms.viable, &index.offers_of(pool));
    let order = cluster.order_among(&suitable, &guests, cluster.hosts[host].target);
    let alternative = |offer: usize| {
        let (shape, prepaid) = (offers.shape(offer), cluster.prepaid_of(offer));
        Alternative {
            instance_type: shape.instance_type.name.clone(),
            active_vcpus: offers.pool(offer).active_vcpus(shape),
            capacity_type: offers.label(offer, names::CAPACITY_TYPE).unwrap_or_default().into_owned(),
            zone: offers.site(offer).zone.name.to_string(),
            price: Price::from_micros(offers.list[offer].cost) - prepaid,
            prepaid,
            set_aside: offers.set_aside(offer).map(str::to_owned),
        }
    };
    let fitting = targets.offers_in(&order.mask).filter(|offer| order.need.fits_in(index.rooms.of(*offer)));
    let (mut all, mut seen) = (Vec::from_iter(fitting.map(alternative)), FxHashSet::default());
    all.sort_by_key(|it| (it.price, it.prepaid, it.set_aside.is_some()));
    all.retain(|it| seen.insert((it.instance_type.clone(), it.active_vcpus, it.capacity_type.clone())));
    all
}
