//! Terminating the stopped instances that are no longer worth their disks.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_api::machine::WarmState;
use mullion_api::{Machine, lower};
use mullion_model::WarmPool;

use super::spares::Spares;
use crate::controllers::context::Context;
use crate::controllers::removal::delete;
use crate::controllers::tasks::Task;
use crate::effect::{Note, Precondition, Step};
use crate::object::Subject;
use crate::state::State;
use crate::state::warm::{unfit_to_keep, warm_pool};
use crate::time::Now;

/// Afterwards `now` has the moment at which time alone makes another one go.
pub(super) fn retire(spares: &Spares, now: &Now, cx: &mut Context) {
    let (state, mut pools) = (cx.state, BTreeMap::<&str, Vec<&Arc<Machine>>>::new());
    for machine in cx.objects.machines.values().filter(|machine| lower::stopped(machine).is_some()) {
        pools.entry(&machine.spec.provisioner).or_default().push(machine);
    }
    for (name, mut machines) in pools {
        let warm = warm_pool(state, name, now);
        let is_needed = |it: &Machine| warm.is_some_and(|warm| !warm.spares.is_empty()) && !spares.are_surplus(it);
        machines.sort_by_key(|it| std::cmp::Reverse((is_needed(it), it.status.warm.as_ref().map(|warm| warm.since.0))));
        let mut kept = 0;
        for machine in machines {
            let is_over =
                || warm.filter(|warm| kept >= warm.max_instances).map(|_| "warmPool.maxInstances is exceeded".into());
            match why_unwanted(state, machine, warm, is_needed(machine), now).or_else(is_over) {
                Some(why) => terminate(machine, &why, cx),
                None => kept += 1,
            }
        }
    }
}

fn why_unwanted(
    state: &State,
    machine: &Machine,
    warm: Option<&WarmPool>,
    is_needed: bool,
    now: &Now,
) -> Option<String> {
    let record = machine.status.warm.as_ref()?;
    // A Provisioner that cannot be read, or is missing in the middle of a restore, has not said that it wants none.
    let is_known = state.pools.source(&machine.spec.provisioner).is_some();
    let mut wanted = state.objects.template(&machine.spec.template).into_iter().flat_map(|it| &it.spec.pre_pull_images);
    let is_unprepared =
        record.state == WarmState::Stopped && !record.used && state.settings.image_pull_namespace().is_some();
    let why = match warm {
        None if is_known => "its Provisioner keeps no stopped instances now",
        Some(_) if is_unprepared && wanted.any(|image| !machine.status.pulled_images.contains(image)) => {
            "it lacks one of prePullImages"
        }
        Some(warm) if record.used && !warm.reuse => "it has run pods, and warmPool.reuse is off",
        Some(_) if !is_needed && !record.used => "it is not needed as a spare",
        _ if !is_needed && now.has_waited(record.since.0, state.settings.disruption.warm_pool_idle) => {
            "it has long gone unused"
        }
        _ => return unfit_to_keep(state, machine, now),
    };
    Some(why.to_owned())
}

fn terminate(machine: &Arc<Machine>, why: &str, cx: &mut Context) {
    if !cx.is_busy(machine) {
        let note = Note::normal(
            Subject::of(&**machine),
            "LeavingWarmPool",
            format!("terminating the instance, because {why}"),
        );
        // A plan may have claimed it meanwhile.
        let steps = [Step::Check(Precondition::Unchanged(machine.clone())), delete(machine)];
        cx.start(Task::disrupting(&[machine], steps).then(note));
    }
}
