//! Custom resources from which an operator makes pods in ways that cannot be imitated.

use std::collections::{BTreeMap, BTreeSet};

use crate::manifest::{Diagnostic, Diagnostics, Document, limits};

/// Kinds that make pods even if their spec shows no sign of it, by the end of their group.
const POD_MAKERS: [(&str, &[&str]); 21] = [
    ("argoproj.io", &["Application", "ApplicationSet", "ArgoCD", "CronWorkflow", "EventBus", "Workflow"]),
    ("actions.summerwind.dev", &["Runner", "RunnerReplicaSet"]),
    ("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    ("flink.apache.org", &["FlinkDeployment"]),
    ("grafana.integreatly.org", &["Grafana"]),
    ("helm.cattle.io", &["HelmChart"]),
    ("helm.toolkit.fluxcd.io", &["HelmRelease"]),
    ("install.istio.io", &["IstioOperator"]),
    ("jaegertracing.io", &["Jaeger"]),
    ("k8s.elastic.co", &["Agent", "ApmServer", "Beat", "Elasticsearch", "Kibana", "Logstash"]),
    ("kafka.strimzi.io", &["Kafka", "KafkaBridge", "KafkaConnect", "KafkaMirrorMaker2", "KafkaNodePool"]),
    ("kubevirt.io", &["VirtualMachine"]),
    ("monitoring.coreos.com", &["Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"]),
    ("opentelemetry.io", &["OpenTelemetryCollector"]),
    ("operator.victoriametrics.com", &["VMAgent", "VMAlert", "VMAlertmanager", "VMCluster", "VMSingle"]),
    ("postgresql.cnpg.io", &["Cluster", "Pooler"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("serving.kserve.io", &["InferenceService"]),
    ("sparkoperator.k8s.io", &["ScheduledSparkApplication", "SparkApplication"]),
    ("tekton.dev", &["PipelineRun", "TaskRun"]),
    ("zalan.do", &["postgresql"]),
];

/// Groups and kinds that describe or restrict pods and make none, by their ends.
const PASSIVE_GROUPS: [&str; 7] =
    [".k8s.io", ".k8s.aws", "cert-manager.io", "gatekeeper.sh", "karpenter.sh", "kyverno.io", "mullion.sh"];
const PASSIVE_KINDS: [&str; 7] = ["Buffer", "Class", "Instrumentation", "Policy", "Quota", "Template", "Topic"];

#[derive(Clone, Default)]
pub(super) struct Operators {
    /// Karpenter's labels that each resource mentions, by its id.
    pub labels: BTreeMap<String, BTreeSet<String>>,
    /// Warnings of resources that were read back from a cluster, whose pods may have been too.
    of_stored: Vec<Diagnostic>,
}

impl Operators {
    /// Takes note of an object of a kind that is not read.
    pub fn add(&mut self, document: &Document, diagnostics: &mut Diagnostics) {
        if !makes_pods(document) {
            return;
        }
        let mut labels = BTreeSet::new();
        document.visit_spec(|_, key, text| {
            labels.extend([key, text].into_iter().filter(|it| it.starts_with("karpenter.")).map(str::to_owned));
        });
        self.labels.extend((!labels.is_empty()).then(|| (document.id(), labels)));
        let message = "this kind is not expanded, so the plan leaves its pods out; to count them, add a Deployment \
                       like them, or plan with --cluster once they run";
        let warning = || document.error("kind", message).into_warning("WorkloadNotExpanded");
        match document.is_stored() {
            true => self.of_stored.extend((self.of_stored.len() < limits::ERRORS).then(warning)),
            false => diagnostics.push(warning()),
        }
    }

    pub fn conclude(&mut self, has_pods: bool, diagnostics: &mut Diagnostics) {
        diagnostics.warnings.extend(self.of_stored.drain(..).filter(|_| !has_pods));
    }
}

fn makes_pods(document: &Document) -> bool {
    let (group, kind) = (document.group(), document.kind.as_str());
    if POD_MAKERS.iter().any(|(end, kinds)| group.ends_with(end) && kinds.contains(&kind)) {
        return true;
    }
    if PASSIVE_KINDS.iter().any(|end| kind.ends_with(end)) {
        return false;
    }
    let mut has_sign = document.has(&["spec", "template", "spec", "containers"]);
    if group.contains('.') && !PASSIVE_GROUPS.iter().any(|end| group.ends_with(end)) {
        document.visit_spec(|parent, key, _| {
            has_sign |= matches!(key, "containers" | "podSpec" | "podTemplate" | "replicas")
                || matches!((parent, key), ("requests" | "limits", "cpu" | "memory"));
        });
    }
    has_sign
}
