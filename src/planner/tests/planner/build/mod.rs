//! A short way to write snapshots. Every plan that comes out of it has been through the checker.

mod node;
mod pod;
mod pool;
mod stock;
mod types;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
pub use mullion_model::{names::*, *};

pub use self::{node::*, pod::*, pool::*, stock::*};
use crate::check;

pub const MI: i64 = 1 << 20;
pub const A: &str = "us-east-1a";
pub const B: &str = "us-east-1b";
pub const C: &str = "us-east-1c";
pub const WS2019: &str = "10.0.17763";
pub const WS2022: &str = "10.0.20348";

/// Noon on a Monday.
pub fn now() -> Timestamp {
    "2026-01-05T12:00:00Z".parse().unwrap()
}

pub fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

pub fn one_of(key: &str, values: &[&str]) -> Requirement {
    Requirement::new(key, Operator::In(values.iter().map(|value| value.to_string()).collect()))
}

pub fn none_of(key: &str, values: &[&str]) -> Requirement {
    Requirement::new(key, Operator::NotIn(values.iter().map(|value| value.to_string()).collect()))
}

pub fn app(name: &str) -> LabelSelector {
    [Requirement::equals("app", name)].into_iter().collect()
}

pub fn taint(key: &str, effect: Effect) -> Taint {
    Taint { key: key.into(), value: "yes".into(), effect }
}

fn and(rules: &Requirements, rule: Requirement) -> Requirements {
    Requirements::for_nodes(rules.iter().cloned().chain([rule]))
}

#[derive(Clone)]
pub struct Cluster(pub Snapshot);

pub fn cluster<const N: usize>(pools: [PoolBuilder; N]) -> Cluster {
    Cluster(Snapshot { now: now(), pools: pools.map(|pool| Arc::new(pool.0)).into(), ..Snapshot::default() })
}

impl Cluster {
    pub fn pod(self, pod: PodBuilder) -> Self {
        self.pods(1, pod)
    }

    /// Adds replicas named `<name>-0` and so on, after any that are there.
    pub fn pods(mut self, count: usize, PodBuilder(pod): PodBuilder) -> Self {
        let first = self.0.pods.iter().filter(|other| other.name.starts_with(&format!("{}-", pod.name))).count();
        let replica = |index| Arc::new(Pod { name: format!("{}-{index}", pod.name), ..pod.clone() });
        self.0.pods.extend((first..first + count).map(replica));
        self
    }

    pub fn daemon_set(mut self, PodBuilder(Pod { namespace, name, labels, spec, .. }): PodBuilder) -> Self {
        self.0.daemon_sets.push(Arc::new(DaemonSet { namespace, name, labels, spec }));
        self
    }

    pub fn node(mut self, node: NodeBuilder) -> Self {
        self.0.nodes.push(Arc::new(node.0));
        self
    }

    /// Adds nodes `node-0` and so on, each running one replica of the pod.
    pub fn fleet(self, count: usize, node: NodeBuilder, pod: PodBuilder) -> Self {
        let first = self.0.nodes.len();
        let names = (first..first + count).map(|index| format!("node-{index}"));
        names.fold(self, |cluster, name| cluster.node(node.clone().named(&name)).pod(pod.clone().on(&name)))
    }

    /// Adds a claim on an EBS volume that is within reach of these zones, or of all if none is given.
    pub fn claim(mut self, name: &str, zones: &[&str]) -> Self {
        let node_terms = zones.iter().map(|zone| Requirements::for_nodes([one_of(ZONE, &[zone])])).collect();
        let claim = Claim { driver: Some(EBS_DRIVER.into()), node_terms, ..Claim::default() };
        self.0.claims.insert(format!("default/{name}"), claim);
        self
    }

    pub fn pod_budget(mut self, name: &str, covers: &str, allowed: u32) -> Self {
        let (namespace, name, selector) = ("default".into(), name.into(), app(covers));
        self.0.pod_budgets.push(PodBudget { namespace, name, selector, allowed, allows_unready: false });
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Snapshot)) -> Self {
        change(&mut self.0);
        self
    }

    #[track_caller]
    pub fn provision(&self) -> Plan {
        self.checked(mullion_planner::provision(&self.0), check::Scope::Launches)
    }

    #[track_caller]
    pub fn disrupt(&self) -> Plan {
        self.checked(check::moves_after_launches(&self.0), check::Scope::Moves)
    }

    #[track_caller]
    pub fn plan(&self) -> Plan {
        self.checked(mullion_planner::plan(&self.0), check::Scope::Whole)
    }

    /// A plan that places every pod.
    #[track_caller]
    pub fn placed(&self) -> Plan {
        let plan = self.provision();
        assert_eq!(plan.unplaced, []);
        plan
    }

    /// The one node that all the pods need.
    #[track_caller]
    pub fn launch(&self) -> PlannedNode {
        let mut plan = self.placed();
        assert_eq!(plan.nodes.len(), 1, "{}", check::describe(&plan));
        plan.nodes.remove(0)
    }

    /// Asserts that nothing is launched, for this reason and with these words.
    #[track_caller]
    pub fn refuses(&self, reason: UnplacedReason, words: &[&str]) -> Unplaced {
        let mut plan = self.provision();
        assert!(plan.nodes.is_empty() && !plan.unplaced.is_empty(), "{}", check::describe(&plan));
        let unplaced = plan.unplaced.remove(0);
        assert_eq!(unplaced.reason, reason, "{}", unplaced.message);
        assert_says(&unplaced.message, words);
        unplaced
    }

    /// The one move that is made.
    #[track_caller]
    pub fn only_move(&self) -> Disruption {
        let mut plan = self.disrupt();
        assert_eq!(plan.disruptions.len(), 1, "{}", check::describe(&plan));
        plan.disruptions.remove(0)
    }

    /// The nodes that the moves remove, sorted.
    #[track_caller]
    pub fn removed(&self) -> Vec<String> {
        let mut removed: Vec<_> = self.disrupt().disruptions.into_iter().flat_map(|step| step.remove).collect();
        removed.sort();
        removed
    }

    /// Asserts that no move is made.
    #[track_caller]
    pub fn stays(&self) {
        let plan = self.disrupt();
        assert!(plan.disruptions.is_empty(), "{}", check::describe(&plan));
    }

    /// Asserts that no move is made, and that a warning about the node has these words.
    #[track_caller]
    pub fn keeps(&self, node: &str, words: &[&str]) {
        self.stays();
        let warnings = self.plan().warnings;
        let warning = warnings.iter().find(|warning| warning.object == format!("Node/{node}"));
        assert_says(&warning.unwrap_or_else(|| panic!("nothing about {node} in {warnings:?}")).message, words);
    }

    #[track_caller]
    fn checked(&self, plan: Plan, scope: check::Scope) -> Plan {
        if let Err(fault) = check::check(&self.0, &plan, scope) {
            panic!("the checker refuses this plan: {fault}\n{}", check::describe(&plan));
        }
        plan
    }
}

#[track_caller]
pub fn assert_says(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "`{word}` is not in `{message}`");
    }
}

/// The new nodes' types, sorted.
pub fn types_of(nodes: &[PlannedNode]) -> Vec<&str> {
    let mut types: Vec<_> = nodes.iter().map(|node| node.instance_type.as_str()).collect();
    types.sort();
    types
}

/// How many replicas of a workload the new nodes hold in zones a, b and c.
pub fn per_zone(plan: &Plan, workload: &str) -> [usize; 3] {
    [A, B, C].map(|zone| {
        let pods = plan.nodes.iter().filter(|node| node.zone == zone).flat_map(|node| &node.pods);
        pods.filter(|pod| pod.contains(&format!("/{workload}-"))).count()
    })
}

/// What new nodes cost, with their disks.
pub fn cost(nodes: &[PlannedNode]) -> Price {
    nodes.iter().map(|node| node.hourly_price + node.hourly_disk_price).sum()
}
