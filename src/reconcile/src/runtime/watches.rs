//! Lists and watches every kind, in such a way that one unreadable object stops nothing.

use std::time::Duration;

use backon::ExponentialBuilder;
use futures::{Stream, StreamExt};
use http::StatusCode;
use k8s_openapi::api::{
    apps::v1 as apps, core::v1 as core, node::v1 as node, policy::v1 as policy, storage::v1 as storage,
};
use kube::runtime::utils::ResetTimerBackoff;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use mullion_api::karpenter::NodeOverlay;
use mullion_api::{Commitment, Machine, NodeTemplate, Provisioner};
use tokio::task::JoinSet;
use tracing::warn;

use super::api_server::{Object, UNFINISHED_PODS};
use super::bursts::in_bursts;
use super::queue::Queue;
use crate::event::{ConfigMapName, Event, WatchEvent, Watched};
use crate::object::{Karpenters, Parsed};
use crate::settings::Settings;

/// A page is held whole while it is lowered, so its size sets the memory peak at start-up.
const PAGE_SIZE: u32 = 250;
/// How often an optional kind is asked for while it cannot be had.
const OPTIONAL_KIND_RETRY: Duration = Duration::from_mins(1);

pub(super) fn start_all(client: &Client, settings: &Settings, queue: &Queue, running: &mut JoinSet<()>) {
    let mut watches = Watches { client, queue, running };
    watches.start::<Provisioner>("");
    watches.start::<NodeTemplate>("");
    if settings.serve_karpenter_kinds {
        watches.start::<Karpenters<Provisioner>>("");
        watches.start::<Karpenters<NodeTemplate>>("");
    }
    watches.start_optional::<NodeOverlay>();
    if settings.disruption.restart_deployments {
        watches.start_optional::<apps::Deployment>();
    }
    watches.start_optional::<Commitment>();
    watches.start::<Machine>("");
    watches.start::<core::Node>("");
    watches.start::<core::Pod>(UNFINISHED_PODS);
    watches.start::<apps::DaemonSet>("");
    watches.start::<node::RuntimeClass>("");
    watches.start::<core::LimitRange>("");
    watches.start::<core::Namespace>("");
    watches.start::<policy::PodDisruptionBudget>("");
    watches.start::<core::PersistentVolumeClaim>("");
    watches.start::<core::PersistentVolume>("");
    watches.start::<storage::StorageClass>("");
    watches.start::<storage::CSINode>("");
    watches.start::<storage::VolumeAttachment>("");
    watches.start_config_map(ConfigMapName::Cni);
    watches.start_config_map(ConfigMapName::Auth);
}

struct Watches<'a> {
    client: &'a Client,
    queue: &'a Queue,
    running: &'a mut JoinSet<()>,
}

impl Watches<'_> {
    /// Watches a kind in all namespaces.
    fn start<K: Object>(&mut self, fields: &str)
    where
        WatchEvent<K>: Into<Event>,
    {
        let (mut changes, queue) = (changes::<K>(Api::all(self.client.clone()), fields), self.queue.clone());
        self.running.spawn(async move {
            while let Some(change) = changes.next().await {
                forward(change, &queue).await;
            }
        });
    }

    /// Watches a kind that the cluster may lack, or that the controller may not read. It then has no objects.
    fn start_optional<K: Object>(&mut self)
    where
        WatchEvent<K>: Into<Event>,
    {
        let (api, queue) = (Api::all(self.client.clone()), self.queue.clone());
        self.running.spawn(async move {
            let mut has_warned = false;
            loop {
                let mut changes = changes::<K>(api.clone(), "");
                while let Some(change) = changes.next().await {
                    match change.as_ref().err().and_then(refusal) {
                        Some(StatusCode::FORBIDDEN) if !std::mem::replace(&mut has_warned, true) => {
                            warn!(kind = &*K::kind(&()), "may not list and watch a kind; going on without it");
                            break;
                        }
                        Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => break,
                        _ => forward(change, &queue).await,
                    }
                }
                queue.send(WatchEvent::<K>::Listing).await;
                queue.send(WatchEvent::<K>::ListingEnded).await;
                tokio::time::sleep(OPTIONAL_KIND_RETRY).await;
            }
        });
    }

    fn start_config_map(&mut self, name: ConfigMapName) {
        let api = Api::namespaced(self.client.clone(), "kube-system");
        let (mut changes, queue) = (changes(api, &format!("metadata.name={}", name.as_str())), self.queue.clone());
        self.running.spawn(async move {
            while let Some(change) = changes.next().await {
                match change {
                    Ok(event) => queue.send(Event::Watched(Watched::ConfigMap(name, event))).await,
                    Err(error) if refusal(&error) == Some(StatusCode::FORBIDDEN) => {
                        queue.send(Event::Forbidden(name)).await
                    }
                    Err(error) => warn!(name = name.as_str(), %error, "a watch failed, and will be resumed"),
                }
            }
        });
    }
}

async fn forward<K: Object>(change: watcher::Result<WatchEvent<K>>, queue: &Queue)
where
    WatchEvent<K>: Into<Event>,
{
    match change {
        Ok(event) => {
            if let Some(object) = event.unreadable() {
                let (kind, meta) = (K::kind(&()), &object.metadata);
                warn!(%kind, namespace = meta.namespace, name = meta.name, error = object.error, "cannot read an object");
            }
            queue.send(event).await;
        }
        Err(error) => warn!(kind = &*K::kind(&()), %error, "a watch failed, and will be resumed"),
    }
}

/// The changes to the objects that `fields` selects, for ever. After an error the watch backs off and goes on.
fn changes<K: Object>(
    api: Api<Parsed<K>>,
    fields: &str,
) -> impl Stream<Item = watcher::Result<WatchEvent<K>>> + Unpin + use<K> {
    let mut config = watcher::Config::default().page_size(PAGE_SIZE);
    if !fields.is_empty() {
        config = config.fields(fields);
    }
    // kube's default pauses for up to a minute, during which the controller would be blind.
    let pauses = ExponentialBuilder::new().with_max_delay(Duration::from_secs(4)).with_jitter().without_max_times();
    let backoff = ResetTimerBackoff::new(watcher::ExponentialBackoff::from(pauses), Duration::from_secs(120));
    in_bursts(watcher(api, config).backoff(backoff).boxed()).map(|change| change.map(watch_event)).boxed()
}

fn watch_event<K: Object>(event: watcher::Event<Parsed<K>>) -> WatchEvent<K> {
    match event {
        watcher::Event::Init => WatchEvent::Listing,
        watcher::Event::InitApply(object) => WatchEvent::Listed(object),
        watcher::Event::InitDone => WatchEvent::ListingEnded,
        watcher::Event::Apply(object) => WatchEvent::Applied(object),
        watcher::Event::Delete(mut object) => WatchEvent::Deleted(Box::new(std::mem::take(object.meta_mut()))),
    }
}

/// The status with which the API server refused to list or watch.
fn refusal(error: &watcher::Error) -> Option<StatusCode> {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    let (InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status))) = error else {
        return None;
    };
    StatusCode::from_u16(status.code).ok()
}
