//! Starting a bed, and running a scenario on it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::path::PathBuf;

use anyhow::Result;
use futures::FutureExt;
use futures::future::select_all;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use crate::bed::Bed;
use crate::cloud::QUEUE;
use crate::control_plane::Release;

/// A control plane takes about a core, so more scenarios at once would only starve each other.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Intervals that let a scenario take seconds. A chart value or [`Setup::env`] overrides them.
const QUICK: &[(&str, &str)] = &[
    ("REPLAN_INTERVAL", "2s"),
    ("DISRUPTION_INTERVAL", "1s"),
    ("DRAIN_DELAY", "200ms"),
    ("LAUNCH_BACKOFF", "1s"),
    ("REFRESH_INTERVAL", "2s"),
    ("DISCOVERY_TTL", "1s"),
    ("COLLECTION_INTERVAL", "5s"),
];

/// How a bed differs from the usual one.
#[derive(Clone)]
pub struct Setup {
    pub(crate) values: Vec<String>,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) timings: &'static [(&'static str, &'static str)],
    pub(crate) version: String,
    pub(crate) release: Release,
    pub(crate) all_types: bool,
    pub(crate) start_controller: bool,
    pub(crate) program: Option<PathBuf>,
    pub(crate) chart: Option<PathBuf>,
}

/// Runs a scenario on the usual bed. See [`Setup::run`].
pub fn scenario(body: impl AsyncFnOnce(&Bed) -> Result<()>) -> Result<()> {
    Setup::default().run(body)
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            environment: BTreeMap::new(),
            timings: QUICK,
            version: "1.34".to_owned(),
            release: Release::Usual,
            all_types: false,
            start_controller: true,
            program: None,
            chart: None,
        }
    }
}

impl Setup {
    /// Sets a chart value, as `helm --set` does: `settings.steering=false`.
    pub fn set(mut self, value: &str) -> Self {
        self.values.push(value.to_owned());
        self
    }

    /// Sets an environment variable of the controller, over what the chart says.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Has the controller read the queue that [`Cloud::notify`](crate::cloud::Cloud::notify) writes to.
    pub fn interruptions(self) -> Self {
        self.set(&format!("settings.interruptionQueue={QUEUE}"))
    }

    /// Leaves the controller's intervals at their defaults.
    pub fn stock_timings(self) -> Self {
        Self { timings: &[], ..self }
    }

    /// Sets the version that EKS reports, and so the images that exist: AL2 needs 1.32, Windows 2025 needs 1.35.
    pub fn kubernetes_version(self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self }
    }

    /// Runs the control plane of the oldest Kubernetes that Mullion supports, and has EKS report that version.
    pub fn oldest_kubernetes(self) -> Self {
        Self { release: Release::Oldest, ..self.kubernetes_version("1.30") }
    }

    /// Sells every type of the bundled catalogue, and not just some twenty families.
    pub fn all_types(self) -> Self {
        Self { all_types: true, ..self }
    }

    /// Leaves starting the controller to the scenario, which can then change the account before anything is cached.
    pub fn controller_stopped(self) -> Self {
        Self { start_controller: false, ..self }
    }

    /// Runs this binary as the controller, and not the one of this build.
    pub fn controller_program(self, program: PathBuf) -> Self {
        Self { program: Some(program), ..self }
    }

    /// Installs this chart, and not the one of this checkout.
    pub fn chart(self, chart: PathBuf) -> Self {
        Self { chart: Some(chart), ..self }
    }

    /// Starts a bed, runs `body`, checks the invariants once more and stops everything.
    ///
    /// After an error or a panic it prints the state of the cluster and the end of the controller's log.
    pub fn run(self, body: impl AsyncFnOnce(&Bed) -> Result<()>) -> Result<()> {
        runtime()?.block_on(self.play(body))
    }

    /// Like [`run`](Self::run), for a program of its own: Ctrl-C, SIGTERM or a hang-up stops everything and ends it.
    pub fn run_until_interrupted(self, body: impl AsyncFnOnce(&Bed) -> Result<()>) -> Result<()> {
        let outcome = runtime()?.block_on(async {
            let mut signals = Vec::new();
            for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
                let mut signal = signal(kind)?;
                signals.push(async move { signal.recv().await.map(|()| kind.as_raw_value()) }.boxed());
            }
            tokio::select! {
                biased;
                (number, ..) = select_all(signals) => Ok(number),
                outcome = self.play(body) => outcome.map(|()| None),
            }
        });
        outcome?.map_or(Ok(()), |number| std::process::exit(128 + number))
    }

    async fn play(self, body: impl AsyncFnOnce(&Bed) -> Result<()>) -> Result<()> {
        let _turn = TURNS.acquire().await?;
        let bed = Bed::start(self).await?;
        let whole = async {
            bed.begin().await?;
            body(&bed).await?;
            bed.finish().await
        };
        let outcome = AssertUnwindSafe(whole).catch_unwind().await;
        if !matches!(outcome, Ok(Ok(()))) {
            eprintln!("{}", bed.report());
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

fn runtime() -> std::io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()
}
