//! The steps that carry out each action.

use std::sync::Arc;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{Stage, WarmState};
use mullion_model::names;
use serde_json::json;

use super::action::Action;
use crate::controllers::removal::delete;
use crate::controllers::taints::{excluded, retaint, taint};
use crate::effect::{Eviction, Kind, Launch, MachineEdit, Precondition, Step, Terminate};
use crate::object::{with_finalizer, without_finalizer};
use crate::state::State;
use crate::state::absence::absence_counts;
use crate::state::nodes::{NodeRecord, OUR_EXCLUSION};
use crate::time::after;

/// `None` if the action needs a Node that has gone.
pub(super) fn steps(action: Action, machine: &Arc<Machine>, state: &State, now: Timestamp) -> Option<Vec<Step>> {
    let (node, meta, settings) = (state.objects.node_of(machine), &machine.metadata, &state.settings);
    let edit = |edit| Step::EditMachine(machine.clone(), edit);
    let set_finalizers = |list| Step::SetFinalizers(Kind::Machine, Box::new(meta.clone()), list);
    let launch = || Launch { machine: machine.clone(), source: state.pools.source(&machine.spec.provisioner).cloned() };
    let only = |pods| Some(Step::Check(Precondition::OnlyPods(node?.name().clone(), pods)));
    let step = match action {
        Action::Protect => set_finalizers(with_finalizer(meta)),
        Action::Launch if is_as_planned(machine, state) => Step::Launch(launch()),
        Action::Launch => {
            edit(MachineEdit::Fail("Superseded", "the Provisioner or its template has changed since the plan".into()))
        }
        Action::Settle => Step::Settle(launch()),
        Action::Register { hold } => register(machine, node?, hold),
        Action::Reach(Stage::Registered) => edit(MachineEdit::Register(node?.name().to_string())),
        Action::Reach(stage) => edit(MachineEdit::Reach(stage)),
        Action::Await(stage, cause) => edit(MachineEdit::Await(stage, cause.reason, cause.message)),
        Action::SaveSeats(seats) => edit(MachineEdit::SetSeats(seats)),
        Action::Lift => retaint(node?, &[names::RESERVED_TAINT], Vec::new(), json!({})),
        Action::AdmitDaemons => keep_for_daemons(node?, Some(after(now, settings.steering_hold / 3))),
        Action::AdmitAll => keep_for_daemons(node?, None),
        Action::Fail(cause) => edit(MachineEdit::Fail(cause.reason, cause.message)),
        Action::Delete => delete(machine),
        Action::Close { drain } => {
            let patch = if drain && node?.exclusion().is_none() { excluded(Some(OUR_EXCLUSION)) } else { json!({}) };
            retaint(node?, &[], vec![taint(names::DISRUPTED_TAINT, "", "NoSchedule")], patch)
        }
        Action::Reopen => {
            let patch = if node?.exclusion() == Some(OUR_EXCLUSION) { excluded(None) } else { json!({}) };
            // The Node may be ahead of the Machine, if another leader has just closed it.
            let check = Step::Check(Precondition::NotDeparting(machine.clone()));
            return Some(vec![check, retaint(node?, &[names::DISRUPTED_TAINT], Vec::new(), patch)]);
        }
        Action::Queue(true) => retaint(node?, &[], vec![taint(names::QUEUED_TAINT, "", "PreferNoSchedule")], json!({})),
        Action::Queue(false) => retaint(node?, &[names::QUEUED_TAINT], Vec::new(), json!({})),
        Action::OpenSpare => {
            let patch = json!({"metadata": {"annotations": {names::SPARE: null}}, "spec": {"unschedulable": null}});
            retaint(node?, &[], Vec::new(), patch)
        }
        Action::HandOver(pods) => {
            let check = pods.and_then(only);
            return Some(check.into_iter().chain([edit(MachineEdit::SetWarm(WarmState::Stopping))]).collect());
        }
        Action::Undrain => edit(MachineEdit::ForgetDrain),
        Action::Evict { mut evict, delete } => {
            evict.retain(|pod| !delete.iter().any(|(deleted, _)| deleted == pod));
            let is_slow =
                machine.status.awaited(Stage::Drained).is_some_and(|began| now >= after(began, Eviction::SLOW));
            Step::Evict(Eviction { node: node?.name().clone(), subject: node?.subject(), is_slow, evict, delete })
        }
        Action::ConfirmDrained(pods) => return Some(vec![only(pods)?, edit(MachineEdit::Reach(Stage::Drained))]),
        Action::Terminate(pods) => {
            let status = &machine.status;
            // A Node that the watch has yet to show must be drained first.
            let may_have_node =
                node.is_none() && status.node_name.is_some() && status.awaited(Stage::Terminated).is_none();
            let mut steps = Vec::from_iter(may_have_node.then(|| Step::Check(Precondition::NoNode(machine.clone()))));
            if let Some(pods) = pods {
                steps.push(only(pods)?);
            }
            let absence_counts = absence_counts(state, machine, now);
            let subject = state.objects.subject_of(machine);
            steps.push(Step::Terminate(Terminate { machine: machine.clone(), subject, absence_counts }));
            return Some(steps);
        }
        Action::RemoveNode => node?.removal(),
        Action::Release => set_finalizers(without_finalizer(meta)),
    };
    Some(vec![step])
}

fn is_as_planned(machine: &Machine, state: &State) -> bool {
    let hashes = state.pools.source(&machine.spec.provisioner).map(|source| source.recipe.hashes());
    hashes.is_some_and(|it| {
        (&it.provisioner, &it.template) == (&machine.status.provisioner_hash, &machine.status.template_hash)
    })
}

fn register(machine: &Machine, node: &NodeRecord, hold: bool) -> Step {
    // What the kubelet says of the instance and its image is the truth, even where the plan expected otherwise.
    let mut labels = machine.metadata.labels.clone().unwrap_or_default();
    labels.retain(|key, _| !(names::is_well_known(key) && node.node.labels.contains_key(key)));
    // Older volumes select this label, and the driver's pod may take longer to set it than the node is reserved for.
    let zone = node.node.labels.get(names::ZONE).or(labels.get(names::ZONE)).cloned();
    labels.extend(zone.map(|zone| (names::EBS_ZONE.to_owned(), zone)));
    let metadata =
        json!({"labels": labels, "annotations": machine.spec.annotations, "finalizers": with_finalizer(&node.meta)});
    // Custom user data registers no taints. Start-up taints are not put back: their agent may be done already.
    let own = machine.spec.taints.iter().map(|own| own.to_model());
    let own = own.map(|own| taint(&own.key, &own.value, own.effect.as_str()));
    let taints = own.chain(hold.then(|| taint(names::RESERVED_TAINT, machine.name(), "NoSchedule")));
    let unregistered = [names::UNREGISTERED_TAINT, names::KARPENTER_UNREGISTERED_TAINT];
    let mut patch = json!({"metadata": metadata});
    // A cordon, because DaemonSets tolerate that and so pull their images too.
    if machine.warm_state() == Some(WarmState::Preparing) {
        (patch["metadata"]["annotations"][names::SPARE], patch["spec"]) =
            (json!("true"), json!({"unschedulable": true}));
    }
    retaint(node, &unregistered, taints.collect(), patch)
}

fn keep_for_daemons(node: &NodeRecord, until: Option<Timestamp>) -> Step {
    let metadata = json!({"annotations": {names::DAEMONS_FIRST: until}});
    let patch = json!({"metadata": metadata, "spec": {"unschedulable": until.map(|_| true)}});
    retaint(node, &[names::RESERVED_TAINT], Vec::new(), patch)
}
