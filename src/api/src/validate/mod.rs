//! Finds everything that is wrong with a Provisioner, a NodeTemplate or a Commitment, taken alone.

mod capacity;
mod commitment;
mod kubelet;
mod network;
mod provisioner;
mod scheduling;
mod selector;
mod syntax;
mod template;

use mullion_model::Quantity;

use crate::fault::{Fault, entry};
use crate::scalar::{Amount, Period, Share};

pub(crate) use scheduling::possible_value;
pub(crate) use syntax::has_placeholder;

/// The faults found so far.
#[derive(Default)]
struct Faults(Vec<Fault>);

impl Faults {
    fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.0.push(Fault::new(path, message));
    }

    fn unless(&mut self, holds: bool, path: impl Into<String>, message: &str) {
        if !holds {
            self.add(path, message);
        }
    }

    fn check(&mut self, path: impl Into<String>, outcome: Result<(), String>) {
        if let Err(message) = outcome {
            self.add(path, message);
        }
    }

    fn amount(&mut self, path: impl Into<String>, amount: &Amount) {
        match amount.0.parse::<Quantity>() {
            Ok(quantity) => self.unless(!quantity.is_negative(), path, "must not be negative"),
            Err(error) => self.add(path, error.to_string()),
        }
    }

    fn period(&mut self, path: impl Into<String>, period: &Option<Period>) {
        self.check(path, period.as_ref().map_or(Ok(()), |period| period.read().map(drop)));
    }

    fn share(&mut self, path: impl Into<String>, share: &Option<Share>) {
        if let Some(Share(text)) = share.as_ref().filter(|share| share.get().is_none()) {
            self.add(path, format!("{text:?} is neither a whole number nor a percentage from 0% to 100%"));
        }
    }

    fn within(&mut self, path: impl Into<String>, value: Option<impl Into<i64>>, least: i64, most: i64) {
        match value.map(Into::into) {
            Some(value) if value < least => self.add(path, format!("must be at least {least}, not {value}")),
            Some(value) if value > most => self.add(path, format!("must be at most {most}, not {value}")),
            _ => {}
        }
    }

    fn at_most<T>(&mut self, path: &str, list: &[T], most: usize) {
        if list.len() > most {
            self.add(path, format!("has {} entries, and may have {most}", list.len()));
        }
    }
}
