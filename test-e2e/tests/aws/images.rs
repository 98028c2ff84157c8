//! Which images a template gets.

use mullion_e2e::cloud::{ACCOUNT_ID, Image};
use mullion_e2e::prelude::*;
use mullion_reconcile::cloud::{CheckKind, Cloud, Verdict};
use serde_json::Value;

use crate::rig::{DAY, Rig};

const CORE_2022: &str = "2022-English-Core";

fn windows_2022(fields: Value) -> Pool {
    Pool::new("windows", "Windows2022").template(fields)
}

async fn ids(rig: &Rig, pool: &Pool) -> Result<Vec<String>> {
    Ok(rig.resolve(pool).await?.images.into_iter().map(|image| image.id).collect())
}

/// A copy of the stock 2022 image under another name and owner.
fn add_image(rig: &Rig, name: &str, owner: &str, days_old: u32) -> Result<String> {
    rig.sim.with(|account| {
        let stock =
            account.images.iter().find(|image| image.name.contains(CORE_2022)).context("no stock image")?.clone();
        let (id, created) = (account.new_id("ami"), jiff::Timestamp::now() - DAY * days_old);
        let tags = [("team".to_owned(), "web".to_owned())].into();
        account.images.push(Image { id: id.clone(), name: name.into(), owner: owner.into(), created, tags, ..stock });
        Ok(id)
    })
}

#[tokio::test]
async fn each_type_gets_the_image_for_its_architecture_gpu_and_build() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let market = rig.aws.market().await?.market.clone();
    for (pool, name, build, expected) in [
        (Pool::linux(), "m5.large", None, "x86_64-standard"),
        (Pool::linux(), "m6g.large", None, "arm64-standard"),
        (Pool::linux(), "g4dn.xlarge", None, "x86_64-nvidia"),
        (Pool::windows(), "m5.large", Some(BUILD_2019), "2019-English-Core"),
        (Pool::windows(), "m5.large", Some(BUILD_2022), CORE_2022),
    ] {
        let resolved = rig.resolve(&pool).await?;
        let image = resolved.image_for(&market.listing(name).context("not sold")?.instance_type, build);
        assert!(image.is_some_and(|image| image.name.contains(expected)), "{name}: {image:?}");
    }
    Ok(())
}

#[tokio::test]
async fn an_image_is_selected_by_id_name_owner_tag_or_parameter() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let old = add_image(&rig, "hardened-1", ACCOUNT_ID, 9)?;
    let new = add_image(&rig, "hardened-2", ACCOUNT_ID, 5)?;
    let look_alike = add_image(&rig, "hardened-3", "999999999999", 1)?;
    rig.sim.with(|account| account.parameters.insert("/mullion/windows".into(), old.clone()));
    for (selector, expected) in [
        (json!({"aws::ids": old}), &old),
        (json!({"aws::name": "hardened-*"}), &new),
        (json!({"aws::name": "hardened-*", "aws::owners": "999999999999"}), &look_alike),
        (json!({"team": "db, web"}), &new),
        (json!({"aws::ssm": "/mullion/windows"}), &old),
    ] {
        assert_eq!(
            ids(&rig, &windows_2022(json!({"amiSelector": selector}))).await?,
            [expected.as_str()],
            "{selector}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_parameter_that_is_missing_or_holds_a_pattern_selects_nothing() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.parameters.insert("/mullion/pattern".into(), "ami-*".into()));
    for parameter in ["/mullion/missing", "/mullion/pattern"] {
        let check =
            rig.check(&windows_2022(json!({"amiSelector": {"aws::ssm": parameter}})), CheckKind::Images).await?;
        assert!(check.verdict == Verdict::Failed && check.message.contains(parameter), "{check:?}");
    }
    assert_eq!(rig.count("DescribeImages"), 0);
    Ok(())
}

#[tokio::test]
async fn an_image_waits_for_its_minimum_age() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let aged = rig.sim.publish_images(CORE_2022, 20 * DAY).remove(0);
    let newest = rig.sim.publish_images(CORE_2022, 2 * DAY).remove(0);
    add_image(&rig, &format!("{}-evil", aged.name), "999999999999", 15)?;
    assert_eq!(ids(&rig, &windows_2022(json!({}))).await?, [newest.id]);
    assert_eq!(ids(&rig, &windows_2022(json!({"amiMinimumAge": "14d"}))).await?, [aged.id]);
    let check = rig.check(&windows_2022(json!({"amiMinimumAge": "90d"})), CheckKind::Images).await?;
    assert_eq!((check.verdict, check.reason), (Verdict::Failed, "ImageTooYoung"));
    Ok(())
}

#[tokio::test]
async fn a_pinned_release_stays_when_a_newer_one_appears() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    for (family, line, form) in [("Windows2022", CORE_2022, "%Y.%m.%d"), ("AL2023", "2023/x86_64/standard", "v%Y%m%d")]
    {
        let pinned = rig.sim.publish_images(line, 20 * DAY).remove(0);
        rig.sim.publish_images(line, DAY);
        let pool = Pool::new("pool", family).template(json!({"amiRelease": pinned.created.strftime(form).to_string()}));
        assert_eq!(ids(&rig, &pool).await?, [pinned.id]);
    }
    Ok(())
}

#[tokio::test]
async fn an_image_that_contradicts_the_template_is_refused() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let small_disk = json!([{"deviceName": "/dev/sda1", "ebs": {"volumeSize": "30Gi"}}]);
    for (fields, problem) in [
        (json!({"amiSelector": {"aws::name": "Windows_Server-2019-English-Core-*"}}), "is Windows Server 2019"),
        (json!({"amiSelector": {"aws::name": "amazon-eks-node-al2023-*"}}), "is a linux image"),
        (json!({"blockDeviceMappings": small_disk}), "needs 50 GiB"),
    ] {
        let check = rig.check(&windows_2022(fields), CheckKind::Images).await?;
        assert!(check.verdict == Verdict::Failed && check.message.contains(problem), "{check:?}");
    }
    Ok(())
}

fn deprecate(rig: &Rig, id: &str) {
    let deprecate = |image: &mut Image| image.deprecated = image.created;
    rig.sim.with(|account| account.images.iter_mut().filter(|image| image.id == id).for_each(deprecate));
}

#[tokio::test]
async fn a_recalled_image_is_passed_over_unless_it_is_pinned() -> Result<()> {
    let rig = Rig::uncached().await?;
    let good = ids(&rig, &windows_2022(json!({}))).await?;
    let recalled = rig.sim.publish_images(CORE_2022, 20 * DAY).remove(0);
    deprecate(&rig, &recalled.id);
    assert_eq!(ids(&rig, &windows_2022(json!({}))).await?, good, "SSM still names it");
    rig.sim.publish_images(CORE_2022, 2 * DAY);
    let by_name = json!({"amiMinimumAge": "14d", "amiSelector": {"aws::name": format!("*{CORE_2022}*")}});
    for fields in [json!({"amiMinimumAge": "14d"}), by_name] {
        assert_eq!(ids(&rig, &windows_2022(fields)).await?, good);
    }
    let pinned = json!({"amiRelease": recalled.created.strftime("%Y.%m.%d").to_string()});
    assert_eq!(ids(&rig, &windows_2022(pinned)).await?, [recalled.id]);

    deprecate(&rig, &good[0]);
    let check = rig.check(&windows_2022(json!({"amiMinimumAge": "14d"})), CheckKind::Images).await?;
    assert_eq!(check.reason, "ImageTooYoung");
    Ok(())
}

#[tokio::test]
async fn ubuntus_routinely_deprecated_images_serve_until_a_newer_one_is_old_enough() -> Result<()> {
    let rig = Rig::uncached().await?;
    let pool = Pool::new("pool", "Ubuntu").template(json!({"amiMinimumAge": "14d"}));
    let old = ids(&rig, &pool).await?;
    rig.sim.publish_images("ubuntu", DAY);
    old.iter().for_each(|id| deprecate(&rig, id));
    assert_eq!(ids(&rig, &pool).await?, old);
    Ok(())
}

#[tokio::test]
async fn an_image_that_ssm_names_before_ec2_lists_it_changes_nothing() -> Result<()> {
    const LINE: &str = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id";
    let mut rig = Rig::uncached().await?;
    let (stock, own) = (Pool::linux(), Pool::linux().template(json!({"amiSelector": {"aws::ssm": LINE}})));
    let before = (ids(&rig, &stock).await?, ids(&rig, &own).await?);
    let early = rig.sim.publish_images("2023/x86_64/standard", DAY).remove(0);
    rig.sim.with(|account| account.images.retain(|image| image.id != early.id));
    assert_eq!((ids(&rig, &stock).await?, ids(&rig, &own).await?), before);
    rig.restart()?;
    assert_eq!(ids(&rig, &stock).await?, before.0);

    rig.sim.with(|account| account.images.push(early.clone()));
    rig.restart()?;
    assert_eq!(ids(&rig, &own).await?, [early.id]);
    Ok(())
}
