//! Pools with a fixed number of nodes.
//!
//! The rest of the planner knows only pods. It is shown a static pool as one that is at its limit, and is asked for a
//! node of that pool by a stand-in pod that can share a node with no other stand-in.

mod common;
mod launches;
mod moves;

pub(crate) use self::{launches::launches, moves::moves};
