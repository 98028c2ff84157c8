//! Starting and stopping the pods that are bound to simulated nodes. No container runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::{ADDRESS, Behaviour, Health, Kubelets, as_node};
use crate::cloud::{System, WINDOWS_RELEASES};
use crate::inspect::{Inspect, InspectPod};
use crate::view::View;
use crate::wait::TICK;

/// How long to wait for a write to show in the watch before making it again.
const RETRY: Duration = Duration::from_secs(3);

/// A node as its pods meet it.
pub(super) struct Host {
    pub system: System,
    pub behaviour: Behaviour,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Run {
        ready: bool,
    },
    /// Its images are there, and lack its command.
    Fail,
    Stop,
}

struct Progress {
    arrived: Instant,
    last: Option<(Step, Instant)>,
}

pub(super) async fn run(kubelets: Kubelets, view: View) {
    // By node and image: when the pull began.
    let (mut progress, mut pulls) = (HashMap::new(), HashMap::new());
    loop {
        let pods = view.pods.all();
        let due: Vec<_> = kubelets.hosts.with(|hosts| {
            let due = |pod: Arc<Pod>| {
                let host = hosts.get(pod.node()?)?;
                if pod.is_ready() && !pod.is_deleting() {
                    return None;
                }
                let progress = progress.entry(pod.uid()).or_insert(Progress { arrived: Instant::now(), last: None });
                let mut began =
                    |image| *pulls.entry((pod.node().map(str::to_owned), image)).or_insert_with(Instant::now);
                let latest = pod.spec.iter().flat_map(|spec| &spec.containers).map(|it| began(it.image.clone())).max();
                let has_images = latest.is_none_or(|latest| latest.elapsed() >= host.behaviour.pull);
                let step =
                    next_step(&pod, host, progress.arrived.elapsed()).filter(|it| has_images || *it == Step::Stop)?;
                let pending = progress.last.is_some_and(|(last, at)| last == step && at.elapsed() < RETRY);
                (!pending).then(|| progress.last = Some((step, Instant::now())))?;
                Some((pod, step))
            };
            pods.into_iter().filter_map(due).collect()
        });
        futures::stream::iter(due)
            .for_each_concurrent(16, |(pod, step)| take(kubelets.client.clone(), pod, step))
            .await;
        tokio::time::sleep(2 * TICK).await;
    }
}

fn next_step(pod: &Pod, host: &Host, waited: Duration) -> Option<Step> {
    let behaviour = &host.behaviour;
    if pod.is_deleting() {
        let stopped = pod.metadata.deletion_grace_period_seconds == Some(0);
        return (behaviour.health != Health::Silent && behaviour.pods_stop && !stopped).then_some(Step::Stop);
    }
    if behaviour.health != Health::Ready || !can_start(pod.spec.as_ref()?, host.system) {
        return None;
    }
    // The bed's images have programs only where real ones keep them.
    let mut programs = pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|it| it.command.as_ref()?.first());
    if programs.any(|path| path.rfind('/') == Some(0)) {
        return (pod.phase() == "Pending").then_some(Step::Fail);
    }
    let ready = behaviour.pods_get_ready && waited >= behaviour.pod_start;
    (pod.phase() == "Pending" || pod.phase() == "Running" && ready).then_some(Step::Run { ready })
}

/// A pod stays Pending on the wrong OS, on Windows without an address, and with an `ltsc` image of another release.
fn can_start(spec: &PodSpec, system: System) -> bool {
    let named_os = spec.os.as_ref().map(|os| os.name.as_str());
    let System::Windows(build) = system else { return named_os != Some("windows") };
    let has_address = |container: &Container| {
        container
            .resources
            .as_ref()
            .and_then(|all| all.limits.as_ref())
            .is_some_and(|limits| limits.contains_key(ADDRESS))
    };
    let needs_another_build = |container: &Container| {
        let image = container.image.as_deref().unwrap_or_default();
        WINDOWS_RELEASES.iter().any(|(year, its_build)| image.ends_with(&format!("ltsc{year}")) && *its_build != build)
    };
    let on_host = spec.host_network == Some(true);
    named_os != Some("linux")
        && (on_host || spec.containers.iter().any(has_address) && !spec.containers.iter().any(needs_another_build))
}

/// A failure is not reported: if the step is still due, it is taken again.
async fn take(client: Client, pod: Arc<Pod>, step: Step) {
    let pods =
        Api::<Pod>::namespaced(as_node(&client, pod.node().unwrap_or_default()), &pod.namespace().unwrap_or_default());
    if step == Step::Stop {
        let only_this = Preconditions { uid: pod.uid(), resource_version: None };
        let _ = pods.delete(pod.name(), &DeleteParams::default().grace_period(0).preconditions(only_this)).await;
        return;
    }
    let ready = step == Step::Run { ready: true };
    let now = jiff::Timestamp::now();
    let condition =
        |kind| json!({"type": kind, "status": if ready { "True" } else { "False" }, "lastTransitionTime": now});
    let (phase, state) = match step {
        Step::Fail => ("Failed", json!({"terminated": {"exitCode": 128, "reason": "StartError"}})),
        _ => ("Running", json!({"running": {"startedAt": now}})),
    };
    let container = |container: &Container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": ready, "state": state,
        })
    };
    let containers: Vec<_> = pod.spec.iter().flat_map(|spec| &spec.containers).map(container).collect();
    let conditions = ["ContainersReady", "Ready"].map(condition);
    let status = json!({"phase": phase, "startTime": now, "conditions": conditions, "containerStatuses": containers});
    let patch = Patch::Strategic(json!({"metadata": {"uid": pod.uid()}, "status": status}));
    let _ = pods.patch_status(pod.name(), &PatchParams::default(), &patch).await;
}
