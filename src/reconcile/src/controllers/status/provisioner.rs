//! A Provisioner's status.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use mullion_api::upkeep::Rollout;
use mullion_api::{Condition, ProvisionerStatus, Truth};
use mullion_model::Resources;

use super::fleet::Fleet;
use crate::controllers::context::Context;
use crate::effect::Note;
use crate::state::discovered::UNRESOLVED;
use crate::time::stamp;

const PRICES_LIVE: &str = "PricesLive";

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
    for condition in ready.into_iter().chain(prices) {
        status.conditions.set(condition.of_generation(meta.generation), now);
    }
    status
}

fn quantities(resources: &Resources) -> BTreeMap<String, String> {
    resources.iter().map(|(name, amount)| (name.to_owned(), Resources::format(name, amount))).collect()
}
