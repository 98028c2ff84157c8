//! An `AwsCloud` on a simulated account, and short ways to drive it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ec2::config::{Credentials, SharedCredentialsProvider};
use clap::Parser;
use mullion_api::launch::LaunchRequest;
use mullion_api::machine::MachineSpec;
use mullion_api::{Machine, NodeTemplate, Recipe};
use mullion_aws::{AwsCloud, AwsSettings};
use mullion_e2e::cloud::{self, BUILD_2022, CLUSTER, EksCluster, REGION, ZONES};
use mullion_e2e::{Manifest, Pool};
use mullion_model::{CapacityType, Price};
use mullion_reconcile::cloud::{
    Attempt, Check, CheckKind, Choice, Cloud, ClusterConfig, LaunchOrder, LaunchOutcome, Launched, ResolvedTemplate,
};
use mullion_reconcile::metrics::Metrics;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const FIRST: Attempt = Attempt { machine: "pool-1", machine_uid: "uid-1", number: 1 };

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: AwsSettings,
}

/// Points the SDK at a server on loopback, with nothing taken from the environment.
pub fn sdk_config(url: &str) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(url)
        .region(Region::new(REGION))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("dummy", "dummy", None, None, "test")))
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(1)))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .build()
}

pub fn connect(url: &str, flags: &[&str], metrics: Metrics) -> Result<AwsCloud> {
    connect_in(REGION, url, flags, metrics)
}

fn connect_in(region: &'static str, url: &str, flags: &[&str], metrics: Metrics) -> Result<AwsCloud> {
    let config = sdk_config(url).into_builder().region(Region::new(region)).build();
    let Flags { settings } = Flags::try_parse_from(["test", "--aws-timeout=5m"].iter().chain(flags))?;
    Ok(AwsCloud::new(&config, CLUSTER, settings, metrics)?)
}

pub struct Rig {
    pub sim: cloud::Cloud,
    pub aws: AwsCloud,
    pub metrics: Metrics,
}

impl Rig {
    /// An account that sells a few types, and whose describes do not lag.
    pub async fn start(flags: &[&str]) -> Result<Self> {
        const TYPES: [&str; 7] =
            ["m5.large", "m5.xlarge", "m5.2xlarge", "c5.large", "r5.large", "m6g.large", "g4dn.xlarge"];
        Self::selling(&TYPES, flags).await
    }

    /// The same with other types.
    pub async fn selling(types: &[&str], flags: &[&str]) -> Result<Self> {
        let sim = cloud::Cloud::start(EksCluster::new("1.34", "https://127.0.0.1:1", "Q0E="), false).await?;
        sim.with(|account| {
            account.types.retain(|name, _| types.contains(&name.as_str()));
            account.describe_lag = Duration::ZERO;
        });
        let metrics = Metrics::default();
        Ok(Self { aws: connect(sim.url(), flags, metrics.clone())?, sim, metrics })
    }

    /// As [`Rig::start`], but nothing that is discovered is remembered.
    pub async fn uncached() -> Result<Self> {
        Self::start(&["--discovery-ttl=0s"]).await
    }

    /// As [`Rig::start`], in another region.
    pub async fn in_region(region: &'static str, flags: &[&str]) -> Result<Self> {
        let rig = Self::start(&[]).await?;
        rig.sim.with(|account| account.region = region);
        Ok(Self { aws: connect_in(region, rig.sim.url(), flags, rig.metrics.clone())?, ..rig })
    }

    /// Forgets all that the process knew.
    pub fn restart(&mut self) -> Result<()> {
        self.aws = connect(self.sim.url(), &[], self.metrics.clone())?;
        Ok(())
    }

    pub async fn resolve(&self, pool: &Pool) -> Result<ResolvedTemplate> {
        resolve(&self.aws, pool).await
    }

    pub async fn check(&self, pool: &Pool, kind: CheckKind) -> Result<Check> {
        self.resolve(pool).await?.checks.into_iter().find(|check| check.kind == kind).context("no such check")
    }

    /// An on-demand request for these types, in the first zone.
    pub async fn prepare(&self, pool: &Pool, types: &[&str]) -> Result<LaunchRequest> {
        prepare(&self.aws, pool, CapacityType::OnDemand, types, &ZONES[..1]).await
    }

    pub async fn launch(&self, pool: &Pool) -> Result<cloud::Instance> {
        let request = self.prepare(pool, &["m5.large"]).await?;
        self.sim.instance(&launched(self.aws.launch(&request, &FIRST).await)?.id)
    }

    pub fn count(&self, actions: &str) -> usize {
        self.sim.calls(actions).len()
    }
}

pub fn template(pool: &Pool) -> Result<NodeTemplate> {
    Ok(serde_json::from_value(pool.objects()?.remove(0))?)
}

pub async fn resolve(aws: &AwsCloud, pool: &Pool) -> Result<ResolvedTemplate> {
    let config = ClusterConfig { windows_ipam: Some(true), aws_auth_map_roles: Some(String::new()) };
    Ok(aws.resolve(&template(pool)?, &config).await?)
}

pub async fn prepare(
    aws: &AwsCloud,
    pool: &Pool,
    capacity_type: CapacityType,
    types: &[&str],
    zones: &[&str],
) -> Result<LaunchRequest> {
    prepare_for(aws, pool, MachineSpec::default(), capacity_type, types, zones).await
}

pub async fn prepare_for(
    aws: &AwsCloud,
    pool: &Pool,
    machine: MachineSpec,
    capacity_type: CapacityType,
    types: &[&str],
    zones: &[&str],
) -> Result<LaunchRequest> {
    let template = template(pool)?;
    let recipe = Recipe::new(&serde_json::from_value(pool.objects()?.remove(1))?, &template)?;
    let recipe = recipe.for_machine(&Machine::new(FIRST.machine, machine));
    let resolved = resolve(aws, pool).await?;
    let choice = |name: &str, zone: &str| Choice {
        instance_type: name.to_owned(),
        zone: zone.to_owned(),
        subnet_id: None,
        price: Price::from_micros(1),
    };
    let choices: Vec<_> = types.iter().flat_map(|name| zones.iter().map(|zone| choice(name, zone))).collect();
    let windows_build = template.spec.is_windows().then_some(BUILD_2022);
    let order = LaunchOrder { recipe: &recipe, resolved: &resolved, windows_build, capacity_type, choices: &choices };
    Ok(aws.prepare(&order).await?)
}

pub fn launched(outcome: LaunchOutcome) -> Result<Launched> {
    match outcome {
        LaunchOutcome::Launched { instance, .. } => Ok(instance),
        other => bail!("nothing was launched: {other:?}"),
    }
}
