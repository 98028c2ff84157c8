//! Reading user data as each family of image does.

mod bottlerocket;
mod flags;
mod mime;
mod nodeadm;
mod shell;
mod windows;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Taint;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cloud::System;

/// What user data tells a node.
#[derive(Clone, Debug, Default)]
pub struct Bootstrap {
    /// The cluster to join.
    pub cluster_name: String,
    /// The API server's address.
    pub endpoint: Option<String>,
    /// The API server's authority, in base64.
    pub certificate: Option<String>,
    /// The range of service addresses.
    pub service_cidr: Option<String>,
    /// The address of the cluster's DNS service.
    pub dns_address: Option<String>,
    /// The labels to register with.
    pub labels: BTreeMap<String, String>,
    /// The taints to register with.
    pub taints: Vec<Taint>,
    /// The most pods.
    pub max_pods: Option<u32>,
    /// The most pods for each vCPU.
    pub pods_per_core: Option<u32>,
    /// What is reserved for Kubernetes, by resource.
    pub kube_reserved: BTreeMap<String, String>,
    /// What is reserved for the system, by resource.
    pub system_reserved: BTreeMap<String, String>,
    /// The hard eviction thresholds, by signal.
    pub eviction_hard: BTreeMap<String, String>,
    /// Whether pods' files go on the instance's local disks.
    pub raid0: bool,
    /// Every flag given to the kubelet, by its name without dashes.
    pub flags: BTreeMap<String, String>,
    /// All that was given: the bootstrap script's parameters, the merged NodeConfig's `spec`, or Bottlerocket's `settings`.
    pub given: Value,
    /// What the scripts printed.
    pub output: String,
}

type Outcomes = HashMap<(System, String), Result<Bootstrap, String>>;

/// Reads user data, once for each text and one text at a time, since starting PowerShell is dear.
#[derive(Clone)]
pub struct Reader {
    folder: PathBuf,
    outcomes: Arc<Mutex<Outcomes>>,
}

impl Reader {
    /// A reader that runs scripts in this folder.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), outcomes: Arc::default() }
    }

    /// What an image would make of this text, or why its node would not join.
    pub async fn read(&self, system: System, text: String) -> Result<Bootstrap> {
        let mut outcomes = self.outcomes.lock().await;
        let key = (system, text);
        let outcome = match outcomes.get(&key) {
            Some(known) => known.clone(),
            None => self.interpret(system, &key.1).await.map_err(|error| format!("{error:#}")),
        };
        outcomes.insert(key, outcome.clone());
        outcome.map_err(anyhow::Error::msg)
    }

    async fn interpret(&self, system: System, text: &str) -> Result<Bootstrap> {
        let root = tempfile::tempdir_in(&self.folder)?;
        let bootstrap = match system {
            System::Windows(_) => windows::run(text, root.path()).await?,
            System::Al2 | System::Ubuntu => shell::run(text, root.path()).await?,
            System::Al2023 => nodeadm::read(text)?,
            System::Bottlerocket => bottlerocket::read(text)?,
        };
        for key in bootstrap.labels.keys() {
            ensure!(kubelet_may_set(key), "a kubelet may not set the label {key}");
        }
        Ok(bootstrap)
    }
}

fn kubelet_may_set(label: &str) -> bool {
    let (domain, name) = label.split_once('/').unwrap_or(("", label));
    let under = |parent: &str| domain == parent || domain.ends_with(&format!(".{parent}"));
    match domain {
        "kubernetes.io" => ["hostname", "os", "arch"].contains(&name),
        "beta.kubernetes.io" => ["os", "arch", "instance-type"].contains(&name),
        "topology.kubernetes.io" | "failure-domain.beta.kubernetes.io" => ["zone", "region"].contains(&name),
        _ => {
            under("kubelet.kubernetes.io")
                || under("node.kubernetes.io")
                || !(under("kubernetes.io") || under("k8s.io"))
        }
    }
}

/// A setting that is text.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// A setting of some other type, which is empty if it was left out and an error if it has the wrong type.
fn typed<T: serde::de::DeserializeOwned + Default>(value: &Value) -> Result<T> {
    Ok(Option::<T>::deserialize(value)?.unwrap_or_default())
}
