//! Simulated kubelets. Each learns its settings from its instance's user data and image, and from nothing else.

mod behaviour;
mod capacity;
mod identity;
mod lifetime;
mod node;
mod pods;
mod user_data;

pub(crate) use self::node::UNINITIALISED;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::Client;

pub use self::behaviour::{Behaviour, Health};
pub use self::capacity::ADDRESS;
pub use self::identity::as_node;
pub use self::user_data::{Bootstrap, Reader};
use crate::cloud::{Cloud, Instance, Origin, System};
use crate::shared::Shared;
use crate::view::View;
use crate::wait::TICK;

type Rule = Box<dyn Fn(&Instance, &mut Behaviour) + Send>;

/// A handle on the kubelets of all instances.
#[derive(Clone)]
pub struct Kubelets {
    client: Client,
    cloud: Cloud,
    reader: Reader,
    rules: Shared<Vec<Rule>>,
    /// By instance id: what its user data came to, or why it did not join.
    bootstraps: Shared<BTreeMap<String, Result<Bootstrap, String>>>,
    /// By Node name: the nodes whose kubelet is in touch.
    hosts: Shared<BTreeMap<String, pods::Host>>,
}

impl Kubelets {
    /// From now on, boots every instance that the controller launches.
    pub(crate) fn start(client: Client, cloud: Cloud, view: View, folder: &std::path::Path) -> Self {
        let reader = Reader::new(folder);
        let (rules, bootstraps, hosts) = Default::default();
        let kubelets = Self { client, cloud, reader, rules, bootstraps, hosts };
        tokio::spawn(kubelets.clone().boot_new_instances());
        tokio::spawn(pods::run(kubelets.clone(), view));
        kubelets
    }

    /// Adds a rule for all nodes, present and future. Later rules see the outcome of earlier ones, and so win.
    pub fn rule(&self, rule: impl Fn(&Instance, &mut Behaviour) + Send + 'static) {
        self.rules.with(|rules| rules.push(Box::new(rule)));
    }

    /// Changes how all nodes behave, present and future.
    pub fn all(&self, change: impl Fn(&mut Behaviour) + Send + 'static) {
        self.rule(move |_, behaviour| change(behaviour));
    }

    /// Changes how the node with this name or instance id behaves.
    pub fn one(&self, name: &str, change: impl Fn(&mut Behaviour) + Send + 'static) {
        let name = name.to_owned();
        self.rule(move |instance, behaviour| {
            if instance.is(&name) {
                change(behaviour);
            }
        });
    }

    /// What the node with this name or instance id learnt from its user data, or why it has not joined.
    pub fn bootstrap(&self, name: &str) -> Result<Bootstrap> {
        let id = self.cloud.instance(name)?.id;
        let outcome = self.bootstraps.with(|bootstraps| bootstraps.get(&id).cloned());
        outcome.unwrap_or_else(|| Err("it has not run its user data".to_owned())).map_err(anyhow::Error::msg)
    }

    /// Adds somebody else's instance in the first zone, and has it join with these labels.
    pub fn add_foreign_node(&self, kind: &str, system: System, labels: &[(&str, &str)]) -> Result<Instance> {
        let owned = format!("kubernetes.io/cluster/{}", crate::cloud::CLUSTER);
        let tags = [labels, &[(&owned, "owned")]].concat();
        let instance = self.cloud.add_instance(Origin::Foreign, kind, system, &tags)?;
        let labels = labels.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        self.join(&instance, Bootstrap { labels, ..Bootstrap::default() });
        Ok(instance)
    }

    /// Has an instance from [`Cloud::add_instance`] join with these settings.
    pub fn join(&self, instance: &Instance, bootstrap: Bootstrap) {
        tokio::spawn(lifetime::run(self.clone(), instance.clone(), Some(bootstrap)));
    }

    /// Why instances failed to join, by instance id.
    pub fn failures(&self) -> BTreeMap<String, String> {
        let failure =
            |(id, outcome): (&String, &Result<_, String>)| Some((id.clone(), outcome.as_ref().err()?.clone()));
        self.bootstraps.with(|bootstraps| bootstraps.iter().filter_map(failure).collect())
    }

    fn behaviour(&self, instance: &Instance) -> Behaviour {
        let mut behaviour = Behaviour::usual(instance);
        self.rules.with(|rules| rules.iter().for_each(|rule| rule(instance, &mut behaviour)));
        if self.cloud.with(|account| account.zones.get(&instance.zone).is_some_and(|zone| zone.cut_off)) {
            (behaviour.joins, behaviour.health) = (false, Health::Silent);
        }
        behaviour
    }

    async fn boot_new_instances(self) {
        let mut booted = BTreeSet::new();
        loop {
            let fresh: Vec<_> = self.cloud.with(|account| {
                let launched = account.instances.iter().filter(|instance| instance.origin == Origin::Launched);
                launched.filter(|instance| booted.insert(instance.sequence)).cloned().collect()
            });
            for instance in fresh {
                tokio::spawn(lifetime::run(self.clone(), instance, None));
            }
            tokio::time::sleep(TICK).await;
        }
    }
}
