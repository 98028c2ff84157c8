//! IAM's instance profiles.

use serde_json::{Value, json};

use super::account::{ACCOUNT_ID, Account};
use super::wire::{Refusal, Reply, Tags, read_tags, require, required};

pub(super) const CLUSTER_ROLE: &str = "control-plane";
const CREATED: &str = "2025-01-01T00:00:00Z";

/// An instance profile.
#[derive(Clone, Debug)]
pub struct InstanceProfile {
    /// The name of the role that it holds.
    pub role: Option<String>,
    /// Its path.
    pub path: String,
    /// Its tags.
    pub tags: Tags,
}

impl InstanceProfile {
    /// A profile that holds this role.
    pub fn holding(role: &str) -> Self {
        Self { role: Some(role.to_owned()), path: "/".to_owned(), tags: Tags::new() }
    }

    pub(super) fn arn(&self, name: &str) -> String {
        format!("arn:aws:iam::{ACCOUNT_ID}:instance-profile{}{name}", self.path)
    }
}

pub(super) fn role_arn(role: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT_ID}:role/{role}")
}

pub(super) fn perform(account: &mut Account, action: &str, params: &Value) -> Reply {
    if action.starts_with("ListInstanceProfiles") {
        let (path, role) = (params["PathPrefix"].as_str().unwrap_or("/"), params["RoleName"].as_str());
        let listed = (account.profiles.iter()).filter(|(_, profile)| {
            profile.path.starts_with(path) && (role.is_none() || profile.role.as_deref() == role)
        });
        let listed: Vec<_> = listed.map(|(name, profile)| describe(name, profile)).collect();
        return Ok(json!({"InstanceProfiles": listed, "IsTruncated": false}));
    }
    if action.ends_with("RolePolicies") {
        require(params["RoleName"] == CLUSTER_ROLE, "NoSuchEntity", "The role cannot be found.")?;
        let attached = Vec::from_iter(account.cluster.role_policies.iter().map(|name| json!({"PolicyName": name})));
        return Ok(json!({"AttachedPolicies": attached, "PolicyNames": [], "IsTruncated": false}));
    }
    let name = required(params, "InstanceProfileName")?;
    let conflict = |code, message: &str| Err(Refusal::new(code, message).with_status(409));
    if action == "CreateInstanceProfile" {
        require(name.len() <= 128, "ValidationError", "The name must have at most 128 characters")?;
        if account.profiles.contains_key(name) {
            return conflict("EntityAlreadyExists", "The instance profile already exists.");
        }
        let path = params["Path"].as_str().unwrap_or("/").to_owned();
        account
            .profiles
            .insert(name.to_owned(), InstanceProfile { role: None, path, tags: read_tags(&params["Tags"]) });
    }
    let missing = |what: String| Refusal::new("NoSuchEntity", format!("{what} cannot be found.")).with_status(404);
    let known_role = |role: &str| {
        let held = account.profiles.values().any(|profile| profile.role.as_deref() == Some(role));
        held || account.cluster.access_entries.contains_key(role)
    };
    if let Some(role) = params["RoleName"].as_str().filter(|role| !known_role(role)) {
        return Err(missing(format!("The role with name {role}")));
    }
    let profile = account.profiles.get_mut(name).ok_or_else(|| missing(format!("Instance Profile {name}")))?;
    match (action, &profile.role) {
        ("CreateInstanceProfile" | "GetInstanceProfile", _) => {
            return Ok(json!({"InstanceProfile": describe(name, profile)}));
        }
        ("AddRoleToInstanceProfile", None) => profile.role = Some(required(params, "RoleName")?.to_owned()),
        ("AddRoleToInstanceProfile", Some(_)) => return conflict("LimitExceeded", "A profile holds one role."),
        ("RemoveRoleFromInstanceProfile", _) => profile.role = None,
        ("DeleteInstanceProfile", None) => drop(account.profiles.remove(name)),
        ("DeleteInstanceProfile", Some(_)) => return conflict("DeleteConflict", "Remove the role first."),
        _ => return Err(Refusal::unknown_action(action)),
    }
    Ok(json!({}))
}

fn describe(name: &str, profile: &InstanceProfile) -> Value {
    let role = |role: &String| json!({"RoleName": role, "RoleId": "AROABED0000000000000", "Arn": role_arn(role), "Path": "/", "CreateDate": CREATED});
    json!({
        "InstanceProfileName": name,
        "InstanceProfileId": "AIPABED0000000000000",
        "Arn": profile.arn(name),
        "Path": profile.path,
        "CreateDate": CREATED,
        "Roles": profile.role.iter().map(role).collect::<Vec<_>>(),
        "Tags": profile.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Vec<_>>(),
    })
}
