//! Removing nodes that stay NotReady, unless so many do that the fault cannot be theirs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_api::upkeep::RebootPhase;

use super::context::{Context, Controller};
use super::removal::remove_at_once;
use super::tasks::{Finished, Key, Task};
use crate::effect::{Measurement, Note, Step};
use crate::event::Reply;
use crate::time::Now;

/// Nodes come back from an outage one by one, and the last are not broken for being last.
const RECOVERY: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(super) struct Repair {
    outages: Outages,
    /// By Machine: when EC2 last answered about its status checks, and whether one was failing.
    status_checks: HashMap<Arc<str>, (Timestamp, bool)>,
    /// What the gauge was last told.
    paused: Vec<(String, bool)>,
}

/// The outages of each Provisioner: `None` while one lasts, or else when the last ended.
#[derive(Default)]
struct Outages(HashMap<String, Option<Timestamp>>);

impl Outages {
    fn is_on(&self, provisioner: &str) -> bool {
        self.0.get(provisioner) == Some(&None)
    }

    /// Notes whether there is an outage now, and returns since when there has been none.
    fn observe(&mut self, provisioner: &str, is_on: bool, now: Timestamp) -> Option<Timestamp> {
        if is_on {
            self.0.insert(provisioner.to_owned(), None);
            return None;
        }
        Some(self.0.get_mut(provisioner).map_or(Timestamp::MIN, |ended| *ended.get_or_insert(now)))
    }
}

/// One Provisioner's nodes.
#[derive(Default)]
struct Health<'a> {
    nodes: usize,
    /// Those that are NotReady, and since when.
    down: Vec<(&'a Arc<Machine>, Timestamp)>,
}

impl Controller for Repair {
    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if let Some(Key::StatusChecks(machine)) = task.keys.first() {
            let is_failing = matches!(task.outcome, Ok(Reply::FailsStatusChecks(true)));
            self.status_checks.insert(machine.clone(), (cx.now.time(), is_failing));
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let objects = cx.objects;
        if !objects.is_synced() {
            return;
        }
        let mut pools = BTreeMap::<&str, Health>::new();
        for machine in objects.machines.values().filter(|machine| machine.is_usable() && !is_rebooting(machine)) {
            let is_gone = machine.is_leaving() && machine.status.reached(Stage::Drained).is_some();
            let Some(node) = objects.node_of(machine).filter(|_| !is_gone) else { continue };
            let health = pools.entry(&machine.spec.provisioner).or_default();
            health.nodes += 1;
            health.down.extend((!node.ready).then_some((machine, node.ready_changed)));
        }
        self.outages.0.retain(|name, _| pools.contains_key(name.as_str()));
        let is_down =
            |name: &str| objects.machines.get(name).and_then(|it| objects.node_of(it)).is_some_and(|it| !it.ready);
        self.status_checks.retain(|name, _| is_down(name));
        pools.into_iter().for_each(|(name, health)| self.repair(name, health, cx));
        let paused: Vec<_> =
            objects.provisioners.iter().map(|(name, _)| (name.to_string(), self.outages.is_on(name))).collect();
        if paused != self.paused {
            self.paused.clone_from(&paused);
            cx.emit(Measurement::PausedRepairs(paused));
        }
    }
}

impl Repair {
    fn repair(&mut self, provisioner: &str, Health { nodes, down }: Health, cx: &mut Context) {
        let Some(spec) = cx.objects.provisioner(provisioner).map(|provisioner| &provisioner.spec) else { return };
        let (patience, now) = (spec.repair_after(), cx.now);
        let is_outage = patience.is_some() && down.len() > spec.repair_ceiling(nodes);
        if is_outage
            && !self.outages.is_on(provisioner)
            && let Some(subject) = cx.objects.provisioner_subject(provisioner)
        {
            let text = format!("{} of {nodes} nodes are NotReady, which looks like an outage", down.len());
            cx.emit(Note::warning(subject, "RepairPaused", text));
        }
        let Some((calm, patience)) = self.outages.observe(provisioner, is_outage, now.time()).zip(patience) else {
            return;
        };
        let shorter = patience.min(cx.settings.status_check_patience);
        for (machine, since) in down.into_iter().filter(|(_, since)| is_due(*since, calm, shorter, now)) {
            let detail = if is_due(since, calm, patience, now) {
                ""
            } else if self.fails_status_checks(machine, cx) {
                ", and whose instance fails an EC2 status check"
            } else {
                continue;
            };
            let text = format!("removing the node, which has been NotReady since {since}{detail}");
            cx.emit(Note::warning(cx.objects.subject_of(machine), "Unhealthy", text));
            remove_at_once(machine, true, "Unhealthy", cx);
        }
    }

    /// EC2's last answer. It is asked again now and then.
    fn fails_status_checks(&self, machine: &Machine, cx: &mut Context) -> bool {
        let (key, known) = (Key::StatusChecks(machine.name().into()), self.status_checks.get(machine.name()));
        let is_stale = known.is_none_or(|(asked, _)| cx.now.has_waited(*asked, cx.settings.refresh_interval));
        if is_stale && !cx.tasks.holds(&key) {
            let step = Step::CheckInstanceStatus(machine.instance_id().unwrap_or_default().to_owned());
            cx.start(Task::new(key, "cannot read an instance's status checks, so its repair is not hastened", [step]));
        }
        known.is_some_and(|(_, is_failing)| *is_failing)
    }
}

/// Whether a Machine's node is down, or about to be, at the controller's own request.
fn is_rebooting(machine: &Machine) -> bool {
    let phase = machine.status.upkeep.reboot.as_ref().map(|reboot| reboot.phase);
    matches!(phase, Some(RebootPhase::Requesting | RebootPhase::Rebooting))
}

fn is_due(down_since: Timestamp, calm_since: Timestamp, patience: Duration, now: &Now) -> bool {
    now.has_waited(down_since, patience) && now.has_waited(calm_since, patience.min(RECOVERY))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_mins(30);

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    #[test]
    fn a_node_is_repaired_only_after_its_patience_has_run_out() {
        let calm = Outages::default().observe("a", false, minute(0)).unwrap();
        assert!(!is_due(minute(0), calm, PATIENCE, &Now::new(minute(29))));
        assert!(is_due(minute(0), calm, PATIENCE, &Now::new(minute(30))));
    }

    #[test]
    fn the_last_nodes_of_an_outage_get_time_to_come_back() {
        let mut outages = Outages::default();
        assert_eq!(outages.observe("a", true, minute(0)), None);
        assert!(outages.is_on("a") && !outages.is_on("b"));
        outages.observe("a", false, minute(60));
        let calm = outages.observe("a", false, minute(64)).unwrap();
        assert!(!is_due(minute(0), calm, PATIENCE, &Now::new(minute(64))));
        assert!(is_due(minute(0), calm, PATIENCE, &Now::new(minute(65))));
    }
}
