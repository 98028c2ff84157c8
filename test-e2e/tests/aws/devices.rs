//! What a launch sends for EFA, huge pages and GPU slices.

use mullion_api::launch::LaunchRequest;
use mullion_api::machine::MachineSpec;
use mullion_e2e::cloud::Instance;
use mullion_e2e::prelude::*;
use mullion_model::CapacityType;
use mullion_reconcile::cloud::Cloud;

use crate::rig::{FIRST, Rig, launched, prepare_for};

/// They can have one EFA interface, four and none.
const TYPES: [&str; 3] = ["m6i.32xlarge", "dl1.24xlarge", "m5.large"];

async fn request(rig: &Rig, pool: &Pool, resource: &str, types: &[&str]) -> Result<LaunchRequest> {
    let machine = MachineSpec { awaited_resources: vec![resource.into()], ..MachineSpec::default() };
    prepare_for(&rig.aws, pool, machine, CapacityType::OnDemand, types, &ZONES[1..2]).await
}

async fn launch(pool: &Pool, resource: &str, instance_type: &str) -> Result<Instance> {
    let rig = Rig::selling(&[instance_type], &[]).await?;
    rig.sim.with(|account| account.types.values_mut().for_each(|it| it.zones = vec![ZONES[1].into()]));
    let request = request(&rig, pool, resource, &[instance_type]).await?;
    rig.sim.instance(&launched(rig.aws.launch(&request, &FIRST).await)?.id)
}

#[tokio::test]
async fn a_node_for_efa_pods_gets_an_efa_interface_on_each_card_and_others_get_none() -> Result<()> {
    let private = Pool::linux().template(json!({"associatePublicIPAddress": false}));
    let interface = |card: u32| {
        json!({
            "NetworkCardIndex": card.to_string(), "DeviceIndex": card.min(1).to_string(), "InterfaceType": "efa",
            "DeleteOnTermination": "true", "SecurityGroupId": ["sg-00000000000000000"],
        })
    };
    let (one, four) =
        (launch(&Pool::linux(), names::EFA, TYPES[0]).await?, launch(&private, names::EFA, TYPES[1]).await?);
    assert_eq!(one.template["NetworkInterface"], json!([interface(0)]));
    assert_eq!(four.template["NetworkInterface"], json!([0, 1, 2, 3].map(interface)));
    assert!(launch(&Pool::linux(), names::POD_ENI, TYPES[0]).await?.template["NetworkInterface"].is_null());
    Ok(())
}

#[tokio::test]
async fn fallbacks_that_could_not_have_their_efa_interfaces_are_left_out() -> Result<()> {
    let rig = Rig::selling(&TYPES, &[]).await?;
    let offered = |request: LaunchRequest| Vec::from_iter(request.options().map(|(_, it)| it.instance_type.clone()));
    assert_eq!(offered(request(&rig, &Pool::linux(), names::EFA, &TYPES).await?), TYPES[..2]);
    let public = Pool::linux().template(json!({"associatePublicIPAddress": true}));
    assert_eq!(offered(request(&rig, &public, names::EFA, &TYPES).await?), TYPES[..1]);
    let refusal = request(&rig, &public, names::EFA, &TYPES[1..2]).await.err().context("it was prepared")?;
    assert!(refusal.to_string().contains("unset associatePublicIPAddress"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn huge_pages_and_time_slicing_reach_the_instance_and_declared_capacity_changes_nothing() -> Result<()> {
    let user_data = "[settings.kernel.sysctl]\n'vm.nr_hugepages' = '512'\n[settings.kubelet-device-plugins.nvidia]\n\
                     device-sharing-strategy = 'time-slicing'\ntime-slicing.replicas = 4\n";
    let pool = Pool::new("gpu", "Bottlerocket").template(json!({"userData": user_data}));
    let instance = launch(&pool, "nvidia.com/gpu.shared", "g4dn.xlarge").await?;
    let settings = &toml::from_str::<serde_json::Value>(&instance.user_data())?["settings"];
    assert_eq!(settings["kernel"]["sysctl"]["vm.nr_hugepages"], "512");
    assert_eq!(settings["kubelet-device-plugins"]["nvidia"]["time-slicing"]["replicas"], 4);
    assert!(instance.image.name.contains("nvidia"), "{}", instance.image.name);

    let declared = json!({"memoryOverheadPercent": 3, "declaredCapacity": [{"resources": {"example.com/fuse": 5}}]});
    assert_eq!(launch(&pool.template(declared), "example.com/fuse", "g4dn.xlarge").await?.template, instance.template);
    Ok(())
}
