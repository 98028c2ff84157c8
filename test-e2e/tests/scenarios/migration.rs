//! A Windows pool goes from Karpenter to Mullion, by the steps of docs/coming-from-karpenter.md.

use std::process::Command;

use mullion_e2e::cloud::{CLUSTER, WINDOWS_ROLE};
use mullion_e2e::prelude::*;
use mullion_e2e::process::output;
use mullion_e2e::{Manifest, built, checkout};
use serde_json::Value;

const NODE_POOL: &str = "karpenter.sh/v1/NodePool";
const INITIALIZED: &str = "karpenter.sh/initialized";
const OLD_LABELS: [(&str, &str); 2] = [(names::KARPENTER_NODE_POOL, "windows"), (INITIALIZED, "true")];
/// Each app, its replicas, and how many its PodDisruptionBudget keeps.
const APPS: [(&str, usize, usize); 2] = [("iis", 4, 3), ("api", 2, 1)];

#[test]
fn a_running_windows_pool_moves_over_with_no_workload_below_its_budget() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        let old_nodes = run_under_karpenter(bed).await?;

        // 1. Look.
        let plan: Value = serde_json::from_str(&mullion(bed, &["plan", "--cluster", "-o", "json"]).await?)?;
        assert_eq!(json!([plan["fleet"]["inPools"]["nodes"], plan["unplaced"]]), json!([3, []]));
        assert!(mullion(bed, &["validate", "--cluster"]).await?.contains("1 Provisioner"));

        // 2. Convert.
        let converted = mullion(bed, &["convert", "--cluster"]).await?;
        assert_eq!(converted.objects()?[0]["spec"]["karpenterLabels"], json!([INITIALIZED]));

        // 3. Divide the pods.
        bed.patch(NODE_POOL, "windows", json!({"spec": {"limits": {"cpu": "0"}}})).await?;
        bed.install_chart(&checkout().join("charts/mullion"), &["settings.scopeOs=windows".into()]).await?;
        bed.add_replica().await?.start()?;
        bed.apply(&converted).await?;
        bed.until_pools_ready().await?;
        bed.apply(App::linux("karpenters")).await?;
        bed.holds("nothing moves by itself", 3, || bed.cloud.launched().is_empty()).await?;
        assert!(mullion(bed, &["convert", "--cluster"]).await?.contains("cpu: "), "it still reads the NodePool");

        // 4. Mark the nodes.
        let selector = format!("--selector={}=windows", names::KARPENTER_NODE_POOL);
        bed.kubectl(&["annotate", "nodes", &selector, "mullion.sh/replace=true"]).await?;
        let mut fewest = APPS.map(|(_, replicas, _)| replicas);
        let is_drained = |name: &String| {
            let annotations = bed.node(name).and_then(|node| node.metadata.annotations.clone()).unwrap_or_default();
            annotations.get("mullion.sh/replacement").is_some_and(|phase| phase == "Drained")
        };
        bed.until("the old nodes are drained", || {
            for (fewest, (app, ..)) in fewest.iter_mut().zip(APPS) {
                *fewest = bed.running(app).len().min(*fewest);
            }
            old_nodes.iter().all(is_drained)
        })
        .await?;
        assert!(fewest.iter().zip(APPS).all(|(fewest, (.., kept))| *fewest >= kept), "{fewest:?}");

        // 5. Remove the old pool, whose instances are Karpenter's to terminate.
        bed.delete(NODE_POOL, "windows").await?;
        for name in &old_nodes {
            assert!(bed.cloud.instance(name)?.exists());
            bed.cloud.terminate(name)?;
        }
        for (app, replicas, _) in APPS {
            for pod in bed.until_running(app, replicas).await? {
                assert_eq!(bed.node_of(&pod)?.label(names::PROVISIONER), "windows");
            }
        }
        assert!(bed.cloud.launched().iter().all(|instance| instance.image.is_windows()));
        assert!(bed.running("karpenters").is_empty(), "Linux pods are not Mullion's yet");
        Ok(())
    })
}

async fn mullion(bed: &Bed, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(built("mullion")?);
    command.args(arguments).env_clear().env("KUBECONFIG", bed.kubeconfig());
    output(command).await
}

/// Sets up Karpenter's objects, three nodes as it would have launched them, and the apps. Returns the nodes' names.
async fn run_under_karpenter(bed: &Bed) -> Result<Vec<String>> {
    bed.apply(json!([
        crd("karpenter.sh", "NodePool", "nodepools"),
        crd("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses")
    ]))
    .await?;
    bed.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
    let discovery = json!([{"tags": {"karpenter.sh/discovery": CLUSTER}}]);
    bed.apply(json!([
        {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "windows"}, "spec": {
            "instanceProfile": WINDOWS_ROLE, "amiSelectorTerms": [{"alias": "windows2022@latest"}],
            "subnetSelectorTerms": discovery, "securityGroupSelectorTerms": discovery,
        }},
        {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "windows"}, "spec": {
            "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1h"},
            "template": {"spec": {
                "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "windows"},
                "taints": [{"key": "os", "value": "windows", "effect": "NoSchedule"}],
                "requirements": [
                    {"key": names::CAPACITY_TYPE, "operator": "In", "values": ["on-demand"]},
                    {"key": names::INSTANCE_TYPE, "operator": "In", "values": ["m5.large", "m5.xlarge"]},
                ],
            }},
        }},
    ]))
    .await?;
    let launch = |_| Ok(bed.kubelets.add_foreign_node("m5.large", System::Windows(BUILD_2022), &OLD_LABELS)?.node_name);
    let nodes = (0..3).map(launch).collect::<Result<Vec<_>>>()?;
    for (name, replicas, kept) in APPS {
        let app = App::windows(name, BUILD_2022).requests("700m", "1Gi").select(INITIALIZED, "true");
        bed.apply(app.replicas(replicas as u32).max_unavailable((replicas - kept) as u32)).await?;
        bed.until_running(name, replicas).await?;
    }
    Ok(nodes)
}

/// A stand-in for one of Karpenter's CRDs, which takes any fields.
fn crd(group: &str, kind: &str, plural: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
