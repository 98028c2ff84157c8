//! Making the plan come true: which pods each new node is reserved for.
//!
//! The reservations themselves are the `seats` in each Machine's status. This module works out who holds them now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Seats;
use mullion_model::Pod;

use super::objects::Objects;
use super::pods::PodRecord;
use crate::time::after;

/// A reservation lasts at most this many times `--steering-hold`, unless kube-scheduler has a backlog.
pub(crate) const MOST_HOLDS: u32 = 4;
/// With a backlog, it lasts at most one `--steering-hold` for this many waiting pods.
const PODS_PER_HOLD: usize = 50;

/// How kube-scheduler is getting on with the nominated pods.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Binding {
    /// When it last bound one.
    pub last_bound: Timestamp,
    /// The most that have waited at once, since none last did.
    pub backlog: usize,
}

impl Binding {
    /// When the reservation of a usable node ends. In a burst kube-scheduler may be minutes behind, and opening the
    /// node then would scatter its pods. So the time runs from when it last bound a nominated pod on any node.
    pub(crate) fn reservation_ends(self, usable: Timestamp, hold: Duration) -> Timestamp {
        let holds = u32::try_from(self.backlog / PODS_PER_HOLD).unwrap_or(u32::MAX).max(MOST_HOLDS);
        after(usable.max(self.last_bound), hold).min(after(usable, hold.saturating_mul(holds)))
    }
}

/// Who holds the seats of all Machines, at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nominations {
    /// The Machine of each pod that has yet to arrive.
    by_pod: HashMap<Arc<str>, Arc<str>>,
    by_machine: BTreeMap<Arc<str>, Nominees>,
}

/// The pods that one Machine still expects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Nominees {
    /// Pods that have no node.
    pub waiting: Vec<Arc<str>>,
    /// How many are still on a node that is on its way out.
    pub coming: usize,
    /// How many have gone and left no successor so far.
    pub vacancies: usize,
}

impl Nominations {
    /// Takes time in proportion to the seats and the pending pods, and none if there are no seats.
    pub(crate) fn new(objects: &Objects) -> Self {
        let mut nominations = Self::default();
        let mut vacant: Vec<(&Arc<str>, &Seats, usize)> = Vec::new();
        let mut machines = Vec::from_iter(objects.machines.iter().filter(|(_, machine)| !machine.is_leaving()));
        // A pod that two leaders have planned for belongs to the Machine that has cost money already.
        machines.sort_by_key(|(_, machine)| machine.status.attempts == 0);
        for (name, machine) in machines {
            for seats in objects.machines.seats(machine) {
                let gone = nominations.nominate_named_pods(objects, name, machine, seats);
                let vacancies =
                    if gone == 0 { 0 } else { gone.saturating_sub(arrived_successors(objects, machine, seats)) };
                if vacancies > 0 && seats.owner.is_some() {
                    vacant.push((name, seats, vacancies));
                }
            }
        }
        if !vacant.is_empty() {
            nominations.nominate_successors(objects, &vacant);
        }
        nominations
    }

    /// The Machine on which a pod that has yet to arrive has a seat.
    pub(crate) fn machine_of(&self, pod: &str) -> Option<&Arc<str>> {
        self.by_pod.get(pod)
    }

    pub(crate) fn nominees(&self, machine: &str) -> Option<&Nominees> {
        self.by_machine.get(machine)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&Arc<str>, &Nominees)> {
        self.by_machine.iter()
    }

    /// How many nominated pods have no node.
    pub(super) fn waiting(&self) -> usize {
        self.by_machine.values().map(|nominees| nominees.waiting.len()).sum()
    }

    /// Returns how many of the named pods have gone or are going.
    fn nominate_named_pods(&mut self, objects: &Objects, name: &Arc<str>, machine: &Machine, seats: &Seats) -> usize {
        let nominees = self.by_machine.entry(name.clone()).or_default();
        let mut gone = 0;
        for key in &seats.pods {
            let Some((key, PodRecord { pod, .. })) = objects.pods.entry(key) else {
                gone += 1;
                continue;
            };
            let is_own = |node: &str| objects.machine_named(node).is_some_and(|host| host.name() == machine.name());
            let coming = pod.node.as_ref().is_some_and(|node| objects.is_vacating(node) && !is_own(node));
            nominees.coming += usize::from(coming);
            if pod.terminating || (coming && objects.is_superseded(pod)) {
                gone += 1;
            } else if (coming || pod.node.is_none()) && !self.by_pod.contains_key(key) {
                self.by_pod.insert(key.clone(), name.clone());
                nominees.waiting.extend(pod.node.is_none().then(|| key.clone()));
            }
        }
        gone
    }

    fn nominate_successors(&mut self, objects: &Objects, vacant: &[(&Arc<str>, &Seats, usize)]) {
        let mut unnominated: HashMap<_, Vec<&Arc<str>>> = HashMap::new();
        for (key, PodRecord { pod, .. }) in objects.pods.pending().filter(|(key, _)| !self.by_pod.contains_key(*key)) {
            unnominated.entry((pod.owner.as_deref().map(lineage), &pod.spec.requests)).or_default().push(key);
        }
        for &(machine, seats, vacancies) in vacant {
            let nominees = self.by_machine.entry(machine.clone()).or_default();
            let like = unnominated.entry((seats.owner.as_deref().map(lineage), &seats.requests.0)).or_default();
            let taken = vacancies.min(like.len());
            nominees.vacancies += vacancies - taken;
            for key in like.drain(like.len() - taken..) {
                self.by_pod.insert(key.clone(), machine.clone());
                nominees.waiting.push(key.clone());
            }
        }
    }
}

/// How many pods on the Machine's node have taken one of these seats in the place of another.
fn arrived_successors(objects: &Objects, machine: &Machine, seats: &Seats) -> usize {
    let Some(node) = objects.node_of(machine) else { return 0 };
    let named: HashSet<&str> = seats.pods.iter().map(String::as_str).collect();
    let like = objects.pods.on(node.name()).filter(|(_, record)| suits(seats, &record.pod));
    like.filter(|(key, _)| !named.contains(&***key)).count()
}

/// Whether the pod could take one of these seats.
pub(crate) fn suits(seats: &Seats, pod: &Pod) -> bool {
    seats.owner.as_deref().map(lineage) == pod.owner.as_deref().map(lineage) && seats.requests.0 == pod.spec.requests
}

/// What an owner's name has in common with its successors'. A restart gives a Deployment's pod a new ReplicaSet, whose
/// name ends in another hash.
fn lineage(owner: &str) -> &str {
    // Kubernetes spells its hashes without vowels, so that they make no words.
    let is_hash = |text: &str| text.len() >= 5 && text.bytes().all(|it| b"bcdfghjklmnpqrstvwxz2456789".contains(&it));
    let parts = owner.rsplit_once('-').filter(|(_, hash)| owner.starts_with("ReplicaSet/") && is_hash(hash));
    parts.map_or(owner, |(deployment, _)| deployment)
}
