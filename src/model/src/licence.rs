//! What a node is billed as, and the part of its price that pays for Windows.

use std::borrow::Cow;

use crate::{CapacityType, InstanceType, Market, Node, Os, Price, TypeLabel, catalogue, names, quantity::part};

/// How managed node groups say `karpenter.sh/capacity-type`.
const EKS_CAPACITY_TYPE: &str = "eks.amazonaws.com/capacityType";

impl Node {
    /// A label that prices go by. A node that Mullion did not launch lacks most, so they are worked out from its type.
    pub fn billing_label(&self, key: &str) -> Option<Cow<'_, str>> {
        if key == names::CAPACITY_TYPE {
            return Some(self.capacity_type().as_str().into());
        }
        self.labels.get(key).map(|value| value.as_str().into()).or_else(|| {
            let (name, vcpus) = (self.labels.get(names::INSTANCE_TYPE)?.clone(), self.vcpus());
            let sketch = InstanceType { name, vcpus, ..InstanceType::default() };
            Some(TypeLabel::from_key(key)?.value(&sketch)?.into_owned().into())
        })
    }

    /// How its instance is paid for.
    pub fn capacity_type(&self) -> CapacityType {
        let mut values = [names::CAPACITY_TYPE, EKS_CAPACITY_TYPE].into_iter().filter_map(|key| self.labels.get(key));
        if values.any(|value| value.eq_ignore_ascii_case("spot")) { CapacityType::Spot } else { CapacityType::OnDemand }
    }

    /// Its operating system.
    pub fn os(&self) -> Os {
        self.labels.get(names::OS).and_then(|name| Os::from_name(name)).unwrap_or_default()
    }

    pub(crate) fn vcpus(&self) -> u32 {
        u32::try_from(self.capacity.cpu / 1000).unwrap_or(0)
    }
}

impl Market {
    /// The part of a type's Windows price that is its licence, with all its vCPUs active.
    ///
    /// It is AWS's list price for the licence, unless this market has Windows closer to Linux than that.
    pub fn licence(&self, instance_type: &str, zone: &str, capacity_type: CapacityType) -> Option<Price> {
        let price = |os| self.price(instance_type, os, zone, capacity_type);
        let listed = catalogue::windows_licence(instance_type, self.listing(instance_type)?.instance_type.vcpus);
        Some(listed.min(price(Os::Windows)? - price(Os::Linux).unwrap_or_default()).max(Price::ZERO))
    }

    /// What an on-demand Windows instance costs less with only so many vCPUs active.
    pub fn licence_saving(&self, instance_type: &str, zone: &str, active: u32) -> Price {
        let all = self.listing(instance_type).map_or(0, |listing| listing.instance_type.vcpus);
        let licence = self.licence(instance_type, zone, CapacityType::OnDemand).unwrap_or_default();
        Price::from_micros(part(licence.micros(), all.saturating_sub(active).into(), all.into()))
    }

    /// The part of a node's price that is its licence.
    pub fn licence_of(&self, node: &Node) -> Price {
        let (Os::Windows, Some(price)) = (node.os(), node.price) else { return Price::ZERO };
        let label = |key| node.labels.get(key).map_or("", String::as_str);
        let (instance_type, zone) = (label(names::INSTANCE_TYPE), label(names::ZONE));
        let saving = label(names::ACTIVE_VCPUS).parse().map(|active| self.licence_saving(instance_type, zone, active));
        let licence = self.licence(instance_type, zone, node.capacity_type()).map(|it| it - saving.unwrap_or_default());
        licence.unwrap_or_else(|| catalogue::windows_licence(instance_type, node.vcpus())).min(price).max(Price::ZERO)
    }
}
