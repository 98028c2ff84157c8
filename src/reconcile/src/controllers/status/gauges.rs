//! The gauges that describe the fleet.

use std::collections::BTreeMap;

use mullion_model::names;

use super::fleet::Fleet;
use crate::controllers::context::Context;
use crate::effect::Measurement;

pub(super) fn set(fleets: &BTreeMap<String, Fleet>, cx: &mut Context) {
    let (state, objects, none) = (cx.state, cx.objects, Fleet::default());
    cx.emit(objects.pods.measure_pending(cx.now.time()));
    cx.emit(Measurement::WorkloadsBackingOff(state.backoffs.workloads()));
    let nodes = objects.machines.values().filter(|machine| !machine.is_stopped()).map(|machine| {
        let [os, build, capacity] =
            [names::OS, names::WINDOWS_BUILD, names::CAPACITY_TYPE].map(|key| machine.label(key));
        [machine.spec.provisioner.as_str(), os, build, capacity, machine.phase().as_str()].map(str::to_owned)
    });
    cx.emit(Measurement::Nodes(nodes.collect()));
    let all = || objects.provisioners.iter().map(|(name, _)| (name.to_string(), fleets.get(&**name).unwrap_or(&none)));
    cx.emit(Measurement::OutdatedNodes(all().map(|(name, fleet)| (name, fleet.outdated.values().sum())).collect()));
    cx.emit(Measurement::StoppedInstances(all().map(|(name, it)| (name, it.stopped, it.stopped_price)).collect()));
    let (mut prices, mut shares) = (Vec::new(), Vec::new());
    for (name, _) in objects.provisioners.iter() {
        let fleet = fleets.get(&**name).unwrap_or(&none);
        prices.push((name.to_string(), fleet.price));
        let Some(limits) = state.pools.source(name).map(|source| &source.pool.limits) else { continue };
        let resources = limits.resources.iter().map(|(it, limit)| (it.as_str(), fleet.capacity.get(it), *limit));
        for (resource, used, limit) in
            resources.chain(limits.nodes.map(|limit| ("nodes", fleet.nodes.into(), limit.into())))
        {
            shares
                .push(([name, resource].map(str::to_owned), if limit > 0 { used as f64 / limit as f64 } else { 1.0 }));
        }
    }
    cx.emit(Measurement::HourlyPrices(prices));
    if fleets.is_empty() {
        cx.emit(Measurement::Spending(Vec::new()));
    }
    cx.emit(Measurement::LimitUse(shares));
}
