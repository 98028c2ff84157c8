//! Keeping a Machine's successor from its fate.

use mullion_api::Machine;
use mullion_api::upkeep::Interruption;
use mullion_model::{CapacityType, SetAside, names};

use super::context::Context;
use crate::state::update::Update;
use crate::time::after;

/// Leaves a Machine's type and zone out of plans for a while.
pub(super) fn set_aside(machine: &Machine, capacity_type: CapacityType, why: &str, cx: &mut Context) {
    let [instance_type, zone] = [names::INSTANCE_TYPE, names::ZONE].map(|key| Some(machine.label(key).to_owned()));
    let offering = SetAside { instance_type, zone, capacity_type: Some(capacity_type), os: None, why: why.into() };
    cx.emit(Update::SetAside(offering, after(cx.now.time(), cx.settings.unavailable_offering_ttl)));
}

/// The same, if it is a spot Machine.
pub(super) fn avoid_spot_pool(machine: &Machine, why: Interruption, cx: &mut Context) {
    if machine.label(names::CAPACITY_TYPE) == CapacityType::Spot.as_str() {
        set_aside(machine, CapacityType::Spot, why.as_str(), cx);
    }
}
