//! The cluster, its market, and what is in use in its account.

use std::collections::BTreeSet;
use std::sync::Arc;

use mullion_amifamily::KubernetesVersion;
use mullion_model::Market;

/// An EKS cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// Its name.
    pub name: String,
    /// Its region.
    pub region: String,
    /// Its Kubernetes minor version, such as `1.34`.
    pub version: String,
    /// The URL of its API server.
    pub endpoint: String,
    /// The API server's certificate authority, in base64.
    pub certificate_authority: String,
    /// The range of its Service addresses.
    pub service_cidr: String,
    /// Whether pods and Services have IPv6 addresses.
    pub ipv6: bool,
    /// Whether access entries admit nodes.
    pub uses_access_entries: bool,
    /// Whether the `aws-auth` ConfigMap admits nodes.
    pub uses_aws_auth: bool,
}

/// A market, and how far its prices can be trusted.
#[derive(Clone, Debug)]
pub struct PricedMarket {
    /// Instance types and their offerings.
    pub market: Arc<Market>,
    /// Why some prices are estimates; `None` when all are the account's own.
    pub estimated_because: Option<String>,
}

/// What garbage collection must keep, however old.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InUse {
    /// The ids of launch templates in recorded requests that may yet be sent.
    pub launch_template_ids: BTreeSet<String>,
    /// The `role` of every NodeTemplate.
    pub roles: BTreeSet<String>,
}

/// The cluster and its market, as every launch needs them.
#[derive(Clone, Debug)]
pub struct Region {
    cluster: Arc<Cluster>,
    pub(crate) prices: Arc<PricedMarket>,
    pub(crate) version: KubernetesVersion,
    /// The cluster, as user data names it.
    pub(crate) joined: Arc<mullion_amifamily::Cluster>,
}

impl Region {
    /// Fails, with the reason, if no node could be told to join this cluster.
    pub fn new(cluster: Arc<Cluster>, prices: Arc<PricedMarket>) -> Result<Self, String> {
        let version = cluster.version.parse().map_err(|error| format!("{error}"))?;
        let Cluster { name, endpoint, certificate_authority, service_cidr, .. } = &*cluster;
        let joined = mullion_amifamily::Cluster::new(name, endpoint, certificate_authority, service_cidr);
        Ok(Self { joined: Arc::new(joined.map_err(|error| error.to_string())?), cluster, prices, version })
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.cluster == other.cluster && Arc::ptr_eq(&self.prices.market, &other.prices.market)
    }
}
