//! Headroom gives way to what has no other place.

use super::{Demand, Scheduler, demands, turns::take_turns, waiting};

impl Scheduler<'_, '_, '_> {
    /// Headroom is placed together with the pods, so it may take a subnet's last address, or the room that a spread
    /// opens to a pod only later. `start` is the checkpoint from before any was placed.
    pub(super) fn displace_headroom(&mut self, start: usize, left: &mut Vec<Demand>) {
        let index = self.cluster.index;
        let is_headroom = |demand: &Demand| index.classes[demand.rules.class].traits.headroom_of.is_some();
        if left.is_empty() || index.classes.iter().all(|class| class.traits.headroom_of.is_none()) {
            return;
        }
        if let Some(fewer) = self.place_ahead_of_headroom(start, left.clone(), |demand| !is_headroom(demand)) {
            *left = fewer;
        }
        // Other headroom goes first only if what it displaces finds another place.
        let checkpoint = self.cluster.checkpoint();
        match self.place_ahead_of_headroom(start, left.clone(), is_headroom) {
            Some(fewer) if waiting(&fewer) < waiting(left) => *left = fewer,
            _ => self.cluster.undo(checkpoint),
        }
    }

    /// Returns what is left afterwards, or `None` if nothing has changed.
    fn place_ahead_of_headroom(
        &mut self,
        start: usize,
        mut left: Vec<Demand>,
        is_chosen: impl Fn(&Demand) -> bool,
    ) -> Option<Vec<Demand>> {
        let (index, checkpoint) = (self.cluster.index, self.cluster.checkpoint());
        let hosts = self.cluster.seated_since(start).into_iter();
        let seats = hosts.flat_map(|host| self.cluster.guests(host).map(move |seat| (host, seat)));
        let mut held = Vec::from_iter(seats.filter(|(_, seat)| index.is_headroom(seat.member)));
        held.iter().for_each(|(host, seat)| self.cluster.lift(*host, seat.member));
        if held.is_empty() || !self.join_at_last(checkpoint, &mut left, is_chosen) {
            return None;
        }
        held.retain(|(host, seat)| {
            let fits = self.cluster.gate(&index.rules(index.members[seat.member].class, seat.level)).admits(*host);
            fits.then(|| self.cluster.seat(*host, *seat)).is_none()
        });
        for &(host, _) in &held {
            if self.cluster.offer(host).is_some() && self.cluster.hosts[host].present {
                self.cluster.refit(host, None, self.thrift);
            }
        }
        let is_displaced =
            |it: &mut Demand| held.iter().any(|(_, seat)| index.members[seat.member].class == it.rules.class);
        let members = Vec::from_iter(left.extract_if(.., is_displaced).flat_map(|it| it.members));
        let mut displaced = demands(index, members.into_iter().chain(held.iter().map(|(_, seat)| seat.member)));
        take_turns(&mut displaced, |_, demand| self.join(demand));
        left.extend(self.launch_for(displaced));
        left.retain(|demand| !demand.members.is_empty());
        Some(left)
    }
}
