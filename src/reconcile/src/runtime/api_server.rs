//! Requests to the API server. Replies are sent to the loop as events, so that the controllers never act on a state
//! that lacks their own writes.

use std::fmt::Debug;
use std::time::Duration;

use http::{Method, Request, header};
use k8s_openapi::api::apps::v1::Deployment;
use kube::core::ObjectMeta;
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::clock::Clock;
use super::queue::Queue;
use crate::effect::RESTARTED_FOR;
use crate::event::{Event, Failure, WatchEvent};
use crate::object::Parsed;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Each request in flight takes a connection.
const IN_FLIGHT: usize = 8;
pub(super) const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
/// Selects the pods that take up room.
pub(super) const UNFINISHED_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// A kind that can be watched and read.
pub(super) trait Object:
    Resource<DynamicType = ()> + DeserializeOwned + Clone + Debug + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + Clone + Debug + Send + Sync + 'static> Object for K {}

/// Requests wait only behind others of their own lane, so that a burst of pods delays neither a launch nor a drain.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Objects,
    Drains,
    Tolerations,
}

pub(super) struct ApiServer {
    client: Client,
    lanes: [Semaphore; 3],
    pub queue: Queue,
    pub clock: Clock,
}

impl ApiServer {
    pub(super) fn new(client: Client, queue: Queue, clock: Clock) -> Self {
        Self { client, lanes: std::array::from_fn(|_| Semaphore::new(IN_FLIGHT)), queue, clock }
    }

    /// Merges a patch into an object, if it is still at the version in `meta`.
    pub(super) async fn patch<K: Object>(&self, meta: &ObjectMeta, mut patch: Value) -> Result<K, Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        patch["metadata"]["resourceVersion"] = json!(meta.resource_version);
        readable(self.call(Method::PATCH, meta, "", Some(patch)).await?)
    }

    /// Sets the finalizers of a cluster-scoped object, readable or not, if it is still at the version in `meta`.
    pub(super) async fn set_finalizers<K: Object>(&self, meta: &ObjectMeta, list: &[String]) -> Result<(), Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version, "finalizers": list}});
        self.call::<K>(Method::PATCH, meta, "", Some(patch)).await.map(drop)
    }

    /// Merges a patch into the status subresource of a cluster-scoped object, readable or not.
    pub(super) async fn patch_status<K: Object>(&self, meta: &ObjectMeta, status: Value) -> Result<(), Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        self.call::<K>(Method::PATCH, meta, "/status", Some(json!({"status": status}))).await.map(drop)
    }

    /// Deletes a cluster-scoped object, and no namesake of it. One that has gone already is no error.
    pub(super) async fn delete<K: Object>(&self, meta: &ObjectMeta) -> Result<(), Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        match self.call::<K>(Method::DELETE, meta, "", Some(json!({"preconditions": {"uid": meta.uid}}))).await {
            Ok(_) | Err(Failure::Gone) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Restarts a Deployment, if it is still at the version in `meta`.
    pub(super) async fn restart_deployment(&self, meta: &ObjectMeta, for_move: &str) -> Result<(), Failure> {
        let template = json!({"metadata": {"annotations": {RESTARTED_FOR: for_move}}});
        self.patch::<Deployment>(meta, json!({"spec": {"template": template}})).await.map(drop)
    }

    /// Reads a cluster-scoped object afresh.
    pub(super) async fn get<K: Object>(&self, meta: &ObjectMeta) -> Result<K, Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        readable(self.call(Method::GET, meta, "", None).await?)
    }

    async fn call<K: Object>(
        &self,
        method: Method,
        meta: &ObjectMeta,
        subresource: &str,
        body: Option<Value>,
    ) -> Result<Parsed<K>, Failure>
    where
        WatchEvent<K>: Into<Event>,
    {
        let url = format!(
            "{}/{}{subresource}",
            K::url_path(&(), meta.namespace.as_deref()),
            meta.name.as_deref().unwrap_or_default()
        );
        let content_type = if method == Method::PATCH { MERGE_PATCH } else { JSON };
        match self.send(Lane::Objects, method, url.clone(), content_type, body).await {
            Err(Failure::Conflict) => {
                // So that the next try need not wait for the watch.
                if let Ok(winner) = self.send(Lane::Objects, Method::GET, url, JSON, None).await {
                    self.queue.send(WatchEvent::<K>::Replied(parse(&winner)?)).await;
                }
                Err(Failure::Conflict)
            }
            Ok(text) => {
                let object: Parsed<K> = parse(&text)?;
                // An object that is deleted at once is answered with a Status, which has no name.
                if object.meta().name.is_some() {
                    self.queue.send(WatchEvent::Replied(object.clone())).await;
                }
                Ok(object)
            }
            Err(Failure::Gone) => {
                self.queue.send(WatchEvent::<K>::Deleted(Box::new(meta.clone()))).await;
                Err(Failure::Gone)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn send(
        &self,
        lane: Lane,
        method: Method,
        url: String,
        content_type: &str,
        body: Option<Value>,
    ) -> Result<String, Failure> {
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = Request::builder().method(method).uri(url).header(header::CONTENT_TYPE, content_type);
        let request = request.body(body).map_err(unanswered)?;
        let _place = self.lanes[lane as usize].acquire().await.map_err(unanswered)?;
        match tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await.map_err(unanswered)? {
            Ok(text) => Ok(text),
            Err(kube::Error::Api(status)) => Err(match status.code {
                // An API server that is starting may answer 404 for a whole kind. That says nothing of the object.
                404 if status.details.as_ref().is_some_and(|details| !details.name.is_empty()) => Failure::Gone,
                409 => Failure::Conflict,
                code @ 400..500 => Failure::Refused { code, message: status.message },
                _ => Failure::Unanswered(status.message),
            }),
            Err(error) => Err(unanswered(error)),
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(unanswered)
}

pub(super) fn readable<K>(parsed: Parsed<K>) -> Result<K, Failure> {
    parsed.0.map(|object| *object).map_err(|unreadable| Failure::Unanswered(unreadable.error))
}

pub(super) fn unanswered(error: impl ToString) -> Failure {
    Failure::Unanswered(error.to_string())
}
