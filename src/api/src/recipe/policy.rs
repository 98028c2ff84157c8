//! Lowers a Provisioner's limits, headroom and rules for disruption.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, tz::TimeZone};
use mullion_model as model;
use mullion_model::{
    Allowance, DisruptionPolicy, DisruptionReason, Os, PodSpec, Price, Requirement, Requirements, Resources,
    ScheduledRoom,
};

use crate::provisioner::{
    Budget, BudgetReason, Consolidation, Headroom, Limits, ProvisionerSpec, SoleReplicas, WarmPool,
};
use crate::scalar::{Period, Share, length};

fn signed(duration: Duration) -> SignedDuration {
    SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)
}

pub(super) fn limits(limits: &Limits) -> model::Limits {
    let amounts = limits.resources.iter();
    let amounts =
        amounts.filter_map(|(name, amount)| Some((name.clone(), Resources::amount(name, amount.quantity()?))));
    model::Limits { resources: amounts.collect(), nodes: limits.nodes, surge: allowance(&limits.surge) }
}

pub(super) fn warm_pool(warm: &WarmPool) -> Option<model::WarmPool> {
    let (spares, max_instances) = (warm.spares.iter().map(scheduled_room).collect(), warm.max_instances.unwrap_or(20));
    (warm.reuse || !warm.spares.is_empty()).then_some(model::WarmPool { spares, reuse: warm.reuse, max_instances })
}

pub(super) fn scheduled_room(room: &Headroom) -> ScheduledRoom {
    ScheduledRoom::new(headroom(room), window(&room.schedule, &room.duration, &room.time_zone))
}

pub(super) fn headroom(headroom: &Headroom) -> model::Headroom {
    let mut requests = Resources::default();
    for (name, amount) in &headroom.requests {
        requests.set_quantity(name, amount.quantity().unwrap_or_default());
    }
    let selector = headroom.node_selector.iter().map(|(key, value)| Requirement::equals(key, value));
    let spec = PodSpec { requests, node_selector: Requirements::for_nodes(selector), ..PodSpec::default() };
    model::Headroom { count: headroom.pods, spec: Arc::new(spec) }
}

pub(super) fn disruption(spec: &ProvisionerSpec, os: Os) -> DisruptionPolicy {
    let settings = spec.consolidation.as_ref().filter(|settings| settings.enabled);
    DisruptionPolicy {
        empty_after: spec.empty_after().map(signed),
        expire_after: spec.expire_after().map(signed),
        consolidation: settings.map(|settings| consolidation(settings, os)),
        budgets: spec.budgets.as_deref().unwrap_or(&[Budget::default()]).iter().map(budget).collect(),
        eviction_price: settings.and_then(|it| it.eviction_price.as_ref()?.dollars()).unwrap_or(match os {
            Os::Linux => Price::from_micros(75_000),
            Os::Windows => Price::from_micros(130_000),
        }),
        may_merge_in_stages: true,
        may_drain_first: true,
        longest_hold: spec.drain_deadline().map(signed),
        sole_replicas: match spec.sole_replicas {
            None | Some(SoleReplicas::Evict) => model::SoleReplicas::Evict,
            Some(SoleReplicas::Surge) => model::SoleReplicas::Surge,
            Some(SoleReplicas::Keep) => model::SoleReplicas::Keep,
        },
        ..DisruptionPolicy::default()
    }
}

fn consolidation(settings: &Consolidation, os: Os) -> model::Consolidation {
    let default = model::Consolidation::default_for(os);
    model::Consolidation {
        min_saving_percent: settings.minimum_saving_percent.unwrap_or(default.min_saving_percent),
        quiet_period: length(&settings.quiet_period).map_or(default.quiet_period, signed),
        payback: length(&settings.payback_period).map_or(default.payback, signed),
        ..default
    }
}

fn budget(budget: &Budget) -> model::Budget {
    let allowance = allowance(&budget.nodes).unwrap_or(model::Budget::default().allowance);
    let window = window(&budget.schedule, &budget.duration, &budget.time_zone);
    model::Budget { allowance, reasons: budget.reasons.iter().map(reason).collect(), window }
}

fn allowance(share: &Option<Share>) -> Option<Allowance> {
    let (number, is_percentage) = share.as_ref()?.get()?;
    Some(if is_percentage { Allowance::Percent(number) } else { Allowance::Nodes(number) })
}

fn window(schedule: &Option<String>, duration: &Option<Period>, zone: &Option<String>) -> Option<model::Window> {
    let zone = zone.as_deref().map_or(Some(TimeZone::UTC), |zone| TimeZone::get(zone).ok())?;
    Some(model::Window::new(schedule.as_ref()?, signed(length(duration)?)).ok()?.in_zone(zone))
}

fn reason(reason: &BudgetReason) -> DisruptionReason {
    match reason {
        BudgetReason::Empty => DisruptionReason::Empty,
        BudgetReason::Underutilized => DisruptionReason::Underutilized,
        BudgetReason::Drifted => DisruptionReason::Drifted,
        BudgetReason::Expired => DisruptionReason::Expired,
        BudgetReason::Maintenance => DisruptionReason::Maintenance,
        BudgetReason::RebootRequired => DisruptionReason::RebootRequired,
    }
}
