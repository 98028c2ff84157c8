//! The capacity reservations that a template selects.

use jiff::Timestamp;
use mullion_model::Reservation;

/// The code of a [`SetAside`](super::SetAside) that is about capacity reservations, and not about on-demand instances.
pub const RESERVATION_UNAVAILABLE: &str = "ReservationCapacityExceeded";

/// What EC2 has said of a template's capacity reservations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservations {
    /// Those that are active, and that its nodes can run in.
    pub usable: Vec<Reservation>,
    /// For each of the others, a sentence that says why not.
    pub unusable: Vec<String>,
    /// When their free places were counted. Later launches have yet to be taken off.
    pub counted_at: Timestamp,
}
