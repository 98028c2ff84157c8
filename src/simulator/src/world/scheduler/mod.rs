//! kube-scheduler with its default profile. It binds at once, and never preempts.

mod census;
mod filter;
mod score;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mullion_model::Labels;
use rustc_hash::FxHashSet;

use self::census::Census;
use self::filter::Filter;
use super::World;
use super::cloud::InstanceId;
use super::nodes::Node;
use super::pods::{Pod, PodId};
use super::template::Templates;

/// The search for nodes ends at this many that would do, or at a share of a large cluster.
const ENOUGH_NODES: usize = 100;

/// DaemonSet pods go first, then pods by priority, then by age.
type Turn = (bool, Reverse<i32>, PodId);

pub(super) struct Scheduler {
    census: Census,
    /// The pods to try.
    active: BTreeSet<Turn>,
    /// Those that wait for the cluster to change.
    parked: BTreeSet<Turn>,
    /// Where the next search starts.
    next_node: InstanceId,
    random: fastrand::Rng,
}

impl Scheduler {
    pub fn new(namespaces: BTreeMap<String, Labels>, seed: u64) -> Self {
        let (census, random) = (Census::new(namespaces), fastrand::Rng::with_seed(seed));
        Self { census, active: BTreeSet::new(), parked: BTreeSet::new(), next_node: 0, random }
    }

    pub fn enqueue(&mut self, id: PodId, pod: &Pod, templates: &Templates) {
        self.census.learn(templates);
        self.active.insert(turn(id, pod));
    }

    pub fn queued(&self) -> impl Iterator<Item = PodId> {
        self.active.iter().chain(&self.parked).map(|(.., id)| *id)
    }

    /// Something has changed that may let pods in.
    pub fn retry(&mut self) {
        if !self.parked.is_empty() {
            self.active.append(&mut self.parked);
        }
    }

    pub fn bound(&mut self, id: PodId, pod: &Pod, node: InstanceId) {
        self.dequeue(id, pod);
        self.census.count(&pod.template, node, 1, 1);
        if self.census.is_awaited(&pod.template) {
            self.retry();
        }
    }

    /// A pod has begun to be deleted.
    pub fn deleted(&mut self, id: PodId, pod: &Pod) {
        self.dequeue(id, pod);
        pod.node.inspect(|node| self.census.count(&pod.template, *node, 0, -1));
    }

    pub fn removed(&mut self, pod: &Pod) {
        if let Some(node) = pod.node {
            self.census.count(&pod.template, node, -1, 0);
            self.retry();
        }
    }

    fn dequeue(&mut self, id: PodId, pod: &Pod) {
        self.active.remove(&turn(id, pod));
        self.parked.remove(&turn(id, pod));
    }
}

fn turn(id: PodId, pod: &Pod) -> Turn {
    (pod.pinned.is_none(), Reverse(pod.template.model.spec.priority), id)
}

impl World {
    /// Tries each pod that is due for it. Says whether there was any.
    pub(super) fn schedule(&mut self) -> bool {
        let turns = std::mem::take(&mut self.scheduler.active);
        // Where a pod has found no node, one just like it will find none, unless a binding has them all tried again.
        let mut refused = FxHashSet::default();
        for turn @ (.., id) in turns.iter().copied() {
            let Some(pod) = self.pods.get(id) else { continue };
            let kind = (pod.template.id, pod.pinned, pod.tolerated.clone(), pod.claims.clone());
            let chosen = if refused.contains(&kind) { None } else { self.choose_node(id) };
            match chosen {
                Some(node) => {
                    self.bind(id, node, self.clock.now);
                    self.admit(id, node);
                    refused.retain(|_| self.scheduler.active.is_empty());
                }
                None => {
                    refused.insert(kind);
                    self.scheduler.parked.insert(turn);
                    self.pods.set_unschedulable(id, true);
                }
            }
        }
        !turns.is_empty()
    }

    fn choose_node(&mut self, id: PodId) -> Option<InstanceId> {
        let (pod, nodes, scheduler) = (self.pods.get(id)?, &self.nodes, &mut self.scheduler);
        let filter = Filter::new(pod, &scheduler.census, nodes, &self.pods, &self.volumes);
        if let Some(pinned) = pod.pinned {
            return filter.passes(pinned, nodes.all.get(&pinned)?).then_some(pinned);
        }
        let share = 50usize.saturating_sub(nodes.all.len() / 125).max(5);
        let enough = (nodes.all.len() * share / 100).max(ENOUGH_NODES);
        let all = nodes.all.range(scheduler.next_node..).chain(nodes.all.range(..scheduler.next_node));
        let feasible = all.map(|(id, node)| (*id, node)).filter(|(id, node)| filter.passes(*id, node));
        let feasible: Vec<(InstanceId, &Node)> = feasible.take(enough).collect();
        scheduler.next_node = feasible.last()?.0 + 1;
        if let [(only, _)] = feasible[..] {
            return Some(only);
        }
        let scores = score::all(&pod.template, &feasible, &scheduler.census, nodes);
        let best = scores.iter().max()?;
        let tied: Vec<_> = feasible.iter().zip(&scores).filter(|(_, score)| *score == best).collect();
        scheduler.random.choice(tied).map(|((id, _), _)| *id)
    }
}
