//! What must hold throughout every scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_model::names::MACHINE_UID_TAG;

use crate::audit;
use crate::cloud::{Cloud, Instance, Origin};
use crate::inspect::InspectPod;
use crate::shared::Shared;
use crate::view::{View, key};
use crate::wait::TICK;

/// No loop spends money: a workload gets no node while this many that were launched for it in turn stand empty.
const MOST_UNUSED: usize = 3;
/// Less than the first back-off.
const NEW: jiff::SignedDuration = jiff::SignedDuration::from_mins(4);

/// Watches for a second instance of one Machine, a leak, a loop of launches, a touch of what is somebody else's, and a
/// broken budget.
#[derive(Clone)]
pub(crate) struct Invariants {
    cloud: Cloud,
    view: View,
    pub findings: Shared<Findings>,
}

#[derive(Default)]
pub(crate) struct Findings {
    violations: BTreeSet<String>,
    /// Pods whose going left a budget short, with that budget. Only those that the controller deleted are its fault.
    shortfalls: BTreeMap<String, String>,
    /// Set by a scenario in which a deadline overrides disruption budgets.
    pub budgets_may_break: bool,
    /// The UIDs of Machines that the scenario itself made vanish.
    pub lost_machines: BTreeSet<String>,
}

impl Invariants {
    /// Starts the view's watches, and checks each change.
    pub fn start(client: &kube::Client, cloud: Cloud, view: View) -> Self {
        let invariants = Self { cloud, view, findings: Shared::default() };
        let (pods, machines, calls) = (invariants.clone(), invariants.clone(), invariants.clone());
        let on_pod = move |old: &Pod, new: Option<&Pod>| pods.pod_changed(old, new);
        invariants.view.watch(client, on_pod, move |old, new| machines.machine_changed(old, new));
        tokio::spawn(async move {
            loop {
                calls.inspect_cloud();
                tokio::time::sleep(TICK).await;
            }
        });
        invariants
    }

    /// Fails if anything has gone wrong so far.
    pub fn check(&self) -> Result<()> {
        let violations = self.findings.with(|findings| Vec::from_iter(findings.violations.clone()));
        ensure!(violations.is_empty(), "an invariant is broken: {}", violations.join("; "));
        Ok(())
    }

    /// The same, with what is too dear to look at all the time.
    pub fn check_thoroughly(&self, folder: &Path) -> Result<()> {
        self.inspect_cloud();
        for write in audit::writes(folder).iter().filter(|write| write.verb == "delete" && write.resource == "pods") {
            let budget = self.findings.with(|findings| findings.shortfalls.get(&write.object).cloned());
            if let Some(budget) = budget.filter(|_| write.succeeded()) {
                self.budget_broken(format!("deleting the pod {} broke the budget {budget}", write.object));
            }
        }
        self.check()
    }

    /// The instances that run without a Machine.
    pub fn leaked(&self) -> Vec<Instance> {
        let (machines, lost) =
            (self.view.machines.all(), self.findings.with(|findings| findings.lost_machines.clone()));
        let mut instances = self.cloud.instances();
        instances.retain(|instance| !instance.tag(MACHINE_UID_TAG).is_some_and(|uid| lost.contains(uid)));
        instances.retain(|instance| !machines.iter().any(|machine| owns(machine, instance)));
        instances
    }

    fn pod_changed(&self, old: &Pod, new: Option<&Pod>) {
        if old.is_healthy() && new.is_none_or(|new| new.metadata.deletion_timestamp.is_some()) {
            let shortfall = self.shortfall(&[old]).map(|budget| (key(old), budget));
            self.findings.with(|findings| findings.shortfalls.extend(shortfall));
        }
    }

    fn machine_changed(&self, old: &Machine, new: Option<&Machine>) {
        if let Some(launched) = new.filter(|new| new.instance_id().is_some() && old.instance_id().is_none()) {
            self.look_for_loop(launched);
        }
        let lost = || self.findings.with(|findings| old.uid().is_some_and(|uid| findings.lost_machines.contains(&uid)));
        if new.is_none_or(|new| new.uid() != old.uid()) && !lost() {
            for instance in self.cloud.instances().iter().filter(|instance| owns(old, instance)) {
                self.violated(format!("the Machine {} is gone, and its instance {} is not", old.name(), instance.id));
            }
        }
    }

    fn look_for_loop(&self, launched: &Machine) {
        let (mut machines, pods) = (self.view.machines.all(), self.view.pods.all());
        let is_workload = |pod: &Pod| pod.owner_references().iter().all(|owner| owner.kind != "DaemonSet");
        machines.retain(|machine| {
            let is_empty = |node: &str| !pods.iter().any(|pod| pod.node() == Some(node) && is_workload(pod));
            let is_new = launched.created_at().duration_since(machine.created_at()) < NEW;
            // In a burst, kube-scheduler may take minutes to reach the pods for which a node is reserved.
            let is_open = machine.status.seats.is_empty() && !machine.is_departing();
            is_new && is_open && machine.status.node_name.as_deref().is_some_and(is_empty)
        });
        machines.sort_by_key(|machine| machine.created_at());
        for workload in &launched.status.launched_for {
            let (mut in_turn, mut joined) = (0, None);
            for machine in machines.iter().filter(|machine| machine.status.launched_for.contains(workload)) {
                if Some(machine.created_at()) >= joined && machine.created_at() < launched.created_at() {
                    (in_turn, joined) = (in_turn + 1, machine.status.reached(Stage::Registered));
                }
            }
            if in_turn >= MOST_UNUSED {
                self.violated(format!("{} was launched for {workload} beside {in_turn} unused nodes", launched.name()));
            }
        }
    }

    fn inspect_cloud(&self) {
        let (trespasses, disturbed, doubles) = self.cloud.with(|account| {
            let mut owners = BTreeMap::new();
            let launched = account.instances.iter().filter(|instance| instance.origin == Origin::Launched);
            let doubles = launched.filter_map(|instance| {
                let earlier = owners.insert(instance.tag(MACHINE_UID_TAG), &instance.id)?;
                Some(format!("{earlier} and {} were launched for the same Machine", instance.id))
            });
            let doubles: Vec<_> = doubles.collect();
            (std::mem::take(&mut account.trespasses), std::mem::take(&mut account.disturbed), doubles)
        });
        doubles.into_iter().for_each(|double| self.violated(double));
        trespasses.into_iter().for_each(|call| self.violated(format!("{call}, which is somebody else's")));
        for instance in disturbed {
            let pods = self.view.pods.all();
            let victims = pods.iter().filter(|pod| pod.node() == Some(&instance.node_name) && pod.is_healthy());
            if let Some(budget) = self.shortfall(&victims.map(|pod| &**pod).collect::<Vec<_>>()) {
                self.budget_broken(format!("stopping {} under its pods broke the budget {budget}", instance.id));
            }
        }
    }

    /// A budget that covers one of these pods and has too few healthy ones without them.
    fn shortfall(&self, gone: &[&Pod]) -> Option<String> {
        self.view.budgets.all().into_iter().find_map(|budget| {
            let selector = Selector::try_from(budget.spec.as_ref()?.selector.clone()?).ok()?;
            let covers = |pod: &Pod| pod.namespace() == budget.namespace() && selector.matches(pod.labels());
            gone.iter().find(|pod| covers(pod))?;
            let stays =
                |pod: &Pod| covers(pod) && pod.is_healthy() && gone.iter().all(|other| other.uid() != pod.uid());
            let healthy = self.view.pods.all().iter().filter(|pod| stays(pod)).count();
            (healthy < usize::try_from(budget.status.as_ref()?.desired_healthy).ok()?).then(|| key(&*budget))
        })
    }

    fn budget_broken(&self, how: String) {
        if !self.findings.with(|findings| findings.budgets_may_break) {
            self.violated(how);
        }
    }

    fn violated(&self, how: String) {
        self.findings.with(|findings| findings.violations.insert(how));
    }
}

fn owns(machine: &Machine, instance: &Instance) -> bool {
    machine.metadata.uid.as_deref() == instance.tag(MACHINE_UID_TAG) || machine.instance_id() == Some(&instance.id)
}
