//! Listing, terminating and rebooting instances. Nothing is done to one whose tags do not show it to be ours.

use aws_sdk_ec2::types::{self as ec2, Filter, InstanceLifecycleType, InstanceStateName, SummaryStatus};
use mullion_model::{CapacityType, names};
use mullion_reconcile::cloud::{CloudError, Instance, InstanceState, Termination};

use crate::AwsCloud;
use crate::sdk::{Tolerate, filter, incomplete, timestamp};
use crate::tags::value;

const DESCRIBE: &str = "ec2:DescribeInstances";
const NO_SUCH_INSTANCE: &[&str] = &["InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed"];

/// Leaves out terminated instances.
pub(crate) fn existing() -> Filter {
    filter("instance-state-name", ["pending", "running", "stopping", "stopped", "shutting-down"])
}

impl AwsCloud {
    /// Our instances that also match `narrower`.
    pub(crate) async fn our_instances(&self, narrower: Filter) -> Result<Vec<Instance>, CloudError> {
        self.describe_instances(vec![self.ownership_filter(), narrower], |instance| self.if_ours(instance)).await
    }

    pub(crate) async fn describe_instances<T>(
        &self,
        filters: Vec<Filter>,
        read: impl Fn(&ec2::Instance) -> Option<T>,
    ) -> Result<Vec<T>, CloudError> {
        let request = self.sdk.ec2.describe_instances().set_filters(Some(filters)).max_results(500);
        let mut found = Vec::new();
        let take = |page: aws_sdk_ec2::operation::describe_instances::DescribeInstancesOutput| {
            found.extend(page.reservations().iter().flat_map(|reservation| reservation.instances()).filter_map(&read));
        };
        self.sdk.pages(DESCRIBE, request.into_paginator().send(), take).await?;
        Ok(found)
    }

    pub(crate) async fn our_instance(&self, id: &str) -> Result<Option<Instance>, CloudError> {
        Ok(self.describe_instance(id).await?.and_then(|instance| self.if_ours(&instance)))
    }

    /// While a zone is disrupted, EC2 answers only requests that name their instances, and a filter does not count.
    pub(crate) async fn describe_instance(&self, id: &str) -> Result<Option<ec2::Instance>, CloudError> {
        let reply = self.sdk.call(DESCRIBE, self.sdk.ec2.describe_instances().instance_ids(id).send()).await;
        let reservations = reply.tolerate(NO_SUCH_INSTANCE)?.and_then(|reply| reply.reservations).unwrap_or_default();
        Ok(reservations.into_iter().filter_map(|it| it.instances).flatten().find(|it| it.instance_id() == Some(id)))
    }

    pub(crate) async fn is_impaired(&self, id: &str) -> Result<bool, CloudError> {
        let request = self.sdk.ec2.describe_instance_status().instance_ids(id);
        let reply = self.sdk.call("ec2:DescribeInstanceStatus", request.send()).await.tolerate(NO_SUCH_INSTANCE)?;
        Ok(reply.iter().flat_map(|reply| reply.instance_statuses()).any(|status| {
            let checks = [status.system_status(), status.instance_status()].map(|check| check?.status());
            let disks = status.attached_ebs_status().and_then(|check| check.status());
            checks.into_iter().chain([disks]).any(|check| check == Some(&SummaryStatus::Impaired))
        }))
    }

    pub(crate) async fn terminate_if_ours(&self, id: &str) -> Result<Termination, CloudError> {
        match self.state_if_ours(id).await? {
            None => Ok(Termination::NotFound),
            Some(state) if state.is_ending() => Ok(Termination::Accepted),
            Some(_) => {
                let request = self.sdk.ec2.terminate_instances().instance_ids(id);
                let reply = self.sdk.call("ec2:TerminateInstances", request.send()).await;
                let reply = reply.tolerate(&["InvalidInstanceID.NotFound"])?;
                Ok(reply.map_or(Termination::NotFound, |_| Termination::Accepted))
            }
        }
    }

    pub(crate) async fn reboot_if_ours(&self, id: &str) -> Result<(), CloudError> {
        if self.state_if_ours(id).await?.is_none_or(InstanceState::is_ending) {
            return Err(incomplete(DESCRIBE, format!("no running instance {id} is listed")));
        }
        self.sdk.call("ec2:RebootInstances", self.sdk.ec2.reboot_instances().instance_ids(id).send()).await.map(drop)
    }

    async fn state_if_ours(&self, id: &str) -> Result<Option<InstanceState>, CloudError> {
        Ok(self.describe_if_ours(id).await?.as_ref().map(state))
    }

    /// An instance, or an error if it is someone else's.
    pub(crate) async fn describe_if_ours(&self, id: &str) -> Result<Option<ec2::Instance>, CloudError> {
        match self.describe_instance(id).await? {
            // A terminated instance may have lost its tags.
            Some(it) if self.if_ours(&it).is_none() && state(&it) != InstanceState::Terminated => {
                Err(CloudError::NotOurs(id.to_owned()))
            }
            found => Ok(found),
        }
    }

    pub(crate) fn if_ours(&self, instance: &ec2::Instance) -> Option<Instance> {
        let tag = |key| value(instance.tags(), key).map(str::to_owned);
        let text = |field: Option<&str>| field.unwrap_or_default().to_owned();
        // EC2's own tags give away a copy made by an Auto Scaling group from one of our launch templates or instances.
        if !self.owns(instance.tags()) || tag("aws:autoscaling:groupName").is_some() {
            return None;
        }
        let spot = instance.instance_lifecycle() == Some(&InstanceLifecycleType::Spot);
        Some(Instance {
            id: instance.instance_id()?.to_owned(),
            state: state(instance),
            state_reason: instance.state_reason().and_then(|reason| reason.message()).map(str::to_owned),
            instance_type: text(instance.instance_type().map(ec2::InstanceType::as_str)),
            zone: text(instance.placement().and_then(|placement| placement.availability_zone())),
            capacity_type: if spot { CapacityType::Spot } else { CapacityType::OnDemand },
            image_id: text(instance.image_id()),
            subnet_id: text(instance.subnet_id()),
            launched_at: instance.launch_time().map_or_else(jiff::Timestamp::now, timestamp),
            provisioner: tag(names::PROVISIONER).unwrap_or_default(),
            machine: tag(names::MACHINE_TAG).unwrap_or_default(),
            machine_uid: tag(names::MACHINE_UID_TAG)?,
        })
    }
}

fn state(instance: &ec2::Instance) -> InstanceState {
    match instance.state().and_then(|state| state.name()) {
        Some(InstanceStateName::Running) => InstanceState::Running,
        Some(InstanceStateName::Stopping | InstanceStateName::Stopped) => InstanceState::Stopped,
        Some(InstanceStateName::ShuttingDown) => InstanceState::ShuttingDown,
        Some(InstanceStateName::Terminated) => InstanceState::Terminated,
        _ => InstanceState::Pending,
    }
}
