//! What a pool's interfaces and tenancy ask of an instance type, and what they give its nodes.

use mullion_model::InstanceType;

use super::Recipe;

impl Recipe {
    /// Why a type cannot be launched as the pool is written, as a clause that follows the type's name.
    pub(super) fn check_hardware(&self, instance_type: &InstanceType) -> Result<(), &'static str> {
        let spec = &self.template.spec;
        let prefixes = spec.ip_prefix_count.unwrap_or(0).unsigned_abs();
        // EC2's count of network cards is not kept. A type with several has an EFA for each.
        let cards = instance_type.efa_interfaces.max(1);
        let mut places = spec.network_interfaces.iter().map(|it| (it.network_card_index, it.device_index));
        if places
            .any(|(card, device)| card.unsigned_abs() >= cards || device.unsigned_abs() >= instance_type.interfaces)
        {
            Err("has too few network cards or interfaces for the template's networkInterfaces")
        } else if self.efa_only_interfaces() > instance_type.efa_interfaces {
            Err("has too few EFA interfaces for the template's networkInterfaces")
        } else if instance_type.hypervisor == "xen" && (prefixes > 0 || spec.connection_tracking.is_some()) {
            Err("is not a Nitro type, which ipPrefixCount and connectionTracking need")
        } else if prefixes > 0 && prefixes >= instance_type.addresses_per_interface {
            Err("has too few addresses on an interface for the template's ipPrefixCount")
        } else if self.is_dedicated() && matches!(instance_type.family(), "t2" | "t3a" | "t4g") {
            Err("is not sold with dedicated tenancy")
        } else {
            Ok(())
        }
    }

    /// How many EFA interfaces the template gives every node.
    pub(super) fn efa_only_interfaces(&self) -> u32 {
        self.template.spec.network_interfaces.iter().filter(|it| it.is_efa_only()).count() as u32
    }
}
