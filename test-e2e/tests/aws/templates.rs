//! Subnets, security groups, instance profiles, and the checks on them.

use mullion_e2e::cloud::{LINUX_ROLE, WINDOWS_ROLE};
use mullion_e2e::prelude::*;
use mullion_reconcile::cloud::{CheckKind, Cloud, ClusterConfig, Verdict};

use crate::rig::{Rig, template};

#[tokio::test]
async fn a_good_template_passes_every_check_and_is_not_looked_up_twice() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let resolved = rig.resolve(&Pool::windows()).await?;
    assert_eq!(resolved.checks.iter().map(|check| check.verdict).collect::<Vec<_>>(), [Verdict::Passed; 6]);
    assert_eq!(resolved.subnets.iter().map(|subnet| subnet.zone.as_str()).collect::<Vec<_>>(), ZONES);
    assert_eq!(resolved.security_groups.iter().map(|group| group.name.as_str()).collect::<Vec<_>>(), ["bed-nodes"]);
    assert_eq!(resolved.instance_profile.as_deref(), Some(WINDOWS_ROLE));

    let calls = rig.count("*");
    assert_eq!(rig.resolve(&Pool::windows()).await?, resolved);
    assert_eq!(rig.count("*"), calls);
    Ok(())
}

#[tokio::test]
async fn terms_are_alternatives_and_overlaps_count_once() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let stranger = rig.sim.with(|account| account.subnets[3].id.clone());
    let pool = Pool::linux().template(json!({
        "subnetSelector": null,
        "subnetSelectorTerms": [{"id": stranger}, {"tags": {"karpenter.sh/discovery": "*"}}],
        "securityGroupSelector": null,
        "securityGroupSelectorTerms": [{"name": "other-*"}, {"tags": {"karpenter.sh/discovery": "bed"}}],
    }));
    let resolved = rig.resolve(&pool).await?;
    assert_eq!((resolved.subnets.len(), resolved.security_groups.len()), (4, 2));
    Ok(())
}

#[tokio::test]
async fn each_missing_thing_fails_its_own_check_and_is_named() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let nowhere = json!({"karpenter.sh/discovery": "nowhere"});
    for (fields, kind, named) in [
        (json!({"subnetSelector": nowhere}), CheckKind::Subnets, "karpenter.sh/discovery=nowhere"),
        (json!({"securityGroupSelector": nowhere}), CheckKind::SecurityGroups, "karpenter.sh/discovery=nowhere"),
        (json!({"instanceProfile": "typo"}), CheckKind::InstanceProfile, "no instance profile typo"),
        (json!({"instanceProfile": null}), CheckKind::InstanceProfile, "--default-instance-profile"),
        (json!({"instanceProfile": null, "role": "typo"}), CheckKind::InstanceProfile, "no IAM role typo"),
        (
            json!({"instanceProfile": LINUX_ROLE}),
            CheckKind::NodeAccess,
            "role/linux-nodes has an access entry of type EC2_LINUX",
        ),
        (json!({"amiFamily": "Windows2025"}), CheckKind::Images, "/aws/service/ami-windows-latest/Windows_Server-2025"),
    ] {
        let resolved = rig.resolve(&Pool::windows().template(fields)).await?;
        let failed: Vec<_> = resolved.checks.iter().filter(|check| check.verdict == Verdict::Failed).collect();
        assert!(matches!(failed[..], [check] if check.kind == kind && check.message.contains(named)), "{failed:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_check_that_is_not_permitted_is_unknown_and_blocks_nothing() -> Result<()> {
    let rig = Rig::uncached().await?;
    for (action, kind) in
        [("DescribeAccessEntry", CheckKind::NodeAccess), ("GetInstanceProfile", CheckKind::InstanceProfile)]
    {
        rig.sim.fail(action, Fault::Denied, ALWAYS);
        let check = rig.check(&Pool::windows(), kind).await?;
        assert!(check.verdict == Verdict::Unknown && check.message.contains(action), "{check:?}");
    }
    let unreadable = ClusterConfig::default();
    assert_eq!(rig.aws.resolve(&template(&Pool::windows())?, &unreadable).await?.failure(), None);
    assert!(rig.launch(&Pool::windows()).await?.exists());
    Ok(())
}

#[tokio::test]
async fn an_outage_is_an_error_and_never_an_empty_answer() -> Result<()> {
    let rig = Rig::uncached().await?;
    for action in [
        "DescribeCluster",
        "DescribeSubnets",
        "DescribeSecurityGroups",
        "GetParameter",
        "DescribeImages",
        "DescribeAccessEntry",
    ] {
        rig.sim.fail(action, Fault::ServerError, ALWAYS);
        assert!(rig.resolve(&Pool::windows()).await.is_err(), "{action}");
        rig.sim.heal();
    }
    rig.sim.fail("DescribeSubnets", Fault::Denied, ALWAYS);
    let check = rig.check(&Pool::windows(), CheckKind::Subnets).await?;
    assert!(check.verdict == Verdict::Failed && check.message.contains("ec2:DescribeSubnets"), "{check:?}");
    Ok(())
}

#[tokio::test]
async fn a_role_gets_one_profile_which_every_replica_finds() -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    let pool = Pool::windows().template(json!({"instanceProfile": null, "role": WINDOWS_ROLE}));
    let name = rig.resolve(&pool).await?.instance_profile.context("no profile")?;
    rig.restart()?;
    assert_eq!(rig.launch(&pool).await?.template["IamInstanceProfile"]["Name"], name);
    assert_eq!(rig.count("CreateInstanceProfile"), 1);
    let profile = rig.sim.with(|account| account.profiles[&name].clone());
    assert_eq!((profile.role.as_deref(), profile.path.as_str()), (Some(WINDOWS_ROLE), "/mullion/us-east-1/bed/"));
    Ok(())
}

#[tokio::test]
async fn a_template_that_names_no_profile_gets_the_default() -> Result<()> {
    let rig = Rig::start(&["--default-instance-profile", LINUX_ROLE]).await?;
    let instance = rig.launch(&Pool::linux().template(json!({"instanceProfile": null}))).await?;
    assert_eq!(instance.template["IamInstanceProfile"]["Name"], LINUX_ROLE);
    Ok(())
}

#[tokio::test]
async fn a_read_only_cloud_creates_nothing() -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    rig.aws = rig.aws.read_only(true);
    let pool = Pool::linux().template(json!({"instanceProfile": null, "role": LINUX_ROLE}));
    assert_eq!(rig.resolve(&pool).await?.failure(), None);
    assert!(rig.prepare(&pool, &["m5.large"]).await.is_err());
    assert_eq!(rig.count("Create*"), 0);
    Ok(())
}

#[tokio::test]
async fn a_cluster_role_that_cannot_give_windows_pods_addresses_fails_the_template() -> Result<()> {
    let rig = Rig::uncached().await?;
    for (policies, verdict) in [
        (vec!["AmazonEKSClusterPolicy"], Verdict::Failed),
        (vec!["AmazonEKSClusterPolicy", "acme-networking"], Verdict::Unknown),
    ] {
        rig.sim.with(|account| account.cluster.role_policies = policies);
        let check = rig.check(&Pool::windows(), CheckKind::WindowsNetworking).await?;
        assert!(check.verdict == verdict && check.message.contains("AmazonEKSVPCResourceController"), "{check:?}");
        assert_eq!(rig.resolve(&Pool::linux()).await?.failure(), None);
    }
    rig.sim.fail("ListAttachedRolePolicies", Fault::Denied, ALWAYS);
    let check = rig.check(&Pool::windows(), CheckKind::WindowsNetworking).await?;
    assert!(check.verdict == Verdict::Unknown && check.message.contains("iam:ListAttachedRolePolicies"), "{check:?}");
    Ok(())
}
