//! Clusters that keep pods off their new nodes, or Machines from being created.

use mullion_e2e::prelude::*;

pub async fn cordon_linux_nodes_as_they_join(bed: &Bed) -> Result<()> {
    bed.apply(json!([
        {"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": "MutatingAdmissionPolicy", "metadata": {"name": "cordon"},
         "spec": {
            "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nodes"]}]},
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "Object{spec: Object.spec{unschedulable: true}}"}}],
         }},
        {"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": "cordon"},
         "spec": {"policyName": "cordon", "matchResources": {"objectSelector": {"matchLabels": {names::OS: "linux"}}}}},
    ]))
    .await?;
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {names::OS: "linux"}}});
    bed.until_admission_says("unschedulable", node).await
}

#[test]
fn nodes_that_are_cordoned_as_they_join_end_in_a_back_off_with_the_cause() -> Result<()> {
    scenario(async |bed| {
        cordon_linux_nodes_as_they_join(bed).await?;
        bed.apply(Pool::linux()).await?;
        bed.apply(App::linux("web")).await?;
        bed.until("the pod is told why it waits", || bed.has_event("BackingOff", "something has cordoned it")).await?;
        bed.holds("no fourth node is launched", 10, || bed.cloud.launched().len() == 3).await?;
        assert_eq!(bed.controller.metric("mullion_unused_nodes_total").await?, 3.0);
        assert_eq!(bed.controller.metric("mullion_workloads_backing_off").await?, 1.0);

        bed.patch("Node", bed.nodes()[0].name(), json!({"spec": {"unschedulable": false}})).await?;
        bed.until_running("web", 1).await.map(drop)
    })
}

#[test]
fn a_pod_of_another_scheduler_gets_a_warning_and_its_empty_node_goes() -> Result<()> {
    Setup::default().set("settings.bindingTimeout=3s").set("settings.steeringHold=1s").run(async |bed| {
        bed.apply(Pool::linux()).await?;
        bed.apply(App::linux("web").pod(json!({"schedulerName": "another"}))).await?;
        let pod = bed.until_some("the pod exists", || bed.pods("web").pop()).await?;
        let refused = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
        bed.patch_status("Pod", &format!("default/{}", pod.name()), refused).await?;
        bed.until("the pod is warned", || bed.has_event("NotBound", "its scheduler has not bound it")).await?;
        bed.until_empty().await?;
        bed.holds("no other node is launched", 5, || bed.cloud.launched().len() == 1).await
    })
}

#[test]
fn refused_machines_are_not_promised_to_pods_and_a_deleted_namespace_fills_no_log() -> Result<()> {
    scenario(async |bed| {
        let machines = json!({"apiGroups": ["mullion.sh"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["machines"]});
        bed.apply(json!([
            {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "none"},
             "spec": {"matchConstraints": {"resourceRules": [machines]}, "validations": [{"expression": "false", "message": "frozen"}]}},
            {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "none"},
             "spec": {"policyName": "none", "validationActions": ["Deny"]}},
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}},
        ]))
        .await?;
        bed.apply(Pool::linux()).await?;
        bed.until_pools_ready().await?;
        // Its finalizer keeps it while its namespace terminates, and each new back-off is news to it.
        let metadata = json!({"name": "web", "namespace": "team", "finalizers": ["example.com/slow"]});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        bed.eventually("the namespace has its service account", async || bed.apply(&pod).await.map(|()| true)).await?;
        let ready = || condition(&bed.provisioner("linux"), "Ready");
        bed.until("the Provisioner says why", || {
            ready()["reason"] == "BackingOff" && ready().to_string().contains("frozen")
        })
        .await?;
        assert!(bed.events("Nominated").is_empty());
        assert!(
            bed.controller
                .metric(r#"mullion_launch_failures_total{provisioner="linux",reason="MachineRefused""#)
                .await?
                >= 2.0
        );

        bed.delete("Namespace", "team").await?;
        bed.holds("no event fails to be written", 8, || !bed.controller.log().contains("cannot write an event")).await
    })
}
