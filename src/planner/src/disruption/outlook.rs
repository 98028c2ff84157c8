//! What a move is worth over time.
//!
//! Room that is given up has to be bought again if recent demand returns, and that saving ends when demand next rises. A
//! saving that comes from better nodes lasts longer. Together they must pay for the evictions.

use jiff::SignedDuration;
use mullion_model::{Consolidation, DisruptionPolicy, History, Os, Price};

use super::Move;
use crate::{cluster::Cluster, usage::Usage};

/// How long a saving is taken to last in a pool without a history.
const UNKNOWN_FUTURE: SignedDuration = SignedDuration::from_hours(24);
/// Room that is bought again costs this many times as much, with its boot, its small nodes and their later merges.
const REBUYING: f64 = 2.0;
/// How long a saving from better Windows nodes lasts, however restless the pool. They are mostly fewer, and each one less
/// saves its large reservations and their licence. Which Linux node is better depends on the mix of pods, which changes.
const BETTER_NODES_HOURS: f64 = 3.5;

#[derive(Default)]
pub(super) struct Outlook {
    pools: Vec<Usage>,
    /// By existing node: how many of its pool's usual pods it holds.
    rooms: Vec<f64>,
    /// By pool: if its base demand ran on its best nodes, what the room of a usual pod would cost on the last of them.
    base_prices: Vec<f64>,
}

impl Outlook {
    pub fn new(cluster: &Cluster) -> Self {
        let (pools, rooms) = Usage::survey(cluster);
        let (targets, mut nodes) = (&cluster.index.targets, vec![Vec::new(); pools.len()]);
        for (id, room) in rooms.iter().enumerate().filter(|(_, room)| **room > 0.0) {
            targets.node_pools[id].into_iter().for_each(|pool| nodes[pool].push((cost(cluster, id) / room, *room)));
        }
        let base_price = |(pool, mut nodes): (usize, Vec<(f64, f64)>)| {
            let mut left = pools[pool].in_pods(targets.offers.pools[pool].disruption.history.as_ref()?.base);
            nodes.sort_by(|a, b| a.0.total_cmp(&b.0));
            let needed = nodes.into_iter().take_while(|(_, room)| {
                left -= room;
                left + room > 0.0
            });
            Some(needed.last()?.0)
        };
        let base_prices = nodes.into_iter().enumerate().map(|it| base_price(it).unwrap_or(0.0)).collect();
        Self { pools, rooms, base_prices }
    }

    /// How much less the pool's base demand costs an hour after a move. Its nodes outlive the rises and falls above it.
    fn base_saving(&self, cluster: &Cluster, pool: usize, chosen: &Move) -> f64 {
        let advantage = |host: &usize| {
            let launched = || self.pools[pool].holds(cluster.index.rooms.of(cluster.hosts[*host].target));
            let room = self.rooms.get(*host).copied().unwrap_or_else(launched);
            (self.base_prices[pool] * room - cost(cluster, *host)).max(0.0)
        };
        chosen.launched.iter().map(advantage).sum::<f64>() - chosen.removed.iter().map(advantage).sum::<f64>()
    }

    pub fn usage(&self, pool: usize) -> &Usage {
        &self.pools[pool]
    }

    /// The room that a pool has after a move.
    fn left(&self, cluster: &Cluster, pool: usize, chosen: &Move) -> f64 {
        let usage = &self.pools[pool];
        let launched = chosen.launched.iter().map(|it| usage.holds(cluster.index.rooms.of(cluster.hosts[*it].target)));
        usage.room + launched.sum::<f64>() - chosen.removed.iter().map(|node| self.rooms[*node]).sum::<f64>()
    }

    /// What a move's better nodes go on to save, in all, once the room that it leaves no longer suits the demand.
    fn later_saving(&self, cluster: &Cluster, pool: usize, history: &History, chosen: &Move) -> f64 {
        let (usage, lasts) = (&self.pools[pool], hours(history.lasts).max(1.0));
        let of_room = usage.unit_cost() * (usage.room - self.left(cluster, pool, chosen));
        let of_better_nodes = if chosen.launched.is_empty() { 0.0 } else { chosen.saving().micros() as f64 - of_room };
        let base_hours = (hours(history.base_lasts) - lasts.max(BETTER_NODES_HOURS)).max(0.0);
        // Which nodes are better depends on the pool's usual pods, which a new leader has yet to see.
        let better_hours = (BETTER_NODES_HOURS - lasts).clamp(0.0, hours(history.base_lasts));
        of_better_nodes * better_hours + self.base_saving(cluster, pool, chosen) * base_hours
    }

    /// Takes note of a move that is made.
    pub fn follow(&mut self, cluster: &Cluster, pool: usize, chosen: &Move) {
        self.pools[pool].room = self.left(cluster, pool, chosen);
        self.pools[pool].cost -= chosen.saving().micros();
    }

    /// What the move gains in an average hour, or why it is not worth making.
    pub fn gain(
        &self,
        cluster: &Cluster,
        pool: usize,
        (policy, rules): (&DisruptionPolicy, &Consolidation),
        chosen: &Move,
    ) -> Result<Price, String> {
        let (usage, left, saving) =
            (&self.pools[pool], self.left(cluster, pool, chosen), chosen.saving().micros() as f64);
        let (hourly, lasts) = match &policy.history {
            None => (saving, UNKNOWN_FUTURE.max(rules.payback)),
            Some(history) => {
                let is_windows = cluster.index.targets.nodes[chosen.removed[0]].os() == Os::Windows;
                let later = if is_windows { self.later_saving(cluster, pool, history, chosen) } else { 0.0 };
                let lack = |pods: f64| (pods - left).max(0.0) - (pods - usage.room).max(0.0);
                let lacks =
                    history.peaks.iter().map(|(demand, share)| lack(usage.in_pods(*demand)) * *share as f64 / 1000.0);
                let rebuying = REBUYING * usage.unit_cost() * lacks.sum::<f64>();
                (saving + later / hours(history.lasts).max(1.0) - rebuying, history.lasts)
            }
        };
        let saved = hourly * hours(lasts) - chosen.after.micros() as f64 * hours(rules.overlap) * chosen.mean_stage();
        let evictions = policy.eviction_price * chosen.evictions as i64;
        let gain = saved - evictions.micros() as f64;
        if gain > 0.0 || chosen.evictions == 0 || (evictions == Price::ZERO && policy.history.is_none()) {
            return Ok(Price::from_micros((gain / hours(lasts)).max(0.0) as i64));
        }
        if hourly <= 0.0 {
            return Err("the pool's pods have needed that room lately, and are likely to again".into());
        }
        let saved = Price::from_micros(saved.max(0.0) as i64);
        Err(format!(
            "that comes to ${saved:.2} for as long as it is likely to last, and its evictions are priced at ${evictions:.2}"
        ))
    }
}

fn hours(span: SignedDuration) -> f64 {
    span.as_secs_f64() / 3600.0
}

/// What an existing or planned host costs at the list price, with its disks.
fn cost(cluster: &Cluster, host: usize) -> f64 {
    let targets = &cluster.index.targets;
    let planned = || targets.offers.list[cluster.hosts[host].target].cost;
    targets.nodes.get(host).map_or_else(planned, |node| node.list_cost().micros()) as f64
}
