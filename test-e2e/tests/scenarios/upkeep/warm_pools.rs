use std::time::Instant;

use mullion_e2e::cloud::Instance;
use mullion_e2e::prelude::*;

use super::setup;
use super::story::{LINUX, Story};

const PULL: Duration = Duration::from_secs(12);

impl Story<'_> {
    async fn until_stopped(&self, count: usize) -> Result<Vec<Instance>> {
        let is_off = |it: &Instance| it.stopped && self.bed.node(&it.node_name).is_none();
        let stopped = || self.instances().into_iter().filter(is_off).collect::<Vec<_>>();
        let recorded = || self.machines().iter().filter(|machine| machine.is_stopped()).count();
        self.until(&format!("{count} instances are stopped"), || [stopped().len(), recorded()] == [count; 2]).await?;
        Ok(stopped())
    }

    /// Has a pod come and go, so that one instance is stopped.
    async fn begin_reusing(&self) -> Result<Instance> {
        let reuse = json!({"ttlSecondsAfterEmpty": 1, "warmPool": {"reuse": true}});
        self.begin(self.pool(&["m5.large", "r5.large"]).provisioner(reuse), self.app(), 1).await?;
        self.bed.scale(&self.name, 0).await?;
        Ok(self.until_stopped(1).await?.remove(0))
    }

    /// Checks that one pod runs on this instance, and has not waited for a pull.
    async fn start_warm_on(&self, instances: &[Instance]) -> Result<()> {
        self.bed.scale(&self.name, 1).await?;
        self.until("the pod is bound", || self.bed.pods(&self.name).iter().any(|pod| pod.node().is_some())).await?;
        let (bound, nodes) = (Instant::now(), self.until_running(1).await?);
        assert!(bound.elapsed() < PULL, "{}: the image was pulled again", self.name);
        assert!(instances.iter().any(|instance| instance.is(&nodes[0])), "{}: the launch was cold", self.name);
        Ok(())
    }
}

#[test]
fn nodes_are_stopped_and_started_again_with_their_images_and_spares_are_refilled() -> Result<()> {
    setup().interruptions().run(async |bed| {
        bed.kubelets.all(|node| node.pull = PULL);
        tokio::try_join!(
            reuse(Story::new(bed, "reuse", BUILD_2019)),
            reuse(Story::new(bed, "reuse", BUILD_2022)),
            reuse(Story::new(bed, "reuse", LINUX)),
            keep_spares(Story::new(bed, "spares", BUILD_2022)),
        )?;
        assert_eq!(bed.controller.metric(r#"mullion_node_starts_total{provisioner="reuse",kind="warm"}"#).await?, 1.0);
        assert!(bed.kubectl(&["get", "machines"]).await?.contains("Stopped"));
        bed.kubectl(&["delete", "provisioners.mullion.sh", "--all", "--timeout=4m"]).await?;
        bed.until_empty().await
    })
}

async fn reuse(story: Story<'_>) -> Result<()> {
    let stopped = story.begin_reusing().await?;
    for state in ["stopping", "stopped"] {
        story.bed.cloud.notify(&stopped.id, Notice::StateChange(state))?;
    }
    story
        .holds("the notices of our own stop change nothing", || story.machines().iter().any(|it| it.is_stopped()))
        .await?;
    story.start_warm_on(&[stopped]).await?;
    story.bed.scale(&story.name, 0).await?;
    story.until_stopped(1).await?;
    assert_eq!(story.launched().len(), 1);
    Ok(())
}

async fn keep_spares(story: Story<'_>) -> Result<()> {
    let spares = json!({"warmPool": {"spares": [{"pods": 2, "requests": {"cpu": "1"}}]}});
    let images = json!({"prePullImages": ["registry.invalid/app:ltsc2022"]});
    story.begin(story.pool(&["m5.large"]).provisioner(spares).template(images), story.app(), 0).await?;
    let stopped = story.until_stopped(2).await?;
    assert_ne!(stopped[0].zone, stopped[1].zone);
    story.start_warm_on(&stopped).await?;
    story.until("a third is launched", || story.launched().len() == 3).await?;

    let outdated = story.until_stopped(2).await?;
    story.bed.patch("NodeTemplate", &story.name, json!({"spec": {"detailedMonitoring": true}})).await?;
    story.until("the drifted spares have gone", || outdated.iter().all(|it| story.is_gone(&it.id))).await?;
    story.until_stopped(2).await?;
    assert_eq!((story.instances().len(), story.evictions()), (3, 0));
    Ok(())
}

#[test]
fn a_start_without_capacity_falls_back_and_outsiders_leave_nothing_running() -> Result<()> {
    setup().env("UNAVAILABLE_OFFERING_TTL", "20s").run(async |bed| {
        let story = Story::new(bed, "short", BUILD_2022);
        let stopped = story.begin_reusing().await?;

        bed.cloud.change(&stopped.id, Instance::start)?;
        story.until("it is stopped again", || story.instances()[0].stopped).await?;
        story.until_stopped(1).await?;

        bed.cloud.with(|account| account.shortages.push("m5.large/*".into()));
        bed.scale(&story.name, 1).await?;
        let nodes = story.until_running(1).await?;
        assert_eq!(bed.cloud.instance(&nodes[0])?.instance_type.name, "r5.large");
        story.until_stopped(1).await?;

        bed.cloud.terminate(&stopped.id)?;
        story.until("its Machine has gone", || story.machines().len() == 1).await?;

        bed.scale(&story.name, 0).await?;
        story.until_stopped(1).await?;
        bed.cloud
            .with(|account| (account.shortages, account.accepts_hopeless_starts) = (vec!["r5.large/*".into()], true));
        bed.scale(&story.name, 1).await?;
        let nodes = story.until_running(1).await?;
        assert_eq!(bed.cloud.instance(&nodes[0])?.instance_type.name, "m5.large");
        Ok(())
    })
}
