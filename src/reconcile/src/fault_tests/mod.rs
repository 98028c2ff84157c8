//! The whole controller on paused time, against an API server and a cloud that live in memory and can kill it before
//! or after any side effect.

mod api;
mod cloud;
mod cluster;
mod crashes;
mod disruption;
mod draining;
mod faults;
mod garbage_collection;
mod interruptions;
mod joining;
mod objects;
mod planning;
mod power;
mod reserving;
mod rollouts;
mod scenario;
mod schedules;
mod unused_nodes;
mod warm_pool;
mod zones;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::cloud::Account;
use self::faults::Faults;
use self::objects::Objects;
use crate::Settings;
use crate::event::Reply;
use crate::events::Recorder;
use crate::metrics::Metrics;
use crate::runtime::clock::Clock;
use crate::runtime::control_loop::{self, Ports};
use crate::runtime::planner::Planner;

const STEP: Duration = Duration::from_millis(500);
/// In virtual time, so it can be far longer than any fault lasts.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Everything outside the controller.
struct World {
    clock: Clock,
    objects: Objects,
    account: Account,
    cluster: cluster::Behaviour,
    faults: Faults,
    /// The side effects so far, in order.
    effects: Vec<String>,
    violations: Vec<String>,
    /// How often the planner has been asked.
    plans: usize,
    metrics: Metrics,
}

#[derive(Clone)]
struct Simulation(Arc<Mutex<World>>);

/// One run of one replica.
#[derive(Clone)]
struct Life {
    simulation: Simulation,
    death: CancellationToken,
}

/// Runs a story in a world of its own, and returns the side effects that it took.
fn simulate(faults: Faults, story: impl AsyncFnOnce(&Simulation)) -> Vec<String> {
    // The jitter of back-offs draws on this thread's generator.
    fastrand::seed(0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let clock = Clock::Virtual(Timestamp::from_second(1_800_000_000).unwrap(), Instant::now());
        let simulation = Simulation(Arc::new(Mutex::new(World {
            clock,
            objects: Objects::new(clock),
            account: Account::default(),
            cluster: cluster::Behaviour::default(),
            faults,
            effects: Vec::new(),
            violations: Vec::new(),
            plans: 0,
            metrics: Metrics::default(),
        })));
        story(&simulation).await;
        simulation.world().effects.clone()
    })
}

impl Simulation {
    fn world(&self) -> MutexGuard<'_, World> {
        // There is one thread, so waiting could only be a deadlock.
        self.0.try_lock().unwrap()
    }

    /// Starts a replica that believes it leads, and is started again whenever it is killed.
    fn start_controller(&self, flags: &[&str]) -> JoinHandle<()> {
        let (simulation, settings) = (self.clone(), Arc::new(Settings::stock(flags).unwrap()));
        tokio::spawn(async move {
            loop {
                let life = Life { simulation: simulation.clone(), death: CancellationToken::new() };
                let clock = simulation.world().clock;
                let ports = Ports {
                    client: api::client(life.clone()),
                    cloud: Arc::new(life.clone()),
                    planner: simulation.planner(),
                    recorder: Recorder::silent(),
                    metrics: simulation.world().metrics.clone(),
                    health: Default::default(),
                    clock,
                };
                if let Some(ended) = life.death.run_until_cancelled(control_loop::run(settings.clone(), ports)).await {
                    simulation.world().violations.push(format!("the controller ended: {ended:?}"));
                }
                let downtime = simulation.world().faults.downtime();
                sleep(downtime).await;
            }
        })
    }

    /// The real planner on this thread, so that a run is the same every time.
    fn planner(&self) -> Planner {
        let simulation = self.clone();
        Arc::new(move |request| {
            let mut world = simulation.world();
            world.plans += 1;
            let (time, poison) = (world.faults.planning_time, world.faults.poisoned_owner);
            let planned = request.run_with(|pass, snapshot| {
                assert!(
                    !snapshot.pods.iter().any(|pod| poison.is_some() && pod.owner.as_deref() == poison),
                    "poisoned"
                );
                pass.plan(snapshot)
            });
            sleep(time).map(move |()| Ok(Reply::Planned(Arc::new(planned?), time))).boxed()
        })
    }

    /// Lets the world run until the condition holds, and panics if it never does or an invariant breaks.
    async fn until(&self, what: &str, mut condition: impl FnMut(&World) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            {
                let mut world = self.world();
                world.step();
                assert!(world.violations.is_empty(), "{:?}\n{}", world.violations, world.describe());
                if condition(&world) {
                    return;
                }
                assert!(Instant::now() < deadline, "gave up waiting until {what}\n{}", world.describe());
            }
            sleep(STEP).await;
        }
    }

    async fn pass(&self, seconds: u64) {
        let end = Instant::now() + Duration::from_secs(seconds);
        self.until("time has passed", |_| Instant::now() >= end).await;
    }
}

impl World {
    fn describe(&self) -> String {
        let machines: Vec<_> = self.objects.all("machines").map(Value::to_string).collect();
        let effects = &self.effects[self.effects.len().saturating_sub(150)..];
        format!("{:?}\n{:#?}\n{}\n{effects:#?}", self.faults, self.account.instances, machines.join("\n"))
    }

    /// How many side effects have had this text in their description.
    fn count(&self, text: &str) -> usize {
        self.effects.iter().filter(|effect| effect.contains(text)).count()
    }
}
