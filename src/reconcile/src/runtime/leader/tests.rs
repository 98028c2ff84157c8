use std::sync::{Arc, Mutex};

use kube::client::Body;
use serde_json::json;

use super::*;

const DURATION: Duration = Duration::from_secs(15);

/// Stores one Lease with the API server's optimistic concurrency, so that elections run on paused time.
#[derive(Default)]
struct Server {
    lease: Option<Lease>,
    version: u32,
    down: bool,
    lose_next_reply: bool,
}

impl Server {
    fn answer(&mut self, method: &http::Method, body: &[u8]) -> Result<Lease, (u16, &'static str)> {
        if self.down {
            return Err((503, "ServiceUnavailable"));
        }
        if method == http::Method::GET {
            return self.lease.clone().ok_or((404, "NotFound"));
        }
        let mut lease: Lease = serde_json::from_slice(body).unwrap();
        if lease.metadata.resource_version != self.lease.as_ref().and_then(|it| it.metadata.resource_version.clone()) {
            return Err((409, "Conflict"));
        }
        self.version += 1;
        lease.metadata.resource_version = Some(self.version.to_string());
        self.lease = Some(lease.clone());
        if std::mem::take(&mut self.lose_next_reply) { Err((504, "Timeout")) } else { Ok(lease) }
    }
}

fn candidate(server: &Arc<Mutex<Server>>, identity: &str) -> Election {
    let server = server.clone();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let server = server.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.unwrap();
            let (code, reply) = match server.lock().unwrap().answer(&head.method, &body) {
                Ok(lease) => (200, json!(lease)),
                Err((code, reason)) => (code, json!({"status": "Failure", "code": code, "reason": reason})),
            };
            http::Response::builder().status(code).body(Body::from(reply.to_string().into_bytes()))
        }
    });
    Election::new(Client::new(service, "default"), "default", "mullion", identity, DURATION)
}

async fn leader_and_standby(server: &Arc<Mutex<Server>>) -> (Leadership, JoinHandle<Leadership>) {
    let leader = candidate(server, "a").acquire().await;
    let standby = tokio::spawn(candidate(server, "b").acquire());
    sleep(DURATION * 4).await;
    assert!(!standby.is_finished(), "the standby took a lease that was being renewed");
    (leader, standby)
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_within_twenty_seconds_of_a_crash() {
    let (leader, standby) = leader_and_standby(&Arc::default()).await;
    drop(leader);
    timeout(Duration::from_secs(20), standby).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_release_hands_over_at_the_next_look() {
    let (leader, standby) = leader_and_standby(&Arc::default()).await;
    leader.release().await;
    timeout(Duration::from_millis(1100), standby).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_its_lease_expires() {
    let server = Arc::default();
    let (leader, _standby) = leader_and_standby(&server).await;
    server.lock().unwrap().down = true;
    timeout(DURATION * 3 / 4, leader.lost()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_does_not_cost_the_lease() {
    let server = Arc::default();
    let (leader, standby) = leader_and_standby(&server).await;
    server.lock().unwrap().lose_next_reply = true;
    assert!(timeout(DURATION * 4, leader.lost()).await.is_err());
    assert!(!standby.is_finished());
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_never_makes_two_leaders() {
    let server = Arc::default();
    let (leader, standby) = leader_and_standby(&server).await;
    server.lock().unwrap().lease = None;
    leader.lost().await;
    assert!(!standby.is_finished());
    standby.await.unwrap();
}
