//! DaemonSets that take more of a node than their templates show.

use mullion_e2e::prelude::*;

/// Raises the CPU request of the agent's pods, as a sidecar injector or a vertical autoscaler would.
const ENLARGER: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: enlarge}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector: {matchLabels: {app: agent}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
  - patchType: JSONPatch
    jsonPatch: {expression: '[JSONPatch{op: "replace", path: "/spec/containers/0/resources/requests/cpu", value: "400m"}]'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: enlarge}
spec: {policyName: enlarge}
"#;

fn critical_agent(cpu: &str) -> App {
    App::linux("agent").daemon_set().requests(cpu, "64Mi").pod(json!({"priorityClassName": "system-node-critical"}))
}

/// The pod fits on an m5.large, unless the agent takes 400m there.
async fn one_larger_node_follows(bed: &Bed, agent: App) -> Result<()> {
    let types = || Vec::from_iter(bed.cloud.launched().into_iter().map(|instance| instance.instance_type.name));
    bed.apply(agent).await?;
    bed.apply(Pool::linux().types(&["m5.large", "m5.xlarge"])).await?;
    bed.apply(App::linux("web").requests("1700m", "64Mi")).await?;
    bed.until_running("agent", 2).await?;
    bed.until_running("web", 1).await?;
    bed.holds("no third node is launched", 8, || types() == ["m5.large", "m5.xlarge"]).await?;
    assert_eq!(bed.running("web").len(), 1);

    // What was found out outlasts the nodes.
    bed.scale("web", 0).await?;
    bed.patch("Provisioner", "linux", json!({"spec": {"ttlSecondsAfterEmpty": 1}})).await?;
    bed.until_empty().await?;
    bed.until("the agents have gone", || bed.pods("agent").is_empty()).await?;
    bed.scale("web", 1).await?;
    bed.until_running("web", 1).await?;
    assert_eq!(types(), ["m5.large", "m5.xlarge", "m5.xlarge"]);
    Ok(())
}

#[test]
fn a_daemon_pod_that_finds_its_node_full_gets_a_warning() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::linux().types(&["m5.large"])).await?;
        bed.apply(App::linux("web").requests("1700m", "64Mi")).await?;
        bed.until_running("web", 1).await?;
        bed.apply(App::linux("agent").daemon_set().requests("400m", "64Mi")).await?;
        bed.until("the pod is told", || bed.has_event("DaemonPodHasNoRoom", "400m of cpu")).await?;
        assert_eq!(bed.cloud.launched().len(), 1);
        Ok(())
    })
}

#[test]
fn a_daemon_set_whose_pods_admission_enlarges_costs_one_larger_node() -> Result<()> {
    scenario(async |bed| {
        bed.apply(ENLARGER).await?;
        let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": "100m"}}});
        let metadata = json!({"name": "a", "labels": {"app": "agent"}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
        bed.until_admission_says("400m", pod).await?;
        one_larger_node_follows(bed, critical_agent("100m")).await
    })
}

#[test]
fn a_daemon_set_that_selects_a_label_added_after_the_join_costs_one_larger_node() -> Result<()> {
    scenario(async |bed| {
        bed.kubelets.all(|node| node.agent_labels = vec![("example.com/feature", "on")]);
        one_larger_node_follows(bed, critical_agent("400m").select("example.com/feature", "on")).await
    })
}
