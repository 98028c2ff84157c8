//! Commitments, capacity reservations and shapes with fewer vCPUs.

use std::sync::Arc;

use super::*;

/// Reserved Instances of one type.
pub fn instances(name: &str, count: u32, instance_type: &str) -> Commitment {
    Commitment::new(name, Requirements::for_nodes([one_of(INSTANCE_TYPE, &[instance_type])]), Prepaid::Instances(count))
}

/// A Savings Plan for one family.
pub fn spend(name: &str, dollars: &str, percent: u32, family: &str) -> Commitment {
    let rules = Requirements::for_nodes([one_of("karpenter.k8s.aws/instance-family", &[family])]);
    Commitment::new(name, rules, Prepaid::Spend { hourly: dollars.parse().unwrap(), discount: percent * 100 })
}

impl Cluster {
    pub fn commit(self, commitment: Commitment) -> Self {
        self.with(|snapshot| snapshot.commitments.push(commitment))
    }
}

impl PoolBuilder {
    /// Adds a reservation for the pool's system, and allows `reserved` beside on demand.
    pub fn reservation(self, id: &str, instance_type: &str, zone: &str, free: u32) -> Self {
        let reservation = Reservation::new(id, instance_type, zone, self.0.shapes[0].platform.os, free);
        self.capacity_types(&["reserved", "on-demand"]).with(|pool| pool.reservations.push(reservation))
    }

    /// Adds each Windows shape of four vCPUs or more with half of them, and half the licence.
    pub fn optimize_cpus(mut self) -> Self {
        let mut shapes = self.0.shapes.to_vec();
        for full in self.0.shapes.iter().filter(|it| it.platform.os == Os::Windows && it.instance_type.vcpus >= 4) {
            let (mut half, vcpus) = (full.clone(), full.instance_type.vcpus / 2);
            Arc::make_mut(&mut half.instance_type).vcpus = vcpus;
            half.capacity.cpu -= i64::from(vcpus) * 1000;
            half.allocatable.cpu -= i64::from(vcpus) * 1000;
            let saving = Price::from_micros(46_000) * vcpus.into();
            let on_demand = full.offerings.iter().filter(|it| it.capacity_type == CapacityType::OnDemand);
            half.offerings = on_demand.map(|it| Offering { price: it.price - saving, ..it.clone() }).collect();
            self.0.full_vcpus.insert(full.instance_type.name.clone(), full.instance_type.vcpus);
            shapes.push(half);
        }
        self.with(|pool| pool.shapes = shapes.into())
    }
}
