//! What the controller needs from a cloud.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mullion_api::NodeTemplate;
use mullion_api::launch::LaunchRequest;

pub use crate::account::*;

/// The cloud under one cluster.
///
/// Discovery is cached, so it may be asked for often. Calls that concern instances are not.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// The cluster that nodes join.
    async fn cluster(&self) -> Result<Arc<Cluster>, CloudError>;

    /// The region's instance types, zones and prices. It is the same `Arc` until one of them is read afresh.
    async fn market(&self) -> Result<Arc<PricedMarket>, CloudError>;

    /// Looks up what a template selects, and checks that nodes made from it could join.
    ///
    /// A fault of the template is a failed [`Check`]. An error means that the cloud did not answer: keep the last result.
    async fn resolve(&self, template: &NodeTemplate, config: &ClusterConfig) -> Result<ResolvedTemplate, CloudError>;

    /// Looks up the capacity reservations that a template selects, with their free places as they are now.
    async fn reservations(&self, _template: &NodeTemplate) -> Result<Reservations, CloudError> {
        Ok(Reservations::default())
    }

    /// Creates the launch templates that an order needs, and returns the request to record. Launches nothing.
    async fn prepare(&self, order: &LaunchOrder<'_>) -> Result<LaunchRequest, CloudError>;

    /// Launches one instance. Repeating the call with equal arguments launches no second one.
    async fn launch(&self, request: &LaunchRequest, attempt: &Attempt<'_>) -> LaunchOutcome;

    /// The instances launched for a Machine, terminated ones included. An empty answer may be stale.
    async fn find(&self, machine_uid: &str) -> Result<Vec<Instance>, CloudError>;

    /// One of our instances, in any state. `None` may be stale for a few minutes after a launch.
    async fn instance(&self, id: &str) -> Result<Option<Instance>, CloudError>;

    /// All of our instances that are not terminated. It may miss the newest, and those of a zone that is down.
    async fn instances(&self) -> Result<Vec<Instance>, CloudError>;

    /// Terminates an instance, if its tags show that it is ours.
    async fn terminate(&self, id: &str) -> Result<Termination, CloudError>;

    /// Reboots an instance, if its tags show that it is ours.
    async fn reboot(&self, id: &str) -> Result<(), CloudError>;

    /// Stops an instance, if its tags show that it is ours and it runs. Call it again to see how far that has come.
    async fn stop(&self, _id: &str) -> Result<Power, CloudError> {
        Err(CloudError::Invalid("this cloud cannot stop instances".into()))
    }

    /// Starts an instance, if its tags show that it is ours and it is stopped.
    async fn start(&self, _id: &str) -> Result<Power, CloudError> {
        Err(CloudError::Invalid("this cloud cannot start instances".into()))
    }

    /// The zones that are declared impaired or shifted away from, by name or by id, each with a clause that says which.
    async fn impaired_zones(&self) -> Result<BTreeMap<String, String>, CloudError> {
        Ok(BTreeMap::new())
    }

    /// Whether one of the cloud's own checks of an instance, its host or its disks is failing.
    async fn fails_status_checks(&self, _id: &str) -> Result<bool, CloudError> {
        Ok(false)
    }

    /// Deletes our launch templates and instance profiles that have been unused for `grace`, and returns their names.
    async fn collect(&self, in_use: &InUse, grace: Duration) -> Result<Vec<String>, CloudError>;

    /// Waits up to 20 seconds for messages on the queue with this name or URL.
    async fn receive_messages(&self, queue: &str) -> Result<Vec<Message>, CloudError>;

    /// Deletes a message that has been dealt with.
    async fn delete_message(&self, queue: &str, receipt: &str) -> Result<(), CloudError>;
}
