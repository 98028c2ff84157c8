//! EKS: the cluster and its access entries.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::account::{ACCOUNT_ID, CLUSTER, LINUX_ROLE, REGION, VPC, WINDOWS_ROLE};
use super::iam::{CLUSTER_ROLE, role_arn};
use super::wire::{Refusal, Reply};

/// What EKS knows of the cluster.
#[derive(Clone, Debug)]
pub struct EksCluster {
    /// The Kubernetes version, such as `1.34`. It decides which images exist; the control plane is the same for all.
    pub version: String,
    /// The API server's address.
    pub endpoint: String,
    /// The API server's authority, in base64.
    pub certificate: String,
    /// The range of service addresses. An IPv6 range makes it an IPv6 cluster.
    pub service_cidr: String,
    /// `API`, `API_AND_CONFIG_MAP` or `CONFIG_MAP`.
    pub authentication_mode: String,
    /// The type of each role's access entry, such as `EC2_WINDOWS`, by the role's name.
    pub access_entries: BTreeMap<String, String>,
    /// The names of the policies that are attached to the control plane's role.
    pub role_policies: Vec<&'static str>,
    /// Whether zonal shift is enabled.
    pub zonal_shift: bool,
}

impl EksCluster {
    /// An IPv4 cluster with an access entry for [`LINUX_ROLE`] and one for [`WINDOWS_ROLE`].
    pub fn new(version: &str, endpoint: &str, certificate: &str) -> Self {
        let entries = [(LINUX_ROLE, "EC2_LINUX"), (WINDOWS_ROLE, "EC2_WINDOWS")];
        Self {
            version: version.to_owned(),
            endpoint: endpoint.to_owned(),
            certificate: certificate.to_owned(),
            service_cidr: "10.100.0.0/16".to_owned(),
            authentication_mode: "API_AND_CONFIG_MAP".to_owned(),
            access_entries: super::wire::tags(&entries),
            role_policies: vec!["AmazonEKSClusterPolicy", "AmazonEKSVPCResourceController"],
            zonal_shift: true,
        }
    }

    pub(crate) fn minor_version(&self) -> u32 {
        self.version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default()
    }
}

/// The action that a path stands for, and the parameters within it.
pub(super) fn route(uri: &http::Uri) -> (String, Value) {
    let decode = |segment: &str| form_urlencoded::parse(segment.as_bytes()).map(|(text, _)| text).collect::<String>();
    let (action, params) = match uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["clusters", name] => ("DescribeCluster", json!({"name": name})),
        ["clusters", name, "access-entries", arn] => ("DescribeAccessEntry", json!({"name": name, "arn": decode(arn)})),
        ["managedresources", arn] => ("GetManagedResource", json!({"arn": decode(arn)})),
        _ => (uri.path(), Value::Null),
    };
    (action.to_owned(), params)
}

pub(super) fn perform(cluster: &EksCluster, action: &str, params: &Value) -> Reply {
    let missing = |message: String| Refusal::new("ResourceNotFoundException", message).with_status(404);
    if params["name"] != CLUSTER {
        return Err(missing(format!("No cluster found for name: {}.", params["name"])));
    }
    match action {
        "DescribeCluster" => Ok(describe(cluster)),
        _ if cluster.authentication_mode == "CONFIG_MAP" => Err(Refusal::new(
            "InvalidRequestException",
            "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.",
        )),
        "DescribeAccessEntry" => {
            let entry = cluster.access_entries.iter().find(|(role, _)| params["arn"] == role_arn(role));
            let (role, kind) = entry.ok_or_else(|| missing("The specified principalArn could not be found.".into()))?;
            Ok(json!({"accessEntry": {"clusterName": CLUSTER, "principalArn": role_arn(role), "type": kind}}))
        }
        _ => Err(Refusal::unknown_action(action)),
    }
}

pub(super) fn cluster_arn() -> String {
    format!("arn:aws:eks:{REGION}:{ACCOUNT_ID}:cluster/{CLUSTER}")
}

fn describe(cluster: &EksCluster) -> Value {
    let network = if cluster.service_cidr.contains(':') {
        json!({"ipFamily": "ipv6", "serviceIpv6Cidr": cluster.service_cidr})
    } else {
        json!({"ipFamily": "ipv4", "serviceIpv4Cidr": cluster.service_cidr})
    };
    json!({"cluster": {
        "name": CLUSTER,
        "arn": cluster_arn(),
        "roleArn": role_arn(CLUSTER_ROLE),
        "zonalShiftConfig": {"enabled": cluster.zonal_shift},
        "status": "ACTIVE",
        "version": cluster.version,
        "endpoint": cluster.endpoint,
        "certificateAuthority": {"data": cluster.certificate},
        "kubernetesNetworkConfig": network,
        "resourcesVpcConfig": {"vpcId": VPC, "clusterSecurityGroupId": "sg-00000000000000000"},
        "accessConfig": {"authenticationMode": cluster.authentication_mode},
    }})
}
