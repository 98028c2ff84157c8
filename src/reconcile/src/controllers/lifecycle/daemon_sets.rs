//! The DaemonSets that a reservation shuts out.

use mullion_api::Machine;
use mullion_api::provisioner::NodeTaint;
use mullion_model::{DaemonSet, Effect, Taint, names};

use crate::state::nodes::NodeRecord;
use crate::state::objects::Objects;

/// Whether reserving the node would shut out a DaemonSet that it may be waiting for: one that removes a start-up
/// taint, or advertises a device.
pub(super) fn would_block_an_agent(objects: &Objects, machine: &Machine) -> bool {
    let spec = &machine.spec;
    if spec.startup_taints.is_empty() && spec.awaited_resources.iter().all(|name| name == names::POD_ADDRESS) {
        return false;
    }
    let hold = Taint { key: names::RESERVED_TAINT.into(), value: machine.name().into(), effect: Effect::NoSchedule };
    let taints: Vec<Taint> = spec.taints.iter().chain(&spec.startup_taints).map(NodeTaint::to_model).collect();
    // Labels are no guide: a device plugin may select one that another DaemonSet has yet to put on the node.
    let os = mullion_model::Os::from_name(machine.label(names::OS)).unwrap_or_default();
    let mut agents = objects.constraints.daemons().iter().map(|daemon| &daemon.spec);
    agents.any(|agent| {
        agent.allows_os(os)
            && hold.repels(&agent.tolerations)
            && !taints.iter().any(|taint| taint.repels(&agent.tolerations))
    })
}

/// Whether a DaemonSet has no pod on the node, and would get one there if the node were not reserved.
pub(super) fn awaits_daemons(objects: &Objects, record: &NodeRecord) -> bool {
    let node = &record.node;
    let lands = |DaemonSet { spec, .. }: &DaemonSet| {
        let mut taints = node.taints.iter().filter(|taint| taint.key != names::RESERVED_TAINT);
        spec.selects(&node.labels)
            && spec.requests.fits_in(&node.allocatable)
            && !taints.any(|taint| taint.repels(&spec.tolerations))
    };
    let has_pod = |owner: String| objects.pods.on(&node.name).any(|(_, it)| it.pod.owner.as_deref() == Some(&owner));
    !node.cordoned && objects.constraints.daemons().iter().any(|daemon| lands(daemon) && !has_pod(daemon.id()))
}
