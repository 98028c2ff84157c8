//! Kubernetes events, de-duplicated and written in the background.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use crate::effect::Note;
pub use crate::object::Subject;

const COMPONENT: &str = "mullion";
/// The API server keeps events for an hour, so a lasting state is said again before then.
const REPEAT_AFTER: Duration = Duration::from_secs(30 * 60);
const MOST_REMEMBERED: usize = 50_000;
const QUEUE_LENGTH: usize = 1024;
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(20);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_NOTE: usize = 1024;
/// Leaves room in an event's name for its time.
const LONGEST_STEM: usize = 200;

/// Publishes events without ever waiting. An event equal to one that was recently written is dropped, and so is one that finds the
/// queue full. Clones share their queues.
#[derive(Clone, Debug)]
pub struct Recorder {
    /// Pods have a queue of their own, so that a large batch cannot crowd out what is said about nodes.
    about_pods: mpsc::Sender<Note>,
    about_others: mpsc::Sender<Note>,
    recent: Arc<Mutex<Recent>>,
}

#[derive(Debug, Default)]
struct Recent {
    hasher: RandomState,
    said: HashMap<u64, Instant>,
}

impl Recorder {
    /// Starts the writer, which ends when the last clone is dropped.
    pub fn start(client: Client) -> Self {
        let (recorder, mut pods, mut others) = Self::with_queues();
        let recent = recorder.recent.clone();
        tokio::spawn(async move {
            loop {
                let note = tokio::select! {
                    biased;
                    Some(note) = others.recv() => note,
                    Some(note) = pods.recv() => note,
                    else => return,
                };
                let key = lock(&recent).hasher.hash_one(&note);
                if !write(&client, note).await {
                    lock(&recent).said.remove(&key);
                }
                sleep(PAUSE_BETWEEN_WRITES).await;
            }
        });
        recorder
    }

    /// A recorder that writes nothing.
    pub fn silent() -> Self {
        Self::with_queues().0
    }

    /// Reports something that went as it should.
    pub fn normal(&self, subject: &Subject, reason: &str, text: impl Into<String>) {
        self.publish(Note::normal(subject.clone(), reason, text));
    }

    /// Reports something that may need a person.
    pub fn warning(&self, subject: &Subject, reason: &str, text: impl Into<String>) {
        self.publish(Note::warning(subject.clone(), reason, text));
    }

    fn with_queues() -> (Self, mpsc::Receiver<Note>, mpsc::Receiver<Note>) {
        let ((about_pods, pods), (about_others, others)) = (mpsc::channel(QUEUE_LENGTH), mpsc::channel(QUEUE_LENGTH));
        (Self { about_pods, about_others, recent: Arc::default() }, pods, others)
    }

    pub(super) fn publish(&self, note: Note) {
        let mut recent = lock(&self.recent);
        let key = recent.hasher.hash_one(&note);
        if recent.said.get(&key).is_some_and(|said| said.elapsed() < REPEAT_AFTER) {
            return;
        }
        let queue = if note.subject.kind == "Pod" { &self.about_pods } else { &self.about_others };
        if queue.try_send(note).is_ok() {
            recent.remember(key);
        }
    }
}

impl Recent {
    fn remember(&mut self, key: u64) {
        // Sweeping only when the table would otherwise grow keeps the cost per event constant.
        if self.said.len() == self.said.capacity() {
            self.said.retain(|_, said| said.elapsed() < REPEAT_AFTER);
        }
        if self.said.len() >= MOST_REMEMBERED {
            self.said.clear();
        }
        self.said.insert(key, Instant::now());
    }
}

fn lock(recent: &Mutex<Recent>) -> MutexGuard<'_, Recent> {
    recent.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says whether the event needs no second try.
async fn write(client: &Client, note: Note) -> bool {
    let event = event(note);
    let events =
        Api::<Event>::namespaced(client.clone(), event.involved_object.namespace.as_deref().unwrap_or("default"));
    let error = match timeout(WRITE_TIMEOUT, events.create(&PostParams::default(), &event)).await {
        Ok(Ok(_)) => return true,
        Ok(Err(kube::Error::Api(status))) if status.code == 404 || is_namespace_terminating(&status) => {
            debug!("an event's namespace has been deleted");
            return true;
        }
        Ok(Err(error)) => error.to_string(),
        Err(timed_out) => timed_out.to_string(),
    };
    warn!(error, "cannot write an event");
    false
}

fn is_namespace_terminating(status: &kube::core::Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}

fn event(Note { subject, is_warning, reason, mut text }: Note) -> Event {
    let (now, involved_object) = (jiff::Timestamp::now(), ObjectReference::from(subject));
    let name = involved_object.name.as_deref().unwrap_or_default();
    let stem = name[..name.floor_char_boundary(LONGEST_STEM)].trim_end_matches(['-', '.']);
    text.truncate(text.floor_char_boundary(LONGEST_NOTE));
    Event {
        metadata: ObjectMeta { name: Some(format!("{stem}.{:x}", now.as_nanosecond())), ..ObjectMeta::default() },
        involved_object,
        type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason),
        message: Some(text),
        count: Some(1),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        source: Some(EventSource { component: Some(COMPONENT.into()), host: None }),
        reporting_component: Some(COMPONENT.into()),
        ..Event::default()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Node, Pod};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_event_is_repeated_only_when_its_text_changes_or_it_has_grown_old() {
        let (recorder, _, others) = Recorder::with_queues();
        let node = Subject::named::<Node>(None, "a", "1");
        recorder.normal(&node, "Blocked", "by a");
        recorder.normal(&node, "Blocked", "by a");
        assert_eq!(others.len(), 1);
        recorder.normal(&node, "Blocked", "by b");
        assert_eq!(others.len(), 2);
        tokio::time::advance(REPEAT_AFTER).await;
        recorder.normal(&node, "Blocked", "by a");
        assert_eq!(others.len(), 3);
    }

    /// How many writes it takes to say one thing twice, if the API server answers the first with this.
    async fn writes(code: u16, cause: &'static str) -> usize {
        let count = Arc::new(Mutex::new(0));
        let counted = count.clone();
        let serve = tower::service_fn(move |_| {
            *counted.lock().unwrap() += 1;
            let status =
                serde_json::json!({"kind": "Status", "code": code, "details": {"causes": [{"reason": cause}]}});
            std::future::ready(http::Response::builder().status(code).body(axum::body::Body::from(status.to_string())))
        });
        let recorder = Recorder::start(Client::new(serve, "default"));
        for _ in 0..2 {
            recorder.warning(&Subject::named::<Pod>(Some("web"), "a", "1"), "Blocked", "");
            sleep(Duration::from_secs(1)).await;
        }
        *count.lock().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn an_event_that_could_not_be_written_is_not_taken_for_sent() {
        assert_eq!(writes(500, "").await, 2);
        assert_eq!(writes(403, "NamespaceTerminating").await, 1);
    }

    #[tokio::test]
    async fn a_flood_of_pod_events_neither_blocks_nor_crowds_out_a_node_event() {
        let (recorder, pods, others) = Recorder::with_queues();
        for index in 0..2 * QUEUE_LENGTH {
            recorder.normal(&Subject::named::<Pod>(Some("default"), &format!("p{index}"), ""), "Nominated", "");
        }
        recorder.warning(&Subject::named::<Node>(None, "a", "1"), "SpotInterrupted", "");
        assert_eq!((pods.len(), others.len()), (QUEUE_LENGTH, 1));
    }
}
