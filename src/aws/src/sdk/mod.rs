//! The SDK's clients, and the one path by which they are called.

mod actions;
mod errors;
mod guard;

use std::collections::BTreeMap;
use std::error::Error;
use std::num::NonZeroU32;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_ec2::config::Region;
use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_ec2::types::Filter;
use aws_smithy_async::future::pagination_stream::PaginationStream;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use mullion_reconcile::cloud::CloudError;
use mullion_reconcile::metrics::Metrics;

use self::actions::{ACTIONS, Action};
pub(crate) use self::errors::{Tolerate, code, incomplete, shorten};
use self::guard::Guard;

/// How long SQS holds a receive open.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(20);

pub(crate) struct Sdk {
    pub arc: aws_sdk_arczonalshift::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub eks: aws_sdk_eks::Client,
    pub iam: aws_sdk_iam::Client,
    pub pricing: aws_sdk_pricing::Client,
    pub sqs: aws_sdk_sqs::Client,
    pub ssm: aws_sdk_ssm::Client,
    limits: BTreeMap<&'static str, (&'static Action, DefaultDirectRateLimiter)>,
    pub read_only: bool,
    metrics: Metrics,
}

impl Sdk {
    pub fn new(config: &SdkConfig, region: &str, timeout: Duration, metrics: Metrics) -> Self {
        let timeouts = |attempt| {
            TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).operation_attempt_timeout(attempt).build()
        };
        macro_rules! client {
            ($service:ident, $region:expr, $timeout:expr) => {
                $service::Client::from_conf(
                    $service::config::Builder::from(config)
                        .region(Region::new($region.to_owned()))
                        .timeout_config(timeouts($timeout))
                        .interceptor(Guard(metrics.clone()))
                        .build(),
                )
            };
        }
        Self {
            arc: client!(aws_sdk_arczonalshift, region, timeout),
            ec2: client!(aws_sdk_ec2, region, timeout),
            eks: client!(aws_sdk_eks, region, timeout),
            iam: client!(aws_sdk_iam, region, timeout),
            pricing: client!(aws_sdk_pricing, pricing_region(region), timeout),
            sqs: client!(aws_sdk_sqs, region, timeout + LONG_POLL),
            ssm: client!(aws_sdk_ssm, region, timeout),
            limits: ACTIONS.iter().map(|action| (action.name, (action, limiter(action)))).collect(),
            read_only: false,
            metrics,
        }
    }

    /// Makes a call when its rate allows.
    pub async fn call<T, E>(
        &self,
        action: &'static str,
        call: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T, CloudError>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.admit(action).await?;
        self.record(action, call.await)
    }

    /// Hands over each page of a listing as it arrives, so that no more than one is held.
    pub async fn pages<T, E>(
        &self,
        action: &'static str,
        mut pages: PaginationStream<Result<T, SdkError<E>>>,
        mut take: impl FnMut(T),
    ) -> Result<(), CloudError>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        loop {
            self.admit(action).await?;
            let Some(page) = pages.next().await else { return Ok(()) };
            take(self.record(action, page)?);
        }
    }

    async fn admit(&self, name: &'static str) -> Result<(), CloudError> {
        let refuse = |why| CloudError::Invalid(format!("{name} was not called: {why}"));
        let (action, limiter) = self.limits.get(name).ok_or_else(|| refuse("it is not a declared action"))?;
        if action.writes && self.read_only {
            return Err(refuse("the controller only observes"));
        }
        limiter.until_ready().await;
        Ok(())
    }

    fn record<T, E>(&self, action: &'static str, result: Result<T, SdkError<E>>) -> Result<T, CloudError>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let result = result.map_err(|error| errors::sort(action, &error));
        let operation = action.split_once(':').map_or(action, |(_, operation)| operation);
        let error = result.as_ref().err().map(code);
        tracing::debug!(action, error, "called AWS");
        self.metrics.aws_called(operation, error);
        result
    }
}

fn limiter(action: &Action) -> DefaultDirectRateLimiter {
    let positive = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
    RateLimiter::direct(Quota::per_second(positive(action.rate.per_second)).allow_burst(positive(action.rate.burst)))
}

/// The nearest of the regions that serve the Pricing API.
fn pricing_region(region: &str) -> &'static str {
    match region.split('-').next() {
        Some("cn") => "cn-northwest-1",
        Some("eu" | "af" | "il") => "eu-central-1",
        Some("ap" | "me") => "ap-south-1",
        _ => "us-east-1",
    }
}

/// An EC2 filter that matches any of the values.
pub(crate) fn filter<V: Into<String>>(name: impl Into<String>, values: impl IntoIterator<Item = V>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(Into::into).collect())).build()
}

pub(crate) fn timestamp(time: &aws_smithy_types::DateTime) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.as_nanos()).unwrap_or(jiff::Timestamp::MAX)
}
