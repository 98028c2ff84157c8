//! Reading the events that others write about a Node.

use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::Resource;
use kube::core::ObjectList;

use super::api_server::{ApiServer, JSON, Lane, parse};
use crate::event::Failure;

/// Names come back when addresses do, so an event from before `since` is another node's.
pub(super) async fn has(api: &ApiServer, node: &str, reason: &str, since: Timestamp) -> Result<bool, Failure> {
    let selector = format!("involvedObject.kind=Node,involvedObject.name={node},reason={reason}").replace('=', "%3D");
    // Events about objects that have no namespace are kept in this one.
    let url = format!("{}?fieldSelector={selector}", Event::url_path(&(), Some("default")));
    let events: ObjectList<Event> = parse(&api.send(Lane::Objects, Method::GET, url, JSON, None).await?)?;
    let mut times =
        events.iter().filter_map(|it| it.last_timestamp.as_ref().or(it.metadata.creation_timestamp.as_ref()));
    Ok(times.any(|time| time.0 >= since))
}
