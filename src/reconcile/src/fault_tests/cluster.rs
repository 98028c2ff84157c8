//! Kubelets, a scheduler, and one workload whose pods each fill a node and of which one may be down at a time.

use std::time::Duration;

use mullion_model::names;
use serde_json::{Value, json};

use super::World;
use super::cloud::ZONE;
use super::objects::{Answer, merge, name};
use crate::time::after;

const BOOT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Behaviour {
    pub replicas: usize,
    /// Merged into each new pod.
    pub pod: Option<Value>,
    pub nodes_stay_out: bool,
    /// Whether nodes register while a `postBootstrapScript` runs.
    pub runs_script: bool,
    pub refuses_tolerations: bool,
    pub refuses_machines: bool,
    /// Whether something cordons each node as it joins.
    pub cordons_nodes: bool,
    /// How long after a node joins a DaemonSet's pod comes, and takes the room of the workload's.
    pub preempts_after: Option<Duration>,
    pub scheduler_is_stuck: bool,
    /// Whether a deadline may override what protects a pod.
    pub deadlines: bool,
    /// Types that are never given pod addresses.
    pub unaddressed: Vec<&'static str>,
    /// The key of a taint that nodes register with, unknown to their Provisioner.
    pub stray_taint: Option<&'static str>,
    /// The CPU that nodes offer, if it is not what was predicted.
    pub cpu: Option<&'static str>,
    /// The instances that have registered.
    pub joined: Vec<String>,
    was_cut_off: bool,
}

impl World {
    /// Adds a Windows Provisioner and its template, with these fields in their specs.
    pub(super) fn add_pool(&mut self, name: &str, provisioner: Value, template: Value) {
        let selector = json!({"karpenter.sh/discovery": "test"});
        let usual_template = json!({
            "amiFamily": "Windows2022", "role": "nodes", "subnetSelector": selector, "securityGroupSelector": selector,
        });
        let objects = [
            ("nodetemplates", "NodeTemplate", usual_template, template),
            ("provisioners", "Provisioner", json!({"providerRef": {"name": name}}), provisioner),
        ];
        for (plural, kind, mut spec, fields) in objects {
            merge(&mut spec, fields);
            let object =
                json!({"apiVersion": "mullion.sh/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
            self.objects.create(plural, object).unwrap();
        }
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Value> {
        self.replicas().filter(|pod| pod["spec"]["nodeName"].is_string())
    }

    fn replicas(&self) -> impl Iterator<Item = &Value> {
        self.objects.all("pods").filter(|pod| name(pod).starts_with("iis-"))
    }

    fn run_daemon_set(&mut self, delay: Duration) {
        let due = self.live().filter(|it| self.clock.now() >= after(it.launched_at, BOOT + delay));
        for node in due.map(|instance| instance.id.clone()).collect::<Vec<_>>() {
            let owner =
                json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "a", "controller": true});
            let pod = json!({
                "metadata": {"name": format!("agent-{node}"), "namespace": "default", "ownerReferences": [owner]},
                "spec": {
                    "nodeName": node, "tolerations": [{"operator": "Exists"}],
                    "containers": [{"name": "agent", "resources": {"requests": {"cpu": "1"}}}],
                },
            });
            let victim = self.running().find(|pod| pod["spec"]["nodeName"] == node).map(|pod| name(pod).to_owned());
            if let (Ok(_), Some(victim)) = (self.objects.create("pods", pod), victim) {
                self.objects.delete("pods", &victim, &Value::Null).unwrap();
            }
        }
    }

    pub(super) fn names(&self, kind: &str) -> Vec<String> {
        self.objects.all(kind).map(|object| name(object).to_owned()).collect()
    }

    pub(super) fn has_taint(&self, key: &str) -> bool {
        self.objects.all("nodes").flat_map(taints).any(|taint| taint["key"] == key)
    }

    pub(super) fn evict(&mut self, name: &str, uid: &Value) -> Answer {
        let is_running = self.objects.get("pods", name).ok_or(404u16)?["spec"]["nodeName"].is_string();
        if is_running && self.running().count() < self.cluster.replicas {
            return Err(429);
        }
        self.objects.delete("pods", name, uid)
    }

    pub(super) fn step(&mut self) {
        self.run_kubelets();
        if let Some(delay) = self.cluster.preempts_after {
            self.run_daemon_set(delay);
        }
        self.keep_replicas();
        if !self.cluster.scheduler_is_stuck {
            self.schedule();
        }
    }

    fn run_kubelets(&mut self) {
        let now = self.clock.now();
        let booted = self.powered().filter(|it| it.switches.last().is_none_or(|start| now >= after(*start, BOOT)));
        let booted = booted
            .map(|it| &it.instance)
            .filter(|it| now >= after(it.launched_at, BOOT) && !self.cluster.joined.contains(&it.id));
        let is_cut_off = self.account.outage.cuts_off;
        for instance in booted
            .filter(|it| !(self.cluster.nodes_stay_out || is_cut_off && it.zone == ZONE))
            .cloned()
            .collect::<Vec<_>>()
        {
            let addresses = if self.cluster.unaddressed.contains(&instance.instance_type.as_str()) { "0" } else { "9" };
            let memory = if instance.instance_type == "m5.large" { "7Gi" } else { "15Gi" };
            let cpu = self.cluster.cpu.unwrap_or("1500m");
            let room = json!({"cpu": cpu, "memory": memory, "pods": "110", names::POD_ADDRESS: addresses});
            let taints = [names::UNREGISTERED_TAINT].into_iter().chain(self.cluster.stray_taint);
            let taints: Vec<_> = taints.map(|key| json!({"key": key, "effect": "NoSchedule"})).collect();
            let mut node = json!({
                "metadata": {"name": instance.id, "labels": {names::OS: "windows"}},
                "spec": {
                    "providerID": format!("aws:///{}/{}", instance.zone, instance.id),
                    "taints": taints,
                    "unschedulable": self.cluster.cordons_nodes,
                },
                "status": {"capacity": room, "allocatable": room, "conditions": self.readiness("True")},
            });
            if self.cluster.runs_script {
                node["metadata"]["labels"][names::POST_BOOTSTRAP] = json!("running");
            }
            // A kubelet that comes back to its old Node takes that over.
            if self.objects.create("nodes", node).is_err() {
                let ready = json!({"status": {"conditions": self.readiness("True")}});
                self.objects.patch("nodes", &instance.id, ready).unwrap();
            }
            self.cluster.joined.push(instance.id);
        }
        if std::mem::replace(&mut self.cluster.was_cut_off, is_cut_off) != is_cut_off {
            let patch = json!({"status": {"conditions": self.readiness(if is_cut_off { "Unknown" } else { "True" })}});
            for id in self.live().filter(|it| it.zone == ZONE).map(|it| it.id.clone()).collect::<Vec<_>>() {
                let _ = self.objects.patch("nodes", &id, patch.clone());
            }
        }
        let is_ours = |node: &Value| node["spec"]["providerID"].is_string();
        let dead =
            |node: &&Value| is_ours(node) && is_ready(node) && !self.powered().any(|it| it.instance.id == name(node));
        for node in self.objects.all("nodes").filter(dead).map(|node| name(node).to_owned()).collect::<Vec<_>>() {
            self.objects.patch("nodes", &node, json!({"status": {"conditions": self.readiness("Unknown")}})).unwrap();
        }
    }

    pub(super) fn readiness(&self, status: &str) -> Value {
        json!([{"type": "Ready", "status": status, "lastTransitionTime": self.objects.now()}])
    }

    fn keep_replicas(&mut self) {
        let stranded =
            |pod: &&Value| pod["spec"]["nodeName"].as_str().is_some_and(|it| self.objects.get("nodes", it).is_none());
        let stranded: Vec<_> = self.objects.all("pods").filter(stranded).map(|pod| name(pod).to_owned()).collect();
        let surplus: Vec<_> = self.replicas().skip(self.cluster.replicas).map(|pod| name(pod).to_owned()).collect();
        for pod in stranded.into_iter().chain(surplus) {
            let _ = self.objects.delete("pods", &pod, &Value::Null);
        }
        while self.replicas().count() < self.cluster.replicas {
            let owner =
                json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "iis", "uid": "iis", "controller": true});
            let requests = json!({"cpu": "1", "memory": "1Gi", names::POD_ADDRESS: "1"});
            let mut pod = json!({
                "metadata": {"name": format!("iis-{}", self.objects.version()), "namespace": "default", "ownerReferences": [owner]},
                "spec": {
                    "nodeSelector": {names::OS: "windows"},
                    "tolerations": [{"key": "os", "operator": "Exists"}],
                    "containers": [{"name": "iis", "resources": {"requests": requests}}],
                },
                "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
            });
            merge(&mut pod, self.cluster.pod.clone().unwrap_or(json!({})));
            self.objects.create("pods", pod).unwrap();
        }
    }

    fn schedule(&mut self) {
        for name in self.names("pods") {
            let spec = &self.objects.get("pods", &name).unwrap()["spec"];
            if spec["nodeName"].is_string() {
                continue;
            }
            let tolerated = |taint: &Value| {
                spec["tolerations"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|it| it["key"] == taint["key"] && it["value"] == taint["value"])
            };
            let fits = |node: &&Value| {
                let taken = self.objects.all("pods").any(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"]);
                is_ready(node)
                    && !taken
                    && node["spec"]["unschedulable"] != true
                    && taints(node).all(tolerated)
                    && node["status"]["capacity"][names::POD_ADDRESS] != "0"
            };
            let Some(node) = self.objects.all("nodes").find(fits) else { continue };
            let bound = json!({"spec": {"nodeName": node["metadata"]["name"]}, "status": {"conditions": self.readiness("True")}});
            self.objects.patch("pods", &name, bound).unwrap();
        }
    }
}

fn is_ready(node: &Value) -> bool {
    node["status"]["conditions"][0]["status"] == "True"
}

fn taints(node: &Value) -> impl Iterator<Item = &Value> {
    node["spec"]["taints"].as_array().into_iter().flatten()
}
