//! The flags that concern AWS.

use std::time::Duration;

use clap::ArgAction;
use mullion_reconcile::parse_duration as duration;

/// What an operator can set about AWS. Every flag has an environment twin.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct AwsSettings {
    /// The API server's URL, as nodes reach it [default: the one that EKS reports]
    #[arg(long, env)]
    pub cluster_endpoint: Option<String>,

    /// The instance profile of templates that name neither a profile nor a role
    #[arg(long, env)]
    pub default_instance_profile: Option<String>,

    /// Tags for everything that is launched, as KEY=VALUE,...; a template's own tags win
    #[arg(long, env, value_delimiter = ',', value_parser = tag)]
    pub extra_tags: Vec<(String, String)>,

    /// Use estimated on-demand prices, and call IAM only for templates that have a role
    #[arg(long, env, default_value_t = false, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    pub isolated_vpc: bool,

    /// How long what was found out about the cluster, subnets, security groups, images and IAM is kept
    #[arg(long, env, default_value = "10m", value_parser = duration)]
    pub discovery_ttl: Duration,

    /// How long spot prices are kept; on-demand prices and instance types are kept twelve times as long
    #[arg(long, env, default_value = "1h", value_parser = duration)]
    pub price_ttl: Duration,

    /// In China, the rate at which prices in yuan are converted to the US dollars that Mullion counts in
    #[arg(long, env, default_value = "7.1", value_parser = rate)]
    pub yuan_per_dollar: f64,

    /// How long one try at a call to AWS may take
    #[arg(long, env, default_value = "30s", value_parser = duration)]
    pub aws_timeout: Duration,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1.0..=100.0).contains(rate)).ok_or("expected a number from 1 to 100, such as 7.1")
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    // Karpenter terminates instances that carry its tags.
    const RESERVED: [&str; 5] =
        ["aws:", "mullion.sh/", "karpenter.sh/", "kubernetes.io/cluster/", "eks:eks-cluster-name"];
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let key = key.trim();
    if key.is_empty() || key.chars().count() > 127 || value.chars().count() > 256 {
        return Err("a tag's key has 1 to 127 characters, and its value at most 256");
    }
    if RESERVED.iter().any(|prefix| key.starts_with(prefix)) {
        return Err("that key is reserved for AWS, or for marking who owns an instance");
    }
    Ok((key.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_tags_cannot_claim_ownership() {
        assert_eq!(tag("team=a=b"), Ok(("team".into(), "a=b".into())));
        for text in ["team", "=a", "mullion.sh/cluster=other", "karpenter.sh/nodepool=default"] {
            assert!(tag(text).is_err(), "{text}");
        }
    }
}
