//! Mullion's test bed: a real control plane, a simulated cloud and simulated kubelets, all on loopback.
//!
//! ```no_run
//! use mullion_e2e::prelude::*;
//!
//! fn a_pending_pod_gets_a_node() -> Result<()> {
//!     scenario(async |bed| {
//!         bed.apply(Pool::windows()).await?;
//!         bed.apply(App::windows("iis", BUILD_2022).replicas(3)).await?;
//!         bed.until_running("iis", 3).await?;
//!         assert_eq!(bed.cloud.instances().len(), 1);
//!         Ok(())
//!     })
//! }
//! ```

mod audit;
mod bed;
mod chart;
pub mod cloud;
mod cluster;
mod control_plane;
mod controller;
mod inspect;
mod invariants;
pub mod kubelet;
mod manifest;
pub mod moto;
mod observe;
pub mod process;
mod report;
mod setup;
mod shared;
mod view;
mod wait;
mod workload;

pub use crate::audit::Write;
pub use crate::bed::Bed;
pub use crate::chart::{RELEASE, checkout};
pub use crate::cluster::Cluster;
pub use crate::control_plane::Release;
pub use crate::controller::{Replica, built};
pub use crate::inspect::{Inspect, InspectNode, InspectPod, condition};
pub use crate::manifest::{App, Manifest, Pool};
pub use crate::setup::{Setup, scenario};
pub use crate::workload::Workload;

/// What most scenarios need.
pub mod prelude {
    pub use std::time::Duration;

    pub use anyhow::{Context, Result};
    pub use mullion_model::names;
    pub use serde_json::json;

    pub use crate::cloud::{ALWAYS, BUILD_2019, BUILD_2022, BUILD_2025, Fault, Notice, Origin, System, ZONES};
    pub use crate::kubelet::Health;
    pub use crate::{App, Bed, Inspect, InspectNode, InspectPod, Pool, Setup, condition, scenario};
}

/// Must come before the first HTTP client is built, even for plain HTTP.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, which loopback can do without")]
fn install_tls_provider() {
    // This fails only if a provider is already in place.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
