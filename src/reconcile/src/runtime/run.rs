//! The process around the controller: its endpoints, and its term as leader.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use tokio::net::TcpListener;
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::clock::Clock;
use super::control_loop::{self, Ports};
use super::events::Recorder;
use super::health::{self, Health};
use super::leader::Election;
use super::metrics::Metrics;
use super::planner;
use crate::cloud::Cloud;
use crate::settings::Settings;

/// Why the controller stopped without being asked to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The Kubernetes configuration gives no client.
    #[error("cannot make a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    /// The address of the endpoints is taken or not allowed.
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] std::io::Error),
    /// Another replica may be leading now. A restart makes this one a standby.
    #[error("lost the lease")]
    LostLease,
    /// One of its tasks panicked.
    #[error("a task failed")]
    Task(#[from] JoinError),
}

/// Serves the endpoints, waits for the lease, and runs the controller until `shutdown` is cancelled.
pub async fn run(
    settings: Settings,
    mut config: Config,
    cloud: Arc<dyn Cloud>,
    metrics: Metrics,
    shutdown: CancellationToken,
) -> Result<(), Error> {
    // kube would retry a refused eviction for minutes. Every request here is repeated by whoever made it.
    config.default_retry = false;
    let client = Client::try_from(config).map_err(|error| Error::Client(Box::new(error)))?;
    let (address, health) = (settings.listen_address, Health::default());
    let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
    let serving = health::serve(listener, health.clone(), metrics.clone(), shutdown.clone());
    let _server = AbortOnDropHandle::new(tokio::spawn(serving));

    let candidacy = async {
        while let Err(error) = client.apiserver_version().await {
            warn!(%error, "cannot reach the API server");
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        health.set_ready(true);
        if !settings.leader_election {
            return None;
        }
        let namespace = settings.pod_namespace.as_deref().unwrap_or(client.default_namespace());
        let (name, identity) = (&settings.lease_name, &settings.pod_name);
        Some(Election::new(client.clone(), namespace, name, identity, settings.lease_duration).acquire().await)
    };
    let Some(leadership) = shutdown.run_until_cancelled(candidacy).await else { return Ok(()) };
    info!("leading");
    metrics.set_leader(true);

    let (recorder, planner) = (Recorder::start(client.clone()), planner::on_threads());
    let ports = Ports { client, cloud, planner, recorder, metrics, health, clock: Clock::System };
    let lost = async {
        match &leadership {
            Some(leadership) => leadership.lost().await,
            None => std::future::pending().await,
        }
    };
    let result = tokio::select! {
        biased;
        () = lost => return Err(Error::LostLease),
        () = shutdown.cancelled() => Ok(()),
        result = control_loop::run(Arc::new(settings), ports) => result.map_err(Error::Task),
    };
    if let Some(leadership) = leadership {
        leadership.release().await;
    }
    result
}
