//! Describing zones, subnets, security groups and images.

use serde_json::{Value, json};

use super::filters::{Filters, named};
use super::tag_set;
use crate::cloud::account::{ACCOUNT_ID, Account, REGION, Subnet, VPC, ZONES, zone_id};
use crate::cloud::images::{BUILD_2025, Image, System};
use crate::cloud::wire::{Reply, page, strings};

pub(super) fn zones(account: &Account) -> Value {
    let describe = |zone| {
        let is_impaired = account.zones.get(zone).is_some_and(|trouble| trouble.declared);
        json!({
            "zoneName": zone, "zoneId": zone_id(zone), "regionName": REGION,
            "zoneType": "availability-zone", "zoneState": if is_impaired { "impaired" } else { "available" },
        })
    };
    json!({"availabilityZoneInfo": ZONES.map(describe)})
}

pub(super) fn subnets(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["subnet-id", "availability-zone", "vpc-id", "state"];
    let filters = Filters::read(params, KNOWN)?;
    let mut found = named(&account.subnets, &params["SubnetId"], |subnet| &subnet.id, "InvalidSubnetID.NotFound")?;
    found.retain(|subnet| filters.admit(KNOWN, &[&subnet.id, &subnet.zone, VPC, "available"], &subnet.tags));
    let describe = |subnet: &Subnet| {
        json!({
            "subnetId": subnet.id,
            "vpcId": VPC,
            "state": "available",
            "availabilityZone": subnet.zone,
            "availabilityZoneId": zone_id(&subnet.zone),
            "availableIpAddressCount": account.free_addresses(subnet),
            "mapPublicIpOnLaunch": false,
            "tagSet": tag_set(&subnet.tags),
        })
    };
    let (entries, next) = page(found.into_iter().rev().map(describe), params, 1000)?;
    Ok(json!({"subnetSet": entries, "nextToken": next}))
}

pub(super) fn security_groups(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["group-id", "group-name", "vpc-id"];
    let filters = Filters::read(params, KNOWN)?;
    let found = named(&account.security_groups, &params["GroupId"], |group| &group.id, "InvalidGroup.NotFound")?;
    let described =
        (found.into_iter()).filter(|group| filters.admit(KNOWN, &[&group.id, &group.name, VPC], &group.tags)).map(
            |group| json!({"groupId": group.id, "groupName": group.name, "vpcId": VPC, "tagSet": tag_set(&group.tags)}),
        );
    let (entries, next) = page(described, params, 1000)?;
    Ok(json!({"securityGroupInfo": entries, "nextToken": next}))
}

pub(super) fn images(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["image-id", "name", "owner-id", "architecture", "state"];
    let filters = Filters::read(params, KNOWN)?;
    let owners = strings(&params["Owner"]);
    let mut found = named(&account.images, &params["ImageId"], |image| &image.id, "InvalidAMIID.NotFound")?;
    found.retain(|image| {
        let alias = match image.owner.as_str() {
            ACCOUNT_ID => "self",
            "801119661308" | "602401143452" | "092701018921" | "099720109477" => "amazon",
            _ => "",
        };
        (owners.is_empty() || owners.contains(&alias) || owners.contains(&image.owner.as_str()))
            && filters.admit(
                KNOWN,
                &[&image.id, &image.name, &image.owner, image.architecture, "available"],
                &image.tags,
            )
    });
    let (entries, next) = page(found.into_iter().map(describe_image), params, 1000)?;
    Ok(json!({"imagesSet": entries, "nextToken": next}))
}

fn describe_image(image: &Image) -> Value {
    let disk = |(device, size): &(&str, u64)| json!({"deviceName": device, "ebs": {"volumeSize": size, "volumeType": "gp2", "deleteOnTermination": true}});
    let windows = image.is_windows();
    json!({
        "imageId": image.id,
        "name": image.name,
        "imageOwnerId": image.owner,
        "imageState": "available",
        "creationDate": image.created.strftime("%Y-%m-%dT%H:%M:%S.000Z").to_string(),
        "deprecationTime": image.deprecated.strftime("%Y-%m-%dT%H:%M:%S.000Z").to_string(),
        "architecture": image.architecture,
        "platform": windows.then_some("windows"),
        "platformDetails": if windows { "Windows" } else { "Linux/UNIX" },
        "usageOperation": if windows { "RunInstances:0002" } else { "RunInstances" },
        "bootMode": needs_uefi(image).then_some("uefi"),
        "rootDeviceType": "ebs",
        "rootDeviceName": image.disks.first().map(|(device, _)| device),
        "blockDeviceMapping": image.disks.iter().map(disk).collect::<Vec<_>>(),
        "tagSet": tag_set(&image.tags),
    })
}

pub(super) fn needs_uefi(image: &Image) -> bool {
    image.architecture == "arm64" || image.system == System::Windows(BUILD_2025)
}
