//! End-to-end scenarios, a module for each topic. `hack/test` runs them; `docs/testing.md` describes the bed.

mod bad_input;
mod bed;
mod bootstrap;
mod capacity;
mod checks;
mod command_line;
mod cycle;
mod daemon_sets;
mod devices;
mod differential;
mod draining;
mod families;
mod faults;
mod guides;
mod learning;
mod migration;
mod operations;
mod reboot_agent;
mod sharing;
mod simulation;
mod spending;
mod steering;
mod unused_nodes;
mod upkeep;
mod witnesses;
mod zones;
