//! Pods that ask for EFA, branch interfaces, huge pages and GPU slices.

use mullion_e2e::prelude::*;

/// As much of Karpenter's definition as the API server needs.
const OVERLAY_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodeoverlays.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: NodeOverlay, plural: nodeoverlays}
  versions:
  - {name: v1alpha1, served: true, storage: true,
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

fn asking(pool: &str, resource: &str, amount: &str) -> App {
    let app = App::linux(pool).select(names::PROVISIONER, pool);
    app.container(json!({"resources": {"requests": {resource: amount}, "limits": {resource: amount}}}))
}

fn launched(bed: &Bed, pool: &str) -> Vec<(String, usize)> {
    let instances = bed.cloud.launched().into_iter().filter(|it| it.tag(names::PROVISIONER) == Some(pool));
    instances.map(|instance| (instance.instance_type.name.clone(), instance.efa_interfaces())).collect()
}

#[test]
fn each_special_resource_gets_one_node_that_has_it() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        // The planned types are sold out, so that the Machines must keep their interfaces through a fallback.
        bed.cloud.with(|account| account.shortages = vec!["r6i.32xlarge/*".into(), "c5.large/*".into()]);
        bed.kubelets.rule(|instance, node| {
            node.devices.extend((instance.instance_type.name == "m5.large").then_some((names::POD_ENI, 9)));
        });
        let sliced = "[settings.kernel.sysctl]\n'vm.nr_hugepages' = '512'\n[settings.kubelet-device-plugins.nvidia]\n\
                      device-sharing-strategy = 'time-slicing'\ntime-slicing = {replicas = 4, rename-by-default = false}";
        bed.apply(Pool::new("gpu", "Bottlerocket").types(&["g4dn.xlarge"]).template(json!({"userData": sliced}))).await?;
        bed.apply(Pool::new("efa", "AL2023").types(&["m5.large", "m6a.48xlarge", "r6i.32xlarge"])).await?;
        bed.apply(Pool::new("trunk", "AL2023").types(&["t3.large", "c5.large", "m5.large"])).await?;
        let pages = json!({"resources": {"limits": {"hugepages-2Mi": "256Mi"}}});
        bed.apply(asking("gpu", names::NVIDIA_GPU, "1").container(pages).replicas(4)).await?;
        bed.apply(asking("efa", names::EFA, "1")).await?;
        bed.apply(asking("trunk", names::POD_ENI, "1").replicas(2)).await?;
        bed.controller.start()?;
        for (app, pods) in [("gpu", 4), ("efa", 1), ("trunk", 2)] {
            bed.until_running(app, pods).await?;
        }
        assert_eq!(launched(bed, "gpu"), [("g4dn.xlarge".to_owned(), 0)]);
        assert_eq!(launched(bed, "efa"), [("m6a.48xlarge".to_owned(), 1)]);
        assert_eq!(launched(bed, "trunk"), [("m5.large".to_owned(), 0)]);
        Ok(())
    })
}

#[test]
fn a_node_overlay_declares_capacity_and_drifts_no_node() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        const DONGLE: &str = "example.com/dongle";
        bed.kubelets.rule(|instance, node| {
            node.devices.extend((instance.instance_type.name == "r5.large").then_some((DONGLE, 1)));
        });
        bed.apply(OVERLAY_CRD).await?;
        bed.eventually("overlays are served", async || Ok(bed.kubectl(&["get", "nodeoverlays"]).await.is_ok())).await?;
        bed.controller.start()?;
        bed.apply(Pool::linux().types(&["m5.large", "r5.large"]).provisioner(json!({"drift": {"enabled": true}})))
            .await?;
        bed.apply(App::linux("web")).await?;
        bed.until_running("web", 1).await?;
        bed.apply(asking("linux", DONGLE, "1")).await?;
        bed.until("the pod is told what to do", || bed.has_event("InsufficientResources", "declaredCapacity")).await?;

        let requirement = json!({"key": names::INSTANCE_TYPE, "operator": "In", "values": ["r5.large"]});
        let (metadata, spec) =
            (json!({"name": "dongles"}), json!({"requirements": [requirement], "capacity": {DONGLE: 1}}));
        bed.apply(
            json!({"apiVersion": "karpenter.sh/v1alpha1", "kind": "NodeOverlay", "metadata": metadata, "spec": spec}),
        )
        .await?;
        bed.until_running("linux", 1).await?;
        let is_kept = || bed.machines().iter().filter(|machine| !machine.is_departing()).count() == 2;
        bed.holds("no node is replaced", 4, || is_kept() && bed.cloud.launched().len() == 2).await
    })
}
