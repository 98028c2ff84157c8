//! What a plan says about pods and other objects, as events.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::apps::v1::DaemonSet;
use mullion_model::{Plan, Warning};

use super::context::Context;
use crate::effect::{Measurement, Note};
use crate::object::Subject;
use crate::state::objects::Objects;

/// Puts each warning on its object.
pub(super) fn warn_of(plan: &Plan, cx: &mut Context) {
    let waiting: HashSet<&str> = plan.waiting.iter().map(|node| &**node).collect();
    let note = |subject, Warning { object, code, message }: &Warning| {
        let is_routine =
            code == "Unconsolidatable" || object.strip_prefix("Node/").is_some_and(|it| waiting.contains(it));
        Note::warning_if(!is_routine, subject, code, message)
    };
    let mut of_owners = HashMap::<&str, Vec<&Warning>>::new();
    for warning in &plan.warnings {
        match subject(cx.objects, &warning.object) {
            Some(subject) => cx.emit(note(subject, warning)),
            None => of_owners.entry(&warning.object).or_default().push(warning),
        }
    }
    if of_owners.is_empty() {
        return;
    }
    // ReplicaSets, Jobs and the like are not watched, so one of their pods stands in.
    for (key, record) in cx.objects.pods.iter() {
        for warning in record.pod.owner.as_deref().and_then(|owner| of_owners.remove(owner)).unwrap_or_default() {
            cx.emit(note(record.reference(key).subject(), warning));
        }
    }
}

/// Tells each pod that has no place why.
pub(super) fn explain_unplaced(plan: &Plan, cx: &mut Context) {
    let mut reasons = Vec::new();
    for unplaced in &plan.unplaced {
        let Some((key, record)) = cx.objects.pods.entry(&unplaced.pod) else { continue };
        let is_held_back = cx.state.backoffs.of_pod(&record.pod).is_some();
        let reason = if is_held_back { "BackingOff".to_owned() } else { unplaced.reason.to_string() };
        cx.emit(Note::warning(record.reference(key).subject(), &reason, &*unplaced.message));
        reasons.push(reason);
    }
    cx.emit(Measurement::UnplacedPods(reasons));
}

fn subject(objects: &Objects, object: &str) -> Option<Subject> {
    match object.split_once('/')? {
        ("Pod", key) => objects.pod_subject(key),
        ("Node", name) => Some(objects.nodes.get(name)?.subject()),
        ("DaemonSet", key) => objects.constraints.daemon_sets.get(key)?.as_deref().map(Subject::of::<DaemonSet>),
        ("Commitment", name) => objects.commitments.subject(name),
        ("Provisioner", name) => objects.provisioner_subject(name),
        _ => None,
    }
}
