//! The Windows licence, which goes by the vCPUs that are active.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::Price;

/// What Windows costs for a vCPU, on a type that the catalogue lacks.
const USUAL_LICENCE: Price = Price::from_micros(46_000);

/// By type: its vCPUs, and the licence for them all.
static LICENCES: LazyLock<BTreeMap<String, (u32, Price)>> = LazyLock::new(|| {
    let entry =
        |row: super::types::Row| Some((row.instance_type.name, (row.instance_type.vcpus, row.windows_licence?)));
    super::types::all().filter_map(entry).collect()
});

/// The list price of Windows on this type, with so many of its vCPUs active.
pub fn windows_licence(instance_type: &str, vcpus: u32) -> Price {
    match LICENCES.get(instance_type) {
        Some((all, licence)) => Price::from_micros(licence.micros() * i64::from(vcpus.min(*all)) / i64::from(*all)),
        None => USUAL_LICENCE * vcpus.into(),
    }
}
