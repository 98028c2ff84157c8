//! Taking the steps of a task.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube::core::ObjectMeta;
use mullion_api::{Machine, NodeTemplate, Provisioner};
use tracing::info;

use super::api_server::ApiServer;
use super::events::Recorder;
use super::launcher::Launcher;
use super::planner::Planner;
use super::{instances, machines, node_events, pods};
use crate::cloud::{Cloud, Region};
use crate::effect::{Kind, Precondition, Step, claims};
use crate::event::{Failure, Outcome, Reply};
use crate::object::Karpenters;
use crate::state::nodes::NodeRecord;

/// Calls a method of the API server for the type that a [`Kind`] stands for.
macro_rules! for_kind {
    ($kind:expr, $api:ident.$method:ident($($argument:expr),*)) => {
        match $kind {
            Kind::Machine => $api.$method::<Machine>($($argument),*).await,
            Kind::Node => $api.$method::<Node>($($argument),*).await,
            Kind::Provisioner => $api.$method::<Provisioner>($($argument),*).await,
            Kind::NodeTemplate => $api.$method::<NodeTemplate>($($argument),*).await,
            Kind::KarpenterProvisioner => $api.$method::<Karpenters<Provisioner>>($($argument),*).await,
            Kind::KarpenterTemplate => $api.$method::<Karpenters<NodeTemplate>>($($argument),*).await,
        }
    };
}

pub(super) struct Executor {
    pub api: ApiServer,
    pub cloud: Arc<dyn Cloud>,
    pub planner: Planner,
    pub recorder: Recorder,
    /// The name or URL of the interruption queue.
    pub notices: String,
}

impl Executor {
    pub(super) async fn run(&self, steps: Vec<Step>) -> Outcome {
        let mut reply = Reply::Done;
        for step in steps {
            reply = self.take(step).await?;
        }
        Ok(reply)
    }

    async fn take(&self, step: Step) -> Outcome {
        let (api, cloud) = (&self.api, &*self.cloud);
        match step {
            Step::Plan(request) => return (self.planner)(*request).await,
            Step::DescribeRegion => {
                let (cluster, prices) = futures::try_join!(cloud.cluster(), cloud.market())?;
                return Region::new(cluster, prices).map(Reply::Region).map_err(Failure::Unanswered);
            }
            Step::ResolveTemplate(template, config) => {
                let resolved = cloud.resolve(&template, &config).await?;
                let selects_none = template.spec.capacity_reservation_selector_terms.is_empty();
                let reservations = if selects_none { None } else { Some(cloud.reservations(&template).await) };
                return Ok(Reply::Template(resolved.into(), reservations));
            }
            Step::ListInstances => return Ok(Reply::Instances(cloud.instances().await?)),
            Step::DescribeInstance(id) => return Ok(Reply::Instance(cloud.instance(&id).await?.map(Box::new))),
            Step::Stop(id) => return Ok(Reply::Power(cloud.stop(&id).await?)),
            Step::Start(id) => return Ok(Reply::Power(cloud.start(&id).await?)),
            Step::CreatePod(pod) => pods::create(api, &pod).await?,
            Step::DeletePod(namespace, name) => pods::delete(api, &namespace, &name).await?,
            Step::RestartDeployment(meta, id) => api.restart_deployment(&meta, &id).await?,
            Step::CheckInstanceStatus(id) => {
                return Ok(Reply::FailsStatusChecks(cloud.fails_status_checks(&id).await?));
            }
            Step::ListImpairedZones => return Ok(Reply::ImpairedZones(cloud.impaired_zones().await?)),
            Step::Check(precondition) => self.holds(&precondition).await?.then_some(()).ok_or(Failure::Superseded)?,
            Step::CreateMachine(machine) => machines::create(api, &machine).await?,
            Step::EditMachine(machine, edit) => _ = machines::edit(api, &machine, &edit).await?,
            Step::EditLatestMachine(machine, edit) => _ = machines::edit_latest(api, &machine, &edit).await?,
            Step::PatchNode(meta, patch) => _ = api.patch::<Node>(&meta, patch).await?,
            Step::PatchStatus(kind, meta, patch) => for_kind!(kind, api.patch_status(&meta, patch))?,
            Step::SetFinalizers(kind, meta, list) => for_kind!(kind, api.set_finalizers(&meta, &list))?,
            Step::Delete(kind, meta) => for_kind!(kind, api.delete(&meta))?,
            Step::Tolerate(all, machine) => pods::tolerate(api, &all, &machine).await?,
            Step::Evict(eviction) => pods::evict(api, &self.recorder, &eviction).await?,
            Step::Launch(launch) => Launcher { api, cloud, launch: &launch }.launch().await?,
            Step::Settle(launch) => Launcher { api, cloud, launch: &launch }.settle().await?,
            Step::Terminate(what) => instances::terminate(api, cloud, &self.recorder, &what).await?,
            Step::TerminateOrphan(id) => _ = cloud.terminate(&id).await?,
            Step::Reboot(id) => cloud.reboot(&id).await?,
            Step::DeleteUnused(in_use, grace) => {
                cloud.collect(&in_use, grace).await?.iter().for_each(|name| info!(name, "deleted an unused resource"));
            }
            Step::DeleteMessage(receipt) => cloud.delete_message(&self.notices, &receipt).await?,
        }
        Ok(Reply::Done)
    }

    async fn holds(&self, precondition: &Precondition) -> Result<bool, Failure> {
        let named = |name: Option<&String>| ObjectMeta { name: name.cloned(), ..ObjectMeta::default() };
        Ok(match precondition {
            Precondition::OnlyPods(node, known) => {
                pods::uids_on(&self.api, node).await?.iter().all(|uid| known.iter().any(|known| **known == **uid))
            }
            Precondition::NoNode(machine) => {
                if_present(self.api.get::<Node>(&named(machine.status.node_name.as_ref())).await)?
                    .is_none_or(|node| NodeRecord::new(node).instance_id.as_deref() != machine.instance_id())
            }
            Precondition::NotDeparting(machine) => {
                let latest: Machine = self.api.get(&machine.metadata).await?;
                !latest.is_departing() && latest.status.upkeep.closed_since.is_none()
            }
            Precondition::Unchanged(machine) => {
                self.api.get::<Machine>(&machine.metadata).await?.metadata.resource_version
                    == machine.metadata.resource_version
            }
            Precondition::NodeEvent(node, reason, since) => node_events::has(&self.api, node, reason, *since).await?,
            Precondition::Unclaimed(instance) => {
                if_present(self.api.get::<Machine>(&named(Some(&instance.machine))).await)?
                    .is_none_or(|machine| !claims(&machine, instance))
            }
        })
    }
}

fn if_present<K>(read: Result<K, Failure>) -> Result<Option<K>, Failure> {
    match read {
        Err(Failure::Gone) => Ok(None),
        read => read.map(Some),
    }
}
