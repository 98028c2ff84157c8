//! Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager, on loopback.

use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use crate::process::{Port, Process, tool};
use crate::shared::Shared;
use crate::wait::{PATIENCE, TICK, poll};

/// The controllers whose work a node autoscaler meets. The others would only burn CPU.
const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,disruption,garbagecollector,podgc,namespace,\
    serviceaccount,nodelifecycle,taint-eviction-controller,persistentvolume-binder,pvc-protection,pv-protection";

const FIRST_NODE: &str = "system:node:ip-10-0-0-4.ec2.internal";

/// A running control plane. Its files live in one folder.
pub(crate) struct ControlPlane {
    folder: PathBuf,
    pub(crate) release: Release,
    pub(crate) client: Client,
    pub(crate) url: String,
    /// The server's certificate, which is its own authority, in base64.
    pub(crate) certificate: String,
    pub(crate) node_token: String,
    api_server: Shared<Process>,
    others: Shared<Vec<Process>>,
    ports: Ports,
}

/// Which Kubernetes a control plane runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// 1.34.
    Usual,
    /// 1.30. It has no mutating admission policies, so Windows pods must ask for their address themselves.
    Oldest,
}

impl Release {
    /// The name under which `hack/tools` installs one of its programs.
    pub fn program(self, name: &str) -> String {
        if self == Self::Oldest { format!("{name}-1.30") } else { name.to_owned() }
    }
}

struct Ports {
    etcd: Port,
    peer: Port,
    api: Port,
}

impl ControlPlane {
    /// Starts etcd and the API server.
    pub(crate) async fn start(folder: &Path, release: Release) -> Result<Self> {
        let ports = Ports { etcd: Port::reserve()?, peer: Port::reserve()?, api: Port::reserve()? };
        let url = format!("https://127.0.0.1:{}", ports.api.number);
        let token = format!("{:032x}", fastrand::u128(..));
        let node_token = format!("k8s-aws-v1.{:032x}", fastrand::u128(..));
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let certificate = BASE64_STANDARD.encode(serving.cert.pem());
        let signing = rcgen::KeyPair::generate()?;
        let admin = kubeconfig(&url, &certificate, &token);
        for (name, text) in [
            ("serving.crt", serving.cert.pem()),
            ("serving.key", serving.signing_key.serialize_pem()),
            ("accounts.key", signing.serialize_pem()),
            ("accounts.pub", signing.public_key_pem()),
            (
                "tokens.csv",
                format!("{token},admin,admin,system:masters\n{node_token},{FIRST_NODE},node,system:nodes\n"),
            ),
            ("audit-policy.yaml", include_str!("../manifests/audit-policy.yaml").to_owned()),
            ("kubeconfig", admin.clone()),
        ] {
            std::fs::write(folder.join(name), text)?;
        }
        let others = Shared::new(vec![start_etcd(folder, &ports)?]);
        let api_server = Shared::new(start_api_server(folder, &ports, release)?);
        let client = client(&admin).await?;
        let plane = Self {
            folder: folder.to_owned(),
            release,
            client,
            url,
            certificate,
            node_token,
            api_server,
            others,
            ports,
        };
        plane.until_ready().await?;
        Ok(plane)
    }

    /// Starts the scheduler and the controller manager. Done after the chart is in, they know its kinds at once.
    pub(crate) fn start_controllers(&self) -> Result<()> {
        let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --profiling=false \
                      --kube-api-qps=1000 --kube-api-burst=2000";
        // The simulated kubelets report their own silence, so that a starved machine never makes a node unreachable.
        let manager =
            format!("{common} --controllers={CONTROLLERS} --node-monitor-grace-period=8760h --node-monitor-period=1s");
        for (name, flags) in [("kube-scheduler", common), ("kube-controller-manager", &manager)] {
            let process = spawn(&self.folder, &self.release.program(name), flags)?;
            self.others.with(|others| others.push(process));
        }
        Ok(())
    }

    /// Kills the API server and starts it again. That breaks every watch and empties the cache that resumes them.
    pub(crate) async fn restart_api_server(&self) -> Result<()> {
        self.api_server.with(|server| {
            server.kill();
            start_api_server(&self.folder, &self.ports, self.release).map(|started| *server = started)
        })?;
        self.until_ready().await
    }

    /// Fails if any part has ended.
    pub(crate) fn ensure_running(&self) -> Result<()> {
        self.api_server.with(Process::ensure_running)?;
        self.others.with(|others| others.iter_mut().try_for_each(Process::ensure_running))
    }

    /// The text of a kubeconfig that presents this token.
    pub(crate) fn kubeconfig_for(&self, token: &str) -> String {
        kubeconfig(&self.url, &self.certificate, token)
    }

    async fn until_ready(&self) -> Result<()> {
        poll("the API server is ready", PATIENCE, 3 * TICK, async || {
            self.ensure_running()?;
            Ok(self.client.request_text(http::Request::get("/readyz").body(Vec::new())?).await.ok().map(drop))
        })
        .await
    }
}

async fn client(kubeconfig: &str) -> Result<Client> {
    crate::install_tls_provider();
    let file: Kubeconfig = serde_json::from_str(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

fn kubeconfig(url: &str, certificate: &str, token: &str) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "bed",
        "clusters": [{"name": "bed", "cluster": {"server": url, "certificate-authority-data": certificate}}],
        "users": [{"name": "bed", "user": {"token": token}}],
        "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": "bed"}}],
    })
    .to_string()
}

fn start_etcd(folder: &Path, ports: &Ports) -> Result<Process> {
    let [clients, peers] = [&ports.etcd, &ports.peer].map(|port| format!("http://127.0.0.1:{}", port.number));
    let flags = format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients} \
         --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
    );
    spawn(folder, "etcd", &flags)
}

fn start_api_server(folder: &Path, ports: &Ports, release: Release) -> Result<Process> {
    let policies = match release {
        Release::Usual => {
            "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true"
        }
        Release::Oldest => "",
    };
    let flags = format!(
        "--etcd-servers=http://127.0.0.1:{} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
         --endpoint-reconciler-type=none --tls-cert-file=serving.crt --tls-private-key-file=serving.key \
         --token-auth-file=tokens.csv --authorization-mode=Node,RBAC --service-account-key-file=accounts.pub \
         --service-account-signing-key-file=accounts.key --service-account-issuer=https://kubernetes.default.svc \
         --service-cluster-ip-range=10.100.0.0/16 --allow-privileged=true --profiling=false \
         --enable-priority-and-fairness=false --max-requests-inflight=0 --max-mutating-requests-inflight=0 \
         --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log \
         --enable-admission-plugins=NodeRestriction,ExtendedResourceToleration {policies}",
        ports.etcd.number, ports.api.number
    );
    spawn(folder, &release.program("kube-apiserver"), &flags)
}

fn spawn(folder: &Path, name: &str, flags: &str) -> Result<Process> {
    let mut command = tool(name)?;
    // Collecting garbage less often trades memory, which is plentiful, for CPU, which is not.
    command.args(flags.split_whitespace()).current_dir(folder).env("GOGC", "300");
    Process::spawn(&mut command, &folder.join(format!("{name}.log")))
}
