//! Every node that could be launched for some pods, found by trying them all.

use std::{collections::BTreeSet, sync::Arc};

use mullion_model::{names::*, *};

use super::{Verdict, host::Host, stock};

/// Stands for the label values that nobody mentions.
pub const MADE_UP: &str = "made-up";

/// A node that would hold the pods, leaving limits, subnets and topology aside.
pub struct Offer<'a> {
    pub pool: &'a Pool,
    pub subnet: &'a Subnet,
    pub labels: Labels,
    pub daemons: Vec<Arc<Pod>>,
    /// With its disks.
    pub cost: Price,
}

pub fn for_pods<'a>(snapshot: &'a Snapshot, pods: &[Arc<Pod>]) -> Vec<Offer<'a>> {
    let mut offers = Vec::new();
    for pool in snapshot.pools.iter().filter(|pool| pool.not_ready.is_none()) {
        let customs = custom_labels(snapshot, pool, pods);
        for (shape, subnet) in pool.shapes.iter().flat_map(|it| pool.subnets.iter().map(move |at| (it, at))) {
            let purchases = purchases(snapshot, pool, shape, &subnet.zone);
            for ((mut labels, price), custom) in
                purchases.iter().flat_map(|it| customs.iter().map(|more| (it.clone(), more)))
            {
                labels.extend(custom.clone());
                let host = Host { arrivals: pods.to_vec(), ..Host::new(snapshot, "offer", pool, shape, labels) };
                if pool_allows(pool, &host.labels) && host.judge_new(snapshot).is_ok() {
                    offers.push(Offer {
                        pool,
                        subnet,
                        labels: host.labels,
                        daemons: host.residents,
                        cost: price + shape.disk_price,
                    });
                }
            }
        }
    }
    offers
}

/// The ways to buy a shape in a zone, each with its node's labels and its list price.
fn purchases(snapshot: &Snapshot, pool: &Pool, shape: &Shape, zone: &Zone) -> Vec<(Labels, Price)> {
    let mut ways = Vec::new();
    for capacity in
        CapacityType::ALL.into_iter().filter(|it| pool.requirements.allows(CAPACITY_TYPE, Some(it.as_str())))
    {
        ways.extend(price(pool, shape, zone, capacity).map(|price| (pool.node_labels(shape, zone, capacity), price)));
    }
    for reservation in stock::reservations(snapshot, pool) {
        if reservation.free > 0 && stock::holds(reservation, pool, shape, zone) {
            let mut labels = pool.node_labels(shape, zone, CapacityType::OnDemand);
            stock::mark_reserved(&mut labels, reservation);
            ways.extend(reserved_price(pool, shape, zone).map(|price| (labels, price)));
        }
    }
    ways
}

/// Every way of filling in the custom labels that a pool leaves open, from the values that anyone mentions.
/// A label that no pod asks for has its first listed value, even if another would keep a DaemonSet off the node.
fn custom_labels(snapshot: &Snapshot, pool: &Pool, pods: &[Arc<Pod>]) -> Vec<Labels> {
    let of_pods = pods.iter().flat_map(|pod| pod.spec.node_terms.iter().chain([&pod.spec.node_selector]));
    let rules: Vec<_> = of_pods.chain([&pool.requirements]).flat_map(Requirements::iter).collect();
    let keys = pool.requirements.iter().map(|rule| &rule.key);
    let keys: BTreeSet<_> = keys.filter(|key| !is_well_known(key) && !pool.labels.contains_key(*key)).collect();
    keys.into_iter().fold(vec![Labels::new()], |ways, key| {
        let values = rules.iter().filter(|rule| rule.key == *key).flat_map(|rule| match &rule.operator {
            Operator::In(values) if snapshot.pods.iter().any(|pod| pod.spec.depends_on_label(key)) => values.clone(),
            Operator::In(values) => {
                Vec::from_iter(values.iter().find(|value| pool.requirements.allows(key, Some(value))).cloned())
            }
            Operator::Gt(bound) => vec![(bound + 1).to_string()],
            Operator::Lt(bound) => vec![(bound - 1).to_string()],
            Operator::Exists | Operator::NotIn(_) | Operator::DoesNotExist => vec![MADE_UP.to_owned()],
        });
        let mut more = ways.clone();
        for value in values.collect::<BTreeSet<_>>() {
            more.extend(ways.iter().map(|way| way.clone().into_iter().chain([(key.clone(), value.clone())]).collect()));
        }
        more
    })
}

/// The price of an offering that is on sale and not set aside.
pub fn price(pool: &Pool, shape: &Shape, zone: &Zone, capacity_type: CapacityType) -> Verdict<Price> {
    let offering = shape.offerings.iter().find(|it| it.zone == zone.name && it.capacity_type == capacity_type);
    let offering = offering.ok_or("the offering is not on sale")?;
    ensure!(!pool.set_aside.iter().any(|aside| aside.covers(shape, offering)), "the offering is set aside");
    Ok(offering.price)
}

/// The same in a reservation, which a lack of other on-demand capacity does not touch.
pub fn reserved_price(pool: &Pool, shape: &Shape, zone: &Zone) -> Verdict<Price> {
    let mut pool = pool.clone();
    pool.set_aside.retain(|aside| aside.capacity_type.is_none() || aside.os.is_some());
    price(&pool, shape, zone, CapacityType::OnDemand)
}

pub fn pool_allows(pool: &Pool, labels: &Labels) -> bool {
    pool.requirements.matches(labels) && pool.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
}
