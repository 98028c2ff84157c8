//! What a run starts from, and what it assumes.

use std::time::Duration;

use jiff::Timestamp;
use mullion_amifamily::KubernetesVersion;
use mullion_api::load::Load;
use mullion_api::manifest::{Diagnostic, Diagnostics};
use mullion_api::offline::{Objects, Setting};
use mullion_model::{Market, Os, Snapshot};

/// When a run starts if nothing else says: a Monday, at midnight in UTC. The present would make two runs differ.
pub const DEFAULT_START: Timestamp = Timestamp::constant(1_767_571_200, 0);

/// A length of time for each operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByOs {
    /// On Windows.
    pub windows: Duration,
    /// On Linux.
    pub linux: Duration,
}

impl ByOs {
    pub(crate) fn on(self, os: Os) -> Duration {
        match os {
            Os::Windows => self.windows,
            Os::Linux => self.linux,
        }
    }
}

/// How the simulated cloud and kubelets behave.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assumptions {
    /// From an instance's launch until its node can take pods.
    pub boot_time: ByOs,
    /// How long a node takes to pull one image. Pulls do not slow each other.
    pub pull_time: ByOs,
    /// From the start of a stopped instance until its node can take pods.
    pub warm_start_time: Duration,
    /// The chance, from 0 to 1, that EC2 takes a spot instance back within a day.
    pub spot_interruptions: f64,
    /// The share of offerings, from 0 to 1, that have no capacity in any one hour.
    pub shortages: f64,
    /// Decides those two, and the ties that Kubernetes breaks at random.
    pub seed: u64,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self {
            boot_time: ByOs { windows: Duration::from_mins(6), linux: Duration::from_mins(1) },
            pull_time: ByOs { windows: Duration::from_mins(8), linux: Duration::from_secs(20) },
            warm_start_time: Duration::from_mins(2),
            spot_interruptions: 0.0,
            shortages: 0.0,
            seed: 0,
        }
    }
}

/// A cluster, and a load to play on it.
pub struct Scenario<'a> {
    pub(crate) load: &'a Load,
    /// For each workload that the load names, its place among those of `objects`.
    pub(crate) named: Vec<usize>,
    pub(crate) objects: Objects,
    pub(crate) snapshot: Snapshot,
    pub(crate) market: Market,
    pub(crate) version: KubernetesVersion,
    pub(crate) prefix_delegation: bool,
}

impl<'a> Scenario<'a> {
    /// Takes what was read from one set of manifests. `None` means that the load does not suit them, and that errors
    /// were reported.
    pub fn new(
        load: &'a Load,
        objects: Objects,
        snapshot: Snapshot,
        setting: &Setting<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let named = load.find_workloads(&objects.workloads, diagnostics)?;
        for (index, workload) in objects.workloads.iter().enumerate() {
            if is_job(&workload.kind) && workload.replicas > 0 && !named.contains(&index) {
                let message = "the load does not say how long its pods run, so they are left out";
                let id = format!("{}/{}", workload.kind, workload.key());
                diagnostics.push(Diagnostic::warning(id, "JobNotInLoad", message));
            }
        }
        let Setting { market, kubernetes_version: version, prefix_delegation } = *setting;
        Some(Self { load, named, objects, snapshot, market: market.clone(), version, prefix_delegation })
    }

    /// When the cluster was as the input shows it: at the snapshot's time, or else when its newest object was made.
    pub(crate) fn observed(&self) -> Timestamp {
        let pods = self.objects.workloads.iter().flat_map(|workload| &workload.pods);
        let pods = pods.filter_map(|pod| Some(pod.metadata.creation_timestamp.as_ref()?.0));
        self.snapshot.nodes.iter().map(|node| node.created).chain(pods).fold(self.snapshot.now, Ord::max)
    }

    pub(crate) fn start(&self) -> Timestamp {
        self.load.start.unwrap_or_else(|| self.observed())
    }
}

/// Whether the pods of this kind of workload finish.
pub(crate) fn is_job(kind: &str) -> bool {
    matches!(kind, "Job" | "CronJob")
}
