//! The EKS cluster's details.

use std::sync::{Arc, PoisonError};

use aws_sdk_eks::types::{AuthenticationMode, IpFamily};
use mullion_reconcile::cloud::{CloudError, Cluster};

use crate::AwsCloud;
use crate::sdk::incomplete;

const ACTION: &str = "eks:DescribeCluster";

/// The cluster, with what only this crate needs to know of it.
pub(crate) struct Described {
    cluster: Arc<Cluster>,
    /// The control plane's role.
    pub role_arn: Option<String>,
    /// The cluster's ARN, if zonal shift is enabled for it.
    pub shiftable_arn: Option<String>,
}

impl AwsCloud {
    pub(crate) async fn current_cluster(&self) -> Result<Arc<Cluster>, CloudError> {
        let described = self.clusters.get((), self.describe_cluster()).await?;
        *self.last_cluster.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&described));
        Ok(Arc::clone(&described.cluster))
    }

    /// The details as last read, so that a launch never waits for EKS's API.
    pub(crate) async fn cluster_for_launch(&self) -> Result<Arc<Cluster>, CloudError> {
        Ok(Arc::clone(&self.last_described().await?.cluster))
    }

    pub(crate) async fn last_described(&self) -> Result<Arc<Described>, CloudError> {
        let last = self.last_cluster.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match last {
            Some(described) => Ok(described),
            None => self.clusters.get((), self.describe_cluster()).await,
        }
    }

    async fn describe_cluster(&self) -> Result<Arc<Described>, CloudError> {
        let name = &self.cluster_name;
        let reply = self.sdk.call(ACTION, self.sdk.eks.describe_cluster().name(name).send()).await?;
        let lacks = |what| incomplete(ACTION, format!("cluster {name} has no {what} yet"));
        let cluster = reply.cluster.ok_or_else(|| lacks("description"))?;
        let network = cluster.kubernetes_network_config.ok_or_else(|| lacks("network"))?;
        let ipv6 = network.ip_family == Some(IpFamily::Ipv6);
        let service_cidr = if ipv6 { network.service_ipv6_cidr } else { network.service_ipv4_cidr };
        let mode = cluster.access_config.and_then(|access| access.authentication_mode);
        let mode = mode.unwrap_or(AuthenticationMode::ConfigMap);
        let endpoint = self.settings.cluster_endpoint.clone().filter(|url| !url.is_empty()).or(cluster.endpoint);
        let authority = cluster.certificate_authority.and_then(|authority| authority.data);
        let is_shiftable = cluster.zonal_shift_config.and_then(|config| config.enabled) == Some(true);
        let (role_arn, shiftable_arn) = (cluster.role_arn, cluster.arn.filter(|_| is_shiftable));
        let cluster = Arc::new(Cluster {
            name: name.clone(),
            region: self.region.clone(),
            version: cluster.version.ok_or_else(|| lacks("version"))?,
            endpoint: endpoint.ok_or_else(|| lacks("endpoint"))?,
            certificate_authority: authority.ok_or_else(|| lacks("certificate authority"))?,
            service_cidr: service_cidr.ok_or_else(|| lacks("service range"))?,
            ipv6,
            uses_access_entries: mode != AuthenticationMode::ConfigMap,
            uses_aws_auth: mode != AuthenticationMode::Api,
        });
        Ok(Arc::new(Described { cluster, role_arn, shiftable_arn }))
    }
}
