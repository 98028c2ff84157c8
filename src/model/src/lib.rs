//! Mullion's vocabulary: what a cluster looks like ([`Snapshot`]) and what to do about it ([`Plan`]).
//!
//! Nothing here performs I/O, reads a clock or depends on hash order, and money is integer.

mod budget;
pub mod catalogue;
mod census;
mod commitment;
pub mod cost;
mod coverage;
mod history;
mod instance_type;
mod interfaces;
mod licence;
mod market;
pub mod names;
mod node;
mod plan;
mod pod;
mod pod_budget;
mod policy;
mod pool;
mod price;
mod price_rule;
mod quantity;
mod requirement;
mod resources;
mod snapshot;
mod taint;
mod topology;
mod warm;
mod window;

pub use budget::{Allowance, Budget};
pub use census::Census;
pub use commitment::{Commitment, Prepaid, Reservation};
pub use coverage::{Coverage, Covered, Usage};
pub use history::History;
pub use instance_type::{Arch, Device, InstanceType, TypeLabel};
pub use market::{CapacityType, Listing, Market, Offering, Os, Platform, PriceSource, Zone};
pub use node::{Node, NodeState, Replacement};
pub use plan::{Assignment, Closure, Disruption, Fallback, Plan, PlannedNode, Unplaced, UnplacedReason, Warning};
pub use pod::{Access, Claim, DaemonSet, HostPort, Pod, PodKind, PodSpec, Preference, Work};
pub use pod_budget::PodBudget;
pub use policy::{Consolidation, DisruptionPolicy, DisruptionReason, Headroom, SoleReplicas};
pub use pool::{Excluded, Limits, MinValuesPolicy, Pool, PreferencePolicy, SetAside, Shape, Subnet};
pub use price::{Price, PriceError};
pub use price_rule::{PriceChange, PriceRule};
pub use quantity::{Quantity, QuantityError};
pub use requirement::{LabelSelector, Labels, Operator, Requirement, Requirements};
pub use resources::Resources;
pub use snapshot::Snapshot;
pub use taint::{Effect, Taint, Toleration};
pub use topology::{AffinityTerm, Spread};
pub use warm::{ScheduledRoom, WarmPool};
pub use window::{Window, WindowError};
