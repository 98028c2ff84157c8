//! What to do about each instance and Machine that lacks the other.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{InstanceRecord, MachineSpec, ResourceList, Stage};
use mullion_model::names;

use crate::account::Instance;
use crate::effect::claims;
use crate::object::Subject;
use crate::state::State;
use crate::state::absence::absence_counts;
use crate::state::machines::name_stem;
use crate::state::nodes::NodeRecord;
use crate::state::objects::Objects;
use crate::time::after;

pub(super) enum Verdict {
    /// Create this Machine for the instance of that Node.
    Adopt(Box<Machine>, Subject),
    Terminate(Instance),
    /// Ask after an instance that the listing lacks.
    LookUp {
        machine: Arc<Machine>,
        absence_counts: bool,
    },
    /// Remove what an orphan has left behind.
    RemoveNode(Box<NodeRecord>),
}

/// `unclaimed` holds since when each instance has had no Machine, from one listing to the next.
pub(super) fn judge(
    state: &State,
    listing: &[Instance],
    unclaimed: &mut BTreeMap<String, Timestamp>,
    now: Timestamp,
) -> Vec<Verdict> {
    let (objects, grace, mut verdicts) = (&state.objects, state.settings.collection_grace, Vec::new());
    let live: Vec<_> = listing.iter().filter(|instance| !instance.state.is_ending()).collect();
    let mut earlier = std::mem::take(unclaimed);
    for &instance in &live {
        let named = objects.machines.get(&instance.machine);
        let unreadable = named.is_none() && objects.machines.exists(&instance.machine);
        if unreadable
            || objects.machines.of_instance(&instance.id).is_some()
            || named.is_some_and(|it| claims(it, instance))
        {
            continue;
        }
        let duplicate = named.is_some_and(|machine| machine.metadata.uid.as_ref() == Some(&instance.machine_uid));
        // A node that has never been opened has no pods, and without a Provisioner nothing would ever remove it.
        let is_wanted = |node: &NodeRecord| {
            !node.has_taint(names::UNREGISTERED_TAINT) || objects.provisioners.get(&instance.provisioner).is_some()
        };
        let in_service = |node: &&NodeRecord| node.has_finalizer() || (node.ready && !duplicate && is_wanted(node));
        if let Some(node) = objects.nodes.of_instance(&instance.id).filter(in_service) {
            verdicts.push(Verdict::Adopt(Box::new(adopt(objects, instance, node, now)), node.subject()));
            continue;
        }
        let since = earlier.remove(&instance.id).unwrap_or(now);
        unclaimed.insert(instance.id.clone(), since);
        if now >= after(since, grace) && !instance.machine.is_empty() {
            verdicts.push(Verdict::Terminate(instance.clone()));
        }
    }

    let live: HashSet<&str> = live.iter().map(|instance| instance.id.as_str()).collect();
    let missing: Vec<_> = unheard(objects).filter(|it| it.instance_id().is_some_and(|id| !live.contains(id))).collect();
    // Many instances missing from an empty listing say more about the listing than about them.
    let credible = !listing.is_empty() || missing.len() == 1;
    verdicts.extend(missing.into_iter().map(|machine| Verdict::LookUp {
        machine: machine.clone(),
        absence_counts: credible && absence_counts(state, machine, now),
    }));

    // Someone has deleted the Node, and no Machine is left to take our finalizer off it.
    let held = objects.nodes.values().filter(|node| node.is_deleted() && node.has_finalizer() && !node.ready);
    let held = held.filter(|node| objects.machine_of(node).is_none());
    let held = held.filter(|node| node.instance_id.as_deref().is_none_or(|id| !live.contains(id)));
    let nameless = objects.nodes.values().filter(|node| is_abandoned(objects, node, grace, now));
    verdicts.extend(held.chain(nameless).map(|node| Verdict::RemoveNode(Box::new(node.clone()))));
    verdicts
}

/// Without a listing, as while a zone is down, the instances of other zones can still be asked after by id.
pub(super) fn without_listing(state: &State) -> Vec<Verdict> {
    let reachable = unheard(&state.objects).filter(|it| !state.zones.impaired.contains_key(it.label(names::ZONE)));
    reachable.map(|machine| Verdict::LookUp { machine: machine.clone(), absence_counts: false }).collect()
}

/// The Machines that should have an instance, and whose node does not show that they do.
fn unheard(objects: &Objects) -> impl Iterator<Item = &Arc<Machine>> {
    objects.machines.values().filter(|machine| {
        let ending = machine.status.conditions.get(Stage::Terminated.as_str()).is_some();
        let answers = objects.node_of(machine).is_some_and(|node| node.ready);
        !ending && !answers && machine.instance_id().is_some()
    })
}

/// Whether a Node of ours lost its instance before it got a providerID. Nothing else would ever remove it.
fn is_abandoned(objects: &Objects, node: &NodeRecord, grace: Duration, now: Timestamp) -> bool {
    let may_be_its_machine = |machine: &Arc<Machine>| {
        Some(&machine.spec.provisioner) == node.node.labels.get(names::PROVISIONER)
            && machine.created_at() <= node.node.created
            && objects.node_of(machine).is_none()
    };
    node.instance_id.is_none()
        && node.has_taint(names::UNREGISTERED_TAINT)
        && !node.is_deleted()
        && node.silent
        && now >= after(node.ready_changed, grace)
        && !objects.machines.values().any(may_be_its_machine)
}

/// The Machine of an instance whose own was lost. It has no fingerprints, so no edit to a field makes it drift.
fn adopt(objects: &Objects, instance: &Instance, node: &NodeRecord, now: Timestamp) -> Machine {
    let name = match instance.machine.is_empty() || objects.machines.exists(&instance.machine) {
        true => format!("{}-{}x", name_stem(&instance.provisioner), instance.id),
        false => instance.machine.clone(),
    };
    let provisioner = objects.provisioner(&instance.provisioner);
    let template = provisioner.map(|it| it.spec.template_name().to_owned());
    let spec = MachineSpec {
        provisioner: instance.provisioner.clone(),
        template: template.unwrap_or_default(),
        capacity: ResourceList(node.node.capacity.clone()),
        allocatable: ResourceList(node.node.allocatable.clone()),
        ..MachineSpec::default()
    };
    let mut machine = Machine::new(&name, spec);
    let mut labels = node.node.labels.clone();
    let is_required = |key: &str| provisioner.iter().flat_map(|it| &it.spec.requirements).any(|rule| rule.key == key);
    labels.retain(|key, _| names::is_well_known(key) || is_required(key));
    let is_reserved = labels.get(names::CAPACITY_TYPE).is_some_and(|it| it == names::RESERVED);
    let known = [
        (names::PROVISIONER, instance.provisioner.as_str()),
        (names::INSTANCE_TYPE, &instance.instance_type),
        (names::ZONE, &instance.zone),
        (names::CAPACITY_TYPE, if is_reserved { names::RESERVED } else { instance.capacity_type.as_str() }),
    ];
    labels.extend(known.map(|(key, value)| (key.to_owned(), value.to_owned())));
    machine.metadata.labels = Some(labels);
    let status = &mut machine.status;
    let (id, image_id, subnet_id) = (instance.id.clone(), instance.image_id.clone(), instance.subnet_id.clone());
    status.instance = Some(InstanceRecord { id, image_id, subnet_id, hourly_micro_dollars: None });
    status.reach(Stage::Launched, instance.launched_at);
    // It has been in service, so being NotReady now is a matter for repair and not for the time-out on joining.
    if node.has_finalizer() {
        status.reach(Stage::Usable, now);
    }
    machine.status.phase = Some(machine.phase());
    machine
}
