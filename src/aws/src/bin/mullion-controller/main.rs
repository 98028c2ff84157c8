//! Mullion's controller.

mod logging;

use std::error::Error;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use governor::clock::Clock;
use governor::{Quota, RateLimiter};
use mullion_aws::{AwsCloud, AwsSettings, sdk_config};
use mullion_reconcile::Settings;
use mullion_reconcile::cloud::Cloud;
use mullion_reconcile::metrics::Metrics;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::logging::LogSettings;

const ABOUT: &str = "Launches and removes the EC2 nodes of an EKS cluster, Windows and Linux alike";
const WAKE_UPS_A_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Enough for a launch or a spot warning in a quiet cluster.
const PROMPT_WAKE_UPS: NonZeroU32 = NonZeroU32::new(60).unwrap();

#[derive(Parser)]
#[command(name = "mullion-controller", version, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "AWS")]
    aws: AwsSettings,
    #[command(flatten, next_help_heading = "Logs")]
    logs: LogSettings,
}

#[derive(Subcommand)]
enum Command {
    /// Print the account's prices as CSV, for `mullion plan --prices`
    ExportPrices {
        /// The region [default: AWS_REGION, or the profile's]
        #[arg(long)]
        region: Option<String>,
    },
}

// With the system's allocator, a fifth of the controller's time goes on allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The allocator would take memory 2 MiB at a time. If this fails, that is all that is lost.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    // The controller's own settings are read apart, because a subcommand does without the required ones.
    let flags = Settings::augment_args(Arguments::command().next_help_heading("Controller"))
        .about(ABOUT)
        .long_about(None)
        .get_matches();
    let Arguments { command, aws, logs } = Arguments::from_arg_matches(&flags).unwrap_or_else(|error| error.exit());
    logs.install();
    let outcome = runtime().map_err(Box::from).and_then(|runtime| match command {
        Some(Command::ExportPrices { region }) => runtime.block_on(export_prices(region, aws)),
        None => runtime.block_on(control(Settings::from_arg_matches(&flags).unwrap_or_else(|error| error.exit()), aws)),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(error = &*error, "stopped");
            ExitCode::FAILURE
        }
    }
}

/// Plans run on threads of their own. The rest is mostly the cost of waking with cold caches, so there is one thread.
/// While it is busy, it lets replies gather between wake-ups.
fn runtime() -> io::Result<Runtime> {
    let wake_ups = RateLimiter::direct(Quota::per_second(WAKE_UPS_A_SECOND).allow_burst(PROMPT_WAKE_UPS));
    let pace = move || {
        while let Err(early) = wake_ups.check() {
            std::thread::sleep(early.wait_time_from(wake_ups.clock().now()));
        }
    };
    Builder::new_current_thread().enable_all().on_thread_park(pace).build()
}

async fn control(settings: Settings, aws: AwsSettings) -> Result<(), Box<dyn Error>> {
    let shutdown = on_termination()?;
    let cluster = kube::Config::infer().await?;
    let metrics = Metrics::default();
    let cloud = AwsCloud::new(&sdk_config(None).await, &settings.cluster_name, aws, metrics.clone())?;
    let cloud = Arc::new(cloud.read_only(settings.observe_only));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster = settings.cluster_name, "starting");
    Ok(mullion_reconcile::run(settings, cluster, cloud, metrics, shutdown).await?)
}

async fn export_prices(region: Option<String>, aws: AwsSettings) -> Result<(), Box<dyn Error>> {
    // Prices belong to the region, so no cluster is needed.
    let cloud = AwsCloud::new(&sdk_config(region).await, "", aws, Metrics::default())?.read_only(true);
    let priced = cloud.market().await?;
    if let Some(why) = &priced.estimated_because {
        return Err(format!("the account's prices could not be read: {why}").into());
    }
    match io::stdout().write_all(mullion_aws::price_sheet(&priced.market).as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A token that SIGTERM or SIGINT cancels.
fn on_termination() -> io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let signalled = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("asked to stop");
        signalled.cancel();
    });
    Ok(shutdown)
}
