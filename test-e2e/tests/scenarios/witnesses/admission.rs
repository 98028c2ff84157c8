//! The Node authorizer, NodeRestriction and ExtendedResourceToleration, which EKS runs.

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{Patch, PatchParams};
use mullion_e2e::kubelet::as_node;
use mullion_e2e::prelude::*;

#[test]
fn a_gpu_pod_is_given_its_toleration_and_its_node_cannot_do_the_controllers_work() -> Result<()> {
    scenario(async |bed| {
        let restricted = "node-restriction.kubernetes.io/team";
        let fields =
            json!({"labels": {restricted: "ml"}, "taints": [{"key": names::NVIDIA_GPU, "effect": "NoSchedule"}]});
        bed.apply(Pool::linux().types(&["g4dn.xlarge"]).provisioner(fields)).await?;
        let app = App::linux("train").select(restricted, "ml");
        bed.apply(app.container(json!({"resources": {"limits": {names::NVIDIA_GPU: 1}}}))).await?;
        let node = bed.node_of(&bed.until_running("train", 1).await?[0])?;

        let own = Api::<Node>::all(as_node(&bed.client(), node.name()));
        for patch in [json!({"spec": {"taints": null}}), json!({"metadata": {"labels": {restricted: "web"}}})] {
            let refusal = own.patch(node.name(), &PatchParams::default(), &Patch::Merge(patch)).await.err();
            assert!(matches!(&refusal, Some(kube::Error::Api(status)) if status.code == 403), "{refusal:?}");
        }
        Ok(())
    })
}
