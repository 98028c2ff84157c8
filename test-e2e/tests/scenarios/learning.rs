//! What the controller learns from a pool's own nodes.

use mullion_e2e::prelude::*;

const FUSE: &str = "example.com/fuse";

fn asking(name: &str, resource: &str, amount: &str) -> App {
    App::linux(name).container(json!({"resources": {"requests": {resource: amount}, "limits": {resource: amount}}}))
}

#[test]
fn one_node_with_too_small_a_disk_is_the_last_of_any_type_and_the_next_leader_knows_it() -> Result<()> {
    scenario(async |bed| {
        bed.kubelets.all(|node| node.disk_percent = 95);
        bed.apply(Pool::linux().provisioner(json!({"ttlSecondsAfterEmpty": 1}))).await?;
        bed.apply(asking("scratch", "ephemeral-storage", "17000Mi")).await?;
        bed.until("the pod is told", || bed.has_event("InsufficientResources", "its nodes have 16416Mi")).await?;
        bed.until("it is recorded", || bed.provisioner("linux")["status"]["learnt"].is_object()).await?;
        bed.until_empty().await?;

        bed.controller.start()?;
        bed.apply(asking("other", "ephemeral-storage", "16900Mi")).await?;
        bed.until("the next pod is told", || bed.has_event("InsufficientResources", "needs 16900Mi")).await?;
        assert_eq!(bed.cloud.launched().len(), 1);

        let larger = json!([{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "60Gi"}}]);
        bed.apply(Pool::linux().template(json!({"blockDeviceMappings": larger}))).await?;
        bed.until_running("scratch", 1).await.map(drop)
    })
}

#[test]
fn a_device_and_an_attach_limit_that_a_node_reports_count_for_the_next_nodes() -> Result<()> {
    scenario(async |bed| {
        bed.kubelets.all(|node| node.devices = vec![(FUSE, 1)]);
        bed.apply(Pool::linux().types(&["m5.large"])).await?;
        bed.apply(App::linux("web")).await?;
        let node = bed.node_of(&bed.until_running("web", 1).await?[0])?;
        let driver = json!({"name": names::EBS_DRIVER, "nodeID": "a", "allocatable": {"count": 5}});
        let (metadata, spec) = (json!({"name": node.name()}), json!({"drivers": [driver]}));
        bed.apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": spec}))
            .await?;

        bed.apply(asking("mounter", FUSE, "1").replicas(2)).await?;
        bed.until_running("mounter", 2).await?;
        assert_eq!(Vec::from_iter(bed.machines().iter().map(|it| it.spec.volume_limit)), [Some(25), Some(5)]);
        Ok(())
    })
}
