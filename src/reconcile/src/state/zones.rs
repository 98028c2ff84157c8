//! The zones that launches keep out of.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use mullion_model::{Allowance, Budget, Pool, SetAside, names};

use crate::time::{Now, after, back_off};

const MOST_DOUBLINGS: u32 = 3;

/// Why a zone counts as down for the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Impairment {
    /// A clause about the zone, such as "a zonal shift is in force".
    pub why: String,
    /// Whether AWS or the cluster's owner says so. Otherwise it is a guess from the nodes.
    pub is_declared: bool,
}

#[derive(Default)]
pub(crate) struct Zones {
    /// By name. While there is any, no node is disrupted by choice.
    pub impaired: BTreeMap<String, Impairment>,
    /// By Provisioner and zone. The cause may be the Provisioner's own subnet, so others still launch there.
    failed_joins: BTreeMap<(String, String), FailedJoins>,
}

struct FailedJoins {
    count: u32,
    last: Timestamp,
    avoided_until: Option<Timestamp>,
}

impl Zones {
    /// Counts a Machine, made at `created`, that did not join. Machines that were in flight together count once.
    pub(super) fn fail(&mut self, key: (String, String), created: Timestamp, base: Duration, now: Timestamp) {
        let known = self.failed_joins.get(&key);
        // A creation time has whole seconds.
        if known.is_none_or(|known| created.as_second() >= known.last.as_second()) {
            let earlier = known.map_or(0, |known| known.count);
            let avoided_until = Some(after(now, back_off(base, earlier, MOST_DOUBLINGS)));
            self.failed_joins.insert(key, FailedJoins { count: earlier + 1, last: now, avoided_until });
        }
    }

    /// Forgets a Provisioner's failures in one zone, or in all.
    pub(super) fn forgive(&mut self, provisioner: &str, zone: Option<&str>) {
        self.failed_joins.retain(|(owner, name), _| owner != provisioner || zone.is_some_and(|zone| zone != name));
    }

    /// Lets launches try the zones whose time is up, and says whether there were any.
    pub(super) fn expire(&mut self, now: &Now) -> bool {
        let ended = self.failed_joins.values_mut().filter_map(|it| it.avoided_until.take_if(|it| now.has_reached(*it)));
        ended.count() > 0
    }

    /// The zones in which this Provisioner's last launch did not join.
    pub(crate) fn failed_for(&self, provisioner: &str) -> impl Iterator<Item = &str> {
        self.failed_joins.keys().filter(move |(owner, _)| owner == provisioner).map(|(_, zone)| zone.as_str())
    }

    /// Whether the last launch of some Provisioner in this zone did not join.
    pub(crate) fn has_failed_join(&self, zone: &str) -> bool {
        self.failed_joins.keys().any(|(_, name)| name == zone)
    }

    /// Why no node is disrupted by choice at present, as a clause.
    pub(crate) fn objection(&self) -> Option<String> {
        let (zone, Impairment { why, .. }) = self.impaired.first_key_value()?;
        Some(format!("zone {zone} is impaired: {why}"))
    }

    /// The zones that a pool does not launch in, each with a reason in `CamelCase`. A guess never takes its last zone.
    pub(crate) fn avoided_by(&self, pool: &Pool) -> BTreeMap<&str, &'static str> {
        let impaired = |is_declared| {
            let zones = self.impaired.iter().filter(move |(_, it)| it.is_declared == is_declared);
            zones.map(|(zone, _)| (zone.as_str(), "ZoneImpaired"))
        };
        let failed =
            self.failed_joins.iter().filter(|((owner, _), it)| *owner == pool.name && it.avoided_until.is_some());
        let failed = failed.map(|((_, zone), _)| (zone.as_str(), "NodesDidNotJoin"));
        let mut avoided = BTreeMap::from_iter(impaired(true));
        for guessed in [Vec::from_iter(impaired(false)), failed.collect()] {
            let wider: BTreeMap<_, _> = guessed.into_iter().chain(avoided.clone()).collect();
            if wider.len() > avoided.len() && zones_of(pool).iter().any(|zone| !wider.contains_key(zone)) {
                avoided = wider;
            }
        }
        avoided
    }

    pub(super) fn apply(&self, pool: &mut Pool) {
        let avoid =
            |(zone, why): (&str, &str)| SetAside { zone: Some(zone.into()), why: why.into(), ..SetAside::default() };
        let avoided: Vec<_> = self.avoided_by(pool).into_iter().map(avoid).collect();
        pool.set_aside.extend(avoided);
        if !self.impaired.is_empty() {
            pool.disruption.budgets.push(Budget { allowance: Allowance::Nodes(0), ..Budget::default() });
        }
    }
}

/// The zones that a pool has a subnet in and that its requirements allow.
pub(crate) fn zones_of(pool: &Pool) -> BTreeSet<&str> {
    let zones = pool.subnets.iter().map(|subnet| &subnet.zone).filter(|zone| {
        [(names::ZONE, Some(&*zone.name)), (names::ZONE_ID, zone.id.as_deref())].into_iter().all(|(key, value)| {
            pool.requirements.allows(key, value) && pool.labels.get(key).is_none_or(|label| Some(&**label) == value)
        })
    });
    zones.map(|zone| &*zone.name).collect()
}
