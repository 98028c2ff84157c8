//! Pools: on demand in three zones, unless told otherwise.

use std::collections::BTreeSet;

use super::{types::shape, *};

const USUAL: [&str; 7] = ["c5.large", "m5.large", "r5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge", "m5.8xlarge"];

#[derive(Clone)]
pub struct PoolBuilder(pub Pool);

pub fn linux() -> PoolBuilder {
    pool("linux", &[Platform::default()])
}

pub fn windows() -> PoolBuilder {
    windows_of(&[WS2022])
}

pub fn windows_of(builds: &[&str]) -> PoolBuilder {
    let platform = |build: &&str| Platform { os: Os::Windows, windows_build: Some((*build).into()) };
    pool("windows", &Vec::from_iter(builds.iter().map(platform)))
}

fn pool(name: &str, platforms: &[Platform]) -> PoolBuilder {
    let subnet = |(index, zone): (usize, &str)| Subnet {
        id: format!("subnet-{}", &zone[zone.len() - 1..]),
        zone: Zone { name: zone.into(), id: Some(format!("use1-az{}", index + 1).into()) },
        free_addresses: None,
    };
    let pool = Pool {
        region: "us-east-1".into(),
        subnets: [A, B, C].into_iter().enumerate().map(subnet).collect(),
        shapes: platforms.iter().flat_map(|platform| USUAL.map(|name| shape(name, platform))).collect(),
        ..Pool::default()
    };
    PoolBuilder(pool).named(name).capacity_types(&["on-demand"])
}

impl PoolBuilder {
    pub fn with(mut self, change: impl FnOnce(&mut Pool)) -> Self {
        change(&mut self.0);
        self
    }

    pub fn named(self, name: &str) -> Self {
        self.label(PROVISIONER, name).with(|pool| pool.name = name.into())
    }

    pub fn weight(self, weight: u32) -> Self {
        self.with(|pool| pool.weight = weight)
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(|pool| drop(pool.labels.insert(key.into(), value.into())))
    }

    pub fn require(self, rule: Requirement) -> Self {
        self.with(|pool| pool.requirements = and(&pool.requirements, rule))
    }

    pub fn capacity_types(self, values: &[&str]) -> Self {
        let others = self.0.requirements.iter().filter(|rule| rule.key != CAPACITY_TYPE).cloned().collect();
        self.with(|pool| pool.requirements = others).require(one_of(CAPACITY_TYPE, values))
    }

    pub fn zones(self, zones: &[&str]) -> Self {
        self.require(one_of(ZONE, zones))
    }

    pub fn types(self, names: &[&str]) -> Self {
        let platforms: BTreeSet<_> = self.0.shapes.iter().map(|shape| shape.platform.clone()).collect();
        let shapes = platforms.iter().flat_map(|platform| names.iter().map(|name| shape(name, platform))).collect();
        self.with(|pool| pool.shapes = shapes)
    }

    pub fn shapes(self, change: impl FnMut(&mut Shape)) -> Self {
        let mut shapes = self.0.shapes.to_vec();
        shapes.iter_mut().for_each(change);
        self.with(|pool| pool.shapes = shapes.into())
    }

    pub fn prefix_delegation(self) -> Self {
        self.shapes(|shape| {
            if shape.instance_type.hypervisor == "nitro" {
                shape.prefix_delegation = true;
                shape.capacity.addresses *= 16;
                shape.allocatable.addresses *= 16;
            }
        })
    }

    pub fn exclude(self, name: &str, why: &'static str) -> Self {
        let excluded = Excluded { instance_type: shape(name, &Platform::default()).instance_type, why: why.into() };
        self.with(|pool| pool.excluded = pool.excluded.iter().cloned().chain([excluded]).collect())
    }

    pub fn taint(self, key: &str) -> Self {
        self.with(|pool| pool.taints.push(taint(key, Effect::NoSchedule)))
    }

    pub fn limit(self, resource: &str, amount: i64) -> Self {
        self.with(|pool| pool.limits.resources.extend([(resource.to_owned(), amount)]))
    }

    pub fn min_values(self, key: &str, count: usize) -> Self {
        self.with(|pool| pool.min_values.extend([(key.to_owned(), count)]))
    }

    pub fn best_effort(self) -> Self {
        self.with(|pool| pool.min_values_policy = MinValuesPolicy::BestEffort)
    }

    pub fn preferences(self, policy: PreferencePolicy) -> Self {
        self.with(|pool| pool.preference_policy = policy)
    }

    /// The free addresses of the subnets in zones a, b and c.
    pub fn addresses(mut self, free: [u32; 3]) -> Self {
        self.0.subnets.iter_mut().zip(free).for_each(|(subnet, free)| subnet.free_addresses = Some(free));
        self
    }

    pub fn set_aside(self, instance_type: Option<&str>, zone: Option<&str>, capacity: Option<CapacityType>) -> Self {
        let (instance_type, zone) = (instance_type.map(String::from), zone.map(String::from));
        let why = "InsufficientInstanceCapacity".into();
        self.with(|pool| pool.set_aside.push(SetAside { instance_type, zone, capacity_type: capacity, os: None, why }))
    }

    pub fn consolidating(self) -> Self {
        let os = self.0.shapes[0].platform.os;
        self.with(|pool| pool.disruption.consolidation = Some(Consolidation::default_for(os)))
    }

    pub fn expiring_after(self, minutes: i64) -> Self {
        self.with(|pool| pool.disruption.expire_after = Some(super::minutes(minutes)))
    }

    pub fn empty_after(self, minutes: i64) -> Self {
        self.with(|pool| pool.disruption.empty_after = Some(super::minutes(minutes)))
    }

    pub fn budget(self, allowance: Allowance) -> Self {
        self.with(|pool| pool.disruption.budgets.push(Budget { allowance, ..Budget::default() }))
    }

    pub fn headroom(self, count: u32, cpu: i64) -> Self {
        let requests = Resources { cpu, memory: 128 * MI, ..Resources::default() };
        let spec = PodSpec { requests, ..PodSpec::default() }.into();
        self.with(|pool| pool.headroom.push(Headroom { count, spec }))
    }
}
