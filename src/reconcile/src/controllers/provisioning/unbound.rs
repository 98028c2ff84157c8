//! Pods that every plan puts on a Ready node and that kube-scheduler never binds, for a rule that is not modelled.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use mullion_model::NodeState;

use super::unused::Streaks;
use crate::controllers::context::Context;
use crate::controllers::tasks::Task;
use crate::effect::{MachineEdit, Measurement, Note, Step};
use crate::event::Planned;
use crate::state::backoffs::{pod_key, workload_of};

const NOT_BOUND: &str = "NotBound";

/// By pod: the node that the latest plan has for it, and since when every plan has had a Ready one.
#[derive(Default)]
pub(super) struct Unbound(BTreeMap<String, (Arc<str>, Timestamp)>);

impl Unbound {
    pub(super) fn follow(&mut self, Planned { plan, snapshot }: &Planned, cx: &Context) {
        let ready: HashSet<_> =
            snapshot.nodes.iter().filter(|it| it.state == NodeState::Ready).map(|it| &it.name).collect();
        let earlier = std::mem::take(&mut self.0);
        for assignment in plan.assigned.iter().filter(|assignment| ready.contains(&assignment.node)) {
            let since = earlier.get(&assignment.pod).map_or(cx.now.time(), |(_, since)| *since);
            self.0.insert(assignment.pod.clone(), (assignment.node.clone(), since));
        }
    }

    /// Warns each pod that has waited too long. If its node is ours and empty, the pod no longer keeps it.
    pub(super) fn review(&mut self, streaks: &mut Streaks, cx: &mut Context) {
        let (objects, now) = (cx.objects, cx.now);
        self.0.retain(|key, (node, since)| {
            let Some((key, record)) = objects.pods.entry(key).filter(|(_, it)| it.needs_place()) else { return false };
            if !now.has_waited(*since, cx.settings.binding_timeout) {
                return true;
            }
            let why = format!(
                "node {node} seems to fit the pod, but its scheduler has not bound it. The cause is probably a rule \
                 that Mullion does not model, such as CSI storage capacity or another scheduler: see the pod's \
                 FailedScheduling events"
            );
            cx.emit(Note::warning(record.reference(key).subject(), NOT_BOUND, &why));
            let Some(machine) = objects.machine_named(node).filter(|_| !objects.pods.has_workload_on(node)) else {
                return false;
            };
            streaks.give_up(&pod_key(&record.pod), &why, cx);
            let is_kept = machine.spec.headroom || objects.node_of(machine).is_some_and(|it| it.node.do_not_disrupt);
            if machine.status.launched_for.contains(&workload_of(&record.pod)) && !is_kept && !cx.is_busy(machine) {
                let edit =
                    MachineEdit::Fail(NOT_BOUND, format!("it was launched for pod {key}, which was never bound"));
                let unused = Measurement::NodeUnused(machine.spec.provisioner.clone(), NOT_BOUND);
                cx.start(Task::disrupting(&[machine], [Step::EditLatestMachine(machine.clone(), edit)]).then(unused));
            }
            false
        });
    }
}
