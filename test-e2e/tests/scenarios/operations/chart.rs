use mullion_e2e::prelude::*;
use mullion_e2e::{RELEASE, checkout};

const MACHINES: &str = "machines.mullion.sh";

#[test]
fn the_packaged_chart_upgrades_its_crds_confines_the_controller_and_uninstalls_without_touching_nodes() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::windows()).await?;
        bed.apply(App::windows("iis", BUILD_2022)).await?;
        let pod = bed.until_running("iis", 1).await?.remove(0);
        only_our_toleration_may_be_added(bed, pod.name()).await?;

        let (source, folder) = (checkout().join("charts/mullion"), bed.folder().to_string_lossy());
        bed.helm(&["package", &source.to_string_lossy(), "--version", "9.9.9", "--destination", &folder]).await?;
        let package = bed.folder().join("mullion-9.9.9.tgz");
        bed.kubectl(&["patch", "crd", MACHINES, "--type=merge", "-p", r#"{"spec":{"names":{"categories":["old"]}}}"#])
            .await?;
        bed.install_chart(&package, &["settings.steering=false".into()]).await?;
        let categories = bed.kubectl(&["get", "crd", MACHINES, "-o", "jsonpath={.spec.names.categories}"]).await?;
        assert_eq!(categories, r#"["mullion"]"#);
        bed.eventually("the right to patch pods has gone", async || Ok(!may(bed, "patch", "pods").await)).await?;

        bed.controller.terminate().await?;
        bed.helm(&["uninstall", RELEASE, "--wait"]).await?;
        bed.holds("the node runs on", 2, || bed.machines().len() == 1 && bed.running("iis").len() == 1).await?;

        bed.install_chart(&package, &[]).await?;
        bed.add_replica().await?.start()?;
        // What the manual says removes everything.
        bed.kubectl(&["delete", "provisioners.mullion.sh", "--all", "--timeout=4m"]).await?;
        bed.kubectl(&["delete", "nodetemplates.mullion.sh", "--all", "--timeout=4m"]).await?;
        bed.until_empty().await?;
        assert_eq!(bed.cloud.launched().len(), 1);
        Ok(())
    })
}

fn as_controller() -> String {
    format!("--as=system:serviceaccount:{RELEASE}:{RELEASE}")
}

async fn may(bed: &Bed, verb: &str, resource: &str) -> bool {
    bed.kubectl(&["auth", "can-i", verb, resource, &as_controller()]).await.is_ok()
}

async fn only_our_toleration_may_be_added(bed: &Bed, pod: &str) -> Result<()> {
    assert!(may(bed, "patch", "pods").await && !may(bed, "get", "secrets").await && !may(bed, "create", "pods").await);
    let add = async |path: &str, value: serde_json::Value| {
        let patch = json!([{"op": "add", "path": path, "value": value}]).to_string();
        bed.kubectl(&["patch", "pod", pod, "--type=json", "-p", &patch, "--dry-run=server", &as_controller()]).await
    };
    let ours = json!({"key": names::RESERVED_TAINT, "operator": "Equal", "value": "a", "effect": "NoSchedule"});
    add("/spec/tolerations/-", ours).await?;
    for (path, value) in [
        ("/spec/tolerations/-", json!({"operator": "Exists"})),
        ("/spec/tolerations/-", json!({"key": "dedicated", "value": "a", "effect": "NoSchedule"})),
        ("/spec/containers/0/image", json!("registry.invalid/other")),
        ("/spec/activeDeadlineSeconds", json!(1)),
        ("/metadata/labels/app", json!("other")),
        ("/metadata/finalizers", json!(["example.com/hold"])),
    ] {
        let refusal = add(path, value).await.err().with_context(|| format!("{path} could be changed"))?;
        assert!(format!("{refusal:#}").contains("Mullion may"), "{path}: {refusal:#}");
    }
    Ok(())
}
