//! The statuses and finalizers of Provisioners and NodeTemplates, and the gauges that say the same.

mod fleet;
mod gauges;
mod provisioner;
mod removals;
mod spending;
mod template;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;
use kube::core::ObjectMeta;
use mullion_api::{NodeTemplate, Provisioner};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cadence::Cadence;
use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::effect::{Kind, Step};
use crate::event::{Failure, TaskId};
use crate::object::{Parsed, has_finalizer, merge_patch, with_finalizer, without_finalizer};
use crate::state::change::Change;
use crate::state::definitions::{Definitions, StoredAs};
use crate::time::after;

const AFTER_A_CHANGE: Duration = Duration::from_millis(900);
/// What pods request changes all the time, and is not worth more writes than this.
const OTHERWISE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Status {
    cadence: Cadence,
    last_report: Timestamp,
    /// Whether something has changed that people, or the next leader, wait to see.
    is_urgent: bool,
    /// The last status of each of Karpenter's objects, by UID. A CRD that Karpenter left behind drops part of it, which
    /// would otherwise be written again for ever.
    remembered: BTreeMap<String, Value>,
    /// Those that are being written.
    to_remember: HashMap<TaskId, Value>,
    removals: removals::Removals,
}

/// One of our kinds, and Karpenter's twin of it.
type Twins = [Kind; 2];
const PROVISIONERS: Twins = [Kind::Provisioner, Kind::KarpenterProvisioner];
const TEMPLATES: Twins = [Kind::NodeTemplate, Kind::KarpenterTemplate];

impl Controller for Status {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        self.removals.on_change(change, cx);
        // That pass runs whenever the cluster has changed, and its snapshot has all that the split needs.
        if let Change::MovesPlanned(planned) = change {
            spending::measure(&planned.snapshot, cx);
        }
        self.is_urgent |= matches!(change, Change::Machine(..) | Change::Pools | Change::Definitions | Change::Pacing);
    }

    fn on_finish(&mut self, task: &Finished, _: &mut Context) {
        let Some(Key::Status(uid)) = task.keys.first() else { return };
        let is_settled = matches!(task.outcome, Ok(_) | Err(Failure::Refused { .. }));
        self.remembered.remove(uid);
        self.remembered.extend(self.to_remember.remove(&task.id).filter(|_| is_settled).map(|it| (uid.clone(), it)));
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if !((self.is_urgent && cx.now.has_waited(self.last_report, AFTER_A_CHANGE))
            || self.cadence.is_due(OTHERWISE, cx))
        {
            return;
        }
        (self.is_urgent, self.last_report) = (false, cx.now.time());
        let (objects, fleets) = (cx.objects, fleet::fleets(cx.state));
        gauges::set(&fleets, cx);
        let may_gain_nodes = cx.tasks.holds(&Key::Creation);
        for (name, stored) in objects.provisioners.iter() {
            let old = self.old_status(stored, |it: &Provisioner| it.status.clone());
            let mut new = provisioner::status(stored.meta(), &old, fleets.get(&**name), cx);
            self.removals.add_to(name, &mut new.removed_nodes);
            let in_use = may_gain_nodes || fleets.contains_key(&**name);
            self.write(kind(PROVISIONERS, &objects.provisioners, name), stored.meta(), [&old, &new], in_use, cx);
        }
        self.removals.keep_provisioners(|name| objects.provisioners.get(name).is_some());
        let used: BTreeSet<&str> = objects.machines.values().map(|it| it.spec.template.as_str()).collect();
        for (name, stored) in objects.templates.iter() {
            let old = self.old_status(stored, |it: &NodeTemplate| it.status.clone());
            let new = template::status(cx.state, stored, &old, cx.now);
            let in_use = may_gain_nodes || used.contains(&**name);
            self.write(kind(TEMPLATES, &objects.templates, name), stored.meta(), [&old, &new], in_use, cx);
        }
        self.release_superseded(PROVISIONERS, &objects.provisioners, cx);
        self.release_superseded(TEMPLATES, &objects.templates, cx);
        if objects.pods.pending_count() > 0 {
            // The oldest grows older.
            cx.now.wake_at(after(cx.now.time(), OTHERWISE));
        }
        self.cadence.ran(cx.now.deadline(), cx);
    }
}

impl Status {
    /// An object holds our finalizer until it has been deleted and no Machine needs it.
    fn write<S>(&mut self, kind: Option<Kind>, meta: &ObjectMeta, [old, new]: [&S; 2], in_use: bool, cx: &mut Context)
    where
        S: Serialize + PartialEq,
    {
        let (Some(kind), held, deleted) = (kind, has_finalizer(meta), meta.deletion_timestamp.is_some()) else {
            return;
        };
        let released = deleted && held && !in_use;
        let finalizers =
            if released { Some(without_finalizer(meta)) } else { (!deleted && !held).then(|| with_finalizer(meta)) };
        let patch = (old != new && !released).then(|| merge_patch(old, new));
        let is_karpenters = matches!(kind, Kind::KarpenterProvisioner | Kind::KarpenterTemplate);
        if let Some(task) = self.send(kind, meta, finalizers, patch, cx).filter(|_| is_karpenters && !released) {
            self.to_remember.insert(task, json!(new));
        }
    }

    /// Lets go of each of Karpenter's objects whose nodes have passed to a namesake of ours.
    fn release_superseded<K: Resource>(&mut self, [_, kind]: Twins, definitions: &Definitions<K>, cx: &mut Context) {
        for meta in definitions.superseded().map(Resource::meta).filter(|meta| has_finalizer(meta)) {
            self.send(kind, meta, Some(without_finalizer(meta)), Some(Value::Null), cx);
        }
    }

    fn old_status<K: Resource, S>(&self, stored: &Parsed<K>, status: impl Fn(&K) -> Option<S>) -> S
    where
        S: Default + DeserializeOwned,
    {
        match (stored.meta().uid.as_ref().and_then(|uid| self.remembered.get(uid)), &stored.0) {
            (Some(remembered), _) => S::deserialize(remembered).unwrap_or_default(),
            (_, Ok(object)) => status(object).unwrap_or_default(),
            (_, Err(unreadable)) => S::deserialize(&unreadable.status).unwrap_or_default(),
        }
    }

    fn send(
        &mut self,
        kind: Kind,
        meta: &ObjectMeta,
        finalizers: Option<Vec<String>>,
        patch: Option<Value>,
        cx: &mut Context,
    ) -> Option<TaskId> {
        let finalizers = finalizers.map(|list| Step::SetFinalizers(kind, Box::new(meta.clone()), list));
        let patch = patch.map(|patch| Step::PatchStatus(kind, Box::new(meta.clone()), patch));
        let steps: Vec<_> = finalizers.into_iter().chain(patch).collect();
        let key = Key::Status(meta.uid.clone().unwrap_or_default());
        let is_waiting = !steps.is_empty() && cx.tasks.holds(&key);
        self.is_urgent |= is_waiting;
        (!steps.is_empty() && !is_waiting)
            .then(|| cx.start(Task::new(key, "cannot write a status or finalizer", steps)))
    }
}

/// The kind that an object is stored as. A template inside a Provisioner has none.
fn kind<K: Resource>([ours, karpenters]: Twins, definitions: &Definitions<K>, name: &str) -> Option<Kind> {
    match definitions.stored_as(name)? {
        StoredAs::Ours => Some(ours),
        StoredAs::Karpenters => Some(karpenters),
        StoredAs::Inline => None,
    }
}
