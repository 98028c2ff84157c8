//! Reads a cluster into the same input as files. It only ever sends GET.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::Request;
use kube::{Client, Config};
use mullion_amifamily::KubernetesVersion;
use mullion_api::manifest::Diagnostic;
use mullion_api::offline::Input;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::args::Connection;

const PAGE_SIZE: u32 = 500;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(70);

/// Without these a plan would mislead. The others are read if they are served and we may.
const ESSENTIAL: [&str; 3] = ["nodes", "pods", "daemonsets"];
/// The VPC CNI's settings, which say how Windows pods get their addresses.
const CNI_SETTINGS: &str = "amazon-vpc-cni";
/// Read only for a check. A plan would count one run of each as pending.
const CRON_JOBS: &str = "cronjobs";

/// Each resource, and where it may be served, newest first. Our pools come before Karpenter's and so win a name.
const RESOURCES: &[(&str, &[&str])] = &[
    ("nodes", &["/api/v1"]),
    ("provisioners", &["/apis/mullion.sh/v1alpha1"]),
    ("nodetemplates", &["/apis/mullion.sh/v1alpha1"]),
    ("machines", &["/apis/mullion.sh/v1alpha1"]),
    ("commitments", &["/apis/mullion.sh/v1alpha1"]),
    ("nodepools", &["/apis/karpenter.sh/v1", "/apis/karpenter.sh/v1beta1"]),
    ("ec2nodeclasses", &["/apis/karpenter.k8s.aws/v1", "/apis/karpenter.k8s.aws/v1beta1"]),
    ("provisioners", &["/apis/karpenter.sh/v1alpha5"]),
    ("awsnodetemplates", &["/apis/karpenter.k8s.aws/v1alpha1"]),
    ("nodeoverlays", &["/apis/karpenter.sh/v1alpha1"]),
    ("capacitybuffers", &["/apis/autoscaling.x-k8s.io/v1beta1", "/apis/autoscaling.x-k8s.io/v1alpha1"]),
    ("configmaps", &["/api/v1/namespaces/kube-system"]),
    ("namespaces", &["/api/v1"]),
    ("limitranges", &["/api/v1"]),
    ("runtimeclasses", &["/apis/node.k8s.io/v1"]),
    ("daemonsets", &["/apis/apps/v1"]),
    ("poddisruptionbudgets", &["/apis/policy/v1"]),
    ("storageclasses", &["/apis/storage.k8s.io/v1"]),
    ("csinodes", &["/apis/storage.k8s.io/v1"]),
    ("persistentvolumes", &["/api/v1"]),
    ("persistentvolumeclaims", &["/api/v1"]),
    ("pods", &["/api/v1"]),
];

/// What is read as well for a check, or when a what-if, a file or a buffer refers to a workload.
const WORKLOADS: &[(&str, &[&str])] = &[
    ("podtemplates", &["/api/v1"]),
    ("priorityclasses", &["/apis/scheduling.k8s.io/v1"]),
    ("deployments", &["/apis/apps/v1"]),
    ("statefulsets", &["/apis/apps/v1"]),
    (CRON_JOBS, &["/apis/batch/v1"]),
    ("horizontalpodautoscalers", &["/apis/autoscaling/v2"]),
    ("rollouts", &["/apis/argoproj.io/v1alpha1"]),
    ("scaledobjects", &["/apis/keda.sh/v1alpha1"]),
    ("scaledjobs", &["/apis/keda.sh/v1alpha1"]),
    ("autoscalingrunnersets", &["/apis/actions.github.com/v1alpha1"]),
    ("runnerdeployments", &["/apis/actions.summerwind.dev/v1alpha1"]),
    ("runnersets", &["/apis/actions.summerwind.dev/v1alpha1"]),
    ("horizontalrunnerautoscalers", &["/apis/actions.summerwind.dev/v1alpha1"]),
];

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("cannot use the kubeconfig: {}; name another with --kubeconfig or --context", causes(.0))]
    Kubeconfig(#[from] KubeconfigError),
    #[error("cannot reach the cluster at {server}: {}", causes(.cause))]
    Unreachable { server: String, cause: Box<kube::Error> },
    #[error("cannot list the cluster's {resource}: {}", causes(.cause))]
    List { resource: &'static str, cause: Box<kube::Error> },
    #[error("cannot start the Kubernetes client: {0}")]
    Runtime(#[from] std::io::Error),
}

/// What a cluster is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Plan,
    /// A workload counts even if it has no pod at present.
    Validate,
    /// The same, without Mullion's own objects, which would hide the pools that they were converted from.
    Convert,
}

/// What was learnt besides the objects.
#[derive(Default)]
pub struct Reading {
    pub version: Option<KubernetesVersion>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Deserialize)]
struct Page {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
    items: Option<Vec<IgnoredAny>>,
}

pub fn read(connection: &Connection, input: &mut Input) -> Result<Reading, ClusterError> {
    read_for(Purpose::Plan, connection, input)
}

pub fn read_for(purpose: Purpose, connection: &Connection, input: &mut Input) -> Result<Reading, ClusterError> {
    let progress = ProgressBar::new_spinner();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let reading = runtime.block_on(read_all(purpose, connection, input, &progress));
    progress.finish_and_clear();
    reading
}

async fn read_all(
    purpose: Purpose,
    connection: &Connection,
    input: &mut Input,
    progress: &ProgressBar,
) -> Result<Reading, ClusterError> {
    let kubeconfig = connection.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
    let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    (config.connect_timeout, config.read_timeout) = (Some(CONNECT_TIMEOUT), Some(READ_TIMEOUT));
    let server = config.cluster_url.to_string();
    let unreachable = |cause| ClusterError::Unreachable { server: server.clone(), cause: Box::new(cause) };
    // A credential plugin may prompt, so the spinner starts after it has run.
    let client = Client::try_from(config).map_err(unreachable)?;
    progress.set_style(ProgressStyle::default_spinner().tick_chars("|/-\\ "));
    progress.set_message(format!("Connecting to {server}"));
    progress.enable_steady_tick(Duration::from_millis(120));
    let version = client.apiserver_version().await.map_err(unreachable)?;
    let version = format!("{}.{}", version.major, version.minor.trim_end_matches('+')).parse().ok();
    let mut reading = Reading { version, warnings: Vec::new() };
    for (index, &(resource, places)) in RESOURCES.iter().chain(WORKLOADS).enumerate() {
        if index == RESOURCES.len() && purpose == Purpose::Plan && !input.refers_to_workloads() {
            break;
        }
        if resource == CRON_JOBS && purpose == Purpose::Plan {
            continue;
        }
        for place in places.iter().filter(|place| purpose != Purpose::Convert || !place.contains("/mullion.sh/")) {
            match list(&client, place, resource, input, progress).await {
                Ok(()) => {}
                Err(kube::Error::Api(status)) if status.code == 404 && !ESSENTIAL.contains(&resource) => continue,
                Err(kube::Error::Api(status)) if status.code == 403 && !ESSENTIAL.contains(&resource) => {
                    let message = format!("you may not list {place}/{resource}, so they are left out");
                    reading.warnings.push(Diagnostic::warning("Cluster", "Forbidden", message));
                }
                Err(cause) => return Err(ClusterError::List { resource, cause: Box::new(cause) }),
            }
            break;
        }
    }
    Ok(reading)
}

async fn list(
    client: &Client,
    place: &str,
    resource: &str,
    input: &mut Input,
    progress: &ProgressBar,
) -> kube::Result<()> {
    let path = format!("{place}/{resource}");
    let mut parameters = ListParams::default().limit(PAGE_SIZE);
    if resource == "configmaps" {
        parameters = parameters.fields(&format!("metadata.name={CNI_SETTINGS}"));
    }
    progress.set_message(format!("Reading {resource}"));
    let mut done = 0;
    loop {
        let text =
            client.request_text(Request::new(&path).list(&parameters).map_err(kube::Error::BuildRequest)?).await?;
        let Page { metadata, items } = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
        input.read(&path, text.as_bytes());
        done += items.map_or(0, |items| items.len() as i64);
        progress.set_message(format!(
            "Reading {resource}: {done} of {}",
            done + metadata.remaining_item_count.unwrap_or(0)
        ));
        parameters.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// The API server's own words, or else an error and those of its causes that add something.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    if let Some(kube::Error::Api(status)) = error.downcast_ref::<Box<kube::Error>>().map(AsRef::as_ref) {
        return status.message.clone();
    }
    let chain = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    chain.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
