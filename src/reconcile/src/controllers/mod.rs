//! The controllers. Each has a memory of its own, reads the shared state, and answers with effects and a deadline.
//! None holds a client or reads a clock, and none imports another.
//!
//! To add one, implement [`context::Controller`] and list it in [`manager`].

// What the controllers share.
mod batch;
mod cadence;
mod context;
mod creation;
pub(crate) mod manager;
mod removal;
mod taints;
mod tasks;
mod warnings;

mod discovery;
mod disruption;
mod dry_run;
mod garbage_collection;
mod image_pulls;
mod interruption;
mod karpenter;
mod lifecycle;
mod nomination;
mod offerings;
mod provisioning;
mod reboot;
mod repair;
mod status;
mod takeover;
mod warm_pool;
mod zones;
