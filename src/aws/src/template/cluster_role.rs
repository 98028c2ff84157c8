//! Whether the control plane may give addresses to Windows pods. If it may not, nodes still advertise them.

use mullion_reconcile::cloud::{Check, CheckKind, CloudError, Verdict};

use super::{failed, passed, unknown};
use crate::AwsCloud;

const KIND: CheckKind = CheckKind::WindowsNetworking;
const POLICY: &str = "AmazonEKSVPCResourceController";
/// AWS's other policies for a cluster's role. None of them lets it assign addresses to a node's interface.
const OTHERS: [&str; 6] = [
    "AmazonEKSBlockStoragePolicy",
    "AmazonEKSClusterPolicy",
    "AmazonEKSComputePolicy",
    "AmazonEKSLoadBalancingPolicy",
    "AmazonEKSNetworkingPolicy",
    "AmazonEKSServicePolicy",
];

impl AwsCloud {
    /// The check of the cluster's settings, or that of its role if the role does worse.
    pub(super) async fn with_cluster_role(&self, settings: Check) -> Result<Check, CloudError> {
        let described = self.last_described().await?;
        let role = described.role_arn.as_deref().and_then(|arn| arn.rsplit('/').next());
        let Some(role) = role.filter(|_| settings.verdict != Verdict::Failed && !self.settings.isolated_vpc) else {
            return Ok(settings);
        };
        let ask = async { Ok(self.check_cluster_role(role).await.unwrap_or_else(|error| unknown(KIND, &error))) };
        let check = self.discovery.cluster_roles.get(role.to_owned(), ask).await?;
        Ok(if check.verdict == Verdict::Passed { settings } else { check })
    }

    async fn check_cluster_role(&self, role: &str) -> Result<Check, CloudError> {
        let (iam, mut attached) = (&self.sdk.iam, Vec::new());
        let pages = iam.list_attached_role_policies().role_name(role).into_paginator().send();
        self.sdk
            .pages("iam:ListAttachedRolePolicies", pages, |page| {
                attached.extend(page.attached_policies.into_iter().flatten().filter_map(|it| it.policy_name));
            })
            .await?;
        if attached.iter().any(|name| name == POLICY) {
            return Ok(passed(KIND, ""));
        }
        let inline = self.sdk.call("iam:ListRolePolicies", iam.list_role_policies().role_name(role).send()).await?;
        let lacks = format!("the cluster's role {role} lacks the policy {POLICY}");
        Ok(if inline.policy_names.is_empty() && attached.iter().all(|name| OTHERS.contains(&name.as_str())) {
            failed(
                KIND,
                "NoVpcResourceController",
                format!("{lacks}, so Windows pods would get no addresses: attach it"),
            )
        } else {
            unknown(KIND, format!("{lacks}, and Windows pods get addresses only if another policy grants the same"))
        })
    }
}
