//! Launching exactly once.
//!
//! The request of an attempt is on the Machine before it is sent, and its token comes from the Machine's UID and the
//! attempt's number. So whoever finds a recorded request can send it again without launching again. Only a definite
//! failure takes the request off the Machine without an instance in its place.

use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::launch::LaunchRequest;
use mullion_api::machine::Stage;
use mullion_model::{Os, names};

use super::api_server::ApiServer;
use super::machines;
use crate::cloud::{Attempt, Cloud, CloudError, FailureCause, LaunchOrder, LaunchOutcome, Launched, SetAside};
use crate::effect::{LAUNCH_REFUSED, Launch, MachineEdit};
use crate::event::{Event, Failure};

/// How long EC2's listings are given to show a new instance, where the token cannot tell.
const LISTING_LAG: Duration = Duration::from_secs(30);

pub(super) struct Launcher<'a> {
    pub api: &'a ApiServer,
    pub cloud: &'a dyn Cloud,
    pub launch: &'a Launch,
}

impl Launcher<'_> {
    /// Makes a new attempt.
    pub(super) async fn launch(&self) -> Result<(), Failure> {
        let (machine, Some(source)) = (&self.launch.machine, &self.launch.source) else {
            return Err(Failure::Superseded);
        };
        let order = LaunchOrder {
            recipe: &source.recipe.for_machine(machine),
            resolved: &source.resolved,
            windows_build: Some(machine.label(names::WINDOWS_BUILD)).filter(|build| !build.is_empty()),
            capacity_type: self.launch.capacity_type(),
            choices: &self.launch.choices(),
        };
        let request = match self.cloud.prepare(&order).await {
            Ok(request) => request,
            Err(error @ CloudError::Unavailable { .. }) => {
                self.note_delay(machine, "Unavailable", error.to_string()).await?;
                return Err(error.into());
            }
            Err(error) => {
                return machines::edit(self.api, machine, &MachineEdit::Fail(LAUNCH_REFUSED, error.to_string()))
                    .await
                    .map(drop);
            }
        };
        let recorded =
            machines::edit(self.api, machine, &MachineEdit::RecordRequest(request.clone(), source.clone())).await?;
        // Sent as it was stored, since that is what a replay would send.
        self.send(&recorded, recorded.status.request.as_ref().unwrap_or(&request)).await
    }

    /// Learns what came of the recorded attempt.
    pub(super) async fn settle(&self) -> Result<(), Failure> {
        let (machine, Some(request)) = (&self.launch.machine, &self.launch.machine.status.request) else {
            return Ok(());
        };
        // Finding none proves nothing, as EC2's listings lag, and they fail while a zone is down. The token does.
        match self.record_listed(machine, request).await {
            Ok(false) | Err(Failure::Aws(_)) => self.send(machine, request).await,
            recorded => recorded.map(drop),
        }
    }

    /// Records the instance that EC2 lists for the Machine, and says whether there is one.
    async fn record_listed(&self, machine: &Machine, request: &LaunchRequest) -> Result<bool, Failure> {
        let listed = self.cloud.find(uid(machine)).await?.into_iter();
        let Some(found) = listed.min_by_key(|it| (it.state.is_ending(), it.launched_at)) else { return Ok(false) };
        let instance = Launched { id: found.id, instance_type: found.instance_type, zone: found.zone };
        self.record(machine, request, instance, found.launched_at).await.map(|()| true)
    }

    async fn send(&self, machine: &Machine, request: &LaunchRequest) -> Result<(), Failure> {
        let attempt = Attempt { machine: machine.name(), machine_uid: uid(machine), number: machine.status.attempts };
        match self.cloud.launch(request, &attempt).await {
            LaunchOutcome::Launched { instance, set_aside } => {
                self.avoid(set_aside).await;
                self.record(machine, request, instance, self.api.clock.now()).await
            }
            LaunchOutcome::Failed { cause, message, set_aside, unread } => {
                if unread {
                    tokio::time::sleep(LISTING_LAG).await;
                    if self.record_listed(machine, request).await? {
                        return Ok(());
                    }
                }
                // With nothing set aside, the next plan would be the same.
                let cause = if set_aside.is_empty() && cause != FailureCause::Transient {
                    FailureCause::Refused
                } else {
                    cause
                };
                self.avoid(set_aside).await;
                machines::edit_latest(self.api, machine, &MachineEdit::CloseAttempt(attempt.number, cause, message))
                    .await
                    .map(drop)
            }
            LaunchOutcome::Unknown { message } => {
                self.note_delay(machine, "Unsettled", message.clone()).await?;
                Err(Failure::Unanswered(format!("it is not known whether the launch succeeded: {message}")))
            }
        }
    }

    async fn record(
        &self,
        machine: &Machine,
        request: &LaunchRequest,
        instance: Launched,
        at: Timestamp,
    ) -> Result<(), Failure> {
        let edit = MachineEdit::RecordInstance(request.clone(), instance, self.launch.source.clone(), at);
        machines::edit_latest(self.api, machine, &edit).await.map(drop)
    }

    async fn note_delay(&self, machine: &Machine, reason: &'static str, message: String) -> Result<(), Failure> {
        if machine.status.conditions.get(Stage::Launched.as_str()).is_none_or(|known| known.reason != reason) {
            machines::edit(self.api, machine, &MachineEdit::Await(Stage::Launched, reason, message)).await?;
        }
        Ok(())
    }

    /// Reaches the controllers before the Machine's failure does, so the plan that follows already avoids these.
    async fn avoid(&self, failed: Vec<SetAside>) {
        if !failed.is_empty() {
            self.api.queue.send(Event::Unavailable(failed, Os::from_name(self.launch.machine.label(names::OS)))).await;
        }
    }
}

fn uid(machine: &Machine) -> &str {
    machine.metadata.uid.as_deref().unwrap_or_default()
}
