//! The network interfaces that pods can ask for: EFA, and branch interfaces for their own security groups.

use crate::{InstanceType, Os, Shape, names};

impl InstanceType {
    /// An estimate of how many pods with their own security groups a node can run. It is 0 without ENI trunking.
    ///
    /// No EC2 call gives this figure. In the VPC resource controller's table a type has a total that goes by its
    /// size, less its ordinary interfaces. Outside the c, m and r families the totals vary, so the low ones are used.
    pub fn branch_interfaces(&self) -> u32 {
        let (family, category) = (self.family(), self.category_and_generation().map(|(category, _)| category));
        if self.hypervisor == "xen" || category == Some("t") || self.name == "i4i.large" {
            return 0;
        }
        let is_usual = matches!(category, Some("a" | "c" | "m" | "r")) && !family.ends_with("-flex");
        let [usual, low] = match self.vcpus {
            _ if family == "g4ad" => [14, 14],
            ..=1 => [6, 6],
            2..=3 => [12, 7],
            4..=7 => [22, 8],
            8..=15 => [42, 21],
            16..=31 => [62, 42],
            32..=63 => [62, 62],
            _ => [122_u32, 122],
        };
        if is_usual { usual } else { low }.saturating_sub(self.interfaces)
    }
}

impl Shape {
    /// The resources that a shape lists only once [`Shape::add_interfaces`] is called. Few clusters use them.
    pub const INTERFACES: [&str; 2] = [names::EFA, names::POD_ENI];

    /// Lists what the type has of one of the [`Shape::INTERFACES`], unless a declared or learnt figure is there already.
    pub fn add_interfaces(&mut self, resource: &str) {
        let count = match resource {
            names::EFA => self.instance_type.efa_interfaces,
            names::POD_ENI => self.instance_type.branch_interfaces(),
            _ => return,
        };
        if self.platform.os == Os::Linux && self.allocatable.get(resource) == 0 {
            self.capacity.set(resource, count.into());
            self.allocatable.set(resource, count.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue;

    #[test]
    fn branch_interfaces_agree_with_the_vpc_resource_controller() {
        let types = catalogue::instance_types();
        for (name, published) in [
            ("m5.large", 9),
            ("c5.xlarge", 18),
            ("c5a.2xlarge", 38),
            ("m5.12xlarge", 54),
            ("c5.18xlarge", 107),
            ("g5.xlarge", 4),
            ("g5.4xlarge", 34),
            ("g4ad.8xlarge", 10),
            ("i4i.large", 0),
            ("m4.large", 0),
            ("t3.large", 0),
        ] {
            let found = types.iter().find(|it| it.name == name).unwrap();
            assert_eq!(found.branch_interfaces(), published, "{name}");
        }
    }
}
