//! What a move is worth over time.
//!
//! A saving has two parts. What comes from shedding room ends when demand next rises and the room is bought again. What
//! comes from better nodes lasts as long as the fleet does. Together they must pay for the evictions.

use jiff::SignedDuration;
use mullion_model::{Consolidation, DisruptionPolicy, NodeState, Price};

use super::Move;
use crate::cluster::Cluster;

/// How long a saving is taken to last in a pool without a history.
const UNKNOWN_FUTURE: SignedDuration = SignedDuration::from_hours(24);

/// Thousandths of a core, and bytes: the first two axes.
type Amounts = [i64; 2];

#[derive(Clone, Copy, Default)]
struct Usage {
    /// What the pool's pods request.
    demand: Amounts,
    /// What its nodes can give to them.
    room: Amounts,
    /// Millionths of a dollar an hour.
    cost: i64,
}

#[derive(Default)]
pub(super) struct Outlook {
    pools: Vec<Usage>,
    /// By existing node: what it can give to pods.
    rooms: Vec<Amounts>,
}

impl Outlook {
    pub fn new(cluster: &Cluster) -> Self {
        let (index, targets) = (cluster.index, &cluster.index.targets);
        let mut outlook = Self { pools: vec![Usage::default(); targets.offers.pools.len()], rooms: Vec::new() };
        for (id, node) in targets.nodes.iter().enumerate() {
            let mut demand = [0; 2];
            for seat in cluster.guests(id).filter(|seat| !index.is_headroom(seat.member)) {
                demand = [0, 1].map(|axis| demand[axis] + index.class_of(seat.member).need[axis]);
            }
            let free = |axis: usize| if cluster.hosts[id].open { cluster.hosts[id].room[axis].max(0) } else { 0 };
            let room = [0, 1].map(|axis| demand[axis] + free(axis));
            outlook.rooms.push(room);
            if let Some(pool) = targets.node_pools[id].filter(|_| node.state != NodeState::Leaving) {
                let usage = &mut outlook.pools[pool];
                usage.demand = [0, 1].map(|axis| usage.demand[axis] + demand[axis]);
                usage.room = [0, 1].map(|axis| usage.room[axis] + room[axis]);
                usage.cost += (node.price.unwrap_or_default() + node.disk_price).micros();
            }
        }
        outlook
    }

    fn shed(&self, cluster: &Cluster, chosen: &Move) -> Amounts {
        let launched = |axis: usize| {
            chosen.launched.iter().map(|it| cluster.index.rooms.of(cluster.hosts[*it].target)[axis]).sum::<i64>()
        };
        [0, 1].map(|axis| chosen.removed.iter().map(|node| self.rooms[*node][axis]).sum::<i64>() - launched(axis))
    }

    /// Takes note of a move that is made.
    pub fn follow(&mut self, cluster: &Cluster, pool: usize, chosen: &Move) {
        let (shed, usage) = (self.shed(cluster, chosen), &mut self.pools[pool]);
        usage.room = [0, 1].map(|axis| usage.room[axis] - shed[axis]);
        usage.cost -= chosen.saving().micros();
    }

    /// What the move gains in an average hour, or why it is not worth making.
    pub fn gain(
        &self,
        cluster: &Cluster,
        pool: usize,
        (policy, rules): (&DisruptionPolicy, &Consolidation),
        chosen: &Move,
    ) -> Result<Price, String> {
        let (Usage { demand, room, cost }, shed) = (self.pools[pool], self.shed(cluster, chosen));
        let left = [0, 1].map(|axis| room[axis] - shed[axis]);
        let (short, long) = match &policy.history {
            None => (UNKNOWN_FUTURE.max(rules.payback), UNKNOWN_FUTURE.max(rules.payback)),
            Some(history)
                if chosen.evictions > 0
                    && (0..2).any(|it| shed[it] > 0 && history.peak[it] > demand[it].max(left[it])) =>
            {
                return Err("the pool's pods needed that room within the last quiet period".into());
            }
            Some(history) => {
                let spare = |axis: usize| {
                    (i128::from(left[axis] - demand[axis]) * 1000 / i128::from(demand[axis].max(1))).min(1000)
                };
                (history.room_lasts(spare(0).min(spare(1)) as i64), history.fleet_lasts())
            }
        };
        let used = |axis: usize| demand[axis] as f64 / room[axis].max(1) as f64;
        let scarce = usize::from(used(1) > used(0));
        let passing = cost as f64 * shed[scarce].max(0) as f64 / room[scarce].max(1) as f64;
        let lasting = chosen.saving().micros() as f64 - passing;

        let hours = |span: SignedDuration| span.as_secs_f64() / 3600.0;
        // Room that is bought again is paid for while it boots.
        let until_undone = if short < long { hours(short) - hours(rules.overlap) } else { hours(long) };
        let overlap = chosen.after.micros() as f64 * hours(rules.overlap) * chosen.mean_stage();
        let saved = passing * until_undone + lasting * hours(long) - overlap;
        let evictions = policy.eviction_price * chosen.evictions as i64;
        let gain = saved - evictions.micros() as f64;
        if gain > 0.0 || chosen.evictions == 0 || (evictions == Price::ZERO && policy.history.is_none()) {
            return Ok(Price::from_micros((gain / hours(long)).max(0.0) as i64));
        }
        let saved = Price::from_micros(saved.max(0.0) as i64);
        Err(format!(
            "that comes to ${saved:.2} for as long as it is likely to last, and its evictions are priced at ${evictions:.2}"
        ))
    }
}
