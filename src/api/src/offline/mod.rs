//! From files to a [`Snapshot`](mullion_model::Snapshot), imitating what a cluster would have made of them:
//! workloads become pods, pods are admitted, and nodes join the pools that their labels name.
//!
//! ```
//! use mullion_api::offline::{Input, Setting};
//!
//! let now = "2026-01-05T09:00:00Z".parse()?;
//! let mut input = Input::new(now);
//! let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: build},
//!     spec: {parallelism: 2, template: {spec: {containers: [{name: main}]}}}}";
//! input.read("job.yaml", job.as_bytes());
//! let market = mullion_model::catalogue::market("us-east-1", &[])?;
//! let setting = Setting { market: &market, kubernetes_version: "1.34".parse()?, prefix_delegation: false };
//! let (snapshot, diagnostics) = input.finish().into_snapshot(&setting);
//! assert_eq!(snapshot.pods[1].id(), "default/build-1");
//! assert!(diagnostics.errors.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod autoscaler;
mod budgets;
mod buffers;
mod cni;
mod custom;
mod expand;
mod fleet;
mod hints;
mod images;
mod inventory;
mod kept_labels;
mod kinds;
mod manifests;
mod objects;
mod operators;
mod owners;
mod pods;
mod pools;
mod reservations;
mod revisions;
mod rollouts;
mod scaling;
mod workload;

use std::io::Read;
use std::path::Path;

use jiff::Timestamp;

pub use hints::Hints;
use inventory::Inventory;
pub use manifests::{Manifests, Setting};
pub use objects::{Objects, WorkloadObject};
pub use scaling::Scale;

use crate::manifest::{Diagnostic, Reader};

/// Manifests being read. Nothing fails here: every fault is kept for [`Manifests::diagnostics`].
#[derive(Clone)]
pub struct Input {
    reader: Reader,
    inventory: Inventory,
}

impl Input {
    /// Nothing yet, to be planned as of `now`.
    pub fn new(now: Timestamp) -> Self {
        Self { reader: Reader::default(), inventory: Inventory::new(now) }
    }

    /// As [`Self::new`], and [`Manifests::objects`] will be there.
    pub fn keeping_objects(now: Timestamp) -> Self {
        let mut input = Self::new(now);
        input.inventory.originals = Some(Default::default());
        input
    }

    /// The same input with one more file or folder, whose objects replace those of the same name without a warning.
    pub fn overlaid(&self, path: &Path) -> Self {
        let mut input = self.clone();
        input.inventory.begin_overlay();
        input.read_path(path);
        input
    }

    /// Reads a file, the YAML and JSON files under a folder, or standard input for `-`.
    pub fn read_path(&mut self, path: &Path) {
        self.reader.read_path(path, &mut |document, diagnostics| self.inventory.add(&document, diagnostics));
    }

    /// Reads YAML or JSON, which errors will call `name`.
    pub fn read(&mut self, name: &str, text: impl Read) {
        self.reader.read(name, text, true, &mut |document, diagnostics| self.inventory.add(&document, diagnostics));
    }

    /// Plans for workloads of other sizes than their manifests give. A workload that is not there is an error.
    pub fn scale(&mut self, scales: &[Scale]) {
        self.inventory.scales.extend_from_slice(scales);
    }

    /// Whether a what-if, an autoscaler, a Rollout, a buffer, a surge or a simulation refers to a workload. Only then are a
    /// cluster's worth reading: otherwise its pods say all that matters.
    pub fn refers_to_workloads(&self) -> bool {
        self.inventory.refers_to_workloads()
            || self.inventory.pools.has_surge()
            || !self.inventory.buffers.is_empty()
            || self.inventory.originals.is_some()
    }

    /// Checks the objects against each other.
    pub fn finish(self) -> Manifests {
        self.conclude(false)
    }

    /// As [`Self::finish`], but a faulty pool that was read back from a cluster is a warning and is left out, so that
    /// one does not keep the rest of the cluster from being planned.
    pub fn finish_tolerantly(self) -> Manifests {
        self.conclude(true)
    }

    fn conclude(self, tolerates_stored: bool) -> Manifests {
        let mut diagnostics = self.reader.diagnostics;
        // Most likely the command before the pipe has failed.
        if !self.reader.has_content && diagnostics.errors.is_empty() {
            diagnostics.push(Diagnostic::error(None, "the input holds no Kubernetes object"));
        }
        Manifests::new(self.inventory, diagnostics, tolerates_stored)
    }
}
