//! The placement and the network interfaces of a launch template.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{
    ConnectionTrackingSpecificationRequest, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest as Interface,
    LaunchTemplatePlacementRequest, Tenancy,
};
use mullion_api::Recipe;
use mullion_api::template::{ConnectionTracking, NetworkInterface, PlacementGroupSelector};

const EFA: &str = "efa";
const EFA_ONLY: &str = "efa-only";

/// What a recipe says about them.
#[derive(Debug)]
pub(super) struct Network<'a> {
    group: Option<&'a PlacementGroupSelector>,
    is_dedicated: bool,
    interfaces: &'a [NetworkInterface],
    prefixes: Option<i32>,
    tracking: Option<ConnectionTracking>,
    public_address: Option<bool>,
    ipv6: bool,
    /// How many network cards get an EFA interface for the node's pods.
    efa_interfaces: u32,
}

impl<'a> Network<'a> {
    pub fn new(recipe: &'a Recipe, ipv6: bool, efa_interfaces: u32) -> Self {
        let spec = &recipe.template().spec;
        Self {
            group: spec.placement_group_selector.as_ref(),
            is_dedicated: recipe.is_dedicated(),
            interfaces: &spec.network_interfaces,
            prefixes: spec.ip_prefix_count.filter(|count| *count > 0),
            tracking: spec.connection_tracking,
            public_address: spec.associate_public_ip_address,
            ipv6,
            // A template that lists its own has said where they go.
            efa_interfaces: if spec.network_interfaces.iter().any(|it| it.is_efa_only()) { 0 } else { efa_interfaces },
        }
    }

    pub fn placement(&self) -> Option<LaunchTemplatePlacementRequest> {
        let placement = LaunchTemplatePlacementRequest::builder()
            .set_group_name(self.group.and_then(|group| group.name.clone()))
            .set_group_id(self.group.and_then(|group| group.id.clone()))
            .set_tenancy(self.is_dedicated.then_some(Tenancy::Dedicated));
        (self.group.is_some() || self.is_dedicated).then(|| placement.build())
    }

    /// `None` if EC2's one default interface will do.
    pub fn interfaces(&self, security_group_ids: &[String]) -> Option<Vec<Interface>> {
        // By card and device, the type of each interface that is not an ordinary one.
        let mut types = BTreeMap::from([((0, 0), None)]);
        let listed =
            |it: &NetworkInterface| ((it.network_card_index, it.device_index), it.is_efa_only().then_some(EFA_ONLY));
        types.extend(self.interfaces.iter().map(listed));
        types.extend((0..self.efa_interfaces.cast_signed()).map(|card| ((card, card.min(1)), Some(EFA))));
        let (is_alone, is_plain) = (types.len() == 1, types.len() == 1 && self.efa_interfaces == 0);
        let has_settings = self.public_address.is_some() || self.prefixes.is_some() || self.tracking.is_some();
        let interface = |((card, device), kind): ((i32, i32), Option<&str>)| {
            let is_primary = (card, device) == (0, 0);
            Interface::builder()
                .device_index(device)
                .set_network_card_index((!is_plain).then_some(card))
                .set_interface_type(kind.map(str::to_owned))
                .delete_on_termination(true)
                .set_groups(Some(security_group_ids.to_vec()))
                // With several interfaces EC2 gives no public address, and refuses a request for one.
                .set_associate_public_ip_address(self.public_address.filter(|_| is_alone))
                .set_ipv6_address_count((self.ipv6 && is_primary).then_some(1))
                // It keeps this address for life, and the kubelet registers with it.
                .set_primary_ipv6((self.ipv6 && is_primary).then_some(true))
                .set_ipv4_prefix_count(self.prefixes.filter(|_| is_primary && !self.ipv6))
                .set_ipv6_prefix_count(self.prefixes.filter(|_| is_primary && self.ipv6))
                .set_connection_tracking_specification(self.tracking.filter(|_| kind != Some(EFA_ONLY)).map(timeouts))
                .build()
        };
        (!is_plain || has_settings || self.ipv6).then(|| types.into_iter().map(interface).collect())
    }
}

fn timeouts(tracking: ConnectionTracking) -> ConnectionTrackingSpecificationRequest {
    ConnectionTrackingSpecificationRequest::builder()
        .set_tcp_established_timeout(tracking.tcp_established_timeout)
        .set_udp_stream_timeout(tracking.udp_stream_timeout)
        .set_udp_timeout(tracking.udp_timeout)
        .build()
}
