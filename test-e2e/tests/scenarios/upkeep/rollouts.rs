use mullion_e2e::prelude::*;
use serde_json::Value;

use super::setup;
use super::story::{LINUX, Story};

fn drifting() -> Value {
    json!({"drift": {"enabled": true}})
}

#[test]
fn expiry_goes_one_node_at_a_time_and_yields_to_windows_pod_budgets_and_annotations() -> Result<()> {
    setup().run(async |bed| {
        tokio::try_join!(expire_together(Story::new(bed, "ten", LINUX)), be_held(Story::new(bed, "held", BUILD_2019)))?;
        Ok(())
    })
}

async fn expire_together(story: Story<'_>) -> Result<()> {
    let old = story.begin(story.pool(&["m5.large"]), story.app().one_per_node().max_unavailable(1), 10).await?;
    // The replacements expire too, but the oldest nodes go first.
    story.set(json!({"ttlSecondsUntilExpired": 1})).await?;
    story.until_replaced_in_turn(&old).await?;
    story.set(json!({"ttlSecondsUntilExpired": null})).await?;
    story.until_running(10).await.map(drop)
}

async fn be_held(story: Story<'_>) -> Result<()> {
    let bed = story.bed;
    let freeze = |schedule: &str| {
        let window = json!({"nodes": 0, "reasons": ["Expired"], "schedule": schedule, "duration": "2h"});
        json!({"budgets": [{"nodes": 1}, window], "ttlSecondsUntilExpired": 1})
    };
    let old = story.begin_with_nodes(freeze("@hourly"), 1).await?;
    let annotate = async |value: Value| {
        bed.patch("Node", &old[0], json!({"metadata": {"annotations": {names::DO_NOT_DISRUPT: value}}})).await
    };
    story.until_event(&old[0], "DisruptionBlocked", "allows no node to go at present").await?;

    bed.apply(story.app().one_per_node().max_unavailable(0)).await?;
    story.until_event(&old[0], "DisruptionBlocked", "PodDisruptionBudget").await?;
    annotate(json!("true")).await?;
    story.until_event(&old[0], "DisruptionBlocked", names::DO_NOT_DISRUPT).await?;

    bed.apply(story.app().one_per_node().max_unavailable(1)).await?;
    let far_off = jiff::Timestamp::now() + Duration::from_hours(12);
    story.set(freeze(&far_off.strftime("0 %H * * *").to_string())).await?;
    story.holds("the annotation alone keeps it", || story.disrupted() == 0).await?;
    assert_eq!((story.launched().len(), story.evictions()), (1, 0));

    annotate(Value::Null).await?;
    story.until_replaced_in_turn(&old).await?;
    story.set(json!({"ttlSecondsUntilExpired": null})).await
}

#[test]
fn a_new_image_rolls_out_at_the_pace_of_its_pods_and_halts_if_it_does_not_join() -> Result<()> {
    setup().run(async |bed| {
        let slow = Story::new(bed, "slow", BUILD_2019);
        let (_, _, old) = tokio::try_join!(
            meet_a_broken_image(Story::new(bed, "broken", BUILD_2022)),
            pass_over_a_young_image(Story::new(bed, "aged", LINUX)),
            move_slow_pods(&slow),
        )?;
        bed.restart_controller().await?;
        slow.holds("a restart does not hurry the second node", || slow.disrupted() == 0).await?;
        assert_eq!(slow.launched().len(), 3);

        slow.behave(|node| node.pods_get_ready = true);
        slow.until_replaced_in_turn(&old).await?;
        slow.until_running(2).await.map(drop)
    })
}

async fn move_slow_pods(story: &Story<'_>) -> Result<Vec<String>> {
    let old = story.begin_with_nodes(json!({}), 2).await?;
    story.behave(|node| node.pods_get_ready = false);
    let images = story.bed.cloud.publish_images("2019-English-Core", Duration::ZERO);
    story.until("the image is known", || story.bed.template(&story.name).to_string().contains(&images[0].id)).await?;
    story.holds("drift is opt-in", || story.disrupted() == 0).await?;

    story.set(drifting()).await?;
    story.until("one node has gone", || old.iter().any(|node| story.is_gone(node))).await?;
    story.holds("the next waits for the moved pod", || story.disrupted() == 0).await?;
    let is_saved = || story.bed.provisioner(&story.name)["status"]["rollout"]["settling"][0].is_object();
    story.until("the status shows the wait", is_saved).await?;
    Ok(old)
}

async fn meet_a_broken_image(story: Story<'_>) -> Result<()> {
    let (bed, name) = (story.bed, &story.name);
    let old = story.begin_with_nodes(json!({}), 2).await?;
    let time_out =
        async |after: &str| bed.patch("NodeTemplate", name, json!({"spec": {"registrationTimeout": after}})).await;
    time_out("5s").await?;
    let broken = bed.cloud.publish_images("2022-English-Core", Duration::from_hours(48)).remove(0).id;
    bed.kubelets.rule(move |instance, node| node.joins &= instance.image.id != broken);
    story.set(drifting()).await?;

    story.until_event(name, "RolloutPaused", "never became a usable node").await?;
    story
        .until("the move is undone", || story.machines().len() == 2 && !old.iter().any(|it| story.is_tainted(it)))
        .await?;
    time_out("30m").await?;
    story.holds("the roll-out stays paused", || story.launched().len() == 3 && story.disrupted() == 0).await?;
    assert_eq!(story.evictions(), 0);

    let mended = bed.cloud.publish_images("2022-English-Core", Duration::ZERO).remove(0).id;
    story.until_replaced_in_turn(&old).await?;
    story.until_running(2).await?;
    assert!(story.instances().iter().all(|instance| instance.image.id == mended));
    Ok(())
}

async fn pass_over_a_young_image(story: Story<'_>) -> Result<()> {
    let bed = story.bed;
    let pool = story.pool(&["m5.large"]).provisioner(drifting()).template(json!({"amiMinimumAge": "336h"}));
    story.begin(pool.clone(), story.app().one_per_node(), 1).await?;
    bed.apply(Pool::new("any-age", "AL2023")).await?;
    let young = bed.cloud.publish_images("amazon-linux-2023", Duration::from_hours(48));
    let is_known = || young.iter().any(|image| bed.template("any-age").to_string().contains(&image.id));
    story.until("a template without a minimum age has the young image", is_known).await?;
    story.holds("nothing drifts", || story.disrupted() == 0).await?;

    bed.scale(&story.name, 2).await?;
    let old = story.until_running(2).await?;
    assert!(matches!(&story.launched()[..], [first, second] if first.image.id == second.image.id));

    // A change to the Provisioner is drift as well.
    bed.apply(pool.provisioner(json!({"labels": {"tier": "gold"}}))).await?;
    story.until_replaced_in_turn(&old).await?;
    assert!(story.machines().iter().all(|machine| machine.label("tier") == "gold"));
    Ok(())
}
