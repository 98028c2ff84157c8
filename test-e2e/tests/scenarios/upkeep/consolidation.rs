use mullion_api::upkeep::MovePhase;
use mullion_e2e::Manifest;
use mullion_e2e::prelude::*;
use serde_json::Value;

use super::setup;
use super::story::{LINUX, Story};

/// Switches consolidation on, with these types to choose from. Evictions are cheap, since a new controller takes no saving
/// to last long.
pub(super) fn consolidating(types: &[&str]) -> Value {
    json!({
        "consolidation": {"enabled": true, "quietPeriod": "1s", "evictionPrice": "0.01"},
        "budgets": [{"nodes": "100%"}],
        "requirements": [{"key": names::INSTANCE_TYPE, "operator": "In", "values": types}],
    })
}

impl Story<'_> {
    pub(super) async fn until_settled_on(&self, types: &[&str], pods: usize) -> Result<()> {
        let has_types = || self.instances().iter().map(|it| &it.instance_type.name).eq(types);
        self.until(&format!("it runs on {types:?}"), || has_types() && self.machines().len() == types.len()).await?;
        self.until_running(pods).await?;
        self.holds("it is left alone", || has_types() && self.disrupted() == 0).await
    }
}

#[test]
fn nodes_are_deleted_merged_split_and_swapped_until_the_fleet_settles() -> Result<()> {
    setup().run(async |bed| {
        tokio::try_join!(
            delete(Story::new(bed, "delete", LINUX)),
            merge(Story::new(bed, "merge", BUILD_2022)),
            split(Story::new(bed, "split", BUILD_2019)),
            swap_spot(Story::new(bed, "spot", LINUX)),
            save_too_little(Story::new(bed, "little", BUILD_2022)),
        )?;
        assert!(bed.controller.metric("mullion_hourly_savings_dollars_total").await? > 0.3);
        Ok(())
    })
}

async fn delete(story: Story<'_>) -> Result<()> {
    story.begin(story.pool(&["m5.large"]), story.app(), 1).await?;
    story.bed.apply(story.app_named("filler").requests("1200m", "512Mi")).await?;
    story.bed.until_running("filler", 1).await?;
    story.bed.scale(&story.name, 2).await?;
    assert_eq!(story.until_running(2).await?.len(), 2);

    story.bed.scale("filler", 0).await?;
    story.set(consolidating(&["m5.large"])).await?;
    story.until_settled_on(&["m5.large"], 2).await?;
    assert_eq!(story.launched().len(), 2);
    Ok(())
}

async fn merge(story: Story<'_>) -> Result<()> {
    let app = story.app().requests("1", "512Mi").max_unavailable(3);
    assert_eq!(story.begin(story.pool(&["m5.large"]), app, 3).await?.len(), 3);
    story.set(consolidating(&["m5.large", "m5.xlarge"])).await?;
    story.until_settled_on(&["m5.xlarge"], 3).await?;
    assert_eq!(story.launched().len(), 4);
    Ok(())
}

async fn split(story: Story<'_>) -> Result<()> {
    // The budget lets the pods go only one by one.
    story.begin(story.pool(&["m5.4xlarge"]), story.app().requests("1", "512Mi").max_unavailable(1), 6).await?;
    story.set(consolidating(&["m5.xlarge", "m5.4xlarge"])).await?;
    story.until_settled_on(&["m5.xlarge", "m5.xlarge"], 6).await?;
    assert_eq!(story.launched().len(), 3);
    Ok(())
}

async fn swap_spot(story: Story<'_>) -> Result<()> {
    let old = story.begin(story.pool(&["m5.4xlarge"]).spot(), story.app(), 1).await?;
    let on = json!({"consolidation": {"enabled": true, "quietPeriod": "1s"}});
    story.bed.apply(story.pool(&["m5.4xlarge", "m5.large"]).spot().provisioner(on.clone())).await?;
    story.until_event(&old[0], "Unconsolidatable", "spot types").await?;

    let broad = ["m5.4xlarge", "m5.large", "m6a.large", "m6i.large", "c5.large", "c6a.large", "c6i.large"];
    story.bed.apply(story.pool(&broad).spot().provisioner(on)).await?;
    story.until_replaced_in_turn(&old).await?;
    assert!(story.instances().iter().all(|it| it.spot && it.instance_type.name.ends_with(".large")));
    Ok(())
}

async fn save_too_little(story: Story<'_>) -> Result<()> {
    let nodes = story.begin(story.pool(&["m6a.large"]), story.app(), 1).await?;
    story.set(consolidating(&["m6a.large", "c5.large"])).await?;
    story.until_event(&nodes[0], "Unconsolidatable", "%), below the threshold of 5%").await?;
    story.until_settled_on(&["m6a.large"], 1).await
}

#[test]
fn a_move_is_called_off_by_a_late_pod_and_undone_or_resumed_after_a_restart() -> Result<()> {
    // The long delay keeps each move in its first phase, between the taint and the second look at the pods.
    Setup::default().env("DISRUPTION_RECHECK_DELAY", "1h").run(async |bed| {
        let story = Story::new(bed, "move", BUILD_2022);
        let old = story.begin(story.pool(&["m5.2xlarge"]), story.app(), 2).await?.remove(0);
        story.set(consolidating(&["m5.large", "m5.2xlarge"])).await?;
        story.until("the node is tainted", || story.is_tainted(&old)).await?;

        let metadata = json!({"name": "late", "annotations": {names::DO_NOT_EVICT: "true"}});
        let mut spec = story.app().objects()?[0]["spec"]["template"]["spec"].take();
        spec["nodeName"] = json!(old);
        bed.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await?;
        story.until_event(&old, "DisruptionCalledOff", "pod default/late has the annotation").await?;
        story.until("the taint is lifted", || !story.is_tainted(&old)).await?;
        story.until_event(&old, "DisruptionBlocked", "pod default/late has the annotation").await?;
        assert_eq!((story.launched().len(), story.evictions()), (1, 0));

        bed.delete("Pod", "late").await?;
        story.until("the node is tainted again", || story.is_tainted(&old)).await?;
        story.behave(|node| node.joins = false);
        bed.controller.set_env("DISRUPTION_RECHECK_DELAY", "200ms");
        bed.controller.start()?;
        story.until_event(&old, "DisruptionCalledOff", "interrupted").await?;

        let phase = || bed.machine(&old).and_then(|it| it.status.upkeep.departure.as_ref().map(|record| record.phase));
        story.until("a replacement boots", || phase() == Some(MovePhase::Booting)).await?;
        bed.restart_controller().await?;
        story.holds("the move waits", || phase() == Some(MovePhase::Booting)).await?;
        assert_eq!(story.evictions(), 0);

        story.behave(|node| (node.joins, node.pods_stop) = (true, false));
        story.until("the pods are being evicted", || bed.pods(&story.name).iter().any(|pod| pod.is_deleting())).await?;
        bed.controller.start()?;
        story.behave(|node| node.pods_stop = true);
        story.until_settled_on(&["m5.large"], 2).await?;
        assert_eq!(story.launched().len(), 2);
        Ok(())
    })
}
