//! What the plans say of the moves that are under way, beyond the records on their Machines.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use mullion_api::upkeep::MovePhase;
use mullion_model::{Assignment, Limits, Plan};

use super::nodes::NodeRecord;
use super::objects::Objects;
use super::pools::Pools;

/// Whether the pods that are to move have somewhere to go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Room {
    #[default]
    Ready,
    /// Some are meant for a node that is not usable yet.
    Coming,
    /// This pod has no place.
    Lacking(String),
}

/// Losing this in a restart costs one more plan.
#[derive(Default)]
pub(crate) struct MovePlans {
    /// By move: the pods that are meant for nodes that stay.
    pub assigned: BTreeMap<String, Vec<Assignment>>,
    /// By move: what the latest plan for launches made of its pods.
    pub rooms: HashMap<String, Room>,
    /// The moves that the plan which is being made will speak for.
    pub being_planned: BTreeSet<String>,
    /// By Provisioner: how many launches for pending pods have drawn on its limits, or on what is prepaid. Those know
    /// nothing of the launches that a move has yet to make.
    pub draws: HashMap<String, u64>,
}

impl MovePlans {
    pub(super) fn planning(&mut self, objects: &Objects) {
        self.being_planned = moving(objects).map(|(id, _)| id).collect();
    }

    /// Notes whether a plan for launches found a place for every pod that is to move.
    pub(super) fn planned(&mut self, plan: &Plan, objects: &Objects, pools: &Pools) {
        for node in &plan.nodes {
            if pools.source(&node.provisioner).is_some_and(|source| source.pool.limits != Limits::default()) {
                *self.draws.entry(node.provisioner.clone()).or_default() += 1;
            }
        }
        if plan.nodes.iter().any(|node| node.prepaid_by.is_some()) {
            objects.provisioners.iter().for_each(|(name, _)| *self.draws.entry(name.to_string()).or_default() += 1);
        }
        let moves = std::mem::take(&mut self.being_planned);
        self.rooms.extend(moves.iter().map(|id| (id.clone(), Room::Ready)));
        let unplaced: HashSet<&str> = plan.unplaced.iter().map(|unplaced| unplaced.pod.as_str()).collect();
        let mut pods: HashMap<&str, String> = HashMap::new();
        for (id, node) in moving(objects).filter(|(id, _)| moves.contains(id)) {
            for (pod, _) in node.into_iter().flat_map(|node| objects.pods.movable_on(node.name())) {
                if unplaced.contains(&**pod) {
                    self.rooms.insert(id.clone(), Room::Lacking(pod.to_string()));
                }
                pods.extend((!self.assigned.contains_key(&id)).then(|| (&**pod, id.clone())));
            }
        }
        // For the moves whose own plan is lost, or had no places.
        for place in plan.assigned.iter().filter(|place| objects.nodes.get(&place.node).is_some()) {
            pods.get(&*place.pod)
                .into_iter()
                .for_each(|id| self.assigned.entry(id.clone()).or_default().push(place.clone()));
        }
    }

    /// Makes every move wait for the next plan, because a node may have turned out other than the last one expected.
    pub(super) fn forget_rooms(&mut self) {
        self.rooms.clear();
        self.being_planned.clear();
    }

    pub(super) fn end(&mut self, id: &str) {
        self.assigned.remove(id);
        self.rooms.remove(id);
    }
}

/// What the move off a node that is not ours goes by.
pub(crate) fn takeover_id(node: &NodeRecord) -> String {
    format!("node/{}", node.name())
}

/// Each node that a move is emptying, with the move's id.
fn moving(objects: &Objects) -> impl Iterator<Item = (String, Option<&NodeRecord>)> {
    let ours = objects.machines.values().filter_map(|machine| {
        let record = machine.status.upkeep.departure.as_ref().filter(|it| it.phase != MovePhase::Tainting)?;
        Some((record.id.clone(), objects.node_of(machine)))
    });
    ours.chain(objects.nodes.values().filter(|it| it.is_being_taken_over()).map(|it| (takeover_id(it), Some(it))))
}
