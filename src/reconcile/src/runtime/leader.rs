//! Leader election on a Lease.
//!
//! Every write names the `resourceVersion` it read, so two candidates cannot both win. Expiry is judged by how long
//! this process has seen the Lease unchanged, never by comparing two machines' clocks.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

/// One replica's candidacy.
#[derive(Debug)]
pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
}

/// The lease while it is held. Dropping it stops the renewals without handing over, as a crash would.
#[derive(Debug)]
pub struct Leadership {
    lost: CancellationToken,
    resign: CancellationToken,
    renewals: JoinHandle<()>,
}

/// The version of the Lease that a standby last saw, and when it first saw it.
type Sighting = Option<(Option<String>, Instant)>;

impl Election {
    /// Stands for the Lease `name`. A standby takes over a little more than `duration` after the leader falls silent.
    pub fn new(client: Client, namespace: &str, name: &str, identity: &str, duration: Duration) -> Self {
        Self { leases: Api::namespaced(client, namespace), name: name.into(), identity: identity.into(), duration }
    }

    /// Waits until this replica leads. Errors from the API server are logged and retried.
    pub async fn acquire(self) -> Leadership {
        let mut sighting = None;
        loop {
            let asked = Instant::now();
            match timeout(self.renew_deadline(), self.try_acquire(&mut sighting)).await {
                Ok(Ok(Some(lease))) => {
                    info!(identity = self.identity, "became the leader");
                    let (lost, resign) = (CancellationToken::new(), CancellationToken::new());
                    let renewals = tokio::spawn(self.hold(lease, asked, lost.clone(), resign.clone()));
                    return Leadership { lost, resign, renewals };
                }
                Ok(Ok(None)) => {}
                Ok(Err(error)) if is_conflict(&error) => {}
                Ok(Err(error)) => warn!(%error, lease = self.name, "cannot take part in the election"),
                Err(_) => warn!(lease = self.name, "the API server did not answer during the election"),
            }
            sleep(self.duration / 15).await;
        }
    }

    /// A leader that cannot renew for this long stops, well before any standby may take over.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    async fn try_acquire(&self, sighting: &mut Sighting) -> kube::Result<Option<Lease>> {
        let Some(lease) = self.leases.get_opt(&self.name).await? else {
            // Someone may have deleted the Lease under a leader that has yet to notice.
            if sighting.is_some() && unchanged_for(sighting, None) < self.duration {
                return Ok(None);
            }
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            let lease = self.claimed(Lease { metadata, spec: None });
            return self.leases.create(&PostParams::default(), &lease).await.map(Some);
        };
        let silence = unchanged_for(sighting, lease.metadata.resource_version.clone());
        if is_free(&lease, &self.identity, silence) {
            self.write(self.claimed(lease)).await.map(Some)
        } else {
            Ok(None)
        }
    }

    async fn hold(self, mut lease: Lease, mut renewed: Instant, lost: CancellationToken, resign: CancellationToken) {
        let _signal_on_return = lost.drop_guard();
        while resign.run_until_cancelled(sleep(self.duration / 6)).await.is_some() {
            let (asked, deadline) = (Instant::now(), renewed + self.renew_deadline());
            if asked >= deadline {
                return warn!("could not renew the lease in time");
            }
            match timeout_at(deadline, self.rewrite(&lease, |lease| self.claimed(lease))).await {
                Ok(Ok(Some(latest))) => (lease, renewed) = (latest, asked),
                Ok(Ok(None)) => return warn!("the lease is no longer ours"),
                Ok(Err(error)) => warn!(%error, "cannot renew the lease"),
                Err(_) => return warn!("could not renew the lease in time"),
            }
        }
        match timeout(self.duration / 3, self.rewrite(&lease, vacated)).await {
            Ok(Ok(_)) => info!("handed the lease over"),
            _ => warn!("could not hand the lease over; it will expire"),
        }
    }

    /// Applies `change` if the Lease is still ours. A conflict may be only our own write whose reply was lost.
    async fn rewrite(&self, known: &Lease, change: impl Fn(Lease) -> Lease) -> kube::Result<Option<Lease>> {
        match self.write(change(known.clone())).await {
            Err(error) if is_conflict(&error) => match self.leases.get_opt(&self.name).await? {
                Some(latest) if holder(&latest) == Some(&self.identity) => self.write(change(latest)).await.map(Some),
                _ => Ok(None),
            },
            written => written.map(Some),
        }
    }

    async fn write(&self, lease: Lease) -> kube::Result<Lease> {
        self.leases.replace(&self.name, &PostParams::default(), &lease).await
    }

    fn claimed(&self, mut lease: Lease) -> Lease {
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX));
        lease
    }
}

impl Leadership {
    /// Resolves when the lease has been lost. The caller must stop acting at once.
    pub async fn lost(&self) {
        self.lost.cancelled().await;
    }

    /// Vacates the lease, so that a standby takes over at its next look. Stop acting first.
    pub async fn release(mut self) {
        self.resign.cancel();
        if let Err(error) = (&mut self.renewals).await {
            warn!(%error, "the lease's renewals ended badly");
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

fn unchanged_for(sighting: &mut Sighting, version: Option<String>) -> Duration {
    sighting.take_if(|(seen, _)| *seen != version);
    sighting.get_or_insert_with(|| (version, Instant::now())).1.elapsed()
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|identity| !identity.is_empty())
}

fn is_free(lease: &Lease, identity: &str, silence: Duration) -> bool {
    let promised = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or(0);
    holder(lease).is_none_or(|holder| holder == identity) || silence.as_secs() >= promised.unsigned_abs().into()
}

fn vacated(mut lease: Lease) -> Lease {
    lease.spec.get_or_insert_default().holder_identity = None;
    lease
}

fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}

#[cfg(test)]
mod tests;
