//! Each pool's usual pod, and how many of those its nodes hold. As pods come and go, that says more about a node than how
//! well today's pods fit it.

use mullion_model::NodeState;

use crate::{
    cluster::{Cluster, Seat},
    vector::Vector,
};

/// A node that is short of another resource than the pool's scarcest gets the pods that need less of it.
const LENIENCY: f64 = 1.15;
/// The room that is left over on a full node, in usual pods.
const GAP: f64 = 0.7;

#[derive(Clone)]
pub(crate) struct Usage {
    /// What the pool's pods request, and how many they are.
    demand: Vector,
    pods: usize,
    /// Of CPU and memory, the one that they use more of.
    scarce: usize,
    /// How many usual pods its nodes hold.
    pub room: f64,
    /// Millionths of a dollar an hour.
    pub cost: i64,
}

impl Usage {
    /// That of each pool, and how many usual pods each existing node holds.
    pub fn survey(cluster: &Cluster) -> (Vec<Self>, Vec<f64>) {
        let (index, targets, zero) = (cluster.index, &cluster.index.targets, Vector::zero(cluster.index.axes.len()));
        let unused = Self { demand: zero.clone(), pods: 0, scarce: 0, room: 0.0, cost: 0 };
        let mut pools = vec![(unused, zero.clone()); targets.offers.pools.len()];
        let ours = |node: usize| targets.node_pools[node].filter(|_| targets.nodes[node].state != NodeState::Leaving);
        let is_workload = |seat: &&Seat| index.members[seat.member].pod.is_movable() && !index.is_headroom(seat.member);
        let mut nodes = Vec::new();
        for (id, pool) in (0..targets.nodes.len()).filter_map(|id| Some((id, ours(id)?))) {
            let ((usage, total), host, mut used) = (&mut pools[pool], &cluster.hosts[id], zero.clone());
            for seat in host.seats.iter().filter(is_workload) {
                used.add(&index.class_of(seat.member).need, 1);
                usage.pods += 1;
            }
            let mut room = used.clone();
            room.add(&host.room, host.open.into());
            usage.demand.add(&used, 1);
            total.add(&room, 1);
            usage.cost += targets.nodes[id].list_cost().micros();
            nodes.push((id, pool, room));
        }
        let with_scarce = |(usage, total): (Self, Vector)| {
            let share = |axis: usize| usage.demand[axis] as f64 / total[axis].max(1) as f64;
            Self { scarce: usize::from(share(1) > share(0)), ..usage }
        };
        let (mut pools, mut rooms) =
            (Vec::from_iter(pools.into_iter().map(with_scarce)), vec![0.0; targets.nodes.len()]);
        for (id, pool, room) in nodes {
            rooms[id] = pools[pool].holds(&room);
            pools[pool].room += rooms[id];
        }
        (pools, rooms)
    }

    /// How many usual pods fit in a node's room.
    pub fn holds(&self, room: &Vector) -> f64 {
        let fit = |axis: usize| {
            let leniency = if axis == self.scarce { 1.0 } else { LENIENCY };
            leniency * room[axis] as f64 * self.pods as f64 / self.demand[axis] as f64
        };
        let fewest = (0..room.len()).filter(|axis| self.demand[*axis] > 0).map(fit).reduce(f64::min);
        fewest.map_or(0.0, |fewest| (fewest - GAP).max(0.0))
    }

    /// So much CPU and memory, in usual pods.
    pub fn in_pods(&self, demand: [i64; 2]) -> f64 {
        demand[self.scarce] as f64 * self.pods as f64 / self.demand[self.scarce].max(1) as f64
    }

    /// What the pool pays for the room of a usual pod.
    pub fn unit_cost(&self) -> f64 {
        self.cost as f64 / self.room.max(1.0)
    }
}
