//! Other projects' workloads are expanded, and operators' resources are warned of.

use super::*;

const OLD_ARC: &str = "actions.summerwind.dev/v1alpha1";

fn rollout(fields: &str) -> String {
    object("argoproj.io/v1alpha1", "Rollout", "name: web", &format!("spec: {{strategy: {{canary: {{}}}}, {fields}}}"))
}

pub fn scaled_job(fields: &str, job: &str) -> String {
    let spec = format!("spec: {{jobTargetRef: {{{}, {job}}}, triggers: [], {fields}}}", template(""));
    object("keda.sh/v1alpha1", "ScaledJob", "name: web", &spec)
}

pub fn runner_scale_set(fields: &str) -> String {
    let spec = format!("spec: {{githubConfigUrl: u, {}, {fields}}}", template(""));
    object("actions.github.com/v1alpha1", "AutoscalingRunnerSet", "name: web", &spec)
}

fn member(kind: &str, owner: &str, labels: &str) -> String {
    pod(&format!("name: {owner}-a, labels: {{{labels}}}, ownerReferences: [{{kind: {kind}, name: {owner}}}]"), "")
}

#[test]
fn each_kind_wants_its_pods_less_those_that_it_has() {
    let old = |kind| object(OLD_ARC, kind, "name: web", "spec: {replicas: 3, template: {spec: {}}}");
    let scale_set = "actions.github.com/scale-set-name: web";
    for (workload, running) in [
        (rollout(&format!("replicas: 3, {}", template(""))), member("ReplicaSet", "web-5f7c", "")),
        (scaled_job("minReplicaCount: 3", ""), member("Job", "web-x7k2p", "")),
        (runner_scale_set("minRunners: 3"), member("EphemeralRunner", "web-x-runner-y", scale_set)),
        (old("RunnerDeployment"), member("Runner", "web-x-y", "runner-deployment-name: web")),
        (old("RunnerSet"), member("StatefulSet", "web-x", "runnerset-name: web")),
    ] {
        assert_eq!(pod_ids(&workload), ["default/web-0", "default/web-1", "default/web-2"], "{workload}");
        assert_eq!(warning_codes(&workload), [""; 0]);
        assert_eq!(pod_ids(workload + &running).len(), 3, "{running}");
    }
    let listener = member("AutoscalingListener", "web-listener", scale_set);
    assert_eq!(pod_ids(runner_scale_set("minRunners: 3") + &listener).len(), 4);
    assert_eq!(pod_ids(scaled_job("minReplicaCount: 3", "parallelism: 2, completions: 4")).len(), 6);
}

#[test]
fn a_rollout_may_take_its_template_from_a_deployment_and_scale_that_down() {
    let lender = workload("Deployment", "replicas: 2", "priority: 7");
    let borrower = |when| rollout(&format!("replicas: 5, workloadRef: {{kind: Deployment, name: web, {when}}}"));
    let pods = snapshot(borrower("scaleDown: onsuccess") + &lender).pods;
    assert_eq!((pods.len(), pods[0].spec.priority, pods[0].owner.as_deref()), (5, 7, Some("Rollout/default/web")));
    assert_eq!(pod_ids(lender.clone() + &borrower("")).len(), 7);
    assert_eq!(warning_codes(borrower("")), ["MissingWorkload"]);

    let its_own = member("ReplicaSet", "web-5f7c", "rollouts-pod-template-hash: 5f7c");
    assert_eq!(pod_ids(borrower("") + &lender.replace("replicas: 2", "replicas: 0") + &its_own).len(), 5);
}

#[test]
fn a_runner_of_the_old_controller_asks_for_what_its_containers_do() {
    let cpu = |cores: u32| format!("{{requests: {{cpu: {cores}}}}}");
    let (runner, docker, sidecar) = (cpu(1), cpu(2), cpu(4));
    let sized = format!(
        "repository: a/b, labels: [x], nodeSelector: {{a: b}}, resources: {runner}, \
         dockerdContainerResources: {docker}, sidecarContainers: [{{resources: {sidecar}}}]"
    );
    for (more, millis) in [
        (String::new(), 7000),
        ("dockerdWithinRunnerContainer: true".into(), 5000),
        ("containerMode: kubernetes".into(), 5000),
        (format!("containers: [{{name: runner, resources: {}}}]", cpu(8)), 14000),
    ] {
        let text = object(
            OLD_ARC,
            "RunnerDeployment",
            "name: r",
            &format!("spec: {{template: {{spec: {{{sized}, {more}}}}}}}"),
        );
        let spec = spec_in(&text);
        assert_eq!((spec.requests.cpu, spec.node_selector.to_string()), (millis, "a=b".into()), "{more}");
    }
}

#[test]
fn a_slip_in_them_is_an_error_at_its_field() {
    for (text, words) in [
        (rollout(&format!("replica: 3, {}", template(""))), "spec.replica: unknown field `replica`; did you mean"),
        (rollout(&template("nodeSelecter: {}")), "spec.template.spec.nodeSelecter: unknown field"),
        (rollout("replicas: 3"), "spec.template.spec: a pod spec is required"),
        (scaled_job("minReplicaCount: -1", ""), "spec.minReplicaCount: expected a whole number from 0"),
        (runner_scale_set("minRunner: 1, maxRunners: 2"), "did you mean `minRunners`?"),
    ] {
        assert_one_error(text, words);
    }
}

#[test]
fn a_resource_from_which_an_operator_makes_pods_is_warned_of_unless_a_dump_has_them() {
    let custom = |api_version, kind, spec| object(api_version, kind, "name: x", &format!("spec: {{{spec}}}"));
    for text in [
        custom("monitoring.coreos.com/v1", "Prometheus", ""),
        custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "nodeSets: [{count: 3}]"),
        custom("example.com/v1", "Cache", "shards: [{replicas: 2}]"),
        custom("example.com/v1", "Database", "resources: {requests: {memory: 1Gi}}"),
        custom("jobset.x-k8s.io/v1alpha2", "JobSet", "jobs: [{template: {spec: {containers: []}}}]"),
    ] {
        let stored = text.replace("name: x", &format!("name: x, {STORED}"));
        assert_eq!([warning_codes(&text), warning_codes(&stored)], [["WorkloadNotExpanded"]; 2], "{text}");
        assert_eq!(warning_codes(stored + &pod("name: p", "")), [""; 0]);
    }
    for text in [
        custom("monitoring.coreos.com/v1", "ServiceMonitor", "endpoints: [{port: web}]"),
        custom("kafka.strimzi.io/v1beta2", "KafkaTopic", "replicas: 3"),
        custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", "properties: {replicas: {}}"),
        custom("karpenter.sh/v1", "NodeClaim", "resources: {requests: {cpu: 1}}"),
    ] {
        assert_eq!(warning_codes(&text), [""; 0], "{text}");
    }
}
