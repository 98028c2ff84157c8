//! The controller's flags.

mod disruption;
mod duration;
mod scope;

use std::net::SocketAddr;
use std::time::Duration;

use clap::{ArgAction, Args, Command, FromArgMatches};
use mullion_model::{LabelSelector, Os};

use self::disruption::DisruptionSettings;
pub(crate) use self::disruption::WebhookUrl;
pub use self::duration::duration;
pub(crate) use self::scope::PodScope;

/// What an operator can set. Every flag has an environment twin.
#[derive(Debug, Clone, clap::Args)]
// With a nested group, clap needs to be told what shows that these settings were given.
#[group(arg = "cluster_name")]
#[non_exhaustive]
pub struct Settings {
    /// The name of the EKS cluster
    #[arg(long, env, value_parser = cluster_name)]
    pub cluster_name: String,

    /// Report the launches and removals that are called for, and change nothing
    #[arg(long, env, default_value_t = false, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    pub observe_only: bool,

    /// Launch nodes only for pods of this OS, `linux` or `windows`; a pod that names none counts as Linux
    #[arg(long, env, value_parser = scope::os)]
    pub scope_os: Option<Os>,

    /// Launch nodes only for pods in these namespaces
    #[arg(long, env, value_delimiter = ',', value_parser = scope::word)]
    pub scope_namespaces: Vec<String>,

    /// Launch nodes only for pods that match this label selector, such as `team in (a, b),!legacy`
    #[arg(long, env, value_parser = scope::selector)]
    pub scope_selector: Option<LabelSelector>,

    /// Serve Karpenter's v1alpha5 Provisioners and its AWSNodeTemplates too, unless a Karpenter does
    #[arg(long, env, default_value_t = false, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    pub serve_karpenter_kinds: bool,

    /// How long Karpenter's pods must have been gone before its kinds are served
    #[arg(long, env, default_value = "1m", value_parser = duration)]
    pub karpenter_absence: Duration,

    /// A batch of pending pods closes when no new one has come for this long
    #[arg(long, env, default_value = "1s", value_parser = duration)]
    pub batch_idle_duration: Duration,

    /// A batch of pending pods closes at this age, even if more keep coming
    #[arg(long, env, default_value = "10s", value_parser = duration)]
    pub batch_max_duration: Duration,

    /// How often pods that are still pending are planned again
    #[arg(long, env, default_value = "10s", value_parser = duration)]
    pub replan_interval: Duration,

    /// Reserve each new node for the pods that it was planned for
    #[arg(long, env, default_value_t = true, action = ArgAction::Set)]
    pub steering: bool,

    /// How long a usable node stays reserved after kube-scheduler last bound a planned pod
    #[arg(long, env, default_value = "30s", value_parser = duration)]
    pub steering_hold: Duration,

    /// How long an offering that had no capacity is set aside
    #[arg(long, env, default_value = "3m", value_parser = duration)]
    pub unavailable_offering_ttl: Duration,

    /// The pause after a Provisioner's second failure in a row to launch a node; it doubles with each of the next five
    #[arg(long, env, default_value = "30s", value_parser = duration)]
    pub launch_backoff: Duration,

    /// How long a Provisioner avoids a zone where a node did not join; it doubles with each of the next three failures
    #[arg(long, env, default_value = "10m", value_parser = duration)]
    pub zone_backoff: Duration,

    /// How long a zone's nodes must have been silent before the zone counts as impaired
    #[arg(long, env, default_value = "1m", value_parser = duration)]
    pub zone_silence: Duration,

    /// A node whose instance fails an EC2 status check is repaired when it has been NotReady for this long
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub status_check_patience: Duration,

    /// The longest that pods wait for a new node's postBootstrapScript
    #[arg(long, env, default_value = "10m", value_parser = duration)]
    pub post_bootstrap_timeout: Duration,

    /// How long no node is launched for a workload after three in a row went unused; it doubles with each further one
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub workload_backoff: Duration,

    /// How long a pod may stay pending beside a Ready node that seems to fit it, before it gets a warning
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub binding_timeout: Duration,

    /// How long a Ready Windows node may go without pod addresses before it is replaced
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub address_timeout: Duration,

    /// How often nodes are considered for removal and replacement
    #[arg(long, env, default_value = "10s", value_parser = duration)]
    pub disruption_interval: Duration,

    /// How long load balancers get to drop a node before its pods are evicted
    #[arg(long, env, default_value = "5s", value_parser = duration)]
    pub drain_delay: Duration,

    /// The longest wait for a drained node's volumes to detach
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub volume_detach_timeout: Duration,

    /// How often images, subnets, security groups and prices are read from the cloud's caches
    #[arg(long, env, default_value = "1m", value_parser = duration)]
    pub refresh_interval: Duration,

    /// How often instances are listed, to find orphans and instances that have vanished
    #[arg(long, env, default_value = "2m", value_parser = duration)]
    pub collection_interval: Duration,

    /// How long an instance or launch template must go unclaimed before it is removed
    #[arg(long, env, default_value = "5m", value_parser = duration)]
    pub collection_grace: Duration,

    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, env, default_value = "0.0.0.0:8080")]
    pub listen_address: SocketAddr,

    /// Act only while holding the lease, so that several replicas can run
    #[arg(long, env, default_value_t = true, action = ArgAction::Set)]
    pub leader_election: bool,

    /// How long after a leader falls silent another replica takes over
    #[arg(long, env, default_value = "15s", value_parser = duration)]
    pub lease_duration: Duration,

    /// The name of the Lease
    #[arg(long, env, default_value = "mullion")]
    pub lease_name: String,

    /// The namespace of the Lease [default: the client's own]
    #[arg(long, env)]
    pub pod_namespace: Option<String>,

    /// This replica's name in the Lease
    #[arg(long, env, default_value = "mullion")]
    pub pod_name: String,

    #[command(flatten, next_help_heading = "Moves, interruptions and reboots")]
    pub(crate) disruption: DisruptionSettings,
}

impl Settings {
    /// The defaults with these flags, whatever the environment says.
    pub fn stock(flags: &[&str]) -> Result<Self, clap::Error> {
        let command = Self::augment_args(Command::new("mullion-controller")).mut_args(|flag| flag.env(None));
        let words = ["mullion-controller", "--cluster-name=mullion"].iter().chain(flags);
        Self::from_arg_matches(&command.try_get_matches_from(words)?)
    }

    pub(crate) fn image_pull_namespace(&self) -> Option<&str> {
        self.disruption.image_pull_namespace.as_deref().filter(|name| !name.is_empty())
    }

    pub(crate) fn scope(&self) -> PodScope {
        let selector = self.scope_selector.clone().unwrap_or_default();
        PodScope { os: self.scope_os, namespaces: self.scope_namespaces.clone(), selector }
    }
}

/// The name goes into EC2 filters, where a `*` would match other clusters.
fn cluster_name(text: &str) -> Result<String, &'static str> {
    let valid = text.len() <= 100
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    valid
        .then(|| text.to_owned())
        .ok_or("expected 1 to 100 letters, digits, '-' or '_', starting with a letter or digit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_name_cannot_be_a_wildcard() {
        assert_eq!(cluster_name("prod_1-a"), Ok("prod_1-a".into()));
        for text in ["", "*", "prod?", "-prod", "${CLUSTER_NAME}"] {
            assert!(cluster_name(text).is_err(), "{text}");
        }
    }

    #[test]
    fn stock_settings_are_the_defaults_of_the_flags() {
        let settings = Settings::stock(&["--drain-delay=2s"]).unwrap();
        assert_eq!([settings.drain_delay, settings.batch_idle_duration].map(|span| span.as_secs()), [2, 1]);
    }
}
