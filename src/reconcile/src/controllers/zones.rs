//! Noticing that a zone is down, and that it is back.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::machine::Stage;
use mullion_model::names;

use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::effect::{MachineEdit, Measurement, Note, Step};
use crate::event::Reply;
use crate::state::nodes::NodeRecord;
use crate::state::update::Update;
use crate::state::zones::{Impairment, zones_of};
use crate::time::after;

/// EKS puts this on the nodes of a zone that it shifts away from. It needs no permission, and no polling.
const SHIFT_TAINT: &str = "eks-arc-zonal-shift/impaired-zone";
const SHIFTED: &str = "a zonal shift is in force";
/// Nodes that have been silent for longer may simply be dead, so a launch gets to try their zone.
const LONGEST_GUESS: Duration = Duration::from_hours(2);

#[derive(Default)]
pub(super) struct ZoneHealth {
    next_question: Timestamp,
    /// What AWS last said, by a zone's name or id.
    declared: BTreeMap<String, String>,
}

impl Controller for ZoneHealth {
    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if task.keys.contains(&Key::Zones) {
            self.next_question = after(cx.now.time(), cx.settings.refresh_interval);
            if let Ok(Reply::ImpairedZones(declared)) = &task.outcome {
                self.declared.clone_from(declared);
            }
            cx.now.wake_at_once();
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if !cx.tasks.holds(&Key::Zones) && cx.now.has_reached(self.next_question) {
            cx.start(Task::new(Key::Zones, "cannot ask which zones are impaired", [Step::ListImpairedZones]));
        }
        if !cx.objects.is_synced() {
            return;
        }
        let impaired: BTreeMap<_, _> = silent_zone(cx).into_iter().chain(self.declared(cx)).collect();
        if impaired != cx.state.zones.impaired {
            report(&impaired, cx);
            cx.emit(Update::ImpairedZones(impaired));
        } else if !impaired.is_empty() {
            give_up_boots(cx);
        }
    }
}

impl ZoneHealth {
    fn declared(&self, cx: &Context) -> BTreeMap<String, Impairment> {
        let known = cx.state.pools.discovered.region().map_or(&[][..], |region| &region.prices.market.zones);
        let by_aws = self.declared.iter().map(|(zone, why)| {
            let by_id = known.iter().find(|known| known.id.as_deref() == Some(zone));
            (by_id.map_or(zone.as_str(), |known| &known.name), why.as_str())
        });
        let tainted = cx.objects.nodes.values().filter(|node| node.has_taint(SHIFT_TAINT));
        let by_taint = tainted.filter_map(|node| Some((zone_of(node)?, SHIFTED)));
        let impairment =
            |(zone, why): (&str, &str)| (zone.to_owned(), Impairment { why: why.into(), is_declared: true });
        by_aws.chain(by_taint).map(impairment).collect()
    }
}

fn zone_of(node: &NodeRecord) -> Option<&str> {
    node.node.labels.get(names::ZONE).map(String::as_str)
}

/// The one zone where three quarters of the nodes are silent. If there are several, the fault is not a zone's.
fn silent_zone(cx: &Context) -> Option<(String, Impairment)> {
    let (objects, mut silent) = (cx.objects, BTreeMap::<&str, usize>::new());
    for node in objects.nodes.values().filter(|node| node.silent && !node.is_deleted()) {
        // Only the Machines say which nodes are down on purpose, or have lost their instance.
        let Some(machine) = objects.machine_of(node) else { continue };
        let is_expected = machine.spec.drain
            || machine.is_parked()
            || machine.status.conditions.get(Stage::Terminated.as_str()).is_some();
        let has_lasted = |span| cx.now.has_waited(node.ready_changed, span);
        if machine.is_usable() && !is_expected && has_lasted(cx.settings.zone_silence) && !has_lasted(LONGEST_GUESS) {
            *silent.entry(machine.label(names::ZONE)).or_default() += 1;
        }
    }
    silent.retain(|zone, count| {
        let ready = objects.nodes.values().filter(|node| node.ready && zone_of(node) == Some(zone)).count();
        *count >= 3 * ready && (*count >= 2 || cx.state.zones.has_failed_join(zone))
    });
    let (zone, _) = silent.pop_first().filter(|_| silent.is_empty())?;
    Some((zone.to_owned(), Impairment { why: "its nodes have gone silent".into(), is_declared: false }))
}

fn report(impaired: &BTreeMap<String, Impairment>, cx: &mut Context) {
    let (objects, before) = (cx.objects, &cx.state.zones.impaired);
    for subject in objects.provisioners.iter().filter_map(|(name, _)| objects.provisioner_subject(name)) {
        for (zone, Impairment { why, .. }) in impaired.iter().filter(|(zone, now)| before.get(*zone) != Some(now)) {
            let text = format!("zone {zone} is impaired: {why}. Launches avoid it, and voluntary moves are paused");
            cx.emit(Note::warning(subject.clone(), "ZoneImpaired", text));
        }
        for zone in before.keys().filter(|zone| !impaired.contains_key(*zone)) {
            cx.emit(Note::normal(subject.clone(), "ZoneRecovered", format!("zone {zone} is no longer impaired")));
        }
    }
    cx.emit(Measurement::ImpairedZones(impaired.keys().cloned().collect()));
}

/// Frees the pods that wait for a node in an impaired zone, so that they need not wait for its time-out too.
fn give_up_boots(cx: &mut Context) {
    let (state, zones) = (cx.state, &cx.state.zones);
    for machine in
        state.objects.machines.values().filter(|it| it.is_joining() && !it.is_parked() && it.instance_id().is_some())
    {
        let zone = machine.label(names::ZONE);
        let Some((impairment, source)) = zones.impaired.get(zone).zip(state.pools.source(&machine.spec.provisioner))
        else {
            continue;
        };
        let avoided = zones.avoided_by(&source.pool);
        let has_another = zones_of(&source.pool).iter().any(|other| !avoided.contains_key(other));
        if avoided.contains_key(zone) && has_another && !cx.is_busy(machine) {
            let edit = MachineEdit::Fail("ZoneImpaired", format!("zone {zone} is impaired: {}", impairment.why));
            cx.start(Task::disrupting(&[machine], [Step::EditMachine(machine.clone(), edit)]));
        }
    }
}
