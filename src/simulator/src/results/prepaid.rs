//! What commitments and capacity reservations take off the bill, moment by moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_model::{Coverage, Node, Price, Snapshot, Usage};

use super::{History, InstanceRecord};
use crate::time::{Clock, Millis};

/// A time in which some like instances of one pool have a fixed part of their price prepaid.
#[derive(Debug)]
pub(crate) struct Stretch {
    pub span: (Millis, Millis),
    pub provisioner: Arc<str>,
    /// The hourly list price that is covered, and the licences' part of it.
    pub price: Price,
    pub licence: Price,
}

/// A usage, a licence, and a pool unless the nodes only lend their room.
type Group = (Usage, Price, Option<Arc<str>>);

impl History {
    /// Works out what the commitments and reservations of the cluster, as it was at the start, have covered.
    pub(crate) fn apply_commitments(&mut self, snapshot: &Snapshot) {
        let clock = Clock { start: self.start, now: 0 };
        let reservations = snapshot.pools.iter().flat_map(|pool| &pool.reservations).map(|it| it.ends);
        let ends = snapshot.commitments.iter().map(|it| it.ends).chain(reservations).flatten();
        let mut bounds = Vec::from_iter(ends.map(|end| clock.moment(end).clamp(0, self.end)).chain([0, self.end]));
        bounds.sort_unstable();
        bounds.dedup();
        for period in bounds.windows(2) {
            let coverage = Coverage::at(snapshot, clock.date(period[0]));
            if !coverage.is_empty() {
                self.cover(snapshot, &coverage, period[0], period[1]);
            }
        }
    }

    fn cover(&mut self, snapshot: &Snapshot, coverage: &Coverage, from: Millis, to: Millis) {
        let (mut running, mut changes) = (BTreeMap::<Group, u32>::new(), Vec::new());
        for node in snapshot.nodes.iter().filter(|node| node.pool.is_none()) {
            *running.entry((coverage.of_node(node), Price::ZERO, None)).or_default() += 1;
        }
        for instance in self.own_instances() {
            let group = (coverage.of_node(&as_node(instance)), instance.licence, instance.provisioner.clone());
            let spans = instance.runs.iter().map(|run| (run.span().0.max(from), run.span().1.min(to)));
            for (started, stopped) in spans.filter(|(started, stopped)| started < stopped && group.0.is_coverable()) {
                changes.extend([(started, 1, group.clone()), (stopped, -1, group.clone())]);
            }
        }
        changes.sort_by_key(|(time, ..)| *time);
        let mut last = from;
        for (time, change, group) in changes {
            if time > last {
                let shares =
                    coverage.shares(&Vec::from_iter(running.iter().map(|((usage, ..), count)| (usage, *count))));
                for ((usage, licence, pool), price) in running.keys().zip(shares).filter(|(_, it)| *it > Price::ZERO) {
                    let licence =
                        i128::from(price.micros()) * i128::from(licence.micros()) / i128::from(usage.price.micros());
                    let licence = Price::from_micros(licence as i64);
                    self.prepaid.extend(pool.clone().map(|provisioner| Stretch {
                        span: (last, time),
                        provisioner,
                        price,
                        licence,
                    }));
                }
                last = time;
            }
            match running.get(&group).unwrap_or(&0).saturating_add_signed(change) {
                0 => running.remove(&group),
                count => running.insert(group, count),
            };
        }
    }
}

fn as_node(instance: &InstanceRecord) -> Node {
    let (labels, capacity) = (instance.labels.clone(), instance.capacity.clone());
    Node { labels, capacity, price: Some(instance.price), ..Node::default() }
}
