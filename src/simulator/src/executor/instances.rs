//! Launching and terminating, with what each writes on the Machine.

use mullion_api::Machine;
use mullion_api::launch::{LaunchOption, LaunchRequest, LaunchTemplate};
use mullion_api::machine::Stage;
use mullion_model::{Os, names};
use mullion_reconcile::cloud::{Choice, FailureCause, InstanceState, Launched, Scope, SetAside};
use mullion_reconcile::effect::{Launch, MachineEdit};
use mullion_reconcile::event::{Event, Failure};

use crate::world::World;

const NO_CAPACITY: &str = "InsufficientInstanceCapacity";

/// Launches the first choice that has capacity, as CreateFleet does.
pub(super) fn launch(launch: &Launch, world: &mut World) -> Result<(), Failure> {
    let (machine, source) = (&launch.machine, launch.source.clone().ok_or(Failure::Superseded)?);
    world.machines.check_version(&machine.metadata)?;
    let (mut choices, capacity_type) = (launch.choices(), launch.capacity_type());
    // Nobody else draws on the reservations here, so one that the controller counts on has room.
    let is_reserved = !machine.label(names::RESERVATION_ID).is_empty();
    let is_short = |it: &&Choice| {
        !is_reserved && world.cloud.is_short(&it.instance_type, &it.zone, capacity_type, world.clock.now)
    };
    let short = choices.iter().take_while(is_short).map(|Choice { instance_type, zone, .. }| SetAside {
        scope: Scope::Offerings {
            instance_types: vec![instance_type.clone()],
            zone: Some(zone.clone()),
            capacity_type,
        },
        cause: FailureCause::NoCapacity,
        code: NO_CAPACITY.into(),
    });
    let short: Vec<_> = short.collect();
    let chosen = choices.get(short.len()).cloned();
    choices.truncate(short.len() + 1);

    // With no image named, the instance never drifts for its image.
    let templates = vec![LaunchTemplate { options: options(choices), ..LaunchTemplate::default() }];
    let request = LaunchRequest { capacity_type: capacity_type.as_str().into(), templates, ..LaunchRequest::default() };
    world.edit_machine(machine, &MachineEdit::RecordRequest(request.clone(), source.clone()))?;
    if !short.is_empty() {
        world.api.send(Event::Unavailable(short, Os::from_name(machine.label(names::OS))));
    }
    let Some(Choice { instance_type, zone, price, .. }) = chosen else {
        let attempt = machine.status.attempts + 1;
        let edit = MachineEdit::CloseAttempt(attempt, FailureCause::NoCapacity, NO_CAPACITY.into());
        return world.edit_machine(machine, &edit);
    };
    let launched = Launched { id: world.cloud.next_id(), instance_type, zone };
    world.edit_machine(machine, &MachineEdit::RecordInstance(request, launched, Some(source), world.clock.today()))?;
    world.launch(machine.name(), price);
    Ok(())
}

fn options(choices: Vec<Choice>) -> Vec<LaunchOption> {
    let options = choices.into_iter().zip(0..).map(|(choice, priority)| LaunchOption {
        instance_type: choice.instance_type,
        zone: choice.zone,
        subnet_id: choice.subnet_id.unwrap_or_default(),
        priority,
        hourly_micro_dollars: choice.price.micros(),
    });
    options.collect()
}

pub(super) fn terminate(machine: &Machine, world: &mut World) -> Result<(), Failure> {
    let Some(id) = machine.instance_id() else { return Ok(()) };
    world.terminate(id);
    let edit = match world.cloud.describe(id, world.clock).map(|instance| instance.state) {
        Some(InstanceState::Terminated) | None => MachineEdit::Reach(Stage::Terminated),
        Some(_) if machine.status.awaited(Stage::Terminated).is_some() => return Ok(()),
        Some(_) => MachineEdit::Await(Stage::Terminated, "ShuttingDown", "the instance is shutting down".into()),
    };
    world.edit_machine(machine, &edit)
}
