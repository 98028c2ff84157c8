//! Requests that concern pods. Each names the pod's UID, to spare a successor of the same name.

use std::time::Duration;

use futures::future::join_all;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::core::ObjectList;
use mullion_model::names;
use serde_json::json;

use super::api_server::{ApiServer, JSON, Lane, UNFINISHED_PODS, parse};
use super::events::Recorder;
use crate::effect::{Eviction, Note};
use crate::event::Failure;
use crate::object::{Parsed, PodRef};

/// Lets pods onto the node that is reserved for this Machine.
pub(super) async fn tolerate(api: &ApiServer, pods: &[PodRef], machine: &str) -> Result<(), Failure> {
    let toleration =
        json!({"key": names::RESERVED_TAINT, "operator": "Equal", "value": machine, "effect": "NoSchedule"});
    let patches = pods.iter().map(async |pod| {
        let add = match pod.has_tolerations {
            true => json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration}),
            false => json!({"op": "add", "path": "/spec/tolerations", "value": [toleration]}),
        };
        let patch = json!([{"op": "test", "path": "/metadata/uid", "value": &*pod.uid}, add]);
        match api.send(Lane::Tolerations, Method::PATCH, url(pod), "application/json-patch+json", Some(patch)).await {
            Ok(_) | Err(Failure::Gone) => Ok(()),
            // A failed test of the UID has the same status as a refusal by admission.
            Err(Failure::Refused { code: 422, .. }) if has_gone(api, pod).await? => Ok(()),
            Err(error) => Err(error),
        }
    });
    join_all(patches).await.into_iter().collect()
}

async fn has_gone(api: &ApiServer, pod: &PodRef) -> Result<bool, Failure> {
    let (namespace, name) = pod.parts();
    let selector = format!("metadata.name={name}");
    Ok(!uids(api, Lane::Tolerations, Some(namespace), &selector).await?.iter().any(|uid| **uid == *pod.uid))
}

pub(super) async fn evict(api: &ApiServer, recorder: &Recorder, eviction: &Eviction) -> Result<(), Failure> {
    let Eviction { node, subject, is_slow, evict, delete } = eviction;
    let deletions = delete.iter().map(async |(pod, grace)| {
        delete_one(api, pod, *grace).await?;
        recorder.warning(&pod.subject(), "DrainDeadline", format!("deleted, because {node} must be empty in time"));
        Ok(())
    });
    let evictions = evict.iter().map(async |pod| {
        let Err(error) = evict_one(api, pod).await else {
            recorder.normal(&pod.subject(), "Evicted", format!("evicted to drain {node}"));
            return Ok(());
        };
        // A budget that refuses is routine. Two budgets that select one pod give a server error.
        let is_routine = matches!(error, Failure::Refused { code: 429, .. });
        let text = format!("cannot evict {}: {error}", pod.key);
        recorder.publish(Note::warning_if(*is_slow || !is_routine, subject.clone(), "DrainBlocked", text));
        if is_routine { Ok(()) } else { Err(error) }
    });
    let (deleted, evicted) = futures::join!(join_all(deletions), join_all(evictions));
    deleted.into_iter().chain(evicted).collect()
}

async fn evict_one(api: &ApiServer, pod: &PodRef) -> Result<(), Failure> {
    let (namespace, name) = pod.parts();
    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {"preconditions": {"uid": &*pod.uid}},
    });
    gone_is_fine(api.send(Lane::Drains, Method::POST, url(pod) + "/eviction", JSON, Some(eviction)).await)
}

async fn delete_one(api: &ApiServer, pod: &PodRef, grace: Duration) -> Result<(), Failure> {
    // A grace period of zero would free the pod's name while it may still be running.
    let options = json!({"gracePeriodSeconds": grace.as_secs().max(1), "preconditions": {"uid": &*pod.uid}});
    gone_is_fine(api.send(Lane::Drains, Method::DELETE, url(pod), JSON, Some(options)).await)
}

pub(super) async fn create(api: &ApiServer, pod: &Pod) -> Result<(), Failure> {
    let url = Pod::url_path(&(), pod.metadata.namespace.as_deref());
    api.send(Lane::Tolerations, Method::POST, url, JSON, Some(json!(pod))).await.map(drop)
}

/// For a pod of the controller's own, whose name no other pod gets.
pub(super) async fn delete(api: &ApiServer, namespace: &str, name: &str) -> Result<(), Failure> {
    let url = format!("{}/{name}", Pod::url_path(&(), Some(namespace)));
    gone_is_fine(api.send(Lane::Tolerations, Method::DELETE, url, JSON, Some(json!({}))).await)
}

/// The UIDs of the unfinished pods on a node, read afresh: the watch may not have shown the latest binding yet.
pub(super) async fn uids_on(api: &ApiServer, node: &str) -> Result<Vec<String>, Failure> {
    uids(api, Lane::Drains, None, &format!("spec.nodeName={node}")).await
}

async fn uids(api: &ApiServer, lane: Lane, namespace: Option<&str>, fields: &str) -> Result<Vec<String>, Failure> {
    let selector = format!("{fields},{UNFINISHED_PODS}").replace('=', "%3D");
    let url = format!("{}?fieldSelector={selector}", Pod::url_path(&(), namespace));
    let pods: ObjectList<Parsed<Pod>> = parse(&api.send(lane, Method::GET, url, JSON, None).await?)?;
    Ok(pods.iter().filter_map(|pod| pod.meta().uid.clone()).collect())
}

fn url(pod: &PodRef) -> String {
    let (namespace, name) = pod.parts();
    format!("{}/{name}", Pod::url_path(&(), Some(namespace)))
}

fn gone_is_fine(result: Result<String, Failure>) -> Result<(), Failure> {
    match result {
        Ok(_) | Err(Failure::Gone | Failure::Conflict) => Ok(()),
        Err(error) => Err(error),
    }
}
