//! Posts notices to the operator's webhook, in the background.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use tokio::sync::mpsc;
use tracing::warn;

use super::metrics::Metrics;
use crate::effect::NoticeReport;
use crate::settings::WebhookUrl;

const QUEUE_LENGTH: usize = 1024;
const CALLS_AT_ONCE: usize = 8;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Webhook {
    queue: mpsc::Sender<NoticeReport>,
    metrics: Metrics,
}

impl Webhook {
    /// Starts the sender, which ends when the last clone is dropped.
    pub(super) fn start(url: WebhookUrl, metrics: Metrics) -> Self {
        let (queue, mut reports) = mpsc::channel(QUEUE_LENGTH);
        let webhook = Self { queue, metrics: metrics.clone() };
        tokio::spawn(async move {
            // A redirect would turn the POST into a GET, or carry the report to a host that nobody chose.
            let builder = reqwest::Client::builder().timeout(CALL_TIMEOUT).redirect(reqwest::redirect::Policy::none());
            let client = match builder.build() {
                Ok(client) => client,
                Err(error) => return warn!(%error, "cannot set up the webhook's client"),
            };
            let reports = futures::stream::poll_fn(|context| reports.poll_recv(context));
            reports.for_each_concurrent(CALLS_AT_ONCE, |report| deliver(&client, &url, report, &metrics)).await;
        });
        webhook
    }

    pub(super) fn send(&self, report: NoticeReport) {
        if self.queue.try_send(report).is_err() {
            self.metrics.webhook_failed();
        }
    }
}

async fn deliver(client: &reqwest::Client, url: &WebhookUrl, report: NoticeReport, metrics: &Metrics) {
    let call = || async {
        let sent = client.post(url.0.clone()).json(&report).send().await;
        let status = sent.map_err(|error| error.without_url().to_string())?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    };
    if let Err(error) = call.retry(ExponentialBuilder::default()).await {
        warn!(error, machine = report.machine, "the webhook did not take a notice");
        metrics.webhook_failed();
    }
}
