//! The flags for moves, interruptions and reboots.

use std::time::Duration;

use clap::ArgAction;

use super::duration::duration;

/// What an operator can set about moves, interruptions and reboots.
#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DisruptionSettings {
    /// How long after tainting a node its pods are read again, to catch one that was being bound meanwhile
    #[arg(long, env, default_value = "2s", value_parser = duration)]
    pub disruption_recheck_delay: Duration,

    /// How long moved pods may take to be Ready before their roll-out pauses
    #[arg(long, env, default_value = "30m", value_parser = duration)]
    pub settle_timeout: Duration,

    /// The first pause in a roll-out after a replacement fails to join; it doubles with each of the next four failures
    #[arg(long, env, default_value = "30m", value_parser = duration)]
    pub rollout_backoff: Duration,

    /// Let Provisioners with `soleReplicas: Surge` restart Deployments
    #[arg(long, env, default_value_t = false, action = ArgAction::Set)]
    pub restart_deployments: bool,

    /// The namespace of the pods that pull images ahead of time [default: none are pulled]
    #[arg(long, env)]
    pub image_pull_namespace: Option<String>,

    /// How long a node may take to pull images before a move, or a spare, goes on without them
    #[arg(long, env, default_value = "20m", value_parser = duration)]
    pub image_pull_timeout: Duration,

    /// How long a stopped instance may take to become a usable node before a new one is launched instead
    #[arg(long, env, default_value = "6m", value_parser = duration)]
    pub warm_start_timeout: Duration,

    /// How long a stopped instance that is not needed as a spare is kept unused; the default lasts from Friday evening to Monday morning
    #[arg(long, env, default_value = "66h", value_parser = duration)]
    pub warm_pool_idle: Duration,

    /// The name or URL of the SQS queue that receives EC2's notices [default: none are read]
    #[arg(long, env)]
    pub interruption_queue: Option<String>,

    /// Replace a spot node, within budget, when EC2 recommends moving off it
    #[arg(long, env, default_value_t = false, action = ArgAction::Set)]
    pub replace_on_rebalance: bool,

    /// This long before scheduled maintenance, a node that is still there is drained whatever the budgets say
    #[arg(long, env, default_value = "1h", value_parser = duration)]
    pub maintenance_lead: Duration,

    /// Where each notice about one of our instances is posted as JSON
    #[arg(long, env, hide_env_values = true, value_parser = WebhookUrlParser)]
    pub webhook_url: Option<WebhookUrl>,

    /// How long EC2, and afterwards the node's agent, get to show that a reboot has happened
    #[arg(long, env, default_value = "10m", value_parser = duration)]
    pub reboot_patience: Duration,

    /// A reboot signal this soon after a reboot or replacement counts as the same signal
    #[arg(long, env, default_value = "1h", value_parser = duration)]
    pub reboot_cooldown: Duration,
}

/// A webhook's address. It often holds a secret, so it is never shown.
#[derive(Clone)]
pub(crate) struct WebhookUrl(pub url::Url);

impl std::fmt::Debug for WebhookUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WebhookUrl(hidden)")
    }
}

/// A plain parsing function would have clap repeat the refused value.
#[derive(Clone)]
struct WebhookUrlParser;

impl clap::builder::TypedValueParser for WebhookUrlParser {
    type Value = WebhookUrl;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<WebhookUrl, clap::Error> {
        let url = text.to_str().and_then(|text| url::Url::parse(text).ok());
        url.filter(|url| matches!(url.scheme(), "http" | "https")).map(WebhookUrl).ok_or_else(|| {
            command.clone().error(clap::error::ErrorKind::ValueValidation, "--webhook-url must be an http or https URL")
        })
    }
}
