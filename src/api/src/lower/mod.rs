//! Kubernetes objects reduced to the model. Files and watch events both pass through here, so that `mullion plan`
//! shows what the controller would do.

mod admission;
mod admitted;
mod attribution;
mod budget;
mod cni;
mod demand;
mod deployment;
mod draft;
mod intern;
mod machine;
mod node;
mod pod;
mod rollout;
mod selector;
mod storage;
mod takeover;
mod topology;

pub use admission::Admission;
pub(crate) use attribution::pool_names;
pub use attribution::{attribute, list_price, price_in};
pub use budget::pod_budget;
pub use cni::WindowsNetworking;
pub use deployment::surge_obstacle;
pub(crate) use draft::Draft;
pub(crate) use intern::Interner;
pub use machine::{Arrival, awaits_later_stages, machine, replacements, stopped, warm};
pub use node::{namespace_labels, node, volume_limits};
pub(crate) use pod::namespace_of;
pub use pod::{LoweredPod, Lowerer};
pub use rollout::{Pacing, Progress, Tally};
pub(crate) use selector::label_selector;
pub use storage::Storage;
pub use takeover::{TAKEOVER, Takeover};

use crate::Fault;

/// Lowers each item of the optional list `field`.
fn each<'a, T, U>(
    field: &str,
    items: Option<&'a Vec<T>>,
    mut lower: impl FnMut(&'a T) -> Result<U, Fault>,
) -> Result<Vec<U>, Fault> {
    let items = items.into_iter().flatten().enumerate();
    items.map(|(index, item)| lower(item).map_err(|fault| fault.within(format_args!("{field}[{index}]")))).collect()
}

/// Reads a field that takes one of a few words.
fn choice<T: Copy>(field: &str, word: &str, choices: &[(&str, T)]) -> Result<T, Fault> {
    let chosen = choices.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
    chosen.ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Fault::new(field, crate::manifest::not_one_of(word, &names))
    })
}
