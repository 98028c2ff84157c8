//! Turning planned nodes into Machines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::machine::{MachineSpec, Offer, ResourceList, Seats, Warm, WarmState};
use mullion_api::upkeep::MoveRef;
use mullion_model::{PlannedNode, Pod, Pool, names};
use tracing::info;

use super::context::Context;
use super::tasks::{Key, Task};
use crate::effect::{Claim, MachineEdit, Step};
use crate::state::State;
use crate::state::backoffs::workload_of;
use crate::state::machines::name_stem;
use crate::state::nominations::suits;
use crate::state::update::Update;
use crate::time::stamp;

/// A Machine keeps its offers until it has launched, so their number bounds its size.
const MOST_OFFERS: usize = 200;
const MOST_WORKLOADS: usize = 20;

/// The last number taken after one stem, the last that each Provisioner has taken, and the steps.
type Queue<'a> = (u64, BTreeMap<&'a str, u64>, Vec<Step>);

/// What nodes are brought up for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Pods,
    Move(&'a MoveRef),
    Spares,
}

/// Creates a Machine for each planned node, or claims the stopped one that it is. `pools` are those of the plan's snapshot.
///
/// Each Provisioner's Machines are created in order, up to the first that fails. So of two leaders with the same plan,
/// the one that finds a name taken launches nothing more.
pub(super) fn create_machines<'a>(
    nodes: impl IntoIterator<Item = &'a PlannedNode>,
    pools: &[Arc<Pool>],
    purpose: Purpose,
    cx: &mut Context,
) {
    let mut queues: BTreeMap<&str, Queue> = BTreeMap::new();
    let by = if let Purpose::Move(by) = purpose { Some(by) } else { None };
    for node in nodes {
        if let Some(stopped) = &node.starts {
            claim(stopped, node, by, cx);
            continue;
        }
        let (PlannedNode { provisioner, instance_type, zone, hourly_price, .. }, stem) =
            (node, name_stem(&node.provisioner));
        let (number, provisioners, steps) =
            queues.entry(stem).or_insert_with(|| (last_number(stem, cx), BTreeMap::new(), Vec::new()));
        *number += 1;
        let name = format!("{stem}-{number}");
        info!(machine = name, instance_type, zone, %hourly_price, pods = node.pods.len(), "planned a node");
        let mut machine = machine_for(cx.state, &name, node, pools.iter().find(|pool| pool.name == *provisioner));
        machine.status.upkeep.launched_by = by.cloned();
        if let Purpose::Spares = purpose {
            machine.status.warm = Some(Warm::new(WarmState::Preparing, stamp(cx.now.time()), false));
            machine.spec.headroom = false;
        }
        machine.status.phase = Some(machine.phase());
        provisioners.insert(provisioner, *number);
        steps.push(Step::CreateMachine(Box::new(machine)));
    }
    for (_, provisioners, steps) in queues.into_values() {
        let keys = provisioners.into_iter().map(|(provisioner, last)| Key::NewMachines(provisioner.to_owned(), last));
        cx.start(keys.fold(Task::new(Key::Creation, "cannot create a Machine", steps), Task::holding));
    }
}

/// Of two leaders with the same plan, only one finds the Machine at the version that it knows.
fn claim(name: &str, node: &PlannedNode, by: Option<&MoveRef>, cx: &mut Context) {
    let Some(machine) = cx.objects.machines.get(name) else { return cx.emit(Update::WantPlan) };
    info!(machine = name, node.instance_type, pods = node.pods.len(), "taking a node from the warm pool");
    let (seats, launched_for) = seats_for(cx.state, node);
    let claim = Claim { seats, launched_for, keeps_headroom: node.headroom > 0, by: by.cloned() };
    let step = Step::EditMachine(machine.clone(), MachineEdit::Claim(claim));
    cx.start(Task::new(Key::Creation, "cannot take a Machine from the warm pool", [step]));
}

/// The seats of a node's pods, and their workloads.
fn seats_for(state: &State, node: &PlannedNode) -> (Vec<Seats>, Vec<String>) {
    let (mut seats, mut workloads) = (Vec::new(), BTreeSet::new());
    for record in node.pods.iter().filter_map(|pod| state.objects.pods.get(pod)) {
        add_seat(&mut seats, &record.pod);
        workloads.insert(workload_of(&record.pod));
    }
    (seats, workloads.into_iter().take(MOST_WORKLOADS).collect())
}

/// Numbers that were taken by a creation which has ended are forgotten: a leader that has lost a name to another must
/// try that one's next, and not skip ahead of it.
fn last_number(stem: &str, cx: &Context) -> u64 {
    let taken = cx.tasks.new_machines().filter(|(provisioner, _)| name_stem(provisioner) == stem);
    taken.map(|(_, last)| last).fold(cx.objects.machines.sequence(stem), u64::max)
}

/// Gives a pod a seat, beside its like.
pub(super) fn add_seat(all: &mut Vec<Seats>, pod: &Pod) {
    match all.iter_mut().find(|seats| suits(seats, pod)) {
        Some(seats) => seats.pods.push(pod.id()),
        None => all.push(Seats {
            owner: pod.owner.as_deref().map(str::to_owned),
            requests: ResourceList(pod.spec.requests.clone()),
            pods: vec![pod.id()],
        }),
    }
}

fn machine_for(state: &State, name: &str, node: &PlannedNode, pool: Option<&Arc<Pool>>) -> Machine {
    let shape = pool.and_then(|pool| {
        pool.shapes.iter().find(|it| it.instance_type.name == node.instance_type && it.platform == node.platform)
    });
    let addresses = (node.allocatable.addresses > 0).then(|| names::POD_ADDRESS.to_owned());
    let mut machine = Machine::new(
        name,
        MachineSpec {
            provisioner: node.provisioner.clone(),
            capacity: ResourceList(node.capacity.clone()),
            allocatable: ResourceList(node.allocatable.clone()),
            awaited_resources: addresses.into_iter().chain(node.requested.extended.keys().cloned()).collect(),
            headroom: node.headroom > 0,
            volume_limit: shape.map(|shape| shape.volume_limit),
            disk_micro_dollars: node.hourly_disk_price.micros(),
            ..MachineSpec::default()
        },
    );
    machine.metadata.labels = Some((*node.labels).clone());
    machine.status.offers = offers(node, pool.map(Arc::as_ref));
    if let Some(source) = state.pools.source(&node.provisioner) {
        let (recipe, Machine { spec, status, .. }) = (&source.recipe, &mut machine);
        spec.template = recipe.template_name().to_owned();
        spec.annotations = recipe.annotations().clone();
        spec.taints = recipe.provisioner().spec.taints.clone();
        spec.startup_taints = recipe.provisioner().spec.startup_taints.clone();
        status.provisioner_hash = recipe.hashes().provisioner.clone();
        status.template_hash = recipe.hashes().template.clone();
        status.field_hashes = recipe.field_hashes();
    }
    (machine.status.seats, machine.status.launched_for) = seats_for(state, node);
    machine
}

/// The planned offering and then its fallbacks, with one subnet for each type and zone.
fn offers(node: &PlannedNode, pool: Option<&Pool>) -> Vec<Offer> {
    let planned = (node.instance_type.as_str(), node.zone.as_str(), &node.subnet, node.list_price());
    let fallbacks = node.fallbacks.iter().filter_map(|fallback| {
        let (shape, subnet) = (pool?.shapes.get(fallback.shape)?, pool?.subnets.get(fallback.subnet)?);
        Some((shape.instance_type.name.as_str(), &*subnet.zone.name, &subnet.id, fallback.price))
    });
    let mut seen = BTreeSet::new();
    let distinct = std::iter::once(planned).chain(fallbacks).filter(|(name, zone, ..)| seen.insert((*name, *zone)));
    let offers = distinct.map(|(instance_type, zone, subnet, price)| Offer {
        instance_type: instance_type.to_owned(),
        zone: zone.to_owned(),
        subnet_id: subnet.clone(),
        hourly_micro_dollars: price.micros(),
    });
    offers.take(MOST_OFFERS).collect()
}
