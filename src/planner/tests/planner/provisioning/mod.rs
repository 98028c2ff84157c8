//! Which nodes are launched for pending pods, and what is said when none is.

mod affinity;
mod daemon_sets;
mod daemon_sets_as_they_run;
mod existing_nodes;
mod headroom;
mod hostname_spread;
mod limits;
mod min_values;
mod offerings;
mod packing;
mod preference_costs;
mod preferences;
mod prepaid;
mod reasons;
mod selectors;
mod spread;
mod subnets;
mod volumes_and_ports;
mod warm_pools;
mod windows;
mod windows_builds;
