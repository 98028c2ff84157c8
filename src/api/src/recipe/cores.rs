//! `optimizeCpus`: shapes with fewer active vCPUs than their type has, and so with a cheaper Windows licence.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_model::{CapacityType, InstanceType, Market, Offering, Os, Price, Shape, catalogue};

use super::sizing::Sizing;

/// The shares of a type's vCPUs that may be left active, in eighths. Each is one more shape for the planner to weigh.
const SHARES: [u32; 4] = [2, 3, 4, 6];
/// Windows and the kubelet keep half a vCPU to themselves.
const FEWEST_VCPUS: u32 = 2;

/// Adds the smaller shapes of each Windows shape, and returns the vCPUs of each type that has got one.
pub(super) fn add_smaller(shapes: &mut Vec<Shape>, sizing: &Sizing, market: &Market) -> BTreeMap<String, u32> {
    let (mut smaller, mut full_vcpus) = (Vec::new(), BTreeMap::new());
    for shape in shapes.iter().filter(|shape| shape.platform.os == Os::Windows) {
        let InstanceType { name, vcpus, .. } = &*shape.instance_type;
        // The licence of a burstable type does not go by its vCPUs.
        let is_possible = |active| !name.starts_with('t') && catalogue::cores_for(name, active).is_some();
        let counts = SHARES.into_iter().filter(|share| vcpus * share % 8 == 0).map(|share| vcpus * share / 8);
        for active in counts.filter(|active| *active >= FEWEST_VCPUS && is_possible(*active)) {
            let Some(shape) = with_vcpus(shape, active, sizing, market) else { continue };
            smaller.push(shape);
            full_vcpus.insert(name.clone(), *vcpus);
        }
    }
    shapes.extend(smaller);
    full_vcpus
}

fn with_vcpus(full: &Shape, vcpus: u32, sizing: &Sizing, market: &Market) -> Option<Shape> {
    let instance_type = Arc::new(InstanceType { vcpus, ..InstanceType::clone(&full.instance_type) });
    let mut size = sizing.size(&instance_type).ok()?;
    // What is learnt of a type's CPU is that of its full size, and Windows reserves the same at every size.
    size.allocatable.cpu = size.capacity.cpu - (full.capacity.cpu - full.allocatable.cpu);
    let cheaper = |offering: &Offering| {
        let saving = market.licence_saving(&instance_type.name, &offering.zone, vcpus);
        (saving > Price::ZERO).then(|| Offering { price: offering.price - saving, ..offering.clone() })
    };
    // AWS names no such saving for spot instances.
    let on_demand = full.offerings.iter().filter(|offering| offering.capacity_type == CapacityType::OnDemand);
    let offerings: Arc<[Offering]> = on_demand.filter_map(cheaper).collect();
    (size.allocatable.cpu > 0 && !offerings.is_empty()).then(|| Shape {
        instance_type,
        capacity: size.capacity,
        allocatable: size.allocatable,
        offerings,
        ..full.clone()
    })
}
