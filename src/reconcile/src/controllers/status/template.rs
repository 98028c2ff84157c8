//! What each NodeTemplate has resolved to, and how its checks came out.

use kube::Resource;
use mullion_api::template::{AmiStatus, SecurityGroupStatus, SubnetStatus};
use mullion_api::{Condition, Fault, NodeTemplate, NodeTemplateStatus, Truth};

use crate::account::{Check, CloudError, Reservations, ResolvedTemplate, Verdict};
use crate::object::Parsed;
use crate::state::cause::Cause;
use crate::state::discovered::UNRESOLVED;
use crate::state::{State, prepaid};
use crate::time::Now;

pub(super) fn status(
    state: &State,
    stored: &Parsed<NodeTemplate>,
    old: &NodeTemplateStatus,
    now: &Now,
) -> NodeTemplateStatus {
    let meta = stored.meta();
    let name = meta.name.as_deref().unwrap_or_default();
    let resolved = match stored.0.as_ref().map(|template| template.validate()) {
        Err(unreadable) => Err(Cause::new("Invalid", &unreadable.error)),
        Ok(faults) if !faults.is_empty() => Err(Cause::new("Invalid", Fault::summary(&faults))),
        Ok(_) => state.pools.discovered.of_template(name),
    };
    if resolved.as_ref().is_err_and(|cause| cause.reason == UNRESOLVED) && state.pools.discovered.is_first_asking() {
        return old.clone();
    }
    let mut status = resolved.as_ref().map(|resolved| findings(resolved)).unwrap_or_default();
    let memory = state.pools.learnt.memory(name).into_iter().flatten();
    status.learnt_memory = memory.map(|(name, quantity)| (name.clone(), quantity.to_string())).collect();

    let checks = resolved.as_ref().map_or(&[][..], |resolved| &resolved.checks);
    let problem = match &resolved {
        _ if meta.deletion_timestamp.is_some() => Some(Cause::new("Deleted", "it waits for its nodes to go")),
        Ok(resolved) => resolved.failure().map(|check| Cause::new(check.reason, &check.message)),
        Err(cause) => Some(cause.clone()),
    };
    let ready = match problem {
        None => Condition::new(Condition::READY, Truth::True, "Ready", ""),
        Some(problem) => Condition::new(Condition::READY, Truth::False, problem.reason, problem.message),
    };
    let reservations = state.pools.discovered.reservations_of_template(name).filter(|_| resolved.is_ok());
    if let Some(Ok(found)) = reservations {
        status.capacity_reservations = prepaid::as_they_stand(state, found, now).iter().map(Into::into).collect();
    }
    let checks = checks.iter().map(condition).chain(reservations.map(reservations_ready));
    let conditions: Vec<_> = std::iter::once(ready).chain(checks).collect();
    status.conditions = old.conditions.clone();
    status.conditions.0.retain(|old| conditions.iter().any(|new| new.type_ == old.type_));
    for condition in conditions {
        status.conditions.set(condition.of_generation(meta.generation), now.time());
    }
    status
}

/// It does not hold up `Ready`: without reservations, the template launches its other capacity types.
fn reservations_ready(answer: &Result<Reservations, CloudError>) -> Condition {
    let (truth, reason, message) = match answer {
        Ok(Reservations { usable, unusable, .. }) => {
            let (truth, reason) =
                if usable.is_empty() { (Truth::False, "NoReservation") } else { (Truth::True, "Found") };
            let parts = [format!("{} selected", usable.len())].into_iter().chain(unusable.iter().take(5).cloned());
            (truth, reason, Vec::from_iter(parts).join("; "))
        }
        Err(error @ CloudError::Denied { .. }) => (Truth::False, "AccessDenied", error.to_string()),
        Err(error) => (Truth::Unknown, "NotChecked", error.to_string()),
    };
    Condition::new("CapacityReservationsReady", truth, reason, message)
}

fn condition(check: &Check) -> Condition {
    let truth = match check.verdict {
        Verdict::Passed => Truth::True,
        Verdict::Failed => Truth::False,
        Verdict::Unknown => Truth::Unknown,
    };
    Condition::new(check.kind.condition_type(), truth, check.reason, &check.message)
}

fn findings(resolved: &ResolvedTemplate) -> NodeTemplateStatus {
    let subnets = resolved.subnets.iter().map(|it| SubnetStatus { id: it.id.clone(), zone: it.zone.clone() });
    let groups =
        resolved.security_groups.iter().map(|it| SecurityGroupStatus { id: it.id.clone(), name: it.name.clone() });
    let images = resolved.images.iter().map(|image| AmiStatus {
        id: image.id.clone(),
        name: image.name.clone(),
        architecture: image.traits.arch.as_str().to_owned(),
        windows_build: image.traits.release.map(|release| release.build().to_owned()),
    });
    NodeTemplateStatus {
        subnets: subnets.collect(),
        security_groups: groups.collect(),
        amis: images.collect(),
        instance_profile: resolved.instance_profile.clone(),
        ..NodeTemplateStatus::default()
    }
}
