//! The loop. It jumps from one moment at which something is due to the next.

use std::sync::Arc;

use mullion_reconcile::effect::Effect;
use mullion_reconcile::event::Event;
use mullion_reconcile::{Manager, Settings};

use crate::error::Error;
use crate::executor::Executor;
use crate::results::History;
use crate::scenario::{Assumptions, Scenario};
use crate::world::World;

/// The controller's own defaults hold, but for these. Spot warnings are heard, the simulated account never changes,
/// and the controller has the rights to pull images and to restart Deployments.
const FLAGS: [&str; 4] = [
    "--interruption-queue=simulated",
    "--refresh-interval=24h",
    "--image-pull-namespace=image-pulls",
    "--restart-deployments=true",
];
/// Requests take no time here, so controllers that never came to rest would stop the clock.
const MOST_ROUNDS: usize = 100_000;

/// Plays a scenario to its end. `progress` is told now and then what percentage of the load has been played.
pub fn simulate(
    scenario: &Scenario<'_>,
    assumptions: &Assumptions,
    mut progress: impl FnMut(u64),
) -> Result<History, Error> {
    let settings = Settings::stock(&FLAGS).map_err(|error| Error::Setup(error.to_string()))?;
    let mut world = World::new(scenario, assumptions);
    let mut executor = Executor::new(scenario)?;
    let mut manager = Manager::new(Arc::new(settings), world.clock.today());
    let mut percent = 0;
    loop {
        react(&mut manager, &mut executor, &mut world)?;
        let deadline = manager.deadline().map(|deadline| world.clock.moment(deadline));
        if !world.advance(deadline) {
            let mut history = world.into_history(executor.into_unplaced());
            history.apply_commitments(&scenario.snapshot);
            return Ok(history);
        }
        let played = (100 * world.clock.now / world.load_end().max(1)).min(100);
        if played > std::mem::replace(&mut percent, played) {
            progress(played as u64);
        }
    }
}

/// Lets the world and the controllers answer each other until neither has more to do at this moment.
fn react(manager: &mut Manager, executor: &mut Executor, world: &mut World) -> Result<(), Error> {
    let (now, mut finished) = (world.clock.today(), Vec::new());
    for _ in 0..MOST_ROUNDS {
        world.settle();
        // What a task wrote is heard of before its end is.
        world.api.take_events().into_iter().chain(finished.drain(..)).for_each(|event| manager.handle(event, now));
        for effect in manager.reconcile(now) {
            if let Effect::Run(task, steps) = effect {
                finished.push(Event::Finished(task, executor.run(steps, world)?));
            }
        }
        if finished.is_empty() && manager.deadline().is_none_or(|deadline| deadline > now) {
            return Ok(());
        }
    }
    Err(Error::Restless(now))
}
