//! What each namespace's pods cost on the Provisioners' nodes, as `mullion cost` splits it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mullion_model::Snapshot;
use mullion_model::cost::{self, Charge};

use crate::controllers::context::Context;
use crate::effect::Measurement;

/// How many namespaces have series of their own. Some clusters make a namespace for every build.
const MOST_NAMESPACES: usize = 50;

pub(super) fn measure(snapshot: &Snapshot, cx: &mut Context) {
    let Some(region) = cx.state.pools.discovered.region() else { return };
    let mut nodes = cost::of_nodes(snapshot, &region.prices.market);
    nodes.retain(|(node, _)| node.pool.is_some());
    let mut charges = BTreeMap::<Option<&str>, Charge>::new();
    cost::split(snapshot, &nodes, |_, pod, charge| *charges.entry(pod.map(|it| &*it.namespace)).or_default() += charge);
    cx.emit(Measurement::Spending(bounded(charges)));
}

/// The dearest namespaces by name, the others together, and what is idle. No namespace can have brackets in its name.
fn bounded(mut charges: BTreeMap<Option<&str>, Charge>) -> Vec<(String, Charge)> {
    let idle = charges.remove(&None).map(|charge| ("(idle)", charge));
    let mut named = Vec::from_iter(charges.into_iter().filter_map(|(name, charge)| Some((name?, charge))));
    named.sort_by_key(|(_, charge)| Reverse(charge.price() + charge.prepaid));
    let rest = named.split_off(named.len().min(MOST_NAMESPACES));
    let others = (!rest.is_empty()).then(|| ("(other)", rest.into_iter().map(|(_, charge)| charge).sum()));
    named.into_iter().chain(others).chain(idle).map(|(name, charge)| (name.to_owned(), charge)).collect()
}

#[cfg(test)]
mod tests {
    use mullion_model::Price;

    use super::*;

    #[test]
    fn a_thousand_namespaces_make_few_series_and_lose_no_money() {
        let names = Vec::from_iter((1..=1000).map(|number| format!("build-{number}")));
        let charge = |micros| {
            let mut charge = Charge::default();
            charge.compute = Price::from_micros(micros);
            charge
        };
        let named = names.iter().zip(1..).map(|(name, micros)| (Some(name.as_str()), charge(micros)));
        let series = bounded(named.chain([(None, charge(7))]).collect());
        assert_eq!((series.len(), series[0].0.as_str()), (MOST_NAMESPACES + 2, "build-1000"));
        assert_eq!(series.iter().map(|(_, charge)| charge.price().micros()).sum::<i64>(), 500_500 + 7);
    }
}
