//! Which instances a warm pool can use.

use mullion_api::Machine;
use mullion_model::{CapacityType, WarmPool, names};

use super::State;
use super::cause::Cause;
use super::objections::outdated;
use super::pools::Readiness;
use crate::time::Now;

/// A Provisioner's warm pool, unless that stands aside.
pub(crate) fn warm_pool<'a>(state: &'a State, provisioner: &str, now: &Now) -> Option<&'a WarmPool> {
    let is_deleted = state.pools.readiness(&state.objects, provisioner) == Readiness::Deleted;
    let warm = state.pools.source(provisioner)?.pool.warm_pool.as_ref();
    warm.filter(|_| !is_deleted && warm_pool_problem(state, provisioner, now).is_none())
}

pub(crate) fn warm_pool_problem<'a>(state: &'a State, provisioner: &str, now: &Now) -> Option<&'a Cause> {
    state.warm_pauses.get(provisioner).filter(|(until, _)| !now.has_reached(*until))?.1.as_ref()
}

/// Whether a stopped instance, or a spare that is being prepared, may be taken for pods now.
pub(crate) fn may_start(state: &State, machine: &Machine, now: &Now) -> bool {
    let provisioner = &machine.spec.provisioner;
    warm_pool(state, provisioner, now).is_some()
        && state.warm_pauses.get(provisioner).is_none_or(|(until, _)| now.has_reached(*until))
        && unfit_to_keep(state, machine, now).is_none()
}

/// Why a Machine must not be in a warm pool, as a clause. Whether drifted nodes are replaced makes no difference,
/// since this disturbs no pod.
pub(crate) fn unfit_to_keep(state: &State, machine: &Machine, now: &Now) -> Option<String> {
    let lifetime = state.objects.provisioner(&machine.spec.provisioner).and_then(|it| it.spec.expire_after());
    if machine.label(names::CAPACITY_TYPE) != CapacityType::OnDemand.as_str() {
        Some("it is not an on-demand instance".into())
    } else if lifetime.is_some_and(|lifetime| now.has_waited(machine.created_at(), lifetime)) {
        Some("it has expired".into())
    } else if let Some(notice) = machine.status.upkeep.notices.first() {
        Some(format!("AWS has sent the notice {}", notice.kind.as_str()))
    } else {
        outdated(state, machine).map(|how| format!("it has drifted: {how}"))
    }
}

/// Whether a Machine that is no longer needed is stopped instead of terminated.
pub(crate) fn reuses(state: &State, machine: &Machine, now: &Now) -> bool {
    let is_sound =
        state.objects.node_of(machine).is_some_and(|it| it.ready && it.reboot_required.is_none() && !it.node.marked);
    warm_pool(state, &machine.spec.provisioner, now).is_some_and(|warm| warm.reuse && warm.max_instances > 0)
        && is_sound
        && machine.status.misfit_since().is_none()
        && unfit_to_keep(state, machine, now).is_none()
}
