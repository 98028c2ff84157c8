//! Launches on AWS's bad days.

use mullion_e2e::prelude::*;
use mullion_model::CapacityType;
use mullion_reconcile::cloud::{Attempt, Cloud, FailureCause, LaunchOutcome, Scope};

use crate::rig::{DAY, FIRST, Rig, launched, prepare};

const SECOND: Attempt = Attempt { number: 2, ..FIRST };

fn failure(outcome: LaunchOutcome) -> Result<(FailureCause, Vec<Scope>)> {
    match outcome {
        LaunchOutcome::Failed { cause, set_aside, .. } => {
            Ok((cause, set_aside.into_iter().map(|it| it.scope).collect()))
        }
        other => anyhow::bail!("the launch did not fail: {other:?}"),
    }
}

#[tokio::test]
async fn a_replay_after_lost_replies_and_a_restart_gives_the_same_instance() -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.describe_lag = DAY);
    let request = rig.prepare(&Pool::windows(), &["m5.large", "m5.xlarge"]).await?;
    rig.sim.fail("CreateFleet", Fault::LoseReply, ALWAYS);
    assert!(matches!(rig.aws.launch(&request, &FIRST).await, LaunchOutcome::Unknown { .. }));
    assert_eq!(rig.aws.find(FIRST.machine_uid).await?, []);

    rig.sim.heal();
    rig.restart()?;
    let recorded = serde_json::from_str(&serde_json::to_string(&request)?)?;
    let instance = launched(rig.aws.launch(&recorded, &FIRST).await)?;
    assert_eq!(rig.sim.launched().into_iter().map(|it| it.id).collect::<Vec<_>>(), [instance.id]);
    Ok(())
}

#[tokio::test]
async fn throttling_outages_and_expired_keys_settle_nothing() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    for fault in [Fault::Throttle, Fault::ServerError, Fault::ExpiredCredentials] {
        rig.sim.fail("CreateFleet", fault.clone(), ALWAYS);
        assert!(matches!(rig.aws.launch(&request, &FIRST).await, LaunchOutcome::Unknown { .. }), "{fault:?}");
        rig.sim.heal();
    }
    let metrics = rig.metrics.encode()?;
    for code in ["RequestLimitExceeded", "InternalError", "RequestExpired", "Retried"] {
        assert!(
            metrics.contains(&format!("mullion_aws_errors_total{{action=\"CreateFleet\",code=\"{code}\"}}")),
            "{metrics}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_token_that_was_used_for_another_request_settles_nothing() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.launch(&Pool::linux()).await?;
    let other = rig.prepare(&Pool::linux(), &["c5.large"]).await?;
    assert!(matches!(rig.aws.launch(&other, &FIRST).await, LaunchOutcome::Unknown { .. }));
    Ok(())
}

#[tokio::test]
async fn pools_without_capacity_are_set_aside_whether_or_not_another_had_some() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.shortages.push("m5.large/*/*".into()));
    let (instance_types, zone) = (vec!["m5.large".to_owned()], Some(ZONES[0].to_owned()));
    let pool = Scope::Offerings { instance_types, zone, capacity_type: CapacityType::OnDemand };

    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    assert_eq!(failure(rig.aws.launch(&request, &FIRST).await)?, (FailureCause::NoCapacity, vec![pool.clone()]));
    let request = rig.prepare(&Pool::linux(), &["m5.large", "r5.large"]).await?;
    let outcome = rig.aws.launch(&request, &SECOND).await;
    assert!(matches!(&outcome, LaunchOutcome::Launched { set_aside, .. } if set_aside[0].scope == pool), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn the_spot_quota_sets_aside_types_that_were_not_tried() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.spot_vcpu_quota = 0);
    let request = prepare(&rig.aws, &Pool::linux(), CapacityType::Spot, &["m5.xlarge"], &ZONES).await?;
    let instance_types =
        ["c5.large", "m5.2xlarge", "m5.large", "m5.xlarge", "m6g.large", "r5.large"].map(String::from).into();
    let standard = Scope::Offerings { instance_types, zone: None, capacity_type: CapacityType::Spot };
    assert_eq!(failure(rig.aws.launch(&request, &FIRST).await)?, (FailureCause::Quota, vec![standard]));
    Ok(())
}

#[tokio::test]
async fn a_full_subnet_is_set_aside_and_counted_again() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    rig.sim.with(|account| account.subnets[0].addresses = 0);
    let outcome = failure(rig.aws.launch(&request, &FIRST).await)?;
    let subnet = rig.resolve(&Pool::linux()).await?.subnets.remove(0);
    assert_eq!((outcome, subnet.free_addresses), ((FailureCause::SubnetFull, vec![Scope::Subnet(subnet.id)]), 0));
    Ok(())
}

#[tokio::test]
async fn a_deleted_launch_template_is_made_again() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    rig.sim.with(|account| account.launch_templates.retain(|template| template.foreign));
    assert_eq!(failure(rig.aws.launch(&request, &FIRST).await)?, (FailureCause::Transient, vec![]));
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    launched(rig.aws.launch(&request, &SECOND).await).map(drop)
}

#[tokio::test]
async fn a_launch_that_the_policy_forbids_is_refused_by_name() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    rig.sim.fail("CreateFleet", Fault::Denied, 1);
    let outcome = rig.aws.launch(&request, &FIRST).await;
    assert!(
        matches!(&outcome, LaunchOutcome::Failed { message, .. } if message.contains("ec2:CreateFleet")),
        "{outcome:?}"
    );
    assert_eq!(failure(outcome)?, (FailureCause::Refused, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_throttle_inside_a_reply_sets_nothing_aside_and_keeps_the_launch_templates() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large", "r5.large", "c5.large"]).await?;
    rig.sim.with(|account| account.throttled_launches = 1);
    assert_eq!(failure(rig.aws.launch(&request, &FIRST).await)?, (FailureCause::Transient, vec![]));
    let created = rig.count("*LaunchTemplate*");
    let request = rig.prepare(&Pool::linux(), &["m5.large", "r5.large", "c5.large"]).await?;
    assert_eq!(rig.count("*LaunchTemplate*"), created);
    launched(rig.aws.launch(&request, &SECOND).await).map(drop)
}

#[tokio::test]
async fn an_error_of_one_pool_sets_aside_that_pool_and_not_those_that_were_not_tried() -> Result<()> {
    for (code, message) in [
        ("VolumeTypeNotAvailableInZone", "The volume type is not available in this zone"),
        ("InvalidParameterCombination", "Enhanced networking is required for the 'm5.large' instance type"),
        ("UnfulfillableCapacity", "Unable to fulfill capacity due to your request configuration"),
    ] {
        let rig = Rig::start(&[]).await?;
        rig.sim.with(|account| account.refusals.push(("m5.large/*", code, message)));
        let request = rig.prepare(&Pool::linux(), &["m5.large", "r5.large", "c5.large"]).await?;
        let (instance_types, zone) = (vec!["m5.large".to_owned()], Some(ZONES[0].to_owned()));
        let (cause, scopes) = failure(rig.aws.launch(&request, &FIRST).await)?;
        assert_eq!(
            scopes,
            [Scope::Offerings { instance_types, zone, capacity_type: CapacityType::OnDemand }],
            "{code}"
        );
        assert_ne!(cause, FailureCause::Refused, "{code}");
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_subnet_is_set_aside_alone() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = prepare(&rig.aws, &Pool::linux(), CapacityType::OnDemand, &["m5.large"], &ZONES).await?;
    let deleted = rig.sim.with(|account| account.subnets.remove(1));
    let outcome = failure(rig.aws.launch(&request, &FIRST).await)?;
    assert_eq!(outcome, (FailureCause::Unsupported, vec![Scope::Subnet(deleted.id)]));
    Ok(())
}

#[tokio::test]
async fn a_replay_that_names_only_its_fleet_is_settled() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| (account.terse_replays, account.shortages) = (true, vec!["r5.*".into()]));
    for (attempt, name) in [(FIRST, "m5.large"), (SECOND, "r5.large")] {
        let request = rig.prepare(&Pool::linux(), &[name]).await?;
        let first = rig.aws.launch(&request, &attempt).await;
        assert_eq!(rig.aws.launch(&request, &attempt).await, first);
    }
    assert_eq!((rig.count("DescribeFleets"), rig.sim.launched().len()), (2, 1));
    Ok(())
}

#[tokio::test]
async fn an_auth_failure_with_good_credentials_is_a_refusal_that_a_listing_must_confirm() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    rig.sim.fail("CreateFleet", Fault::Refuse("AuthFailure"), ALWAYS);
    let outcome = rig.aws.launch(&request, &FIRST).await;
    assert!(matches!(outcome, LaunchOutcome::Failed { cause: FailureCause::Refused, unread: true, .. }), "{outcome:?}");
    Ok(())
}
