//! Warnings of what a plan has traded: money for preferences, or choice for a launch.

use std::collections::BTreeMap;

use mullion_model::{MinValuesPolicy, PreferencePolicy, Price, Warning};

use crate::{cluster::Cluster, index::Index, schedule::Outcome};

/// Some nodes, and what their instances cost.
#[derive(Clone, Copy, Default)]
struct Bill {
    nodes: usize,
    price: Price,
}

impl std::fmt::Display for Bill {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let plural = if self.nodes == 1 { "" } else { "s" };
        write!(f, "{} node{plural} at ${:.2} a month", self.nodes, self.price.monthly())
    }
}

/// If preferences add more than a quarter to the price, a warning for each pool that they make that much dearer.
pub(crate) fn costly_preferences(index: &Index, chosen: &Outcome, plain: &Outcome) -> Vec<Warning> {
    let offers = &index.targets.offers;
    let (mut totals, mut pools) = ([Bill::default(); 2], BTreeMap::<usize, [Bill; 2]>::new());
    for (side, outcome) in [chosen, plain].into_iter().enumerate() {
        for &offer in &outcome.offers {
            for bill in [&mut totals[side], &mut pools.entry(offers.site(offer).pool).or_default()[side]] {
                (bill.nodes, bill.price) = (bill.nodes + 1, bill.price + offers.price(offer));
            }
        }
    }
    let is_costly = |[with, without]: &[Bill; 2]| with.price * 4 > without.price * 5;
    // More pods may well cost more.
    if !is_costly(&totals) || chosen.pods_left() < plain.pods_left() {
        return Vec::new();
    }
    let [with, without] = totals;
    let warning = |(pool, _): (usize, _)| {
        let pool = offers.pools[pool];
        let remedy = if pool.preference_policy == PreferencePolicy::Respect { "Limited or Ignore" } else { "Ignore" };
        let message = format!(
            "preferred affinities and ScheduleAnyway spreads add ${:.2} a month to this plan: {with}, against \
             {without} without them; to spend less on them, set preferencePolicy to {remedy}",
            (with.price - without.price).monthly()
        );
        Warning::new(format!("Provisioner/{}", pool.name), "CostlyPreferences", message)
    };
    pools.into_iter().filter(|(_, bills)| is_costly(bills)).map(warning).collect()
}

/// A warning for each pool that launches one of these hosts with fewer choices than its `minValues`.
pub(crate) fn relaxed_min_values(cluster: &Cluster, hosts: &[usize]) -> Vec<Warning> {
    let mut warnings = BTreeMap::new();
    for &host in hosts {
        let offer = cluster.hosts[host].target;
        let pool = cluster.index.targets.offers.pool(offer);
        let is_open = pool.min_values_policy == MinValuesPolicy::BestEffort && !warnings.contains_key(&pool.name);
        let order = is_open.then(|| cluster.order(&Vec::from_iter(cluster.guests(host)), offer));
        if let Some((key, found)) = order.and_then(|order| cluster.narrow_choice(&order, offer)) {
            let wanted = pool.min_values[key];
            let message = format!("minValues asks for {wanted} values of {key}, and a node's pods leave only {found}");
            warnings
                .insert(&pool.name, Warning::new(format!("Provisioner/{}", pool.name), "MinValuesRelaxed", message));
        }
    }
    warnings.into_values().collect()
}
