//! Running the controllers against a real API server and a real cloud.

mod api_server;
mod bursts;
pub(crate) mod clock;
pub(crate) mod control_loop;
pub mod events;
mod executor;
pub mod health;
mod instances;
mod interruption_queue;
mod launcher;
pub mod leader;
mod machines;
mod meter;
pub mod metrics;
mod node_events;
pub(crate) mod planner;
mod pods;
mod queue;
pub(crate) mod run;
mod watches;
mod webhook;
