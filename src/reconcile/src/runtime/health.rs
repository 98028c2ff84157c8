//! The HTTP endpoints: `/healthz`, `/readyz` and `/metrics`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{StatusCode, header};
use tokio::net::TcpListener;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;

/// A main loop that has not come round for this long is stuck, and a restart is the cure.
const STALL_LIMIT: Duration = Duration::from_secs(300);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the probes report. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    ready: bool,
    last_beat: Option<Instant>,
}

impl Health {
    /// Sets what `/readyz` says. A standby is ready too, or no rolling update would finish.
    pub fn set_ready(&self, ready: bool) {
        self.lock().ready = ready;
    }

    /// Notes that the main loop came round. After the first call, `/healthz` fails if the calls stop.
    pub fn beat(&self) {
        self.lock().last_beat = Some(Instant::now());
    }

    fn is_alive(&self) -> bool {
        self.lock().last_beat.is_none_or(|beat| beat.elapsed() < STALL_LIMIT)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves the endpoints on `listener` until `shutdown` is cancelled.
pub async fn serve(
    listener: TcpListener,
    health: Health,
    metrics: Metrics,
    shutdown: CancellationToken,
) -> std::io::Result<()> {
    axum::serve(listener, router(health, metrics)).with_graceful_shutdown(shutdown.cancelled_owned()).await
}

fn router(health: Health, metrics: Metrics) -> Router {
    let readiness = health.clone();
    Router::new()
        .route("/healthz", get(async move || verdict(health.is_alive(), "the main loop has stalled\n")))
        .route("/readyz", get(async move || verdict(readiness.lock().ready, "not ready\n")))
        .route("/metrics", get(async move || exposition(&metrics)))
}

fn verdict(good: bool, complaint: &'static str) -> (StatusCode, &'static str) {
    if good { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, complaint) }
}

fn exposition(metrics: &Metrics) -> Response {
    match metrics.encode() {
        Ok(text) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use tower::ServiceExt;

    use super::*;

    async fn status(health: &Health, path: &str) -> StatusCode {
        let request = http::Request::get(path).body(Body::empty()).unwrap();
        router(health.clone(), Metrics::default()).oneshot(request).await.unwrap().status()
    }

    #[tokio::test]
    async fn a_starting_controller_is_alive_but_not_ready() {
        let health = Health::default();
        assert_eq!(status(&health, "/healthz").await, StatusCode::OK);
        assert_eq!(status(&health, "/readyz").await, StatusCode::SERVICE_UNAVAILABLE);
        health.set_ready(true);
        assert_eq!(status(&health, "/readyz").await, StatusCode::OK);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_main_loop_fails_the_liveness_probe() {
        let health = Health::default();
        health.beat();
        tokio::time::advance(STALL_LIMIT).await;
        assert_eq!(status(&health, "/healthz").await, StatusCode::SERVICE_UNAVAILABLE);
        health.beat();
        assert_eq!(status(&health, "/healthz").await, StatusCode::OK);
    }
}
