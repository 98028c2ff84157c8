//! One node with its pods, and the rules that concern that node alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mullion_model::{names::*, *};

use super::Verdict;
use crate::apply::{daemon_pod, runs_on};

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    /// Pending pods take room on the nodes that exist at once.
    ByPodsOfNewNodes,
    /// A move evicts no pod until its launches are there.
    ByAll,
}

#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    pub volume_limits: BTreeMap<String, u32>,
    pub takes_pods: bool,
    pub is_new: bool,
    /// Whether the step that is being judged launches it, and if so whether that step's pods all wait for it.
    pub launch: Option<Awaited>,
    /// The pods that are there, and the DaemonSet pods that will come.
    pub residents: Vec<Arc<Pod>>,
    /// The pods that the plan sends.
    pub arrivals: Vec<Arc<Pod>>,
}

impl Host {
    pub fn existing(snapshot: &Snapshot, node: &Node) -> Self {
        let pool = snapshot.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
        let starting = |taint: &Taint| {
            node.state == NodeState::Booting && pool.is_some_and(|pool| pool.startup_taints.contains(taint))
        };
        let host = Self {
            name: node.name.to_string(),
            labels: node.labels.clone(),
            taints: node.taints.iter().filter(|taint| !taint.is_transient() && !starting(taint)).cloned().collect(),
            allocatable: node.allocatable.clone(),
            volume_limits: node.volume_limits.clone(),
            takes_pods: matches!(node.state, NodeState::Ready | NodeState::Booting) && !node.cordoned,
            is_new: false,
            launch: None,
            residents: snapshot.pods.iter().filter(|pod| pod.node.as_ref() == Some(&node.name)).cloned().collect(),
            arrivals: Vec::new(),
        };
        host.with_daemons(snapshot)
    }

    pub fn new(snapshot: &Snapshot, name: &str, pool: &Pool, shape: &Shape, labels: Labels) -> Self {
        let host = Self {
            name: name.into(),
            labels,
            taints: pool.taints.clone(),
            allocatable: shape.allocatable.clone(),
            volume_limits: [(EBS_DRIVER.to_owned(), shape.volume_limit)].into(),
            takes_pods: true,
            is_new: true,
            launch: None,
            residents: Vec::new(),
            arrivals: Vec::new(),
        };
        host.with_daemons(snapshot)
    }

    fn with_daemons(mut self, snapshot: &Snapshot) -> Self {
        self.labels.entry(HOSTNAME.into()).or_insert(self.name.clone());
        self.labels.insert(NODE_NAME_FIELD.into(), self.name.clone());
        for set in &snapshot.daemon_sets {
            let arrived = self.residents.iter().any(|pod| pod.owner.as_deref() == Some(&set.id()));
            if !arrived && runs_on(set, &self.labels, &self.taints, &self.allocatable) {
                self.residents.push(daemon_pod(set, &self.name));
            }
        }
        self
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.residents.iter().chain(&self.arrivals)
    }

    pub fn requested(&self) -> Resources {
        let mut sum = Resources::default();
        self.pods().for_each(|pod| sum += &pod.spec.requests);
        sum
    }

    /// The addresses that it takes from its subnet.
    pub fn addresses(&self, prefix_delegation: bool) -> u32 {
        let pods = self.pods().filter(|pod| !pod.spec.host_network).count() as u32;
        1 + if prefix_delegation { pods.next_multiple_of(16) } else { pods }
    }

    pub fn tolerated_by(&self, pod: &Pod) -> bool {
        self.taints.iter().all(|taint| !taint.repels(&pod.spec.tolerations))
    }

    /// A new node must hold all its DaemonSets as well.
    pub fn judge_new(&self, snapshot: &Snapshot) -> Verdict {
        ensure!(self.requested().fits_in(&self.allocatable), "{} is overfull: {:?}", self.name, self.requested());
        self.judge(snapshot)
    }

    pub fn judge(&self, snapshot: &Snapshot) -> Verdict {
        self.arrivals.iter().try_for_each(|pod| {
            let later =
                (pod.node.is_none() && pod.reserved.as_deref() == Some(&self.name)).then(|| self.after_victims());
            let host = later.as_ref().unwrap_or(self);
            let verdict = host.admits(snapshot, pod).and_then(|()| host.attaches(snapshot, pod));
            verdict.map_err(|why| format!("{} cannot run on {}: {why}", pod.id(), self.name))
        })
    }

    /// What a pod that is nominated to the node waits for.
    fn after_victims(&self) -> Self {
        Self { residents: self.residents.iter().filter(|pod| !pod.terminating).cloned().collect(), ..self.clone() }
    }

    fn admits(&self, snapshot: &Snapshot, pod: &Arc<Pod>) -> Verdict {
        let spec = &pod.spec;
        let os = self.labels.get(OS).and_then(|os| Os::from_name(os));
        ensure!(self.takes_pods, "the node takes no pods");
        ensure!(spec.unsupported.is_none(), "it uses what is not modelled");
        ensure!(spec.selects(&self.labels), "it does not select the node");
        ensure!(os == Some(spec.planned_os()) && spec.os.is_none_or(|own| Some(own) == os), "the OS is wrong");
        ensure!(self.tolerated_by(pod), "it does not tolerate a taint");
        let requested = self.requested();
        for (resource, _) in spec.requests.iter() {
            ensure!(requested.get(resource) <= self.allocatable.get(resource), "there is too little {resource}");
        }
        for other in self.pods().filter(|other| !Arc::ptr_eq(other, pod)) {
            let clashes = |port: &HostPort| other.spec.host_ports.iter().any(|held| held.clashes_with(port));
            ensure!(!spec.host_ports.iter().any(clashes), "{} holds its host port", other.id());
        }
        for id in claim_ids(pod) {
            let claim = snapshot.claims.get(&id).filter(|claim| claim.problem.is_none());
            let terms = &claim.ok_or(format!("the claim {id} is unusable"))?.node_terms;
            ensure!(terms.is_empty() || terms.iter().any(|term| term.matches(&self.labels)), "{id} is out of reach");
        }
        Ok(())
    }

    fn attaches(&self, snapshot: &Snapshot, pod: &Pod) -> Verdict {
        for (driver, limit) in &self.volume_limits {
            let counts = |id: &String| snapshot.claims.get(id).is_some_and(|it| it.driver.as_ref() == Some(driver));
            let attached: BTreeSet<_> = self.pods().flat_map(|pod| claim_ids(pod)).filter(counts).collect();
            let adds = claim_ids(pod).any(|id| counts(&id));
            ensure!(!adds || attached.len() <= *limit as usize, "{driver} cannot attach {} volumes", attached.len());
        }
        Ok(())
    }
}

fn claim_ids(pod: &Pod) -> impl Iterator<Item = String> {
    pod.claims.iter().map(|claim| format!("{}/{claim}", pod.namespace))
}
