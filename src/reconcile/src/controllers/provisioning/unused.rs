//! No loop spends money: after three nodes in a row that did not run the pods they were launched for, a workload gets
//! no more for a while.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use tracing::warn;

use crate::controllers::context::Context;
use crate::state::backoffs::workload_of;
use crate::state::update::Update;
use crate::time::{after, back_off};

const MOST_UNUSED: u32 = 3;
const MOST_DOUBLINGS: u32 = 5;
/// A pod that has stayed on a new node for this long shows that the cause has gone. A preemption comes sooner.
const PROOF: Duration = Duration::from_mins(10);
/// A streak is forgotten this long after its last pause.
const MEMORY: Duration = Duration::from_hours(2);

/// By workload.
#[derive(Default)]
pub(super) struct Streaks(BTreeMap<String, Streak>);

struct Streak {
    count: u32,
    /// When its first Machine was created.
    began: Timestamp,
    /// When its last node registered. Machines from before then were launched together with that one.
    last_joined: Timestamp,
    paused_until: Timestamp,
    /// Since when a node of the streak, or a later one, has run one of the workload's pods.
    running_since: Option<Timestamp>,
}

impl Streaks {
    /// Counts a node that was found unused at `found`. Nodes that were launched together count once.
    pub(super) fn count(&mut self, workload: &str, machine: &Machine, why: &str, found: Timestamp, cx: &mut Context) {
        let streak = self.streak(workload, machine.wanted_at());
        if machine.wanted_at() < streak.last_joined {
            return;
        }
        streak.last_joined = machine.status.reached(Stage::Registered).unwrap_or(found);
        (streak.count, streak.running_since) = (streak.count + 1, None);
        let why = format!("{} nodes in a row were launched for {workload} and did not run it: {why}", streak.count);
        streak.pause(workload, &why, found, cx);
    }

    /// Backs off at once, because another node would be no different.
    pub(super) fn give_up(&mut self, workload: &str, why: &str, cx: &mut Context) {
        let streak = self.streak(workload, cx.now.time());
        streak.count = MOST_UNUSED.max(streak.count + 1);
        streak.pause(workload, why, cx.now.time(), cx);
    }

    /// An edit to a Provisioner or a template may have removed the cause.
    pub(super) fn forgive_all(&mut self, cx: &mut Context) {
        std::mem::take(&mut self.0).into_keys().for_each(|workload| cx.emit(Update::HoldBack(workload, None)));
    }

    /// Ends the streaks whose workloads run on new nodes again, and forgets old ones.
    pub(super) fn review(&mut self, cx: &mut Context) {
        let (objects, now) = (cx.objects, cx.now);
        self.0.retain(|workload, streak| {
            let newer = objects.machines.values().filter(|machine| machine.wanted_at() >= streak.began);
            let launched_for_it = newer.filter(|machine| machine.status.launched_for.contains(workload));
            let mut pods = launched_for_it.flat_map(|machine| objects.movable_pods(machine));
            let runs = pods.any(|(_, record)| workload_of(&record.pod) == *workload);
            streak.running_since = runs.then(|| streak.running_since.unwrap_or(now.time()));
            let is_proven = streak.running_since.is_some_and(|since| now.has_waited(since, PROOF));
            if is_proven {
                cx.emit(Update::HoldBack(workload.clone(), None));
            }
            !is_proven && now.time() < after(streak.paused_until, MEMORY)
        });
    }

    fn streak(&mut self, workload: &str, began: Timestamp) -> &mut Streak {
        let new = Streak { count: 0, began, last_joined: began, paused_until: began, running_since: None };
        self.0.entry(workload.to_owned()).or_insert(new)
    }
}

impl Streak {
    fn pause(&mut self, workload: &str, why: &str, from: Timestamp, cx: &mut Context) {
        self.paused_until = from;
        let Some(earlier) = self.count.checked_sub(MOST_UNUSED) else { return };
        self.paused_until = after(from, back_off(cx.settings.workload_backoff, earlier, MOST_DOUBLINGS));
        let text = format!("{why}. No node is launched for it until {:.0}", self.paused_until);
        warn!(workload, "{text}");
        cx.emit(Update::HoldBack(workload.to_owned(), Some((self.paused_until, text))));
    }
}
