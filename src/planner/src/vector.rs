//! Resources as plain numbers, along only the axes that matter to this plan.

use std::{collections::BTreeSet, ops::Deref};

use mullion_model::{Resources, names};
use smallvec::SmallVec;

/// One amount per axis.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Vector(SmallVec<[i64; 6]>);

/// The room on an axis that has no limit. Sums of it do not overflow.
pub(crate) const UNLIMITED: i64 = 1 << 40;

impl Clone for Vector {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Deref for Vector {
    type Target = [i64];
    fn deref(&self) -> &[i64] {
        &self.0
    }
}

impl FromIterator<i64> for Vector {
    fn from_iter<I: IntoIterator<Item = i64>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}

impl Vector {
    pub fn zero(axes: usize) -> Self {
        Self(SmallVec::from_elem(0, axes))
    }

    /// As in kube-scheduler, a resource that is overdrawn stops only the pods that ask for it.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.iter().zip(room.iter()).all(|(need, room)| need <= room || *need == 0)
    }

    /// How many of this fit in `room`.
    pub fn times_in(&self, room: &Self) -> u32 {
        let times = self.iter().zip(room.iter()).filter(|(need, _)| **need > 0).map(|(need, room)| room / need);
        times.min().map_or(u32::MAX, |times| times.clamp(0, u32::MAX.into()) as u32)
    }

    pub fn add(&mut self, other: &Self, times: i64) {
        for (mine, other) in self.0.iter_mut().zip(other.iter()) {
            *mine = mine.saturating_add(other.saturating_mul(times));
        }
    }

    pub fn times(&self, times: u32) -> Self {
        self.iter().map(|amount| amount.saturating_mul(times.into())).collect()
    }

    pub fn add_to(&mut self, axis: usize, amount: i64) {
        self.0[axis] += amount;
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (mine, other) in self.0.iter_mut().zip(other.iter()) {
            *mine = (*mine).max(*other);
        }
    }

    pub fn lower_to(&mut self, other: &Self) {
        for (mine, other) in self.0.iter_mut().zip(other.iter()) {
            *mine = (*mine).min(*other);
        }
    }
}

/// What each position of a [`Vector`] counts: resources, then volumes per CSI driver.
pub(crate) struct Axes<'a> {
    pub resources: Vec<&'a str>,
    pub drivers: Vec<&'a str>,
}

impl<'a> Axes<'a> {
    pub fn new(requests: impl Iterator<Item = &'a Resources>, drivers: BTreeSet<&'a str>) -> Self {
        let mut resources = vec![names::CPU, names::MEMORY, names::PODS];
        for (name, _) in requests.flat_map(Resources::iter) {
            if !resources.contains(&name) {
                resources.push(name);
            }
        }
        resources[3..].sort_unstable();
        Self { resources, drivers: drivers.into_iter().collect() }
    }

    pub fn len(&self) -> usize {
        self.resources.len() + self.drivers.len()
    }

    pub fn of_driver(&self, driver: &str) -> Option<usize> {
        Some(self.resources.len() + self.drivers.iter().position(|it| *it == driver)?)
    }

    pub fn project(&self, resources: &Resources, volumes: impl Fn(&str) -> i64) -> Vector {
        let amounts = self.resources.iter().map(|name| resources.get(name));
        amounts.chain(self.drivers.iter().map(|driver| volumes(driver))).collect()
    }
}
