//! Stopping and starting instances, one to a call, since one bad id fails a whole batch.

use aws_sdk_ec2::types::{self as ec2, InstanceStateName};
use mullion_reconcile::cloud::{CloudError, Power};

use crate::AwsCloud;
use crate::sdk::incomplete;

impl AwsCloud {
    pub(crate) async fn stop_if_ours(&self, id: &str) -> Result<Power, CloudError> {
        match self.power_if_ours(id).await? {
            Power::On => {
                self.sdk.call("ec2:StopInstances", self.sdk.ec2.stop_instances().instance_ids(id).send()).await?;
                Ok(Power::Stopping)
            }
            other => Ok(other),
        }
    }

    pub(crate) async fn start_if_ours(&self, id: &str) -> Result<Power, CloudError> {
        match self.power_if_ours(id).await? {
            Power::Off => {
                self.sdk.call("ec2:StartInstances", self.sdk.ec2.start_instances().instance_ids(id).send()).await?;
                Ok(Power::Starting)
            }
            other => Ok(other),
        }
    }

    async fn power_if_ours(&self, id: &str) -> Result<Power, CloudError> {
        let found = self.describe_if_ours(id).await?;
        found
            .as_ref()
            .map(power)
            .ok_or_else(|| incomplete("ec2:DescribeInstances", format!("no instance {id} is listed")))
    }
}

fn power(instance: &ec2::Instance) -> Power {
    match instance.state().and_then(|state| state.name()) {
        Some(InstanceStateName::Running) => Power::On,
        Some(InstanceStateName::Stopping) => Power::Stopping,
        Some(InstanceStateName::Stopped) => Power::Off,
        Some(InstanceStateName::ShuttingDown | InstanceStateName::Terminated) => Power::Gone,
        _ => Power::Starting,
    }
}
