//! The name, help text and labels of every metric.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

const PLAN_BUCKETS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.2, 0.5, 1.0, 2.5, 10.0, 30.0];
const LAUNCH_BUCKETS: [f64; 9] = [0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 60.0, 300.0];
/// Linux boots in under a minute and Windows in six to ten, so both ends need detail.
const BOOT_BUCKETS: [f64; 13] = [15.0, 30.0, 45.0, 60.0, 90.0, 120.0, 180.0, 240.0, 360.0, 480.0, 600.0, 900.0, 1800.0];

type LabelSet<const N: usize> = [(&'static str, String); N];

/// Series of one metric, told apart by `N` named labels.
#[derive(Debug)]
pub(super) struct Labelled<M, const N: usize> {
    names: [&'static str; N],
    family: Family<LabelSet<N>, M>,
}

pub(super) type Gauges<const N: usize> = Labelled<Gauge<f64, AtomicU64>, N>;
type Counters<const N: usize> = Labelled<Counter, N>;

impl<M: Clone, const N: usize> Labelled<M, N> {
    pub(super) fn with(&self, values: [&str; N]) -> M {
        // The encoder does not escape, and some values come from AWS's replies.
        let labels = std::array::from_fn(|i| (self.names[i], values[i].replace(['"', '\\', '\n'], "_")));
        self.family.get_or_create_owned(&labels)
    }

    pub(super) fn clear(&self) {
        self.family.clear();
    }
}

#[derive(Debug)]
pub(super) struct Families {
    pub leader: Gauge,
    pub pending_pods: Gauge,
    pub oldest_pending_pod: Gauge,
    pub unplaced_pods: Gauges<1>,
    pub nodes: Gauges<5>,
    pub hourly_price: Gauges<1>,
    pub outdated_nodes: Gauges<1>,
    pub stopped_instances: Gauges<1>,
    pub stopped_hourly_price: Gauges<1>,
    pub node_starts: Counters<2>,
    pub namespace_cost: Gauges<2>,
    pub namespace_prepaid: Gauges<1>,
    pub limit_use: Gauges<2>,
    pub blocked_nodes: Gauges<2>,
    pub zone_impaired: Gauges<1>,
    pub paused: Gauges<2>,
    pub plan_seconds: Labelled<Histogram, 1>,
    pub launch_seconds: Labelled<Histogram, 2>,
    pub boot_seconds: Labelled<Histogram, 2>,
    pub launch_failures: Counters<2>,
    pub unused_nodes: Counters<2>,
    pub workloads_backing_off: Gauge,
    pub terminations: Counters<1>,
    pub disruptions: Counters<3>,
    pub hourly_savings: Counter<f64, AtomicU64>,
    pub interruptions: Counters<1>,
    pub webhook_failures: Counter,
    pub aws_requests: Counters<1>,
    pub aws_errors: Counters<2>,
}

impl Families {
    pub(super) fn register(registry: &mut Registry) -> Self {
        registry.register("build", "The controller's version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        let mut add = Registrar(registry);
        Self {
            leader: add.single("leader", "1 on the replica that holds the lease"),
            pending_pods: add.single("pending_pods", "Pods that wait for a node"),
            oldest_pending_pod: add
                .single("oldest_pending_pod_seconds", "The age of the oldest pod that waits for a node"),
            unplaced_pods: add.labelled("unplaced_pods", "Pods that no Provisioner can serve", ["reason"]),
            nodes: add.labelled("nodes", "Machines", ["provisioner", "os", "build", "capacity_type", "phase"]),
            hourly_price: add.labelled("hourly_price_dollars", "US dollars per hour of the fleet", ["provisioner"]),
            outdated_nodes: add.labelled("outdated_nodes", "Nodes that differ from new ones", ["provisioner"]),
            stopped_instances: add.labelled("stopped_instances", "Instances in the warm pool", ["provisioner"]),
            stopped_hourly_price: add.labelled(
                "stopped_hourly_price_dollars",
                "US dollars per hour of their disks",
                ["provisioner"],
            ),
            node_starts: add.labelled(
                "node_starts",
                "Instances brought up for pods, warm or cold",
                ["provisioner", "kind"],
            ),
            namespace_cost: add.labelled(
                "namespace_hourly_cost_dollars",
                "US dollars per hour on top of commitments",
                ["namespace", "part"],
            ),
            namespace_prepaid: add.labelled(
                "namespace_hourly_prepaid_dollars",
                "US dollars per hour of list price that commitments cover",
                ["namespace"],
            ),
            limit_use: add.labelled("limit_used_ratio", "Used share of a limit", ["provisioner", "resource"]),
            blocked_nodes: add.labelled("blocked_nodes", "Nodes that cannot be disrupted", ["provisioner", "reason"]),
            zone_impaired: add.labelled("zone_impaired", "1 for each zone that is impaired", ["zone"]),
            paused: add.labelled("paused", "1 while roll-outs or repairs are paused", ["provisioner", "activity"]),
            plan_seconds: add
                .built("plan_duration_seconds", "Time in the planner", ["pass"], || Histogram::new(PLAN_BUCKETS)),
            launch_seconds: add.built("launch_duration_seconds", "From Machine to instance", ["os", "build"], || {
                Histogram::new(LAUNCH_BUCKETS)
            }),
            boot_seconds: add.built("boot_duration_seconds", "From instance to usable node", ["os", "build"], || {
                Histogram::new(BOOT_BUCKETS)
            }),
            launch_failures: add.labelled("launch_failures", "Machines never usable", ["provisioner", "reason"]),
            unused_nodes: add.labelled(
                "unused_nodes",
                "New nodes that did not run their pods",
                ["provisioner", "cause"],
            ),
            workloads_backing_off: add.single("workloads_backing_off", "Workloads that get no new nodes for now"),
            terminations: add.labelled("terminations", "Instances terminated", ["provisioner"]),
            disruptions: add.labelled("disruptions", "Nodes disrupted", ["provisioner", "reason", "outcome"]),
            hourly_savings: add.single("hourly_savings_dollars", "US dollars per hour saved by removing nodes"),
            interruptions: add.labelled("interruptions", "Notices about our instances", ["kind"]),
            webhook_failures: add.single("webhook_failures", "Webhook calls given up on"),
            aws_requests: add.labelled("aws_requests", "Calls to AWS", ["action"]),
            aws_errors: add.labelled("aws_errors", "Failed calls to AWS", ["action", "code"]),
        }
    }
}

struct Registrar<'a>(&'a mut Registry);

impl Registrar<'_> {
    fn single<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M {
        let metric = M::default();
        self.0.register(name, help, metric.clone());
        metric
    }

    fn labelled<M: Default, const N: usize>(&mut self, name: &str, help: &str, by: [&'static str; N]) -> Labelled<M, N>
    where
        Family<LabelSet<N>, M>: Metric,
    {
        self.built(name, help, by, M::default)
    }

    fn built<M, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        names: [&'static str; N],
        build: fn() -> M,
    ) -> Labelled<M, N>
    where
        Family<LabelSet<N>, M>: Metric,
    {
        let family = Family::new_with_constructor(build);
        self.0.register(name, help, family.clone());
        Labelled { names, family }
    }
}
