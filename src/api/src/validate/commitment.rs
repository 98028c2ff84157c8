//! The rules for a Commitment.

use mullion_model::{CapacityType, Price, names};

use super::{Faults, syntax};
use crate::{Commitment, Fault};

impl Commitment {
    /// Everything that is wrong with it.
    pub fn validate(&self) -> Vec<Fault> {
        let (mut faults, spec) = (Faults::default(), &self.spec);
        faults.check("metadata.name", syntax::object_name(self.metadata.name.as_deref(), 253));
        faults.at_most("spec.requirements", &spec.requirements, 100);
        faults.node_selection("spec", &spec.requirements);
        for (index, rule) in spec.requirements.iter().enumerate().filter(|(_, rule)| rule.key == names::CAPACITY_TYPE) {
            let is_on_demand = rule.to_model().operator.allows(Some(CapacityType::OnDemand.as_str()));
            let message = "rules out on-demand nodes, and a commitment applies to no others";
            faults.unless(is_on_demand, format!("spec.requirements[{index}]"), message);
        }
        match (spec.instances.is_some(), spec.usd_per_hour.is_some(), spec.discount_percent.is_some()) {
            (true, true, _) => faults.add("spec.usdPerHour", "cannot be given together with instances"),
            (true, false, true) => faults.add("spec.discountPercent", "is only for usdPerHour"),
            (false, true, false) => faults.add("spec.discountPercent", "is required with usdPerHour"),
            (false, false, _) => faults.add("spec", "needs either instances, or usdPerHour with discountPercent"),
            _ => {}
        }
        faults.within("spec.instances", spec.instances, 1, 1_000_000);
        faults.check("spec.usdPerHour", spec.hourly().map(drop));
        faults.unless(spec.hourly() != Ok(Some(Price::ZERO)), "spec.usdPerHour", "must be more than 0");
        faults.check("spec.discountPercent", spec.discount().map(drop));
        faults.check("spec.endTime", spec.end().map(drop));
        faults.0
    }
}
