//! Capacity that is paid for whether it is used or not.

use std::{borrow::Cow, sync::Arc};

use jiff::Timestamp;

use crate::{CapacityType, Os, Price, Requirements, names};

/// Reserved Instances or a Savings Plan that the cluster may count on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commitment {
    /// Its name.
    pub name: String,
    /// The on-demand nodes that it applies to.
    pub requirements: Requirements,
    /// How much of them is paid for.
    pub prepaid: Prepaid,
    /// When it stops applying.
    pub ends: Option<Timestamp>,
    /// Why it cannot be counted on, such as a field that is wrong.
    pub problem: Option<String>,
}

/// What a [`Commitment`] pays for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prepaid {
    /// So many instances, with all their vCPUs active.
    Instances(u32),
    /// So much use, counted at a discount from the list price. The Windows licence gets no discount.
    Spend {
        /// What is paid each hour.
        hourly: Price,
        /// The discount, in hundredths of a percent.
        discount: u32,
    },
}

impl Commitment {
    /// One that does not end.
    pub fn new(name: impl Into<String>, requirements: Requirements, prepaid: Prepaid) -> Self {
        Self { name: name.into(), requirements, prepaid, ends: None, problem: None }
    }

    /// One that is only warned of.
    pub fn unusable(name: impl Into<String>, problem: String) -> Self {
        Self { problem: Some(problem), ..Self::new(name, Requirements::nothing(), Prepaid::Instances(0)) }
    }

    /// Whether it can be counted on at this moment.
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.problem.is_none() && self.ends.is_none_or(|ends| now < ends)
    }

    /// Whether it applies to an on-demand node with these labels.
    pub fn applies_to<'l>(&self, label: impl Fn(&str) -> Option<Cow<'l, str>>) -> bool {
        let label = |key: &str| match key {
            names::CAPACITY_TYPE => Some(CapacityType::OnDemand.as_str().into()),
            _ => label(key),
        };
        let is_forfeited = matches!(self.prepaid, Prepaid::Instances(_)) && label(names::ACTIVE_VCPUS).is_some();
        !is_forfeited && self.requirements.iter().all(|rule| rule.operator.allows(label(&rule.key).as_deref()))
    }
}

/// An EC2 capacity reservation that a pool may launch into. Pools that name the same id share it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// Such as `cr-0123456789abcdef0`.
    pub id: String,
    /// The one type that it holds.
    pub instance_type: String,
    /// Its zone.
    pub zone: Arc<str>,
    /// The operating system that it was made for.
    pub os: Os,
    /// How many more instances it takes, after the launches that are under way.
    pub free: u32,
    /// When EC2 releases it. Its instances then run on at the list price.
    pub ends: Option<Timestamp>,
}

impl Reservation {
    /// One that does not end.
    pub fn new(id: &str, instance_type: &str, zone: &str, os: Os, free: u32) -> Self {
        Self { id: id.to_owned(), instance_type: instance_type.to_owned(), zone: zone.into(), os, free, ends: None }
    }

    /// Whether it still exists at this moment.
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.ends.is_none_or(|ends| now < ends)
    }
}
