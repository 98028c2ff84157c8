//! Changing the cluster as its administrator.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams};
use kube::discovery::{Discovery, Scope};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, Release};
use crate::manifest::Manifest;
use crate::shared::Shared;
use crate::wait::{TICK, poll};

/// A real control plane and its administrator's client.
///
/// A `kind` is `Deployment`, or `apps/v1/Deployment` where that is ambiguous; `Provisioner` is Mullion's.
/// A `name` is `namespace/name`, or a name alone in `default`.
pub struct Cluster {
    pub(crate) plane: ControlPlane,
    kinds: Shared<Vec<(ApiResource, Scope)>>,
    // Last, so that the servers stop before their files go.
    folder: tempfile::TempDir,
}

impl Cluster {
    /// Starts etcd and the API server, and nothing else.
    pub async fn start() -> Result<Self> {
        Self::of(Release::Usual).await
    }

    pub(crate) async fn of(release: Release) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("mullion-bed-").tempdir()?;
        Ok(Self { plane: ControlPlane::start(folder.path(), release).await?, kinds: Shared::default(), folder })
    }

    /// The administrator's client.
    pub fn client(&self) -> Client {
        self.plane.client.clone()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.plane.url
    }

    /// The file with the API server's authority.
    pub fn certificate_file(&self) -> PathBuf {
        self.folder().join("serving.crt")
    }

    /// A token, in the form of EKS's, for the node of the account's first instance.
    pub fn node_token(&self) -> &str {
        &self.plane.node_token
    }

    /// The folder with the logs. It is removed at the end, and scenarios may keep files in it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Kills the API server, starts it again and waits until it is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.plane.restart_api_server().await
    }

    /// Creates or updates objects, in order, by server-side apply.
    pub async fn apply(&self, manifest: impl Manifest) -> Result<()> {
        for object in manifest.objects()? {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let (kind, name) = (format!("{}/{}", text("/apiVersion"), text("/kind")), text("/metadata/name"));
            let api = self.api(&kind, Some(text("/metadata/namespace"))).await?;
            let options = PatchParams::apply("bed").force().validation_strict();
            api.patch(name, &options, &Patch::Apply(&object)).await.with_context(|| format!("apply {kind} {name}"))?;
        }
        Ok(())
    }

    /// Reads an object from the API server. One that does not exist is null.
    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        let (api, name) = self.locate(kind, name).await?;
        Ok(json!(api.get_opt(name).await?))
    }

    /// Reads all objects of a kind from the API server.
    pub async fn list(&self, kind: &str) -> Result<Vec<Value>> {
        Ok(self.api(kind, None).await?.list(&ListParams::default()).await?.iter().map(|object| json!(object)).collect())
    }

    /// Changes an object with a JSON merge patch.
    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Result<()> {
        let (api, name) = self.locate(kind, name).await?;
        let options = PatchParams::default().validation_strict();
        api.patch(name, &options, &Patch::Merge(patch)).await.map(drop).with_context(|| format!("patch {kind} {name}"))
    }

    /// Changes the status of an object of a built-in kind. Conditions merge by their type.
    pub async fn patch_status(&self, kind: &str, name: &str, status: Value) -> Result<()> {
        let (api, name) = self.locate(kind, name).await?;
        let patch = Patch::Strategic(json!({"status": status}));
        api.patch_status(name, &PatchParams::default(), &patch)
            .await
            .map(drop)
            .with_context(|| format!("patch {kind} {name}"))
    }

    /// Asks for an object's deletion, and does not wait for it.
    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        let (api, name) = self.locate(kind, name).await?;
        api.delete(name, &DeleteParams::background()).await.map(drop).with_context(|| format!("delete {kind} {name}"))
    }

    /// Scales a Deployment.
    pub async fn scale(&self, deployment: &str, replicas: u32) -> Result<()> {
        self.patch("Deployment", deployment, json!({"spec": {"replicas": replicas}})).await
    }

    async fn locate<'a>(&self, kind: &str, name: &'a str) -> Result<(Api<DynamicObject>, &'a str)> {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        Ok((self.api(kind, Some(namespace)).await?, name))
    }

    async fn api(&self, kind: &str, namespace: Option<&str>) -> Result<Api<DynamicObject>> {
        let (resource, scope) = self.resolve(kind).await?;
        Ok(match (scope, namespace) {
            (Scope::Namespaced, Some("")) => Api::default_namespaced_with(self.client(), &resource),
            (Scope::Namespaced, Some(namespace)) => Api::namespaced_with(self.client(), namespace, &resource),
            _ => Api::all_with(self.client(), &resource),
        })
    }

    /// A kind that has just been defined takes a moment to be served.
    async fn resolve(&self, kind: &str) -> Result<(ApiResource, Scope)> {
        let known = || {
            let named = |resource: &ApiResource| match kind.rsplit_once('/') {
                Some((api_version, kind)) => resource.api_version == api_version && resource.kind == kind,
                None => {
                    resource.kind == kind && !resource.group.contains("karpenter") && resource.group != "events.k8s.io"
                }
            };
            self.kinds.with(|kinds| kinds.iter().find(|(resource, _)| named(resource)).cloned())
        };
        poll(&format!("{kind} is served"), Duration::from_secs(60), 3 * TICK, async || {
            if known().is_none() {
                let discovery = Discovery::new(self.client()).run_aggregated().await?;
                let served = discovery
                    .groups()
                    .flat_map(|group| group.versions().flat_map(|version| group.versioned_resources(version)));
                self.kinds.with(|kinds| *kinds = served.map(|(resource, can)| (resource, can.scope)).collect());
            }
            Ok(known())
        })
        .await
    }
}
