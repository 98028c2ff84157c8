//! Mullion's controllers, and the runtime that runs them against a cluster.
//!
//! [`Manager`] turns [events](event) into [effects](effect) and does no input or output. The feature `runtime`, which is
//! on by default, adds `run`: the watches, the executor of effects, leader election and the HTTP endpoints.

// Parts of the data types are used only by the executor.
#![cfg_attr(not(feature = "runtime"), allow(dead_code, unused_imports))]

pub mod cloud;
pub mod effect;
pub mod event;

mod account;
mod controllers;
#[cfg(test)]
#[cfg(feature = "runtime")]
mod fault_tests;
mod object;
#[cfg(feature = "runtime")]
mod runtime;
mod settings;
mod state;
mod time;

pub use controllers::manager::Manager;
#[cfg(feature = "runtime")]
pub use runtime::run::{Error, run};
#[cfg(feature = "runtime")]
pub use runtime::{events, health, leader, metrics};
pub use settings::{Settings, duration as parse_duration};
