//! The instances that each Provisioner keeps stopped.

use std::collections::BTreeMap;

use mullion_model::{NodeState, Plan, Price, Snapshot};
use serde::Serialize;

use super::text::{EXAMPLES, Page, cost, count, some};
use crate::output::HEADING;

/// By Provisioner.
#[derive(Default, Serialize)]
pub struct WarmPools(BTreeMap<String, WarmPool>);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct WarmPool {
    stopped: usize,
    /// What their disks cost.
    hourly_price: Price,
    /// How many spares run, to be prepared.
    preparing: usize,
    /// How many of the stopped instances the plan starts.
    to_start: usize,
    /// The types of the spares that it launches.
    spares_to_launch: Vec<String>,
}

impl WarmPools {
    pub fn new(snapshot: &Snapshot, plan: &Plan) -> Self {
        let mut pools = BTreeMap::<String, WarmPool>::new();
        for node in &snapshot.stopped {
            let pool = pools.entry(node.pool.clone().unwrap_or_default()).or_default();
            match node.state {
                NodeState::Booting => pool.preparing += 1,
                _ => (pool.stopped, pool.hourly_price) = (pool.stopped + 1, pool.hourly_price + node.disk_price),
            }
        }
        for node in
            plan.nodes.iter().chain(plan.disruptions.iter().flat_map(|it| &it.launch)).filter(|it| it.starts.is_some())
        {
            pools.entry(node.provisioner.clone()).or_default().to_start += 1;
        }
        for spare in &plan.spares {
            pools.entry(spare.provisioner.clone()).or_default().spares_to_launch.push(spare.instance_type.clone());
        }
        Self(pools)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn write(&self, page: &mut Page) {
        for (name, WarmPool { stopped, hourly_price, preparing, to_start, spares_to_launch }) in &self.0 {
            page.section(
                HEADING,
                &format!("Warm pool of {name}: {}, {}", count(*stopped, "stopped instance"), cost(*hourly_price)),
            );
            let launches = format!("to launch and stop: {}", some(spares_to_launch, EXAMPLES));
            let lines = [
                (*to_start, "instance", "to start instead of a launch"),
                (*preparing, "spare", "being prepared"),
                (spares_to_launch.len(), "spare", &launches),
            ];
            for (number, noun, what) in lines.into_iter().filter(|(number, ..)| *number > 0) {
                page.line(2, &format!("{} {what}", count(number, noun)));
            }
        }
    }
}
