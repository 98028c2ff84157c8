//! Autoscalers and what-ifs decide how many pods a workload wants.

use mullion_api::offline::Scale;

use super::custom::{runner_scale_set, scaled_job};
use super::*;

fn autoscaler(api_version: &str, kind: &str, fields: &str) -> String {
    object(api_version, kind, "name: scaler", &format!("spec: {{scaleTargetRef: {{name: web}}, {fields}}}"))
}

fn hpa(fields: &str) -> String {
    autoscaler("autoscaling/v2", "HorizontalPodAutoscaler", fields)
}

fn scaled_object(fields: &str) -> String {
    autoscaler("keda.sh/v1alpha1", "ScaledObject", fields)
}

fn web(fields: &str) -> String {
    workload("Deployment", fields, "")
}

/// The names of the pods, and all that is said.
fn scaled(text: &str, scales: &[&str]) -> (Vec<String>, String) {
    let mut input = Input::new(now());
    input.read("in.yaml", text.as_bytes());
    input.scale(&Vec::from_iter(scales.iter().map(|scale| scale.parse().unwrap())));
    let (snapshot, Diagnostics { errors, warnings, .. }) = conclude(input);
    let said = errors.iter().chain(&warnings).map(ToString::to_string).collect();
    (snapshot.pods.iter().map(|pod| pod.name.clone()).collect(), said)
}

#[test]
fn a_workload_is_kept_within_its_autoscalers_bounds_or_put_at_the_upper_one() {
    let (three_to_nine, keda) = ("minReplicas: 3, maxReplicas: 9", "minReplicaCount: 3, maxReplicaCount: 9");
    let old_arc = "actions.summerwind.dev/v1alpha1";
    let runners = object(old_arc, "RunnerDeployment", "name: web", "spec: {}");
    let paused = "name: scaler, annotations: {autoscaling.keda.sh/paused-replicas: '2'}";
    for (text, usual, most) in [
        (hpa(three_to_nine) + &web(""), 3, 9),
        (web("replicas: 1") + &hpa(three_to_nine).replace("/v2", "/v1"), 3, 9),
        (web("replicas: 5") + &hpa(three_to_nine), 5, 9),
        (web("replicas: 20") + &hpa(three_to_nine), 9, 9),
        (web("replicas: 0") + &hpa(three_to_nine), 0, 0),
        (web("") + &hpa("maxReplicas: 9"), 1, 9),
        (web("replicas: 0") + &scaled_object(keda), 3, 9),
        (web("") + &scaled_object(""), 0, 100),
        (web("") + &scaled_object(keda) + &hpa("maxReplicas: 2"), 3, 9),
        (web("") + &scaled_object(keda).replace("name: scaler", paused), 2, 2),
        (scaled_job(keda, "parallelism: 2"), 6, 18),
        (runner_scale_set("minRunners: 3, maxRunners: 9"), 3, 9),
        (runners + &autoscaler(old_arc, "HorizontalRunnerAutoscaler", three_to_nine), 3, 9),
    ] {
        assert_eq!((scaled(&text, &[]).0.len(), scaled(&text, &["max"]).0.len()), (usual, most), "{text}");
    }
}

#[test]
fn pods_that_the_plan_may_be_expected_to_have_and_lacks_are_warned_of() {
    assert_eq!(warning_codes(scaled_job("", "")), ["ScaledToZero"]);
    assert_eq!(scaled(&scaled_job("", ""), &["default/web=1"]).1, "");
    assert_eq!(warning_codes(hpa("maxReplicas: 9")), ["MissingWorkload"]);
    assert!(scaled(&runner_scale_set("minRunners: 1"), &["max"]).1.contains("it has no maximum"));
    assert!(scaled(&web(""), &["max"]).1.contains("`max` changes nothing"));
}

#[test]
fn a_what_if_names_one_workload_and_overrules_its_autoscaler() {
    let text = web("") + &hpa("maxReplicas: 9");
    assert_eq!(scaled(&text, &["default/web=40", "max"]).0.len(), 40);
    assert!(scaled(&text, &["default/wbe=4"]).1.contains("did you mean `default/web`?"));
    let twins = text + &workload("StatefulSet", "", "");
    assert!(scaled(&twins, &["default/web=4"]).1.contains("both Deployment/default/web and StatefulSet/default/web"));
    assert_eq!(scaled(&twins, &["statefulset/default/web=4"]).0.len(), 5);
    for wrong in ["web=4", "default/web", "default/=4", "default/web=-1", "default/web=2000000", "min"] {
        assert!(wrong.parse::<Scale>().is_err(), "{wrong}");
    }
    assert!(scaled(&(web("") + &hpa("maxReplicas: 4000000000")), &["max"]).1.contains("over the limit"));
}

#[test]
fn a_what_if_adds_to_the_pods_that_run_or_takes_some_away() {
    let cluster = |kind: &str, owner_kind: &str, owner: &str| {
        let member = |(index, spec)| {
            pod(&format!("name: {owner}-{index}, ownerReferences: [{{kind: {owner_kind}, name: {owner}}}]"), spec)
        };
        let pods: String = ["", "nodeName: n", "nodeName: n"].into_iter().enumerate().map(member).collect();
        object("v1", "Node", "name: n", "") + &workload(kind, "replicas: 3", "") + &pods
    };
    let deployment = cluster("Deployment", "ReplicaSet", "web-5f");
    assert_eq!(scaled(&deployment, &["default/web=4"]).0, ["web-0", "web-5f-0", "web-5f-1", "web-5f-2"]);
    assert_eq!(scaled(&deployment, &["default/web=2"]).0, ["web-5f-1", "web-5f-2"]);
    assert_eq!(scaled(&cluster("StatefulSet", "StatefulSet", "web"), &["default/web=2"]).0, ["web-0", "web-1"]);
}
