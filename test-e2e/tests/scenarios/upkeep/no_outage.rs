use std::collections::BTreeSet;

use mullion_e2e::prelude::*;
use mullion_e2e::{Manifest, RELEASE};
use serde_json::Value;

use super::consolidation::consolidating;
use super::setup;
use super::story::{LINUX, Story};

const PULL: Duration = Duration::from_secs(6);

impl Story<'_> {
    /// Waits until a node has gone, and fails if the app has fewer Ready pods meanwhile. `meanwhile` is called throughout.
    async fn until_gone_keeping(&self, node: &str, ready: usize, mut meanwhile: impl FnMut()) -> Result<()> {
        let mut fewest = ready;
        self.until(&format!("{node} has gone"), || {
            meanwhile();
            fewest = fewest.min(self.bed.running(&self.name).len());
            fewest < ready || self.is_gone(node)
        })
        .await?;
        anyhow::ensure!(fewest == ready, "{} had only {fewest} Ready pods", self.name);
        Ok(())
    }

    /// Kills the controller at each step that a move has newly reached after its launch.
    fn saboteur(&self) -> impl FnMut() {
        let mut seen = BTreeSet::new();
        move || {
            let departures = self.machines().into_iter().filter_map(|it| {
                let phase = it.status.upkeep.departure.as_ref()?.phase;
                Some(format!("{phase:?} {:?} {:?}", it.status.upkeep.restarted, it.phase()))
            });
            let pods = self.bed.all_pods().into_iter().filter(|pod| pod.phase() == "Pending");
            let steps = departures.chain(pods.map(|pod| pod.is_replica().to_string()));
            if steps.filter(|step| seen.insert(step.clone())).count() > 0 {
                assert!(self.bed.controller.start().is_ok());
            }
        }
    }
}

#[test]
fn an_only_replica_surges_through_a_consolidation_and_a_rollout_with_the_controller_killed_at_each_step() -> Result<()>
{
    let setup = setup().set("settings.restartDeployments=true").env("LEADER_ELECTION", "false");
    setup.run(async |bed| {
        bed.kubelets.all(|node| (node.pull, node.pod_start) = (PULL, Duration::from_secs(3)));
        let story = Story::new(bed, "sole", BUILD_2022);
        let pool =
            story.pool(&["m5.2xlarge"]).provisioner(json!({"soleReplicas": "Surge", "drift": {"enabled": true}}));
        let large = story.begin(pool, story.app(), 1).await?.remove(0);
        the_new_rights_are_confined(bed, &story.name, &large).await?;

        story.set(consolidating(&["m5.large", "m5.2xlarge"])).await?;
        story.until_gone_keeping(&large, 1, story.saboteur()).await?;
        story.until_settled_on(&["m5.large"], 1).await?;

        let outdated = story.until_running(1).await?.remove(0);
        let image = bed.cloud.publish_images("2022-English-Core", Duration::ZERO).remove(0);
        story.until_gone_keeping(&outdated, 1, story.saboteur()).await?;
        story.until_settled_on(&["m5.large"], 1).await?;
        assert_eq!(story.instances()[0].image.id, image.id);
        let restarts = bed.writes().iter().filter(|it| it.resource == "deployments" && it.succeeded()).count();
        assert_eq!((restarts, story.evictions()), (2, 0));
        Ok(())
    })
}

async fn the_new_rights_are_confined(bed: &Bed, deployment: &str, node: &str) -> Result<()> {
    let as_controller = async |arguments: &[&str]| {
        let user = format!("--as=system:serviceaccount:{RELEASE}:{RELEASE}");
        bed.kubectl(&[arguments, &["--dry-run=server", &user]].concat()).await
    };
    let is_denied = |outcome: Result<String>| outcome.is_err_and(|error| format!("{error:#}").contains("orbidden"));
    for patch in [
        json!({"spec": {"replicas": 0}}),
        json!({"spec": {"template": {"metadata": {"annotations": {"other": "a"}}}}}),
        json!({"spec": {"template": {"spec": {"serviceAccountName": "other"}}}}),
        json!({"metadata": {"labels": {"other": "a"}}}),
    ] {
        assert!(
            is_denied(as_controller(&["patch", "deployment", deployment, "-p", &patch.to_string()]).await),
            "{patch}"
        );
    }

    let namespace = format!("{RELEASE}-image-pulls");
    let container = json!({"name": "a", "image": "a", "command": ["/mullion-pulls-this-image-and-runs-nothing"]});
    let create = async |field: &str, value: Value| {
        let mut spec = json!({
            "nodeName": node, "serviceAccountName": "image-pulls", "automountServiceAccountToken": false,
            "priorityClassName": namespace, "restartPolicy": "Never", "activeDeadlineSeconds": 1, "containers": [container],
        });
        spec[field] = value;
        let (pod, file) = (
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}),
            bed.folder().join("pod.json"),
        );
        std::fs::write(&file, pod.to_string())?;
        as_controller(&["create", "--validate=false", "-n", &namespace, "-f", &file.to_string_lossy()]).await
    };
    create("enableServiceLinks", json!(false)).await?;
    for (field, value) in [
        ("containers", json!([{"name": "a", "image": "a"}])),
        ("initContainers", json!([{"name": "b", "image": "a"}])),
        ("volumes", json!([{"name": "a", "secret": {"secretName": "a"}}])),
        ("automountServiceAccountToken", json!(true)),
        ("priorityClassName", json!("system-node-critical")),
        ("hostNetwork", json!(true)),
    ] {
        assert!(is_denied(create(field, value).await), "{field}");
    }
    Ok(())
}

#[test]
fn jobs_finish_images_come_first_and_budgets_hold_through_replacements_takeovers_and_deletions() -> Result<()> {
    setup().run(async |bed| {
        tokio::try_join!(
            replace_a_busy_node(Story::new(bed, "ci", BUILD_2022)),
            pull_before_the_drain(Story::new(bed, "pull", BUILD_2019)),
            take_over(Story::new(bed, "takeover", LINUX)),
            delete_carefully(Story::new(bed, "careful", LINUX)),
        )?;
        Ok(())
    })
}

/// A new job comes before each one ends, so the node is never free unless it is closed.
async fn replace_a_busy_node(story: Story<'_>) -> Result<()> {
    let bed = story.bed;
    let start = async |name: &str| {
        let mut template = story.app().objects()?[0]["spec"]["template"].take();
        template["spec"]["restartPolicy"] = json!("Never");
        template["metadata"]["labels"]["app"] = json!(name);
        let spec = json!({"template": template, "backoffLimit": 0});
        bed.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})).await?;
        bed.until_running(name, 1).await.map(|mut pods| pods.remove(0))
    };
    bed.apply(story.pool(&["m5.xlarge"]).provisioner(json!({"drift": {"enabled": true}}))).await?;
    let first = start("job-1").await?;
    let old = first.node().context("it is unbound")?;
    story.set(json!({"labels": {"patched": "true"}})).await?;
    story.until("the node is closed", || story.is_tainted(old)).await?;
    let second = start("job-2").await?;
    assert_ne!(second.node(), Some(old));
    story.holds("both jobs run on", || bed.running("job-1").len() + bed.running("job-2").len() == 2).await?;

    bed.patch_status("Pod", first.name(), json!({"phase": "Succeeded"})).await?;
    story.until("the old node has gone", || story.is_gone(old)).await?;
    assert_eq!((bed.running("job-2").len(), story.launched().len()), (1, 2));
    let mut to_pods = bed.writes().into_iter().filter(|it| it.resource.starts_with("pods"));
    assert!(!to_pods.any(|it| it.object.starts_with("default/job-") && it.verb != "patch"));
    Ok(())
}

async fn pull_before_the_drain(story: Story<'_>) -> Result<()> {
    let old = story.begin_with_nodes(json!({}), 1).await?.remove(0);
    story.behave(|node| node.pull = Duration::from_hours(1));
    story.bed.patch("Node", &old, json!({"metadata": {"annotations": {names::REPLACE: "true"}}})).await?;
    let is_pulling =
        || story.bed.all_pods().iter().any(|pod| pod.name().starts_with("pull-") && pod.node() != Some(&old));
    story.until("the replacement pulls", is_pulling).await?;
    story.holds("the pod stays meanwhile", || story.evictions() == 0).await?;
    story.behave(|node| node.pull = Duration::ZERO);
    story.until_replaced_in_turn(&[old]).await?;
    story.until_running(1).await.map(drop)
}

async fn take_over(story: Story<'_>) -> Result<()> {
    let bed = story.bed;
    let theirs = bed.kubelets.add_foreign_node("m5.large", System::Al2023, &[("team", "a")])?;
    bed.apply(App::linux(&story.name).select("team", "a").replicas(2).max_unavailable(1)).await?;
    bed.until_running(&story.name, 2).await?;
    bed.apply(story.pool(&["m5.large"]).provisioner(json!({"labels": {"team": "a"}}))).await?;
    story.holds("a node that is not marked is left alone", || story.launched().is_empty()).await?;

    let mark = async |value: Value| {
        bed.patch("Node", &theirs.node_name, json!({"metadata": {"annotations": {names::REPLACE: value}}})).await
    };
    story.behave(|node| node.joins = false);
    mark(json!("true")).await?;
    story.until("a replacement boots", || story.launched().len() == 1).await?;
    story.holds("the pods wait for it", || story.evictions() == 0).await?;
    story.behave(|node| node.joins = true);
    let has_moved = || bed.running(&story.name).iter().filter(|pod| pod.node() != Some(&theirs.node_name)).count() == 2;
    story.until("the pods have moved", has_moved).await?;
    story.holds("the Node is left to its owner", || story.is_tainted(&theirs.node_name)).await?;
    mark(Value::Null).await?;
    story.until("it takes pods again", || !story.is_tainted(&theirs.node_name)).await
}

async fn delete_carefully(story: Story<'_>) -> Result<()> {
    let (bed, labels) = (story.bed, json!({"labels": {"team": "b"}, "deletionPolicy": "Careful"}));
    let app = App::linux(&story.name).select("team", "b").one_per_node();
    let old = story.begin(story.pool(&["m5.large"]).provisioner(labels.clone()), app, 3).await?;
    bed.delete("Provisioner", &story.name).await?;
    story.holds("pods that have nowhere to go stay", || bed.running(&story.name).len() == 3).await?;
    bed.apply(Pool::new("successor", "AL2023").types(&["m5.large"]).provisioner(labels)).await?;
    for node in old {
        story.until_gone_keeping(&node, 2, || ()).await?;
    }
    story.until("the Provisioner has gone", || bed.provisioner(&story.name).is_null()).await?;
    story.until_running(3).await.map(drop)
}
