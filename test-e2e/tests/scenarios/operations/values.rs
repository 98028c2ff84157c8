//! The chart's values, which need no cluster.

use std::collections::BTreeSet;
use std::process::Command;

use mullion_e2e::prelude::*;
use mullion_e2e::process::{output, tool};
use mullion_e2e::{Manifest, built, checkout};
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
