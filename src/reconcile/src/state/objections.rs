//! Whether a node may be disrupted, and whether it should be for drift.

use mullion_api::provisioner::DeletionPolicy;
use mullion_api::{Current, Machine};
use mullion_model::{DisruptionReason, names};

use super::State;
use super::nodes::NodeRecord;
use super::objects::Objects;
use crate::time::Now;

/// What protects a Machine's node from this disruption, as a clause.
pub(crate) fn protection(objects: &Objects, machine: &Machine, reason: DisruptionReason, now: &Now) -> Option<String> {
    node_protection(objects, objects.node_of(machine)?, reason, hold_has_ended(objects, machine, now))
}

/// The same for any node.
pub(crate) fn node_protection(
    objects: &Objects,
    node: &NodeRecord,
    reason: DisruptionReason,
    ignores_pods: bool,
) -> Option<String> {
    let node = &node.node;
    let opt_out =
        (node.do_not_consolidate && reason == DisruptionReason::Underutilized).then_some(names::DO_NOT_CONSOLIDATE);
    node.protected_by()
        .or(opt_out)
        .map(|annotation| format!("node {} has the annotation {annotation}", node.name))
        .or_else(|| {
            let mut pods = objects.pods.on(&node.name).filter(|_| !ignores_pods);
            pods.find_map(|(key, record)| Some(format!("pod {key} {}", record.pod.hold()?)))
        })
}

/// Whether a closed node has waited for its pods as long as its Provisioner allows.
pub(crate) fn hold_has_ended(objects: &Objects, machine: &Machine, now: &Now) -> bool {
    let longest = || objects.provisioner(&machine.spec.provisioner)?.spec.drain_deadline();
    machine
        .status
        .upkeep
        .closed_since
        .as_ref()
        .is_some_and(|since| longest().is_some_and(|it| now.has_waited(since.0, it)))
}

/// Whether a Provisioner has been deleted, and removes its nodes by moves.
pub(crate) fn is_deleted_carefully(objects: &Objects, provisioner: &str) -> bool {
    objects.provisioner(provisioner).is_some_and(|it| {
        it.metadata.deletion_timestamp.is_some() && it.spec.deletion_policy == Some(DeletionPolicy::Careful)
    })
}

/// Why evictions from a Machine must not begin now. A Windows boot is long enough for much to have changed.
pub(crate) fn objection(state: &State, machine: &Machine, reason: DisruptionReason, now: &Now) -> Option<String> {
    protection(&state.objects, machine, reason, now).or_else(|| state.zones.objection()).or_else(|| {
        let pool = &state.pools.source(&machine.spec.provisioner)?.pool;
        let policy = &pool.disruption;
        policy.next_change(now.time()).into_iter().for_each(|time| now.wake_at(time));
        // Any percentage above zero allows one node out of one.
        if policy.allowed(reason, 1, now.time()) == 0 {
            return Some(format!("a budget now allows no disruption for the reason {reason}"));
        }
        let is_marked = state.objects.node_of(machine).is_some_and(|it| it.node.marked);
        match reason {
            DisruptionReason::Drifted if drift(state, machine).is_none() && !is_marked => {
                Some("it is no longer due for drift".into())
            }
            DisruptionReason::Underutilized if policy.consolidation.is_none() && pool.replicas.is_none() => {
                Some("consolidation has been switched off".into())
            }
            _ => None,
        }
    })
}

/// Why a Machine is to be replaced under the budgets for drift.
pub(crate) fn drift(state: &State, machine: &Machine) -> Option<String> {
    if is_deleted_carefully(&state.objects, &machine.spec.provisioner) {
        return Some("its Provisioner has been deleted".into());
    }
    let source = state.pools.source(&machine.spec.provisioner)?;
    source.recipe.provisioner().spec.replaces_drifted().then(|| outdated(state, machine))?
}

/// How a Machine differs from those that its Provisioner launches now.
pub(crate) fn outdated(state: &State, machine: &Machine) -> Option<String> {
    let source = state.pools.source(&machine.spec.provisioner)?;
    let (resolved, type_name) = (&source.resolved, machine.label(names::INSTANCE_TYPE));
    let shape = source.pool.shapes.iter().find(|shape| shape.instance_type.name == type_name);
    let build = Some(machine.label(names::WINDOWS_BUILD)).filter(|build| !build.is_empty());
    let current = Current {
        image_id: shape.and_then(|shape| resolved.image_for(&shape.instance_type, build)).map(|image| &*image.id),
        subnet_ids: &resolved.subnets.iter().map(|subnet| &*subnet.id).collect::<Vec<_>>(),
        security_group_ids: &resolved.security_groups.iter().map(|group| &*group.id).collect::<Vec<_>>(),
    };
    Some(source.recipe.drift(machine, &current)?.message)
}
