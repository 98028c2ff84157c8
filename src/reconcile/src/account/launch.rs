//! Ordering a launch, and what comes of it.

use mullion_api::Recipe;
use mullion_model::{CapacityType, Price};

use super::template::ResolvedTemplate;

/// A planned node, to be made into a launch request.
#[derive(Clone, Copy)]
pub struct LaunchOrder<'a> {
    /// The node's Provisioner and NodeTemplate.
    pub recipe: &'a Recipe,
    /// What the template resolved to.
    pub resolved: &'a ResolvedTemplate,
    /// The planned node's `node.kubernetes.io/windows-build`.
    pub windows_build: Option<&'a str>,
    /// How to pay. One launch has one capacity type.
    pub capacity_type: CapacityType,
    /// The planned offering, then its fallbacks, best first. The cloud may drop some from the end.
    pub choices: &'a [Choice],
}

/// An instance type in a zone that would serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The instance type.
    pub instance_type: String,
    /// The availability zone.
    pub zone: String,
    /// The subnet in that zone. `None` takes the template's subnet with the most free addresses.
    pub subnet_id: Option<String>,
    /// The hourly price that the plan assumed.
    pub price: Price,
}

/// One try at launching a Machine's instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt<'a> {
    /// The Machine's name.
    pub machine: &'a str,
    /// The Machine's UID.
    pub machine_uid: &'a str,
    /// Counts up, only after [`LaunchOutcome::Failed`].
    pub number: u32,
}

impl Attempt<'_> {
    /// The idempotency token. Its form must never change, or a replay after an upgrade would launch again.
    pub fn token(&self) -> String {
        format!("{}-{}", self.machine_uid, self.number)
    }
}

/// What came of a launch, sorted by what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LaunchOutcome {
    /// An instance exists: record it.
    Launched {
        /// The instance.
        instance: Launched,
        /// Better choices that failed on the way.
        set_aside: Vec<SetAside>,
    },
    /// Nothing was launched: plan or prepare again, for a new attempt.
    Failed {
        /// The main cause.
        cause: FailureCause,
        /// EC2's code and explanation.
        message: String,
        /// What is not worth trying for a while.
        set_aside: Vec<SetAside>,
        /// Whether EC2 turned the request away before it read the token. If so, an earlier copy of the request may
        /// have launched after all.
        unread: bool,
    },
    /// An instance may exist: look for it by tag, then repeat the same attempt.
    Unknown {
        /// What went wrong.
        message: String,
    },
}

/// The instance that a launch gave. The request has the rest: see `LaunchRequest::option`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launched {
    /// The EC2 instance id.
    pub id: String,
    /// The instance type that EC2 chose.
    pub instance_type: String,
    /// The zone that EC2 chose.
    pub zone: String,
}

/// Why a launch failed. Where there are several causes, the first of these is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureCause {
    /// The template or a permission is wrong. Tell the user, and back off.
    Refused,
    /// A launch template has gone, or EC2 has not caught up yet. Prepare again shortly.
    Transient,
    /// The account is at a quota.
    Quota,
    /// A subnet has no free address.
    SubnetFull,
    /// EC2 has none to give just now.
    NoCapacity,
    /// The type cannot be launched in that zone, or with that image.
    Unsupported,
}

/// Something to leave out of plans for a while.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetAside {
    /// What to leave out.
    pub scope: Scope,
    /// Why.
    pub cause: FailureCause,
    /// EC2's error code.
    pub code: String,
}

/// What a [`SetAside`] covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Offerings.
    Offerings {
        /// Their instance types. A quota names every type that counts towards it.
        instance_types: Vec<String>,
        /// Their zone; `None` for all.
        zone: Option<String>,
        /// Their capacity type.
        capacity_type: CapacityType,
    },
    /// The subnet with this id.
    Subnet(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_the_uid_and_the_attempt() {
        let attempt = Attempt { machine: "windows-1", machine_uid: "0b9d2f5e-6c1a-4f0e-9a57-3d2c8e7b4a10", number: 2 };
        assert_eq!(attempt.token(), "0b9d2f5e-6c1a-4f0e-9a57-3d2c8e7b4a10-2");
    }
}
