//! Trouble in a zone, and Application Recovery Controller's zonal shifts.

use serde_json::{Value, json};

use super::account::{Account, zone_id};
use super::eks::cluster_arn;
use super::wire::{Refusal, Reply};

/// What is wrong with one zone.
#[derive(Clone, Debug, Default)]
pub struct ZoneTrouble {
    /// Whether its instances are cut off: new ones do not join, and nodes are silent.
    pub cut_off: bool,
    /// How DescribeInstances behaves.
    pub listings: Listings,
    /// Whether DescribeAvailabilityZones says `impaired`.
    pub declared: bool,
    /// Whether a zonal shift away from it is in force.
    pub shifted: bool,
}

/// What a zone's trouble does to DescribeInstances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listings {
    /// Nothing.
    #[default]
    Complete,
    /// A call fails unless it names only instances of other zones, as EC2's reference says.
    Fail,
    /// The zone's instances seem not to exist.
    Omit,
}

impl Account {
    /// What is wrong with a zone, to be read or changed.
    pub fn zone(&mut self, name: &str) -> &mut ZoneTrouble {
        self.zones.entry(name.to_owned()).or_default()
    }

    pub(super) fn listings(&self, zone: &str) -> Listings {
        self.zones.get(zone).map(|trouble| trouble.listings).unwrap_or_default()
    }
}

/// GetManagedResource, whose path ends with the resource's ARN.
pub(super) fn managed_resource(account: &Account, params: &Value) -> Reply {
    if !account.cluster.zonal_shift || params["arn"] != cluster_arn() {
        return Err(Refusal::new("ResourceNotFoundException", "The resource is not managed").with_status(404));
    }
    let now = jiff::Timestamp::now().as_second();
    let shifts = account.zones.iter().filter(|(_, trouble)| trouble.shifted).map(|(zone, _)| {
        json!({
            "appliedStatus": "APPLIED", "awayFrom": zone_id(zone), "zonalShiftId": "1", "comment": "",
            "resourceIdentifier": cluster_arn(), "startTime": now, "expiryTime": now + 3600,
        })
    });
    Ok(json!({"arn": cluster_arn(), "appliedWeights": {}, "zonalShifts": shifts.collect::<Vec<_>>(), "autoshifts": []}))
}
