//! Whether a node may be disrupted, and whether it should be for drift.

use mullion_api::{Current, Machine};
use mullion_model::{DisruptionReason, names};

use super::State;
use super::objects::Objects;
use crate::time::Now;

/// The annotation that protects a Machine's node from this disruption, as a clause.
pub(crate) fn protection(objects: &Objects, machine: &Machine, reason: DisruptionReason) -> Option<String> {
    let node = &objects.node_of(machine)?.node;
    let on_node = if node.do_not_disrupt {
        Some(names::DO_NOT_DISRUPT)
    } else {
        (node.do_not_consolidate && reason == DisruptionReason::Underutilized).then_some(names::DO_NOT_CONSOLIDATE)
    };
    on_node.map(|annotation| format!("node {} has the annotation {annotation}", node.name)).or_else(|| {
        let mut pods = objects.pods.on(&node.name).filter(|(_, record)| !record.pod.terminating);
        pods.find_map(|(key, record)| Some(format!("pod {key} has the annotation {}", record.pod.protected_by?)))
    })
}

/// Why evictions from a Machine must not begin now. A Windows boot is long enough for much to have changed.
pub(crate) fn objection(state: &State, machine: &Machine, reason: DisruptionReason, now: &Now) -> Option<String> {
    protection(&state.objects, machine, reason).or_else(|| {
        let policy = &state.pools.source(&machine.spec.provisioner)?.pool.disruption;
        policy.next_change(now.time()).into_iter().for_each(|time| now.wake_at(time));
        // Any percentage above zero allows one node out of one.
        if policy.allowed(reason, 1, now.time()) == 0 {
            return Some(format!("a budget now allows no disruption for the reason {reason}"));
        }
        match reason {
            DisruptionReason::Drifted if drift(state, machine).is_none() => {
                Some("it is no longer due for drift".into())
            }
            DisruptionReason::Underutilized if policy.consolidation.is_none() => {
                Some("consolidation has been switched off".into())
            }
            _ => None,
        }
    })
}

/// How a Machine has drifted, if its Provisioner replaces those that have.
pub(crate) fn drift(state: &State, machine: &Machine) -> Option<String> {
    let source = state.pools.source(&machine.spec.provisioner)?;
    if !source.recipe.provisioner().spec.replaces_drifted() {
        return None;
    }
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
