//! What has failed lately, and is avoided for a while.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mullion_model::{CapacityType, Os, Pod, Pool, Reservation, Resources, SetAside, names};

use super::cause::Cause;
use crate::account::{self, RESERVATION_UNAVAILABLE, Scope};
use crate::time::{Now, after, back_off};

const MOST_DOUBLINGS: u32 = 5;
/// The failure of a Windows node that joined and was never given pod addresses.
pub(crate) const NO_POD_ADDRESSES: &str = "NoPodAddresses";
/// The VPC resource controller learns of a new type only when EKS updates it.
const UNSUPPORTED_FOR: Duration = Duration::from_hours(24);

type Offerings = (Option<String>, Option<String>, Option<CapacityType>, Option<Os>);

#[derive(Default)]
pub(crate) struct BackOffs {
    offerings: BTreeMap<Offerings, (Timestamp, SetAside)>,
    subnets: BTreeMap<String, Timestamp>,
    /// By type and zone, the capacity reservations that have turned a launch away.
    reservations: BTreeMap<(String, String), Timestamp>,
    streaks: BTreeMap<String, Streak>,
    /// By instance type, when a Windows node last went without pod addresses.
    unaddressed: BTreeMap<String, Timestamp>,
    /// By [`workload_of`] or [`pod_key`]: until when no node is launched for it, and why.
    workloads: BTreeMap<String, (Timestamp, String)>,
}

/// A Provisioner's failures in a row.
struct Streak {
    count: u32,
    last: Timestamp,
    paused_until: Timestamp,
    message: String,
}

impl BackOffs {
    /// Leaves offerings out of plans until then.
    pub(crate) fn set_aside(&mut self, offerings: SetAside, until: Timestamp) {
        let key = (offerings.instance_type.clone(), offerings.zone.clone(), offerings.capacity_type, offerings.os);
        self.offerings.insert(key, (until, offerings));
    }

    /// Leaves out of plans what a launch found unavailable.
    pub(crate) fn avoid(&mut self, failed: account::SetAside, os: Option<Os>, until: Timestamp) {
        // Capacity and quotas are the same for every image; support is not.
        let os = os.filter(|_| failed.cause == account::FailureCause::Unsupported);
        match failed.scope {
            Scope::Subnet(id) => drop(self.subnets.insert(id, until)),
            Scope::Offerings { instance_types, zone: Some(zone), .. } if failed.code == RESERVATION_UNAVAILABLE => {
                self.reservations.extend(instance_types.into_iter().map(|name| ((name, zone.clone()), until)));
            }
            Scope::Offerings { instance_types, zone, capacity_type } => {
                for name in instance_types {
                    let (zone, capacity_type, why) = (zone.clone(), Some(capacity_type), failed.code.clone());
                    self.set_aside(SetAside { instance_type: Some(name), zone, capacity_type, os, why }, until);
                }
            }
        }
    }

    /// Counts the failure of a Machine made at `created`. Machines that were in flight together count once.
    pub(crate) fn fail(
        &mut self,
        provisioner: &str,
        created: Timestamp,
        message: &str,
        base: Duration,
        now: Timestamp,
    ) {
        let known = self.streaks.get(provisioner);
        // A creation time has whole seconds.
        if known.is_some_and(|streak| created.as_second() < streak.last.as_second() || now < streak.paused_until) {
            return;
        }
        let count = known.map_or(0, |streak| streak.count) + 1;
        let pause = count.checked_sub(2).map_or(Duration::ZERO, |earlier| back_off(base, earlier, MOST_DOUBLINGS));
        let streak = Streak { count, last: now, paused_until: after(now, pause), message: message.to_owned() };
        self.streaks.insert(provisioner.to_owned(), streak);
    }

    /// Ends a Provisioner's streak of failures, because a node has joined or its settings have changed.
    pub(crate) fn forgive(&mut self, provisioner: &str) {
        self.streaks.remove(provisioner);
    }

    /// Sets a type aside for Windows: for a day if it `is_certain` to get no pod addresses, and else briefly.
    pub(super) fn lack_addresses(&mut self, name: String, is_certain: bool, briefly: Duration, now: Timestamp) {
        let until = after(now, if is_certain { UNSUPPORTED_FOR } else { briefly });
        let known = self.offerings.get(&(Some(name.clone()), None, None, Some(Os::Windows)));
        let until = known.map_or(until, |(known, _)| until.max(*known));
        self.unaddressed.insert(name.clone(), now);
        let (instance_type, why) = (Some(name), NO_POD_ADDRESSES.to_owned());
        self.set_aside(SetAside { instance_type, os: Some(Os::Windows), why, ..SetAside::default() }, until);
    }

    /// Whether a node of this type had gone without pod addresses in the two days before a Machine was `created`.
    pub(crate) fn lacked_addresses_before(&self, name: &str, created: Timestamp) -> bool {
        // A creation time has whole seconds.
        let is_before = |last: &Timestamp| last.as_second() <= created.as_second();
        self.unaddressed.get(name).is_some_and(|last| is_before(last) && created < after(*last, 2 * UNSUPPORTED_FOR))
    }

    /// Gives the types that got no pod addresses another chance.
    pub(super) fn forgive_types(&mut self) {
        self.unaddressed.clear();
        self.offerings.retain(|_, (_, offerings)| offerings.why != NO_POD_ADDRESSES);
    }

    /// Forgets what has run its time, and says whether there was any.
    pub(crate) fn expire(&mut self, now: &Now) -> bool {
        let count = |it: &Self| it.offerings.len() + it.reservations.len() + it.subnets.len() + it.workloads.len();
        let before = count(self);
        self.offerings.retain(|_, (until, _)| !now.has_reached(*until));
        self.reservations.retain(|_, until| !now.has_reached(*until));
        self.subnets.retain(|_, until| !now.has_reached(*until));
        self.workloads.retain(|_, (until, _)| !now.has_reached(*until));
        count(self) < before
    }

    /// Launches no node for a workload until then or, with `None`, ends such a pause.
    pub(super) fn set_workload(&mut self, key: String, pause: Option<(Timestamp, String)>) {
        match pause {
            Some(pause) => self.workloads.insert(key, pause),
            None => self.workloads.remove(&key),
        };
    }

    /// Whether a reservation of this type and zone has lately turned a launch away.
    pub(super) fn refuses(&self, reservation: &Reservation) -> bool {
        self.reservations.keys().any(|(name, zone)| *name == reservation.instance_type && **zone == *reservation.zone)
    }

    pub(crate) fn workloads(&self) -> usize {
        self.workloads.len()
    }

    /// Why no node is launched for a pod at present.
    pub(crate) fn of_pod(&self, pod: &Pod) -> Option<&str> {
        if self.workloads.is_empty() {
            return None;
        }
        let (_, why) = self.workloads.get(&workload_of(pod)).or_else(|| self.workloads.get(&pod_key(pod)))?;
        Some(why)
    }

    pub(super) fn pause(&self, provisioner: &str, now: &Now) -> Option<Cause> {
        let Streak { count, paused_until, message, .. } = self.streaks.get(provisioner)?;
        let message =
            || format!("{count} launches in a row have failed, so the next waits until {paused_until:.0}: {message}");
        (!now.has_reached(*paused_until)).then(|| Cause::new("BackingOff", message()))
    }

    pub(super) fn apply(&self, pool: &mut Pool) {
        pool.set_aside = self.offerings.values().map(|(_, offerings)| offerings.clone()).collect();
        for subnet in pool.subnets.iter_mut().filter(|subnet| self.subnets.contains_key(&subnet.id)) {
            subnet.free_addresses = Some(0);
        }
        if self.workloads.contains_key(&headroom_key(&pool.name)) {
            (pool.headroom, pool.scheduled_headroom) = Default::default();
        }
    }
}

/// What a pod has in common with its successors.
pub(crate) fn workload_of(pod: &Pod) -> String {
    let Resources { cpu, memory, .. } = pod.spec.requests;
    match pod.owner.as_deref().and_then(|owner| Some((owner, owner.split_once('/')?.0))) {
        Some((owner, "ReplicaSet" | "ReplicationController" | "Job")) => owner.to_owned(),
        // Each has volumes of its own, and keeps its name.
        Some((_, "StatefulSet")) => pod_key(pod),
        // Such as CI runners, whose successors have another owner or none.
        _ => {
            let (cpu, memory) = (Resources::format(names::CPU, cpu), Resources::format(names::MEMORY, memory));
            format!("Pods/{}/cpu={cpu},memory={memory}", pod.namespace)
        }
    }
}

pub(crate) fn pod_key(pod: &Pod) -> String {
    format!("Pod/{}", pod.id())
}

pub(crate) fn headroom_key(provisioner: &str) -> String {
    format!("Headroom/{provisioner}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: Duration = Duration::from_secs(30);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_pause_begins_with_the_second_failure_and_doubles_up_to_a_ceiling() {
        let mut backoffs = BackOffs::default();
        for (round, pause) in (0..).zip([0, 30, 60, 120, 240, 480, 960, 960]) {
            let now = round * 1000;
            backoffs.fail("a", at(now), "no join", BASE, at(now));
            assert_eq!(backoffs.streaks["a"].paused_until, at(now + pause));
        }
        assert!(backoffs.pause("a", &Now::new(at(7001))).unwrap().message.ends_with("no join"));
        assert_eq!(backoffs.pause("b", &Now::new(at(7001))), None);
        backoffs.forgive("a");
        assert_eq!(backoffs.pause("a", &Now::new(at(7001))), None);
    }

    #[test]
    fn machines_that_were_launched_together_fail_as_one() {
        let mut backoffs = BackOffs::default();
        (900..910).for_each(|now| backoffs.fail("a", at(0), "", BASE, at(now)));
        assert_eq!(backoffs.pause("a", &Now::new(at(910))), None);
    }
}
