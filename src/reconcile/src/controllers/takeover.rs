//! Moving the pods off a marked node that is not ours: taint, let provisioning make room, evict, and leave the empty node
//! and its instance to their owner. The planner chooses when. The Node's annotation is the only record.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::lower::{TAKEOVER, Takeover};
use mullion_model::{DisruptionReason, names};
use serde_json::json;

use super::context::{Context, Controller};
use super::taints::{excluded, retaint, taint};
use super::tasks::{Key, Task};
use crate::effect::{Eviction, Note, Step};
use crate::event::Planned;
use crate::state::change::Change;
use crate::state::move_plans::{Room, takeover_id};
use crate::state::moves::room;
use crate::state::nodes::{NodeRecord, OUR_EXCLUSION};
use crate::state::objections::node_protection;
use crate::state::update::Update;
use crate::time::after;

const EVICTION_INTERVAL: Duration = Duration::from_secs(3);
const PAUSE_AFTER_CALL_OFF: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Takeovers {
    /// By node.
    drains: BTreeMap<Arc<str>, Drain>,
    /// When each node whose move was called off may be tried again.
    retries: BTreeMap<Arc<str>, Timestamp>,
}

struct Drain {
    began: Timestamp,
    next_eviction: Timestamp,
    /// How many pods of each owner were Ready beforehand.
    ready: BTreeMap<Arc<str>, u32>,
}

impl Controller for Takeovers {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        if let Change::MovesPlanned(planned) = change {
            self.follow(planned, cx);
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let objects = cx.objects;
        self.drains.retain(|name, _| objects.nodes.get(name).is_some_and(|it| it.takeover == Some(Takeover::Evicting)));
        self.retries.retain(|_, time| cx.now.time() < *time);
        for node in objects.nodes.values().filter(|node| node.node.marked || node.takeover.is_some()) {
            if !is_free(node, cx) {
                continue;
            }
            let is_empty = !objects.pods.has_workload_on(node.name());
            match node.takeover {
                _ if !node.node.marked => enter(node, None, "it is no longer marked, and takes pods again", cx),
                None | Some(Takeover::Closed) if is_empty && !node.node.do_not_disrupt => finish(node, cx),
                Some(Takeover::Launching) => self.await_room(node, cx),
                Some(Takeover::Evicting) => self.drain(node, cx),
                _ => {}
            }
        }
    }
}

impl Takeovers {
    fn follow(&mut self, Planned { plan, snapshot }: &Planned, cx: &mut Context) {
        for node in snapshot.nodes.iter().filter(|it| it.marked).filter_map(|it| cx.objects.nodes.get(&it.name)) {
            if !is_free(node, cx) || !node.node.marked || self.retries.contains_key(node.name()) {
                continue;
            }
            let goes = plan.disruptions.iter().flat_map(|it| &it.remove).any(|it| **it == **node.name());
            match (node.takeover, plan.closures.iter().any(|closure| closure.node == *node.name())) {
                (None | Some(Takeover::Closed), _) if goes && cx.state.zones.objection().is_none() => {
                    enter(node, Some(Takeover::Launching), "making room for its pods", cx);
                }
                (None, true) => {
                    let text = "closed to new pods, until those that must not be evicted have ended";
                    enter(node, Some(Takeover::Closed), text, cx);
                }
                (Some(Takeover::Closed), false) if node.node.do_not_disrupt => enter(node, None, "it is protected", cx),
                _ => {}
            }
        }
    }

    fn await_room(&mut self, node: &NodeRecord, cx: &mut Context) {
        let (id, plans) = (takeover_id(node), &cx.state.move_plans);
        let pods: Vec<_> = cx.objects.pods.movable_on(node.name()).map(|(key, _)| key).collect();
        let objection =
            node_protection(cx.objects, node, DisruptionReason::Drifted, false).or_else(|| cx.state.zones.objection());
        let why = match (objection, room(cx.state, &id, &pods, node.is_windows())) {
            (Some(why), _) => why,
            (None, Room::Lacking(pod)) => format!("pod {pod} has nowhere to go"),
            (None, Room::Ready) => {
                return enter(node, Some(Takeover::Evicting), "its pods have room, and are evicted", cx);
            }
            (None, Room::Coming) if plans.rooms.contains_key(&id) || plans.being_planned.contains(&id) => return,
            (None, Room::Coming) => return cx.emit(Update::WantPlan),
        };
        self.retries.insert(node.name().clone(), after(cx.now.time(), PAUSE_AFTER_CALL_OFF));
        enter(node, None, &format!("its pods stay for now, because {why}"), cx);
    }

    fn drain(&mut self, node: &NodeRecord, cx: &mut Context) {
        let (pods, now) = (&cx.objects.pods, cx.now);
        let drain = self.drains.entry(node.name().clone()).or_insert_with(|| {
            let owners = pods.movable_on(node.name()).filter_map(|(_, record)| record.pod.owner.clone());
            let ready = owners.map(|owner| (owner.clone(), pods.tally(&owner).ready)).collect();
            Drain { began: now.time(), next_eviction: after(now.time(), cx.settings.drain_delay), ready }
        });
        if !now.has_reached(drain.next_eviction) {
            return;
        }
        // A successor that tolerates the taint and has come back would do so for ever.
        let tenants =
            pods.movable_on(node.name()).filter(|(_, it)| !it.pod.ignores_drain() || it.created <= drain.began);
        let (held, free): (Vec<_>, Vec<_>) = tenants.partition(|(_, record)| record.pod.hold().is_some());
        if !free.is_empty() {
            drain.next_eviction = after(now.time(), EVICTION_INTERVAL);
            now.wake_at(drain.next_eviction);
            let evict = free.into_iter().map(|(key, record)| record.reference(key)).collect();
            let is_slow = now.time() >= after(drain.began, Eviction::SLOW);
            let eviction =
                Eviction { node: node.name().clone(), subject: node.subject(), is_slow, evict, delete: Vec::new() };
            cx.start(Task::new(Key::Takeover(node.name().clone()), "cannot evict", [Step::Evict(eviction)]));
            return;
        }
        // The next node waits until these pods are Ready elsewhere, however long: its own might fare no better.
        let is_short =
            |(owner, before): (&Arc<str>, &u32)| pods.tally(owner).ready < *before && pods.tally(owner).unready > 0;
        match drain.ready.iter().find(|entry| is_short(*entry)) {
            Some((owner, _)) if now.has_waited(drain.began, cx.settings.disruption.settle_timeout) => {
                let text = format!("the pods of {owner} that were moved off it are still not Ready");
                cx.emit(Note::warning(node.subject(), "RolloutPaused", text));
            }
            None if held.is_empty() => finish(node, cx),
            _ => {}
        }
    }
}

/// Whether the node is somebody else's, and nothing is being done to it.
fn is_free(node: &NodeRecord, cx: &Context) -> bool {
    let may_be_ours = node.has_finalizer() || node.has_taint(names::UNREGISTERED_TAINT);
    cx.objects.machine_of(node).is_none() && !may_be_ours && !cx.tasks.holds(&Key::Takeover(node.name().clone()))
}

fn finish(node: &NodeRecord, cx: &mut Context) {
    enter(node, Some(Takeover::Drained), "its pods have moved, and it is left to its owner to remove", cx);
}

fn enter(node: &NodeRecord, phase: Option<Takeover>, text: &str, cx: &mut Context) {
    let mut patch = match (phase, node.exclusion()) {
        (Some(Takeover::Evicting), None) => excluded(Some(OUR_EXCLUSION)),
        (None, Some(OUR_EXCLUSION)) => excluded(None),
        _ => json!({}),
    };
    patch["metadata"]["annotations"] = json!({TAKEOVER: phase});
    let step = match phase {
        Some(_) => retaint(node, &[], vec![taint(names::DISRUPTED_TAINT, "", "NoSchedule")], patch),
        None => retaint(node, &[names::DISRUPTED_TAINT], Vec::new(), patch),
    };
    let task = Task::new(Key::Takeover(node.name().clone()), "cannot change a marked node", [step]);
    cx.start(task.then(Note::normal(node.subject(), "Replacing", text)).pausing_on_failure());
}
