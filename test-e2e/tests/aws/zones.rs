//! What is asked and answered while a zone is in trouble.

use mullion_e2e::cloud::Listings;
use mullion_e2e::prelude::*;
use mullion_reconcile::cloud::{Cloud, Termination};

use crate::rig::Rig;

#[tokio::test]
async fn an_instance_of_a_healthy_zone_is_described_and_terminated_while_listings_fail() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let instance = rig.launch(&Pool::linux()).await?;
    rig.sim.with(|account| account.zone(ZONES[0]).listings = Listings::Fail);
    assert!(rig.aws.terminate(&instance.id).await.is_err(), "its tags cannot be read");

    rig.sim.with(|account| {
        account.zones.clear();
        account.zone(ZONES[1]).listings = Listings::Fail;
    });
    assert!(rig.aws.instances().await.is_err());
    assert!(rig.aws.instance(&instance.id).await?.is_some());
    assert_eq!(rig.aws.terminate(&instance.id).await?, Termination::Accepted);
    Ok(())
}

#[tokio::test]
async fn declared_trouble_is_reported_and_outlasts_a_failing_call() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let zones = async || anyhow::Ok(Vec::from_iter(rig.aws.impaired_zones().await?.into_keys()));
    assert_eq!(zones().await?, [""; 0]);
    rig.sim.with(|account| account.zone(ZONES[1]).shifted = true);
    assert_eq!(zones().await?, ["use1-az2"]);

    rig.sim.fail("GetManagedResource", Fault::ServerError, ALWAYS);
    rig.sim.with(|account| account.zone(ZONES[0]).declared = true);
    assert_eq!(zones().await?, [ZONES[0], "use1-az2"]);
    rig.sim.heal();
    rig.sim.with(|account| account.zones.clear());
    assert_eq!(zones().await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_cluster_without_zonal_shift_asks_for_none() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.cluster.zonal_shift = false);
    rig.aws.impaired_zones().await?;
    assert_eq!(rig.count("GetManagedResource"), 0);
    Ok(())
}

#[tokio::test]
async fn failing_status_checks_are_told_from_passing_ones() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let id = rig.launch(&Pool::linux()).await?.id;
    rig.sim.change(&id, |instance| instance.launched -= Duration::from_secs(1))?;
    assert!(!rig.aws.fails_status_checks(&id).await? && !rig.aws.fails_status_checks("i-unknown").await?);
    rig.sim.with(|account| account.impaired_instances.push(id.clone()));
    assert!(rig.aws.fails_status_checks(&id).await?);
    Ok(())
}
