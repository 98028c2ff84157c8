//! The capacity reservations that a template selects.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mullion_model::{Os, Reservation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Selector;

/// One way of choosing capacity reservations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReservationTerm {
    /// A reservation's id. Excludes the other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Tags that must all match. `*` and `?` are wildcards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// The account that owns the reservation.
    #[serde(rename = "ownerID", skip_serializing_if = "Option::is_none")]
    pub owner_id: Option<String>,
    /// Which instances the reservation accepts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_match_criteria: Option<MatchCriteria>,
}

/// Which instances a capacity reservation accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MatchCriteria {
    /// Any of its type, zone and platform.
    Open,
    /// Only those that name it.
    Targeted,
}

impl MatchCriteria {
    /// EC2's word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Targeted => "targeted",
        }
    }
}

impl ReservationTerm {
    /// Its id, tags and owner.
    pub fn selector(&self) -> Selector {
        Selector { owners: self.owner_id.iter().cloned().collect(), ..Selector::from_term(&self.id, &None, &self.tags) }
    }
}

/// A selected capacity reservation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReservationStatus {
    /// Its id.
    pub id: String,
    /// The type that it holds.
    pub instance_type: String,
    /// Its zone.
    pub availability_zone: String,
    /// `linux` or `windows`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os: Option<String>,
    /// How many more instances it takes.
    pub available_instances: u32,
    /// When it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Time>,
}

impl From<&Reservation> for ReservationStatus {
    fn from(reservation: &Reservation) -> Self {
        Self {
            id: reservation.id.clone(),
            instance_type: reservation.instance_type.clone(),
            availability_zone: reservation.zone.to_string(),
            os: Some(reservation.os.as_str().to_owned()),
            available_instances: reservation.free,
            end_time: reservation.ends.map(Time),
        }
    }
}

impl ReservationStatus {
    /// Karpenter's status names no operating system, so the template's stands in.
    pub(crate) fn to_model(&self, of_template: Os) -> Reservation {
        let Self { id, instance_type, availability_zone, os, available_instances, end_time } = self;
        let os = os.as_deref().and_then(Os::from_name).unwrap_or(of_template);
        let mut reservation = Reservation::new(id, instance_type, availability_zone, os, *available_instances);
        reservation.ends = end_time.as_ref().map(|time| time.0);
        reservation
    }
}
