//! A Machine, as the node that the planner counts on.

use std::collections::{BTreeMap, BTreeSet};

use mullion_model::{Node, NodeState, Price, names};

use crate::Machine;
use crate::machine::{Stage, WarmState};
use crate::provisioner::NodeTaint;

/// How far a Machine's node has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival {
    /// It is not usable yet, so what it has not reported is predicted.
    Joining,
    /// It is usable, and the pods that it was planned for are still coming.
    Filling,
    /// It is a node like any other.
    Complete,
}

impl Arrival {
    /// What the Machine's own record says.
    pub fn of(machine: &Machine) -> Self {
        match (machine.is_usable(), machine.status.seats.is_empty()) {
            (false, _) => Self::Joining,
            (true, false) => Self::Filling,
            (true, true) => Self::Complete,
        }
    }
}

/// Lowers a Machine, given its Node as [`node`](super::node()) lowers it, with its volume limits. The instance's price,
/// the coming and going of pods, and `receiving` are left to the caller.
pub fn machine(machine: &Machine, reported: Option<Node>, arrival: Arrival) -> Node {
    let (spec, status) = (&machine.spec, &machine.status);
    let unregistered = || Node { name: machine.name().into(), state: NodeState::NotReady, ..Node::default() };
    let mut node = reported.unwrap_or_else(unregistered);
    if arrival == Arrival::Joining {
        predict(&mut node, machine);
        node.subnet = machine.subnet().map(str::to_owned);
    }
    let is_passing = |key: &str| [names::RESERVED_TAINT, names::UNREGISTERED_TAINT, names::QUEUED_TAINT].contains(&key);
    node.taints.retain(|taint| !is_passing(&taint.key));
    let is_spare = machine.warm_state() == Some(WarmState::Preparing);
    let is_down = arrival != Arrival::Joining && node.state == NodeState::NotReady;
    node.state = if machine.is_leaving() || node.state == NodeState::Leaving || status.upkeep.departure.is_some() {
        NodeState::Leaving
    } else if is_down || spec.drain {
        // A node that drains for a reboot comes back, so nothing is launched for the pods that it still has.
        NodeState::NotReady
    } else if arrival == Arrival::Complete && !is_spare {
        NodeState::Ready
    } else {
        NodeState::Booting
    };
    if node.volume_limits.is_empty() {
        node.volume_limits = BTreeMap::from_iter(spec.volume_limit.map(|limit| (names::EBS_DRIVER.into(), limit)));
    }
    // A node comes back empty from a reboot, which is no sign that it is not needed.
    let rebooted = status.upkeep.reboot.as_ref().map(|reboot| reboot.since.0);
    Node {
        pool: Some(spec.provisioner.clone()),
        disk_price: Price::from_micros(spec.disk_micro_dollars),
        // A start counts as a launch, but makes the instance no younger.
        created: status.reached(Stage::Launched).filter(|_| status.warm.is_none()).unwrap_or(machine.created_at()),
        cordoned: node.cordoned || is_spare || status.upkeep.closed_since.is_some(),
        closed_since: status.upkeep.closed_since.as_ref().map(|since| since.0),
        queued: status.upkeep.queued.is_some() && !machine.is_departing(),
        quiet_since: status.reached(Stage::Usable).max(rebooted).unwrap_or(node.quiet_since),
        ..node
    }
}

/// A stopped instance, or a spare that is being prepared, as the node that it would be.
pub fn stopped(machine: &Machine) -> Option<Node> {
    matches!(machine.warm_state()?, WarmState::Stopped | WarmState::Preparing).then(|| warm(machine))?
}

/// The same for any instance that is in the warm pool or on its way there.
pub fn warm(machine: &Machine) -> Option<Node> {
    let warm = machine.status.warm.as_ref().filter(|_| !machine.is_given_up() && machine.started_at().is_none())?;
    let state = if warm.state == WarmState::Stopped { NodeState::Ready } else { NodeState::Booting };
    Some(Node { state, cordoned: false, quiet_since: warm.since.0, ..self::machine(machine, None, Arrival::Joining) })
}

/// The Machines that were launched for a merge whose later stages are still to come.
pub fn awaits_later_stages<'a>(
    machines: impl Iterator<Item = &'a Machine> + Clone,
) -> impl Iterator<Item = &'a Machine> {
    let moves: BTreeSet<_> = machines.clone().filter_map(|it| Some(&it.status.upkeep.queued.as_ref()?.id)).collect();
    machines.filter(move |it| it.status.upkeep.launched_by.as_ref().is_some_and(|by| moves.contains(&by.id)))
}

/// The Machines that were launched by a move whose old Machines, in the same Provisioner, are still there.
pub fn replacements<'a>(machines: impl Iterator<Item = &'a Machine> + Clone) -> impl Iterator<Item = &'a Machine> {
    let departures =
        machines.clone().filter_map(|it| Some((&it.spec.provisioner, &it.status.upkeep.departure.as_ref()?.id)));
    let moves: BTreeSet<_> = departures.collect();
    machines.filter(move |machine| {
        let by = machine.status.upkeep.launched_by.as_ref();
        by.is_some_and(|by| moves.contains(&(&machine.spec.provisioner, &by.id)))
    })
}

/// Fills in what a node that is not yet usable has not reported.
fn predict(node: &mut Node, machine: &Machine) {
    let spec = &machine.spec;
    for (key, value) in machine.metadata.labels.iter().flatten() {
        node.labels.entry(key.clone()).or_insert_with(|| value.clone());
    }
    node.labels.entry(names::HOSTNAME.into()).or_insert_with(|| node.name.to_string());
    for (reported, expected) in [(&mut node.capacity, &spec.capacity.0), (&mut node.allocatable, &spec.allocatable.0)] {
        for (name, amount) in expected.iter() {
            if reported.get(name) == 0 {
                reported.set(name, amount);
            }
        }
    }
    // Whatever else is on it now is passing, or else the node never becomes usable and is replaced.
    node.taints.retain(|taint| {
        !taint.is_transient()
            && !taint.key.starts_with("node.kubernetes.io/")
            && !spec.startup_taints.iter().chain(&spec.taints).any(|own| own.key == taint.key)
    });
    node.taints.extend(spec.taints.iter().map(NodeTaint::to_model));
}
