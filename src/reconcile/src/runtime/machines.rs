//! Writes to Machines.

use http::Method;
use kube::Resource;
use mullion_api::Machine;

use super::api_server::{ApiServer, JSON, Lane, parse, readable, unanswered};
use crate::effect::MachineEdit;
use crate::event::{Failure, WatchEvent};
use crate::object::{Parsed, merge_patch};

const MOST_CONFLICTS: usize = 3;

/// A conflict means that its name is taken.
pub(super) async fn create(api: &ApiServer, machine: &Machine) -> Result<(), Failure> {
    let body = serde_json::to_value(machine).map_err(unanswered)?;
    let reply = api.send(Lane::Objects, Method::POST, Machine::url_path(&(), None), JSON, Some(body)).await?;
    let created: Parsed<Machine> = parse(&reply)?;
    api.queue.send(WatchEvent::Applied(created.clone())).await;
    readable(created).map(drop)
}

/// Edits a Machine, if nobody else has since this version of it. Returns the new version.
pub(super) async fn edit(api: &ApiServer, machine: &Machine, edit: &MachineEdit) -> Result<Machine, Failure> {
    let mut edited = machine.clone();
    edit.apply(&mut edited, api.clock.now())?;
    api.patch(&machine.metadata, merge_patch(machine, &edited)).await
}

/// Edits whichever version of a Machine is the latest, so the change must suit them all.
pub(super) async fn edit_latest(api: &ApiServer, machine: &Machine, change: &MachineEdit) -> Result<Machine, Failure> {
    let mut result = edit(api, machine, change).await;
    for _ in 0..MOST_CONFLICTS {
        let Err(Failure::Conflict) = result else { break };
        let latest: Machine = api.get(&machine.metadata).await?;
        if latest.metadata.uid != machine.metadata.uid {
            return Err(Failure::Gone);
        }
        result = edit(api, &latest, change).await;
    }
    result
}
