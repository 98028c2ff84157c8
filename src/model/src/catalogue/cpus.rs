//! Reading `data/cpus.txt`: the CPU options of each x86 type.

use std::{collections::BTreeMap, sync::LazyLock};

static LINES: LazyLock<BTreeMap<&str, &str>> =
    LazyLock::new(|| include_str!("data/cpus.txt").lines().filter_map(|line| line.split_once(' ')).collect());

/// The processor of an instance, as a launch template gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cores {
    /// How many cores are active.
    pub count: u32,
    /// How many vCPUs each of them gives.
    pub threads: u32,
}

fn field(instance_type: &str, index: usize) -> impl Iterator<Item = u32> {
    let field = LINES.get(instance_type).and_then(|line| line.split(' ').nth(index));
    field.unwrap_or_default().split(',').filter_map(|number| number.parse().ok())
}

/// The way to give an instance of this type so many vCPUs, if EC2 has one. Of two ways it takes the one with more
/// cores, which is faster at the same price.
///
/// ```
/// let cores = mullion_model::catalogue::cores_for("r5.xlarge", 2).unwrap();
/// assert_eq!((cores.count, cores.threads), (2, 1));
/// assert_eq!(mullion_model::catalogue::cores_for("r5.xlarge", 3), None);
/// ```
pub fn cores_for(instance_type: &str, vcpus: u32) -> Option<Cores> {
    let ways =
        field(instance_type, 1).flat_map(|threads| field(instance_type, 2).map(move |count| Cores { count, threads }));
    ways.filter(|way| way.count * way.threads == vcpus).max_by_key(|way| way.count)
}

/// Whether an instance of this type can run a hypervisor of its own, if its CPU options ask for that.
pub fn nests_virtualization(instance_type: &str) -> bool {
    field(instance_type, 0).next() == Some(1)
}
