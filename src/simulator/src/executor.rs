//! Takes the controllers' steps in the simulated world, at once and without faults.

mod account;
mod instances;

use std::collections::BTreeMap;
use std::time::Duration;

use mullion_model::Plan;
use mullion_reconcile::effect::{Eviction, Kind, Pass, Precondition, Step};
use mullion_reconcile::event::{Failure, Outcome, Reply};

use self::account::Account;
use crate::error::Error;
use crate::results::Unplaced;
use crate::scenario::Scenario;
use crate::time::millis;
use crate::world::World;

pub(crate) struct Executor {
    account: Account,
    /// The planner's last word on each workload that it has had no place for.
    unplaced: BTreeMap<String, Unplaced>,
}

impl Executor {
    pub fn new(scenario: &Scenario<'_>) -> Result<Self, Error> {
        Ok(Self { account: Account::new(scenario).map_err(Error::Setup)?, unplaced: BTreeMap::new() })
    }

    pub fn into_unplaced(self) -> Vec<Unplaced> {
        self.unplaced.into_values().collect()
    }

    /// Takes a task's steps, up to the first that fails.
    pub fn run(&mut self, steps: Vec<Step>, world: &mut World) -> Result<Outcome, Error> {
        let mut outcome = Ok(Reply::Done);
        for step in steps {
            outcome = self.take(step, world)?;
            if outcome.is_err() {
                break;
            }
        }
        Ok(outcome)
    }

    fn take(&mut self, step: Step, world: &mut World) -> Result<Outcome, Error> {
        let written = match step {
            Step::Plan(request) => {
                let places_pods = request.pass == Pass::Provision;
                let outcome = request.run(|| Duration::ZERO);
                if let (Ok(Reply::Planned(planned, _)), true) = (&outcome, places_pods) {
                    self.note_unplaced(&planned.plan, world);
                }
                return Ok(outcome);
            }
            Step::DescribeRegion => return Ok(Ok(Reply::Region(self.account.region()))),
            Step::ResolveTemplate(template, _) => {
                let reservations = self.account.reservations(&template, world);
                return Ok(Ok(Reply::Template(
                    self.account.resolve(&template, world.clock.today()),
                    reservations.map(Ok),
                )));
            }
            Step::ListInstances => return Ok(Ok(Reply::Instances(world.cloud.list(world.clock)))),
            Step::DescribeInstance(id) => {
                return Ok(Ok(Reply::Instance(world.cloud.describe(&id, world.clock).map(Box::new))));
            }
            Step::Stop(id) => return Ok(Ok(Reply::Power(world.stop(&id)))),
            Step::Start(id) => return Ok(world.start(&id).map(Reply::Power)),
            Step::CreatePod(pod) => world.create_bound_pod(*pod),
            Step::DeletePod(_, name) => {
                world.delete_bound_pod(&name);
                Ok(())
            }
            Step::RestartDeployment(meta, id) => world.restart_deployment(&meta, id),
            Step::CheckInstanceStatus(_) => return Ok(Ok(Reply::FailsStatusChecks(false))),
            Step::ListImpairedZones => return Ok(Ok(Reply::ImpairedZones(BTreeMap::new()))),
            Step::Check(precondition) if holds(&precondition, world)? => Ok(()),
            Step::Check(_) => Err(Failure::Superseded),
            Step::CreateMachine(machine) => world.machines.create(*machine, &mut world.api, world.clock),
            Step::EditMachine(machine, edit) => {
                world.machines.check_version(&machine.metadata).and_then(|()| world.edit_machine(&machine, &edit))
            }
            Step::EditLatestMachine(machine, edit) => world.edit_machine(&machine, &edit),
            Step::PatchNode(meta, patch) => world.patch_node(&meta, &patch),
            Step::PatchStatus(Kind::Provisioner | Kind::KarpenterProvisioner, meta, patch) => {
                world.provisioners.patch_status(&meta, &patch, |it| &mut it.status, &mut world.api)
            }
            Step::PatchStatus(Kind::NodeTemplate | Kind::KarpenterTemplate, meta, patch) => {
                world.templates.patch_status(&meta, &patch, |it| &mut it.status, &mut world.api)
            }
            Step::SetFinalizers(Kind::Node, meta, list) => world.set_node_finalizers(&meta, list),
            Step::SetFinalizers(Kind::Machine, meta, list) => {
                world.machines.set_finalizers(&meta, list, &mut world.api)
            }
            Step::SetFinalizers(Kind::Provisioner | Kind::KarpenterProvisioner, meta, list) => {
                world.provisioners.set_finalizers(&meta, list, &mut world.api)
            }
            Step::SetFinalizers(Kind::NodeTemplate | Kind::KarpenterTemplate, meta, list) => {
                world.templates.set_finalizers(&meta, list, &mut world.api)
            }
            Step::Delete(Kind::Node, meta) => world.delete_node(&meta),
            Step::Delete(Kind::Machine, meta) => world.machines.delete(&meta, &mut world.api, world.clock),
            Step::Tolerate(pods, machine) => {
                pods.iter().for_each(|pod| world.tolerate(&pod.uid, &machine));
                Ok(())
            }
            Step::Evict(eviction) => evict(&eviction, world),
            // No reply is lost here, so a request that is on record has launched nothing yet.
            Step::Launch(launch) | Step::Settle(launch) => instances::launch(&launch, world),
            Step::Terminate(terminate) => instances::terminate(&terminate.machine, world),
            Step::TerminateOrphan(id) => {
                world.terminate(&id);
                Ok(())
            }
            Step::DeleteUnused(..) | Step::DeleteMessage(_) => Ok(()),
            step => return Err(unknown(&step)),
        };
        Ok(written.map(|()| Reply::Done))
    }

    fn note_unplaced(&mut self, plan: &Plan, world: &World) {
        self.unplaced.values_mut().for_each(|earlier| earlier.pods_at_end = 0);
        for mullion_model::Unplaced { pod, reason, message } in &plan.unplaced {
            let Some(workload) = world.workload_of_pending(pod) else { continue };
            let pods_at_end = self.unplaced.get(workload).map_or(0, |earlier| earlier.pods_at_end) + 1;
            let unplaced =
                Unplaced { workload: workload.into(), reason: *reason, message: message.clone(), pods_at_end };
            self.unplaced.insert(workload.into(), unplaced);
        }
    }
}

fn holds(precondition: &Precondition, world: &World) -> Result<bool, Error> {
    Ok(match precondition {
        Precondition::OnlyPods(node, uids) => world.has_only_pods(node, uids),
        Precondition::NoNode(machine) => machine.status.node_name.as_ref().is_none_or(|name| !world.has_node(name)),
        // The controller judged this very version, unless another task has changed it since.
        Precondition::NotDeparting(machine) | Precondition::Unchanged(machine) => {
            world.machines.check_version(&machine.metadata).is_ok()
        }
        Precondition::Unclaimed(instance) => {
            world.machines.get(&instance.machine).is_none_or(|machine| machine.instance_id() != Some(&instance.id))
        }
        Precondition::NodeEvent(..) => false,
        precondition => return Err(unknown(precondition)),
    })
}

fn evict(Eviction { evict, delete, .. }: &Eviction, world: &mut World) -> Result<(), Failure> {
    delete.iter().for_each(|(pod, grace)| world.force_out(&pod.uid, millis(*grace)));
    // A successor is made and bound within moments, before the next eviction.
    evict.iter().map(|pod| world.evict(&pod.uid).map(|()| world.settle())).fold(Ok(()), Result::and)
}

/// Names a variant, without what it holds.
fn unknown(step: &impl std::fmt::Debug) -> Error {
    Error::UnknownStep(format!("{step:?}").chars().take_while(char::is_ascii_alphanumeric).collect())
}
