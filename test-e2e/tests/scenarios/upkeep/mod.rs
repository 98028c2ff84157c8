//! Nodes after they have joined: consolidation, roll-outs, interruptions, repair and reboots.
//!
//! A scenario tells several stories at once. Each has a pool of its own, and one app of the same name.

mod calm;
mod consolidation;
mod headroom;
mod interruptions;
mod no_outage;
mod reboots;
mod repair;
mod rollouts;
mod static_pools;
mod story;
mod warm_pools;

use mullion_e2e::prelude::*;

fn setup() -> Setup {
    Setup::default().env("DISRUPTION_RECHECK_DELAY", "200ms")
}
