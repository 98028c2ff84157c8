use mullion_e2e::prelude::*;

use super::setup;
use super::story::{LINUX, Story};

impl Story<'_> {
    async fn signal(&self, node: &str, status: &str) -> Result<()> {
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let condition = json!({"type": names::REBOOT_REQUIRED, "status": status, "lastTransitionTime": now});
        self.bed.patch_status("Node", node, json!({"conditions": [condition]})).await
    }

    fn reboots(&self, node: &str) -> u32 {
        self.bed.cloud.instance(node).map_or(0, |instance| instance.reboots)
    }

    fn is_cordoned(&self, node: &str) -> bool {
        self.bed.node(node).is_some_and(|node| node.is_cordoned())
    }

    /// Waits until a node is down for its reboot, and checks that it was emptied first.
    async fn until_down(&self, node: &str) -> Result<()> {
        let is_down = || self.reboots(node) > 0 && self.bed.node(node).is_some_and(|node| !node.is_ready());
        self.until(&format!("{node} is rebooting"), is_down).await?;
        assert!(self.is_cordoned(node) && self.bed.pods(&self.name).iter().all(|pod| pod.node() != Some(node)));
        Ok(())
    }

    async fn let_return(&self, node: &str) -> Result<()> {
        self.signal(node, "False").await?;
        self.bed.kubelets.one(node, |node| node.returns = true);
        self.until_event(node, "Rebooted", "").await?;
        self.until("the taint is lifted", || !self.is_tainted(node)).await
    }
}

#[test]
fn nodes_reboot_in_turn_through_a_restart_and_only_our_own_cordon_is_lifted() -> Result<()> {
    setup().run(async |bed| {
        let stories = [BUILD_2019, BUILD_2022].map(|build| Story::new(bed, "reboot", build));
        let (older, newer) = tokio::try_join!(begin_rebooting(&stories[0]), begin_rebooting(&stories[1]))?;
        bed.restart_controller().await?;
        tokio::try_join!(finish_rebooting(&stories[0], older), finish_rebooting(&stories[1], newer))?;
        Ok(())
    })
}

async fn begin_rebooting(story: &Story<'_>) -> Result<Vec<String>> {
    let policy = json!({"reboot": {"policy": "Reboot"}, "repair": {"notReadyFor": "1s"}});
    let pool = story.pool(&["m5.large"]).provisioner(policy);
    let nodes = story.begin(pool, story.app().one_per_node().max_unavailable(1), 2).await?;
    story.behave(|node| node.returns = false);
    story.signal(&nodes[0], "True").await?;
    story.until_down(&nodes[0]).await?;
    story.bed.patch("Node", &nodes[1], json!({"spec": {"unschedulable": true}})).await?;
    story.signal(&nodes[1], "True").await?;
    story.until_event(&nodes[1], "DisruptionBlocked", "budget").await?;
    Ok(nodes)
}

async fn finish_rebooting(story: &Story<'_>, nodes: Vec<String>) -> Result<()> {
    let is_kept = || story.bed.machine(&nodes[0]).is_some_and(|machine| !machine.is_leaving());
    story.holds("repair leaves the first alone, and the second waits", || is_kept() && story.disrupted() == 1).await?;
    story.let_return(&nodes[0]).await?;
    story.until_down(&nodes[1]).await?;
    story.let_return(&nodes[1]).await?;
    assert_eq!(
        nodes.iter().map(|it| (story.reboots(it), story.is_cordoned(it))).collect::<Vec<_>>(),
        [(1, false), (1, true)]
    );
    story.until_running(2).await.map(drop)
}

#[test]
fn a_signal_replaces_its_node_by_default_and_never_causes_a_loop() -> Result<()> {
    setup().set("settings.rebootPatience=5s").run(async |bed| {
        tokio::try_join!(
            be_replaced(Story::new(bed, "replace", LINUX)),
            be_replaced(Story::new(bed, "replace", BUILD_2019)),
            be_replaced(Story::new(bed, "replace", BUILD_2022)),
            keep_asking(Story::new(bed, "loop", BUILD_2019)),
            keep_asking(Story::new(bed, "loop", BUILD_2022)),
            never_return(Story::new(bed, "lost", BUILD_2022)),
        )?;
        Ok(())
    })
}

async fn be_replaced(story: Story<'_>) -> Result<()> {
    let freeze = json!({"nodes": 0, "reasons": ["RebootRequired"], "schedule": "@hourly", "duration": "2h"});
    let old = story.begin_with_nodes(json!({"budgets": [freeze]}), 1).await?;
    story.signal(&old[0], "True").await?;
    story.until_event(&old[0], "DisruptionBlocked", "allows no node to go at present").await?;
    story.set(json!({"budgets": [{"nodes": 1}]})).await?;
    story.until_replaced_in_turn(&old).await?;
    assert_eq!((story.reboots(&old[0]), story.launched().len()), (0, 2));
    Ok(())
}

async fn keep_asking(story: Story<'_>) -> Result<()> {
    // The limit keeps the evicted pod waiting for this very node, so that it has something to be replaced for.
    let limit = |cpu: &str| json!({"reboot": {"policy": "Reboot"}, "limits": {"resources": {"cpu": cpu}}});
    let old = story.begin_with_nodes(limit("2"), 1).await?;
    story.signal(&old[0], "True").await?;
    story.until_event(&old[0], "Rebooted", "").await?;
    story.until_event(&old[0], "DisruptionBlocked", "after being rebooted").await?;
    story.set(limit("100")).await?;
    story.until_replaced_in_turn(&old).await?;

    let new = story.until_running(1).await?.remove(0);
    story.signal(&new, "True").await?;
    story.until_event(&new, "RebootLoop", "").await?;
    story.holds("nothing more happens", || story.disrupted() == 0 && story.launched().len() == 2).await?;
    assert_eq!((story.reboots(&old[0]), story.reboots(&new)), (1, 0));
    Ok(())
}

async fn never_return(story: Story<'_>) -> Result<()> {
    let old = story.begin_with_nodes(json!({"reboot": {"policy": "Reboot"}}), 1).await?.remove(0);
    story.behave(|node| node.returns = false);
    story.signal(&old, "True").await?;
    story.until_down(&old).await?;
    story.set(json!({"reboot": {"timeout": "1s"}})).await?;
    story.until_event(&old, "RebootFailed", "").await?;
    story.until("the node has gone", || story.is_gone(&old)).await?;
    story.until_running(1).await.map(drop)
}
