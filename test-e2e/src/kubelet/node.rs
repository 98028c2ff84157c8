//! What a kubelet, the cloud provider and the VPC resource controller write on a Node.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Taint};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::{Behaviour, Bootstrap, Health, as_node, capacity};
use crate::cloud::{Instance, REGION, System, zone_id};

const POST_BOOTSTRAP: &str = "mullion.sh/post-bootstrap";
pub(crate) const UNINITIALISED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// One instance's Node.
pub(super) struct Registration {
    client: Client,
    nodes: Api<Node>,
    /// The same as the kubelet may use it.
    own: Api<Node>,
    instance: Instance,
    node: Node,
    accelerators: BTreeMap<&'static str, String>,
}

impl Registration {
    /// Fails on settings that would stop a kubelet from starting.
    pub fn new(client: Client, instance: &Instance, bootstrap: &Bootstrap, behaviour: &Behaviour) -> Result<Self> {
        let (os, arch) =
            (if instance.image.is_windows() { "windows" } else { "linux" }, instance.instance_type.facts.arch);
        let mut labels = json!(bootstrap.labels);
        labels["kubernetes.io/hostname"] = json!(instance.node_name);
        for domain in ["kubernetes.io", "beta.kubernetes.io"] {
            labels[format!("{domain}/os")] = json!(os);
            labels[format!("{domain}/arch")] = json!(arch.as_str());
        }
        if let System::Windows(build) = instance.image.system {
            labels["node.kubernetes.io/windows-build"] = json!(build);
        }
        let mut taints = bootstrap.taints.clone();
        let (key, effect) = (UNINITIALISED.to_owned(), "NoSchedule".to_owned());
        taints.push(Taint { key, effect, value: Some("true".to_owned()), time_added: None });
        let (capacity, allocatable) = capacity::at_registration(instance, bootstrap, behaviour)?;
        let node = serde_json::from_value(json!({
            "metadata": {"name": instance.node_name, "labels": labels},
            // Only nodeadm and the Linux scripts know the instance's id from the start.
            "spec": {"taints": taints, "providerID": (os == "linux").then(|| provider_id(instance))},
            "status": {
                "capacity": capacity,
                "allocatable": allocatable,
                "conditions": [ready_condition(Health::Ready)],
                "nodeInfo": {
                    "operatingSystem": os, "architecture": arch.as_str(), "osImage": instance.image.name,
                    "bootID": boot_id(instance, 0), "machineID": instance.id, "systemUUID": instance.id,
                    "kubeletVersion": "v1.34.0-simulated", "kubeProxyVersion": "",
                    "kernelVersion": "", "containerRuntimeVersion": "",
                },
            },
        }))?;
        let accelerators = capacity::accelerators(instance, bootstrap);
        let own = Api::all(as_node(&client, &instance.node_name));
        Ok(Self { nodes: Api::all(client.clone()), own, client, instance: instance.clone(), node, accelerators })
    }

    pub async fn create(&self) -> Result<()> {
        forgive(409, self.own.create(&PostParams::default(), &self.node).await)
    }

    pub async fn delete(&self) -> Result<()> {
        forgive(404, self.nodes.delete(&self.instance.node_name, &DeleteParams::default()).await)
    }

    pub async fn report(&self, health: Health, boots: u32) -> Result<()> {
        let info = json!({"bootID": boot_id(&self.instance, boots)});
        self.patch_status(&self.own, json!({"conditions": [ready_condition(health)], "nodeInfo": info})).await
    }

    /// Does what the user data does when its `postBootstrapScript` has ended.
    pub async fn end_script(&self) -> Result<()> {
        if !self.node.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(POST_BOOTSTRAP)) {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"labels": {POST_BOOTSTRAP: "done"}}}));
        forgive(404, self.own.patch(&self.instance.node_name, &PatchParams::default(), &patch).await)
    }

    /// Does the cloud provider's part: the id, the labels of place and type, and lifting its taint.
    pub async fn initialise(&self) -> Result<()> {
        let Some(node) = self.nodes.get_opt(&self.instance.node_name).await? else { return Ok(()) };
        let mut taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        taints.retain(|taint| taint.key != UNINITIALISED);
        let (kind, zone) = (&self.instance.instance_type.name, &self.instance.zone);
        let patch = json!({
            "metadata": {
                "resourceVersion": node.metadata.resource_version,
                "labels": {
                    "node.kubernetes.io/instance-type": kind, "beta.kubernetes.io/instance-type": kind,
                    "topology.kubernetes.io/zone": zone, "failure-domain.beta.kubernetes.io/zone": zone,
                    "topology.kubernetes.io/region": REGION, "failure-domain.beta.kubernetes.io/region": REGION,
                    "topology.k8s.aws/zone-id": zone_id(zone),
                },
            },
            "spec": {"taints": taints, "providerID": provider_id(&self.instance)},
        });
        forgive(404, self.nodes.patch(&self.instance.node_name, &PatchParams::default(), &Patch::Merge(patch)).await)
    }

    /// Adds pod addresses, devices and the agents' labels. Returns false while Windows IPAM is switched off.
    pub async fn advertise(&self, behaviour: &Behaviour) -> Result<bool> {
        if !behaviour.agent_labels.is_empty() {
            let patch = json!({"metadata": {"labels": BTreeMap::from_iter(behaviour.agent_labels.iter().copied())}});
            forgive(
                404,
                self.nodes.patch(&self.instance.node_name, &PatchParams::default(), &Patch::Merge(patch)).await,
            )?;
        }
        let mut resources = self.accelerators.clone();
        resources.extend(behaviour.devices.iter().map(|(name, count)| (*name, count.to_string())));
        if self.instance.image.is_windows() {
            let settings =
                Api::<ConfigMap>::namespaced(self.client.clone(), "kube-system").get_opt("amazon-vpc-cni").await?;
            let settings: BTreeMap<_, _> = settings.and_then(|map| map.data).unwrap_or_default();
            let on = |key| {
                settings.get(key).is_some_and(|text| ["1", "t", "T", "true", "True", "TRUE"].contains(&text.as_str()))
            };
            if !on("enable-windows-ipam") {
                return Ok(false);
            }
            let addresses = capacity::windows_addresses(&self.instance, on("enable-windows-prefix-delegation"));
            resources.insert(capacity::ADDRESS, addresses.to_string());
        }
        if !resources.is_empty() {
            self.patch_status(&self.nodes, json!({"capacity": resources, "allocatable": resources})).await?;
        }
        Ok(true)
    }

    /// A kubelet whose Node has been deleted does not register again.
    async fn patch_status(&self, nodes: &Api<Node>, status: Value) -> Result<()> {
        let patch = Patch::Strategic(json!({"status": status}));
        forgive(404, nodes.patch_status(&self.instance.node_name, &PatchParams::default(), &patch).await)
    }
}

/// Counts one HTTP status as success.
fn forgive<T>(code: u16, outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == code => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

fn provider_id(instance: &Instance) -> String {
    format!("aws:///{}/{}", instance.zone, instance.id)
}

fn boot_id(instance: &Instance, boots: u32) -> String {
    format!("{}-boot-{boots}", instance.id)
}

fn ready_condition(health: Health) -> Value {
    let (status, reason) = match health {
        Health::Ready => ("True", "KubeletReady"),
        Health::NotReady => ("False", "KubeletNotReady"),
        Health::Silent => ("Unknown", "NodeStatusUnknown"),
    };
    let now = jiff::Timestamp::now();
    json!({"type": "Ready", "status": status, "reason": reason, "lastHeartbeatTime": now, "lastTransitionTime": now})
}
