//! A Provisioner and its template, reduced to the nodes that they can launch.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use crate::{
    Allowance, CapacityType, DisruptionPolicy, Headroom, InstanceType, Labels, Offering, Os, Platform, Price,
    PriceRule, Requirements, Reservation, Resources, ScheduledRoom, Taint, TypeLabel, WarmPool, Zone, names,
};

/// The nodes that one Provisioner can launch, and its rules for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    /// The Provisioner's name.
    pub name: String,
    /// Heavier pools are tried first.
    pub weight: u32,
    /// Labels of every node, the pool-name labels among them. Well-known ones act as requirements too.
    pub labels: Labels,
    /// What its nodes must be. A custom key here becomes a label, with a value that suits the node's pods.
    pub requirements: Requirements,
    /// For some labels, how many distinct values a launch must be able to choose from.
    pub min_values: BTreeMap<String, usize>,
    /// What happens when `min_values` cannot be met.
    pub min_values_policy: MinValuesPolicy,
    /// What it may buy for its pods' preferences.
    pub preference_policy: PreferencePolicy,
    /// Taints of every node.
    pub taints: Vec<Taint>,
    /// Taints that an agent removes once the node is set up. Pods need not tolerate them.
    pub startup_taints: Vec<Taint>,
    /// The number of nodes of a static pool, which pending pods and consolidation do not change.
    pub replicas: Option<u32>,
    /// The most that its nodes may add up to.
    pub limits: Limits,
    /// The region of its nodes.
    pub region: String,
    /// Where it can launch. A zone without a subnet is not used.
    pub subnets: Vec<Subnet>,
    /// What it can launch. The planner applies `requirements` again, so a superset does no harm.
    pub shapes: Arc<[Shape]>,
    /// Types that its requirements allow and that cannot be used.
    pub excluded: Arc<[Excluded]>,
    /// The types whose memory real nodes have reported. That of the others is an estimate.
    pub measured_types: Vec<String>,
    /// Offerings to avoid for now.
    pub set_aside: Vec<SetAside>,
    /// Why it must launch nothing at present, such as a template that is not ready.
    pub not_ready: Option<String>,
    /// When its nodes may be removed.
    pub disruption: DisruptionPolicy,
    /// Room to keep free.
    pub headroom: Vec<Headroom>,
    /// More of it, for certain times.
    pub scheduled_headroom: Vec<ScheduledRoom>,
    /// The instances to keep stopped.
    pub warm_pool: Option<WarmPool>,
    /// The capacity reservations that it may launch into.
    pub reservations: Vec<Reservation>,
    /// The vCPUs of each type that also has shapes with fewer of them active.
    pub full_vcpus: BTreeMap<String, u32>,
    /// The rules that the prices of its shapes have been through, and that those of its nodes must go through.
    pub price_rules: Vec<PriceRule>,
}

/// What a pool does for a pod that leaves fewer choices than `minValues` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MinValuesPolicy {
    /// It launches nothing.
    #[default]
    Strict,
    /// It launches with the choices that there are.
    BestEffort,
}

/// What a pool may buy for preferred affinities and `ScheduleAnyway` spreads, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum PreferencePolicy {
    /// Any number of nodes.
    #[default]
    Respect,
    /// At most three nodes for a workload.
    Limited,
    /// Nothing.
    Ignore,
}

/// Caps on the summed capacity of a pool's nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// By resource name, in the units of [`Resources`]. Zero is a real limit.
    pub resources: BTreeMap<String, i64>,
    /// The number of nodes.
    pub nodes: Option<u32>,
    /// How many replacements may exist above these caps, until the nodes that they replace have gone.
    pub surge: Option<Allowance>,
}

/// A place to launch. Pools that name the same id share its addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    /// Its id. Offline there is one subnet per zone, with an empty id.
    pub id: String,
    /// Its zone.
    pub zone: Zone,
    /// Its free addresses as EC2 last gave them, or `None` if unknown. The planner deducts booting nodes.
    pub free_addresses: Option<u32>,
}

/// One instance type running one image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The type.
    pub instance_type: Arc<InstanceType>,
    /// What the image runs.
    pub platform: Platform,
    /// What the node will report as its capacity. Limits count this.
    pub capacity: Resources,
    /// What pods can use, DaemonSet pods included.
    pub allocatable: Resources,
    /// How many EBS volumes pods can attach.
    pub volume_limit: u32,
    /// Whether pod addresses leave the subnet in prefixes of 16, and not one by one.
    pub prefix_delegation: bool,
    /// What its disks cost.
    pub disk_price: Price,
    /// Where and how it is sold, priced for its operating system.
    pub offerings: Arc<[Offering]>,
}

/// A type that a pool cannot use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excluded {
    /// The type.
    pub instance_type: Arc<InstanceType>,
    /// Completes a sentence that starts with the type's name: "has no Windows price".
    pub why: Cow<'static, str>,
}

/// Offerings that recently failed. A field that is `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetAside {
    /// The type's name.
    pub instance_type: Option<String>,
    /// The zone's name.
    pub zone: Option<String>,
    /// On demand or spot.
    pub capacity_type: Option<CapacityType>,
    /// The operating system.
    pub os: Option<Os>,
    /// What went wrong, such as `InsufficientInstanceCapacity`.
    pub why: String,
}

impl SetAside {
    /// Whether it applies to this offering of this shape.
    pub fn covers(&self, shape: &Shape, offering: &Offering) -> bool {
        self.instance_type.as_ref().is_none_or(|name| *name == shape.instance_type.name)
            && self.zone.as_deref().is_none_or(|zone| zone == &*offering.zone)
            && self.capacity_type.is_none_or(|capacity_type| capacity_type == offering.capacity_type)
            && self.os.is_none_or(|os| os == shape.platform.os)
    }
}

impl Pool {
    /// The labels of a node of this shape, but for its host name and the custom labels that its pods decide.
    pub fn node_labels(&self, shape: &Shape, zone: &Zone, capacity_type: CapacityType) -> Labels {
        use crate::names::*;
        let (pods, active) = (shape.capacity.pods.to_string(), self.active_vcpus(shape).map(|it| it.to_string()));
        let placed = [
            (OS, Some(shape.platform.os.as_str())),
            (WINDOWS_BUILD, shape.platform.windows_build.as_deref()),
            (INSTANCE_PODS, Some(pods.as_str())),
            (REGION, Some(self.region.as_str())),
            (ZONE, Some(&*zone.name)),
            (ZONE_ID, zone.id.as_deref()),
            (CAPACITY_TYPE, Some(capacity_type.as_str())),
            (ACTIVE_VCPUS, active.as_deref()),
            (TENANCY, Some(self.requirements.tenancy())),
        ];
        let placed = placed.into_iter().filter_map(|(key, value)| Some((key, Cow::Borrowed(value?))));
        let known = shape.instance_type.labels().chain(placed).map(|(key, value)| (key.to_owned(), value.into_owned()));
        self.labels.clone().into_iter().chain(known).collect()
    }

    /// One of those labels, for a node that is launched as this offering.
    pub fn label<'p>(&'p self, shape: &'p Shape, offering: &'p Offering, key: &str) -> Option<Cow<'p, str>> {
        let zone = || self.subnets.iter().map(|subnet| &subnet.zone).find(|zone| zone.name == offering.zone);
        let value = match key {
            names::OS => shape.platform.os.as_str(),
            names::WINDOWS_BUILD => shape.platform.windows_build.as_deref()?,
            names::REGION => &self.region,
            names::ZONE => &offering.zone,
            names::ZONE_ID => zone()?.id.as_deref()?,
            names::TENANCY => self.requirements.tenancy(),
            names::CAPACITY_TYPE => offering.capacity_type.as_str(),
            names::INSTANCE_PODS => return Some(shape.capacity.pods.to_string().into()),
            names::ACTIVE_VCPUS => return Some(self.active_vcpus(shape)?.to_string().into()),
            _ => match TypeLabel::from_key(key) {
                Some(label) => return label.value(&shape.instance_type),
                None => self.labels.get(key)?,
            },
        };
        Some(value.into())
    }

    /// How many vCPUs one of its shapes has, if that is fewer than its type has.
    pub fn active_vcpus(&self, shape: &Shape) -> Option<u32> {
        let InstanceType { name, vcpus, .. } = &*shape.instance_type;
        (vcpus < self.full_vcpus.get(name)?).then_some(*vcpus)
    }

    /// Its shape for a node with these labels.
    pub fn shape_of(&self, labels: &Labels) -> Option<&Shape> {
        let label = |key| labels.get(key).map(String::as_str);
        let (name, active) = (label(names::INSTANCE_TYPE)?, label(names::ACTIVE_VCPUS).and_then(|it| it.parse().ok()));
        let sized = self.shapes.iter().filter(|it| it.instance_type.name == name && self.active_vcpus(it) == active);
        sized.min_by_key(|shape| shape.platform.windows_build.as_deref() != label(names::WINDOWS_BUILD))
    }

    /// Whether a node of this shape can run in the reservation.
    pub fn fits_reservation(&self, shape: &Shape, reservation: &Reservation) -> bool {
        (&shape.instance_type.name, shape.platform.os) == (&reservation.instance_type, reservation.os)
            && self.active_vcpus(shape).is_none()
    }
}
