//! Only new nodes are reserved for moved pods. Among the others kube-scheduler prefers the emptiest, so it may miss a
//! tight fit that the planner has found, and the pods that are left over would get extra nodes.

use std::cmp::Reverse;

use super::{Move, Pass};
use crate::{cluster::Seat, output::assignments};

/// So many of the emptiest nodes are tried, beside those of the plan.
const EMPTIEST: usize = 64;

impl Pass<'_, '_, '_> {
    /// Places the pods of an applied move as kube-scheduler would, largest first as a drain evicts them. If one is left
    /// over, names it; the move must then be undone.
    pub(super) fn scatter(&mut self, chosen: &mut Move) -> Option<String> {
        let index = self.cluster.index;
        let is_moved = |seat: &Seat| chosen.evicts(index, seat.member);
        let seats = chosen.received.iter().flat_map(|host| self.cluster.guests(*host).map(|seat| (*host, seat)));
        let mut moved: Vec<_> = seats.filter(|(_, seat)| is_moved(seat)).collect();
        // Rules on other pods, and preferences, count for more than emptiness.
        moved.retain(|(_, seat)| {
            let class = index.class_of(seat.member);
            class.checks.is_empty() && class.spec.preferences.is_empty()
        });
        moved.sort_by_key(|(_, seat)| Reverse(&index.class_of(seat.member).need));
        moved.iter().for_each(|(host, seat)| self.cluster.lift(*host, seat.member));

        let emptiest = self.destinations.iter().rev().filter(|host| self.cluster.hosts[**host].present).take(EMPTIEST);
        let hosts: Vec<usize> = emptiest.chain(&chosen.received).chain(&chosen.launched).copied().collect();
        let left = moved.into_iter().find(|(_, seat)| {
            let rules = index.required_rules(index.members[seat.member].class);
            let gate = self.cluster.gate(&rules);
            let best =
                hosts.iter().filter(|host| gate.admits(**host)).max_by_key(|host| self.emptiness(**host)).copied();
            drop(gate);
            best.inspect(|host| self.cluster.seat(*host, *seat)).is_none()
        });
        let mut received = self.cluster.seated_since(chosen.checkpoint);
        received
            .retain(|host| self.cluster.offer(*host).is_none() && self.cluster.guests(*host).any(|it| is_moved(&it)));
        let was_here = |member: usize| chosen.evicts(index, member);
        (chosen.assigned, chosen.received) = (assignments(self.cluster, received.iter().copied(), was_here), received);
        left.map(|(_, seat)| {
            format!("kube-scheduler would probably leave no room for pod {}", index.members[seat.member].pod.id())
        })
    }

    /// In thousandths, the sum of the free shares of a node's CPU and memory. A new node comes last.
    fn emptiness(&self, host: usize) -> i128 {
        let Some(node) = self.cluster.index.targets.nodes.get(host) else { return -1 };
        let (room, have) = (&self.cluster.hosts[host].room, [node.allocatable.cpu, node.allocatable.memory]);
        (0..2).map(|axis| 1000 * i128::from(room[axis].max(0)) / i128::from(have[axis].max(1))).sum()
    }
}
