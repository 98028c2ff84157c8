//! What a launch sends.

use mullion_e2e::prelude::*;
use mullion_model::CapacityType;
use mullion_reconcile::cloud::{Attempt, Cloud};

use crate::rig::{FIRST, Rig, launched, prepare};

#[tokio::test]
async fn every_field_of_the_template_reaches_the_launch() -> Result<()> {
    let rig = Rig::start(&["--extra-tags=team=all,site=berlin"]).await?;
    let ebs = json!({
        "volumeSize": "80Gi", "volumeType": "gp3", "iops": 4000, "throughput": 250, "encrypted": true, "kmsKeyID": "key",
        "snapshotID": "snap-1", "volumeInitializationRate": 200, "deleteOnTermination": false,
    });
    let pool = Pool::windows().template(json!({
        "blockDeviceMappings": [{"deviceName": "/dev/sda1", "ebs": ebs}],
        "metadataOptions": {
            "httpEndpoint": "enabled", "httpProtocolIPv6": "disabled", "httpPutResponseHopLimit": 3, "httpTokens": "optional",
        },
        "detailedMonitoring": true, "associatePublicIPAddress": false, "context": "ctx", "tags": {"team": "web"},
    }));
    let instance = rig.launch(&pool).await?;
    let data = &instance.template;
    let ebs = json!({
        "VolumeSize": "80", "VolumeType": "gp3", "Iops": "4000", "Throughput": "250", "Encrypted": "true", "KmsKeyId": "key",
        "SnapshotId": "snap-1", "VolumeInitializationRate": "200", "DeleteOnTermination": "false",
    });
    assert_eq!(data["BlockDeviceMapping"], json!([{"DeviceName": "/dev/sda1", "Ebs": ebs}]));
    let metadata = json!({
        "HttpEndpoint": "enabled", "HttpProtocolIpv6": "disabled", "HttpPutResponseHopLimit": "3", "HttpTokens": "optional",
        "InstanceMetadataTags": "disabled",
    });
    assert_eq!(data["MetadataOptions"], metadata);
    assert_eq!(data["Monitoring"]["Enabled"], "true");
    assert_eq!(data["NetworkInterface"][0]["AssociatePublicIpAddress"], "false");
    assert_eq!(data["NetworkInterface"][0]["SecurityGroupId"], json!(["sg-00000000000000000"]));
    assert_eq!(rig.sim.calls("CreateFleet")[0].params["Context"], "ctx");
    for (key, value) in [
        ("team", "web"),
        ("site", "berlin"),
        ("kubernetes.io/cluster/bed", "owned"),
        (names::CLUSTER_TAG, "bed"),
        (names::PROVISIONER, "windows"),
        (names::MACHINE_TAG, FIRST.machine),
        (names::MACHINE_UID_TAG, FIRST.machine_uid),
    ] {
        assert_eq!(instance.tag(key), Some(value), "{key}");
    }
    Ok(())
}

#[tokio::test]
async fn everything_is_created_with_the_tag_that_the_policy_demands() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let instance = rig.launch(&Pool::linux()).await?;
    let (fleet, template) = (rig.sim.calls("CreateFleet").remove(0), rig.sim.calls("CreateLaunchTemplate").remove(0));
    let lists =
        [&fleet.params, &template.params, &instance.template].map(|params| params["TagSpecification"].as_array());
    let ours = json!({"Key": names::CLUSTER_TAG, "Value": "bed"});
    let tagged = lists
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it["Tag"].as_array().is_some_and(|tags| tags.contains(&ours)));
    let kinds: Vec<_> = tagged.map(|specification| &specification["ResourceType"]).collect();
    assert_eq!(kinds, ["fleet", "instance", "volume", "launch-template", "network-interface"]);
    Ok(())
}

#[tokio::test]
async fn a_fast_launch_image_keeps_its_own_disks() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let instance = rig.launch(&Pool::windows().template(json!({"inheritImageDisks": true}))).await?;
    assert!(instance.template["BlockDeviceMapping"].is_null(), "{}", instance.template["BlockDeviceMapping"]);
    Ok(())
}

#[tokio::test]
async fn an_ipv6_cluster_gives_its_nodes_an_ipv6_address() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.cluster.service_cidr = "fd00:1::/108".into());
    let interface = &rig.launch(&Pool::linux()).await?.template["NetworkInterface"][0];
    assert_eq!([&interface["Ipv6AddressCount"], &interface["PrimaryIpv6"]], ["1", "true"]);
    Ok(())
}

#[tokio::test]
async fn on_demand_takes_the_planned_type_though_a_fallback_is_cheaper() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["r5.large", "c5.large"]).await?;
    assert_eq!(launched(rig.aws.launch(&request, &FIRST).await)?.instance_type, "r5.large");
    Ok(())
}

#[tokio::test]
async fn a_fallback_boots_with_its_own_kubelet_numbers() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.shortages.push("*.large/*/*".into()));
    let request = rig.prepare(&Pool::new("pool", "Ubuntu"), &["m5.large", "r5.large", "m5.xlarge"]).await?;
    assert_eq!(request.templates.len(), 2, "types with equal numbers share a launch template");
    let instance = rig.sim.instance(&launched(rig.aws.launch(&request, &FIRST).await)?.id)?;
    assert_eq!(instance.instance_type.name, "m5.xlarge");
    assert!(instance.user_data().contains("--max-pods=58"), "{}", instance.user_data());
    Ok(())
}

#[tokio::test]
async fn spot_lets_ec2_choose_among_all_pools() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.shortages.extend(["*/us-east-1a/spot".into(), "*/us-east-1b/spot".into()]));
    let request = prepare(&rig.aws, &Pool::windows(), CapacityType::Spot, &["r5.large", "c5.large"], &ZONES).await?;
    let instance = launched(rig.aws.launch(&request, &FIRST).await)?;
    assert_eq!((instance.instance_type.as_str(), instance.zone.as_str()), ("c5.large", ZONES[2]));
    assert!(rig.sim.instance(&instance.id)?.spot);
    assert_eq!(rig.sim.calls("CreateFleet")[0].params["SpotOptions"]["AllocationStrategy"], "price-capacity-optimized");
    Ok(())
}

#[tokio::test]
async fn a_launch_template_is_made_once_and_found_again_after_a_restart() -> Result<()> {
    let mut rig = Rig::start(&[]).await?;
    let pool = Pool::linux();
    let requests = futures::future::try_join_all((0..5).map(|_| rig.prepare(&pool, &["m5.large"]))).await?;
    assert_eq!(rig.count("CreateLaunchTemplate"), 1);
    rig.restart()?;
    assert_eq!(rig.prepare(&pool, &["m5.large"]).await?, requests[0]);
    let changed = rig.prepare(&pool.template(json!({"detailedMonitoring": true})), &["m5.large"]).await?;
    assert_ne!(changed.templates[0].id, requests[0].templates[0].id);
    Ok(())
}

#[tokio::test]
async fn user_data_that_is_too_long_for_this_cluster_is_refused_before_any_write() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    rig.sim.with(|account| account.cluster.certificate = "Q0Ex".repeat(1000));
    let pool = Pool::windows().template(json!({"userData": "# note\n".repeat(2000)}));
    let error = rig.prepare(&pool, &["m5.large"]).await.err().context("it was accepted")?;
    assert!(error.is::<mullion_reconcile::cloud::CloudError>() && !error.to_string().contains("# note"), "{error}");
    assert_eq!(rig.count("Create*"), 0);
    Ok(())
}

#[tokio::test]
async fn a_burst_of_launches_stays_within_ec2s_rate() -> Result<()> {
    let rig = Rig::start(&[]).await?;
    let request = rig.prepare(&Pool::linux(), &["m5.large"]).await?;
    let uids: Vec<_> = (0..65).map(|index| format!("uid-{index}")).collect();
    let launch = async |machine_uid| launched(rig.aws.launch(&request, &Attempt { machine_uid, ..FIRST }).await);
    futures::future::try_join_all(uids.iter().map(String::as_str).map(launch)).await?;
    assert_eq!((rig.count("CreateFleet"), rig.aws.instances().await?.len()), (65, 65));
    Ok(())
}
