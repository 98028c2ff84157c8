//! Resolving a NodeTemplate, and checking it before money is spent.

mod access;
mod cluster_role;
mod image_search;
mod images;
mod network;
mod profile;
mod reservations;
mod selector;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mullion_api::NodeTemplateSpec;
use mullion_api::template::Selector;
use mullion_reconcile::cloud::{
    Check, CheckKind, Cloud, CloudError, ClusterConfig, ResolvedTemplate, SecurityGroup, Subnet, Verdict,
};

use self::image_search::ListedImage;
use self::network::InVpcs;
use self::profile::Profile;
use crate::AwsCloud;
use crate::cache::Cache;

/// What has been looked up for templates. Templates that ask the same question share the answer.
pub(crate) struct Discovery {
    subnets: Cache<Selector, InVpcs<Subnet>>,
    security_groups: Cache<Selector, InVpcs<SecurityGroup>>,
    images: Cache<Selector, Arc<[ListedImage]>>,
    stock_parameters: Cache<String, Option<String>>,
    parameters: Cache<String, Option<String>>,
    /// By SSM parameter, the last image that it named and EC2 listed.
    last_listed: moka::future::Cache<String, String>,
    profiles: Cache<String, Profile>,
    has_seen_a_role: AtomicBool,
    cluster_roles: Cache<String, Check>,
    access_entries: Cache<String, Option<String>>,
}

impl Discovery {
    pub fn new(ttl: Duration) -> Self {
        Self {
            subnets: Cache::new(ttl, |found| !found.is_empty()),
            security_groups: Cache::new(ttl, |found| !found.is_empty()),
            images: Cache::new(ttl, |found| !found.is_empty()),
            // Some lines of stock images never come to some regions, so that is no bad news.
            stock_parameters: Cache::new(ttl, |_| true),
            parameters: Cache::new(ttl, Option::is_some),
            profiles: Cache::new(ttl, |found| matches!(found, Profile::Holds(_))),
            last_listed: moka::future::Cache::new(10_000),
            has_seen_a_role: AtomicBool::new(false),
            cluster_roles: Cache::new(ttl, |check| check.verdict == Verdict::Passed),
            access_entries: Cache::new(ttl, |found| found.as_deref().is_some_and(|it| it.starts_with("EC2_"))),
        }
    }

    /// Has free addresses counted again.
    pub fn forget_subnets(&self) {
        self.subnets.clear();
    }

    /// Whether a template has had a `role` since this process began.
    pub fn has_seen_a_role(&self) -> bool {
        self.has_seen_a_role.load(Ordering::Relaxed)
    }

    pub fn forget_profiles(&self) {
        self.profiles.clear();
    }

    /// For when EC2 refuses a launch, which may be because something that was found has since gone.
    pub fn forget_all(&self) {
        self.subnets.clear();
        self.security_groups.clear();
        self.images.clear();
        self.stock_parameters.clear();
        self.parameters.clear();
        self.profiles.clear();
    }
}

impl AwsCloud {
    pub(crate) async fn resolve_spec(
        &self,
        spec: &NodeTemplateSpec,
        config: &ClusterConfig,
    ) -> Result<ResolvedTemplate, CloudError> {
        let cluster = self.cluster().await?;
        let (subnets, images, identity) =
            futures::join!(self.subnets(spec), self.images(spec, &cluster), self.identity(spec));
        let mut checks = Vec::new();
        let (subnets, vpc) = settle(CheckKind::Subnets, subnets, &mut checks)?;
        let security_groups = settle(CheckKind::SecurityGroups, self.security_groups(spec, &vpc).await, &mut checks)?;
        let images = settle(CheckKind::Images, images, &mut checks)?;
        let identity = settle(CheckKind::InstanceProfile, identity, &mut checks)?;
        checks.push(match &identity.role_arn {
            Some(role) => self.node_access(&cluster, config, role, spec.is_windows()).await?,
            None => unknown(CheckKind::NodeAccess, "the nodes' role is not known"),
        });
        if spec.is_windows() {
            checks.push(self.with_cluster_role(access::windows_networking(&cluster, config)).await?);
        }
        Ok(ResolvedTemplate { subnets, security_groups, images, instance_profile: identity.profile, checks })
    }
}

/// Records the check of a look-up that a launch cannot do without. A refusal fails it; an outage settles nothing.
fn settle<T: Default>(
    kind: CheckKind,
    found: Result<(T, Check), CloudError>,
    checks: &mut Vec<Check>,
) -> Result<T, CloudError> {
    let (found, check) = match found {
        Ok(found) => found,
        Err(outage @ CloudError::Unavailable { .. }) => return Err(outage),
        Err(error @ CloudError::Denied { .. }) => (T::default(), failed(kind, "AccessDenied", error.to_string())),
        Err(error) => (T::default(), failed(kind, "Refused", error.to_string())),
    };
    checks.push(check);
    Ok(found)
}

fn passed(kind: CheckKind, message: impl Into<String>) -> Check {
    Check { kind, verdict: Verdict::Passed, reason: "Found", message: message.into() }
}

fn failed(kind: CheckKind, reason: &'static str, message: impl Into<String>) -> Check {
    Check { kind, verdict: Verdict::Failed, reason, message: message.into() }
}

fn unknown(kind: CheckKind, why: impl Display) -> Check {
    Check { kind, verdict: Verdict::Unknown, reason: "NotChecked", message: format!("unknown: {why}") }
}
