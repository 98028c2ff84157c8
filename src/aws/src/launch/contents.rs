//! What a launch template holds.

use aws_sdk_ec2::types::{
    CapacityReservationTarget, LaunchTemplateBlockDeviceMappingRequest,
    LaunchTemplateCapacityReservationSpecificationRequest, LaunchTemplateCpuOptionsRequest,
    LaunchTemplateEbsBlockDeviceRequest, LaunchTemplateIamInstanceProfileSpecificationRequest,
    LaunchTemplateInstanceMetadataOptionsRequest, LaunchTemplateTagSpecificationRequest,
    LaunchTemplatesMonitoringRequest, NestedVirtualizationSpecification, RequestLaunchTemplateData, ResourceType,
};
use base64::Engine;
use mullion_amifamily::Disk;
use mullion_api::template::InstanceMetadata;
use mullion_model::catalogue::Cores;

use super::NAME_PREFIX;
use super::network::Network;
use crate::tags::{self, Tags, fingerprint};

/// Everything that goes into a launch template. It holds user data, so it must never be logged.
#[derive(Debug)]
pub(super) struct Contents<'a> {
    pub image_id: &'a str,
    pub user_data: String,
    pub security_group_ids: Vec<String>,
    pub instance_profile: &'a str,
    pub disks: &'a [Disk],
    pub metadata: InstanceMetadata,
    pub detailed_monitoring: Option<bool>,
    pub network: Network<'a>,
    /// The active cores, if not all are.
    pub cores: Option<Cores>,
    pub nested_virtualization: bool,
    pub reservation: Option<&'a str>,
    pub tags: &'a Tags,
}

impl Contents<'_> {
    /// A name that only equal contents share. Nodes do not depend on it: if its form changes, templates are made anew.
    pub fn name(&self) -> String {
        format!("{NAME_PREFIX}{}", fingerprint(&format!("{self:?}")))
    }

    pub fn data(&self) -> RequestLaunchTemplateData {
        let profile = LaunchTemplateIamInstanceProfileSpecificationRequest::builder().name(self.instance_profile);
        let monitoring = |enabled| LaunchTemplatesMonitoringRequest::builder().enabled(enabled).build();
        let interface_tags = LaunchTemplateTagSpecificationRequest::builder()
            .resource_type(ResourceType::NetworkInterface)
            .set_tags(Some(tags::to_ec2(self.tags)));
        let user_data = (!self.user_data.is_empty()).then(|| base64::prelude::BASE64_STANDARD.encode(&self.user_data));
        let data = RequestLaunchTemplateData::builder()
            .image_id(self.image_id)
            .set_user_data(user_data)
            .iam_instance_profile(profile.build())
            .set_block_device_mappings((!self.disks.is_empty()).then(|| self.disks.iter().map(mapping).collect()))
            .metadata_options(metadata_options(self.metadata))
            .set_monitoring(self.detailed_monitoring.map(monitoring))
            .set_cpu_options(self.cpu_options())
            .set_capacity_reservation_specification(self.reservation.map(targeting))
            .set_placement(self.network.placement())
            .tag_specifications(interface_tags.build());
        // EC2 takes the groups on the interfaces or on the instance, never both.
        match self.network.interfaces(&self.security_group_ids) {
            None => data.set_security_group_ids(Some(self.security_group_ids.clone())).build(),
            interfaces => data.set_network_interfaces(interfaces).build(),
        }
    }

    fn cpu_options(&self) -> Option<LaunchTemplateCpuOptionsRequest> {
        let options = LaunchTemplateCpuOptionsRequest::builder()
            .set_core_count(self.cores.map(|cores| cores.count.cast_signed()))
            .set_threads_per_core(self.cores.map(|cores| cores.threads.cast_signed()))
            .set_nested_virtualization(
                self.nested_virtualization.then_some(NestedVirtualizationSpecification::Enabled),
            );
        (self.cores.is_some() || self.nested_virtualization).then(|| options.build())
    }
}

fn targeting(reservation: &str) -> LaunchTemplateCapacityReservationSpecificationRequest {
    let target = CapacityReservationTarget::builder().capacity_reservation_id(reservation).build();
    LaunchTemplateCapacityReservationSpecificationRequest::builder().capacity_reservation_target(target).build()
}

fn mapping(disk: &Disk) -> LaunchTemplateBlockDeviceMappingRequest {
    let number = |value: Option<u32>| value.map(|value| i32::try_from(value).unwrap_or(i32::MAX));
    let ebs = LaunchTemplateEbsBlockDeviceRequest::builder()
        .set_volume_size(number(disk.size_gib))
        .set_volume_type(disk.volume_type.as_deref().map(Into::into))
        .set_iops(number(disk.iops))
        .set_throughput(number(disk.throughput))
        .set_encrypted(disk.encrypted)
        .set_kms_key_id(disk.kms_key_id.clone())
        .set_snapshot_id(disk.snapshot_id.clone())
        .set_volume_initialization_rate(number(disk.initialization_rate))
        .delete_on_termination(disk.delete_on_termination.unwrap_or(true));
    LaunchTemplateBlockDeviceMappingRequest::builder().device_name(&disk.device).ebs(ebs.build()).build()
}

fn metadata_options(metadata: InstanceMetadata) -> LaunchTemplateInstanceMetadataOptionsRequest {
    let switch = |on| if on { "enabled" } else { "disabled" };
    LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .set_http_endpoint(metadata.endpoint.map(|on| switch(on).into()))
        .set_http_protocol_ipv6(metadata.ipv6.map(|on| switch(on).into()))
        // An account's defaults may switch this on, and EC2 then refuses every tag key with a slash, as ours have.
        .instance_metadata_tags(switch(false).into())
        .set_http_put_response_hop_limit(metadata.hop_limit)
        .set_http_tokens(metadata.tokens_required.map(|required| if required { "required" } else { "optional" }.into()))
        .build()
}
