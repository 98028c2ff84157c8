//! Looking at the bed and waiting on it. All that is not `async` here reads watches, and so lags a moment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use mullion_api::Machine;
use mullion_model::names;
use serde_json::{Value, json};

use crate::audit::{self, Write};
use crate::bed::Bed;
use crate::inspect::{Inspect, InspectNode, InspectPod, condition};
use crate::kubelet::UNINITIALISED;
use crate::wait::{PATIENCE, TICK, poll};

impl Bed {
    /// The pods of all namespaces.
    pub fn all_pods(&self) -> Vec<Arc<Pod>> {
        self.view.pods.all()
    }

    /// The pods with the label `app=<app>`, those being deleted included.
    pub fn pods(&self, app: &str) -> Vec<Arc<Pod>> {
        self.all_pods().into_iter().filter(|pod| pod.label("app") == app).collect()
    }

    /// Those of [`pods`](Self::pods) that are Ready and not being deleted.
    pub fn running(&self, app: &str) -> Vec<Arc<Pod>> {
        self.pods(app).into_iter().filter(|pod| pod.is_healthy()).collect()
    }

    /// The pods of all Deployments that are Ready and not being deleted.
    pub fn running_replicas(&self) -> Vec<Arc<Pod>> {
        self.all_pods().into_iter().filter(|pod| pod.is_replica() && pod.is_healthy()).collect()
    }

    /// All Nodes, by name.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.view.nodes.all()
    }

    /// One Node.
    pub fn node(&self, name: &str) -> Option<Arc<Node>> {
        self.view.nodes.get(name)
    }

    /// The Node that a pod is bound to.
    pub fn node_of(&self, pod: &Pod) -> Result<Arc<Node>> {
        pod.node().and_then(|name| self.node(name)).with_context(|| format!("{} is on no node", pod.name()))
    }

    /// All Machines, by name.
    pub fn machines(&self) -> Vec<Arc<Machine>> {
        self.view.machines.all()
    }

    /// The Machine with this name, Node name or instance id.
    pub fn machine(&self, name: &str) -> Option<Arc<Machine>> {
        let id = self.cloud.instance(name).ok().map(|instance| instance.id);
        self.machines()
            .into_iter()
            .find(|machine| machine.name() == name || id.is_some() && machine.instance_id() == id.as_deref())
    }

    /// A Provisioner, or null.
    pub fn provisioner(&self, name: &str) -> Value {
        json!(self.view.provisioners.get(name))
    }

    /// A NodeTemplate, or null.
    pub fn template(&self, name: &str) -> Value {
        json!(self.view.templates.get(name))
    }

    /// The events with this reason, or all for an empty one, but for kube-scheduler's and ReplicaSets'.
    pub fn events(&self, reason: &str) -> Vec<Arc<Event>> {
        let wanted = |event: &Arc<Event>| reason.is_empty() || event.reason.as_deref() == Some(reason);
        self.view.events.all().into_iter().filter(wanted).collect()
    }

    /// Whether the message of any of [`events`](Self::events) holds this text.
    pub fn has_event(&self, reason: &str, text: &str) -> bool {
        self.events(reason).iter().any(|event| event.message.as_ref().is_some_and(|message| message.contains(text)))
    }

    /// Every write that the chart's service accounts have sent to the API server, in order.
    pub fn writes(&self) -> Vec<Write> {
        audit::writes(self.folder())
    }

    /// Those of them that evicted a pod.
    pub fn evictions(&self) -> Vec<Write> {
        self.writes().into_iter().filter(|write| write.resource == "pods/eviction" && write.succeeded()).collect()
    }

    /// A PodDisruptionBudget by `namespace/name`, as the invariants see it, or null.
    pub fn budget(&self, name: &str) -> Value {
        json!(self.view.budgets.get(name))
    }

    /// Waits until a condition holds. Every wait fails at once if an invariant breaks or the controller crashes.
    pub async fn until(&self, what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
        self.until_some(what, || condition().then_some(())).await
    }

    /// Waits until there is something to return.
    pub async fn until_some<T>(&self, what: &str, mut find: impl FnMut() -> Option<T>) -> Result<T> {
        poll(what, PATIENCE, TICK, async || self.check().map(|()| find())).await
    }

    /// Waits until a condition holds that has to ask a server. An error counts as not yet.
    pub async fn eventually(&self, what: &str, mut condition: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
        let mut last = Ok(false);
        let outcome = poll(what, PATIENCE, 5 * TICK, async || {
            self.check()?;
            last = condition().await;
            Ok(matches!(last, Ok(true)).then_some(()))
        });
        outcome.await.with_context(|| format!("the last answer was {last:?}"))
    }

    /// Checks that a condition goes on holding for some seconds: the way to show that something does not happen.
    pub async fn holds(&self, what: &str, seconds: u64, mut condition: impl FnMut() -> bool) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(seconds) {
            self.check()?;
            ensure!(condition(), "it is no longer true that {what}");
            tokio::time::sleep(TICK).await;
        }
        Ok(())
    }

    /// Waits until an app has exactly this many pods, all Ready, and returns them.
    pub async fn until_running(&self, app: &str, count: usize) -> Result<Vec<Arc<Pod>>> {
        // The watch of nodes may still show one from before it got its labels.
        let is_labelled =
            |node: Arc<Node>| !node.has_taint(names::UNREGISTERED_TAINT) && !node.has_taint(UNINITIALISED);
        let settled = |pod: &Arc<Pod>| pod.is_healthy() && self.node_of(pod).is_ok_and(is_labelled);
        let running = || Some(self.pods(app)).filter(|pods| pods.len() == count && pods.iter().all(settled));
        self.until_some(&format!("{app} has {count} running pods"), running).await
    }

    /// Waits until every Provisioner is Ready, so that the next batch of pods can choose among them all.
    pub async fn until_pools_ready(&self) -> Result<()> {
        for pool in self.list("Provisioner").await? {
            let name = pool["metadata"]["name"].as_str().unwrap_or_default();
            let ready = || condition(&self.provisioner(name), "Ready")["status"] == "True";
            self.until(&format!("the Provisioner {name} is Ready"), ready).await?;
        }
        Ok(())
    }

    /// Starts the controller again, and waits until it has read the cluster and made a plan.
    pub async fn restart_controller(&self) -> Result<()> {
        self.controller.start()?;
        let has_planned = async || Ok(self.controller.metric("mullion_plan_duration_seconds_count").await? > 0.0);
        self.eventually("the new controller has planned", has_planned).await
    }

    /// Waits until the answer to a dry run of creating an object, or the refusal, holds this text. The API server takes
    /// a moment to put an admission policy in force.
    pub async fn until_admission_says(&self, text: &str, object: Value) -> Result<()> {
        let file = self.folder().join("dry-run.json");
        std::fs::write(&file, object.to_string())?;
        let create = ["create", "--dry-run=server", "--validate=false", "-o=json", "-f", &file.to_string_lossy()];
        let says = async || Ok(format!("{:?}", self.kubectl(&create).await).contains(text));
        self.eventually(&format!("admission says {text}"), says).await
    }

    /// Waits until every Machine is usable and no longer reserved for its pods. Only then may a plan disrupt its node.
    pub async fn until_nodes_open(&self) -> Result<()> {
        let is_open = |machine: &Arc<Machine>| machine.is_usable() && machine.status.seats.is_empty();
        let all_are_open = || Some(self.machines()).is_some_and(|all| !all.is_empty() && all.iter().all(is_open));
        self.until("every node is usable and open to all pods", all_are_open).await
    }

    /// Waits until no instance of the controller's, no Machine and no Node of such an instance is left.
    pub async fn until_empty(&self) -> Result<()> {
        let gone = |instance: &crate::cloud::Instance| !instance.exists() && self.node(&instance.node_name).is_none();
        self.until("no instance, Machine or Node is left", || {
            self.machines().is_empty() && self.cloud.launched().iter().all(gone)
        })
        .await
    }
}
