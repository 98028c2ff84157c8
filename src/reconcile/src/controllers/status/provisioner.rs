//! A Provisioner's status.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use mullion_api::provisioner::SoleReplicas;
use mullion_api::upkeep::Rollout;
use mullion_api::{Condition, ProvisionerStatus, Truth};
use mullion_model::Resources;

use super::fleet::Fleet;
use crate::controllers::context::Context;
use crate::effect::Note;
use crate::state::discovered::UNRESOLVED;
use crate::state::warm::warm_pool_problem;
use crate::time::stamp;

const PRICES_LIVE: &str = "PricesLive";
const WARM_POOL_READY: &str = "WarmPoolReady";
const CAN_SURGE: &str = "CanSurge";
const MOST_CAUSES: usize = 10;

pub(super) fn status(
    meta: &ObjectMeta,
    old: &ProvisionerStatus,
    fleet: Option<&Fleet>,
    cx: &mut Context,
) -> ProvisionerStatus {
    let (name, now, none) = (meta.name.as_deref().unwrap_or_default(), cx.now.time(), Fleet::default());
    let fleet = fleet.unwrap_or(&none);
    let mut status = ProvisionerStatus {
        nodes: fleet.nodes,
        resources: quantities(&fleet.capacity),
        requested: quantities(&fleet.requested),
        hourly_price: Some(fleet.price.to_string()),
        outdated_nodes: Some(fleet.outdated.values().sum()),
        outdated_because: fleet.outdated.iter().take(MOST_CAUSES).map(|(how, nodes)| (how.clone(), *nodes)).collect(),
        stopped_instances: Some(fleet.stopped),
        stopped_hourly_price: (fleet.stopped > 0).then(|| fleet.stopped_price.to_string()),
        machine_sequence: cx.objects.machines.sequence(name),
        rollout: cx.state.rollouts.get(name).filter(|rollout| **rollout != Rollout::default()).cloned(),
        ..old.clone()
    };
    if let Some(learnt) = cx.state.pools.learnt.of_pool(name) {
        status.learnt = (!learnt.is_empty()).then(|| learnt.clone());
    }
    if fleet.nodes != old.nodes {
        status.last_scale_time = Some(stamp(now));
    }
    let ready = match cx.state.problem(name, cx.now) {
        None => Some(Condition::new(Condition::READY, Truth::True, "Ready", "")),
        // A new leader's first moments say nothing.
        Some(problem) if problem.reason == UNRESOLVED && cx.state.pools.discovered.is_first_asking() => None,
        Some(problem) => {
            if let Some(subject) = cx.objects.provisioner_subject(name).filter(|_| meta.deletion_timestamp.is_none()) {
                cx.emit(Note::warning(subject, "NotReady", &problem.message));
            }
            Some(Condition::new(Condition::READY, Truth::False, problem.reason, problem.message))
        }
    };
    let prices = cx.state.pools.discovered.region().map(|region| match &region.prices.estimated_because {
        None => Condition::new(PRICES_LIVE, Truth::True, "Live", ""),
        Some(why) => Condition::new(PRICES_LIVE, Truth::False, "Estimated", why),
    });
    let spec = cx.objects.provisioner(name).map(|it| &it.spec);
    let warm = spec.and_then(|it| it.warm_pool.as_ref()).map(|_| match warm_pool_problem(cx.state, name, cx.now) {
        None => Condition::new(WARM_POOL_READY, Truth::True, "Ready", ""),
        Some(problem) => Condition::new(WARM_POOL_READY, Truth::False, problem.reason, &problem.message),
    });
    let surge =
        spec.filter(|it| it.sole_replicas == Some(SoleReplicas::Surge)).map(|_| match cx.state.surge_refused(cx.now) {
            None => Condition::new(CAN_SURGE, Truth::True, "Allowed", ""),
            Some(why) => Condition::new(CAN_SURGE, Truth::False, "NotAllowed", why),
        });
    status
        .conditions
        .0
        .retain(|it| (it.type_ != WARM_POOL_READY || warm.is_some()) && (it.type_ != CAN_SURGE || surge.is_some()));
    for condition in ready.into_iter().chain(prices).chain(warm).chain(surge) {
        status.conditions.set(condition.of_generation(meta.generation), now);
    }
    status
}

fn quantities(resources: &Resources) -> BTreeMap<String, String> {
    resources.iter().map(|(name, amount)| (name.to_owned(), Resources::format(name, amount))).collect()
}
