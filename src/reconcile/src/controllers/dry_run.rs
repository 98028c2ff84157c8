//! Observe-only mode: planning as usual, and then saying what would have been done.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_api::lower;
use mullion_model::{Plan, PlannedNode, Price, Snapshot};
use tracing::info;

use super::batch::Batch;
use super::cadence::Cadence;
use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use super::warnings::{explain_unplaced, warn_of};
use crate::effect::{Measurement, Note, Pass, PlanRequest, Step};
use crate::event::{Planned, Reply};
use crate::settings::Settings;
use crate::state::change::Change;
use crate::state::{State, snapshot};
use crate::time::{Now, after, earliest};

pub(super) struct DryRun {
    batch: Batch,
    cadence: Cadence,
    /// What the last plan would have done, so that only what is new is logged.
    reported: BTreeSet<Report>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Report {
    provisioner: String,
    reason: &'static str,
    text: String,
}

impl DryRun {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { batch: Batch::new(settings), cadence: Cadence::default(), reported: BTreeSet::new() }
    }
}

impl Controller for DryRun {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        match change {
            Change::PodPending => self.batch.extend(cx.now),
            Change::Pools => self.batch.open(cx.now),
            _ => {}
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        let Ok(Reply::Planned(planned, took)) = &task.outcome else { return };
        let Planned { plan, snapshot } = &**planned;
        let reports = reports(plan, snapshot);
        for report @ Report { provisioner, reason, text } in &reports {
            if !self.reported.contains(report) {
                info!(provisioner, reason, "{text}");
            }
            if let Some(subject) = cx.objects.provisioner_subject(provisioner) {
                cx.emit(Note::normal(subject, reason, text));
            }
        }
        self.reported = reports;
        cx.emit(Measurement::Planned("provision", *took));
        cx.emit(cx.objects.pods.measure_pending(cx.now.time()));
        explain_unplaced(plan, cx);
        warn_of(plan, cx);
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if self.cadence.is_due(cx.settings.replan_interval, cx) {
            self.batch.open(cx.now);
        }
        if !cx.can_plan() || cx.tasks.holds(&Key::Plan(Pass::DryRun)) || !self.batch.take(cx.now) {
            return;
        }
        let now = Now::new(cx.now.time());
        let snapshot = hypothetical_snapshot(cx.state, &now);
        if cx.objects.pods.pending_count() > 0 {
            // The age of the oldest is measured with each plan.
            now.wake_at(after(now.time(), cx.settings.replan_interval));
        }
        self.cadence.ran(earliest(now.deadline(), mullion_planner::next_deadline(&snapshot)), cx);
        let step = Step::Plan(Box::new(PlanRequest { pass: Pass::DryRun, snapshot }));
        cx.start(Task::new(Key::Plan(Pass::DryRun), "cannot plan", [step]));
    }
}

/// The cluster, with each of somebody else's nodes counted in the pool that its labels name.
fn hypothetical_snapshot(state: &State, now: &Now) -> Snapshot {
    let mut snapshot = snapshot::for_launches(state, now);
    let Some(region) = state.pools.discovered.region() else { return snapshot };
    for node in snapshot.nodes.iter_mut().filter(|node| node.pool.is_none()).map(Arc::make_mut) {
        lower::attribute(node, &snapshot.pools, &region.prices.market);
        let changed = state.objects.pods.bound_to(&node.name).map_or(state.started, |pods| pods.changed);
        node.quiet_since = node.quiet_since.max(changed);
    }
    snapshot
}

fn reports(plan: &Plan, snapshot: &Snapshot) -> BTreeSet<Report> {
    let report = |provisioner: &str, reason, text| Report { provisioner: provisioner.to_owned(), reason, text };
    let mut reports = BTreeSet::new();
    for pool in &snapshot.pools {
        reports.extend(pool.not_ready.clone().map(|why| report(&pool.name, "NotReady", why)));
        let nodes = Vec::from_iter(plan.nodes.iter().filter(|node| node.provisioner == pool.name));
        if !nodes.is_empty() {
            let pods: usize = nodes.iter().map(|node| node.pods.len()).sum();
            let pods = if pods == 1 { "1 pod".to_owned() } else { format!("{pods} pods") };
            reports.insert(report(&pool.name, "WouldLaunch", format!("would launch {} for {pods}", fleet(nodes))));
        }
    }
    let pools: BTreeMap<_, _> =
        snapshot.nodes.iter().filter_map(|node| Some((&*node.name, node.pool.as_ref()?))).collect();
    for disruption in &plan.disruptions {
        let mut text = format!("would remove {} ({})", disruption.remove.join(", "), disruption.reason);
        if !disruption.launch.is_empty() {
            text += &format!(" and launch {}", fleet(&disruption.launch));
        }
        text += &format!(", saving {:.3} USD an hour", disruption.hourly_saving);
        let pool = disruption.remove.iter().find_map(|node| pools.get(node.as_str()));
        reports.extend(pool.map(|pool| report(pool, "WouldDisrupt", text)));
    }
    reports
}

/// `2 x m5.large, 1 x r5.large at 0.318 USD an hour`
fn fleet<'a>(nodes: impl IntoIterator<Item = &'a PlannedNode>) -> String {
    let (mut counts, mut price) = (BTreeMap::<&str, usize>::new(), Price::ZERO);
    for node in nodes {
        *counts.entry(&node.instance_type).or_default() += 1;
        price += node.hourly_price;
    }
    let types = Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} x {name}")));
    format!("{} at {price:.3} USD an hour", types.join(", "))
}
