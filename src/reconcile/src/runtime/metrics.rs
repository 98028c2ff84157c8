//! Prometheus metrics.
//!
//! Every label takes its values from a small set: Provisioner names, the dearest namespaces, or words fixed in the code
//! or by AWS. No node, pod or instance type is ever a label.

mod families;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mullion_model::Price;
use mullion_model::cost::Charge;
use prometheus_client::registry::Registry;

use families::{Families, Gauges};

/// A handle on the controller's metrics. Clones share their values.
#[derive(Clone, Debug)]
pub struct Metrics {
    /// Held while a gauge's series are replaced, so that no scrape sees half of them.
    registry: Arc<Mutex<Registry>>,
    families: Arc<Families>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("mullion");
        let families = Arc::new(Families::register(&mut registry));
        Self { registry: Arc::new(Mutex::new(registry)), families }
    }
}

impl Metrics {
    /// Renders every metric in the OpenMetrics text format.
    pub fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.lock())?;
        Ok(text)
    }

    /// Records whether this replica holds the lease.
    pub fn set_leader(&self, leader: bool) {
        self.families.leader.set(leader.into());
    }

    /// Records how many pods wait for a node, and the age of the oldest.
    pub fn set_pending_pods(&self, pods: usize, oldest: Duration) {
        self.families.oldest_pending_pod.set(i64::try_from(oldest.as_secs()).unwrap_or(i64::MAX));
        self.families.pending_pods.set(i64::try_from(pods).unwrap_or(i64::MAX));
    }

    /// Counts the pods that the last plan could not place: one `[reason]` per pod.
    pub fn set_unplaced_pods<'a>(&self, pods: impl IntoIterator<Item = [&'a str; 1]>) {
        self.replace(&self.families.unplaced_pods, pods.into_iter().map(|labels| (labels, 1.0)));
    }

    /// Counts the fleet: one `[provisioner, os, build, capacity type, phase]` per Machine.
    pub fn set_nodes<'a>(&self, machines: impl IntoIterator<Item = [&'a str; 5]>) {
        self.replace(&self.families.nodes, machines.into_iter().map(|labels| (labels, 1.0)));
    }

    /// Sums US dollars per hour by `[provisioner]`.
    pub fn set_hourly_prices<'a>(&self, prices: impl IntoIterator<Item = ([&'a str; 1], f64)>) {
        self.replace(&self.families.hourly_price, prices);
    }

    pub(crate) fn set_spending(&self, namespaces: &[(String, Charge)]) {
        let parts = namespaces.iter().flat_map(|(name, it)| {
            let parts = [("compute", it.compute), ("licence", it.licence), ("disks", it.disks)];
            parts.map(|(part, price)| ([name.as_str(), part], price.dollars()))
        });
        self.replace(&self.families.namespace_cost, parts);
        let prepaid = namespaces.iter().map(|(name, it)| ([name.as_str()], it.prepaid.dollars()));
        self.replace(&self.families.namespace_prepaid, prepaid);
    }

    /// Records the used share of each limit, by `[provisioner, resource]`.
    pub fn set_limit_use<'a>(&self, shares: impl IntoIterator<Item = ([&'a str; 2], f64)>) {
        self.replace(&self.families.limit_use, shares);
    }

    /// Counts the nodes that should go and cannot: one `[provisioner, reason]` per node.
    pub fn set_blocked_nodes<'a>(&self, nodes: impl IntoIterator<Item = [&'a str; 2]>) {
        self.replace(&self.families.blocked_nodes, nodes.into_iter().map(|labels| (labels, 1.0)));
    }

    pub(crate) fn set_impaired_zones(&self, zones: &[String]) {
        self.replace(&self.families.zone_impaired, zones.iter().map(|zone| ([zone.as_str()], 1.0)));
    }

    /// Records, by `[provisioner, activity]`, whether roll-outs or repairs are paused.
    pub fn set_paused<'a>(&self, states: impl IntoIterator<Item = ([&'a str; 2], bool)>) {
        self.replace(&self.families.paused, states.into_iter().map(|(labels, paused)| (labels, paused.into())));
    }

    /// Records one run of the planner; `pass` is `provision` or `disrupt`.
    pub fn planned(&self, pass: &str, took: Duration) {
        self.families.plan_seconds.with([pass]).observe(took.as_secs_f64());
    }

    /// Records the time from a Machine's creation to its instance. `build` is empty on Linux.
    pub fn launched(&self, os: &str, build: &str, took: Duration) {
        self.families.launch_seconds.with([os, build]).observe(took.as_secs_f64());
    }

    /// Records the time from an instance's launch to its node being usable. `build` is empty on Linux.
    pub fn booted(&self, os: &str, build: &str, took: Duration) {
        self.families.boot_seconds.with([os, build]).observe(took.as_secs_f64());
    }

    /// Counts a Machine that never became a usable node.
    pub fn launch_failed(&self, provisioner: &str, reason: &str) {
        self.families.launch_failures.with([provisioner, reason]).inc();
    }

    /// Counts a new node that did not run the pods that it was launched for.
    pub(crate) fn node_unused(&self, provisioner: &str, cause: &str) {
        self.families.unused_nodes.with([provisioner, cause]).inc();
    }

    pub(crate) fn set_workloads_backing_off(&self, workloads: usize) {
        self.families.workloads_backing_off.set(i64::try_from(workloads).unwrap_or(i64::MAX));
    }

    pub(crate) fn set_outdated_nodes(&self, pools: &[(String, u32)]) {
        self.replace(&self.families.outdated_nodes, pools.iter().map(|(pool, nodes)| ([&**pool], f64::from(*nodes))));
    }

    pub(crate) fn set_stopped_instances(&self, pools: &[(String, u32, Price)]) {
        self.replace(&self.families.stopped_instances, pools.iter().map(|it| ([&*it.0], f64::from(it.1))));
        self.replace(&self.families.stopped_hourly_price, pools.iter().map(|it| ([&*it.0], it.2.dollars())));
        // From zero, so that the share of warm starts counts the first one too.
        for (pool, ..) in pools {
            ["warm", "cold"].into_iter().for_each(|kind| _ = self.families.node_starts.with([pool, kind]));
        }
    }

    pub(crate) fn started(&self, provisioner: &str, kind: &str) {
        self.families.node_starts.with([provisioner, kind]).inc();
    }

    /// Counts an instance that has been terminated.
    pub fn terminated(&self, provisioner: &str) {
        self.families.terminations.with([provisioner]).inc();
    }

    /// Counts a node that was disrupted for `reason`, or whose disruption was called off.
    pub fn disrupted(&self, provisioner: &str, reason: &str, outcome: &str) {
        self.families.disruptions.with([provisioner, reason, outcome]).inc();
    }

    /// Adds what a consolidation takes off the hourly price, in US dollars.
    pub fn saved(&self, hourly_dollars: f64) {
        self.families.hourly_savings.inc_by(hourly_dollars.max(0.0));
    }

    /// Counts a notice about one of our instances.
    pub fn interrupted(&self, kind: &str) {
        self.families.interruptions.with([kind]).inc();
    }

    /// Counts a webhook call that was given up on.
    pub fn webhook_failed(&self) {
        self.families.webhook_failures.inc();
    }

    /// Counts a call to AWS, and its error code if it failed.
    pub fn aws_called(&self, action: &str, error_code: Option<&str>) {
        self.families.aws_requests.with([action]).inc();
        if let Some(code) = error_code {
            self.families.aws_errors.with([action, code]).inc();
        }
    }

    fn replace<'a, const N: usize>(&self, gauges: &Gauges<N>, values: impl IntoIterator<Item = ([&'a str; N], f64)>) {
        let _no_scrapes = self.lock();
        gauges.clear();
        for (labels, value) in values {
            gauges.with(labels).inc_by(value);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_provisioner_leaves_no_series_behind() {
        let metrics = Metrics::default();
        metrics.set_hourly_prices([(["old"], 1.0)]);
        metrics.set_hourly_prices([(["new"], 0.25), (["new"], 0.5)]);
        let text = metrics.encode().unwrap();
        assert!(text.contains("mullion_hourly_price_dollars{provisioner=\"new\"} 0.75\n"), "{text}");
        assert!(!text.contains("\"old\""), "{text}");
    }

    #[test]
    fn only_failed_aws_calls_count_as_errors() {
        let metrics = Metrics::default();
        metrics.aws_called("CreateFleet", None);
        metrics.aws_called("CreateFleet", Some("RequestLimitExceeded"));
        let text = metrics.encode().unwrap();
        assert!(text.contains("mullion_aws_requests_total{action=\"CreateFleet\"} 2\n"), "{text}");
        assert!(text.contains("mullion_aws_errors_total{action=\"CreateFleet\",code=\"RequestLimitExceeded\"} 1\n"));
    }

    #[test]
    fn a_label_value_cannot_break_the_exposition() {
        let metrics = Metrics::default();
        metrics.aws_called("CreateFleet", Some("a\"b\nc"));
        assert!(metrics.encode().unwrap().contains("code=\"a_b_c\"} 1\n"));
    }
}
