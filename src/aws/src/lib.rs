//! Mullion's [`Cloud`] on the AWS SDK.

mod cache;
mod cluster;
mod collect;
mod config;
mod instances;
mod launch;
mod market;
mod power;
mod queue;
mod sdk;
mod settings;
mod tags;
mod template;
mod zones;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use jiff::Timestamp;
use mullion_api::NodeTemplate;
use mullion_api::launch::LaunchRequest;
use mullion_model::names;
use mullion_reconcile::cloud::{
    Attempt, Cloud, CloudError, Cluster, ClusterConfig, InUse, Instance, LaunchOrder, LaunchOutcome, Message, Power,
    PricedMarket, Reservations, ResolvedTemplate, Termination,
};
use mullion_reconcile::metrics::Metrics;

use self::cache::Cache;
use self::cluster::Described;
use self::collect::{ListedProfile, ListedTemplate, Uses};
pub use self::config::sdk_config;
use self::launch::{LaunchPace, LaunchTemplates};
use self::market::Markets;
pub use self::market::price_sheet;
use self::sdk::{Sdk, filter};
pub use self::settings::AwsSettings;
use self::template::Discovery;
use self::zones::LastDeclared;

/// The SDK's configuration names no region.
#[derive(Debug, thiserror::Error)]
#[error("no AWS region is configured: set AWS_REGION, or the chart's value `region`")]
pub struct NoRegion;

/// One EKS cluster's view of AWS.
pub struct AwsCloud {
    sdk: Sdk,
    region: String,
    cluster_name: String,
    settings: AwsSettings,
    clusters: Cache<(), Arc<Described>>,
    last_cluster: Mutex<Option<Arc<Described>>>,
    last_declared: LastDeclared,
    markets: Markets,
    discovery: Discovery,
    launch_templates: LaunchTemplates,
    launch_pace: LaunchPace,
    uses: Uses,
    listed_templates: Cache<(), Arc<[ListedTemplate]>>,
    listed_profiles: Cache<(), Arc<[ListedProfile]>>,
    queue_urls: Cache<String, String>,
}

impl AwsCloud {
    /// Sets up the clients, and calls nothing yet. See [`sdk_config`].
    pub fn new(
        config: &SdkConfig,
        cluster_name: &str,
        settings: AwsSettings,
        metrics: Metrics,
    ) -> Result<Self, NoRegion> {
        let region = config.region().ok_or(NoRegion)?.to_string();
        let ttl = settings.discovery_ttl;
        Ok(Self {
            sdk: Sdk::new(config, &region, settings.aws_timeout, metrics),
            region,
            cluster_name: cluster_name.to_owned(),
            clusters: Cache::new(ttl, |_| true),
            last_cluster: Mutex::default(),
            last_declared: LastDeclared::default(),
            markets: Markets::new(&settings),
            discovery: Discovery::new(ttl),
            launch_templates: LaunchTemplates::default(),
            launch_pace: LaunchPace::default(),
            uses: Uses::default(),
            listed_templates: Cache::new(ttl, |_| true),
            listed_profiles: Cache::new(ttl, |_| true),
            queue_urls: Cache::new(ttl, |_| true),
            settings,
        })
    }

    /// With `true`, every call that would change something is refused before it is sent.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.sdk.read_only = read_only;
        self
    }
}

#[async_trait]
impl Cloud for AwsCloud {
    async fn cluster(&self) -> Result<Arc<Cluster>, CloudError> {
        self.current_cluster().await
    }

    async fn market(&self) -> Result<Arc<PricedMarket>, CloudError> {
        self.markets.get(&self.sdk, &self.region).await
    }

    async fn resolve(&self, template: &NodeTemplate, config: &ClusterConfig) -> Result<ResolvedTemplate, CloudError> {
        self.resolve_spec(&template.spec, config).await
    }

    async fn reservations(&self, template: &NodeTemplate) -> Result<Reservations, CloudError> {
        self.selected_reservations(&template.spec).await
    }

    async fn prepare(&self, order: &LaunchOrder<'_>) -> Result<LaunchRequest, CloudError> {
        self.prepare_request(order).await
    }

    async fn launch(&self, request: &LaunchRequest, attempt: &Attempt<'_>) -> LaunchOutcome {
        self.create_fleet(request, attempt).await
    }

    async fn find(&self, machine_uid: &str) -> Result<Vec<Instance>, CloudError> {
        let found = self.our_instances(filter(format!("tag:{}", names::MACHINE_UID_TAG), [machine_uid])).await?;
        Ok(found.into_iter().filter(|instance| instance.machine_uid == machine_uid).collect())
    }

    async fn instance(&self, id: &str) -> Result<Option<Instance>, CloudError> {
        self.our_instance(id).await
    }

    async fn instances(&self) -> Result<Vec<Instance>, CloudError> {
        self.our_instances(instances::existing()).await
    }

    async fn terminate(&self, id: &str) -> Result<Termination, CloudError> {
        self.terminate_if_ours(id).await
    }

    async fn reboot(&self, id: &str) -> Result<(), CloudError> {
        self.reboot_if_ours(id).await
    }

    async fn stop(&self, id: &str) -> Result<Power, CloudError> {
        self.stop_if_ours(id).await
    }

    async fn start(&self, id: &str) -> Result<Power, CloudError> {
        self.start_if_ours(id).await
    }

    async fn impaired_zones(&self) -> Result<BTreeMap<String, String>, CloudError> {
        Ok(self.declared_impairments().await)
    }

    async fn fails_status_checks(&self, id: &str) -> Result<bool, CloudError> {
        self.is_impaired(id).await
    }

    async fn collect(&self, in_use: &InUse, grace: Duration) -> Result<Vec<String>, CloudError> {
        let (templates, profiles) =
            futures::join!(self.collect_templates(in_use, grace), self.collect_profiles(in_use, grace));
        Ok([templates?, profiles?].concat())
    }

    async fn receive_messages(&self, queue: &str) -> Result<Vec<Message>, CloudError> {
        self.receive(queue).await
    }

    async fn delete_message(&self, queue: &str, receipt: &str) -> Result<(), CloudError> {
        self.delete(queue, receipt).await
    }
}

/// Whether `age` has passed since `time`. An age of zero always has, whatever AWS's clock says.
fn older_than(time: Timestamp, age: Duration) -> bool {
    Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default() >= age
}
