//! The whole bed: cluster, cloud, kubelets and controller.

use std::ops::Deref;

use anyhow::{Context, Result};
use kube::api::{DeleteParams, PostParams};
use kube::{Api, ResourceExt};
use mullion_api::Machine;
use serde_json::json;

use crate::chart::{RELEASE, checkout};
use crate::cloud::{Cloud, EksCluster};
use crate::cluster::Cluster;
use crate::control_plane::Release;
use crate::controller::{Invocation, Replica};
use crate::invariants::Invariants;
use crate::kubelet::{ADDRESS, Kubelets};
use crate::manifest::Manifest;
use crate::setup::Setup;
use crate::shared::Shared;
use crate::view::View;
use crate::wait::{PATIENCE, TICK, poll};

/// A cluster with the chart installed, a cloud whose instances join it, and the controller between them.
///
/// It has all the methods of [`Cluster`].
pub struct Bed {
    /// The simulated AWS account.
    pub cloud: Cloud,
    /// The simulated kubelets.
    pub kubelets: Kubelets,
    /// The first replica of the controller.
    pub controller: Replica,
    pub(crate) replicas: Shared<Vec<Replica>>,
    pub(crate) view: View,
    pub(crate) invariants: Invariants,
    setup: Setup,
    cluster: Cluster,
}

impl Bed {
    pub(crate) async fn start(setup: Setup) -> Result<Self> {
        let cluster = Cluster::of(setup.release).await?;
        let mut additions = include_str!("../manifests/eks.yaml").objects()?;
        additions.retain(|object| setup.release == Release::Usual || object["kind"] == "ConfigMap");
        for object in additions {
            cluster.apply(object).await?;
        }
        cluster.install_chart(&setup.chart.clone().unwrap_or_else(own_chart), &setup.values).await?;
        cluster.plane.start_controllers()?;
        let eks = EksCluster::new(&setup.version, cluster.url(), &cluster.plane.certificate);
        let cloud = Cloud::start(eks, setup.all_types).await?;
        let view = View::default();
        let invariants = Invariants::start(&cluster.client(), cloud.clone(), view.clone());
        let kubelets = Kubelets::start(cluster.client(), cloud.clone(), view.clone(), cluster.folder());
        let controller = replica(&cluster, &cloud, &setup, 0).await?;
        let replicas = Shared::new(vec![controller.clone()]);
        Ok(Self { cloud, kubelets, controller, replicas, view, invariants, setup, cluster })
    }

    /// Starts the controller, and waits until pods can be made and are admitted as on EKS.
    pub(crate) async fn begin(&self) -> Result<()> {
        if self.setup.start_controller {
            self.controller.start()?;
        }
        let spec =
            json!({"nodeSelector": {"kubernetes.io/os": "windows"}, "containers": [{"name": "a", "image": "a"}]});
        let probe: k8s_openapi::api::core::v1::Pod =
            serde_json::from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
        let (pods, dry_run) =
            (Api::default_namespaced(self.client()), PostParams { dry_run: true, field_manager: None });
        poll("Windows pods are admitted", PATIENCE, 3 * TICK, async || {
            self.check()?;
            Ok(pods
                .create(&dry_run, &probe)
                .await
                .ok()
                .filter(|pod| self.setup.release == Release::Oldest || json!(pod).to_string().contains(ADDRESS))
                .map(drop))
        })
        .await?;
        if self.setup.start_controller { self.controller.until_ready().await } else { Ok(()) }
    }

    pub(crate) async fn finish(&self) -> Result<()> {
        self.invariants.check_thoroughly(self.folder())?;
        let accounted = self.until("every instance has a Machine", || self.invariants.leaked().is_empty()).await;
        accounted.with_context(|| {
            format!("leaked: {:?}", self.invariants.leaked().iter().map(|each| &each.id).collect::<Vec<_>>())
        })
    }

    /// Fails if an invariant is broken or a process has ended by itself.
    pub(crate) fn check(&self) -> Result<()> {
        self.invariants.check()?;
        self.plane.ensure_running()?;
        self.replicas.with(|replicas| replicas.iter().try_for_each(Replica::supervise))
    }

    /// Makes one more replica from the release as it is now installed. The scenario starts it.
    pub async fn add_replica(&self) -> Result<Replica> {
        let added =
            replica(&self.cluster, &self.cloud, &self.setup, self.replicas.with(|replicas| replicas.len())).await?;
        self.replicas.with(|replicas| replicas.push(added.clone()));
        Ok(added)
    }

    /// Upgrades the release to this checkout's chart, and replaces the running replicas by one of this build.
    pub async fn upgrade(&self) -> Result<Replica> {
        self.install_chart(&own_chart(), &self.setup.values).await?;
        let (setup, number) = (Setup { program: None, ..self.setup.clone() }, self.replicas.with(|all| all.len()));
        let added = replica(&self.cluster, &self.cloud, &setup, number).await?;
        self.replicas.with(|replicas| {
            replicas.iter().for_each(Replica::kill);
            replicas.push(added.clone());
        });
        added.start()?;
        added.until_ready().await.map(|()| added)
    }

    /// Declares that this scenario sets a deadline which overrides PodDisruptionBudgets.
    pub fn allow_broken_budgets(&self) {
        self.invariants.findings.with(|findings| findings.budgets_may_break = true);
    }

    /// Makes a Machine vanish and leaves its instance, as restoring an older backup would. Stop the controller first.
    pub async fn lose_machine(&self, name: &str) -> Result<()> {
        let machines = Api::<Machine>::all(self.client());
        let uid = machines.get(name).await?.uid();
        self.invariants.findings.with(|findings| findings.lost_machines.extend(uid));
        self.patch("Machine", name, json!({"metadata": {"finalizers": null}})).await?;
        Ok(machines.delete(name, &DeleteParams::background()).await.map(drop)?)
    }
}

impl Deref for Bed {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Bed {
    /// Scenarios may hold replicas of their own, which must not outlive the cluster.
    fn drop(&mut self) {
        self.replicas.with(|replicas| replicas.iter().for_each(Replica::kill));
    }
}

fn own_chart() -> std::path::PathBuf {
    checkout().join("charts/mullion")
}

async fn replica(cluster: &Cluster, cloud: &Cloud, setup: &Setup, number: usize) -> Result<Replica> {
    let name = format!("{RELEASE}-{number}");
    let workload = cluster.controller_workload(&name).await?;
    let kubeconfig = cluster.folder().join(format!("{name}.kubeconfig"));
    std::fs::write(&kubeconfig, cluster.plane.kubeconfig_for(&cluster.token(&workload.service_account, None).await?))?;
    let (kubeconfig, home) = (kubeconfig.to_string_lossy(), cluster.folder().to_string_lossy());
    let own = setup
        .timings
        .iter()
        .copied()
        .chain(cloud.environment())
        .chain([("KUBECONFIG", &*kubeconfig), ("HOME", &*home)]);
    let own = own.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let environment = own.chain(workload.environment).chain(setup.environment.clone()).collect();
    let program = setup.program.clone();
    Replica::new(&name, Invocation { program, arguments: workload.arguments, environment }, cluster.folder())
}
