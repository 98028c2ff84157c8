//! Amounts of named resources.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::{Quantity, names};

/// What a pod asks for or a node offers. CPU is in thousandths of a core, everything else in whole units.
///
/// An absent resource is zero. Arithmetic saturates. It serialises as a Kubernetes resource list.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources {
    /// Thousandths of a core.
    pub cpu: i64,
    /// Bytes.
    pub memory: i64,
    /// Pod slots. A pod's requests include its own.
    pub pods: i64,
    /// Bytes of local disk.
    pub ephemeral_storage: i64,
    /// Windows pod addresses, [`names::POD_ADDRESS`].
    pub addresses: i64,
    /// Everything else, by name. Use [`Resources::set`], which keeps zeros out.
    pub extended: BTreeMap<String, i64>,
}

impl Resources {
    /// The amount that a quantity stands for in the unit of this resource.
    pub fn amount(name: &str, quantity: Quantity) -> i64 {
        if name == names::CPU { quantity.millis() } else { quantity.units() }
    }

    /// An amount of a resource as Kubernetes would write it.
    pub fn format(name: &str, amount: i64) -> String {
        match name {
            names::CPU if amount % 1000 == 0 => (amount / 1000).to_string(),
            names::CPU => format!("{amount}m"),
            names::MEMORY | names::EPHEMERAL_STORAGE => Quantity::from_units(amount).to_string(),
            _ if name.starts_with(names::HUGE_PAGES) => Quantity::from_units(amount).to_string(),
            _ => amount.to_string(),
        }
    }

    /// The amount of one resource.
    pub fn get(&self, name: &str) -> i64 {
        match name {
            names::CPU => self.cpu,
            names::MEMORY => self.memory,
            names::PODS => self.pods,
            names::EPHEMERAL_STORAGE => self.ephemeral_storage,
            names::POD_ADDRESS => self.addresses,
            _ => self.extended.get(name).copied().unwrap_or(0),
        }
    }

    /// Replaces the amount of one resource.
    pub fn set(&mut self, name: &str, amount: i64) {
        match name {
            names::CPU => self.cpu = amount,
            names::MEMORY => self.memory = amount,
            names::PODS => self.pods = amount,
            names::EPHEMERAL_STORAGE => self.ephemeral_storage = amount,
            names::POD_ADDRESS => self.addresses = amount,
            _ if amount == 0 => drop(self.extended.remove(name)),
            _ => drop(self.extended.insert(name.to_owned(), amount)),
        }
    }

    /// Replaces the amount of one resource with a quantity.
    pub fn set_quantity(&mut self, name: &str, quantity: Quantity) {
        self.set(name, Self::amount(name, quantity));
    }

    /// The resources that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        [
            (names::CPU, self.cpu),
            (names::MEMORY, self.memory),
            (names::PODS, self.pods),
            (names::EPHEMERAL_STORAGE, self.ephemeral_storage),
            (names::POD_ADDRESS, self.addresses),
        ]
        .into_iter()
        .chain(self.extended.iter().map(|(name, amount)| (name.as_str(), *amount)))
        .filter(|(_, amount)| *amount != 0)
    }

    /// Raises each resource to the other's amount where that is larger.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    /// Whether `room` has at least this much of everything.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.iter().all(|(name, amount)| amount <= room.get(name))
    }

    /// The resource of which this takes the largest share of `room`. With nothing asked for, there is none.
    pub fn scarcest_in<'r>(&self, room: &'r Self) -> Option<&'r str> {
        let shares = room.iter().map(|(name, room)| (name, crate::quantity::part(self.get(name), 1_000_000, room)));
        shares.filter(|(_, share)| *share > 0).min_by_key(|(_, share)| -share).map(|(name, _)| name)
    }

    fn combine(&mut self, other: &Self, operation: fn(i64, i64) -> i64) {
        for (name, amount) in other.iter() {
            self.set(name, operation(self.get(name), amount));
        }
    }
}

impl std::ops::AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }
}

impl std::ops::SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, amount)| (name, Self::format(name, amount))))
    }
}
