//! Private networks, proxies, GovCloud, China and the isolated regions.

use mullion_e2e::cloud::WINDOWS_ROLE;
use mullion_e2e::prelude::*;
use mullion_model::{CapacityType, Os};
use mullion_reconcile::cloud::{CheckKind, Cloud, CloudError, InUse, Verdict};

use crate::rig::{DAY, Rig};

fn with_role() -> Pool {
    Pool::windows().template(json!({"instanceProfile": null, "role": WINDOWS_ROLE}))
}

fn iam_calls(rig: &Rig) -> usize {
    rig.sim.calls("*").iter().filter(|call| call.service == "iam").count()
}

#[tokio::test]
async fn an_isolated_vpc_launches_from_an_instance_profile_without_calling_iam() -> Result<()> {
    let rig = Rig::start(&["--isolated-vpc"]).await?;
    assert!(rig.launch(&Pool::windows()).await?.exists());
    rig.aws.collect(&InUse::default(), Duration::ZERO).await?;
    assert_eq!(iam_calls(&rig), 0);
    Ok(())
}

#[tokio::test]
async fn profiles_are_listed_only_where_a_template_has_a_role_and_a_denial_is_reported() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.fail("ListInstanceProfiles", Fault::Denied, ALWAYS);
    rig.aws.collect(&InUse::default(), DAY).await?;
    assert_eq!(iam_calls(&rig), 0);
    let outcome = rig.aws.collect(&InUse { roles: [WINDOWS_ROLE.to_owned()].into(), ..InUse::default() }, DAY).await;
    assert!(matches!(outcome, Err(CloudError::Denied { action: "iam:ListInstanceProfiles", .. })), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn an_outage_of_iam_blocks_no_launch() -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    rig.resolve(&with_role()).await?;
    rig.restart()?;
    rig.sim.fail("*InstanceProfile", Fault::ServerError, ALWAYS);
    rig.sim.fail("*RolePolicies", Fault::ServerError, ALWAYS);
    assert_eq!(rig.check(&with_role(), CheckKind::InstanceProfile).await?.verdict, Verdict::Unknown);
    assert_eq!(rig.resolve(&with_role()).await?.failure(), None);
    let calls = iam_calls(&rig);
    assert!(rig.launch(&with_role()).await?.exists());
    assert_eq!(iam_calls(&rig), calls, "each try may take as long as a time-out");
    Ok(())
}

#[tokio::test]
async fn prices_in_china_are_converted_from_yuan() -> Result<()> {
    for flags in [&["--yuan-per-dollar=7"][..], &["--yuan-per-dollar=7", "--isolated-vpc"]] {
        let rig = Rig::in_region("cn-north-1", flags).await?;
        let priced = rig.aws.market().await?;
        assert_eq!(priced.estimated_because.is_some(), flags.len() > 1);
        let sold = rig.sim.with(|account| account.types["m5.large"].clone());
        for capacity_type in CapacityType::ALL {
            let price = priced.market.price("m5.large", Os::Windows, ZONES[0], capacity_type).context("not sold")?;
            let dollars = sold.price(true, capacity_type == CapacityType::Spot, ZONES[0]).context("not sold")?;
            assert!((price.dollars() - dollars).abs() < 1e-5, "{price} for {dollars}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_partition_finds_ubuntu_by_name_and_launches() -> Result<()> {
    for region in ["us-gov-west-1", "cn-north-1", "us-iso-east-1"] {
        let rig = Rig::in_region(region, &[]).await?;
        rig.sim.with(|account| account.images.clear());
        let aged = rig.sim.publish_images("ubuntu", 20 * DAY);
        rig.sim.publish_images("ubuntu", DAY);
        let instance = rig.launch(&Pool::new("pool", "Ubuntu").template(json!({"amiMinimumAge": "14d"}))).await?;
        assert!(aged.iter().any(|image| image.id == instance.image.id), "{region}");
    }
    Ok(())
}

#[tokio::test]
async fn pod_identitys_agent_is_reached_without_the_proxy() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let agent = format!("http://{}/v1/credentials", listener.local_addr()?);
    let keys = json!({"AccessKeyId": "dummy", "SecretAccessKey": "dummy", "Token": "dummy", "Expiration": "2100-01-01T00:00:00Z"});
    let router = axum::Router::new().fallback(async move || axum::Json(keys));
    tokio::spawn(axum::serve(listener, router).into_future());

    // The simulated cloud is its own proxy, and has no credentials to give.
    let mut command = std::process::Command::new(mullion_e2e::built("mullion-controller")?);
    command.arg("export-prices").env_clear().envs(rig.sim.environment());
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    command.env("HTTP_PROXY", rig.sim.url()).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent);
    assert!(mullion_e2e::process::output(command).await?.contains("m5.large"));
    Ok(())
}
