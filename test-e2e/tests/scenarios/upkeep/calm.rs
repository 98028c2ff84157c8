use mullion_e2e::prelude::*;
use serde_json::Value;

use super::consolidation::consolidating;
use super::setup;
use super::story::{LINUX, Story};

#[test]
fn a_small_pool_merges_in_stages_and_a_pool_at_its_limit_still_rolls() -> Result<()> {
    setup().run(async |bed| {
        tokio::try_join!(
            merge_in_stages(Story::new(bed, "stages", BUILD_2022)),
            roll_at_the_limit(Story::new(bed, "full", LINUX), json!({"nodes": 2}), 2),
            roll_at_the_limit(Story::new(bed, "surge", LINUX), json!({"nodes": 2, "surge": 1}), 3),
        )?;
        let warnings: Vec<_> = bed.events("").into_iter().filter(|it| it.type_.as_deref() == Some("Warning")).collect();
        let ours = warnings.iter().find(|it| it.reason.as_deref().is_some_and(|reason| reason.ends_with("Blocked")));
        assert_eq!(ours.and_then(|event| event.message.clone()), None, "a routine wait is no warning");
        Ok(())
    })
}

async fn merge_in_stages(story: Story<'_>) -> Result<()> {
    let app = story.app().requests("1", "512Mi").max_unavailable(1);
    let old = story.begin(story.pool(&["m5.large"]), app, 3).await?;
    let mut policy = consolidating(&["m5.large", "m5.xlarge"]);
    policy["budgets"] = json!([{"nodes": 1}]);
    story.set(policy).await?;
    story.until_replaced_in_turn(&old).await?;
    story.until_settled_on(&["m5.xlarge"], 3).await?;
    assert_eq!(story.launched().len(), 4);
    Ok(())
}

async fn roll_at_the_limit(story: Story<'_>, limits: Value, most: usize) -> Result<()> {
    let old = story.begin_with_nodes(json!({"limits": limits}), 2).await?;
    story.set(json!({"labels": {"tier": "gold"}})).await?;
    let status = || story.bed.provisioner(&story.name)["status"].take();
    story.until("the status counts the outdated nodes", || status()["outdatedNodes"] == 2).await?;
    assert!(status()["outdatedBecause"].to_string().contains("labels"), "{}", status());

    story.set(json!({"drift": {"enabled": true}})).await?;
    let mut seen = 0;
    story
        .until("the old nodes have gone", || {
            seen = seen.max(story.instances().len());
            old.iter().all(|node| story.is_gone(node))
        })
        .await?;
    story.until_running(2).await?;
    assert_eq!((seen, story.launched().len()), (most, 4));
    Ok(())
}
