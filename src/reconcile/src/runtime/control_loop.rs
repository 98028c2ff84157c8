//! The loop: hands events to the controllers, starts what they ask for, and sleeps until there is more to do.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;

use super::api_server::ApiServer;
use super::clock::Clock;
use super::events::Recorder;
use super::executor::Executor;
use super::health::Health;
use super::meter::Meter;
use super::metrics::Metrics;
use super::planner::Planner;
use super::queue::Queue;
use super::webhook::Webhook;
use super::{interruption_queue, watches};
use crate::cloud::Cloud;
use crate::controllers::manager::Manager;
use crate::effect::Effect;
use crate::event::Event;
use crate::settings::Settings;
use crate::time::between;

/// Bounds a turn, so that a flood of events cannot put off a plan.
const EVENTS_PER_TURN: usize = 256;
/// The liveness probe must hear from an idle loop too.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// What the loop works with.
pub(crate) struct Ports {
    pub client: Client,
    pub cloud: Arc<dyn Cloud>,
    pub planner: Planner,
    pub recorder: Recorder,
    pub metrics: Metrics,
    pub health: Health,
    pub clock: Clock,
}

/// Runs until a task panics. Dropping it stops its watches and tasks wherever they are, which is as safe as a crash.
pub(crate) async fn run(settings: Arc<Settings>, ports: Ports) -> Result<(), JoinError> {
    let Ports { client, cloud, planner, recorder, metrics, health, clock } = ports;
    let ((queue, mut events), mut running) = (Queue::new(), JoinSet::new());
    watches::start_all(&client, &settings, &queue, &mut running);
    let notices = settings.disruption.interruption_queue.clone().filter(|it| !it.is_empty() && !settings.observe_only);
    if let Some(name) = &notices {
        running.spawn(interruption_queue::read(name.clone(), cloud.clone(), queue.clone()));
    }
    let webhook_url = settings.disruption.webhook_url.clone().filter(|_| notices.is_some());
    let webhook = webhook_url.map(|url| Webhook::start(url, metrics.clone()));
    let api = ApiServer::new(client, queue.clone(), clock);
    let executor =
        Arc::new(Executor { api, cloud, planner, recorder: recorder.clone(), notices: notices.unwrap_or_default() });
    let (mut manager, mut meter, mut received) = (Manager::new(settings, clock.now()), Meter::new(metrics), Vec::new());
    loop {
        health.beat();
        while let Some(ended) = running.try_join_next() {
            ended?;
        }
        let now = clock.now();
        received.drain(..).for_each(|event| manager.handle(event, now));
        for effect in manager.reconcile(now) {
            match effect {
                Effect::Run(id, steps) => {
                    let (executor, queue) = (executor.clone(), queue.clone());
                    running.spawn(async move { queue.send(Event::Finished(id, executor.run(steps).await)).await });
                }
                Effect::Record(note) => recorder.publish(note),
                Effect::Measure(measurement) => meter.record(measurement),
                Effect::Notify(report) => webhook.iter().for_each(|webhook| webhook.send((*report).clone())),
            }
        }
        let sleep = manager.deadline().map_or(LONGEST_SLEEP, |deadline| between(clock.now(), deadline));
        let _ = timeout(sleep.min(LONGEST_SLEEP), events.recv_many(&mut received, EVENTS_PER_TURN)).await;
    }
}
