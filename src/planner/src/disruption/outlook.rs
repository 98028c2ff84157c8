//! What a move is worth over time.
//!
//! Room that is given up has to be bought again if recent demand returns, and that saving ends when demand next rises. A
//! saving that comes from better nodes lasts longer. Together they must pay for the evictions.

use jiff::SignedDuration;
use mullion_model::{Consolidation, DisruptionPolicy, Os, Price, names};

use super::Move;
use crate::{cluster::Cluster, usage::Usage};

/// How long a saving is taken to last in a pool without a history.
const UNKNOWN_FUTURE: SignedDuration = SignedDuration::from_hours(24);
/// Room that is bought again costs this many times as much, with its boot, its small nodes and their later merges.
const REBUYING: f64 = 2.0;
/// How long a saving from better nodes lasts, however restless the pool. Better Windows nodes are mostly fewer, and each
/// one less saves its large reservations and their licence.
const BETTER_WINDOWS_HOURS: f64 = 3.5;
const BETTER_LINUX_HOURS: f64 = 1.5;

#[derive(Default)]
pub(super) struct Outlook {
    pools: Vec<Usage>,
    /// By existing node: how many of its pool's usual pods it holds.
    rooms: Vec<f64>,
}

impl Outlook {
    pub fn new(cluster: &Cluster) -> Self {
        let (pools, rooms) = Usage::survey(cluster);
        Self { pools, rooms }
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
        let hours = |span: SignedDuration| span.as_secs_f64() / 3600.0;
        let (hourly, lasts) = match &policy.history {
            None => (saving, UNKNOWN_FUTURE.max(rules.payback)),
            Some(history) => {
                let of_room = usage.unit_cost() * (usage.room - left);
                let of_better_nodes = if chosen.launched.is_empty() { 0.0 } else { saving - of_room };
                let is_windows = cluster.index.targets.nodes[chosen.removed[0]]
                    .labels
                    .get(names::OS)
                    .is_some_and(|os| os == Os::Windows.as_str());
                let least_hours = if is_windows { BETTER_WINDOWS_HOURS } else { BETTER_LINUX_HOURS };
                let bonus = (least_hours / hours(history.lasts).max(1.0) - 1.0).max(0.0);
                let lack = |pods: f64| (pods - left).max(0.0) - (pods - usage.room).max(0.0);
                let lacks =
                    history.peaks.iter().map(|(demand, share)| lack(usage.in_pods(*demand)) * *share as f64 / 1000.0);
                let rebuying = REBUYING * usage.unit_cost() * lacks.sum::<f64>();
                (saving + bonus * of_better_nodes - rebuying, history.lasts)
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
