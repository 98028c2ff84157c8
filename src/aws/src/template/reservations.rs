//! Capacity reservations, by selector. Their free places change with every launch, so nothing here is cached.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{CapacityReservation, CapacityReservationTenancy, CapacityReservationType};
use jiff::Timestamp;
use mullion_api::NodeTemplateSpec;
use mullion_api::template::ReservationTerm;
use mullion_model::{Os, Reservation};
use mullion_reconcile::cloud::{CloudError, Reservations};

use super::selector::tag_filters;
use crate::AwsCloud;
use crate::sdk::{Tolerate, filter, timestamp};

const UNKNOWN_ID: &[&str] = &["InvalidCapacityReservationId.NotFound", "InvalidCapacityReservationId.Malformed"];

impl AwsCloud {
    pub(crate) async fn selected_reservations(&self, spec: &NodeTemplateSpec) -> Result<Reservations, CloudError> {
        let (mut found, mut by_id) = (Reservations::default(), BTreeMap::new());
        found.counted_at = Timestamp::now();
        for term in &spec.capacity_reservation_selector_terms {
            let listed = self.describe_reservations(term).await.tolerate(UNKNOWN_ID)?.unwrap_or_default();
            found.unusable.extend(term.id.iter().filter(|_| listed.is_empty()).map(|id| format!("{id} is not active")));
            by_id.extend(listed.into_iter().filter_map(|it| Some((it.capacity_reservation_id.clone()?, it))));
        }
        let os = if spec.is_windows() { Os::Windows } else { Os::Linux };
        for (id, listed) in by_id {
            match usable(&id, &listed, os) {
                Ok(reservation) => found.usable.push(reservation),
                Err(why) => found.unusable.push(format!("{id} {why}")),
            }
        }
        Ok(found)
    }

    async fn describe_reservations(&self, term: &ReservationTerm) -> Result<Vec<CapacityReservation>, CloudError> {
        let selector = term.selector();
        let owner = term.owner_id.as_ref().map(|id| filter("owner-id", [id]));
        let criteria = term.instance_match_criteria.map(|it| filter("instance-match-criteria", [it.as_str()]));
        let filters =
            [filter("state", ["active"])].into_iter().chain(owner).chain(criteria).chain(tag_filters(&selector));
        let request = self.sdk.ec2.describe_capacity_reservations().set_filters(Some(filters.collect()));
        let request =
            if let Some(id) = &term.id { request.capacity_reservation_ids(id) } else { request.max_results(1000) };
        let mut found = Vec::new();
        let pages = self.sdk.pages("ec2:DescribeCapacityReservations", request.into_paginator().send(), |page| {
            found.extend(page.capacity_reservations.into_iter().flatten());
        });
        pages.await?;
        Ok(found)
    }
}

/// The reservation, or why a node of this operating system cannot be launched into it.
fn usable(id: &str, listed: &CapacityReservation, os: Os) -> Result<Reservation, String> {
    let wanted = if os == Os::Windows { "Windows" } else { "Linux/UNIX" };
    let platform = listed.instance_platform().map_or("", |platform| platform.as_str());
    if platform != wanted {
        return Err(format!("is for {platform}, not {wanted}"));
    }
    if listed.reservation_type().is_some_and(|kind| *kind != CapacityReservationType::Default) {
        return Err("is a Capacity Block, which is not supported".to_owned());
    }
    if listed.tenancy().is_some_and(|tenancy| *tenancy != CapacityReservationTenancy::Default) {
        return Err("is for dedicated instances".to_owned());
    }
    if listed.placement_group_arn().is_some() {
        return Err("is in a placement group".to_owned());
    }
    let (instance_type, zone) = listed.instance_type().zip(listed.availability_zone()).ok_or("has no type or zone")?;
    let free = listed.available_instance_count().unwrap_or(0).max(0).unsigned_abs();
    let mut reservation = Reservation::new(id, instance_type, zone, os, free);
    reservation.ends = listed.end_date().map(timestamp);
    Ok(reservation)
}
