//! Finding, terminating and collecting what is ours, and nothing else.

use mullion_e2e::cloud::{LINUX_ROLE, QUEUE};
use mullion_e2e::prelude::*;
use mullion_reconcile::cloud::{Cloud, CloudError, InUse, NoticeKind, Power, Termination};

use crate::rig::{DAY, FIRST, Rig};

#[tokio::test]
async fn our_instance_is_found_rebooted_and_terminated_once() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let launched = rig.launch(&Pool::windows()).await?;
    let [found] = &rig.aws.find(FIRST.machine_uid).await?[..] else { anyhow::bail!("not one instance") };
    assert_eq!((&found.id, &found.zone, &found.subnet_id), (&launched.id, &launched.zone, &launched.subnet));
    assert_eq!((found.provisioner.as_str(), found.machine.as_str()), ("windows", FIRST.machine));
    assert_eq!(found.image_id, launched.image.id);

    rig.sim.change(&found.id, |instance| instance.launched -= Duration::from_secs(1))?;
    rig.aws.reboot(&found.id).await?;
    assert_eq!(rig.sim.instance(&found.id)?.reboots, 1);
    for _ in 0..2 {
        assert_eq!(rig.aws.terminate(&found.id).await?, Termination::Accepted);
    }
    assert_eq!(rig.count("TerminateInstances"), 1);
    assert!(rig.aws.instance(&found.id).await?.is_some_and(|instance| instance.state.is_ending()));
    Ok(())
}

#[tokio::test]
async fn our_instance_is_stopped_and_started_once_however_often_that_is_asked_for() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let id = rig.launch(&Pool::windows()).await?.id;
    let wait = || rig.sim.change(&id, |it| (it.launched, it.switched) = (it.launched - Duration::from_secs(1), None));
    wait()?;
    assert_eq!(rig.aws.stop(&id).await?, Power::Stopping);
    // It goes on stopping, however slow the next calls are.
    rig.sim.change(&id, |it| it.switched = Some(std::time::Instant::now() + Duration::from_hours(1)))?;
    assert_eq!([rig.aws.stop(&id).await?, rig.aws.start(&id).await?], [Power::Stopping; 2]);
    wait()?;
    assert_eq!(rig.aws.stop(&id).await?, Power::Off);
    assert_eq!(rig.aws.instances().await?.len(), 1);
    assert_eq!(rig.aws.start(&id).await?, Power::Starting);
    wait()?;
    assert_eq!(rig.aws.start(&id).await?, Power::On);
    assert_eq!([rig.count("StopInstances"), rig.count("StartInstances")], [1, 1]);
    Ok(())
}

#[tokio::test]
async fn other_peoples_instances_are_neither_listed_nor_touched() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let (cluster, uid) = ((names::CLUSTER_TAG, "bed"), (names::MACHINE_UID_TAG, "uid-9"));
    for tags in [&[][..], &[cluster], &[cluster, uid, ("aws:autoscaling:groupName", "copies")]] {
        rig.sim.add_instance(Origin::Foreign, "m5.large", System::Al2023, tags)?;
    }
    assert_eq!(rig.aws.instances().await?, []);
    for stranger in rig.sim.with(|account| account.instances.clone()) {
        let refusal = CloudError::NotOurs(stranger.id.clone());
        assert_eq!(rig.aws.terminate(&stranger.id).await, Err(refusal.clone()));
        assert_eq!(rig.aws.stop(&stranger.id).await, Err(refusal.clone()));
        assert_eq!(rig.aws.start(&stranger.id).await, Err(refusal.clone()));
        assert_eq!(rig.aws.reboot(&stranger.id).await, Err(refusal));
        assert_eq!(rig.aws.instance(&stranger.id).await?, None);
    }
    assert_eq!(rig.aws.terminate("i-*").await?, Termination::NotFound);
    assert_eq!(rig.count("TerminateInstances") + rig.count("RebootInstances"), 0);
    Ok(())
}

#[tokio::test]
async fn an_instance_that_is_not_listed_yet_is_not_reported_as_terminated() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.describe_lag = DAY);
    let instance = rig.launch(&Pool::linux()).await?;
    assert_eq!(rig.aws.terminate(&instance.id).await?, Termination::NotFound);
    Ok(())
}

#[tokio::test]
async fn a_launch_template_is_collected_only_if_ours_unused_and_past_its_grace() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.add_launch_template(Origin::Planted, "mullion.sh/old", &[(names::CLUSTER_TAG, "bed")]);
    rig.sim.add_launch_template(Origin::Foreign, "mullion.sh/neighbour", &[(names::CLUSTER_TAG, "bed-2")]);
    rig.sim.add_launch_template(Origin::Foreign, "copied-by-hand", &[(names::CLUSTER_TAG, "bed")]);
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    assert_eq!(rig.aws.collect(&InUse::default(), DAY).await?, ["mullion.sh/old"]);

    let recorded = InUse { launch_template_ids: [request.templates[0].id.clone()].into(), ..InUse::default() };
    assert_eq!(rig.aws.collect(&recorded, Duration::ZERO).await?.len(), 0);
    assert_eq!(rig.aws.collect(&InUse::default(), Duration::ZERO).await?.len(), 1);
    assert_eq!(
        rig.sim.with(|account| account.launch_templates.iter().map(|it| it.foreign).collect::<Vec<_>>()),
        [true; 4]
    );
    assert!(rig.launch(&Pool::linux()).await?.exists(), "a collected template is made again");
    Ok(())
}

#[tokio::test]
async fn a_roles_profile_is_collected_when_no_template_or_instance_uses_it() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let pool = Pool::linux().template(json!({"instanceProfile": null, "role": LINUX_ROLE}));
    let profiles_after = async |in_use: InUse| -> Result<usize> {
        rig.aws.collect(&in_use, Duration::ZERO).await?;
        Ok(rig.sim.with(|account| account.profiles.len()))
    };
    rig.resolve(&pool).await?;
    assert_eq!(profiles_after(InUse { roles: [LINUX_ROLE.to_owned()].into(), ..InUse::default() }).await?, 3);
    let instance = rig.launch(&pool).await?;
    assert_eq!(profiles_after(InUse::default()).await?, 3);
    rig.sim.change(&instance.id, |instance| instance.terminated = Some(instance.launched - Duration::from_secs(1)))?;
    assert_eq!(rig.aws.collect(&InUse::default(), DAY).await?.len(), 0, "it was used within the grace period");
    assert_eq!(profiles_after(InUse::default()).await?, 2);
    assert_eq!(rig.resolve(&pool).await?.failure(), None);
    assert_eq!(rig.count("CreateInstanceProfile"), 2, "a collected profile is made again");
    Ok(())
}

#[tokio::test]
async fn a_malformed_message_can_be_deleted_like_any_other() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let instance = rig.launch(&Pool::linux()).await?;
    rig.sim.notify(&instance.id, Notice::SpotWarning)?;
    rig.sim.send_message("not json");
    let mut kinds = Vec::new();
    while rig.sim.queue_length() > 0 {
        for message in rig.aws.receive_messages(QUEUE).await? {
            rig.aws.delete_message(QUEUE, &message.receipt).await?;
            kinds.push(message.notice.ok().flatten().map(|notice| (notice.kind, notice.instance_ids)));
        }
    }
    kinds.sort_by_key(Option::is_some);
    assert_eq!(kinds, [None, Some((NoticeKind::SpotWarning, vec![instance.id]))]);
    assert_eq!(rig.count("GetQueueUrl"), 1);
    Ok(())
}
