//! Mullion's resources, and reading Kubernetes objects into its model.
#![expect(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

pub mod karpenter;
pub mod launch;
pub mod load;
pub mod lower;
pub mod machine;
pub mod manifest;
pub mod offline;
pub mod prices;
pub mod provisioner;
pub mod template;
pub mod upkeep;

mod commitment;
mod condition;
mod definitions;
mod fault;
mod finding;
mod recipe;
mod scalar;
mod sheet;
mod validate;

pub use commitment::{Commitment, CommitmentSpec};
pub use condition::{Condition, Conditions, Truth};
pub use definitions::{ConvertError, Definitions, Object};
pub use fault::Fault;
pub use finding::{Finding, Severity};
pub use machine::Machine;
pub use provisioner::{Provisioner, ProvisionerSpec, ProvisionerStatus};
pub use recipe::{Current, Drifted, Hashes, Learnt, Recipe, RecipeFaults, Surroundings};
pub use scalar::{Amount, Decimal, Period, Share};
pub use template::{NodeTemplate, NodeTemplateSpec, NodeTemplateStatus};
