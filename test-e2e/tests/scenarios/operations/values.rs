//! The chart's values, as `helm template` renders them.

use std::collections::BTreeSet;
use std::process::Command;

use mullion_e2e::prelude::*;
use mullion_e2e::process::{output, tool};
use mullion_e2e::{Cluster, Manifest, built, checkout};
use serde_json::Value;

use super::read;

/// The chart sets these from the pod, from `imagePulls` and from `port`.
const NOT_SETTINGS: [&str; 4] = ["IMAGE_PULL_NAMESPACE", "LISTEN_ADDRESS", "POD_NAME", "POD_NAMESPACE"];

async fn render(values: &str) -> Result<Vec<Value>> {
    let mut helm = tool("helm")?;
    helm.args(["template", "mullion"]).arg(checkout().join("charts/mullion")).env("KUBECONFIG", "/dev/null");
    helm.args(["--set", "image.repository=registry.invalid/mullion,settings.clusterName=c", "--set", values]);
    output(helm).await?.objects()
}

fn camel_case(variable: &str) -> String {
    let words = variable.split('_').enumerate();
    words
        .map(|(index, word)| word.split_at(index.min(1)))
        .map(|(first, rest)| first.to_owned() + &rest.to_lowercase())
        .collect()
}

#[tokio::test]
async fn every_flag_is_a_chart_setting_and_in_the_manual() -> Result<()> {
    let mut command = Command::new(built("mullion-controller")?);
    command.arg("--help").env_clear();
    let help = output(command).await?;
    let words: Vec<_> = help.split_whitespace().collect();
    let variables = words.windows(2).filter(|pair| pair[0] == "[env:").map(|pair| pair[1].trim_end_matches(['=', ']']));
    let flags: BTreeSet<_> = variables.filter(|name| !NOT_SETTINGS.contains(name)).map(camel_case).collect();

    let schema: Value = serde_json::from_str(&read("charts/mullion/values.schema.json")?)?;
    let settings = schema["properties"]["settings"]["properties"].as_object().context("the schema has no settings")?;
    assert_eq!(settings.keys().cloned().collect::<BTreeSet<_>>(), flags);
    let manual = read("docs/operations.md")?;
    assert_eq!(flags.iter().find(|flag| !manual.contains(&format!("`{flag}`"))), None, "docs/operations.md lacks it");
    Ok(())
}

#[tokio::test]
async fn bad_values_are_refused_by_name() -> Result<()> {
    for (values, named) in [
        ("settings.clusterName=", "settings.clusterName"),
        ("image.repository=", "image.repository"),
        ("settings.stering=false", "stering"),
        ("settings.drainDelay=5", "drainDelay"),
        ("settings.logLevel=verbose", "logLevel"),
        ("settings.clusterName=arn:aws:eks", "clusterName"),
        ("settings.extraTags={team}", "extraTags"),
        ("settings.leaderElection=false", "one replica"),
    ] {
        let refusal = render(values).await.err().with_context(|| format!("{values} was accepted"))?;
        assert!(format!("{refusal:#}").rsplit("Error:").next().is_some_and(|it| it.contains(named)), "{refusal:#}");
    }
    Ok(())
}

#[tokio::test]
async fn karpenters_crds_can_be_left_to_their_owner() -> Result<()> {
    for (installs, expected) in [(true, 6), (false, 4)] {
        let objects = render(&format!("settings.serveKarpenterKinds=true,installKarpenterCrds={installs}")).await?;
        assert_eq!(objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition").count(), expected);
    }
    Ok(())
}

#[tokio::test]
async fn two_unprivileged_replicas_keep_off_windows_and_off_their_own_nodes() -> Result<()> {
    let objects = render(concat!(
        r"nodeSelector.kubernetes\.io/os=windows,serviceAccount.annotations.eks\.amazonaws\.com/role-arn=arn,",
        "serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true",
    ))
    .await?;
    let find = |kind: &str| {
        objects
            .iter()
            .find(|it| it["kind"] == kind && it["metadata"]["name"] != "image-pulls")
            .with_context(|| format!("no {kind}"))
    };
    let deployment = &find("Deployment")?["spec"];
    let pod = &deployment["template"]["spec"];
    assert_eq!((&deployment["replicas"], &pod["nodeSelector"][names::OS]), (&json!(2), &json!("linux")));
    let unmanaged = json!({"key": names::PROVISIONER, "operator": "DoesNotExist"}).to_string();
    assert!(pod["affinity"]["nodeAffinity"].to_string().contains(&unmanaged));
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(find("PodDisruptionBudget")?["spec"]["selector"], deployment["selector"]);
    assert_eq!(find("ServiceAccount")?["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "arn");
    assert_eq!(find("ServiceMonitor")?["spec"]["endpoints"][0]["port"], find("Service")?["spec"]["ports"][0]["name"]);
    assert!(find("PrometheusRule")?["spec"]["groups"][0]["rules"][0]["expr"].is_string());
    let dashboard: Value =
        serde_json::from_str(find("ConfigMap")?["data"]["mullion.json"].as_str().unwrap_or_default())?;
    assert_eq!(dashboard["title"], "Mullion");
    Ok(())
}

/// Values that a platform team gives every chart, here to a subchart under an alias.
const USUAL_VALUES: &str = r#"
global: {team: platform}
scaler:
  enabled: true
  image: {repository: registry.invalid/mullion}
  settings: {clusterName: c, serveKarpenterKinds: true}
  nameOverride: nodes
  commonLabels: {team: platform, cost-centre: "0123", app.kubernetes.io/name: other}
  podLabels: {app.kubernetes.io/instance: other, tier: control}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: group, operator: In, values: [system]}]
          - matchFields: [{key: metadata.name, operator: In, values: [spare]}]
  topologySpreadConstraints: [{topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
  podSecurityContext: {runAsUser: 1000680000}
  securityContext: {readOnlyRootFilesystem: false}
  extraEnvFrom: [{secretRef: {name: proxy}}]
  extraVolumes: [{name: authority, configMap: {name: authority}}]
  extraVolumeMounts: [{name: authority, mountPath: /etc/authority}]
  rebootAgent: {enabled: true}
  dashboard: {enabled: true, labels: {team: monitoring}}
"#;

#[tokio::test]
async fn as_a_subchart_it_takes_the_usual_values_and_its_rendering_can_be_applied() -> Result<()> {
    let cluster = Cluster::start().await?;
    let parent = cluster.folder().join("platform");
    let dependency = json!({
        "name": "mullion", "alias": "scaler", "version": "*", "condition": "scaler.enabled",
        "repository": format!("file://{}", checkout().join("charts/mullion").display()),
    });
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::create_dir(&parent)?;
    std::fs::write(parent.join("Chart.yaml"), chart.to_string())?;
    std::fs::write(parent.join("values.yaml"), USUAL_VALUES)?;
    let parent = parent.to_string_lossy();
    cluster.helm(&["dependency", "update", &parent]).await?;
    let rendered = cluster.helm(&["template", "platform", &parent]).await?;
    // Argo CD renders again and again, and reports whatever differs.
    assert_eq!(rendered, cluster.helm(&["template", "platform", &parent]).await?);
    assert_eq!(cluster.helm(&["template", "platform", &parent, "--set", "scaler.enabled=false"]).await?.trim(), "");

    let file = cluster.folder().join("rendered.yaml");
    std::fs::write(&file, &rendered)?;
    cluster.kubectl(&["create", "namespace", "mullion"]).await?;
    cluster.kubectl(&["apply", "--server-side", "--filename", &file.to_string_lossy()]).await?;

    for object in rendered.objects()? {
        let (kind, metadata) = (&object["kind"], &object["metadata"]);
        assert_eq!(metadata["labels"]["cost-centre"], "0123", "{kind} {metadata}");
        if kind == "CustomResourceDefinition" {
            assert_eq!(metadata["annotations"]["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
        }
    }
    let deployment = cluster.get("Deployment", "mullion/platform-nodes").await?;
    let (selector, template) = (&deployment["spec"]["selector"], &deployment["spec"]["template"]);
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    let labels = json!({"app.kubernetes.io/name": "nodes", "app.kubernetes.io/instance": "platform"});
    assert_eq!(selector["matchLabels"], labels);
    assert_eq!(["team", "tier"].map(|key| &template["metadata"]["labels"][key]), ["platform", "control"]);
    let unmanaged = json!({"key": names::PROVISIONER, "operator": "DoesNotExist"});
    assert_eq!(
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"],
        json!([
            {"matchExpressions": [{"key": "group", "operator": "In", "values": ["system"]}, unmanaged]},
            {"matchExpressions": [unmanaged], "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["spare"]}]},
        ])
    );
    let spread =
        json!({"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
    assert_eq!(pod["topologySpreadConstraints"], json!([spread]));
    assert_eq!(pod["securityContext"]["runAsUser"], 1_000_680_000);
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], false);
    assert_eq!(container["securityContext"]["allowPrivilegeEscalation"], false);
    assert_eq!(container["envFrom"][0]["secretRef"]["name"], "proxy");
    assert_eq!([&pod["volumes"][0]["name"], &container["volumeMounts"][0]["name"]], ["authority"; 2]);
    Ok(())
}

#[tokio::test]
async fn the_manuals_argo_cd_application_renders() -> Result<()> {
    let application = read("docs/examples/argocd/applications.yaml")?.objects()?.remove(0);
    let (source, values) = (&application["spec"]["source"], tempfile::NamedTempFile::new()?);
    std::fs::write(&values, source["helm"]["valuesObject"].to_string())?;
    let mut helm = tool("helm")?;
    helm.args(["template", source["helm"]["releaseName"].as_str().context("no release name")?]);
    helm.arg(checkout().join(source["path"].as_str().context("no path")?)).arg("--values").arg(values.path());
    helm.env("KUBECONFIG", "/dev/null");
    let objects = output(helm).await?.objects()?;
    // The stack and the Terraform module give the controller's role to a service account of this name.
    assert!(objects.iter().any(|it| it["kind"] == "ServiceAccount" && it["metadata"]["name"] == "mullion"));
    Ok(())
}
