//! The nodes of the input, joined to their pools and priced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1::CSINode;
use mullion_model::{DisruptionReason, Market, Node, NodeState, Pool, Price, Replacement, Requirement, Shape, names};

use crate::lower::{Arrival, Takeover};
use crate::manifest::{Diagnostic, Diagnostics};
use crate::{Current, Machine, Recipe, lower};

const LEAVING_TAINTS: [&str; 3] = [names::DISRUPTED_TAINT, "karpenter.sh/disrupted", "karpenter.sh/disruption"];
const KUBELET_DEFAULT_PODS: i64 = 110;

#[derive(Clone, Default)]
pub(super) struct Fleet {
    nodes: BTreeMap<Arc<str>, Node>,
    /// The nodes that no kubelet has described, so that what they leave out is taken from their type.
    sketches: BTreeSet<Arc<str>>,
    volume_limits: BTreeMap<String, BTreeMap<String, u32>>,
    machines: BTreeMap<String, Machine>,
    takeovers: BTreeMap<Arc<str>, Takeover>,
    /// When a movable pod last came to each node.
    arrivals: BTreeMap<Arc<str>, Timestamp>,
}

impl Fleet {
    pub fn add_node(&mut self, written: &core::Node, now: Timestamp) {
        let mut node = lower::node(written);
        let status = written.status.as_ref();
        if node.state == NodeState::NotReady && status.is_none_or(|status| status.conditions.is_none()) {
            node.state = NodeState::Ready;
        }
        if written.metadata.creation_timestamp.is_none() {
            node.created = now;
        }
        node.labels.entry(names::HOSTNAME.into()).or_insert_with(|| node.name.to_string());
        if status.is_none_or(|status| status.node_info.is_none()) {
            self.sketches.insert(node.name.clone());
        }
        self.takeovers.extend(Takeover::of(&written.metadata).map(|phase| (node.name.clone(), phase)));
        self.nodes.insert(node.name.clone(), node);
    }

    pub fn add_volume_limits(&mut self, node: String, limits: &CSINode) {
        self.volume_limits.insert(node, lower::volume_limits(limits));
    }

    pub fn add_machine(&mut self, machine: Machine) {
        self.machines.insert(machine.name().to_owned(), machine);
    }

    pub fn machines(&self) -> &BTreeMap<String, Machine> {
        &self.machines
    }

    /// The stopped instances that the controller would start.
    pub fn stopped(&self, recipes: &[Recipe]) -> Vec<Arc<Node>> {
        let is_current = |machine: &&Machine| {
            let recipe = recipes.iter().find(|recipe| recipe.name() == machine.spec.provisioner);
            recipe.is_some_and(|recipe| recipe.drift(machine, &Current::default()).is_none())
        };
        self.machines
            .values()
            .filter(|it| it.status.warm.is_some())
            .filter(is_current)
            .filter_map(lower::stopped)
            .map(Arc::new)
            .collect()
    }

    pub fn takeovers(&self) -> u32 {
        self.takeovers.values().filter(|phase| phase.is_moving()).count() as u32
    }

    pub fn note_arrival(&mut self, node: &Arc<str>, time: Timestamp) {
        let latest = self.arrivals.entry(node.clone()).or_insert(time);
        *latest = time.max(*latest);
    }

    pub fn has(&self, node: &str) -> bool {
        self.nodes.contains_key(node)
    }

    pub fn counts_addresses(&self, node: &str) -> bool {
        self.sketches.contains(node) || self.nodes.get(node).is_some_and(|node| node.allocatable.addresses > 0)
    }

    /// The nodes as they describe themselves, with their Machines, by the name of their pool.
    pub fn by_pool(&mut self) -> BTreeMap<&str, Vec<(&Node, Option<&Machine>)>> {
        for (name, node) in &mut self.nodes {
            node.volume_limits.extend(self.volume_limits.remove(&**name).unwrap_or_default());
        }
        let machines: BTreeMap<_, _> = self.machines.values().map(|machine| (node_name(machine), machine)).collect();
        let mut pools = BTreeMap::<_, Vec<_>>::new();
        for node in self.nodes.values() {
            let machine = machines.get(&*node.name).copied();
            if let Some(pool) = machine.map(|it| it.spec.provisioner.as_str()).or(lower::pool_names(node).next()) {
                pools.entry(pool).or_default().push((node, machine));
            }
        }
        pools
    }

    /// There is a recipe for each pool, in the same order.
    pub fn into_nodes(
        mut self,
        recipes: &[Recipe],
        pools: &[Arc<Pool>],
        market: &Market,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Arc<Node>> {
        let machines = std::mem::take(&mut self.machines);
        let machines: BTreeMap<&str, &Machine> =
            machines.values().map(|machine| (node_name(machine), machine)).collect();
        for (name, node) in &mut self.nodes {
            // A Machine's own record tells a removal from a reboot.
            if !machines.contains_key(&**name)
                && node.closed_since.is_none()
                && node.taints.iter().any(|it| LEAVING_TAINTS.contains(&it.key.as_str()))
            {
                node.state = NodeState::Leaving;
            }
        }
        machines.values().for_each(|machine| self.apply_machine(machine));
        for replacement in lower::replacements(machines.values().copied())
            .chain(lower::awaits_later_stages(machines.values().copied()))
        {
            self.nodes.entry(node_name(replacement).into()).and_modify(|node| node.receiving = true);
        }
        let mut unpriced = BTreeMap::<String, usize>::new();
        for node in self.nodes.values_mut() {
            let shape = lower::attribute(node, pools, market);
            if self.sketches.contains(&node.name) {
                complete_sketch(node, shape);
            }
            let own = recipes.iter().zip(pools).find(|(_, pool)| node.pool.as_ref() == Some(&pool.name));
            node.replacement =
                own.and_then(|(recipe, pool)| drift(node, machines.get(&*node.name).copied(), recipe, pool));
            node.quiet_since =
                self.arrivals.get(&node.name).map_or(node.quiet_since, |time| node.quiet_since.max(*time));
            if let Some(pool) = node.pool.as_ref().filter(|_| node.price.is_none()) {
                *unpriced.entry(pool.clone()).or_default() += 1;
            }
        }
        for (pool, count) in unpriced {
            let message = format!("{count} of its nodes have no known price, and can go only when empty; see --prices");
            diagnostics.push(Diagnostic::warning(format!("Provisioner/{pool}"), "NodeNotPriced", message));
        }
        self.nodes.into_values().map(Arc::new).collect()
    }

    /// A Machine knows its node's true price, and counts as capacity while it boots.
    fn apply_machine(&mut self, machine: &Machine) {
        let name: Arc<str> = node_name(machine).into();
        if !self.nodes.contains_key(&name) && (machine.is_usable() || machine.is_leaving()) {
            return;
        }
        let mut node = lower::machine(machine, self.nodes.remove(&name), Arrival::of(machine));
        node.labels.extend(machine.metadata.labels.clone().unwrap_or_default());
        node.labels.insert(names::PROVISIONER.into(), machine.spec.provisioner.clone());
        let price = machine.status.instance.as_ref().and_then(|it| it.hourly_micro_dollars).map(Price::from_micros);
        self.nodes.insert(name.clone(), Node { name, price, ..node });
    }
}

fn node_name(machine: &Machine) -> &str {
    machine.status.node_name.as_deref().unwrap_or(machine.name())
}

/// The drift that shows without asking the cloud. Of a node that has no Machine, only its labels tell.
fn drift(node: &Node, machine: Option<&Machine>, recipe: &Recipe, pool: &Pool) -> Option<Replacement> {
    if !recipe.provisioner().spec.replaces_drifted() {
        return None;
    }
    let message = match machine {
        Some(machine) => recipe.drift(machine, &Current::default())?.message,
        None => {
            let fails =
                |rule: &&Requirement| node.labels.get(&rule.key).is_some_and(|it| !rule.operator.allows(Some(it)));
            format!("Provisioner {} now requires {}", pool.name, pool.requirements.iter().find(fails)?)
        }
    };
    Some(Replacement { reason: DisruptionReason::Drifted, message })
}

fn complete_sketch(node: &mut Node, shape: Option<&Shape>) {
    if let Some(shape) = shape {
        for (stated, typical) in [(&mut node.capacity, &shape.capacity), (&mut node.allocatable, &shape.allocatable)] {
            typical.iter().for_each(|(name, amount)| {
                stated.set(name, Some(stated.get(name)).filter(|it| *it > 0).unwrap_or(amount))
            });
        }
    }
    if node.allocatable.pods == 0 {
        node.allocatable.pods = KUBELET_DEFAULT_PODS;
    }
}
