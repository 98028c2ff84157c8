//! Turning the controllers' measurements into metrics.

use mullion_model::DisruptionReason;

use super::metrics::Metrics;
use crate::effect::Measurement;

/// Two gauges are each fed by two controllers, so it remembers what each last said.
#[derive(Default)]
pub(super) struct Meter {
    metrics: Metrics,
    blocked_moves: Vec<(String, DisruptionReason)>,
    blocked_reboots: Vec<String>,
    paused_rollouts: Vec<(String, bool)>,
    paused_repairs: Vec<(String, bool)>,
}

impl Meter {
    pub(super) fn new(metrics: Metrics) -> Self {
        Self { metrics, ..Self::default() }
    }

    pub(super) fn record(&mut self, measurement: Measurement) {
        let metrics = &self.metrics;
        match measurement {
            Measurement::PendingPods(count, oldest) => metrics.set_pending_pods(count, oldest),
            Measurement::UnplacedPods(reasons) => metrics.set_unplaced_pods(reasons.iter().map(|it| [it.as_str()])),
            Measurement::Nodes(machines) => metrics.set_nodes(machines.iter().map(borrowed)),
            Measurement::HourlyPrices(all) => {
                metrics.set_hourly_prices(all.iter().map(|(it, price)| ([&**it], price.dollars())))
            }
            Measurement::Spending(all) => metrics.set_spending(&all),
            Measurement::LimitUse(all) => {
                metrics.set_limit_use(all.iter().map(|(labels, share)| (borrowed(labels), *share)))
            }
            Measurement::OutdatedNodes(all) => metrics.set_outdated_nodes(&all),
            Measurement::StoppedInstances(all) => metrics.set_stopped_instances(&all),
            Measurement::Started(provisioner, kind) => metrics.started(&provisioner, kind),
            Measurement::WorkloadsBackingOff(count) => metrics.set_workloads_backing_off(count),
            Measurement::Planned(pass, took) => metrics.planned(pass, took),
            Measurement::Launched([os, build], took) => metrics.launched(&os, &build, took),
            Measurement::Booted([os, build], took) => metrics.booted(&os, &build, took),
            Measurement::LaunchFailed(provisioner, reason) => metrics.launch_failed(&provisioner, &reason),
            Measurement::NodeUnused(provisioner, cause) => metrics.node_unused(&provisioner, cause),
            Measurement::Terminated(provisioner) => metrics.terminated(&provisioner),
            Measurement::Disrupted(provisioner, reason, outcome) => metrics.disrupted(&provisioner, &reason, outcome),
            Measurement::Saved(price) => metrics.saved(price.dollars()),
            Measurement::Interrupted(kind) => metrics.interrupted(kind.as_str()),
            Measurement::BlockedMoves(nodes) => {
                self.blocked_moves = nodes;
                self.set_blocked();
            }
            Measurement::BlockedReboots(nodes) => {
                self.blocked_reboots = nodes;
                self.set_blocked();
            }
            Measurement::PausedRollouts(pools) => {
                self.paused_rollouts = pools;
                self.set_paused();
            }
            Measurement::ImpairedZones(zones) => self.metrics.set_impaired_zones(&zones),
            Measurement::PausedRepairs(pools) => {
                self.paused_repairs = pools;
                self.set_paused();
            }
        }
    }

    fn set_blocked(&self) {
        let moves = self.blocked_moves.iter().map(|(pool, reason)| (pool, *reason));
        let reboots = self.blocked_reboots.iter().map(|pool| (pool, DisruptionReason::RebootRequired));
        let nodes: Vec<_> = moves.chain(reboots).map(|(pool, reason)| [pool.clone(), reason.to_string()]).collect();
        self.metrics.set_blocked_nodes(nodes.iter().map(borrowed));
    }

    fn set_paused(&self) {
        let rollouts = self.paused_rollouts.iter().map(|(pool, paused)| ([pool, "rollout"], *paused));
        self.metrics
            .set_paused(rollouts.chain(self.paused_repairs.iter().map(|(pool, paused)| ([pool, "repair"], *paused))));
    }
}

fn borrowed<const N: usize>(labels: &[String; N]) -> [&str; N] {
    labels.each_ref().map(String::as_str)
}
