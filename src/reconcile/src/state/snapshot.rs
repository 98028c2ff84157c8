//! The state, as the planner takes it. This takes time in proportion to the cluster's size, so it is done for a plan
//! and never for an event.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mullion_api::Machine;
use mullion_api::lower::{self, Arrival};
use mullion_api::machine::{Stage, WarmState};
use mullion_model::{
    DisruptionReason, Node, NodeState, Pod, PodKind, PodSpec, Pool, Replacement, ScheduledRoom, Snapshot, names,
};

use super::State;
use super::move_step::Step;
use super::moves::underway;
use super::nodes::NodeRecord;
use super::nominations::Nominations;
use super::objections::drift;
use super::objects::Objects;
use super::pacing::pace;
use super::pools::Readiness;
use super::warm::{may_start, unfit_to_keep, warm_pool};
use crate::time::{Now, before};

const LONGEST_WATCH_LAG: Duration = Duration::from_secs(10);

/// The cluster, for planning launches. Afterwards `now` has the moment at which time alone would change it.
pub(crate) fn for_launches(state: &State, now: &Now) -> Snapshot {
    let (objects, nominations) = (&state.objects, state.exact_nominations());
    let ours = objects.machines.values().filter(|machine| takes_room(machine)).map(|it| our_node(state, it, now));
    // A Node that still has the common taint is about to be matched with a Machine, which already stands for it.
    let others = objects.nodes.values().filter(|node| objects.machine_of(node).is_none());
    let others = others.filter(|node| !node.has_taint(names::UNREGISTERED_TAINT));
    let namespaces = objects.constraints.namespaces.iter();
    let mut snapshot = Snapshot {
        now: now.time(),
        pools: state.pools.all().map(|pool| Arc::new(as_it_stands(state, pool, now))).collect(),
        nodes: ours.map(Arc::new).chain(others.map(|node| foreign_node(objects, node))).collect(),
        pods: pods(state, &nominations),
        daemon_sets: objects.constraints.daemons().to_vec(),
        claims: objects.volumes.claims(),
        namespaces: namespaces.filter_map(|(name, labels)| Some((name.to_string(), labels.clone()?))).collect(),
        pod_budgets: objects.constraints.pod_budgets.values().flatten().cloned().collect(),
        former_nodes: objects.departed.nodes(),
        former_daemon_pods: objects.departed.daemon_pods(),
        stopped: warm(state, lower::stopped, |machine| may_start(state, machine, now)),
        takeovers: objects.nodes.values().filter(|node| node.is_being_taken_over()).count() as u32,
        ..Snapshot::default()
    };
    super::prepaid::add_to(&mut snapshot, state, now);
    show_moves(state, &nominations, &mut snapshot, now);
    snapshot
}

/// The same, with the nodes that should be replaced and what holds their pools back.
pub(crate) fn for_moves(state: &State, now: &Now) -> Snapshot {
    let mut snapshot = for_launches(state, now);
    for Pool { name, disruption, .. } in snapshot.pools.iter_mut().map(Arc::make_mut) {
        pace(state, name, disruption, now);
    }
    for node in snapshot.nodes.iter_mut().filter(|node| node.pool.is_some() && node.state == NodeState::Ready) {
        if let Some(machine) = state.objects.machine_named(&node.name) {
            Arc::make_mut(node).replacement = replacement(state, machine);
        }
    }
    let obstacles =
        state.objects.deployments.iter().filter_map(|(key, it)| Some((key.to_string(), it.as_ref()?.obstacle?)));
    Snapshot { surge_obstacles: obstacles.collect(), ..snapshot }
}

/// The pools and their nodes, for planning spares. An instance that is being stopped counts as one already.
pub(crate) fn for_spares(state: &State, now: &Now) -> Snapshot {
    let stopped = warm(state, lower::warm, |machine| unfit_to_keep(state, machine, now).is_none());
    Snapshot { stopped, ..for_launches(state, now) }
}

/// Frees the room of the pods that will have stopped before any new node could be up.
pub(crate) fn forget_stopping_pods(objects: &Objects, snapshot: &mut Snapshot, now: &Now) {
    let stops_soon = |pod: &Pod| {
        let (node, due) = (objects.nodes.get(pod.node.as_ref()?)?, objects.pods.get(&pod.id())?.due_to_end?);
        let boot = Duration::from_secs(if node.is_windows() { 120 } else { 45 });
        Some(node.ready && now.has_reached(before(due, boot)) && !now.has_waited(due, LONGEST_WATCH_LAG))
    };
    snapshot.pods.retain(|pod| !(pod.terminating && pod.kind == PodKind::Workload && stops_soon(pod) == Some(true)));
}

fn warm(state: &State, lower: fn(&Machine) -> Option<Node>, is_fit: impl Fn(&Machine) -> bool) -> Vec<Arc<Node>> {
    let all = state.objects.machines.values().filter_map(|machine| Some((machine, lower(machine)?)));
    all.filter(|(machine, _)| is_fit(machine)).map(|(_, node)| Arc::new(node)).collect()
}

/// Whether a Machine has an instance that runs, or may get one.
pub(crate) fn takes_room(machine: &Machine) -> bool {
    let is_stopped = machine.warm_state() == Some(WarmState::Stopped);
    !is_stopped && (!machine.is_leaving() || machine.status.instance.is_some() || machine.status.request.is_some())
}

/// Of several reasons, the one that comes first in [`DisruptionReason`].
fn replacement(state: &State, machine: &Machine) -> Option<Replacement> {
    let due = state.due.iter().filter_map(|(reason, machines)| Some((*reason, machines.get(machine.name())?.clone())));
    let (reason, message) = due.chain(drift(state, machine).map(|how| (DisruptionReason::Drifted, how))).min()?;
    Some(Replacement { reason, message })
}

fn pods(state: &State, nominations: &Nominations) -> Vec<Arc<Pod>> {
    let (objects, mut names, mut held_back) = (&state.objects, HashMap::new(), HashMap::new());
    let refused: HashSet<_> = objects.pods.pending().filter_map(|(_, record)| record.kin()).collect();
    let pods = objects.pods.iter().filter_map(|(key, record)| {
        let (mut pod, machine) = (record.pod.clone(), nominations.machine_of(key));
        // A pod that preempts others holds its room while they stop.
        let preempts = || pod.reserved.as_ref().is_some_and(|node| objects.nodes.get(node).is_some());
        // It gets no node, but it shows how large its DaemonSet's pods are, and may deserve a warning.
        let is_stuck_daemon = record.is_stuck_daemon();
        // In a burst kube-scheduler is minutes behind, and it will refuse this pod as it has refused its like.
        let will_need_place = || record.is_unbound() && record.kin().is_some_and(|kin| refused.contains(&kin));
        let has_place = pod.node.is_some() || machine.is_some() || preempts();
        if !(has_place || record.needs_place() || will_need_place() || is_stuck_daemon) {
            return None;
        }
        // It gives way to any other pod.
        if record.has_pulled.is_some() {
            return None;
        }
        if objects.is_superseded(&pod) {
            Arc::make_mut(&mut pod).terminating = true;
        }
        if let Some(machine) = machine {
            let name = || objects.machines.get(machine).map(|machine| objects.node_name(machine));
            Arc::make_mut(&mut pod).reserved = names.entry(machine).or_insert_with(name).clone();
        }
        if let Some(why) = state.backoffs.of_pod(&pod) {
            let unplaceable = || Arc::new(PodSpec { unsupported: Some(why.to_owned()), ..PodSpec::clone(&pod.spec) });
            Arc::make_mut(&mut pod).spec =
                held_back.entry((Arc::as_ptr(&record.pod.spec), why)).or_insert_with(unplaceable).clone();
        }
        Some(pod)
    });
    pods.collect()
}

fn our_node(state: &State, machine: &Machine, now: &Now) -> Node {
    let (objects, record) = (&state.objects, state.objects.node_of(machine));
    let arrival = if !machine.is_usable() || is_behind(machine, record, now) {
        Arrival::Joining
    } else if state.is_booting(machine, now) {
        Arrival::Filling
    } else {
        Arrival::Complete
    };
    let reported = record.map(|record| {
        let volume_limits = objects.volumes.limits(record.name()).cloned().unwrap_or_default();
        Node { volume_limits, ..Node::clone(&record.node) }
    });
    let node = lower::machine(machine, reported, arrival);
    // What happened before this leader began is not known, so a node counts as quiet only since then.
    let changed = objects.pods.bound_to(&node.name).map_or(state.started, |pods| pods.changed.max(state.started));
    Node { price: state.price(machine), quiet_since: node.quiet_since.max(changed), ..node }
}

/// Whether the Node as last seen is from before its Machine became usable. Another leader may have seen it sooner.
fn is_behind(machine: &Machine, record: Option<&NodeRecord>, now: &Now) -> bool {
    machine.status.reached(Stage::Usable).is_some_and(|usable| {
        let is_older = |node: &NodeRecord| node.ready_changed <= usable && node.obstacle(machine).is_some();
        record.is_none_or(is_older) && !now.has_waited(usable, LONGEST_WATCH_LAG)
    })
}

/// A node that is not ours lends its room. Finding new room for its pods when it goes is its owner's business,
/// unless it has been marked.
fn foreign_node(objects: &Objects, record: &NodeRecord) -> Arc<Node> {
    let mut node = record.node.clone();
    if let Some(limits) = objects.volumes.limits(record.name()) {
        Arc::make_mut(&mut node).volume_limits = limits.clone();
    }
    if record.is_being_taken_over() {
        Arc::make_mut(&mut node).state = NodeState::Leaving;
    } else if node.state == NodeState::Leaving {
        Arc::make_mut(&mut node).state = NodeState::NotReady;
    }
    node
}

fn as_it_stands(state: &State, mut pool: Pool, now: &Now) -> Pool {
    pool.not_ready = state.problem(&pool.name, now).map(|problem| problem.message);
    state.backoffs.apply(&mut pool);
    state.zones.apply(&mut pool);
    pool.disruption.history = pool.disruption.consolidation.as_ref().and(state.histories.get(&pool.name)).cloned();
    pool.warm_pool = warm_pool(state, &pool.name, now).cloned();
    if state.pools.readiness(&state.objects, &pool.name) == Readiness::Deleted {
        (pool.headroom, pool.scheduled_headroom) = Default::default();
    }
    ScheduledRoom::next_change(&pool.scheduled_headroom, now.time()).into_iter().for_each(|time| now.wake_at(time));
    let (objects, Some(source)) = (&state.objects, state.pools.source(&pool.name)) else { return pool };
    // Takes off the addresses of nodes that became usable after EC2 counted. The planner deducts booting ones.
    for (subnet, counted) in pool.subnets.iter_mut().zip(&source.resolved.subnets) {
        let recent = objects.machines.values().filter(|machine| {
            machine.subnet() == Some(&subnet.id) && machine.status.reached(Stage::Usable) >= Some(counted.counted_at)
        });
        let pods = recent.filter_map(|machine| objects.pods.bound_to(objects.node_of(machine)?.name()));
        let taken: i64 = pods.map(|pods| 1 + pods.requested.pods).sum();
        let taken = u32::try_from(taken).unwrap_or(u32::MAX);
        subnet.free_addresses = subnet.free_addresses.map(|free| free.saturating_sub(taken));
    }
    pool
}

/// A node's part in a move, beyond what its Machine's record says.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Its move has yet to launch, or is about to be called off. It keeps its pods, so nothing is launched for them.
    Held,
    Receiving,
}

fn show_moves(state: &State, nominations: &Nominations, snapshot: &mut Snapshot, now: &Now) {
    let objects = &state.objects;
    let assigned: HashMap<_, _> = state.move_plans.assigned.values().flatten().map(|it| (&*it.pod, &it.node)).collect();
    let mut roles: HashMap<_, _> = assigned.values().map(|node| (Arc::clone(node), Role::Receiving)).collect();
    // Once the old Machine is deleted the move is over, but its pods may take minutes to stop.
    let expecting = nominations.all().filter(|(_, nominees)| nominees.coming + nominees.vacancies > 0);
    let expecting = expecting.filter_map(|(name, _)| objects.machines.get(name));
    roles.extend(expecting.map(|machine| (objects.node_name(machine), Role::Receiving)));
    let merging = lower::awaits_later_stages(objects.machines.values().map(|it| &**it));
    roles.extend(merging.map(|machine| (objects.node_name(machine), Role::Receiving)));
    // Successors that are pending may not be in any seat, as when their requests have changed.
    let is_early = |machine: &&Arc<Machine>| {
        let is_settling = state.rollouts.get(&machine.spec.provisioner).is_some_and(|it| !it.settling.is_empty());
        is_settling && machine.status.upkeep.launched_by.is_some() && objects.movable_pods(machine).next().is_none()
    };
    roles.extend(
        objects.machines.values().filter(is_early).map(|machine| (objects.node_name(machine), Role::Receiving)),
    );
    for underway in underway(objects).values() {
        roles.extend(underway.replacements.iter().map(|machine| (objects.node_name(machine), Role::Receiving)));
        if matches!(underway.step(state, now), Step::CallOff(_)) {
            let is_staying =
                |it: &Machine| !it.is_leaving() && !objects.node_of(it).is_some_and(NodeRecord::is_deleted);
            let held = underway.members.iter().filter(|machine| is_staying(machine));
            roles.extend(held.map(|machine| (objects.node_name(machine), Role::Held)));
        }
    }
    for node in &mut snapshot.nodes {
        match roles.get(&node.name) {
            Some(Role::Held) => Arc::make_mut(node).state = NodeState::NotReady,
            Some(Role::Receiving) => Arc::make_mut(node).receiving = true,
            None => {}
        }
    }
    let is_moving = |pod: &Pod| {
        let host = pod.node.as_ref().filter(|node| roles.get(*node) != Some(&Role::Held));
        host.is_some_and(|node| objects.is_vacating(node))
    };
    for pod in snapshot.pods.iter_mut().filter(|pod| !assigned.is_empty() && pod.reserved.is_none() && is_moving(pod)) {
        if let Some(&node) = assigned.get(pod.id().as_str()) {
            Arc::make_mut(pod).reserved = Some(node.clone());
        }
    }
}
