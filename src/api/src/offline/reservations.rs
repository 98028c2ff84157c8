//! The capacity reservations that a template's status shows. Only EC2 could tell more.

use mullion_model::Reservation;
use serde::Deserialize;

use crate::Recipe;
use crate::manifest::{Diagnostics, Document};
use crate::template::ReservationStatus;

#[derive(Deserialize)]
struct Resolved {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(default)]
    capacity_reservations: Vec<ReservationStatus>,
}

pub(super) fn selected(recipe: &Recipe, template: &Document, diagnostics: &mut Diagnostics) -> Vec<Reservation> {
    if recipe.template().spec.capacity_reservation_selector_terms.is_empty() {
        return Vec::new();
    }
    let Some(Resolved { status }) = template.peek() else {
        let message = "only EC2 knows which reservations these select, so none is planned on; \
            the template's status.capacityReservations, as read from a cluster, would tell";
        let warning =
            template.error("spec.capacityReservationSelectorTerms", message).into_warning("ReservationsNotKnown");
        if recipe.allows_reserved() && !diagnostics.warnings.contains(&warning) {
            diagnostics.push(warning);
        }
        return Vec::new();
    };
    status.capacity_reservations.iter().map(|it| it.to_model(recipe.blueprint().family().os())).collect()
}
