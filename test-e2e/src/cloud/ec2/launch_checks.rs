//! Why EC2 refuses one way of launching. These errors travel inside an HTTP 200.

use mullion_model::catalogue;

use super::discovery::needs_uefi;
use super::fleet::Candidate;
use super::reservations;
use crate::cloud::account::Account;
use crate::cloud::images::Image;
use crate::cloud::instance::{active_vcpus, efa_interfaces, profile_name, requested_disk_gib};
use crate::cloud::wire::{Refusal, glob, items, require, strings};

/// Returns the image to launch if nothing stands in the way.
pub(super) fn check<'a>(account: &Account, candidate: &'a Candidate) -> Result<&'a Image, Refusal> {
    let image =
        candidate.image.as_ref().ok_or_else(|| Refusal::new("InvalidAMIID.NotFound", "The image does not exist"))?;
    check_template(account, candidate, image)?;
    check_type(candidate, image)?;
    check_cpu_options(candidate)?;
    check_room(account, candidate)?;
    Ok(image)
}

fn check_template(account: &Account, candidate: &Candidate, image: &Image) -> Result<(), Refusal> {
    let data = &candidate.template.data;
    if let Some(name) = profile_name(data) {
        let message = format!(
            "Value ({name}) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name"
        );
        require(account.profiles.contains_key(name), "InvalidParameterValue", message)?;
    }
    let (interfaces, mut groups) = (items(&data["NetworkInterface"]), strings(&data["SecurityGroupId"]));
    let message = "Network interfaces and instance-level security groups may not be specified on the same request";
    require(interfaces.is_empty() || groups.is_empty(), "InvalidParameterCombination", message)?;
    let is_public = interfaces.iter().any(|interface| interface["AssociatePublicIpAddress"] == "true");
    let message = "The associatePublicIPAddress parameter cannot be specified with multiple network interfaces";
    require(interfaces.len() <= 1 || !is_public, "InvalidParameterCombination", message)?;
    groups.extend(interfaces.iter().flat_map(|interface| strings(&interface["SecurityGroupId"])));
    for group in groups {
        let exists = account.security_groups.iter().any(|known| known.id == group);
        require(exists, "InvalidGroup.NotFound", format!("The security group '{group}' does not exist"))?;
    }
    for &(device, snapshot) in &image.disks {
        let size = requested_disk_gib(data, device).unwrap_or(snapshot);
        let message = format!("Volume of size {size}GB is smaller than the snapshot, expect size >= {snapshot}GB");
        require(size >= snapshot, "InvalidBlockDeviceMapping", message)?;
    }
    Ok(())
}

fn check_type(candidate: &Candidate, image: &Image) -> Result<(), Refusal> {
    let (kind, zone) = (&candidate.instance_type, &candidate.subnet.zone);
    let name = &kind.name;
    let message =
        format!("The architecture of {name} does not match the architecture '{}' of the AMI", image.architecture);
    require(kind.architecture() == image.architecture, "InvalidParameterValue", message)?;
    require(kind.facts.uefi || !needs_uefi(image), "InvalidParameterValue", format!("{name} does not support UEFI"))?;
    let (asked, most) = (efa_interfaces(&candidate.template.data), kind.facts.efa_interfaces);
    require(asked <= most as usize, "InvalidParameterValue", format!("{name} supports {most} EFA interfaces"))?;
    let licensed = !image.is_windows() || kind.windows_price.is_some();
    require(licensed, "UnsupportedOperation", format!("Microsoft Windows is not supported for {name}"))?;
    require(kind.zones.contains(zone), "Unsupported", format!("{name} is not supported in {zone}"))
}

fn check_cpu_options(candidate: &Candidate) -> Result<(), Refusal> {
    let (kind, options) = (&candidate.instance_type, &candidate.template.data["CpuOptions"]);
    let nests = options["NestedVirtualization"] != "enabled" || catalogue::nests_virtualization(&kind.name);
    require(nests, "UnsupportedOperation", format!("{} does not support nested virtualization", kind.name))?;
    let has_both = options["CoreCount"].is_null() == options["ThreadsPerCore"].is_null();
    require(has_both, "InvalidParameterCombination", "Give both CoreCount and ThreadsPerCore")?;
    let is_valid = |vcpus| vcpus <= kind.facts.vcpus && catalogue::cores_for(&kind.name, vcpus).is_some();
    let message = format!("The CPU options are not valid for {}", kind.name);
    require(active_vcpus(&candidate.template.data).is_none_or(is_valid), "InvalidParameterValue", message)
}

fn check_room(account: &Account, candidate: &Candidate) -> Result<(), Refusal> {
    let Candidate { instance_type: kind, subnet, spot, .. } = candidate;
    let (lifecycle, quota, code) = if *spot {
        ("spot", account.spot_vcpu_quota, "MaxSpotInstanceCountExceeded")
    } else {
        ("on-demand", account.on_demand_vcpu_quota, "VcpuLimitExceeded")
    };
    let peers =
        account.instances.iter().filter(|instance| instance.exists() && !instance.stopped && instance.spot == *spot);
    let used: u32 = peers.map(|instance| instance.instance_type.facts.vcpus).sum();
    require(
        used + kind.facts.vcpus <= quota,
        code,
        format!("The account's limit of {quota} {lifecycle} vCPUs is reached"),
    )?;
    let pool = format!("{}/{}/{lifecycle}", kind.name, subnet.zone);
    if let Some((_, code, message)) = account.refusals.iter().find(|(pattern, ..)| glob(pattern, &pool)) {
        return Err(Refusal::new(code, *message));
    }
    let is_reserved = reservations::for_launch(account, candidate)?.is_some();
    let short = !is_reserved && account.shortages.iter().any(|pattern| glob(pattern, &pool));
    require(
        !short,
        "InsufficientInstanceCapacity",
        format!("There is not enough {} capacity in {}", kind.name, subnet.zone),
    )?;
    let message = format!("There are not enough free addresses in subnet '{}'", subnet.id);
    require(account.free_addresses(subnet) > 0, "InsufficientFreeAddressesInSubnet", message)
}
