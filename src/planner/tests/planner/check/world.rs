//! The cluster as it will be once a plan has been carried out.

use std::sync::Arc;

use mullion_model::{Assignment, NodeState, PlannedNode, Pod, Snapshot};

use super::{
    Verdict, fallbacks,
    host::{Awaited, Host},
    launches,
    launches::Launch,
    stock, topology,
};

#[derive(Clone)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    /// The nodes that stay, and the new ones.
    pub hosts: Vec<Host>,
    pub launches: Vec<Launch<'a>>,
    /// How many of the launches have been judged.
    settled: usize,
    pub with_fallbacks: bool,
    pub launchable: topology::Launchable,
}

impl<'a> World<'a> {
    pub fn new(snapshot: &'a Snapshot, with_fallbacks: bool) -> Self {
        let staying = snapshot.nodes.iter().filter(|node| node.state != NodeState::Leaving);
        let hosts = staying.map(|node| Host::existing(snapshot, node)).collect();
        Self { snapshot, hosts, launches: Vec::new(), settled: 0, with_fallbacks, launchable: Default::default() }
    }

    pub fn carry_out(&mut self, nodes: &'a [PlannedNode], assigned: &[Assignment], awaited: Awaited) -> Verdict {
        let prepaid = stock::prepaid(self);
        for node in nodes {
            let launch = Launch::of(self.snapshot, node, format!("new-node-{}", self.launches.len()))?;
            let mut host = Host::new(self.snapshot, &launch.name, launch.pool, launch.shape, (*node.labels).clone());
            host.arrivals = node.pods.iter().map(|id| self.pod(id)).collect::<Verdict<_>>()?;
            host.launch = Some(awaited);
            launch.judge(self.snapshot, &host)?;
            self.hosts.push(host);
            self.launches.push(launch);
        }
        for place in assigned {
            let pod = self.pod(&place.pod)?;
            let host = self.hosts.iter_mut().find(|host| host.name == *place.node);
            host.ok_or(format!("{} goes to {}, which will not be there", place.pod, place.node))?.arrivals.push(pod);
        }
        stock::judge(self, nodes, prepaid)
    }

    pub fn judge(&self) -> Verdict {
        self.hosts.iter().try_for_each(|host| host.judge(self.snapshot))?;
        launches::within_limits(self)?;
        launches::within_subnets(self)?;
        topology::judge(self.snapshot, &self.launchable, &self.hosts)?;
        if self.with_fallbacks {
            self.launches[self.settled..].iter().try_for_each(|launch| fallbacks::judge(self, launch))?;
        }
        Ok(())
    }

    /// Lets the arrivals become residents.
    pub fn settle(&mut self) {
        self.settled = self.launches.len();
        for host in &mut self.hosts {
            host.residents.append(&mut host.arrivals);
            host.launch = None;
        }
    }

    pub fn host(&self, name: &str) -> &Host {
        self.hosts.iter().find(|host| host.name == name).unwrap()
    }

    fn pod(&self, id: &str) -> Verdict<Arc<Pod>> {
        self.snapshot.pods.iter().find(|pod| pod.id() == id).cloned().ok_or(format!("there is no pod {id}"))
    }
}
