//! An On-Demand Capacity Reservation.

use super::account::Account;
use super::wire::Tags;

/// Capacity that is held for one type in one zone.
#[derive(Clone, Debug)]
pub struct CapacityReservation {
    /// Its id.
    pub id: String,
    /// Its type.
    pub instance_type: String,
    /// Its zone.
    pub zone: String,
    /// `Linux/UNIX` or `Windows`.
    pub platform: &'static str,
    /// How many instances it holds.
    pub total: usize,
    /// Whether it takes every instance that matches, and not only those that name it.
    pub open: bool,
    /// When it expires.
    pub ends: Option<jiff::Timestamp>,
    /// Its tags.
    pub tags: Tags,
}

impl CapacityReservation {
    /// Whether it has not expired.
    pub fn is_active(&self) -> bool {
        self.ends.is_none_or(|ends| jiff::Timestamp::now() < ends)
    }
}

impl Account {
    /// Makes a reservation for Linux that takes only the instances that name it.
    pub fn reserve(&mut self, instance_type: &str, zone: &str, total: usize) -> &mut CapacityReservation {
        let (id, last) = (self.new_id("cr"), self.reservations.len());
        let (instance_type, zone, platform) = (instance_type.to_owned(), zone.to_owned(), "Linux/UNIX");
        let (open, ends, tags) = (false, None, Tags::new());
        self.reservations.push(CapacityReservation { id, instance_type, zone, platform, total, open, ends, tags });
        &mut self.reservations[last]
    }

    /// How many more instances a reservation takes.
    pub(super) fn places_in(&self, reservation: &CapacityReservation) -> usize {
        let running = self.instances.iter().filter(|instance| instance.exists() && !instance.stopped);
        let taken = running.filter(|instance| instance.reservation.as_ref() == Some(&reservation.id)).count();
        if reservation.is_active() { reservation.total.saturating_sub(taken) } else { 0 }
    }
}
