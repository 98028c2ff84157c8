//! Deleting launch templates and instance profiles that nothing uses any more.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_reconcile::cloud::{CloudError, InUse};

use crate::instances::existing;
use crate::launch::{NAME_PREFIX, TEMPLATE_GONE};
use crate::sdk::{Tolerate, filter, timestamp};
use crate::{AwsCloud, older_than};

/// When each launch template and instance profile last went into a request, by name.
pub(crate) struct Uses(moka::future::Cache<String, Timestamp>);

impl Default for Uses {
    fn default() -> Self {
        Self(moka::future::Cache::builder().time_to_live(Duration::from_secs(24 * 60 * 60)).build())
    }
}

impl Uses {
    pub async fn note(&self, name: &str) {
        self.0.insert(name.to_owned(), Timestamp::now()).await;
    }

    async fn idle_for(&self, grace: Duration, name: &str, created_at: Timestamp) -> bool {
        older_than(self.0.get(name).await.unwrap_or(created_at), grace)
    }
}

/// One of our instance profiles, as IAM listed it.
pub(crate) struct ListedProfile {
    name: String,
    arn: String,
    roles: Vec<String>,
    created_at: Timestamp,
}

/// One of our launch templates, as EC2 listed it.
pub(crate) struct ListedTemplate {
    id: String,
    name: String,
    created_at: Timestamp,
}

impl AwsCloud {
    pub(crate) async fn collect_templates(&self, in_use: &InUse, grace: Duration) -> Result<Vec<String>, CloudError> {
        let mut deleted = Vec::new();
        for template in self.listed_templates.get((), self.list_templates()).await?.iter() {
            let idle = self.uses.idle_for(grace, &template.name, template.created_at).await;
            if in_use.launch_template_ids.contains(&template.id) || !idle {
                continue;
            }
            self.launch_templates.forget(&template.name).await;
            let request = self.sdk.ec2.delete_launch_template().launch_template_id(&template.id);
            let reply = self.sdk.call("ec2:DeleteLaunchTemplate", request.send()).await.tolerate(TEMPLATE_GONE)?;
            deleted.extend(reply.map(|_| template.name.clone()));
            self.listed_templates.clear();
        }
        Ok(deleted)
    }

    async fn list_templates(&self) -> Result<Arc<[ListedTemplate]>, CloudError> {
        let request = self.sdk.ec2.describe_launch_templates().filters(self.ownership_filter()).max_results(200);
        let mut found = Vec::new();
        let pages = self.sdk.pages("ec2:DescribeLaunchTemplates", request.into_paginator().send(), |page| {
            found.extend(page.launch_templates().iter().filter(|it| self.owns(it.tags())).filter_map(|it| {
                Some(ListedTemplate {
                    id: it.launch_template_id()?.to_owned(),
                    name: it.launch_template_name().filter(|name| name.starts_with(NAME_PREFIX))?.to_owned(),
                    created_at: timestamp(it.create_time()?),
                })
            }));
        });
        pages.await?;
        Ok(found.into())
    }

    pub(crate) async fn collect_profiles(&self, in_use: &InUse, grace: Duration) -> Result<Vec<String>, CloudError> {
        // Private networks often have no route to IAM, and without a role there is no profile of ours.
        if self.settings.isolated_vpc || (in_use.roles.is_empty() && !self.discovery.has_seen_a_role()) {
            return Ok(Vec::new());
        }
        let wanted: Vec<_> = in_use.roles.iter().map(|role| self.profile_name(role)).collect();
        let mut deleted = Vec::new();
        for profile in self.listed_profiles.get((), self.list_profiles()).await?.iter() {
            if wanted.contains(&profile.name) || !self.uses.idle_for(grace, &profile.name, profile.created_at).await {
                continue;
            }
            // An instance loses its credentials with its profile, whoever launched it.
            let filters = vec![filter("iam-instance-profile.arn", [&profile.arn]), existing()];
            if self.describe_instances(filters, |_| Some(())).await?.is_empty() {
                self.delete_profile(profile).await?;
                deleted.push(profile.name.clone());
            }
        }
        Ok(deleted)
    }

    async fn list_profiles(&self) -> Result<Arc<[ListedProfile]>, CloudError> {
        let path = self.profile_path();
        let request = self.sdk.iam.list_instance_profiles().path_prefix(&path);
        let mut found = Vec::new();
        let pages = self.sdk.pages("iam:ListInstanceProfiles", request.into_paginator().send(), |page| {
            found.extend(page.instance_profiles.into_iter().filter(|it| it.path == path).map(|it| ListedProfile {
                name: it.instance_profile_name,
                arn: it.arn,
                roles: it.roles.into_iter().map(|role| role.role_name).collect(),
                created_at: timestamp(&it.create_date),
            }));
        });
        pages.await?;
        Ok(found.into())
    }

    async fn delete_profile(&self, profile: &ListedProfile) -> Result<(), CloudError> {
        let iam = &self.sdk.iam;
        self.listed_profiles.clear();
        for role in &profile.roles {
            let request = iam.remove_role_from_instance_profile().instance_profile_name(&profile.name).role_name(role);
            self.sdk.call("iam:RemoveRoleFromInstanceProfile", request.send()).await.tolerate(&["NoSuchEntity"])?;
        }
        let request = iam.delete_instance_profile().instance_profile_name(&profile.name);
        let deleted = self.sdk.call("iam:DeleteInstanceProfile", request.send()).await;
        self.discovery.forget_profiles();
        deleted.tolerate(&["NoSuchEntity"]).map(drop)
    }
}
