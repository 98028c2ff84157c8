//! A simulated AWS account that speaks the wire protocols of EC2, SSM, EKS, IAM, ARC, Pricing and SQS on loopback.

mod account;
mod ec2;
mod eks;
mod faults;
mod iam;
mod images;
mod instance;
mod notices;
mod pricing;
mod reservation;
mod server;
mod sqs;
mod ssm;
mod strangers;
mod types;
mod wire;
mod zones;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub(crate) use self::account::zone_id;
pub use self::account::{
    ACCOUNT_ID, Account, CLUSTER, LINUX_ROLE, LaunchTemplate, REGION, SecurityGroup, Subnet, WINDOWS_ROLE, ZONES,
};
pub use self::eks::EksCluster;
pub use self::faults::{Call, Fault};
pub use self::iam::InstanceProfile;
pub(crate) use self::images::WINDOWS_RELEASES;
pub use self::images::{BUILD_2019, BUILD_2022, BUILD_2025, Image, System};
pub(crate) use self::instance::profile_name;
pub use self::instance::{Instance, Origin};
pub use self::notices::Notice;
pub use self::reservation::CapacityReservation;
pub use self::sqs::QUEUE;
pub use self::types::InstanceType;
pub use self::wire::Tags;
pub use self::zones::{Listings, ZoneTrouble};
use crate::shared::Shared;

/// The number of times for a fault that lasts until [`Cloud::heal`].
pub const ALWAYS: usize = usize::MAX;

/// A handle on the simulated cloud.
#[derive(Clone)]
pub struct Cloud {
    url: String,
    account: Shared<Account>,
    traffic: Shared<Traffic>,
}

#[derive(Default)]
struct Traffic {
    calls: Vec<Call>,
    faults: faults::Faults,
}

impl Cloud {
    /// Serves an account on a free port for as long as the runtime lives. It needs no control plane.
    ///
    /// The account sells some twenty families of instance types, or all that the bundled catalogue knows.
    pub async fn start(cluster: EksCluster, all_types: bool) -> Result<Self> {
        crate::install_tls_provider();
        let account = Account::new(cluster, types::instance_types(all_types)?);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let cloud = Self { url, account: Shared::new(account), traffic: Shared::default() };
        cloud.add_bystanders()?;
        let router = axum::Router::new().fallback(server::handle).with_state(cloud.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(cloud)
    }

    /// The value for `AWS_ENDPOINT_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The environment that points an AWS SDK at this cloud and at nothing else.
    pub fn environment(&self) -> [(&'static str, &str); 5] {
        [
            ("AWS_ENDPOINT_URL", &self.url),
            ("AWS_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// Reads or changes the account.
    pub fn with<R>(&self, action: impl FnOnce(&mut Account) -> R) -> R {
        self.account.with(action)
    }

    /// Every instance that the controller has launched, terminated or not, oldest first.
    pub fn launched(&self) -> Vec<Instance> {
        self.with(|account| account.instances.iter().filter(|each| each.origin == Origin::Launched).cloned().collect())
    }

    /// Those of [`launched`](Self::launched) that have not been terminated.
    pub fn instances(&self) -> Vec<Instance> {
        self.launched().into_iter().filter(Instance::exists).collect()
    }

    /// What [`instances`](Self::instances) cost together, in dollars an hour.
    pub fn hourly_price(&self) -> f64 {
        self.instances()
            .iter()
            .filter(|instance| !instance.stopped)
            .fold(0.0, |sum, instance| sum + instance.hourly_price())
    }

    /// The instance with this id or Node name, whoever made it and whatever its state.
    pub fn instance(&self, name: &str) -> Result<Instance> {
        self.change(name, |instance| instance.clone())
    }

    /// Changes the instance with this id or Node name behind the controller's back.
    pub fn change<R>(&self, name: &str, action: impl FnOnce(&mut Instance) -> R) -> Result<R> {
        let changed = self.with(|account| account.instances.iter_mut().find(|instance| instance.is(name)).map(action));
        changed.with_context(|| format!("there is no instance {name}"))
    }

    /// Terminates an instance from outside, as a spot reclaim or a person at the console would. No notice is sent.
    pub fn terminate(&self, name: &str) -> Result<()> {
        self.change(name, |instance| instance.terminated = instance.terminated.or(Some(Instant::now())))
    }

    /// Publishes a release, dated `age` ago, of every image whose SSM name contains `matching`.
    pub fn publish_images(&self, matching: &str, age: Duration) -> Vec<Image> {
        self.with(|account| images::publish(account, matching, age))
    }

    /// Queues a notice about the instance with this id or Node name.
    pub fn notify(&self, name: &str, notice: Notice) -> Result<()> {
        self.send_message(&notice.body(&self.instance(name)?.id));
        Ok(())
    }

    /// Queues any text.
    pub fn send_message(&self, body: &str) {
        self.with(|account| sqs::send(account, body.to_owned()));
    }

    /// How many messages have been queued and not deleted.
    pub fn queue_length(&self) -> usize {
        self.with(|account| account.queue.len())
    }

    /// Makes the next `times` calls of the actions that match a pattern, such as `Describe*`, go wrong.
    ///
    /// The SDK's own retries count as calls. Faults that match the same call take their turns in the order given.
    pub fn fail(&self, actions: &str, fault: Fault, times: usize) {
        self.traffic.with(|traffic| traffic.faults.plan(actions, fault, times));
    }

    /// Calls off every fault that [`fail`](Self::fail) has planned.
    pub fn heal(&self) {
        self.traffic.with(|traffic| traffic.faults.clear());
    }

    /// The calls so far of the actions that match a pattern; `*` gives all.
    pub fn calls(&self, actions: &str) -> Vec<Call> {
        let wanted = |call: &&Call| wire::glob(actions, &call.action);
        self.traffic.with(|traffic| traffic.calls.iter().filter(wanted).cloned().collect())
    }
}
