//! Describing capacity reservations, and launching into them.

use serde_json::json;

use super::filters::{Filters, named};
use super::fleet::Candidate;
use super::tag_set;
use crate::cloud::account::{ACCOUNT_ID, Account};
use crate::cloud::images::Image;
use crate::cloud::reservation::CapacityReservation;
use crate::cloud::wire::{Refusal, Reply, page, require};

const UNKNOWN_ID: &str = "InvalidCapacityReservationId.NotFound";

pub(super) fn describe(account: &Account, params: &serde_json::Value) -> Reply {
    const KNOWN: &[&str] = &["state", "owner-id", "instance-match-criteria"];
    let filters = Filters::read(params, KNOWN)?;
    let state = |it: &CapacityReservation| if it.is_active() { "active" } else { "expired" };
    let criteria = |it: &CapacityReservation| if it.open { "open" } else { "targeted" };
    let mut found = named(&account.reservations, &params["CapacityReservationId"], |it| &it.id, UNKNOWN_ID)?;
    found.retain(|it| filters.admit(KNOWN, &[state(it), ACCOUNT_ID, criteria(it)], &it.tags));
    let describe = |it: &CapacityReservation| {
        json!({
            "capacityReservationId": it.id,
            "ownerId": ACCOUNT_ID,
            "instanceType": it.instance_type,
            "instancePlatform": it.platform,
            "availabilityZone": it.zone,
            "tenancy": "default",
            "totalInstanceCount": it.total,
            "availableInstanceCount": account.places_in(it),
            "state": state(it),
            "endDate": it.ends.map(|ends| ends.to_string()),
            "endDateType": if it.ends.is_some() { "limited" } else { "unlimited" },
            "instanceMatchCriteria": criteria(it),
            "reservationType": "default",
            "tagSet": tag_set(&it.tags),
        })
    };
    let (entries, next) = page(found.into_iter().map(describe), params, 1000)?;
    Ok(json!({"capacityReservationSet": entries, "nextToken": next}))
}

/// The reservation that an instance would run in: the one that its template names, or else an open one with room.
pub(super) fn for_launch<'a>(account: &'a Account, candidate: &Candidate) -> Result<Option<&'a str>, Refusal> {
    let platform = if candidate.image.as_ref().is_some_and(Image::is_windows) { "Windows" } else { "Linux/UNIX" };
    let kind = (&candidate.instance_type.name, &candidate.subnet.zone, platform);
    let matches = |it: &CapacityReservation| !candidate.spot && kind == (&it.instance_type, &it.zone, it.platform);
    let target = &candidate.template.data["CapacityReservationSpecification"]["CapacityReservationTarget"];
    let Some(id) = target["CapacityReservationId"].as_str() else {
        let mut open = account.reservations.iter().filter(|it| it.open && matches(it) && account.places_in(it) > 0);
        return Ok(open.next().map(|it| it.id.as_str()));
    };
    let named = account.reservations.iter().find(|it| it.id == id);
    let named = named.ok_or_else(|| Refusal::new(UNKNOWN_ID, format!("The ID '{id}' does not exist")))?;
    require(matches(named), "InvalidParameterValue", "Capacity Reservation's attribute does not match the request")?;
    let message = "The requested reservation does not have sufficient compatible and available capacity";
    require(account.places_in(named) > 0, "ReservationCapacityExceeded", message)?;
    Ok(Some(&named.id))
}
