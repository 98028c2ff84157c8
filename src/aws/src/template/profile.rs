//! The nodes' instance profile: the user's own, or one that is kept for their role.

use std::sync::atomic::Ordering;

use aws_sdk_iam::types::Tag;
use mullion_api::NodeTemplateSpec;
use mullion_model::names;
use mullion_reconcile::cloud::{Check, CheckKind, CloudError};

use super::{failed, passed, unknown};
use crate::AwsCloud;
use crate::sdk::{Tolerate, code};
use crate::tags::fingerprint;

const KIND: CheckKind = CheckKind::InstanceProfile;

/// What IAM says of an instance profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Profile {
    Missing,
    Empty,
    /// With the ARN of its role.
    Holds(String),
    /// IAM did not answer, for this reason. That is remembered too, since each try may wait for a time-out.
    Unreachable(String),
}

/// IAM has no endpoint in many private networks, and a launch does not need it.
fn despite_outage(answer: Result<Profile, CloudError>) -> Result<Profile, CloudError> {
    match answer {
        Err(outage @ CloudError::Unavailable { .. }) => Ok(Profile::Unreachable(outage.to_string())),
        answer => answer,
    }
}

/// The profile that nodes get, and the ARN of the role in it, as far as they are known.
#[derive(Default)]
pub(super) struct Identity {
    pub profile: Option<String>,
    pub role_arn: Option<String>,
}

impl AwsCloud {
    pub(super) async fn identity(&self, spec: &NodeTemplateSpec) -> Result<(Identity, Check), CloudError> {
        let default = self.settings.default_instance_profile.as_ref().filter(|name| !name.is_empty());
        match (&spec.role, spec.instance_profile.as_ref().or(default)) {
            (Some(role), _) => self.identity_from_role(role).await,
            (None, Some(profile)) => self.identity_from_profile(last_segment(profile)).await,
            (None, None) => {
                let message = "set role or instanceProfile, or give the controller --default-instance-profile";
                Ok((Identity::default(), failed(KIND, "NoInstanceProfile", message)))
            }
        }
    }

    async fn identity_from_profile(&self, name: &str) -> Result<(Identity, Check), CloudError> {
        let ask = async {
            match self.settings.isolated_vpc {
                true => Ok(Profile::Unreachable("IAM is not asked, because --isolated-vpc is set".into())),
                false => despite_outage(self.get_profile(name).await),
            }
        };
        let (role_arn, check) = match self.discovery.profiles.get(name.to_owned(), ask).await {
            Ok(Profile::Holds(arn)) => (Some(arn.clone()), passed(KIND, format!("{name} holds {arn}"))),
            Ok(Profile::Missing) => {
                let message = format!("there is no instance profile {name}: create it, or set role in its place");
                (None, failed(KIND, "NoInstanceProfile", message))
            }
            Ok(Profile::Empty) => {
                let message = format!("instance profile {name} holds no role: add the node role to it");
                (None, failed(KIND, "NoRole", message))
            }
            Ok(Profile::Unreachable(why)) => (None, unknown(KIND, why)),
            Err(error) => (None, unknown(KIND, &error)),
        };
        Ok((Identity { profile: Some(name.to_owned()), role_arn }, check))
    }

    async fn identity_from_role(&self, role: &str) -> Result<(Identity, Check), CloudError> {
        let name = self.profile_name(role);
        self.discovery.has_seen_a_role.store(true, Ordering::Relaxed);
        let ask = async { despite_outage(self.keep_profile(&name, last_segment(role)).await) };
        let (role_arn, check) = match self.discovery.profiles.get(name.clone(), ask).await {
            Ok(Profile::Holds(arn)) => (Some(arn.clone()), passed(KIND, format!("{name} holds {arn}"))),
            Ok(Profile::Unreachable(why)) => (None, unknown(KIND, why)),
            Ok(_) if self.sdk.read_only => {
                (None, unknown(KIND, format!("profile {name} is not created while the controller only observes")))
            }
            Ok(_) => {
                return Err(crate::sdk::incomplete("iam:GetInstanceProfile", format!("{name} is not visible yet")));
            }
            Err(error) if code(&error) == "NoSuchEntity" => {
                (None, failed(KIND, "NoRole", format!("there is no IAM role {role}: create it, or correct role")))
            }
            Err(error) => return Err(error),
        };
        Ok((Identity { profile: Some(name), role_arn }, check))
    }

    /// Makes sure that the profile exists and holds the role. Each step is harmless if another replica took it first.
    async fn keep_profile(&self, name: &str, role: &str) -> Result<Profile, CloudError> {
        let found = self.get_profile(name).await?;
        if matches!(found, Profile::Holds(_)) || self.sdk.read_only {
            return Ok(found);
        }
        let iam = &self.sdk.iam;
        if found == Profile::Missing {
            let tag = Tag::builder().key(names::CLUSTER_TAG).value(&self.cluster_name).build();
            let request = iam.create_instance_profile().instance_profile_name(name).path(self.profile_path());
            let request = request.tags(tag.map_err(|error| CloudError::Invalid(error.to_string()))?);
            self.sdk.call("iam:CreateInstanceProfile", request.send()).await.tolerate(&["EntityAlreadyExists"])?;
            self.listed_profiles.clear();
        }
        let request = iam.add_role_to_instance_profile().instance_profile_name(name).role_name(role);
        let added = self.sdk.call("iam:AddRoleToInstanceProfile", request.send()).await;
        added.tolerate(&["LimitExceeded", "EntityAlreadyExists"])?;
        self.get_profile(name).await
    }

    async fn get_profile(&self, name: &str) -> Result<Profile, CloudError> {
        let request = self.sdk.iam.get_instance_profile().instance_profile_name(name);
        let reply = self.sdk.call("iam:GetInstanceProfile", request.send()).await.tolerate(&["NoSuchEntity"])?;
        let Some(profile) = reply.and_then(|reply| reply.instance_profile) else { return Ok(Profile::Missing) };
        Ok(profile.roles.into_iter().next().map_or(Profile::Empty, |role| Profile::Holds(role.arn)))
    }

    pub(crate) fn profile_name(&self, role: &str) -> String {
        profile_name(&self.region, &self.cluster_name, role)
    }

    /// The IAM path that marks a profile as ours, and that the controller's policy is confined to.
    pub(crate) fn profile_path(&self) -> String {
        format!("/mullion/{}/{}/", self.region, self.cluster_name)
    }
}

/// IAM is global, so the region is part of the name.
fn profile_name(region: &str, cluster: &str, role: &str) -> String {
    format!("mullion-{}", fingerprint(&format!("{region}/{cluster}/{}", last_segment(role))))
}

/// The name in an ARN or a path.
fn last_segment(text: &str) -> &str {
    text.rsplit('/').next().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_a_roles_profile_never_changes() {
        for role in ["nodes", "arn:aws:iam::111122223333:role/eks/nodes"] {
            assert_eq!(profile_name("us-east-1", "prod", role), "mullion-8ed15e114be34df598eb2dac");
        }
    }
}
