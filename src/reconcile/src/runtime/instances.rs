//! Terminating a Machine's instance.

use mullion_api::machine::Stage;

use super::api_server::ApiServer;
use super::events::Recorder;
use super::machines;
use crate::cloud::{Cloud, CloudError, InstanceState, Termination};
use crate::effect::{MachineEdit, Terminate};
use crate::event::Failure;

/// The Node and the Machine stay until the instance is down: before then, its pods may still be running.
pub(super) async fn terminate(
    api: &ApiServer,
    cloud: &dyn Cloud,
    recorder: &Recorder,
    what: &Terminate,
) -> Result<(), Failure> {
    let Terminate { machine, subject, absence_counts } = what;
    let Some(id) = machine.instance_id() else { return Ok(()) };
    let asked = machine.status.awaited(Stage::Terminated).is_some();
    let seen = if asked { Some(cloud.instance(id).await?.map(|instance| instance.state)) } else { None };
    let is_gone = match seen {
        Some(Some(InstanceState::Terminated)) => true,
        Some(Some(InstanceState::ShuttingDown)) => false,
        // Its termination was accepted, so it cannot leak.
        Some(None) => true,
        _ => match cloud.terminate(id).await {
            Ok(Termination::Accepted) if asked => false,
            Ok(Termination::Accepted) => {
                let edit =
                    MachineEdit::Await(Stage::Terminated, "ShuttingDown", "the instance is shutting down".into());
                return machines::edit(api, machine, &edit).await.map(drop);
            }
            Ok(Termination::NotFound) => *absence_counts,
            Err(error @ CloudError::NotOurs(_)) => {
                recorder.warning(subject, "InstanceNotOurs", format!("{error}, so it was left running"));
                true
            }
            Err(error) => {
                recorder.warning(subject, "TerminationFailed", error.to_string());
                return Err(error.into());
            }
        },
    };
    if is_gone {
        machines::edit(api, machine, &MachineEdit::Reach(Stage::Terminated)).await?;
    }
    Ok(())
}
