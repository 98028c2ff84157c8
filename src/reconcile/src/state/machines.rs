//! The Machines, and the sequences that name them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mullion_api::Machine;
use mullion_api::machine::Seats;

use super::store::{Replaced, Store};
use crate::event::WatchEvent;

/// A Machine's name is a taint's value, which has at most 63 characters.
const LONGEST_STEM: usize = 54;

/// The Machines by name. One that cannot be read is known by its name alone, and is left as it is.
#[derive(Default)]
pub(crate) struct Machines {
    store: Store<Option<Arc<Machine>>>,
    by_instance: HashMap<String, Arc<str>>,
    /// The highest number ever seen after each stem.
    sequences: BTreeMap<String, u64>,
    /// Seats that a plan has changed, until the Machine has been written.
    unsaved_seats: BTreeMap<Arc<str>, Vec<Seats>>,
}

impl Machines {
    pub(crate) fn is_synced(&self) -> bool {
        self.store.is_synced()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Machine>> {
        self.store.get(name)?.as_ref()
    }

    /// Whether a Machine has this name, readable or not.
    pub(crate) fn exists(&self, name: &str) -> bool {
        self.store.get(name).is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Arc<Machine>)> {
        self.store.iter().filter_map(|(name, machine)| Some((name, machine.as_ref()?)))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Arc<Machine>> + Clone {
        self.store.values().flatten()
    }

    pub(crate) fn of_instance(&self, id: &str) -> Option<&Arc<Machine>> {
        self.get(self.by_instance.get(id)?)
    }

    /// The number in the name of a Provisioner's latest Machine.
    pub(crate) fn sequence(&self, provisioner: &str) -> u64 {
        self.sequences.get(name_stem(provisioner)).copied().unwrap_or(0)
    }

    /// Makes sure that a Provisioner's next Machine has a higher number than this.
    pub(crate) fn raise_sequence(&mut self, provisioner: &str, number: u64) {
        let sequence = self.sequences.entry(name_stem(provisioner).to_owned()).or_default();
        *sequence = number.max(*sequence);
    }

    /// A Machine's seats, saved or not.
    pub(crate) fn seats<'a>(&'a self, machine: &'a Machine) -> &'a [Seats] {
        self.unsaved_seats(machine.name()).unwrap_or(&machine.status.seats)
    }

    pub(crate) fn unsaved_seats(&self, name: &str) -> Option<&[Seats]> {
        self.unsaved_seats.get(name).map(Vec::as_slice)
    }

    /// Changes a Machine's seats at once. The lifecycle controller saves them.
    pub(crate) fn set_seats(&mut self, name: Arc<str>, seats: Vec<Seats>) {
        self.unsaved_seats.insert(name.clone(), seats);
        self.forget_saved_seats(&name);
    }

    pub(crate) fn apply(&mut self, event: WatchEvent<Machine>) -> Vec<Replaced<Option<Arc<Machine>>>> {
        let changes = self.store.apply(event, |parsed| parsed.0.ok().map(Arc::from));
        for Replaced { key, old } in &changes {
            if let Some(id) = old.as_ref().and_then(|old| old.as_ref()?.instance_id())
                && self.by_instance.get(id) == Some(key)
            {
                self.by_instance.remove(id);
            }
            if let Some(id) = self.get(key).and_then(|machine| machine.instance_id()) {
                self.by_instance.insert(id.to_owned(), key.clone());
            }
            if let Some((stem, number)) = key.rsplit_once('-')
                && let Ok(number) = number.parse::<u32>()
            {
                self.raise_sequence(stem, number.into());
            }
            self.forget_saved_seats(key);
        }
        changes
    }

    fn forget_saved_seats(&mut self, name: &str) {
        let Some(unsaved) = self.unsaved_seats(name) else { return };
        if self.get(name).is_none_or(|machine| machine.status.seats == unsaved) {
            self.unsaved_seats.remove(name);
        }
    }
}

/// What the names of a Provisioner's Machines begin with.
pub(crate) fn name_stem(provisioner: &str) -> &str {
    provisioner[..provisioner.floor_char_boundary(LONGEST_STEM)].trim_end_matches(['-', '.'])
}
