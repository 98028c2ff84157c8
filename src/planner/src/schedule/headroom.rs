//! Headroom gives way to a pod that has no other place.

use super::{Demand, Scheduler, demands, turns::take_turns};

impl Scheduler<'_, '_, '_> {
    /// A spread may keep a pod off a node until this plan's launches have used up the limits. By then headroom may have
    /// taken the room. `start` is the checkpoint from before any was placed.
    pub(super) fn displace_headroom(&mut self, start: usize, left: &mut Vec<Demand>) {
        let (index, checkpoint) = (self.cluster.index, self.cluster.checkpoint());
        let is_spread = |it: &Demand| !index.classes[it.rules.class].spec.spreads.is_empty();
        let is_blocked = |it: &Demand| is_spread(it) && index.classes[it.rules.class].traits.headroom_of.is_none();
        if !left.iter().any(is_blocked) {
            return;
        }
        let hosts = self.cluster.seated_since(start).into_iter();
        let seats = hosts.flat_map(|host| self.cluster.guests(host).map(move |seat| (host, seat)));
        let mut held = Vec::from_iter(seats.filter(|(_, seat)| index.is_headroom(seat.member)));
        if held.is_empty() {
            return;
        }
        held.iter().for_each(|(host, seat)| self.cluster.lift(*host, seat.member));
        if !self.join_at_last(checkpoint, left, is_blocked) {
            return;
        }
        held.retain(|(host, seat)| {
            let fits = self.cluster.gate(&index.rules(index.members[seat.member].class, seat.level)).admits(*host);
            fits.then(|| self.cluster.seat(*host, *seat)).is_none()
        });
        let (displaced, others): (Vec<_>, Vec<_>) = std::mem::take(left)
            .into_iter()
            .partition(|it| held.iter().any(|(_, seat)| index.members[seat.member].class == it.rules.class));
        let members = displaced.into_iter().flat_map(|it| it.members).chain(held.iter().map(|(_, seat)| seat.member));
        let mut displaced = demands(index, members);
        take_turns(&mut displaced, |_, demand| self.join(demand));
        *left = others.into_iter().chain(displaced).filter(|it| !it.members.is_empty()).collect();
    }
}
