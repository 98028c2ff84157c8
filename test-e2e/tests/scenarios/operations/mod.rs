//! Installing the controller, running two of it, and watching it.

mod chart;
mod failover;
mod metrics;
#[cfg(test)]
mod terraform;
mod values;

use mullion_e2e::checkout;
use mullion_e2e::prelude::*;

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(checkout().join(path)).with_context(|| format!("read {path}"))
}
