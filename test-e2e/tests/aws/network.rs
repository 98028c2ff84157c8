//! What a launch sends for placement groups, tenancy and network interfaces.

use mullion_e2e::prelude::*;
use serde_json::Value;

use crate::rig::Rig;

async fn sent(pool: Pool) -> Result<Value> {
    Ok((*Rig::start(&[]).await?.launch(&pool).await?.template).clone())
}

#[tokio::test]
async fn a_group_and_dedicated_tenancy_are_the_launch_templates_placement() -> Result<()> {
    let group = |selector| Pool::windows().template(json!({"placementGroupSelector": selector}));
    assert_eq!(sent(group(json!({"name": "racks"}))).await?["Placement"], json!({"GroupName": "racks"}));
    let dedicated = group(json!({"id": "pg-0a1"})).require(names::TENANCY, &["dedicated"]);
    assert_eq!(sent(dedicated).await?["Placement"], json!({"GroupId": "pg-0a1", "Tenancy": "dedicated"}));
    assert!(sent(Pool::windows()).await?["Placement"].is_null());
    Ok(())
}

#[tokio::test]
async fn prefixes_go_on_the_first_interface_and_timeouts_on_each_that_has_addresses() -> Result<()> {
    let listed = |device, kind| json!({"networkCardIndex": 0, "deviceIndex": device, "interfaceType": kind});
    let rig = Rig::selling(&["m6i.32xlarge"], &[]).await?;
    let pool = Pool::linux().template(json!({
        "networkInterfaces": [listed(2, "interface"), listed(1, "efa-only"), listed(0, "interface")],
        "ipPrefixCount": 2,
        "connectionTracking": {"tcpEstablishedTimeout": 600, "udpTimeout": 30},
    }));
    rig.prepare(&pool, &["m6i.32xlarge"]).await?;
    let data = rig.sim.with(|account| account.launch_templates.last().map(|it| it.data.clone()));
    let data = data.context("no launch template")?;
    let field = |name| Value::from_iter((0..3).map(|index| data["NetworkInterface"][index][name].clone()));
    let timeouts = json!({"TcpEstablishedTimeout": "600", "UdpTimeout": "30"});
    assert_eq!(field("DeviceIndex"), json!(["0", "1", "2"]));
    assert_eq!(field("InterfaceType"), json!([null, "efa-only", null]));
    assert_eq!(field("Ipv4PrefixCount"), json!(["2", null, null]));
    assert_eq!(field("ConnectionTrackingSpecification"), json!([timeouts, null, timeouts]));
    assert!(data["SecurityGroupId"].is_null());

    let alone = sent(Pool::windows().template(json!({"ipPrefixCount": 1}))).await?;
    assert_eq!(alone["NetworkInterface"][0]["Ipv4PrefixCount"], "1");
    Ok(())
}
