//! What an event or an update did to the state. Every controller hears of every change.

use std::sync::Arc;

use mullion_api::Machine;

use super::nodes::NodeRecord;
use crate::account::Message;
use crate::event::Planned;
use crate::object::Subject;

/// The state already shows the result, so a variant carries only what it no longer can.
#[derive(Debug)]
pub(crate) enum Change {
    /// A pod has begun to need a place.
    PodPending,
    /// kube-scheduler has refused a DaemonSet's pod.
    DaemonPodStuck,
    /// A pod has been bound to a node.
    PodBound,
    /// The Machine with this name has changed, come or gone. This is how it was.
    Machine(Arc<str>, Option<Arc<Machine>>),
    /// A Machine cannot be read, for this reason.
    UnreadableMachine(Subject, String),
    /// The Node with this name has changed, come or gone. This is how it was.
    Node(Arc<str>, Option<Arc<NodeRecord>>),
    /// What the pools can launch has changed.
    Pools,
    /// A Provisioner or its template has been created or edited.
    Revised,
    /// What paces launches or moves has changed.
    Pacing,
    /// A Provisioner or a template has changed in any way, or AWS has answered about one.
    Definitions,
    /// Something else that a plan depends on has changed.
    Other,
    /// Something has changed that no plan depends on.
    Incidental,
    /// A controller needs a plan for launches at once.
    PlanWanted,
    /// The planner has answered which moves to start.
    MovesPlanned(Arc<Planned>),
    /// A message has come from the interruption queue.
    Message(Message),
}

impl Change {
    /// Whether the planner could now answer differently.
    pub(crate) fn affects_plans(&self) -> bool {
        !matches!(
            self,
            Self::Incidental | Self::Definitions | Self::PlanWanted | Self::MovesPlanned(_) | Self::Message(_)
        )
    }
}
